package windows

import (
	"cmp"
	"slices"
	"sort"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// sessions is the operator for session windows.
type sessions struct {
	config Config
	cut    grid // its step is 0 without a cut
	cutAt  Span // the step of the cut that the latest event lay in
	// delayMs is 1 under PerPartition: an event at the watermark is not late,
	// so the session that it would touch must still be open.
	delayMs int64

	Progress
	keys     sessionKeys
	rows     *aggregate.Table
	replaces map[aggregate.Row][]Span // of the few sessions that absorbed written ones
	timers   timers
	open     int64

	key    []byte
	result Result
}

type session struct {
	Span
	row     aggregate.Row
	written uint32 // results so far, with these bounds
	fired   bool
	unshown bool
}

func newSessions(c Config) *sessions {
	o := &sessions{config: c, cut: newGrid(c.Cut, c), delayMs: int64(flag(c.PerPartition)), Progress: noProgress}
	o.release()
	return o
}

// release starts over with no memory held.
func (o *sessions) release() {
	o.keys, o.timers = sessionKeys{}, timers{}
	o.rows, o.replaces = aggregate.NewTable(aggregate.NewLayout(o.config.Aggregates)), map[aggregate.Row][]Span{}
}

func (o *sessions) Add(e *Event, emit Emit) Placement {
	ms := e.Stamp.TimeMs
	if o.config.PerPartition && ms < max(o.ClosedMs+1, e.OwnWatermarkMs-o.config.LatenessMs) {
		return Late
	}
	span, reach := o.spanOf(ms)
	hash := hashKey(e.Key)
	id, known := o.keys.find(e.Key, hash)
	var from, to int
	if known {
		from, to = touching(o.keys.at(id).sessions, reach)
	}
	if from == to && span.EndMs <= o.ClosedMs {
		return Late
	}
	if !known {
		id = o.keys.add(e.Key, hash)
	}

	k := o.keys.at(id)
	if from == to {
		k.sessions = slices.Insert(k.sessions, from, session{Span: span, row: o.rows.New()})
		o.open++
	} else {
		o.merge(k, from, to, span)
	}
	s := &k.sessions[from]
	o.rows.Add(s.row, e.Stamp, e.Values)
	o.keys.ledger.touch(id)
	s.unshown, s.fired = true, s.EndMs <= o.FiredMs
	if s.fired {
		emit(o.resultOf(k, s, LateFiring))
	}
	// A session that only grew needs no new timer: the old one comes early, and is then
	// set again. Nor does a new one behind others. But with lateness, one may now fire
	// before another would have closed.
	if to == 0 || o.config.LatenessMs > 0 {
		o.timers.lower(id, o.dueOf(k))
	}
	return Placed
}

// spanOf returns the window that an event opens, and the times at which
// another session must have an event or its end to merge with it.
func (o *sessions) spanOf(ms int64) (span, reach Span) {
	span = Span{ms, ms + o.config.GapMs}
	if o.cut.step == 0 {
		return span, span
	}
	if ms < o.cutAt.StartMs || ms >= o.cutAt.EndMs {
		o.cutAt = o.cut.around(ms)
	}
	span.EndMs = min(span.EndMs, o.cutAt.EndMs)
	// Sessions that meet at a cut do not touch.
	return span, Span{max(ms, o.cutAt.StartMs+1), min(span.EndMs, o.cutAt.EndMs-1)}
}

// touching returns the range of sessions that overlap or touch reach.
func touching(list []session, reach Span) (from, to int) {
	from = len(list)
	for steps := 0; from > 0 && list[from-1].EndMs >= reach.StartMs; steps++ {
		if steps == 4 { // most events are near the newest session; search only for the rest
			from = sort.Search(from, func(i int) bool { return list[i].EndMs >= reach.StartMs })
			break
		}
		from--
	}
	for to = from; to < len(list) && list[to].StartMs <= reach.EndMs; {
		to++
	}
	return from, to
}

// merge joins a key's sessions from..to and span into the first of them.
func (o *sessions) merge(k *sessionKey, from, to int, span Span) {
	into := &k.sessions[from]
	span = Span{min(span.StartMs, into.StartMs), max(span.EndMs, k.sessions[to-1].EndMs)}
	if span == into.Span {
		return
	}
	var replaces []Span
	for i := from; i < to; i++ {
		s := &k.sessions[i]
		if s.written > 0 {
			replaces = append(replaces, s.Span)
		} else if len(o.replaces) > 0 {
			replaces = append(replaces, o.replaces[s.row]...)
		}
		if s != into {
			o.rows.Merge(into.row, o.rows, s.row)
			o.free(s)
		}
	}
	if len(replaces) > 0 {
		o.replaces[into.row] = replaces
	}
	into.Span, into.written = span, 0
	if to > from+1 {
		k.sessions = slices.Delete(k.sessions, from+1, to)
	}
}

func (o *sessions) free(s *session) {
	delete(o.replaces, s.row)
	o.rows.Free(s.row)
	o.open--
}

// dueOf returns when a key's next session fires or closes.
func (o *sessions) dueOf(k *sessionKey) int64 {
	dueMs := watermark.End
	if first := k.sessions[0]; first.fired {
		dueMs = first.EndMs + o.config.LatenessMs
	}
	if unfired := k.unfired(); len(unfired) > 0 {
		dueMs = min(dueMs, unfired[0].EndMs)
	}
	return dueMs
}

func (o *sessions) Advance(watermarkMs int64, emit Emit) bool {
	if watermarkMs != watermark.None && watermarkMs != watermark.End {
		watermarkMs -= o.delayMs
	}
	for len(o.timers.heap) > 0 && o.timers.heap[0].dueMs <= watermarkMs {
		timer := o.timers.heap[0]
		if !o.expire(timer.id, timer.dueMs, emit) {
			o.reach(timer.dueMs-1, timer.dueMs-1, o.config.LatenessMs)
			return false
		}
	}
	o.reach(watermarkMs, watermarkMs, o.config.LatenessMs)
	return true
}

// expire fires and closes what is due of the key with the first timer.
func (o *sessions) expire(id uint32, dueMs int64, emit Emit) (more bool) {
	k, more := o.keys.at(id), true
	if unfired := k.unfired(); len(unfired) > 0 && unfired[0].EndMs <= dueMs {
		unfired[0].fired = true
		more = emit(o.resultOf(k, &unfired[0], OnTime))
		o.keys.changed(id)
	}
	if first := &k.sessions[0]; first.fired && first.EndMs+o.config.LatenessMs <= dueMs {
		o.free(first)
		k.dropFirst()
		o.keys.changed(id)
	}
	if len(k.sessions) > 0 {
		o.timers.postponeFirst(o.dueOf(k))
	} else {
		o.timers.removeFirst()
		o.keys.remove(id)
	}
	return more
}

func (o *sessions) FireEarly(emit Emit) bool {
	for id := range o.keys.ledger.unshown() {
		k, more := o.keys.at(id), true
		unfired := k.unfired()
		for i := range unfired {
			if unfired[i].unshown {
				more = emit(o.resultOf(k, &unfired[i], Early)) && more
				o.keys.changed(id)
			}
		}
		if !more {
			return false
		}
	}
	return true
}

// resultOf counts a session's next result, and returns it.
func (o *sessions) resultOf(k *sessionKey, s *session, firing Firing) *Result {
	o.key = append(o.key[:0], k.key...)
	o.result = Result{
		Key: o.key, StartMs: s.StartMs, EndMs: s.EndMs, TimeMs: resultTime(o.rows, s.row, s.EndMs),
		Firing: firing, Revision: int(s.written), Replaces: o.replaces[s.row], Table: o.rows, Row: s.row,
	}
	s.written++
	s.unshown = false
	return &o.result
}

func (o *sessions) DueMs() int64 {
	if len(o.timers.heap) == 0 {
		return watermark.End
	}
	return o.timers.heap[0].dueMs + o.delayMs
}

func (o *sessions) OutputWatermarkMs() int64 {
	ms := o.FiredMs
	if !o.config.hasEventTime() {
		return ms
	}
	for _, timer := range o.timers.heap {
		for _, s := range o.keys.at(timer.id).unfired() {
			ms = min(ms, resultTime(o.rows, s.row, s.EndMs))
		}
	}
	return ms
}

// Upcoming takes its sessions from the top of the heap, which is early enough for a display.
func (o *sessions) Upcoming(n int) []Span {
	var spans []Span
	for _, timer := range o.timers.heap[:min(n, len(o.timers.heap))] {
		if unfired := o.keys.at(timer.id).unfired(); len(unfired) > 0 {
			spans = append(spans, unfired[0].Span)
		}
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.EndMs, b.EndMs) })
	return spans
}

func (o *sessions) Size() (open, bytes int64) {
	const sessionBytes, replacesBytes = 32, 80
	bytes = o.keys.bytes() + o.timers.bytes() + o.rows.Bytes()
	return o.open, bytes + sessionBytes*o.open + replacesBytes*int64(len(o.replaces))
}
