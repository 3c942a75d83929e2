package consumer

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/bits"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A chunk is the committed batches that one fetch brought for a partition. One
// without any only moves the position.
type chunk struct {
	batches []byte
	buffer  *buffer
	bytes   int // the memory that it keeps
	end     Position
	packed  bool // some batch cannot be read where it lies
}

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errChecksum  = errors.New("a fetched batch failed its checksum")
	errNewFormat = errors.New("it is in a message format newer than this program")
)

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// splitBatches moves the committed batches that end after from to the front of
// data. It also returns the size of the largest batch, even of one that the
// broker cut short. On an error the chunk has those before the fault.
func splitBatches(data []byte, aborted []abortedTransaction, from Position) (c chunk, largest int, err error) {
	slices.SortFunc(aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	aborting := map[int64]bool{} // the producers whose present transaction ends in an abort
	c = chunk{batches: data[:0], end: from}
	for at := 0; len(data)-at > magicAt; {
		size := rawBatch(data[at:]).size()
		largest = max(largest, size)
		if size > len(data)-at {
			break
		}
		b := rawBatch(data[at : at+size])
		if err := b.verify(); err != nil {
			return c, largest, err
		}
		end, committed := b.end(), true
		if !b.legacy() {
			for ; len(aborted) > 0 && aborted[0].FirstOffset < end.Offset; aborted = aborted[1:] {
				aborting[aborted[0].ProducerID] = true
			}
			committed = b.committed(aborting)
		}
		if end.Offset > c.end.Offset {
			c.end = end
			if committed {
				c.packed = c.packed || b.legacy() || b.codec() != kgo.CodecNone || size > maxRecordBytes
				if len(c.batches) == at {
					c.batches = data[:at+size]
				} else {
					c.batches = append(c.batches, b...)
				}
			}
		}
		at += size
	}
	return c, largest, nil
}

func (b rawBatch) verify() error {
	var sound bool
	switch {
	case len(b) <= magicAt+1:
	case b.legacy():
		sound = uint32(b.int32(lengthEnd)) == crc32.ChecksumIEEE(b[magicAt:])
	case b[magicAt] > 2:
		return errNewFormat
	default:
		sound = len(b) >= recordsAt && uint32(b.int32(checksumAt)) == crc32.Checksum(b[checksumEnd:], castagnoli)
	}
	if !sound {
		return errChecksum
	}
	return nil
}

// committed reports whether the batch has records to read, and notes the end of an abort.
func (b rawBatch) committed(aborting map[int64]bool) bool {
	attributes := b[attributesAt]
	if attributes&controlBit == 0 {
		return b.int32(countAt) > 0 && (attributes&transactionalBit == 0 || !aborting[b.int64(producerAt)])
	}
	// A marker's key is a version and a type of two bytes each.
	var marker Entry
	if new(recordReader).read(&batch{records: b[recordsAt:]}, &marker) > 0 && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0 {
		delete(aborting, b.int64(producerAt))
	}
	return false
}

// detach copies the batches out of their response, which they would otherwise
// keep in memory whole, unless they are nearly all of it.
func (c *chunk) detach(responseBytes int) {
	switch {
	case len(c.batches) == 0:
		c.batches, c.bytes = nil, smallestBuffer
	case len(c.batches) >= max(responseBytes/8*7, 64<<10):
		c.bytes = responseBytes
	default:
		c.buffer = newBuffer(len(c.batches))
		c.batches = append(c.buffer.bytes, c.batches...)
		c.bytes = cap(c.buffer.bytes)
	}
}

// A buffer is memory that is used again. Its slice is always empty.
type buffer struct{ bytes []byte }

const (
	smallestBuffer = 128
	largestClass   = 21
	largestBuffer  = 1 << largestClass
)

// buffers has a pool for each power of two.
var buffers [largestClass + 1]sync.Pool

// bufferBytes returns the capacity of newBuffer(bytes).
func bufferBytes(bytes int) int {
	if bytes > largestBuffer {
		return bytes
	}
	return 1 << bits.Len(uint(max(bytes, smallestBuffer)-1))
}

func newBuffer(bytes int) *buffer {
	if bytes = bufferBytes(bytes); bytes <= largestBuffer {
		if b, ok := buffers[bits.TrailingZeros(uint(bytes))].Get().(*buffer); ok {
			return b
		}
	}
	return &buffer{make([]byte, 0, bytes)}
}

func (b *buffer) release() {
	if b != nil && cap(b.bytes) <= largestBuffer {
		buffers[bits.TrailingZeros(uint(cap(b.bytes)))].Put(b)
	}
}
