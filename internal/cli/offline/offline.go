// Package offline drives the job's own pipeline for the commands that read a
// file or a part of a topic once. There are no timers, transactions or groups,
// and nothing is written to Kafka.
package offline

import (
	"context"
	"log/slog"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/shell/registry"
)

// Patience is how long Kafka or a schema registry may keep a command waiting.
const Patience = 30 * time.Second

// Options say where a driver finds schemas, and who hears what becomes of events.
// Each of them may be left out.
type Options struct {
	Registry *registry.Client
	// Log hears of a wait for the registry.
	Log *slog.Logger
	// Patience takes the place of the constant of that name.
	Patience time.Duration

	// Write takes each output. If it returns false, the rest of that firing is put off.
	Write func(pipeline.Output) (more bool)
	// LeftOut hears of each event that is late or a duplicate.
	LeftOut func(*event.Event, query.Fate)
	// Place takes the place of the windows. It gets each record that has an event with a time.
	Place func(*pipeline.Arrival)

	// HoldWatermark keeps the watermark from rising before Finish, so that
	// partitions can be read one after the other and make nothing late.
	HoldWatermark bool
}

// A Driver takes records through one pipeline, in the order in which it is given them.
type Driver struct {
	*pipeline.Pipeline
	options Options
	inputs  int
	// declined is set once Write has asked for no more of the firing in hand.
	declined bool
	record   [1]event.Record
	batch    event.Batch
}

// New returns a driver without inputs. The job's tables must be loaded before it takes a record.
func New(job *spec.Spec, o Options) (*Driver, error) {
	if o.Patience == 0 {
		o.Patience = Patience
	}
	if o.Write == nil {
		o.Write = func(pipeline.Output) bool { return true }
	}
	d := &Driver{options: o}
	p, err := pipeline.New(pipeline.Options{Spec: job.Offline(), Spill: d.write, LeftOut: o.LeftOut})
	if err != nil {
		return nil, err
	}
	if o.Place != nil {
		p.PlaceWith(o.Place)
	}
	d.Pipeline = p
	return d, nil
}

func (d *Driver) write(o pipeline.Output) {
	d.declined = d.declined || !d.options.Write(o)
}

// fire writes all that is due, and returns false if Write has declined the rest.
func (d *Driver) fire() (allFired bool) {
	d.declined = false
	for fired := false; !fired && !d.declined; {
		fired = d.Advance()
		d.Outbox.Drain(d.write)
	}
	return !d.declined
}

// AddInput adds a partition and returns its number. All are added before the first record.
func (d *Driver) AddInput(topic string, partition int32) int {
	d.inputs++
	return d.Pipeline.AddInput(topic, partition)
}

// Take decodes and admits a record, and fires what it closes. It waits for the
// record's schema if it must. The events are valid until the next call.
func (d *Driver) Take(ctx context.Context, input int, r *event.Record) ([]event.Event, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	d.record[0] = *r
	began := time.Now()
	quiet := d.options.Log == nil
	err := d.options.Registry.Await(ctx, d.options.Patience, func() error {
		d.Decoder().DecodeBatch(d.record[:], time.Now().UnixMilli(), &d.batch)
		err := d.TakeDecoded(input, &d.batch)
		if err != nil && !quiet && time.Since(began) > 100*time.Millisecond {
			quiet = true
			d.options.Log.Warn("waiting for the schema registry", "for", d.options.Patience.String(), "error", err)
		}
		return err
	})
	return d.batch.Events, err
}

// TakeDecoded is Take for one record whose events are known already.
func (d *Driver) TakeDecoded(input int, b *event.Batch) error {
	if d.options.HoldWatermark {
		d.options.HoldWatermark = false
		d.AddInput("", -1) // A partition that gives nothing holds the watermark.
	}
	_, err := d.TakeAll(input, b)
	d.fire()
	return err
}

// Finish ends the input, and so fires every window. It returns false if Write asked for a pause.
func (d *Driver) Finish() (allFired bool) {
	for input := range d.inputs {
		d.Tracker().Finish(input, true)
	}
	return d.fire()
}
