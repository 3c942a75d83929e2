package times

import (
	"bytes"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// civil is a time as a calendar and a clock show it.
type civil struct {
	year, month, day            int
	hour, minute, second, milli int
	twelveHour, pm              bool
	// An offset outranks a zone name, which outranks TIME_ZONE.
	hasOffset     bool
	offsetSeconds int
	zoneName      []byte
}

// readDate reads every spelling that can mean only one thing: the year first,
// or the month by name.
func (t *Reader) readDate(b []byte, yearFirstOnly bool) (ms int64, cause string) {
	if n := len(b); n > 2 && b[0] == '[' && b[n-1] == ']' {
		b = b[1 : n-1]
	}
	c := cursor{b}
	var at civil
	switch digits := c.digitsAhead(); {
	case digits == 4 || digits == 8:
		cause = c.yearFirst(&at)
	case yearFirstOnly:
		cause = causeUnknown
	case c.skipText("/Date("):
		return c.dotNetDate()
	default:
		cause = c.monthByName(&at)
	}
	if cause != "" {
		return 0, cause
	}
	c.zones(&at)
	if !c.done() {
		return 0, causeUnknown
	}
	return t.resolve(&at)
}

// yearFirst reads 2026-03-14T09:26:53.589, 2026/03/14 09:26 and 20260314T092653.
func (c *cursor) yearFirst(at *civil) (cause string) {
	at.year, _ = c.number(4, 4)
	var ok bool
	separator := c.peek()
	if c.skipOneOf("-/.") {
		ok = (c.into(&at.month, 1, 2) || c.month(&at.month)) && c.skip(separator) && c.into(&at.day, 1, 2)
	} else {
		ok = c.into(&at.month, 2, 2) && c.into(&at.day, 2, 2)
	}
	if ok && (c.skipOneOf("Tt_") || (c.spaces() && isDigit(c.peek()))) {
		ok = c.clock(at)
	} else if c.peek() == '-' && !bytes.Contains(c.rest, []byte(":")) {
		ok = false // In 2026-03-14-09, the end is an hour rather than an offset.
	}
	if !ok {
		return causeUnknown
	}
	return ""
}

// clock reads 9:26, 09:26:53,589, 092653.589 and 9:26:53 PM.
func (c *cursor) clock(at *civil) bool {
	basic := c.digitsAhead() >= 4
	next := func() bool { return c.skip(':') || (basic && isDigit(c.peek())) }
	if !c.into(&at.hour, 1, 2) || !next() || !c.into(&at.minute, 2, 2) {
		return false
	}
	if next() && (!c.into(&at.second, 2, 2) || (c.skipOneOf(".,:") && !c.fraction(&at.milli))) {
		return false
	}
	ahead := *c
	if !c.done() && c.peek() != 'Z' {
		ahead.spaces()
		if ahead.meridiem(at) && !isLetter(ahead.peek()) {
			*c = ahead
		} else {
			at.twelveHour = false
		}
	}
	return true
}

// monthByName reads the dates of HTTP, mail, web servers, asctime and their kin:
//
//	Sat, 14 Mar 2026 09:26:53    14/Mar/2026:09:26:53    Saturday, 14-Mar-26 09:26:53
//	Sat Mar 14 09:26:53 2026     Mar 14, 2026, 9:26 AM   Sat Mar 14 09:26:53 UTC 2026
func (c *cursor) monthByName(at *civil) (cause string) {
	gap := func() {
		for c.spaces() || c.skipOneOf(",-/.") {
		}
	}
	hasWeekday := c.weekday()
	gap()
	dayFirst := c.into(&at.day, 1, 2)
	gap()
	if !c.month(&at.month) {
		if _, ok := c.number(1, 2); ok && dayFirst && c.skipOneOf("-/.") && c.digitsAhead() >= 2 {
			return causeAmbiguous
		}
		return causeUnknown
	}
	gap()
	if !dayFirst && !c.into(&at.day, 1, 2) {
		return causeUnknown
	}
	gap()
	switch digits := c.digitsAhead(); {
	case digits == 4:
		at.year, _ = c.number(4, 4)
	case digits < len(c.rest) && c.rest[digits] == ':':
		return c.clockThenYear(at)
	case digits == 2 && dayFirst && hasWeekday:
		c.shortYear(at)
	case digits == 2:
		return causeAmbiguous
	case c.done():
		return causeNoYear
	default:
		return causeUnknown
	}
	c.skipOneOf(":,")
	c.spaces()
	_ = c.skipText("at ") || c.skipText("@ ")
	if isDigit(c.peek()) && !c.clock(at) {
		return causeUnknown
	}
	return ""
}

func (c *cursor) clockThenYear(at *civil) (cause string) {
	if !c.clock(at) {
		return causeUnknown
	}
	c.spaces()
	c.zone(at)
	c.spaces()
	if !c.into(&at.year, 4, 4) {
		return causeNoYear
	}
	return ""
}

// shortYear reads two digits as 1969 to 2068, as POSIX does.
func (c *cursor) shortYear(at *civil) bool {
	year, ok := c.number(2, 2)
	at.year = 1969 + (year+31)%100
	return ok
}

// zones reads what may follow a time: an offset, a name, both (Go), a name in
// square brackets (Java), a comment (JavaScript, mail) or Go's monotonic reading.
func (c *cursor) zones(at *civil) {
	for range 3 {
		c.spaces()
		switch ahead := *c; {
		case c.done():
			return
		case at.hasOffset && c.skipText("m="):
			c.rest = bytes.TrimLeft(c.rest, "+-.0123456789")
		case at.hasOffset && c.peek() == '(' && c.rest[len(c.rest)-1] == ')':
			c.rest = nil
		case ahead.skip('[') && ahead.zone(at) && ahead.skip(']'):
			*c = ahead
		case !c.zone(at):
			return
		}
	}
}

// dotNetDate reads the rest of /Date(1773480413589+0100)/. The number is in UTC
// whatever the offset says.
func (c *cursor) dotNetDate() (ms int64, cause string) {
	n := epoch{negative: c.skip('-')}
	n.whole = c.digitRun()
	c.offset(new(civil))
	if len(n.whole) == 0 || !c.skipText(")/") || !c.done() {
		return 0, causeUnknown
	}
	return n.millis(field.Millis)
}

// resolve checks a civil time and places it on the time line.
func (t *Reader) resolve(at *civil) (ms int64, cause string) {
	if at.twelveHour {
		if at.hour > 12 {
			return 0, causeNoSuchDate
		}
		at.hour %= 12
		if at.pm {
			at.hour += 12
		}
	}
	if at.second == 60 { // Unix time has no leap second.
		at.second, at.milli = 59, 999
	}
	date := time.Date(at.year, time.Month(at.month), at.day, 0, 0, 0, 0, time.UTC)
	clockMs := ((int64(at.hour)*60+int64(at.minute))*60+int64(at.second))*1000 + int64(at.milli)
	if at.month < 1 || at.month > 12 || date.Day() != at.day || at.minute > 59 || at.second > 59 || clockMs > msPerDay {
		return 0, causeNoSuchDate
	}
	wallMs := date.UnixMilli() + clockMs
	switch {
	case at.hasOffset:
		return wallMs - int64(at.offsetSeconds)*1000, ""
	case at.zoneName == nil:
		return fromWall(wallMs, t.zone), ""
	default:
		return t.inNamedZone(wallMs, at.zoneName)
	}
}

func offsetAt(ms int64, zone *time.Location) (name string, offsetMs int64) {
	name, seconds := time.UnixMilli(ms).In(zone).Zone()
	return name, int64(seconds) * 1000
}

// fromWall places a wall-clock time. Where the clocks change it uses the offset
// from before the change, as Java and Python do: a repeated time is its first
// occurrence, and a skipped one moves forward.
func fromWall(wallMs int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return wallMs
	}
	_, before := offsetAt(wallMs-msPerDay, zone)
	_, actual := offsetAt(wallMs-before, zone)
	if _, check := offsetAt(wallMs-actual, zone); check == actual {
		return wallMs - actual
	}
	return wallMs - before
}

// zoneHours has the abbreviations with one common meaning. CST, IST, BST and
// the like have several, and are read only where TIME_ZONE uses them.
var zoneHours = map[string]int64{
	"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10, "AKST": -9, "AKDT": -8,
	"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2,
	"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}

func (t *Reader) inNamedZone(wallMs int64, name []byte) (ms int64, cause string) {
	for _, days := range []int64{0, -1, 1} {
		if abbreviation, offsetMs := offsetAt(wallMs+days*msPerDay, t.zone); abbreviation == string(name) {
			return wallMs - offsetMs, ""
		}
	}
	if hours, ok := zoneHours[string(name)]; ok {
		return wallMs - hours*3600_000, ""
	}
	const maxZoneName, maxZones = 64, 1024
	if len(name) > maxZoneName || !bytes.Contains(name, []byte("/")) {
		return 0, causeZone
	}
	zone, ok := t.zones[string(name)]
	if !ok {
		if t.zones == nil || len(t.zones) >= maxZones {
			t.zones = map[string]*time.Location{}
		}
		zone, _ = time.LoadLocation(string(name))
		t.zones[string(name)] = zone
	}
	if zone == nil {
		return 0, causeZone
	}
	return fromWall(wallMs, zone), ""
}
