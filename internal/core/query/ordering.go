package query

import (
	"math"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/query/series"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// ordering joins the step of package series to a query's windows.
type ordering struct {
	*series.Step
	// arriving is the event at hand without the values that need order.
	arriving [1]windows.Event
	fate     [1]Fate
	// firingEarly is set while early results have paused.
	firingEarly bool

	// A gauge gives results to windows without events. count is then the place of
	// the aggregate that tells, and otherwise -1. gauges lists those of the job's own.
	count  int
	gauges []int
	// layout is for the row that a read makes.
	layout *aggregate.Layout
}

func newOrdering(q *Query) (*ordering, error) {
	step, err := series.New(q.spec, q.placeInWindows)
	o := &ordering{Step: step, count: -1, layout: aggregate.NewLayout(q.spec.Windows.Aggregates)}
	for i, value := range q.spec.Event.Values {
		if !value.Series.Holds() {
			continue
		}
		o.count = slices.Index(q.spec.Columns, "count")
		if !value.Kept {
			o.gauges = append(o.gauges, i)
		}
	}
	return o, err
}

// placeInOrder queues an event. Whatever needs no order goes to its windows at
// once, so that a job can lose its series and keep all the rest.
func (q *Query) placeInOrder(e *windows.Event) Fate {
	o := q.ordering
	late := q.isLateForSeries(e)
	// Series that are only kept up do without a late event, as they would have, but have no say in its fate.
	if late && !q.spec.Query.SeriesAreKept {
		return Late
	}
	unordered := o.Add(e, late)
	// A session must not end while an event that prolongs it waits.
	if unordered == nil && q.spec.Windows.Kind != windows.Session {
		return Placed
	}
	o.arriving[0] = *e
	o.arriving[0].Values = unordered
	q.placeInWindows(o.arriving[:], o.fate[:])
	return o.fate[0]
}

func (q *Query) isLateForSeries(e *windows.Event) bool {
	lateForItsPartition := q.spec.Windows.PerPartition && e.Stamp.TimeMs < e.OwnWatermarkMs
	return q.ordering.IsLate(e.Stamp.TimeMs) || lateForItsPartition
}

// advanceInOrder takes turns between the step and the windows, which fire as far as the step has filled them.
func (q *Query) advanceInOrder(watermarkMs, newestMs int64) (done bool) {
	o := q.ordering
	o.Begin()
	for !o.Reached(watermarkMs) {
		if o.holdsValues() && !q.fire(o.ReadyMs(), newestMs) {
			return false
		}
		more := o.Advance(watermarkMs, newestMs)
		q.Counts.Unevaluated += o.Faults
		o.Faults = 0
		if !more {
			return false
		}
	}
	if watermarkMs == watermark.End {
		o.Conclude()
	}
	return q.fire(watermarkMs, newestMs)
}

// holdsValues reports whether the job has a gauge, which may fill any number of windows in one advance.
func (o *ordering) holdsValues() bool { return o.count >= 0 }

// readyForEarly brings the gauges up to the watermark, once for each round of early results.
func (o *ordering) readyForEarly() bool {
	if !o.firingEarly {
		o.Begin()
		o.firingEarly = o.CatchUp()
	}
	return o.firingEarly
}

// nextWindow returns the first window of a level that the step may still fill.
func (o *ordering) nextWindow(l *level) (window windows.Span, ok bool) {
	ms, ok := o.NextMs()
	if !ok {
		return window, false
	}
	window = l.engine.WindowAfter(ms)
	return window, window.EndMs != watermark.End
}

// hasEvents tells a window with events from one in which values only hold. o may be nil.
func (o *ordering) hasEvents(r *windows.Result) bool {
	if o == nil || !o.holdsValues() {
		return true
	}
	count, _ := r.Table.Result(r.Row, o.count, nil)
	return count != aggregate.Decimal(0, 0)
}

// shows reports whether a window has a result. One in which only a removed aggregate holds a value has none.
func (o *ordering) shows(r *windows.Result) bool {
	if o.hasEvents(r) {
		return true
	}
	return slices.ContainsFunc(o.gauges, func(i int) bool { return !r.Table.IsEmpty(r.Row, i) })
}

// holdsIn reports whether a key has a result in a window without having an event in it. o may be nil.
func (o *ordering) holdsIn(l *level, key []byte, endMs int64) bool {
	if o == nil || !o.holdsValues() {
		return false
	}
	window, finding := l.engine.Read(key, endMs-1, math.MaxInt64)
	return finding == windows.Found && o.shows(&window)
}

// addHeld gives a window that is read what its gauges have held up to the watermark, in a row of its own.
func (o *ordering) addHeld(window *windows.Result, finding windows.Finding, limits ReadLimits) windows.Finding {
	const bytesPerSeries = 100
	copied := false
	span := windows.Span{StartMs: window.StartMs, EndMs: window.EndMs}
	tooLarge := window.Table.Weigh(window.Row).HeldBytes > limits.MergeBytes
	whole := o.Held(window.Key, span, int(limits.MergeBytes/bytesPerSeries), func(values []aggregate.Value) {
		finding = windows.Found
		if tooLarge {
			finding = windows.TooLarge
			return
		}
		if !copied {
			table := aggregate.NewTable(o.layout)
			row := table.New()
			table.Merge(row, window.Table, window.Row)
			window.Table, window.Row = table, row
			copied = true
		}
		window.Table.Add(window.Row, aggregate.Stamp{Behind: true}, values)
	})
	if !whole {
		return windows.TooLarge
	}
	return finding
}
