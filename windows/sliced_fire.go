package windows

import (
	"cmp"
	"slices"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// revisions counts the results of one window, for the keys that had an early
// or a late one. Any other key has had one result if the window has fired.
type revisions struct {
	endMs   int64
	keys    keySet
	written []uint32
	ledger  ledger
}

// next returns the revision of a key's next result, which is first if the key is not listed.
func (r *revisions) next(key []byte, hash uint32, first uint32) int {
	id, added := r.keys.intern(key, hash)
	if added {
		r.written = append(r.written, first)
	}
	return r.count(id)
}

func (r *revisions) count(id uint32) int {
	r.written[id]++
	r.ledger.touch(id)
	return int(r.written[id] - 1)
}

func (o *sliced) findRevisions(endMs int64) (at int, ok bool) {
	return slices.BinarySearchFunc(o.revisions, endMs, func(r *revisions, endMs int64) int { return cmp.Compare(r.endMs, endMs) })
}

func (o *sliced) revisionsOf(endMs int64) *revisions {
	at, ok := o.findRevisions(endMs)
	if !ok {
		o.revisions = slices.Insert(o.revisions, at, &revisions{endMs: endMs})
	}
	return o.revisions[at]
}

func (o *sliced) Advance(watermarkMs int64, emit Emit) bool {
	for o.dueMs <= watermarkMs && o.dueMs != watermark.End {
		o.reach(o.dueMs-1, watermarkMs, o.config.LatenessMs)
		o.dropClosed()
		if !o.fire(o.dueMs, emit) {
			return false
		}
		o.dueMs = o.dueAfter(o.dueMs)
	}
	o.reach(watermarkMs, watermarkMs, o.config.LatenessMs)
	o.dropClosed()
	return true
}

// fire gives a window's on-time results, from where it last paused. A restore
// keeps the order of slices and of their keys, so a count marks the place.
func (o *sliced) fire(endMs int64, emit Emit) bool {
	window := o.mergeWindow(endMs)
	early := &revisions{}
	if at, ok := o.findRevisions(endMs); ok {
		early = o.revisions[at]
	}
	r, notBeforeMs := o.begin(endMs, OnTime, window.rows)
	for o.FiredKeys < window.keys.len() {
		r.Key, r.Row, r.Revision = window.keys.key(uint32(o.FiredKeys)), aggregate.Row(o.FiredKeys), 0
		r.TimeMs = max(resultTime(r.Table, r.Row, endMs), notBeforeMs)
		if early.keys.len() > 0 {
			if id, ok := early.keys.find(r.Key, hashKey(r.Key)); ok {
				r.Revision = early.count(id)
			}
		}
		if o.FiredKeys++; !emit(r) {
			return false
		}
	}
	o.FiredKeys, o.mergedOf = 0, watermark.None
	return true
}

// begin fills what the results of a window share. It also returns the end of
// the window before: results are dated no earlier, so that overlapping windows
// hold the output watermark back by one slide and not by a whole window.
func (o *sliced) begin(endMs int64, firing Firing, table *aggregate.Table) (r *Result, notBeforeMs int64) {
	o.result = Result{StartMs: o.shape.start(endMs), EndMs: endMs, Firing: firing, Table: table}
	return &o.result, o.shape.ends(endMs - 1).StartMs
}

// cell is one key's accumulator in a slice.
type cell struct {
	slice *slice
	id    uint32
}

// cellsOf returns a key's cells that may join a window ending from firstMs to lastMs.
func (o *sliced) cellsOf(key []byte, hash uint32, firstMs, lastMs int64) []cell {
	o.found = o.found[:0]
	for _, s := range o.reaching(firstMs, lastMs) {
		if id, ok := s.keys.find(key, hash); ok {
			o.found = append(o.found, cell{s, id})
		}
	}
	return o.found
}

// mergeKey prepares the result of one key's window, and returns how many cells it has.
func (o *sliced) mergeKey(key []byte, found []cell, endMs int64, firing Firing) (r *Result, merged int) {
	o.single.Clear(0)
	for _, c := range found {
		if c.slice.joins(endMs) {
			o.single.Merge(0, c.slice.rows, aggregate.Row(c.id))
			merged++
		}
	}
	r, notBeforeMs := o.begin(endMs, firing, o.single)
	r.Key, r.TimeMs = key, max(resultTime(o.single, 0, endMs), notBeforeMs)
	return r, merged
}

// fireAgain fires the windows of a slice that have fired and are not closed.
func (o *sliced) fireAgain(s *slice, key []byte, hash uint32, newCell bool, emit Emit) {
	firstMs, lastMs := o.firstAfter(s, o.ClosedMs), min(s.lastMs, o.FiredMs)
	if firstMs > lastMs {
		return
	}
	found := o.cellsOf(key, hash, firstMs, lastMs)
	for endMs := firstMs; endMs <= lastMs; endMs = o.shape.ends(endMs).EndMs {
		r, merged := o.mergeKey(key, found, endMs, LateFiring)
		firedOnTime := merged > 1 || !newCell
		r.Revision = o.revisionsOf(endMs).next(key, hash, uint32(flag(firedOnTime)))
		emit(r)
	}
	clear(found)
}

func (o *sliced) FireEarly(emit Emit) bool {
	for _, s := range o.reaching(o.FiredMs+1, watermark.End) {
		for id := range s.ledger.unshown() {
			if !o.fireKeyEarly(s, s.keys.key(id), emit) {
				return false
			}
		}
	}
	return true
}

// fireKeyEarly fires, once each, the windows of a key's changed cell in s and
// of its later changed cells that share a window with it or with one another.
func (o *sliced) fireKeyEarly(s *slice, key []byte, emit Emit) (more bool) {
	hash := hashKey(key)
	firstMs, lastMs := o.firstAfter(s, o.FiredMs), s.lastMs
	for grown := true; grown; {
		grown = false
		for _, c := range o.cellsOf(key, hash, firstMs, lastMs) {
			if unshown := &c.slice.ledger.page(c.id).unshown; unshown.has(c.id) && c.slice.firstMs <= lastMs {
				unshown.remove(c.id)
				firstMs, lastMs = min(firstMs, o.firstAfter(c.slice, o.FiredMs)), max(lastMs, c.slice.lastMs)
				grown = true
			}
		}
	}
	more = true
	for endMs := firstMs; endMs <= lastMs; endMs = o.shape.ends(endMs).EndMs {
		r, _ := o.mergeKey(key, o.found, endMs, Early)
		r.Revision = o.revisionsOf(endMs).next(key, hash, 0)
		more = emit(r) && more
	}
	clear(o.found)
	return more
}
