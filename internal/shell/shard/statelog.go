package shard

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// stateLog reads one partition of a state topic once, for those that run no stage.
type stateLog struct {
	client     *kgo.Client
	source     consumer.Source
	start, end int64

	err error // why records ended early
}

func openStateLog(ctx context.Context, client *kgo.Client, source consumer.Source, end kafka.Mark) (*stateLog, error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	starts, err := kafka.Offsets(ctx, client, kafka.LogStart, source.Topic, source.Partition)
	if err != nil {
		return nil, err
	}
	ends, err := kafka.Offsets(ctx, client, end, source.Topic, source.Partition)
	if err != nil {
		return nil, err
	}
	return &stateLog{client: client, source: source, start: starts[source.Partition], end: ends[source.Partition]}, nil
}

// PeekCheckpoint returns the latest checkpoint of a shard, or nil. It
// fences nobody, and waits only briefly for an open transaction.
func PeekCheckpoint(ctx context.Context, client *kgo.Client, stateTopic string, shard int) (*state.Checkpoint, error) {
	_, checkpoint, err := peek(ctx, client, stateTopic, shard)
	return checkpoint, err
}

// PeekState is PeekCheckpoint that also reads the state: how far the shard had
// read, and some sections, without their aggregates.
func PeekState(ctx context.Context, client *kgo.Client, stateTopic string, shard int, sections ...state.Section) (*state.Checkpoint, []state.Input, error) {
	return PeekAggregates(ctx, client, stateTopic, shard, nil, sections...)
}

// PeekAggregates is PeekState with the aggregates that have some definitions.
func PeekAggregates(ctx context.Context, client *kgo.Client, stateTopic string, shard int, definitions []string, sections ...state.Section) (*state.Checkpoint, []state.Input, error) {
	log, checkpoint, err := peek(ctx, client, stateTopic, shard)
	if checkpoint == nil || err != nil {
		return nil, nil, err
	}
	reader, err := state.NewReader(checkpoint, definitions, sections...)
	if err == nil {
		err = reader.Restore(log.records(ctx, checkpoint.FirstOffset))
	}
	if err != nil {
		return nil, nil, cmp.Or(log.err, log.explain(err))
	}
	inputs, err := reader.Inputs()
	return checkpoint, inputs, log.explain(err)
}

// FencedCheckpoint returns the last checkpoint, or nil, and the end of the log, for a caller that has fenced the shard.
func FencedCheckpoint(ctx context.Context, client *kgo.Client, source consumer.Source) (_ *state.Checkpoint, end int64, err error) {
	log, err := openStateLog(ctx, client, source, kafka.LogEnd)
	if err != nil {
		return nil, 0, err
	}
	checkpoint, _, err := log.lastCheckpoint(ctx)
	return checkpoint, log.end, err
}

func peek(ctx context.Context, client *kgo.Client, stateTopic string, shard int) (*stateLog, *state.Checkpoint, error) {
	topics, err := kafka.Metadata(ctx, client, stateTopic)
	if err != nil || topics[stateTopic].Partitions <= int32(shard) {
		return nil, nil, err
	}
	source := consumer.Source{Topic: stateTopic, TopicID: topics[stateTopic].ID, Partition: int32(shard)}
	written, err := openStateLog(ctx, client, source, kafka.LogEnd)
	if err != nil {
		return nil, nil, err
	}
	// A commit becomes stable a moment after its writer has been told of it.
	log, err := openStateLog(ctx, client, source, kafka.StableEnd)
	for giveUp := time.Now().Add(3 * time.Second); err == nil && log.end < written.end && time.Now().Before(giveUp); {
		time.Sleep(20 * time.Millisecond)
		log, err = openStateLog(ctx, client, source, kafka.StableEnd)
	}
	if err != nil {
		return nil, nil, err
	}
	checkpoint, _, err := log.lastCheckpoint(ctx)
	return log, checkpoint, err
}

// LiveKeys returns the keys that have a value in a partition of a state topic.
func LiveKeys(ctx context.Context, client *kgo.Client, source consumer.Source) (map[string]bool, error) {
	log, err := openStateLog(ctx, client, source, kafka.LogEnd)
	if err != nil {
		return nil, err
	}
	keys := map[string]bool{}
	for record := range log.records(ctx, log.start) {
		keys[string(record.Key)] = true
		if record.Value == nil {
			delete(keys, string(record.Key))
		}
	}
	return keys, log.err
}

// lastCheckpoint returns the last committed checkpoint and its offset, or nil
// and -1. It looks ever further back from the end, where it nearly always is.
func (l *stateLog) lastCheckpoint(ctx context.Context) (*state.Checkpoint, int64, error) {
	for back := int64(4); ; back *= 16 {
		var value []byte
		offset := int64(-1)
		for record := range l.records(ctx, l.end-back) {
			if string(record.Key) == state.CheckpointKey {
				value = bytes.Clone(record.Value)
				offset = record.Offset
			}
		}
		switch {
		case l.err != nil:
			return nil, -1, l.err
		case value != nil:
			checkpoint, err := state.DecodeCheckpoint(value)
			return checkpoint, offset, l.explain(err)
		case offset >= 0, l.end-back <= l.start:
			return nil, -1, nil
		}
	}
}

// explain adds the way out to an error about stored state.
func (l *stateLog) explain(err error) error {
	return stage.ExplainState(asStateError(err), l.source.Topic, int(l.source.Partition))
}

// records yields the committed records from an offset to the end. It sets l.err if it cannot.
func (l *stateLog) records(ctx context.Context, from int64) iter.Seq[state.Record] {
	from = max(from, l.start)
	return func(yield func(state.Record) bool) {
		for record, err := range kafka.Scan(ctx, l.client, adminTimeout, kafka.Range{Source: l.source, From: from, To: l.end}) {
			l.err = l.explain(err)
			if err != nil {
				return
			}
			if !yield(state.Record{Offset: record.Offset, Key: record.Key, Value: record.Value}) {
				return
			}
		}
	}
}
