package replica

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
	"github.com/tidemark-stream/tidemark/watermark"
)

// findBounds lists the input's ends twice. The first sum is the ticket, and the
// second list is read to. Ends only grow, so a replica with at least our ticket
// made its second list either after our start, or with nothing written until then.
func (r *replica) findBounds(ctx context.Context, inputs map[string]kafka.TopicInfo) (b stage.Bounds, err error) {
	b = stage.Bounds{Ticket: 1, Ends: map[string]map[int32]int64{}, Finished: r.cfg.StopAt == spec.End}
	for _, forTicket := range []bool{true, false} {
		for name, topic := range inputs {
			if b.Ends[name], err = kafka.Offsets(ctx, r.client, kafka.LogEnd, name, topic.PartitionNumbers()...); err != nil {
				return b, err
			}
			for _, end := range b.Ends[name] {
				if forTicket {
					b.Ticket += end
				}
			}
		}
	}
	for number := 0; number < r.cfg.Shards && b.Finished; number++ {
		checkpoint, err := shard.PeekCheckpoint(ctx, r.client, r.cfg.StateTopic, number)
		if err != nil {
			return b, err
		}
		b.Finished = checkpoint != nil && checkpoint.WatermarkMs == watermark.End
	}
	return b, nil
}

func (r *replica) gaveUp(reason string) error {
	return fmt.Errorf("gave up after %s (TIDEMARK_STARTUP_TIMEOUT): %s", spec.FormatDuration(r.cfg.StartupTimeout), reason)
}

// awaitCompletion returns when every shard, whichever replica has it, has
// committed all that a bounded run must read.
func (r *replica) awaitCompletion(ctx context.Context) error {
	for wellAt, lookedAt := time.Now(), time.Now(); sleep(ctx, 20*time.Millisecond); {
		if stage.Reached(r.job.Board.Progress().Windows) >= r.job.Ticket {
			if r.cfg.Shards > 1 {
				// The others would otherwise have to take our shards over to learn the same.
				_ = r.job.Board.Exchange(ctx, r.client)
			}
			r.cfg.Log.Info("the bounded run is complete")
			return nil
		}
		if time.Since(lookedAt) < time.Second/4 {
			continue
		}
		lookedAt = time.Now()
		if _, judgement := r.monitor.Look(); judgement.Waiting == "" {
			wellAt = time.Now()
		} else if r.cfg.StartupTimeout > 0 && time.Since(wellAt) > r.cfg.StartupTimeout {
			return r.gaveUp(judgement.Waiting)
		}
	}
	return context.Cause(ctx)
}
