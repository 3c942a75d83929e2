package aggregate

import (
	"math/bits"
	"unsafe"
)

// This file is the common path: counts, and the sum, least, greatest and mean of
// numbers at the usual scale. Each function takes a row from the cell of its first
// column on, and returns how many columns it did before one that needs the general
// code. They make no calls and load no offsets, so their loops stay in registers.

// wordAt is &row[offset], for an offset within the row's layout.
func wordAt(row []uint64, offset int) *uint64 {
	return (*uint64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(row)), 8*offset))
}

func addUsual(row []uint64, columns []column, values []Value) int {
	columns = columns[:len(values)]
	at := 0
	for i := range values {
		kind := columns[i].kind
		v := &values[i]
		first := wordAt(row, at)
		switch {
		case v.head == formAbsent:
			at += cellWords[kind]
		case kind <= CountValues:
			*first = (*first + 1) | uint64(v.head&unknown)
			at++
		case v.head != usual || kind > Avg || head(*first) != usual && *first != 0:
			return i
		case kind == Min || kind == Max:
			keepExtreme(kind, first, wordAt(row, at+1), v.coef)
			at += 2
		default:
			*first = uint64(usual)
			addTo(wordAt(row, at+1), wordAt(row, at+2), widen(v.coef))
			at += totalWords
			if kind == Avg {
				*wordAt(row, at)++
				at++
			}
		}
	}
	return len(values)
}

func mergeUsual(into, row []uint64, columns []column) int {
	at := 0
	for i := range columns {
		kind := columns[i].kind
		first := wordAt(into, at)
		switch a, b := *first, *wordAt(row, at); {
		case b == 0:
			at += cellWords[kind]
		case kind <= CountValues:
			*first = (a+b)&^uint64(unknown) | (a|b)&uint64(unknown)
			at++
		case head(b) != usual || kind > Avg || a != b && a != 0:
			return i
		case kind == Min || kind == Max:
			keepExtreme(kind, first, wordAt(into, at+1), int64(*wordAt(row, at+1)))
			at += 2
		case !isRoomy(*wordAt(into, at+2)) || !isRoomy(*wordAt(row, at+2)):
			return i
		default:
			*first = b
			addTo(wordAt(into, at+1), wordAt(into, at+2), wide{*wordAt(row, at+1), *wordAt(row, at+2)})
			at += totalWords
			if kind == Avg {
				*wordAt(into, at) += *wordAt(row, at)
				at++
			}
		}
	}
	return len(columns)
}

func keepExtreme(kind Kind, first, kept *uint64, coef int64) {
	switch {
	case *first == 0:
		*first, *kept = uint64(usual), uint64(coef)
	case kind == Min:
		*kept = uint64(min(int64(*kept), coef))
	default:
		*kept = uint64(max(int64(*kept), coef))
	}
}

func addTo(lo, hi *uint64, term wide) {
	sum, carry := bits.Add64(*lo, term.lo, 0)
	*lo, *hi = sum, *hi+term.hi+carry
}
