package stage

import (
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

const (
	// levelWithin is for how long a copy that was level with its log still counts as caught up.
	levelWithin = 2 * time.Second
	// A copy that did not fit is tried again after these times, since its owner's state may have shrunk.
	firstRetry, longestRetry = time.Minute, 16 * time.Minute
)

// copyStatus is how a stage fares as a copy.
type copyStatus struct {
	hasCaughtUp bool
	// levelAt is when it last had read all that was committed, and behind how many offsets it lacks.
	levelAt time.Duration
	behind  int64

	// dropped is why there is no copy, or empty.
	dropped string
	// neededBytes is what the copy held when it was dropped for want of room, or 0.
	neededBytes int64
	retryAfter  time.Duration
}

func (s *Stage) noteLevel(log LogFacts) {
	c := &s.copy
	c.behind = max(s.ends.StableEnd, log.StableEnd, s.position) - s.position
	if s.searched {
		c.dropped = ""
	}
	if c.behind == 0 && s.settled() && !log.Unreached {
		s.plan.Report = s.plan.Report || !c.hasCaughtUp
		c.hasCaughtUp = true
		c.levelAt = s.now.Elapsed
	}
}

// weighCopy drops a copy before the replica's own work would pause, and takes it up again once there is room.
func (s *Stage) weighCopy(facts *Facts) {
	limit := s.options.StateLimitBytes
	if limit == 0 || s.duty == Own {
		return
	}
	if facts.Working {
		limit = nearLimit(limit)
	}
	c := &s.copy
	room := limit - facts.OtherBytes
	if bytes := s.Bytes(); bytes > max(room, 0) {
		c.neededBytes = bytes
		c.retryAfter = min(max(2*c.retryAfter, firstRetry), longestRetry)
		s.startOver()
		s.dropCopy("it does not fit in "+spec.Prefix+"MAX_STATE beside the rest of what this replica holds", c.retryAfter)
		return
	}
	if c.neededBytes > 0 && room > c.neededBytes*5/4 {
		c.neededBytes = 0
		s.recovery.restUntil = 0
	}
}

func (s *Stage) dropCopy(why string, retryAfter time.Duration) {
	s.copy.dropped = why
	s.recovery.restUntil = s.now.Elapsed + retryAfter
}

// Bytes returns how much state the stage holds.
func (s *Stage) Bytes() int64 {
	switch {
	case s.run != nil:
		return s.run.memory.size.Bytes
	case s.query != nil:
		return s.query.Size().Bytes
	case s.view.Query != nil:
		return s.view.Query.Size().Bytes
	}
	return 0
}

// Dropped returns why the stage keeps no copy, or "".
func (s *Stage) Dropped() string { return s.copy.dropped }

// Copy returns a stage that is not running as the status shows it.
func (s *Stage) Copy() status.Copy {
	c := &s.copy
	behind := s.now.Elapsed - c.levelAt
	shown := status.Copy{
		Place: s.options.Place, State: status.CopyCatchingUp, HasCaughtUp: c.hasCaughtUp,
		BehindRecords: c.behind, BehindMs: behind.Milliseconds(), Bytes: s.Bytes(), WatermarkMs: watermark.None,
	}
	if s.reader != nil {
		shown.WatermarkMs = s.checkpoint.WatermarkMs
	}
	switch {
	case c.dropped != "":
		shown.State = status.CopyDropped
	case c.hasCaughtUp && behind < levelWithin && s.searched:
		shown.State = status.CopyCaughtUp
	}
	return shown
}
