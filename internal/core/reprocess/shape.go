package reprocess

import (
	"sort"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// A shape knows which events a job's windows depend on.
type shape struct {
	spec     *spec.Spec
	sessions bool
	// edges has an engine for each size. They hold no window, and only tell where windows lie.
	edges []windows.Engine
	// reachMs is about how long before its end a window depends on events.
	reachMs int64
	// copiesMs is how far around an event DEDUP_BY looks for copies. It is twice as far as
	// one is remembered, since a copy that is a duplicate itself hides nothing.
	copiesMs int64
}

func newShape(job *spec.Spec) (shape, error) {
	edges, err := job.Edges()
	s := shape{spec: job, sessions: job.Windows.Kind == windows.Session, edges: edges}
	sizes := job.Sizes()
	if len(job.Event.DedupBy) > 0 {
		openMs := max(job.Windows.Size.NominalMs(), job.Windows.GapMs) + job.Windows.LatenessMs
		s.copiesMs = 2 * (max(job.Query.DedupForMs, openMs) + job.Watermark.Bound.Milliseconds())
	}
	s.reachMs = max(sizes[len(sizes)-1].NominalMs(), job.Windows.GapMs) + job.Query.EmptyWindowsMs
	return s, err
}

// window returns which of a part's windows of one size are recomputed, as the
// time that their ends are after, and the times of the events that they depend on.
func (s *shape) window(size int, whole windows.Span, p part) (afterMs int64, events windows.Span) {
	if s.sessions {
		// An event that touches a session prolongs it, and may so take it out of the range.
		return watermark.None, windows.Span{StartMs: p.fromMs - s.spec.Windows.GapMs, EndMs: p.toMs + 1}
	}
	edges := s.edges[size]
	afterMs = max(p.afterMs, edges.ClosesAtMs(whole.StartMs-1))
	firstEndMs := edges.WindowAfter(afterMs).EndMs
	if firstEndMs > p.toMs {
		return afterMs, windows.Span{StartMs: p.toMs, EndMs: p.toMs}
	}
	lastEndMs := firstEndMs + int64(sort.Search(int(p.toMs-firstEndMs), func(i int) bool { return edges.WindowAfter(firstEndMs+int64(i)).EndMs > p.toMs }))
	return afterMs, windows.Span{StartMs: edges.WindowAfter(firstEndMs - s.spec.Query.EmptyWindowsMs - 1).StartMs, EndMs: lastEndMs}
}

// needs returns the times of the events that a part's windows of any size depend on.
func (s *shape) needs(whole windows.Span, p part) windows.Span {
	_, needed := s.window(0, whole, p) // No larger window ends after the last of the smallest.
	for size := range s.edges {
		_, events := s.window(size, whole, p)
		needed.StartMs = min(needed.StartMs, events.StartMs)
	}
	needed.StartMs = s.spec.SeriesFromMs(needed.StartMs)
	return needed
}

// withCopies adds the times at which the events of a span may have copies.
func (s *shape) withCopies(events windows.Span) windows.Span {
	return windows.Span{StartMs: events.StartMs - s.copiesMs, EndMs: events.EndMs + s.copiesMs}
}
