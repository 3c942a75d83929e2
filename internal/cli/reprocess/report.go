package reprocess

import (
	"fmt"
	"io"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
)

// report prints the outcome, and all that makes it less than the whole truth.
func (c *command) report(out io.Writer) error {
	s, w := c.work.Summary, c.writer
	say := func(format string, args ...any) { fmt.Fprintf(out, format+"\n", args...) }
	say("Recomputed the windows from %s to %s out of %d records: %d changed, %d new, %d removed, %d unchanged.", output.Time(c.span.StartMs), output.Time(c.span.EndMs),
		c.input.Records, s.Corrections[reprocess.Changed], s.Corrections[reprocess.Added], s.Corrections[reprocess.Removed], s.Unchanged)
	if w.count+s.Unchanged+s.Entangled+s.Excluded == 0 {
		say("No window with events lies wholly within that range.")
	}
	if c.input.Invalid > 0 {
		say("%d invalid events were left out, as the job leaves them out.", c.input.Invalid)
	}
	if window, isOpen, ok := c.live.LeftOut(&c.cfg.Spec, c.span); ok && isOpen {
		say("The range lies within the window from %s to %s, which is still open and is not corrected. `tidemark rebuild` computes the open windows anew.",
			output.Time(window.StartMs), output.Time(window.EndMs))
	} else if ok {
		say("The window from %s to %s crosses an end of the range, and is not corrected. A range that holds it whole corrects it too.",
			output.Time(window.StartMs), output.Time(window.EndMs))
	}
	if s.Entangled > 0 {
		say("%d corrections are held back, since their sessions overlap one that is still open or crosses an end of the range. A wider range will have them.", s.Entangled)
	}
	if s.Foreign > 0 {
		say("%d results in the range have other key fields or windows than this job's, and are left alone.", s.Foreign)
	}
	if s.Excluded > 0 {
		say("%d corrections are held back by TIDEMARK_OUTPUT_FROM or TIDEMARK_OUTPUT_UNTIL. Unset those for this command to have them.", s.Excluded)
	}
	if c.expiry.Touches(c.span.StartMs) {
		say("Retention has removed results that were written before %s. A window without a result counts as new, and gets a revision above any that it may have had. "+
			"An expired result that should no longer exist cannot be found, and stays in its readers.", output.Time(c.expiry.KeptFromMs))
	}
	switch {
	case w.count == 0:
		say("There is nothing to write.")
	case !c.yes:
		say("Nothing was written. To write these %d corrections to %s, run the command again with --yes.", w.count, c.cfg.ResultsTopic)
	default:
		say("Wrote %d corrections to %s.", w.committed, c.cfg.ResultsTopic)
	}
	if w.tooLarge > 0 {
		return fmt.Errorf("%d corrections are larger than the %d bytes that %s takes, and were not written: raise its max.message.bytes, and run the command again",
			w.tooLarge, w.maxBytes, c.cfg.ResultsTopic)
	}
	return nil
}
