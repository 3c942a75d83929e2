package windows

import "time"

// local is tumbling windows whose edges follow the local clock. Its grid is of
// the clock's times, which are not instants.
type local struct{ grid }

func (l local) ends(ms int64) Span { return Span{l.edgeAtOrBefore(ms), l.edgeAfter(ms)} }

func (l local) starts(ms int64) (Span, int64) {
	window := l.ends(ms)
	return window, window.EndMs
}

func (l local) start(endMs int64) int64 { return l.edgeAtOrBefore(endMs - 1) }

// sinceEdge returns how far past a multiple of the size the clock is at an instant.
func (l local) sinceEdge(ms int64) int64 {
	wallMs := l.wall(ms)
	return wallMs - l.around(wallMs).StartMs
}

// isEdge reports whether the clock shows a multiple at an instant, or has just skipped one.
func (l local) isEdge(ms int64) bool { return l.sinceEdge(ms) <= max(0, l.wall(ms)-l.wall(ms-1)-1) }

func (l local) edgeAtOrBefore(ms int64) int64 {
	for {
		edgeMs := ms - l.sinceEdge(ms)
		changeMs := l.steady(ms).StartMs
		switch {
		case edgeMs >= changeMs:
			return edgeMs
		case l.isEdge(changeMs):
			return changeMs
		}
		ms = changeMs - 1
	}
}

func (l local) edgeAfter(ms int64) int64 {
	for {
		edgeMs := ms - l.sinceEdge(ms) + l.step
		changeMs := l.steady(ms).EndMs
		switch {
		case edgeMs < changeMs:
			return edgeMs
		case l.isEdge(changeMs):
			return changeMs
		}
		ms = changeMs
	}
}

const yearMs = 366 * dayMs

// LocalEdgesDiffer reports whether AlignLocal is possible for these windows, and
// would move an edge within a year of ms.
func (c Config) LocalEdgesDiffer(ms int64) bool {
	return c.Kind == Tumbling && c.dividesDay() && !c.zoneKeepsEdges(Span{ms - yearMs, ms + yearMs})
}

func (c Config) dividesDay() bool {
	return c.Size.Unit == Millis && c.Size.N > 0 && dayMs%c.Size.N == 0
}

// zoneKeepsEdges reports whether the local clock stays a multiple of the size away from UTC.
func (c Config) zoneKeepsEdges(during Span) bool {
	g := newGrid(c.Size, c)
	for ms := during.StartMs; ms < during.EndMs; ms = g.steady(ms).EndMs {
		if (g.wall(ms)-ms)%g.step != 0 {
			return false
		}
	}
	return true
}

// Nests reports whether every edge of tumbling windows of the larger size is an
// edge of these. A zone is judged by its rules since 2020.
func (c Config) Nests(larger Length) bool {
	switch {
	case c.Size.N <= 0:
		return false
	case c.Size.Unit == larger.Unit:
		return larger.N%c.Size.N == 0
	case c.Size == Length{1, Days}:
		return larger.Unit != Millis
	}
	since := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	return c.dividesDay() && (c.AlignLocal || c.zoneKeepsEdges(Span{since, since + 20*yearMs}))
}
