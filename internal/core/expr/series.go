package expr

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
