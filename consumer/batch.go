package consumer

import (
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/record"
)

// Record is one Kafka record. Its bytes are borrowed.
type Record struct {
	Topic       string
	Partition   int32
	Offset      int64
	TimestampMs int64
	Key, Value  []byte
	Headers     []Header
}

// Entry is what [Partition.Lookahead] gives: the fields of a [Record], and
// OversizeBytes, which is 0 unless the record had to be cut.
type Entry = record.Record

// Header is a header of a record.
type Header = struct{ Key, Value []byte }

// The layout of a batch in message format 2. Older formats share it up to the magic byte.
const (
	lengthAt     = 8
	lengthEnd    = 12
	epochAt      = 12
	magicAt      = 16
	checksumAt   = 17
	checksumEnd  = 21
	attributesAt = 22 // their low byte
	lastDeltaAt  = 23
	baseMsAt     = 27
	maxMsAt      = 35
	producerAt   = 43
	countAt      = 57
	recordsAt    = 61

	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	// cutBit is our own. Control batches are never read, so it takes their
	// bit. The batch's one record was cut, and its size stands at producerAt.
	cutBit = controlBit
)

const (
	// maxRecordBytes leaves room for an envelope and headers around 16 MiB.
	maxRecordBytes = 17 << 20
	maxHeaders     = 1 << 16
	// cutBytes is how much is kept of a record past these limits.
	cutBytes = 64 << 10
)

var errBadRecord = errors.New("a record in it is malformed")

// rawBatch is the bytes of a batch.
type rawBatch []byte

func (b rawBatch) int32(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b rawBatch) int64(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

func (b rawBatch) put32(at, value int) { binary.BigEndian.PutUint32(b[at:], uint32(value)) }

// size needs only the beginning of the batch.
func (b rawBatch) size() int { return lengthEnd + max(int(b.int32(lengthAt)), 0) }

func (b rawBatch) legacy() bool { return b[magicAt] < 2 }

func (b rawBatch) codec() kgo.CompressionCodecType {
	return kgo.CompressionCodecType(b[attributesAt] & codecBits)
}

// end follows the last offset, which a batch keeps even when compaction removes that record.
func (b rawBatch) end() Position {
	if b.legacy() {
		return Position{b.int64(0) + 1, -1}
	}
	return Position{b.int64(0) + int64(b.int32(lastDeltaAt)) + 1, b.int32(epochAt)}
}

// batch is a place in an uncompressed batch.
type batch struct {
	records    []byte
	count      int
	baseOffset int64
	baseMs     int64
	end        Position
	appendTime bool // the broker stamped the batch, so its records' own times do not count
	oversize   int

	begun        bool
	passedOffset int64 // of the last record that pass has dropped
}

// begin starts on the first of some batches, and returns the others.
func (b *batch) begin(batches rawBatch) (rest []byte) {
	size := batches.size()
	attributes := batches[attributesAt]
	b.records, b.count = batches[recordsAt:size], int(batches.int32(countAt))
	b.baseOffset = batches.int64(0)
	b.baseMs = batches.int64(baseMsAt)
	b.end = batches.end()
	b.appendTime = attributes&appendTimeBit != 0
	b.oversize = 0
	b.begun = false
	if b.appendTime {
		b.baseMs = batches.int64(maxMsAt)
	}
	if attributes&cutBit != 0 {
		b.oversize = int(batches.int32(producerAt))
	}
	return batches[size:]
}

// nextOffset returns the offset of the next record, unless that is malformed.
func (b *batch) nextOffset() (offset int64, ok bool) {
	size, start := varint(b.records, 0)
	_, at := varint(b.records, start+1)
	delta, at := varint(b.records, at)
	if size < int64(at-start) || size > int64(len(b.records)-start) || at > len(b.records) {
		return b.baseOffset, false
	}
	return b.baseOffset + delta, true
}

// pass drops n records, of which the sizes are known to be sound.
func (b *batch) pass(n int) {
	b.count, b.begun = b.count-n, true
	for ; n > 0; n-- {
		if n == 1 {
			b.passedOffset, _ = b.nextOffset()
		}
		_, at := field(b.records, 0)
		b.records = b.records[min(at, len(b.records)):]
	}
}

// A bookmark is a place in a batch, after a record that has been read.
type bookmark struct {
	end Position // of the batch
	// These count what comes after it.
	records, bytes int
	passedOffset   int64
}

// jump is pass without the walk through the records. It reports false unless they end at the bookmark.
func (b *batch) jump(n int, to bookmark) bool {
	if b.end != to.end || b.count-n != to.records || to.bytes > len(b.records) {
		return false
	}
	b.records = b.records[len(b.records)-to.bytes:]
	b.count = to.records
	b.begun = true
	b.passedOffset = to.passedOffset
	return true
}

// varint reads a zigzag integer. Like field, it reports a fault by returning
// a place beyond the data, which every later read passes on.
func varint(data []byte, at int) (value int64, next int) {
	var zigzag uint64
	for shift := uint(0); uint(at) < uint(len(data)) && shift < 64; shift += 7 {
		b := data[at]
		at++
		zigzag |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return int64(zigzag>>1) ^ -int64(zigzag&1), at
		}
	}
	return 0, len(data) + 1
}

// field reads bytes behind their length, which is negative for null.
func field(data []byte, at int) (value []byte, next int) {
	size, at := varint(data, at)
	switch {
	case size < 0:
		return nil, at
	case size > int64(len(data)-at):
		return nil, len(data) + 1
	}
	end := at + int(size)
	return data[at:end:end], end
}
