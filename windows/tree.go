package windows

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A node is a slice, which holds the events that join exactly the same windows,
// or a group of neighbouring nodes. They form a B-tree, ordered by last window and
// then by first, so that no operation has to visit every slice.
type node struct {
	parent *node
	// All its events join these windows. Closing slices leaves a group's as they are.
	windows
	// In a group, the cells are a cache: its slices merged, or nothing.
	cells
	ledger    ledger.Ledger // of a slice
	isApplied bool          // the slice is among the engine's applied ones
	*group                  // nil in a slice
}

type group struct {
	children []*node
	reach    windows // which any of its events join, or more
	sum      summary
	stale    bool // sum must be worked out again, as must that of every ancestor

	// origins has the first cell of each key in the cache, which gives the keys'
	// order. That is the order of their numbers, unless a late event has changed it.
	origins   keyset.Paged[cell]
	reordered bool
	futile    bool // a cache was tried, and was too large
}

const fanOut = 4

// windows are those that end from firstMs to lastMs.
type windows struct{ firstMs, lastMs int64 }

func (w windows) contain(v windows) bool { return w.firstMs <= v.firstMs && v.lastMs <= w.lastMs }
func (w windows) meet(v windows) bool    { return w.firstMs <= v.lastMs && v.firstMs <= w.lastMs }

func (w windows) compare(v windows) int {
	return cmp.Or(cmp.Compare(w.lastMs, v.lastMs), cmp.Compare(w.firstMs, v.firstMs))
}

// cells holds an accumulator for each of some keys. A key's number is its row.
type cells struct {
	keys keyset.Set
	rows *aggregate.Table
}

// A cell is one key's accumulator in a node.
type cell struct {
	node *node
	id   uint32
}

func (c cell) compare(d cell) int {
	return cmp.Or(c.node.windows.compare(d.node.windows), cmp.Compare(c.id, d.id))
}

// hashed is a key with what keyset.Hash gives for it.
type hashed struct {
	key  []byte
	ref  keyset.Ref
	hash uint32
}

func hashKey(key []byte) hashed {
	ref, hash := keyset.Hash(key)
	return hashed{key, ref, hash}
}

func (c *cells) find(k *hashed) (id uint32, ok bool) { return c.keys.Find(k.key, k.ref, k.hash) }

func (c *cells) add(k *hashed) (id uint32) {
	c.rows.New()
	return c.keys.Add(k.key, k.ref, k.hash)
}

// prefetch brings the cells of some keys into the processor's cache.
func (c *cells) prefetch(hashes []uint32) { c.rows.Prefetch(c.keys.Prefetch(hashes)) }

// cellBytes is the heap of a node's cells.
func (n *node) cellBytes() int64 {
	if n.rows == nil {
		return 0
	}
	bytes := n.keys.Bytes() + n.rows.Bytes()
	if n.group != nil {
		bytes += n.origins.Bytes()
	}
	return bytes
}

func newGroup(children ...*node) *node {
	n := &node{group: &group{children: append(make([]*node, 0, fanOut+1), children...), stale: true}}
	n.measure()
	return n
}

// measure adopts a group's children, and takes its windows from theirs.
func (n *node) measure() {
	n.windows = windows{watermark.None, watermark.End}
	n.reach = windows{watermark.End, watermark.None}
	for _, child := range n.children {
		child.parent = n
		n.include(child)
	}
}

func (n *node) include(other *node) {
	reach := other.reached()
	n.windows = windows{max(n.firstMs, other.firstMs), min(n.lastMs, other.lastMs)}
	n.reach = windows{min(n.reach.firstMs, reach.firstMs), max(n.reach.lastMs, reach.lastMs)}
}

func (n *node) reached() windows {
	if n.group == nil {
		return n.windows
	}
	return n.reach
}

// oldest and newest return the first and the last slice of a node that has one.
func (n *node) oldest() *node {
	for n.group != nil {
		n = n.children[0]
	}
	return n
}

func (n *node) newest() *node {
	for n.group != nil {
		n = n.children[len(n.children)-1]
	}
	return n
}

// each visits the slices that join one of some windows, in order, until visit
// returns false. Visit may widen those windows.
func (n *node) each(joining *windows, visit func(slice *node) bool) bool {
	switch {
	case !n.reached().meet(*joining):
		return true
	case n.group == nil:
		return visit(n)
	}
	for _, child := range n.children {
		if !child.each(joining, visit) {
			return false
		}
	}
	return true
}

// search returns the slice of these windows, or else the group and the place for it.
func (n *node) search(w windows) (slice, parent *node, at int) {
	for {
		at := len(n.children)
		for at > 0 && n.children[at-1].newest().compare(w) >= 0 {
			at--
		}
		switch {
		case len(n.children) > 0 && n.children[0].group != nil:
			n = n.children[min(at, len(n.children)-1)]
		case at < len(n.children) && n.children[at].windows == w:
			return n.children[at], nil, 0
		default:
			return nil, n, at
		}
	}
}

// A tree is a group without a parent.
type tree struct{ root *node }

// insert puts a new slice where search said.
func (t *tree) insert(slice, parent *node, at int) {
	slice.parent, parent.children = parent, slices.Insert(parent.children, at, slice)
	for n := parent; n != nil; n = n.parent {
		n.include(slice)
		n.stale = true
	}
	keep := fanOut/2 + 1
	if t.root.newest() == slice {
		keep = fanOut // Slices mostly come in order, and so fill their groups.
	}
	for n := parent; len(n.children) > fanOut; n = n.parent {
		if n.parent == nil {
			t.root = newGroup(n)
		}
		sibling := newGroup(n.children[keep:]...)
		n.children = slices.Delete(n.children, keep, len(n.children))
		sibling.parent = n.parent
		n.measure()
		n.dropCache()
		n.parent.children = slices.Insert(n.parent.children, slices.Index(n.parent.children, n)+1, sibling)
	}
}

// dropUpTo removes the slices whose last window ends at or before ms.
func (t *tree) dropUpTo(ms int64) (dropped bool) {
	for len(t.root.children) > 0 && t.root.oldest().lastMs <= ms {
		dropped = true
		emptied := true
		for n := t.root.oldest().parent; n != nil; n = n.parent {
			if emptied {
				n.children = slices.Delete(n.children, 0, 1)
			}
			n.dropCache()
			emptied = len(n.children) == 0
		}
	}
	for dropped && len(t.root.children) == 1 && t.root.children[0].group != nil {
		t.root = t.root.children[0]
		t.root.parent = nil
	}
	if dropped {
		t.root.measure()
	}
	return dropped
}

func (n *node) dropCache() {
	n.cells = cells{}
	n.origins = keyset.Paged[cell]{}
	n.reordered = false
	n.changed()
}

func (n *node) dropAllCaches() {
	if n.group != nil && n.summary().cacheBytes > 0 {
		for _, child := range n.children {
			child.dropAllCaches()
		}
		n.dropCache()
	}
}

// changed notes that a group's summary no longer holds.
func (n *node) changed() {
	for ; n != nil && !n.stale; n = n.parent {
		n.stale = true
	}
}

// summary adds up the nodes of a group.
type summary struct {
	cells, unsaved int64
	// bytes leaves out the caches, and changedBytes is its share of unsaved cells.
	bytes, cacheBytes, changedBytes int64
	stored                          ledger.Stored
}

func (n *node) summary() *summary {
	if !n.stale {
		return &n.sum
	}
	const nodeBytes, groupBytes = int64(unsafe.Sizeof(node{})), int64(unsafe.Sizeof(group{})) + 8*(fanOut+2)
	s := summary{bytes: nodeBytes + groupBytes, cacheBytes: n.cellBytes()}
	for _, child := range n.children {
		if child.group != nil {
			s.add(child.summary())
			continue
		}
		cells := int64(child.keys.Len())
		unsaved := int64(child.ledger.Unsaved())
		bytes := child.cellBytes()
		s.add(&summary{
			cells: cells, unsaved: unsaved, stored: child.ledger.Stored,
			bytes: nodeBytes + bytes + child.ledger.Bytes(), changedBytes: unsaved * (bytes / max(cells, 1)),
		})
	}
	n.sum, n.stale = s, false
	return &n.sum
}

func (s *summary) add(more *summary) {
	s.cells += more.cells
	s.unsaved += more.unsaved
	s.bytes += more.bytes
	s.cacheBytes += more.cacheBytes
	s.changedBytes += more.changedBytes
	s.stored.Add(more.stored)
}
