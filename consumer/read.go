package consumer

import (
	"math"
	"sync"
)

// A block is uncompressed batches to be read: a chunk as it was fetched, or a part of one that was opened.
type block struct {
	batches []byte
	buffer  *buffer
	end     Position // reached after the last batch, if it is not behind the position
	// What the budget gets back once it is read.
	queuedBytes, openedBytes int
}

// peek is the state of reading by Peek and Advance.
type peek struct {
	record Record
	epoch  int32
	valid  bool
	used   bool // Peek, and not Lookahead, was called last
}

// headerArena has the headers of all records of one Lookahead.
type headerArena struct{ headers []Header }

var headerArenas = sync.Pool{New: func() any { return new(headerArena) }}

// Waiting reports whether reading may give something. It moves the position past
// what is not data, and decompresses nothing.
func (p *Partition) Waiting() bool {
	if !p.paused {
		if reading := p.reading(); reading || !p.fetched.Load() {
			return reading
		}
	}
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	for !p.reading() && len(p.queue) > 0 && len(p.queue[0].batches) == 0 {
		p.reach(p.dequeue().end)
		p.report()
	}
	if p.position.Offset >= p.stop && p.fetched.Load() {
		p.err = nil
		p.rewind()
	}
	return p.reading() || p.fetched.Load()
}

// AtHand reports whether more records lie in the memory that has just been read, and so are likely in the processor's cache.
func (p *Partition) AtHand() bool { return !p.paused && len(p.blocks) > 0 }

func (p *Partition) reading() bool { return len(p.blocks) > 0 || p.packed.left() }

// Lookahead overwrites into with the next records, and leaves the position at
// the first of them. It stops at maxRecords, or with the record that reaches
// maxBytes. It may stop sooner, where it would have to decompress much more than
// it could give. The records are valid, for any goroutine, until the partition
// is next read, skipped, paused or moved. An error stays until Seek.
//
// It gives nothing while partitions that are not paused have all the memory;
// [Consumer.Ready] tells when to try again. A record of more than 17 MiB or
// 65,536 headers comes cut, with its OversizeBytes set.
func (p *Partition) Lookahead(into []Entry, maxRecords, maxBytes int) ([]Entry, error) {
	p.peek.valid, p.peek.used = false, false
	records, err := p.look(into[:0], maxRecords, maxBytes)
	if len(records) < len(into) {
		clear(into[len(records):]) // or they would keep old batches in memory
	}
	return records, err
}

func (p *Partition) look(into []Entry, maxRecords, maxBytes int) ([]Entry, error) {
	p.Resume()
	for p.settle(); p.batch.count == 0; p.settle() {
		if p.position.Offset >= p.stop {
			return into, nil
		}
		if more, err := p.extend(true); !more {
			return into, err
		}
	}
	if p.headers == nil {
		p.headers = headerArenas.Get().(*headerArena)
	}
	clear(p.headers.headers)
	reader := recordReader{
		source: &p.Source, headers: p.headers.headers[:0], maxHeaders: maxHeaders,
		maxRecords: maxRecords, bytesLeft: maxBytes, stop: p.stop,
	}
	if p.peek.used {
		reader.maxHeaders = math.MaxInt
	}
	b := p.batch
	batches := p.blocks[0].batches
	nextBlock := 1
	for full := false; !full; {
		switch {
		case b.count > 0:
			var err error
			if into, full, err = reader.readAll(&b, into); err != nil && len(into) == 0 {
				return into, p.damaged(err)
			}
		case len(batches) > 0:
			batches = b.begin(batches)
		case nextBlock < len(p.blocks):
			batches = p.blocks[nextBlock].batches
			nextBlock++
		case reader.bytesLeft < 2*blockBytes && p.blocks[nextBlock-1].openedBytes > 0:
			// What is decompressed now, and read only after other partitions, has left the cache by then.
			full = true
		default:
			more, _ := p.extend(false) // an error waits until it is next
			full = !more
		}
	}
	p.headers.headers = reader.headers
	p.looked = bookmark{}
	if len(into) > 0 {
		p.looked = bookmark{b.end, b.count, len(b.records), into[len(into)-1].Offset}
	}
	return into, nil
}

// Skip moves past the first n records of the last Lookahead, and past what follows them and is not data.
func (p *Partition) Skip(n int) {
	p.releaseHeaders()
	if !p.paused {
		p.pass(n)
		p.settle()
	}
	p.Waiting()
}

// pass drops n records. It leaves it to settle to find the position within a batch.
func (p *Partition) pass(n int) {
	for b := &p.batch; n > 0; {
		switch {
		case b.count > n:
			if !b.jump(n, p.looked) {
				b.pass(n)
			}
			offset, _ := b.nextOffset() // of a malformed record, its batch's base
			p.reach(Position{max(offset, b.passedOffset+1), b.end.Epoch})
			return
		case b.count > 0:
			n, b.count = n-b.count, 0
			p.reach(b.end)
		case !p.nextBatch():
			return
		}
	}
}

// settle moves to the first record at or after the position, among the blocks.
func (p *Partition) settle() {
	for b := &p.batch; p.position.Offset < p.stop; {
		if b.count == 0 {
			if !p.nextBatch() {
				return
			}
			continue
		}
		// A fetch starts at a batch, which may start before the position.
		offset, ok := b.nextOffset()
		switch {
		case b.end.Offset <= p.position.Offset:
			b.count = 0
		case !ok || offset == p.position.Offset:
			return
		case offset > p.position.Offset:
			p.reach(Position{offset, b.end.Epoch})
		default:
			b.pass(1)
			if b.count == 0 {
				p.reach(b.end)
			}
		}
	}
	if p.reading() {
		p.StopAt(p.stop)
	}
}

// nextBatch goes on to the next batch or block, and reports whether there was one.
func (p *Partition) nextBatch() bool {
	if len(p.blocks) == 0 {
		return false
	}
	first := &p.blocks[0]
	if len(first.batches) > 0 {
		first.batches = p.batch.begin(first.batches)
		return true
	}
	p.reach(first.end)
	first.buffer.release()
	p.queuedBytes -= first.queuedBytes
	p.openedBytes -= first.openedBytes
	p.batch, p.blocks = batch{}, dropFirst(p.blocks)
	p.lockAndReport()
	return true
}

func (p *Partition) reach(to Position) {
	if to.Offset > p.position.Offset {
		p.position = to
	}
}

// extend adds a block, if there is one to add.
func (p *Partition) extend(needed bool) (more bool, err error) {
	if !p.packed.left() {
		if !p.fetched.Load() {
			return false, nil
		}
		c, ok, err := p.takeChunk()
		if !ok {
			return false, err
		}
		if !c.packed {
			p.blocks = append(p.blocks, block{batches: c.batches, buffer: c.buffer, end: c.end, queuedBytes: c.bytes})
			return true, nil
		}
		p.packed = packed{chunk: c}
	}
	more = p.unpack(needed)
	if !more && needed && p.packed.err != nil {
		return false, p.damaged(p.packed.err)
	}
	return more, nil
}

func (p *Partition) takeChunk() (c chunk, ok bool, err error) {
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	if len(p.queue) == 0 {
		return c, false, p.err
	}
	c = p.dequeue()
	p.queuedBytes += c.bytes
	p.report()
	return c, true, nil
}

func (p *Partition) lockAndReport() {
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	p.report()
}

func (p *Partition) releaseHeaders() {
	if arena := p.headers; arena != nil {
		clear(arena.headers)
		p.headers, arena.headers = nil, arena.headers[:0]
		headerArenas.Put(arena)
	}
}

// Peek returns the next record, or nil if none has been fetched. The record is
// valid until Advance. An error stays until Seek.
//
// Unlike Lookahead it never waits for memory or cuts a record: each partition
// that is not paused may hold one fetch and one record outside the budget.
func (p *Partition) Peek() (*Record, error) {
	if !p.peek.valid {
		p.peek.used = true
		var one [1]Entry
		if records, err := p.look(one[:0], 1, 0); len(records) == 0 {
			return nil, err
		}
		e := &one[0]
		p.peek.record = Record{e.Topic, e.Partition, e.Offset, e.TimestampMs, e.Key, e.Value, e.Headers}
		p.peek.valid = true
		p.peek.epoch = p.batch.end.Epoch
	}
	return &p.peek.record, nil
}

// Advance passes the record that Peek returned, and reports whether its batch has more.
func (p *Partition) Advance() (more bool) {
	p.Resume()
	r := &p.peek.record
	next := Position{r.Offset + 1, p.peek.epoch}
	more = p.batch.count > 1
	p.peek.valid = false
	r.Key = nil
	r.Value = nil
	r.Headers = nil
	p.pass(1)
	p.reach(next) // even if the batch was dropped during a pause
	if !more || next.Offset >= p.stop {
		p.Skip(0)
	}
	return more
}
