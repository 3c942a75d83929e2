package pipeline

import (
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/wire"
)

// placeRecords places a parcel of format 1, which holds input records whole.
// All are decoded first, since any of them may have to wait for its schema.
func (u *unpacker) placeRecords(parcel wire.Reader) error {
	var arrivals []Arrival
	for parcel.More() {
		if !u.readOrigin(parcel.Varint(), parcel.Varint()) {
			return ErrParcel
		}
		r := u.record
		r.Offset, r.Headers = parcel.Varint(), nil
		timeMs := parcel.Varint()
		r.TimestampMs = timeMs + parcel.Varint()
		ownMs := timeMs - parcel.Varint()
		readContent(&parcel, &r)
		if parcel.Failed {
			return ErrParcel
		}

		// The router's time stands in for the clock, which it read for us.
		var b event.Batch
		u.decoder.DecodeBatch([]event.Record{r}, timeMs, &b)
		if b.Blocked != nil {
			return b.Blocked
		}
		arrivals = append(arrivals, Arrival{Record: &b.Records[0], Events: b.Events, OwnMs: ownMs, from: u.arrival.from})
	}
	for _, a := range arrivals {
		u.Place(&a)
		// Settings may have changed while the parcel waited.
		for i := range a.Events {
			u.countUnplaced(a.from, &a.Events[i])
		}
		if slices.ContainsFunc(a.Events, func(e event.Event) bool { return e.Kind == event.Bad }) {
			u.divertInvalid(a.Record, a.Events)
		}
	}
	return nil
}
