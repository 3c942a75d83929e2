package event

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A batch takes no further record once it has this many events, or bytes of keys and values.
const (
	maxBatchEvents = 1 << 16
	maxBatchBytes  = 4 << 20
)

// Batch is some consecutive records of one partition, decoded. Its events stay valid
// until the batch is filled again or the records' bytes are reused, whatever
// else their decoder reads meanwhile.
type Batch struct {
	// Records are the first of those given: all, unless Blocked is set or the batch is full.
	Records []Record
	// Events are in the order of their records, each of which has at least one.
	Events []Event
	// Blocked is why the next record cannot be judged yet, such as a schema that is on its way.
	Blocked error
	// ReadAtMs is the wall time of reading.
	ReadAtMs int64

	// text and values are what the events have that is not in the records. When
	// either grows, earlier events keep the array that it had.
	text   []byte
	values []aggregate.Value
	// earlierBytes counts the texts and values in arrays that were filled before these two, and the digits of long numbers.
	earlierBytes int
}

// EventsFrom returns the events of the records from one on.
func (b *Batch) EventsFrom(record int) []Event {
	if len(b.Events) == len(b.Records) {
		return b.Events[record:]
	}
	first, _ := slices.BinarySearchFunc(b.Events, int32(record), func(e Event, record int32) int { return cmp.Compare(e.Record, record) })
	return b.Events[first:]
}

// OfFirstRecord returns those of some events that the first one's record gave.
func OfFirstRecord(events []Event) []Event {
	n := 1
	for n < len(events) && events[n].Record == events[0].Record {
		n++
	}
	return events[:n]
}

// takeValues returns room for n values. Where it begins another array, the old one is not copied, since events keep it.
func (b *Batch) takeValues(n int) []aggregate.Value {
	if len(b.values)+n > cap(b.values) {
		b.earlierBytes += len(b.values) * valueSize
		b.values = make([]aggregate.Value, 0, max(n, min(2*cap(b.values), maxBatchBytes/valueSize)))
	}
	first := len(b.values)
	b.values = b.values[:first+n]
	return b.values[first : first+n : first+n]
}

// renewText begins another array for a large arena that is nearly full.
func (d *Decoder) renewText() {
	const largeBytes, marginBytes = 1 << 20, 64 << 10
	if text := d.arena.Bytes; cap(text) >= largeBytes && cap(text)-len(text) < marginBytes {
		d.batch.earlierBytes += len(text)
		d.arena.Bytes = make([]byte, 0, largeBytes)
	}
}

// emptied keeps a buffer for the next batch, unless one huge record made it large.
func emptied[T any](buffer []T, most int) []T {
	if cap(buffer) > 2*most {
		return nil
	}
	return buffer[:0]
}

// Shrink lets go of the events of a large record once they have been taken, since the next batch may be long in coming.
func (b *Batch) Shrink() {
	if cap(b.Events) > manyElements || b.earlierBytes+len(b.text) > 2*maxBatchBytes {
		// Whoever took them may still point at the array, which must not keep their values too.
		clear(b.Events[:cap(b.Events)])
		*b = Batch{}
	}
}

const valueSize = int(unsafe.Sizeof(aggregate.Value{}))

// DecodeBatch fills a batch from records that were read at the wall time nowMs.
func (d *Decoder) DecodeBatch(records []Record, nowMs int64, into *Batch) {
	into.Records = nil
	into.Events = emptied(into.Events, maxBatchEvents)
	into.Blocked = nil
	into.ReadAtMs = nowMs
	into.earlierBytes = 0
	into.text, into.values = emptied(into.text, maxBatchBytes), emptied(into.values, maxBatchBytes/valueSize)
	records, into.Blocked = d.tablesReady(records)
	d.batch, d.arena.Bytes = into, into.text
	var s stretch
	for d.place = 0; d.place < len(records) && len(into.Events) < maxBatchEvents && d.heldBytes() < maxBatchBytes; d.place++ {
		row := d.place % field.MaxRows
		if row == 0 {
			s = d.readStretch(records[d.place:])
		}
		first := len(into.Events)
		if added := s.added.RunFrom(row); added > 0 {
			into.Events = into.Events[:first+added]
			d.place += added - 1
			continue
		}
		bad, wait := d.readRecord(&records[d.place], s.filled&field.Row(row) != 0)
		if bad == nil && wait == nil {
			continue
		}
		into.Events = into.Events[:first]
		into.Blocked = wait
		if wait != nil {
			break
		}
		d.add(Bad, -1).Invalid = bad
	}
	into.Records = records[:d.place]
	into.text = d.arena.Bytes
	d.batch, d.arena.Bytes = nil, nil
}

func (d *Decoder) heldBytes() int {
	return d.batch.earlierBytes + len(d.arena.Bytes) + len(d.batch.values)*valueSize
}

// add appends an event of the record at hand. It is valid until the next one is added.
func (d *Decoder) add(kind Kind, item int32) *Event {
	b, n := d.batch, len(d.batch.Events)
	if n == cap(b.Events) {
		b.Events = slices.Grow(b.Events, 1)
	}
	b.Events = b.Events[:n+1]
	e := &b.Events[n]
	*e = Event{}
	e.Kind = kind
	e.Record = int32(d.place)
	e.Item = item
	e.TimeMs = watermark.None
	e.MarkMs = watermark.None
	return e
}

// own returns a text of the record at hand that lasts as long as the batch.
func (d *Decoder) own(text []byte) []byte {
	if d.borrowed {
		return d.arena.Keep(append(d.arena.Bytes, text...))
	}
	return text
}
