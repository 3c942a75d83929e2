package rebuild

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/logs"
	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/rebuild"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
	"github.com/tidemark-stream/tidemark/watermark"
)

// This file is all that is done while the job runs on.

// buildBeside builds the new state up to where the job had read, and compares the closed windows.
func (c *command) buildBeside(ctx context.Context) error {
	scope, err := rebuild.NewScope(c.stored, &c.cfg.Spec)
	if err != nil {
		return err
	}
	in, err := c.logs.Input(ctx, c.stored.Read(), c.stored.Evidence())
	if err != nil {
		return err
	}
	for c.build == nil || scope.Widen(c.build) {
		c.build = nil
		if err := c.proveWhole(in.Loss, &scope); err != nil {
			return err
		}
		if c.build, err = c.feed(ctx, in, scope); err != nil {
			return err
		}
	}
	if !scope.Whole() && in.Loss.Touches(scope.Read().StartMs) {
		c.note("The input no longer reaches back for all of TIDEMARK_DEDUP_FOR, so an event whose first copy is gone counts again.")
	}
	if c.yes {
		if err := c.prepareTopics(ctx); err != nil {
			return err
		}
		// That fences an earlier run, so all that it wrote lies before the ends that are listed next.
		if err := c.outbox.open(ctx, c.topics); err != nil {
			return err
		}
	}
	results, expiry, err := c.logs.Results(ctx)
	if err != nil {
		return err
	}
	c.results = results
	if expiry.Touches(c.build.Scope.FromMs) {
		c.note("Retention has removed results that were written before %s. A window that is written now without an earlier result gets a revision above any that it may have had.",
			output.Time(expiry.KeptFromMs))
	}
	defer runtime.GC() // The switch needs the memory of the comparison.
	return c.build.CompareClosed(c.logs.Log(ctx, "results", results), expiry, c.passBytes())
}

// passBytes returns the memory for comparing closed windows, beside the open ones.
func (c *command) passBytes() int64 {
	limit := c.cfg.StateLimit()
	_, held := c.build.Size()
	return min(logs.PassBytes(&c.cfg), max(limit-held, limit/8))
}

func (c *command) proveWhole(loss complete.Loss, scope *rebuild.Scope) error {
	switch {
	case !c.stored.SawEvents():
		// The job has counted nothing that could be lost.
	case !loss.Known():
		return logs.NotWhole(fmt.Sprintf("%v, so the open windows could lose events", loss))
	case scope.Whole() && loss.Touches(scope.NeededMs()):
		return logs.NotWhole(fmt.Sprintf("%v, and the job has closed no window, so its open ones could lose events", loss))
	case loss.Touches(scope.NeededMs()) && scope.NeededMs() == watermark.None:
		return logs.NotWhole(fmt.Sprintf("%v, and with TIDEMARK_SERIES_FOR=off or running_sum the series depend on every event since the job began", loss))
	case loss.Touches(scope.NeededMs()):
		return logs.NotWhole(fmt.Sprintf("%v, and the open windows need every event from %s on", loss, output.Time(scope.NeededMs())))
	}
	return nil
}

func (c *command) feed(ctx context.Context, in *logs.Input, scope rebuild.Scope) (*rebuild.Build, error) {
	ranges, err := c.logs.Since(ctx, in, scope.Read().StartMs)
	if err != nil {
		return nil, err
	}
	read := c.stored.Read()
	for i := range ranges {
		r := &ranges[i]
		r.To = read[partitionOf(*r)].Offset
		r.From = min(r.From, r.To)
	}
	c.input = ranges
	log := c.logs.Log(ctx, "input", ranges)
	input, err := complete.Survey(c.logs.Reading(ctx, c.stored.Evidence()), log, scope.Read())
	if err != nil {
		return nil, err
	}
	for _, warning := range input.Warnings() {
		c.cfg.Log.Warn(warning)
	}
	return rebuild.New(rebuild.Options{
		Spec: &c.cfg.Spec, Stored: c.stored, Scope: scope, Input: input, Extents: log.Extents,
		Output: c.outbox, Late: c.outbox.putLate, MemoryBytes: c.cfg.StateLimit(), NowMs: time.Now().UnixMilli(),
	})
}

func partitionOf(r kafka.Range) stage.Partition {
	return stage.Partition{Topic: r.Topic, Partition: r.Partition}
}

// catchUp reads what the job has read meanwhile, so that little is left for when it is held.
func (c *command) catchUp(ctx context.Context) error {
	const mostRounds, shortRound = 10, 500 * time.Millisecond
	for range mostRounds {
		began := time.Now()
		committed, err := kafka.GroupOffsets(ctx, c.client, c.cfg.AppID)
		if err != nil {
			return err
		}
		err = c.readOn(ctx, func(at stage.Partition) int64 { return committed[at.Topic][at.Partition].At })
		if err != nil || time.Since(began) < shortRound {
			return err
		}
	}
	return nil
}

// readOn reads the input on to some offsets, and the late and results topics to their ends.
func (c *command) readOn(ctx context.Context, end func(stage.Partition) int64) error {
	late, err := c.logs.LateRanges(ctx, kafka.LogStart)
	if err != nil {
		return err
	}
	c.late = after(c.late, late)
	if err := c.logs.ScanLate(ctx, c.late, c.outbox.noteLate); err != nil {
		return err
	}
	for i := range c.input {
		r := &c.input[i]
		r.From = r.To
		r.To = max(r.To, end(partitionOf(*r)))
	}
	if err := c.build.ReadOn(c.logs.Log(ctx, "input", c.input)); err != nil {
		return err
	}
	name := c.cfg.ResultsTopic
	results, err := kafka.Ranges(ctx, c.client, name, c.logs.Topics[name], kafka.LogStart, kafka.LogEnd)
	if err != nil {
		return err
	}
	c.results = after(c.results, results)
	return c.build.ReadResults(c.logs.Log(ctx, "results", c.results))
}

// after returns what some ranges have beyond earlier ones of the same topic.
func after(earlier, now []kafka.Range) []kafka.Range {
	for i := range min(len(earlier), len(now)) {
		now[i].From = max(now[i].From, earlier[i].To)
	}
	return now
}

// listLate returns the late topic up to its first open transaction.
func (c *command) listLate(ctx context.Context) ([]kafka.Range, error) {
	name := c.cfg.LateTopic
	topics, err := kafka.Metadata(ctx, c.client, name)
	if err != nil {
		return nil, err
	}
	return kafka.Ranges(ctx, c.client, name, topics[name], kafka.LogStart, kafka.StableEnd)
}

// prepareTopics gives the job the topics and partitions that the new settings need. Its replicas pass over them.
func (c *command) prepareTopics(ctx context.Context) error {
	wanted := kafka.Plan(&c.cfg.Spec, c.logs.Topics)
	if err := kafka.Ensure(ctx, c.client, wanted, c.cfg.CreateTopics, c.cfg.ReplicationFactor); err != nil {
		return err
	}
	if err := kafka.Grow(ctx, c.client, wanted, c.cfg.CreateTopics); err != nil {
		return err
	}
	names := kafka.Names(wanted)
	if c.stored.Spec.Routed() && !c.cfg.Routed() {
		names = append(names, c.cfg.RouterStateTopic(), c.cfg.RepartitionTopic())
	}
	described, err := kafka.Describe(ctx, c.client, names...)
	if err != nil {
		return err
	}
	for _, topic := range wanted {
		if err := topic.Fits(described[topic.Name]); err != nil {
			return err
		}
	}
	maps.Copy(c.logs.Topics, described)
	c.topics = shard.TopicsOf(c.logs.Topics)
	return nil
}
