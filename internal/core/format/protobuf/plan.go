package protobuf

import (
	"maps"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
)

// A plan says what to take from a message, for one wanted path.
type plan struct {
	*Message
	node   *field.Node
	layout layout
	steps  []step
}

// A step says the same for a member, or for one of its elements or entries.
type step struct {
	*member
	node *field.Node
	// leaf is set for a single value in which nothing further is wanted.
	leaf bool
	// slot is the member's in the layout of its plan.
	slot int
	// plan is for a value that is a message.
	plan *plan
	// keys are the wanted entries of a map, sorted, and entries has a step for each.
	keys    []string
	entries []step
	// elements and each are for a list.
	elements map[int]*step
	each     *step
}

type planKey struct {
	m    *Message
	node *field.Node
}

func (r *Reader) plan(m *Message, n *field.Node) *plan {
	if p := r.plans[planKey{m, n}]; p != nil {
		return p
	}
	p := &plan{Message: m, node: n}
	r.plans[planKey{m, n}] = p
	var gathered []*member
	for _, f := range m.members {
		nodes := []*field.Node{n.Members[string(f.name)]}
		if m.meaning != object {
			nodes[0] = n
		} else if f.jsonName != "" {
			nodes = append(nodes, n.Members[f.jsonName])
		}
		for _, node := range nodes {
			if node != nil {
				gathered = append(gathered, f)
				p.steps = append(p.steps, r.planMember(f, node))
			}
		}
	}
	p.layout = newLayout(m, gathered)
	p.layout.strict = true
	for i := range p.steps {
		p.steps[i].slot = p.layout.slotOf[p.steps[i].index]
	}
	return p
}

func (r *Reader) planMember(f *member, n *field.Node) step {
	s := step{member: f, node: n}
	switch {
	case f.isMap:
		s.keys = slices.Sorted(maps.Keys(n.Members))
		for _, key := range s.keys {
			s.entries = append(s.entries, r.planValue(f.message.members[1], n.Members[key]))
		}
	case f.repeated:
		s.elements = map[int]*step{}
		for i, element := range n.Elements {
			s.elements[i] = new(r.planValue(f, element))
		}
		if n.Each != nil {
			s.each = new(r.planValue(f, n.Each.Root))
		}
	default:
		return r.planValue(f, n)
	}
	return s
}

func (r *Reader) planValue(f *member, n *field.Node) step {
	s := step{member: f, node: n, leaf: f.message == nil && !n.Branches()}
	if f.message != nil {
		s.plan = r.plan(f.message, n)
	}
	return s
}

func (r *Reader) fillMessage(p *plan, b []byte, depth int) {
	n := p.node
	slots := r.push(p.Message, &p.layout, b, depth == 0, depth)
	switch {
	case r.Err != nil:
	case p.meaning >= timestamp:
		v := r.Place(n, depth)
		r.combine(p.meaning, slots[0].value, slots[len(slots)-1].value, v)
		r.Below(n, v)
	case p.meaning == wrapper:
		if f := p.held(&slots[0]); f != nil {
			r.fillMember(&p.steps[f.index], &slots[0], depth+1)
		} else {
			r.fillNull(n, depth)
		}
	default:
		if n.Into != nil {
			r.writeMessage(p.Message, b, depth)
			r.Keep(n, field.Object, depth)
		}
		fill.NotArray(n)
		for i := range p.steps {
			s := &p.steps[i]
			if from := &slots[s.slot]; s.leaf && from.member == s.member {
				r.single(s.member, from.value, r.Place(s.node, depth+1)) // The usual case, with two calls fewer.
			} else {
				r.fillMember(s, from, depth+1)
			}
		}
	}
	r.pop(slots)
}

func (r *Reader) fillMember(s *step, from *slot, depth int) {
	switch {
	case s.repeated:
		r.fillRepeated(s, from.bytes, depth)
	case from.member == s.member:
		r.fillValue(s, from.value, depth)
	case s.nullable:
		r.fillNull(s.node, depth)
	default:
		r.fillValue(s, s.unsent, depth)
	}
}

func (r *Reader) fillNull(n *field.Node, depth int) {
	v := r.Place(n, depth)
	v.Set(field.Null, nil)
	r.Below(n, v)
}

func (r *Reader) fillValue(s *step, from value, depth int) {
	if s.plan != nil {
		r.fillMessage(s.plan, from.bytes, depth)
		return
	}
	v := r.Place(s.node, depth)
	r.single(s.member, from, v)
	if !s.leaf {
		r.Below(s.node, v)
	}
}

func (r *Reader) fillRepeated(s *step, b []byte, depth int) {
	n, kind := s.node, field.Array
	if s.isMap {
		kind = field.Object
	}
	if n.Into != nil && (s.isMap || !n.NoArray) {
		r.writeRepeated(s.member, b, depth)
		r.Keep(n, kind, depth)
	}
	switch {
	case !n.Branches():
	case s.isMap:
		fill.NotArray(n)
		r.fillEntries(s, b, depth)
	default:
		r.fillElements(s, b, depth)
	}
}

func (r *Reader) fillElements(s *step, b []byte, depth int) {
	list, i := s.node.Each, 0
	if list != nil {
		list.Restart()
	}
	for v := range s.values(b) {
		if element := s.elements[i]; element != nil {
			r.fillValue(element, v, depth+1)
		}
		i++
		if list != nil && r.Err == nil && list.Begin() {
			r.fillValue(s.each, v, depth+1)
			list.End()
		}
	}
}

func (r *Reader) fillEntries(s *step, b []byte, depth int) {
	last := r.reserve(len(s.keys))
	for v := range s.values(b) {
		key, held := r.entry(s.member, v, depth)
		if i := slices.IndexFunc(s.keys, func(k string) bool { return k == string(key) }); i >= 0 {
			last[i] = slot{s.member, held}
		}
	}
	for i := range last {
		if last[i].member != nil {
			r.fillValue(&s.entries[i], last[i].value, depth+1)
		}
	}
	r.pop(last)
}
