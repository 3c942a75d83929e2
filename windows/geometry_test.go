package windows

import (
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/tidemark-stream/tidemark/watermark"
)

func TestCalendarWindows(t *testing.T) {
	day := Length{1, Days}
	week := Length{1, Weeks}
	month := Length{1, Months}
	for _, c := range []struct {
		name, zone string
		config     Config
		at         string
		want       []string
	}{
		{"a day of 23 hours", "Europe/Berlin", Config{Kind: Tumbling, Size: day}, "2026-03-29T12:00:00Z",
			[]string{"2026-03-28T23:00:00Z 2026-03-29T22:00:00Z"}},
		{"a day of 25 hours", "Europe/Berlin", Config{Kind: Tumbling, Size: day}, "2026-10-25T22:59:59Z",
			[]string{"2026-10-24T22:00:00Z 2026-10-25T23:00:00Z"}},
		{"a day without a midnight", "America/Sao_Paulo", Config{Kind: Tumbling, Size: day}, "2018-11-04T03:00:00Z",
			[]string{"2018-11-04T03:00:00Z 2018-11-05T02:00:00Z"}},
		{"a day with two midnights", "America/Havana", Config{Kind: Tumbling, Size: day}, "2025-11-02T04:30:00Z",
			[]string{"2025-11-02T04:00:00Z 2025-11-03T05:00:00Z"}},
		{"the day before one that was skipped", "Pacific/Apia", Config{Kind: Tumbling, Size: day}, "2011-12-29T20:00:00Z",
			[]string{"2011-12-29T10:00:00Z 2011-12-30T10:00:00Z"}},
		{"the day after one that was skipped", "Pacific/Apia", Config{Kind: Tumbling, Size: day}, "2011-12-30T10:00:00Z",
			[]string{"2011-12-30T10:00:00Z 2011-12-31T10:00:00Z"}},
		{"a day from 6 o'clock", "Europe/Berlin", Config{Kind: Tumbling, Size: day, OffsetMs: 6 * 3600_000}, "2026-03-29T03:00:00Z",
			[]string{"2026-03-28T05:00:00Z 2026-03-29T04:00:00Z"}},
		{"a week from Monday", "America/New_York", Config{Kind: Tumbling, Size: week}, "2026-03-08T12:00:00Z",
			[]string{"2026-03-02T05:00:00Z 2026-03-09T04:00:00Z"}},
		{"a leap February", "Asia/Kolkata", Config{Kind: Tumbling, Size: month}, "2028-02-29T18:29:59Z",
			[]string{"2028-01-31T18:30:00Z 2028-02-29T18:30:00Z"}},
		{"a quarter before 1970", "UTC", Config{Kind: Tumbling, Size: Length{3, Months}}, "1969-11-15T00:00:00Z",
			[]string{"1969-10-01T00:00:00Z 1970-01-01T00:00:00Z"}},
		{"two days by one", "Europe/Berlin", Config{Kind: Sliding, Size: Length{2, Days}, Slide: day}, "2026-03-29T12:00:00Z",
			[]string{"2026-03-27T23:00:00Z 2026-03-29T22:00:00Z", "2026-03-28T23:00:00Z 2026-03-30T22:00:00Z"}},
		{"a month to date", "Europe/Berlin", Config{Kind: Cumulative, Size: month, Slide: day}, "2026-03-30T12:00:00Z",
			[]string{"2026-02-28T23:00:00Z 2026-03-30T22:00:00Z", "2026-02-28T23:00:00Z 2026-03-31T22:00:00Z"}},
		{"a session cut at midnight", "Europe/Berlin", Config{Kind: Session, GapMs: 3600_000, Cut: day}, "2026-03-29T21:30:00Z",
			[]string{"2026-03-29T21:30:00Z 2026-03-29T22:00:00Z"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var err error
			if c.config.Zone, err = time.LoadLocation(c.zone); err != nil {
				t.Fatal(err)
			}
			at, err := time.Parse(time.RFC3339, c.at)
			if err != nil {
				t.Fatal(err)
			}
			show := func(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339) }
			var got []string
			r := newRig(t, c.config)
			r.add("a", at.UnixMilli(), 1, 0)
			r.Advance(watermark.End, func(res *Result) bool {
				got = append(got, show(res.StartMs)+" "+show(res.EndMs))
				return true
			})
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
