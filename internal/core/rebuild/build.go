package rebuild

import (
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/written"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// Options describe a build.
type Options struct {
	Spec   *spec.Spec
	Stored *Job
	Scope  Scope
	// Input has been surveyed for Scope.Read, and Extents are those of its log.
	Input   *complete.Input
	Extents []complete.Extent
	// Output takes the results to write, and Late the copy of a record for the late topic. Both are only lent.
	Output reprocess.Output
	Late   func(*event.Record, output.Message)
	// MemoryBytes is for the state of all shards, or 0 for no limit.
	MemoryBytes int64
	NowMs       int64
}

// A Build is the new state of every shard.
type Build struct {
	Options
	// Summary counts the results of the windows that were closed and of those that fired at the switch.
	Summary reprocess.Summary

	queries []*query.Query
	// runs has the working memory of Add for each query.
	runs []query.Run
	// inputShards has, for each extent, the shard that reads it.
	inputShards []int
	// leastWatermarkMs is the watermark that the input gives a job which has never had one.
	leastWatermarkMs int64
	// firstFiredMs is where the earliest session starts that has fired, of those that are rebuilt.
	firstFiredMs int64
	unmeasured   int

	history  written.History
	comparer *written.Comparer
	expiry   written.Expiry
	// publishedMs is the time up to which no result may be written any more.
	publishedMs int64
	// put takes the results that fire.
	put func(*output.Result)
	err error
}

// New feeds the input to new queries, and fires them up to the scope's ClosedMs.
func New(o Options) (b *Build, err error) {
	b = &Build{Options: o, leastWatermarkMs: watermark.None, firstFiredMs: watermark.End, publishedMs: o.Stored.publishedMs()}
	if b.comparer, err = written.NewComparer(o.Spec); err != nil {
		return nil, err
	}
	b.put = b.noteFired
	b.runs = make([]query.Run, o.Spec.Shards)
	for range o.Spec.Shards {
		q, err := query.New(o.Spec)
		if err != nil {
			return nil, err
		}
		q.KeepLeftOut = true
		q.Attach(b)
		b.queries = append(b.queries, q)
	}
	for _, e := range o.Extents {
		b.inputShards = append(b.inputShards, o.Spec.ShardOfInput(slices.Index(o.Spec.InputTopics, e.Topic), e.Partition))
	}
	if ms := o.Input.Tracker().Watermark(); !o.Stored.SawEvents() && ms != watermark.None && o.Input.Times().LeastMs <= ms {
		b.leastWatermarkMs = ms
		b.Scope.ClosedMs = ms - o.Spec.Windows.LatenessMs
		b.Scope.beginAfter(min(o.Input.Times().LeastMs, b.Scope.ClosedMs))
	}
	if err := o.Input.Feed(o.Scope.Read(), b); err != nil {
		return nil, err
	}
	if err := b.Advance(b.Scope.ClosedMs); err != nil {
		return nil, err
	}
	return b, b.measure()
}

// Put takes a result of one of the queries.
func (b *Build) Put(result *output.Result) { b.put(result) }

// Full never pauses a firing.
func (b *Build) Full(bool) bool { return false }

func (b *Build) noteFired(result *output.Result) {
	if result.EndMs > b.Scope.AfterMs {
		b.firstFiredMs = min(b.firstFiredMs, result.StartMs)
	}
}

func (b *Build) isSessions() bool { return b.Spec.Windows.Kind == windows.Session }

func (b *Build) firstSessionMs() int64 {
	if !b.isSessions() {
		return watermark.End
	}
	ms := b.firstFiredMs
	for _, q := range b.queries {
		ms = min(ms, q.FirstSessionMs())
	}
	return ms
}

// Add takes events of the complete log.
func (b *Build) Add(events []complete.Event) error {
	for i := range events {
		e := &events[i]
		b.runs[b.shardOf(e)].Append(&e.Event, e.ID)
	}
	for shard := range b.runs {
		if run := &b.runs[shard]; len(run.Events) > 0 {
			b.queries[shard].Add(*run)
			run.Release()
		}
	}
	b.grew(len(events))
	return b.err
}

func (b *Build) place(e *complete.Event) query.Fate {
	b.grew(1)
	return b.queries[b.shardOf(e)].AddOne(&e.Event, e.ID)
}

func (b *Build) shardOf(e *complete.Event) int {
	if b.Spec.Routed() {
		return b.Spec.ShardOfKey(e.Key)
	}
	return b.inputShards[e.Input]
}

// grew measures the build now and then, as it takes events.
func (b *Build) grew(events int) {
	const measureEvery = 256
	b.unmeasured += events
	if b.unmeasured >= measureEvery {
		b.unmeasured = 0
		b.fail(b.measure())
	}
}

// Advance takes a watermark of the complete log.
func (b *Build) Advance(watermarkMs int64) error {
	for _, q := range b.queries {
		fire(q, min(watermarkMs, b.Scope.ClosedMs), b.Input.NewestMs())
	}
	return b.err
}

func fire(q *query.Query, watermarkMs, newestMs int64) {
	for watermarkMs != watermark.None && !q.Advance(watermarkMs, newestMs) {
	}
}

func (b *Build) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// Size returns how many windows are open, and the memory that the build holds.
func (b *Build) Size() (open, bytes int64) {
	for _, q := range b.queries {
		size := q.Size()
		open += size.OpenWindows
		bytes += size.Bytes
	}
	return open, bytes + b.history.Bytes()
}

func (b *Build) measure() error {
	if b.MemoryBytes == 0 {
		return nil
	}
	for _, q := range b.queries {
		_, bytes := b.Size()
		q.Fit(b.MemoryBytes - bytes + q.Size().Bytes)
	}
	if open, bytes := b.Size(); bytes > b.MemoryBytes {
		return fmt.Errorf("the open windows of all shards do not fit in the %d KiB of this command; %d are open so far. "+
			"Shed keys with TIDEMARK_FILTER, or give the command more memory and a larger TIDEMARK_MAX_STATE", b.MemoryBytes>>10, open)
	}
	return nil
}

// ReadOn takes what the job has read since the build began. An event whose windows
// are all closed is late now, and its record goes to Late.
func (b *Build) ReadOn(rest complete.Log) error {
	var placed complete.Event
	return rest.Each(rest.Extents, func(input int, records []event.Record) error {
		b.fail(b.Input.Read(input, records, func(a *pipeline.Arrival) {
			b.divertLate(a, func(e *event.Event) bool {
				// With lateness a query would still take it, and revise a window that has been compared.
				if b.Spec.Windows.LatenessMs > 0 && b.endsBy(e, b.Scope.ClosedMs) {
					return true
				}
				placed.Set(input, a, e)
				return b.place(&placed) == query.Late
			})
		}))
		return b.err
	})
}

// VoidParcels takes the parcels that no shard has read, and none will. Their events
// have been read from the input, except those that are older than every rebuilt window.
func (b *Build) VoidParcels(parcels complete.Log) error {
	unpacker, err := pipeline.NewWindows(pipeline.Options{Spec: b.Spec})
	if err != nil {
		return err
	}
	router := unpacker.AddInput("", 0)
	unpacker.PlaceWith(func(a *pipeline.Arrival) {
		// The record is whole only if the router found it behind its watermark.
		if a.Record.Value != nil {
			b.divertLate(a, func(e *event.Event) bool { return b.endsBy(e, b.Scope.AfterMs) })
		}
	})
	return parcels.Each(parcels.Extents, func(_ int, records []event.Record) error {
		for _, parcel := range records {
			if err := unpacker.TakeOne(router, parcel, b.NowMs); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *Build) endsBy(e *event.Event, ms int64) bool {
	return b.Scope.edges[0].ClosesAtMs(e.TimeMs) <= ms
}

func (b *Build) divertLate(a *pipeline.Arrival, isLate func(*event.Event) bool) {
	var late []*event.Event
	for i := range a.Events {
		if e := &a.Events[i]; e.Kind == event.Data && isLate(e) {
			late = append(late, e)
		}
	}
	if len(late) > 0 {
		watermarkMs := b.Scope.ClosedMs + b.Spec.Windows.LatenessMs
		b.Input.DivertLate(a.Record, late, watermarkMs, func(m output.Message) { b.Late(a.Record, m) })
	}
}
