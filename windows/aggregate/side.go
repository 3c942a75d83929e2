package aggregate

import (
	"math/big"
	"unsafe"
)

// A slot holds what does not fit in a cell. Its cell's kind says which field.
type slot struct {
	words []uint64 // a sketch
	text  []byte   // a chosen value
	total big.Int  // a total past 128 bits
	grown grown    // a list or set of values
}

// grown is what Collect or DistinctExact keeps.
type grown interface {
	bytes() int64
	// appendFrom appends the stored form of everything, or of what has not been
	// saved. If saving, it may stop early, and counts what it appends as saved.
	appendFrom(dst []byte, all, saving bool) (_ []byte, more bool)
}

func (s *slot) bytes() int64 {
	n := int64(unsafe.Sizeof(*s)) + int64(8*cap(s.words)+cap(s.text)+8*cap(s.total.Bits()))
	if s.grown != nil {
		n += s.grown.bytes()
	}
	return n
}

// side is the slots of a table. They are numbered from 1.
type side struct {
	slots     []*slot
	vacant    []uint32
	spare     []*slot // kept with their buffers, so that a row can be cleared and filled without allocating
	slotBytes int64   // of slots and spare
}

// Spare slots are few and small, since they count as state.
const (
	maxSpare      = 8
	maxSpareBytes = 1 << 10
)

func (h head) slot() uint32 { return uint32(h >> slotShift) }

// slot returns the slot of a cell that has one.
func (t *Table) slot(cell []uint64) *slot { return t.side.slots[head(cell[0]).slot()-1] }

// edit gives the cell the head h and a slot, which is empty unless the cell had
// one. Until done is called with it, the slot is left out of Bytes.
func (t *Table) edit(cell []uint64, h head) *slot {
	number := head(cell[0]).slot()
	if number == 0 {
		if t.side == nil {
			t.side = new(side)
		}
		number = t.side.take()
	}
	cell[0] = uint64(h | head(number)<<slotShift)
	s := t.side.slots[number-1]
	t.side.slotBytes -= s.bytes()
	return s
}

func (t *Table) done(s *slot) { t.side.slotBytes += s.bytes() }

// release takes away the cell's slot, if it has one. The caller resets the head.
func (t *Table) release(cell []uint64) {
	if number := head(cell[0]).slot(); number != 0 {
		t.side.retire(t.side.slots[number-1])
		t.side.slots[number-1] = nil
		t.side.vacant = append(t.side.vacant, number)
	}
}

func (d *side) take() uint32 {
	var s *slot
	if n := len(d.spare) - 1; n >= 0 {
		s = d.spare[n]
		d.spare[n] = nil
		d.spare = d.spare[:n]
	} else {
		s = new(slot)
		d.slotBytes += s.bytes()
	}
	if n := len(d.vacant) - 1; n >= 0 {
		number := d.vacant[n]
		d.slots[number-1], d.vacant = s, d.vacant[:n]
		return number
	}
	d.slots = append(d.slots, s)
	return uint32(len(d.slots))
}

func (d *side) retire(s *slot) {
	if len(d.spare) == maxSpare || s.grown != nil || s.bytes() > maxSpareBytes {
		d.slotBytes -= s.bytes()
		return
	}
	s.words, s.text = s.words[:0], s.text[:0]
	s.total.SetBits(s.total.Bits()[:0])
	d.spare = append(d.spare, s)
}

func (d *side) reset() {
	for _, s := range d.slots {
		if s != nil {
			d.retire(s)
		}
	}
	clear(d.slots)
	d.slots, d.vacant = d.slots[:0], d.vacant[:0]
}

func (d *side) bytes() int64 {
	return int64(unsafe.Sizeof(*d)) + d.slotBytes + int64(8*cap(d.slots)+8*cap(d.spare)+4*cap(d.vacant))
}
