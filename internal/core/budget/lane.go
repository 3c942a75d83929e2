package budget

import (
	"math/bits"
	"slices"
	"time"
)

const (
	minShareBytes, maxShareBytes       = 16 << 10, 1 << 20
	minResponseBytes, maxResponseBytes = 64 << 10, 2 << 20

	// After a small response that leaves nothing behind, the next fetch waits
	// gatherTime, so that live traffic is read in batches and not a record a request.
	smallBytes = 64 << 10
	gatherTime = 5 * time.Millisecond

	firstRetry = 5 * time.Millisecond
	shortPoll  = 100 * time.Millisecond
	longPoll   = 500 * time.Millisecond
	// longestPoll is the most time that a broker gets to read from tiered storage.
	longestPoll = 4 * time.Second
)

// A Lane is the partitions that are fetched from one broker, one fetch at a
// time: Next, then Accept for each partition in the response, then Done.
type Lane[T Owner] struct {
	budget  *Budget[T]
	wake    func()
	waiting bool // it is among the budget's waitingLanes

	members []*Partition[T]
	changed []*Partition[T]
	left    bool // members and changed may have partitions that went to another lane
	tally   tally
	first   int // the member that a full fetch begins with
	asks    []Ask[T]

	joinedAt time.Duration // when a partition last joined the fetches
	// oneAtATime says that the broker serves a single partition a fetch, as it does from tiered storage.
	oneAtATime bool
	// surplusBytes is by how much the last response passed its limit, if more
	// like it may follow: a broker sends the first batch whatever its size.
	surplusBytes int
	patience     time.Duration
	retry        time.Duration

	flight flight
}

// seat is what a lane last decided about a member.
type seat struct {
	index      int
	limitBytes int
	tally      tally
	changed    bool
}

// tally counts the partitions that are asked for, those of them that are
// behind, and those left out for now.
type tally struct{ asked, behind, leftOut int }

func (t *tally) replace(before, after tally) {
	t.asked += after.asked - before.asked
	t.behind += after.behind - before.behind
	t.leftOut += after.leftOut - before.leftOut
}

// flight is the fetch under way, and what it has brought so far.
type flight struct {
	maxBytes      int
	busy          bool
	bytes, served int
	more          bool
	// ranDry is set if a partition that is being read had nothing left when its answer came.
	ranDry bool
}

// Fetch is a request to send.
type Fetch[T Owner] struct {
	// Asks has the changes since the last fetch, or if Full, every partition to fetch.
	// It is valid until the lane's next fetch.
	Asks     []Ask[T]
	Full     bool
	MaxBytes int
	// Wait is how long the broker may wait for a first byte.
	Wait time.Duration
}

// Ask is a partition's place in a fetch. A limit of 0 takes it out.
type Ask[T Owner] struct {
	Owner      T
	LimitBytes int
}

// NewLane returns an empty lane. It calls wake, which must not call back, when Next may have a new answer.
func (b *Budget[T]) NewLane(wake func()) *Lane[T] {
	b.lanes++
	return &Lane[T]{budget: b, wake: wake, patience: longPoll, retry: firstRetry}
}

// Remove gives up a lane that has no fetch in flight.
func (l *Lane[T]) Remove() { l.budget.lanes-- }

// Assign moves the partition to a lane, or with nil to none.
func (p *Partition[T]) Assign(l *Lane[T]) {
	if p.lane == l {
		return
	}
	if p.lane != nil {
		p.lane.left = true
	}
	p.lane, p.seat = l, (seat{})
	if l != nil {
		p.seat.index = len(l.members)
		l.members = append(l.members, p)
		p.Changed()
	}
}

// Next returns the fetch to send now, if there is one. Unless it is full, it
// takes time in proportion to what has changed. now is on any steady clock.
func (l *Lane[T]) Next(now time.Duration, full bool) (fetch Fetch[T], ok bool) {
	b := l.budget
	if !b.hasRoom(l) {
		if !l.waiting {
			l.waiting = true
			b.waitingLanes = append(b.waitingLanes, l)
		}
		return fetch, false
	}
	if l.left {
		l.recount()
	}
	for _, p := range l.changed {
		l.decide(p, now)
	}
	if l.tally.asked == 0 {
		return fetch, false
	}
	fetch = Fetch[T]{Full: full || l.left, MaxBytes: min(max(b.queued.limit/2/b.lanes, minResponseBytes), maxResponseBytes)}
	fetch.Asks = l.list(fetch.Full)
	l.flight = flight{maxBytes: fetch.MaxBytes}
	switch {
	case l.tally.behind > 0:
		// The answer comes at once, unless from tiered storage, where Kafka
		// before 3.8 cancels a read that takes longer than this.
		fetch.Wait = l.patience
	case l.tally.leftOut == 0:
		fetch.Wait = longPoll
	case now-l.joinedAt > time.Second:
		fetch.Wait = shortPoll
	default:
		// A poll of the quiet partitions would keep the busy ones waiting once they have room again.
		l.flight.busy = true
	}
	b.flightBytes += fetch.MaxBytes
	b.surplusBytes += l.surplusBytes
	return fetch, true
}

// recount forgets the partitions that have left.
func (l *Lane[T]) recount() {
	members := l.members[:0]
	l.changed, l.tally = l.changed[:0], tally{}
	for i, p := range l.members {
		if p.lane == l && p.seat.index == i {
			p.seat = seat{index: len(members), changed: true}
			members = append(members, p)
			l.changed = append(l.changed, p)
		}
	}
	l.members = members
}

func (l *Lane[T]) decide(p *Partition[T], now time.Duration) {
	limit := 0
	after := tally{leftOut: count(!p.finished)}
	if p.wantsMore() {
		limit = min(wholeBatches(l.budget.shareBytes(), p.batchBytes), maxShareBytes)
		if l.oneAtATime {
			limit = maxShareBytes
		}
		after = tally{asked: 1, behind: count(p.behind)}
		if p.seat.limitBytes == 0 {
			l.joinedAt = now
		}
	}
	l.tally.replace(p.seat.tally, after)
	p.seat.limitBytes, p.seat.tally = limit, after
}

// wholeBatches rounds a limit up to a little more than a number of batches. A broker fills a limit to the byte,
// and the batch that it cuts is fetched again. Unless one fits, the partition is served only when it is first.
func wholeBatches(limitBytes, batchBytes int) int {
	if batchBytes < limitBytes/16 {
		return limitBytes
	}
	batches := (limitBytes + batchBytes - 1) / batchBytes
	return batches*batchBytes + batchBytes/8
}

func (l *Lane[T]) list(full bool) []Ask[T] {
	l.asks = l.asks[:0]
	for _, p := range l.changed {
		p.seat.changed = false
		if !full {
			l.asks = append(l.asks, Ask[T]{p.Owner, p.seat.limitBytes})
		}
	}
	l.changed, l.left = l.changed[:0], false
	if !full {
		return l.asks
	}
	// A broker serves in order, so begin after whoever was served last.
	for i := range l.members {
		if p := l.members[(l.first+i)%len(l.members)]; p.seat.limitBytes > 0 {
			l.asks = append(l.asks, Ask[T]{p.Owner, p.seat.limitBytes})
		}
	}
	return l.asks
}

// Answer is one partition's part of a response.
type Answer struct {
	// Bytes is the memory that its whole batches take.
	Bytes int
	// BatchBytes is the size of its largest batch, even of one that was cut short.
	BatchBytes int
	// Behind says that the broker has more after them.
	Behind bool
}

// Accept reports whether to queue an answer. If not, it must be dropped, and will be fetched again.
func (l *Lane[T]) Accept(p *Partition[T], a Answer) (keep bool) {
	queued := &l.budget.queued
	if a.BatchBytes > 0 {
		p.batchBytes = max(a.BatchBytes, p.batchBytes/4*3)
	}
	switch {
	case a.Bytes == 0:
		p.Moved(a.Behind)
		return true
	case !p.paused:
		l.flight.ranDry = l.flight.ranDry || p.queued.bytes == 0
		keep = queued.grow(&p.queued, a.Bytes, true)
	case queued.total+a.Bytes <= queued.limit/2:
		keep = queued.grow(&p.queued, a.Bytes, false)
	default:
		p.evicted = true
	}
	p.Moved(a.Behind || !keep)
	l.first = p.seat.index + 1
	l.flight.bytes += a.Bytes
	l.flight.served++
	l.flight.more = l.flight.more || p.behind
	return keep
}

// Outcome is how a fetch ended.
type Outcome int

// The outcomes.
const (
	Answered  Outcome = iota
	Throttled         // answered, perhaps with nothing for the sake of a quota
	Failed
)

// Rest is the time until the next fetch.
type Rest struct {
	Time time.Duration
	// UntilWoken lets the lane's wake end it early.
	UntilWoken bool
}

// Done ends the fetch.
func (l *Lane[T]) Done(outcome Outcome) Rest {
	b, f := l.budget, l.flight
	b.flightBytes -= f.maxBytes
	b.surplusBytes -= l.surplusBytes
	l.surplusBytes = 0
	if f.more {
		l.surplusBytes = max(f.bytes-f.maxBytes, 0)
	}
	b.wake()
	if outcome == Failed {
		l.retry = min(2*l.retry, longPoll)
		return Rest{Time: l.retry}
	}
	l.retry = firstRetry
	if outcome == Answered {
		l.learn(f)
	}
	havePlenty := !f.ranDry && b.queued.active() >= b.queued.limit/4
	switch {
	case f.bytes == 0 && f.busy:
		return Rest{4 * gatherTime, true}
	case f.more && f.bytes < f.maxBytes/2 && havePlenty:
		// The readers have plenty to do, and a fetch for more partitions costs no more than one for few.
		return Rest{Time: 2 * gatherTime}
	case f.more, f.bytes >= smallBytes, f.bytes > 0 && l.tally.leftOut > 0:
		return Rest{}
	default:
		return Rest{gatherTime, l.tally.leftOut > 0}
	}
}

// learn adapts to a broker that did not send what it has.
func (l *Lane[T]) learn(f flight) {
	switch {
	case l.tally.behind == 0:
		l.oneAtATime, l.patience = false, longPoll
	case f.served > 1:
		l.oneAtATime = false
	case f.served == 1 && l.tally.behind > 1 && f.bytes < f.maxBytes/2 && !l.oneAtATime:
		l.oneAtATime = true
		for _, p := range l.own() {
			p.Changed()
		}
	case f.served == 0 && l.patience < longestPoll:
		l.patience *= 2
	case f.served == 0:
		// It has nothing after all, and waiting on would hold up those who are left out.
		for _, p := range l.own() {
			p.Moved(p.behind && p.seat.limitBytes == 0)
		}
	}
}

// own returns the members that have not left.
func (l *Lane[T]) own() []*Partition[T] {
	return slices.DeleteFunc(slices.Clone(l.members), func(p *Partition[T]) bool { return p.lane != l })
}

// powerAbove returns the least power of two that is greater than n.
func powerAbove(n int) int { return 1 << bits.Len(uint(n)) }
