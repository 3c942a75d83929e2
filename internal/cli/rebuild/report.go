package rebuild

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/rebuild"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
)

func say(out io.Writer, format string, args ...any) { fmt.Fprintf(out, format+"\n", args...) }

func (c *command) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// showChanges comes first, since a setting that was only forgotten would pass for a change.
func (c *command) showChanges(out io.Writer) {
	changes := spec.Changes(c.stored.First().Job, c.cfg.Job())
	if len(changes) == 0 {
		say(out, "The settings are the job's own.")
	}
	for _, change := range changes {
		say(out, "%s changes from %s to %s.", change.Name, change.Was, change.Now)
	}
}

func (c *command) showRange(out io.Writer) {
	b := c.build
	if b.Scope.Whole() {
		say(out, "The range is every window from TIDEMARK_START_AT on, out of %s.", plural.Of(b.Input.Records, "record"))
	} else {
		say(out, "The range is every window that ends after %s, out of %s.", output.Time(b.Scope.AfterMs), plural.Of(b.Input.Records, "record"))
	}
	say(out, "Windows that the watermark has passed: %s.", tally(b.Summary))
}

func tally(s reprocess.Summary) string {
	return fmt.Sprintf("%d changed, %d new, %d removed, %d unchanged",
		s.Corrections[reprocess.Changed], s.Corrections[reprocess.Added], s.Corrections[reprocess.Removed], s.Unchanged)
}

func (c *command) showNotes(out io.Writer) {
	b := c.build
	if n := b.Input.Invalid; n > 0 {
		c.note("%s invalid with these settings, and left out. Nothing is written to %s now; `tidemark explain` finds invalid events.",
			plural.Either(n, "event is", "events are"), c.cfg.InvalidTopic)
	}
	if n := b.Summary.Vanished + b.Summary.Foreign; n > 0 {
		c.note("%s keeps %s. A reader that adds results up must drop such results. "+
			"Where the keys and windows are the same as before, `tidemark reprocess` over the range empties them once they have closed.",
			c.cfg.ResultsTopic, plural.Either(n, "result of a window that no longer exists", "results of windows that no longer exist"))
	}
	if n := b.Summary.Excluded; n > 0 {
		c.note("%s held back by TIDEMARK_OUTPUT_FROM or TIDEMARK_OUTPUT_UNTIL.", plural.Either(n, "result is", "results are"))
	}
	for _, note := range c.notes {
		say(out, "%s", note)
	}
}

// preview shows what --yes would do.
func (c *command) preview(ctx context.Context, out io.Writer) error {
	if err := c.build.Fire(c.stored); err != nil {
		return err
	}
	open := c.build.NewPreview()
	if err := c.previewStored(ctx, open); err != nil {
		return err
	}
	passed := c.outbox.sample
	c.outbox.sample = nil
	open.Compare(c.outbox.show)

	c.showRange(out)
	showSample(out, passed)
	say(out, "Open windows, as they would end without further events: %s.", tally(open.Open))
	showSample(out, c.outbox.sample)
	c.showNotes(out)
	say(out, "Nothing was written. To rebuild the job, run the command again with --yes.")
	return nil
}

func showSample(out io.Writer, lines []string) {
	for _, line := range lines {
		say(out, "  %s", line)
	}
}

// previewStored restores the stored windows, one shard at a time, if the new settings can read them.
func (c *command) previewStored(ctx context.Context, open *rebuild.Preview) error {
	changesWindows := func(change spec.Change) bool {
		return change.Name != spec.Prefix+"SHARDS" && change.Name != spec.Prefix+"KEYS_ARE_PARTITIONED"
	}
	if slices.ContainsFunc(c.cfg.Changes(c.stored.First().Meaning), changesWindows) {
		return nil
	}
	for number := range c.stored.Spec.Shards {
		q, err := query.New(&c.cfg.Spec)
		if err != nil {
			return err
		}
		checkpoint, _, err := shard.PeekAggregates(ctx, c.client, c.cfg.StateTopic, number, c.cfg.Columns, q.Sections()...)
		if checkpoint == nil {
			return cmp.Or(err, rebuild.NoState(&c.cfg.Spec))
		}
		checkpoint.SetColumns(c.cfg.Columns)
		q.Resume(checkpoint)
		open.TakeStored(q, checkpoint.WatermarkMs)
	}
	return nil
}

func (c *command) report(out io.Writer) {
	c.showRange(out)
	if n := len(c.outbox.late); n > 0 {
		c.note("%s came too late for the new windows while they were built, and went to %s.", plural.Of(n, "record"), c.cfg.LateTopic)
	}
	c.showNotes(out)
	open, _ := c.build.Size()
	say(out, "Rebuilt %s with %s, and wrote %s. The job was held for %s.",
		c.cfg.AppID, plural.Of(open, "open window"), plural.Of(c.outbox.committed+len(c.outbox.results), "result"), c.paused.Round(10*time.Millisecond))
	if len(c.stored.Replaced(&c.cfg.Spec)) > 0 {
		say(out, "Replicas with the old settings now stand by. Deploy the new ones, if you have not yet.")
	}
}
