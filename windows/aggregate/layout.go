package aggregate

import "math"

// A Layout says where each aggregate lies in a row. It never changes, so any
// number of tables and goroutines can share it.
type Layout struct {
	columns []column
	valued  []column // the columns that take a value
	timed   []column // Earliest and Latest
	ranked  []int    // the numbers of the MaxBy and MinBy columns
	sets    []int    // the numbers of the DistinctExact columns
	heads   []int    // the words of a row that can refer to a slot
	stride  int      // words in a row
	growing bool
	// sketched is set if some column is a Distinct or a Quantile.
	sketched bool
	// bounds has those of each Histogram, by the offset of its cell.
	bounds map[int][]Value
}

type column struct {
	kind   Kind
	offset int
	// billionths is a quantile as an integer, in which ranks come out exact.
	billionths uint64
}

// A cell is the words of one column in one row. All zeros is empty, and the top
// bit of the first word is the unknown flag.
//
//	Count, CountValues  count
//	Sum                 total
//	Avg                 total, count
//	Stddev              total, count, total of squares
//	Min, Max            head, coef
//	First, Last         head, coef, time, partition and position, offset
//	MaxBy, MinBy        as First; head and coef of the rank
//	Distinct            head
//	DistinctExact       head
//	Collect, CollectSet head
//	Histogram           head
//	Quantile            head, least, greatest
//	Earliest, Latest    head, time
//
// A total is a head and the low and high words of its coefficient.
const (
	totalWords = 3
	countAt    = totalWords
	squaresAt  = countAt + 1
	stampAt    = 2
	rankAt     = 5
)

var cellWords = [...]int{
	Count: 1, CountValues: 1, Sum: totalWords, Avg: countAt + 1, Stddev: squaresAt + totalWords,
	Min: 2, Max: 2, First: 5, Last: 5, Distinct: 1, Quantile: 3, Earliest: 2, Latest: 2,
	MaxBy: rankAt + 2, MinBy: rankAt + 2, Collect: 1, DistinctExact: 1, CollectSet: 1, Histogram: 1,
}

// NewLayout lays out one column for each spec. It panics if Earliest or Latest
// comes before a kind that takes a value, or if a Histogram has no proper bounds.
func NewLayout(specs []Spec) *Layout {
	l := &Layout{columns: make([]column, len(specs)), bounds: map[int][]Value{}}
	valued := 0
	for i, spec := range specs {
		l.columns[i] = column{kind: spec.Kind, offset: l.stride, billionths: uint64(math.Round(min(max(spec.Quantile, 0), 1) * 1e9))}
		if want := spec.Kind.Want(); want == WantNumber || want == WantAny {
			l.heads = append(l.heads, l.stride)
		}
		switch spec.Kind {
		case Stddev:
			l.heads = append(l.heads, l.stride+squaresAt)
		case MaxBy, MinBy:
			l.heads = append(l.heads, l.stride+rankAt)
			l.ranked = append(l.ranked, i)
		case DistinctExact:
			l.growing = true
			l.sets = append(l.sets, i)
		case Collect, CollectSet:
			l.growing = true
		case Distinct, Quantile:
			l.sketched = true
		case Histogram:
			l.bounds[l.stride] = parseBounds(spec.Bounds)
		}
		if spec.Kind != Earliest && spec.Kind != Latest {
			if valued != i {
				panic("aggregate: Earliest and Latest must come last in a layout")
			}
			valued++
		}
		l.stride += cellWords[spec.Kind]
	}
	l.valued = l.columns[:valued]
	l.timed = l.columns[valued:]
	l.stride = max(l.stride, 1) // A free row links to the next.
	return l
}

// Growing reports whether [Table.SaveRow] can write much less than a whole row.
func (l *Layout) Growing() bool { return l.growing }

// RowBytes is the heap of a row without its text, lists and sketches.
func (l *Layout) RowBytes() int64 { return 8 * int64(l.stride) }
