package rebuild

import (
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// A Scope says which windows are rebuilt. Its times are watermark.None for a job that never had a watermark.
type Scope struct {
	// The windows that end after AfterMs are rebuilt, and those of them that end by ClosedMs are closed.
	AfterMs, ClosedMs int64
	// FromMs is where the earliest of them may start.
	FromMs int64

	job   *spec.Spec
	edges []windows.Engine
}

// NewScope returns the scope for giving a stored job some settings.
func NewScope(stored *Job, job *spec.Spec) (s Scope, err error) {
	s = Scope{AfterMs: watermark.None, ClosedMs: watermark.None, FromMs: watermark.None, job: job}
	if s.edges, err = job.Edges(); err != nil {
		return s, err
	}
	closedMs := stored.closedMs()
	if closedMs == watermark.None {
		return s, nil
	}
	oldEdges, err := stored.Spec.Edges()
	if err != nil {
		return s, err
	}
	// A longer ALLOWED_LATENESS opens windows again.
	s.ClosedMs = min(closedMs, stored.watermarkMs()-job.Windows.LatenessMs)
	s.beginAfter(min(firstStartMs(stored.Spec, oldEdges, closedMs), stored.FirstSessionMs, s.ClosedMs))
	return s, nil
}

// firstStartMs returns where the earliest window starts that ends after a time.
// A session has no fixed start, and is taken to have one event.
func firstStartMs(job *spec.Spec, edges []windows.Engine, afterMs int64) int64 {
	if job.Windows.Kind == windows.Session {
		return afterMs - job.Windows.GapMs
	}
	startMs := watermark.End
	for _, size := range edges {
		startMs = min(startMs, size.WindowAfter(afterMs).StartMs)
	}
	return startMs
}

func (s *Scope) beginAfter(ms int64) {
	s.AfterMs = ms
	s.FromMs = firstStartMs(s.job, s.edges, ms)
}

// Whole reports whether every window is rebuilt, from START_AT.
func (s *Scope) Whole() bool { return s.AfterMs == watermark.None }

// NeededMs returns the time from which no event may be missing.
func (s *Scope) NeededMs() int64 {
	switch {
	case s.Whole():
		return watermark.None
	case s.job.Windows.Kind == windows.Session:
		return s.job.SeriesFromMs(s.FromMs - s.job.Windows.GapMs)
	}
	// An empty window is written for a key that had events before it.
	return s.job.SeriesFromMs(firstStartMs(s.job, s.edges, s.AfterMs-s.job.Query.EmptyWindowsMs))
}

// Read returns the times of the events to read, which reach further back if events may have copies.
func (s *Scope) Read() windows.Span {
	if s.Whole() {
		return windows.Span{StartMs: watermark.None, EndMs: watermark.End}
	}
	return windows.Span{StartMs: s.NeededMs() - reprocess.CopiesMs(s.job), EndMs: watermark.End}
}

// Widen reports whether a session of a build may have begun before what was read. The scope then reaches twice as far back.
func (s *Scope) Widen(b *Build) bool {
	firstMs := b.firstSessionMs()
	if s.Whole() || firstMs >= s.FromMs {
		return false
	}
	s.FromMs = firstMs - (s.AfterMs - firstMs)
	return true
}
