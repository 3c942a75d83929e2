package workload

import (
	"iter"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// values are a result's columns: numbers in hundredths, and texts as their hashes.
type values [6]int64

func whole[T int | int64](n T) int64 { return 100 * int64(n) }

func hashOf(text string) int64 { return int64(xxhash.Sum64String(text)) }

// A result is one window of one key.
type result struct {
	key            int
	startMs, endMs int64
	values         values
}

// Expected holds the right results of a workload.
type Expected struct {
	workload Workload
	results  []result       // by key, then by time
	byKey    map[int64]span // by the hash of the key's text
}

type span struct{ from, to int32 }

// Expected computes every window from the list of its events.
func (w Workload) Expected() *Expected {
	// Each event is packed as its time and its place, so that a key's events sort by time.
	var byKey [][]int64
	for i := range w.Events {
		e := w.event(i)
		if key, ok := w.query.key(e); ok {
			byKey = append(byKey, make([][]int64, max(0, key+1-len(byKey)))...)
			byKey[key] = append(byKey[key], e.timeMs<<32|int64(i))
		}
	}

	x := &Expected{workload: w, byKey: map[int64]span{}}
	var events []event
	for key, packed := range byKey {
		slices.Sort(packed)
		events = events[:0]
		for _, p := range packed {
			events = append(events, w.event(int(p&math.MaxUint32)))
		}
		if w.query.prepare != nil {
			w.query.prepare(events)
		}
		for r, inside := range w.Window.over(events) {
			if v, ok := w.query.total(inside); ok {
				x.results = append(x.results, result{key, r.startMs, r.endMs, v})
			}
		}
	}
	if w.query.choose != nil {
		x.results = w.query.choose(x.results)
	}
	for from, to := 0, 1; from < len(x.results); to++ {
		if key := x.results[from].key; to == len(x.results) || x.results[to].key != key {
			x.byKey[hashOf(w.keyText(key))] = span{int32(from), int32(to)}
			from = to
		}
	}
	return x
}

func (w Workload) keyText(key int) string {
	if w.query.keyText != nil {
		return w.query.keyText(key)
	}
	return w.User(key)
}

// over yields the windows of one key's events, which are in time order, each with the events inside it.
func (w Window) over(events []event) iter.Seq2[result, []event] {
	sizeMs := w.Size.Milliseconds()
	slideMs := w.Slide.Milliseconds()
	if w.Kind == "session" {
		return func(yield func(result, []event) bool) {
			for from, to := 0, 1; from < len(events); to++ {
				if endMs := events[to-1].timeMs + sizeMs; to == len(events) || events[to].timeMs > endMs {
					if !yield(result{startMs: events[from].timeMs, endMs: endMs}, events[from:to]) {
						return
					}
					from = to
				}
			}
		}
	}
	return func(yield func(result, []event) bool) {
		endMs := int64(math.MinInt64)
		for from, to := 0, 0; from < len(events); {
			oldestMs := events[from].timeMs
			endMs = max(endMs, oldestMs-(OriginMs+oldestMs)%slideMs) + slideMs
			for to < len(events) && events[to].timeMs < endMs {
				to++
			}
			if !yield(result{startMs: endMs - sizeMs, endMs: endMs}, events[from:to]) {
				return
			}
			for from < len(events) && events[from].timeMs < endMs+slideMs-sizeMs {
				from++
			}
		}
	}
}

// Ends counts the results by the end of their window, in milliseconds since 1970.
func (x *Expected) Ends() map[int64]int {
	ends := map[int64]int{}
	for _, r := range x.results {
		ends[OriginMs+r.endMs]++
	}
	return ends
}
