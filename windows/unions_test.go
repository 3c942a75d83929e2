package windows

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// setJob has two DistinctExact columns around a count.
type setJob struct {
	Engine
	results []string
	// heldBytes is what the rows of its late results held.
	heldBytes int64
}

func newSetJob(t *testing.T, c Config, countsOnly bool) *setJob {
	c.CountsOnly = countsOnly
	c.Aggregates = []aggregate.Spec{{Kind: aggregate.DistinctExact}, {Kind: aggregate.Count}, {Kind: aggregate.DistinctExact}}
	engine, err := NewEngine(c)
	if err != nil {
		t.Fatal(err)
	}
	return &setJob{Engine: engine}
}

func (j *setJob) emit(r *Result) bool {
	text := fmt.Appendf(nil, "%s %d #%d", r.Key, r.EndMs, r.Revision)
	for column := range 3 {
		text = r.Table.AppendResult(append(text, ' '), r.Row, column)
	}
	j.results = append(j.results, string(text))
	if r.Firing == LateFiring {
		j.heldBytes += r.Table.Weigh(r.Row).HeldBytes
	}
	return true
}

func (j *setJob) add(key string, ms, ownMs int64, first, second aggregate.Value) {
	j.Add(&Event{Key: []byte(key), Stamp: aggregate.Stamp{TimeMs: ms}, OwnWatermarkMs: ownMs, Values: []aggregate.Value{first, aggregate.Present, second}}, j.emit)
}

func TestRememberedUnionsGiveTheResultsOfMerging(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := Config{Kind: []Kind{Sliding, Cumulative}[seed%2], Size: Length{N: 60}, Slide: Length{N: 10}, LatenessMs: 40, PerPartition: seed >= 2}
		merging := newSetJob(t, c, false)
		counting := newSetJob(t, c, true)
		value := func(among int64) aggregate.Value {
			if random.IntN(10) == 0 {
				return aggregate.Value{}
			}
			return aggregate.Decimal(random.Int64N(among), 0)
		}
		for nowMs := int64(100); nowMs < 250; nowMs++ {
			for i := range 100 {
				ms := nowMs + 1
				if i%50 == 0 {
					ms -= random.Int64N(100)
				}
				key := []string{"a", "a", "a", "b"}[random.IntN(4)]
				ownMs := nowMs + random.Int64N(15)
				first := value(5000)
				second := value(300)
				if nowMs == 200 && i == 0 {
					second = aggregate.Unknown
				}
				merging.add(key, ms, ownMs, first, second)
				counting.add(key, ms, ownMs, first, second)
			}
			merging.Advance(nowMs, merging.emit)
			counting.Advance(nowMs, counting.emit)
		}
		if !slices.Equal(counting.results, merging.results) {
			t.Errorf("seed %d: the results differ", seed)
		}
		if counting.heldBytes >= merging.heldBytes {
			t.Errorf("seed %d: no union was remembered, so this shows nothing", seed)
		}
	}
}

func TestFurtherLateEventsMergeNoSets(t *testing.T) {
	const values = 20_000
	j := newSetJob(t, Config{Kind: Sliding, Size: Length{N: 60}, Slide: Length{N: 10}, LatenessMs: 1000}, true)
	for i := range int64(values) {
		j.add("a", i%60, watermark.None, aggregate.Decimal(i, 0), aggregate.Value{})
	}
	j.Advance(60, j.emit)
	j.add("a", 15, watermark.None, aggregate.Decimal(values, 0), aggregate.Value{})
	first := j.heldBytes
	for i := range int64(100) {
		j.add("a", 15, watermark.None, aggregate.Decimal(values+i, 0), aggregate.Value{})
	}
	if last, want := j.results[len(j.results)-1], "a 60 #101 20100 20101 0"; last != want {
		t.Errorf("got %q, want %q", last, want)
	}
	if further := j.heldBytes - first; further > first {
		t.Errorf("the first late event merged %d bytes, and 100 more %d", first, further)
	}
}
