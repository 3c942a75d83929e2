// Package shard runs the stages of a shard against Kafka: it fences, restores,
// and then carries out the plans of package stage until it is stopped.
//
// There is one way to recover. On any error or doubt a worker drops its memory
// and its client, checks that the shard is still its own, fences and restores,
// exactly as another replica would. Commits are atomic and hold all of the
// state, so the outputs are those of a worker that never stopped.
package shard

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/sink"
	"github.com/tidemark-stream/tidemark/watermark"
)

// Worker runs the windows or the router of a shard.
type Worker struct {
	job        *Job
	kind       status.StageKind
	shard      int
	stateTopic string
	log        *slog.Logger

	// What outlives a recovery.
	halvings         map[string]int // of a topic's size limit, after it refused a batch
	transactionBytes int64
	doubt            doubt

	view atomic.Pointer[status.Stage]
}

// doubt is a commit whose reply was lost. It counts if a restore finds its checkpoint.
type doubt struct {
	checkpointOffset int64
	counts           status.Counts
}

// Workers returns a worker for each stage of a shard.
func Workers(job *Job, shard int) []*Worker {
	workers := []*Worker{newWorker(job, status.Windows, shard, job.StateTopic)}
	if job.Routed() {
		workers = append(workers, newWorker(job, status.Router, shard, job.RouterStateTopic()))
	}
	return workers
}

func newWorker(job *Job, kind status.StageKind, shard int, stateTopic string) *Worker {
	w := &Worker{job: job, kind: kind, shard: shard, stateTopic: stateTopic, log: job.Log, halvings: map[string]int{}}
	if job.Shards > 1 {
		w.log = w.log.With("stage", kind, "shard", shard)
	}
	w.view.Store(&status.Stage{Place: w.place(), Role: status.Restoring, WatermarkMs: watermark.None, OutputWatermarkMs: watermark.None, Holder: -1})
	return w
}

func (w *Worker) transactionalID() string { return w.job.TransactionalID(string(w.kind), w.shard) }

func (w *Worker) readsParcels() bool { return w.job.Routed() && w.kind == status.Windows }

// Run works until stop is closed, when it commits and returns, or until ctx
// ends, when it returns at once. owned must confirm with the group, afresh,
// that the shard is this replica's. An error is one that retrying will not mend.
func (w *Worker) Run(ctx context.Context, stop <-chan struct{}, owned func(context.Context) error) error {
	defer w.job.Board.Leave(w.place())
	const firstRest, longestRest = 50 * time.Millisecond, 2 * time.Second
	var said string
	for rest := firstRest; ; rest = min(2*rest, longestRest) {
		r := &run{Worker: w, ctx: ctx, stop: stop}
		err, commits := w.judge(r.work(owned)), 0
		if r.stage != nil {
			commits = r.stage.Commits()
			w.transactionBytes = r.stage.RetryBytes()
		}
		if stage.Refused(err) {
			// To a replica that has lost the shard, the commits of its successor look like damage.
			unconfirmed := owned(ctx)
			if unconfirmed == nil {
				return err
			}
			err = unconfirmed
		}
		sentence, permanent := kafka.Explain(err)
		switch {
		case permanent:
			return kafka.Explained(err)
		case err == nil || ctx.Err() != nil || r.stopped():
			if err != nil && commits > 0 {
				w.log.Warn("stopped without a last commit; the next run repeats that work, and writes nothing twice", "reason", sentence)
			}
			return nil
		}

		if commits > 0 {
			w.job.locked(func() { w.job.totals.Recoveries++ })
			said = ""
		}
		if commits > 1 {
			rest = firstRest
		}
		if sentence != said {
			w.log.Warn("recovering from the last commit", "reason", sentence)
			said = sentence
		}
		w.showRecovery(sentence)
		select {
		case <-time.After(rest):
		case <-stop:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// judge turns the errors of a write that only a person can mend into refusals.
func (w *Worker) judge(err error) error {
	write, ok := errors.AsType[*sink.WriteError](err)
	switch {
	case !ok:
	case errors.Is(err, kerr.InvalidRecord):
		return stage.Refusef("%s refused a record, as a compacted topic does one without a key: give it cleanup.policy=delete, "+
			"or for results set TIDEMARK_RESULT_KEY=window", write.Topic)
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		// Its limit could not be read, or the broker has another one besides.
		w.halvings[write.Topic]++
		if w.halvings[write.Topic] > 10 {
			return stage.Refusef("%s refuses even small records as too large: raise its max.message.bytes", write.Topic)
		}
	}
	return err
}
