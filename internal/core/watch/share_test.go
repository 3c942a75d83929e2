package watch

import (
	"math/rand/v2"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/state"
)

const startMs = 1_773_478_800_000

var amount = []event.Wanted{{Field: "amount", Setting: "AGGREGATES"}}

// watched is a watch of two partitions, and its clock.
type watched struct {
	*Watch
	nowMs int64
}

func newWatched(wanted []event.Wanted, stored []state.FieldShare) *watched {
	w := &watched{Watch: New(wanted, 1, func(*event.Record) []event.FieldValue { return nil }), nowMs: startMs}
	w.Restore(stored)
	w.Add("events", 0)
	w.Add("events", 9)
	return w
}

// second gives some events to an input, and then reports whether the share has fallen.
func (w *watched) second(input, events int, has func(i int) bool) (fallen bool) {
	for i := range events {
		e := event.Event{Kind: event.Data, Missing: 1}
		if has(i) {
			e.Missing = 0
		}
		w.See(input, &event.Record{}, &e)
	}
	w.nowMs += 1000
	gaps := w.Gaps(w.nowMs)
	return len(gaps) > 0 && gaps[0].Fallen
}

func always(int) bool   { return true }
func never(int) bool    { return false }
func halves(i int) bool { return i%2 == 0 }

// stored takes shares through the bytes of a checkpoint.
func stored(t *testing.T, w *watched) []state.FieldShare {
	c, err := state.DecodeCheckpoint((&state.Checkpoint{FirstChunk: 1, NextChunk: 2, Shares: w.Save()}).Encode())
	if err != nil {
		t.Fatal(err)
	}
	return c.Shares
}

func TestTheUsualShareOutlastsARestart(t *testing.T) {
	w := newWatched(amount, nil)
	w.second(1, 100, always)
	w.second(0, 100, never)
	w = newWatched(amount, stored(t, w))
	if w.second(0, 100, never) {
		t.Error("it is missed in a partition that never had it")
	}
	if !w.second(1, 20, never) {
		t.Error("a field that went during the restart is not missed")
	}
	if !newWatched(amount, stored(t, w)).second(1, 0, never) {
		t.Error("the fall is forgotten at a restart without new events")
	}
	optional := []event.Wanted{{Field: "amount", Setting: "AGGREGATES", Optional: true}}
	if newWatched(optional, stored(t, w)).second(1, 20, never) {
		t.Error("it is still missed though the setting now allows for that")
	}
}

func TestALowerShareBecomesUsualAfterADayButNoneNever(t *testing.T) {
	for _, gone := range []bool{false, true} {
		has := func(i int) bool { return !gone && halves(i) }
		w := newWatched(amount, nil)
		w.second(0, 5000, always)
		for hour := range 27 {
			want := gone || hour < 24
			if w.second(0, 100, has) != want {
				t.Errorf("gone=%v: after %d hours, fallen is %v", gone, hour, !want)
			}
			w.nowMs += fadeMs
		}
	}
}

func TestChanceIsNoFall(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, ratio := range []float64{0.01, 0.1, 0.5, 0.9, 0.995} {
		for _, rate := range []int{1, 10, 300} {
			w := newWatched(amount, nil)
			for second := range 1800 {
				if w.second(0, rate, func(int) bool { return random.Float64() < ratio }) {
					t.Fatalf("a share of %v at %d a second fell after %d s: %+v", ratio, rate, second, w.Gaps(w.nowMs))
				}
			}
		}
	}
}

func TestAFallIsFoundInSlowTraffic(t *testing.T) {
	w := newWatched(amount, nil)
	w.second(0, 100, always)
	for minute := range 200 {
		w.nowMs += 60_000
		if !w.second(0, 2, halves) && minute >= telling {
			t.Fatalf("after %d minutes it has not fallen", minute)
		}
	}
}
