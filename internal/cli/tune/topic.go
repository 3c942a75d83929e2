package tune

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/offline"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

const defaultRecords = 500_000

// A written arrival has the time by which it is merged with other partitions.
type written struct {
	arrival
	atMs int64
}

// readTopic samples about the newest n committed records of the input. It joins
// no group and writes nothing.
func (s *sample) readTopic(ctx context.Context, n int64) error {
	client, err := s.cfg.Kafka.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	tails, err := s.findTails(ctx, client, n)
	if err != nil {
		return kafka.Explained(err)
	}
	for _, tail := range tails {
		s.survey.addPartition(tail.Topic, tail.Partition)
	}
	var all []written
	cutShort, err := s.driver.ReadRanges(ctx, client, tails, func(t offline.Taken) error {
		for _, a := range s.note(t) {
			a.key = bytes.Clone(a.key)
			a.id = bytes.Clone(a.id)
			all = append(all, written{a, s.survey.partitions[t.Input].writtenMs})
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, input := range cutShort {
		s.notef("Retention removed records of partition %s while they were read, so its sample is cut short.", s.survey.partitions[input].name())
	}

	// Kafka keeps no order between partitions. Their timestamps come nearest.
	s.unordered = true
	slices.SortStableFunc(all, func(a, b written) int { return cmp.Or(cmp.Compare(a.atMs, b.atMs), cmp.Compare(a.input, b.input)) })
	for i := range all {
		if err := s.add(&all[i].arrival); err != nil {
			return err
		}
	}
	return nil
}

// findTails shares n among the partitions by their size, so that their tails span
// about the same time. It leaves out empty partitions, which a run finds idle.
func (s *sample) findTails(ctx context.Context, client *kgo.Client, n int64) (tails []kafka.Range, err error) {
	topics, err := kafka.Await(ctx, client, offline.Patience, s.cfg.InputTopics...)
	if err != nil {
		return nil, err
	}
	var total, empty int64
	for _, name := range s.cfg.InputTopics {
		ranges, err := kafka.Ranges(ctx, client, name, topics[name], kafka.LogStart, kafka.StableEnd)
		if err != nil {
			return nil, err
		}
		for _, r := range ranges {
			if r.From >= r.To {
				empty++
			} else {
				tails = append(tails, r)
				total += r.To - r.From
			}
		}
	}
	for i, t := range tails {
		tails[i].From = max(t.From, t.To-int64(math.Ceil(float64(t.To-t.From)*min(float64(n)/float64(total), 1))))
	}
	if empty > 0 {
		s.notef("Empty partitions are left out (%d). In a run they hold the watermark until IDLE_TIMEOUT has passed.", empty)
	}
	return tails, nil
}
