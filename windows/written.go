package windows

import "slices"

// Written is the results that a window has had.
type Written struct {
	// Count is their number, and so the next revision.
	Count int
	// Stands is set if the last result, of the window or of a session that it replaces, is not a retraction.
	Stands bool
	// Replaces lists the written sessions that a session has absorbed.
	Replaces []Span
}

func (o *sliced) SetWritten(key []byte, window Span, w Written) {
	if window.EndMs <= o.ClosedMs {
		return
	}
	k := hashKey(key)
	hasEvents := len(o.root.appendCells(nil, &k, windows{window.EndMs, window.EndMs})) > 0
	implied := flag(hasEvents && window.EndMs <= o.FiredMs)
	t := tally{extra: int32(w.Count) - int32(implied), retracted: w.Count > 0 && !w.Stands}
	if t != o.revisions.get(key, window.EndMs) {
		o.revisions.set(key, o.begin(window.EndMs, OnTime), t, o.ClosedMs)
	}
}

func (o *sessions) SetWritten(key []byte, window Span, w Written) {
	found, finding := o.Read(key, window.StartMs, 0)
	if finding != Found || found.StartMs != window.StartMs || found.EndMs != window.EndMs {
		return
	}
	id := uint32(found.Row)
	s := o.at(id)
	s.written = uint32(w.Count)
	s.standing = w.Stands
	o.setReplaces(id, slices.Clone(w.Replaces))
	o.ledger.Change(id)
}
