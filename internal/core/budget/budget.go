// Package budget is the consumer's fetch policy: whom to fetch and how much,
// how long to wait and rest, and whose bytes to drop.
//
// Bytes are queued, as a broker sent them, or opened, which is decompressed.
// Each kind has half of the budget. A batch or a record can be larger than
// that, so one partition at a time may overdraw each half.
//
// Paused partitions keep their bytes only until another needs the room. So if
// every partition that is not paused is read sooner or later, each can be.
//
// Nothing here may be called concurrently.
package budget

// DefaultBytes is a budget that suits a process, however many partitions it reads.
const DefaultBytes = 32 << 20

// Owner is whoever keeps a partition's bytes. Its methods are called from
// within those of this package, and must not call back.
type Owner interface {
	// Evict drops all that a paused partition holds, to be fetched again.
	// The partition is then no longer finished.
	Evict()
	// Wake says that a refused [Partition.Open] is worth another try.
	Wake()
}

// Budget is the memory of any number of partitions and lanes.
type Budget[T Owner] struct {
	queued, opened pool[T]
	behind         int // partitions whose broker has more for them
	lanes          int
	flightBytes    int
	surplusBytes   int // of the fetches in flight; see Lane.surplusBytes

	waitingLanes   []*Lane[T]
	waitingReaders []*Partition[T]
}

// New returns a budget of so many bytes.
func New[T Owner](bytes int) *Budget[T] {
	return &Budget[T]{queued: pool[T]{limit: bytes / 2}, opened: pool[T]{limit: bytes / 2}}
}

// Held returns the bytes that are queued or opened.
func (b *Budget[T]) Held() int { return b.queued.total + b.opened.total }

// InFlight returns the bytes that unanswered fetches have asked for. They are held only once accepted.
func (b *Budget[T]) InFlight() int { return b.flightBytes }

// Bound returns what Held never passes, given the largest batch as fetched and
// the most that one partition must have open to read one record.
func (b *Budget[T]) Bound(batchBytes, openBytes int) int {
	return b.queued.limit + b.opened.limit + maxShareBytes + max(batchBytes, maxResponseBytes) + openBytes
}

// shareBytes is how much a partition fetches at once. It is a power of two, so
// that it seldom changes, and a fetch session need not be told about quiet partitions.
func (b *Budget[T]) shareBytes() int {
	return min(max(powerAbove(b.queued.limit/4/max(b.behind, 1))/2, minShareBytes), maxShareBytes)
}

// hasRoom reports whether a lane may fetch. Paused partitions do not count, since they give way.
func (b *Budget[T]) hasRoom(l *Lane[T]) bool {
	room := b.queued.limit/2 - b.queued.active()
	if room <= 0 || l.surplusBytes == 0 {
		return room > 0
	}
	return b.surplusBytes+l.surplusBytes < room || b.surplusBytes == 0 && !b.queued.overdrawnByActive()
}

// wake follows whatever may have made room.
func (b *Budget[T]) wake() {
	if len(b.waitingLanes) == 0 || b.queued.active() >= b.queued.limit/2 {
		return
	}
	for _, l := range b.waitingLanes {
		l.waiting = false
		l.wake()
	}
	b.waitingLanes = b.waitingLanes[:0]
}

func (b *Budget[T]) wakeReaders() {
	for _, p := range b.waitingReaders {
		p.waiting = false
		p.Owner.Wake()
	}
	clear(b.waitingReaders)
	b.waitingReaders = b.waitingReaders[:0]
}
