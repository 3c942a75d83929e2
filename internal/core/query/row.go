package query

import (
	"fmt"
	"math"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A row evaluates the job's expressions over one result at a time: its computed
// columns, HAVING, and what TOP orders by. It is also that result's output.Columns.
type row struct {
	columns []spec.Column
	result  *windows.Result
	plain   bool // there is no expression

	// Only what an expression names is copied out of a result.
	inputs   []input
	computed []computed // by column; zero for an aggregate
	having   func() bool
	// orders gives the columns of TOP, and scores has their latest values.
	orders []func() *field.Value
	scores []aggregate.Value

	compiler expr.Compiler
	arena    field.Arena
	scratch  []byte

	// mostBytes is the length past which a result cannot be written, so that the rest of it need not be made.
	mostBytes int
	// estimated lists the aggregates to warn of when they are first no longer exact, and definitions names all.
	estimated   []int
	definitions []string
	// warnings are for the query to pass on.
	warnings []string
}

type input struct {
	spec.Source
	value *field.Value
}

type computed struct {
	evaluate func() *field.Value
	value    field.Value
}

func newRow(job *spec.Spec) (_ *row, err error) {
	q := &job.Query
	r := &row{columns: q.Columns, computed: make([]computed, len(q.Columns))}
	r.compiler = expr.Compiler{Arena: &r.arena, Zone: job.Event.Zone, InputZone: job.Event.InputZone, Resolve: func(leaf *expr.Expr) (*field.Value, error) {
		return r.slot(q.Sources[leaf]), nil
	}}
	r.compiler.TimeFormat = job.Event.TimeFormat
	r.compiler.Totals = true
	r.mostBytes = math.MaxInt
	r.compiler.Warn = func(sentence string) { r.warnings = append(r.warnings, "in an expression over a result, "+sentence) }
	r.estimated = slices.Clone(q.Estimated)
	r.definitions = job.Columns
	for i, column := range q.Columns {
		if column.Computed != nil {
			if r.computed[i].evaluate, err = r.compiler.Value(column.Computed, field.ReasonValue); err != nil {
				return nil, err
			}
		}
	}
	if q.Having != nil {
		if r.having, err = r.compiler.Test(q.Having, field.ReasonFilter); err != nil {
			return nil, err
		}
	}
	for _, order := range q.Top.Orders() {
		by, err := r.compiler.Value(order.By, field.ReasonValue)
		if err != nil {
			return nil, err
		}
		r.orders = append(r.orders, by)
	}
	r.scores = make([]aggregate.Value, len(r.orders))
	r.plain = r.having == nil && r.orders == nil && !slices.ContainsFunc(q.Columns, func(c spec.Column) bool { return c.Computed != nil })
	return r, err
}

// slot returns where expressions find the value of a source.
func (r *row) slot(source spec.Source) *field.Value {
	if source.Kind == spec.FromComputed {
		return &r.computed[source.Index].value
	}
	for _, in := range r.inputs {
		if in.Source == source {
			return in.value
		}
	}
	r.inputs = append(r.inputs, input{source, new(field.Value)})
	return r.inputs[len(r.inputs)-1].value
}

// load takes a result, which stays valid until the next, and computes its columns.
func (r *row) load(result *windows.Result, size string) {
	r.result = result
	if len(r.estimated) > 0 {
		r.warnOfEstimates()
	}
	if r.plain {
		return
	}
	const largeBytes = 1 << 20
	if cap(r.arena.Bytes) > largeBytes {
		r.arena.Bytes, r.scratch = nil, nil
	}
	r.arena.Bytes = r.arena.Bytes[:0]
	r.compiler.Fault = nil
	for _, in := range r.inputs {
		switch in.Kind {
		case spec.FromAggregate:
			r.loadAggregate(in)
		case spec.FromKey:
			loadKey(in, result.Key)
		case spec.FromStart:
			in.value.SetText(r.arena.Keep(output.AppendTime(r.arena.Bytes, result.StartMs)))
		case spec.FromEnd:
			in.value.SetText(r.arena.Keep(output.AppendTime(r.arena.Bytes, result.EndMs)))
		case spec.FromSize:
			in.value.SetText(r.arena.Keep(append(r.arena.Bytes, size...)))
		}
	}
	for i := range r.computed {
		if c := &r.computed[i]; c.evaluate != nil {
			c.value = *c.evaluate()
		}
	}
}

func (r *row) warnOfEstimates() {
	r.estimated = slices.DeleteFunc(r.estimated, func(i int) bool {
		if !r.result.Table.IsEstimate(r.result.Row, i) {
			return false
		}
		r.warnings = append(r.warnings, fmt.Sprintf("count(distinct …) is %s here, which past %d values is an estimate within 2%%, and a window has had more. "+
			"Write exact_%[1]s for SQL's exact count, which keeps every value in memory", r.definitions[i], aggregate.ExactDistinct))
		return true
	})
}

// takeWarnings returns those that are new since the last call.
func (r *row) takeWarnings() (warnings []string) {
	warnings, r.warnings = r.warnings, nil
	return warnings
}

func (r *row) loadAggregate(in input) {
	var v aggregate.Value
	v, r.scratch = r.result.Table.Result(r.result.Row, in.Index, r.scratch[:0])
	if in.Divisor != expr.NoDivisor && v.IsNumber() {
		v = r.quotient(v, in.Source)
	}
	expr.Restore(in.value, v, &r.arena)
}

// quotient divides the sum behind rate, integral or time_avg.
func (r *row) quotient(sum aggregate.Value, source spec.Source) aggregate.Value {
	divisor := aggregate.Decimal(source.DivisorMs, 0)
	switch source.Divisor {
	case expr.WindowSeconds:
		divisor = aggregate.Decimal(r.result.EndMs-r.result.StartMs, 3)
	case expr.TimeHeldMs:
		divisor, r.scratch = r.result.Table.Result(r.result.Row, source.HeldIndex, r.scratch[:0])
	case expr.NoDivisor, expr.UnitOfTime:
	}
	return expr.Over(sum, divisor)
}

func loadKey(in input, key []byte) {
	i := 0
	for column := range event.KeyColumns(key) {
		i++
		if i > in.Index {
			in.value.Set(field.Text, column.Text)
			if column.Null {
				in.value.Kind = field.Null
			}
			return
		}
	}
}

// passes judges the result by HAVING.
func (r *row) passes() bool { return r.having == nil || r.having() }

// score returns what TOP orders the result by. Each is a number, null, or else text, and is valid until the next call.
func (r *row) score() []aggregate.Value {
	for i, by := range r.orders {
		v := by()
		var isNumber bool
		if r.scores[i], isNumber = r.compiler.Number(v); !isNumber && v.Present() {
			r.scores[i] = aggregate.Text(v.Text)
		}
	}
	return r.scores
}

// fault says why an expression gave null for this result, if a value had the wrong type.
func (r *row) fault() *field.Invalid { return r.compiler.Fault }

// AppendJSON appends one of the result's columns.
func (r *row) AppendJSON(dst []byte, column int) []byte {
	if c := &r.columns[column]; c.Computed == nil {
		return r.result.Table.AppendResultWithin(dst, r.result.Row, c.Aggregate, r.mostBytes)
	}
	if len(dst) > r.mostBytes {
		return append(dst, "null"...)
	}
	return expr.AppendJSON(dst, &r.computed[column].value)
}

// LimitResults says that no result longer than so many bytes will be written.
// The lists of a longer one then end early, since all of them could take as much memory as the state.
func (q *Query) LimitResults(bytes int) { q.row.mostBytes = bytes }
