package lookup

import (
	"context"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/lookup"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// A proof is one round of a lookup.Gate: once the table has been read that far,
// it has every row that was committed before those records of the inputs.
type proof struct {
	inputs map[lookup.Input]int64
	table  []kafka.Range
	begun  time.Time
}

// knocked receives when a round should begin.
func (r *reading) knocked() <-chan struct{} {
	if r.gate == nil || r.fresh != nil || r.proof != nil {
		return nil
	}
	return r.gate.Knocked()
}

// beginProof fails only if the topic must be read anew. If Kafka does not answer,
// the records that wait knock again.
func (r *reading) beginProof(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	slow := time.AfterFunc(r.all.tick, func() { r.gate.Overdue.Store(true) })
	defer slow.Stop()

	p := &proof{begun: time.Now()}
	p.inputs, r.noAnswer = r.inputEnds(ctx, r.gate.TakeWaiting())
	if r.noAnswer == nil {
		// The row may be in a partition that was added a moment ago.
		if err := r.survey(ctx); err != nil {
			return err
		}
	}
	if r.noAnswer == nil {
		p.table, r.noAnswer = r.tableEnds(ctx)
	}
	if r.noAnswer != nil {
		r.gate.Overdue.Store(true)
		return nil
	}
	r.proof = p
	return nil
}

func (r *reading) inputEnds(ctx context.Context, inputs []lookup.Input) (map[lookup.Input]int64, error) {
	partitions := map[string][]int32{}
	for _, in := range inputs {
		partitions[in.Topic] = append(partitions[in.Topic], in.Partition)
	}
	ends := map[lookup.Input]int64{}
	for topic, numbers := range partitions {
		offsets, err := kafka.Offsets(ctx, r.client, kafka.StableEnd, topic, numbers...)
		if err != nil {
			return nil, err
		}
		for number, offset := range offsets {
			ends[lookup.Input{Topic: topic, Partition: number}] = offset
		}
	}
	return ends, nil
}

// tableEnds gives the high watermarks, since committed rows may lie behind an open transaction.
func (r *reading) tableEnds(ctx context.Context) ([]kafka.Range, error) {
	numbers := kafka.TopicInfo{Partitions: int32(len(r.partitions))}.PartitionNumbers()
	offsets, err := kafka.Offsets(ctx, r.client, kafka.LogEnd, r.Topic, numbers...)
	spans := make([]kafka.Range, len(numbers))
	for _, number := range numbers {
		spans[number].To = offsets[number]
	}
	return spans, err
}

// openGate ends the round if the table has been read far enough.
func (r *reading) openGate() {
	if r.proof == nil || !r.hasRead(r.proof.table) {
		return
	}
	r.gate.Open(r.proof.inputs)
	r.gate.Overdue.Store(false)
	r.proof = nil
	r.all.wake()
}

// checkGate is for each tick.
func (r *reading) checkGate() {
	if r.gate == nil {
		return
	}
	if r.proof == nil {
		r.gate.Close()
	} else if time.Since(r.proof.begun) > r.all.tick {
		r.gate.Overdue.Store(true)
	}
}
