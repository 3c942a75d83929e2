package windows

import (
	"runtime"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// This file adds events to their slices.

// A guess is what can be known of an event's cell before the events ahead of it have been added.
type guess struct {
	// slice is nil unless the event lies in a recent one, and all its windows are open.
	slice *node
	ref   keyset.Ref
	hash  uint32
	// id is that of a key with the same hash in the slice, or keyset.NoID.
	id uint32
}

func (o *sliced) Add(e *Event, emit Emit) Placement {
	g := guess{slice: o.openSlice(e), id: keyset.NoID}
	g.ref, g.hash = keyset.Hash(e.Key)
	return o.add(e, &g, emit)
}

func (o *sliced) AddAll(events []Event, placements []Placement, emit Emit) {
	var guesses [prefetchRun]guess
	for len(events) > 0 {
		n := min(len(events), len(guesses))
		o.guessCells(events[:n], guesses[:n])
		for i := range n {
			placements[i] = o.add(&events[i], &guesses[i], emit)
		}
		events, placements = events[n:], placements[n:]
	}
}

// guessCells changes nothing. Each loop follows one pointer for all the events,
// since reads that do not depend on each other wait for memory together.
func (o *sliced) guessCells(events []Event, guesses []guess) {
	for i := range guesses {
		g, e := &guesses[i], &events[i]
		g.slice = o.openSlice(e)
		g.ref, g.hash = keyset.Hash(e.Key)
	}
	var loaded uint64
	for i := range guesses {
		if g := &guesses[i]; g.slice != nil {
			loaded += g.slice.keys.LoadSlot(g.hash)
		}
	}
	for i := range guesses {
		g := &guesses[i]
		g.id = keyset.NoID
		if g.slice != nil {
			g.id = g.slice.keys.Guess(g.hash)
		}
	}
	for i := range guesses {
		if g := &guesses[i]; g.id != keyset.NoID {
			loaded += g.slice.keys.Load(g.id) + g.slice.rows.Load(aggregate.Row(g.id))
		}
	}
	runtime.KeepAlive(loaded)
}

func (o *sliced) add(e *Event, g *guess, emit Emit) Placement {
	if o.late.owed {
		o.fireKey(&o.late, unpaused(emit))
	}
	s, placement := g.slice, Placed
	if s == nil {
		if s, placement = o.sliceFor(e); placement == Late {
			return Late
		}
	}
	id, known := g.id, true
	if id == keyset.NoID || !s.keys.IsShort(id, g.ref) {
		if id, known = s.keys.Find(e.Key, g.ref, g.hash); !known {
			id = s.add(&hashed{e.Key, g.ref, g.hash})
		}
	}
	hasFired := s.firstMs <= o.FiredMs
	if hasFired {
		o.countInUnions(s, e)
	}
	s.rows.Add(aggregate.Row(id), e.Stamp, e.Values)
	s.ledger.Touch(id)
	s.parent.changed()
	if s.firstMs <= o.cachedMs {
		o.merger.forget()
		o.addToCaches(cell{s, id}, e)
	}
	if hasFired {
		o.fireAgain(s, e.Key, !known, emit)
	}
	return placement
}

// closedFor returns the end up to which windows are closed to an event.
func (o *sliced) closedFor(e *Event) int64 {
	if o.config.PerPartition {
		return max(o.ClosedMs, e.OwnWatermarkMs-o.config.LatenessMs)
	}
	return o.ClosedMs
}

// openSlice returns an event's slice if that is a recent one, and none of its windows is closed to the event.
func (o *sliced) openSlice(e *Event) *node {
	ms := e.Stamp.TimeMs
	for i := range o.recent {
		if r := &o.recent[i]; r.times.StartMs <= ms && ms < r.times.EndMs && r.slice.firstMs > o.closedFor(e) {
			return r.slice
		}
	}
	return nil
}

// sliceFor finds or makes the slice of an event.
func (o *sliced) sliceFor(e *Event) (*node, Placement) {
	if s := o.openSlice(e); s != nil {
		return s, Placed
	}
	ms, closedMs := e.Stamp.TimeMs, o.closedFor(e)
	starts, lastMs := o.shape.starts(ms)
	ends := o.shape.ends(ms)
	switch {
	case lastMs <= closedMs:
		return nil, Late
	case ends.EndMs > closedMs:
		s := o.slice(windows{ends.EndMs, lastMs})
		o.recent[o.nextRecent] = recentSlice{Span{max(starts.StartMs, ends.StartMs), min(starts.EndMs, ends.EndMs)}, s}
		o.nextRecent = (o.nextRecent + 1) % len(o.recent)
		return s, Placed
	case closedMs == o.ClosedMs:
		// The windows that it missed are closed to all, so it can share the usual slice.
		return o.slice(windows{ends.EndMs, lastMs}), PartlyLate
	default:
		return o.slice(windows{o.shape.ends(closedMs).EndMs, lastMs}), PartlyLate
	}
}
