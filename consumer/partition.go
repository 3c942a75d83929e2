package consumer

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Partition is one partition being read.
type Partition struct {
	Source
	consumer *Consumer

	// Of the reading goroutine.
	position Position
	current  batch  // the batch being read, if it has records left
	unread   []byte // its records, decompressed
	buffer   []byte // the memory of unread, if that is borrowed
	held     int    // what it has added to the consumer's heldBytes
	record   Record
	peeked   bool

	news atomic.Bool // the queue has a batch, or err is set

	// Under the consumer's lock.
	queue       []batch
	queuedBytes int
	next        Position // where the queue ends
	paused      bool
	leader      int32
	leaderEpoch int32
	readFrom    int32 // the leader, or the replica that it named
	facts       Facts
	err         error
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
	if e.Resume > e.Offset {
		return fmt.Sprintf("offsets %d to %d of %s partition %d were removed before they were read", e.Offset, e.Resume-1, e.Topic, e.Partition)
	}
	return fmt.Sprintf("offsets %d to %d of %s partition %d were read, but its log has since been cut back", e.Resume, e.Offset-1, e.Topic, e.Partition)
}

// Position returns how far the partition has been read. It passes transaction
// markers, aborted records and compacted gaps, so it does reach the high watermark.
func (p *Partition) Position() Position { return p.position }

// Facts returns what fetching has last learnt.
func (p *Partition) Facts() Facts {
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	return p.facts
}

// Waiting reports whether Peek may have something. It moves the position past
// what is not data, and decompresses nothing.
func (p *Partition) Waiting() bool {
	if p.current.count > 0 {
		return true
	}
	if !p.news.Load() {
		return false
	}
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	for len(p.queue) > 0 && p.queue[0].count == 0 {
		p.position = p.dequeue().end
	}
	return p.news.Load()
}

// Peek returns the next record, or nil if none has been fetched. The record is
// valid until Advance. An error stays until Seek.
func (p *Partition) Peek() (*Record, error) {
	for !p.peeked {
		if p.current.count == 0 {
			if ok, err := p.open(); !ok {
				return nil, err
			}
		}
		rest, ok := p.current.readRecord(p.unread, &p.record)
		if !ok {
			return nil, p.damaged(errBadRecord)
		}
		// A fetch starts at a batch, which may start before the position.
		if p.unread = rest; p.record.Offset < p.position.Offset {
			p.countRecord()
		} else {
			p.peeked, p.position.Offset = true, p.record.Offset
		}
	}
	return &p.record, nil
}

// Advance passes the record that Peek returned, and reports whether its batch has more.
func (p *Partition) Advance() (more bool) {
	p.peeked, p.position = false, Position{p.record.Offset + 1, p.current.end.Epoch}
	p.countRecord()
	return p.current.count > 0
}

func (p *Partition) countRecord() {
	if p.current.count--; p.current.count == 0 {
		p.position = p.current.end
		p.closeBatch()
	}
}

// open starts on the next batch of data.
func (p *Partition) open() (ok bool, err error) {
	if !p.Waiting() {
		return false, nil
	}
	c := p.consumer
	c.mu.Lock()
	if err = p.err; len(p.queue) == 0 {
		c.mu.Unlock()
		return false, err
	}
	next := p.dequeue()
	c.mu.Unlock()

	if p.unread = next.records; next.codec != kgo.CodecNone {
		if p.unread, err = c.decompressor.Decompress(next.records, next.codec); err != nil {
			return false, p.damaged(err)
		}
		p.buffer = p.unread
	}
	p.current, p.current.records = next, nil
	return true, nil
}

func (p *Partition) closeBatch() {
	p.consumer.buffers.PutDecompressBytes(p.buffer)
	p.consumer.heldBytes -= p.held
	p.current, p.unread, p.buffer, p.held, p.peeked = batch{}, nil, nil, 0, false
	p.record.Key, p.record.Value = nil, nil
	clear(p.record.Headers)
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

func (p *Partition) damaged(cause error) error {
	err := &DamagedError{p.Source, p.position.Offset, cause}
	p.Seek(p.position)
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	p.fail(err)
	return err
}

// Pause says that the partition will not be read for a while, so that it holds
// little memory. It refuses in the middle of a batch if paused partitions
// already keep too much: read on to the end of the batch, and ask again.
func (p *Partition) Pause() (ok bool) {
	c := p.consumer
	if p.paused {
		return true
	}
	if p.current.count > 0 && p.held == 0 {
		if c.heldBytes+len(p.unread) > heldBytes {
			return false
		}
		p.held = len(p.unread)
		c.heldBytes += p.held
		if !p.peeked && (p.buffer == nil || cap(p.buffer) > 2*p.held) {
			// Keep the rest of the batch, not the response or buffer around it.
			p.unread = bytes.Clone(p.unread)
			c.buffers.PutDecompressBytes(p.buffer)
			p.buffer, p.record.Key, p.record.Value = nil, nil, nil
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p.paused = true
	if c.queuedBytes > 2*budgetBytes {
		p.dropQueue()
	}
	for i := range p.queue {
		p.queue[i].detach()
	}
	return true
}

// Resume undoes Pause.
func (p *Partition) Resume() {
	if p.paused {
		p.consumer.mu.Lock()
		defer p.consumer.mu.Unlock()
		p.paused = false
		p.askForMore()
	}
}

// Seek moves the position, and clears an error.
func (p *Partition) Seek(to Position) {
	p.closeBatch()
	p.position = to
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	p.err = nil
	p.dropQueue()
	p.askForMore()
}

// The methods below need the consumer's lock.

func (p *Partition) enqueue(batches []batch) {
	c := p.consumer
	if len(batches) == 0 || p.paused && c.queuedBytes > 2*budgetBytes {
		return
	}
	for _, b := range batches {
		if p.paused {
			b.detach()
		}
		if b.count > 0 {
			c.batchBytes += (b.bytes() - c.batchBytes) / 8
		}
		p.queue, p.next = append(p.queue, b), b.end
		p.queuedBytes += b.bytes()
		c.queuedBytes += b.bytes()
	}
	p.news.Store(true)
}

func (p *Partition) dequeue() batch {
	b := p.queue[0]
	p.queue[0], p.queue = batch{}, p.queue[1:]
	p.queuedBytes -= b.bytes()
	p.consumer.queuedBytes -= b.bytes()
	p.news.Store(len(p.queue) > 0 || p.err != nil)
	p.askForMore()
	return b
}

func (p *Partition) dropQueue() {
	p.consumer.queuedBytes -= p.queuedBytes
	p.queue, p.queuedBytes, p.next = nil, 0, p.position
	if p.current.count > 0 {
		p.next = p.current.end
	}
	// A lost offset is found again when reading gets there.
	if _, lost := p.err.(*LostError); lost { //nolint:errorlint // set here, never wrapped
		p.err = nil
	}
	p.news.Store(p.err != nil)
}

func (p *Partition) fail(err error) {
	p.err = err
	p.news.Store(true)
	signal(p.consumer.ready)
}

// hungry reports whether the partition should be fetched.
func (p *Partition) hungry() bool {
	c := p.consumer
	if p.err != nil || p.queuedBytes > c.shareBytes()/2 {
		return false
	}
	return c.queuedBytes < budgetBytes || p.queuedBytes == 0 && !p.paused && c.queuedBytes < 3*budgetBytes
}

func (p *Partition) askForMore() {
	if f := p.consumer.fetchers[p.readFrom]; f != nil && p.hungry() {
		signal(f.wake)
	}
}
