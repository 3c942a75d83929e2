package consumer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tidemark-stream/tidemark/internal/core/budget"
)

// Partition is one partition being read. Different partitions may be read by different goroutines.
type Partition struct {
	Source
	consumer *Consumer

	// The reading goroutine changes these under the consumer's lock.
	paused bool
	stop   int64

	// Of the reading goroutine, but under the consumer's lock while paused.
	position Position
	taken
	// Of the reading goroutine.
	headers *headerArena // of the last Lookahead
	looked  bookmark     // where it ended
	peek    peek
	// lastBlockBytes is how much was last decompressed at once.
	lastBlockBytes int

	fetched atomic.Bool // the queue has a chunk, or err is set

	// Under the consumer's lock.
	account     *budget.Partition[*owner]
	queue       []chunk
	queueBytes  int
	next        Position // where the queue ends
	inNews      bool
	leader      int32
	leaderEpoch int32
	leaderless  error     // why the last look for a leader failed
	fetcher     *fetcher  // of the leader or the replica that it named; nil until leaders are looked up again
	stuckAt     int64     // where next was at the last look for a removed tail
	deniedAt    *Position // where next was when such a look was last denied
	facts       Facts
	err         error
}

// taken is what has left the queue and is not yet read, in the order of reading.
type taken struct {
	batch  batch // the first batch of blocks[0], or what is left of it
	blocks []block
	packed packed
	// The memory of all these, as the budget counts it.
	queuedBytes, openedBytes int
}

// Facts is what fetching has last learnt about a partition.
type Facts struct {
	// HighWatermark is where the partition ends. StableOffset is lower while
	// an open transaction hides what lies between them.
	HighWatermark, StableOffset int64
	// Trouble is why the last fetch failed. Fetching is retried.
	Trouble error
}

// LostError reports that a partition no longer has the offset to be read next.
// Reading goes on after a Seek to Resume.
type LostError struct {
	Source
	Offset, Resume int64
}

func (e *LostError) Error() string {
	if e.Resume == e.Offset {
		return fmt.Sprintf("%s partition %d was read up to offset %d, but its log has since been replaced or restored from a copy", e.Topic, e.Partition, e.Offset)
	}
	if e.Resume > e.Offset {
		return fmt.Sprintf("offsets %d to %d of %s partition %d were removed before they were read", e.Offset, e.Resume-1, e.Topic, e.Partition)
	}
	return fmt.Sprintf("offsets %d to %d of %s partition %d were read, but its log has since been cut back", e.Resume, e.Offset-1, e.Topic, e.Partition)
}

// DamagedError reports a batch that passed its checksum and still cannot be read.
type DamagedError struct {
	Source
	Offset int64
	Cause  error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("the batch at offset %d of %s partition %d cannot be read: %v", e.Offset, e.Topic, e.Partition, e.Cause)
}

// Position returns how far the partition has been read. It passes transaction
// markers, aborted records and compacted gaps, so it does reach the high watermark.
func (p *Partition) Position() Position { return p.position }

// Facts returns what fetching has last learnt.
func (p *Partition) Facts() Facts {
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	facts := p.facts
	if p.fetcher != nil {
		facts.Trouble = cmp.Or(p.fetcher.trouble, facts.Trouble)
	}
	facts.Trouble = cmp.Or(facts.Trouble, p.leaderless, p.tailTrouble())
	return facts
}

// Pause says that the partition will not be read for a while. What it holds is
// then dropped if another needs the room, and fetched again. It returns true.
func (p *Partition) Pause() (ok bool) {
	if p.paused {
		return true
	}
	r := &p.peek.record
	if p.peek.valid {
		// It must last until Advance, without keeping a dropped batch in memory.
		r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
		for i, h := range r.Headers {
			r.Headers[i] = Header{bytes.Clone(h.Key), bytes.Clone(h.Value)}
		}
	} else {
		p.releaseHeaders()
	}
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	p.paused = true
	p.report()
	p.account.Pause()
	return true
}

// CheapToPause is false in the middle of a batch that a pause would probably
// cause to be fetched again. A reader that has the choice reads on.
func (p *Partition) CheapToPause() bool {
	if p.paused || p.batch.count == 0 || !p.batch.begun {
		return true
	}
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	return !p.account.Crowded()
}

// Resume undoes Pause. So does reading.
func (p *Partition) Resume() {
	if p.paused {
		p.consumer.mu.Lock()
		defer p.consumer.mu.Unlock()
		p.paused = false
		p.noteEnd()
		p.account.Resume()
		p.report()
	}
}

// Seek moves the position, and clears an error.
func (p *Partition) Seek(to Position) {
	p.peek.valid = false
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	p.position, p.err = to, nil
	p.rewind()
}

// StopAt ends the partition before an offset, until it is given a later one.
// Nothing from there on is read or asked for, and once there it holds no memory.
func (p *Partition) StopAt(offset int64) {
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	p.stop = offset
	if p.position.Offset >= offset {
		p.peek.valid = false
		p.rewind()
	}
	p.noteEnd()
}

func (p *Partition) damaged(cause error) error {
	err := &DamagedError{p.Source, p.position.Offset, cause}
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	p.rewind()
	p.fail(err)
	return err
}

// The methods below need the consumer's lock.

// owner is a partition as the budget sees it.
type owner Partition

func (o *owner) Evict() { (*Partition)(o).drop() }
func (o *owner) Wake()  { (*Partition)(o).announce() }

// report tells the budget what the partition holds. Callers of Peek may wait
// for a record of every partition at once, so what they are reading is not counted.
func (p *Partition) report() {
	if p.peek.used && !p.paused {
		p.account.Hold(p.queueBytes, 0)
	} else {
		p.account.Hold(p.queueBytes+p.queuedBytes, p.openedBytes)
	}
}

// drop forgets all that was fetched. Its buffers are not reused, as a record may still point into them.
func (p *Partition) drop() {
	p.taken = taken{}
	p.queue = nil
	p.queueBytes = 0
	p.next = p.position
	// A lost offset is found again when reading gets there.
	if _, lost := errors.AsType[*LostError](p.err); lost {
		p.err = nil
	}
	p.fetched.Store(p.err != nil)
}

// rewind has fetching go on from the position.
func (p *Partition) rewind() {
	p.drop()
	p.report()
	p.noteEnd()
	p.account.Moved(p.next.Offset < p.facts.StableOffset)
}

func (p *Partition) noteEnd() { p.account.SetFinished(p.err != nil || p.next.Offset >= p.stop) }

func (p *Partition) enqueue(c chunk) {
	p.queue = append(p.queue, c)
	p.queueBytes += c.bytes
	p.next = c.end
	p.fetched.Store(true)
	p.noteEnd()
	p.announce()
}

func (p *Partition) dequeue() chunk {
	c := p.queue[0]
	p.queue = dropFirst(p.queue)
	p.queueBytes -= c.bytes
	p.fetched.Store(len(p.queue) > 0 || p.err != nil)
	return c
}

func (p *Partition) fail(err error) {
	p.err = err
	p.fetched.Store(true)
	p.noteEnd()
	p.announce()
}

func (p *Partition) announce() {
	c := p.consumer
	if !p.inNews {
		p.inNews, c.news = true, append(c.news, p)
	}
	signal(p.consumer.ready)
}

// dropFirst keeps the memory of a short list, so that a steady flow allocates nothing.
func dropFirst[T any](list []T) []T {
	if len(list) > 16 {
		clear(list[:1])
		return list[1:]
	}
	n := copy(list, list[1:])
	clear(list[n:])
	return list[:n]
}
