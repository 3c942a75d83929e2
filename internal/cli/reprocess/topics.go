package reprocess

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/sink"
	"github.com/tidemark-stream/tidemark/watermark"
)

// patience outlasts a transaction that a killed replica left open in the results.
const patience = sink.Timeout + 30*time.Second

// command is one run.
type command struct {
	cfg config.Config
	request
	client *kgo.Client
	topics map[string]kafka.TopicInfo
	live   reprocess.Live
	// read is what the job has stored of each input partition, by topic and number.
	read    map[consumer.Source]state.Input
	expiry  reprocess.Expiry
	writer  *writer
	work    *reprocess.Run
	nowMs   int64
	shownAt time.Time
}

func (c *command) describeTopics(ctx context.Context) (err error) {
	if c.topics, err = kafka.Await(ctx, c.client, c.cfg.CheckTimeout, c.cfg.InputTopics...); err != nil {
		return err
	}
	for name, topic := range c.topics {
		if strings.Contains(topic.CleanupPolicy, "compact") {
			return fmt.Errorf("the input %s is compacted, so events of any range may be gone, and its windows cannot be recomputed", name)
		}
	}
	name := c.cfg.ResultsTopic
	results, err := kafka.Describe(ctx, c.client, name)
	switch maps.Copy(c.topics, results); {
	case err != nil:
		return err
	case results[name].Partitions == 0:
		return fmt.Errorf("the topic %s does not exist, so the job has closed no window yet. Give this command the settings that the job runs with", name)
	case strings.Contains(results[name].CleanupPolicy, "compact") && !c.cfg.Output.KeyByWindow:
		return fmt.Errorf("%s is compacted and TIDEMARK_RESULT_KEY is group, so it keeps only each key's last result: there is nothing to compare with, "+
			"and a correction would take the place of a newer window. Run the job with TIDEMARK_RESULT_KEY=window, or do not compact the topic", name)
	}
	return nil
}

// input returns the committed input from where the range may begin, unless some of that is gone.
func (c *command) input(ctx context.Context) (log reprocess.Log, err error) {
	neededMs, readMs, err := reprocess.Needs(&c.cfg.Spec, c.span)
	if err != nil {
		return log, err
	}
	var all []kafka.Range
	for _, name := range c.cfg.InputTopics {
		ranges, err := kafka.Ranges(ctx, c.client, name, c.topics[name], kafka.LogStart, kafka.StableEnd)
		if err != nil {
			return log, err
		}
		horizons, err := c.horizons(ctx, ranges)
		if err != nil {
			return log, err
		}
		var stamped []int32
		for i, r := range ranges {
			was, ok := c.read[consumer.Source{Topic: name, Partition: r.Partition}]
			if ok && was.TopicID != r.TopicID && was.TopicID != [16]byte{} && r.TopicID != [16]byte{} {
				return log, fmt.Errorf("the topic %s was deleted and made anew since the job read it, so the events of its windows are gone", name)
			}
			if err := horizons[i].Admit(extent(r), was, neededMs, c.span.StartMs); err != nil {
				return log, err
			}
			if horizons[i].FirstMs > 0 && horizons[i].FirstMs < c.writtenFromMs(readMs) {
				stamped = append(stamped, r.Partition)
			}
		}
		starts, err := kafka.Offsets(ctx, c.client, kafka.Mark(c.writtenFromMs(readMs)), name, stamped...)
		if err != nil {
			return log, err
		}
		for partition, offset := range starts {
			r := &ranges[partition]
			r.From = min(max(r.From, offset), r.To)
		}
		all = append(all, ranges...)
	}
	return c.log(ctx, "input", all), nil
}

// writtenFromMs returns the least Kafka timestamp of a valid event at or after ms, or 0 if any will do.
func (c *command) writtenFromMs(ms int64) int64 {
	switch maxFuture := c.cfg.Watermark.MaxFuture; {
	case c.cfg.Event.TimeField == event.KafkaTimestamp:
		return max(ms, 0)
	case maxFuture == spec.Off:
		return 0
	default:
		return max(ms-maxFuture.Milliseconds(), 0)
	}
}

// horizons reads the beginning of each partition: one record where nothing is gone.
func (c *command) horizons(ctx context.Context, ranges []kafka.Range) ([]*reprocess.Horizon, error) {
	decoder, err := event.NewDecoder(c.cfg.Event)
	if err != nil {
		return nil, err
	}
	c.live.Teach(decoder)
	scanner := kafka.NewScanner(c.client, patience, ranges...)
	defer scanner.Close()
	horizons := make([]*reprocess.Horizon, len(ranges))
	for i, r := range ranges {
		h := reprocess.NewHorizon(&c.cfg.Spec, decoder, c.nowMs)
		horizons[i] = h
		for more := true; more; {
			record, err := scanner.Next(ctx, i)
			if record != nil {
				err = c.cfg.Registry.Await(ctx, patience, func() error { return h.See(record) })
			}
			if err != nil {
				return nil, err
			}
			more = record != nil && r.From > 0 && !h.Sure()
		}
	}
	return horizons, nil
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
		for record, err := range kafka.Scan(ctx, c.client, patience, r) {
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
		scanner := kafka.NewScanner(c.client, patience, ranges...)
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
			if err := c.cfg.Registry.Await(ctx, patience, func() error { return take(i, record) }); err != nil {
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
