package aggregate

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
)

// MaxBounds is how many bounds a Histogram may have.
const MaxBounds = 256

// A histogram's slot has a count for each bucket, up to the highest that is in
// use. Bucket i has the numbers above bound i-1 and up to bound i.

func parseBounds(list string) (bounds []Value) {
	for text := range strings.SplitSeq(list, ",") {
		bound, ok := ParseNumber([]byte(text))
		rises := ok && (len(bounds) == 0 || bound.Compare(bounds[len(bounds)-1]) > 0)
		if !rises || len(bounds) == MaxBounds {
			panic("aggregate: the bounds of a Histogram must be up to MaxBounds rising numbers")
		}
		bounds = append(bounds, bound)
	}
	return bounds
}

// buckets returns the counts of a cell, of which there are then at least n.
func (t *Table) buckets(cell []uint64, n int) []uint64 {
	s := t.edit(cell, formSmall)
	for len(s.words) < n {
		s.words = append(s.words, 0)
	}
	t.done(s)
	return s.words
}

func (t *Table) addToHistogram(cell []uint64, bounds []Value, v Value) {
	bucket, _ := slices.BinarySearchFunc(bounds, v, Value.Compare)
	t.buckets(cell, bucket+1)[bucket]++
}

func (t *Table) mergeHistogram(cell, counts []uint64) {
	into := t.buckets(cell, len(counts))
	for i, count := range counts {
		into[i] += count
	}
}

func appendHistogram(dst []byte, bounds []Value, counts []uint64) []byte {
	var total uint64
	dst = append(dst, '{')
	for i, bound := range bounds {
		if i < len(counts) {
			total += counts[i]
		}
		dst = bound.AppendJSON(append(dst, '"'))
		dst = append(strconv.AppendUint(append(dst, `":`...), total, 10), ',')
	}
	for _, count := range counts[min(len(bounds), len(counts)):] {
		total += count
	}
	return append(strconv.AppendUint(append(dst, `"+Inf":`...), total, 10), '}')
}

func appendStoredHistogram(dst []byte, counts []uint64) []byte {
	for _, count := range counts {
		dst = binary.AppendUvarint(dst, count)
	}
	return dst
}

func (t *Table) readHistogram(cell []uint64, in *reader) {
	for bucket := 0; in.More() && in.require(bucket <= MaxBounds); bucket++ {
		t.buckets(cell, bucket+1)[bucket] = in.upTo(maxCount)
	}
}
