package series

import (
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

var zero = aggregate.Decimal(0, 0)

// run fills in the values of the event at hand, and brings the memories of its series up to date.
func (p *program) run() {
	if len(p.calls) > 0 {
		p.runCalls()
	}
	for _, c := range p.columns {
		c.latest = p.valueOf(c)
		switch c.Series {
		case expr.NoSummand:
			p.values[c.at] = c.latest
		case expr.Growth:
			p.values[c.at] = p.growth(c)
		case expr.Area, expr.TimeHeld:
			if c.latest == aggregate.Unknown {
				p.values[c.at] = aggregate.Unknown
			}
		}
	}
	// Columns may share a memory, so none changes before all have read it.
	for _, c := range p.columns {
		// What follows from an unknown running sum stays unknown. Any other value is known again at the next event.
		lost := c.latest == aggregate.Unknown && c.UsesRunningSum()
		if c.Series != expr.NoSummand && (c.latest.IsNumber() || lost) {
			p.memories[c.memory] = c.latest
		}
	}
	if p.compiler.Fault != nil {
		p.noteFault()
	}
}

func (p *program) runCalls() {
	p.arena.Bytes = p.arena.Bytes[:0]
	for _, own := range p.parts {
		p.load(&own.slot, p.inputs[own.input])
	}
	for _, c := range p.calls {
		memory := &p.memories[c.memory]
		if c.function == expr.RunningSum {
			*memory = p.summed(c, *memory)
			p.load(&c.slot, *memory)
			continue
		}
		p.load(&c.slot, *memory)
		if !c.argument.unknown() {
			if v := c.argument.value(); v.Present() && p.fits(&c.argument, v) {
				*memory = expr.Carry(v, &p.arena)
			}
		} else if c.argument.UsesRunningSum() {
			*memory = aggregate.Unknown
		}
	}
}

func (p *program) load(s *slot, v aggregate.Value) {
	s.unknown = v == aggregate.Unknown
	expr.Restore(&s.Value, v, &p.arena)
}

// summed returns a running sum with the event at hand.
func (p *program) summed(c *call, sum aggregate.Value) aggregate.Value {
	switch term := p.evaluate(&c.argument, aggregate.WantNumber); {
	case c.blind || term == aggregate.Unknown:
		return aggregate.Unknown
	case term.IsNull():
		return sum
	case sum == aggregate.Value{}:
		return term
	default:
		return expr.Plus(sum, term)
	}
}

// valueOf returns a column's argument, if the event passes its condition. It also fills in its rank.
func (p *program) valueOf(c *column) aggregate.Value {
	if c.input >= 0 {
		return p.inputs[c.input]
	}
	if c.where.Expr != nil {
		if c.where.unknown() {
			return aggregate.Unknown
		}
		if !c.where.value().Is("true") {
			return aggregate.Value{}
		}
	}
	if c.rank.Expr != nil {
		p.values[c.rankAt] = p.evaluate(&c.rank, aggregate.WantNumber)
	}
	if c.field.Expr == nil {
		return aggregate.Present
	}
	return p.evaluate(&c.field, c.Want)
}

// evaluate gives a value as an aggregate wants it, and null for a wrong type.
func (p *program) evaluate(f *formula, want aggregate.Want) aggregate.Value {
	if f.unknown() {
		return aggregate.Unknown
	}
	switch v := f.value(); {
	case !v.Present() || want == aggregate.WantNumber && v.Blank():
	case want == aggregate.WantNumber || want == aggregate.WantAny && v.Kind == field.Number:
		n, ok := v.Number()
		if !ok {
			p.blame(f, expr.NotANumber(v))
		}
		return n
	case want != aggregate.WantAny:
		return aggregate.Present
	case !p.fits(f, v):
	case v.Kind == field.Text:
		return aggregate.Text(v.Text)
	default:
		return aggregate.JSON(v.Text)
	}
	return aggregate.Value{}
}

// fits reports whether a value is short enough to keep.
func (p *program) fits(f *formula, v *field.Value) bool {
	if v.Binary || len(v.Text) <= event.MaxTextBytes {
		return true
	}
	p.blame(f, fmt.Sprintf("is longer than the limit of %d KiB", event.MaxTextBytes>>10))
	return false
}

func (p *program) blame(f *formula, cause string) {
	if p.compiler.Fault == nil {
		p.compiler.Fault = field.Invalidf(field.ReasonValue, "%s %s", f.Subject(), cause)
	}
}

func (p *program) noteFault() {
	p.Faults++
	if !p.warnedOfFault {
		p.warnedOfFault = true
		p.warnings = append(p.warnings, fmt.Sprintf("an expression over an event and the earlier ones of its series cannot be evaluated: %s. "+
			"It gives null; further such events are counted, not logged", p.compiler.Fault.Summary))
	}
	p.compiler.Fault = nil
}

// growth returns how much a counter has grown with the event at hand.
func (p *program) growth(c *column) aggregate.Value {
	before := p.memories[c.memory]
	if !c.latest.IsNumber() {
		return c.latest
	}
	fell := before.IsNumber() && c.latest.Compare(before) < 0
	if c.resets.count(fell) {
		p.warnOfResets(c)
	}
	switch {
	case before == aggregate.Value{}:
		return zero
	case fell:
		return c.latest
	default:
		return expr.Minus(c.latest, before)
	}
}

// areas sets the values of the gauges to what their memories give over some time. It reports whether any has a value.
func (p *program) areas(values, memories []aggregate.Value, heldMs int64) (held bool) {
	duration := aggregate.Decimal(heldMs, 0)
	for _, c := range p.columns {
		if !c.Series.Holds() || memories[c.memory] == (aggregate.Value{}) {
			continue
		}
		held = true
		if level := memories[c.memory]; c.Series == expr.TimeHeld && level.IsNumber() {
			values[c.at] = duration
		} else {
			values[c.at] = expr.Times(level, duration)
		}
	}
	return held
}

// holds reports whether some gauge has a value.
func (p *program) holds(memories []aggregate.Value) bool {
	for _, c := range p.columns {
		if c.Series.Holds() && memories[c.memory] != (aggregate.Value{}) {
			return true
		}
	}
	return false
}

// resets counts how often a counter has fallen of late.
type resets struct {
	events, falls int64
	warned        bool
}

// resetSample is how many events are judged together.
const resetSample = 1000

// count takes one event, and reports whether resets have just proved too frequent.
func (r *resets) count(fell bool) bool {
	if r.events == resetSample {
		r.events, r.falls = 0, 0
	}
	r.events++
	if fell {
		r.falls++
	}
	// Among fewer events, chance alone may give a tenth, so those need a margin.
	excess := r.falls - r.events/10
	clearly := fell && excess > 0 && excess*excess > 4*r.events
	return (clearly || r.events == resetSample) && r.tooMany()
}

func (r *resets) tooMany() bool { return !r.warned && r.falls > 1 && 10*r.falls > r.events }

func (p *program) warnOfResets(c *column) {
	c.resets.warned = true
	if c.Kept {
		return
	}
	p.warnings = append(p.warnings, fmt.Sprintf("the counter of %s fell at %d of its last %d events, and each fall counts as a reset, which adds the whole value. "+
		"That is what several counters look like when they are taken for one; add the fields that tell them apart, such as the instance, to %sSERIES_FIELDS. "+
		"A counter that is multiplied by a price also falls when the price does; docs/series.md shows how to bill one",
		c.definition, c.resets.falls, c.resets.events, spec.Prefix))
}

// Conclude judges the events so far, few as they may be, since no more will come.
func (p *program) Conclude() {
	for _, c := range p.columns {
		if c.resets.tooMany() {
			p.warnOfResets(c)
		}
	}
}
