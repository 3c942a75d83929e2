package field

import (
	"slices"
	"strconv"
	"strings"
)

// Limits on one record. Past any of them it is invalid, with ReasonTooLarge.
const (
	MaxRecordBytes = 16 << 20
	MaxNesting     = 1000
	// MaxElements is how many elements UNNEST takes from one array and its like, and how many events it makes.
	MaxElements = 250_000
	// MaxKeptValues bounds the memory of those elements' wanted fields.
	MaxKeptValues = 1_000_000
)

// A Tree is the paths that are wanted from a payload, and where their values
// go. A format walks it beside the payload. It serves one goroutine.
type Tree struct {
	Scope
	// Arena is for values that are not in the record as they stand.
	Arena *Arena
	// Nodes are all nodes, by Node.Index.
	Nodes []*Node

	unnested []*List
	kept     int
	// Overflowed is set once the elements to unnest have passed a limit.
	Overflowed bool
	// Tombstone is set for a payload that stands for none, and Unread for an array of which no element is wanted.
	Tombstone, Unread bool
}

// NewTree returns a tree that wants nothing yet. All paths must be added before a format sees it.
func NewTree(arena *Arena) *Tree {
	t := &Tree{Arena: arena}
	t.init(t, "")
	return t
}

// Clear forgets the last payload.
func (t *Tree) Clear() {
	t.Scope.clear()
	for _, l := range t.unnested {
		l.rows = l.rows[:0]
	}
	t.kept = 0
	t.Overflowed = false
	t.Tombstone = false
	t.Unread = false
}

// HasLists reports whether all elements of some array are wanted.
func (t *Tree) HasLists() bool {
	return slices.ContainsFunc(t.Nodes, func(n *Node) bool { return n.Each != nil })
}

// A Node is a wanted path or a prefix of one.
type Node struct {
	// Into receives the value, if this path is itself wanted. An object or an array is given as JSON.
	Into *Value
	// NoArray is set if Into may be left missing where the value is an array.
	NoArray bool
	// Members has an edge to every node below, not only to the children, because a
	// name may hold dots: a.b.c is reached by "a","b","c" and as well by "a.b","c".
	Members map[string]*Node
	// Elements are those wanted by their index, and Each is set if all are.
	Elements map[int]*Node
	Each     *List
	// Index is the node's place in Tree.Nodes. Path leads to it, with 0 for each element of a list.
	Index int
	Path  string
}

// Branches reports whether something inside the node's value is wanted.
func (n *Node) Branches() bool { return n.Members != nil || n.Each != nil }

// A Scope is the wanted paths that start at one value: the payload, or an element of a list.
type Scope struct {
	Root *Node
	// Wanted are the scope's nodes that have Into.
	Wanted []*Node
	// Values are all that a scope holds: those of Wanted, and what its lists gave.
	Values []*Value

	tree   *Tree
	byPath map[string]*Node
}

func (s *Scope) init(t *Tree, path string) {
	s.tree, s.Root = t, t.add(path)
	s.byPath = map[string]*Node{"": s.Root}
}

func (t *Tree) add(path string) *Node {
	n := &Node{Index: len(t.Nodes), Path: path}
	t.Nodes = append(t.Nodes, n)
	return n
}

func (s *Scope) clear() {
	for _, v := range s.Values {
		v.Scale = 0
		v.Binary = false
		v.Enum = false
		v.Kind = Missing
		v.Unit = Auto
		v.Depth = 0 // one store
	}
}

// NewValue adds a value that is missing at first in each payload or element.
func (s *Scope) NewValue() *Value {
	v := new(Value)
	s.Values = append(s.Values, v)
	return v
}

// Want adds a path, and returns where its value will be. The empty path is the scope's own value.
func (s *Scope) Want(path string) *Value {
	n := s.node(path)
	n.NoArray = false
	if n.Into == nil {
		n.Into = s.NewValue()
		s.Wanted = append(s.Wanted, n)
	}
	return n.Into
}

// WantObject is Want for a caller that has no use for an array, so that a format need not write one as JSON.
func (s *Scope) WantObject(path string) *Value {
	n := s.node(path)
	unwanted := n.Into == nil
	v := s.Want(path)
	n.NoArray = unwanted
	return v
}

// Tree returns the tree that the scope is a part of.
func (s *Scope) Tree() *Tree { return s.tree }

// Each returns the list of the elements at a path.
func (s *Scope) Each(path string) *List {
	n := s.node(path)
	if n.Each == nil {
		n.Each = &List{parent: s}
		n.Each.init(s.tree, join(n.Path, "0"))
	}
	return n.Each
}

func join(path, part string) string {
	if path == "" {
		return part
	}
	return path + "." + part
}

func (s *Scope) node(path string) *Node {
	if n := s.byPath[path]; n != nil {
		return n
	}
	n := s.tree.add(join(s.Root.Path, path))
	s.byPath[path] = n
	s.Root.link(path, n)
	for end := len(path); ; {
		if end = strings.LastIndexByte(path[:end], '.'); end <= 0 {
			return n
		}
		s.node(path[:end]).link(path[end+1:], n)
	}
}

func (n *Node) link(name string, to *Node) {
	if n.Members == nil {
		n.Members = map[string]*Node{}
	}
	n.Members[name] = to
	if index, err := strconv.Atoi(name); err == nil && strconv.Itoa(index) == name {
		if n.Elements == nil {
			n.Elements = map[int]*Node{}
		}
		n.Elements[index] = to
	}
}
