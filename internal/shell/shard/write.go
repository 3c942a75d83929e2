package shard

import (
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/sink"
)

// write puts an output of the stage into the transaction. It may block, so reads are let in meanwhile.
func (w *Worker) write(o pipeline.Output) {
	w.mu.Unlock()
	defer w.mu.Lock()
	job := w.job
	switch o.Stream {
	case pipeline.Results:
		w.send(job.ResultsTopic, sink.ByKey, o.Message)
	case pipeline.Late:
		w.send(job.LateTopic, sink.ByKey, output.Cut(o.Message, w.topics[job.LateTopic].MaxBytes))
	case pipeline.Invalid:
		w.send(job.InvalidTopic, sink.ByKey, output.Cut(o.Message, w.topics[job.InvalidTopic].MaxBytes))
	case pipeline.Watermarks:
		for partition := range w.topics[job.ResultsTopic].Partitions {
			w.send(job.ResultsTopic, partition, o.Message)
		}
	case pipeline.Parcels:
		w.send(job.RepartitionTopic(), stage.ParcelPartition(w.Shard, o.Shard, job.Shards), o.Message)
	case pipeline.State:
		w.send(w.stage.StateTopic(), int32(w.Shard), o.Message)
	}
}

func (w *Worker) send(topic string, partition int32, m output.Message) {
	w.sink.Write(sink.Message{Topic: topic, Partition: partition, Key: m.Key, Value: m.Value, Headers: m.Headers})
}

func (w *Worker) commit() error {
	began := time.Now()
	ending := w.stage.Checkpoint()
	checkpoint := sink.Message{Topic: w.stage.StateTopic(), Partition: int32(w.Shard), Key: []byte(state.CheckpointKey), Value: ending.Checkpoint}
	defer w.waitedSince(time.Now())
	var offset int64
	var err error
	w.unlocked(func() { offset, err = w.sink.Commit(checkpoint, SinkOffsets(ending.Offsets)) })
	if _, permanent := kafka.Explain(err); permanent {
		return err
	}
	if err != nil {
		w.stage.CommitFailed(offset, w.judge(err))
		return nil
	}
	w.stage.Committed(w.now(), offset)
	w.results.Commit()
	w.shown.commits++
	w.job.locked(func() {
		w.job.totals.Add(w.stage.TakeCounts())
		w.job.totals.Commit.Observe(time.Since(began))
		w.job.committed[w.Place] = true
	})
	return nil
}

// SinkOffsets returns how far some inputs are read, as a transaction commits it.
func SinkOffsets(inputs []state.Input) []sink.Offset {
	offsets := make([]sink.Offset, len(inputs))
	for i, in := range inputs {
		offsets[i] = sink.Offset{Topic: in.Topic, TopicID: in.TopicID, Partition: in.Partition, Offset: in.Offset}
	}
	return offsets
}
