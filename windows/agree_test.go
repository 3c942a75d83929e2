package windows

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/watermark"
)

var kinds = []Kind{Tumbling, Sliding, Cumulative, Session}

const modelSeeds = 200

// Times are small, so that events often fall exactly on an edge, and start below zero.
func TestEngineAgreesWithModel(t *testing.T) {
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(modelSeeds) {
				newTrial(t, kind, seed).run()
			}
		})
	}
}

// A trial gives an engine and the model the same random steps.
type trial struct {
	*rig
	model       *model
	random      *rand.Rand
	seed        uint64
	keys, steps int
	nowMs       int64
}

func newTrial(t *testing.T, kind Kind, seed uint64) *trial {
	random := rand.New(rand.NewPCG(seed, 0))
	coin := func() bool { return random.IntN(2) == 0 }
	c := Config{Kind: kind, OffsetMs: random.Int64N(7), PerPartition: coin(), PauseLate: coin(), LatenessMs: random.Int64N(2) * random.Int64N(25)}
	if kind == Session {
		c.GapMs, c.Cut.N = 1+random.Int64N(8), random.Int64N(2)*(5+random.Int64N(30))
	} else {
		c.Size.N = 1 + random.Int64N(24)
		c.Slide.N = 1 + random.Int64N(c.Size.N)
	}
	x := &trial{random: random, seed: seed, keys: 4, steps: 150, nowMs: -50}
	switch {
	case seed%75 == 0:
		x.keys, x.steps = 2*ledger.PageItems, 1500 // more than a page of them
	case seed%5 == 1 && kind != Session:
		x.keys = 3
		x.steps = 400
		c.Size.N = 10 + random.Int64N(30)
		c.Slide.N = 1 + random.Int64N(2) // groups of slices get cached
	}
	if seed%4 == 2 {
		c.Aggregates = keptValues
	}
	x.rig = newRig(t, c)
	x.having = coin()
	x.keepAll = seed%7 == 3
	x.pause = func() bool { return random.IntN(4) == 0 }
	x.model = &model{Config: x.config, having: x.having, watermarkMs: watermark.None}
	return x
}

func (x *trial) fail(format string, args ...any) {
	x.t.Helper()
	x.t.Fatalf("seed %d, W %d, %+v:\n%s", x.seed, x.model.watermarkMs, x.config, fmt.Sprintf(format, args...))
}

func (x *trial) run() {
	for range x.steps {
		x.step()
		if x.seed%10 == 7 {
			x.restart()
		}
		x.compare()
	}
	x.advance(watermark.End)
	x.compare()
	if open, _ := x.Size(); open != 0 || x.save().OldestChunk != math.MaxUint64 {
		x.fail("after the end, %d accumulators and %d entries are left", open, len(x.log.entries))
	}
}

func (x *trial) step() {
	random := x.random
	n := random.IntN(x.keys) // keys lie on both sides of the length that is stored inline
	key := fmt.Sprintf("%0*d", keyset.ShortBytes-1+n%4, n)
	switch random.IntN(24 + x.keys) {
	case 0, 1, 2:
		x.nowMs += random.Int64N(6) + 60*int64(flag(random.IntN(30) == 0))
		dueMs := x.DueMs()
		x.advance(x.nowMs)
		if x.nowMs < dueMs && len(x.results) > 0 {
			x.fail("windows fired, though none was due before %d", dueMs)
		}
	case 3:
		for !x.FireEarly(x.emit) {
			x.sometimes(8, func() { x.save() })
		}
		x.model.fireEarly()
	case 4:
		x.sometimes(2, x.restart)
	case 5:
		x.save()
	case 6:
		x.sometimes(3, x.squeeze)
	case 7:
		x.look()
	case 8:
		if x.config.Kind == Session || x.model.watermarkMs == watermark.None {
			break
		}
		if w := x.WindowAfter(x.nowMs - x.config.LatenessMs); w.EndMs <= x.nowMs && x.model.fireEmpty(key, w) {
			x.FireEmpty([]byte(key), w.EndMs, x.emit)
		}
	default:
		ms := x.nowMs - 30 + random.Int64N(60)
		value := random.Int64N(20)
		ownMs := x.nowMs - 10 + random.Int64N(25)
		if got, want := x.add(key, ms, value, ownMs), x.model.add(key, ms, value, ownMs); got != want {
			x.fail("the event at %d is placed as %d, want %d", ms, got, want)
		}
		if x.Owing() && random.IntN(4) == 0 {
			x.add(key, ms, value, ownMs)
			x.model.add(key, ms, value, ownMs)
		}
		for x.Owing() {
			x.sometimes(16, x.restart)
			x.Advance(watermark.None, x.emit)
		}
	}
}

func (x *trial) sometimes(oneIn int, do func()) {
	if x.random.IntN(oneIn) == 0 {
		do()
	}
}

func (x *trial) restart() {
	x.log.refreshBefore = x.random.Uint64N(x.log.chunks + 2)
	x.rig.restart()
	x.model.restart()
}

// squeeze takes away the room for caches, or gives it back. Without it windows are merged in batches.
func (x *trial) squeeze() {
	if o, ok := x.Engine.(*sliced); ok {
		o.merger.leastBytes = 0
	}
	x.Fit([]int64{0, x.bytes() + 500, math.MaxInt64}[x.random.IntN(3)])
}

func (x *trial) advance(ms int64) {
	for !x.Advance(ms, x.emit) {
		x.sometimes(10, x.restart)
		x.sometimes(20, x.squeeze)
		x.sometimes(20, func() { x.Peek(func(*Result) {}) })
	}
	x.model.advance(ms)
}

// look compares what Peek, Sessions and Upcoming show.
func (x *trial) look() {
	got := map[string]int64{}
	want := map[string]int64{}
	for key, startMs := range x.Sessions() {
		got[string(key)] = startMs
	}
	x.Peek(func(r *Result) { got[string(r.Key)] = r.StartMs })
	for _, w := range x.model.open {
		if startMs, ok := want[w.key]; x.config.Kind == Session && (!ok || w.StartMs < startMs) || x.config.Kind != Session && w.EndMs == x.DueMs() {
			want[w.key] = w.StartMs
		}
	}
	for _, span := range x.Upcoming(3) {
		if !slices.ContainsFunc(x.model.open, func(w *modelWindow) bool { return w.Span == span && !w.fired }) {
			x.fail("%v is said to be upcoming", span)
		}
	}
	if !maps.Equal(got, want) {
		x.fail("the keys shown are %v, want %v", got, want)
	}
}

func (x *trial) compare() {
	for _, results := range [][]modelResult{x.results, x.model.results} {
		slices.SortStableFunc(results, func(a, b modelResult) int { return cmp.Or(cmp.Compare(a.EndMs, b.EndMs), cmp.Compare(a.key, b.key)) })
	}
	if !slices.Equal(x.results, x.model.results) {
		x.fail(" got %v\nwant %v", x.results, x.model.results)
	}
	x.results, x.model.results = x.results[:0], x.model.results[:0]
}
