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
		cell[0], cell[1] = uint64(v.head), uint64(v.coef)
		return
	}
	s := t.edit(cell, v.head)
	s.text = append(s.text[:0], v.text...)
	t.done(s)
}

// prefers reports whether the kind takes a newcomer that compares so with what
// it keeps.
func (k Kind) prefers(order int) bool {
	if k == Min || k == First || k == Earliest {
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
	if cell[0] != 0 {
		kept := stampOf(cell)
		order := cmp.Or(cmp.Compare(at.TimeMs, kept.TimeMs), cmp.Compare(at.Partition, kept.Partition), cmp.Compare(at.Offset, kept.Offset))
		if order == 0 {
			// Even equal stamps must not leave the choice to arrival order.
			w := t.value(cell)
			order = cmp.Or(cmp.Compare(v.head, w.head), cmp.Compare(v.coef, w.coef), cmp.Compare(v.text, w.text))
		}
		if !kind.prefers(order) {
			return
		}
	}
	t.setValue(cell, v)
	cell[2], cell[3], cell[4] = uint64(at.TimeMs), uint64(at.Partition), uint64(at.Offset)
}

func stampOf(cell []uint64) Stamp {
	return Stamp{TimeMs: int64(cell[2]), Partition: int32(cell[3]), Offset: int64(cell[4])}
}

func addTime(kind Kind, cell []uint64, ms int64) {
	if cell[0] == 0 || kind.prefers(cmp.Compare(ms, int64(cell[1]))) {
		cell[0] |= uint64(formPresent)
		cell[1] = uint64(ms)
	}
}
