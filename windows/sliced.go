package windows

import (
	"iter"
	"math"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// sliced is the operator for tumbling, sliding and cumulative windows. Events
// that join the same windows share a slice, so an event updates one
// accumulator whatever the overlap, and a window merges its slices when it fires.
type sliced struct {
	config Config
	shape  geometry
	layout *aggregate.Layout

	Progress
	tree
	dueMs     int64 // the least unfired end of a window with events, or End
	revisions revisions
	late      keyFiring // what is left of a paused one
	early     keyFiring
	lateSaved bool // the log says that late results are owed
	forecast  forecast
	applied   applied
	// earlyRound counts the times that FireEarly has come to its end.
	earlyRound int

	// recent spares most events the search for their slice.
	recent     [4]recentSlice
	nextRecent int

	limitBytes int64
	cachedMs   int64 // no cache holds a slice whose first window is later
	merger     merger
	unions     unions

	// Scratch space.
	sightings []sighting
	sweeping  *aggregate.Table
	found     []cell
	result    Result
	work      int64 // cells merged or sought, by which tests tell how costs grow
}

type recentSlice struct {
	times Span
	slice *node
}

func newSliced(c Config, shape geometry) *sliced {
	layout := aggregate.NewLayout(c.Aggregates)
	return &sliced{
		config: c, shape: shape, layout: layout,
		Progress: noProgress, tree: tree{newGroup()}, dueMs: watermark.End,
		revisions: newRevisions(c, shape), forecast: newForecast(layout),
		limitBytes: math.MaxInt64, cachedMs: watermark.None, merger: merger{leastBytes: leastMergeBytes},
	}
}

func (o *sliced) slice(w windows) *node {
	s, parent, at := o.root.search(w)
	if s != nil {
		return s
	}
	for n := parent; n != nil && w.firstMs > o.cachedMs; n = n.parent {
		n.dropCache()
	}
	s = &node{windows: w, cells: cells{rows: aggregate.NewTable(o.layout)}}
	o.insert(s, parent, at)
	if w.lastMs > o.FiredMs {
		o.dueMs = min(o.dueMs, o.firstAfter(w, o.FiredMs))
	}
	return s
}

// firstAfter returns the first of some windows that ends after ms.
func (o *sliced) firstAfter(w windows, ms int64) int64 {
	if w.firstMs > ms {
		return w.firstMs
	}
	return o.shape.ends(ms).EndMs
}

// dueAfter returns the first end after ms of a window with events, or End.
func (o *sliced) dueAfter(ms int64) int64 {
	dueMs := watermark.End
	sooner := windows{ms + 1, watermark.End}
	o.root.each(&sooner, func(s *node) bool {
		dueMs = o.firstAfter(s.windows, ms)
		sooner.lastMs = dueMs - 1
		return s.firstMs > ms
	})
	return dueMs
}

// dropClosed frees what belongs to closed windows alone.
func (o *sliced) dropClosed() {
	if o.dropUpTo(o.ClosedMs) {
		clear(o.recent[:])
		o.unions.dropUpTo(o.ClosedMs)
		if o.merger.bytes() > o.root.summary().bytes {
			o.merger.drop()
		}
	}
	o.revisions.dropUpTo(o.ClosedMs)
}

func (o *sliced) DueMs() int64 { return o.dueMs }

func (o *sliced) OutputWatermarkMs() int64 {
	if !o.config.hasEventTime() || o.FiredMs == watermark.None || o.FiredMs == watermark.End {
		return o.FiredMs
	}
	return o.shape.ends(o.FiredMs).StartMs
}

func (o *sliced) Upcoming(n int) []Span {
	var spans []Span
	for endMs := o.dueMs; endMs != watermark.End && len(spans) < n; endMs = o.dueAfter(endMs) {
		spans = append(spans, Span{o.shape.start(endMs), endMs})
	}
	return spans
}

func (o *sliced) WindowAfter(ms int64) Span {
	endMs := o.shape.ends(ms).EndMs
	return Span{o.shape.start(endMs), endMs}
}

func (o *sliced) ClosesAtMs(ms int64) int64 {
	_, lastMs := o.shape.starts(ms)
	return lastMs + o.config.LatenessMs
}

func (o *sliced) Size() (open, bytes int64) {
	sum := o.root.summary()
	return sum.cells, sum.bytes + sum.cacheBytes + o.revisions.bytes + o.merger.bytes()
}

// roomBytes is how much more the caches may take.
func (o *sliced) roomBytes() int64 {
	_, bytes := o.Size()
	return o.limitBytes - bytes
}

func (o *sliced) Fit(bytes int64) {
	o.limitBytes = max(bytes, 0)
	if o.roomBytes() < 0 && o.FiredKeys == 0 {
		o.merger.drop()
	}
	if o.roomBytes() < 0 {
		o.root.dropAllCaches()
	}
}

func (o *sliced) Prefetch(int, func(int) ([]byte, int64)) {}

func (o *sliced) Sessions() iter.Seq2[[]byte, int64] { return func(func([]byte, int64) bool) {} }

func (o *sliced) sealed() {}
