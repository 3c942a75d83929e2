package aggregate

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/jsontext"
	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/internal/wire"
)

// This file has the aggregates that keep many of their inputs. They can be large,
// so a log is given only what they gained.

func (k Kind) grows() bool { return k == Collect || k == DistinctExact || k == CollectSet }

// The first byte of their stored form says whether it is all there is so far, or adds to that.
const (
	fromStart = 0
	gained    = 1
)

// pieceBytes is about the most that one call of SaveRow appends for a column.
const pieceBytes = 64 << 10

// MaxCollected is how many values Collect and CollectSet keep.
const MaxCollected = 1000

// collected is the first values in the order of First. Their text is never
// changed, so lists can share it.
type collected struct {
	items     []item
	textBytes int64
	stored    bool // the log has its start
}

type item struct {
	stamped
	saved bool
}

func (s *slot) collected() *collected {
	if s.grown == nil {
		s.grown = new(collected)
	}
	return s.grown.(*collected)
}

func (c *collected) bytes() int64 {
	return int64(unsafe.Sizeof(*c)) + int64(cap(c.items))*int64(unsafe.Sizeof(item{})) + c.textBytes
}

// textBytes allows for the allocator's rounding.
func (it *item) textBytes() int64 { return int64(len(it.value.text)+7) &^ 7 }

func (c *collected) insert(it item) {
	at := len(c.items)
	if at > 0 && it.compare(c.items[at-1].stamped) < 0 {
		at, _ = slices.BinarySearchFunc(c.items, it.stamped, func(kept item, s stamped) int { return kept.compare(s) })
	}
	if at == MaxCollected {
		return
	}
	c.keep(MaxCollected - 1)
	it.value.text = strings.Clone(it.value.text)
	c.items = slices.Insert(c.items, at, it)
	c.textBytes += it.textBytes()
}

// keep drops all but the first n items.
func (c *collected) keep(n int) {
	for len(c.items) > n {
		last := &c.items[len(c.items)-1]
		c.textBytes -= last.textBytes()
		*last = item{}
		c.items = c.items[:len(c.items)-1]
	}
}

func (t *Table) addCollected(cell []uint64, at Stamp, v Value) {
	s := t.edit(cell, formSmall)
	s.collected().insert(item{stamped: stamped{at, v}})
	t.done(s)
}

func (t *Table) mergeCollected(cell []uint64, from *collected) {
	s := t.edit(cell, formSmall)
	c, more := s.collected(), from.items
	if c == from {
		more = slices.Clone(more)
	}
	if len(c.items) == MaxCollected {
		n, _ := slices.BinarySearchFunc(more, c.items[MaxCollected-1].stamped, func(it item, s stamped) int { return it.compare(s) })
		more = more[:n]
	}
	// Merging from the back needs no second list.
	a, b := len(c.items)-1, len(more)-1
	for c.items = append(c.items, more...); b >= 0; {
		if a >= 0 && c.items[a].compare(more[b].stamped) > 0 {
			c.items[a+b+1], a = c.items[a], a-1
		} else {
			c.textBytes += more[b].textBytes()
			c.items[a+b+1] = item{stamped: more[b].stamped}
			b--
		}
	}
	c.keep(MaxCollected)
	t.done(s)
}

// appendJSON ends the list early once dst is longer than mostBytes.
func (c *collected) appendJSON(dst []byte, mostBytes int) []byte {
	for i := range c.items {
		if i > 0 && len(dst) > mostBytes {
			break
		}
		dst = c.items[i].value.AppendJSON(append(dst, "[,"[min(i, 1)]))
	}
	return append(dst, ']')
}

// appendFrom needs no word on what was pushed out of the list: reading pushes it out again.
func (c *collected) appendFrom(dst []byte, all, saving bool) (_ []byte, more bool) {
	all = all || !c.stored
	start := len(dst)
	dst = appendStart(dst, all)
	for i := range c.items {
		it := &c.items[i]
		if it.saved && !all {
			continue
		}
		if more = saving && len(dst)-start > pieceBytes; !more {
			dst = AppendValue(appendStamp(dst, it.at), it.value)
		}
		if saving {
			it.saved, c.stored = !more, true
		}
	}
	return dst, more
}

func appendStart(dst []byte, all bool) []byte {
	if all {
		return append(dst, fromStart)
	}
	return append(dst, gained)
}

func (t *Table) readCollected(kind Kind, cell []uint64, in *reader) {
	for in.upTo(gained); in.More(); {
		at, v := in.stamp(), in.sizedValue()
		if in.require(!v.IsNull()) {
			s := t.edit(cell, formSmall)
			c := s.collected()
			if kind == CollectSet {
				c.insertOnce(item{stamped{at, v}, true})
			} else {
				c.insert(item{stamped{at, v}, true})
			}
			c.stored = true
			t.done(s)
		}
	}
}

// A CollectSet is a list of texts that all have the zero stamp, and so are in the order of their bytes.
func (c *collected) insertOnce(it item) {
	_, found := slices.BinarySearchFunc(c.items, it.value.text, func(kept item, text string) int { return strings.Compare(kept.value.text, text) })
	if !found {
		c.insert(it)
	}
}

func (t *Table) addToSet(cell []uint64, v Value) {
	var buf [48]byte
	text := v.identity(buf[:0])
	if raw, isJSON := v.JSON(); isJSON {
		text = jsontext.AppendCompact(buf[:0], raw)
	}
	s := t.edit(cell, formSmall)
	s.collected().insertOnce(item{stamped: stamped{value: Text(text)}})
	t.done(s)
}

func (t *Table) mergeSet(cell []uint64, from *collected) {
	s := t.edit(cell, formSmall)
	into := s.collected()
	for i := range from.items {
		into.insertOnce(item{stamped: from.items[i].stamped})
	}
	t.done(s)
}

// members is the different values, in the order of their arrival.
type members struct {
	set   keyset.Set
	saved int // how many of them the log has
	// leftOut is what SetSize was given.
	leftOut int64
}

func (s *slot) members() *members {
	if s.grown == nil {
		s.grown = new(members)
	}
	return s.grown.(*members)
}

func (m *members) bytes() int64 { return int64(unsafe.Sizeof(*m)) + m.set.Bytes() }

func (t *Table) addMember(cell []uint64, v Value) {
	var buf [48]byte
	s := t.edit(cell, formSmall)
	s.members().set.Intern(v.identity(buf[:0]))
	t.done(s)
}

func (t *Table) mergeMembers(cell []uint64, from *members) {
	s := t.edit(cell, formSmall)
	into := &s.members().set
	for id := range uint32(from.set.Len()) {
		into.Intern(from.set.Key(id))
	}
	t.done(s)
}

func (t *Table) memberCount(cell []uint64) int64 {
	if cell[0] == 0 {
		return 0
	}
	m := t.slot(cell).members()
	return int64(m.set.Len()) + m.leftOut
}

func (m *members) appendFrom(dst []byte, all, saving bool) (_ []byte, more bool) {
	next, start := m.saved, len(dst)
	if all {
		next = 0
	}
	for dst = appendStart(dst, next == 0); next < m.set.Len() && (!saving || len(dst)-start <= pieceBytes); next++ {
		dst = wire.AppendSized(dst, m.set.Key(uint32(next)))
	}
	if saving {
		m.saved = next
	}
	return dst, next < m.set.Len()
}

func (t *Table) readMembers(cell []uint64, in *reader) {
	in.upTo(gained)
	s := t.edit(cell, formSmall)
	m := s.members()
	for in.More() {
		m.set.Intern(in.Sized())
	}
	m.saved = m.set.Len()
	t.done(s)
}
