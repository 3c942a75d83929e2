package complete

import (
	"encoding/binary"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Options describe how a job's input is read.
type Options struct {
	Spec *spec.Spec
	// Evidence is what each shard of the job has learnt of the input's framing.
	Evidence []map[string]uint16
	// Await, if set, calls try again for as long as it may do better, as it may once a schema has come.
	Await func(try func() error) error
	// MemoryBytes is for the stragglers, or 0 for no limit.
	MemoryBytes int64
	NowMs       int64
}

// batchRecords are decoded at a time, so that their events are placed while still in the cache.
const batchRecords = 256

// A Reader judges records as the live job does, and diverts none.
type Reader struct {
	*pipeline.Source
	options Options
	batch   event.Batch
}

// NewReader returns a reader with an input for each extent.
func NewReader(o Options, extents []Extent) (*Reader, error) {
	source, err := pipeline.NewSource(pipeline.Options{Spec: o.Spec.Offline(), Spill: func(pipeline.Output) {}})
	if err != nil {
		return nil, err
	}
	if decoder, ok := source.Decoder().(*event.Decoder); ok {
		for _, evidence := range o.Evidence {
			decoder.Evidence().Restore(evidence)
		}
	}
	for _, e := range extents {
		source.AddInput(e.Topic, e.Partition)
	}
	if o.Await == nil {
		o.Await = func(try func() error) error { return try() }
	}
	return &Reader{Source: source, options: o}, nil
}

// Read gives place each of some records that has an event with a time.
func (r *Reader) Read(input int, records []event.Record, place func(*pipeline.Arrival)) error {
	r.PlaceWith(place)
	return r.options.Await(func() error {
		for len(records) > 0 {
			r.Decoder().DecodeBatch(records[:min(len(records), batchRecords)], r.options.NowMs, &r.batch)
			taken, err := r.TakeAll(input, &r.batch)
			records = records[taken:]
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// An Event is one that a query can take.
type Event struct {
	windows.Event
	ID []byte
	// Input is the number of its extent.
	Input int
	// writtenMs is its record's Kafka timestamp, which stands for the order of arrival between partitions.
	writtenMs int64
}

// Set makes e one of the events of an arrival, whose bytes it borrows.
func (e *Event) Set(input int, a *pipeline.Arrival, of *event.Event) {
	e.Key = of.Key
	e.Values = of.Values
	e.Stamp = a.Stamp(of)
	e.OwnWatermarkMs = watermark.None
	e.ID = of.ID
	e.Input = input
	e.writtenMs = a.Record.TimestampMs
}

// append appends a form of the event that owns its bytes.
func (e *Event) append(b []byte) []byte {
	s := &e.Stamp
	b = binary.LittleEndian.AppendUint64(b, uint64(s.TimeMs))
	b = binary.LittleEndian.AppendUint64(b, uint64(e.writtenMs))
	b = wire.AppendVarints(b, s.Offset, int64(s.Partition), int64(s.Position), int64(len(e.Values)))
	b = wire.AppendNullable(wire.AppendSized(b, e.Key), e.ID)
	for _, v := range e.Values {
		b = aggregate.AppendValue(b, v)
	}
	return b
}

// read undoes append, and returns the bytes that follow. The event borrows from data, and its Values must be its own.
func (e *Event) read(input int, data []byte) (rest []byte) {
	const timesBytes = 16
	e.Input = input
	e.OwnWatermarkMs = watermark.None
	e.Stamp.TimeMs = int64(binary.LittleEndian.Uint64(data))
	e.writtenMs = int64(binary.LittleEndian.Uint64(data[8:]))
	in := wire.Reader{Data: data[timesBytes:]}
	e.Stamp.Offset = in.Varint()
	e.Stamp.Partition = int32(in.Varint())
	e.Stamp.Position = int32(in.Varint())
	values := int(in.Varint())
	e.Key = in.Sized()
	e.ID = in.Nullable()
	e.Values = slices.Grow(e.Values[:0], values)[:values]
	for i := range e.Values {
		e.Values[i], in.Data, _ = aggregate.ReadValue(in.Data)
	}
	return in.Data
}
