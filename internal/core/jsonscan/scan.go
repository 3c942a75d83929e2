// Package jsonscan validates JSON and fills a tree of wanted fields from it, in one pass.
package jsonscan

import (
	"bytes"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// A Scanner accepts exactly what encoding/json does, up to field.MaxNesting.
//
// Its methods take the index at which something starts and return the index
// after it. A negative result is the complement of where the JSON went wrong.
type Scanner struct {
	tree    *field.Tree
	guesses guesses
	columns field.Columns
	// names has the Members of each node.
	names []names
	// outline holds a copy of the document, which skim reads if paged. If outlined,
	// the document is known to be valid, and what is not wanted is jumped over.
	outline         *outline
	choice          choice
	paged, outlined bool
	// single is whether the object that ended last had just one member.
	single    bool
	tooDeep   bool
	unescaped []byte
	connect   connect
}

// New returns a scanner that fills a tree.
func New(tree *field.Tree) *Scanner {
	s := &Scanner{tree: tree}
	if available := kernels(); available != nil {
		s.choice.kernel = available[0]
	}
	return s
}

// prepare takes in the tree's nodes, which may be added after New.
func (s *Scanner) prepare() {
	if len(s.names) == len(s.tree.Nodes) {
		return
	}
	s.guesses = guesses{first: make([]guess, len(s.tree.Nodes)), columns: &s.columns}
	s.names = nil
	for _, n := range s.tree.Nodes {
		s.names = append(s.names, newNames(n.Members))
	}
}

var byteOrderMark = []byte("\uFEFF")

// Document clears the tree and fills it from a payload, also inside Kafka Connect's envelope.
func (s *Scanner) Document(b []byte) *field.Invalid {
	if s.outline == nil {
		s.connect.init(s.tree)
		s.prepare()
		s.outline = new(outline)
		s.outline.tables.init(s.tree.Nodes)
	}
	s.tree.Clear()
	plain := len(b) > 0 && b[0] == '{' && s.tree.Root.Into == nil && s.tree.Root.Each == nil
	if !plain {
		b = bytes.TrimPrefix(b, byteOrderMark)
	}
	s.tooDeep, s.paged = false, len(b) <= pageSize
	if s.paged && s.choice.wantsOutline(len(b)) {
		if s.outlined = s.outline.draw(s.choice.kernel, b); !s.outlined {
			s.choice.outlines = 0
		}
	}
	if s.paged && !s.outlined {
		s.outline.page[copy(s.outline.page[:], b)] = 0
	}
	var i int
	if plain {
		i = s.object(b, 0, s.tree.Root, 1)
	} else {
		i = s.value(b, skipSpace(b, 0), s.tree.Root, 0)
	}
	s.paged, s.outlined = false, false
	if i != len(b) && (i < 0 || skipSpace(b, i) < len(b)) {
		return s.failure(b, i)
	}
	if s.connect.isEnvelope() {
		s.openEnvelope()
	}
	return nil
}

// Fill fills a node, and those below it, from valid JSON.
func (s *Scanner) Fill(n *field.Node, json []byte) {
	s.prepare()
	s.value(json, skipSpace(json, 0), n, 0)
}

// Embedded fills the nodes below n from a string, if that holds a JSON object or array.
func (s *Scanner) Embedded(n *field.Node, text []byte) {
	s.prepare()
	s.embedded(n, text, 0)
}

func (s *Scanner) embedded(n *field.Node, text []byte, depth int) {
	if n.Each != nil {
		n.Each.NotArray()
	}
	i := skipSpace(text, 0)
	if i == len(text) || (text[i] != '{' && text[i] != '[') {
		return
	}
	paged, outlined := s.paged, s.outlined
	s.paged, s.outlined = false, false
	// Half of a broken document must not give values, so it is validated first.
	if end := s.container(text, i, nil, depth); end >= 0 && skipSpace(text, end) == len(text) {
		s.container(text, i, n, depth)
	}
	s.paged = paged
	s.outlined = outlined
	s.tooDeep = false
}

func (s *Scanner) container(b []byte, i int, n *field.Node, depth int) int {
	if b[i] == '{' {
		return s.object(b, i, n, depth+1)
	}
	return s.array(b, i, n, depth+1)
}

// value scans any value that lies inside depth containers. n is nil if nothing
// in it is wanted.
func (s *Scanner) value(b []byte, i int, n *field.Node, depth int) int {
	if uint(i) >= uint(len(b)) {
		return ^i
	}
	s.choice.steps++
	var end int
	var kind field.Kind
	var escaped bool
	switch b[i] {
	case '"':
		end, escaped = scanString(b, i)
		kind = field.Text
	case '{':
		end = s.object(b, i, n, depth+1)
		kind = field.Object
	case '[':
		end = s.array(b, i, n, depth+1)
		kind = field.Array
	case 't':
		end, kind = scanWord(b, i, "true"), field.Bool
	case 'f':
		end, kind = scanWord(b, i, "false"), field.Bool
	case 'n':
		end, kind = scanWord(b, i, "null"), field.Null
	default:
		end, kind = scanNumber(b, i), field.Number
	}
	if n != nil && end >= 0 {
		s.found(n, kind, b[:end], i, escaped, depth)
	}
	return end
}

// found gives a node the value b[start:], which has been scanned.
func (s *Scanner) found(n *field.Node, kind field.Kind, b []byte, start int, escaped bool, depth int) {
	text := b[start:]
	if kind == field.Text {
		text = text[1 : len(text)-1]
		if escaped {
			text = s.tree.Arena.Keep(appendUnescaped(s.tree.Arena.Bytes, text))
		}
	}
	if v := n.Into; v.Claim(uint16(depth)) {
		v.Set(kind, text)
		if s.connect.types != nil {
			applyType(v, s.connect.types[n.Index], s.tree.Arena)
		}
	}
	switch {
	case kind == field.Text && n.Branches():
		s.embedded(n, text, depth)
	case n.Each == nil || kind == field.Array:
	case kind == field.Null:
		n.Each.Restart()
	default:
		n.Each.NotArray()
	}
	if kind == field.Object && s.single && n != s.tree.Root && n != s.connect.node {
		s.unwrap(n, b, start, depth)
	}
}

func (s *Scanner) object(b []byte, i int, n *field.Node, depth int) int {
	if depth > field.MaxNesting {
		s.tooDeep = true
		return ^i
	}
	if s.outlined {
		return s.outlinedObject(b, i, n, depth)
	}
	var last *guess
	if n != nil {
		last = &s.guesses.first[n.Index]
	}
	for open, members := i, 0; ; members++ {
		if last != nil && s.paged {
			i, last = s.outline.page.skim(b, i, last, uint16(depth), inTree)
			members = last.members
		}
		next := i
		if i == open {
			next++
		}
		if next = skipSpace(b, next); next < len(b) && b[next] == '}' {
			s.single = members == 1
			return next + 1
		}
		var child *field.Node
		if g := last.follower(b[i:]); g != nil {
			i = skipSpace(b, i+len(g.lead))
			child = g.node
			last = g
		} else {
			from := i
			if i, child = s.name(b, i, n, members); i < 0 {
				return i
			}
			last = s.guesses.learn(last, b[from:i], child)
		}
		if i = s.value(b, i, child, depth); i < 0 {
			return i
		}
	}
}

// name scans from an object's brace, or from the end of a member, to the next value.
func (s *Scanner) name(b []byte, from int, n *field.Node, member int) (int, *field.Node) {
	i := skipSpace(b, from)
	if member > 0 && (i >= len(b) || b[i] != ',') {
		return ^i, nil
	}
	if i = skipSpace(b, i+1); i >= len(b) || b[i] != '"' {
		return ^i, nil
	}
	end, escaped := scanString(b, i)
	if end < 0 {
		return end, nil
	}
	name := b[i+1 : end-1]
	if i = skipSpace(b, end); i >= len(b) || b[i] != ':' {
		return ^i, nil
	}
	i = skipSpace(b, i+1)
	if n == nil {
		return i, nil
	}
	if escaped {
		s.unescaped = appendUnescaped(s.unescaped[:0], name)
		name = s.unescaped
	}
	return i, s.names[n.Index].find(name)
}

func (s *Scanner) array(b []byte, i int, n *field.Node, depth int) int {
	if depth > field.MaxNesting {
		s.tooDeep = true
		return ^i
	}
	var each *field.List
	var elements map[int]*field.Node
	if n != nil {
		each, elements = n.Each, n.Elements
		if each != nil {
			each.Restart()
		} else if n == s.tree.Root && elements == nil {
			s.tree.Unread = true
		}
	}
	if s.outlined && each == nil && elements == nil {
		return s.outline.closer(i) + 1
	}
	if i = skipSpace(b, i+1); i < len(b) && b[i] == ']' {
		return i + 1
	}
	for index := 0; ; index++ {
		var child *field.Node
		if elements != nil {
			child = elements[index]
		}
		start := i
		scanned := each != nil && each.Begin()
		if scanned {
			if i = s.value(b, start, each.Root, depth); i < 0 {
				return i
			}
			each.End()
		}
		if !scanned || child != nil {
			if i = s.value(b, start, child, depth); i < 0 {
				return i
			}
		}
		switch i = skipSpace(b, i); {
		case i < len(b) && b[i] == ',':
			i = skipSpace(b, i+1)
		case i < len(b) && b[i] == ']':
			return i + 1
		default:
			return ^i
		}
	}
}
