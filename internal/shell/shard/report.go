package shard

import (
	"cmp"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// Snapshot returns what the worker last showed of itself.
func (w *Worker) Snapshot() status.Stage { return *w.view.Load() }

func (w *Worker) place() status.Place { return status.Place{Kind: w.kind, Shard: w.shard} }

// showRecovery keeps the committed watermark on show, since it still stands.
func (w *Worker) showRecovery(reason string) {
	shown := w.Snapshot()
	shown.Role = status.Restoring
	shown.Trouble = reason
	w.view.Store(&shown)
	w.job.Board.Leave(w.place())
}

// report shows the stage to the status, the other shards and the log.
func (r *run) report() {
	if r.stage.Commits() == 0 {
		return
	}
	before := r.view.Load()
	shown := r.stage.Report()
	if before.Role != status.Active {
		r.log.Info("active", "partitions", len(r.partitions))
	}
	shown.StartedAtMs, shown.BusyMs = r.startedAt.UnixMilli(), (time.Since(r.startedAt) - r.waited - r.sink.Waited()).Milliseconds()
	shown.Shown = cmp.Or(r.results.Committed(), before.Shown)
	for i := range shown.Partitions {
		p := &shown.Partitions[i]
		fetched := r.partitions[i].Facts()
		p.Hidden = p.Stalled && p.Offset >= fetched.StableOffset && fetched.StableOffset < fetched.HighWatermark
		if p.Unreached == "" {
			p.Unreached, _ = kafka.Explain(fetched.Trouble)
		}
	}
	r.view.Store(&shown)
	for _, sentence := range r.stage.Warnings() {
		r.job.Warn(sentence)
	}
	// Last, since it may end the process.
	r.job.Board.Put(r.place(), r.stage.Post(), r.stage.StateOffset()+1)
}
