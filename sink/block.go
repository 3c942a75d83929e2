package sink

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	blockRecords = 256
	blockBytes   = 64 << 10
	// flightBytes is the memory of all blocks in use. The client's own limit
	// cannot be this low, since it refuses any record larger than that.
	flightBytes = 6 << 20
)

// A block is the memory of some records on their way to Kafka. It is used
// again when all of them have arrived, so that writing allocates next to nothing.
type block struct {
	sink    *Sink
	records []kgo.Record
	headers []kgo.RecordHeader
	bytes   []byte
	// users counts the records in flight, and the sink while it adds more.
	users  atomic.Int32
	failed atomic.Bool
	weight int64 // its share of flightBytes
	sent   func(*kgo.Record, error)

	headerName string // nearly every header has the name of the one before
	// writtenAt dates all its records: reading the clock for each would cost as much as copying it.
	writtenAt time.Time
}

// Blocks for large messages are kept apart: small ones would leave them nearly empty.
var smallBlocks, largeBlocks sync.Pool

func blocksOf(bytes int) *sync.Pool {
	if bytes <= blockBytes {
		return &smallBlocks
	}
	return &largeBlocks
}

// newBlock returns a block with room for a message, whatever its size. A large one
// waits while too many are in use.
func newBlock(s *Sink, bytes, headers int) *block {
	b, _ := blocksOf(bytes).Get().(*block)
	if b == nil {
		b = &block{records: make([]kgo.Record, 0, blockRecords)}
		b.sent = b.finish
	}
	b.sink, b.weight = s, 0
	if bytes > blockBytes {
		b.charge(max(bytes, cap(b.bytes)))
	}
	if cap(b.bytes) < max(bytes, blockBytes) {
		const rounding = 16 << 10 // so that it fits the next message of about this size
		b.bytes = make([]byte, 0, max((bytes+rounding-1)/rounding*rounding, blockBytes))
	}
	if cap(b.headers) <= headers {
		b.headers = make([]kgo.RecordHeader, 0, max(headers, blockRecords))
	}
	b.writtenAt = time.Now()
	b.users.Store(1)
	return b
}

// charge waits for the block's share of the memory. No two that are too large for it get theirs at once.
func (b *block) charge(bytes int) {
	defer func(began time.Time) { b.sink.waited += time.Since(began) }(time.Now())
	if b.weight = int64(min(bytes, flightBytes/2+1)); b.sink.flight.Acquire(b.sink.ctx, b.weight) != nil {
		b.weight = 0 // the transaction is over, and its records will fail
	}
}

func (m *Message) size() int {
	size := len(m.Key) + len(m.Value)
	for _, h := range m.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

func (b *block) fits(bytes, headers int) bool {
	return len(b.records) < cap(b.records) && len(b.bytes)+bytes <= cap(b.bytes) && len(b.headers)+headers <= cap(b.headers)
}

func (b *block) copy(m *Message) *kgo.Record {
	first := len(b.headers)
	for _, h := range m.Headers {
		if b.headerName != string(h.Key) {
			b.headerName = string(h.Key)
		}
		b.headers = append(b.headers, kgo.RecordHeader{Key: b.headerName, Value: b.keep(h.Value)})
	}
	// A record is large, so it is filled where it lies.
	b.records = append(b.records, kgo.Record{})
	r := &b.records[len(b.records)-1]
	r.Topic = m.Topic
	r.Partition = m.Partition
	r.Key = b.keep(m.Key)
	r.Value = b.keep(m.Value)
	r.Headers = b.headers[first:len(b.headers):len(b.headers)]
	r.Timestamp = b.writtenAt
	b.users.Add(1)
	return r
}

// keep copies bytes, and keeps null apart from empty.
func (b *block) keep(data []byte) []byte {
	if data == nil {
		return nil
	}
	from := len(b.bytes)
	b.bytes = append(b.bytes, data...)
	return b.bytes[from:len(b.bytes):len(b.bytes)]
}

func (b *block) finish(r *kgo.Record, err error) {
	if err != nil {
		b.failed.Store(true)
		b.sink.fail(&WriteError{r.Topic, err})
	}
	b.release()
}

// release never reuses the block of a failed record, which a request may still be reading.
func (b *block) release() {
	if b.users.Add(-1) > 0 {
		return
	}
	if !b.failed.Load() {
		b.sink.acked.Add(int64(len(b.bytes)))
	}
	b.sink.flight.Release(b.weight)
	if !b.failed.Load() && cap(b.bytes) <= 1<<20 {
		b.sink = nil
		b.records = b.records[:0]
		b.headers = b.headers[:0]
		b.bytes = b.bytes[:0]
		blocksOf(cap(b.bytes)).Put(b)
	}
}
