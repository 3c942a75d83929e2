package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/windows"
)

// BoundMs is the disorder of traffic without stragglers, and TickMs how often it is written.
const BoundMs, TickMs = 1000, 250

// Usual are settings that suit the traffic, whatever its windows.
var Usual = []string{"AGGREGATES=count, sum(v)", "MAX_OUT_OF_ORDERNESS=1s", "IDLE_TIMEOUT=2s", "MAX_DRIFT=4s"}

// Shapes has the settings of each kind of window.
var Shapes = [][]string{
	{"WINDOW=tumbling", "WINDOW_SIZE=2s", "WINDOW_OFFSET=300ms"},
	{"WINDOW=sliding", "WINDOW_SIZE=3s", "WINDOW_SLIDE=1250ms"},
	{"WINDOW=cumulative", "WINDOW_SIZE=4s", "WINDOW_SLIDE=1s"},
	{"WINDOW=session", "WINDOW_GAP=700ms"},
}

// EveryAggregate has one of each kind.
const EveryAggregate = "AGGREGATES=count, sum(v), count(note), min(price), max(price), avg(price), stddev(price), " +
	"first(note), last(note), distinct(note), p50(v), p99(price), sum(price) where v > 500 as large, " +
	"max_by(note, v) as dearest, min_by(note, v) as cheapest, collect(note), exact_distinct(note), " +
	"collect_set(note), histogram(v, [10, 500])"

// Traffic writes events to partitions that fall silent now and then.
type Traffic struct {
	Logs []*Log
	// Silent says which partitions are, for now. Turn is for how many ticks a
	// sticky producer keeps to one partition, or 0.
	Silent []bool
	Turn   int
	// Stragglers makes one event in ten break the bound, and Retries one in five come twice.
	Stragglers, Retries bool
	// HugeBatches gives batches any size up to 16 MiB.
	HugeBatches bool

	Events   []Sent
	Others   int64 // invalid records and tombstones
	NewestMs int64

	random *rand.Rand
	skewMs []int64 // how far each producer's clock is behind
	ticks  int
}

// Sent is an event, and its record as "partition@offset".
type Sent struct {
	Source, Key string
	Ms, V       int64
}

// NewTraffic returns empty partitions, whose producers' clocks are up to maxSkewMs behind.
func NewTraffic(seed uint64, partitions int, maxSkewMs int64) *Traffic {
	t := &Traffic{random: rand.New(rand.NewPCG(seed, 2)), Silent: make([]bool, partitions)}
	for i := range partitions {
		t.Logs = append(t.Logs, &Log{Topic: "events", Number: int32(i)})
		t.skewMs = append(t.skewMs, t.random.Int64N(maxSkewMs+1))
		t.Silent[i] = t.random.IntN(4) == 0
	}
	return t
}

// Write writes one tick's records.
func (t *Traffic) Write(nowMs int64) {
	t.ticks++
	for i, log := range t.Logs {
		t.Silent[i] = t.Silent[i] != (t.random.IntN(30) == 0)
		if t.Turn > 0 {
			t.Silent[i] = t.ticks/t.Turn%len(t.Logs) != i
		}
		if t.Silent[i] {
			continue
		}
		switch t.random.IntN(40) {
		case 0:
			log.Append(nowMs, nil, []byte("{"))
			t.Others++
		case 1:
			log.Append(nowMs, []byte("gone"), nil)
			t.Others++
		}
		for range t.random.IntN(3) {
			// Coarse times often meet the edges of windows, and each other.
			delayMs := 50 * t.random.Int64N(BoundMs/50+1)
			if t.Stragglers && t.random.IntN(10) == 0 {
				delayMs *= 8
			}
			t.Send(log, nowMs, nowMs-t.skewMs[i]/50*50-delayMs)
		}
		if !t.HugeBatches {
			log.Seal(200, 300)
			continue
		}
		bytes := 64 << t.random.IntN(19)
		if t.random.IntN(2) == 0 {
			log.Seal(bytes, min(bytes<<t.random.IntN(4), 16<<20))
		}
	}
}

// Seal ends the open batches.
func (t *Traffic) Seal() {
	for _, log := range t.Logs {
		log.Seal(200, 300)
	}
}

// Send appends an event. It keeps each key in one partition of every two, so
// that it suits KEYS_ARE_PARTITIONED with two shards.
func (t *Traffic) Send(log *Log, nowMs, ms int64) {
	key := fmt.Sprint("k", 2*t.random.IntN(min(len(t.Logs)/2+1, 8))+int(log.Number)%2)
	e := Sent{fmt.Sprint(log.Number, "@", len(log.Records)), key, ms, t.random.Int64N(1000)}
	value := fmt.Appendf(nil, `{"ts":%d,"id":%q,"v":%d,"price":%d.%02d,"note":"n%d","items":[{"n":1},{"n":%d}]}`, ms, e.Source, e.V, e.V%7, e.V%100, e.V%13, e.V%5)
	log.Append(nowMs, []byte(key), value)
	if t.Retries && t.random.IntN(5) == 0 {
		log.Append(nowMs, []byte(key), value)
	}
	t.Events = append(t.Events, e)
	t.NewestMs = max(t.NewestMs, ms)
}

// Forget takes a record out of what has been sent.
func (t *Traffic) Forget(r event.Record) {
	source := fmt.Sprint(r.Partition, "@", r.Offset)
	if i := slices.IndexFunc(t.Events, func(e Sent) bool { return e.Source == source }); i >= 0 {
		t.Events = slices.Delete(t.Events, i, i+1)
	} else {
		t.Others--
	}
}

// TotalsOf computes the windows of events in the plainest way.
func TotalsOf(c windows.Config, events []Sent) map[Window]Total {
	totals := map[Window]Total{}
	latest := map[string]Window{}
	add := func(w Window, to Total, e Sent) { totals[w] = Total{to.Count + 1, to.Sum + e.V} }
	for _, e := range slices.SortedFunc(slices.Values(events), func(a, b Sent) int { return cmp.Compare(a.Ms, b.Ms) }) {
		if c.Kind == windows.Session {
			w := Window{Key: e.Key, StartMs: e.Ms, EndMs: e.Ms + c.GapMs}
			before := Total{}
			if last, ok := latest[e.Key]; ok && e.Ms <= last.EndMs {
				w.StartMs, before = last.StartMs, totals[last]
				delete(totals, last)
			}
			latest[e.Key] = w
			add(w, before, e)
			continue
		}
		size := c.Size.N
		hop := c.Size.N
		step := c.Size.N
		switch c.Kind {
		case windows.Sliding:
			hop = c.Slide.N
		case windows.Cumulative:
			step = c.Slide.N
		}
		for start := e.Ms - (e.Ms-c.OffsetMs)%hop; start+size > e.Ms; start -= hop {
			for end := start + size; end > e.Ms; end -= step {
				w := Window{Key: e.Key, StartMs: start, EndMs: end}
				add(w, totals[w], e)
			}
		}
	}
	return totals
}
