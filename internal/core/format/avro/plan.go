package avro

import (
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
)

// A step says what to take from a value of one type, for one wanted path. Where
// there is no step, the value is skipped.
type step struct {
	*Type
	node *field.Node
	// leaf is set for a single value in which nothing further is wanted.
	leaf bool
	// below has a step or nil for each field of a record, or branch of a union.
	below []*step
	// entries are of a map. elements and each are of an array.
	entries  map[string]*step
	elements map[int]*step
	each     *step
}

type stepKey struct {
	t    *Type
	node *field.Node
}

func (r *Reader) plan(t *Type, n *field.Node) *step {
	if n == nil {
		return nil
	}
	if s := r.steps[stepKey{t, n}]; s != nil {
		return s
	}
	s := &step{Type: t, node: n, leaf: t.kind < union && !n.Branches()}
	r.steps[stepKey{t, n}] = s
	switch t.kind {
	case union:
		for _, branch := range t.parts {
			s.below = append(s.below, r.plan(branch, n))
		}
	case record:
		for i, part := range t.parts {
			s.below = append(s.below, r.plan(part, n.Members[string(t.names[i])]))
		}
	case dictionary:
		s.entries = map[string]*step{}
		for name, member := range n.Members {
			s.entries[name] = r.plan(t.parts[0], member)
		}
	case array:
		s.elements = map[int]*step{}
		for i, element := range n.Elements {
			s.elements[i] = r.plan(t.parts[0], element)
		}
		if n.Each != nil {
			s.each = r.plan(t.parts[0], n.Each.Root)
		}
	}
	return s
}

func (r *Reader) fill(s *step, depth int) {
	n := s.node
	switch {
	case s.kind < union:
		v := r.Place(n, depth)
		r.single(s.Type, v)
		if !s.leaf && r.Err == nil {
			r.Below(n, v)
		}
		return
	case s.kind == union:
		if i, ok := r.choice(len(s.below)); ok {
			r.fill(s.below[i], depth)
		}
		return
	case n.Into != nil && (s.kind != array || !n.NoArray):
		start := r.at
		r.fillWhole(s, depth)
		if !n.Branches() || r.Err != nil {
			return
		}
		r.at = start
	}
	switch s.kind {
	case record:
		fill.NotArray(n)
		r.Visit(len(s.below), depth)
		for i, member := range s.below {
			// The usual cases come first, to spare a call.
			switch part := s.parts[i]; {
			case member == nil && part.kind == text:
				r.sized()
			case member == nil:
				r.skip(part, depth+1)
			case member.leaf:
				r.single(part, r.Place(member.node, depth+1))
			default:
				r.fill(member, depth+1)
			}
		}
	case dictionary:
		fill.NotArray(n)
		for left := 0; r.next(&left, depth); {
			if entry := s.entries[string(r.sized())]; entry != nil {
				r.fill(entry, depth+1)
			} else {
				r.skip(s.parts[0], depth+1)
			}
		}
	default:
		r.fillElements(s, depth)
	}
}

func (r *Reader) fillWhole(s *step, depth int) {
	switch {
	case s.ownScale:
		scale := r.long()
		r.Place(s.node, depth).SetUnscaled(r.sized(), int(scale), r.Tree.Arena)
	case s.kind == array:
		r.write(s.Type, depth)
		r.Keep(s.node, field.Array, depth)
	default:
		r.write(s.Type, depth)
		r.Keep(s.node, field.Object, depth)
	}
}

func (r *Reader) fillElements(s *step, depth int) {
	list := s.node.Each
	if list != nil {
		list.Restart()
	} else if s.node == r.Tree.Root && len(s.elements) == 0 {
		r.Tree.Unread = true
	}
	for i, left := 0, 0; r.next(&left, depth); i++ {
		start, element := r.at, s.elements[i]
		if element != nil {
			r.fill(element, depth+1)
		}
		if list != nil && list.Begin() {
			r.at = start
			r.fill(s.each, depth+1)
			list.End()
		} else if element == nil {
			r.skip(s.parts[0], depth+1)
		}
	}
}
