package reprocess

import (
	"fmt"
	"io"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/plural"
)

// report prints the outcome, and all that makes it less than the whole truth.
func (c *command) report(out io.Writer) error {
	s, w := c.work.Summary, c.writer
	say := func(format string, args ...any) { fmt.Fprintf(out, format+"\n", args...) }
	say("Recomputed the windows from %s to %s out of %s: %d changed, %d new, %d removed, %d unchanged.", output.Time(c.span.StartMs), output.Time(c.span.EndMs),
		plural.Of(c.input.Records, "record"), s.Corrections[reprocess.Changed], s.Corrections[reprocess.Added], s.Corrections[reprocess.Removed], s.Unchanged)
	if w.count+s.Unchanged+s.Entangled+s.Excluded == 0 {
		say("No window with events lies wholly within that range.")
	}
	if c.input.Invalid > 0 {
		say("%s left out, as in the job.", plural.Either(c.input.Invalid, "invalid event was", "invalid events were"))
	}
	for _, window := range c.live.LeftOut(&c.cfg.Spec, c.span) {
		from, to := output.Time(window.StartMs), output.Time(window.EndMs)
		if window.IsOpen {
			say("The range reaches into the window from %s to %s, which is still open and is not corrected. `tidemark rebuild` computes the open windows anew.", from, to)
		} else {
			say("The window from %s to %s crosses an end of the range, and is not corrected. A range that holds it whole corrects it too.", from, to)
		}
	}
	if s.Entangled > 0 {
		say("%s held back for overlapping a session that is still open or crosses an end of the range. A wider range corrects such sessions too.",
			correctionsAre(s.Entangled))
	}
	if s.Foreign > 0 {
		say("%s left alone for having other key fields or windows than this job's.", plural.Either(s.Foreign, "result in the range is", "results in the range are"))
	}
	if s.Excluded > 0 {
		say("%s held back by TIDEMARK_OUTPUT_FROM or TIDEMARK_OUTPUT_UNTIL. Unset those for this command to correct the whole range.", correctionsAre(s.Excluded))
	}
	if c.expiry.Touches(c.span.StartMs) {
		say("Retention has removed results that were written before %s. A window without a result counts as new, and gets a revision above any that it may have had. "+
			"An expired result that should no longer exist cannot be found, and stays in its readers.", output.Time(c.expiry.KeptFromMs))
	}
	switch {
	case w.count == 0:
		say("There is nothing to write.")
	case !c.yes:
		say("Nothing was written. To write %s to %s, run the command again with --yes.", plural.Of(w.count, "correction"), c.cfg.ResultsTopic)
	default:
		say("Wrote %s to %s.", plural.Of(w.committed, "correction"), c.cfg.ResultsTopic)
	}
	if w.tooLarge > 0 {
		return fmt.Errorf("%s not written, for being larger than the %d bytes that %s takes: raise its max.message.bytes, and run the command again",
			plural.Either(w.tooLarge, "correction was", "corrections were"), w.maxBytes, c.cfg.ResultsTopic)
	}
	return nil
}

func correctionsAre(n int64) string { return plural.Either(n, "correction is", "corrections are") }
