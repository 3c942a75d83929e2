package jsonscan

import (
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// A vector is a kernel's operand. As a table it repeats 16 entries, which a
// byte's low four bits choose from; a byte above 0x7F gets zero.
type vector [64]byte

// tables are the kernels' constants.
type tables struct {
	quote, backslash, opener, closer, comma, colon, point vector
	bit5, ones, offsets                                   vector
	// A byte is in one of these sets if it finds itself there.
	spaces, usualEscapes vector
	// Adding fromMinus to a byte gives its place in numberBytes, which other caps.
	fromMinus, other vector
	// Each of these holds up to eight patterns of three bytes. An entry has a bit
	// for each pattern that its byte rules out.
	number, name [3]vector
}

// numberBytes follow each other in ASCII, but for the last, which stands for any other.
const numberBytes = "-./0123456789?"

func repeated(c byte) (v vector) {
	for i := range v {
		v[i] = c
	}
	return v
}

func setOf(members string) vector {
	v := repeated(0xFF)
	for _, c := range []byte(members) {
		for i := c & 15; int(i) < len(v); i += 16 {
			v[i] = c
		}
	}
	return v
}

func (v *vector) allow(entry, pattern int) {
	for i := entry; i < len(v); i += 16 {
		v[i] &^= 1 << (pattern % 8)
	}
}

func (t *tables) init(nodes []*field.Node) {
	t.quote = repeated('"')
	t.backslash = repeated('\\')
	t.opener = repeated('{')
	t.closer = repeated('}')
	t.comma = repeated(',')
	t.colon = repeated(':')
	t.point = repeated('.')
	t.bit5, t.ones = repeated(0x20), repeated(0xFF)
	for i := range t.offsets {
		t.offsets[i] = byte(i)
	}
	t.spaces, t.usualEscapes = setOf(" \t\r\n"), setOf(`"\/fnt`)
	t.fromMinus, t.other = repeated(256-'-'), repeated(byte(len(numberBytes)-1))
	t.number = [3]vector{t.ones, t.ones, t.ones}
	t.name = [3]vector{t.ones, t.ones, t.ones}
	t.allowNumbers()
	t.allowNames(nodes)
}

// allowNumbers lists what may stand before, at and after a byte of a number that has no exponent.
func (t *tables) allowNumbers() {
	const digits = "0123456789"
	for pattern, places := range [][3]string{
		{numberBytes, digits[1:], numberBytes},
		{digits + ".", "0", numberBytes},
		{numberBytes, "0", ".?"},
		{digits, ".", digits},
		{"?", "-", digits},
	} {
		for place, allowed := range places {
			for _, c := range allowed {
				t.number[place].allow(strings.IndexRune(numberBytes, c), pattern)
			}
		}
	}
}

// allowNames lets through the names that begin as a wanted one does. Beyond eight,
// names share patterns, and more of the unwanted get through.
func (t *tables) allowNames(nodes []*field.Node) {
	patterns := map[string]int{}
	for _, n := range nodes {
		for name := range n.Members {
			start := (name + `"`)[:min(len(name)+1, len(t.name))]
			if _, ok := patterns[start]; !ok {
				patterns[start] = len(patterns)
			}
		}
	}
	for start, pattern := range patterns {
		for place := range t.name {
			for entry := range 16 {
				if place >= len(start) || entry == int(start[place]&15) {
					t.name[place].allow(entry, pattern)
				}
			}
		}
	}
}
