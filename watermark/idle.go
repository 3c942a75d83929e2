package watermark

// maxProbeGapMs is the longest time between two probes that can count as
// quiet. Across a longer gap nobody was watching: the process may have been frozen.
const maxProbeGapMs = 2000

// A Probe records where the watermark could go at one moment, were it not for
// the inputs that have nothing to say.
//
// Silence proves nothing, since a slow or unreachable input is silent too. So
// take a probe, then ask each input where it ends, and report [Tracker.CaughtUp]
// once it has been read that far. Whatever was written to it before the events
// behind the probe has then been seen, and passing it makes none of that late.
type Probe struct {
	round     uint64
	atMs      int64
	releaseMs int64 // the floor for idle inputs
	holdMs    int64 // the floor for all inputs, by MaxHoldMs
}

// Progress sums up the inputs of a tracker, for trackers that share a stream.
type Progress struct {
	// SlowestMs is the least hold of the inputs that are not idle, or End.
	SlowestMs int64
	// LeaderMs is the greatest watermark of the inputs that have not ended, or None.
	LeaderMs int64
	// Complete is set when every input has ended.
	Complete bool
}

// Progress sums up this tracker's own inputs.
func (t *Tracker) Progress() Progress {
	p := Progress{SlowestMs: End, LeaderMs: None, Complete: true}
	for i := range t.inputs {
		in := &t.inputs[i]
		if in.holding() {
			p.SlowestMs = min(p.SlowestMs, in.holdMs())
		}
		if in.holdMs() != End {
			p.LeaderMs = max(p.LeaderMs, in.ownMs)
			p.Complete = false
		}
	}
	return p
}

// Merge sums up the inputs of two trackers.
func (p Progress) Merge(q Progress) Progress {
	return Progress{min(p.SlowestMs, q.SlowestMs), max(p.LeaderMs, q.LeaderMs), p.Complete && q.Complete}
}

// SetPeers tells the tracker about the inputs of the same stream that other
// trackers read. They never hold this tracker's watermark, but its idle inputs
// follow them as they would follow its own.
func (t *Tracker) SetPeers(peers Progress) {
	if peers.SlowestMs != End && t.whollyIdle() {
		t.wakeAll()
	}
	t.peers = peers
}

// Releasable returns how far fresh proofs could raise the watermark. A caller
// that has something waiting below it should probe now rather than later.
func (t *Tracker) Releasable() int64 {
	if t.idleInputs == 0 && len(t.inputs) > 0 && t.config.MaxHoldMs == 0 {
		return t.merged
	}
	all := t.Progress().Merge(t.peers)
	if all.SlowestMs == End {
		return max(all.LeaderMs, t.merged)
	}
	return max(all.SlowestMs, t.holdFloor(all), t.merged)
}

func (t *Tracker) holdFloor(all Progress) int64 {
	if t.config.MaxHoldMs == 0 || all.LeaderMs == None {
		return None
	}
	return all.LeaderMs - t.config.MaxHoldMs
}

// Probe takes a probe. Quiet time is measured on elapsedMs, which must never
// step; wallMs only limits event times.
func (t *Tracker) Probe(elapsedMs, wallMs int64) Probe {
	t.round++
	sinceMs := elapsedMs - t.probedAtMs
	t.probedAtMs = elapsedMs

	all := t.Progress().Merge(t.peers)
	probe := Probe{round: t.round, atMs: elapsedMs, releaseMs: all.SlowestMs, holdMs: t.holdFloor(all)}
	if all.SlowestMs == End && !all.Complete {
		probe.releaseMs = t.quietRelease(sinceMs, wallMs)
	}
	if len(t.inputs) == 0 {
		t.merged = max(t.merged, probe.releaseMs)
	}
	return probe
}

// quietRelease is where the watermark may go while no input holds it.
func (t *Tracker) quietRelease(sinceMs, wallMs int64) int64 {
	switch {
	case !t.config.IdleAdvance:
	case t.advanceMs == None:
		// The spell began a timeout ago. Starting from the leader as it was
		// then keeps the sum from passing the wall clock.
		timeout := t.config.IdleTimeoutMs
		if from := max(t.believe(wallMs-timeout), t.merged); from != None && t.timedOut() {
			t.advanceMs = from + timeout
		}
	case sinceMs <= maxProbeGapMs:
		t.advanceMs += sinceMs
	}
	return min(max(t.believe(wallMs), t.advanceMs), End)
}

// timedOut tells idleness that lasted a timeout from that of an input which a
// bounded run found empty.
func (t *Tracker) timedOut() bool {
	for i := range t.inputs {
		if in := &t.inputs[i]; in.holdMs() != End && in.quietMs < t.config.IdleTimeoutMs {
			return false
		}
	}
	return true
}

// believe lets the times that were held to a limit count up to limitMs, and
// returns the leading watermark. Once all is quiet, nothing is left for a fast
// clock to make late.
func (t *Tracker) believe(limitMs int64) int64 {
	for i := range t.inputs {
		in := &t.inputs[i]
		if e := limited(in.claimed, limitMs); e.TimeMs > in.newestMs || e.MarkMs > in.ownMs {
			t.generate(i, e)
		}
	}
	return max(t.Progress().LeaderMs, t.peers.LeaderMs)
}

// Named reports the end that an input's leader named after a probe was taken.
// Time in which it keeps naming the same one is quiet time, once [Tracker.ReadTo]
// gets there. So the partitions of a backlog time out together, not in turn.
func (t *Tracker) Named(i int, p Probe, end int64) {
	in := &t.inputs[i]
	gap := p.atMs - in.namedAtMs
	if end != in.end {
		in.end, in.stillMs = end, 0
	} else if in.namedIn+1 == p.round && gap <= maxProbeGapMs {
		in.stillMs += gap
	}
	in.namedIn, in.namedAtMs = p.round, p.atMs
}

// ReadTo is [Tracker.CaughtUp] for a caller of [Tracker.Named], and says how far the input has been read.
func (t *Tracker) ReadTo(i int, p Probe, offset int64) {
	in := &t.inputs[i]
	in.addQuiet(p)
	if offset == in.end {
		in.quietMs = max(in.quietMs, in.stillMs)
	}
	t.CaughtUp(i, p)
}

// addQuiet counts the time since the last proof, if no event came in between.
func (in *input) addQuiet(p Probe) {
	if gap := p.atMs - in.provedAtMs; in.stirredIn < in.provedIn && gap <= maxProbeGapMs {
		in.quietMs += gap
	}
	in.provedIn = p.round
	in.provedAtMs = p.atMs
	in.stalled = false
}

// CaughtUp reports that an input has been read up to an end that its leader
// named after the probe was taken.
func (t *Tracker) CaughtUp(i int, p Probe) {
	in := &t.inputs[i]
	in.addQuiet(p)
	if timeout := t.config.IdleTimeoutMs; timeout > 0 && in.quietMs >= timeout {
		t.setIdle(in, true)
	}
	in.floorMs = max(in.floorMs, p.holdMs)
	if in.idle {
		in.floorMs = max(in.floorMs, p.releaseMs)
	}
	t.update(i)
}

// Stalled reports that an input is behind, cut off or blocked. Its quiet time
// stops, without starting over, and it holds the watermark even if it is idle.
func (t *Tracker) Stalled(i int) {
	in := &t.inputs[i]
	in.provedIn, in.stalled = 0, true
	t.update(i)
}

func (t *Tracker) whollyIdle() bool {
	return t.idleInputs == len(t.inputs) && t.peers.SlowestMs == End
}

// wake ends an input's idleness. When a wholly idle stream comes back, its
// partitions do not all speak in the same instant, so each gets a fresh timeout.
func (t *Tracker) wake(i int) {
	if t.whollyIdle() {
		t.wakeAll()
	}
	t.restart(i)
}

func (t *Tracker) wakeAll() {
	for i := range t.inputs {
		if !t.inputs[i].readToEnd {
			t.restart(i)
		}
	}
	t.advanceMs = None
}

func (t *Tracker) restart(i int) {
	in := &t.inputs[i]
	t.setIdle(in, false)
	in.quietMs = 0
	in.stillMs = 0
	in.namedIn = 0
	in.stirredIn = t.round
	in.floorMs = min(in.floorMs, t.merged)
	t.place(i)
}

func (t *Tracker) setIdle(in *input, idle bool) {
	switch {
	case idle && !in.idle:
		t.idleInputs++
	case !idle && in.idle:
		t.idleInputs--
	}
	in.idle = idle
}
