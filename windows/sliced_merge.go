package windows

import (
	"math"
	"slices"

	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// This file merges the slices of a window. A group that lies wholly in the
// window is merged once and kept, so a window of n slices takes O(log n) merges
// a key. Keys come in the order of their first cells whatever is cached, so after
// a restore a count marks the place in a half-fired window.

// cover appends nodes that together have the events of a window. It makes a cache
// of the groups that will still serve the window ending at againMs.
func (o *sliced) cover(parts []*node, n *node, endMs, againMs int64) []*node {
	window := windows{endMs, endMs}
	switch {
	case !n.reached().meet(window):
		return parts
	case n.rows != nil && n.contain(window):
		return append(parts, n)
	}
	from := len(parts)
	for _, child := range n.children {
		parts = o.cover(parts, child, endMs, againMs)
	}
	// The newest group is yet to gain slices.
	if len(parts) > from+1 && !n.futile && n.contain(windows{endMs, againMs}) && n.newest() != o.root.newest() {
		if o.cache(n, parts[from:]) {
			clear(parts[from:])
			return append(parts[:from], n)
		}
	}
	return parts
}

// cache merges the parts of a group, if there is room and that halves them. So
// all caches together are smaller than the slices, and a group that has none
// costs at most twice as much to merge.
func (o *sliced) cache(n *node, parts []*node) bool {
	var partBytes int64
	for _, part := range parts {
		partBytes += part.cellBytes()
	}
	limit := min(partBytes/2, o.roomBytes())
	if limit < partBytes/2/int64(len(parts)) {
		return false
	}
	n.rows = aggregate.NewTable(o.layout)
	n.changed()
	if n.futile = !o.merge(n, parts, &pass{maxBytes: limit, maxKeys: math.MaxInt, origins: true}); n.futile {
		n.dropCache()
		return false
	}
	// Where room is short, the greater groups are the ones worth keeping.
	if o.roomBytes() < o.root.summary().cacheBytes {
		for _, child := range n.children {
			child.dropAllCaches()
		}
	}
	return true
}

// A pass merges the cells of the first maxKeys keys that are not taken yet.
type pass struct {
	maxBytes int64
	maxKeys  int
	origins  bool     // whether to keep them
	taken    []uint64 // a bit for each cell of the parts; nil if one pass takes all
	left     bool     // keys were left for another pass
}

// merge makes a pass into n, and reports whether it stayed within its bytes. A single key always does.
func (o *sliced) merge(n *node, parts []*node, p *pass) bool {
	place, run := 0, prefetchRun
	if o.layout.Growing() {
		run = 1 // Any cell may be large, so bytes are checked after each.
	}
	for _, from := range parts {
		n.reordered = n.reordered || from.isReordered()
		o.work += int64(from.keys.Len())
		for first := 0; first < from.keys.Len(); first += run {
			end := uint32(min(first+run, from.keys.Len()))
			if n.keys.Len() > 16*prefetchRun {
				n.prefetchFor(from, uint32(first), end)
			}
			for id := uint32(first); id < end; id, place = id+1, place+1 {
				if p.taken == nil {
					n.take(from, id, p)
				} else if word, bit := &p.taken[place/64], uint64(1)<<(place%64); *word&bit == 0 && n.take(from, id, p) {
					*word |= bit
				}
			}
			if n.keys.Len() > 1 && n.cellBytes() > p.maxBytes {
				return false
			}
		}
	}
	return true
}

func (n *node) prefetchFor(from *node, first, end uint32) {
	var hashes [prefetchRun]uint32
	for id := first; id < end; id++ {
		_, hashes[id-first] = from.keys.Hashed(id)
	}
	n.prefetch(hashes[:end-first])
}

// take merges one cell, unless its key is left for another pass.
func (n *node) take(from *node, id uint32, p *pass) (taken bool) {
	key := from.keys.Key(id)
	ref, hash := from.keys.Hashed(id)
	row, known := n.keys.Find(key, ref, hash)
	if !known {
		if n.keys.Len() == p.maxKeys {
			p.left = true
			return false
		}
		row = n.add(&hashed{key, ref, hash})
		if p.origins {
			n.origins.Append(from.origin(id))
		}
	}
	n.rows.Merge(aggregate.Row(row), from.rows, aggregate.Row(id))
	return true
}

func (n *node) isReordered() bool { return n.group != nil && n.reordered }

func (n *node) origin(id uint32) cell {
	if n.group == nil {
		return cell{n, id}
	}
	return *n.origins.At(id)
}

// addToCaches gives an event that joined a cell to the caches that have its slice.
func (o *sliced) addToCaches(joined cell, e *Event) {
	k := hashKey(e.Key)
	for n := joined.node.parent; n != nil; n = n.parent {
		if n.rows == nil {
			continue
		}
		id, known := n.find(&k)
		if !known {
			id, n.reordered = n.add(&k), true
			n.origins.Append(joined)
		} else if origin := n.origins.At(id); joined.compare(*origin) < 0 {
			*origin, n.reordered = joined, true
		}
		n.rows.Add(aggregate.Row(id), e.Stamp, e.Values)
	}
}

// leastMergeBytes is what a window may take to be merged, however little room there is.
const leastMergeBytes = 1 << 20

// A merger holds the accumulators of the window that is firing: all of them if
// there is room, and else one batch of keys after another.
type merger struct {
	leastBytes int64
	merged     *node // kept for its memory

	parts []*node // empty unless the rest is in use
	endMs int64
	batch *cells   // of merged, or of the only slice
	order []uint32 // of the batch's keys, if not that of their numbers
	first int      // the ordinal of the batch's first key
	pass  pass
}

func (m *merger) bytes() int64 {
	bytes := int64(4*cap(m.order) + 8*cap(m.pass.taken))
	if m.merged != nil {
		bytes += m.merged.cellBytes()
	}
	return bytes
}

// forget lets go of the window, and of the slices that it would keep from the garbage collector.
func (m *merger) forget() {
	clear(m.parts)
	if m.merged != nil && m.merged.origins.Len() > 0 {
		m.merged = nil
	}
	*m = merger{leastBytes: m.leastBytes, merged: m.merged, parts: m.parts[:0]}
}

func (m *merger) drop() { *m = merger{leastBytes: m.leastBytes} }

// seek returns the accumulator of the key with this ordinal in a window, or nil past the last.
func (o *sliced) seek(endMs int64, ordinal int) (*cells, uint32) {
	m := &o.merger
	if len(m.parts) == 0 || m.endMs != endMs || ordinal < m.first {
		o.mergeWindow(endMs)
	}
	for ordinal >= m.first+m.batch.keys.Len() {
		if !m.pass.left {
			return nil, 0
		}
		m.first += m.batch.keys.Len()
		o.mergeBatch()
	}
	if m.order != nil {
		return m.batch, m.order[ordinal-m.first]
	}
	return m.batch, uint32(ordinal - m.first)
}

func (o *sliced) mergeWindow(endMs int64) {
	m := &o.merger
	m.forget()
	o.cachedMs = max(o.cachedMs, endMs)
	// A cache pays from its third use.
	m.endMs, m.parts = endMs, o.cover(m.parts, o.root, endMs, o.shape.ends(o.shape.ends(endMs).EndMs).EndMs)
	if len(m.parts) == 1 && m.parts[0].group == nil {
		m.batch = &m.parts[0].cells
		return
	}
	maxBytes := max(o.roomBytes()+m.bytes(), o.root.summary().bytes/8, m.leastBytes)
	m.pass = pass{maxBytes: maxBytes, maxKeys: math.MaxInt, origins: slices.ContainsFunc(m.parts, (*node).isReordered)}
	if o.mergePass() {
		m.sort()
		return
	}
	// Batches come from the slices themselves, whose keys are in order.
	o.root.dropAllCaches()
	clear(m.parts)
	m.parts = m.parts[:0]
	count := 0
	o.root.each(&windows{endMs, endMs}, func(s *node) bool {
		m.parts, count = append(m.parts, s), count+s.keys.Len()
		return true
	})
	m.pass = pass{maxBytes: maxBytes, maxKeys: max(1, m.batch.keys.Len()/2), taken: make([]uint64, count/64+1)}
	o.mergeBatch()
}

func (o *sliced) mergePass() bool {
	m := &o.merger
	if m.merged == nil {
		m.merged = &node{cells: cells{rows: aggregate.NewTable(o.layout)}, group: new(group)}
	}
	m.merged.keys.Reset()
	m.merged.rows.Reset()
	m.batch, m.pass.left = &m.merged.cells, false
	return o.merge(m.merged, m.parts, &m.pass)
}

// mergeBatch finds by trial how many keys fit.
func (o *sliced) mergeBatch() {
	m := &o.merger
	before := slices.Clone(m.pass.taken)
	for m.merged = nil; !o.mergePass(); m.merged = nil {
		m.pass.maxKeys = max(1, m.batch.keys.Len()/2)
		copy(m.pass.taken, before)
	}
	if m.merged.cellBytes() < m.pass.maxBytes/3 {
		m.pass.maxKeys *= 2
	}
}

func (m *merger) sort() {
	if origins := &m.merged.origins; origins.Len() > 0 {
		m.order = make([]uint32, origins.Len())
		for i := range m.order {
			m.order[i] = uint32(i)
		}
		slices.SortFunc(m.order, func(a, b uint32) int { return origins.At(a).compare(*origins.At(b)) })
	}
}
