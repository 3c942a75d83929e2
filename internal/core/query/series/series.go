// Package series is the one step behind previous, running_sum, increase and the gauges.
//
// Events wait in a queue until the watermark has passed them, and are then taken
// in the order of first. Each finds what its series remembers, gives its windows
// the values that needed that, and leaves new memories behind:
//
//	Add ─▶ queue ─▶ (in order) ─▶ program ─▶ place
//	                                ▲  │
//	                                table: one entry a series
//
// A gauge also adds to windows between events. So a sweep goes through the table
// at each edge of a window, and adds what has held since the last. Sweeps also
// forget the series that have ended. No area spans an edge, and areas are exact,
// so the time of a sweep changes no result.
//
// An aggregate that needs no order takes its value when the event arrives, and is
// no concern of this package.
package series

import (
	"math"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// workPerCall is how many events or series one Advance deals with before it pauses.
const workPerCall = 20_000

// prefetchRun is how many events wait for memory together.
const prefetchRun = 64

// Step holds the waiting events and the series of a job, or of one of its shards.
type Step struct {
	*program
	shape windows.Config
	out   outflow
	forMs int64
	queue queue
	table table
	progress

	// idle is set if no value holds, so that the edges up to the next event need no sweep.
	idle bool
	// slice is the one that an edge was last sought for, from some time within it.
	slice windows.Span
	// work counts what the call at hand has dealt with.
	work int
	// storedPrints are those of the memories that the log's last commit kept whole.
	storedPrints []uint64
}

// progress is how far the step has come.
type progress struct {
	// Events before takenMs have been taken, and so have the first takenCount of those at that time.
	takenMs    int64
	takenCount int
	// Each series has given its windows what held up to sweptMs, or up to its last event if that is later.
	sweptMs int64
	// While sweeping, the first sweptCount entries have done so up to takenMs.
	sweeping   bool
	sweptCount int
}

// New returns a step without state.
func New(job *spec.Spec, place Place) (*Step, error) {
	p, err := compile(job)
	if err != nil {
		return nil, err
	}
	s := &Step{program: p, shape: job.Windows, out: outflow{place: place}, forMs: job.Query.SeriesForMs}
	s.takenMs = watermark.None
	s.sweptMs = watermark.None
	s.table.byKey = p.hasGauges
	return s, nil
}

// IsLate reports whether an event at that time can no longer take its place in the order.
func (s *Step) IsLate(timeMs int64) bool { return timeMs < s.takenMs }

// Add queues an event, unless it is late. It returns the values that need no order,
// which are valid until the next call, or nil if no aggregate takes any.
func (s *Step) Add(e *windows.Event, late bool) (unordered []aggregate.Value) {
	switch {
	case len(s.columns) == 0:
		return e.Values
	case e.Values[s.carried[0]] == aggregate.Unknown:
		// It was read under settings that did not say which series it belongs to.
		return s.unordered(e.Values, aggregate.Unknown)
	case !late:
		s.queue.add(e, s.carried)
	}
	if s.allOrdered {
		return nil
	}
	return s.unordered(e.Values, aggregate.Value{})
}

// ReadyMs returns the watermark up to which windows have all that the step will give them.
func (s *Step) ReadyMs() int64 {
	if s.sweeping {
		return s.takenMs - 1
	}
	return s.takenMs
}

// Reached reports whether the step has nothing to do before the watermark passes that time.
func (s *Step) Reached(watermarkMs int64) bool { return !s.sweeping && s.takenMs >= watermarkMs }

// Begin gives the step a new allowance of work, after which Advance and CatchUp ask for a pause.
func (s *Step) Begin() { s.work = 0 }

// Advance goes towards a watermark, but no further than the next edge that a
// gauge needs, so that windows can fire before the next ones are filled. It returns false for a pause.
// newestMs is the time of the input's newest event, and matters only with watermark.End.
func (s *Step) Advance(watermarkMs, newestMs int64) (more bool) {
	if s.sweeping {
		return s.sweep()
	}
	stopMs := watermarkMs
	edgeMs, needed := s.nextEdge(watermarkMs, newestMs)
	atEdge := needed && edgeMs <= watermarkMs
	if atEdge {
		stopMs = edgeMs
	}
	if !s.takeBefore(stopMs) {
		return false
	}
	if s.table.live == 0 {
		s.sweptMs = stopMs
		s.idle = true
		return true
	}
	// A series that has ended is forgotten at most half of SERIES_FOR later.
	mayForget := s.forMs != spec.SeriesForever && stopMs != watermark.End && stopMs-s.forMs/2 > s.sweptMs
	s.sweeping = atEdge || mayForget
	return !s.sweeping || s.sweep()
}

// CatchUp gives windows what has held up to the watermark, as early results need. It returns false for a pause.
func (s *Step) CatchUp() (done bool) {
	behind := s.hasGauges && !s.idle && s.sweptMs < s.takenMs && s.takenMs != watermark.End
	s.sweeping = s.sweeping || behind
	return !s.sweeping || s.sweep()
}

// nextEdge returns the next edge at which a value may hold.
func (s *Step) nextEdge(watermarkMs, newestMs int64) (edgeMs int64, needed bool) {
	if !s.hasGauges {
		return 0, false
	}
	fromMs := s.takenMs
	if s.idle || s.table.live == 0 {
		if fromMs, needed = s.queue.firstMs(s.takenMs); !needed {
			return 0, false
		}
	} else if watermarkMs == watermark.End && s.sweptMs == s.takenMs && s.takenMs >= s.shape.NextEnd(newestMs) {
		return 0, false // Where the input ends, values hold to the end of its last window.
	}
	if fromMs < s.slice.StartMs || fromMs >= s.slice.EndMs {
		s.slice = windows.Span{StartMs: fromMs, EndMs: s.shape.NextEdge(fromMs)}
	}
	return s.slice.EndMs, true
}

// takeBefore takes the events before a time. It returns false for a pause.
func (s *Step) takeBefore(stopMs int64) (done bool) {
	defer s.out.flush()
	for {
		timeMs, group := s.queue.next(s.takenMs, stopMs)
		if group == nil {
			break
		}
		if timeMs != s.takenMs {
			s.takenMs, s.takenCount = timeMs, 0
		}
		for ; s.takenCount < len(group); s.takenCount++ {
			if s.work >= workPerCall {
				return false
			}
			s.work++
			if s.takenCount%prefetchRun == 0 {
				s.table.prefetch(group[s.takenCount:min(s.takenCount+prefetchRun, len(group))])
			}
			s.take(&group[s.takenCount])
		}
		s.out.flush()
		s.queue.finish()
		// These lie in the bucket, and would keep all of it in memory.
		clear(s.inputs)
	}
	s.takenMs, s.takenCount = stopMs, 0
	s.queue.drop(stopMs)
	return true
}

// take puts one event behind the earlier ones of its series.
func (s *Step) take(w *waiting) {
	for i, rest := 1, w.inputs; i < len(s.inputs); i++ {
		s.inputs[i], rest, _ = aggregate.ReadValue(rest)
	}
	at, e := s.table.intern(w.name, w.hash)
	clear(s.values)
	s.recall(e.memories())
	if e.lastMs != watermark.None {
		s.accrue(s.values, s.memories, e.lastMs, s.sweptMs, w.TimeMs)
		if w.TimeMs-e.lastMs > s.forMs {
			clear(s.memories)
		}
	}
	s.run()
	s.out.add(keyOf(w.name), w.Stamp, s.values)
	s.idle = false
	s.table.update(at, w.TimeMs, s.packMemories())
}

// accrue sets the values of the gauges to what a series has held since its last
// event or since fromMs, and up to toMs. It reports whether that is anything.
func (s *Step) accrue(values, memories []aggregate.Value, lastMs, fromMs, toMs int64) (held bool) {
	if !s.hasGauges {
		return false
	}
	heldMs := min(toMs, s.endMs(lastMs)) - max(lastMs, fromMs)
	return heldMs > 0 && s.areas(values, memories, heldMs)
}

// endMs returns the last time at which an event would continue a series.
func (s *Step) endMs(lastMs int64) int64 {
	if s.forMs == spec.SeriesForever {
		return math.MaxInt64
	}
	return lastMs + s.forMs
}

// sweep brings every series up to takenMs, and forgets those that have ended. It returns false for a pause.
func (s *Step) sweep() (done bool) {
	defer s.out.flush()
	if s.sweptCount == 0 {
		s.idle = true
	}
	for ; s.sweptCount < s.table.entries.Len(); s.sweptCount++ {
		if s.work >= workPerCall {
			return false
		}
		s.work++
		at := uint32(s.sweptCount)
		e := s.table.entries.At(at)
		if e.isFree() {
			continue
		}
		if s.hasGauges {
			s.sweepGauges(e)
		}
		if s.endMs(e.lastMs) < s.takenMs {
			s.table.forget(at)
		}
	}
	s.sweptMs = s.takenMs
	s.sweeping, s.sweptCount = false, 0
	return true
}

func (s *Step) sweepGauges(e *entry) {
	clear(s.values)
	s.recall(e.memories())
	s.idle = s.idle && !s.holds(s.memories)
	if s.accrue(s.values, s.memories, e.lastMs, s.sweptMs, s.takenMs) {
		// It is no event, so it must not give a result its time.
		s.out.add(e.key(), aggregate.Stamp{TimeMs: max(e.lastMs, s.sweptMs), Behind: true}, s.values)
	}
}

// Held gives, for each series of a key, what has held within a window and has not
// been added to it yet. It changes no state. It returns false if the key has more than most series.
func (s *Step) Held(key []byte, window windows.Span, most int, add func(values []aggregate.Value)) bool {
	if !s.hasGauges || s.takenMs == watermark.End {
		return true
	}
	for at, e := range s.table.ofKey(key) {
		most--
		if most < 0 {
			return false
		}
		if s.sweeping && int(at) < s.sweptCount {
			continue
		}
		clear(s.values)
		s.recall(e.memories())
		if s.accrue(s.values, s.memories, e.lastMs, max(s.sweptMs, window.StartMs), min(s.takenMs, window.EndMs)) {
			add(s.values)
		}
	}
	return true
}

// NextMs returns a time before which the step has nothing more for any window, and false if it has nothing at all.
func (s *Step) NextMs() (ms int64, ok bool) {
	holding := s.sweeping || !s.idle && s.table.live > 0
	if s.hasGauges && holding && s.takenMs != watermark.End {
		return s.ReadyMs(), true
	}
	if len(s.queue.buckets) == 0 {
		return 0, false
	}
	return max(s.queue.buckets[0].startMs, s.takenMs), true
}

// Size returns how many series there are, and the memory of those and of the waiting events.
func (s *Step) Size() (series, bytes int64) {
	return int64(s.table.live), s.table.bytes() + s.queue.bytes()
}
