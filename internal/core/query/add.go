package query

import (
	"slices"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// A Run is some events to place, as columns of one length.
type Run struct {
	Events []windows.Event
	// IDs has what DEDUP_BY compares, or nil for an event that is never a duplicate.
	IDs [][]byte
	// Fates is filled in by Add.
	Fates []Fate
}

// NewRun returns an empty run with room for so many events.
func NewRun(events int) Run {
	return Run{make([]windows.Event, 0, events), make([][]byte, 0, events), make([]Fate, 0, events)}
}

// Resize sets the number of events, within the room that the run has.
func (r *Run) Resize(events int) {
	r.Events = r.Events[:events]
	r.IDs = r.IDs[:events]
	r.Fates = r.Fates[:events]
}

// Append adds an event, whose key and values the run borrows.
func (r *Run) Append(e *windows.Event, id []byte) {
	r.Events = append(r.Events, *e)
	r.IDs = append(r.IDs, id)
	r.Fates = append(r.Fates, Placed)
}

// Release empties the run, and lets go of the memory that the events point into, which may be that of a huge record.
func (r *Run) Release() {
	clear(r.Events)
	clear(r.IDs)
	r.Resize(0)
}

// Add places events in their order. It must not be called while an Advance is unfinished.
func (q *Query) Add(r Run) {
	if q.ids == nil {
		q.place(r.Events, r.Fates)
		return
	}
	q.ids.Prefetch(len(r.Events), func(i int) (key, id []byte) { return r.Events[i].Key, r.IDs[i] })
	placed := 0
	placeUpTo := func(end int) {
		q.place(r.Events[placed:end], r.Fates[placed:end])
		placed = end
	}
	for i, id := range r.IDs {
		if id == nil {
			continue
		}
		e := &r.Events[i]
		kept, duplicate := q.judgeID(e, id)
		if duplicate {
			placeUpTo(i)
			r.Fates[i] = Duplicate
			placed++
			continue
		}
		closesMs := q.levels[0].engine.ClosesAtMs(e.Stamp.TimeMs)
		endMs := closesMs - q.spec.Windows.LatenessMs
		// An event that is late for its own partition alone may still come again by another.
		if closesMs <= q.ids.WatermarkMs() {
			placeUpTo(i + 1)
			if r.Fates[i] == Late {
				endMs = watermark.None
			}
		}
		for _, id := range kept {
			q.ids.Remember(id, e.Stamp.TimeMs, endMs)
		}
	}
	placeUpTo(len(r.Events))
}

// AddOne is Add for a run of one event.
func (q *Query) AddOne(e *windows.Event, id []byte) Fate {
	one := &q.one
	one.events[0] = *e
	one.ids[0] = id
	q.Add(Run{one.events[:], one.ids[:], one.fates[:]})
	return one.fates[0]
}

// runOfOne is the memory of AddOne.
type runOfOne struct {
	events [1]windows.Event
	ids    [1][]byte
	fates  [1]Fate
}

func (q *Query) place(events []windows.Event, fates []Fate) {
	if q.ordering == nil {
		q.placeInWindows(events, fates)
		return
	}
	for i := range events {
		fates[i] = q.placeInOrder(&events[i])
	}
}

// placeInWindows lets the smallest size judge the events. No larger window closes before
// the smallest within it, so all sizes take the same events and add up.
func (q *Query) placeInWindows(events []windows.Event, fates []Fate) {
	smallest := q.levels[0]
	smallest.engine.AddAll(events, fates, smallest.emit)
	for len(q.levels) > 1 && len(events) > 0 {
		inTime := slices.Index(fates, Late)
		if inTime < 0 {
			inTime = len(events)
		}
		q.unheeded = slices.Grow(q.unheeded[:0], inTime)[:inTime]
		for _, l := range q.levels[1:] {
			l.engine.AddAll(events[:inTime], q.unheeded, l.emit)
		}
		next := min(inTime+1, len(events))
		events, fates = events[next:], fates[next:]
	}
}

// HorizonMs returns the watermark up to which Advance may be put off, as long as no event
// is behind the watermark. Such an event joins no window that has fired, so it cannot tell
// whether one has. It can tell whether its id has been forgotten.
func (q *Query) HorizonMs() int64 {
	if q.ids == nil {
		return watermark.End
	}
	watermarkMs := q.ids.WatermarkMs()
	if watermarkMs == watermark.None || watermarkMs == watermark.End {
		return watermarkMs + 1
	}
	// An id that is yet to come lasts at least until its event's window closes.
	return min(q.ids.DueMs(), q.levels[0].engine.ClosesAtMs(watermarkMs))
}
