// Package reprocess is the command that recomputes closed windows from the input
// topic and writes what differs. It reads and writes; core/reprocess decides.
package reprocess

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/logs"
	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// Run is the command `tidemark reprocess --from TIME --to TIME [--yes]`.
func Run(ctx context.Context, cfg config.Config, args []string, stdout io.Writer) error {
	asked, err := parseArgs(&cfg.Spec, args)
	if err != nil {
		return err
	}
	client, err := cfg.Kafka.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	c := &command{cfg: cfg, request: asked, client: client}
	c.writer = newWriter(ctx, &c.cfg, stdout, func() { c.logs.ShowProgress("writing corrections") })
	defer c.writer.close()

	switch err = c.run(ctx); {
	case err == nil:
		return c.report(stdout)
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	default:
		err = kafka.Explained(err)
	}
	if c.writer.committed > 0 {
		return fmt.Errorf("%w. It had written %s. What is written is right, and another run writes the rest", err, plural.Of(c.writer.committed, "correction"))
	}
	return err
}

func (c *command) run(ctx context.Context) error {
	var err error
	if err = c.describeTopics(ctx); err != nil {
		return err
	}
	// The order matters. All that the job wrote for the windows that it has closed, and all
	// that an earlier run wrote before it was fenced, lies before the ends that are listed after.
	if err = c.readLive(ctx); err != nil {
		return err
	}
	input, read, err := c.inputLog(ctx)
	if err != nil {
		return err
	}
	if c.yes {
		if err = c.writer.open(c.topics[c.cfg.ResultsTopic]); err != nil {
			return err
		}
	}
	results, expiry, err := c.logs.Results(ctx)
	if err != nil {
		return err
	}
	c.expiry = expiry
	if c.input, err = complete.Survey(c.logs.Reading(ctx, c.live.Evidence), input, read); err != nil {
		return err
	}
	for _, warning := range c.input.Warnings() {
		c.cfg.Log.Warn(warning)
	}
	c.work, err = reprocess.New(reprocess.Options{
		Spec: &c.cfg.Spec, Range: c.span, Input: c.input, Results: c.logs.Log(ctx, "results", results), Output: c.writer,
		Live: c.live, Expiry: expiry, MemoryBytes: logs.PassBytes(&c.cfg), MostMemoryBytes: c.cfg.StateLimit(), NowMs: time.Now().UnixMilli(),
	})
	if err != nil {
		return err
	}
	c.logs.Progress = func() []any {
		return []any{"pass", c.work.Passes, "percent_of_range_done", int(100 * c.work.Done), "corrections", c.writer.count}
	}
	for !c.work.Finished() {
		err := c.work.Pass()
		if err == nil {
			err = c.writer.commit()
		}
		if err != nil {
			return err
		}
		runtime.GC() // The next pass needs the memory of this one.
	}
	return nil
}
