package spec

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
)

// SeriesForever is Query.SeriesForMs with SERIES_FOR=off.
const SeriesForever = math.MaxInt64

// HasSeries reports whether events are put in order before their windows take
// them. An event of such a job is late as soon as its time is before the watermark.
func (c *Spec) HasSeries() bool { return c.Query.SeriesForMs != 0 }

// SeriesReachMs returns how far before a window the input must be whole for its
// results to be right: 0 without series, and math.MaxInt64 for "from where the job began".
func (c *Spec) SeriesReachMs() int64 {
	if slices.ContainsFunc(c.Event.Values, event.ValueSpec.UsesRunningSum) {
		return math.MaxInt64
	}
	return c.Query.SeriesForMs
}

// seriesFields is in the meaning of every job with series, so a release that has none refuses its state.
const seriesFields = "SERIES_FIELDS"

func (c *Spec) describeSeriesFields(v values) {
	if c.HasSeries() {
		v.set(seriesFields, cmp.Or(c.Event.SeriesFields.String(), "none"))
	}
}

func (c *Spec) describeSeriesFor(v values) {
	switch forMs := c.Query.SeriesForMs; forMs {
	case 0:
	case SeriesForever:
		v.set("SERIES_FOR", FormatDuration(Off))
	default:
		v.set("SERIES_FOR", FormatDuration(time.Duration(forMs)*time.Millisecond))
	}
}

// letSeriesComeOrGo makes today's meaning agree with a stored one where only one of them has series.
func (v values) letSeriesComeOrGo(stored values) {
	switch {
	case stored.get(seriesFields) == "":
		delete(v, Prefix+seriesFields)
	case v.get(seriesFields) == "":
		v.set(seriesFields, stored.get(seriesFields))
	}
}
