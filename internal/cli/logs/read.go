package logs

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/written"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
	"github.com/tidemark-stream/tidemark/watermark"
)

// Log returns some ranges as a complete log. name is what its progress is shown under.
func (l *Logs) Log(ctx context.Context, name string, ranges []kafka.Range) complete.Log {
	var log complete.Log
	for _, r := range ranges {
		log.Extents = append(log.Extents, complete.Extent{Topic: r.Topic, Partition: r.Partition, From: r.From, To: r.To})
	}
	log.Open = func(extents []complete.Extent) complete.Cursor {
		c := &cursor{ctx: ctx, logs: l, name: name}
		parts := slices.Clone(ranges)
		for i, e := range extents {
			parts[i].From = e.From
			parts[i].To = e.To
			c.total += max(e.To-e.From, 0)
		}
		c.Scanner = kafka.NewScanner(l.client, Patience, parts...)
		return c
	}
	return log
}

type cursor struct {
	*kafka.Scanner
	ctx         context.Context
	logs        *Logs
	name        string
	read, total int64
}

func (c *cursor) Next(extent int) ([]event.Record, error) {
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	run, err := c.NextRun(c.ctx, extent)
	c.read += int64(len(run))
	c.logs.ShowProgress("reading the "+c.name, "percent_read", 100*c.read/max(c.total, 1))
	return run, err
}

// ShowProgress logs at most every two seconds, so that short runs are silent.
func (l *Logs) ShowProgress(doing string, args ...any) {
	if time.Since(l.shownAt) < 2*time.Second {
		return
	}
	l.shownAt = time.Now()
	if l.Progress != nil {
		args = append(args, l.Progress()...)
	}
	l.cfg.Log.Info(doing, args...)
}

// Reading returns how the input is to be read.
func (l *Logs) Reading(ctx context.Context, evidence []map[string]uint16) complete.Options {
	const stragglersShare = 4
	return complete.Options{
		Spec: &l.cfg.Spec, Evidence: evidence, MemoryBytes: PassBytes(l.cfg) / stragglersShare, NowMs: time.Now().UnixMilli(),
		Await: func(try func() error) error { return l.cfg.Registry.Await(ctx, Patience, try) },
	}
}

// PassBytes returns MAX_STATE, or 0 for none. Its default is modest, since a
// command may share a container with the job.
func PassBytes(cfg *config.Config) int64 {
	const mostBytes = 1 << 30
	if cfg.MaxStateBytes != 0 {
		return cfg.StateLimit()
	}
	if available := shard.AvailableBytes(); available > 0 {
		return min(available/8, mostBytes)
	}
	return mostBytes
}

// Results returns the results topic as it is now, and what has expired of it.
func (l *Logs) Results(ctx context.Context) (ranges []kafka.Range, expiry written.Expiry, err error) {
	name := l.cfg.ResultsTopic
	if ranges, err = kafka.Ranges(ctx, l.client, name, l.Topics[name], kafka.LogStart, kafka.LogEnd); err != nil {
		return nil, expiry, err
	}
	for _, r := range ranges {
		if r.From == 0 || l.Topics[name].CleanupPolicy == "compact" {
			continue
		}
		keptFromMs := watermark.End
		for record, err := range kafka.Scan(ctx, l.client, Patience, r) {
			if err != nil {
				return nil, expiry, err
			}
			keptFromMs = record.TimestampMs
			break
		}
		expiry = written.Expiry{Expired: true, KeptFromMs: max(expiry.KeptFromMs, min(keptFromMs, time.Now().UnixMilli()))}
	}
	return ranges, expiry, nil
}

// WarnOfUndatedTables says that old events are about to meet today's rows.
func (l *Logs) WarnOfUndatedTables() {
	for _, name := range l.cfg.UndatedTables() {
		l.cfg.Log.Warn("a table has no `since`, so every event is looked up in today's rows, not in those of its own time; "+
			"if the rows have changed, give the table a `since` first", "table", name)
	}
}
