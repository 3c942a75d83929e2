package windows

import (
	"testing"
	"time"
)

const minuteMs, hourMs = 60_000, 3_600_000

func zone(t *testing.T, name string) *time.Location {
	z, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return z
}

// edgesByWatching reads the clock every minute.
func edgesByWatching(z *time.Location, during Span, sizeMs, offsetMs int64) (edges []int64) {
	clock := func(ms int64) int64 {
		t := time.UnixMilli(ms).In(z)
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC).UnixMilli()
	}
	for ms, last := during.StartMs, clock(during.StartMs-minuteMs); ms < during.EndMs; ms += minuteMs {
		now := clock(ms)
		for shown := min(last+minuteMs, now); shown <= now; shown += minuteMs { // with the times that it skipped
			if (shown-offsetMs)%sizeMs == 0 {
				edges = append(edges, ms)
				break
			}
		}
		last = now
	}
	return edges
}

func TestLocalEdgesFollowTheClock(t *testing.T) {
	for name, days := range map[string][]string{
		"America/New_York":    {"2026-03-08", "2026-11-01", "2040-12-31"},
		"Australia/Lord_Howe": {"2026-04-05", "2026-10-04"}, // by half an hour
		"America/Havana":      {"2025-03-09", "2025-11-02"}, // at midnight
		"America/Sao_Paulo":   {"2018-02-18"},               // back over midnight
		"Pacific/Apia":        {"2011-12-30"},               // a day is skipped
		"Asia/Kathmandu":      {"1969-12-31", "1986-01-01"},
	} {
		z := zone(t, name)
		for _, day := range days {
			at, _ := time.Parse(time.DateOnly, day)
			for i, sizeMs := range []int64{20 * minuteMs, hourMs, 90 * minuteMs, 2 * hourMs, 8 * hourMs, dayMs} {
				c := Config{Kind: Tumbling, Size: Length{N: sizeMs}, Zone: z, AlignLocal: true, OffsetMs: int64(i%3/2) * 10 * minuteMs}
				r := newRig(t, c)
				edges := edgesByWatching(z, Span{at.UnixMilli() - 2*dayMs, at.UnixMilli() + 2*dayMs}, sizeMs, c.OffsetMs)
				for i := range edges[1:] {
					want := Span{edges[i], edges[i+1]}
					for _, ms := range []int64{want.StartMs, (want.StartMs + want.EndMs) / 2, want.EndMs - 1} {
						r.add("a", ms, 1, 0)
					}
					r.results = nil
					r.Advance(want.EndMs, r.emit)
					if len(r.results) != 1 || r.results[0].Span != want || r.results[0].columns != "3 3 " {
						t.Fatalf("%s around %s, by %d ms: got %v, want %v", name, day, sizeMs, r.results, want)
					}
				}
			}
		}
	}
}

func TestWhereLocalEdgesMatter(t *testing.T) {
	hour, day := Length{N: hourMs}, Length{1, Days}
	for _, c := range []struct {
		zone          string
		size, larger  Length
		align         bool
		differ, nests bool
	}{
		{"UTC", Length{N: 8 * hourMs}, day, false, false, true},
		{"Europe/Berlin", hour, Length{1, Months}, false, false, true},
		{"Europe/London", Length{N: 2 * hourMs}, day, false, true, false}, // only in summer
		{"Asia/Kolkata", hour, day, false, true, false},
		{"Asia/Kolkata", hour, day, true, true, true},
		{"Asia/Kolkata", Length{N: 30 * minuteMs}, hour, false, false, true},
		{"Asia/Kolkata", Length{N: 7 * hourMs}, day, false, false, false},
		{"Asia/Kolkata", day, Length{1, Weeks}, false, false, true},
		{"UTC", Length{1, Weeks}, Length{1, Months}, false, false, false},
		{"UTC", Length{N: 40 * minuteMs}, hour, false, false, false},
	} {
		config := Config{Kind: Tumbling, Size: c.size, Zone: zone(t, c.zone), AlignLocal: c.align}
		january := time.Date(2026, 1, 15, 0, 0, 0, 0, time.UTC).UnixMilli()
		if differ, nests := config.LocalEdgesDiffer(january), config.Nests(c.larger); differ != c.differ || nests != c.nests {
			t.Errorf("%+v: the edges differ: %v; the sizes nest: %v", c, differ, nests)
		}
	}
}
