package watermark

import "slices"

// An Outlook bounds the watermarks that an input's next events can bring about,
// provided that none of them states a mark. It lets a caller take many events
// before it tells the tracker of any.
type Outlook struct {
	mergedMs, holdMs, newestMs int64
	// othersMs is the least hold among the other inputs.
	othersMs int64
	// lagMs is the least by which the generator stays behind the newest event.
	lagMs int64
}

// Outlook returns that of an input. It is not ok if the generator is of a kind that the tracker does not know.
func (t *Tracker) Outlook(i int) (_ Outlook, ok bool) {
	in := &t.inputs[i]
	o := Outlook{mergedMs: t.merged, holdMs: in.holdMs(), newestMs: in.newestMs, othersMs: t.holds.leastBut(i)}
	switch g := in.generator.(type) {
	case *bounded:
		o.lagMs = g.boundMs
	case *percentile:
		// Its bound follows the input, and may shrink to nothing.
	case punctuated, *upstream:
		o.lagMs = End
	default:
		return o, false
	}
	return o, true
}

// OwnMs returns the most that the input's own watermark can be after events up to a time.
func (o *Outlook) OwnMs(greatestMs int64) int64 {
	return max(o.holdMs, max(o.newestMs, greatestMs)-o.lagMs)
}

// MergedMs does the same for the merged watermark.
func (o *Outlook) MergedMs(greatestMs int64) int64 {
	return max(o.mergedMs, min(o.OwnMs(greatestMs), o.othersMs))
}

// ObserveAll is Observe for events that state no mark. Their times have been held
// to their limits already, and claimedMs is the greatest as the events gave them.
func (t *Tracker) ObserveAll(i int, timesMs []int64, claimedMs int64) {
	if len(timesMs) == 0 {
		return
	}
	in := &t.inputs[i]
	if claimedMs >= t.merged {
		t.stir(i)
	}
	in.gaveAnEvent = true
	in.claimed.TimeMs = max(in.claimed.TimeMs, claimedMs)
	for _, ms := range timesMs[max(len(timesMs)-2, 0):] {
		in.beforeLastMs, in.lastMs = in.lastMs, ms
	}
	if _, onlyGreatestCounts := in.generator.(*bounded); onlyGreatestCounts {
		t.generate(i, Event{TimeMs: slices.Max(timesMs), MarkMs: None})
		return
	}
	for _, ms := range timesMs {
		t.generate(i, Event{TimeMs: ms, MarkMs: None})
	}
}
