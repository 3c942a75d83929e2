package windows

import (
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
}

func (o *sliced) Add(e *Event, emit Emit) Placement {
	var seen sighting
	o.sight(e, &seen)
	return o.add(e, &seen, emit)
}

func (o *sliced) AddAll(events []Event, placements []Placement, emit Emit) {
	var sightings [prefetchRun]sighting
	for len(events) > 0 {
		n := min(len(events), prefetchRun)
		for i := range n {
			o.sight(&events[i], &sightings[i])
		}
		o.prefetchCells(sightings[:n])
		for i := range n {
			placements[i] = o.add(&events[i], &sightings[i], emit)
		}
		events, placements = events[n:], placements[n:]
	}
}

func (o *sliced) sight(e *Event, into *sighting) {
	into.slice = o.openSlice(e)
	into.ref, into.hash = keyset.Hash(e.Key)
}

// prefetchCells goes slice by slice. It leaves out the slices that fit a core's own caches.
func (o *sliced) prefetchCells(sightings []sighting) {
	const cacheBytes = 128 << 10
	var hashes [prefetchRun]uint32
	for _, r := range o.recent {
		if r.slice == nil || r.slice.cellBytes() <= cacheBytes {
			continue
		}
		count := 0
		for i := range sightings {
			// The store is made in any case, since a branch around it could not be foreseen.
			hashes[count] = sightings[i].hash
			if sightings[i].slice == r.slice {
				count++
			}
		}
		r.slice.ledger.Prefetch(r.slice.prefetch(hashes[:count]))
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
	id, known := s.keys.Find(e.Key, seen.ref, seen.hash)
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
