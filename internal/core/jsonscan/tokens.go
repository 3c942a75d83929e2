package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

func skipSpace(b []byte, i int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\r' | 1<<'\n'
	for uint(i) < uint(len(b)) && b[i] <= ' ' && uint64(spaces)>>b[i]&1 != 0 {
		i++
	}
	return i
}

func scanWord(b []byte, i int, word string) int {
	if end := i + len(word); end <= len(b) && string(b[i:end]) == word {
		return end
	}
	return ^i
}

// Each constant repeats one byte eight times, to test eight bytes in one step.
const (
	ones  = 0x0101010101010101
	highs = 0x80 * ones
)

// stringStops marks the quotes, backslashes and control characters in w. Only
// the lowest mark is sure to be one.
func stringStops(w uint64) uint64 {
	// Flipping bit 1 moves the quote (0x22) next to the control characters.
	return (((w ^ 2*ones) - 0x21*ones) | ((w ^ '\\'*ones) - ones)) &^ w & highs
}

func scanString(b []byte, i int) (end int, escaped bool) {
	for i++; i < len(b); {
		if i+8 <= len(b) {
			stops := stringStops(binary.LittleEndian.Uint64(b[i : i+8]))
			if stops == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(stops) >> 3
		}
		switch c := b[i]; {
		case c == '"':
			return i + 1, escaped
		case c < ' ':
			return ^i, false
		case c != '\\':
			i++
		case i+1 < len(b) && bytes.IndexByte([]byte(escapeCodes), b[i+1]) >= 0:
			i, escaped = i+2, true
		case unicodeEscape(b[i:]) >= 0:
			i, escaped = i+6, true
		default:
			return ^i, false
		}
	}
	return ^i, false
}

// nonDigits marks the bytes of w that are no digit. Only the lowest mark is sure.
func nonDigits(w uint64) uint64 {
	return ((w - '0'*ones) | (w + (0x7F-'9')*ones)) & highs
}

func skipDigits(b []byte, i int) int {
	for ; i+8 <= len(b); i += 8 {
		if stops := nonDigits(binary.LittleEndian.Uint64(b[i : i+8])); stops != 0 {
			return i + bits.TrailingZeros64(stops)>>3
		}
	}
	for i < len(b) && isDigit(b[i]) {
		i++
	}
	return i
}

func scanNumber(b []byte, i int) int {
	if b[i] == '-' {
		i++
	}
	end := skipDigits(b, i)
	if end == i || (b[i] == '0' && end > i+1) {
		return ^i
	}
	if end < len(b) && b[end] == '.' {
		i = end + 1
		if end = skipDigits(b, i); end == i {
			return ^i
		}
	}
	if end < len(b) && b[end]|0x20 == 'e' {
		if i = end + 1; i < len(b) && (b[i] == '+' || b[i] == '-') {
			i++
		}
		if end = skipDigits(b, i); end == i {
			return ^i
		}
	}
	return end
}

// A literal is true, false or null, as the low bytes of a word.
type literal struct {
	word, mask uint64
	size       uint16
	kind       field.Kind
}

// literals finds one without a branch, by bits 1 to 4 of its first letter or of the fourth from its end.
var literals = func() (byLetter [16]literal) {
	for text, kind := range map[string]field.Kind{"true": field.Bool, "false": field.Bool, "null": field.Null} {
		var padded [8]byte
		size := copy(padded[:], text)
		l := literal{binary.LittleEndian.Uint64(padded[:]), 1<<(8*size) - 1, uint16(size), kind}
		byLetter[text[0]>>1&15] = l
		byLetter[text[size-4]>>1&15] = l
	}
	return byLetter
}()
