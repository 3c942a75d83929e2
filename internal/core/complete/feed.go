package complete

import (
	"cmp"
	"slices"
	"sort"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// A Sink takes the events of a complete log.
type Sink interface {
	// Add takes some events, which are only lent. Their times are not before the last watermark.
	Add([]Event) error
	// Advance takes each rise of the watermark.
	Advance(watermarkMs int64) error
}

// runEvents is the most that a sink takes at once.
const runEvents = 128

// A feed is one read of a surveyed log.
type feed struct {
	*Input
	span   windows.Span
	sink   Sink
	cursor Cursor
	queues []*queue
	// driftMs is how far ahead of the slowest partition another may be read.
	driftMs     int64
	watermarkMs int64
	// waiting lists, by time, the stragglers of the span that have not been fed yet.
	waiting []int
	arrived Event
	stray   [1]Event
	// run has events of one queue that the sink takes together.
	run [runEvents]Event
}

// A queue is the events that have been read of one partition, and not fed yet.
type queue struct {
	input int
	// next is the first of them, and rest has the others as Event.append gives them.
	next         Event
	rest, buffer []byte
	ended        bool
	// claimMs is a time that no event to come is before, stragglers apart.
	claimMs int64
	// stragglers are those of the partition that have not been passed.
	stragglers []straggler
}

// Feed gives a sink the events whose times lie in a span, which must be within the one that was surveyed.
// The last watermark that it gives is not after the newest event.
func (in *Input) Feed(span windows.Span, sink Sink) error {
	job := in.options.Spec
	f := &feed{Input: in, span: span, sink: sink, cursor: in.log.Open(in.index.Narrow(span)), watermarkMs: watermark.None}
	defer f.cursor.Close()
	if len(job.Event.DedupBy) > 0 {
		// The first copy to arrive wins, so the partitions go in the order of arrival for as long as an id is remembered.
		f.driftMs = job.Query.DedupForMs
	}
	from := func(ms int64) int {
		return sort.Search(len(in.byTime), func(i int) bool { return in.stragglers[in.byTime[i]].timeMs >= ms })
	}
	f.waiting = in.byTime[from(span.StartMs):from(max(span.StartMs, span.EndMs))]
	for input := range in.log.Extents {
		first, _ := slices.BinarySearchFunc(in.stragglers, input, func(s straggler, input int) int { return cmp.Compare(s.input, input) })
		q := &queue{input: input, claimMs: watermark.None, stragglers: in.stragglers[first:]}
		if err := f.pop(q); err != nil {
			return err
		}
		f.queues = append(f.queues, q)
	}
	for {
		f.queues = slices.DeleteFunc(f.queues, func(q *queue) bool { return q.ended })
		if len(f.queues) == 0 {
			return f.feedStragglers(watermark.End)
		}
		if err := f.takeTurn(); err != nil {
			return err
		}
	}
}

// takeTurn feeds events of one partition, until another should go first.
func (f *feed) takeTurn() error {
	q := f.chooseQueue()
	othersClaimMs, othersWrittenMs := watermark.End, watermark.End
	for _, other := range f.queues {
		if other != q {
			othersClaimMs = min(othersClaimMs, other.claimMs)
			othersWrittenMs = min(othersWrittenMs, other.next.writtenMs)
		}
	}
	for {
		if err := f.advance(min(q.claimMs, othersClaimMs)); err != nil {
			return err
		}
		if err := f.sink.Add(f.nextRun(q)); err != nil {
			return err
		}
		pollEnds := len(q.rest) == 0
		if err := f.pop(q); err != nil {
			return err
		}
		isAhead := q.claimMs-f.driftMs > othersClaimMs
		// Without ids the order of arrival changes nothing, so a whole poll may go at once.
		if q.ended || f.driftMs == 0 && pollEnds || f.driftMs > 0 && (isAhead || q.next.writtenMs > othersWrittenMs) {
			return nil
		}
	}
}

// nextRun takes a queue's next event, and those that may go with it, out of the queue.
func (f *feed) nextRun(q *queue) []Event {
	// Events with ids go one at a time. Between two of them an id may be forgotten, or another partition may have the earlier copy.
	most := len(f.run)
	if hasIDs := len(f.options.Spec.Event.DedupBy) > 0; hasIDs {
		most = 1
	}
	f.run[0], q.next = q.next, f.run[0]
	count := 1
	for ; count < most && len(q.rest) > 0; count++ {
		f.readInto(&f.run[count], q)
	}
	return f.run[:count]
}

// chooseQueue returns the partition whose next event was written first, of those that are not too far ahead.
func (f *feed) chooseQueue() *queue {
	slowest := slices.MinFunc(f.queues, func(a, b *queue) int { return cmp.Compare(a.claimMs, b.claimMs) })
	chosen := slowest
	for _, q := range f.queues {
		if q.claimMs-f.driftMs <= slowest.claimMs && q.next.writtenMs < chosen.next.writtenMs {
			chosen = q
		}
	}
	return chosen
}

func (f *feed) advance(ms int64) error {
	if ms <= f.watermarkMs {
		return nil
	}
	if err := f.feedStragglers(ms); err != nil {
		return err
	}
	f.watermarkMs = ms
	return f.sink.Advance(ms)
}

// feedStragglers feeds those that a watermark is about to pass.
func (f *feed) feedStragglers(upToMs int64) error {
	for len(f.waiting) > 0 {
		s := &f.stragglers[f.waiting[0]]
		if s.timeMs > upToMs {
			break
		}
		f.waiting = f.waiting[1:]
		f.stray[0].read(s.input, s.stored)
		if err := f.sink.Add(f.stray[:]); err != nil {
			return err
		}
	}
	return nil
}

// pop moves a queue on to its next event, or to its end.
func (f *feed) pop(q *queue) error {
	for len(q.rest) == 0 {
		records, err := f.cursor.Next(q.input)
		if err != nil || len(records) == 0 {
			q.ended = true
			return err
		}
		q.buffer = q.buffer[:0]
		if err := f.Read(q.input, records, func(a *pipeline.Arrival) { f.enqueue(q, a) }); err != nil {
			return err
		}
		q.rest = q.buffer
	}
	f.readInto(&q.next, q)
	return nil
}

func (f *feed) readInto(e *Event, q *queue) {
	q.rest = e.read(q.input, q.rest)
	// An event at a session's very end prolongs it, so the watermark stays a millisecond short.
	q.claimMs = max(q.claimMs, e.Stamp.TimeMs-f.marginMs-1)
}

func (f *feed) enqueue(q *queue, a *pipeline.Arrival) {
	for i := range a.Events {
		e := &a.Events[i]
		if e.Kind != event.Data || !Contains(f.span, e.TimeMs) {
			continue
		}
		f.arrived.Set(q.input, a, e)
		if !q.isStraggler(f.arrived.place()) {
			q.buffer = f.arrived.append(q.buffer)
		}
	}
}

// isStraggler must be asked in the order of the log.
func (q *queue) isStraggler(at place) bool {
	for len(q.stragglers) > 0 && q.stragglers[0].compare(at) < 0 {
		q.stragglers = q.stragglers[1:]
	}
	return len(q.stragglers) > 0 && q.stragglers[0].place == at
}
