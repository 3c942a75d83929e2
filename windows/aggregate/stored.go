package aggregate

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/wire"
)

// This file is the stored form of a row, which the docs specify.
// Every later release must read it.

// AppendRow appends the stored form of r.
func (t *Table) AppendRow(dst []byte, r Row) []byte {
	dst, _ = t.appendRow(dst, r, true, false)
	return dst
}

// SaveRow is AppendRow for a log that is read back in order. Unless all is set,
// Collect and DistinctExact give only what they gained since the last call. They
// give about 64 KiB at a time: while more is true, call again without all.
func (t *Table) SaveRow(dst []byte, r Row, all bool) (_ []byte, more bool) {
	return t.appendRow(dst, r, all, true)
}

func (t *Table) appendRow(dst []byte, r Row, all, saving bool) (_ []byte, more bool) {
	row := t.row(r)
	for i := range t.layout.columns {
		c := &t.layout.columns[i]
		cell := row[c.offset:]
		if isUnknown(cell) {
			dst = append(dst, 0)
			continue
		}
		start := len(dst)
		dst = append(dst, 1)
		if cell[0] == 0 {
			continue
		}
		if c.kind.grows() {
			var rest bool
			dst, rest = t.slot(cell).grown.appendFrom(dst, all, saving)
			more = more || rest
		} else {
			dst = t.appendCell(dst, c.kind, cell)
		}
		if size := len(dst) - start; size < 0x80 {
			dst[start] = byte(size)
		} else {
			var buf [binary.MaxVarintLen64]byte
			dst = slices.Replace(dst, start, start+1, binary.AppendUvarint(buf[:0], uint64(size))...)
		}
	}
	return dst, more
}

func (t *Table) appendCell(dst []byte, kind Kind, cell []uint64) []byte {
	switch kind {
	case Count, CountValues:
		return binary.AppendUvarint(dst, cell[0])
	case Sum:
		return t.appendStoredTotal(dst, cell)
	case Avg, Stddev:
		dst = t.appendStoredTotal(binary.AppendUvarint(dst, cell[countAt]), cell)
		if kind == Stddev {
			dst = t.appendStoredTotal(dst, cell[squaresAt:])
		}
		return dst
	case First, Last:
		return appendStoredValue(appendStamp(dst, stampOf(cell)), t.value(cell))
	case MaxBy, MinBy:
		return AppendValue(AppendValue(appendStamp(dst, stampOf(cell)), t.value(cell[rankAt:])), t.chosen(cell))
	case Min, Max:
		return appendStoredValue(dst, t.value(cell))
	case Histogram:
		return appendStoredHistogram(dst, t.slot(cell).words)
	case Distinct:
		return appendWords(append(dst, byte(head(cell[0]).form())), t.slot(cell).words)
	case Quantile:
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(fromSortable(cell[1])))
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(fromSortable(cell[2])))
		var previous uint64
		for _, word := range t.slot(cell).words {
			dst = binary.AppendUvarint(binary.AppendUvarint(dst, word>>countBits-previous), word&countMask)
			previous = word >> countBits
		}
		return dst
	default:
		return binary.AppendVarint(dst, int64(cell[1]))
	}
}

func appendStamp(dst []byte, at Stamp) []byte {
	return wire.AppendVarints(dst, at.TimeMs, at.place(), at.Offset)
}

func appendWords(dst []byte, words []uint64) []byte {
	for _, word := range words {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return dst
}

func appendStoredValue(dst []byte, v Value) []byte {
	if v.head.form() == formSmall {
		return appendStoredSmall(dst, v.coef, v.head.scale())
	}
	return append(append(dst, byte(v.head)), v.text...)
}

func appendStoredSmall(dst []byte, coef int64, scale int) []byte {
	// Shed the zeros that the usual scale gives to integers and to cents.
	if scale >= 9 && coef%1e9 == 0 {
		coef, scale = coef/1e9, scale-9
	} else if scale >= 7 && coef%1e7 == 0 {
		coef, scale = coef/1e7, scale-7
	}
	return binary.AppendVarint(binary.AppendUvarint(append(dst, byte(formSmall)), uint64(scale)), coef)
}

func (t *Table) appendStoredTotal(dst []byte, cell []uint64) []byte {
	scale := head(cell[0]).scale()
	if coef, ok := narrowCoef(cell); ok {
		return appendStoredSmall(dst, coef, scale)
	}
	x := getScratch()
	defer scratches.Put(x)
	coef := t.coef(cell, &x.a)
	size := (coef.BitLen() + 7) / 8
	dst = binary.AppendUvarint(append(dst, byte(formBig)), uint64(scale))
	dst = binary.AppendVarint(dst, int64(coef.Sign()*size))
	dst = append(dst, make([]byte, size)...)
	coef.FillBytes(dst[len(dst)-size:])
	return dst
}

var errDamaged = errors.New("the bytes are cut short or damaged")

// ReadRow overwrites r with the row that AppendRow or SaveRow stored at the start
// of data, and returns the bytes after it. What SaveRow gave as gained is added.
//
// The row may have been stored under another layout: columns[i] is the column
// that stored column i has now, or -1 to skip it. A column that the stored row
// lacks becomes unknown. It then stays so, makes any row that it is merged into
// so, and has the result null. After an error r is empty.
func (t *Table) ReadRow(r Row, data []byte, columns []int) (rest []byte, err error) {
	row := t.row(r)
	for _, c := range t.layout.columns {
		cell := row[c.offset:][:cellWords[c.kind]]
		if !c.kind.grows() {
			t.clearCell(c.kind, cell)
		}
		setUnknown(row[c.offset:])
	}
	in := read(data)
	for i, column := range columns {
		if err := t.readColumn(row, &in, column); err != nil {
			t.Clear(r)
			return nil, fmt.Errorf("stored aggregate %d: %w", i+1, err)
		}
	}
	return in.Data, nil
}

func (t *Table) readColumn(row []uint64, in *reader, column int) error {
	stored := in.Nullable()
	switch {
	case in.Failed:
		return errDamaged
	case column < 0 || stored == nil:
		return nil
	case column >= len(t.layout.columns) || !isUnknown(row[t.layout.columns[column].offset:]):
		return fmt.Errorf("column %d is missing or is given twice", column)
	}
	c := t.layout.columns[column]
	row[c.offset] &^= uint64(unknown)
	if c.kind.grows() && (len(stored) == 0 || stored[0] != gained) {
		t.clearCell(c.kind, row[c.offset:][:1])
	}
	body := read(stored)
	if body.More() {
		t.readCell(c.kind, row[c.offset:], &body)
	}
	if body.Failed || len(body.Data) > 0 {
		return errDamaged
	}
	return nil
}

func (t *Table) readCell(kind Kind, cell []uint64, in *reader) {
	switch kind {
	case Count, CountValues:
		cell[0] = in.upTo(maxCount)
	case Sum:
		t.readTotal(cell, in, MaxPlaces)
	case Avg, Stddev:
		cell[countAt] = in.upTo(maxCount)
		in.require(cell[countAt] > 0)
		t.readTotal(cell, in, MaxPlaces)
		if kind == Stddev {
			t.readTotal(cell[squaresAt:], in, maxScale)
		}
	case First, Last:
		t.addOrdered(kind, cell, in.stamp(), in.value())
	case MaxBy, MinBy:
		at := in.stamp()
		rank := in.sizedValue()
		v := in.sizedValue()
		if in.require(rank.IsNumber() && v != Unknown) {
			t.addRanked(kind, cell, at, v, rank)
		}
	case Collect, CollectSet:
		t.readCollected(kind, cell, in)
	case Histogram:
		t.readHistogram(cell, in)
	case DistinctExact:
		t.readMembers(cell, in)
	case Min, Max:
		v := in.value()
		in.require(v.IsNumber())
		t.setValue(cell, v)
	case Distinct:
		t.readDistinct(cell, in)
	case Quantile:
		t.readQuantile(cell, in)
	case Earliest, Latest:
		addTime(kind, cell, in.Varint())
	}
}

const (
	maxCount = 1 << 56
	// maxTotalBytes is above the size of any total of squares.
	maxTotalBytes = 1024
)

func (t *Table) readTotal(cell []uint64, in *reader, finest uint64) {
	form := in.form()
	scale := int(in.upTo(finest))
	n := in.Varint()
	if form == formSmall {
		if scale < usualScale {
			t.addNumber(cell, Decimal(n, scale))
		} else {
			t.addWide(cell, widen(n), scale)
		}
		return
	}
	if !in.require(form == formBig && magnitude(n) <= maxTotalBytes) {
		return
	}
	digits := in.Take(magnitude(n))
	if len(digits) < 16 || len(digits) == 16 && digits[0] < 0x80 {
		var b [16]byte
		copy(b[16-len(digits):], digits)
		w := wide{binary.BigEndian.Uint64(b[8:]), binary.BigEndian.Uint64(b[:])}
		if n < 0 {
			w = w.negated()
		}
		t.addWide(cell, w, scale)
		return
	}
	coef := new(big.Int).SetBytes(digits)
	if n < 0 {
		coef.Neg(coef)
	}
	t.addBig(cell, coef, scale)
}

func (t *Table) readDistinct(cell []uint64, in *reader) {
	form, n := in.form(), len(in.Data)/8
	exact := form == formSmall && n <= ExactDistinct
	if !in.require(exact || form == formBig && n == registerWords && slices.Max(in.Data) <= maxRank) {
		return
	}
	s := t.edit(cell, form)
	s.words = slices.Grow(s.words, n)
	for i := range n {
		s.words = append(s.words, in.word())
		in.require(!exact || i == 0 || s.words[i-1] < s.words[i])
	}
	t.done(s)
}

func (t *Table) readQuantile(cell []uint64, in *reader) {
	least := math.Float64frombits(in.word())
	greatest := math.Float64frombits(in.word())
	in.require(-math.MaxFloat64 <= least && least <= greatest && greatest <= math.MaxFloat64 && len(in.Data) > 0)
	s := t.editQuantile(cell, sortable(least), sortable(greatest))
	var bucket uint64
	for in.More() {
		step := in.upTo(1 << (64 - countBits))
		count := in.upTo(countMask)
		bucket += step
		in.require(step > 0 && count > 0 && len(s.words) < maxBuckets && cell[1]>>countBits <= bucket && bucket <= cell[2]>>countBits)
		s.words = append(s.words, bucket<<countBits|count)
	}
	t.done(s)
}

// A reader gives zeros once it has failed, so that its user can check at the end.
type reader struct{ wire.Reader }

func read(data []byte) reader { return reader{wire.Reader{Data: data}} }

func (r *reader) require(ok bool) bool {
	r.Failed = r.Failed || !ok
	return !r.Failed
}

func (r *reader) upTo(limit uint64) uint64 {
	if v := r.Uvarint(); r.require(v <= limit) {
		return v
	}
	return 0
}

func (r *reader) rest() []byte { return r.Take(uint64(len(r.Data))) }

func (r *reader) word() uint64 {
	b := r.Take(8)
	if !r.Failed {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

func (r *reader) stamp() Stamp { return stampFrom(r.Varint(), r.Varint(), r.Varint()) }

func (r *reader) sizedValue() Value {
	v, rest, ok := ReadValue(r.Data)
	if !r.require(ok) {
		return Value{}
	}
	r.Data = rest
	return v
}

func (r *reader) form() head { return head(r.upTo(uint64(formJSON))) }

func (r *reader) value() (v Value) {
	switch form := r.form(); form {
	case formPresent:
		v = Present
	case formSmall:
		scale := int(r.upTo(MaxPlaces))
		v = Decimal(r.Varint(), scale)
	case formBig:
		v, _ = ParseNumber(r.rest())
	case formText, formJSON:
		v = Value{head: form, text: borrow(r.rest())}
	default:
	}
	r.require(v.head != formAbsent)
	return v
}
