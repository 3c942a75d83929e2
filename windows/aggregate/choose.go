package aggregate

import "cmp"

// This file has the aggregates that keep one of their inputs.

// value returns what a cell keeps. Its text is borrowed from the table.
func (t *Table) value(cell []uint64) Value {
	h := head(cell[0])
	if h.slot() != 0 {
		return Value{head: h.form(), text: borrow(t.slot(cell).text)}
	}
	return Value{head: h, coef: int64(cell[1])}
}

func (t *Table) setValue(cell []uint64, v Value) {
	if v.head.form() <= formSmall {
		t.release(cell)
		cell[0] = uint64(v.head)
		cell[1] = uint64(v.coef)
		return
	}
	s := t.edit(cell, v.head)
	s.text = append(s.text[:0], v.text...)
	t.done(s)
}

// prefers reports whether the kind takes a newcomer that compares so with what
// it keeps.
func (k Kind) prefers(order int) bool {
	if k == Min || k == MinBy || k == First || k == Earliest {
		return order < 0
	}
	return order > 0
}

func (t *Table) addExtreme(kind Kind, cell []uint64, v Value) {
	if cell[0] == 0 || kind.prefers(v.Compare(t.value(cell))) {
		t.setValue(cell, v)
	}
}

func (t *Table) addOrdered(kind Kind, cell []uint64, at Stamp, v Value) {
	if cell[0] == 0 || kind.prefers(stamped{at, v}.compare(stamped{stampOf(cell), t.value(cell)})) {
		t.setStamped(cell, at, v)
	}
}

func (t *Table) addRanks(row []uint64, at Stamp, values []Value) {
	ranks := values[len(t.layout.valued):]
	for n, i := range t.layout.ranked[:min(len(ranks), len(t.layout.ranked))] {
		c := &t.layout.columns[i]
		cell := row[c.offset:]
		v, rank := values[i], ranks[n]
		switch {
		case v.head == unknown || rank.head == unknown:
			setUnknown(cell)
		case rank.IsNumber() && !isUnknown(cell):
			t.addRanked(c.kind, cell, at, v, rank)
		}
	}
}

func (t *Table) addRanked(kind Kind, cell []uint64, at Stamp, v, rank Value) {
	if v.head == formAbsent {
		v = JSON(nil) // An empty cell would mean that there was no event.
	}
	if cell[0] != 0 {
		order := rank.Compare(t.value(cell[rankAt:]))
		if order != 0 && !kind.prefers(order) || order == 0 && (stamped{at, v}).compare(stamped{stampOf(cell), t.value(cell)}) >= 0 {
			return
		}
	}
	t.setStamped(cell, at, v)
	t.setValue(cell[rankAt:], rank)
}

// chosen is the result of a cell that keeps a value.
func (t *Table) chosen(cell []uint64) Value {
	if v := t.value(cell); v != JSON(nil) {
		return v
	}
	return Value{}
}

type stamped struct {
	at    Stamp
	value Value
}

// compare gives the order of First. Even equal stamps do not leave it to arrival.
func (a stamped) compare(b stamped) int {
	if a.at.TimeMs != b.at.TimeMs {
		return cmp.Compare(a.at.TimeMs, b.at.TimeMs)
	}
	if order := cmp.Or(cmp.Compare(a.at.Partition, b.at.Partition), cmp.Compare(a.at.Offset, b.at.Offset), cmp.Compare(a.at.Position, b.at.Position)); order != 0 {
		return order
	}
	v, w := a.value, b.value
	return cmp.Or(cmp.Compare(v.head, w.head), cmp.Compare(v.coef, w.coef), cmp.Compare(v.text, w.text))
}

func (t *Table) setStamped(cell []uint64, at Stamp, v Value) {
	t.setValue(cell, v)
	cell[stampAt] = uint64(at.TimeMs)
	cell[stampAt+1] = uint64(at.place())
	cell[stampAt+2] = uint64(at.Offset)
}

func stampOf(cell []uint64) Stamp {
	return stampFrom(int64(cell[stampAt]), int64(cell[stampAt+1]), int64(cell[stampAt+2]))
}

// place is the partition and the position as one number, which at position 0 is the partition.
func (s Stamp) place() int64 { return int64(s.Position)<<32 + int64(s.Partition) }

func stampFrom(timeMs, place, offset int64) Stamp {
	partition := int32(place)
	return Stamp{TimeMs: timeMs, Partition: partition, Offset: offset, Position: int32((place - int64(partition)) >> 32)}
}

func addTime(kind Kind, cell []uint64, ms int64) {
	if cell[0] == 0 || kind.prefers(cmp.Compare(ms, int64(cell[1]))) {
		cell[0] |= uint64(formPresent)
		cell[1] = uint64(ms)
	}
}
