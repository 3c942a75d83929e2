package times

import (
	"bytes"
	"strings"
	"time"
)

// A cursor reads the parts of a date. A method that fails consumes nothing.
type cursor struct{ rest []byte }

func (c *cursor) done() bool { return len(c.rest) == 0 }

// peek returns the next byte, or zero at the end.
func (c *cursor) peek() byte {
	if c.done() {
		return 0
	}
	return c.rest[0]
}

func (c *cursor) take(n int) (taken []byte) {
	taken, c.rest = c.rest[:n], c.rest[n:]
	return taken
}

func (c *cursor) skip(b byte) bool {
	if c.done() || c.rest[0] != b {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *cursor) skipOneOf(set string) bool {
	return strings.IndexByte(set, c.peek()) >= 0 && c.skip(c.peek())
}

// skipText skips s in any letter case.
func (c *cursor) skipText(s string) bool {
	if len(c.rest) < len(s) || !bytes.EqualFold(c.rest[:len(s)], []byte(s)) {
		return false
	}
	c.take(len(s))
	return true
}

// spaces also skips the no-break spaces that Java and .NET put before AM and PM.
func (c *cursor) spaces() (skipped bool) {
	for c.skip(' ') || c.skip('\t') || (c.peek() >= 0x80 && (c.skipText("\u202F") || c.skipText("\u00A0"))) {
		skipped = true
	}
	return skipped
}

// sign returns 1 or -1, or 0 if there is none.
func (c *cursor) sign() int {
	switch {
	case c.skip('+'):
		return 1
	case c.skip('-'):
		return -1
	default:
		return 0
	}
}

func isDigit(c byte) bool { return c-'0' < 10 }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func (c *cursor) digitsAhead() (n int) {
	for n < len(c.rest) && isDigit(c.rest[n]) {
		n++
	}
	return n
}

func (c *cursor) digitRun() []byte { return c.take(c.digitsAhead()) }

// number reads as many digits as there are, between least and most.
func (c *cursor) number(least, most int) (n int, ok bool) {
	i := 0
	for ; i < most && i < len(c.rest) && isDigit(c.rest[i]); i++ {
		n = n*10 + int(c.rest[i]-'0')
	}
	if i < least {
		return 0, false
	}
	c.rest = c.rest[i:]
	return n, true
}

// into is number with its result stored.
func (c *cursor) into(n *int, least, most int) (ok bool) {
	*n, ok = c.number(least, most)
	return ok
}

// fraction reads the digits after a decimal point as milliseconds.
func (c *cursor) fraction(ms *int) bool {
	digits := c.digitRun()
	*ms = 0
	for i := range 3 {
		*ms *= 10
		if i < len(digits) {
			*ms += int(digits[i] - '0')
		}
	}
	return len(digits) > 0
}

func (c *cursor) name(full string) bool { return c.skipText(full) || c.skipText(full[:3]) }

// month reads an English month name, whole or cut short.
func (c *cursor) month(into *int) bool {
	for m := time.January; m <= time.December; m++ {
		if c.name(m.String()) {
			_ = m == time.September && c.skipText("t")
			*into = int(m)
			return true
		}
	}
	return false
}

func (c *cursor) weekday() bool {
	for d := time.Sunday; d <= time.Saturday; d++ {
		if c.name(d.String()) {
			return true
		}
	}
	return false
}

// meridiem reads AM or PM.
func (c *cursor) meridiem(into *civil) bool {
	into.pm = c.skipText("pm")
	into.twelveHour = into.pm || c.skipText("am")
	return into.twelveHour
}

// offset reads +01, +0100, +01:00 or +01:00:00.
func (c *cursor) offset(into *civil) bool {
	start := *c
	sign := c.sign()
	var hours, minutes, seconds int
	ok := sign != 0 && c.into(&hours, 1, 2)
	for _, part := range []*int{&minutes, &seconds} {
		if ok && (c.skip(':') || isDigit(c.peek())) {
			ok = c.into(part, 2, 2)
		}
	}
	if !ok || hours > 23 || minutes > 59 || seconds > 59 {
		*c = start
		return false
	}
	into.hasOffset = true
	into.offsetSeconds = sign * (hours*3600 + minutes*60 + seconds)
	return true
}

// zone reads an offset, or a name such as Z, CET, GMT+1 or Europe/Paris.
func (c *cursor) zone(into *civil) bool {
	if !isLetter(c.peek()) {
		return c.offset(into)
	}
	n, area := 0, false
	for ; n < len(c.rest); n++ {
		b := c.rest[n]
		area = area || b == '/'
		if !isLetter(b) && (!area || (!isDigit(b) && strings.IndexByte("/_+-", b) < 0)) {
			break
		}
	}
	if name := c.take(n); !isUTC(name) {
		into.zoneName = name
	} else if !c.offset(into) && !into.hasOffset {
		into.hasOffset, into.offsetSeconds = true, 0
	}
	return true
}

func isUTC(name []byte) bool {
	switch string(name) {
	case "Z", "z", "UTC", "utc", "GMT", "gmt", "UT":
		return true
	default:
		return false
	}
}
