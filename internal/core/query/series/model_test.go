package series_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/watermark"
)

// The model keeps every event, and works each window out from the whole history, in fractions.

const (
	boundMs = 3000
	// originMs is a whole number of every size of window.
	originMs = 1_773_478_800_000

	modelled = "AGGREGATES=count, increase(v), rate(v), integral(v, 1s), time_avg(v), count where state != previous(state) as changes, " +
		`max(running_sum(v)) as peak, increase(v) where state == "up" as up, integral(running_sum(v), 1ms) where pod == "x" as area, ` +
		"max_by(previous(previous(state)), v) as before"
)

type sample struct {
	key, pod, state string
	ms              int64
	// v is empty if the event has none.
	v         string
	partition int32
	offset    int64
}

func (s sample) payload() string {
	return fmt.Sprintf(`{"k":%q,"pod":%q,"ts":%d,"state":%s,"v":%s}`, s.key, s.pod, s.ms, cmp.Or(s.state, "null"), cmp.Or(s.v, "null"))
}

func fraction(text string) *big.Rat {
	x, _ := new(big.Rat).SetString(text) // nil for null
	return x
}

func whole(n int64) *big.Rat { return big.NewRat(n, 1) }

// plus, over and greater take nil for null.
func plus(a, b *big.Rat) *big.Rat {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(big.Rat).Add(a, b)
}

func over(a, b *big.Rat) *big.Rat {
	if a == nil {
		return nil
	}
	return new(big.Rat).Quo(a, b)
}

func greater(a, b *big.Rat) bool { return a != nil && (b == nil || a.Cmp(b) > 0) }

// A step is an event with what its series knew at that moment.
type step struct {
	sample
	growth, upGrowth, level, sum *big.Rat
	previous, beforePrevious     string
	// untilMs is when its level and its sum stop holding.
	untilMs int64
}

func growth(before, now *big.Rat) *big.Rat {
	switch {
	case now == nil:
		return nil
	case before == nil:
		return whole(0)
	case now.Cmp(before) < 0:
		return now
	default:
		return new(big.Rat).Sub(now, before)
	}
}

func stepsOf(samples []sample, forMs, horizonMs int64) (steps []*step) {
	type memory struct {
		last           *step
		up             *big.Rat
		state, earlier string
	}
	memories := map[[2]string]memory{}
	for _, s := range slices.SortedFunc(slices.Values(samples), func(a, b sample) int {
		return cmp.Or(cmp.Compare(a.ms, b.ms), cmp.Compare(a.partition, b.partition), cmp.Compare(a.offset, b.offset))
	}) {
		m := memories[[2]string{s.key, s.pod}]
		if m.last != nil {
			m.last.untilMs = min(m.last.untilMs, s.ms)
		}
		if m.last == nil || s.ms-m.last.ms > forMs {
			m = memory{last: new(step)}
		}
		v := fraction(s.v)
		now := &step{sample: s, growth: growth(m.last.level, v), level: cmp.Or(v, m.last.level), sum: plus(m.last.sum, v)}
		now.previous, now.beforePrevious = m.state, m.earlier
		now.untilMs = min(s.ms+forMs, horizonMs)
		if s.state == `"up"` {
			now.upGrowth = growth(m.up, v)
			m.up = cmp.Or(v, m.up)
		}
		m.last = now
		m.earlier, m.state = cmp.Or(m.state, m.earlier), cmp.Or(s.state, m.state)
		memories[[2]string{s.key, s.pod}] = m
		steps = append(steps, now)
	}
	return steps
}

// columnsOf works out a key's window from the events before asOfMs. It returns nil if the window has no result.
func columnsOf(steps []*step, key string, startMs, endMs, asOfMs int64) map[string]any {
	var count, changes, heldMs int64
	var increase, up, integral, area, peak, greatest *big.Rat
	before := "null"
	for _, s := range steps {
		if s.key != key {
			continue
		}
		if ms := min(s.untilMs, endMs, asOfMs) - max(s.ms, startMs); ms > 0 && s.level != nil {
			heldMs += ms
			integral = plus(integral, new(big.Rat).Mul(s.level, whole(ms)))
			if s.pod == "x" {
				area = plus(area, new(big.Rat).Mul(s.sum, whole(ms)))
			}
		}
		if s.ms < startMs || s.ms >= endMs {
			continue
		}
		count++
		if s.ms >= asOfMs {
			continue
		}
		increase, up = plus(increase, s.growth), plus(up, s.upGrowth)
		if s.state != "" && s.previous != "" && s.state != s.previous {
			changes++
		}
		if greater(s.sum, peak) {
			peak = s.sum
		}
		if v := fraction(s.v); greater(v, greatest) {
			greatest, before = v, cmp.Or(s.beforePrevious, "null")
		}
	}
	if count == 0 && heldMs == 0 {
		return nil
	}
	return map[string]any{
		"count": whole(count), "increase_v": increase, "changes": whole(changes), "peak": peak, "up": up, "area": area, "before": before,
		"rate_v": quotient{over(increase, big.NewRat(endMs-startMs, 1000))}, "integral_v": quotient{over(integral, whole(1000))},
		"time_avg_v": quotient{over(integral, whole(max(heldMs, 1)))},
	}
}

// A quotient need agree only to 16 digits.
type quotient struct{ exact *big.Rat }

func agrees(want any, got string) bool {
	tolerance := whole(0)
	if q, ok := want.(quotient); ok {
		want = q.exact
		tolerance = fraction("1e-16")
	}
	exact, isNumber := want.(*big.Rat)
	switch {
	case !isNumber:
		return want == got
	case exact == nil || fraction(got) == nil:
		return exact == nil && got == "null"
	}
	miss := new(big.Rat).Sub(exact, fraction(got))
	return miss.Abs(miss).Cmp(tolerance.Abs(tolerance.Mul(tolerance, exact))) <= 0
}

type window struct {
	key            string
	startMs, endMs int64
}

func parse(result string) (window, map[string]json.RawMessage) {
	var members map[string]json.RawMessage
	var head struct {
		Key   string
		Start time.Time `json:"window_start"`
		End   time.Time `json:"window_end"`
	}
	must(0, cmp.Or(json.Unmarshal([]byte(result), &members), json.Unmarshal([]byte(result), &head)))
	return window{head.Key, head.Start.UnixMilli(), head.End.UnixMilli()}, members
}

func compare(t *testing.T, result string, want map[string]any) {
	t.Helper()
	_, members := parse(result)
	if want == nil {
		t.Fatalf("%s should not be there", result)
	}
	for name, value := range want {
		if !agrees(value, string(members[name])) {
			t.Fatalf("%s should be %v in %s", name, value, result)
		}
	}
}

// A shape is a kind of window, with the ends of the windows that begin at a multiple of hopMs.
type shape struct {
	settings []string
	hopMs    int64
	endsMs   []int64
}

var shapes = [][]shape{
	{{[]string{"WINDOW_SIZE=5s"}, 5000, []int64{5000}}},
	{{[]string{"WINDOW_SIZE=2s,10s"}, 2000, []int64{2000}}, {nil, 10_000, []int64{10_000}}},
	{{[]string{"WINDOW=sliding", "WINDOW_SIZE=7s", "WINDOW_SLIDE=3s"}, 3000, []int64{7000}}},
	{{[]string{"WINDOW=cumulative", "WINDOW_SIZE=9s", "WINDOW_SLIDE=3s"}, 9000, []int64{3000, 6000, 9000}}},
}

// spans yields the windows that may hold something of the samples.
func (s shape) spans(newestMs int64) (spans [][2]int64) {
	for startMs := originMs - 3*s.hopMs; startMs <= newestMs+10_000; startMs += s.hopMs {
		for _, ms := range s.endsMs {
			spans = append(spans, [2]int64{startMs, startMs + ms})
		}
	}
	return spans
}

func (s shape) endAfter(ms int64) int64 {
	spans := s.spans(ms)
	return spans[slices.IndexFunc(spans, func(span [2]int64) bool { return span[1] > ms })][1]
}

func draw(r *rand.Rand) (samples []sample) {
	values := []func() string{
		func() string { return fmt.Sprint(r.IntN(50) - 5) },
		func() string { return fmt.Sprintf("%d.%03d", r.IntN(1e6), r.IntN(1000)) },
		func() string { return fmt.Sprintf("%d%d.5", r.Uint64(), r.IntN(10)) },
	}[r.IntN(3)]
	ms := int64(originMs)
	for i := range int64(30 + r.IntN(90)) {
		// Coarse times often meet each other, the edges of windows and the end of a series.
		ms += 500 * r.Int64N(3)
		if r.IntN(25) == 0 {
			ms += 500 * r.Int64N(60)
		}
		s := sample{key: "ab"[r.IntN(2):][:1], pod: "xyz"[r.IntN(3):][:1], ms: ms, partition: r.Int32N(3), offset: i}
		s.state = []string{`"up"`, `"up"`, `"down"`, ""}[r.IntN(4)]
		if r.IntN(6) > 0 {
			s.v = values()
		}
		samples = append(samples, s)
	}
	return samples
}

// shuffled returns an order of arrival within the bound.
func shuffled(r *rand.Rand, samples []sample) []sample {
	arrivesMs := map[int64]int64{}
	for _, s := range samples {
		arrivesMs[s.offset] = s.ms + r.Int64N(boundMs+1)
	}
	return slices.SortedStableFunc(slices.Values(samples), func(a, b sample) int { return cmp.Compare(arrivesMs[a.offset], arrivesMs[b.offset]) })
}

var modelSeeds = flag.Uint64("seeds", 24, "how many histories TestAgainstAModel draws")

func TestAgainstAModel(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			playSeed(t, rand.New(rand.NewPCG(seed, 24)), shapes[seed%uint64(len(shapes))])
		})
	}
}

func playSeed(t *testing.T, r *rand.Rand, sizes []shape) {
	gap := []string{"2s", "6500ms", "off"}[r.IntN(3)]
	forMs := int64(math.MaxInt32)
	if gap != "off" {
		forMs = must(time.ParseDuration(gap)).Milliseconds()
	}
	samples := draw(r)
	newestMs := samples[len(samples)-1].ms
	steps := stepsOf(samples, forMs, sizes[0].endAfter(newestMs))
	settings := append([]string{modelled, "SERIES_FIELDS=pod", "SERIES_FOR=" + gap}, sizes[0].settings...)

	var first []string
	for _, disturb := range []func(*job){func(*job) {}, (*job).restart, (*job).handOver} {
		j := start(t, settings...)
		j.full = func() bool { return r.IntN(8) == 0 }
		j.whenPaused = func() { disturb(j) }
		arrivals := shuffled(r, samples)
		for i, s := range arrivals {
			if fate := j.addAt(s.partition, s.offset, s.payload()); fate != query.Placed {
				t.Fatalf("%s has the fate %d", s.payload(), fate)
			}
			j.advance(j.newestMs - boundMs)
			disturb(j)
			if r.IntN(10) == 0 {
				j.checkRead(t, stepsOf(arrivals[:i+1], forMs, math.MaxInt64), s.key)
			}
			for r.IntN(20) == 0 && !j.FireEarly() {
				j.whenPaused()
			}
		}
		j.advance(watermark.End)
		digits := j.checkResults(t, steps, sizes, newestMs)
		if first == nil {
			first = digits
		}
		if !slices.Equal(digits, first) {
			t.Fatal("another order of arrival has given other digits")
		}
	}
}

// checkRead looks at the window that holds the watermark, on the owner and on its copy.
func (j *job) checkRead(t *testing.T, steps []*step, key string) {
	got := j.read(j.Query, key, j.watermarkMs)
	w, _ := parse(got)
	if want := columnsOf(steps, key, w.startMs, w.endMs, j.watermarkMs); want != nil {
		compare(t, got, want)
	}
	if j.copy != nil && j.read(j.copy, key, j.watermarkMs) != got {
		t.Fatalf("the owner has %s, and its copy %s", got, j.read(j.copy, key, j.watermarkMs))
	}
}

// checkResults compares every on-time result with the model, and returns their columns as they were written.
func (j *job) checkResults(t *testing.T, steps []*step, sizes []shape, newestMs int64) (digits []string) {
	written := map[window]string{}
	for _, result := range j.results {
		w, _ := parse(result)
		if strings.Contains(result, `"on_time"`) {
			if written[w] != "" {
				t.Fatalf("%s is written twice", result)
			}
			written[w] = result
		}
	}
	for _, size := range sizes {
		for _, span := range size.spans(newestMs) {
			for _, key := range []string{"a", "b"} {
				w := window{key, span[0], span[1]}
				want := columnsOf(steps, key, w.startMs, w.endMs, math.MaxInt64)
				if want == nil {
					continue
				}
				if written[w] == "" {
					t.Fatalf("%v has no result, want %v", w, want)
				}
				compare(t, written[w], want)
				_, columns, _ := strings.Cut(written[w], `"count"`)
				digits = append(digits, columns)
				delete(written, w)
			}
		}
	}
	if len(written) > 0 || len(digits) == 0 {
		t.Fatalf("%d results were expected, and these were not: %v", len(digits), slices.Collect(maps.Values(written)))
	}
	return digits
}
