package shard

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// This file fetches the state log for a stage that follows it.

func (w *Worker) listLog() error {
	var ends stage.LogEnds
	return w.ask(func(ctx context.Context) (err error) {
		ends, err = ListLog(ctx, w.client, w.stage.StateTopic(), int32(w.Shard))
		return err
	}, func() { w.stage.LogListed(ends) })
}

// ListLog returns the ends of a partition of a state topic.
func ListLog(ctx context.Context, client *kgo.Client, topic string, partition int32) (ends stage.LogEnds, err error) {
	// In this order, none can be beyond the next.
	for _, end := range []struct {
		mark kafka.Mark
		into *int64
	}{{kafka.LogStart, &ends.Start}, {kafka.StableEnd, &ends.StableEnd}, {kafka.LogEnd, &ends.End}} {
		offsets, err := kafka.Offsets(ctx, client, end.mark, topic, partition)
		if err != nil {
			return ends, err
		}
		*end.into = offsets[partition]
	}
	return ends, nil
}

// seekLog makes a new consumer, since the old one's fetch may be waiting at the end of the log.
func (w *Worker) seekLog(offset int64) {
	w.unlocked(w.stopFetching)
	w.consumer = w.job.fetched.NewConsumer(w.client)
	w.stateLog = w.consumer.Add(w.source(w.stage.StateTopic(), int32(w.Shard)), consumer.Position{Offset: offset, Epoch: -1})
}

func (w *Worker) gatherLog() {
	w.noteFetched()
	waiting := w.stateLog.Waiting() && !w.starved[0]
	fetched := w.stateLog.Facts()
	w.facts.Log = stage.LogFacts{
		Position: w.stateLog.Position().Offset, Waiting: waiting, StableEnd: fetched.StableOffset, Unreached: fetched.Trouble != nil,
	}
}

func (c *connection) noteFetched() {
	select {
	case <-c.consumer.Ready():
		clear(c.starved)
	default:
	}
}

func (w *Worker) readLog() (err error) {
	w.unlocked(func() { w.entries, err = w.stateLog.Lookahead(w.entries, batchRecords, pollBytes) })
	if _, permanent := kafka.Explain(err); permanent {
		return err
	}
	if err != nil {
		w.stage.LogFailed(asStateError(err))
		return nil
	}
	w.records = w.records[:0]
	for i := range w.entries {
		e := &w.entries[i]
		w.records = append(w.records, state.Record{Offset: e.Offset, Key: e.Key, Value: e.Value})
	}
	w.stage.Follow(w.records)
	w.stateLog.Skip(len(w.entries))
	w.starved[0] = len(w.entries) == 0 && w.stateLog.Waiting()
	clear(w.records)
	close(w.settled)
	w.settled = make(chan struct{})
	return nil
}

// asStateError counts a batch that cannot be read as damage to the state.
func asStateError(err error) error {
	if _, unreadable := errors.AsType[*consumer.DamagedError](err); unreadable {
		return fmt.Errorf("%w: %w", state.ErrDamaged, err)
	}
	return err
}
