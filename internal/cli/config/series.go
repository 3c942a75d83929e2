package config

import (
	"slices"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
)

const seriesFunctions = "previous, running_sum, increase, rate, integral or time_avg"

// loadSeries comes once every aggregate is known, also those that only HAVING or TOP names.
func (l *loader) loadSeries(c *Config, b binder) {
	o := &c.Event
	var fields expr.List
	if l.SeriesFields != "" && !strings.EqualFold(l.SeriesFields, "none") {
		fields = l.keyItems("SERIES_FIELDS", l.SeriesFields, l.parser.Named)
	}
	l.refuseSeriesCalls(o, fields)
	if !slices.ContainsFunc(o.Values, event.ValueSpec.UsesSeries) {
		if l.sound("AGGREGATES", "HAVING", "TOP") {
			l.ignore("AGGREGATES that use none of "+seriesFunctions, "SERIES_FIELDS", "SERIES_FOR")
		}
		return
	}
	o.SeriesFields = fields
	c.Query.SeriesForMs = l.seriesForMs()
	if c.Windows.LatenessMs > 0 {
		l.refuse("ALLOWED_LATENESS", "cannot go with %s, since a late event would change what every later one of its series gave; "+
			"raise %sMAX_OUT_OF_ORDERNESS instead", seriesFunctions, Prefix)
	}
	l.checkSeriesAggregates(c)
	if slices.ContainsFunc(o.Values, func(v event.ValueSpec) bool { return v.Series.Holds() }) {
		b.findOrAdd(expr.Count()) // It tells a window with events from one in which a value only holds.
	}
}

func (l *loader) seriesForMs() int64 {
	gap := time.Duration(l.SeriesFor)
	switch {
	case !l.isSet("SERIES_FOR"):
		l.refuse("SERIES_FOR", "must be set in a job that uses %s. Give the longest gap after which a series still goes on, "+
			"such as 15m for a counter that is scraped each minute, or off for a value that holds until it is changed", seriesFunctions)
	case gap == 0:
		l.refuse("SERIES_FOR", "cannot be 0, since each event would begin a series of its own; give a duration such as 15m, or off for no limit")
	case gap != spec.Off:
		return gap.Milliseconds()
	}
	return spec.SeriesForever
}

// refuseSeriesCalls is for the settings that are read before events are in order.
func (l *loader) refuseSeriesCalls(o *event.Options, seriesFields expr.List) {
	refuse := func(name string, items ...*expr.Expr) {
		if slices.ContainsFunc(items, (*expr.Expr).UsesSeries) {
			l.refuse(name, "is read before events are put in order, so it cannot use previous or running_sum; "+
				"use them in an aggregate's argument or its where, as in count where state != previous(state)")
		}
	}
	refuse("TIME_FIELD", o.TimeField)
	refuse("WATERMARK_FIELD", o.WatermarkField)
	refuse("FILTER", o.Filter)
	refuse("KEY_FIELDS", o.KeyFields...)
	refuse("DEDUP_BY", o.DedupBy...)
	refuse("SERIES_FIELDS", seriesFields...)
	for _, step := range o.Unnest {
		refuse("UNNEST", step.Array)
	}
	for _, lookup := range o.Lookups {
		refuse("LOOKUP", lookup.On)
	}
}

func (l *loader) checkSeriesAggregates(c *Config) {
	o := &c.Event
	needsFixedWindows := false
	for _, source := range c.Query.Sources {
		needsFixedWindows = needsFixedWindows || source.Divisor != expr.NoDivisor
	}
	for _, v := range o.Values {
		if !v.Series.Holds() {
			continue
		}
		needsFixedWindows = true
		if v.Where != nil && l.sound("KEY_FIELDS", "SERIES_FIELDS") && !v.Where.MadeOf(slices.Concat(o.KeyFields, o.SeriesFields)) {
			l.refuse("AGGREGATES", "on integral and time_avg, where may name only key and series fields, or a value would go on holding "+
				"after the event that ends it. In place of the field f and the condition c, write if(c, f, 0), here if(%s, %s, 0)", v.Where, v.Field)
		}
	}
	if needsFixedWindows && c.Windows.Kind == windows.Session {
		l.refuse("WINDOW", "rate, integral and time_avg need windows with fixed edges, and a session's edges move with its events; "+
			"use tumbling, sliding or cumulative windows, or take increase over sessions")
	}
}
