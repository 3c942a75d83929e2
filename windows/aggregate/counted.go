package aggregate

import "github.com/tidemark-stream/tidemark/internal/keyset"

// A result shows only the size of a DistinctExact. This file lets a caller that
// keeps track of that size spare itself the merging of the sets.

// Sets lists the DistinctExact columns.
func (l *Layout) Sets() []int { return l.sets }

// SkipSets has Merge leave out the values of DistinctExact columns, or no longer. A row
// that is merged so is good only for its result, once it has been given SetSize.
func (t *Table) SkipSets(skip bool) { t.skipsSets = skip }

// Size returns how many values a DistinctExact column has, or 0 if it is unknown.
func (t *Table) Size(r Row, column int) int64 {
	cell := t.row(r)[t.layout.columns[column].offset:]
	if isUnknown(cell) {
		return 0
	}
	return t.memberCount(cell)
}

// SetSize gives the result of a DistinctExact column whose values were left out.
func (t *Table) SetSize(r Row, column int, size int64) {
	cell := t.row(r)[t.layout.columns[column].offset:]
	if isUnknown(cell) {
		return
	}
	s := t.edit(cell, formSmall)
	s.members().leftOut = size
	t.done(s)
}

// Has reports whether a DistinctExact column has a value.
func (t *Table) Has(r Row, column int, v Value) bool {
	if t.Size(r, column) == 0 {
		return false
	}
	var buf [48]byte
	text := v.identity(buf[:0])
	ref, hash := keyset.Hash(text)
	_, found := t.slot(t.row(r)[t.layout.columns[column].offset:]).members().set.Find(text, ref, hash)
	return found
}
