package monitor

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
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
	for _, name := range []string{"UNNEST", "LOOKUP", "FILTER", "DEDUP_BY", "EMPTY_WINDOWS", "HAVING", "TOP"} {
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

const plottedSeries = 5

// Results is what SHOW_RESULTS shows of this replica's shards.
type Results struct {
	// Latest has whole results, newest first.
	Latest []json.RawMessage `json:"latest"`
	Column string            `json:"column"`
	Series []Series          `json:"series"`
}

// Series is one key's values of the plotted column, in the windows in which it was among the greatest.
type Series struct {
	Key    json.RawMessage `json:"key"`
	Points []Point         `json:"points"`
}

// Point is a value in the window that ends at End.
type Point struct {
	End   *Time   `json:"end"`
	Value float64 `json:"value"`
}

func newResults(stages []status.Stage) *Results {
	r := &Results{Latest: []json.RawMessage{}, Series: []Series{}}
	stages = slices.DeleteFunc(slices.Clone(stages), func(s status.Stage) bool { return s.Shown == nil })
	points := map[string][]Point{}
	sums := map[string]float64{}
	for _, s := range stages {
		if r.Column = cmp.Or(r.Column, s.Shown.Column); s.Shown.Column != r.Column {
			continue
		}
		for _, window := range s.Shown.Windows {
			for _, p := range window.Points {
				points[p.Key] = append(points[p.Key], Point{timeAt(window.EndMs), p.Value})
				sums[p.Key] += p.Value
			}
		}
	}
	keys := slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return cmp.Or(cmp.Compare(sums[b], sums[a]), cmp.Compare(a, b)) })
	// In the order of their names, the keys keep their colours while their ranks change.
	for _, key := range slices.Sorted(slices.Values(keys[:min(len(keys), plottedSeries)])) {
		r.Series = append(r.Series, Series{json.RawMessage(key), points[key]})
	}

	for back := 1; back <= status.LatestResults; back++ {
		for _, s := range stages {
			if latest := s.Shown.Latest; back <= len(latest) && len(r.Latest) < status.LatestResults {
				r.Latest = append(r.Latest, latest[len(latest)-back])
			}
		}
	}
	return r
}
