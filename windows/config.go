package windows

import (
	"time"

	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Kind is the shape of a job's windows.
type Kind string

// The kinds of window.
const (
	Tumbling   Kind = "tumbling"
	Sliding    Kind = "sliding"
	Cumulative Kind = "cumulative"
	Session    Kind = "session"
)

// Unit is what a Length counts.
type Unit uint8

// Days, weeks and months follow the calendar of Config.Zone, so they vary in
// length. Weeks begin on Monday.
const (
	Millis Unit = iota
	Days
	Weeks
	Months
)

// Length is a span of event time. The zero value means none.
type Length struct {
	N    int64
	Unit Unit
}

// Config describes the windows of a job.
type Config struct {
	Kind Kind
	Size Length
	// Slide is the distance between sliding windows, or the cumulative step.
	Slide    Length
	OffsetMs int64
	GapMs    int64
	// Cut is a grid that no session crosses.
	Cut Length
	// Zone is the calendar's zone; nil means UTC.
	Zone *time.Location
	// LatenessMs is how long a fired window still takes events.
	LatenessMs int64
	// PerPartition judges an event by its own partition's watermark too, which
	// makes results independent of how partitions interleave.
	PerPartition bool
	Aggregates   []aggregate.Spec
	// AlignLocal puts the edges of tumbling windows where the clock of Zone shows
	// a multiple of their size, which must divide a day. A time that the clock shows
	// twice is an edge twice, and one that it skips moves to the end of the gap.
	// Days, weeks and months follow the calendar anyway.
	AlignLocal bool
	// PauseLate lets Emit pause the late results of an Add. See [Engine.Owing].
	PauseLate bool
	// CountsOnly promises that Emit only shows the row of a late result, and does not merge
	// or store it. A DistinctExact there may then have its size without its values.
	CountsOnly bool
}

// MaxSlices is the greatest number of slides that a window may span.
const MaxSlices = 100_000

// NominalMs is the length in milliseconds, with days of 24 hours and months of
// 31 days.
func (l Length) NominalMs() int64 {
	return l.N * [...]int64{Millis: 1, Days: dayMs, Weeks: 7 * dayMs, Months: 31 * dayMs}[l.Unit]
}

const dayMs = 24 * 60 * 60 * 1000
