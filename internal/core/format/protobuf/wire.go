package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
)

// A value is one as it was sent: bits for a number, and bytes for the rest.
type value struct {
	bits  uint64
	bytes []byte
}

// A slot gathers what a message has for a member, or for the members of a oneof.
// Fields may come in any order and more than once, so nothing can be made of
// them before the message's end.
type slot struct {
	// member is the last that was sent, or nil.
	member *member
	// value is the last value. For a message it is all of them joined, which is
	// how they merge. For a repeated member it is the payload from its first field on.
	value
}

// A layout says which members of a message are gathered.
type layout struct {
	// slotOf has a slot's index, or -1, for each member.
	slotOf []int
	size   int
	// strict is set if a gathered member of another wire type is a fault. It is
	// an unknown field by Protobuf's rules, but the member would then count as zero.
	strict bool
	// shortCuts are by tag.
	shortCuts [0x80]shortCut
}

func newLayout(m *Message, gathered []*member) layout {
	l := layout{slotOf: make([]int, len(m.members))}
	byRival := map[int]int{}
	for _, f := range gathered {
		if byRival[f.rival] == 0 {
			l.size++
			byRival[f.rival] = l.size
		}
	}
	for i, f := range m.members {
		l.slotOf[i] = byRival[f.rival] - 1
		l.addShortCut(f)
	}
	return l
}

var errMalformed = errors.New("it has a field that is cut short, or whose number or wire type is impossible")

// cut reads a value of a wire type at b[at:]. The end is negative if there is none.
func cut(b []byte, at int, wire protowire.Type) (v value, end int) {
	switch wire {
	case protowire.VarintType, protowire.BytesType:
		n, at := fill.Uvarint(b, at)
		if at < 0 {
			break
		}
		if wire == protowire.VarintType {
			return value{bits: n}, at
		}
		if n <= uint64(len(b)-at) {
			end = at + int(n)
			return value{bytes: b[at:end:end]}, end
		}
	case protowire.Fixed64Type:
		if len(b)-at >= 8 {
			return value{bits: binary.LittleEndian.Uint64(b[at:])}, at + 8
		}
	case protowire.Fixed32Type:
		if len(b)-at >= 4 {
			return value{bits: uint64(binary.LittleEndian.Uint32(b[at:]))}, at + 4
		}
	}
	return value{}, -1
}

// cutField reads a tag and its value.
func cutField(b []byte, at int) (tag uint64, v value, end int) {
	tag, at = fill.Uvarint(b, at)
	if at < 0 || tag>>3-1 >= uint64(protowire.MaxValidNumber) {
		return 0, value{}, -1
	}
	if wire := protowire.Type(tag & 7); wire != protowire.StartGroupType {
		v, end = cut(b, at, wire)
		return tag, v, end
	}
	group, size := protowire.ConsumeGroup(protowire.Number(tag>>3), b[at:])
	if size < 0 {
		return 0, value{}, -1
	}
	return tag, value{bytes: group[:len(group):len(group)]}, at + size
}

// push gathers a message's members. The slots are valid until pop.
func (r *Reader) push(m *Message, l *layout, b []byte, check bool, depth int) []slot {
	slots := r.reserve(l.size)
	r.scan(m, b, l, slots, check, depth)
	return slots
}

func (r *Reader) reserve(count int) []slot {
	from := len(r.slots)
	r.slots = slices.Grow(r.slots, count)[:from+count]
	clear(r.slots[from:])
	return r.slots[from:]
}

func (r *Reader) pop(slots []slot) { r.slots = r.slots[:len(r.slots)-len(slots)] }

// scan goes through a message's fields, and gathers those of the layout. With
// check it also goes through all that they hold, which is done once a payload.
func (r *Reader) scan(m *Message, b []byte, l *layout, slots []slot, check bool, depth int) {
	if depth > field.MaxNesting {
		r.Fail(fill.ErrTooLarge)
	}
	for at := 0; at < len(b) && r.Err == nil; {
		start := l.skim(m, b, at, slots)
		if start == len(b) {
			return
		}
		tag, v, end := cutField(b, start)
		if at = end; at < 0 {
			r.Fail(errMalformed)
			return
		}
		f := m.member(tag >> 3)
		wire := protowire.Type(tag & 7)
		if f == nil {
			r.loose = true
			continue
		}
		gathered := l.slotOf[f.index] >= 0
		if wire != f.wire && !f.packs(wire) {
			r.loose = true
			if gathered && l.strict {
				r.Fail(fmt.Errorf("the field %s is sent as another type than the schema's %s", f.name, f.kind))
			}
			continue
		}
		if check && len(v.bytes) > 0 {
			r.check(f, v.bytes, depth)
		}
		if !gathered {
			continue
		}
		switch s := &slots[l.slotOf[f.index]]; {
		case f.repeated:
			if s.member == nil {
				s.member, s.bytes = f, b[start:]
			}
		case s.member == f && f.message != nil:
			s.bytes = append(s.bytes, v.bytes...) // cut left no room, so this never writes into the payload.
		default:
			s.member, s.value = f, v
		}
	}
}

// packs reports whether a field of that wire type is many of the member's numbers.
func (f *member) packs(wire protowire.Type) bool {
	return wire == protowire.BytesType && f.repeated && f.wire != wire && f.wire != protowire.StartGroupType
}

func (r *Reader) check(f *member, b []byte, depth int) {
	switch {
	case f.checked:
		if !utf8.Valid(b) {
			r.Fail(fmt.Errorf("the string %s is not UTF-8", f.name))
		}
	case f.message != nil:
		r.scan(f.message, b, &f.message.none, nil, true, depth+1)
	case f.wire != protowire.BytesType:
		for at := 0; at < len(b); {
			if _, at = cut(b, at, f.wire); at < 0 {
				r.Fail(errMalformed)
				return
			}
		}
	}
}

// values yields the values of a repeated member, packed or not, from its slot's bytes.
func (f *member) values(b []byte) iter.Seq[value] {
	return func(yield func(value) bool) {
		for at := 0; at >= 0 && at < len(b); {
			tag, v, end := cutField(b, at)
			at = end
			switch wire := protowire.Type(tag & 7); {
			case tag>>3 != f.number:
			case wire == f.wire:
				if !yield(v) {
					return
				}
			case f.packs(wire):
				for packed, i := v.bytes, 0; i >= 0 && i < len(packed); {
					if v, i = cut(packed, i, f.wire); !yield(v) {
						return
					}
				}
			}
		}
	}
}
