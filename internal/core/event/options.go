package event

import (
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Options say how to read records. The zero value reads JSON, timed by the
// Kafka timestamp, with no key.
type Options struct {
	format.Options
	// Decode, if a Go program sets it, takes the place of the format. What it
	// returns is read as encoding/json would write it, and nil is a tombstone.
	// It may run on several goroutines at once, and more than once for a record.
	Decode func(value []byte) (any, error)

	Unnest  Steps
	Lookups []Lookup

	// TimeField is best read by ParseTimeField.
	TimeField  *expr.Expr
	TimeFormat times.Format
	// Zone is for times that name no zone, unless InputZone is set. Nil is UTC.
	Zone, InputZone *time.Location
	// WatermarkField holds punctuation. It and Filter may be nil.
	WatermarkField *expr.Expr
	Filter         *expr.Expr
	// Upstream reads the watermark records that another tidemark publishes.
	Upstream bool

	// KeyFields is empty when all events share the null key.
	KeyFields expr.List
	DedupBy   expr.List
	// SeriesFields tell the series of one key apart. They are empty in a job without series.
	SeriesFields expr.List
	// Values has one entry for each aggregate that takes a value, in their order.
	Values []ValueSpec
}

// The fields that settings have by default, and the time of reading.
var (
	KafkaTimestamp = expr.Of(field.Name{Source: field.Timestamp})
	KafkaKey       = expr.Of(field.Name{Source: field.Key})
	Clock          = expr.Of(field.Name{Source: field.Clock})
)

// ParseTimeField reads TIME_FIELD. It gives Clock and KafkaTimestamp themselves, so that == finds them.
func ParseTimeField(p expr.Parser, text string) (*expr.Expr, error) {
	if strings.EqualFold(strings.TrimSpace(text), Clock.String()) {
		return Clock, nil
	}
	e, err := p.Value(text)
	if err == nil && e.IsField() && e.Field == KafkaTimestamp.Field {
		return KafkaTimestamp, nil
	}
	return e, err
}

// ValueSpec says what one aggregate takes from an event. The zero value is a plain count's.
type ValueSpec struct {
	Field *expr.Expr
	Want  aggregate.Want
	// Rank is the number that max_by and min_by go by.
	Rank  *expr.Expr
	Where *expr.Expr
	// Series is what the aggregate sums of its Field's series, if not the Field itself.
	Series expr.Summand
	// Kept is set for an aggregate that a deploy has removed. It makes no event invalid,
	// and gives no warning: where it cannot be computed, its value is aggregate.Unknown.
	Kept bool
	// Unknown is set for a kept one that can be computed for no event.
	Unknown bool
}

// ValueOf returns what an aggregate takes.
func ValueOf(a *expr.Aggregate) ValueSpec {
	v := ValueSpec{Want: a.Spec.Kind.Want(), Where: a.Where, Series: a.Series}
	if len(a.Args) > 0 {
		v.Field = a.Args[0]
	}
	if len(a.Args) > 1 {
		v.Rank = a.Args[1]
	}
	return v
}
