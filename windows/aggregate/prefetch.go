package aggregate

import (
	"runtime"

	"github.com/tidemark-stream/tidemark/internal/prefetch"
)

// Prefetch brings some rows, given by number, and their sketches into the
// processor's cache. Each loop follows one pointer for all the rows, since reads
// that do not depend on each other wait for memory together.
func (t *Table) Prefetch(rows []uint32) {
	var loaded uint64
	for _, r := range rows {
		row := t.row(Row(r))
		loaded += row[0] + row[len(row)/2] + row[len(row)-1]
	}
	for i := 0; t.HasSketches() && i < len(t.layout.columns); i++ {
		if c := &t.layout.columns[i]; c.kind == Distinct || c.kind == Quantile {
			loaded += t.prefetchSketches(rows, c.offset)
		}
	}
	runtime.KeepAlive(loaded)
}

func (t *Table) prefetchSketches(rows []uint32, offset int) (loaded uint64) {
	const lineWords, mostLines = 8, 16
	slots := make([]*slot, 0, 64)
	for _, r := range rows {
		if cell := t.row(Row(r))[offset:]; head(cell[0]).slot() != 0 {
			slots = append(slots, t.slot(cell))
		}
	}
	for _, s := range slots {
		loaded += uint64(len(s.words))
	}
	for _, s := range slots {
		for i, words := 0, s.words; i < len(words) && len(words) <= lineWords*mostLines; i += lineWords {
			loaded += words[i]
		}
	}
	return loaded
}

// Expect asks the processor for a row, and does not wait for it.
func (t *Table) Expect(r Row) { prefetch.Ends(t.row(r)) }

// HasSketches reports whether [Table.Prefetch] would bring more than the rows themselves.
func (t *Table) HasSketches() bool { return t.side != nil && t.layout.sketched }
