package pipeline

import (
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/wire"
)

// placeRecords places a parcel of format 1, which holds input records whole.
// All are decoded first, since any of them may have to wait for its schema.
func (u *unpacker) placeRecords(parcel wire.Reader) error {
	var runs []run
	for parcel.More() {
		from := u.originOf(parcel.Varint(), parcel.Varint())
		if from == nil {
			return ErrParcel
		}
		r := event.Record{Topic: from.Topic, Partition: from.Partition, Offset: parcel.Varint()}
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
		runs = append(runs, run{records: b.Records, events: b.Events, from: from, ownMs: ownMs})
	}
	for _, r := range runs {
		u.target.place(&r)
		// Settings may have changed while the parcel waited.
		for i := range r.events {
			u.countUnplaced(r.from, &r.events[i])
		}
		u.divertInvalid(&r)
	}
	return nil
}
