package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
)

const (
	lookInterval = 250 * time.Millisecond
	// A finding is logged once it has lasted, and a fault again every so often.
	lastingMs = 1000
	repeatMs  = 5 * 60 * 1000
)

// Watch looks at the replica until ctx ends. It keeps the history that a verdict
// needs, tells the other replicas, and logs what is news.
func (m *Monitor) Watch(ctx context.Context) {
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s, judgement := m.Look()
		for i, stage := range judgement.Stages {
			if m.options.Post != nil {
				m.options.Post(s.Stages[i].Place, stage.Account)
			}
		}
		m.journal.write(s, judgement)
	}
}

// Conclude logs what became of the records that this process committed.
func (m *Monitor) Conclude() {
	s, judgement := m.Look()
	m.journal.conclude(s, judgement)
	r := newRecords(s.Totals.Counts)
	m.options.Log.Info("stopped", "aggregated", r.Aggregated, "late", r.Late, "invalid", r.Invalid, "skipped", r.Skipped)
	if losses := verdict.Losses(m.options.Job, r.Late, r.Invalid, r.Aggregated+r.Late+r.Invalid+r.Skipped); losses != "" {
		m.options.Log.Warn(losses)
	}
}

// A journal paces the log lines about findings and holds.
type journal struct {
	log *slog.Logger

	mu      sync.Mutex
	entries map[entryKey]*entry
	unwell  bool // since the last line of a fault
	wellMs  int64
}

type entryKey struct {
	level   status.Level
	cause   status.Cause
	subject string
}

type entry struct{ sinceMs, seenMs, loggedMs int64 }

func newJournal(log *slog.Logger) *journal { return &journal{log: log, entries: map[entryKey]*entry{}} }

// conclude logs what a short run found in its records, though it has not lasted.
func (j *journal) conclude(s status.Snapshot, judgement verdict.Judgement) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, f := range judgement.Findings {
		if f.Cause != status.LeaderUnreachable && j.due(entryKey{f.Level, f.Cause, f.Subject}, s.AtMs, 0) {
			j.line(slog.LevelWarn, f.Verdict, f.Headline)
		}
	}
}

func (j *journal) write(s status.Snapshot, judgement verdict.Judgement) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, f := range judgement.Findings {
		if j.due(entryKey{f.Level, f.Cause, f.Subject}, s.AtMs, lastingMs) {
			j.line(slog.LevelWarn, f.Verdict, f.Headline)
		}
	}
	for i, stage := range judgement.Stages {
		j.hold(&s.Stages[i], stage.HeldBy, s.AtMs)
	}
	maps.DeleteFunc(j.entries, func(_ entryKey, e *entry) bool { return s.AtMs-e.seenMs > repeatMs })

	// A replica that has lost its group knows too little to give the all-clear.
	if judgement.Verdict.Level != status.OK || s.Role == status.Starting {
		j.wellMs = s.AtMs
	} else if j.unwell && s.AtMs-j.wellMs >= lastingMs {
		j.unwell = false
		j.line(slog.LevelInfo, judgement.Verdict, "The job is well again")
	}
}

// hold logs what holds a watermark. Flowing is no news.
func (j *journal) hold(s *status.Stage, hold *status.Hold, nowMs int64) {
	if s.Kind != status.Windows || hold == nil || hold.Cause == status.Flowing {
		return
	}
	key := entryKey{hold.Level, hold.Cause, fmt.Sprint("shard ", s.Shard)}
	lastedMs := int64(lastingMs)
	switch hold.Cause {
	case status.AllQuiet: // it comes of a decision, and each window that waits is news
		key.subject += hold.Reason
		lastedMs = 0
	case status.StateLimit: // a finding has said it
		return
	}
	level := slog.LevelWarn
	if hold.Level.Severity() == 0 {
		level = slog.LevelInfo
	}
	if j.due(key, nowMs, lastedMs) {
		j.line(level, status.Verdict{Level: hold.Level, Cause: hold.Cause, Reason: hold.Reason, Advice: hold.Advice}, "the watermark is held",
			"shard", s.Shard, "topic", hold.Topic, "partition", hold.Partition, "watermark", timeAt(s.WatermarkMs))
	}
}

// due notes that something is so, and reports whether to log it now.
func (j *journal) due(key entryKey, nowMs, lastedMs int64) bool {
	e := j.entries[key]
	if e == nil {
		e = &entry{}
		j.entries[key] = e
	}
	if nowMs-e.seenMs > lastingMs {
		e.sinceMs = nowMs
	}
	e.seenMs = nowMs
	fault := key.level.Severity() > 0
	// A fault is news again once the job has been called well.
	again := fault && (nowMs-e.loggedMs >= repeatMs || !j.unwell && nowMs-e.loggedMs >= repeatMs/10)
	if nowMs-e.sinceMs < lastedMs || e.loggedMs != 0 && !again {
		return false
	}
	e.loggedMs, j.unwell = nowMs, j.unwell || fault
	return true
}

func (j *journal) line(level slog.Level, v status.Verdict, message string, attributes ...any) {
	j.log.Log(context.Background(), level, message, append(attributes, "verdict", v.Level, "cause", v.Cause, "reason", v.Reason, "advice", v.Advice)...)
}
