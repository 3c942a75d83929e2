package protobuf

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
)

// Serializers write each field once, in the order of the numbers. An order expects
// just that, and so only has to measure the fields, each in many messages at once.
// It leaves any other message, and any fault, to scan.
type order struct {
	fields []expected
}

// An expected field may also be left out.
type expected struct {
	// tag is the first bytes of the field, as far as tagMask says that they are its tag.
	tag, tagMask uint64
	tagSize      uint32
	member       *member
	inner        *order

	// sent are the rows that had the field, and spans say where its value lies in each, after any length.
	sent  field.Rows
	spans spans
}

// spans has a part of each payload.
type spans [field.MaxRows]struct{ from, to uint32 }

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
	for _, f := range slices.SortedFunc(slices.Values(m.members), byNumber) {
		tag := protowire.AppendTag(nil, protowire.Number(f.number), f.wire)
		if f.repeated || f.wire == protowire.StartGroupType || f.rival != f.index || len(tag) > maxTagSize {
			return nil
		}
		e := expected{tagSize: uint32(len(tag)), member: f}
		e.tag = uint64(binary.LittleEndian.Uint16(append(tag, 0)))
		e.tagMask = 1<<(8*len(tag)) - 1
		if f.message != nil {
			if e.inner = newOrder(f.message, room); e.inner == nil {
				return nil
			}
		}
		o.fields = append(o.fields, e)
	}
	return o
}

func (o *order) fieldOf(f *member) *expected {
	for i := range o.fields {
		if o.fields[i].member == f {
			return &o.fields[i]
		}
	}
	return nil
}

// leastOrdered is the shortest payload that can be measured, since that goes by whole words.
const leastOrdered = 8

// wordAt returns the eight bytes from one of a payload's on, with zeros for those past its end.
func wordAt(b []byte, at uint32) uint64 {
	if end := int(at) + 8; end <= len(b) {
		return binary.LittleEndian.Uint64(b[at:end])
	}
	return binary.LittleEndian.Uint64(b[len(b)-8:]) >> (8 * uint(int(at)+8-len(b)))
}

// measure checks a message in some rows of the payloads, and returns those in which it keeps to the order.
func (o *order) measure(payloads *fill.Payloads, unread spans, rows field.Rows) field.Rows {
	// Neighbouring texts are checked together. These say where the present ones began.
	var texts spans
	firstText := 0
	for i := range o.fields {
		f := &o.fields[i]
		if f.member.checked && !o.isText(i-1) {
			firstText, texts = i, unread
		}
		f.sent = f.pass(payloads, &unread, rows)
		if f.member.checked && !o.isText(i+1) {
			for row := range texts {
				texts[row].to = unread[row].from
			}
			rows &^= checkTexts(o.fields[firstText:i+1], payloads, &texts, rows)
		}
		if f.inner != nil {
			inOrder := f.inner.measure(payloads, f.spans, f.sent)
			outOfOrder := f.sent &^ inOrder
			rows &^= outOfOrder
		}
	}
	// A field that is faulty or unusual has not been passed.
	for left := rows; left != 0; left = left.Rest() {
		if row := left.First(); unread[row].from != unread[row].to {
			rows &^= field.Row(row)
		}
	}
	return rows
}

// pass moves past the field in the rows that have it next, and returns those.
// A row in which it is faulty, or has a length of more than two bytes, stays where it is.
func (f *expected) pass(payloads *fill.Payloads, unread *spans, rows field.Rows) (sent field.Rows) {
	wire := f.member.wire
	for ; rows != 0; rows = rows.Rest() {
		row := rows.First()
		rest := &unread[row]
		word := wordAt(payloads[row], rest.from)
		if word&f.tagMask != f.tag {
			continue
		}
		afterTag := word >> (8 * f.tagSize & 63)
		first, second := uint32(byte(afterTag)), uint32(byte(afterTag>>8))
		// A varint ends with the first byte that lacks the high bit.
		varintEnds := ^word & fill.HighBits &^ f.tagMask

		from := rest.from + f.tagSize
		var to uint32
		switch {
		case wire == protowire.BytesType && first < 0x80:
			from++
			to = from + first
		case wire == protowire.VarintType && varintEnds != 0:
			to = rest.from + 1 + uint32(bits.TrailingZeros64(varintEnds)/8)
		case wire == protowire.Fixed64Type:
			to = from + 8
		case wire == protowire.Fixed32Type:
			to = from + 4
		case wire == protowire.BytesType && second < 0x80:
			from += 2
			to = from + (first&0x7f | second<<7)
		case wire == protowire.VarintType:
			_, end := fill.Uvarint(payloads[row], int(from))
			if end < 0 {
				continue
			}
			to = uint32(end)
		default:
			continue
		}
		if to <= rest.to {
			sent |= field.Row(row)
			f.spans[row].from, f.spans[row].to = from, to
			rest.from = to
		}
	}
	return sent
}

// isText reports whether there is a field at a place, and it must be UTF-8.
func (o *order) isText(i int) bool { return i >= 0 && i < len(o.fields) && o.fields[i].member.checked }

// checkTexts returns the rows in which one of some neighbouring fields is not UTF-8.
// Short tags and lengths are ASCII too, so one look nearly always settles them all.
func checkTexts(fields []expected, payloads *fill.Payloads, all *spans, rows field.Rows) (failed field.Rows) {
	doubted := notASCII(payloads, all, rows)
	for i := range fields {
		for rows := doubted & fields[i].sent; rows != 0; rows = rows.Rest() {
			if row := rows.First(); !utf8.Valid(fields[i].bytes(payloads, row)) {
				failed |= field.Row(row)
			}
		}
	}
	return failed
}

// bytes returns the value of a field that a row has.
func (f *expected) bytes(payloads *fill.Payloads, row int) []byte {
	at := f.spans[row]
	return payloads[row][at.from:at.to:at.to]
}

// bits does the same for a number.
func (f *expected) bits(payloads *fill.Payloads, row int) uint64 {
	at := f.spans[row]
	switch word := wordAt(payloads[row], at.from); {
	case f.member.wire == protowire.Fixed64Type:
		return word
	case f.member.wire == protowire.Fixed32Type:
		return uint64(uint32(word))
	case at.to-at.from == 1:
		return word & 0x7f
	case at.to-at.from <= 8:
		n, _ := fill.ShortUvarint(word)
		return n
	default:
		n, _ := fill.Uvarint(payloads[row], int(at.from))
		return n
	}
}

// value gives what a row has for the field, which is nothing if it was left out.
func (f *expected) value(payloads *fill.Payloads, row int) value {
	switch {
	case f.sent&field.Row(row) == 0:
		return value{}
	case f.member.wire == protowire.BytesType:
		return value{bytes: f.bytes(payloads, row)}
	default:
		return value{bits: f.bits(payloads, row)}
	}
}

// notASCII returns those of some rows whose text is not surely ASCII. It looks at whole words, and so doubts a shorter text.
func notASCII(payloads *fill.Payloads, texts *spans, rows field.Rows) (doubted field.Rows) {
	for ; rows != 0; rows = rows.Rest() {
		row := rows.First()
		b := payloads[row]
		from, to := int(texts[row].from), int(texts[row].to)
		all := uint64(fill.HighBits)
		if last := to - 8; last >= from {
			all = binary.LittleEndian.Uint64(b[last:to])
			for at := from; at < last; at += 8 {
				all |= binary.LittleEndian.Uint64(b[at : at+8])
			}
		}
		if all&fill.HighBits != 0 {
			doubted |= field.Row(row)
		}
	}
	return doubted
}
