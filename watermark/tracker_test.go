package watermark

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// bench is a tracker with a bound of 5 s, an idle timeout of 2 s and clocks
// that the test moves. Its methods take seconds.
type bench struct {
	*Tracker
	t                 *testing.T
	elapsedMs, wallMs int64
	stalled           map[int]bool
}

func newBench(t *testing.T, inputs int, c Config) *bench {
	c.NewGenerator = func() Generator { return Bounded(5000) }
	c.BoundMs = 5000
	c.IdleTimeoutMs = 2000
	b := &bench{Tracker: NewTracker(c), t: t, wallMs: 1e9, stalled: map[int]bool{}}
	for range inputs {
		b.Add()
	}
	return b
}

func (b *bench) send(input int, seconds ...int64) {
	for _, s := range seconds {
		b.Observe(input, Event{TimeMs: s * 1000, MarkMs: None}, b.wallMs)
	}
}

// wait probes four times a second. Each of busy sends its newest time again before every probe.
func (b *bench) wait(seconds int, busy ...int) {
	for range 4 * seconds {
		b.elapsedMs += 250
		b.wallMs += 250
		for _, i := range busy {
			b.send(i, b.Newest(i)/1000)
		}
		probe := b.Probe(b.elapsedMs, b.wallMs)
		for i := range b.inputs {
			if b.stalled[i] {
				b.Stalled(i)
			} else {
				b.CaughtUp(i, probe)
			}
		}
	}
}

const unknown = None / 1000

func (b *bench) want(second int64) {
	b.t.Helper()
	if got := b.Watermark() / 1000; got != second {
		b.t.Fatalf("W is %d, want %d", got, second)
	}
}

func TestWatermarkIsMinimumAndNeverFalls(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		b := newBench(t, 1, Config{})
		own, want := []int64{unknown}, unknown
		for step := range int64(2000) {
			if random.IntN(100) == 0 {
				b.Add()
				own = append(own, unknown)
			}
			i := random.IntN(len(own))
			second := step + random.Int64N(50)
			b.send(i, second)
			own[i] = max(own[i], second-5)
			want = max(want, slices.Min(own))
			b.want(want)
		}
	}
}

func TestEmptyInputHoldsForOneTimeout(t *testing.T) {
	b := newBench(t, 2, Config{})
	b.send(0, 10, 20, 70)
	b.wait(2, 0)
	b.want(unknown)
	b.wait(1, 0)
	b.want(65)
}

func TestOrderOfGoingIdleDoesNotMatter(t *testing.T) {
	for last := range 2 {
		b := newBench(t, 2, Config{})
		b.send(0, 10, 70)
		b.send(1, 10, 20)
		b.wait(3, last)
		b.wait(3)
		b.want(65)
		b.send(1, 30)
		b.want(65)
	}
}

func TestStallStopsQuietTimeWithoutRestartingIt(t *testing.T) {
	b := newBench(t, 2, Config{})
	b.send(0, 70)
	b.wait(2, 0)
	b.stalled[1] = true
	b.wait(60, 0)
	b.want(unknown)
	b.stalled[1] = false
	b.wait(1, 0)
	b.want(65)
}

func TestIdleInputHoldsWhileStalled(t *testing.T) {
	b := newBench(t, 2, Config{})
	b.send(0, 70)
	b.wait(3, 0)
	b.stalled[1] = true
	b.send(0, 200)
	b.wait(10, 0)
	b.want(65)
	if b.Holder() != 1 {
		t.Errorf("the holder is %d", b.Holder())
	}
}

func TestLateEventsDoNotKeepInputAwake(t *testing.T) {
	b := newBench(t, 2, Config{})
	b.send(0, 70)
	b.send(1, 10)
	b.wait(3, 0)
	b.send(0, 100)
	b.wait(1, 0, 1)
	b.want(95)
}

func TestWhollyIdleStreamGetsFreshTimeouts(t *testing.T) {
	b := newBench(t, 2, Config{})
	b.send(0, 70)
	b.wait(5)
	b.send(0, 200)
	b.wait(1, 0)
	b.want(65)
	b.wait(2, 0)
	b.want(195)
}

func TestIdleAdvanceAddsQuietTimeOnly(t *testing.T) {
	b := newBench(t, 2, Config{IdleAdvance: true})
	b.send(0, 70)
	b.wait(10)
	b.want(65 + 9) // the first probe only starts the count
	b.stalled[1] = true
	b.wait(100)
	b.want(65 + 9)
}

// A peer that has ended stands at End, and quiet time added to that once gave a
// watermark that nothing recognised as the end.
func TestIdleAdvanceStopsAtTheEnd(t *testing.T) {
	b := newBench(t, 1, Config{IdleAdvance: true})
	b.send(0, 20)
	b.Resume(End)
	b.wait(5)
	if b.Watermark() != End {
		t.Errorf("W is %d past the end", b.Watermark()-End)
	}
}

func TestTimeInWhichTheEndStoodStillIsQuietOnceReadThatFar(t *testing.T) {
	for _, endMoves := range []bool{false, true} {
		b := newBench(t, 2, Config{})
		var probe Probe
		end := int64(100)
		for range 12 {
			b.elapsedMs += 250
			if endMoves {
				end++
			}
			probe = b.Probe(b.elapsedMs, b.wallMs)
			b.Named(0, probe, end)
			b.Stalled(0)
		}
		b.send(0, 20)
		b.send(1, 60)
		for range 2 {
			b.elapsedMs += 250
			probe = b.Probe(b.elapsedMs, b.wallMs)
			b.Named(0, probe, end)
			b.ReadTo(0, probe, end)
		}
		b.want(map[bool]int64{false: 55, true: 15}[endMoves])
	}
}

func TestClockStepsChangeNothing(t *testing.T) {
	for _, stepMs := range []int64{3600_000, -3600_000} {
		b := newBench(t, 2, Config{IdleAdvance: true})
		now := b.wallMs / 1000
		b.send(0, now)
		b.send(1, now-20)
		b.wait(1)
		b.wallMs += stepMs
		b.wait(1)
		b.want(now - 25)
		if b.Input(1).Idle {
			t.Fatalf("a step of %d ms made an input idle", stepMs)
		}
		b.wait(8)
		b.wallMs -= stepMs
		before := b.Watermark() / 1000
		b.wait(1)
		b.want(before + 1)
	}
}

func TestFrozenProcessProvesNoQuiet(t *testing.T) {
	b := newBench(t, 2, Config{})
	b.send(0, 70)
	b.wait(1, 0)
	b.elapsedMs += 3600_000
	b.wait(1, 0)
	b.want(unknown)
}

func TestMaxHoldPassesOnlyFullyReadInput(t *testing.T) {
	b := newBench(t, 2, Config{MaxHoldMs: 30_000})
	b.send(0, 1000)
	b.send(1, 10)
	b.stalled[1] = true
	b.wait(1, 0, 1)
	b.want(5)
	b.stalled[1] = false
	b.wait(1, 0, 1)
	b.want(995 - 30)
}

func TestFastClockCountsUpToLimitUntilAllIsQuiet(t *testing.T) {
	b := newBench(t, 1, Config{})
	b.Observe(0, Event{TimeMs: 500_000, MarkMs: None}, 100_000)
	b.want(95)
	b.wait(3)
	b.want(495)
}

func TestAlignment(t *testing.T) {
	b := newBench(t, 2, Config{MaxDriftMs: 30_000})
	paused := func(want ...bool) {
		t.Helper()
		if got := []bool{b.Paused(0, false), b.Paused(1, false)}; !slices.Equal(got, want) {
			t.Fatalf("paused: %v, want %v", got, want)
		}
	}
	b.send(0, 10, 11)
	paused(true, false) // one with no event yet is slowest
	b.send(1, 10)
	paused(false, false)
	b.send(0, 1000)
	paused(false, false) // a single outlier
	b.send(0, 12, 1001, 1002)
	paused(true, false)
	b.wait(3, 0)
	paused(false, false) // an idle input is not waited for
	b.send(1, 1003)
	b.send(0, 2000, 2001)
	paused(true, false)
	b.Finish(1, false)
	paused(false, false)
}

func TestPeriodicWatermarkWaitsForEmit(t *testing.T) {
	b := newBench(t, 1, Config{Periodic: true})
	b.send(0, 70)
	b.want(unknown)
	b.Emit()
	b.want(65)
}

func TestUpstreamWaitsForEveryWriterAcrossRestart(t *testing.T) {
	tracker := NewTracker(Config{NewGenerator: Upstream})
	tracker.Add()
	for _, step := range []struct {
		writer     int
		mark, want int64
	}{{1, 50, None}, {2, 30, 30}, {2, 70, 50}, {1, End, 70}, {2, End, End}} {
		saved := tracker.AppendInput(nil, 0)
		tracker = NewTracker(Config{NewGenerator: Upstream})
		if err := tracker.RestoreInput(tracker.Add(), saved, true); err != nil {
			t.Fatal(err)
		}
		tracker.Observe(0, Event{TimeMs: None, MarkMs: step.mark, Writer: step.writer, Writers: 2}, End)
		if tracker.Watermark() != step.want {
			t.Fatalf("after %+v, W is %d", step, tracker.Watermark())
		}
	}
}

func BenchmarkTracker(b *testing.B) {
	for _, inputs := range []int{12, 1000} {
		b.Run(fmt.Sprint(inputs, " inputs"), func(b *testing.B) {
			tracker := NewTracker(Config{NewGenerator: func() Generator { return Bounded(3000) }, BoundMs: 3000, MaxDriftMs: 30_000})
			for range inputs {
				tracker.Add()
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ { // every event raises its watermark, which is the worst case
				tracker.Observe(i%inputs, Event{TimeMs: int64(i), MarkMs: None}, End)
				tracker.Paused(i%inputs, false)
			}
		})
	}
}
