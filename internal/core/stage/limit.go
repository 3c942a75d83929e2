package stage

import (
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
)

// Past MAX_STATE an input stops at its first record that would add state. The
// others are read, since they may move the watermark and so free some.

// stuckAfter is how long a bounded run waits at the limit for other shards to make room.
const stuckAfter = 5 * time.Second

// A standstill is a time in which nothing changed that could let a stopped input go on.
type standstill struct {
	since                   time.Duration
	watermarkMs, totalBytes int64
}

// hasRoomFor reports whether a batch's record may be taken, and otherwise stops its input.
func (r *run) hasRoomFor(i int, b *event.Batch, record int) bool {
	if !r.memory.over {
		return true
	}
	in := r.inputs[i]
	in.lacksRoom = r.pipeline.WouldGrow(i, b, record)
	return !in.lacksRoom
}

// reviewLimit has stopped inputs try again once there may be room, and ends a bounded run that cannot go on.
func (r *run) reviewLimit() {
	m := &r.memory
	now := standstill{r.now.Elapsed, r.tracker.Watermark(), m.size.Bytes + m.otherBytes}
	// A record adds nothing once the watermark has made it late.
	if !m.over || now.watermarkMs != m.still.watermarkMs {
		for _, in := range r.inputs {
			in.lacksRoom = false
		}
	}
	isStopped := slices.ContainsFunc(r.inputs, func(in *input) bool { return in.lacksRoom })
	if !isStopped || r.open.moved || now.totalBytes != m.still.totalBytes {
		m.still = now
	}
	if r.spec.StopAt != spec.Never && now.since-m.still.since > stuckAfter {
		r.fail(Refusef("the state takes %d KiB, past the %d KiB of TIDEMARK_MAX_STATE, and the next record would add to it, so this bounded run cannot go on. "+
			"Raise TIDEMARK_MAX_STATE, with the container's memory; or, if unwanted keys fill it, exclude them by TIDEMARK_FILTER and run `tidemark rebuild --yes`. "+
			"Nothing has been dropped", now.totalBytes>>10, r.target.stateLimit()>>10))
	}
}
