package pipeline

import (
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/watch"
	"github.com/tidemark-stream/tidemark/watermark"
)

// placing is what a source needs of its target.
type placing interface {
	// place may turn a record's events Bad, and then has taken none of them.
	place(*run)
	// HorizonMs returns the watermark at which a run must end, even if no event is behind it.
	HorizonMs() int64
}

// visitor is the target of a source whose caller does the placing.
type visitor struct {
	source *Source
	visit  func(*Arrival)
}

func (v visitor) place(r *run)     { v.source.eachArrival(r, v.visit) }
func (v visitor) HorizonMs() int64 { return watermark.End }

// PlaceWith has visit take the place of the target. It gets each record that has an event with a time. The arrival is only lent.
func (s *Source) PlaceWith(visit func(*Arrival)) { s.target = visitor{s, visit} }

// A Decoder fills batches for a source.
type Decoder interface {
	DecodeBatch(records []event.Record, nowMs int64, into *event.Batch)
}

// Source admits the records of some inputs, and merges their watermarks.
type Source struct {
	outlet
	target  placing
	tracker *watermark.Tracker
	decoder *event.Decoder
	watch   *watch.Watch
	// parcels is set where the inputs are routers, not partitions of the input.
	parcels  *unpacker
	inputs   []*origin
	newestMs int64
	// distrustsClocks is set if an event's time counts only up to its record's, and to the wall clock.
	distrustsClocks bool

	// The rest is working memory.
	run     run
	arrival Arrival
	timesMs [256]int64
	one     [1]event.Record
	batch   event.Batch
}

// NewSource returns a source of input records, without inputs.
func NewSource(o Options) (*Source, error) {
	decoder, err := event.NewDecoder(o.Spec.Event)
	if err != nil {
		return nil, err
	}
	return &Source{
		outlet: newOutlet(o), decoder: decoder, newestMs: watermark.None,
		distrustsClocks: o.Spec.Event.TimeField != event.Clock && o.Spec.Watermark.MaxFuture != spec.Off,
		tracker:         watermark.NewTracker(trackerConfig(o.Spec.Watermark)),
		watch:           watch.New(o.Spec.Event.Wanted(), len(o.Spec.InputTopics), decoder.Inspect),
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
	_, err := s.TakeAll(input, &s.batch)
	return err
}

// TakeRun admits one run of a batch's records, from one of them on. It fires nothing.
// An error is why that record cannot be taken yet.
func (s *Source) TakeRun(input int, b *event.Batch, from int, limit Limit) (Taken, error) {
	if s.parcels != nil {
		return s.parcels.take(input, b.Records[from].Value)
	}
	events, taken := s.cut(input, b, from, limit)
	r := &s.run
	r.records = b.Records
	r.events = events
	r.from = s.inputs[input]
	r.ownMs = s.tracker.Own(input)
	r.readAtMs = b.ReadAtMs
	s.admit(input, r)
	return taken, nil
}

// TakeAll admits a whole batch. It fires nothing, so a source that has windows must be given one record at a time.
// An error is why the next record cannot be taken yet.
func (s *Source) TakeAll(input int, b *event.Batch) (records int, err error) {
	for records < len(b.Records) {
		taken, err := s.TakeRun(input, b, records, NoLimit)
		if err != nil {
			return records, err
		}
		records += taken.Records
	}
	return records, b.Blocked
}
