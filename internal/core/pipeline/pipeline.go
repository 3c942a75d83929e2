// Package pipeline takes decoded records to their outputs. A pipeline is a
// source, which admits events and keeps the watermark, joined to a target,
// which places them in a query or routes them to other shards.
//
// It is pure. The time arrives with each batch and outputs leave through a
// callback, so Kafka, files and simulations all drive the same code.
package pipeline

import (
	"iter"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// Options describe a pipeline.
type Options struct {
	Spec  *spec.Spec
	Shard int
	// Write takes each output. If it returns false, a firing pauses, and Advance
	// must be called until it is done before any further record is taken.
	Write func(Output) (more bool)
	// Drop, if set, hears of each result that is not written, and can pause a firing in the same way.
	Drop func() (more bool)
	// LeftOut, if set, hears of each event that is late or a duplicate.
	LeftOut func(*event.Event, query.Fate)
	// MaxResultBytes is the size of the largest result that can be written, or 0
	// for no limit. A router must have MaxParcelBytes.
	MaxResultBytes, MaxParcelBytes int
}

// A target is where admitted events go.
type target interface {
	// place may turn events Bad, and then has taken none of them.
	place(*Arrival)
	// expect is told of events that are about to be placed.
	expect([]event.Event)
	// flush writes what is held back to the end of a transaction.
	flush()

	Advance(watermarkMs, newestMs int64) (done bool)
	FireEarly() (done bool)
	DueMs() int64
	OutputWatermarkMs() int64
	Upcoming(n int) []windows.Span
	Owing() bool
	Fit(roomBytes int64)
	Size() query.Size
	UnsavedBytes() int64
	Save(log *state.Writer, inputs []state.Input) (checkpoint []byte)
	Restore(log *state.Reader, records iter.Seq[state.Record]) error
}

// Pipeline is the state of one stage. Its inputs are numbered as its tracker's are.
type Pipeline struct {
	*Source
	target     target
	advancedMs int64
}

// New returns a pipeline that takes input records to results.
func New(o Options) (*Pipeline, error) { return withQuery(o, NewSource) }

// NewWindows returns a pipeline that takes the routers' parcels to results.
func NewWindows(o Options) (*Pipeline, error) { return withQuery(o, newParcelSource) }

// NewRouter returns a pipeline that takes input records to the shards of their keys.
func NewRouter(o Options) (*Pipeline, error) {
	source, err := NewSource(o)
	if err != nil {
		return nil, err
	}
	return join(source, newRouter(source)), nil
}

func withQuery(o Options, newSource func(Options) (*Source, error)) (*Pipeline, error) {
	source, err := newSource(o)
	if err != nil {
		return nil, err
	}
	target, err := newPlacer(source)
	if err != nil {
		return nil, err
	}
	return join(source, target), nil
}

func join(source *Source, target target) *Pipeline {
	source.Place = target.place
	source.expect = target.expect
	return &Pipeline{Source: source, target: target, advancedMs: watermark.None}
}

// Take takes the records of a batch in order, and fires what each of them
// closes. After each it asks goOn, with a measure of the work that it was. It
// also stops at a firing that pauses. An error is why the next record cannot be taken yet.
func (p *Pipeline) Take(input int, b *event.Batch, goOn func(weight int) bool) (records int, err error) {
	p.target.expect(b.Events)
	return p.Source.Take(input, b, func(weight int) bool {
		fired := p.Advance()
		return goOn(weight) && fired
	})
}

// Advance fires and closes windows up to the watermark. It returns false if
// Write asked for a pause.
func (p *Pipeline) Advance() (done bool) { return !p.Firing() || p.advance() }

func (p *Pipeline) advance() (done bool) {
	ms := p.tracker.Watermark()
	if done = p.target.Advance(ms, p.newestMs); done {
		p.advancedMs = ms
	}
	return done
}

// Firing reports whether Advance has something left to do.
func (p *Pipeline) Firing() bool { return p.tracker.Watermark() > p.advancedMs || p.target.Owing() }

// FireEarly gives early results. It returns false if Write asked for a pause.
func (p *Pipeline) FireEarly() (done bool) { return p.target.FireEarly() }

// Flush writes what is held back to the end of a transaction: unfilled parcels
// and the output watermark.
func (p *Pipeline) Flush() { p.target.flush() }

// DueMs returns the watermark at which there is next something for a reader to see.
func (p *Pipeline) DueMs() int64 { return p.target.DueMs() }

// OutputWatermarkMs returns a time that no on-time output to come precedes.
func (p *Pipeline) OutputWatermarkMs() int64 { return p.target.OutputWatermarkMs() }

// Upcoming returns at most n of the windows that fire next, earliest first.
func (p *Pipeline) Upcoming(n int) []windows.Span { return p.target.Upcoming(n) }

// UnsavedBytes returns about how much the next Save would write.
func (p *Pipeline) UnsavedBytes() int64 { return p.target.UnsavedBytes() }

// Size returns how much state is held, once caches have given way so that it may fit in roomBytes.
func (p *Pipeline) Size(roomBytes int64) query.Size {
	p.target.Fit(roomBytes)
	return p.target.Size()
}
