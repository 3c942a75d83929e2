package windows

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"math/bits"

	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Log is where an operator saves its state: entries, in chunks whose numbers
// rise from 1. Entries hold absolute values, so a later one overrides an earlier.
type Log interface {
	// Put appends an entry, which it must copy, and returns its chunk.
	Put(entry []byte) (chunk uint64)
	// RefreshBefore returns the first chunk that the log wants to keep. State
	// that a restore would need an earlier one for is written again.
	RefreshBefore() uint64
}

// Entry is an entry of the log, read back.
type Entry struct {
	Data  []byte
	Chunk uint64
	// Columns maps the aggregates with which it was written to today's; -1
	// stands for one that is gone.
	Columns []int
}

// Saved describes the log after a Save.
type Saved struct {
	Progress Progress
	// OldestChunk is the first chunk that a restore needs, or math.MaxUint64 for none.
	OldestChunk uint64
	// LiveBytes estimates the size of all the state, written once.
	LiveBytes int64
}

// pageItems is how many items make a page, the unit in which state is refreshed.
const pageItems = 256

// A ledger tracks which of some numbered items have changed, and where in the
// log each page of them was last written whole.
type ledger struct{ pages []ledgerPage }

type ledgerPage struct {
	unsaved      pageSet
	unshown      pageSet // changed since the last early firing
	chunk        uint64  // 0 if the log needs nothing for this page
	bytes, items int     // of that writing
}

type pageSet [pageItems / 64]uint64

func (s *pageSet) add(i uint32)      { s[i%pageItems/64] |= 1 << (i % 64) }
func (s *pageSet) remove(i uint32)   { s[i%pageItems/64] &^= 1 << (i % 64) }
func (s *pageSet) has(i uint32) bool { return s[i%pageItems/64]&(1<<(i%64)) != 0 }

func (s *pageSet) len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

func (l *ledger) page(id uint32) *ledgerPage {
	if int(id/pageItems) >= len(l.pages) {
		l.pages = growTo(l.pages, int(id/pageItems)+1)
	}
	return &l.pages[id/pageItems]
}

// touch notes that an event changed an item.
func (l *ledger) touch(id uint32) {
	page := l.page(id)
	page.unsaved.add(id)
	page.unshown.add(id)
}

// unshown yields, and forgets, the items that events changed.
func (l *ledger) unshown() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for p := range l.pages {
			set := &l.pages[p].unshown
			for w := range set {
				for set[w] != 0 {
					id := uint32(p*pageItems + w*64 + bits.TrailingZeros64(set[w]))
					if set.remove(id); !yield(id) {
						return
					}
				}
			}
		}
	}
}

func (l *ledger) bytes() int64 { return 88 * int64(cap(l.pages)) }

// The kinds of entry. They are stored, so their numbers never change.
const (
	cellsEntry     = 1
	revisionsEntry = 2
	sessionsEntry  = 3
)

// A saver writes the entries of one Save. An entry is its kind, two times that
// say whose items it has, its page, whether it is the whole page, and then
// each item behind its number in the page.
type saver struct {
	log          Log
	buffer       []byte
	oldestChunk  uint64
	bytes, items int64 // of all pages, when last written whole
	liveItems    int64
}

func newSaver(log Log) *saver { return &saver{log: log, oldestChunk: math.MaxUint64} }

// appendItem appends an item. It appends nothing for an unused number that has not changed.
type appendItem func(b []byte, id uint32, changed bool) []byte

func (s *saver) save(l *ledger, kind byte, owner Span, count int, item appendItem) {
	refreshBefore := max(s.log.RefreshBefore(), 1)
	for p := range l.pages {
		page := &l.pages[p]
		inPage, changed := min(pageItems, count-p*pageItems), page.unsaved.len()
		whole := page.chunk < refreshBefore || changed == inPage
		if changed > 0 || whole && page.chunk != 0 {
			b := binary.AppendVarint(append(s.buffer[:0], kind), owner.StartMs)
			b = binary.AppendVarint(b, owner.EndMs)
			b = binary.AppendUvarint(b, uint64(p))
			s.savePage(page, append(b, flag(whole)), uint32(p*pageItems), inPage, whole, item)
		}
		if page.chunk != 0 {
			s.oldestChunk = min(s.oldestChunk, page.chunk)
			s.bytes, s.items = s.bytes+int64(page.bytes), s.items+int64(page.items)
		}
	}
}

func (s *saver) savePage(page *ledgerPage, b []byte, first uint32, inPage int, whole bool, item appendItem) {
	items := 0
	for i := range uint32(inPage) {
		if changed := page.unsaved.has(i); whole || changed {
			before := len(b)
			if b = item(append(b, byte(i)), first+i, changed); len(b) == before+1 {
				b = b[:before]
			} else {
				items++
			}
		}
	}
	var chunk uint64
	if items > 0 {
		chunk = s.log.Put(b)
	}
	if whole {
		page.chunk, page.bytes, page.items = chunk, len(b), items
	}
	page.unsaved, s.buffer = pageSet{}, b
}

func (s *saver) saved(p Progress) Saved {
	return Saved{Progress: p, OldestChunk: s.oldestChunk, LiveBytes: s.bytes * s.liveItems / max(s.items, 1)}
}

func flag(on bool) byte {
	if on {
		return 1
	}
	return 0
}

var errDamaged = errors.New("window state is damaged")

// maxPages keeps item numbers within 32 bits.
const maxPages = math.MaxUint32 / pageItems

type entryReader struct {
	wire.Reader
	entry Entry
	kind  byte
	owner Span
}

func readEntry(e Entry) *entryReader {
	r := &entryReader{Reader: wire.Reader{Data: e.Data}, entry: e}
	r.kind = r.Byte()
	r.owner = Span{r.Varint(), r.Varint()}
	return r
}

// items calls read with the number of each item. Restored items count as
// changed for early results, since it is not stored whether they were shown.
func (r *entryReader) items(l *ledger, read func(id uint32)) error {
	size, p, whole := len(r.Data), r.Uvarint(), r.Byte() == 1
	if r.Failed || p >= maxPages {
		return errDamaged
	}
	first := uint32(p * pageItems)
	page, items := l.page(first), 0
	for ; r.More(); items++ {
		id := first + uint32(r.Byte())
		page.unshown.add(id)
		read(id)
	}
	if r.Failed {
		return errDamaged
	}
	if whole {
		page.chunk, page.bytes, page.items = r.entry.Chunk, size, items
	}
	return nil
}

func (r *entryReader) row(table *aggregate.Table, row aggregate.Row) {
	if !r.Failed {
		var err error
		r.Data, err = table.ReadRow(row, r.Data, r.entry.Columns)
		r.Failed = err != nil
	}
}
