package times

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// layouts are the directives that package time can write.
var layouts = map[byte]string{
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'p': "PM", 'P': "pm", 'z': "-0700", 'Z': "MST",
}

// A numeral is a directive that writes a number, padded to a width.
type numeral struct {
	of    func(time.Time) int
	width int
	pad   byte
}

var numerals = map[byte]numeral{
	'Y': {time.Time.Year, 4, '0'},
	'y': {func(t time.Time) int { return t.Year() % 100 }, 2, '0'},
	'G': {isoYear, 4, '0'},
	'V': {isoWeek, 2, '0'},
	'm': {func(t time.Time) int { return int(t.Month()) }, 2, '0'},
	'd': {time.Time.Day, 2, '0'},
	'e': {time.Time.Day, 2, ' '},
	'j': {time.Time.YearDay, 3, '0'},
	'u': {func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }, 1, '0'},
	'w': {func(t time.Time) int { return int(t.Weekday()) }, 1, '0'},
	'U': {func(t time.Time) int { return (t.YearDay() + 6 - int(t.Weekday())) / 7 }, 2, '0'},
	'W': {func(t time.Time) int { return (t.YearDay() + 6 - (int(t.Weekday())+6)%7) / 7 }, 2, '0'},
	'H': {time.Time.Hour, 2, '0'},
	'k': {time.Time.Hour, 2, ' '},
	'I': {hourOfTwelve, 2, '0'},
	'l': {hourOfTwelve, 2, ' '},
	'M': {time.Time.Minute, 2, '0'},
	'S': {time.Time.Second, 2, '0'},
	'L': {func(t time.Time) int { return t.Nanosecond() / 1e6 }, 3, '0'},
	'f': {func(t time.Time) int { return t.Nanosecond() / 1e3 }, 6, '0'},
	'N': {time.Time.Nanosecond, 9, '0'},
	's': {func(t time.Time) int { return int(t.Unix()) }, 1, '0'},
}

func isoYear(t time.Time) int {
	year, _ := t.ISOWeek()
	return year
}

func isoWeek(t time.Time) int {
	_, week := t.ISOWeek()
	return week
}

func hourOfTwelve(t time.Time) int { return (t.Hour()+11)%12 + 1 }

// IsPattern reports whether the format is a strftime pattern.
func (f Format) IsPattern() bool { return f.unit == patterned }

// CheckWritable says why AppendPattern cannot write a pattern, if it cannot.
func CheckWritable(pattern string) error {
	if !strings.Contains(pattern, "%") {
		return errors.New(`the pattern has no directive; it is written as for strftime, such as "%Y-%m-%d %H"`)
	}
	_, err := appendPattern(nil, time.Time{}, []byte(pattern))
	return err
}

// AppendPattern writes a time by a strftime pattern that CheckWritable has passed.
func AppendPattern(dst []byte, at time.Time, pattern []byte) []byte {
	dst, _ = appendPattern(dst, at, pattern)
	return dst
}

func appendPattern(dst []byte, at time.Time, pattern []byte) (_ []byte, err error) {
	for err == nil {
		plain, rest, found := bytes.Cut(pattern, []byte("%"))
		dst = append(dst, plain...)
		if !found {
			break
		}
		var flag byte
		if len(rest) > 0 && (rest[0] == '-' || rest[0] == ':') {
			flag, rest = rest[0], rest[1:]
		}
		if len(rest) == 0 {
			return dst, errors.New("the pattern ends in a lone %; write %% for a percent sign")
		}
		dst, err = appendDirective(dst, at, flag, rest[0])
		pattern = rest[1:]
	}
	return dst, err
}

// appendDirective knows two flags: %-d has no padding, and %:z has a colon.
func appendDirective(dst []byte, at time.Time, flag, letter byte) ([]byte, error) {
	if n, ok := numerals[letter]; ok {
		var buffer [20]byte
		digits := strconv.AppendInt(buffer[:0], int64(n.of(at)), 10)
		for i := len(digits); i < n.width && flag != '-'; i++ {
			dst = append(dst, n.pad)
		}
		return append(dst, digits...), nil
	}
	switch {
	case letter == '%':
		return append(dst, '%'), nil
	case letter == 'z' && flag == ':':
		return at.AppendFormat(dst, "-07:00"), nil
	case layouts[letter] != "":
		return at.AppendFormat(dst, layouts[letter]), nil
	case shorthands[letter] != "":
		return appendPattern(dst, at, []byte(shorthands[letter]))
	default:
		return dst, fmt.Errorf("%%%c is not a strftime directive that can be written; %%Y, %%m, %%d, %%H, %%M, %%S, %%u and %%V are among those that can", letter)
	}
}
