// Package rebuild is the command that gives a job new open windows, computed from
// its input. It reads, holds and writes; core/rebuild decides.
package rebuild

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/logs"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
	"github.com/tidemark-stream/tidemark/internal/core/rebuild"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// command is one run.
type command struct {
	cfg    config.Config
	yes    bool
	client *kgo.Client
	logs   *logs.Logs
	// topics describes the inputs, and with --yes every topic of the job.
	topics stage.Topics

	// stored is the job as it was last read.
	stored *rebuild.Job
	build  *rebuild.Build
	// input, results and late end where those topics have been read to.
	input, results, late []kafka.Range

	outbox *outbox
	// notes are what makes the outcome less than the whole truth.
	notes []string
	// inDoubt is set while the last transaction may have committed.
	inDoubt bool
	paused  time.Duration
}

// Run is the command `tidemark rebuild [--yes]`.
func Run(ctx context.Context, cfg config.Config, args []string, stdout io.Writer) error {
	c := &command{cfg: cfg}
	flags := usage.NewFlags("rebuild [--yes]")
	flags.BoolVar(&c.yes, "yes", false, "")
	_, err := flags.Parse(args, false)
	if err != nil {
		return err
	}
	if c.client, err = cfg.Kafka.Client(); err != nil {
		return err
	}
	defer c.client.Close()
	c.outbox = newOutbox(&c.cfg)
	defer c.outbox.close()

	err = c.run(ctx, stdout)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	default:
		err = kafka.Explained(err)
	}
	if _, notWhole := errors.AsType[logs.NotWhole](err); notWhole {
		err = fmt.Errorf("%w. The handover of docs/scaling.md changes a job without reading its past", err)
	}
	switch {
	case c.inDoubt:
		return fmt.Errorf("%w. The job is either as it was or rebuilt; run the command again, which is safe in both cases", err)
	case c.outbox.committed > 0:
		return fmt.Errorf("%w. The job's state is as it was. The %d results of closed windows that were written follow the new settings, and another run writes the rest",
			err, c.outbox.committed)
	}
	return fmt.Errorf("%w. The job is as it was", err)
}

func (c *command) run(ctx context.Context, stdout io.Writer) (err error) {
	if c.logs, err = logs.Open(ctx, &c.cfg, c.client); err != nil {
		return err
	}
	if err := kafka.FitsInputs(&c.cfg.Spec, c.logs.Topics); err != nil {
		return err
	}
	c.logs.WarnOfUndatedTables()
	// What the job writes to the late topic for records that it has yet to read lies after these ends.
	if c.late, err = c.listLate(ctx); err != nil {
		return err
	}
	if c.stored, err = c.readJob(ctx); err != nil {
		return err
	}
	if err := c.refuseOldReplicas(ctx); err != nil {
		return err
	}
	c.showChanges(stdout)
	if err := c.buildBeside(ctx); err != nil {
		return err
	}
	if !c.yes {
		return c.preview(ctx, stdout)
	}
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	if err := c.switchOver(ctx); err != nil {
		return err
	}
	c.report(stdout)
	return nil
}
