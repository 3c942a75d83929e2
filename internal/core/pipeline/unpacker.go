package pipeline

import (
	"encoding/binary"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// unpacker admits the parcels of routers. A parcel is placed whole or not at
// all, so that a commit never falls in the middle of one.
type unpacker struct {
	*Source
	fingerprints []uint64
	// columns gives, for each of today's values, its place among the parcel's values, or -1.
	columns        []int
	inOrder        bool // the parcel's values are today's
	record         event.Record
	run            []unpacked
	events         []event.Event
	packed, values []aggregate.Value
}

// runEvents are unpacked at a time, so that their state is prefetched together.
const runEvents = 128

// unpacked is a record of a run.
type unpacked struct {
	place
	content   []byte
	eventsEnd int
}

func newUnpacker(s *Source) *unpacker {
	return &unpacker{Source: s, fingerprints: fingerprints(s.spec)}
}

// DecodeBatch leaves the parcels as they are, since unpacking costs next to nothing.
func (u *unpacker) DecodeBatch(records []event.Record, _ int64, into *event.Batch) {
	into.Records = records
}

func (u *unpacker) take(router int, b *event.Batch, goOn func(weight int) bool) (records int, err error) {
	for more := true; more && records < len(b.Records); records++ {
		parcel := wire.Reader{Data: b.Records[records].Value}
		version := parcel.Byte()
		markMs := int64(fixed(&parcel, binary.BigEndian))
		weight := 1 + len(parcel.Data)>>5
		switch {
		case parcel.Failed:
			err = ErrParcel
		case version == 1:
			err = u.placeRecords(parcel)
		case version == parcelVersion:
			err = u.placeEvents(parcel)
		default:
			err = ErrParcel
		}
		if err != nil {
			return records, err
		}
		u.tracker.Observe(router, watermark.Event{TimeMs: watermark.None, MarkMs: markMs}, watermark.End)
		more = goOn(weight)
	}
	return records, nil
}

func fixed(r *wire.Reader, order binary.ByteOrder) uint64 {
	if b := r.Take(8); b != nil {
		return order.Uint64(b)
	}
	return 0
}

// placeEvents trusts Kafka's checksum: ErrParcel after some events ends the run without a commit.
func (u *unpacker) placeEvents(parcel wire.Reader) error {
	newestMs, err := u.unpack(parcel, u.Place)
	if err == nil {
		u.SawTime(newestMs)
	}
	return err
}

// unpack passes on each record of a parcel, and returns the time of the router's newest event.
func (u *unpacker) unpack(parcel wire.Reader, visit func(*Arrival)) (newestMs int64, err error) {
	newestMs = int64(fixed(&parcel, binary.BigEndian))
	values := parcel.Uvarint()
	sameID := fixed(&parcel, binary.BigEndian) == u.fingerprints[0]
	var prints []uint64
	for ; values > 0 && !parcel.Failed; values-- {
		prints = append(prints, fixed(&parcel, binary.BigEndian))
	}
	u.columns, u.packed = u.columns[:0], slices.Grow(u.packed[:0], len(prints))[:len(prints)]
	for _, fingerprint := range u.fingerprints[1:] {
		u.columns = append(u.columns, slices.Index(prints, fingerprint))
	}

	u.inOrder = slices.Equal(prints, u.fingerprints[1:])

	for at := (place{}); parcel.More(); {
		u.run = u.run[:0]
		u.events = u.events[:0]
		u.values = u.values[:0]
		for parcel.More() && len(u.events) < runEvents && len(u.run) < runEvents {
			content := u.readRecord(&parcel, &at)
			for parcel.More() && parcel.Data[0] == tagEvent {
				u.readEvent(&parcel, at.ownMs, sameID)
			}
			u.run = append(u.run, unpacked{at, content, len(u.events)})
		}
		if !parcel.Failed {
			u.visitRun(visit)
		}
	}
	if parcel.Failed {
		return 0, ErrParcel
	}
	return newestMs, nil
}

// readRecord moves at on to the next record, and returns its timestamp and content if it has them.
func (u *unpacker) readRecord(parcel *wire.Reader, at *place) (content []byte) {
	tag := parcel.Byte()
	if tag == tagNextRecord && at.from != nil {
		at.offset += parcel.Varint()
		at.ownMs += parcel.Varint()
		return nil
	}
	if !u.readOrigin(int64(parcel.Uvarint()), int64(parcel.Uvarint())) || tag > tagWholeRecord {
		parcel.Failed = true
	}
	*at = place{u.arrival.from, int64(fixed(parcel, binary.LittleEndian)), int64(fixed(parcel, binary.LittleEndian))}
	if tag == tagWholeRecord {
		content = parcel.Data
		parcel.Varint()
		readContent(parcel, &u.record)
	}
	return content
}

func (u *unpacker) visitRun(visit func(*Arrival)) {
	u.expect(u.events)
	a := &u.arrival
	r := &u.record
	first := 0
	for i := range u.run {
		next := &u.run[i]
		if i == 0 || next.from != a.from || next.content != nil || u.run[i-1].content != nil {
			u.begin(next.from)
		}
		if next.content != nil {
			content := wire.Reader{Data: next.content}
			r.TimestampMs = content.Varint()
			readContent(&content, r)
		}
		r.Offset = next.offset
		a.OwnMs = next.ownMs
		a.Events = u.events[first:next.eventsEnd]
		first = next.eventsEnd
		visit(a)
	}
}

// readOrigin begins an arrival, and reports whether it comes from an input topic.
func (u *unpacker) readOrigin(topic, partition int64) bool {
	if topic < 0 || topic >= int64(len(u.spec.InputTopics)) {
		return false
	}
	from := u.byOrder[u.order(int(topic), int32(partition))]
	if from == nil {
		from = u.origin(u.spec.InputTopics[topic], int32(partition))
	}
	u.begin(from)
	return true
}

func (u *unpacker) begin(from *origin) {
	u.record = event.Record{Topic: from.Topic, Partition: from.Partition, Headers: u.record.Headers[:0]}
	u.arrival.from = from
	u.arrival.Record = &u.record
}

func readContent(parcel *wire.Reader, r *event.Record) {
	headers := parcel.Varint()
	r.Key, r.Value = parcel.Nullable(), parcel.Nullable()
	for ; headers > 0 && !parcel.Failed; headers-- {
		r.Headers = append(r.Headers, event.Header{Key: parcel.Sized(), Value: parcel.Nullable()})
	}
}

func (u *unpacker) readEvent(parcel *wire.Reader, ownMs int64, sameID bool) {
	parcel.Byte()
	u.events = append(u.events, event.Event{})
	e := &u.events[len(u.events)-1]
	e.Item = int32(parcel.Varint())
	e.TimeMs = ownMs + parcel.Varint()
	e.Key = parcel.Sized()
	id := parcel.Nullable()
	if sameID {
		e.ID = id
	}
	first := len(u.values)
	u.values = slices.Grow(u.values, len(u.columns))[:first+len(u.columns)]
	e.Values = u.values[first:]
	if u.inOrder {
		readValues(parcel, e.Values)
		return
	}
	readValues(parcel, u.packed)
	for i, column := range u.columns {
		e.Values[i] = aggregate.Unknown
		if column >= 0 {
			e.Values[i] = u.packed[column]
		}
	}
}

func readValues(parcel *wire.Reader, into []aggregate.Value) {
	data, ok := parcel.Data, true
	for i := 0; i < len(into) && ok; i++ {
		if i > 0 && len(data) > 0 && data[0] == sameValue {
			into[i], data = into[i-1], data[1:]
		} else {
			into[i], data, ok = aggregate.ReadValue(data)
		}
	}
	parcel.Data = data
	parcel.Failed = parcel.Failed || !ok
}
