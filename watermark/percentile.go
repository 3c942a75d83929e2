package watermark

import (
	"errors"
	"math"

	"github.com/tidemark-stream/tidemark/internal/wire"
)

// Percentile returns a generator that follows the disorder it observes, so that
// about the given share of events (0.99 for 99%) arrives at or ahead of the
// watermark. The watermark starts ceilingMs behind the newest event, and is never
// further behind. An event far ahead of the others counts as the newest only once
// eight in a row agree with it.
//
// The generator also has the method CeilingBinds() bool, which reports that the
// ceiling is making more events fall behind than the share allows.
func Percentile(share float64, ceilingMs int64) Generator {
	tail := min(max(1-share, 1.0/million), 1)
	p := &percentile{
		tail:      int64(math.Round(tail * million)),
		ceilingMs: ceilingMs,
		gain:      int64(trimGain * unity / million / math.Sqrt(tail)),
		front:     front{ms: None, strideMs: ceilingMs},
		markMs:    None,
		delayMs:   ceilingMs,
		trim:      unity,
	}
	p.spacing = million / p.tail
	return p
}

// A percentile keeps the watermark a delay behind the front. The delay is a
// quantile of recent lags, which no few outliers can move, times a trim. The trim
// is steered by how many events really fall behind. It makes up for the width of
// the histogram's buckets, and for a watermark's never going back when the
// quantile wavers. All arithmetic is in integers, so that every machine agrees.
type percentile struct {
	tail      int64 // the share allowed behind, in millionths
	spacing   int64 // events for each one allowed behind
	gain      int64
	ceilingMs int64

	front   front
	lags    lagHistogram
	markMs  int64
	delayMs int64
	trim    int64 // a factor, over unity
	seen    int64 // events
	aged    int64 // events since the histogram was halved
	agedMs  int64 // the front at that time
	calm    int64 // events since one fell behind
	excess  int64 // millionths of events behind, beyond the share, with the delay at the ceiling
}

const (
	million  = 1_000_000
	unity    = 1 << 40
	trimGain = 0.0002

	// The delay is worked out once in so many events.
	refreshEvery = 16
	// These are in units of the spacing.
	warmUp   = 2
	halfLife = 25
	longCalm = 5

	// These are in events.
	minHalfLife = 1000
	maxHalfLife = 100_000

	// So many events too many are no accident.
	bindingExcess = 10 * million
)

func (p *percentile) Observe(e Event) int64 {
	if e.TimeMs == None {
		return p.markMs
	}
	behind := e.TimeMs < p.markMs
	p.steer(behind)
	p.lags.add(p.front.ms - e.TimeMs)
	p.front.observe(e.TimeMs, p.delayMs, behind, p.seen < confirmations)
	p.seen++
	p.age(behind)
	if p.seen%refreshEvery == 0 && p.seen >= max(warmUp*p.spacing, 2*refreshEvery) {
		p.delayMs = min(p.wantedDelayMs(), p.ceilingMs)
	}
	p.markMs = max(p.markMs, p.front.ms-p.delayMs)
	return p.markMs
}

func (p *percentile) wantedDelayMs() int64 {
	tail := p.tail
	if p.aged == p.seen && !p.spansDelays() {
		// A watermark set too high from the first few events would stay so until
		// time caught up, so allow for two standard errors.
		tail = max(0, tail-int64(math.Sqrt(4*million*float64(tail)/float64(p.seen))))
	}
	return int64(math.Round(float64(p.lags.exceededBy(tail)) * float64(p.trim) / unity))
}

// spansDelays reports whether time has moved by several delays since the
// histogram was halved. In a busy partition, many events say little about time.
func (p *percentile) spansDelays() bool { return (p.front.ms-p.agedMs)/4 >= p.delayMs }

func (p *percentile) steer(behind bool) {
	surplus := -p.tail
	if behind {
		surplus += million
	}
	if p.delayMs == p.ceilingMs {
		p.excess = min(max(p.excess+surplus, 0), 2*bindingExcess)
	} else {
		p.excess = 0
	}
	// The trim rests while it can have no effect: at either limit of the delay,
	// and while the watermark waits for the front after the delay has grown.
	waiting := p.front.ms-p.markMs < p.delayMs/2
	if p.delayMs > 0 && p.excess == 0 && !waiting && p.seen >= warmUp*p.spacing {
		p.trim = min(max(p.trim+surplus*p.gain, unity/2), 2*unity)
	}
}

// age forgets old lags, and does so sooner when a long calm shows that the
// disorder has shrunk.
func (p *percentile) age(behind bool) {
	p.aged++
	if p.aged == 1 {
		p.agedMs = p.front.ms
	}
	p.calm++
	if behind || p.delayMs == 0 {
		p.calm = 0
	}
	switch {
	case p.calm >= max(longCalm*p.spacing, minHalfLife/4):
		p.calm = 0
	case p.aged < max(halfLife*p.spacing, minHalfLife), p.aged < maxHalfLife && !p.spansDelays():
		return
	}
	p.aged = 0
	p.lags.halve()
}

// CeilingBinds reports that more events fall behind than the share allows,
// because the delay may not grow.
func (p *percentile) CeilingBinds() bool { return p.excess >= bindingExcess }

// stored lists the state in the order in which it is stored, as varints. After it
// come a gap and a weight for each bucket of the histogram that is not empty.
func (p *percentile) stored() [12]*int64 {
	f := &p.front
	return [...]*int64{&f.ms, &f.strideMs, &f.run, &f.runMs, &p.markMs, &p.delayMs, &p.trim, &p.seen, &p.aged, &p.agedMs, &p.calm, &p.excess}
}

func (p *percentile) AppendState(b []byte) []byte {
	for _, field := range p.stored() {
		b = wire.AppendVarints(b, *field)
	}
	next := 0
	for i, weight := range p.lags.weights {
		if weight != 0 {
			b = wire.AppendVarints(b, int64(i-next), int64(weight))
			next = i + 1
		}
	}
	return b
}

var errPercentileState = errors.New("the state of the percentile watermark is damaged")

func (p *percentile) RestoreState(b []byte) error {
	if len(b) == 0 {
		return nil // Saved by a kind of generator that remembers nothing.
	}
	in, restored := wire.Reader{Data: b}, *p
	for _, field := range restored.stored() {
		*field = in.Varint()
	}
	restored.lags = lagHistogram{}
	for i := int64(0); in.More(); i++ {
		gap, weight := in.Varint(), in.Varint()
		if gap < 0 || gap >= lagBuckets-i || weight <= 0 || weight > math.MaxUint32 {
			return errPercentileState
		}
		i += gap
		restored.lags.weights[i] = uint32(weight)
		restored.lags.total += weight
	}
	if in.Failed || restored.delayMs < 0 {
		return errPercentileState
	}
	restored.delayMs = min(restored.delayMs, p.ceilingMs)
	*p = restored
	return nil
}
