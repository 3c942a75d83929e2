package series

import (
	"slices"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Place adds events to a job's windows of every size, none of which has fired. The events are only lent.
type Place func([]windows.Event, []windows.Placement)

// An outflow gathers what the step gives to the windows, which take many events faster than one.
type outflow struct {
	place      Place
	count      int
	events     [prefetchRun]windows.Event
	placements [prefetchRun]windows.Placement
	values     []aggregate.Value
}

// add copies the values. The key must stay as it is until the next flush.
func (o *outflow) add(key []byte, at aggregate.Stamp, values []aggregate.Value) {
	first := len(o.values)
	o.values = append(o.values, values...)
	e := &o.events[o.count]
	e.Key = key
	e.Stamp = at
	e.Values = o.values[first:]
	e.OwnWatermarkMs = watermark.None
	o.count++
	// A value's text lies in memory that the next event reuses.
	if o.count == len(o.events) || slices.ContainsFunc(values, hasText) {
		o.flush()
	}
}

func hasText(v aggregate.Value) bool {
	text, _ := v.Text()
	return text != ""
}

func (o *outflow) flush() {
	if o.count == 0 {
		return
	}
	o.place(o.events[:o.count], o.placements[:o.count])
	// Keys and texts would keep their whole bucket in memory.
	clear(o.events[:o.count])
	clear(o.values)
	o.count = 0
	o.values = o.values[:0]
}
