// Package query takes events to results:
//
//	DEDUP_BY → windows → EMPTY_WINDOWS → computed columns → HAVING → TOP → bytes
//
// Each size of window is a series, which fires its windows and passes the
// results through the steps that the job has.
package query

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query/dedup"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// Options describe a query.
type Options struct {
	Spec *spec.Spec
	// Write takes each result, whose bytes are only lent. If it returns false, a firing pauses.
	Write func(result output.Message, firing windows.Firing) (more bool)
	// Drop, if set, hears of each result that is not written, and can pause a firing as Write does.
	Drop func() (more bool)
	// Inspect, if set, takes the place of Write. It gets each result before it is
	// encoded, and as Retracted also those that HAVING or TOP leave out.
	Inspect func(*output.Result) (more bool)
}

// Fate is what became of an event.
type Fate uint8

// An event is Late when all its windows are closed, and PartlyLate when some are.
const (
	Placed     = Fate(windows.Placed)
	PartlyLate = Fate(windows.PartlyLate)
	Late       = Fate(windows.Late)
	Duplicate  = Late + 1
)

// Counts tells what became of results on their way out.
type Counts struct {
	// Withheld results failed HAVING, and Outranked ones missed the TOP.
	Withheld, Outranked int64
	// Retractions and EmptyWindows count results that were written.
	Retractions, EmptyWindows int64
	// Unevaluated counts results in which an expression met a value of the wrong type.
	Unevaluated int64
}

// Query is the state of a job, or of one of its shards, beyond the watermarks.
type Query struct {
	// Counts is the caller's to reset.
	Counts Counts

	options Options
	ids     *dedup.Set // nil without DEDUP_BY
	series  []*series  // smallest first
	row     *row
	encoder *output.Encoder

	warnings      []string
	idScratch     idScratch
	warnedOfFault bool

	// comingKey is coming without the id. It is bound once, so that passing it allocates nothing.
	coming    func(i int) (key, id []byte, timeMs int64)
	comingKey func(i int) (key []byte, timeMs int64)
}

// New returns a query without state.
func New(o Options) (*Query, error) {
	q := &Query{options: o, encoder: output.NewEncoder(o.Spec.Output)}
	q.comingKey = func(i int) (key []byte, timeMs int64) {
		key, _, timeMs = q.coming(i)
		return key, timeMs
	}
	var err error
	if q.row, err = newRow(o.Spec); err != nil {
		return nil, err
	}
	for _, size := range o.Spec.Sizes() {
		s, err := newSeries(q, size)
		if err != nil {
			return nil, err
		}
		q.series = append(q.series, s)
	}
	if len(o.Spec.Event.DedupBy) > 0 {
		c := dedup.Config{ForMs: o.Spec.Query.DedupForMs, LatenessMs: o.Spec.Windows.LatenessMs}
		if o.Spec.Windows.Kind == windows.Session {
			c.Sessions = q.series[0].engine.Sessions()
		}
		q.ids = dedup.New(c)
	}
	return q, nil
}

// Add places an event. id is what DEDUP_BY compares, or nil. It must not be
// called while an Advance is unfinished.
func (q *Query) Add(e *windows.Event, id []byte) Fate {
	if id == nil || q.ids == nil {
		return q.place(e)
	}
	kept, duplicate := q.judgeID(e, id)
	if duplicate {
		return Duplicate
	}
	fate := q.place(e)
	closesMs := q.series[0].engine.ClosesAtMs(e.Stamp.TimeMs)
	endMs := closesMs - q.options.Spec.Windows.LatenessMs
	// An event that is late for its own partition alone may still come again by another.
	if fate == Late && closesMs <= q.ids.WatermarkMs() {
		endMs = watermark.None
	}
	for _, id := range kept {
		q.ids.Remember(id, e.Stamp.TimeMs, endMs)
	}
	return fate
}

// place lets the smallest size judge an event. No larger window closes before
// the smallest within it, so all sizes take the same events and add up.
func (q *Query) place(e *windows.Event) Fate {
	smallest := q.series[0]
	placement := smallest.engine.Add(e, smallest.emit)
	if placement != windows.Late {
		for _, s := range q.series[1:] {
			s.engine.Add(e, s.emit)
		}
	}
	return Fate(placement)
}

// Prefetch brings into the cache what adding the next n events will read.
func (q *Query) Prefetch(n int, event func(i int) (key, id []byte, timeMs int64)) {
	if q.ids != nil {
		q.ids.Prefetch(n, func(i int) (key, id []byte) {
			key, id, _ = event(i)
			return key, id
		})
	}
	q.coming = event
	for _, s := range q.series {
		s.engine.Prefetch(n, q.comingKey)
	}
}

// Owing reports whether Write paused the late results of an event. Advance goes on with them.
func (q *Query) Owing() bool {
	for _, s := range q.series {
		if s.engine.Owing() {
			return true
		}
	}
	return false
}

// Advance fires and closes windows up to a watermark, and must hear of each rise.
// If Write asked for a pause it returns false, and must be called again, also after a restore.
// newestMs is the time of the whole input's newest event; it matters only with watermark.End.
func (q *Query) Advance(watermarkMs, newestMs int64) (done bool) {
	if watermarkMs != watermark.End {
		newestMs = watermark.End
	}
	for _, s := range q.series {
		if !s.advance(watermarkMs, newestMs) {
			return false
		}
	}
	if q.ids != nil {
		q.ids.Advance(watermarkMs)
	}
	return true
}

// FireEarly gives early results. It returns false if Write asked for a pause.
func (q *Query) FireEarly() (done bool) {
	for _, s := range q.series {
		if !s.engine.FireEarly(s.emit) {
			return false
		}
	}
	return true
}

// DueMs returns a watermark below which nothing fires.
func (q *Query) DueMs() int64 {
	dueMs := watermark.End
	for _, s := range q.series {
		dueMs = min(dueMs, s.dueMs(watermark.End))
	}
	return dueMs
}

// OutputWatermarkMs returns a time that no on-time result to come precedes.
func (q *Query) OutputWatermarkMs() int64 {
	ms := watermark.End
	for _, s := range q.series {
		ms = min(ms, s.engine.OutputWatermarkMs())
	}
	return ms
}

// Empty returns the result of a key's window without events, for a query of one
// size. It is valid until the next result.
func (q *Query) Empty(key []byte, window windows.Span) *output.Result {
	s := q.series[0]
	s.empty.Key = key
	s.empty.StartMs = window.StartMs
	s.empty.EndMs = window.EndMs
	q.row.load(&s.empty, s.name)
	s.result = output.Result{Key: key, Span: window, Window: s.name, TimeMs: window.EndMs - 1, Columns: q.row}
	return &s.result
}

// Upcoming returns at most n of the windows that fire next, earliest first.
func (q *Query) Upcoming(n int) []windows.Span {
	var spans []windows.Span
	for _, s := range q.series {
		upcoming := s.engine.Upcoming(n)
		if empty, ok := s.nextEmpty(watermark.End); ok && !slices.Contains(upcoming, empty) {
			upcoming = append(upcoming, empty)
		}
		spans = append(spans, upcoming...)
	}
	slices.SortStableFunc(spans, func(a, b windows.Span) int { return cmp.Compare(a.EndMs, b.EndMs) })
	return spans[:min(n, len(spans))]
}

// Size is how much a query holds.
type Size struct {
	// OpenWindows counts accumulators, and Bytes is about the memory of all that is held, and of what firing it will take.
	OpenWindows, Bytes int64
	// IDs counts those that DEDUP_BY remembers, and SilentKeys the keys that EMPTY_WINDOWS watches.
	IDs, SilentKeys int64
}

// Size is cheap enough to call every few hundred events.
func (q *Query) Size() (size Size) {
	if q.ids != nil {
		size.IDs, size.Bytes = q.ids.Size()
	}
	for _, s := range q.series {
		open, bytes := s.engine.Size()
		size.OpenWindows += open
		size.Bytes += bytes
		size.Bytes += s.stepBytes()
		if s.roster != nil {
			size.SilentKeys = max(size.SilentKeys, int64(s.roster.live))
		}
	}
	return size
}

// Fit says how much memory the query may hold. Caches are dropped, and built only within it.
func (q *Query) Fit(roomBytes int64) {
	share := (roomBytes - q.Size().Bytes) / int64(len(q.series))
	for _, s := range q.series {
		_, bytes := s.engine.Size()
		s.engine.Fit(bytes + share)
	}
}

// Warnings returns, once, what there is to log.
func (q *Query) Warnings() (warnings []string) {
	warnings, q.warnings = q.warnings, nil
	return append(warnings, q.row.takeWarnings()...)
}

func (q *Query) noteFault(fault *field.Invalid) {
	q.Counts.Unevaluated++
	if !q.warnedOfFault {
		q.warnedOfFault = true
		q.warnings = append(q.warnings, fmt.Sprintf("an expression over a result cannot be evaluated: %s. "+
			"It gives null; further such results are counted, not logged", fault.Summary))
	}
}

// UnsavedBytes estimates what the next Save writes, apart from what it refreshes.
func (q *Query) UnsavedBytes() (bytes int64) {
	if q.ids != nil {
		bytes = q.ids.UnsavedBytes()
	}
	for _, s := range q.series {
		bytes += s.engine.UnsavedBytes()
		if s.roster != nil {
			bytes += s.roster.unsavedBytes()
		}
	}
	return bytes
}

// sections lists the parts of the state. Their names are stored.
func (q *Query) sections() (sections []state.Section) {
	for i, s := range q.series {
		suffix := ""
		if i > 0 {
			suffix = fmt.Sprint(" ", i+1)
		}
		sections = append(sections, state.Section{Name: state.Windows + suffix, Part: s.engine})
		if s.roster != nil {
			sections = append(sections, state.Section{Name: "roster" + suffix, Part: s.roster})
		}
	}
	if q.ids != nil {
		sections = append(sections, state.Section{Name: "ids", Definition: q.options.Spec.Event.DedupBy.String(), Part: q.ids})
	}
	return sections
}

// Save writes what changed to a log on which Begin was called, and returns the checkpoint.
func (q *Query) Save(log *state.Writer, inputs []state.Input) (checkpoint []byte) {
	return log.Save(inputs, q.sections()...)
}

// Restore fills a new query from the records of its log.
func (q *Query) Restore(log *state.Reader, records iter.Seq[state.Record]) error {
	if err := log.Restore(records, q.sections()...); err != nil {
		return err
	}
	if q.Size().OpenWindows > 0 {
		q.warnOfNewAggregates(log.Checkpoint())
	}
	return nil
}

// warnOfNewAggregates speaks up where a null would not show in a result, but decide whether there is one.
func (q *Query) warnOfNewAggregates(c *state.Checkpoint) {
	s := q.options.Spec
	for _, i := range s.Query.Deciding {
		if c.IsNew(i) {
			q.warnings = append(q.warnings, fmt.Sprintf("%[1]sHAVING or %[1]sTOP depends on %s, which is new and so null in the windows "+
				"that are already open; their results may be left out on that account", spec.Prefix, s.Columns[i]))
		}
	}
}
