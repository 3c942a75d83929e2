package consumer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
)

// Java's clients frame snappy in small blocks. Others send a batch as one block.
var xerialMagic = []byte("\x82SNAPPY\x00")

// snappyBlocks walks either form.
type snappyBlocks struct {
	data   []byte
	framed bool
}

func newSnappyBlocks(data []byte) snappyBlocks {
	const xerialHeaderBytes = 16
	if len(data) >= xerialHeaderBytes && bytes.HasPrefix(data, xerialMagic) {
		return snappyBlocks{data[xerialHeaderBytes:], true}
	}
	return snappyBlocks{data: data}
}

// next returns a block and the size that it decompresses to, or io.EOF.
func (s *snappyBlocks) next() (block []byte, size int, err error) {
	switch {
	case len(s.data) == 0:
		return nil, 0, io.EOF
	case !s.framed:
		block, s.data = s.data, nil
	case len(s.data) < 4 || int64(binary.BigEndian.Uint32(s.data)) > int64(len(s.data)-4):
		return nil, 0, s2.ErrCorrupt
	default:
		end := 4 + int(binary.BigEndian.Uint32(s.data))
		block, s.data = s.data[4:end], s.data[end:]
	}
	size, err = s2.DecodedLen(block)
	return block, size, err
}

func appendSnappy(out, data []byte) ([]byte, error) {
	for blocks := newSnappyBlocks(data); ; {
		block, size, err := blocks.next()
		switch {
		case errors.Is(err, io.EOF):
			return out, nil
		case err != nil:
			return nil, err
		case size > cap(out)-len(out):
			return nil, errNoRoom
		}
		if _, err := s2.Decode(out[len(out):len(out)+size], block); err != nil {
			return nil, err
		}
		out = out[:len(out)+size]
	}
}

// planSnappy is planStream for snappy.
func planSnappy(data []byte) (open func() io.Reader, memoryBytes int, err error) {
	for blocks := newSnappyBlocks(data); ; {
		block, size, err := blocks.next()
		if errors.Is(err, io.EOF) {
			return func() io.Reader { return &snappyReader{blocks: newSnappyBlocks(data)} }, memoryBytes, nil
		}
		if err == nil && size > wholeBytes {
			var pages *pagedBlock
			if pages, err = newPagedBlock(block); err == nil {
				size = pages.memoryBytes
			}
		}
		if err != nil {
			return nil, 0, err
		}
		memoryBytes = max(memoryBytes, size)
	}
}

type snappyReader struct {
	blocks snappyBlocks
	small  []byte
	large  *pagedBlock
	unread []byte
}

func (r *snappyReader) Read(p []byte) (n int, err error) {
	for len(r.unread) == 0 && err == nil {
		if r.large != nil && r.large.page < len(r.large.pages) {
			r.unread = r.large.nextPage()
			continue
		}
		var block []byte
		var size int
		switch block, size, err = r.blocks.next(); {
		case err != nil:
		case size > wholeBytes:
			r.large, err = newPagedBlock(block)
		default:
			r.small = slices.Grow(r.small[:0], size)
			r.unread, err = s2.Decode(r.small[:size], block)
		}
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, err
}

const pageBytes = 4 << 10

type page = [pageBytes]byte

// pagedBlock decompresses a block page by page, which no library does: a copy
// may refer to any earlier byte. A first pass finds how long each page is needed.
type pagedBlock struct {
	elements    []byte
	element     element // what is left of the present one
	size, page  int
	pages       []*page
	expiries    []expiry // by time
	spare       []*page
	memoryBytes int
}

// expiry says that a page is last needed to make another.
type expiry struct{ page, after int32 }

// element is literal bytes, or a copy of earlier ones.
type element struct {
	literal          []byte
	length, distance int
}

func newPagedBlock(block []byte) (*pagedBlock, error) {
	declared, at := binary.Uvarint(block)
	// Three bytes stand for at most 64.
	if declared > 22*uint64(len(block)) {
		return nil, s2.ErrCorrupt
	}
	b := &pagedBlock{elements: block[at:], size: int(declared)}
	b.expiries = make([]expiry, (b.size+pageBytes-1)/pageBytes)
	for i := range b.expiries {
		b.expiries[i] = expiry{int32(i), int32(i)}
	}
	written := 0
	for rest := b.elements; len(rest) > 0; {
		var e element
		if e, rest = nextElement(rest); e.length == 0 || e.length > b.size-written || e.distance > written {
			return nil, s2.ErrCorrupt
		}
		from := written - e.distance
		last := int32((written + e.length - 1) / pageBytes)
		if e.literal == nil {
			b.expiries[from/pageBytes].after = last
			b.expiries[(from+e.length-1)/pageBytes].after = last
		}
		written += e.length
	}
	if written != b.size {
		return nil, s2.ErrCorrupt
	}
	slices.SortFunc(b.expiries, func(x, y expiry) int { return int(x.after - y.after) })
	most := 0
	for expired, e := range b.expiries {
		most = max(most, int(e.after)+1-expired)
	}
	if most*pageBytes > maxHistoryBytes {
		return nil, errHistory
	}
	b.pages = make([]*page, len(b.expiries))
	b.memoryBytes = most*pageBytes + 16*len(b.expiries)
	return b, nil
}

// nextElement gives a length of 0 for a malformed element.
func nextElement(data []byte) (e element, rest []byte) {
	tag := int(data[0])
	extra := [4]int{max(int(data[0]>>2)-59, 0), 1, 2, 4}[data[0]&3]
	if len(data) <= extra {
		return e, nil
	}
	number := 0
	for i := extra; i > 0; i-- {
		number = number<<8 | int(data[i])
	}
	e = element{length: tag>>2 + 1, distance: number}
	rest = data[1+extra:]
	switch tag & 3 {
	case 0:
		e.distance = 0
		if extra > 0 {
			e.length = number + 1
		}
		if e.length <= 0 || e.length > len(rest) {
			return element{}, nil
		}
		e.literal = rest[:e.length]
		return e, rest[e.length:]
	case 1:
		e.length = 4 + tag>>2&7
		e.distance = tag>>5<<8 | number
	}
	if e.distance <= 0 {
		return element{}, nil
	}
	return e, rest
}

// nextPage returns bytes that are valid until the next call.
func (b *pagedBlock) nextPage() []byte {
	for ; int(b.expiries[0].after) < b.page; b.expiries = b.expiries[1:] {
		b.spare = append(b.spare, b.pages[b.expiries[0].page])
	}
	if n := len(b.spare); n > 0 {
		b.pages[b.page], b.spare = b.spare[n-1], b.spare[:n-1]
	} else {
		b.pages[b.page] = new(page)
	}
	start := b.page * pageBytes
	out := b.pages[b.page][:min(pageBytes, b.size-start)]
	for at, e := 0, &b.element; at < len(out); {
		if e.length == 0 {
			*e, b.elements = nextElement(b.elements)
		}
		var n int
		if e.literal != nil {
			n = copy(out[at:], e.literal)
			e.literal = e.literal[n:]
		} else {
			from := start + at - e.distance
			source := b.pages[from/pageBytes][from%pageBytes:]
			n = copy(out[at:], source[:min(len(source), e.length, e.distance)])
		}
		at, e.length = at+n, e.length-n
	}
	b.page++
	return out
}
