package complete

import (
	"slices"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// An Index says which times lie in each stretch of a log's partitions, so that a read for a short time takes little of a long log.
type Index struct {
	// All holds every time that has been noted.
	All       Interval
	extents   []Extent
	stretches [][]Interval
}

// indexStretches is how many stretches the partitions share, though each has at least leastStretches.
const indexStretches, leastStretches = 16 << 10, 128

// An Interval holds both of its ends.
type Interval struct{ LeastMs, GreatestMs int64 }

var noTimes = Interval{watermark.End, watermark.None}

func (t *Interval) add(other Interval) {
	t.LeastMs = min(t.LeastMs, other.LeastMs)
	t.GreatestMs = max(t.GreatestMs, other.GreatestMs)
}

func (t Interval) meets(s windows.Span) bool { return t.LeastMs < s.EndMs && t.GreatestMs >= s.StartMs }

// NewIndex returns an index in which nothing is noted.
func NewIndex(extents []Extent) *Index {
	x := &Index{extents: extents, All: noTimes}
	for range extents {
		x.stretches = append(x.stretches, slices.Repeat([]Interval{noTimes}, max(indexStretches/len(extents), leastStretches)))
	}
	return x
}

func (x *Index) stretchLength(i int) int64 {
	return (x.extents[i].To-x.extents[i].From)/int64(len(x.stretches[i])) + 1
}

// Note says that a record of an extent concerns some times.
func (x *Index) Note(extent int, offset int64, t Interval) {
	x.stretches[extent][(offset-x.extents[extent].From)/x.stretchLength(extent)].add(t)
	x.All.add(t)
}

// Narrow returns the extents without their beginnings and ends that hold nothing of a span.
func (x *Index) Narrow(s windows.Span) []Extent {
	narrowed := slices.Clone(x.extents)
	for i, e := range x.extents {
		var first, end int64
		for j, stretch := range x.stretches[i] {
			if !stretch.meets(s) {
				continue
			}
			if end == 0 {
				first = int64(j)
			}
			end = int64(j) + 1
		}
		narrowed[i].From = e.From + first*x.stretchLength(i)
		narrowed[i].To = min(e.From+end*x.stretchLength(i), e.To)
	}
	return narrowed
}
