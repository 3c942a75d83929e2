package windows

import "github.com/tidemark-stream/tidemark/windows/aggregate"

// This file tells whether an event would add state, and changes none.

func (o *sliced) WouldGrow(e *Event) (grows, late bool) {
	closedMs := o.closedFor(e)
	_, lastMs := o.shape.starts(e.Stamp.TimeMs)
	if lastMs <= closedMs {
		return false, true
	}
	w := windows{o.shape.ends(e.Stamp.TimeMs).EndMs, lastMs}
	if closedMs != o.ClosedMs {
		w.firstMs = o.firstAfter(w, closedMs)
	}
	s, _, _ := o.root.search(w)
	// The revisions of a window that has fired are state too.
	if s == nil || s.firstMs <= o.FiredMs {
		return true, false
	}
	k := hashKey(e.Key)
	id, known := s.find(&k)
	return !known || s.rows.WouldGrow(aggregate.Row(id), e.Stamp, e.Values, o.scratch()), false
}

func (o *sessions) WouldGrow(e *Event) (grows, late bool) {
	if o.isLateForItsPartition(e) {
		return false, true
	}
	span, reach := o.spanOf(e.Stamp.TimeMs)
	k := hashKey(e.Key)
	for id := o.root(&k); id != noSession; {
		s := o.at(id)
		switch {
		case reach.EndMs < s.StartMs:
			id = s.earlier
		case reach.StartMs > s.EndMs:
			id = s.later
		default:
			if o.trials == nil {
				o.trials = aggregate.NewTable(o.layout)
			}
			return o.rows.WouldGrow(aggregate.Row(id), e.Stamp, e.Values, o.trials), false
		}
	}
	late = span.EndMs <= o.ClosedMs
	return !late, late
}
