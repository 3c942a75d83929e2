package windows

import (
	"slices"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// This file adds events to their slices.

// A sighting is what can be known of an event before those ahead of it have been added.
type sighting struct {
	// slice is nil unless the event lies in a recent one, and all its windows are open.
	slice *node
	ref   keyset.Ref
	hash  uint32
	// guessed is set if the slice has a key with that hash, and guess is then its number.
	guessed bool
	guess   uint32
}

const (
	// sightedEvents are hashed at a time.
	sightedEvents = 256
	// leadEvents is how many events are added while the memory of a later one is on its way.
	leadEvents = 8
)

func (o *sliced) Add(e *Event, emit Emit) Placement {
	var seen sighting
	o.sight(e, &seen)
	return o.add(e, &seen, emit)
}

func (o *sliced) AddAll(events []Event, placements []Placement, emit Emit) {
	for len(events) > 0 {
		n := min(len(events), sightedEvents)
		o.sightings = slices.Grow(o.sightings[:0], n)[:n]
		o.addSighted(events[:n], placements[:n], emit)
		// They would keep a closed slice in memory.
		clear(o.sightings)
		events, placements = events[n:], placements[n:]
	}
}

// addSighted asks for the memory of each event well before it adds that event. In a large
// slice the place in the index, the key and the row each miss the processor's caches.
func (o *sliced) addSighted(events []Event, placements []Placement, emit Emit) {
	sightings := o.sightings[:len(events)]
	for i := range events {
		o.sight(&events[i], &sightings[i])
	}
	lead := min(leadEvents, len(events))
	isIndirect := o.hasIndirectCells()
	if isIndirect {
		lead = len(events)
	}
	for i := range lead {
		sightings[i].guessCell()
	}
	if isIndirect {
		o.prefetchIndirect(sightings)
	}
	for i := range events {
		if ahead := i + lead; ahead < len(sightings) {
			sightings[ahead].guessCell()
		}
		placements[i] = o.add(&events[i], &sightings[i], emit)
	}
}

func (o *sliced) sight(e *Event, into *sighting) {
	into.slice = o.openSlice(e)
	into.ref, into.hash = keyset.Hash(e.Key)
	if into.slice != nil {
		into.slice.keys.Expect(into.hash)
	}
}

func (seen *sighting) guessCell() {
	s := seen.slice
	if s == nil {
		return
	}
	if seen.guess, seen.guessed = s.keys.Guess(seen.hash); seen.guessed {
		s.rows.Expect(aggregate.Row(seen.guess))
		s.ledger.Expect(seen.guess)
	}
}

// hasIndirectCells reports whether the cells of a recent slice point to more memory that an event will need.
func (o *sliced) hasIndirectCells() bool {
	return slices.ContainsFunc(o.recent[:], func(r recentSlice) bool {
		return r.slice != nil && (r.slice.keys.HasLongKeys() || r.slice.rows.HasSketches())
	})
}

// prefetchIndirect brings the long keys and the sketches of the cells that were guessed.
func (o *sliced) prefetchIndirect(sightings []sighting) {
	var room [sightedEvents]uint32
	for _, r := range o.recent {
		ids := room[:0]
		for i := range sightings {
			if seen := &sightings[i]; seen.guessed && seen.slice == r.slice {
				r.slice.keys.ExpectText(seen.guess)
				ids = append(ids, seen.guess)
			}
		}
		if len(ids) > 0 && r.slice.rows.HasSketches() {
			r.slice.rows.Prefetch(ids)
		}
	}
}

func (o *sliced) add(e *Event, seen *sighting, emit Emit) Placement {
	if o.late.owed {
		o.fireKey(&o.late, unpaused(emit))
	}
	s, placement := seen.slice, Placed
	if s == nil {
		if s, placement = o.sliceFor(e); placement == Late {
			return Late
		}
	}
	id, known := seen.guess, seen.guessed && s.keys.Is(seen.guess, e.Key, seen.ref)
	if !known {
		id, known = s.keys.Find(e.Key, seen.ref, seen.hash)
	}
	if !known {
		id = s.add(&hashed{e.Key, seen.ref, seen.hash})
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
