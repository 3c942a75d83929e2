package jsonscan

import (
	"math/bits"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// An outline is the fast path, on processors that have a kernel for it. It proves a
// document valid 64 bytes at a time, and notes where its brackets are and the names
// that may be wanted, so that the scanner can jump to those. Finding strings by
// vector instructions is simdjson's idea, and checking a grammar by addition Parabix's.
//
// An outline never refuses a document. What it cannot prove, it leaves to the scanner.
type outline struct {
	// Kernels read a little before and after the text, which is why that is a copy.
	tables tables
	blocks [1 << 16 / blockSize]block
	page   page
	_      [blockSize - len(page{})%blockSize]byte

	// brackets and names are offsets. So are doubts: the second byte of an escape
	// that is not a usual one, or the byte after a word that is not a plain number.
	brackets, names, doubts  [maxListed<<16/blockSize + maxListed]uint16
	bracketCount, doubtCount int
	// By a bracket's place in brackets: closers has the offset at which an opener's
	// container ends, and owners the offset of the opener in force after it.
	closers, owners [maxListed << 16 / blockSize]uint16
}

// A kernel fills the blocks and lists for the first size bytes of the page. It reports
// whether strings and the order of tokens are right, whichever container they are in.
type kernel func(o *outline, size int) bool

const (
	blockSize = 64
	// maxListed is how many entries one block may add to a list.
	maxListed = 32
)

// A block has a bit for each of 64 bytes. It is as large as they are, so that one offset finds both.
type block struct {
	// objectOnly and arrayOnly are tokens that are valid only directly inside such a container.
	objectOnly, arrayOnly uint64
	// turns is the bits at which arrays are left, less those at which they are entered.
	turns           uint64
	brackets, names ranks
	_               uint64
}

// ranks are a block's entries in a list, and the number of those in the blocks before it.
type ranks struct{ bits, before uint64 }

// below is how many entries lie below an offset in this block.
func (r ranks) below(at int) int {
	return int(r.before) + bits.OnesCount64(r.bits&(1<<(at&(blockSize-1))-1))
}

func (o *outline) block(at int) *block { return &o.blocks[uint16(at)/blockSize] }

// closer returns the offset of the bracket that closes the one at an offset.
func (o *outline) closer(at int) int { return int(o.closers[o.block(at).brackets.below(at)]) }

// owner returns the offset of the bracket that opens the container of a name.
func (o *outline) owner(at int) int { return int(o.owners[o.block(at).brackets.below(at)-1]) }

var padding = repeated(' ')

// draw outlines b, which fits a page, and reports whether it is surely one valid object or array.
func (o *outline) draw(mark kernel, b []byte) bool {
	*(*vector)(o.page[copy(o.page[:], b):]) = padding
	return mark(o, len(b)) && o.pairBrackets(b) && o.tokensFitContainers(len(b)) && o.settleDoubts(b)
}

// pairBrackets has no branch on the kind of a bracket, which could not be foreseen.
func (o *outline) pairBrackets(b []byte) bool {
	type opener struct{ place, at, isArray uint16 }
	var stack [64]opener
	brackets := o.brackets[:o.bracketCount]
	if len(brackets) == 0 || int(brackets[0]) != skipSpace(b, 0) || o.page[brackets[0]]|0x20 != '{' {
		return false
	}
	depth, outer := 0, opener{}
	for place, at := range brackets {
		if depth >= len(stack)-1 {
			return false
		}
		// Bit 1 tells [ and { from ] and }, and bit 5 tells { and } from [ and ].
		c := uint16(o.page[at])
		stack[depth+1] = opener{uint16(place), at, ^c >> 5 & 1}
		o.closers[outer.place] = at // The last to write this is the closer.
		depth += int(c&2) - 1
		inner := stack[depth]
		o.block(int(at)).turns += (uint64(outer.isArray) - uint64(inner.isArray)) << (at % blockSize)
		o.owners[place], outer = inner.at, inner
		if depth == 0 {
			return skipSpace(b, int(at)+1) == len(b)
		}
	}
	return false
}

func (o *outline) tokensFitContainers(size int) bool {
	var misplaced, carry uint64
	for i := range o.blocks[:(size+blockSize-1)/blockSize] {
		b := &o.blocks[i]
		after := b.turns - carry
		inArray := after<<1 | carry
		misplaced |= b.objectOnly&inArray | b.arrayOnly&^inArray
		carry = after >> 63
	}
	return misplaced == 0
}

func (o *outline) settleDoubts(b []byte) bool {
	for _, at := range o.doubts[:o.doubtCount] {
		end := int(at)
		if b[end-1] == '\\' {
			if b[end] != 'r' && b[end] != 'b' && unicodeEscape(b[end-1:]) < 0 {
				return false
			}
			continue
		}
		if l := &literals[o.page[at-4]>>1&15]; end > int(l.size) && l.size > 0 &&
			o.page.word(at-l.size)&l.mask == l.word && precedesValue[o.page[at-l.size-1]] {
			continue
		}
		start := end - 1
		for !precedesValue[b[start-1]] {
			start--
		}
		if scanNumber(b, start) != end {
			return false
		}
	}
	return true
}

var precedesValue = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, ':': true, ',': true, '[': true, '{': true}

// outlinedObject does for a valid object what Scanner.object does, and looks only at names that may be wanted.
func (s *Scanner) outlinedObject(b []byte, open int, n *field.Node, depth int) int {
	o := s.outline
	end := o.closer(open)
	if n == nil {
		return end + 1
	}
	for _, at := range o.names[o.block(open).names.below(open):o.block(end).names.below(end)] {
		if o.owner(int(at)) != open {
			continue
		}
		after, _ := scanString(b, int(at))
		if child := s.names[n.Index].find(b[at+1 : after-1]); child != nil {
			s.value(b, skipSpace(b, skipSpace(b, after)+1), child, depth)
		}
	}
	s.single = false
	if depth > 1 || n != s.tree.Root {
		s.single = s.hasOneMember(b, open, end)
	}
	return end + 1
}

func (s *Scanner) hasOneMember(b []byte, open, end int) bool {
	first := skipSpace(b, open+1)
	if first == end {
		return false
	}
	after, _ := scanString(b, first)
	return skipSpace(b, s.value(b, skipSpace(b, skipSpace(b, after)+1), nil, 0)) == end
}
