//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// event is an input record. Its time is in milliseconds after origin.
type event struct {
	partition int32
	key       string
	ms, v     int64
	more      string // further JSON members, each after a comma
}

// stream makes events that are less than maxDelayMs out of order.
type stream struct {
	random     *rand.Rand
	partitions int32
	maxDelayMs int64
	// keysArePartitioned keeps each key in one partition.
	keysArePartitioned bool
}

// keysPerPartition makes a key's events sparse enough for sessions to end.
const keysPerPartition = 4

func newStream(seed uint64, partitions int32) *stream {
	return &stream{random: rand.New(rand.NewPCG(seed, 0)), partitions: partitions, maxDelayMs: 4000}
}

func (s *stream) key(partition int32, n int) string {
	return fmt.Sprint("k", int(partition)*keysPerPartition+n)
}

// between gives each partition two events for every second in [from, to).
func (s *stream) between(from, to int64) (events []event) {
	for ms := from * 1000; ms < to*1000; ms += 500 {
		for partition := range s.partitions {
			home := partition
			if !s.keysArePartitioned {
				home = s.random.Int32N(s.partitions)
			}
			events = append(events, event{
				partition: partition,
				key:       s.key(home, s.random.IntN(keysPerPartition)),
				ms:        ms + s.random.Int64N(s.maxDelayMs),
				v:         s.random.Int64N(1_000_000),
			})
		}
	}
	return events
}

// closers take every partition to a later second. Their own windows stay open.
func (s *stream) closers(second int64) (events []event) {
	for partition := range s.partitions {
		events = append(events, event{partition: partition, key: s.key(partition, 0), ms: second * 1000})
	}
	return events
}

type window struct {
	key            string
	startMs, endMs int64
}

type total struct{ count, sum int64 }

// totals is what a job should write, or what it wrote.
type totals map[window]total

func (all totals) add(w window, count, sum int64) {
	all[w] = total{all[w].count + count, all[w].sum + sum}
}

// shape is a kind of window: its settings, and the plainest way to compute it.
type shape struct {
	name                   string
	sizeMs, slideMs, gapMs int64
}

var (
	tumbling = shape{name: "tumbling", sizeMs: 5000, slideMs: 5000}
	sliding  = shape{name: "sliding", sizeMs: 10_000, slideMs: 4000}
	session  = shape{name: "session", gapMs: 3000}
	shapes   = []shape{tumbling, sliding, session}
)

// shapesFor gives the i-th case of a test one shape, or all of them if slow tests are asked for. The simulation has every combination.
func shapesFor(i int) []shape {
	if kafkatest.Thorough() {
		return slices.Concat(shapes[i%len(shapes):], shapes[:i%len(shapes)])
	}
	return shapes[i%len(shapes):][:1]
}

func (s shape) settings(more ...string) []string {
	settings := []string{"AGGREGATES=count, sum(v)", "WINDOW=" + s.name}
	for name, ms := range map[string]int64{"SIZE": s.sizeMs, "SLIDE": s.slideMs, "GAP": s.gapMs} {
		if ms != 0 && (name != "SLIDE" || s.name == "sliding") {
			settings = append(settings, fmt.Sprintf("WINDOW_%s=%dms", name, ms))
		}
	}
	return append(settings, more...)
}

// windowsOf relies on origin being a multiple of the slide.
func (s shape) windowsOf(e event) (windows []window) {
	for start := e.ms - e.ms%s.slideMs; start+s.sizeMs > e.ms; start -= s.slideMs {
		windows = append(windows, window{e.key, start, start + s.sizeMs})
	}
	return windows
}

// totalsOf gives the results for events of which none is late.
func (s shape) totalsOf(events []event) totals {
	all := totals{}
	if s.gapMs == 0 {
		for _, e := range events {
			for _, w := range s.windowsOf(e) {
				all.add(w, 1, e.v)
			}
		}
		return all
	}
	latest := map[string]window{}
	for _, e := range slices.SortedFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(a.ms, b.ms) }) {
		w := window{e.key, e.ms, e.ms + s.gapMs}
		var before total
		if last, ok := latest[e.key]; ok && e.ms <= last.endMs {
			w.startMs, before = last.startMs, all[last]
			delete(all, last)
		}
		latest[e.key] = w
		all.add(w, before.count+1, before.sum+e.v)
	}
	return all
}

// totalsIn fails the test unless each window has a single, on-time result.
func totalsIn(t *testing.T, results []result) totals {
	t.Helper()
	all := totals{}
	for _, r := range results {
		w := window{r.Key, r.Start.Sub(origin).Milliseconds(), r.End.Sub(origin).Milliseconds()}
		if _, twice := all[w]; twice || r.Firing != "on_time" || r.Revision != 0 || r.Sum == nil {
			t.Fatalf("key %s: result %v is not the one on-time result of its window (seen before: %v)", r.Key, r, twice)
		}
		all.add(w, r.Count, *r.Sum)
	}
	return all
}

func wantTotals(t *testing.T, got, want totals) {
	t.Helper()
	var wrong []string
	for w := range want {
		if got[w] != want[w] {
			wrong = append(wrong, fmt.Sprintf("%v is %v, want %v", w, got[w], want[w]))
		}
	}
	for w := range got {
		if _, ok := want[w]; !ok {
			wrong = append(wrong, fmt.Sprintf("%v is %v, want none", w, got[w]))
		}
	}
	if len(wrong) > 0 || len(want) == 0 {
		slices.Sort(wrong)
		t.Fatalf("%d of %d windows differ, such as %q", len(wrong), len(want), wrong[:min(len(wrong), 8)])
	}
}

// awaitTotals waits for as many results as are wanted, and then they must be those.
func (j *job) awaitTotals(want totals) {
	j.t.Helper()
	j.await(func() error { return atLeast("results", j.results(), len(want)) })
	j.wantTotals(want)
}

func (j *job) wantTotals(want totals) {
	j.t.Helper()
	wantTotals(j.t, totalsIn(j.t, j.results()), want)
}
