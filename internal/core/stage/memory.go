package stage

import (
	"cmp"
	"math"

	"github.com/tidemark-stream/tidemark/internal/core/query"
)

// The state is measured after this many records, and sooner as it nears a
// limit, so that a partition which does not hold the watermark cannot carry it
// from below near to over unseen.
const (
	rarestMeasure, closestMeasure = longestPoll, 128
	// growthBytes is a generous guess at what one record adds.
	growthBytes = 1 << 10
)

// memory is what the state takes, against MAX_STATE.
type memory struct {
	size       query.Size
	otherBytes int64
	// Near the limit only the inputs that hold the watermark are read, and over it only records that add no state.
	near, over   bool
	untilMeasure int
	still        standstill
}

func (r *run) measure() {
	m := &r.memory
	q := r.pipeline.Query
	limit := cmp.Or(r.target.stateLimit(), math.MaxInt64)
	near := nearLimit(limit)
	q.Fit(max(near-m.otherBytes, 0))
	m.size = q.Size()
	total := m.size.Bytes + m.otherBytes
	m.near = total > near || r.target.askedToAlign()
	m.over = total > limit
	r.open.unsavedBytes = max(q.UnsavedBytes()-r.last.unsavedBytes, 0)
	roomBytes := min(near-total, r.pace.bytes-r.open.bytes-r.open.unsavedBytes)
	m.untilMeasure = int(min(max(roomBytes/growthBytes, closestMeasure), rarestMeasure))
}
