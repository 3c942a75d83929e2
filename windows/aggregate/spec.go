// Package aggregate holds the running aggregates of windows.
//
// A [Layout] lists the aggregates of a job, and a [Table] holds one row of them
// for each key. Rows can be merged, saved and read back. Arithmetic is exact, so
// a row's results depend only on the events in it: not on their order, nor on
// how the row was merged or when it was saved.
package aggregate

// Kind is an aggregate function.
type Kind uint8

// The kinds of aggregate.
const (
	// Count counts events, and CountValues those that have a value.
	Count Kind = iota
	CountValues
	Sum
	Min
	Max
	Avg
	// Stddev is the sample standard deviation.
	Stddev
	// First and Last choose by event time, then partition, offset and position.
	First
	Last
	// Distinct counts different values: exactly up to ExactDistinct of them,
	// then within 2%.
	Distinct
	// Quantile is within 1% of the value at the nearest rank.
	Quantile
	// Earliest and Latest track the time of events that were not behind the
	// watermark. They take no value and come last in a layout.
	Earliest
	Latest
	// MaxBy and MinBy keep the value of the event with the greatest or least
	// rank, and of equals the one that First would. See [Table.Add].
	MaxBy
	MinBy
	// Collect lists the first MaxCollected values, in the order of First.
	Collect
	// DistinctExact is Distinct that keeps the values, and so is exact at any size.
	DistinctExact
	// CollectSet lists the least MaxCollected different values, as text and in bytewise order.
	CollectSet
	// Histogram counts the numbers up to each of its bounds, and all of them, as Prometheus does.
	Histogram
)

// Ranked reports whether the kind takes a number to rank by, besides its value.
func (k Kind) Ranked() bool { return k == MaxBy || k == MinBy }

// Spec describes one aggregate.
type Spec struct {
	Kind Kind
	// Quantile is between 0 and 1, for the kind of that name.
	Quantile float64
	// Bounds are those of a Histogram: up to MaxBounds rising numbers, with commas between them.
	Bounds string
}

// Want is what an aggregate needs to know about a field.
type Want uint8

const (
	// WantNothing needs no field. Pass Present for an event that counts.
	WantNothing Want = iota
	// WantPresence needs Present, or any other value, where the field has one.
	WantPresence
	// WantNumber needs a number, and leaves other values out.
	WantNumber
	// WantAny takes a number, text or JSON.
	WantAny
)

// Want tells what values the kind takes.
func (k Kind) Want() Want {
	switch k {
	case CountValues:
		return WantPresence
	case Sum, Min, Max, Avg, Stddev, Quantile, Histogram:
		return WantNumber
	case First, Last, Distinct, MaxBy, MinBy, Collect, DistinctExact, CollectSet:
		return WantAny
	default:
		return WantNothing
	}
}

// Stamp places an event in time and in its log.
type Stamp struct {
	TimeMs int64
	// Partition is any ordinal that stays the same from run to run.
	Partition int32
	Offset    int64
	// Behind is set when the event was older than the watermark on arrival.
	Behind bool
	// Position is the event's place among those of its record.
	Position int32
}
