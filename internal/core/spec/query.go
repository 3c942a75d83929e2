package spec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Query is what a job makes of its windows' aggregates, and of its events' ids.
type Query struct {
	// Sizes lists the sizes of window, smallest first, if there are several. Spec.Windows has the first.
	Sizes []Size
	// DedupForMs is how far the watermark moves before an id is forgotten.
	DedupForMs int64
	// SeriesForMs is the longest gap within a series, or SeriesForever. It is 0 in a job without series.
	SeriesForMs int64
	// SeriesAreKept is set if only removed aggregates have series. Events are then late by the usual rule.
	SeriesAreKept bool
	// EmptyWindowsMs is for how long a key's empty windows are written, or 0.
	EmptyWindowsMs int64

	// Columns are the items of AGGREGATES, in the order of Output.Names.
	Columns []Column
	// Having may be nil.
	Having *expr.Expr
	Top    Top
	// Sources says what each leaf of those expressions stands for.
	Sources map[*expr.Expr]Source
	// Deciding lists those of Windows.Aggregates on which Having or Top depends.
	Deciding []int
	// Estimated lists those that were written count(distinct x), which is exact in SQL and an estimate here.
	Estimated []int

	// Kept lists those of Windows.Aggregates that a deploy has removed, and that are kept up unseen.
	Kept []int
	// Parser has read the settings' expressions, and reads those of kept aggregates again.
	Parser expr.Parser
}

// Size is a size of window.
type Size struct {
	// Name is the size as it was listed among several, or else empty.
	Name string
	windows.Length
}

// Column is a computed column, or else one of Windows.Aggregates.
type Column struct {
	Computed  *expr.Expr
	Aggregate int
}

// An Order is one of the columns that TOP goes by.
type Order struct {
	By        *expr.Expr
	Ascending bool
}

// Top keeps the N best keys of each window. An N of 0 keeps all.
type Top struct {
	N int
	Order
	// Then lists the orders that decide among equals, in turn.
	Then     []Order
	WithTies bool
	// Per lists the places of the key fields that make a group.
	Per []int
}

// Orders lists all the columns that decide, the first first. Without TOP there is none.
func (t Top) Orders() []Order {
	if t.By == nil {
		return nil
	}
	return append([]Order{t.Order}, t.Then...)
}

// A Source is something of a result that an expression can name.
type Source struct {
	Kind SourceKind
	// Index is a place among Windows.Aggregates, Query.Columns or the key's fields.
	Index int
	// Divisor is set for an aggregate that is a quotient. DivisorMs is then the
	// unit of time, or HeldIndex the place of the aggregate that has the time held.
	Divisor   expr.Divisor
	DivisorMs int64
	HeldIndex int
}

// SourceKind says where in a result a Source is.
type SourceKind uint8

// The kinds of source. The last three are of the result's window.
const (
	FromAggregate SourceKind = iota
	FromComputed
	FromKey
	FromStart
	FromEnd
	FromSize
)

// Sizes returns the one or several sizes of window, smallest first.
func (c *Spec) Sizes() []Size {
	if len(c.Query.Sizes) == 0 {
		return []Size{{Length: c.Windows.Size}}
	}
	return c.Query.Sizes
}

// AggregateName returns the name of the column that shows one of Windows.Aggregates,
// or else its definition.
func (c *Spec) AggregateName(i int) string {
	if column := slices.Index(c.Query.Columns, Column{Aggregate: i}); column >= 0 {
		return c.Output.Names[column]
	}
	return c.Columns[i]
}

// describeQuery adds the settings that make results of windows.
func (c *Spec) describeQuery(v values) {
	q := c.Query
	columns := make([]string, len(q.Columns))
	for i, column := range q.Columns {
		if column.Computed != nil {
			columns[i] = column.Computed.Definition() + " as " + c.Output.Names[i]
		} else {
			columns[i] = c.Columns[column.Aggregate] + " as " + c.Output.Names[i]
		}
	}
	v.set("AGGREGATES", strings.Join(columns, ", "))
	v.set("OUTPUT_TIMESTAMP", "end")
	for i, a := range c.Windows.Aggregates {
		if a.Kind == aggregate.Earliest || a.Kind == aggregate.Latest {
			v.set("OUTPUT_TIMESTAMP", c.Columns[i])
		}
	}
	if q.Having != nil {
		v.set("HAVING", q.Having)
	}
	if top := q.Top; top.N > 0 {
		var per []string
		for _, i := range top.Per {
			per = append(per, c.Output.KeyFields[i])
		}
		var orders []string
		for _, order := range top.Orders() {
			orders = append(orders, order.By.String()+pick(order.Ascending, " asc", ""))
		}
		v.set("TOP", fmt.Sprint(top.N, " by ", strings.Join(orders, ", "), pick(top.WithTies, " with ties", ""),
			pick(per != nil, " per ", ""), strings.Join(per, ",")))
	}
	if q.EmptyWindowsMs > 0 {
		v.set("EMPTY_WINDOWS", FormatDuration(time.Duration(q.EmptyWindowsMs)*time.Millisecond))
	}
	if len(c.Event.DedupBy) > 0 {
		v.set("DEDUP_BY", c.Event.DedupBy)
		v.set("DEDUP_FOR", FormatDuration(time.Duration(q.DedupForMs)*time.Millisecond))
	}
}

// TakesLateness reports whether ALLOWED_LATENESS may be set beside the other settings.
func (c *Spec) TakesLateness() bool {
	return c.Query.Top.N == 0 && !c.PublishWatermarks && !c.HasSeries()
}
