package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/tidemark-stream/tidemark/internal/core/assign"
)

// isOff includes false because YAML turns a bare off into that.
func isOff(s string) bool {
	return slices.Contains([]string{"off", "none", "never", "false", "no", "disabled"}, strings.ToLower(s))
}

type boolean bool

func (b *boolean) UnmarshalText(text []byte) error {
	switch s := strings.ToLower(string(text)); {
	case slices.Contains([]string{"true", "yes", "on", "1", "y", "t", "enabled"}, s):
		*b = true
	case isOff(s) || s == "0" || s == "n" || s == "f":
		*b = false
	default:
		return fmt.Errorf("%q is neither true nor false", text)
	}
	return nil
}

// count is a whole number from 1.
type count int16

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 16)
	if errors.Is(err, strconv.ErrRange) && n > 0 {
		return fmt.Errorf("%s is too many", text)
	}
	if err != nil || n < 1 {
		return fmt.Errorf("%q is not a whole number from 1", text)
	}
	*c = count(n)
	return nil
}

type standbys int

func (s *standbys) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 10, 16)
	switch {
	case strings.EqualFold(string(text), "all"):
		*s = assign.All
	case isOff(string(text)):
		*s = 0
	case err != nil:
		return fmt.Errorf("%q is neither all nor a whole number from 0 to 65535", text)
	default:
		*s = standbys(n)
	}
	return nil
}

type percent float64

func (p *percent) UnmarshalText(text []byte) error {
	number := trim(strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(string(text)), "p"), "%"))
	value, err := strconv.ParseFloat(strings.Replace(number, ",", ".", 1), 64)
	switch {
	case err != nil || math.IsNaN(value) || value <= 0 || value >= 100:
		return fmt.Errorf("%q is not a percentage above 0 and below 100, such as 99.9", text)
	case value <= 1:
		return fmt.Errorf("%q would make almost every event late; it is a percentage, such as 99.9", text)
	}
	*p = percent(value)
	return nil
}

// size is a number of bytes, or -1 for off.
type size int64

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?(?:b|bytes)?$`)

func (s *size) UnmarshalText(text []byte) error {
	if isOff(string(text)) {
		*s = -1
		return nil
	}
	parts := sizePattern.FindStringSubmatch(strings.ToLower(string(text)))
	if parts == nil {
		return fmt.Errorf("%q is not a size such as 512MiB, or off", text)
	}
	bytes, _ := strconv.ParseFloat(parts[1], 64) // Too great a number is infinite.
	if unit := parts[2]; unit != "" {
		base := 1000.0
		if parts[3] == "i" {
			base = 1024
		}
		bytes *= math.Pow(base, float64(strings.Index("kmgt", unit)+1))
	}
	if bytes < 1<<10 || bytes > 1<<50 {
		return fmt.Errorf("%q is not between 1KiB and 1024TiB; write a size such as 512MiB, or off", text)
	}
	*s = size(bytes)
	return nil
}

// instant is a point in time.
type instant struct{ time.Time }

func (i *instant) UnmarshalText(text []byte) error {
	s := strings.Replace(strings.ToUpper(string(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, s); err == nil && t.Year() > 1 {
			i.Time = t.UTC()
			return nil
		}
	}
	return fmt.Errorf("%q is not an RFC 3339 time with its zone, such as 2026-01-31T00:00:00Z", text)
}

var zoneOffset = regexp.MustCompile(`^(?:UTC|GMT)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?$`)

func parseZone(s string) (*time.Location, error) {
	upper := strings.ToUpper(s)
	if slices.Contains([]string{"UTC", "Z", "GMT", "ETC/UTC", "ETC/GMT"}, upper) {
		return time.UTC, nil
	}
	if upper == "LOCAL" {
		return nil, errors.New("the local zone may differ between replicas; name one, such as Europe/Berlin")
	}
	if parts := zoneOffset.FindStringSubmatch(upper); parts != nil {
		offset, _ := time.ParseDuration(parts[1] + parts[2] + "h0" + parts[3] + "m") // The pattern has checked it.
		if offset == 0 {
			return time.UTC, nil
		}
		name := time.Time{}.In(time.FixedZone("", int(offset.Seconds()))).Format("-07:00")
		return time.FixedZone(name, int(offset.Seconds())), nil
	}
	name := strings.ReplaceAll(s, " ", "_")
	area, place, _ := strings.Cut(name, "/")
	for _, spelling := range []string{capitalize(name), name, upper, strings.ToUpper(area) + "/" + capitalize(place)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%q is neither a zone such as Europe/Berlin nor an offset such as +05:30", s)
}

var asciiWord = regexp.MustCompile(`[A-Za-z]+`)

func capitalize(s string) string {
	return asciiWord.ReplaceAllStringFunc(s, func(word string) string { return strings.ToUpper(word[:1]) + strings.ToLower(word[1:]) })
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
