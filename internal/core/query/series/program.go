package series

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A program gives the aggregates their values from one event and from what its series remembers.
type program struct {
	// carried lists the places in an event's values of those that wait with it. The first is the id of its series.
	carried []int
	// inputPrints and memoryPrints identify inputs and memories in state, so that they outlast a change of the aggregates.
	inputPrints, memoryPrints []uint64

	// inputs are the carried values of the event at hand, memories are those of
	// its series, and values are what its windows get.
	inputs, memories, values []aggregate.Value

	parts []*part
	// calls come after those that they contain.
	calls   []*call
	columns []*column
	// ordered lists the places among values that the columns fill, and allOrdered is set if there is no other.
	ordered    []int
	allOrdered bool
	hasGauges  bool

	compiler expr.Compiler
	arena    field.Arena
	// reads gathers the slots of the expression that is being compiled.
	reads []*slot
	// arriving and packed are working memory.
	arriving []aggregate.Value
	packed   []byte

	// Faults counts the events in which a value had a wrong type. It is the caller's to reset.
	Faults        int64
	warnedOfFault bool
	warnings      []string
}

// A slot is where an expression finds a value that it does not compute.
type slot struct {
	field.Value
	// unknown is set if the value was never worked out, as for an event that was read under other settings.
	unknown bool
}

// A part is a piece of an expression that the event computed when it was read.
type part struct {
	slot
	definition string
	input      int
}

// A call is previous(x) or running_sum(x).
type call struct {
	slot
	definition string
	function   expr.SeriesFunction
	argument   formula
	memory     int
	// blind is set for a running_sum that began after the job did, and so does not know its start.
	blind bool
}

// A formula is a compiled expression. The zero one is an aggregate's missing argument or condition.
type formula struct {
	*expr.Expr
	value func() *field.Value
	reads []*slot
}

func (f *formula) unknown() bool {
	return slices.ContainsFunc(f.reads, func(s *slot) bool { return s.unknown })
}

// A column is an aggregate that needs order.
type column struct {
	event.ValueSpec
	definition string
	// at and rankAt are the places of its value and its rank.
	at, rankAt int
	// input is the place of its value among the inputs, if the event could compute that alone, or else -1.
	input              int
	field, rank, where formula
	// memory is the place of the last value of a counter or a gauge.
	memory int
	// latest is its argument for the event at hand.
	latest aggregate.Value
	resets resets
}

func compile(job *spec.Spec) (*program, error) {
	o := &job.Event
	p := new(program)
	p.compiler = expr.Compiler{Given: p.given, Arena: &p.arena, Zone: o.Zone, InputZone: o.InputZone, TimeFormat: o.TimeFormat}
	p.compiler.Warn = func(sentence string) { p.warnings = append(p.warnings, "in "+spec.Prefix+"AGGREGATES, "+sentence) }

	width := len(o.Values)
	for at, value := range o.Values {
		c := &column{ValueSpec: value, definition: job.Columns[at], at: at, rankAt: width, input: -1}
		if value.Rank != nil {
			width++
		}
		if value.UsesSeries() {
			p.columns = append(p.columns, c)
		}
	}
	p.carry(width, "series")
	for i, own := range o.SeriesParts() {
		p.parts = append(p.parts, &part{definition: own.Definition(), input: p.carry(width+1+i, "part "+own.Definition())})
	}
	for _, c := range p.columns {
		if err := p.compileColumn(c); err != nil {
			return nil, err
		}
	}
	p.allOrdered = len(p.ordered) == width
	p.inputs = make([]aggregate.Value, len(p.carried))
	p.memories = make([]aggregate.Value, len(p.memoryPrints))
	p.values = make([]aggregate.Value, width)
	return p, nil
}

// carry has one of an event's values wait with it, and returns its place among the inputs.
func (p *program) carry(at int, definition string) int {
	fingerprint := xxhash.Sum64String(definition)
	if i := slices.Index(p.inputPrints, fingerprint); i >= 0 {
		return i
	}
	p.carried = append(p.carried, at)
	p.inputPrints = append(p.inputPrints, fingerprint)
	return len(p.carried) - 1
}

// remember returns the place of a memory. Those with one definition are one.
func (p *program) remember(definition string) int {
	fingerprint := xxhash.Sum64String(definition)
	if !slices.Contains(p.memoryPrints, fingerprint) {
		p.memoryPrints = append(p.memoryPrints, fingerprint)
	}
	return slices.Index(p.memoryPrints, fingerprint)
}

func (p *program) compileColumn(c *column) (err error) {
	p.ordered = append(p.ordered, c.at)
	if c.Rank != nil {
		p.ordered = append(p.ordered, c.rankAt)
	}
	// Counters and gauges of one field share the value that they go by.
	number := c.SeriesNumber()
	if c.Series != expr.NoSummand {
		c.memory = p.remember(number)
		p.hasGauges = p.hasGauges || c.Series.Holds()
	}
	if !c.CallsSeries() {
		c.input = p.carry(c.at, number)
		return nil
	}
	if c.field, err = p.formula(c.Field); err != nil {
		return err
	}
	if c.rank, err = p.formula(c.Rank); err != nil {
		return err
	}
	c.where, err = p.formula(c.Where)
	return err
}

func (p *program) formula(e *expr.Expr) (f formula, err error) {
	if e == nil {
		return f, nil
	}
	outer := p.reads
	p.reads = nil
	f.Expr = e
	f.value, err = p.compiler.Value(e, field.ReasonValue)
	f.reads, p.reads = p.reads, outer
	return f, err
}

// given tells the compiler where the event's own parts, and the results of calls, will be.
func (p *program) given(e *expr.Expr) *field.Value {
	var s *slot
	switch function, _ := e.SeriesCall(); {
	case function != expr.NoSeriesFunction:
		s = &p.call(e).slot
	case e.UsesSeries():
		return nil
	default:
		s = &p.parts[slices.IndexFunc(p.parts, func(own *part) bool { return own.definition == e.Definition() })].slot
	}
	p.reads = append(p.reads, s)
	return &s.Value
}

func (p *program) call(e *expr.Expr) *call {
	if i := slices.IndexFunc(p.calls, func(c *call) bool { return c.definition == e.Definition() }); i >= 0 {
		return p.calls[i]
	}
	function, argument := e.SeriesCall()
	c := &call{definition: e.Definition(), function: function, memory: p.remember(e.Definition())}
	c.argument, _ = p.formula(argument) // Only resolving a field can fail, and all are given.
	p.calls = append(p.calls, c)
	return c
}

// unordered returns an arriving event's values, with another in the place of each that needs order.
func (p *program) unordered(values []aggregate.Value, instead aggregate.Value) []aggregate.Value {
	p.arriving = append(p.arriving[:0], values[:len(p.values)]...)
	for _, at := range p.ordered {
		p.arriving[at] = instead
	}
	return p.arriving
}

// recall unpacks the memories of a series. A new series has none.
func (p *program) recall(packed []byte) {
	for i := range p.memories {
		p.memories[i] = aggregate.Value{}
		if len(packed) > 0 {
			p.memories[i], packed, _ = aggregate.ReadValue(packed)
		}
	}
}

func (p *program) packMemories() []byte {
	p.packed = appendValues(p.packed[:0], p.memories)
	return p.packed
}

func appendValues(b []byte, values []aggregate.Value) []byte {
	for _, v := range values {
		b = aggregate.AppendValue(b, v)
	}
	return b
}

// Warnings returns those that are new since the last call.
func (p *program) Warnings() (warnings []string) {
	warnings, p.warnings = p.warnings, nil
	return warnings
}
