package reprocess

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/logs"
	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/written"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// command is one run.
type command struct {
	cfg config.Config
	request
	client *kgo.Client
	logs   *logs.Logs
	topics map[string]kafka.TopicInfo
	live   reprocess.Live
	// read is what the job has stored of each input partition, by topic and number.
	read   map[stage.Partition]state.Input
	expiry written.Expiry
	writer *writer
	work   *reprocess.Run
	input  *complete.Input
}

func (c *command) describeTopics(ctx context.Context) (err error) {
	if c.logs, err = logs.Open(ctx, &c.cfg, c.client); err != nil {
		return err
	}
	c.topics = c.logs.Topics
	c.logs.WarnOfUndatedTables()
	if name := c.cfg.ResultsTopic; c.topics[name].Partitions == 0 {
		return fmt.Errorf("the topic %s does not exist, so the job has closed no window yet. Give this command the settings that the job runs with", name)
	}
	return nil
}

// inputLog returns the committed input from where the range may begin, unless some
// of that is gone, and the times of the events that must be read.
func (c *command) inputLog(ctx context.Context) (log complete.Log, read windows.Span, err error) {
	neededMs, read, err := reprocess.Needs(&c.cfg.Spec, c.span)
	if err != nil {
		return log, read, err
	}
	in, err := c.logs.Input(ctx, c.read, c.live.Evidence)
	if err != nil {
		return log, read, err
	}
	switch loss := in.Loss; {
	case !loss.Known():
		return log, read, fmt.Errorf("%v, so any window could lose events", loss)
	case loss.Touches(neededMs) && neededMs == watermark.None:
		return log, read, fmt.Errorf("%v, and with TIDEMARK_SERIES_FOR=off or running_sum the series depend on every event since the job began", loss)
	case loss.Touches(neededMs):
		return log, read, fmt.Errorf("%v, so earlier windows could lose some: use --from %s or later",
			loss, output.Time(loss.WholeFromMs+max(c.span.StartMs-neededMs, 0)))
	}
	ranges, err := c.logs.Since(ctx, in, read.StartMs)
	return c.logs.Log(ctx, "input", ranges), read, err
}
