package pipeline

import (
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/watch"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// An Arrival is the events of one record, before any of them has moved a watermark.
type Arrival struct {
	// Record is whole wherever one of its events might be late.
	Record *event.Record
	Events []event.Event
	// OwnMs is the watermark of the record's partition, and LimitMs the time up
	// to which its events will count for that watermark.
	OwnMs, LimitMs int64

	from *origin
}

// Stamp places one of the arrival's events in time and in the log.
func (a *Arrival) Stamp(e *event.Event) aggregate.Stamp {
	return aggregate.Stamp{TimeMs: e.TimeMs, Partition: a.from.order, Offset: a.Record.Offset, Position: max(e.Item, 0)}
}

// A Decoder fills batches for a source.
type Decoder interface {
	DecodeBatch(records []event.Record, nowMs int64, into *event.Batch)
}

// Source admits the records of some inputs, and merges their watermarks.
type Source struct {
	// Place gets each record that has an event with a time. The arrival is only lent.
	Place func(*Arrival)

	outlet
	// expect is told of the events that are unpacked from a parcel, before they are placed.
	expect  func([]event.Event)
	tracker *watermark.Tracker
	decoder *event.Decoder
	watch   *watch.Watch
	// parcels is set where the inputs are routers, not partitions of the input.
	parcels  *unpacker
	inputs   []*origin
	newestMs int64
	arrival  Arrival
	one      [1]event.Record
	batch    event.Batch
}

// NewSource returns a source of input records, without inputs.
func NewSource(o Options) (*Source, error) {
	decoder, err := event.NewDecoder(o.Spec.Event)
	if err != nil {
		return nil, err
	}
	return &Source{
		outlet: newOutlet(o), decoder: decoder, newestMs: watermark.None,
		tracker: watermark.NewTracker(trackerConfig(o.Spec.Watermark)),
		watch:   watch.New(o.Spec.Event.Wanted(), len(o.Spec.InputTopics), decoder.Inspect),
	}, nil
}

func newParcelSource(o Options) (*Source, error) {
	s, err := NewSource(o)
	if err != nil {
		return nil, err
	}
	// Routers state their watermark, and have dealt with idleness.
	s.tracker = watermark.NewTracker(watermark.Config{NewGenerator: watermark.Punctuated, MaxDriftMs: millis(o.Spec.Watermark.MaxDrift)})
	s.parcels = newUnpacker(s)
	return s, nil
}

func millis(d time.Duration) int64 { return max(d.Milliseconds(), 0) }

func trackerConfig(w spec.Watermark) watermark.Config {
	c := watermark.Config{
		BoundMs: millis(w.Bound), Periodic: w.Interval > 0, IdleTimeoutMs: millis(w.IdleTimeout),
		IdleAdvance: w.IdleAdvance, MaxHoldMs: millis(w.MaxHold), MaxDriftMs: millis(w.MaxDrift),
	}
	switch {
	case w.NewGenerator != nil:
		c.NewGenerator = w.NewGenerator
	case w.Kind == spec.Percentile:
		c.NewGenerator = func() watermark.Generator { return watermark.Percentile(w.Percentile/100, c.BoundMs) }
	case w.Kind == spec.Punctuated:
		c.NewGenerator = watermark.Punctuated
	case w.Kind == spec.Upstream:
		c.NewGenerator = watermark.Upstream
	default:
		c.NewGenerator = func() watermark.Generator { return watermark.Bounded(c.BoundMs) }
	}
	return c
}

// Tracker returns the watermarks of the inputs.
func (s *Source) Tracker() *watermark.Tracker { return s.tracker }

// NewestMs returns the greatest event time that the source knows of, or watermark.None.
func (s *Source) NewestMs() int64 { return s.newestMs }

// SawTime tells the source of an event that another one has read.
func (s *Source) SawTime(ms int64) { s.newestMs = max(s.newestMs, ms) }

// AddInput adds a partition and returns its number.
func (s *Source) AddInput(topic string, partition int32) int {
	if s.parcels == nil {
		s.inputs = append(s.inputs, s.origin(topic, partition))
		s.watch.Add(topic, partition)
	}
	return s.tracker.Add()
}

// Decoder returns the decoder of the goroutine that calls Take.
func (s *Source) Decoder() Decoder {
	if s.parcels != nil {
		return s.parcels
	}
	return s.decoder
}

// Fork returns a decoder for another goroutine. It is Blocked where a record must be read in its turn.
func (s *Source) Fork() Decoder { return s.decoder.Fork() }

// TakeOne decodes and admits one record, read at the wall time nowMs. It fires
// nothing. An error is why the record cannot be taken yet.
func (s *Source) TakeOne(input int, r event.Record, nowMs int64) error {
	s.one[0] = r
	s.Decoder().DecodeBatch(s.one[:], nowMs, &s.batch)
	_, err := s.Take(input, &s.batch, func(int) bool { return true })
	return err
}

// Take admits the records of a batch in order. After each it asks goOn, with a
// measure of the work that it was. An error is why the next cannot be taken yet.
func (s *Source) Take(input int, b *event.Batch, goOn func(weight int) bool) (records int, err error) {
	if s.parcels != nil {
		return s.parcels.take(input, b, goOn)
	}
	for events := b.Events; len(events) > 0; {
		n := 1
		for n < len(events) && events[n].Record == events[0].Record {
			n++
		}
		r := &b.Records[records]
		s.admit(input, r, events[:n], b.ReadAtMs)
		events, records = events[n:], records+1
		if !goOn(n + len(r.Value)>>8) {
			return records, nil
		}
	}
	return records, b.Blocked
}

// TakeAll is Take for a caller that never pauses.
func (s *Source) TakeAll(input int, b *event.Batch) (records int, err error) {
	return s.Take(input, b, func(int) bool { return true })
}
