package monitor

import (
	"regexp"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
)

// Job says what the job computes.
type Job struct {
	Input        []string `json:"input"`
	Time         string   `json:"time"`
	Window       string   `json:"window"`
	Key          string   `json:"key"`
	Aggregates   string   `json:"aggregates"`
	ResultsTopic string   `json:"results_topic"`
	// Steps has the optional settings that are set, in the order in which they apply.
	Steps []Step `json:"steps"`
}

// Step is a setting, named without its prefix.
type Step struct {
	Setting string `json:"setting"`
	Value   string `json:"value"`
}

func newJob(s *spec.Spec) Job {
	settings := s.Job()
	value := func(name string) string { return settings[spec.Prefix+name] }
	j := Job{
		Input: s.InputTopics, Time: value("TIME_FIELD"), Key: value("KEY_FIELDS"), Aggregates: withoutDefaultNames(value("AGGREGATES")),
		Window: value("WINDOW") + " " + lengths(s), ResultsTopic: s.ResultsTopic, Steps: []Step{},
	}
	for _, name := range []string{"UNNEST", "LOOKUP", "FILTER", "DEDUP_BY", "SERIES_FIELDS", "SERIES_FOR", "EMPTY_WINDOWS", "HAVING", "TOP"} {
		if v := value(name); v != "" && v != "off" {
			j.Steps = append(j.Steps, Step{name, v})
		}
	}
	return j
}

// lengths spells those of the windows as the settings do.
func lengths(s *spec.Spec) string {
	var sizes []string
	for _, size := range s.Query.Sizes {
		sizes = append(sizes, size.Name)
	}
	switch w := s.Windows; {
	case sizes != nil:
		return strings.Join(sizes, ", ")
	case w.Kind == windows.Session:
		return spec.FormatLength(windows.Length{N: w.GapMs})
	case w.Kind == windows.Tumbling:
		return spec.FormatLength(w.Size)
	default:
		return spec.FormatLength(w.Size) + " by " + spec.FormatLength(w.Slide)
	}
}

var namedAggregate = regexp.MustCompile(`(?:^|, )(\w+)(?:\((\w+)\))? as (\w+)`)

// withoutDefaultNames turns "sum(v) as sum_v" back into "sum(v)".
func withoutDefaultNames(aggregates string) string {
	return namedAggregate.ReplaceAllStringFunc(aggregates, func(item string) string {
		m := namedAggregate.FindStringSubmatch(item)
		if m[3] != strings.TrimSuffix(m[1]+"_"+m[2], "_") {
			return item
		}
		return strings.TrimSuffix(item, " as "+m[3])
	})
}
