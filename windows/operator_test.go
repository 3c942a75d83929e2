package windows

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

func TestClosedStaysClosedWhenLatenessIsRaised(t *testing.T) {
	for _, kind := range kinds {
		r := newRig(t, Config{Kind: kind, Size: Length{N: 10}, Slide: Length{N: 5}, GapMs: 5})
		r.add("a", 1, 1, 0)
		r.Advance(20, r.emit)
		r.config.LatenessMs = 1000
		r.restart()
		r.Advance(21, r.emit)
		if got := r.add("a", 2, 1, 0); got != Late {
			t.Errorf("%s: the event is placed as %d, want it late", kind, got)
		}
	}
}

func TestClosedWindowsLeaveNoState(t *testing.T) {
	const keys = 100_000
	for _, c := range []Config{{Kind: Session, GapMs: 2000}, {Kind: Tumbling, Size: Length{N: 2000}}} {
		r := newRig(t, c)
		drop := func(*Result) bool { return true }
		var earlyBytes int64
		for ms := range int64(keys) { // a thousand keys a second
			r.add(fmt.Sprint(1e7+ms), ms, 1, 0)
			r.Advance(ms-1000, drop)
			if ms%1000 != 0 {
				continue
			}
			r.log.refreshBefore = r.log.chunks - min(r.log.chunks, 50)
			r.save()
			_, held := r.Size()
			if ms <= 10_000 {
				earlyBytes = max(earlyBytes, held)
			} else if held > earlyBytes*11/10 {
				t.Fatalf("%s: %d bytes are held after %d keys, against %d at first", c.Kind, held, ms, earlyBytes)
			}
		}
		r.Advance(keys+20_000, drop)
		r.save()
		if _, held := r.Size(); held > 1<<10 || len(r.log.entries) > 0 {
			t.Errorf("%s: %d bytes and %d entries are left", c.Kind, held, len(r.log.entries))
		}
	}
}

func TestClosesAtIsWhenAnEventBecomesLate(t *testing.T) {
	for _, kind := range kinds {
		for ms := range int64(12) {
			r := newRig(t, Config{Kind: kind, Size: Length{N: 10}, Slide: Length{N: 3}, GapMs: 5, LatenessMs: 2})
			closesAtMs := r.ClosesAtMs(ms)
			r.Advance(closesAtMs-1, drop)
			before := r.add("a", ms, 1, 0)
			r.Advance(closesAtMs, drop)
			if after := r.add("a", ms, 1, 0); before == Late || after != Late {
				t.Errorf("%s: the event at %d is placed as %d before %d, and then as %d", kind, ms, before, closesAtMs, after)
			}
		}
	}
}

func TestAddAllIsAddForEachEvent(t *testing.T) {
	t.Run("short keys and totals", func(t *testing.T) { addBothWays(t, 4, aggregate.Spec{Kind: aggregate.Sum}) })
	t.Run("long keys and sketches", func(t *testing.T) {
		addBothWays(t, 20, aggregate.Spec{Kind: aggregate.Distinct}, aggregate.Spec{Kind: aggregate.Quantile})
	})
}

func addBothWays(t *testing.T, keyBytes int, specs ...aggregate.Spec) {
	for _, kind := range kinds {
		config := Config{Kind: kind, Size: Length{N: 20}, Slide: Length{N: 10}, GapMs: 5, LatenessMs: 10, Aggregates: specs}
		singly, together := newRig(t, config), newRig(t, config)
		random := rand.New(rand.NewPCG(1, 0))
		for nowMs := range int64(100) {
			events := make([]Event, random.IntN(300))
			var want []Placement
			for i := range events {
				events[i] = Event{
					Key:    fmt.Appendf(nil, "%0*d", i%2*keyBytes, random.IntN(200)),
					Stamp:  aggregate.Stamp{TimeMs: nowMs - random.Int64N(50)},
					Values: slices.Repeat([]aggregate.Value{aggregate.Decimal(random.Int64N(9), 0)}, len(singly.values)),
				}
				want = append(want, singly.Add(&events[i], singly.emit))
			}
			got := make([]Placement, len(events))
			together.AddAll(events, got, together.emit)
			if !slices.Equal(got, want) {
				t.Fatalf("%s: the placements are %v, not %v", kind, got, want)
			}
			singly.Advance(nowMs-10, singly.emit)
			together.Advance(nowMs-10, together.emit)
		}
		if len(singly.results) < 1000 || !slices.Equal(together.results, singly.results) {
			t.Errorf("%s: %d results one by one, and %d others together", kind, len(singly.results), len(together.results))
		}
	}
}

func TestRestoreRefusesEntryCutShort(t *testing.T) {
	for _, kind := range kinds {
		r := newRig(t, Config{Kind: kind, Size: Length{N: 10}, Slide: Length{N: 5}, GapMs: 5})
		r.add("key", 1, 1, 0)
		saved, entry := r.save(), r.log.entries[0]
		entry.Data = entry.Data[:len(entry.Data)-1]
		r.renew()
		if r.Restore(saved.Progress, slices.Values([]Entry{entry})) == nil {
			t.Errorf("%s: no error", kind)
		}
	}
}

func TestNewRefusesImpossibleWindows(t *testing.T) {
	for name, c := range map[string]Config{
		"no kind":           {},
		"no size":           {Kind: Tumbling},
		"no gap":            {Kind: Session},
		"negative lateness": {Kind: Session, GapMs: 1, LatenessMs: -1},
		"slide past size":   {Kind: Sliding, Size: Length{N: 1}, Slide: Length{N: 2}},
		"too many slides":   {Kind: Sliding, Size: Length{N: MaxSlices + 1}, Slide: Length{N: 1}},
		"local sliding":     {Kind: Sliding, Size: Length{N: 2}, Slide: Length{N: 1}, AlignLocal: true},
		"local 7 hours":     {Kind: Tumbling, Size: Length{N: 7 * 3600_000}, AlignLocal: true},
		"months by days":    {Kind: Sliding, Size: Length{1, Months}, Slide: Length{1, Days}},
	} {
		if _, err := New(c); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
