package explain

import (
	"fmt"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/cli/usage"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/watermark"
)

// A request is the command line.
type request struct {
	where *expr.Expr
	// The events are those of [fromMs, toMs).
	fromMs, toMs int64
	json         bool
}

func parseArgs(job *spec.Spec, args []string) (request, error) {
	r := request{fromMs: watermark.None, toMs: watermark.End}
	flags := usage.NewFlags("explain --where CONDITION [--from TIME] [--to TIME] [--json]")
	where := flags.String("where", "", "")
	from := flags.String("from", "", "")
	to := flags.String("to", "", "")
	flags.BoolVar(&r.json, "json", false, "")
	if _, err := flags.Parse(args, false); err != nil {
		return r, err
	}
	if strings.TrimSpace(*where) == "" {
		return r, flags.Errorf(`say which events to explain, as in --where 'id == "A-17"'`)
	}

	var problems usage.Error
	var err error
	if r.where, err = job.Query.Parser.Condition(*where); err != nil {
		problems = append(problems, fmt.Sprintf("--where: %v", err))
	}
	readTime := func(name, text string, into *int64) {
		if text == "" {
			return
		}
		value := field.Value{Kind: field.Text, Text: []byte(strings.TrimSpace(text))}
		ms, cause := times.NewReader(times.Format{}, job.Windows.Zone, nil).Read(&value)
		// A short number could be a year or a day as well as seconds.
		isAmbiguous := !strings.ContainsAny(strings.TrimLeft(text, " -"), "-:") && times.Odd(ms)
		if cause != "" || isAmbiguous {
			problems = append(problems, fmt.Sprintf("--%s: %q is not a date or a time such as 2026-01-31, 2026-01-31T08:00 or 2026-01-31T08:00:00Z", name, text))
			return
		}
		*into = ms
	}
	readTime("from", *from, &r.fromMs)
	readTime("to", *to, &r.toMs)
	if r.toMs <= r.fromMs {
		problems = append(problems, fmt.Sprintf("--to (%s) must be after --from (%s); a date is its midnight, so one day ends at the next date",
			output.Time(r.toMs), output.Time(r.fromMs)))
	}
	if problems != nil {
		return r, problems
	}
	return r, nil
}

// covers reports whether an event lies in the range. One whose time cannot be used goes by its Kafka timestamp.
func (r request) covers(record *event.Record, e *event.Event) bool {
	within := func(ms int64) bool { return ms >= r.fromMs && ms < r.toMs }
	hasTime := e.TimeMs != watermark.None
	return hasTime && within(e.TimeMs) || (!hasTime || e.Kind == event.Bad) && within(record.TimestampMs)
}
