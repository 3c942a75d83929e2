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
	columns []int
	inOrder bool // the parcel's values are today's
	// records and events are those of the run that is being unpacked.
	records        []event.Record
	events         []event.Event
	packed, values []aggregate.Value
}

// runEvents are unpacked at a time, so that they are placed while still in the cache.
const runEvents = 128

func newUnpacker(s *Source) *unpacker {
	return &unpacker{Source: s, fingerprints: fingerprints(s.spec)}
}

// DecodeBatch leaves the parcels as they are, since unpacking costs next to nothing.
func (u *unpacker) DecodeBatch(records []event.Record, _ int64, into *event.Batch) {
	into.Records = records
}

func (u *unpacker) take(router int, value []byte) (Taken, error) {
	parcel := wire.Reader{Data: value}
	version := parcel.Byte()
	markMs := int64(fixed(&parcel, binary.BigEndian))
	var err error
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
		return Taken{}, err
	}
	u.tracker.Observe(router, watermark.Event{TimeMs: watermark.None, MarkMs: markMs}, watermark.End)
	return Taken{Records: 1, Weight: 1 + len(parcel.Data)>>5}, nil
}

func fixed(r *wire.Reader, order binary.ByteOrder) uint64 {
	if b := r.Take(8); b != nil {
		return order.Uint64(b)
	}
	return 0
}

// placeEvents trusts Kafka's checksum: ErrParcel after some events ends the run without a commit.
func (u *unpacker) placeEvents(parcel wire.Reader) error {
	newestMs, err := u.unpack(parcel, u.target)
	if err == nil {
		u.SawTime(newestMs)
	}
	return err
}

// unpack passes on the records of a parcel in runs, and returns the time of the router's newest event.
func (u *unpacker) unpack(parcel wire.Reader, to placing) (newestMs int64, err error) {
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

	u.beginRun()
	for at := (place{}); parcel.More(); {
		// A record that may be late comes whole, with the very watermark that judges it. Like one of another partition, it begins a run.
		if parcel.Data[0] != tagNextRecord || len(u.events) >= runEvents || len(u.records) >= runEvents {
			u.endRun(to)
		}
		isWhole := u.readRecord(&parcel, &at)
		for parcel.More() && parcel.Data[0] == tagEvent {
			u.readEvent(&parcel, at.ownMs, sameID)
		}
		if parcel.Failed {
			break
		}
		if len(u.records) == 1 {
			u.run.from = at.from
			u.run.ownMs = at.ownMs
		}
		if isWhole {
			u.endRun(to)
		}
	}
	if parcel.Failed {
		return 0, ErrParcel
	}
	u.endRun(to)
	return newestMs, nil
}

func (u *unpacker) beginRun() {
	u.records = u.records[:0]
	u.events = u.events[:0]
	u.values = u.values[:0]
}

func (u *unpacker) endRun(to placing) {
	if len(u.events) > 0 {
		u.run.records = u.records
		u.run.events = u.events
		to.place(&u.run)
	}
	u.beginRun()
}

// readRecord moves at on to the next record, and adds that to the run.
func (u *unpacker) readRecord(parcel *wire.Reader, at *place) (isWhole bool) {
	tag := parcel.Byte()
	if tag == tagNextRecord && at.from != nil {
		at.offset += parcel.Varint()
		at.ownMs += parcel.Varint()
	} else {
		at.from = u.originOf(int64(parcel.Uvarint()), int64(parcel.Uvarint()))
		at.offset = int64(fixed(parcel, binary.LittleEndian))
		at.ownMs = int64(fixed(parcel, binary.LittleEndian))
		if at.from == nil || tag > tagWholeRecord {
			parcel.Failed = true
			return false
		}
	}
	u.records = append(u.records, event.Record{})
	r := &u.records[len(u.records)-1]
	r.Topic = at.from.Topic
	r.Partition = at.from.Partition
	r.Offset = at.offset
	if tag != tagWholeRecord {
		return false
	}
	r.TimestampMs = parcel.Varint()
	readContent(parcel, r)
	return true
}

// originOf returns a partition of the input, or nil if the job has no such topic.
func (u *unpacker) originOf(topic, partition int64) *origin {
	if topic < 0 || topic >= int64(len(u.spec.InputTopics)) {
		return nil
	}
	if from := u.byOrder[u.order(int(topic), int32(partition))]; from != nil {
		return from
	}
	return u.origin(u.spec.InputTopics[topic], int32(partition))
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
	e.Record = int32(len(u.records) - 1)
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
