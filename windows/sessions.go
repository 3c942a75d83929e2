package windows

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// sessions is the operator for session windows.
type sessions struct {
	config Config
	layout *aggregate.Layout
	cut    grid // its step is 0 without a cut
	cutAt  Span // the step of the cut that the latest event lay in
	// delayMs is 1 under PerPartition: an event at the watermark is not late,
	// so the session that it would touch must still be open.
	delayMs int64

	Progress
	sessionStore
	// numbering counts the times that the sessions were given new numbers.
	numbering, savedNumbering int64
	forecast                  forecast
	limitBytes                int64
	// earlyRound counts the times that FireEarly has come to its end.
	earlyRound int
	// toLink lists the sessions that Apply has left unlinked.
	toLink []uint32
	// ofKey has the sessions of each key of format 1, until the next Settle.
	ofKey keyset.Paged[[]uint32]

	result Result
	// trials is scratch space for WouldGrow.
	trials *aggregate.Table
}

func newSessions(c Config) *sessions {
	layout := aggregate.NewLayout(c.Aggregates)
	return &sessions{
		config: c, layout: layout, cut: newGrid(c.Cut, c), delayMs: int64(flag(c.PerPartition)),
		Progress: noProgress, sessionStore: newSessionStore(layout), forecast: newForecast(layout), limitBytes: math.MaxInt64,
	}
}

func (o *sessions) Add(e *Event, emit Emit) Placement { return o.place(e, hashKey(e.Key), emit) }

func (o *sessions) AddAll(events []Event, placements []Placement, emit Emit) {
	var refs [prefetchRun]keyset.Ref
	var hashes [prefetchRun]uint32
	for len(events) > 0 {
		n := min(len(events), prefetchRun)
		for i := range n {
			refs[i], hashes[i] = keyset.Hash(events[i].Key)
		}
		scratch := hashes
		ids := o.roots.Prefetch(scratch[:n])
		o.all.Prefetch(ids)
		o.rows.Prefetch(ids)
		for i := range n {
			placements[i] = o.place(&events[i], hashed{events[i].Key, refs[i], hashes[i]}, emit)
		}
		events, placements = events[n:], placements[n:]
	}
}

func (o *sessions) place(e *Event, k hashed, emit Emit) Placement {
	ms := e.Stamp.TimeMs
	if o.isLateForItsPartition(e) {
		return Late
	}
	span, reach := o.spanOf(ms)
	root := o.root(&k)
	id, after := root, uint32(noSession)
	// Mostly the root is the key's last session, and the event does not precede it.
	if root != noSession && (o.at(root).later != noSession || o.at(root).StartMs > ms) {
		id, after = o.split(root, reach.EndMs)
	}
	switch {
	case id != noSession && o.at(id).EndMs >= reach.StartMs:
		id = o.extend(id, span, reach)
	case span.EndMs <= o.ClosedMs:
		o.setRoot(&k, root, o.join(id, after))
		return Late
	default:
		s := session{Span: span, ref: k.ref, earlier: id}
		if root != noSession {
			s.long = o.at(root).long
		} else if k.ref.IsLong() {
			s.long = string(e.Key)
		}
		id = o.add(s)
		o.timers.lower(id, span.EndMs)
	}
	o.setRoot(&k, root, o.join(id, after))

	o.rows.Add(aggregate.Row(id), e.Stamp, e.Values)
	o.ledger.Touch(id)
	s := o.at(id)
	if s.fired = s.EndMs <= o.FiredMs; s.fired {
		o.give(id, LateFiring, emit)
	} else if o.config.LatenessMs > 0 {
		// It may now fire before it would have closed. Otherwise its old timer comes early, and is set again.
		o.timers.lower(id, s.EndMs)
	}
	return Placed
}

func (o *sessions) isLateForItsPartition(e *Event) bool {
	return o.config.PerPartition && e.Stamp.TimeMs < max(o.ClosedMs+1, e.OwnWatermarkMs-o.config.LatenessMs)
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

// extend merges span into the last session that it touches, which is the root of
// its tree, and into the one before if it touches that too. No session is shorter
// than the gap, except at a cut, so there is no third. It returns the new root.
func (o *sessions) extend(id uint32, span, reach Span) uint32 {
	s := o.at(id)
	span = Span{min(span.StartMs, s.StartMs), max(span.EndMs, s.EndMs)}
	if span == s.Span {
		return id
	}
	if reach.StartMs < s.StartMs {
		s.earlier = o.splay(s.earlier, math.MaxInt64)
		if s.earlier != noSession && o.at(s.earlier).EndMs >= reach.StartMs {
			return o.bridge(s.earlier, id, span)
		}
	}
	if s.written > 0 {
		o.setReplaces(id, []Span{s.Span})
	}
	s.Span, s.written = span, 0
	return id
}

// bridge makes one session of two neighbours and the span between them.
func (o *sessions) bridge(firstID, secondID uint32, span Span) (id uint32) {
	first, second := o.at(firstID), o.at(secondID)
	merged := *first
	merged.Span = Span{min(first.StartMs, span.StartMs), span.EndMs}
	merged.written = 0
	merged.standing = first.standing || second.standing
	replaces := append(o.writtenOf(firstID), o.writtenOf(secondID)...)

	// The longer one is likely to hold more, so its row stays.
	id, gone := firstID, secondID
	if first.EndMs-first.StartMs < second.EndMs-second.StartMs {
		id, gone = gone, id
	}
	o.rows.Merge(aggregate.Row(id), o.rows, aggregate.Row(gone))
	o.free(gone)
	*o.at(id) = merged
	o.setReplaces(id, replaces)
	return id
}

// writtenOf returns what a session that absorbs this one replaces.
func (o *sessions) writtenOf(id uint32) []Span {
	if s := o.at(id); s.written > 0 {
		return []Span{s.Span}
	}
	return o.replaces[id]
}

// dueOf returns when a session fires, or closes if it has fired.
func (o *sessions) dueOf(s *session) int64 {
	if s.fired {
		return s.EndMs + o.config.LatenessMs
	}
	return s.EndMs
}

func (o *sessions) Advance(watermarkMs int64, emit Emit) bool {
	if watermarkMs != watermark.None && watermarkMs != watermark.End {
		watermarkMs -= o.delayMs
	}
	for timer, ok := o.timers.first(); ok && timer.dueMs <= watermarkMs; timer, ok = o.timers.first() {
		if !o.expire(timer, emit) {
			o.reach(timer.dueMs-1, timer.dueMs-1, o.config.LatenessMs)
			return false
		}
	}
	o.reach(watermarkMs, watermarkMs, o.config.LatenessMs)
	if int64(o.all.Len()) > 4*(o.open+ledger.PageItems) {
		o.renumber()
	}
	return true
}

// expire fires and closes the session with the first timer, as far as that is due.
func (o *sessions) expire(t timer, emit Emit) (more bool) {
	s, more := o.at(t.id), true
	if s.used() && !s.fired && s.EndMs <= t.dueMs {
		s.fired = true
		more = o.give(t.id, OnTime, emit)
	}
	if s.used() && o.dueOf(s) <= t.dueMs {
		o.unlink(t.id)
		o.free(t.id)
	}
	if s.used() {
		o.timers.postponeFirst(o.dueOf(s))
	} else {
		o.timers.removeFirst()
	}
	return more
}

// renumber moves the sessions to new tables, and so frees the memory of closed ones.
func (o *sessions) renumber() {
	old := o.sessionStore
	o.sessionStore = newSessionStore(o.layout)
	o.numbering++
	for oldID, s := range old.each() {
		id := o.add(*s)
		o.rows.Merge(aggregate.Row(id), old.rows, aggregate.Row(oldID))
		old.rows.Clear(aggregate.Row(oldID))
		o.setReplaces(id, old.replaces[oldID])
		o.link(id, o.dueOf(s))
		o.ledger.Change(id)
		if old.ledger.Show(oldID) {
			o.ledger.Touch(id)
		}
	}
}

func (o *sessions) FireEarly(emit Emit) bool {
	for id := range o.ledger.Unshown(o.earlyRound) {
		if s := o.at(id); s.used() && !s.fired && !o.give(id, Early, emit) {
			return false
		}
	}
	o.earlyRound++
	return true
}

// give emits a session's next result, and counts it.
func (o *sessions) give(id uint32, firing Firing, emit Emit) (more bool) {
	s, row := o.at(id), aggregate.Row(id)
	o.result = Result{
		Key: s.key(), StartMs: s.StartMs, EndMs: s.EndMs, TimeMs: resultTime(o.rows, row, s.EndMs),
		Firing: firing, Replaces: o.replaces[id], Table: o.rows, Row: row,
	}
	written, stands, more := o.result.give(emit, int(s.written), s.standing)
	s.written, s.standing = uint32(written), stands
	o.ledger.Change(id)
	return more
}

func (o *sessions) DueMs() int64 {
	if timer, ok := o.timers.first(); ok {
		return timer.dueMs + o.delayMs
	}
	return watermark.End
}

func (o *sessions) OutputWatermarkMs() int64 {
	ms := o.FiredMs
	if !o.config.hasEventTime() {
		return ms
	}
	for id, s := range o.each() {
		if !s.fired {
			ms = min(ms, resultTime(o.rows, aggregate.Row(id), s.EndMs))
		}
	}
	return ms
}

// Upcoming takes its sessions from the top of the heap, which is early enough for a display.
func (o *sessions) Upcoming(n int) []Span {
	const lookAt = 1024
	var spans []Span
	for i := 0; i < min(o.timers.heap.Len(), n+lookAt) && len(spans) < n; i++ {
		if s := o.at(o.timers.heap.At(uint32(i)).id); s.used() && !s.fired {
			spans = append(spans, s.Span)
		}
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.EndMs, b.EndMs) })
	return spans
}

func (o *sessions) Sessions() iter.Seq2[[]byte, int64] {
	return func(yield func([]byte, int64) bool) {
		for id, s := range o.each() {
			if k := hashKey(s.key()); o.root(&k) == id {
				for s.earlier != noSession {
					s = o.at(s.earlier)
				}
				if !yield(k.key, s.StartMs) {
					return
				}
			}
		}
	}
}

func (o *sessions) ClosesAtMs(ms int64) int64 {
	span, _ := o.spanOf(ms)
	return span.EndMs + o.config.LatenessMs + o.delayMs
}

func (o *sessions) Fit(bytes int64) { o.limitBytes = bytes }

// Size leaves out the unused numbers once it is past the limit. New sessions take
// those first, and moving the rest away from them would need yet more memory.
func (o *sessions) Size() (open, bytes int64) {
	if bytes = o.bytes(); bytes > o.limitBytes {
		const indexAndTimerBytes = 32
		each := int64(unsafe.Sizeof(session{})) + o.layout.RowBytes() + indexAndTimerBytes
		bytes = max(o.limitBytes, bytes-each*(int64(o.all.Len())-o.open))
	}
	return o.open, bytes
}

func (o *sessions) Prefetch(int, func(int) ([]byte, int64)) {}

// An event changes one session, so no result is ever owed.
func (o *sessions) Owing() bool { return false }

func (o *sessions) WindowAfter(int64) Span             { return Span{watermark.End, watermark.End} }
func (o *sessions) Unseen(int64) (_, _ int64)          { return 0, 0 }
func (o *sessions) Peek(func(*Result))                 {}
func (o *sessions) FireEmpty([]byte, int64, Emit) bool { return true }
func (o *sessions) sealed()                            {}
