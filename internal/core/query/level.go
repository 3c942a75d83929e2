package query

import (
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A level is the windows of one size, and the way of their results.
type level struct {
	query  *Query
	name   string
	engine windows.Engine
	roster *roster  // nil without EMPTY_WINDOWS
	top    *ranking // nil without TOP

	// surveyedMs is the end of the firing window that the roster and the ranking have seen whole.
	surveyedMs int64

	empty  windows.Result
	result output.Result

	// These are bound once, so that passing them allocates nothing.
	emit, emitEmpty windows.Emit
}

func newLevel(q *Query, size spec.Size) (*level, error) {
	job := q.spec
	config := job.Windows
	config.Size = size.Length
	config.PauseLate = true
	config.CountsOnly = true
	engine, err := windows.NewEngine(config)
	if err != nil {
		return nil, err
	}
	l := &level{query: q, name: size.Name, engine: engine, surveyedMs: watermark.None}
	l.emit = func(r *windows.Result) bool { return l.pass(r, false) }
	l.emitEmpty = func(r *windows.Result) bool { return l.pass(r, true) }
	if job.Query.EmptyWindowsMs > 0 {
		l.roster = newRoster(job.Query.EmptyWindowsMs, engine.WindowAfter)
	}
	l.empty.Table = aggregate.NewTable(aggregate.NewLayout(config.Aggregates))
	l.empty.Row = l.empty.Table.New()
	if job.Query.Top.N > 0 {
		l.top = &ranking{Top: job.Query.Top, keysRecur: l.roster != nil || config.Kind != windows.Tumbling}
	}
	return l, nil
}

// nextEmpty returns the next window that may have empty results. None starts after newestMs.
func (l *level) nextEmpty(newestMs int64) (window windows.Span, ok bool) {
	if l.roster != nil {
		window, ok = l.roster.due()
	}
	return window, ok && window.StartMs <= newestMs
}

func (l *level) dueMs(newestMs int64) int64 {
	if window, ok := l.nextEmpty(newestMs); ok {
		return min(window.EndMs, l.engine.DueMs())
	}
	return l.engine.DueMs()
}

// stepBytes is the memory of the roster and the ranking. They take in a whole
// window at once, when reading less no longer helps, so that is counted beforehand.
func (l *level) stepBytes() (bytes int64) {
	if l.roster == nil && l.top == nil {
		return 0
	}
	keys, keyBytes := l.engine.Unseen(l.surveyedMs)
	if l.roster != nil {
		bytes += l.roster.bytesWith(keys, keyBytes)
	}
	if l.top != nil {
		bytes += l.top.bytesWith(keys, keyBytes)
	}
	return bytes
}

// advance goes window by window if a step needs to see each of them whole.
func (l *level) advance(watermarkMs, newestMs int64) (done bool) {
	if l.roster == nil && l.top == nil {
		return l.engine.Advance(watermarkMs, l.emit)
	}
	// Late results that are owed may put their key on the roster.
	if l.engine.Owing() && !l.engine.Advance(watermark.None, l.emit) {
		return false
	}
	for endMs := l.dueMs(newestMs); endMs <= watermarkMs && endMs != watermark.End; endMs = l.dueMs(newestMs) {
		if !l.fire(endMs, newestMs) || !l.query.mayGoOn(false) {
			return false
		}
	}
	l.moveOn(watermarkMs)
	return l.engine.Advance(watermarkMs, l.emit)
}

// fire gives the results of one window, from where it last paused. The empty
// ones go first, so that the engine still has the window whenever it must be surveyed again.
func (l *level) fire(endMs, newestMs int64) (done bool) {
	if l.surveyedMs != endMs {
		l.survey(endMs, newestMs)
	}
	if _, ok := l.nextEmpty(newestMs); ok {
		for id, key := range l.roster.silent(endMs, l.roster.doneKeys) {
			l.roster.doneKeys = id + 1
			if l.query.ordering.holdsIn(l, key, endMs) {
				continue
			}
			if !l.engine.FireEmpty(key, endMs, l.emitEmpty) {
				return false
			}
		}
	}
	if !l.engine.Advance(endMs, l.emit) {
		return false
	}
	l.moveOn(endMs)
	return true
}

// moveOn leaves behind the windows that end up to ms.
func (l *level) moveOn(ms int64) {
	if l.roster != nil {
		l.roster.pass(ms)
	}
	if l.top != nil {
		l.top.reset()
	}
}

// survey finds which keys have events in a window, and which are its best.
func (l *level) survey(endMs, newestMs int64) {
	l.surveyedMs = endMs
	l.moveOn(endMs - 1)
	if l.engine.DueMs() == endMs {
		l.engine.Peek(func(r *windows.Result) {
			if l.roster != nil && l.query.ordering.hasEvents(r) {
				l.roster.note(r.Key, endMs)
			}
			if l.top != nil && l.query.ordering.shows(r) {
				l.offer(r)
			}
		})
	}
	if l.top == nil {
		return
	}
	if window, ok := l.nextEmpty(newestMs); ok {
		l.empty.StartMs = window.StartMs
		l.empty.EndMs = window.EndMs
		for _, l.empty.Key = range l.roster.silent(endMs, 0) {
			if !l.query.ordering.holdsIn(l, l.empty.Key, endMs) {
				l.offer(&l.empty)
			}
		}
	}
	l.top.settle()
}

func (l *level) offer(r *windows.Result) {
	row := l.query.row
	row.load(r, l.name)
	if row.passes() {
		l.top.offer(r.Key, row.score())
	}
}

// pass takes a result through the steps, and writes what is left of it.
func (l *level) pass(r *windows.Result, empty bool) (more bool) {
	q := l.query
	if r.Firing == windows.LateFiring {
		l.noteLate(r)
	}
	shown := empty || q.ordering == nil || q.ordering.shows(r)
	if !shown || !q.spec.WritesWindow(r.EndMs) {
		return l.skip()
	}
	q.row.load(r, l.name)
	rank, place, dropped := l.judge(r)
	if fault := q.row.fault(); fault != nil {
		q.noteFault(fault)
	}
	retracted := dropped != nil && (q.KeepLeftOut || r.Fail())
	switch {
	case retracted:
		q.Counts.Retractions++
	case dropped != nil:
		*dropped++
		return l.skip()
	case empty:
		q.Counts.EmptyWindows++
	}
	l.result = output.Result{
		Key: r.Key, Span: windows.Span{StartMs: r.StartMs, EndMs: r.EndMs}, Window: l.name, TimeMs: r.TimeMs,
		Firing: r.Firing, Revision: r.Revision, Rank: rank, Place: place, Retracted: retracted, Replaces: r.Replaces, Columns: q.row,
	}
	q.outlet.Put(&l.result)
	return q.mayGoOn(l.top != nil)
}

func (l *level) noteLate(r *windows.Result) {
	if l.roster != nil {
		l.roster.note(r.Key, r.EndMs)
	}
	if l.query.spec.Windows.Slide.N != 0 {
		l.query.mergedBytes += r.Table.Weigh(r.Row).HeldBytes
	}
}

// skip passes over a result that is not to be written.
func (l *level) skip() (more bool) {
	l.query.skipped++
	return l.query.mayGoOn(l.top != nil)
}

// judge returns a result's rank and its place among the winners, or else the count of the step that drops it.
func (l *level) judge(r *windows.Result) (rank, place int, dropped *int64) {
	if !l.query.row.passes() {
		return 0, 0, &l.query.Counts.Withheld
	}
	if l.top == nil {
		return 0, 0, nil
	}
	l.query.row.score() // for its fault
	rank, place, won := l.top.find(r.Key)
	if !won {
		return 0, 0, &l.query.Counts.Outranked
	}
	return rank, place + 1, nil
}
