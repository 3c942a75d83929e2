// Package pipeline takes decoded records to their outputs. A pipeline is a
// source, which admits events and keeps the watermark, joined to a target,
// which places them in a query or routes them to other shards.
//
// It is pure. The time arrives with each batch and outputs wait in an outbox,
// so Kafka, files and simulations all drive the same code.
package pipeline

import (
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
)

// Options describe a pipeline.
type Options struct {
	Spec  *spec.Spec
	Shard int
	// Query, if set, is one that has followed a log, and takes the place of a new one.
	Query *query.Query

	// Spill, if set, takes the outputs of the outbox where one record alone would overfill it.
	Spill func(Output)
	// LeftOut, if set, hears of each event that is late or a duplicate.
	LeftOut func(*event.Event, query.Fate)
	// Show, if set, hears of each result that is written. The result is only lent.
	Show func(*output.Result)

	// MaxResultBytes is the size of the largest result that can be written, or 0
	// for no limit. A router must have MaxParcelBytes.
	MaxResultBytes, MaxParcelBytes int
}

// A target is where admitted events go.
type target interface {
	placing
	// Flush puts into the outbox what is held back to the end of a transaction:
	// unfilled parcels, or the output watermark.
	Flush()
	// DueMs returns the watermark at which there is next something for a reader to see.
	DueMs() int64
	// OutputWatermarkMs returns a time that no on-time output to come precedes.
	OutputWatermarkMs() int64
}

// Pipeline is the work of one stage. Its inputs are numbered as its tracker's are.
type Pipeline struct {
	*Source
	target
	// Query has the windows. That of a router has none.
	Query *query.Query

	// advancedMs is the watermark up to which all windows have fired.
	advancedMs int64
}

// New returns a pipeline that takes input records to results.
func New(o Options) (*Pipeline, error) { return withWindows(o, NewSource) }

// NewWindows returns a pipeline that takes the routers' parcels to results.
func NewWindows(o Options) (*Pipeline, error) { return withWindows(o, newParcelSource) }

// NewRouter returns a pipeline that takes input records to the shards of their keys.
func NewRouter(o Options) (*Pipeline, error) {
	source, err := NewSource(o)
	if err != nil {
		return nil, err
	}
	return join(source, newRouter(source), query.None(o.Spec)), nil
}

func withWindows(o Options, newSource func(Options) (*Source, error)) (*Pipeline, error) {
	source, err := newSource(o)
	if err != nil {
		return nil, err
	}
	q := o.Query
	if q == nil {
		if q, err = query.New(o.Spec); err != nil {
			return nil, err
		}
	}
	return join(source, newPlacer(source, q), q), nil
}

func join(source *Source, target target, q *query.Query) *Pipeline {
	source.target = target
	return &Pipeline{Source: source, target: target, Query: q, advancedMs: watermark.None}
}

// Advance fires and closes windows up to the watermark. If it returns false, the
// outbox must be drained and Advance called again before any further record is taken.
func (p *Pipeline) Advance() (done bool) { return !p.Firing() || p.advance() }

func (p *Pipeline) advance() (done bool) {
	ms := p.tracker.Watermark()
	if !p.Query.Advance(ms, p.newestMs) {
		return false
	}
	p.advancedMs = ms
	return true
}

// FireAll is Advance for a caller that need not pause. It drains the outbox into write.
func (p *Pipeline) FireAll(write func(Output)) {
	for done := false; !done; {
		done = p.Advance()
		p.Outbox.Drain(write)
	}
}

// Firing reports whether Advance has something left to do.
func (p *Pipeline) Firing() bool { return p.tracker.Watermark() > p.advancedMs || p.Query.Owing() }
