package kafka

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/consumer"
)

// Range is the offsets [From, To) of a partition.
type Range struct {
	consumer.Source
	From, To int64
}

// Ranges returns what lies between two marks in every partition of a topic.
func Ranges(ctx context.Context, client *kgo.Client, name string, topic TopicInfo, from, to Mark) ([]Range, error) {
	starts, err := Offsets(ctx, client, from, name, topic.PartitionNumbers()...)
	if err != nil {
		return nil, err
	}
	ends, err := Offsets(ctx, client, to, name, topic.PartitionNumbers()...)
	if err != nil {
		return nil, err
	}
	ranges := make([]Range, topic.Partitions)
	for p := range topic.Partitions {
		ranges[p] = Range{consumer.Source{Topic: name, TopicID: topic.ID, Partition: p}, starts[p], ends[p]}
		if starts[p] < 0 { // no record is as new as the time asked for
			ranges[p].From = ends[p]
		}
	}
	return ranges, nil
}

// A Scanner reads the committed records of some ranges, in bounded memory.
type Scanner struct {
	consumer   *consumer.Consumer
	partitions []*consumer.Partition // nil for an empty range
	ranges     []Range
	patience   time.Duration

	// run is of the current range, and taken of its records have been returned.
	run            []consumer.Entry
	current, taken int
}

// NewScanner starts fetching. Reading fails when nothing has come for as long as patience.
func NewScanner(client *kgo.Client, patience time.Duration, ranges ...Range) *Scanner {
	s := &Scanner{consumer: consumer.New(client), ranges: ranges, patience: patience, partitions: make([]*consumer.Partition, len(ranges)), current: -1}
	for i, r := range ranges {
		if r.From < r.To {
			s.partitions[i] = s.consumer.Add(r.Source, consumer.Position{Offset: r.From, Epoch: -1})
			s.partitions[i].StopAt(r.To)
			s.partitions[i].Pause()
		}
	}
	return s
}

// Close stops fetching.
func (s *Scanner) Close() { s.consumer.Close() }

// Next waits for the next record of range i, and returns nil at its end. The
// record is valid until the next call. It is cheapest to stay with a range for a while.
func (s *Scanner) Next(ctx context.Context, i int) (*consumer.Entry, error) {
	if s.partitions[i] == nil {
		return nil, nil
	}
	if s.current >= 0 && (i != s.current || s.taken == len(s.run)) {
		s.partitions[s.current].Skip(s.taken)
		if i != s.current {
			s.partitions[s.current].Pause()
		}
		s.run, s.taken = s.run[:0], 0
	}
	s.current = i
	if len(s.run) == 0 {
		if err := s.fill(ctx); err != nil || len(s.run) == 0 {
			return nil, err
		}
	}
	s.taken++
	return &s.run[s.taken-1], nil
}

// NextRun is Next for all the records that are at hand. It returns none at the range's end.
func (s *Scanner) NextRun(ctx context.Context, i int) ([]consumer.Entry, error) {
	if first, err := s.Next(ctx, i); first == nil {
		return nil, err
	}
	run := s.run[s.taken-1:]
	s.taken = len(s.run)
	return run, nil
}

func (s *Scanner) fill(ctx context.Context) (err error) {
	for p := s.partitions[s.current]; ctx.Err() == nil; {
		if s.run, err = p.Lookahead(s.run, 256, 1<<20); err != nil || len(s.run) > 0 {
			return err
		}
		p.Skip(0)
		if p.Position().Offset >= s.ranges[s.current].To {
			return nil
		}
		select {
		case <-s.consumer.Ready():
		case <-ctx.Done():
		case <-time.After(s.patience):
			if trouble := p.Facts().Trouble; trouble != nil {
				return fmt.Errorf("reading %s: %w", p.Topic, trouble)
			}
			return fmt.Errorf("reading %s: an open transaction hides the end of partition %d", p.Topic, p.Partition)
		}
	}
	return ctx.Err()
}

// Scan yields the records of one range after the other, and an error if it ends early.
func Scan(ctx context.Context, client *kgo.Client, patience time.Duration, ranges ...Range) iter.Seq2[*consumer.Entry, error] {
	return func(yield func(*consumer.Entry, error) bool) {
		s := NewScanner(client, patience, ranges...)
		defer s.Close()
		for i := 0; i < len(ranges); {
			if record, err := s.Next(ctx, i); record == nil && err == nil {
				i++
			} else if !yield(record, err) || err != nil {
				return
			}
		}
	}
}
