package consumer

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

const (
	// blockBytes is about how much is decompressed at a time, so that it is read from the cache.
	blockBytes = 128 << 10
	// wholeBytes is the most that a batch is decompressed to in one piece. A larger one is streamed.
	wholeBytes = largestBuffer
)

// packed is a chunk that is being rewritten as blocks of uncompressed batches.
type packed struct {
	chunk
	large  bool    // the first batch must be streamed
	stream *stream // of the first batch
	err    error   // why the first batch cannot be read
}

// A stream gives a large batch as several small ones.
type stream struct {
	*bufio.Reader
	records int // still to come
	bytes   int // the memory that it takes
}

func (k *packed) left() bool { return len(k.batches) > 0 }

func (k *packed) first() rawBatch { return k.batches[:rawBatch(k.batches).size()] }

// unpack adds a block, and reports whether it did.
func (p *Partition) unpack(needed bool) bool {
	k := &p.packed
	var b block
	if k.err == nil && !k.large && p.reserve(wholeBytes, needed) {
		b = p.unpackWhole()
		defer p.lockAndReport()
	}
	if k.err == nil && k.large && len(b.batches) == 0 {
		p.lockAndReport()
		b = p.unpackPiece(needed)
		defer p.lockAndReport()
	}
	if !k.left() {
		b.end = k.end
		k.buffer.release()
		p.queuedBytes -= k.bytes
		*k = packed{}
	} else if len(b.batches) == 0 {
		return false
	}
	p.blocks = append(p.blocks, b)
	p.openedBytes += b.openedBytes
	return true
}

// reserve asks the budget for room, which lasts until the next report.
func (p *Partition) reserve(bytes int, needed bool) bool {
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	return p.peek.used || p.account.Open(bytes, needed)
}

// unpackWhole decompresses the next batches into one block. It tries a buffer of the size
// that the last block needed, since a block that fills much of its buffer need not be copied.
func (p *Partition) unpackWhole() block {
	k := &p.packed
	scratch := newBuffer(min(max(p.lastBlockBytes*3/2, 2*blockBytes), wholeBytes))
	out := k.fill(scratch.bytes)
	if k.large && cap(out) < wholeBytes {
		scratch.release()
		scratch = newBuffer(wholeBytes)
		out = k.fill(scratch.bytes)
	}
	p.lastBlockBytes = len(out)
	if len(out) > cap(out)/4 {
		return block{batches: out, buffer: scratch, openedBytes: cap(out)}
	}
	defer scratch.release()
	fitting := newBuffer(len(out))
	return block{batches: append(fitting.bytes, out...), buffer: fitting, openedBytes: cap(fitting.bytes)}
}

// fill decompresses batches until they make a block, or the next has no room.
func (k *packed) fill(out []byte) []byte {
	for k.left() && len(out) < blockBytes {
		raw := k.first()
		more, err := appendUnpacked(out, raw)
		hasNoRoom := errors.Is(err, errNoRoom)
		k.large = hasNoRoom && len(out) == 0
		if hasNoRoom {
			break
		}
		k.err = err
		if err != nil {
			break
		}
		out, k.batches = more, k.batches[len(raw):]
	}
	return out
}

func appendUnpacked(out []byte, raw rawBatch) ([]byte, error) {
	if raw.legacy() {
		return appendLegacy(out, raw)
	}
	start := len(out)
	out, err := decompress(append(out, raw[:recordsAt]...), raw[recordsAt:], raw.codec())
	if err == nil {
		rawBatch(out[start:]).put32(lengthAt, len(out)-start-lengthEnd)
	}
	return out, err
}

// unpackPiece returns the next records of a large batch, if there is room for them.
func (p *Partition) unpackPiece(needed bool) (b block) {
	k := &p.packed
	raw := k.first()
	if k.stream == nil {
		const bufferedBytes = 32 << 10
		open, bytes, err := planStream(raw[recordsAt:], raw.codec())
		k.err = err
		if err != nil || !p.reserve(bytes+bufferedBytes, needed) {
			return b
		}
		k.stream = &stream{bufio.NewReaderSize(open(), bufferedBytes), int(raw.int32(countAt)), bytes + bufferedBytes}
		p.openedBytes += k.stream.bytes
	}
	s, limit := k.stream, maxRecordBytes
	if p.peek.used {
		limit = math.MaxInt32
	}
	size, err := s.nextSize()
	room := blockBytes
	if size <= limit {
		room = bufferBytes(max(room, recordsAt+size))
	}
	k.err = err
	if err != nil || !p.reserve(room, needed) {
		return b
	}
	b = block{buffer: newBuffer(room), openedBytes: room}
	piece := append(b.buffer.bytes, raw[:recordsAt]...)
	if size > limit {
		b.batches, k.err = s.cut(piece, size)
	} else {
		b.batches, k.err = s.fill(piece)
	}
	if s.records == 0 && k.err == nil {
		p.openedBytes -= s.bytes
		k.batches = k.batches[len(raw):]
		k.stream = nil
		k.large = false
	}
	return b
}

// nextSize returns the size of the next record, with that of its length.
func (s *stream) nextSize() (int, error) {
	start, err := s.Peek(binary.MaxVarintLen32)
	size, at := varint(start, 0)
	if size <= 0 || size > math.MaxInt32-recordsAt {
		return 0, cmp.Or(err, errBadRecord)
	}
	return at + int(size), nil
}

// fill appends to the header of a batch as many records as fit. It returns those before a fault.
func (s *stream) fill(piece rawBatch) (_ rawBatch, err error) {
	count, lastAt := 0, 0
	for ; count < s.records; count++ {
		size, at := 0, len(piece)
		if size, err = s.nextSize(); err != nil || at+size > cap(piece) {
			break
		}
		if _, err = io.ReadFull(s, piece[at:at+size]); err != nil {
			break
		}
		piece, lastAt = piece[:at+size], at
	}
	if count == 0 {
		return nil, err
	}
	return s.seal(piece, count, lastAt), err
}

// cut passes a record that is too large, and makes one of its beginning.
func (s *stream) cut(piece rawBatch, size int) (rawBatch, error) {
	start := make([]byte, cutBytes)
	if _, err := io.ReadFull(s, start); err != nil {
		return nil, err
	}
	if _, err := s.Discard(size - cutBytes); err != nil {
		return nil, err
	}
	_, at := varint(start, 0)
	deltaMs, at := varint(start, at+1)
	deltaOffset, at := varint(start, at)
	beginning := func() []byte {
		length, from := varint(start, at)
		at = from
		if length < 0 || from > len(start) {
			return nil
		}
		at += int(min(length, int64(len(start)-from)))
		return bytes.Clone(start[from:at])
	}
	key := beginning()
	piece = appendRecord(piece, deltaOffset, deltaMs, key, beginning())
	piece[attributesAt] |= cutBit
	piece.put32(producerAt, size)
	return s.seal(piece, 1, recordsAt), nil
}

// seal completes the header of a piece. Only the last piece ends where the batch does.
func (s *stream) seal(piece rawBatch, count, lastAt int) rawBatch {
	piece.put32(lengthAt, len(piece)-lengthEnd)
	piece.put32(countAt, count)
	if s.records -= count; s.records > 0 {
		if delta, ok := (&batch{records: piece[lastAt:]}).nextOffset(); ok {
			piece.put32(lastDeltaAt, int(delta))
		}
	}
	return piece
}
