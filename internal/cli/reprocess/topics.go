package reprocess

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/logs"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/watermark"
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
	read    map[stage.Partition]state.Input
	expiry  reprocess.Expiry
	writer  *writer
	work    *reprocess.Run
	nowMs   int64
	shownAt time.Time
}

func (c *command) describeTopics(ctx context.Context) (err error) {
	if c.logs, err = logs.Open(ctx, &c.cfg, c.client); err != nil {
		return err
	}
	c.topics = c.logs.Topics
	if name := c.cfg.ResultsTopic; c.topics[name].Partitions == 0 {
		return fmt.Errorf("the topic %s does not exist, so the job has closed no window yet. Give this command the settings that the job runs with", name)
	}
	return nil
}

// input returns the committed input from where the range may begin, unless some of that is gone.
func (c *command) input(ctx context.Context) (log reprocess.Log, err error) {
	neededMs, readMs, err := reprocess.Needs(&c.cfg.Spec, c.span)
	if err != nil {
		return log, err
	}
	in, err := c.logs.Input(ctx, c.read, c.live.Evidence)
	if err != nil {
		return log, err
	}
	switch loss := in.Loss; {
	case !loss.Known():
		return log, fmt.Errorf("%v, so any window could lose events", loss)
	case loss.Touches(neededMs):
		return log, fmt.Errorf("%v, so earlier windows could lose some: use --from %s or later",
			loss, output.Time(loss.WholeFromMs+max(c.span.StartMs-neededMs, 0)))
	}
	ranges, err := c.logs.Since(ctx, in, readMs)
	return c.log(ctx, "input", ranges), err
}

// results returns the results topic as it is now, and notes what has expired of it.
func (c *command) results(ctx context.Context) (log reprocess.Log, err error) {
	name := c.cfg.ResultsTopic
	ranges, err := kafka.Ranges(ctx, c.client, name, c.topics[name], kafka.LogStart, kafka.LogEnd)
	if err != nil {
		return log, err
	}
	for _, r := range ranges {
		if r.From == 0 || c.topics[name].CleanupPolicy == "compact" {
			continue
		}
		keptFromMs := watermark.End
		for record, err := range kafka.Scan(ctx, c.client, logs.Patience, r) {
			if err != nil {
				return log, err
			}
			keptFromMs = record.TimestampMs
			break
		}
		c.expiry = reprocess.Expiry{Expired: true, KeptFromMs: max(c.expiry.KeptFromMs, min(keptFromMs, c.nowMs))}
	}
	return c.log(ctx, "results", ranges), nil
}

func extent(r kafka.Range) reprocess.Extent {
	return reprocess.Extent{Topic: r.Topic, Partition: r.Partition, From: r.From, To: r.To}
}

func (c *command) log(ctx context.Context, name string, ranges []kafka.Range) reprocess.Log {
	var log reprocess.Log
	for _, r := range ranges {
		log.Extents = append(log.Extents, extent(r))
	}
	log.Read = func(extents []reprocess.Extent, take func(int, *event.Record) error) error {
		var total, before int64
		for i, e := range extents {
			ranges[i].From = e.From
			ranges[i].To = e.To
			total = total + e.To - e.From
		}
		scanner := kafka.NewScanner(c.client, logs.Patience, ranges...)
		defer scanner.Close()
		for i, n := 0, 0; i < len(ranges); n++ {
			record, err := scanner.Next(ctx, i)
			if err != nil {
				return err
			} else if record == nil {
				before = before + ranges[i].To - ranges[i].From
				i++
				continue
			}
			if err := c.cfg.Registry.Await(ctx, logs.Patience, func() error { return take(i, record) }); err != nil {
				return err
			}
			if n%1024 == 0 {
				c.showProgress("reading the "+name, "percent_read", 100*(before+record.Offset-ranges[i].From)/total)
			}
		}
		return ctx.Err()
	}
	return log
}

// showProgress logs at most every two seconds, so that short runs are silent.
func (c *command) showProgress(doing string, args ...any) {
	if time.Since(c.shownAt) >= 2*time.Second {
		c.shownAt = time.Now()
		c.cfg.Log.Info(doing, append(args, "pass", c.work.Passes, "percent_of_range_done", int(100*c.work.Done), "corrections", c.writer.count)...)
	}
}
