package dedup

import (
	"hash/maphash"
	"iter"
)

// An index finds the places of hashes in pages. It is many small open-addressed
// tables of any length, not one that doubles, so that each can stay nearly full
// and growing one takes little time and memory.
type index struct {
	// mixer is odd, and differs in every process, so no input can be made to crowd one place.
	mixer     uint64
	tables    [1 << tableBits]table
	slots     int64
	leastLoad int
	read      uint32 // keeps the loads of prefetch from being optimised away
}

const tableBits = 6

type table struct {
	slots []slot
	used  int
}

type slot struct {
	tag   uint32
	after uint32 // the place plus one; 0 in an empty slot
}

// A table grows when fuller than mostLoad, to a little above the index's
// leastLoad, and shrinks when emptier than that. Loads are in percent.
const (
	slotBytes  = 8
	shrunkLoad = 70
	mostLoad   = 80
)

// newIndex returns an index that takes at most so many bytes for an id. With more, it grows less often.
func newIndex(idBytes int64) index {
	return index{mixer: maphash.String(maphash.MakeSeed(), "mixer") | 1, leastLoad: int(100*slotBytes/idBytes) + 1}
}

func (x *index) locate(h hash) (t *table, tag uint32) {
	mixed := (uint64(h[1])<<32 | uint64(h[0])) * x.mixer
	return &x.tables[mixed>>(64-tableBits)], uint32(mixed >> (32 - tableBits))
}

// home is where the search for a tag begins. It rises with the tag, so a resize reads and writes in order.
func (t *table) home(tag uint32) int { return int(uint64(tag) * uint64(len(t.slots)) >> 32) }

func (t *table) next(i int) int {
	i++
	if i == len(t.slots) {
		return 0
	}
	return i
}

// candidates yields the places that may hold h.
func (x *index) candidates(h hash) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		t, tag := x.locate(h)
		for i := t.home(tag); t.used > 0 && t.slots[i].after != 0; i = t.next(i) {
			if t.slots[i].tag == tag && !yield(t.slots[i].after-1) {
				return
			}
		}
	}
}

// prefetch reads the first two cache lines of each search. No load waits for
// another, so their cache misses overlap.
func (x *index) prefetch(hashes []hash) {
	const lineSlots = 8
	var read uint32
	for _, h := range hashes {
		if t, tag := x.locate(h); t.used > 0 {
			i := t.home(tag)
			read += t.slots[i].after + t.slots[min(i+lineSlots, len(t.slots)-1)].after
		}
	}
	x.read = read
}

func (x *index) insert(h hash, place uint32) {
	t, tag := x.locate(h)
	t.used++
	if 100*t.used > mostLoad*len(t.slots) {
		x.resize(t, x.leastLoad+2)
	}
	t.put(slot{tag, place + 1})
}

func (t *table) put(s slot) {
	i := t.home(s.tag)
	for t.slots[i].after != 0 {
		i = t.next(i)
	}
	t.slots[i] = s
}

// remove closes the gap that it leaves, so that searches can stop at the first empty slot.
func (x *index) remove(h hash, place uint32) {
	t, tag := x.locate(h)
	gap := t.home(tag)
	for t.slots[gap].after != place+1 {
		gap = t.next(gap)
	}
	for i := t.next(gap); t.slots[i].after != 0; i = t.next(i) {
		// As unsigned numbers, distances that pass the table's end keep their order.
		if uint(i-t.home(t.slots[i].tag)) >= uint(i-gap) {
			t.slots[gap], gap = t.slots[i], i
		}
	}
	t.slots[gap] = slot{}
	t.used--
}

// shrink gives back the memory that removals have left unused.
func (x *index) shrink() {
	for i := range x.tables {
		if t := &x.tables[i]; 100*t.used < x.leastLoad*(len(t.slots)-1) {
			x.resize(t, shrunkLoad)
		}
	}
}

func (x *index) resize(t *table, load int) {
	old := t.slots
	t.slots = make([]slot, 100*t.used/load+1)
	x.slots += int64(len(t.slots) - len(old))
	for _, s := range old {
		if s.after != 0 {
			t.put(s)
		}
	}
}

func (x *index) bytes() int64 { return slotBytes*x.slots + 32*int64(len(x.tables)) }
