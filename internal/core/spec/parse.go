package spec

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/windows"
)

// This file reads lengths of time as people type them, in settings and in reads.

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

// ParseLength reads 90s, 1m30s, "5 seconds" or PT5S. Whole days, weeks or
// months keep their calendar unit; anything else is milliseconds.
func ParseLength(typed string) (windows.Length, error) {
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
	l, err := ParseLength(s)
	if l.Unit == windows.Months {
		return 0, fmt.Errorf("%q has no fixed length; write it in days", s)
	}
	return time.Duration(l.NominalMs()) * time.Millisecond, err
}
