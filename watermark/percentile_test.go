package watermark

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

type disorder func(*rand.Rand) float64

var disorders = map[string]disorder{
	"uniform":     func(r *rand.Rand) float64 { return 2100 * r.Float64() },
	"exponential": func(r *rand.Rand) float64 { return 300 * r.ExpFloat64() },
	"pareto":      func(r *rand.Rand) float64 { return 50 * math.Pow(1-r.Float64(), -1/1.2) },
	"lognormal":   func(r *rand.Rand) float64 { return 100 * math.Exp(1.5*r.NormFloat64()) },
}

const (
	percentileEpoch = 1_700_000_000_000
	roomyCeilingMs  = 600_000
)

// delayed returns the times of events that arrive stepMs apart, each after a delay.
func delayed(seed uint64, n int, startMs, stepMs float64, delay disorder) []int64 {
	r := rand.New(rand.NewPCG(seed, 1))
	times := make([]int64, n)
	for i := range times {
		times[i] = percentileEpoch + int64(math.Floor(startMs+float64(i)*stepMs-delay(r)))
	}
	return times
}

// follower feeds a generator and remembers its watermark.
type follower struct {
	Generator
	markMs int64
}

func follow(share float64, ceilingMs int64) *follower {
	return &follower{Percentile(share, ceilingMs), None}
}

// feed returns the percentage of events that were not behind the watermark.
func (f *follower) feed(times ...int64) float64 {
	ahead := 0
	for _, ms := range times {
		if ms >= f.markMs {
			ahead++
		}
		f.markMs = max(f.markMs, f.Observe(Event{TimeMs: ms, MarkMs: None}))
	}
	return 100 * float64(ahead) / float64(len(times))
}

func (f *follower) binds() bool { return f.Generator.(interface{ CeilingBinds() bool }).CeilingBinds() }

func TestPercentileKeepsItsShare(t *testing.T) {
	for name, delay := range disorders {
		for _, stepMs := range []float64{0.02, 1, 10, 100} {
			times := delayed(1, 60_000, 0, stepMs, delay)
			for _, percent := range []float64{50, 90, 95, 99, 99.9} {
				f := follow(percent/100, roomyCeilingMs)
				// No watermark can put behind it the events that come in order.
				want := max(percent, (&follower{Bounded(0), None}).feed(times...))
				if got := f.feed(times...); math.Abs(got-want) > 0.5 || f.binds() {
					t.Errorf("%s, an event each %v ms: %.2f%% ahead, want %v%%; ceiling binds: %v", name, stepMs, got, want, f.binds())
				}
			}
		}
	}
}

func TestPercentileOnEventsSortedByArrival(t *testing.T) {
	for name, delay := range disorders {
		r := rand.New(rand.NewPCG(2, 1))
		events := make([][2]int64, 20_000)
		for i := range events {
			events[i] = [2]int64{int64(i) * 10, int64(i)*10 + int64(delay(r))}
		}
		slices.SortStableFunc(events, func(a, b [2]int64) int { return cmp.Compare(a[1], b[1]) })
		var times []int64
		for _, e := range events {
			times = append(times, e[0])
		}
		for _, percent := range []float64{90, 99} {
			if got := follow(percent/100, roomyCeilingMs).feed(times...); math.Abs(got-percent) > 0.5 {
				t.Errorf("%s: %.2f%% ahead, want %v%%", name, got, percent)
			}
		}
	}
}

func TestPercentileIgnoresOutliers(t *testing.T) {
	for _, offsetMs := range []int64{-86_400_000, -60_000, 20_000, 300_000, 86_400_000} {
		for _, burst := range []int{1, 5} {
			times := delayed(3, 40_000, 0, 10, disorders["exponential"])
			clean := follow(0.99, roomyCeilingMs)
			f := follow(0.99, roomyCeilingMs)
			for i, ms := range times {
				clean.feed(ms)
				if i > 1000 && i%2000 < burst {
					ms += offsetMs
				}
				f.feed(ms)
				if drag := f.markMs - clean.markMs; drag < -500 || drag > 500 {
					t.Fatalf("%d outliers of %d ms moved the watermark by %d ms at event %d", burst, offsetMs, drag, i)
				}
			}
		}
	}
}

func TestPercentileAdapts(t *testing.T) {
	f := follow(0.99, roomyCeilingMs)
	const n, settle = 30_000, 8000
	for phase, spreadMs := range []float64{200, 5000, 100, 1000} {
		times := delayed(4, n, float64(phase*n*10), 10, func(r *rand.Rand) float64 { return spreadMs * r.Float64() })
		f.feed(times[:settle]...)
		got := f.feed(times[settle:]...)
		delayMs := float64(slices.Max(times) - f.markMs)
		if math.Abs(got-99) > 0.5 || delayMs > 1.1*spreadMs {
			t.Errorf("disorder of %v ms: %.2f%% ahead, with a delay of %v ms", spreadMs, got, delayMs)
		}
	}
}

func TestPercentileStartsAtItsCeiling(t *testing.T) {
	f, newest := follow(0.99, 3000), None
	for _, s := range []int64{1, 4, 5, 2, 3, 6, 7, 5, 8, 9, 12} {
		f.feed(s * 1000)
		if newest = max(newest, s*1000); f.markMs != newest-3000 {
			t.Fatalf("after %d s the watermark is %d", s, f.markMs)
		}
	}
	if got := f.Observe(Event{TimeMs: None, MarkMs: 99_000}); got != f.markMs {
		t.Errorf("a record with no time moved the watermark to %d", got)
	}
}

func TestPercentileFollowsOrderedEventsAcrossAGap(t *testing.T) {
	f := follow(0.99, 5000)
	inOrder := func(*rand.Rand) float64 { return 0 }
	for _, times := range [][]int64{delayed(5, 1000, 0, 10, inOrder), delayed(5, confirmations+1, 3_600_000, 10, inOrder)} {
		if got := f.feed(times...); got != 100 || f.markMs != slices.Max(times) {
			t.Errorf("%v%% ahead, and the watermark trails by %d ms", got, slices.Max(times)-f.markMs)
		}
	}
}

func TestPercentileSaysWhenItsCeilingBinds(t *testing.T) {
	f := follow(0.99, 1000)
	times := delayed(6, 5000, 0, 10, disorders["uniform"])
	f.feed(times...)
	if delayMs := slices.Max(times) - f.markMs; !f.binds() || delayMs != 1000 {
		t.Errorf("binds: %v, with a delay of %d ms", f.binds(), delayMs)
	}
	f.feed(delayed(6, 5000, 50_000, 10, func(r *rand.Rand) float64 { return 990 * r.Float64() })...)
	if f.binds() {
		t.Error("the ceiling still binds after the disorder fell below it")
	}
}

func TestPercentileSurvivesRestarts(t *testing.T) {
	steady := follow(0.95, roomyCeilingMs)
	restarted := follow(0.95, roomyCeilingMs)
	var state []byte
	for i, ms := range delayed(7, 5000, 0, 10, disorders["pareto"]) {
		if i%700 > 690 {
			ms += 100_000
		}
		state = restarted.AppendState(state[:0])
		restarted.Generator = Percentile(0.95, roomyCeilingMs)
		if err := restarted.RestoreState(state); err != nil {
			t.Fatal(err)
		}
		steady.feed(ms)
		restarted.feed(ms)
		if restarted.markMs != steady.markMs || len(state) > 500 {
			t.Fatalf("event %d: watermark %d, want %d; %d bytes of state", i, restarted.markMs, steady.markMs, len(state))
		}
	}
	lowered := follow(0.95, 10)
	if err := lowered.RestoreState(state); err != nil {
		t.Fatal(err)
	}
	if p := lowered.Generator.(*percentile); p.delayMs != 10 {
		t.Errorf("the delay is %d ms under a ceiling lowered to 10", p.delayMs)
	}
	if lowered.RestoreState(state[:5]) == nil {
		t.Error("state that is cut short was accepted")
	}
}

func FuzzPercentileState(f *testing.F) {
	seed := follow(0.9, 5000)
	times := delayed(8, 100, 0, 10, disorders["uniform"])
	seed.feed(times...)
	f.Add(seed.AppendState(nil))
	f.Fuzz(func(t *testing.T, state []byte) {
		g := follow(0.9, 5000)
		if g.RestoreState(state) != nil {
			return
		}
		g.feed(times...)
		_ = g.AppendState(nil)
	})
}

func BenchmarkPercentile(b *testing.B) {
	g := Percentile(0.99, 5000)
	delays := delayed(9, 4096, 0, 0, disorders["uniform"])
	for i := int64(0); b.Loop(); i++ {
		g.Observe(Event{TimeMs: i + delays[i%4096], MarkMs: None})
	}
}

func ExamplePercentile() {
	g := Percentile(0.99, 5000)
	var ms, markMs int64
	for ms = 1; ms <= 1000; ms++ {
		markMs = g.Observe(Event{TimeMs: ms, MarkMs: None})
	}
	fmt.Println("events in order need no delay:", markMs)
	// Output: events in order need no delay: 1000
}
