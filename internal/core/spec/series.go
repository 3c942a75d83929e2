package spec

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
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

// KeepingSeries returns a job without series of its own that goes on with those
// of an earlier one, for the sake of removed aggregates. stored is that one's Job, or KeptSeries.
func (c *Spec) KeepingSeries(stored map[string]string) (*Spec, error) {
	job := *c
	job.Query.SeriesAreKept = true
	job.Query.SeriesForMs = SeriesForever
	if gap := values(stored).get("SERIES_FOR"); gap != FormatDuration(Off) {
		d, err := ParseDuration(gap)
		if err != nil {
			return nil, fmt.Errorf("its SERIES_FOR cannot be read (%w)", err)
		}
		job.Query.SeriesForMs = d.Milliseconds()
	}
	list := values(stored).get(seriesFields)
	if list == "none" {
		return &job, nil
	}
	for _, item := range expr.SplitList(list) {
		e, err := c.Query.Parser.Named(item)
		if err != nil {
			return nil, fmt.Errorf("its SERIES_FIELDS cannot be read (%w)", err)
		}
		job.Event.SeriesFields = append(job.Event.SeriesFields, e)
	}
	if job.Event.SeriesFields.String() != list {
		return nil, fmt.Errorf("its SERIES_FIELDS are read as %s", job.Event.SeriesFields)
	}
	return &job, nil
}

// KeptSeries returns the settings that KeepingSeries was given, or nil for any other job.
func (c *Spec) KeptSeries() map[string]string {
	if !c.Query.SeriesAreKept {
		return nil
	}
	v := values{}
	c.describeSeriesFields(v)
	c.describeSeriesFor(v)
	return v
}
