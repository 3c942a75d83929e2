package stage

import "github.com/tidemark-stream/tidemark/internal/core/status"

// Room is a stage's standing under MAX_STATE.
type Room struct {
	// OtherBytes is what the process holds that comes before the stage.
	OtherBytes int64
	// Working is set if the process owns some shard.
	Working bool
}

// Holdings is the state that the stages of one process hold. The zero value is empty.
type Holdings struct{ all []holding }

type holding struct {
	status.Place
	duty  Duty
	bytes int64
}

// Put notes what a stage holds, and returns its room. Owned stages count each
// other alone. A copy counts them and the copies that come before it, so that
// the last copies are the ones to go.
func (h *Holdings) Put(at status.Place, duty Duty, bytes int64) (room Room) {
	own := holding{at, duty, bytes}
	known := false
	for i, other := range h.all {
		if other.Place == at {
			h.all[i] = own
			known = true
			continue
		}
		room.Working = room.Working || other.duty == Own
		if other.comesBefore(own) {
			room.OtherBytes += other.bytes
		}
	}
	if !known {
		h.all = append(h.all, own)
	}
	return room
}

func (h holding) comesBefore(other holding) bool {
	if h.duty != other.duty {
		return h.duty > other.duty
	}
	return h.duty == Own || h.Shard < other.Shard
}

// Bytes returns what all the stages hold.
func (h *Holdings) Bytes() (bytes int64) {
	for _, stage := range h.all {
		bytes += stage.bytes
	}
	return bytes
}

// nearLimit is the size of state from which only the inputs that hold the watermark are read.
func nearLimit(limit int64) int64 { return limit / 5 * 4 }
