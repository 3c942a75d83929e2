package shard

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/watermark"
)

// shown is what a worker shows of itself, and has logged.
type shown struct {
	// stage is how it runs or takes over, and copy how it follows. Any goroutine may load them.
	stage atomic.Pointer[status.Stage]
	copy  atomic.Pointer[status.Copy]
	// ended is closed when the worker has.
	ended chan struct{}

	// commits counts those since the last takeover.
	commits int
	// trouble is the last reason for a recovery that was logged.
	trouble string
	// ownedSince is when the takeover in hand began, and loggedAt when its progress was last logged.
	ownedSince, loggedAt time.Time
}

func (s *shown) reset(at status.Place) {
	if s.ended == nil {
		s.ended = make(chan struct{})
	}
	s.stage.Store(&status.Stage{Place: at, Role: status.Restoring, WatermarkMs: watermark.None, OutputWatermarkMs: watermark.None, Holder: -1})
}

// Snapshot returns what the worker last showed of itself as an owner.
func (w *Worker) Snapshot() status.Stage { return *w.shown.stage.Load() }

// Copy returns what the worker last showed of itself as a copy.
func (w *Worker) Copy() status.Copy { return *w.shown.copy.Load() }

// report shows the stage to the status, the other shards and the log.
func (w *Worker) report() {
	for _, sentence := range w.stage.Warnings() {
		w.job.Warn(sentence)
	}
	switch {
	case w.stage.Commits() > 0:
		w.reportRun()
	case w.stage.Running():
	case w.obeyed.duty == stage.Own:
		w.reportTakeover()
	case w.obeyed.duty != stage.Stop:
		w.reportCopy()
	}
}

func (w *Worker) reportRun() {
	before := w.shown.stage.Load()
	now := w.stage.Report()
	if before.Role != status.Active {
		w.log.Info("active", "partitions", len(w.partitions))
	}
	now.StartedAtMs = w.runningSince.UnixMilli()
	now.BusyMs = (time.Since(w.runningSince) - w.waited - w.sink.Waited()).Milliseconds()
	now.Shown = cmp.Or(w.results.Committed(), before.Shown)
	for i := range now.Partitions {
		p := &now.Partitions[i]
		fetched := w.partitions[i].Facts()
		p.Hidden = p.Stalled && p.Offset >= fetched.StableOffset && fetched.StableOffset < fetched.HighWatermark
		if p.Unreached == "" {
			p.Unreached, _ = kafka.Explain(fetched.Trouble)
		}
	}
	w.shown.stage.Store(&now)
	// Last, since it may end the process.
	w.job.Board.Put(w.Place, w.stage.Post(), w.stage.StateOffset()+1)
	w.facts.Posts = w.job.Board.Progress()
}

func (w *Worker) reportTakeover() {
	s := &w.shown
	if w.stage.Held() && s.trouble != status.HeldByRebuild {
		w.log.Info(status.HeldByRebuild)
		w.showTrouble(status.HeldByRebuild)
	}
	if stall := w.stage.LogStall(); stall != "" && stall != s.trouble {
		w.log.Warn("the state cannot be read to its end", "reason", stall)
		w.showTrouble(stall)
	}
	if s.ownedSince.IsZero() {
		s.ownedSince = time.Now()
		s.loggedAt = s.ownedSince
	}
	if behind := w.stage.Copy().BehindRecords; behind > 0 && time.Since(s.loggedAt) > 2*time.Second {
		s.loggedAt = time.Now()
		w.log.Info("restoring state", "topic", w.stage.StateTopic(), "partition", w.Shard, "records_left", behind, "bytes_read", w.stage.BytesRead())
	}
}

func (w *Worker) reportCopy() {
	now := w.stage.Copy()
	before := w.shown.copy.Swap(&now)
	w.shown.reset(w.Place)
	w.shown.ownedSince = time.Time{}
	switch {
	case w.Kind == status.Router:
	case now.State == status.CopyDropped && before.State != status.CopyDropped:
		w.log.Warn("keeping no copy of a shard, so a takeover would restore it whole", "reason", w.stage.Dropped())
	case now.HasCaughtUp && !before.HasCaughtUp:
		w.log.Info("a copy has caught up", "state_bytes", now.Bytes, "bytes_read", w.stage.BytesRead())
	}
}

func (w *Worker) showTakeover() {
	s := &w.shown
	took := time.Since(cmp.Or(s.ownedSince, w.startedAt))
	s.ownedSince = time.Time{}
	w.job.locked(func() {
		w.job.totals.Restore.Observe(took)
		w.job.totals.Add(w.stage.TakeCounts())
	})
	if w.stage.BytesRead() > 0 {
		copied := w.stage.BytesCopied()
		w.log.Info("state restored", "seconds", took.Seconds(), "open_windows", w.stage.Size().OpenWindows,
			"bytes_read", w.stage.BytesRead()-copied, "bytes_from_copy", copied)
	}
}

// showDisconnect takes the error that is the reason, if one is.
func (w *Worker) showDisconnect(err error) {
	s := &w.shown
	hadCommitted := s.commits > 0
	s.commits = 0
	sentence, _ := kafka.Explain(err)
	_, replaced := errors.AsType[stage.Replaced](err)
	switch owns := w.obeyed.duty == stage.Own; {
	case err == nil && !owns:
		w.shown.copy.Store(new(w.stage.Copy()))
	case err == nil, stage.Refused(err), replaced:
	case !owns && hadCommitted:
		w.log.Warn("stopped without a last commit; the next run repeats that work, and writes nothing twice", "reason", sentence)
	case !owns, errors.Is(err, context.Canceled):
		w.log.Debug("following the state log again", "reason", sentence)
	default:
		if hadCommitted {
			w.job.locked(func() { w.job.totals.Recoveries++ })
		}
		if hadCommitted || sentence != s.trouble {
			w.log.Warn("recovering from the last commit", "reason", sentence)
		}
		w.showTrouble(sentence)
	}
}

// showTrouble keeps the committed watermark on show, since it still stands.
func (w *Worker) showTrouble(reason string) {
	now := w.Snapshot()
	now.Role = status.Restoring
	now.Trouble = reason
	w.shown.stage.Store(&now)
	w.shown.trouble = reason
}
