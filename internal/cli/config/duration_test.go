package config

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
)

func TestLengths(t *testing.T) {
	for want, spellings := range map[string][]string{
		"0ms":   {"0", "0.0", "0s", "PT0S", "0d"},
		"500ms": {"500ms", "0.5s", ".5 S", "500 Milliseconds", "500000us", "PT0.5S"},
		"90s":   {"1m30s", "1M30S", "1.5m", "1 min 30 sec", "1 minute, 30 seconds", "1 minute and 30 seconds", "pt1m30s", "90\u00a0s"},
		"24h":   {"24h", "PT24H", "0d24h", "P0DT24H"},
		"36h":   {"1.5d", "1d12h", "P1DT12H"},
		"1d":    {"1d", "1 Day", "P1D", "1d0h"},
		"9d":    {"1w2d"},
		"2w":    {"2w", "2 weeks", "P2W"},
		"1mo":   {"1mo", "1 month", "P1M"},
		"18mo":  {"1.5y", "P1Y6M"},
	} {
		for _, spelling := range spellings {
			l, err := spec.ParseLength(spelling)
			equal(t, spelling, []any{spec.FormatLength(l), err}, []any{want, nil})
		}
	}
	for typed, want := range map[string]string{
		"5": "no unit", "1.5": "no unit", "1M": "minutes or months", "-1s": "negative", "1500us": "whole number of milliseconds",
		"1mo1d": "whole number of months", "0.5mo": "whole number of months", "999999999999999999h": "100 years",
		"": "not a duration", "P": "not a duration", "PT": "not a duration", "s": "not a duration", "1,5s": "not a duration",
		"1m30": "not a duration", "5 parsecs": "not a duration", "00:05": "not a duration",
	} {
		if _, err := spec.ParseLength(typed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", typed, err, want)
		}
	}
}

func FuzzParseLength(f *testing.F) {
	for _, seed := range []string{"1h2m3.5s", "5 seconds", "P1Y2M", "PT1.5H", "1w 2d", "1000us"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		l, err := spec.ParseLength(typed)
		if err != nil {
			return
		}
		if again, err := spec.ParseLength(spec.FormatLength(l)); err != nil || again != l || l.N < 0 {
			t.Fatalf("%q is %v, and respelt %v, %v", typed, l, again, err)
		}
		// Go's own parser rounds fractions.
		if d, err := time.ParseDuration(typed); err == nil && d.Round(time.Millisecond).Milliseconds() != l.NominalMs() {
			t.Fatalf("%q is %v, but %v to Go", typed, l, d)
		}
	})
}
