package jsonscan

import (
	"encoding/binary"
	"math/bits"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// A page holds a copy of a document, followed by a zero. No uint16 index can
// leave it, so it is read without bounds checks; and the zero ends every string
// and number and is in no guess, so there are no checks for the end either.
type page [1<<16 + 8]byte

const pageSize = 1<<16 - blockSize

func (p *page) word(at uint16) uint64 { return binary.LittleEndian.Uint64(p[at:]) }

func (p *page) skipDigits(i uint16) uint16 {
	for {
		if stops := nonDigits(p.word(i)); stops != 0 {
			return i + firstMarked(stops)
		}
		i += 8
	}
}

func firstMarked(marks uint64) uint16 { return uint16(bits.TrailingZeros64(marks) >> 3) }

// skim is the hot loop, and makes no call. It takes the members after last for as long as
// they are guessed and hold a string without escapes, a number without an exponent, or a
// literal. It judges nothing else: the scanner goes on where skim stopped.
// The values go to a row of the columns, or to the tree.
func (p *page) skim(b []byte, from int, last *guess, depth uint16, row int) (end int, taken *guess) {
	i := uint16(from)
	for g := last.next; g != nil; {
		if p.word(i)&g.masks[0] != g.words[0] || p.word(i+8)&g.masks[1] != g.words[1] ||
			(g.size > 16 && (p.word(i+16)&g.masks[2] != g.words[2] || p.word(i+24)&g.masks[3] != g.words[3])) {
			g = g.other
			continue
		}
		start := i + g.size
		switch c := p[start]; {
		case c == '"':
			stop := start + 1
			stops := stringStops(p.word(stop))
			for stops == 0 {
				stop += 8
				stops = stringStops(p.word(stop))
			}
			if stop += firstMarked(stops); p[stop] != '"' || g.branches {
				return int(i), last
			}
			if v := g.place(row); v.Claim(depth) {
				v.Set(field.Text, b[start+1:stop])
			}
			i = stop + 1
		case c <= '9':
			digits := start
			if c == '-' {
				digits++
			}
			stop := p.skipDigits(digits)
			if stop == digits || (p[digits] == '0' && stop > digits+1) {
				return int(i), last
			}
			if p[stop] == '.' {
				digits = stop + 1
				if stop = p.skipDigits(digits); stop == digits {
					return int(i), last
				}
			}
			if p[stop]|0x20 == 'e' {
				return int(i), last
			}
			if v := g.place(row); v.Claim(depth) {
				v.Set(field.Number, b[start:stop])
			}
			i = stop
		default:
			l := &literals[c>>1&15]
			if p.word(start)&l.mask != l.word || l.size == 0 {
				return int(i), last
			}
			i = start + l.size
			if v := g.place(row); v.Claim(depth) {
				v.Set(l.kind, b[start:i])
			}
		}
		last, g = g, g.next
	}
	return int(i), last
}
