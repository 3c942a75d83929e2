// Package times reads a time in the spellings that producers use.
package times

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/digitword"
)

// Event times are limited to the years 0001 to 9999, which RFC 3339 can write.
const (
	MinMs = -62135596800000
	MaxMs = 253402300799999

	msPerDay   = 24 * 60 * 60 * 1000
	year1980Ms = 315532800000
	year2200Ms = 7258118400000
)

// Odd reports a time so far from today that its unit is likely to be wrong.
func Odd(ms int64) bool { return ms < year1980Ms || ms > year2200Ms }

// patterned is the unit of a format with a strftime pattern.
const patterned = field.Days + 1

var formatNames = []string{"auto", "unix_s", "unix_ms", "unix_us", "unix_ns", "rfc3339"}

// Format says how times are written. The zero value is auto.
type Format struct {
	unit    field.Unit
	pattern string
	inUTC   bool
}

// ParseFormat reads the name of a format, or a strftime pattern.
func ParseFormat(s string) (Format, error) {
	s = strings.TrimSpace(s)
	if strings.Contains(s, "%") {
		return Format{patterned, s, literalZone.MatchString(s)}, checkPattern(s)
	}
	name := strings.NewReplacer("-", "_", " ", "").Replace(strings.ToLower(s))
	if i := slices.Index(formatNames, name); i >= 0 {
		return Format{unit: field.Unit(i)}, nil
	}
	return Format{}, fmt.Errorf("%q is not one of %s, nor a strftime pattern such as %%d/%%m/%%Y %%H:%%M:%%S", s, strings.Join(formatNames, ", "))
}

// String is the canonical spelling.
func (f Format) String() string {
	if f.unit == patterned {
		return f.pattern
	}
	return formatNames[f.unit]
}

// Why a value is no time. Each continues the sentence "field ts ...".
const (
	causeMissing    = "is missing"
	causeNull       = "is null"
	causeUnknown    = "is not a time in any known spelling; set TIME_FORMAT to a strftime pattern for it"
	causeAmbiguous  = "is a date whose order of day, month and year is ambiguous; set TIME_FORMAT, such as %d/%m/%Y %H:%M:%S"
	causeNoYear     = "has no year; use a field that has one, or TIME_FIELD=kafka:timestamp"
	causeNoSuchDate = "is a date or time of day that does not exist"
	causeZone       = "names a zone that is unknown or ambiguous; set INPUT_TIME_ZONE to the zone that it stands for"
	causeRange      = "lies outside the years 0001 to 9999; check the unit in TIME_FORMAT"
	causeFormat     = "does not match TIME_FORMAT"
	causeObject     = "is an object that is not a time in any known form; name the member that holds the time"
	causeSchemaUnit = "is not a time in the unit that its schema gives, which outranks TIME_FORMAT; correct the schema or the producer"
)

// A Reader turns values into Unix milliseconds, rounding down. It serves one goroutine.
type Reader struct {
	format Format
	// zone is for times that name none, and zoneless for those that a schema says are written as if in UTC.
	zone, zoneless *time.Location
	// zones remembers the zones that values have named; nil for an unknown one.
	zones  map[string]*time.Location
	minute lastMinute
	digits []byte
}

// NewReader takes TIME_FORMAT, TIME_ZONE and INPUT_TIME_ZONE. Either zone may be nil.
func NewReader(format Format, zone, inputZone *time.Location) *Reader {
	return &Reader{format: format, zone: cmp.Or(inputZone, zone, time.UTC), zoneless: cmp.Or(inputZone, time.UTC)}
}

// Read returns the time, or the cause for which v is none.
func (t *Reader) Read(v *field.Value) (ms int64, cause string) {
	// The short cuts are for today's times in milliseconds.
	if v.Present() && (v.Unit == field.Millis || v.Unit == field.Auto && (t.format.unit == field.Auto || t.format.unit == field.Millis)) {
		if v.Binary {
			if v.Scale == 0 && v.Coef >= 1e11 && v.Coef < 1e14 {
				return v.Coef, ""
			}
		} else if b := v.Text; len(b) == 13 {
			high := digitword.Of(b)
			low := digitword.Of(b[5:])
			if digitword.IsNumber(high) && digitword.IsNumber(low) && b[0] != '0' {
				return digitword.Number(high<<24)*1e8 + digitword.Number(low), ""
			}
		}
	}
	return t.read(v)
}

func (t *Reader) read(v *field.Value) (ms int64, cause string) {
	unit := cmp.Or(v.Unit&^field.Zoneless, t.format.unit) // A schema outranks TIME_FORMAT.
	switch v.Kind {
	case field.Missing:
		return 0, causeMissing
	case field.Null:
		return 0, causeNull
	case field.Number, field.Text:
		text := v.Text
		if v.Binary {
			t.digits = v.Append(t.digits[:0])
			text = t.digits
		}
		ms, cause = t.readText(text, unit)
	case field.Object:
		ms, cause = t.readObject(*v)
	case field.Array:
		ms, cause = t.readArray(*v)
	default:
		return 0, causeUnknown
	}
	if cause == "" && (ms < MinMs || ms > MaxMs) {
		cause = causeRange
	}
	switch {
	case v.Unit != field.Auto && (cause == causeRange || cause == causeFormat):
		return 0, causeSchemaUnit
	case cause != "":
		return 0, cause
	case v.Unit&field.Zoneless != 0:
		return fromWall(ms, t.zoneless), ""
	default:
		return ms, ""
	}
}

func (t *Reader) readText(b []byte, kind field.Unit) (ms int64, cause string) {
	minute, intoMs, zone, ok := cutSeconds(b)
	if !ok || (kind != field.Auto && kind != field.RFC3339) {
		return t.parse(b, kind)
	}
	if last := &t.minute; bytes.Equal(minute, last.text) && bytes.Equal(zone, last.zone) {
		return last.startMs + intoMs, ""
	}
	// Long ago, some zones changed their offset in the middle of a minute.
	if ms, cause = t.parse(b, kind); cause == "" && ms >= year1980Ms {
		t.minute = lastMinute{append(t.minute.text[:0], minute...), append(t.minute.zone[:0], zone...), ms - intoMs}
	}
	return ms, cause
}

// lastMinute spares the calendar and the zone for a time that differs from the
// one before only in its seconds, as most do.
type lastMinute struct {
	text, zone []byte
	startMs    int64
}

// cutSeconds takes the seconds out of a time shaped like 2026-03-14T09:26:53.589Z.
func cutSeconds(b []byte) (minute []byte, intoMs int64, zone []byte, ok bool) {
	if len(b) < 19 || b[4] != '-' || b[7] != '-' || b[13] != ':' || b[16] != ':' || (b[10] != 'T' && b[10] != ' ') ||
		!isDigit(b[11]) || !isDigit(b[12]) || string(b[11:13]) == "24" || b[17]-'0' > 5 || !isDigit(b[18]) {
		return nil, 0, nil, false
	}
	c, milli := cursor{b[19:]}, 0
	if (c.skip('.') || c.skip(',') || c.skip(':')) && !c.fraction(&milli) {
		return nil, 0, nil, false
	}
	zone = c.rest
	return b[:17], int64(b[17]-'0')*10_000 + int64(b[18]-'0')*1000 + int64(milli), zone, !isDigit(c.peek()) && !c.skipOneOf(".,:")
}

func (t *Reader) parse(b []byte, kind field.Unit) (ms int64, cause string) {
	if len(b) == 8 && b[0] == 0 && kind < field.RFC3339 {
		// No text starts so: this is a header or key from Java's LongSerializer.
		b = strconv.AppendUint(nil, binary.BigEndian.Uint64(b), 10)
	}
	b = bytes.TrimSpace(b)
	switch kind {
	case patterned:
		return t.readPattern(b)
	case field.RFC3339:
		if ms, cause = t.readDate(b, true); cause == causeUnknown {
			cause = causeFormat
		}
		return ms, cause
	}
	if n, ok := parseEpoch(b); ok {
		ms, cause = n.millis(kind)
		if kind == field.Days {
			ms = fromWall(ms, t.zone)
		}
		return ms, cause
	}
	if kind != field.Auto && kind != field.Days {
		return 0, causeFormat
	}
	return t.readDate(b, false)
}
