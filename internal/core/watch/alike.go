package watch

import (
	"math/bits"

	"github.com/tidemark-stream/tidemark/internal/core/event"
)

// SeeAll is See for some events of an input, given with the records that they refer to.
// Events that lack just what the one before them lacked are only counted, and that at once.
func (w *Watch) SeeAll(input int, records []event.Record, events []event.Event) {
	in := w.inputs[input]
	for len(events) > 0 {
		c := passed
		if events[0].Kind == event.Filtered {
			c = timed
		}
		alike := w.countAlike(in, c, events)
		if alike == 0 {
			w.See(input, &records[events[0].Record], &events[0])
			events = events[1:]
			continue
		}
		in.events[c] += int64(alike)
		in.topic.events[c] += int64(alike)
		in.stampedMs = records[events[alike-1].Record].TimestampMs
		for lacks := in.lacks & w.asked[c]; lacks != 0; lacks &= lacks - 1 {
			w.seeMissing(in, bits.TrailingZeros64(lacks), int64(alike))
		}
		events = events[alike:]
	}
}

// countAlike counts the first events of a class, up to one that has something new or is due to be listed.
func (w *Watch) countAlike(in *input, c class, events []event.Event) (alike int) {
	t := in.topic
	asked := w.asked[c]
	lacks := in.lacks & asked
	kind := events[0].Kind
	if kind > event.Filtered || t.unlisted&asked != 0 {
		return 0
	}
	most := min(int64(len(events)), listEvery-1-t.events[c]%listEvery)
	for left := lacks; left != 0; left &= left - 1 {
		f := &t.fields[bits.TrailingZeros64(left)]
		if f.relist {
			return 0
		}
		most = min(most, nextDue(f.missing)-f.missing-1)
	}
	for i := range events[:most] {
		if e := &events[i]; e.Kind != kind || e.Missing&asked != lacks || e.Hints&^event.Parsed != 0 {
			return i
		}
	}
	return int(most)
}

// nextDue returns the least count after n for which due holds.
func nextDue(n int64) int64 {
	return min(int64(1)<<bits.Len64(uint64(n)), (n/listEvery+1)*listEvery)
}
