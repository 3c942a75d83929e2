package query

import (
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A series is the windows of one size, and the way of their results.
type series struct {
	query  *Query
	name   string
	engine windows.Engine
	roster *roster  // nil without EMPTY_WINDOWS
	top    *ranking // nil without TOP
	podium podium

	// surveyedMs is the end of the firing window that the roster and the ranking have seen whole.
	surveyedMs int64
	pausing    bool // Drop has asked for a pause, which waits for the end of the window
	empty      windows.Result
	result     output.Result

	// These are bound once, so that passing them allocates nothing.
	emit, emitEmpty windows.Emit
}

func newSeries(q *Query, size spec.Size) (*series, error) {
	job := q.options.Spec
	config := job.Windows
	config.Size = size.Length
	config.PauseLate = true
	engine, err := windows.NewEngine(config)
	if err != nil {
		return nil, err
	}
	s := &series{query: q, name: size.Name, engine: engine, surveyedMs: watermark.None}
	s.emit = func(r *windows.Result) bool { return s.pass(r, false) }
	s.emitEmpty = func(r *windows.Result) bool { return s.pass(r, true) }
	if job.Query.EmptyWindowsMs > 0 {
		s.roster = newRoster(job.Query.EmptyWindowsMs, engine.WindowAfter)
	}
	s.empty.Table = aggregate.NewTable(aggregate.NewLayout(config.Aggregates))
	s.empty.Row = s.empty.Table.New()
	if job.Query.Top.N > 0 {
		s.top = &ranking{Top: job.Query.Top, keysRecur: s.roster != nil || config.Kind != windows.Tumbling}
	}
	return s, nil
}

// nextEmpty returns the next window that may have empty results. None starts after newestMs.
func (s *series) nextEmpty(newestMs int64) (window windows.Span, ok bool) {
	if s.roster != nil {
		window, ok = s.roster.due()
	}
	return window, ok && window.StartMs <= newestMs
}

func (s *series) dueMs(newestMs int64) int64 {
	if window, ok := s.nextEmpty(newestMs); ok {
		return min(window.EndMs, s.engine.DueMs())
	}
	return s.engine.DueMs()
}

// stepBytes is the memory of the roster and the ranking. They take in a whole
// window at once, when reading less no longer helps, so that is counted beforehand.
func (s *series) stepBytes() (bytes int64) {
	if s.roster == nil && s.top == nil {
		return 0
	}
	keys, keyBytes := s.engine.Unseen(s.surveyedMs)
	if s.roster != nil {
		bytes += s.roster.bytesWith(keys, keyBytes)
	}
	if s.top != nil {
		bytes += s.top.bytesWith(keys, keyBytes) + s.podium.bytes()
	}
	return bytes
}

// advance goes window by window if a step needs to see each of them whole.
func (s *series) advance(watermarkMs, newestMs int64) (done bool) {
	if s.roster == nil && s.top == nil {
		return s.engine.Advance(watermarkMs, s.emit)
	}
	// Late results that are owed may put their key on the roster.
	if s.engine.Owing() && !s.flush(s.engine.Advance(watermark.None, s.emit)) {
		return false
	}
	for endMs := s.dueMs(newestMs); endMs <= watermarkMs && endMs != watermark.End; endMs = s.dueMs(newestMs) {
		s.pausing = false
		if !s.flush(s.fire(endMs, newestMs)) || s.pausing {
			return false
		}
	}
	s.moveOn(watermarkMs)
	return s.engine.Advance(watermarkMs, s.emit)
}

// fire gives the results of one window, from where it last paused. The empty
// ones go first, so that the engine still has the window whenever it must be surveyed again.
func (s *series) fire(endMs, newestMs int64) (done bool) {
	if s.surveyedMs != endMs {
		s.survey(endMs, newestMs)
	}
	if _, ok := s.nextEmpty(newestMs); ok {
		for id, key := range s.roster.silent(endMs, s.roster.doneKeys) {
			s.roster.doneKeys = id + 1
			if !s.engine.FireEmpty(key, endMs, s.emitEmpty) {
				return false
			}
		}
	}
	if !s.engine.Advance(endMs, s.emit) {
		return false
	}
	s.moveOn(endMs)
	return true
}

// moveOn leaves behind the windows that end up to ms.
func (s *series) moveOn(ms int64) {
	if s.roster != nil {
		s.roster.pass(ms)
	}
	if s.top != nil {
		s.top.reset()
	}
}

// survey finds which keys have events in a window, and which are its best.
func (s *series) survey(endMs, newestMs int64) {
	s.surveyedMs = endMs
	s.moveOn(endMs - 1)
	if s.engine.DueMs() == endMs {
		s.engine.Peek(func(r *windows.Result) {
			if s.roster != nil {
				s.roster.note(r.Key, endMs)
			}
			if s.top != nil {
				s.offer(r)
			}
		})
	}
	if s.top == nil {
		return
	}
	if window, ok := s.nextEmpty(newestMs); ok {
		s.empty.StartMs = window.StartMs
		s.empty.EndMs = window.EndMs
		for _, s.empty.Key = range s.roster.silent(endMs, 0) {
			s.offer(&s.empty)
		}
	}
	s.top.settle()
}

func (s *series) offer(r *windows.Result) {
	row := s.query.row
	row.load(r, s.name)
	if row.passes() {
		s.top.offer(r.Key, row.score())
	}
}

// pass takes a result through the steps, and writes what is left of it.
func (s *series) pass(r *windows.Result, empty bool) (more bool) {
	q := s.query
	if s.roster != nil && r.Firing == windows.LateFiring {
		s.roster.note(r.Key, r.EndMs)
	}
	if !q.options.Spec.WritesWindow(r.EndMs) {
		return s.drop()
	}
	q.row.load(r, s.name)
	rank, place, dropped := s.judge(r)
	if fault := q.row.fault(); fault != nil {
		q.noteFault(fault)
	}
	retracted := dropped != nil && (q.options.Inspect != nil || r.Fail())
	switch {
	case retracted:
		q.Counts.Retractions++
	case dropped != nil:
		*dropped++
		return s.drop()
	case empty:
		q.Counts.EmptyWindows++
	}
	s.result = output.Result{
		Key: r.Key, Span: windows.Span{StartMs: r.StartMs, EndMs: r.EndMs}, Window: s.name, TimeMs: r.TimeMs,
		Firing: r.Firing, Revision: r.Revision, Rank: rank, Retracted: retracted, Replaces: r.Replaces, Columns: q.row,
	}
	if q.options.Inspect != nil {
		return q.options.Inspect(&s.result)
	}
	message := q.encoder.Result(&s.result)
	if s.top == nil {
		return q.options.Write(message, r.Firing)
	}
	full := s.podium.hold(message, place, r.Firing)
	return !full || s.flush(true)
}

// drop lets a ranking finish its window before a pause, so that its winners are written in order.
func (s *series) drop() (more bool) {
	if drop := s.query.options.Drop; drop == nil || drop() {
		return true
	}
	s.pausing = s.top != nil
	return s.pausing
}

// judge returns a result's rank and its place among the winners, or else the count of the step that drops it.
func (s *series) judge(r *windows.Result) (rank, place int, dropped *int64) {
	if !s.query.row.passes() {
		return 0, 0, &s.query.Counts.Withheld
	}
	if s.top == nil {
		return 0, 0, nil
	}
	s.query.row.score() // for its fault
	rank, place, won := s.top.find(r.Key)
	if !won {
		return 0, 0, &s.query.Counts.Outranked
	}
	return rank, place, nil
}

// flush writes the results on the podium. It returns false if Write asked for a pause now, or before.
func (s *series) flush(more bool) bool { return s.podium.flush(s.query.options.Write) && more }
