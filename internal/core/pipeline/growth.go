package pipeline

import (
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows"
)

// WouldGrow reports whether taking a batch's record, which is the next of its input, would add state.
// It is for a pipeline that has windows.
func (p *Pipeline) WouldGrow(input int, b *event.Batch, record int) bool {
	if p.parcels != nil {
		return p.parcels.anyArrival(b.Records[record].Value, p.arrivalWouldGrow)
	}
	events := event.OfFirstRecord(b.EventsFrom(record))
	if p.spec.Event.TimeField == event.Clock {
		events = slices.Clone(events)
		for i := range events {
			events[i].TimeMs = p.steadied(input, events[i].TimeMs)
		}
	}
	return p.arrivalWouldGrow(&Arrival{Record: &b.Records[record], Events: events, OwnMs: p.tracker.Own(input), from: p.inputs[input]})
}

func (p *Pipeline) arrivalWouldGrow(a *Arrival) bool {
	for i := range a.Events {
		e := &a.Events[i]
		placed := windows.Event{Key: e.Key, Values: e.Values, OwnWatermarkMs: a.OwnMs, Stamp: a.Stamp(e)}
		if e.Kind == event.Data && p.Query.WouldGrow(&placed, e.ID) {
			return true
		}
	}
	return false
}

// anyArrival reports whether something holds for some record of a parcel, and places none.
// It says so of a parcel in another format.
func (u *unpacker) anyArrival(value []byte, holds func(*Arrival) bool) (found bool) {
	parcel := wire.Reader{Data: value}
	if parcel.Byte() != parcelVersion {
		return true
	}
	const watermarkBytes = 8
	parcel.Take(watermarkBytes)
	_, err := u.unpack(parcel, visitor{u.Source, func(a *Arrival) { found = found || holds(a) }})
	return found || err != nil
}
