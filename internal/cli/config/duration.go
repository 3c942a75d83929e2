package config

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
)

const (
	day = 24 * time.Hour
	// maxDuration keeps sums of times and durations far from overflow.
	maxDuration = 100 * 366 * day
)

// A unit is a word after a number.
type unit struct {
	nominal  time.Duration
	calendar windows.Unit
}

var units = func() map[string]unit {
	byName := map[string]unit{}
	for names, u := range map[string]unit{
		"ns nanosecond nanoseconds":                           {time.Nanosecond, windows.Millis},
		"us µs μs microsecond microseconds":                   {time.Microsecond, windows.Millis},
		"ms msec msecs milli millis millisecond milliseconds": {time.Millisecond, windows.Millis},
		"s sec secs second seconds":                           {time.Second, windows.Millis},
		"m min mins minute minutes":                           {time.Minute, windows.Millis},
		"h hr hrs hour hours":                                 {time.Hour, windows.Millis},
		"d day days":                                          {day, windows.Days},
		"w wk wks week weeks":                                 {7 * day, windows.Weeks},
		"mo mos mon month months":                             {31 * day, windows.Months},
		"y yr yrs year years":                                 {12 * 31 * day, windows.Months},
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = u
		}
	}
	return byName
}()

const decimalPattern = `(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})`

var (
	bareNumber  = regexp.MustCompile(`^` + decimalPattern + `$`)
	capitalM    = regexp.MustCompile(`^` + decimalPattern + ` *M$`)
	term        = regexp.MustCompile(`^(` + decimalPattern + `)[\s\p{Zs}]*(\pL+)(?:,? +(?:and +)?)?`)
	isoDuration = regexp.MustCompile(`^p((?:[\d.]+[ymwd])*)(?:t((?:[\d.]+[hms])+))?$`)
)

// parseLength reads 90s, 1m30s, "5 seconds" or PT5S. Whole days, weeks or
// months keep their calendar unit; anything else is milliseconds.
func parseLength(typed string) (windows.Length, error) {
	switch {
	case bareNumber.MatchString(typed) && strings.Trim(typed, "0.") == "":
		return windows.Length{}, nil
	case bareNumber.MatchString(typed):
		return windows.Length{}, fmt.Errorf("%q has no unit; write %[2]ss or %[2]sms", typed, typed)
	case capitalM.MatchString(typed):
		return windows.Length{}, fmt.Errorf("%q could be minutes or months; write m or mo", typed)
	case strings.HasPrefix(typed, "-"):
		return windows.Length{}, fmt.Errorf("%q is negative", typed)
	}
	rest := strings.ToLower(typed)
	if iso := isoDuration.FindStringSubmatch(rest); iso != nil {
		rest = strings.ReplaceAll(iso[1], "m", "mo") + iso[2]
	}
	total := new(big.Rat)
	finest := windows.Months
	coarsest := windows.Millis
	for first := true; first || rest != ""; first = false {
		parts := term.FindStringSubmatch(rest)
		if parts == nil || units[parts[2]].nominal == 0 {
			return windows.Length{}, fmt.Errorf("%q is not a duration such as 500ms, 1m30s or 1d", typed)
		}
		rest = rest[len(parts[0]):]
		u := units[parts[2]]
		n, _ := new(big.Rat).SetString(parts[1]) // The pattern has checked it.
		if n.Sign() != 0 {
			finest = min(finest, u.calendar)
			coarsest = max(coarsest, u.calendar)
		}
		total.Add(total, n.Mul(n, big.NewRat(int64(u.nominal), int64(time.Millisecond))))
	}
	return toLength(typed, total, finest, coarsest)
}

func toLength(typed string, ms *big.Rat, finest, coarsest windows.Unit) (windows.Length, error) {
	if ms.Cmp(big.NewRat(maxDuration.Milliseconds(), 1)) > 0 {
		return windows.Length{}, fmt.Errorf("%q is more than the limit of about 100 years", typed)
	}
	if !ms.IsInt() {
		return windows.Length{}, fmt.Errorf("%q is not a whole number of milliseconds", typed)
	}
	total := ms.Num().Int64()
	step := windows.Length{N: 1, Unit: finest}.NominalMs()
	switch {
	case total == 0:
		return windows.Length{}, nil
	case coarsest == windows.Months && (finest != windows.Months || total%step != 0):
		return windows.Length{}, fmt.Errorf("%q is not a whole number of months, and months vary in length", typed)
	case total%step != 0:
		return windows.Length{N: total}, nil
	}
	return windows.Length{N: total / step, Unit: finest}, nil
}

// ParseDuration reads a duration as the settings do. A day is 24 hours.
func ParseDuration(s string) (time.Duration, error) {
	l, err := parseLength(s)
	if l.Unit == windows.Months {
		return 0, fmt.Errorf("%q has no fixed length; write it in days", s)
	}
	return time.Duration(l.NominalMs()) * time.Millisecond, err
}

type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	if isOff(string(text)) {
		return fmt.Errorf("this cannot be %s; give a duration such as 10s", text)
	}
	parsed, err := ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

// limit is a duration or Off.
type limit time.Duration

func (l *limit) UnmarshalText(text []byte) error {
	if isOff(string(text)) {
		*l = limit(spec.Off)
		return nil
	}
	return (*duration)(l).UnmarshalText(text)
}

// orZero is for a setting whose 0 already means none.
func (l limit) orZero() time.Duration { return max(time.Duration(l), 0) }

// orOff is for a setting that has no use for 0.
func (l limit) orOff() time.Duration {
	if l == 0 {
		return spec.Off
	}
	return time.Duration(l)
}

// shift is a duration with a sign.
type shift time.Duration

func (s *shift) UnmarshalText(text []byte) error {
	magnitude, negative := strings.CutPrefix(strings.TrimPrefix(string(text), "+"), "-")
	var l limit
	err := l.UnmarshalText([]byte(magnitude))
	*s = shift(l.orZero())
	if negative {
		*s = -*s
	}
	return err
}

// length is a span that may follow the calendar. Off is the zero length.
type length windows.Length

func (l *length) UnmarshalText(text []byte) error {
	if isOff(string(text)) {
		*l = length{}
		return nil
	}
	parsed, err := parseLength(string(text))
	*l = length(parsed)
	return err
}

// lengths is one length, or a list of them.
type lengths struct {
	sizes []spec.Size
	// summed is set for one length that might have been meant as a list, as "1h, 30m" or "1m 1h".
	summed bool
}

func (l *lengths) UnmarshalText(text []byte) error {
	var whole length
	wholeErr := whole.UnmarshalText(text)
	items := strings.FieldsFunc(strings.Trim(string(text), "[]"), func(r rune) bool { return r == ',' || r == ';' })
	listed, err := parseSizes(items)
	switch {
	case wholeErr == nil && !ascending(listed):
		spaced, _ := parseSizes(strings.Fields(string(text)))
		*l = lengths{[]spec.Size{{Length: windows.Length(whole)}}, len(listed) > 1 || ascending(spaced)}
	case err != nil || len(listed) == 0:
		return cmp.Or(err, wholeErr)
	default:
		*l = lengths{sizes: listed}
	}
	return nil
}

func parseSizes(items []string) (sizes []spec.Size, err error) {
	for _, item := range items {
		if name := strings.Trim(trim(item), `"'`); name != "" {
			length, err := parseLength(name)
			if err != nil {
				return nil, err
			}
			sizes = append(sizes, spec.Size{Name: name, Length: length})
		}
	}
	return sizes, nil
}

// ascending reports whether there are several sizes, and the first is not the greatest, as it is among the parts of one.
func ascending(sizes []spec.Size) bool {
	return len(sizes) > 1 && sizes[0].NominalMs() <= sizes[1].NominalMs()
}
