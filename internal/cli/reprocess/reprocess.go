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
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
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
	c := &command{cfg: cfg, request: asked, client: client, nowMs: time.Now().UnixMilli(), shownAt: time.Now()}
	c.writer = newWriter(ctx, &c.cfg, stdout, func() { c.showProgress("writing corrections") })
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
		return fmt.Errorf("%w. The %d corrections written so far are right, and another run writes the rest", err, c.writer.committed)
	}
	return err
}

func (c *command) run(ctx context.Context) error {
	o := reprocess.Options{Spec: &c.cfg.Spec, Range: c.span, Output: c.writer, MemoryBytes: memoryLimit(&c.cfg), NowMs: c.nowMs}
	var err error
	if err = c.describeTopics(ctx); err != nil {
		return err
	}
	// The order matters. All that the job wrote for the windows that it has closed, and all
	// that an earlier run wrote before it was fenced, lies before the ends that are listed after.
	if err = c.readLive(ctx); err != nil {
		return err
	}
	if o.Input, err = c.input(ctx); err != nil {
		return err
	}
	if c.yes {
		if err = c.writer.open(c.topics[c.cfg.ResultsTopic]); err != nil {
			return err
		}
	}
	if o.Results, err = c.results(ctx); err != nil {
		return err
	}
	o.Live, o.Expiry = c.live, c.expiry
	if c.work, err = reprocess.New(o); err != nil {
		return err
	}
	for !c.work.Finished() {
		err := c.work.Pass()
		for _, warning := range c.work.Warnings() {
			c.cfg.Log.Warn(warning)
		}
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

// memoryLimit returns MAX_STATE, or 0 for none. Its default is modest, since the
// command may share a container with the job.
func memoryLimit(cfg *config.Config) int64 {
	const mostBytes = 1 << 30
	if cfg.MaxStateBytes != 0 {
		return cfg.StateLimit()
	}
	if available := shard.AvailableBytes(); available > 0 {
		return min(available/8, mostBytes)
	}
	return mostBytes
}
