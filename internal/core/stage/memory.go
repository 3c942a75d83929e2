package stage

import (
	"math"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/query"
)

// The state is measured after this many records, and sooner as it nears a
// limit, so that a partition which does not hold the watermark cannot carry it
// from below near to over unseen.
const (
	rarestMeasure, closestMeasure = roundRecords, 128
	// growthBytes is a generous guess at what one record adds.
	growthBytes = 1 << 10
)

// memory is what the state takes, against MAX_STATE.
type memory struct {
	size       query.Size
	otherBytes int64
	// Near the limit only the inputs that hold the watermark are read, and over it none.
	near, over   bool
	untilMeasure int
}

// Size returns how much state the stage held when it was last measured.
func (s *Stage) Size() query.Size { return s.memory.size }

func (s *Stage) measure() {
	m := &s.memory
	limit := s.options.StateLimitBytes
	if limit == 0 || s.routes() {
		limit = math.MaxInt64
	}
	near := limit / 5 * 4
	m.size = s.pipeline.Size(max(near-m.otherBytes, 0))
	total := m.size.Bytes + m.otherBytes
	m.near, m.over = total > near, total > limit
	if s.routes() {
		m.near = slices.ContainsFunc(s.posts.Windows, func(p Post) bool { return p.NearLimit })
	}

	s.open.unsavedBytes = max(s.pipeline.UnsavedBytes()-s.last.unsavedBytes, 0)
	roomBytes := min(near-total, s.pace.bytes-s.open.bytes-s.open.unsavedBytes)
	m.untilMeasure = int(min(max(roomBytes/growthBytes, closestMeasure), rarestMeasure))
}
