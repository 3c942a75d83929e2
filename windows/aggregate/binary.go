package aggregate

import (
	"encoding/binary"

	"github.com/tidemark-stream/tidemark/internal/wire"
)

// The first byte of a value's binary form. These numbers are stored.
const (
	tagAbsent = iota
	tagPresent
	tagUnknown
	tagBig     // sized decimal text
	tagText    // sized
	tagJSON    // sized
	tagDecimal // uvarint scale, varint coefficient
	tagWhole   // varint
	tagCents   // varint hundredths
)

// AppendValue appends the binary form of v, which every later release reads.
func AppendValue(dst []byte, v Value) []byte {
	switch {
	case v.head == usual && v.coef%1e9 == 0:
		return binary.AppendVarint(append(dst, tagWhole), v.coef/1e9)
	case v.head == usual && v.coef%1e7 == 0:
		return binary.AppendVarint(append(dst, tagCents), v.coef/1e7)
	case v.head.form() == formSmall:
		return binary.AppendVarint(binary.AppendUvarint(append(dst, tagDecimal), uint64(v.head.scale())), v.coef)
	case v.head == unknown:
		return append(dst, tagUnknown)
	case v.head <= formPresent:
		return append(dst, byte(v.head))
	default:
		return wire.AppendSized(append(dst, byte(v.head)), v.text)
	}
}

// ReadValue reads what AppendValue put at the start of data, and returns the
// bytes after it. Text is borrowed from data. Only a number that no int64 holds allocates.
func ReadValue(data []byte) (v Value, rest []byte, ok bool) {
	in := read(data)
	switch tag := in.Byte(); tag {
	case tagWhole:
		v = Decimal(in.Varint(), 0)
	case tagCents:
		v = Decimal(in.Varint(), 2)
	case tagDecimal:
		scale := int(in.upTo(MaxPlaces))
		v = Decimal(in.Varint(), scale)
	case tagAbsent, tagPresent:
		v.head = head(tag)
	case tagUnknown:
		v = Unknown
	case tagText, tagJSON:
		v = Value{head: head(tag), text: borrow(in.Sized())}
	case tagBig:
		v, ok = ParseTotal(in.Sized())
		in.require(ok)
	default:
		in.Failed = true
	}
	return v, in.Data, !in.Failed
}
