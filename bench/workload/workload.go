package workload

import (
	"fmt"
	"slices"
	"time"
)

const bound = 3 * time.Second

// A Workload is a load and a job over it. No event is late, however the load is spread over partitions.
type Workload struct {
	Name string // of the question that the job asks, whatever its load and windows
	Load
	Window Window
	Bound  time.Duration // MAX_OUT_OF_ORDERNESS
	query  query
}

// A query says the same thing twice: as tidemark's settings, and as plain Go.
type query struct {
	settings []string
	columns  []string                     // the names of the values
	key      func(event) (int, bool)      // false leaves the event out
	keyText  func(int) string             // nil for users
	total    func([]event) (values, bool) // of one window's events in time order; false leaves the result out
	prepare  func([]event)                // sees all of a key's events in time order, before any window; may be nil
	choose   func([]result) []result      // among all results; may be nil
}

// A Window is a kind of window with its lengths. A session's size is its gap, and a tumbling window's slide is its size.
type Window struct {
	Kind        string
	Size, Slide time.Duration
}

// Tumbling returns windows that follow each other.
func Tumbling(size time.Duration) Window { return Window{"tumbling", size, size} }

// Sliding returns windows that overlap. The slide must divide the size.
func Sliding(size, slide time.Duration) Window { return Window{"sliding", size, slide} }

// Sessions returns windows that end at a silence.
func Sessions(gap time.Duration) Window { return Window{Kind: "session", Size: gap} }

// Outside names what some jobs need beside their input.
type Outside struct {
	RegistryURL   string // serves Registry, for Avro and Protobuf
	CampaignsPath string // holds Campaigns, for Yahoo
}

// Settings returns the job as NAME=value, without the prefix TIDEMARK_.
func (w Workload) Settings(outside Outside) []string {
	settings := append(slices.Clone(w.query.settings), "MAX_OUT_OF_ORDERNESS="+w.Bound.String(), "WINDOW="+w.Window.Kind)
	switch w.Window.Kind {
	case "session":
		settings = append(settings, "WINDOW_GAP="+w.Window.Size.String())
	case "sliding":
		settings = append(settings, "WINDOW_SIZE="+w.Window.Size.String(), "WINDOW_SLIDE="+w.Window.Slide.String())
	default:
		settings = append(settings, "WINDOW_SIZE="+w.Window.Size.String())
	}
	switch w.Shape {
	case Avro, FixedAvro:
		settings = append(settings, "FORMAT=avro", "SCHEMA_REGISTRY_URL="+outside.RegistryURL)
	case Protobuf, FixedProtobuf:
		settings = append(settings, "FORMAT=protobuf", "SCHEMA_REGISTRY_URL="+outside.RegistryURL)
	case Ads:
		settings = append(settings, "LOOKUP=file:"+outside.CampaignsPath+" on ad_id as ad")
	}
	return settings
}

// Totals takes the count and the sum, minimum and maximum of the amount for each of 10,000 users, in tumbling windows
// of 10 s, at 100,000 events a second. The shape is one of purchases. Load, Window and Bound may be changed.
func Totals(shape Shape, events int) Workload {
	timeField := "ts"
	user := "user"
	amount := "amount"
	if shape == Nested {
		timeField = "time"
		user = "customer.id"
		amount = "order.amount"
	}
	return Workload{
		Name: "totals", Window: Tumbling(10 * time.Second), Bound: bound,
		Load: Load{Shape: shape, Pattern: Random, Events: events, Keys: 10_000, Every: 10 * time.Microsecond},
		query: query{
			settings: []string{"TIME_FIELD=" + timeField, "KEY_FIELDS=" + user,
				fmt.Sprintf("AGGREGATES=count, sum(%[1]s) as sum_amount, min(%[1]s) as min_amount, max(%[1]s) as max_amount", amount)},
			columns: []string{"count", "sum_amount", "min_amount", "max_amount"},
			key:     func(e event) (int, bool) { return e.key, true },
			total:   totalAmounts,
		},
	}
}

// Dedup is Totals of flat events, of which one in 50 is a retry that must not count.
func Dedup(events int) Workload {
	w := Totals(Flat, events)
	w.Name, w.Pattern = "dedup", Retries
	w.query.settings = append(w.query.settings, "DEDUP_BY=trace")
	w.query.key = func(e event) (int, bool) { return e.key, !e.retry }
	return w
}

// Sketches is Totals of flat events with a percentile and a distinct count, both small enough to be exact.
func Sketches(events int) Workload {
	w := Totals(Flat, events)
	w.Name = "sketches"
	w.query.settings[len(w.query.settings)-1] += ", p99(latency_ms) as p99, distinct(trace) as traces"
	w.query.columns = append(w.query.columns, "p99", "traces")
	w.query.total = func(events []event) (values, bool) {
		latencies := make([]int64, len(events))
		for i, e := range events {
			latencies[i] = e.latencyMs
		}
		slices.Sort(latencies)
		v, _ := totalAmounts(events)
		v[4], v[5] = whole(latencies[(99*len(events)+99)/100-1]), whole(len(events))
		return v, true
	}
	return w
}

// Counters takes the increase of 100,000 counters, one for each user. Ten users share a key, so there are as many
// results as Totals has. The counter is the event's own time, which never falls and needs no order among equals.
func Counters(events int) Workload {
	const keys = 10_000
	w := Totals(Flat, events)
	w.Name, w.Keys = "counters", 10*keys
	w.query.settings = []string{"TIME_FIELD=ts", "KEY_FIELDS=substring(user, 8)", "SERIES_FIELDS=user", "SERIES_FOR=off", "AGGREGATES=increase(ts) as growth"}
	w.query.columns = []string{"growth"}
	w.query.key = func(e event) (int, bool) { return e.key % keys, true }
	w.query.keyText = func(key int) string { return fmt.Sprintf("%04d", key) }
	w.query.prepare = func(events []event) {
		lastMs := map[int]int64{}
		for i, e := range events {
			events[i].cents = 0
			if beforeMs, ok := lastMs[e.key]; ok {
				events[i].cents = whole(e.timeMs - beforeMs)
			}
			lastMs[e.key] = e.timeMs
		}
	}
	w.query.total = func(events []event) (values, bool) {
		v, _ := totalAmounts(events)
		return values{v[1]}, true
	}
	return w
}

func countEvents(events []event) (values, bool) { return values{whole(len(events))}, true }

func totalAmounts(events []event) (values, bool) {
	sum := int64(0)
	least := events[0].cents
	greatest := events[0].cents
	for i := range events {
		cents := events[i].cents
		sum += cents
		least = min(least, cents)
		greatest = max(greatest, cents)
	}
	return values{whole(len(events)), sum, least, greatest}, true
}
