package aggregate

import (
	"math"
	"strconv"
	"unsafe"
)

// Row names a row of a table.
type Row uint32

// A Table holds rows of aggregates. The rows lie in pages without pointers, so
// the garbage collector does not scan them and growth never copies much.
// A Table is not safe for concurrent use.
type Table struct {
	// skipsSets is what SkipSets was last given.
	skipsSets bool

	layout *Layout
	pages  [][]uint64
	first  [1][]uint64 // backs pages while there is only one
	side   *side       // nil until a cell needs a slot
	rows   Row         // how many have been handed out
	free   Row         // 1 + the row freed last, or 0
}

const pageRows = 512

// NewTable returns a table with no rows.
func NewTable(layout *Layout) *Table {
	t := &Table{layout: layout}
	t.pages = t.first[:]
	return t
}

// row returns the words of r.
func (t *Table) row(r Row) []uint64 {
	start := int(r%pageRows) * t.layout.stride
	return t.pages[r/pageRows][start : start+t.layout.stride]
}

// New returns an empty row: the one freed last, or else the next from 0 up.
func (t *Table) New() Row {
	if t.free != 0 {
		r := t.free - 1
		row := t.row(r)
		t.free, row[0] = Row(row[0]), 0
		return r
	}
	r, stride := t.rows, t.layout.stride
	t.rows++
	switch {
	case int(r/pageRows) == len(t.pages):
		t.pages = append(t.pages, make([]uint64, pageRows*stride))
	case r < pageRows && int(r)*stride == len(t.pages[0]):
		grown := make([]uint64, max(1, 2*int(r))*stride)
		copy(grown, t.pages[0])
		t.pages[0] = grown
	default:
		clear(t.row(r)) // Reset leaves old contents.
	}
	return r
}

// Free gives r back to the table.
func (t *Table) Free(r Row) {
	t.Clear(r)
	t.row(r)[0], t.free = uint64(t.free), r+1
}

// Clear makes r empty.
func (t *Table) Clear(r Row) {
	row := t.row(r)
	if t.side != nil {
		for _, at := range t.layout.heads {
			t.release(row[at:])
		}
	}
	clear(row)
}

func (t *Table) clearCell(kind Kind, cell []uint64) {
	if want := kind.Want(); want == WantNumber || want == WantAny {
		t.release(cell)
	}
	switch kind {
	case Stddev:
		t.release(cell[squaresAt:])
	case MaxBy, MinBy:
		t.release(cell[rankAt:])
	}
	clear(cell)
}

// Reset drops all rows and keeps their pages for new ones.
func (t *Table) Reset() {
	t.rows, t.free = 0, 0
	if t.side != nil {
		t.side.reset()
	}
}

// Bytes estimates the heap that the table holds, in constant time.
func (t *Table) Bytes() int64 {
	words := len(t.pages[0]) + (len(t.pages)-1)*pageRows*t.layout.stride
	n := int64(unsafe.Sizeof(*t)) + 8*int64(words) + int64(cap(t.pages)-1)*int64(unsafe.Sizeof(t.first))
	if t.side != nil {
		n += t.side.bytes()
	}
	return n
}

// Add folds one event into r. values[i] belongs to column i, and an absent value
// is left out. Earliest and Latest need none. After the values of all other
// columns comes the rank of each MaxBy and MinBy: those leave out an event
// without a rank, and not one without a value.
func (t *Table) Add(r Row, at Stamp, values []Value) {
	row, columns := t.row(r), t.layout.valued
	if len(values) > len(columns) {
		t.addRanks(row, at, values)
		values = values[:len(columns)]
	}
	if done := addUsual(row, columns, values); done < len(values) {
		t.addRest(row, at, columns[done:], values[done:])
	}
	if !at.Behind {
		for _, c := range t.layout.timed {
			addTime(c.kind, row[c.offset:], at.TimeMs)
		}
	}
}

func (t *Table) addRest(row []uint64, at Stamp, columns []column, values []Value) {
	for i := 0; i < len(values); i++ {
		t.add(&columns[i], row[columns[i].offset:], at, values[i])
		if next := i + 1; next < len(values) {
			i += addUsual(row[columns[next].offset:], columns[next:], values[next:])
		}
	}
}

func (t *Table) add(c *column, cell []uint64, at Stamp, v Value) {
	kind := c.kind
	if v.head == unknown {
		setUnknown(cell)
	}
	if isUnknown(cell) || !v.IsNumber() && kind.Want() == WantNumber {
		return
	}
	switch kind {
	case Sum:
		t.addNumber(cell, v)
	case Avg, Stddev:
		t.addNumber(cell, v)
		cell[countAt]++
		if kind == Stddev {
			t.addSquare(cell[squaresAt:], v)
		}
	case Min, Max:
		t.addExtreme(kind, cell, v)
	case First, Last:
		t.addOrdered(kind, cell, at, v)
	case Distinct:
		t.addDistinct(cell, v)
	case Quantile:
		t.addQuantile(cell, v.Float64())
	case Collect:
		t.addCollected(cell, at, v)
	case DistinctExact:
		t.addMember(cell, v)
	case CollectSet:
		t.addToSet(cell, v)
	case Histogram:
		t.addToHistogram(cell, t.layout.bounds[c.offset], v)
	default:
	}
}

// Merge folds row src of from into dst, and leaves src as it is. The tables must
// have the same kinds in the same order, and may be the same table.
func (t *Table) Merge(dst Row, from *Table, src Row) {
	if from.layout.stride != t.layout.stride {
		panic("aggregate: merging tables of different layouts")
	}
	into := t.row(dst)
	row := from.row(src)
	columns := t.layout.columns
	for i := mergeUsual(into, row, columns); i < len(columns); i++ {
		t.merge(columns[i].kind, into[columns[i].offset:], from, row[columns[i].offset:])
		if next := i + 1; next < len(columns) {
			at := columns[next].offset
			i += mergeUsual(into[at:], row[at:], columns[next:])
		}
	}
}

func (t *Table) merge(kind Kind, cell []uint64, from *Table, src []uint64) {
	if isUnknown(cell) || isUnknown(src) {
		setUnknown(cell)
		return
	}
	switch kind {
	case Sum:
		t.mergeTotal(cell, from, src)
	case Avg, Stddev:
		t.mergeTotal(cell, from, src)
		cell[countAt] += src[countAt]
		if kind == Stddev {
			t.mergeTotal(cell[squaresAt:], from, src[squaresAt:])
		}
	case Min, Max:
		t.addExtreme(kind, cell, from.value(src))
	case First, Last:
		t.addOrdered(kind, cell, stampOf(src), from.value(src))
	case Distinct:
		t.mergeDistinct(cell, from, src)
	case Quantile:
		t.mergeQuantile(cell, from, src)
	case Earliest, Latest:
		addTime(kind, cell, int64(src[1]))
	case MaxBy, MinBy:
		t.addRanked(kind, cell, stampOf(src), from.value(src), from.value(src[rankAt:]))
	case Collect:
		t.mergeCollected(cell, from.slot(src).collected())
	case DistinctExact:
		if !t.skipsSets {
			t.mergeMembers(cell, from.slot(src).members())
		}
	case CollectSet:
		t.mergeSet(cell, from.slot(src).collected())
	case Histogram:
		t.mergeHistogram(cell, from.slot(src).words)
	default:
	}
}

func isUnknown(cell []uint64) bool { return head(cell[0])&unknown != 0 }

// setUnknown only raises the flag. The cell's slots go when its row is cleared.
func setUnknown(cell []uint64) { cell[0] |= uint64(unknown) }

// AppendResult appends the result of a column as a JSON value. With no values a
// count is 0 and the others are null. An unknown column is null.
func (t *Table) AppendResult(dst []byte, r Row, column int) []byte {
	return t.AppendResultWithin(dst, r, column, math.MaxInt)
}

// AppendResultWithin is AppendResult for a caller that has no use for a dst longer
// than mostBytes. A list takes no further value once dst has passed that.
func (t *Table) AppendResultWithin(dst []byte, r Row, column, mostBytes int) []byte {
	c := &t.layout.columns[column]
	cell := t.row(r)[c.offset:]
	switch {
	case isUnknown(cell):
		return append(dst, null...)
	case c.kind <= CountValues:
		return strconv.AppendUint(dst, cell[0], 10)
	case c.kind == Distinct:
		return strconv.AppendUint(dst, t.distinct(cell), 10)
	case c.kind == DistinctExact:
		return strconv.AppendInt(dst, t.memberCount(cell), 10)
	case cell[0] == 0:
		return append(dst, null...)
	}
	switch c.kind {
	case Sum:
		return t.appendTotal(dst, cell)
	case Avg:
		return appendFloat(dst, t.mean(cell))
	case Stddev:
		if cell[countAt] < 2 {
			return append(dst, null...)
		}
		return appendFloat(dst, t.stddev(cell))
	case Quantile:
		return appendFloat(dst, t.quantile(cell, c.billionths))
	case Earliest, Latest:
		return strconv.AppendInt(dst, int64(cell[1]), 10)
	case Collect, CollectSet:
		return t.slot(cell).collected().appendJSON(dst, mostBytes)
	case Histogram:
		return appendHistogram(dst, t.layout.bounds[c.offset], t.slot(cell).words)
	default:
		return t.chosen(cell).AppendJSON(dst)
	}
}

// Result is AppendResult as a value, in which null is absent. The value may
// borrow from the table, and from what it appends to buf.
func (t *Table) Result(r Row, column int, buf []byte) (Value, []byte) {
	c := &t.layout.columns[column]
	cell := t.row(r)[c.offset:]
	if isUnknown(cell) {
		return Value{}, buf
	}
	switch c.kind {
	case Count, CountValues:
		return Decimal(int64(cell[0]), 0), buf
	case Min, Max, First, Last, MaxBy, MinBy:
		return t.chosen(cell), buf
	case Sum:
		if coef, ok := narrowCoef(cell); ok {
			return Decimal(coef, head(cell[0]).scale()), buf
		}
	}
	start := len(buf)
	buf = t.AppendResult(buf, r, column)
	if buf[start] == '[' || buf[start] == '{' {
		return JSON(buf[start:]), buf
	}
	v, _ := ParseTotal(buf[start:])
	return v, buf[:start]
}

// IsEmpty reports whether a column has been given nothing, not even [Unknown].
func (t *Table) IsEmpty(r Row, column int) bool {
	return t.row(r)[t.layout.columns[column].offset] == 0
}

// IsEstimate reports whether a column is a Distinct that has had too many values to be exact.
func (t *Table) IsEstimate(r Row, column int) bool {
	c := &t.layout.columns[column]
	return c.kind == Distinct && head(t.row(r)[c.offset]).form() == formBig
}

// EventTime is the result of the first Earliest or Latest column. It is not ok
// if there is none, it is unknown, or every event was behind.
func (t *Table) EventTime(r Row) (ms int64, ok bool) {
	if len(t.layout.timed) == 0 {
		return 0, false
	}
	cell := t.row(r)[t.layout.timed[0].offset:]
	if head(cell[0]) != formPresent {
		return 0, false
	}
	return int64(cell[1]), true
}
