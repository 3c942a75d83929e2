package avro

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
)

// A columnStep reads one value of the schema in many payloads.
type columnStep struct {
	*Type
	// values is nil unless the value is wanted.
	values *field.Column
	// below has a step for each field of a record, and a step or nil for each branch of a union.
	below []*columnStep
	depth int
}

// maxColumnSteps bounds the steps of a schema, which may refer to itself.
const maxColumnSteps = 256

// planColumns returns nil if columns cannot hold what a node wants of the type. The node may be nil.
func (r *Reader) planColumns(t *Type, n *field.Node, depth int) *columnStep {
	r.columnSteps++
	if r.columnSteps > maxColumnSteps {
		return nil
	}
	s := &columnStep{Type: t, depth: depth}
	switch {
	case t.kind == union:
		for _, branch := range t.parts {
			s.below = append(s.below, r.planColumns(branch, n, depth))
		}
	case t.kind == record && n != nil && n.Into != nil:
		return nil // It is wanted whole, as JSON.
	case t.kind == record:
		return r.planFields(s, n)
	case n == nil:
		// It is only skipped.
	case t.kind == array || t.kind == dictionary:
		return nil
	case n.Branches() && t.kind != null:
		return nil // The settings name something inside a single value, such as JSON in a string.
	case n.Into != nil:
		s.values = r.columns.Add(n)
	}
	return s
}

func (r *Reader) planFields(s *columnStep, n *field.Node) *columnStep {
	for i, part := range s.parts {
		var member *field.Node
		if n != nil {
			member = n.Members[string(s.names[i])]
		}
		// A name with a dot competes with a nested field, which only Fill can settle.
		if member != nil && bytes.ContainsRune(s.names[i], '.') {
			return nil
		}
		below := r.planColumns(part, member, s.depth+1)
		if below == nil {
			return nil
		}
		s.below = append(s.below, below)
	}
	return s
}

// cursors say how far each payload has been read.
type cursors struct {
	payloads *fill.Payloads
	at       [field.MaxRows]int
}

// FillColumns reads some rows of the payloads, and returns those for which the columns have what Fill would give.
func (r *Reader) FillColumns(payloads *fill.Payloads, rows field.Rows) (*field.Columns, field.Rows) {
	if r.rootColumn == nil {
		return nil, 0
	}
	r.columns.Clear(rows)
	c := &cursors{payloads: payloads}
	rows = r.readColumn(r.rootColumn, c, rows)
	for left := rows; left != 0; left = left.Rest() {
		if row := left.First(); c.at[row] != len(payloads[row]) {
			rows &^= field.Row(row)
		}
	}
	return &r.columns, rows
}

// readColumn returns the rows in which it has read the value. The loops for
// the most usual types leave what they cannot take to readEach.
func (r *Reader) readColumn(s *columnStep, c *cursors, rows field.Rows) field.Rows {
	left := rows
	switch wanted := s.values != nil; {
	case s.kind == record:
		for _, member := range s.below {
			rows = r.readColumn(member, c, rows)
		}
		return rows
	case s.kind == union:
		return r.readBranches(s, c, rows)
	case s.kind == integer && !wanted:
		left = c.skipIntegers(rows)
	case s.kind == integer && !s.local:
		left = c.readIntegers(rows, s.values, s.logical.Unit)
	case (s.kind == text || s.kind == blob) && !wanted:
		left = c.skipShort(rows)
	case s.kind == text:
		left = c.readShortTexts(rows, s.values, s.logical.Unit)
	case s.kind == blob && s.logical.Decimal:
		left = c.readDecimals(rows, s.values, s.logical.Scale, r.Tree.Arena)
	case s.kind == null && !wanted:
		left = 0
	}
	return rows &^ r.readEach(s, c, left)
}

// readEach reads a value of any type, and returns the rows in which that fails.
func (r *Reader) readEach(s *columnStep, c *cursors, rows field.Rows) (failed field.Rows) {
	for ; rows != 0; rows = rows.Rest() {
		row := rows.First()
		r.BeginPart(maxColumnSteps)
		r.payload = c.payloads[row]
		r.at = c.at[row]
		if s.values != nil {
			r.single(s.Type, &s.values[row])
		} else {
			r.skip(s.Type, s.depth)
		}
		c.at[row] = r.at
		if r.Err != nil {
			failed |= field.Row(row)
		}
	}
	return failed
}

// readBranches parts the rows by the branch of a union that they pick.
func (r *Reader) readBranches(s *columnStep, c *cursors, rows field.Rows) (read field.Rows) {
	// Up to there, a branch's number takes one byte.
	const shortBranches = 64
	for i, branch := range s.below[:min(len(s.below), shortBranches)] {
		if branch == nil || rows == 0 {
			continue
		}
		picked := c.pass(rows, byte(2*i))
		rows &^= picked
		if picked != 0 {
			read |= r.readColumn(branch, c, picked)
		}
	}
	return read
}

// pass moves past a byte in the rows that have it next, and returns those.
func (c *cursors) pass(rows field.Rows, next byte) (passed field.Rows) {
	for ; rows != 0; rows = rows.Rest() {
		row := rows.First()
		b, at := c.payloads[row], c.at[row]
		if uint(at) >= uint(len(b)) {
			continue
		}
		// As a number, it needs no branch, which could not be foreseen.
		matches := 0
		if b[at] == next {
			matches = 1
		}
		c.at[row] = at + matches
		passed |= field.Rows(matches) << row
	}
	return passed
}

// The methods below return the rows that they have left as they were.

// readIntegers takes those of up to eight bytes, unless they are near the payload's end.
func (c *cursors) readIntegers(rows field.Rows, values *field.Column, unit field.Unit) (left field.Rows) {
	for ; rows != 0; rows = rows.Rest() {
		row := rows.First()
		word, ok := c.shortVarint(row)
		if !ok {
			left |= field.Row(row)
			continue
		}
		zigzag, size := fill.ShortUvarint(word)
		c.at[row] += size
		values[row].SetInt(int64(zigzag>>1)^-int64(zigzag&1), unit)
	}
	return left
}

func (c *cursors) skipIntegers(rows field.Rows) (left field.Rows) {
	for ; rows != 0; rows = rows.Rest() {
		row := rows.First()
		if word, ok := c.shortVarint(row); ok {
			c.at[row] += 1 + bits.TrailingZeros64(^word&fill.HighBits)>>3
		} else {
			left |= field.Row(row)
		}
	}
	return left
}

// shortVarint returns the next eight bytes of a row, if it has so many and a varint ends among them.
func (c *cursors) shortVarint(row int) (word uint64, ok bool) {
	b, at := c.payloads[row], c.at[row]
	if at+8 > len(b) {
		return 0, false
	}
	word = binary.LittleEndian.Uint64(b[at : at+8])
	return word, ^word&fill.HighBits != 0
}

// shortEnd returns the end of the bytes whose length is at b[at], if that takes one byte. It is even, since it is not negative.
func shortEnd(b []byte, at int) (end int, ok bool) {
	if uint(at) >= uint(len(b)) {
		return 0, false
	}
	end = at + 1 + int(b[at]>>1)
	return end, b[at]&0x81 == 0 && end <= len(b)
}

func (c *cursors) skipShort(rows field.Rows) (left field.Rows) {
	for ; rows != 0; rows = rows.Rest() {
		row := rows.First()
		if end, ok := shortEnd(c.payloads[row], c.at[row]); ok {
			c.at[row] = end
		} else {
			left |= field.Row(row)
		}
	}
	return left
}

func (c *cursors) readShortTexts(rows field.Rows, values *field.Column, unit field.Unit) (left field.Rows) {
	for ; rows != 0; rows = rows.Rest() {
		row := rows.First()
		b, at := c.payloads[row], c.at[row]
		end, ok := shortEnd(b, at)
		if !ok || !utf8.Valid(b[at+1:end]) {
			left |= field.Row(row)
			continue
		}
		c.at[row] = end
		values[row].Set(field.Text, b[at+1:end:end])
		values[row].Unit = unit
	}
	return left
}

func (c *cursors) readDecimals(rows field.Rows, values *field.Column, scale int, a *field.Arena) (left field.Rows) {
	for ; rows != 0; rows = rows.Rest() {
		row := rows.First()
		b, at := c.payloads[row], c.at[row]
		end, ok := shortEnd(b, at)
		if !ok {
			left |= field.Row(row)
			continue
		}
		c.at[row] = end
		values[row].SetUnscaled(b[at+1:end], scale, a)
	}
	return left
}
