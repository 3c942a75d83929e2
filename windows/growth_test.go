package windows

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A growth is a job whose cost must follow n. It returns the rig, and the work that is not to count.
type growth func(tb testing.TB, n int64) (r *rig, setup int64)

// oneEventASlide gives one key an event in each of 2n slides.
func oneEventASlide(kind Kind) growth {
	return func(tb testing.TB, n int64) (*rig, int64) {
		r := newRig(tb, Config{Kind: kind, Size: Length{N: n}, Slide: Length{N: 1}})
		for ms := range 2 * n {
			r.add("a", ms, 1, 0)
			r.Advance(ms, drop)
			r.Size()
		}
		return r, 0
	}
}

// lateEvent has one event fire all its n windows again.
func lateEvent(tb testing.TB, n int64) (*rig, int64) {
	r := newRig(tb, Config{Kind: Sliding, Size: Length{N: n}, Slide: Length{N: 1}, LatenessMs: 2 * n})
	for ms := range 2 * n {
		r.add("a", ms, 1, 0)
	}
	r.Advance(2*n, drop)
	setup := r.work()
	r.add("a", n, 1, 0)
	if int64(len(r.results)) != n {
		tb.Fatalf("%d late results, want %d", len(r.results), n)
	}
	return r, setup
}

func sessionsInOrder(order func(i, n int64) int64) growth {
	return func(tb testing.TB, n int64) (*rig, int64) {
		r := newRig(tb, Config{Kind: Session, GapMs: 1})
		for i := range n {
			r.add("a", 10*order(i, n), 1, 0)
		}
		r.Advance(watermark.End-1, drop)
		return r, 0
	}
}

var growths = []struct {
	name string
	run  growth
}{
	{"sliding", oneEventASlide(Sliding)},
	{"cumulative", oneEventASlide(Cumulative)},
	{"late event", lateEvent},
	{"sessions oldest first", sessionsInOrder(func(i, _ int64) int64 { return i })},
	{"sessions newest first", sessionsInOrder(func(i, n int64) int64 { return n - i })},
	{"sessions scattered", sessionsInOrder(func(i, n int64) int64 { return i * 7919 % n })},
}

func TestCostFollowsTheWork(t *testing.T) {
	for _, g := range growths {
		var work [2]int64
		for i, n := range []int64{500, 5000} {
			r, setup := g.run(t, n)
			work[i] = r.work() - setup
		}
		if work[0] == 0 || work[1] > 15*work[0] {
			t.Errorf("%s: %d steps, and %d at ten times the size", g.name, work[0], work[1])
		}
	}
}

func TestLateEventWithFewResultsCostsLittle(t *testing.T) {
	const n = 5000
	r := newRig(t, Config{Kind: Sliding, Size: Length{N: n}, Slide: Length{N: 1}, LatenessMs: 3})
	for ms := range int64(n + 500) {
		r.add("a", ms, 1, 0)
		r.Advance(ms, drop)
	}
	before := r.work()
	r.add("a", n/2, 1, 0)
	r.Advance(n+500, drop)
	if work := r.work() - before; len(r.results) != 3 || work > 150 {
		t.Errorf("%d late results and the next window took %d steps", len(r.results), work)
	}
}

func TestSaveWritesWhatChanged(t *testing.T) {
	for name, c := range map[string]struct {
		config Config
		event  func(i int64) (ms, value int64)
	}{
		"sessions of one key": {Config{Kind: Session, GapMs: 1, LatenessMs: 1 << 30}, func(i int64) (int64, int64) { return 10 * i, 1 }},
		"slices":              {Config{Kind: Sliding, Size: Length{N: 50_000}, Slide: Length{N: 1}}, func(i int64) (int64, int64) { return i, 1 }},
		"a set and a list":    {Config{Kind: Tumbling, Size: Length{N: 1 << 30}, Aggregates: keptValues}, func(i int64) (int64, int64) { return 1e6 - i, i }},
	} {
		r := newRig(t, c.config)
		for i := range int64(20_100) {
			if i == 20_000 {
				r.restart()
			}
			ms, value := c.event(i)
			r.add("a", ms, value, 0)
			if c.config.Kind == Session {
				r.Advance(ms, drop)
			}
		}
		if bytes := r.saveBytes(); bytes > 5000 {
			t.Errorf("%s: 100 events took %d bytes to save", name, bytes)
		}
		if longest := slices.MaxFunc(r.log.entries, func(a, b Entry) int { return len(a.Data) - len(b.Data) }); len(longest.Data) > 200<<10 {
			t.Errorf("%s: an entry has %d bytes", name, len(longest.Data))
		}
	}
}

func TestUnsavedBytesForetellsTheSave(t *testing.T) {
	for _, c := range []Config{{Kind: Tumbling, Size: Length{N: 1000}}, {Kind: Session, GapMs: 1000}, {Kind: Tumbling, Size: Length{N: 1000}, Aggregates: keptValues}} {
		r := newRig(t, c)
		random := rand.New(rand.NewPCG(1, 0))
		for round, events := range []int{3000, 3000, 100, 0, 2000} {
			for range events {
				r.add(fmt.Sprintf("%040d", random.IntN(4000)), 1, random.Int64N(1000), 0)
			}
			// The first has nothing to go by, and errs on the high side.
			if guess, bytes := r.UnsavedBytes(), r.saveBytes(); guess < bytes/3 || guess > 3*bytes && round > 0 {
				t.Errorf("%s, round %d: %d bytes were foretold, and %d written", c.Kind, round, guess, bytes)
			}
		}
	}
}

// Each window is read whole before the one before it fires, as with a watermark that lags.
func TestLiveWindowsThatFitAlwaysFit(t *testing.T) {
	const keys = 20_000
	for _, c := range []Config{{Kind: Tumbling, Size: Length{N: 10}}, {Kind: Sliding, Size: Length{N: 20}, Slide: Length{N: 10}}} {
		r := newRig(t, c)
		var limit int64
		for window := range int64(4) {
			for i := range int64(keys) {
				r.add(strconv.FormatInt(window*keys+i, 10), 10*window, 1, 0)
			}
			if window == 0 {
				limit = r.bytes() * c.Size.N / 10 * 101 / 100
			}
			results := 0
			r.Fit(limit)
			r.Advance(10*window+10, func(*Result) bool {
				results++
				if results%1000 == 0 && r.bytes() > limit+leastMergeBytes+keys {
					t.Fatalf("%s: %d bytes are held while firing, with a limit of %d", c.Kind, r.bytes(), limit)
				}
				return true
			})
			r.add("first of the next", 10*window+10, 1, 0)
			r.Fit(limit)
			if r.bytes() > limit || c.Kind == Tumbling && r.bytes() > 2000 || results < keys {
				t.Fatalf("%s: %d bytes are held after %d results, with a limit of %d", c.Kind, r.bytes(), results, limit)
			}
		}
	}
}

func TestEarlyResultsKeepNoKeyForEachWindow(t *testing.T) {
	const keys, windows = 100, 1440
	r := newRig(t, Config{Kind: Sliding, Size: Length{N: windows}, Slide: Length{N: 1}})
	for i := range int64(keys) {
		r.add(fmt.Sprintf("%036d", i), i%3, 1, 0)
	}
	results := 0
	for !r.FireEarly(func(*Result) bool { results++; return results%1000 != 0 }) {
		if results%1000 != 0 {
			t.Fatalf("it went on to %d results after a pause was asked for", results)
		}
	}
	if held, stored := r.bytes(), r.saveBytes(); results != keys*windows || held > 600*keys || stored > 200*keys {
		t.Errorf("%d results left %d bytes in memory and %d in the log", results, held, stored)
	}
}

func TestClosedSessionsGiveBackTheirMemory(t *testing.T) {
	for _, keepAll := range []bool{false, true} {
		r := newRig(t, Config{Kind: Session, GapMs: 10, Aggregates: keptValues})
		r.keepAll = keepAll
		for i := range 5000 {
			r.add(strconv.Itoa(i), 0, 1, 0)
		}
		r.add("the one that stays", 100, 1, 0)
		r.FireEarly(drop)
		r.add("the one that stays", 101, 2, 0)
		r.add("the one that stays", 200, 3, 0)
		r.save()
		r.Advance(50, drop)
		if held, stored := r.bytes(), r.saveBytes(); held > 4000 || stored > 200 {
			t.Errorf("%d bytes are held, and %d were saved", held, stored)
		}
		r.FireEarly(r.emit)
		r.restart()
		r.Advance(watermark.End, r.emit)
		want := "[{the one that stays {100 111} early 0 false 2 3 2 [1,2]  [{100 110}]} {the one that stays {200 210} early 0 false 1 3 1 [3]  } " +
			"{the one that stays {100 111} on_time 1 false 2 3 2 [1,2]  [{100 110}]} {the one that stays {200 210} on_time 1 false 1 3 1 [3]  }]"
		if got := fmt.Sprint(r.results); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestUnusedSessionsDoNotStallAJob(t *testing.T) {
	r := newRig(t, Config{Kind: Session, GapMs: 10})
	for i := range int64(10_000) {
		r.add(strconv.FormatInt(i, 10), i%2*100, 1, 0)
	}
	limit := r.bytes() * 2 / 3
	r.Advance(50, drop)
	r.Fit(limit)
	if r.bytes() > limit {
		t.Errorf("half the sessions count as %d bytes, with a limit of %d", r.bytes(), limit)
	}
}

func TestSizeFollowsTheHeap(t *testing.T) {
	heap := func() int64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	tumbling := Config{Kind: Tumbling, Size: Length{N: 1 << 30}}
	for name, c := range map[string]struct {
		config           Config
		events, keys     int64
		keyBytes         int
		early, fireFirst bool
	}{
		"short keys":  {config: tumbling, events: 25_000, keys: 25_000, keyBytes: 8},
		"long keys":   {config: tumbling, events: 5000, keys: 5000, keyBytes: 600},
		"revisions":   {config: tumbling, events: 10_000, keys: 10_000, keyBytes: 20, early: true},
		"sets":        {config: Config{Kind: Tumbling, Size: tumbling.Size, Aggregates: keptValues}, events: 20_000, keys: 500, keyBytes: 8},
		"many slices": {config: Config{Kind: Sliding, Size: Length{N: 10_000}, Slide: Length{N: 1}}, events: 5000, keys: 1, keyBytes: 8, fireFirst: true},
		"sessions":    {config: Config{Kind: Session, GapMs: 1}, events: 20_000, keys: 5000, keyBytes: 100},
	} {
		r, before := newRig(t, c.config), heap()
		for i := range c.events {
			r.add(fmt.Sprintf("%0*d", c.keyBytes, i%c.keys), i, i, 0)
			if c.fireFirst {
				r.Advance(i, drop)
			}
		}
		if c.early {
			r.FireEarly(drop)
		}
		if held := heap() - before; r.bytes() < held*9/10 || r.bytes() > held*11/10 {
			t.Errorf("%s: Size says %d, and the heap grew by %d", name, r.bytes(), held)
		}
	}
}

// A table that grows by copying leaves garbage of several times its size.
func TestGrowingLeavesLittleGarbage(t *testing.T) {
	r := newRig(t, Config{Kind: Tumbling, Size: Length{N: 10}})
	key := make([]byte, 600)
	e := &Event{Key: key, Values: []aggregate.Value{aggregate.Present}}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range int64(10_000) {
		strconv.AppendInt(key[:0], i, 10)
		r.Add(e, drop)
	}
	runtime.ReadMemStats(&after)
	if allocated := int64(after.TotalAlloc - before.TotalAlloc); allocated > r.bytes()*11/10 {
		t.Errorf("%d bytes were allocated for %d of state", allocated, r.bytes())
	}
}
