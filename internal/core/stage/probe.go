package stage

import (
	"time"

	"github.com/tidemark-stream/tidemark/watermark"
)

const (
	// Leaders are asked where their partitions end eight times an idle timeout, within these bounds.
	shortestProbeInterval = 50 * time.Millisecond
	longestProbeInterval  = 500 * time.Millisecond
	// eagerProbeInterval paces the probes for which a window is waiting.
	eagerProbeInterval = 10 * time.Millisecond
	// stallAfter is how long a partition may take to reach an end before it counts as behind.
	stallAfter = time.Second
)

// End is a leader's answer to a probe: the high watermark, or a sentence on why there is none.
type End struct {
	Offset  int64
	Trouble string
}

// prober asks the leaders where the partitions end, one question at a time,
// and passes the tracker each proof that a partition was read that far.
type prober struct {
	asking     bool
	asked      proof // the latest question, without an offset
	urgent     bool
	releasedMs int64 // how far the latest probe could raise the watermark
	anyStalled bool
}

// A proof is an end that a leader named after a probe.
type proof struct {
	probe   watermark.Probe
	askedAt Time
	offset  int64
}

// proofs is what probes have found out about one input.
type proofs struct {
	// awaited is the oldest end that it has yet to reach, if awaiting is set.
	awaited, latest   proof
	awaiting, stalled bool
	trouble           string
	known             knownWork
}

func (r *run) probeTime() (at time.Duration, due bool) {
	p, interval := &r.prober, longestProbeInterval
	if timeout := r.spec.Watermark.IdleTimeout; timeout > 0 {
		interval = min(max(timeout/8, shortestProbeInterval), interval)
	}
	if p.urgent || p.asked.askedAt == (Time{}) {
		interval = 0
	} else if r.source.awaitsProbe() {
		interval = eagerProbeInterval
	}
	return p.asked.askedAt.Elapsed + interval, !p.asking
}

func (r *run) planProbe() {
	if at, due := r.probeTime(); !due || r.now.Elapsed < at {
		return
	}
	p := &r.prober
	r.plan.Probe = true
	p.asking = true
	p.urgent = false
	p.asked = proof{probe: r.source.beginProbe(), askedAt: r.now}
}

func (r *run) learnEnds(ends []End) {
	r.prober.asking = false
	allNamed := true
	for i, end := range ends {
		in := r.inputs[i]
		in.trouble = end.Trouble
		if end.Trouble != "" {
			in.awaiting, allNamed = false, false
			r.stall(i)
			continue
		}
		in.latest = r.prober.asked
		in.latest.offset = end.Offset
		r.tracker.Named(i, in.latest.probe, end.Offset)
		if end.Offset > in.Offset {
			in.known.add(min(end.Offset, in.stop), in.latest.askedAt.WallMs)
		}
		if !in.awaiting {
			in.awaited, in.awaiting = in.latest, true
		}
	}
	if allNamed {
		r.source.learnEnds()
	}
}

func (r *run) checkProofs() {
	r.prober.anyStalled = false
	for i, in := range r.inputs {
		switch {
		case !in.awaiting:
		// What an idle partition gains after a bounded run has finished it is for the next run.
		case in.at.Offset >= in.latest.offset, in.finished && r.tracker.Input(i).Idle:
			r.prove(i, in.latest)
		case in.at.Offset >= in.awaited.offset:
			r.prove(i, in.awaited)
		case !in.stalled && r.now.Elapsed-in.awaited.askedAt.Elapsed > stallAfter:
			r.stall(i)
		}
		r.prober.anyStalled = r.prober.anyStalled || in.stalled
	}
}

func (r *run) prove(i int, by proof) {
	in := r.inputs[i]
	in.awaiting, in.stalled = false, false
	r.source.readTo(i, by.probe)
}

func (r *run) stall(i int) {
	r.inputs[i].stalled = true
	r.tracker.Stalled(i)
}

// knownWork lists ends that are not committed yet, and when each first became known.
type knownWork []knownEnd

type knownEnd struct{ offset, wallMs int64 }

func (k *knownWork) add(offset, wallMs int64) {
	const most = 64
	ends := *k
	if len(ends) > 0 && ends[len(ends)-1].offset >= offset {
		return
	}
	if len(ends) == most {
		// Halve the detail, erring towards the earlier time.
		for i := range most / 2 {
			ends[i] = knownEnd{ends[2*i+1].offset, ends[2*i].wallMs}
		}
		ends = ends[:most/2]
	}
	*k = append(ends, knownEnd{offset, wallMs})
}

func (k *knownWork) commit(offset int64) {
	for len(*k) > 0 && (*k)[0].offset <= offset {
		*k = (*k)[1:]
	}
}
