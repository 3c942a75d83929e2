package protobuf

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
)

// Serializers write each field once, in the order of the numbers. An order expects
// just that, and so only has to measure the fields. It leaves any other payload,
// and any fault, to scan.
type order struct {
	fields []expected
	// texts are the runs of neighbours among the fields that must be UTF-8, and messages the places of those that have fields.
	texts    []span
	messages []int
}

// A span is the fields from one place up to another.
type span struct{ from, to int }

// An expected field may also be left out.
type expected struct {
	// tag is the first two bytes of the field, as far as tagMask says that they are its tag.
	tag, tagMask uint16
	tagSize      uint8
	wire         protowire.Type
	// start and end say where the last message had it, and are equal if it was left out.
	// body is where its value begins, after any length.
	start, body, end int

	member *member
	inner  *order
}

const (
	// maxOrdered bounds the fields of an order and of those inside it. Each costs time even where it is left out.
	maxOrdered = 64
	maxTagSize = 2
)

// newOrder returns nil for a message that has lists, groups, a oneof, or more members than there is room for.
func newOrder(m *Message, room *int) *order {
	if *room -= len(m.members); *room < 0 {
		return nil
	}
	o := new(order)
	byNumber := func(a, b *member) int { return cmp.Compare(a.number, b.number) }
	for i, f := range slices.SortedFunc(slices.Values(m.members), byNumber) {
		tag := protowire.AppendTag(nil, protowire.Number(f.number), f.wire)
		if f.repeated || f.wire == protowire.StartGroupType || f.rival != f.index || len(tag) > maxTagSize {
			return nil
		}
		e := expected{tagSize: uint8(len(tag)), wire: f.wire, member: f}
		e.tag = binary.LittleEndian.Uint16(append(tag, 0))
		e.tagMask = uint16(1<<(8*len(tag)) - 1)
		switch last := len(o.texts) - 1; {
		case f.message != nil:
			if e.inner = newOrder(f.message, room); e.inner == nil {
				return nil
			}
			o.messages = append(o.messages, i)
		case !f.checked:
		case last >= 0 && o.texts[last].to == i:
			o.texts[last].to++
		default:
			o.texts = append(o.texts, span{i, i + 1})
		}
		o.fields = append(o.fields, e)
	}
	return o
}

func (o *order) fieldOf(f *member) *expected {
	return &o.fields[slices.IndexFunc(o.fields, func(e expected) bool { return e.member == f })]
}

// fits checks a whole message, and notes where its fields are.
func (o *order) fits(b []byte) bool {
	if !o.measure(b) {
		return false
	}
	for _, run := range o.texts {
		// Short tags and lengths are ASCII too, so one look nearly always settles a whole run.
		fields := o.fields[run.from:run.to]
		if isASCII(b, fields[0].start, fields[len(fields)-1].end) {
			continue
		}
		for i := range fields {
			if !utf8.Valid(b[fields[i].body:fields[i].end]) {
				return false
			}
		}
	}
	for _, i := range o.messages {
		if f := &o.fields[i]; !f.inner.fits(b[f.body:f.end]) {
			return false
		}
	}
	return true
}

// measure makes no call, so that all it needs stays in registers.
func (o *order) measure(b []byte) bool {
	at := 0
	fields := o.fields
	for i := range fields {
		f := &fields[i]
		f.start = at
		f.body = at
		if at >= 0 && at < len(b)-1 && (uint16(b[at])|uint16(b[at+1])<<8)&f.tagMask == f.tag {
			at += int(f.tagSize)
			if uint(at) >= uint(len(b)) {
				return false
			}
			f.body = at
			switch first := int(b[at]); {
			case f.wire == protowire.BytesType && first < 0x80:
				f.body = at + 1
				at += 1 + first
			case f.wire == protowire.VarintType:
				at = varintEnd(b, at)
			case f.wire == protowire.Fixed64Type:
				at += 8
			case f.wire == protowire.Fixed32Type:
				at += 4
			case at+1 < len(b) && b[at+1] < 0x80:
				f.body = at + 2
				at += 2 + first&0x7f + int(b[at+1])<<7
			default:
				return false
			}
		}
		f.end = at
	}
	return at == len(b)
}

// gather gives what a message that fits has for the field.
func (f *expected) gather(b []byte, into *slot) {
	switch body := b[f.body:f.end:f.end]; {
	case f.start == f.end:
		*into = slot{}
		return
	case f.wire == protowire.BytesType:
		into.bytes = body
	case f.wire == protowire.Fixed64Type:
		into.bits = binary.LittleEndian.Uint64(body)
	case f.wire == protowire.Fixed32Type:
		into.bits = uint64(binary.LittleEndian.Uint32(body))
	case len(body) == 1:
		into.bits = uint64(body[0])
	default:
		into.bits, _ = fill.Uvarint(b, f.body)
	}
	into.member = f.member
}

// fillOrdered is fillMessage for a payload that fits the reader's order.
func (r *Reader) fillOrdered(payload []byte) {
	const depth = 1
	steps := r.root.steps
	var from slot
	for i := range steps {
		s := &steps[i]
		s.expected.gather(payload, &from)
		switch {
		case from.member == nil:
			r.fillMember(s, &from, depth)
		case s.leaf:
			r.single(s.member, from.value, r.Place(s.node, depth))
		case s.message != nil && s.message.meaning >= timestamp:
			r.fillCombined(s, from.bytes, depth)
		default:
			r.fillMember(s, &from, depth)
		}
	}
}

// fillCombined is for a time, a duration or a decimal, whose parts have been measured with the payload.
func (r *Reader) fillCombined(s *step, b []byte, depth int) {
	var parts [3]slot
	fields := s.expected.inner.fields
	for i := range fields {
		fields[i].gather(b, &parts[fields[i].member.index])
	}
	v := r.Place(s.node, depth)
	r.combine(s.message.meaning, parts[:], v)
	r.Below(s.node, v)
}

// varintEnd returns where the varint at b[at:] ends. That is past the end of b if there
// is none, and also if it has ten bytes, since only fill.Uvarint checks those for overflow.
func varintEnd(b []byte, at int) int {
	for last := min(at+9, len(b)); at < last; at++ {
		if b[at] < 0x80 {
			return at + 1
		}
	}
	return len(b) + 1
}

// isASCII reports whether b[from:to] is. It looks at whole words, even for a shorter text.
func isASCII(b []byte, from, to int) bool {
	const highBits = 0x8080808080808080
	if to < 8 {
		return !slices.ContainsFunc(b[from:to], func(c byte) bool { return c >= utf8.RuneSelf })
	}
	// What the last word has from before the text is shifted out.
	all := binary.LittleEndian.Uint64(b[to-8:to]) >> (8 * uint(max(8-(to-from), 0)))
	for text := b[from:to]; len(text) > 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	return all&highBits == 0
}
