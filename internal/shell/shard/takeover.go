package shard

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// adminTimeout bounds a step of the takeover, which is then tried again.
const adminTimeout = 30 * time.Second

func (w *Worker) fence() error {
	return w.ask(func(ctx context.Context) (err error) {
		// A fence does not ask who is right, so only an owner may raise one.
		if err := w.confirm(ctx); err != nil {
			return err
		}
		w.job.Board.Join(w.Place)
		defer context.AfterFunc(ctx, w.cancel)()
		w.sink, err = w.job.written.Open(w.ctx, w.client, w.job.AppID)
		return err
	}, w.stage.Fenced)
}

func (w *Worker) confirmRefusal() error { return w.ask(w.confirm, w.stage.Confirmed) }

func (w *Worker) start(unread []stage.Partition) error {
	offsets := stage.Offsets{Committed: map[stage.Partition]int64{}}
	return w.ask(func(ctx context.Context) error {
		committed, err := kafka.GroupOffsets(ctx, w.client, w.job.AppID)
		if err != nil {
			return err
		}
		committed.Each(func(o kadm.OffsetResponse) {
			if o.At >= 0 {
				offsets.Committed[stage.Partition{Topic: o.Topic, Partition: o.Partition}] = o.At
			}
		})
		offsets.Starts, err = StartOffsets(ctx, w.client, &w.job.Spec, unread)
		w.stopFetching()
		return err
	}, func() { w.beginRun(offsets) })
}

func (w *Worker) beginRun(offsets stage.Offsets) {
	w.stage.Start(offsets)
	if !w.stage.Running() {
		return
	}
	w.consumer = w.job.fetched.NewConsumer(w.client)
	w.running = running{
		pool: newDecoderPool(w.stage.Forker()), trimmer: &trimmer{trimmed: map[int32]int64{}}, results: status.NewResults(&w.job.Spec),
		answers: make(chan []stage.End, 1), arrived: w.job.Registry.Changed(), loaded: w.job.Tables.Changed(), runningSince: time.Now(),
	}
	w.showTakeover()
}

// StartOffsets returns where START_AT lies in some partitions.
func StartOffsets(ctx context.Context, client *kgo.Client, job *spec.Spec, of []stage.Partition) (map[stage.Partition]int64, error) {
	partitions := map[string][]int32{}
	for _, at := range of {
		partitions[at.Topic] = append(partitions[at.Topic], at.Partition)
	}
	starts := map[stage.Partition]int64{}
	for topic, numbers := range partitions {
		for _, mark := range startMarks(job, topic) {
			offsets, err := kafka.Offsets(ctx, client, mark, topic, numbers...)
			if err != nil {
				return nil, err
			}
			for partition, offset := range offsets {
				if offset >= 0 {
					starts[stage.Partition{Topic: topic, Partition: partition}] = offset
				}
			}
		}
	}
	return starts, nil
}

// startMarks returns where to begin a topic. Of several marks, the last that the partition has counts.
func startMarks(job *spec.Spec, topic string) []kafka.Mark {
	switch at := job.StartAt; {
	case !slices.Contains(job.InputTopics, topic):
		// START_AT is the routers' matter, so all parcels are read.
	case at.Latest:
		return []kafka.Mark{kafka.LogEnd}
	case !at.Time.IsZero():
		// The end, listed first, stands where no record is that new.
		return []kafka.Mark{kafka.LogEnd, kafka.Mark(max(at.Time.UnixMilli(), 0))}
	}
	return []kafka.Mark{kafka.LogStart}
}
