package windows

import (
	"cmp"
	"slices"
	"sort"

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
	dueMs  int64    // the least unfired end of a window with events, or End
	slices []*slice // ordered by last window, then by first
	spare  *slice   // the memory of a closed slice, for the next new one

	// recent spares most events the search for their slice.
	recent     [4]recentSlice
	nextRecent int

	revisions []*revisions // ordered by end

	// Scratch space for firing.
	merged   cells
	mergedOf int64 // the end of the half-fired window that merged holds
	single   *aggregate.Table
	found    []cell
	result   Result
}

// cells holds an accumulator for each of some keys. A key's number is its row.
type cells struct {
	keys keySet
	rows *aggregate.Table
}

func (c *cells) row(key []byte, hash uint32) (row aggregate.Row, added bool) {
	id, added := c.keys.intern(key, hash)
	if added {
		c.rows.New()
	}
	return aggregate.Row(id), added
}

func (c *cells) reset() {
	c.keys.reset()
	c.rows.Reset()
}

func (c *cells) bytes() int64 { return c.keys.bytes() + c.rows.Bytes() }

// A slice holds the events that join exactly the windows ending from firstMs to lastMs.
type slice struct {
	cells
	ledger          ledger
	firstMs, lastMs int64
	sinceMs         int64 // the start of its last window, which none of its events precedes
	bundle          *bundle
}

func (s *slice) joins(endMs int64) bool { return s.firstMs <= endMs && endMs <= s.lastMs }

type recentSlice struct {
	times Span
	slice *slice
}

func newSliced(c Config, shape geometry) *sliced {
	layout := aggregate.NewLayout(c.Aggregates)
	o := &sliced{
		config: c, shape: shape, layout: layout,
		Progress: noProgress, dueMs: watermark.End, mergedOf: watermark.None,
		merged: cells{rows: aggregate.NewTable(layout)}, single: aggregate.NewTable(layout),
	}
	o.single.New()
	return o
}

func (o *sliced) Add(e *Event, emit Emit) Placement {
	closedMs := o.ClosedMs
	if o.config.PerPartition {
		closedMs = max(closedMs, e.OwnWatermarkMs-o.config.LatenessMs)
	}
	s, placement := o.recentSlice(e.Stamp.TimeMs), Placed
	if s == nil || s.firstMs <= closedMs {
		if s, placement = o.sliceFor(e.Stamp.TimeMs, closedMs); placement == Late {
			return Late
		}
	}
	hash := hashKey(e.Key)
	row, added := s.row(e.Key, hash)
	s.rows.Add(row, e.Stamp, e.Values)
	s.ledger.touch(uint32(row))
	if s.bundle != nil {
		s.bundle.stale = true
	}
	if s.firstMs <= o.FiredMs {
		o.fireAgain(s, e.Key, hash, added, emit)
	}
	return placement
}

func (o *sliced) recentSlice(ms int64) *slice {
	for i := range o.recent {
		if r := &o.recent[i]; r.times.StartMs <= ms && ms < r.times.EndMs {
			return r.slice
		}
	}
	return nil
}

// sliceFor finds or makes the slice of an event to which windows up to closedMs are closed.
func (o *sliced) sliceFor(ms, closedMs int64) (*slice, Placement) {
	starts, lastMs := o.shape.starts(ms)
	ends := o.shape.ends(ms)
	switch {
	case lastMs <= closedMs:
		return nil, Late
	case ends.EndMs > closedMs:
		s := o.slice(ends.EndMs, lastMs)
		o.recent[o.nextRecent] = recentSlice{Span{max(starts.StartMs, ends.StartMs), min(starts.EndMs, ends.EndMs)}, s}
		o.nextRecent = (o.nextRecent + 1) % len(o.recent)
		return s, Placed
	case closedMs == o.ClosedMs:
		// The windows that it missed are closed to all, so it can share the usual slice.
		return o.slice(ends.EndMs, lastMs), PartlyLate
	default:
		return o.slice(o.shape.ends(closedMs).EndMs, lastMs), PartlyLate
	}
}

func (o *sliced) slice(firstMs, lastMs int64) *slice {
	at, ok := slices.BinarySearchFunc(o.slices, Span{firstMs, lastMs}, func(s *slice, want Span) int {
		return cmp.Or(cmp.Compare(s.lastMs, want.EndMs), cmp.Compare(s.firstMs, want.StartMs))
	})
	if ok {
		return o.slices[at]
	}
	s := o.spare
	if o.spare = nil; s == nil {
		s = &slice{cells: cells{rows: aggregate.NewTable(o.layout)}}
	}
	s.firstMs, s.lastMs, s.sinceMs = firstMs, lastMs, o.shape.start(lastMs)
	o.slices = slices.Insert(o.slices, at, s)
	if lastMs > o.FiredMs {
		o.dueMs = min(o.dueMs, o.firstAfter(s, o.FiredMs))
	}
	return s
}

// firstAfter returns the first of a slice's windows that ends after ms.
func (o *sliced) firstAfter(s *slice, ms int64) int64 {
	if s.firstMs > ms {
		return s.firstMs
	}
	return o.shape.ends(ms).EndMs
}

// reaching returns the slices that may join a window ending from firstMs to lastMs.
func (o *sliced) reaching(firstMs, lastMs int64) []*slice {
	from := sort.Search(len(o.slices), func(i int) bool { return o.slices[i].lastMs >= firstMs })
	rest := o.slices[from:]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].sinceMs >= lastMs })]
}

// dueAfter returns the first end after ms of a window with events, or End.
func (o *sliced) dueAfter(ms int64) int64 {
	dueMs := watermark.End
	for _, s := range o.reaching(ms+1, watermark.End) {
		if s.firstMs <= ms {
			return o.firstAfter(s, ms)
		}
		if s.sinceMs >= dueMs {
			break
		}
		dueMs = min(dueMs, s.firstMs)
	}
	return dueMs
}

// dropClosed frees what belongs to closed windows alone.
func (o *sliced) dropClosed() {
	for len(o.slices) > 0 && o.slices[0].lastMs <= o.ClosedMs {
		s := o.slices[0]
		if s.bundle != nil {
			s.bundle.drop()
			s.bundle = nil
		}
		if !s.keys.roomy() {
			s.reset()
			s.ledger.pages, o.spare = s.ledger.pages[:0], s
		}
		o.slices[0], o.slices = nil, o.slices[1:]
		clear(o.recent[:])
		if len(o.slices) == 0 {
			o.spare, o.merged = nil, cells{rows: aggregate.NewTable(o.layout)}
		}
	}
	for len(o.revisions) > 0 && o.revisions[0].endMs <= o.ClosedMs {
		o.revisions[0], o.revisions = nil, o.revisions[1:]
	}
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

func (o *sliced) Size() (open, bytes int64) {
	const sliceBytes = 192
	for _, s := range o.slices {
		open += int64(s.keys.len())
		bytes += sliceBytes + s.bytes() + s.ledger.bytes() + s.bundleBytes()
	}
	for _, r := range o.revisions {
		bytes += r.keys.bytes() + r.ledger.bytes() + 4*int64(cap(r.written))
	}
	if o.spare != nil {
		bytes += o.spare.bytes()
	}
	return open, bytes + o.merged.bytes()
}
