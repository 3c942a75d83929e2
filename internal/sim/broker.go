package sim

import (
	"slices"
	"sort"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/budget"
	"github.com/tidemark-stream/tidemark/internal/core/event"
)

const (
	brokers = 2
	// networkBytes is what a broker sends in a second.
	networkBytes = 200 << 20
)

// Log is the committed records of a partition.
type Log struct {
	Topic   string
	Number  int32
	Records []event.Record
	// Start is the first offset that retention has left.
	Start int64
	// DownUntil is when its leader can be reached again.
	DownUntil time.Duration
	// HiddenUntil is when a transaction ends that hides its records, though its leader names their end.
	HiddenUntil time.Duration

	batches []batch
	readers []*reader
}

// A batch ends before an offset. Its sizes are only said, so that huge ones cost nothing.
type batch struct {
	end              int64
	bytes, openBytes int
}

// Append adds a record, which can be read once it is sealed.
func (l *Log) Append(timestampMs int64, key, value []byte) {
	l.Records = append(l.Records, event.Record{
		Topic: l.Topic, Partition: l.Number, Offset: int64(len(l.Records)), TimestampMs: timestampMs, Key: key, Value: value,
	})
}

// Seal makes the records since the last call a batch, of a size as fetched and as opened.
func (l *Log) Seal(bytes, openBytes int) {
	if end := int64(len(l.Records)); end > l.End() {
		l.batches = append(l.batches, batch{end, bytes, openBytes})
		for _, r := range l.readers {
			r.lane.answer(false)
		}
	}
}

// End returns the high watermark.
func (l *Log) End() int64 {
	if len(l.batches) == 0 {
		return 0
	}
	return l.batches[len(l.batches)-1].end
}

func (l *Log) batchesFrom(offset int64) []batch {
	return l.batches[sort.Search(len(l.batches), func(i int) bool { return l.batches[i].end > offset }):]
}

// A lane is the fetching from one broker.
type lane struct {
	*worker
	own    *connection
	policy *budget.Lane[*reader]
	// fetch is the one that the broker has, if polling is set.
	fetch          budget.Fetch[*reader]
	offsets        []int64
	polling, idle  bool
	fetches, rests int
}

func (n *lane) after(d time.Duration, do func()) { n.whileConnected(n.own, d, do) }

func newLane(k *worker) *lane {
	n := &lane{worker: k, own: k.connection, idle: true}
	n.policy = k.budget.NewLane(func() {
		if n.idle {
			n.idle, n.rests = false, n.rests+1
			n.after(0, n.next)
		}
	})
	return n
}

func (n *lane) next() {
	var ok bool
	if n.fetch, ok = n.policy.Next(n.now, true); !ok {
		n.idle = true
		return
	}
	n.fetches++
	n.offsets = n.offsets[:0]
	for _, ask := range n.fetch.Asks {
		n.offsets = append(n.offsets, ask.Owner.next)
	}
	n.polling = true
	n.fetching = append(n.fetching, n)
	this := n.fetches
	n.after(n.fetch.Wait, func() {
		if n.fetches == this {
			n.answer(true)
		}
	})
	n.answer(false)
}

// answer sends what the broker has, unless that is nothing and it may wait on.
func (n *lane) answer(must bool) {
	if !n.polling {
		return
	}
	served := make([][]batch, len(n.offsets))
	total := 0
	for i, ask := range n.fetch.Asks {
		batches := ask.Owner.log.batchesFrom(n.offsets[i])
		count := 0
		bytes := 0
		for ; count < len(batches) && max(ask.Owner.log.DownUntil, ask.Owner.log.HiddenUntil) <= n.now; count++ {
			// The first batch of a response is sent whatever its size.
			size := batches[count].bytes
			if total > 0 && (bytes+size > ask.LimitBytes || total+size > n.fetch.MaxBytes) {
				break
			}
			bytes, total = bytes+size, total+size
		}
		served[i] = batches[:count]
	}
	if total > 0 || must {
		n.polling = false
		n.after(n.latency()+time.Duration(total)*time.Second/networkBytes, func() { n.receive(served) })
	}
}

func (n *lane) receive(served [][]batch) {
	for i, ask := range n.fetch.Asks {
		if r := ask.Owner; r.next == n.offsets[i] {
			r.accept(served[i])
		}
	}
	n.fetching = slices.DeleteFunc(n.fetching, func(other *lane) bool { return other == n })
	rest := n.policy.Done(budget.Answered)
	n.idle, n.rests = rest.UntilWoken, n.rests+1
	this := n.rests
	n.after(rest.Time, func() {
		if n.rests == this {
			n.idle = false
			n.next()
		}
	})
}

// A reader is a partition as a consumer has it.
type reader struct {
	log     *Log
	lane    *lane
	account *budget.Partition[*reader]
	// The batches lie between the position and next. The first few are opened.
	position, next, stop int64
	batches              []batch
	opened               int
	refused              bool // there was no room to open one
}

func (r *reader) Evict() {
	r.batches = nil
	r.opened = 0
	r.next = r.position
	r.refused = false
}

func (r *reader) isLost() bool { return r.position < min(r.log.Start, r.stop) }

func (r *reader) seek(offset int64) {
	r.position = offset
	r.Evict()
	r.hold()
	r.account.SetFinished(r.next >= r.stop)
	r.account.Moved(true)
}

func (r *reader) Wake() {
	r.refused = false
	r.lane.wake()
}

func (r *reader) accept(batches []batch) {
	w := r.lane.World
	answer := budget.Answer{}
	end := r.next
	for _, b := range batches {
		answer.Bytes += b.bytes
		answer.BatchBytes = max(answer.BatchBytes, b.bytes)
		end = b.end
		w.largestBatch = max(w.largestBatch, b.bytes)
		w.largestOpen = max(w.largestOpen, b.openBytes)
	}
	answer.Behind = end < r.log.End() && max(r.log.DownUntil, r.log.HiddenUntil) <= w.now
	if from := r.next; r.lane.policy.Accept(r.account, answer) && len(batches) > 0 && r.next == from {
		r.batches = append(r.batches, batches...)
		r.next = end
		r.account.SetFinished(r.next >= r.stop)
		r.lane.wake()
	}
}

func (r *reader) lookahead(maxRecords int) []event.Record {
	end := min(r.position+int64(maxRecords), r.stop)
	for r.opened < len(r.batches) && (r.opened == 0 || r.batches[r.opened-1].end < end) {
		if r.opened > 0 && r.account.Crowded() || !r.account.Open(r.batches[r.opened].openBytes, r.opened == 0) {
			break
		}
		r.opened++
		r.hold()
	}
	r.refused = r.opened == 0 && len(r.batches) > 0
	if r.opened == 0 {
		return nil
	}
	return r.log.Records[r.position:min(end, r.batches[r.opened-1].end)]
}

func (r *reader) skip(n int) {
	for r.position += int64(n); len(r.batches) > 0 && r.batches[0].end <= r.position; {
		r.batches, r.opened = r.batches[1:], r.opened-1
	}
	if r.position >= r.stop {
		r.batches, r.opened = nil, 0
	}
	r.hold()
}

func (r *reader) hold() {
	var queued, opened int
	for i, b := range r.batches {
		if i < r.opened {
			opened += b.openBytes
		} else {
			queued += b.bytes
		}
	}
	r.account.Hold(queued, opened)
}

func (r *reader) resume() {
	r.account.SetFinished(r.next >= r.stop)
	r.account.Resume()
}
