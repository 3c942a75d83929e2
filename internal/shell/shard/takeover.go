package shard

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/sink"
)

// recordFraming is room for what a batch adds to a value without a key or headers.
const recordFraming = 256

// work is the life of one run: takeover, restore and the loop.
func (r *run) work(owned func(context.Context) error) (err error) {
	job := r.job
	r.startedAt = time.Now()
	r.trimmer.trimmed = map[int32]int64{}
	r.starved = map[int]bool{}
	// Until there is something to commit, a stop need not wait.
	starting, cancel := context.WithCancel(r.ctx)
	defer cancel()
	go func() {
		select {
		case <-r.stop:
			cancel()
		case <-starting.Done():
		}
	}()

	if r.client, err = job.Kafka.Client(sink.ClientOptions(r.transactionalID(), func(topic string) int32 { return int32(r.limit(topic)) })...); err != nil {
		return err
	}
	defer r.client.Close()
	if r.topics, err = job.PrepareTopics(starting, r.client); err != nil {
		return err
	}
	// A fence does not ask who is right, so only an owner may raise one.
	if err := owned(starting); err != nil {
		return err
	}
	job.Board.Join(r.place())
	if r.sink, err = job.written.Open(r.ctx, r.client, job.AppID); err != nil {
		return err
	}
	r.stage, err = stage.New(stage.Options{
		Spec: &job.Spec, Kind: r.kind, Shard: r.shard, Write: r.write,
		MaxResultBytes: r.limit(job.ResultsTopic), MaxParcelBytes: r.limit(job.RepartitionTopic()) - recordFraming, MaxChunkBytes: r.limit(r.stateTopic) / 2,
		StateLimitBytes: job.StateLimitBytes, TransactionBytes: r.transactionBytes, Ticket: job.Ticket,
	})
	if err != nil {
		return err
	}

	r.consumer, r.crew = job.fetched.NewConsumer(r.client), newCrew(r.stage.Forker())
	defer r.consumer.Close()
	defer r.crew.dismiss()
	defer func() { job.stateBytes.Add(-r.stateBytes) }()
	if err := r.restore(starting); err != nil {
		return err
	}
	return r.loop()
}

// restore brings back the last commit, or starts afresh if there was none.
func (r *run) restore(ctx context.Context) error {
	job, began := r.job, time.Now()
	// The high watermark, not the stable offset: the commit that we fenced may still be completing.
	log, err := openStateLog(ctx, r.client, r.source(r.stateTopic, int32(r.shard)), kafka.LogEnd)
	if err != nil {
		return err
	}
	checkpoint, offset, err := log.lastCheckpoint(ctx)
	if err != nil {
		return err
	}
	var saved []state.Input
	var hasCommitted bool
	job.locked(func() { hasCommitted = job.committed[r.transactionalID()] })
	if checkpoint == nil && hasCommitted {
		return stateLost(r.stateTopic)
	}
	if checkpoint != nil {
		if err := r.keepsPromise(checkpoint.InputPartitions, r.topics); err != nil {
			return err
		}
		if err := job.restoring.Acquire(ctx, 1); err != nil {
			return err
		}
		log.progress = r.log
		saved, err = r.stage.Restore(checkpoint, log.records(ctx, checkpoint.FirstOffset))
		job.restoring.Release(1)
		if err = cmp.Or(log.err, log.explain(err)); err != nil {
			return err
		}
		for _, note := range spec.Notes(checkpoint.Job, job.Job()) {
			job.Warn(note)
		}
	}
	if err := r.openInputs(ctx, checkpoint, saved); err != nil {
		return err
	}
	r.stage.Begin(log.end, r.promisedPartitions())

	took := time.Since(began)
	job.locked(func() {
		job.totals.Restore.Observe(took)
		if offset == r.doubt.checkpointOffset {
			job.totals.Add(r.doubt.counts)
		}
	})
	r.doubt = (doubt{})
	if checkpoint != nil {
		r.log.Info("state restored", "seconds", took.Seconds(), "open_windows", r.stage.Size().OpenWindows, "bytes_read", log.bytesRead)
	}
	return nil
}

func (r *run) source(topic string, partition int32) consumer.Source {
	return consumer.Source{Topic: topic, TopicID: r.topics[topic].ID, Partition: partition}
}

// promisedPartitions returns the partition count by which keys are spread over
// shards, or 0 if they are not spread that way.
func (r *run) promisedPartitions() int32 {
	if r.job.Shards == 1 || r.job.Routed() {
		return 0
	}
	return r.topics[r.job.InputTopics[0]].Partitions
}

func (r *run) keepsPromise(partitions int32, topics map[string]kafka.TopicInfo) error {
	for _, name := range r.job.InputTopics {
		if now := topics[name].Partitions; partitions != 0 && now != 0 && now != partitions {
			return stage.Refusal(fmt.Sprintf("%s has %d partitions where it had %d, so keys have moved and the promise of "+
				"TIDEMARK_KEYS_ARE_PARTITIONED is broken: %s", name, now, partitions, stage.StartAfresh))
		}
	}
	return nil
}
