package aggregate

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// A quantile sketch is a sparse histogram: sorted words, each a bucket and its
// count. A bucket is the float64s that share a sign, an exponent and 7 bits of
// fraction, so its values are within 1/128 of each other, and finding it takes no
// logarithm that processors could round differently.
const (
	countBits = 52 - 7
	countMask = 1<<countBits - 1
	signBit   = 1 << 63

	// maxBuckets is enough for every bucket in 38 powers of ten. Past it the
	// lowest are counted in the lowest one kept. That one can only rise, so the
	// outcome is the same in any order.
	maxBuckets = 1 << 14
)

// sortable maps float64s to integers in the same order.
func sortable(f float64) uint64 {
	if f < 0 {
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | signBit
}

func fromSortable(n uint64) float64 {
	if n&signBit == 0 {
		return math.Float64frombits(^n)
	}
	return math.Float64frombits(n &^ signBit)
}

// widenRange lets a sketch take values in the given range.
func widenRange(cell []uint64, least, greatest uint64) {
	if cell[0] != 0 {
		least = min(least, cell[1])
		greatest = max(greatest, cell[2])
	}
	cell[1], cell[2] = least, greatest
}

func (t *Table) editQuantile(cell []uint64, least, greatest uint64) *slot {
	widenRange(cell, least, greatest)
	return t.edit(cell, formSmall)
}

func (t *Table) addQuantile(cell []uint64, f float64) {
	n := sortable(f)
	widenRange(cell, n, n)
	s, bucket := t.sketch(cell), n&^countMask
	if i := search(s.words, bucket); i < len(s.words) && s.words[i]&^countMask == bucket {
		s.words[i] = addCount(s.words[i], 1, countMask)
	} else {
		t.insertWord(s, i, bucket|1)
		s.words = collapse(s.words)
	}
}

func (t *Table) mergeQuantile(cell []uint64, from *Table, src []uint64) {
	s := t.editQuantile(cell, src[1], src[2])
	s.union(from.slot(src).words, countMask)
	s.words = collapse(s.words)
	t.done(s)
}

func collapse(words []uint64) []uint64 {
	excess := len(words) - maxBuckets
	if excess <= 0 {
		return words
	}
	for _, word := range words[:excess] {
		words[excess] = addCount(words[excess], word, countMask)
	}
	return slices.Delete(words, 0, excess)
}

// quantile stands for the value of rank ⌈qn⌉, counting from 1.
func (t *Table) quantile(cell []uint64, billionths uint64) float64 {
	words := t.slot(cell).words
	var n uint64
	for _, word := range words {
		n += word & countMask
	}
	hi, lo := bits.Mul64(n, billionths)
	rank, rest := bits.Div64(hi, lo, 1e9)
	rank += min(rest, 1)

	least := fromSortable(cell[1])
	greatest := fromSortable(cell[2])
	switch {
	case rank <= 1:
		return least
	case rank == n:
		return greatest
	}
	for rank > words[0]&countMask {
		rank = rank - words[0]&countMask
		words = words[1:]
	}
	return min(max(roundest(words[0]&^countMask), least), greatest)
}

// roundest is the decimal with the fewest digits in a bucket. Small integers and
// round numbers so come back as themselves.
func roundest(bucket uint64) float64 {
	edge := math.Float64bits(fromSortable(bucket)) &^ countMask // the end nearer to zero
	if edge&^signBit == 0 {
		return 0
	}
	middle := math.Float64frombits(edge | countMask>>1)
	var buf [32]byte
	for places := range 4 {
		f, _ := strconv.ParseFloat(borrow(strconv.AppendFloat(buf[:0], middle, 'e', places, 64)), 64)
		if sortable(f)&^countMask == bucket {
			return f
		}
	}
	return middle
}
