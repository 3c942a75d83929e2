package event

import (
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// In a job with series, Event.Values goes on after the aggregates' values and
// ranks: with the id of the event's series, and then with Options.SeriesParts.
//
// A value whose expression uses previous or running_sum is only a stand-in, which
// was computed as if the event were the first of its series. That finds every
// wrong type that needs no earlier event to show.

// UsesSeries reports whether the aggregate needs the events of a series in order.
func (s ValueSpec) UsesSeries() bool {
	return !s.Unknown && (s.Series != expr.NoSummand || s.CallsSeries())
}

// CallsSeries reports whether one of the aggregate's expressions uses previous or running_sum.
func (s ValueSpec) CallsSeries() bool {
	return s.Field.UsesSeries() || s.Rank.UsesSeries() || s.Where.UsesSeries()
}

// SeriesNumber spells the number that a counter or a gauge goes by, which several aggregates may share.
func (s ValueSpec) SeriesNumber() string {
	return "number " + s.Field.String() + " where " + s.Where.String()
}

// UsesRunningSum reports whether one of them uses running_sum.
func (s ValueSpec) UsesRunningSum() bool {
	return s.Field.UsesRunningSum() || s.Rank.UsesRunningSum() || s.Where.UsesRunningSum()
}

// A SeriesPart is a part of an aggregate's expression that an event computes alone, for use once it is in order.
type SeriesPart struct {
	*expr.Expr
	// kept is set if only kept aggregates need it.
	kept bool
}

// SeriesParts lists those parts, each definition once.
func (o *Options) SeriesParts() (parts []SeriesPart) {
	for _, s := range o.Values {
		if s.Unknown || !s.CallsSeries() {
			continue
		}
		for _, e := range slices.Concat(s.Field.OwnParts(), s.Rank.OwnParts(), s.Where.OwnParts()) {
			known := slices.ContainsFunc(parts, func(p SeriesPart) bool { return p.Definition() == e.Definition() })
			if !known {
				parts = append(parts, SeriesPart{e, s.Kept})
			}
		}
	}
	return parts
}

// A seriesReader gives the values that follow the aggregates' own.
type seriesReader struct {
	id    keyReader
	parts []partReader
	// kept is set if only kept aggregates have series. An id that cannot be read is then unknown, and its event valid.
	kept bool
}

type partReader struct {
	*operand
	kept bool
}

// seriesReader returns nil for a job without series.
func (b *binder) seriesReader(o *Options) *seriesReader {
	if !slices.ContainsFunc(o.Values, ValueSpec.UsesSeries) {
		return nil
	}
	b.kept = !slices.ContainsFunc(o.Values, func(s ValueSpec) bool { return s.UsesSeries() && !s.Kept })
	r := &seriesReader{id: b.keyReader(o.SeriesFields, inSeriesFields), kept: b.kept}
	// The aggregates' own readers have named these fields, and warn of them.
	b.kept = true
	for _, part := range o.SeriesParts() {
		r.parts = append(r.parts, partReader{b.lasting(part.Expr, inAggregates), part.kept})
	}
	b.kept = false
	return r
}

func (r *seriesReader) width() int {
	if r == nil {
		return 0
	}
	return 1 + len(r.parts)
}

func (d *Decoder) readSeries(into []aggregate.Value) *Invalid {
	id, _, bad := d.readKey(d.series.id)
	into[0] = aggregate.Text(id)
	if bad != nil {
		if !d.series.kept {
			return bad
		}
		into[0] = aggregate.Unknown
	}
	for i, part := range d.series.parts {
		v := *part.get()
		if fault := d.compiler.Fault; fault != nil {
			// It may lie in a branch that is not taken.
			d.compiler.Fault = nil
			v.Set(field.Fault, []byte("cannot be computed: "+fault.Summary))
		}
		if !v.Present() || v.Binary {
			into[1+i] = expr.Carry(&v, &d.arena)
			continue
		}
		if len(v.Text) > MaxTextBytes && !part.kept {
			return part.tooLong()
		}
		into[1+i] = aggregate.Unknown
		if len(v.Text) <= MaxTextBytes {
			v.Text = d.own(v.Text)
			into[1+i] = expr.Carry(&v, &d.arena)
		}
	}
	return nil
}
