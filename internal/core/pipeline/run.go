package pipeline

import (
	"math"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A run is the unit of work: records of one partition that are all placed before any
// of them moves a watermark. It is cut so that this gives the answers of a watermark
// after each record. Any record can be a run by itself.
type run struct {
	// records are those that the events refer to by their number. There may be others among them.
	records []event.Record
	events  []event.Event
	from    *origin
	// ownMs is the watermark of the partition before the run.
	ownMs    int64
	readAtMs int64
}

// Limit is where a caller wants a run to end. The record that reaches it is the last.
type Limit struct {
	Records int
	// Weight is a measure of work, in which a small event counts 1.
	Weight int
	// TimeMs is an event time. A record with a later event is the last.
	TimeMs int64
}

// NoLimit lets a run be as long as it can.
var NoLimit = Limit{Records: math.MaxInt, Weight: math.MaxInt, TimeMs: watermark.End}

// Taken is how much a run had.
type Taken struct{ Records, Weight int }

// cut returns the events of the longest run from a record on.
//
// Records can share a run while no event is behind the watermark that those before it
// would have brought about. Then none is late and none joins a window that has fired,
// so none can tell that the watermark has yet to move.
func (s *Source) cut(input int, b *event.Batch, from int, limit Limit) (_ []event.Event, taken Taken) {
	events := b.EventsFrom(from)
	outlook, foreseeable := s.tracker.Outlook(input)
	horizonMs := s.target.HorizonMs()
	perPartition := s.spec.Windows.PerPartition
	// An event at the very watermark touches a session that has just fired.
	marginMs := int64(0)
	if s.spec.Windows.Kind == windows.Session {
		marginMs = 1
	}
	// No event so far is later than greatestMs, and one before punctualMs may be behind a watermark.
	greatestMs := watermark.None
	punctualMs := watermark.None
	// hasRisen is set while punctualMs lags behind greatestMs.
	hasRisen := true
	// The record at hand begins with the event numbered first. isLast is set if the run must end with it.
	first := 0
	isLast := !foreseeable
	for i := range events {
		e := &events[i]
		if i > 0 && e.Record != events[first].Record {
			if isLast || taken.Records >= limit.Records || taken.Weight >= limit.Weight {
				return events[:i], taken
			}
			first = i
		}
		if i == first {
			if hasRisen {
				hasRisen = false
				mergedMs := outlook.MergedMs(greatestMs)
				if i > 0 && (mergedMs >= horizonMs || greatestMs > limit.TimeMs) {
					return events[:i], taken
				}
				punctualMs = mergedMs + marginMs
				if perPartition {
					punctualMs = max(mergedMs, outlook.OwnMs(greatestMs)) + marginMs
				}
			}
			taken.Records++
			taken.Weight += 1 + len(b.Records[e.Record].Value)>>8
		} else {
			taken.Weight++
		}
		if e.Kind == event.Data && e.TimeMs < punctualMs {
			if first > 0 {
				taken.Records--
				return events[:first], taken
			}
			isLast = true
		}
		// A mark may move the watermark anywhere, and an invalid record fills the outbox.
		isLast = isLast || e.MarkMs != watermark.None || e.Kind == event.Bad
		if e.TimeMs > greatestMs {
			greatestMs = e.TimeMs
			hasRisen = true
		}
	}
	return events, taken
}

// An Arrival is one record of a run.
type Arrival struct {
	// Record is whole wherever one of its events might be late.
	Record *event.Record
	Events []event.Event
	// OwnMs is the watermark of the record's partition before the run, and LimitMs
	// the time up to which its events will count for that watermark.
	OwnMs, LimitMs int64

	from *origin
}

// Stamp places one of the arrival's events in time and in the log.
func (a *Arrival) Stamp(e *event.Event) aggregate.Stamp {
	return aggregate.Stamp{TimeMs: e.TimeMs, Partition: a.from.order, Offset: a.Record.Offset, Position: max(e.Item, 0)}
}

// eachArrival lends visit each record of a run that has an event with a time.
func (s *Source) eachArrival(r *run, visit func(*Arrival)) {
	a := &s.arrival
	a.from = r.from
	a.OwnMs = r.ownMs
	for rest := r.events; len(rest) > 0; rest = rest[len(a.Events):] {
		a.Events = event.OfFirstRecord(rest)
		a.Record = &r.records[rest[0].Record]
		a.LimitMs = s.limitMs(a.Record, r.readAtMs)
		if hasTime(a.Events) {
			visit(a)
		}
	}
}

func hasTime(events []event.Event) bool {
	for i := range events {
		if events[i].Kind <= event.Filtered {
			return true
		}
	}
	return false
}
