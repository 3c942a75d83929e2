package aggregate

// Weight tells what a row would cost to merge or to show, without doing either.
type Weight struct {
	// HeldBytes is the heap of the row's texts, lists, sets and sketches.
	HeldBytes int64
	// ShownBytes leaves out the sets of which a result gives only the size.
	ShownBytes int64
}

// Weigh returns the weight of a row, in time that does not depend on its contents.
func (t *Table) Weigh(r Row) Weight {
	var weight Weight
	if t.side == nil {
		return weight
	}
	row := t.row(r)
	for _, at := range t.layout.heads {
		if head(row[at]).slot() == 0 {
			continue
		}
		s := t.slot(row[at:])
		weight.HeldBytes += s.bytes()
		if _, onlyCounted := s.grown.(*members); !onlyCounted {
			weight.ShownBytes += s.bytes()
		}
	}
	return weight
}
