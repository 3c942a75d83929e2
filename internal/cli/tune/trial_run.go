package tune

import (
	"bytes"
	"cmp"

	"github.com/tidemark-stream/tidemark/internal/cli/offline"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// delaySamples is how many readings of the delay are enough for its quantiles.
const delaySamples = 100_000

// A trialRun gives the spooled events to a pipeline, record by record, and counts their fates into a trial.
type trialRun struct {
	*trial
	driver *offline.Driver
	// edges says when an event's windows close. It holds none.
	edges windows.Engine
	// interleaves is set if the order in which partitions are read can change what is late.
	interleaves bool
	// hasSeries is set if an event behind the watermark is late even in an open window.
	hasSeries bool
	// readEvery is how many records pass between two readings of the delay.
	readEvery int64

	// record is the one being put together, and fates has one entry for each of its events.
	record event.Batch
	fates  []query.Fate

	// events counts those that were placed or late.
	records, events int64
	leaderMs        int64
	delay           durations
	err             error
}

func newTrialRun(t *trial, job *spec.Spec, sample *survey) (r *trialRun, err error) {
	r = &trialRun{
		trial:       t,
		interleaves: len(sample.partitions) > 1 && !job.Windows.PerPartition,
		hasSeries:   job.HasSeries(),
		readEvery:   sample.events/delaySamples + 1,
		record:      event.Batch{Records: make([]event.Record, 1), ReadAtMs: watermark.None},
		leaderMs:    watermark.None,
	}
	if r.edges, err = windows.NewEngine(job.Windows); err != nil {
		return nil, err
	}
	r.driver, err = offline.New(job, offline.Options{LeftOut: func(e *event.Event, fate query.Fate) { r.fates[e.Item] = fate }})
	if err != nil {
		return nil, err
	}
	for _, p := range sample.partitions {
		r.driver.AddInput(p.Topic, p.Partition)
	}
	return r, nil
}

func (r *trialRun) add(a *arrival) {
	b := &r.record
	e := event.Event{Kind: event.Filtered, Item: int32(len(b.Events)), TimeMs: a.timeMs, MarkMs: watermark.None}
	if a.placed {
		e.Kind = event.Data
		// The spool only lends them, and a record's events may span two of its chunks.
		e.Key = bytes.Clone(a.key)
		e.ID = bytes.Clone(a.id)
	}
	b.Events = append(b.Events, e)
	r.fates = append(r.fates, query.Placed)
	// Read at this time, each event moves the watermark as far as it did in the sample.
	b.ReadAtMs = max(b.ReadAtMs, a.countedMs)
	if a.joined {
		return
	}
	r.take(a.input)
	b.Events = b.Events[:0]
	b.ReadAtMs = watermark.None
	r.fates = r.fates[:0]
}

func (r *trialRun) take(input int) {
	tracker := r.driver.Tracker()
	ownMs := tracker.Own(input)
	r.err = cmp.Or(r.err, r.driver.TakeDecoded(input, &r.record))
	for i := range r.record.Events {
		if e := &r.record.Events[i]; e.Kind == event.Data {
			r.count(e.TimeMs, ownMs, r.fates[i])
		}
	}
	r.leaderMs = max(r.leaderMs, r.record.ReadAtMs)
	r.records++
	if r.records%r.readEvery == 0 && tracker.Watermark() != watermark.None {
		r.delay.add(r.leaderMs - tracker.Watermark())
	}
}

// count takes an event's time and fate, and the watermark of its partition before it.
func (r *trialRun) count(timeMs, ownMs int64, fate query.Fate) {
	if fate == query.Duplicate {
		r.duplicates++
		return
	}
	r.events++
	behind := timeMs < ownMs
	if behind {
		r.Behind++
	}
	lateInAnotherOrder := r.interleaves && behind && (r.hasSeries || r.edges.ClosesAtMs(timeMs) <= ownMs)
	if fate == query.Late {
		r.inOrder++
	}
	if fate == query.Late || lateInAnotherOrder {
		r.Worst++
	}
}
