package ledger

import (
	"encoding/binary"
	"math"

	"github.com/tidemark-stream/tidemark/internal/wire"
)

// Log is windows.Log.
type Log interface {
	Put(entry []byte) (chunk uint64)
	RefreshBefore() uint64
}

// Header begins an entry: its kind, and two numbers that say whose items it has.
// Its page, how much of the page it has, and each item behind its place in the page follow.
type Header struct {
	Kind byte
	A, B int64
}

// Append appends the stored form of h.
func (h Header) Append(b []byte) []byte { return wire.AppendVarints(append(b, h.Kind), h.A, h.B) }

// How much of a page an entry has. These numbers are stored.
const (
	changes = iota
	wholePage
	restOfPage // continues the entry before
)

// entryBytes is the size past which a page goes on in another entry.
const entryBytes = 64 << 10

// Part is what is wanted of an item.
type Part uint8

const (
	// Refresh is all of an item that has not changed. An unused number appends nothing.
	Refresh Part = iota
	// All is all of an item that has changed.
	All
	// Change is all of an item, or what it has gained since it was last appended.
	Change
)

// AppendItem appends an item. One that is too large to append at once returns
// more, and is asked for its Change until it is done.
type AppendItem func(b []byte, id uint32, part Part) (_ []byte, more bool)

// A Saver writes the entries of one commit.
type Saver struct {
	Log Log
	// Growing says that an item's Change may be much less than All of it.
	Growing bool
	// Written is the size of the entries so far, and Changed that of those not written just to refresh.
	Written, Changed int64

	buffer []byte
}

// Wants reports whether Save would write for pages with so many unsaved items.
func (s *Saver) Wants(stored Stored, unsaved int64) bool {
	return unsaved > 0 || stored.OldestChunk != 0 && stored.OldestChunk < s.Log.RefreshBefore()
}

// Save writes what changed of count items, and the pages that the log wants
// refreshed. It brings l.Stored up to date.
func (s *Saver) Save(l *Ledger, h Header, count int, item AppendItem) {
	refreshBefore := max(s.Log.RefreshBefore(), 1)
	l.Stored, l.unsaved = Stored{}, 0
	for i := range l.pages {
		p := &l.pages[i]
		inPage := min(PageItems, count-i*PageItems)
		changed := p.unsaved.len()
		before := s.Written
		whole := p.chunk < refreshBefore || changed == inPage && !s.Growing
		if changed > 0 || whole && p.chunk != 0 {
			s.savePage(p, h, uint32(i), inPage, whole, item)
		}
		if p.chunk != 0 {
			l.Stored.Add(Stored{p.chunk, p.bytes, p.items})
		}
		written := s.Written - before
		if whole {
			s.Changed += written * int64(changed) / max(p.items, int64(changed), 1)
		} else {
			s.Changed += written
		}
	}
}

func (s *Saver) savePage(p *page, h Header, number uint32, inPage int, whole bool, item AppendItem) {
	b := append(binary.AppendUvarint(h.Append(s.buffer[:0]), uint64(number)), changes)
	head := len(b)
	if whole {
		b[head-1] = wholePage
		p.chunk = 0
		p.bytes = 0
		p.items = 0
	}
	for i := range uint32(inPage) {
		part := Change
		switch changed := p.unsaved.has(i); {
		case whole && changed:
			part = All
		case whole:
			part = Refresh
		case !changed:
			continue
		}
		for more := true; more; part = Change {
			before := len(b)
			if b, more = item(append(b, byte(i)), number*PageItems+i, part); len(b) == before+1 {
				b = b[:before]
			} else if part != Change {
				p.items++
			}
			if len(b) > entryBytes {
				b = s.put(p, b, head)
			}
		}
	}
	p.unsaved, s.buffer = pageSet{}, s.put(p, b, head)
}

// put writes an entry if it has items, and returns the head of the next.
func (s *Saver) put(p *page, b []byte, head int) []byte {
	if len(b) == head {
		return b
	}
	chunk := s.Log.Put(b)
	s.Written += int64(len(b))
	switch b[head-1] {
	case wholePage:
		p.chunk = chunk
		p.bytes = int64(len(b))
		b[head-1] = restOfPage
	case restOfPage:
		p.bytes += int64(len(b))
	}
	return b[:head]
}

// Reader reads an entry.
type Reader struct {
	wire.Reader
	Header
	chunk uint64
}

// Read reads the header of an entry that began in the given chunk.
func Read(entry []byte, chunk uint64) *Reader {
	r := &Reader{Reader: wire.Reader{Data: entry}, chunk: chunk}
	r.Header = Header{r.Byte(), r.Varint(), r.Varint()}
	return r
}

// maxPages keeps item numbers within 32 bits.
const maxPages = math.MaxUint32 / PageItems

// Items calls read with the number of each item, which must read it from r, and
// reports whether the entry was sound. Restored items are to be shown, since it
// is not stored whether they were. Call l.Restored after the last entry.
func (r *Reader) Items(l *Ledger, read func(id uint32)) (ok bool) {
	size := int64(len(r.Data))
	number := r.Uvarint()
	has := r.Byte()
	if r.Failed || number >= maxPages || has > restOfPage {
		return false
	}
	first := uint32(number * PageItems)
	p := l.page(first)
	if has == wholePage {
		p.chunk = r.chunk
		p.bytes = 0
		p.items = 0
	}
	var seen pageSet
	for r.More() {
		id := first + uint32(r.Byte())
		p.unshown.add(id)
		seen.add(id)
		read(id)
	}
	if has != changes {
		p.bytes, p.items = p.bytes+size, p.items+int64(seen.len())
	}
	return !r.Failed
}

// Restored brings l.Stored up to date after a restore.
func (l *Ledger) Restored() {
	l.Stored = Stored{}
	for _, p := range l.pages {
		if p.chunk != 0 {
			l.Stored.Add(Stored{p.chunk, p.bytes, p.items})
		}
	}
}
