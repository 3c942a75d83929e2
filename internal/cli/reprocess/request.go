package reprocess

import (
	"fmt"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/cli/usage"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/windows"
)

// A request is the command line.
type request struct {
	span windows.Span
	yes  bool
}

func parseArgs(job *spec.Spec, args []string) (r request, err error) {
	flags := usage.NewFlags("reprocess --from TIME --to TIME [--yes]")
	from := flags.String("from", "", "")
	to := flags.String("to", "", "")
	flags.BoolVar(&r.yes, "yes", false, "")
	if _, err := flags.Parse(args, false); err != nil {
		return r, err
	}
	if *from == "" || *to == "" {
		return r, flags.Errorf("give the range with both --from and --to")
	}

	var problems usage.Error
	read := func(name, text string) int64 {
		value := field.Value{Kind: field.Text, Text: []byte(strings.TrimSpace(text))}
		ms, cause := times.NewReader(times.Format{}, job.Windows.Zone, nil).Read(&value)
		// A short number could be a year or a day as well as seconds.
		if cause != "" || !strings.ContainsAny(strings.TrimLeft(text, " -"), "-:") && times.Odd(ms) {
			problems = append(problems, fmt.Sprintf("--%s: %q is not a date or a time such as 2026-01-31, 2026-01-31T08:00 or 2026-01-31T08:00:00Z", name, text))
		}
		return ms
	}
	r.span = windows.Span{StartMs: read("from", *from), EndMs: read("to", *to)}
	if len(problems) == 0 && r.span.EndMs <= r.span.StartMs {
		problems = append(problems, fmt.Sprintf("--to (%s) must be after --from (%s); a date is its midnight, so one day ends at the next date",
			output.Time(r.span.EndMs), output.Time(r.span.StartMs)))
	}
	if job.Event.TimeField == event.Clock {
		problems = append(problems, "TIDEMARK_TIME_FIELD=clock is the time at which the job read an event, which the input does not keep, so its windows cannot be recomputed")
	}
	if job.PublishWatermarks && r.yes {
		problems = append(problems, "TIDEMARK_PUBLISH_WATERMARKS=true promises readers one result a window and none behind a watermark, and corrections would break both: "+
			"a chained job would find them late, and count a window twice if it were reprocessed. If every reader keeps the highest revision, unset it for this command")
	}
	if len(problems) > 0 {
		return r, problems
	}
	return r, nil
}
