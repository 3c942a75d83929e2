// Package query takes events to results:
//
//	DEDUP_BY → series → windows → EMPTY_WINDOWS → computed columns → HAVING → TOP
//
// Each size of window is a level, which fires its windows and passes the
// results through the steps that the job has.
package query

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query/dedup"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// An Outlet takes the results of a query.
type Outlet interface {
	// Put takes a result, which is only lent.
	Put(*output.Result)
	// Full reports whether a firing should pause. A window's TOP can be written
	// in order only if it is put whole, so amid one an outlet should take more.
	Full(amidTop bool) bool
}

// Fate is what became of an event.
type Fate = windows.Placement

// An event is Late when all its windows are closed, and PartlyLate when some are.
const (
	Placed     = windows.Placed
	PartlyLate = windows.PartlyLate
	Late       = windows.Late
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
	// KeepLeftOut gives the outlet, as Retracted, also the results that HAVING or TOP leave out.
	KeepLeftOut bool

	spec     *spec.Spec
	outlet   Outlet
	ids      *dedup.Set // nil without DEDUP_BY
	ordering *ordering  // nil without series
	levels   []*level   // smallest first
	row      *row
	// skipped counts the results that the outlet was not given, since the last pause for them.
	skipped int
	// mergedBytes is about what has been merged for late results since the last pause for that, which is now if resting is set.
	mergedBytes int64
	resting     bool

	warnings      []string
	idScratch     idScratch
	warnedOfFault bool
	// unheeded takes the placements in the larger sizes.
	unheeded []Fate
	one      runOfOne
	// earlyLevel is where paused early results go on.
	earlyLevel int
}

// None returns a query that has no windows, for a stage that places no event.
func None(job *spec.Spec) *Query { return &Query{spec: job} }

// New returns a query without state. It can follow a log and be read at once, and needs an outlet for all else.
func New(job *spec.Spec) (*Query, error) {
	q := &Query{spec: job}
	var err error
	if q.row, err = newRow(job); err != nil {
		return nil, err
	}
	for _, size := range job.Sizes() {
		l, err := newLevel(q, size)
		if err != nil {
			return nil, err
		}
		q.levels = append(q.levels, l)
	}
	if job.HasSeries() {
		if q.ordering, err = newOrdering(q); err != nil {
			return nil, err
		}
	}
	if len(job.Event.DedupBy) > 0 {
		c := dedup.Config{ForMs: job.Query.DedupForMs, LatenessMs: job.Windows.LatenessMs}
		if job.Windows.Kind == windows.Session {
			c.Sessions = q.levels[0].engine.Sessions()
		}
		q.ids = dedup.New(c)
	}
	return q, nil
}

// Attach has the query give its results to an outlet from now on.
func (q *Query) Attach(outlet Outlet) {
	q.outlet = outlet
	for _, l := range q.levels {
		l.surveyedMs = watermark.None
	}
}

// Spec returns the job that the query computes.
func (q *Query) Spec() *spec.Spec { return q.spec }

// mayGoOn reports whether a firing can do without a pause.
func (q *Query) mayGoOn(amidTop bool) bool {
	// A firing that writes little must pause too, or its caller would not come round for long.
	const mostSkipped = 20_000
	if q.skipped >= mostSkipped && !amidTop {
		q.skipped = 0
		return false
	}
	return !q.outlet.Full(amidTop)
}

// mostMergedBytes ends a round of late events that write little and take long, so that the caller looks at its clock.
const mostMergedBytes = 32 << 20

// Owing reports whether the late results of an event were paused, or call for a pause. Advance goes on with them.
func (q *Query) Owing() bool {
	if q.resting || q.mergedBytes > mostMergedBytes {
		return true
	}
	for _, l := range q.levels {
		if l.engine.Owing() {
			return true
		}
	}
	return false
}

// Advance fires and closes windows up to a watermark, and must hear of each rise.
// If the outlet asked for a pause it returns false, and must be called again, also after a restore.
// newestMs is the time of the whole input's newest event; it matters only with watermark.End.
func (q *Query) Advance(watermarkMs, newestMs int64) (done bool) {
	q.resting = q.mergedBytes > mostMergedBytes
	if q.resting {
		q.mergedBytes = 0
		return false
	}
	if watermarkMs != watermark.End {
		newestMs = watermark.End
	}
	if q.ordering != nil {
		return q.advanceInOrder(watermarkMs, newestMs)
	}
	return q.fire(watermarkMs, newestMs)
}

func (q *Query) fire(watermarkMs, newestMs int64) (done bool) {
	for _, l := range q.levels {
		if !l.advance(watermarkMs, newestMs) {
			return false
		}
	}
	if q.ids != nil {
		q.ids.Advance(watermarkMs)
	}
	return true
}

// FireEarly gives early results. It returns false if the outlet asked for a pause.
func (q *Query) FireEarly() (done bool) {
	if q.ordering != nil && !q.ordering.readyForEarly() {
		return false
	}
	for ; q.earlyLevel < len(q.levels); q.earlyLevel++ {
		if l := q.levels[q.earlyLevel]; !l.engine.FireEarly(l.emit) {
			return false
		}
	}
	q.earlyLevel = 0
	if q.ordering != nil {
		q.ordering.firingEarly = false
	}
	return true
}

// DueMs returns a watermark below which nothing fires.
func (q *Query) DueMs() int64 {
	dueMs := watermark.End
	for _, l := range q.levels {
		dueMs = min(dueMs, l.dueMs(watermark.End))
	}
	if q.ordering == nil {
		return dueMs
	}
	if window, ok := q.ordering.nextWindow(q.levels[0]); ok {
		dueMs = min(dueMs, window.EndMs)
	}
	return dueMs
}

// ClosesAtMs returns the watermark that closes the last window of an event at ms. Other events may prolong a session.
func (q *Query) ClosesAtMs(ms int64) int64 {
	closesMs := watermark.None
	for _, l := range q.levels {
		closesMs = max(closesMs, l.engine.ClosesAtMs(ms))
	}
	return closesMs
}

// OutputWatermarkMs returns a time that no on-time result to come precedes.
func (q *Query) OutputWatermarkMs() int64 {
	ms := watermark.End
	for _, l := range q.levels {
		ms = min(ms, l.engine.OutputWatermarkMs())
	}
	return ms
}

// Empty returns the result of a key's window without events. size is a place
// among the spec's Sizes. The result is valid until the next.
func (q *Query) Empty(size int, key []byte, window windows.Span) *output.Result {
	l := q.levels[size]
	l.empty.Key = key
	l.empty.StartMs = window.StartMs
	l.empty.EndMs = window.EndMs
	q.row.load(&l.empty, l.name)
	l.result = output.Result{Key: key, Span: window, Window: l.name, TimeMs: window.EndMs - 1, Columns: q.row}
	return &l.result
}

// SetWritten says how many results a key's window has had. See [windows.Engine.SetWritten].
func (q *Query) SetWritten(size int, key []byte, window windows.Span, w windows.Written) {
	q.levels[size].engine.SetWritten(key, window, w)
}

// Upcoming returns at most n of the windows that fire next, earliest first.
func (q *Query) Upcoming(n int) []windows.Span {
	var spans []windows.Span
	for _, l := range q.levels {
		upcoming := l.engine.Upcoming(n)
		if empty, ok := l.nextEmpty(watermark.End); ok && !slices.Contains(upcoming, empty) {
			upcoming = append(upcoming, empty)
		}
		if q.ordering != nil {
			if filling, ok := q.ordering.nextWindow(l); ok && !slices.Contains(upcoming, filling) {
				upcoming = append(upcoming, filling)
			}
		}
		spans = append(spans, upcoming...)
	}
	slices.SortStableFunc(spans, func(a, b windows.Span) int { return cmp.Compare(a.EndMs, b.EndMs) })
	return spans[:min(n, len(spans))]
}

// Warnings returns, once, what there is to log.
func (q *Query) Warnings() (warnings []string) {
	warnings, q.warnings = q.warnings, nil
	if q.row == nil { // A router has no results.
		return warnings
	}
	if q.ordering != nil {
		warnings = append(warnings, q.ordering.Warnings()...)
	}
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
