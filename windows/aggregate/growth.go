package aggregate

// trialBytes is the most that a row may hold to be copied for a trial. It has room for a Distinct at its largest.
const trialBytes = 128 << 10

// WouldGrow reports whether Add would make a row hold more. It says so of any row that is too large to try it on.
func (t *Table) WouldGrow(r Row, at Stamp, values []Value, scratch *Table) bool {
	if t.Weigh(r).HeldBytes > trialBytes {
		return true
	}
	trial := scratch.New()
	defer scratch.Free(trial)
	scratch.Merge(trial, t, r)
	before := scratch.contents(trial)
	scratch.Add(trial, at, values)
	return scratch.contents(trial) > before
}

// contents measures what a row holds outside its cells, without the spare room that Weigh counts.
func (t *Table) contents(r Row) (size int64) {
	row := t.row(r)
	for _, at := range t.layout.heads {
		if head(row[at]).slot() == 0 {
			continue
		}
		s := t.slot(row[at:])
		size += int64(len(s.words) + len(s.text) + len(s.total.Bits()))
		switch grown := s.grown.(type) {
		case *members:
			size += int64(grown.set.Len())
		case *collected:
			size += int64(len(grown.items)) + grown.textBytes
		}
	}
	return size
}
