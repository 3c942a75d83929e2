package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
)

const day = 24 * time.Hour

type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	if isOff(string(text)) {
		return fmt.Errorf("this cannot be %s; give a duration such as 10s", text)
	}
	parsed, err := spec.ParseDuration(string(text))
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
	parsed, err := spec.ParseLength(string(text))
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
			length, err := spec.ParseLength(name)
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
