package reprocess

import (
	"slices"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// An index says which event times lie in each stretch of a log's partitions, so
// that a pass over a short time reads little of a long log.
type index struct {
	extents   []Extent
	stretches [][stretchCount]interval
	all       interval
	// seen counts the events that were offered, in the range or not.
	seen     int64
	complete bool
}

const stretchCount = 128

// An interval holds both of its ends.
type interval struct{ leastMs, greatestMs int64 }

var noTimes = interval{watermark.End, watermark.None}

func (t *interval) add(o interval) {
	t.leastMs = min(t.leastMs, o.leastMs)
	t.greatestMs = max(t.greatestMs, o.greatestMs)
}

func (t interval) meets(s windows.Span) bool { return t.leastMs < s.EndMs && t.greatestMs >= s.StartMs }

func newIndex(extents []Extent) *index {
	x := &index{extents: extents, stretches: make([][stretchCount]interval, len(extents)), all: noTimes}
	for i := range x.stretches {
		for j := range stretchCount {
			x.stretches[i][j] = noTimes
		}
	}
	return x
}

func stretchLength(e Extent) int64 { return (e.To-e.From)/stretchCount + 1 }

func (x *index) note(i int, offset int64, t interval) {
	e := x.extents[i]
	if !x.complete {
		x.stretches[i][(offset-e.From)/stretchLength(e)].add(t)
		x.all.add(t)
	}
}

// narrow returns the extents without their beginnings and ends that hold nothing of a span.
func (x *index) narrow(s windows.Span) []Extent {
	if !x.complete {
		return x.extents
	}
	narrowed := slices.Clone(x.extents)
	for i, e := range x.extents {
		var first, end int64
		for j := range int64(stretchCount) {
			if !x.stretches[i][j].meets(s) {
				continue
			}
			if end == 0 {
				first = j
			}
			end = j + 1
		}
		narrowed[i].From, narrowed[i].To = e.From+first*stretchLength(e), min(e.From+end*stretchLength(e), e.To)
	}
	return narrowed
}
