package reprocess

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/written"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// A pass holds the written results of one part, and the windows that are open as its input goes by.
type pass struct {
	run *Run
	part
	query   *query.Query
	history written.History
	// held is the working memory of Add.
	held query.Run
	// sizesAfterMs has, for each size, the time after which its windows end that lie in the part.
	sizesAfterMs []int64
	sessions     sessions

	// firedMs is the watermark that the query has fired up to.
	firedMs  int64
	keysHeld hashRange
	// unmeasured is about how many bytes have come since memory was measured.
	unmeasured int
	// unfinishedMs is where the first session begins that goes on into the next part.
	unfinishedMs int64
	err          error
}

func newPass(r *Run, of part) (*pass, error) {
	p := &pass{run: r, part: of, firedMs: watermark.None, keysHeld: noHashes, unfinishedMs: of.toMs}
	for size := range r.spec.Sizes() {
		afterMs, _ := r.shape.window(size, r.options.Range, of)
		p.sizesAfterMs = append(p.sizesAfterMs, afterMs)
	}
	job := *r.spec
	job.OutputFrom = time.Time{}
	job.OutputUntil = time.Time{}
	if !r.shape.sessions {
		job.OutputFrom = time.UnixMilli(slices.Min(p.sizesAfterMs))
		job.OutputUntil = time.UnixMilli(of.toMs)
	}
	var err error
	if p.query, err = query.New(&job); err != nil {
		return nil, err
	}
	p.query.KeepLeftOut = true
	p.query.Attach(p)
	return p, nil
}

// correct writes what differs in the part, or returns errFull.
func (p *pass) correct() error {
	r := p.run
	if err := p.readResults(); err != nil {
		return err
	}
	if err := r.input.Feed(r.shape.withCopies(r.shape.needs(r.options.Range, p.part)), p); err != nil {
		return err
	}
	// Only the end of the input keeps empty windows from running past its newest event.
	toMs := p.toMs
	if r.shape.sessions || r.newestMs() < p.toMs {
		toMs = watermark.End
	}
	if err := p.Advance(toMs); err != nil {
		return err
	}
	if r.shape.sessions {
		return p.correctSessions()
	}
	return p.removeRest(p.toMs)
}

// finishFired follows errFull, and takes the windows that have been compared out of the part.
func (p *pass) finishFired() error {
	doneMs := min(p.firedMs, p.toMs)
	if p.run.shape.sessions || doneMs <= p.afterMs {
		return nil
	}
	err := p.removeRest(doneMs)
	p.afterMs = doneMs
	return err
}

// Add takes events of the input.
func (p *pass) Add(events []complete.Event) error {
	const valueBytes = 16
	bytes := 0
	for i := range events {
		if e := &events[i]; p.holds(e.Key) {
			p.held.Append(&e.Event, e.ID)
			bytes += itemBytes + len(e.Key) + valueBytes*len(e.Values)
		}
	}
	p.query.Add(p.held)
	p.held.Release()
	return p.grew(bytes)
}

// Advance fires windows up to a watermark.
func (p *pass) Advance(watermarkMs int64) error {
	for !p.query.Advance(watermarkMs, p.run.newestMs()) && p.err == nil {
	}
	p.firedMs = max(p.firedMs, watermarkMs)
	return p.err
}

// Put takes a window as it fires.
func (p *pass) Put(result *output.Result) {
	if p.run.shape.sessions {
		p.sessions.keep(&p.history, result, len(p.run.spec.Output.Names))
		return
	}
	size := p.run.comparer.SizeOf(result.Span, result.Window)
	if p.err == nil && result.EndMs > p.sizesAfterMs[size] {
		p.err = p.compare(size, result)
	}
}

// Full ends a firing whose corrections cannot be written.
func (p *pass) Full(bool) bool { return p.err != nil }

func (p *pass) readResults() error {
	r := p.run
	extents := r.options.Results.Extents
	if r.resultsIndexed {
		ends := windows.Span{StartMs: p.afterMs + 1, EndMs: p.toMs + 1}
		if r.shape.sessions {
			ends.StartMs = p.fromMs
		}
		extents = r.results.Narrow(ends)
	}
	full := false
	err := r.options.Results.Each(extents, func(extent int, records []event.Record) error {
		for i := range records {
			size, w := p.readResult(extent, &records[i])
			if w != nil && !full && p.holds(w.Key) {
				p.history.Add(size, w)
				full = p.grew(itemBytes+len(records[i].Value)) != nil
			}
		}
		// The first pass reads on even so, for the index.
		if full && r.resultsIndexed {
			return errFull
		}
		return nil
	})
	r.resultsIndexed = true
	if err == nil && full {
		return errFull
	}
	return err
}

// readResult returns nil for a record that is no result of the part.
func (p *pass) readResult(extent int, record *event.Record) (size int, w *output.Written) {
	r := p.run
	if len(record.Value) == 0 { // a watermark, or someone's tombstone
		return 0, nil
	}
	if w = r.comparer.Read(record.Value); w == nil {
		p.noteForeign(record)
		return 0, nil
	}
	size = r.comparer.SizeOf(w.Span, w.Window)
	at := complete.Interval{LeastMs: w.EndMs, GreatestMs: w.EndMs}
	switch {
	case w.EndMs <= r.options.Range.StartMs || w.StartMs >= p.toMs:
		return 0, nil
	case size < 0:
		p.noteForeign(record)
		return 0, nil
	case r.shape.sessions:
		at.LeastMs = w.StartMs
		if w.EndMs <= p.fromMs {
			return 0, nil
		}
	case w.EndMs <= p.sizesAfterMs[size] || w.EndMs > p.toMs:
		return 0, nil
	}
	if !r.resultsIndexed {
		r.results.Note(extent, record.Offset, at)
	}
	return size, w
}

// noteForeign counts a record that is not one of this job's results, if it has an event time in the range.
func (p *pass) noteForeign(record *event.Record) {
	r := p.run
	at, err := time.Parse(time.RFC3339, string(record.Header(output.HeaderEventTime)))
	if err == nil && !r.resultsIndexed && complete.Contains(windows.Span{StartMs: p.afterMs, EndMs: p.toMs}, at.UnixMilli()) {
		r.Foreign++
	}
}

// holds reports whether the pass takes something of a key, and notes that it has.
func (p *pass) holds(key []byte) bool {
	hash := xxh3.Hash(key)
	if !p.keys.has(hash) {
		return false
	}
	p.keysHeld.add(hash)
	return true
}

// itemBytes is about what an event or a result adds to a pass, apart from its own bytes.
const itemBytes = 128

// grew returns errFull if the pass no longer fits.
func (p *pass) grew(bytes int) error {
	const measureEvery = 64 << 10
	p.unmeasured += bytes
	limit := p.run.limitBytes
	if limit == 0 || int64(p.unmeasured) < min(measureEvery, limit/8) {
		return nil
	}
	p.unmeasured = 0
	room := limit - p.resultBytes()
	p.query.Fit(room)
	size := p.query.Size()
	if p.run.shape.sessions {
		// They are kept until the end of the pass, once they have fired.
		size.Bytes += size.OpenWindows * sessionBytes
	}
	if size.Bytes > room {
		return errFull
	}
	return nil
}

// resultBytes is the memory of the results that are held, written and recomputed.
func (p *pass) resultBytes() int64 { return p.history.Bytes() + p.sessions.bytes }
