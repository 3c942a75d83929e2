package budget

// Partition is the account of one partition.
type Partition[T Owner] struct {
	Owner  T
	budget *Budget[T]

	queued, opened account[T]
	paused         bool
	evicted        bool // it lost bytes during this pause, so more would be fetched in vain
	finished       bool
	behind         bool
	waiting        bool // it is among the budget's waitingReaders
	batchBytes     int  // the size of its recent batches

	lane *Lane[T]
	seat seat
}

// Add returns a partition that is fetched once it has a lane.
func (b *Budget[T]) Add(owner T) *Partition[T] {
	p := &Partition[T]{Owner: owner, budget: b}
	p.queued.partition, p.opened.partition = p, p
	p.setBehind(true)
	return p
}

// Remove gives up a partition's bytes and its lane.
func (p *Partition[T]) Remove() {
	p.Assign(nil)
	p.SetFinished(true)
	p.Hold(0, 0)
}

// Queued returns the bytes that the partition holds as they were fetched.
func (p *Partition[T]) Queued() int { return p.queued.bytes }

// Opened returns the bytes that the partition holds decompressed.
func (p *Partition[T]) Opened() int { return p.opened.bytes }

// Hold says what the partition still holds after some of it was read or dropped.
func (p *Partition[T]) Hold(queued, opened int) {
	b := p.budget
	freed := opened < p.opened.bytes
	b.queued.set(&p.queued, queued)
	b.opened.set(&p.opened, opened)
	if freed {
		b.wakeReaders()
	}
	b.wake()
	p.review()
}

// Open asks for room to decompress into. It is needed if the partition has no
// other record to give; if it is refused even so, the owner is woken later.
func (p *Partition[T]) Open(bytes int, needed bool) (granted bool) {
	b := p.budget
	granted = b.opened.grow(&p.opened, bytes, needed)
	if needed && !granted && !p.waiting {
		p.waiting = true
		b.waitingReaders = append(b.waitingReaders, p)
	}
	return granted
}

// Pause says that the partition will not be read until Resume, and lets it be evicted.
func (p *Partition[T]) Pause() {
	p.paused = true
	p.Hold(p.queued.bytes, p.opened.bytes)
	p.budget.queued.evictFor(0)
	p.budget.opened.evictFor(0)
	p.budget.wakeReaders()
}

// Resume undoes Pause.
func (p *Partition[T]) Resume() {
	p.paused, p.evicted = false, false
	p.Hold(p.queued.bytes, p.opened.bytes)
}

// Crowded reports whether so much is paused that, if this partition were too,
// half-read batches would soon be evicted and have to be fetched again.
func (p *Partition[T]) Crowded() bool {
	queued := &p.budget.queued
	opened := &p.budget.opened
	return queued.pausedBytes+p.queued.bytes > queued.limit/4*3 || opened.pausedBytes+p.opened.bytes > opened.limit/4*3
}

// SetFinished says whether fetching has reached the partition's stop, or an error.
func (p *Partition[T]) SetFinished(finished bool) {
	if p.finished != finished {
		p.finished = finished
		p.Moved(!finished)
	}
}

// Moved says that the next fetch starts elsewhere, and whether the broker has records there.
func (p *Partition[T]) Moved(behind bool) {
	p.setBehind(behind)
	p.Changed()
}

func (p *Partition[T]) setBehind(behind bool) {
	behind = behind && !p.finished
	p.budget.behind += count(behind) - count(p.behind)
	p.behind = behind
}

func (p *Partition[T]) evict() {
	p.evicted, p.finished = true, false
	p.Owner.Evict()
	p.Hold(0, 0)
	p.Moved(true)
}

// wantsMore lets an active partition fetch while it reads the last fetch.
func (p *Partition[T]) wantsMore() bool {
	switch {
	case p.finished, p.evicted:
		return false
	case p.paused:
		return p.queued.bytes <= p.budget.shareBytes()/2
	default:
		return p.queued.bytes <= p.budget.shareBytes()
	}
}

// review tells the lane if the partition should join or leave its fetches.
func (p *Partition[T]) review() {
	if p.wantsMore() != (p.seat.limitBytes > 0) {
		p.Changed()
	}
}

// Changed has the lane's next fetch name the partition anew.
func (p *Partition[T]) Changed() {
	l := p.lane
	if l == nil {
		return
	}
	if !p.seat.changed {
		p.seat.changed, l.changed = true, append(l.changed, p)
	}
	if p.seat.limitBytes == 0 && p.wantsMore() {
		l.wake()
	}
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
