package expr

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/internal/jsontext"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A Compiler turns expressions into functions over the values that Resolve
// names. It and those functions serve one goroutine.
type Compiler struct {
	// Resolve returns where the value of a leaf will be.
	Resolve func(leaf *Expr) (*field.Value, error)
	// Given, if set, is asked first about each part of an expression. It returns
	// where that part's value will be, or nil to have it computed.
	Given func(part *Expr) *field.Value
	// Warn, if set, hears of a value that a setting probably misreads, once for each
	// place in the setting. The sentence holds nothing of the value.
	Warn func(sentence string)
	// Arena takes the texts that are computed.
	Arena *field.Arena
	// Zone is for times that name no zone, unless InputZone is set. Either may be nil.
	Zone, InputZone *time.Location
	// TimeFormat is tried on a time that is in no known spelling.
	TimeFormat times.Format
	// Totals is set where values are aggregates, among which a sum may be past the range of any other number.
	Totals bool
	Levels Levels

	// Fault is the first value of a wrong type since the caller set it to nil.
	Fault *field.Invalid
	// ComparedUnlike is set when values of kinds that are never equal are tested for equality.
	ComparedUnlike bool

	// While Resolve runs, Optional says that the expression expects the leaf to be absent
	// at times, and Unless is the member that makes the leaf needless, or nil.
	Optional bool
	Unless   *field.Value

	reason string
	err    error
	// leaves lists the values that Resolve has named.
	leaves []*field.Value
}

// Value compiles an expression. A wrong type gives null, and a Fault with that
// reason. What the function returns holds until it is called again.
func (c *Compiler) Value(e *Expr, reason string) (func() *field.Value, error) {
	defer c.begin(reason)()
	f := c.value(e)
	return f, c.err
}

// Test compiles a condition, or asks whether a value is true.
func (c *Compiler) Test(e *Expr, reason string) (func() bool, error) {
	defer c.begin(reason)()
	f := c.test(e)
	return f, c.err
}

// begin lets Resolve compile too, as it must for a selector.
func (c *Compiler) begin(reason string) (end func()) {
	outerReason, outerErr := c.reason, c.err
	c.reason, c.err = reason, nil
	return func() { c.reason, c.err = outerReason, outerErr }
}

// A blame records that a value has a wrong type.
type blame func(v *field.Value, cause string)

func (c *Compiler) blame(e *Expr) blame {
	reason := c.reason
	return func(v *field.Value, cause string) {
		if c.Fault == nil {
			c.Fault = field.Blame(reason, e.Subject(), v, cause)
		}
	}
}

// warner returns a function that gives a warning the first time that it is called.
func (c *Compiler) warner(format string, args ...any) func() {
	warn := c.Warn
	return func() {
		if warn != nil {
			warn(fmt.Sprintf(format, args...))
			warn = nil
		}
	}
}

func (c *Compiler) value(e *Expr) func() *field.Value {
	if v := c.given(e); v != nil {
		return c.unlessFaulty(e, v, "")
	}
	switch {
	case e.op == opLiteral:
		v := e.literal
		return func() *field.Value { return &v }
	case e.isLeaf():
		return c.leaf(e)
	case e.isCondition():
		return asValue(c.test(e))
	default:
		return c.once(func() func() *field.Value { return c.computed(e) })
	}
}

func (c *Compiler) given(e *Expr) *field.Value {
	if c.Given == nil || e.op == opLiteral {
		return nil
	}
	return c.Given(e)
}

func asValue(holds func() bool) func() *field.Value {
	v := new(field.Value)
	return func() *field.Value {
		v.SetBool(holds())
		return v
	}
}

func (c *Compiler) computed(e *Expr) func() *field.Value {
	switch {
	case e.op == opWhole:
		return c.memberFirst(e)
	case e.op == opCase || e.function == ifFunction:
		return c.shortest(c.choice(e))
	case e.op == opCaseOf:
		return c.shortest(c.choiceOf(e))
	case e.function == coalesceFunction:
		return c.shortest(c.coalesce(e))
	case e.function == nullifFunction:
		return c.shortest(c.nullif(e))
	default:
		return c.call(e)
	}
}

// shortest gives a number that was only passed on the one form that any computed number has as a key.
func (c *Compiler) shortest(value func() *field.Value) func() *field.Value {
	number := new(field.Value)
	return func() *field.Value {
		v := value()
		if v.Kind != field.Number || v.Binary {
			return v
		}
		*number = *v
		if !toNumber(number, c.Arena) {
			return v
		}
		return number
	}
}

// optional compiles an expression whose fields may well be absent.
func (c *Compiler) optional(e *Expr) func() *field.Value {
	defer func(before bool) { c.Optional = before }(c.Optional)
	c.Optional = true
	return c.value(e)
}

func (c *Compiler) leaf(e *Expr) func() *field.Value {
	v, err := c.Resolve(e)
	c.err = cmp.Or(c.err, err)
	c.leaves = append(c.leaves, v)
	if e.Selector == nil {
		return func() *field.Value { return v }
	}
	return c.unlessFaulty(e, v, "cannot be picked: ")
}

// unlessFaulty gives a value that was worked out earlier. If that failed, the fault counts only now that it is used.
func (c *Compiler) unlessFaulty(e *Expr, v *field.Value, lead string) func() *field.Value {
	blame := c.blame(e)
	null := &field.Value{Kind: field.Null}
	return func() *field.Value {
		if v.Kind != field.Fault {
			return v
		}
		blame(null, lead+string(v.Text))
		return null
	}
}

func (c *Compiler) memberFirst(e *Expr) func() *field.Value {
	member, err := c.Resolve(e)
	c.err = cmp.Or(c.err, err)
	first := len(c.leaves)
	c.Unless = member
	formula := c.value(e.args[0])
	c.Unless = nil
	fields := c.leaves[first:]

	warn := c.warner("%s is the name of a member, and is also a formula that can be computed. "+
		"The member is used wherever an event has it; write `%[1]s` for the member alone, or (%[1]s) for the formula", e.typed)
	// A constant has no field, so it is in doubt only where the member comes and goes.
	var sawMember, sawFormula bool
	return func() *field.Value {
		v := member
		if member.Kind == field.Missing {
			v = formula()
			sawFormula = true
		} else {
			sawMember = true
		}
		if len(fields) == 0 && sawMember && sawFormula {
			warn()
		}
		if len(fields) > 0 && v == member && !slices.ContainsFunc(fields, isMissing) {
			warn()
		}
		return v
	}
}

func isMissing(v *field.Value) bool { return v.Kind == field.Missing }

// IsGuess reports a leaf that is the whole text of an expression, and so is seldom there.
func (e *Expr) IsGuess() bool { return e.op == opWhole }

func (c *Compiler) coalesce(e *Expr) func() *field.Value {
	var args []func() *field.Value
	for _, arg := range e.args {
		args = append(args, c.optional(arg))
	}
	return func() (v *field.Value) {
		for _, arg := range args {
			if v = arg(); v.Present() {
				break
			}
		}
		return v
	}
}

// choice compiles "if" and "case", which evaluate only the branch that is taken.
func (c *Compiler) choice(e *Expr) func() *field.Value {
	var when []func() bool
	var then []func() *field.Value
	for i, arg := range e.args {
		if e.isChoiceOn(i) {
			when = append(when, c.test(arg))
		} else {
			then = append(then, c.optional(arg))
		}
	}
	return func() *field.Value {
		for i, holds := range when {
			if holds() {
				return then[i]()
			}
		}
		return then[len(when)]()
	}
}

// choiceOf compiles "case x when …".
func (c *Compiler) choiceOf(e *Expr) func() *field.Value {
	type branch struct {
		when, then func() *field.Value
		equal      func(a, b *field.Value) bool
	}
	subject := c.value(e.args[0])
	var branches []branch
	for rest := e.args[1:]; len(rest) > 1; rest = rest[2:] {
		branches = append(branches, branch{c.value(rest[0]), c.optional(rest[1]), c.comparison(e.args[0], "==", rest[0])})
	}
	otherwise := c.optional(e.args[len(e.args)-1])
	return func() *field.Value {
		v := subject()
		for _, b := range branches {
			if b.equal(v, b.when()) {
				return b.then()
			}
		}
		return otherwise()
	}
}

func (c *Compiler) nullif(e *Expr) func() *field.Value {
	value := c.value(e.args[0])
	unwanted := c.value(e.args[1])
	equal := c.comparison(e.args[0], "==", e.args[1])
	null := &field.Value{Kind: field.Null}
	return func() *field.Value {
		v := value()
		if equal(v, unwanted()) {
			return null
		}
		return v
	}
}

// An argument is a compiled operand of a call.
type argument struct {
	*Expr
	value func() *field.Value
	takes *Operand
	blame blame
}

// load reads the argument as its function takes it, and reports whether there is a value.
func (a *argument) load(into *field.Value, arena *field.Arena) bool {
	v := a.value()
	*into = *v
	if !v.Present() {
		return false
	}
	cause := a.takes.read(into, arena)
	if cause != "" && a.takes == aNumber {
		cause = a.WhyNoNumber(v)
	}
	if cause != "" {
		a.blame(v, cause)
		return false
	}
	return into.Present()
}

// WhyNoNumber is NotANumber for a value of e, with the way to write e so that the event stays valid.
func (e *Expr) WhyNoNumber(v *field.Value) (cause string) {
	cause = NotANumber(v)
	if v.Kind == field.Text {
		_, notTime := times.NewReader(times.Format{}, nil, nil).Read(v)
		if notTime == "" {
			return fmt.Sprintf("%s but a time; write time(%s) for its milliseconds since 1970", cause, e.spell())
		}
	}
	return fmt.Sprintf("%s; number(%s) is null for such a value, and keeps the event valid", cause, e.spell())
}

func (c *Compiler) call(e *Expr) func() *field.Value {
	f := e.function
	args := make([]argument, len(e.args))
	for i, arg := range e.args {
		args[i] = argument{arg, c.value(arg), f.takes(i), c.blame(arg)}
	}
	call := &Call{Args: make([]field.Value, len(args)), Arena: c.Arena, pattern: e.pattern}
	readsTime := f.takes(0) == aTime
	if readsTime {
		call.clock = newClock(c)
	}
	blame := c.blame(e)
	return func() *field.Value {
		call.Result.Set(field.Null, nil)
		complete := true
		for i := range args {
			complete = args[i].load(&call.Args[i], c.Arena) && complete
		}
		if !complete {
			return &call.Result
		}
		if err := f.Call(call); err != nil {
			call.Result.Set(field.Null, nil)
			if readsTime {
				args[0].blame(&call.Args[0], err.Error())
			}
			blame(&call.Result, err.Error())
		}
		return &call.Result
	}
}

// Number reads a number or a numeric string.
func (c *Compiler) Number(v *field.Value) (aggregate.Value, bool) {
	n, ok := v.Number()
	if !ok && c.Totals && v.Kind == field.Number {
		return aggregate.ParseTotal(v.Text)
	}
	return n, ok
}

// AppendJSON appends a value as JSON, which is null if it is not present.
func AppendJSON(dst []byte, v *field.Value) []byte {
	switch v.Kind {
	case field.Text:
		return jsontext.AppendString(dst, v.Text)
	case field.Number:
		n, ok := v.Number()
		if !ok {
			n, _ = aggregate.ParseTotal(v.Text)
		}
		return n.AppendJSON(dst)
	case field.Bool, field.Object, field.Array:
		return append(dst, v.Text...)
	default:
		return append(dst, "null"...)
	}
}
