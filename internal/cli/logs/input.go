package logs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
	"github.com/tidemark-stream/tidemark/watermark"
)

// Input is the committed input, as far as Kafka has it.
type Input struct {
	Ranges []kafka.Range
	// Loss is that of the partition whose removed events may be the newest.
	Loss complete.Loss
	// firstMs has the Kafka timestamp of each range's first record, or 0.
	firstMs []int64
}

// Input lists the input, and judges what retention has removed. read is what the
// job has stored of each partition, and evidence what its shards know of the framing.
func (l *Logs) Input(ctx context.Context, read map[stage.Partition]state.Input, evidence []map[string]uint16) (*Input, error) {
	in := &Input{Loss: complete.NoLoss}
	for _, name := range l.cfg.InputTopics {
		ranges, err := kafka.Ranges(ctx, l.client, name, l.Topics[name], kafka.LogStart, kafka.StableEnd)
		if err != nil {
			return nil, err
		}
		in.Ranges = append(in.Ranges, ranges...)
	}
	// A row that was committed before an event is in the table, since the ends were listed first.
	if err := l.cfg.LoadTables(ctx); err != nil {
		return nil, err
	}
	late, err := l.lateAtTheStart(ctx, in.Ranges)
	if err != nil {
		return nil, err
	}
	decoder, err := event.NewDecoder(l.cfg.Event)
	if err != nil {
		return nil, err
	}
	for _, learnt := range evidence {
		decoder.Evidence().Restore(learnt)
	}
	scanner := kafka.NewScanner(l.client, Patience, in.Ranges...)
	defer scanner.Close()
	for i, r := range in.Ranges {
		was := read[partitionOf(r)]
		if isRecreated(was.TopicID, r.Source) {
			return nil, NotWhole(fmt.Sprintf("the topic %s was deleted and made anew since the job read it, so the events of its windows are gone", r.Topic))
		}
		horizon := complete.NewHorizon(&l.cfg.Spec, decoder, late[partitionOf(r)], time.Now().UnixMilli())
		record, err := scanner.Next(ctx, i)
		in.firstMs = append(in.firstMs, 0)
		if record != nil {
			in.firstMs[i] = record.TimestampMs
		}
		for err == nil && record != nil && r.From > 0 && !horizon.Sure() && record.Offset < r.From+complete.HorizonOffsets {
			if err := l.cfg.Registry.Await(ctx, Patience, func() error { return horizon.See(record) }); err != nil {
				return nil, err
			}
			record, err = scanner.Next(ctx, i)
		}
		if err != nil {
			return nil, err
		}
		if loss := horizon.Loss(r.Topic, r.Partition, r.From, was); loss.WholeFromMs > in.Loss.WholeFromMs {
			in.Loss = loss
		}
	}
	return in, nil
}

func partitionOf(r kafka.Range) stage.Partition {
	return stage.Partition{Topic: r.Topic, Partition: r.Partition}
}

func isRecreated(storedID [16]byte, now consumer.Source) bool {
	var none [16]byte
	return storedID != now.TopicID && storedID != none && now.TopicID != none
}

// lateAtTheStart finds which of the first remaining records are in the late topic,
// for the partitions that retention has shortened.
func (l *Logs) lateAtTheStart(ctx context.Context, input []kafka.Range) (map[stage.Partition]complete.Late, error) {
	starts := map[stage.Partition]int64{}
	for _, r := range input {
		if r.From > 0 {
			starts[partitionOf(r)] = r.From
		}
	}
	if len(starts) == 0 {
		return nil, nil
	}
	ranges, err := l.LateRanges(ctx, kafka.LogStart)
	// A handover leaves some late records to the other job.
	whole := len(ranges) > 0 && l.cfg.OutputFrom.IsZero() && l.cfg.OutputUntil.IsZero()
	for _, r := range ranges {
		whole = whole && r.From == 0
	}
	late := map[stage.Partition]complete.Late{}
	for at := range starts {
		late[at] = complete.Late{Offsets: map[int64]bool{}, Whole: whole}
	}
	if err == nil {
		err = l.ScanLate(ctx, ranges, func(at stage.Partition, offset int64) {
			if start, ok := starts[at]; ok && offset >= start && offset < start+complete.HorizonOffsets {
				late[at].Offsets[offset] = true
			}
		})
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		l.cfg.Log.Warn("the late topic may not be read, so what retention has removed is judged with a wider margin", "topic", l.cfg.LateTopic)
		return nil, nil
	}
	return late, err
}

// LateRanges returns the late topic from a mark to its committed end, or nothing if it does not exist.
func (l *Logs) LateRanges(ctx context.Context, from kafka.Mark) ([]kafka.Range, error) {
	name := l.cfg.LateTopic
	topics, err := kafka.Metadata(ctx, l.client, name)
	if err != nil {
		return nil, err
	}
	return kafka.Ranges(ctx, l.client, name, topics[name], from, kafka.LogEnd)
}

// ScanLate tells where each record in some ranges of the late topic came from.
func (l *Logs) ScanLate(ctx context.Context, ranges []kafka.Range, visit func(at stage.Partition, offset int64)) error {
	for record, err := range kafka.Scan(ctx, l.client, Patience, ranges...) {
		if err != nil {
			return err
		}
		partition, badPartition := strconv.ParseInt(string(record.Header(output.HeaderPartition)), 10, 32)
		offset, badOffset := strconv.ParseInt(string(record.Header(output.HeaderOffset)), 10, 64)
		// The invalid topic may be the same one.
		isLate := record.Header(output.HeaderWatermark) != nil
		if isLate && badPartition == nil && badOffset == nil {
			visit(stage.Partition{Topic: string(record.Header(output.HeaderTopic)), Partition: int32(partition)}, offset)
		}
	}
	return nil
}

// Since returns the input without the records that were written too early to hold
// a valid event at or after ms. If all times are needed, it returns the input from START_AT on.
func (l *Logs) Since(ctx context.Context, in *Input, ms int64) ([]kafka.Range, error) {
	if ms <= watermark.None {
		return l.fromStart(ctx, in)
	}
	writtenMs := writtenFromMs(&l.cfg.Spec, ms)
	stamped := map[string][]int32{}
	for i, r := range in.Ranges {
		if in.firstMs[i] > 0 && in.firstMs[i] < writtenMs {
			stamped[r.Topic] = append(stamped[r.Topic], r.Partition)
		}
	}
	starts := map[string]map[int32]int64{}
	for topic, partitions := range stamped {
		var err error
		if starts[topic], err = kafka.Offsets(ctx, l.client, kafka.Mark(writtenMs), topic, partitions...); err != nil {
			return nil, err
		}
	}
	var ranges []kafka.Range
	for _, r := range in.Ranges {
		r.From = min(max(r.From, starts[r.Topic][r.Partition]), r.To)
		ranges = append(ranges, r)
	}
	return ranges, nil
}

func (l *Logs) fromStart(ctx context.Context, in *Input) ([]kafka.Range, error) {
	if l.cfg.StartAt.Latest {
		return nil, NotWhole("these windows depend on every event since the job began, and TIDEMARK_START_AT=latest no longer says where that was: " +
			"set it, for this command, to the time at which the job first started")
	}
	var partitions []stage.Partition
	for _, r := range in.Ranges {
		partitions = append(partitions, partitionOf(r))
	}
	starts, err := shard.StartOffsets(ctx, l.client, &l.cfg.Spec, partitions)
	ranges := slices.Clone(in.Ranges)
	for i, r := range ranges {
		ranges[i].From = min(max(r.From, starts[partitionOf(r)]), r.To)
	}
	return ranges, err
}

// writtenFromMs returns the least Kafka timestamp of a valid event at or after ms, or 0 if any will do.
func writtenFromMs(job *spec.Spec, ms int64) int64 {
	switch maxFuture := job.Watermark.MaxFuture; {
	case job.Event.TimeField == event.KafkaTimestamp:
		return max(ms, 0)
	case maxFuture == spec.Off:
		return 0
	default:
		return max(ms-maxFuture.Milliseconds(), 0)
	}
}
