package reprocess

import (
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// A pass holds the windows and the written results of one part.
type pass struct {
	run *Run
	part
	series  []*series
	history history
	// placed is the times of the events that go into windows, and wanted adds those of their copies.
	placed, wanted windows.Span
	copies         *copies // nil without DEDUP_BY
	sessions       sessions
	event          windows.Event

	keysHeld   hashRange
	unmeasured int // about how many bytes have come since memory was measured
	full       bool
	// unfinishedMs is where the first session begins that goes on into the next part.
	unfinishedMs int64
	err          error
}

// A series is the windows of one size. Each size has a query of its own, so that
// the events of a whole day do not also open all of its minutes.
type series struct {
	*query.Query
	afterMs int64
	events  windows.Span
}

func newPass(r *Run, of part) (*pass, error) {
	p := &pass{run: r, part: of, keysHeld: noHashes, unfinishedMs: of.toMs, history: history{replaces: map[uint32][]windows.Span{}}}
	p.placed = r.shape.needs(r.options.Range, of)
	p.wanted = r.shape.withCopies(p.placed)
	if r.shape.copiesMs > 0 {
		p.copies = &copies{shape: &r.shape}
	}
	for i, size := range r.spec.Sizes() {
		s := &series{}
		s.afterMs, s.events = r.shape.window(i, r.options.Range, of)
		job := *r.spec
		job.Query.Sizes = []spec.Size{size}
		job.Event.DedupBy = nil
		job.Windows.LatenessMs = 0
		job.Windows.PerPartition = false
		job.OutputFrom = time.Time{}
		job.OutputUntil = time.Time{}
		inspect := p.sessions.keep(&p.history, len(job.Output.Names))
		if !r.shape.sessions {
			job.OutputFrom, job.OutputUntil = time.UnixMilli(s.afterMs), time.UnixMilli(of.toMs)
			inspect = func(result *output.Result) bool { return p.compare(i, result) }
		}
		var err error
		if s.Query, err = query.New(&job); err != nil {
			return nil, err
		}
		s.KeepLeftOut = true
		s.Attach(&inspector{inspect: inspect})
		p.series = append(p.series, s)
	}
	return p, nil
}

// read fills the pass, or returns errFull.
func (p *pass) read() error {
	r := p.run
	if err := p.readInput(); err != nil {
		return err
	}
	if !r.input.complete {
		if err := r.noteCounts(); err != nil {
			return err
		}
	}
	if p.copies != nil && !p.full {
		p.copies.placeFirsts(func(e *windows.Event) (more bool) {
			p.place(e)
			p.grew(len(e.Key) + valueBytes*len(e.Values))
			return !p.full
		})
		p.copies = nil
	}
	ends := windows.Span{StartMs: p.afterMs + 1, EndMs: p.toMs + 1}
	if r.shape.sessions {
		ends.StartMs = p.fromMs
	}
	if err := r.options.Results.Read(r.results.narrow(ends), p.takeResult); err != nil {
		return err
	}
	r.input.complete = true
	r.results.complete = true
	p.measure()
	if p.full {
		return errFull
	}
	return nil
}

func (p *pass) readInput() error {
	r, input := p.run, 0
	r.source.Place = func(a *pipeline.Arrival) {
		for i := range a.Events {
			if e := &a.Events[i]; e.Kind == event.Data {
				p.takeEvent(input, a, e)
			}
		}
	}
	return r.options.Input.Read(r.input.narrow(p.wanted), func(i int, record *event.Record) error {
		input = i
		if err := r.source.TakeOne(i, *record, r.options.NowMs); err != nil {
			return err
		}
		if !r.input.complete {
			r.Records++
		}
		return p.goOn()
	})
}

func contains(s windows.Span, ms int64) bool { return s.StartMs <= ms && ms < s.EndMs }

func (p *pass) takeEvent(input int, a *pipeline.Arrival, e *event.Event) {
	p.run.input.seen++
	if !contains(p.wanted, e.TimeMs) {
		return
	}
	p.run.input.note(input, a.Record.Offset, interval{e.TimeMs, e.TimeMs})
	if !p.holds(e.Key) {
		return
	}
	w := &p.event
	w.Key = e.Key
	w.Values = e.Values
	w.Stamp = a.Stamp(e)
	if p.copies != nil && e.ID != nil {
		p.copies.add(w, e.ID, a.Record.TimestampMs, contains(p.placed, e.TimeMs))
	} else {
		p.place(w)
	}
	p.grew(len(e.Key) + len(a.Record.Value)/len(a.Events))
}

func (p *pass) place(e *windows.Event) {
	for _, s := range p.series {
		if contains(s.events, e.Stamp.TimeMs) {
			s.Add(e, nil)
		}
	}
}

func (p *pass) takeResult(i int, record *event.Record) error {
	r := p.run
	if len(record.Value) == 0 { // a watermark, or someone's tombstone
		return nil
	}
	w := r.reader.Read(record.Value)
	if w == nil {
		p.noteForeign(record)
		return nil
	}
	size := r.shape.sizeOf(w)
	at := interval{w.EndMs, w.EndMs}
	switch {
	case w.EndMs <= r.options.Range.StartMs || w.StartMs >= p.toMs:
		return nil
	case size < 0:
		p.noteForeign(record)
		return nil
	case r.shape.sessions:
		at.leastMs = w.StartMs
		if w.EndMs <= p.fromMs {
			return nil
		}
	case w.EndMs <= p.series[size].afterMs || w.EndMs > p.toMs:
		return nil
	}
	r.results.note(i, record.Offset, at)
	if p.holds(w.Key) {
		p.history.add(size, w)
		p.grew(len(record.Value))
	}
	return p.goOn()
}

// noteForeign counts a record that is not one of this job's results, if it has an event time in the range.
func (p *pass) noteForeign(record *event.Record) {
	for _, h := range record.Headers {
		if r := p.run; string(h.Key) == output.HeaderEventTime && !r.results.complete {
			if at, err := time.Parse(time.RFC3339, string(h.Value)); err == nil && contains(r.options.Range, at.UnixMilli()) {
				r.Foreign++
			}
		}
	}
}

// holds reports whether the pass takes something of a key, and notes that it has.
func (p *pass) holds(key []byte) bool {
	hash := xxh3.Hash(key)
	if p.full || !p.keys.has(hash) {
		return false
	}
	p.keysHeld.add(hash)
	return true
}

// goOn ends the reading of a full pass, unless the indexes still need it.
func (p *pass) goOn() error {
	if p.full && p.run.input.complete {
		return errFull
	}
	return nil
}

const valueBytes = 16

func (p *pass) grew(bytes int) {
	const itemBytes, measureEvery = 128, 64 << 10
	if p.unmeasured += itemBytes + bytes; p.unmeasured >= measureEvery {
		p.measure()
	}
}

func (p *pass) measure() {
	limit := p.run.options.MemoryBytes
	p.unmeasured, p.full = 0, p.full || limit > 0 && p.bytes() > limit
}

// bytes counts what is held, and for sessions what will be once they have fired.
func (p *pass) bytes() int64 {
	bytes := p.history.bytes()
	if p.copies != nil {
		bytes += p.copies.bytes()
	}
	for _, s := range p.series {
		size := s.Size()
		bytes += size.Bytes
		if p.run.shape.sessions {
			bytes += size.Bytes + size.OpenWindows*sessionBytes
		}
	}
	return bytes
}

// correct fires the windows, and writes what differs.
func (p *pass) correct() error {
	r := p.run
	for _, s := range p.series {
		if limit := r.options.MemoryBytes; limit > 0 {
			s.Fit(s.Size().Bytes + limit - p.bytes())
		}
		// Only the end of the input keeps empty windows from running past its newest event.
		toMs, newestMs := p.toMs, watermark.End
		if r.shape.sessions || r.newestMs() < p.toMs {
			toMs, newestMs = watermark.End, r.newestMs()
		}
		for done := false; !done && p.err == nil; {
			done = s.Advance(toMs, newestMs)
		}
		if p.err != nil {
			return p.err
		}
	}
	if r.shape.sessions {
		return p.correctSessions()
	}
	return p.removeRest()
}

// An inspector is the outlet of a pass. It is full once inspect has failed.
type inspector struct {
	inspect func(*output.Result) (more bool)
	failed  bool
}

func (i *inspector) Put(r *output.Result) { i.failed = i.failed || !i.inspect(r) }
func (i *inspector) Full(bool) bool       { return i.failed }
