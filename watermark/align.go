package watermark

// Paused decides whether an input should wait for the slowest one, so that the
// open windows span MaxDriftMs and not the whole backlog. With holdersOnly,
// every input waits but those that hold the watermark.
//
// It cannot deadlock, since the input with the least hold never waits.
func (t *Tracker) Paused(i int, holdersOnly bool) bool {
	in := &t.inputs[i]
	slowest := t.pace.least()
	switch {
	case in.holdMs() <= slowest:
		in.paused = false
	case holdersOnly:
		in.paused = true
	default:
		// One outlier raises the watermark for good, so judge by the last two events.
		leadMs := min(in.ownMs, min(in.lastMs, in.beforeLastMs)-t.config.BoundMs)
		allowedMs := t.config.MaxDriftMs
		if in.paused {
			// Resume with room to run, yet within the reach of MaxHoldMs.
			allowedMs = (allowedMs + t.config.MaxHoldMs) / 2
		}
		in.paused = t.config.MaxDriftMs > 0 && leadMs > slowest+allowedMs
	}
	return in.paused
}

// PauseMs returns an event time up to which the events of an input that is not paused cannot pause it.
func (t *Tracker) PauseMs(i int, holdersOnly bool) int64 {
	slowest := t.pace.leastBut(i)
	outlook, _ := t.Outlook(i)
	switch {
	case slowest == End || outlook.lagMs == End:
		return End
	case holdersOnly:
		return slowest + outlook.lagMs
	case t.config.MaxDriftMs == 0:
		return End
	default:
		return slowest + t.config.MaxDriftMs + t.config.BoundMs
	}
}

// Holder returns the input that holds the watermark, or -1 without inputs.
// When all are idle, that is the leader, whose next event would move it first.
func (t *Tracker) Holder() int {
	holder := -1
	for i := range t.inputs {
		if holder < 0 || t.inputs[i].holdsBefore(&t.inputs[holder]) {
			holder = i
		}
	}
	return holder
}

func (in *input) holdsBefore(other *input) bool {
	switch {
	case in.holding() != other.holding():
		return in.holding()
	case !in.holding():
		return in.ownMs > other.ownMs
	case in.holdMs() != other.holdMs():
		return in.holdMs() < other.holdMs()
	default:
		return in.stalled && !other.stalled
	}
}
