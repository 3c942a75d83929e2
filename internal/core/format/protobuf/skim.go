package protobuf

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
)

// This file is a short cut through the most usual fields: those with a tag of one
// byte that hold a single number or a short ASCII string. It makes no call, and
// leaves any other field, and any fault, to scan.

// A shortCut says what to do with the fields of one tag. The zero one is for scan.
type shortCut struct {
	usual bool
	// slot is the index of the member's slot plus one, or zero.
	slot uint8
}

func (l *layout) addShortCut(f *member) {
	if tag, slot := f.number<<3|uint64(f.wire), l.slotOf[f.index]+1; tag < 0x80 && slot < 256 && !f.repeated && f.message == nil {
		l.shortCuts[tag] = shortCut{true, uint8(slot)}
	}
}

// skim returns where the first field starts that it cannot take.
func (l *layout) skim(m *Message, b []byte, at int, slots []slot) int {
	for at+1 < len(b) {
		tag, first := b[at], int(b[at+1])
		short := l.shortCuts[tag&0x7f]
		if !short.usual || tag >= 0x80 {
			break
		}
		bits := uint64(first)
		from := at + 2
		end := at + 2
		switch protowire.Type(tag & 7) {
		case protowire.BytesType:
			if end += first; first >= 0x80 || end > len(b) || end < 8 {
				return at
			}
			// Two words take up to 16 bytes with no branch. What they have from before the string is shifted out.
			before := (8 - first) & ((first - 8) >> 63) // max(8-first, 0), which would compile to a branch
			all := (binary.LittleEndian.Uint64(b[from-before:]) | binary.LittleEndian.Uint64(b[end-8:])) >> (8 * uint(before))
			for i := from + 8; i+8 < end; i += 8 {
				all |= binary.LittleEndian.Uint64(b[i:])
			}
			if all&fill.HighBits != 0 {
				return at
			}
		case protowire.VarintType:
			if len(b) < 8 {
				return at
			}
			// Near the payload's end, the word starts earlier. Zeros then come in, which would end any number.
			start, size := min(at+1, len(b)-8), 0
			bits, size = fill.ShortUvarint(binary.LittleEndian.Uint64(b[start:]) >> (8 * uint(at+1-start) & 63))
			if end = at + 1 + size; size > 8 || end > len(b) {
				return at
			}
		case protowire.Fixed64Type:
			if end = at + 9; end > len(b) {
				return at
			}
			bits = binary.LittleEndian.Uint64(b[at+1:])
		default:
			if end = at + 5; end > len(b) {
				return at
			}
			bits = uint64(binary.LittleEndian.Uint32(b[at+1:]))
		}
		at = end
		if short.slot > 0 {
			s := &slots[short.slot-1]
			s.member = m.low[tag>>3]
			s.bits = bits
			s.bytes = b[from:end:end]
		}
	}
	return at
}
