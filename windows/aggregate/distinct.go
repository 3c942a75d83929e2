package aggregate

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// ExactDistinct is how many different values Distinct counts exactly.
const ExactDistinct = 4096

// A distinct sketch is the sorted hashes of its values (formSmall) or, when they
// are more than ExactDistinct, a HyperLogLog of them (formBig) with a byte for
// each register. Both are functions of the set of values alone.
//
// With 2^16 registers the standard error is 0.41%, so 2% is five of them.
const (
	indexBits     = 16
	registers     = 1 << indexBits
	registerWords = registers / 8
	maxRank       = 64 - indexBits + 1
)

// identity is what tells values apart: their text, so that 42 and "42" are one.
// It may use buf, and must not be changed.
func (v Value) identity(buf []byte) []byte {
	if v.head.form() <= formSmall {
		return v.appendText(buf)
	}
	return unsafe.Slice(unsafe.StringData(v.text), len(v.text))
}

func (t *Table) addDistinct(cell []uint64, v Value) {
	var buf [48]byte
	hash := xxhash.Sum64(v.identity(buf[:0]))
	if head(cell[0]).form() == formBig {
		observe(t.slot(cell).words, hash)
		return
	}
	s := t.sketch(cell)
	if i := search(s.words, hash); i == len(s.words) || s.words[i] != hash {
		t.insertWord(s, i, hash)
	}
	if len(s.words) > ExactDistinct {
		t.useRegisters(cell)
	}
}

// sketch returns the slot of a cell of sorted words.
func (t *Table) sketch(cell []uint64) *slot {
	if cell[0] == 0 {
		t.done(t.edit(cell, formSmall))
	}
	return t.slot(cell)
}

// search returns the place of the first of sorted words that is not below want.
// It has no branch that depends on them, as none could be predicted.
func search(words []uint64, want uint64) (at int) {
	for n := len(words); n > 0; n /= 2 {
		_, below := bits.Sub64(words[at+(n-1)/2], want, 0)
		at += (n + 1) / 2 & -int(below)
	}
	return at
}

func (t *Table) insertWord(s *slot, at int, word uint64) {
	n := len(s.words)
	if n == cap(s.words) {
		s.words = slices.Grow(s.words, 4)
		t.side.slotBytes += 8 * int64(cap(s.words)-n)
	}
	s.words = s.words[:n+1]
	copy(s.words[at+1:], s.words[at:n])
	s.words[at] = word
}

// useRegisters turns a sketch into a HyperLogLog, and returns its registers.
func (t *Table) useRegisters(cell []uint64) []uint64 {
	if head(cell[0]).form() == formBig {
		return t.slot(cell).words
	}
	s, x := t.edit(cell, formBig), getScratch()
	x.words = append(x.words[:0], s.words...)
	if cap(s.words) < registerWords {
		s.words = make([]uint64, registerWords)
	}
	s.words = s.words[:registerWords]
	clear(s.words)
	for _, hash := range x.words {
		observe(s.words, hash)
	}
	scratches.Put(x)
	t.done(s)
	return s.words
}

func observe(words []uint64, hash uint64) {
	index := hash >> (64 - indexBits)
	rank := uint64(min(bits.LeadingZeros64(hash<<indexBits)+1, maxRank))
	word, at := &words[index/8], index%8*8
	if old := *word >> at & 0xff; rank > old {
		*word += (rank - old) << at
	}
}

func (t *Table) mergeDistinct(cell []uint64, from *Table, src []uint64) {
	words := from.slot(src).words
	switch {
	case head(src[0]).form() == formBig:
		into := t.useRegisters(cell)
		for i, b := range words {
			into[i] = maxBytes(into[i], b)
		}
	case head(cell[0]).form() == formBig:
		into := t.slot(cell).words
		for _, hash := range words {
			observe(into, hash)
		}
	default:
		s := t.edit(cell, formSmall)
		s.union(words, 0)
		t.done(s)
		if len(s.words) > ExactDistinct {
			t.useRegisters(cell)
		}
	}
}

// maxBytes takes the greater of each pair of bytes, all of which are below 128.
func maxBytes(a, b uint64) uint64 {
	const tops = 0x8080808080808080
	fromA := ((a | tops) - b) & tops >> 7 * 0xff
	return a&fromA | b&^fromA
}

// union merges sorted words into those of s. The bits of countMask are a count,
// which adds up where the other bits are equal.
func (s *slot) union(b []uint64, countMask uint64) {
	x := getScratch()
	a, both := s.words, x.words[:0]
	for len(a) > 0 && len(b) > 0 {
		switch keyA, keyB := a[0]&^countMask, b[0]&^countMask; {
		case keyA < keyB:
			both, a = append(both, a[0]), a[1:]
		case keyA > keyB:
			both, b = append(both, b[0]), b[1:]
		default:
			both = append(both, addCount(a[0], b[0], countMask))
			a = a[1:]
			b = b[1:]
		}
	}
	x.words = append(append(both, a...), b...)
	s.words = append(s.words[:0], x.words...)
	scratches.Put(x)
}

// addCount adds the count in b to that in a, stopping at the greatest.
func addCount(a, b, countMask uint64) uint64 {
	return a&^countMask | min(a&countMask+b&countMask, countMask)
}

func (t *Table) distinct(cell []uint64) uint64 {
	switch head(cell[0]).form() {
	case formAbsent:
		return 0
	case formSmall:
		return uint64(len(t.slot(cell).words))
	default:
		return max(estimate(t.slot(cell).words), ExactDistinct+1)
	}
}

// estimate is the improved raw estimator of Ertl (arXiv:1702.01284), which needs
// no bias tables. Its correction for full registers matters only near 2^64
// values and is left out. Products are converted explicitly so that no compiler
// fuses them, and all processors agree.
func estimate(words []uint64) uint64 {
	var ranks [256]int
	for _, word := range words {
		for range 8 {
			ranks[byte(word)]++
			word >>= 8
		}
	}
	z := 0.0
	for rank := maxRank; rank >= 1; rank-- {
		z = float64((z + float64(ranks[rank])) / 2)
	}
	x := float64(float64(ranks[0]) / registers)
	sigma := x
	for weight := 1.0; x > 0 && x < 1; weight *= 2 {
		x = float64(x * x)
		sigma += float64(x * weight)
	}
	z += float64(registers * sigma)
	return uint64(min(math.Round(registers*registers/(2*math.Ln2)/z), math.MaxInt64))
}
