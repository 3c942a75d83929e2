// Package ledger saves numbered items to a log of chunks in proportion to what
// changed, and writes old pages of them again so that the log stays short.
package ledger

import (
	"iter"
	"math"
	"math/bits"
	"runtime"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/prefetch"
)

// PageItems is how many items make a page, the unit in which state is refreshed.
const PageItems = 256

// A Ledger tracks which of some numbered items have changed, and where in the
// log each page of them was last written whole. The zero Ledger is empty.
type Ledger struct {
	pages   []page
	unsaved int
	// Unshown has dealt with the first shownPages pages in that round.
	round, shownPages int
	// Stored is as of the last save or restore.
	Stored Stored
}

type page struct {
	unsaved      pageSet
	unshown      pageSet // changed since the last early firing
	chunk        uint64  // 0 if the log needs nothing for this page
	bytes, items int64   // of that writing
}

// Stored sums up pages as they were last written whole.
type Stored struct {
	// OldestChunk is the first chunk that they need, or 0 for none.
	OldestChunk  uint64
	Bytes, Items int64
}

// Add takes in further pages.
func (s *Stored) Add(more Stored) {
	// Subtracting 1 makes "none" the greatest.
	s.OldestChunk = min(s.OldestChunk-1, more.OldestChunk-1) + 1
	s.Bytes += more.Bytes
	s.Items += more.Items
}

// Live returns the first chunk that a restore needs, or math.MaxUint64 for none,
// and estimates the bytes of so many items.
func (s Stored) Live(items int64) (oldestChunk uint64, bytes int64) {
	if s.OldestChunk == 0 {
		return math.MaxUint64, 0
	}
	return s.OldestChunk, int64(float64(s.Bytes) * float64(items) / float64(max(s.Items, 1)))
}

type pageSet [PageItems / 64]uint64

func (s *pageSet) add(i uint32)      { s[i%PageItems/64] |= 1 << (i % 64) }
func (s *pageSet) remove(i uint32)   { s[i%PageItems/64] &^= 1 << (i % 64) }
func (s *pageSet) bit(i uint32) int  { return int(s[i%PageItems/64] >> (i % 64) & 1) }
func (s *pageSet) has(i uint32) bool { return s.bit(i) != 0 }

func (s *pageSet) len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

func (l *Ledger) page(id uint32) *page {
	for int(id/PageItems) >= len(l.pages) {
		l.pages = append(l.pages, page{})
	}
	return &l.pages[id/PageItems]
}

// Touch notes that an item must be saved, and shown.
func (l *Ledger) Touch(id uint32) {
	p := l.page(id)
	l.unsaved += 1 - p.unsaved.bit(id)
	p.unsaved.add(id)
	p.unshown.add(id)
}

// Change notes that an item must be saved.
func (l *Ledger) Change(id uint32) {
	p := l.page(id)
	l.unsaved += 1 - p.unsaved.bit(id)
	p.unsaved.add(id)
}

// Prefetch brings what Touch changes for some items into the processor's cache.
func (l *Ledger) Prefetch(ids []uint32) {
	loaded := 0
	for _, id := range ids {
		p := l.page(id)
		loaded += p.unsaved.bit(id) + p.unshown.bit(id)
	}
	runtime.KeepAlive(loaded)
}

// Expect asks for what Touch changes for an item, and does not wait for it. A small ledger stays in the cache by itself.
func (l *Ledger) Expect(id uint32) {
	const smallPages = 256
	if len(l.pages) > smallPages {
		p := l.page(id)
		prefetch.Both(&p.unsaved, &p.unshown)
	}
}

// Unsaved returns how many items must be saved.
func (l *Ledger) Unsaved() int { return l.unsaved }

// Show reports whether an item was still to be shown, which it then no longer is.
func (l *Ledger) Show(id uint32) (wasUnshown bool) {
	set := &l.page(id).unshown
	wasUnshown = set.has(id)
	set.remove(id)
	return wasUnshown
}

// Unshown yields, and forgets, the items that are to be shown. Within a round it goes on at
// the page where it stopped, so that a round ends however many items change meanwhile.
func (l *Ledger) Unshown(round int) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		if round != l.round {
			l.round = round
			l.shownPages = 0
		}
		for ; l.shownPages < len(l.pages); l.shownPages++ {
			set := &l.pages[l.shownPages].unshown
			for w := range set {
				for set[w] != 0 {
					id := uint32(l.shownPages*PageItems + w*64 + bits.TrailingZeros64(set[w]))
					set.remove(id)
					if !yield(id) {
						return
					}
				}
			}
		}
	}
}

// Bytes is the heap that the ledger holds.
func (l *Ledger) Bytes() int64 { return int64(unsafe.Sizeof(page{})) * int64(cap(l.pages)) }
