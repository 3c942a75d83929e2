package eventfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
)

// An item is one top-level JSON value, one element of a top-level array, or a
// stretch of text that is neither.
type item struct {
	text     []byte
	line     int
	tooLarge bool
}

// A shape is what a file's records look like.
type shape uint8

const (
	// objects may be gathered in arrays, which are then no records.
	objects shape = iota
	arrays
	// lines are not JSON, so each is a record as it stands.
	lines
)

// A splitter cuts text into items. It only follows brackets and quotes, and
// leaves judging the JSON to the decoder. Indexes count from the item's start.
type splitter struct {
	in    io.Reader
	err   error
	limit int
	shape shape
	// rest is the part of buffer that is read and not yet consumed.
	buffer, rest []byte
	line         int
	// indent is how far into its line the item starts.
	indent  int
	inArray bool
	open    []byte
}

const (
	endOfInput = -1
	readSize   = 64 << 10
	// keptOfTooLarge is how much of an item over the limit is shown.
	keptOfTooLarge = 256
)

// at returns a byte of the input, reading no further than it must.
func (s *splitter) at(i int) int {
	if i < len(s.rest) {
		return int(s.rest[i])
	}
	return s.fill(i)
}

func (s *splitter) fill(i int) int {
	for i >= len(s.rest) {
		if s.err != nil {
			return endOfInput
		}
		if cap(s.rest) == len(s.rest) {
			if cap(s.buffer) < len(s.rest)+readSize {
				s.buffer = make([]byte, 0, 2*len(s.rest)+readSize)
			}
			s.rest = append(s.buffer[:0], s.rest...)
		}
		var n int
		n, s.err = s.in.Read(s.rest[len(s.rest):cap(s.rest)])
		s.rest = s.rest[:len(s.rest)+n]
	}
	return int(s.rest[i])
}

func isLineEnd(c int) bool { return c == '\n' || c == '\r' || c == endOfInput }

// consume drops n bytes and counts the lines that they end.
func (s *splitter) consume(n int) {
	for i := range n {
		if c := s.rest[i]; c == '\n' || (c == '\r' && s.at(i+1) != '\n') {
			s.line++
		}
	}
	s.rest = s.rest[n:]
}

// invisible is what editors leave between lines: the byte order mark, of which
// joined files have several, and the no-break and zero-width spaces.
var invisible = []string{"\uFEFF", "\u00A0", "\u200B"}

// remarks start the lines that are no record: comments, a Markdown fence, and
// what kcat writes to stderr.
var remarks = []string{"// ", "# ", "```", "% "}

// which returns the index of the text that stands at i, or -1.
func (s *splitter) which(texts []string, i int) int {
	return slices.IndexFunc(texts, func(text string) bool {
		for j := range len(text) {
			if s.at(i+j) != int(text[j]) {
				return false
			}
		}
		return true
	})
}

// skipBlank returns the first index from i that is visible or ends the line.
func (s *splitter) skipBlank(i int) int {
	for i <= s.limit {
		c := s.at(i)
		if isLineEnd(c) || (c > ' ' && c < 0x80) {
			break
		}
		if c <= ' ' {
			i++
			continue
		}
		which := s.which(invisible, i)
		if which < 0 {
			break
		}
		i += len(invisible[which])
	}
	return i
}

// skipToItem consumes what lies between items, and reports whether one follows.
func (s *splitter) skipToItem() bool {
	for {
		n := s.skipBlank(0)
		s.indent += n
		s.consume(n)
		switch c := s.at(0); {
		case c == endOfInput:
			return false
		case isLineEnd(c):
			s.indent = -1
		case c <= ' ' || c == ',':
		case c == ']' && s.inArray:
			s.inArray = false
		case c == '[' && s.shape == objects && !s.inArray && s.opensEvents():
			s.inArray = true
		case c != '{' && s.which(remarks, 0) >= 0:
			for !isLineEnd(s.at(1)) {
				s.consume(1)
			}
		default:
			return true
		}
		s.indent++
		s.consume(1)
	}
}

// opensEvents tells an array of events from an event that is an array, and from
// a line of text that starts with a bracket.
func (s *splitter) opensEvents() bool {
	c := s.at(s.skipBlank(1))
	return c == '{' || c == ']' || isLineEnd(c)
}

// nextLine takes a line that is not empty.
func (s *splitter) nextLine() (item, error) {
	for c := s.at(0); isLineEnd(c); c = s.at(0) {
		if c == endOfInput {
			return item{}, s.err
		}
		s.consume(1)
	}
	it := item{line: s.line}
	end := s.lineEnd(0, &it)
	return s.cut(it, end, "")
}

func (s *splitter) next() (item, error) {
	if s.shape == lines {
		return s.nextLine()
	}
	if !s.skipToItem() {
		return item{}, s.err
	}
	it := item{line: s.line}
	end, ok := s.valueEnd(&it)
	if !ok {
		end = s.brokenEnd(&it)
	}
	return s.cut(it, end, " \t\r\n")
}

// cut consumes an item, and trims its end.
func (s *splitter) cut(it item, end int, trimmed string) (item, error) {
	if s.err != nil && !errors.Is(s.err, io.EOF) && end == len(s.rest) {
		return item{}, s.err
	}
	s.at(end) // Counting lines may look at this byte, which must not move the item's.
	if !it.tooLarge {
		it.text = bytes.TrimRight(s.rest[:end], trimmed)
	}
	s.consume(end)
	return it, nil
}

// shed keeps memory bounded: once an item is over the limit, it drops the first
// i bytes and returns the new index.
func (s *splitter) shed(i int, it *item) int {
	if !it.tooLarge {
		it.tooLarge, it.text = true, bytes.Clone(s.rest[:min(i, keptOfTooLarge)])
	}
	s.consume(i)
	return 0
}

// valueEnd finds the end of a well-formed item.
func (s *splitter) valueEnd(it *item) (end int, ok bool) {
	if c := s.at(0); c != '{' && c != '[' && !s.inArray {
		return 0, false
	}
	s.open = s.open[:0]
	var previous int
	var quoted, escaped, multiline bool
	for i := 0; ; i++ {
		if i > s.limit {
			if multiline && !s.isPretty() && !it.tooLarge {
				return 0, false
			}
			i = s.shed(i, it)
		}
		c := s.at(i)
		switch {
		case isLineEnd(c) && len(s.open) == 0:
			return i, true
		case isLineEnd(c):
			multiline = true
			if quoted || c == endOfInput {
				return 0, false
			}
			continue
		case quoted:
			quoted = escaped || c != '"'
			escaped = !escaped && c == '\\'
		case c <= ' ':
			continue
		case c == '"':
			quoted = true
		case len(s.open) == 0 && i > 0 && (c == ',' || c == ']'):
			return i, true
		case c == '{' || c == '[':
			// Where no value can stand, this is the next event after one cut short.
			if n := len(s.open); n > 0 && previous != ':' && previous != '[' && (previous != ',' || s.open[n-1] != '[') {
				return 0, false
			}
			s.open = append(s.open, byte(c))
		case (c == '}' || c == ']') && len(s.open) > 0:
			if s.open = s.open[:len(s.open)-1]; len(s.open) == 0 {
				return i + 1, it.tooLarge || (s.endsCleanly(i+1) && (!multiline || json.Valid(s.rest[:i+1])))
			}
		}
		previous = c
	}
}

// endsCleanly reports whether the line ends at i, or goes on with another item.
func (s *splitter) endsCleanly(i int) bool {
	i = s.skipBlank(i)
	if s.at(i) == ',' {
		i = s.skipBlank(i + 1)
		if s.inArray {
			return true
		}
	}
	c := s.at(i)
	return isLineEnd(c) || c == '{' || (c == ']' && s.inArray)
}

// isPretty reports whether the item's first line is a brace alone.
func (s *splitter) isPretty() bool { return s.at(0) == '{' && isLineEnd(s.at(s.skipBlank(1))) }

func (s *splitter) lineEnd(i int, it *item) int {
	for ; !isLineEnd(s.at(i)); i++ {
		if i > s.limit {
			i = s.shed(i, it)
		}
	}
	return i
}

// brokenEnd finds the end of a malformed item: its line, or for a pretty-printed
// object the lines that its indentation gives it.
func (s *splitter) brokenEnd(it *item) int {
	pretty := s.isPretty()
	for i := 0; ; {
		i = s.lineEnd(i, it)
		start := i
		for pretty && start <= s.limit && (s.at(start) == '\n' || s.at(start) == '\r') {
			start++
		}
		if start == i {
			return i
		}
		first := s.skipBlank(start)
		switch c := s.at(first); {
		case c == '}' && first-start <= s.indent:
			return first + 1
		case c == '"' || first-start > s.indent || isLineEnd(c):
			i = first
		default:
			return i
		}
	}
}
