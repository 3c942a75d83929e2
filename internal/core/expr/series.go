package expr

import "slices"

// This file tells package series which parts of an expression need earlier events.

// SeriesFunction is a function whose value depends on the earlier events of a series.
type SeriesFunction uint8

// The series functions. Any other expression is NoSeriesFunction.
const (
	NoSeriesFunction SeriesFunction = iota
	Previous
	RunningSum
)

// SeriesCall returns which series function e is a call of, and its argument.
func (e *Expr) SeriesCall() (f SeriesFunction, argument *Expr) {
	switch e.function {
	case previousFunction:
		return Previous, e.args[0]
	case runningSumFunction:
		return RunningSum, e.args[0]
	default:
		return NoSeriesFunction, nil
	}
}

func (e *Expr) isSeriesCall() bool {
	return e.function == previousFunction || e.function == runningSumFunction
}

// UsesSeries reports whether e, which may be nil, needs earlier events.
func (e *Expr) UsesSeries() bool { return e.has((*Expr).isSeriesCall) }

// UsesRunningSum reports whether e, which may be nil, depends on every earlier event of a series.
func (e *Expr) UsesRunningSum() bool {
	return e.has(func(part *Expr) bool { return part.function == runningSumFunction })
}

// OwnParts returns the largest parts of e that an event can compute alone,
// but not its literals. Those parts and the series give the value of e.
func (e *Expr) OwnParts() (parts []*Expr) {
	switch {
	case e == nil || e.op == opLiteral:
		return nil
	case !e.UsesSeries():
		return []*Expr{e}
	}
	for _, arg := range e.args {
		parts = append(parts, arg.OwnParts()...)
	}
	return parts
}

// MadeOf reports whether e reads nothing of an event but some of the items.
func (e *Expr) MadeOf(items List) bool {
	isItem := func(item *Expr) bool {
		return item.spell() == e.spell() || item.op == opWhole && item.args[0].spell() == e.spell()
	}
	switch {
	case e.op == opLiteral || slices.ContainsFunc(items, isItem):
		return true
	case e.isLeaf() || e.isSeriesCall():
		return false
	default:
		return !slices.ContainsFunc(e.args, func(arg *Expr) bool { return !arg.MadeOf(items) })
	}
}

// A Summand is what a series gives to an aggregate that is a sum of it.
type Summand uint8

const (
	// NoSummand is for an aggregate that takes its argument as it is.
	NoSummand Summand = iota
	// Growth is how much a counter has grown since the event before.
	Growth
	// Area is a gauge's value times the milliseconds for which it has held.
	Area
	// TimeHeld is those milliseconds.
	TimeHeld
)

var summands = map[string]Summand{"increase": Growth, "rate": Growth, "integral": Area, "time_avg": Area, "time_held": TimeHeld}

// Holds reports whether the summand grows between events.
func (s Summand) Holds() bool { return s == Area || s == TimeHeld }

// A Divisor is what the sum behind an aggregate is divided by, once for each result.
type Divisor uint8

// The divisors.
const (
	NoDivisor Divisor = iota
	WindowSeconds
	UnitOfTime
	TimeHeldMs
)

// smallestUnit is that of the area which state holds, so that the unit of a result may change.
const smallestUnit = "1ms"

// Quotient returns the sum that state holds for an aggregate, and what a result divides it by.
func (a *Aggregate) Quotient() (sum *Aggregate, by Divisor) {
	switch {
	case a.function == "rate":
		return a.renamed("increase", ""), WindowSeconds
	case a.function == "time_avg":
		return a.renamed("integral", smallestUnit), TimeHeldMs
	case a.function == "integral" && a.Unit != smallestUnit:
		return a.renamed("integral", smallestUnit), UnitOfTime
	default:
		return a, NoDivisor
	}
}

// TimeHeld returns the aggregate that time_avg divides by.
func (a *Aggregate) TimeHeld() *Aggregate { return a.renamed("time_held", "") }

func (a *Aggregate) renamed(function, unit string) *Aggregate {
	other := *a
	other.function = function
	other.Series = summands[function]
	other.Unit = unit
	return &other
}

// Function is the aggregate's name without its arguments.
func (a *Aggregate) Function() string { return a.function }
