package expr

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/internal/jsontext"
)

// A Compiler turns expressions into functions over the values that Resolve
// names. It and those functions serve one goroutine.
type Compiler struct {
	// Resolve returns where the value of a leaf will be.
	Resolve func(leaf *Expr) (*field.Value, error)
	// Arena takes the texts that are computed.
	Arena *field.Arena
	// Zone is for times that name no zone, unless InputZone is set. Either may be nil.
	Zone, InputZone *time.Location

	// Fault is the first value of a wrong type since the caller set it to nil.
	Fault *field.Invalid
	// ComparedUnlike is set when an object is tested for equality with a plain value, or a number with true or false.
	ComparedUnlike bool

	// While Resolve runs, Optional says that the expression expects the leaf to be absent
	// at times, and Unless is the member that makes the leaf needless, or nil.
	Optional bool
	Unless   *field.Value

	reason string
	err    error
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

func (c *Compiler) value(e *Expr) func() *field.Value {
	switch {
	case e.op == opLiteral:
		v := e.literal
		return func() *field.Value { return &v }
	case e.op == opField || e.op == opAggregate:
		return c.leaf(e)
	case e.op == opWhole:
		return c.memberFirst(e)
	case e.function != nil:
		return c.call(e)
	case e.called == "coalesce":
		return c.shortest(c.coalesce(e))
	case e.isCondition():
		holds, v := c.test(e), new(field.Value)
		return func() *field.Value {
			v.SetBool(holds())
			return v
		}
	default:
		return c.shortest(c.choice(e))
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
	if e.Selector == nil {
		return func() *field.Value { return v }
	}
	blame := c.blame(e)
	null := &field.Value{Kind: field.Null}
	return func() *field.Value {
		if v.Kind != field.Fault {
			return v
		}
		blame(null, "cannot be picked: "+string(v.Text))
		return null
	}
}

func (c *Compiler) memberFirst(e *Expr) func() *field.Value {
	member, err := c.Resolve(e)
	c.err = cmp.Or(c.err, err)
	c.Unless = member
	otherwise := c.value(e.args[0])
	c.Unless = nil
	return func() *field.Value {
		if member.Kind != field.Missing {
			return member
		}
		return otherwise()
	}
}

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

func (c *Compiler) call(e *Expr) func() *field.Value {
	type argument struct {
		value func() *field.Value
		takes field.Kind
		blame blame
	}
	f := e.function
	args := make([]argument, len(e.args))
	for i, arg := range e.args {
		args[i] = argument{c.value(arg), f.takes(i), c.blame(arg)}
	}
	call := &Call{Args: make([]field.Value, len(args)), Arena: c.Arena, pattern: e.pattern}
	if e.called == "time" {
		call.times = times.NewReader(times.Format{}, c.Zone, c.InputZone)
	}
	blame := c.blame(e)
	return func() *field.Value {
		call.Result.Set(field.Null, nil)
		complete := true
		for i := range args {
			v := args[i].value()
			call.Args[i] = *v
			if !v.Present() {
				complete = false
			} else if cause := convert(&call.Args[i], args[i].takes, c.Arena); cause != "" || !call.Args[i].Present() {
				complete = false
				if cause != "" {
					args[i].blame(v, cause)
				}
			}
		}
		if !complete {
			return &call.Result
		}
		if err := f.Call(call); err != nil {
			call.Result.Set(field.Null, nil)
			if call.times != nil {
				args[0].blame(&call.Args[0], err.Error())
			}
			blame(&call.Result, err.Error())
		}
		return &call.Result
	}
}

// convert makes a present value the kind that a function takes, or null if it is blank.
func convert(v *field.Value, takes field.Kind, a *field.Arena) (cause string) {
	switch {
	case takes == field.Number && v.Blank():
		v.Kind = field.Null
	case takes == field.Number && !toNumber(v, a):
		return NotANumber(v)
	case takes == field.Text && v.Kind >= field.Object:
		return "is an object or an array, not text"
	case takes == field.Text:
		v.Set(field.Text, v.Bytes(a))
	}
	return ""
}

// NotANumber says why a present value is no number, to continue "field x …".
func NotANumber(v *field.Value) (cause string) {
	switch {
	case v.Kind == field.Number:
		return "is a number out of range"
	case v.Kind == field.Text && bytes.HasSuffix(v.Text, []byte("=")):
		return "is not a number; if it is a Kafka Connect decimal, send the schema with it or set decimal.handling.mode=string"
	case v.Kind == field.Array:
		return "is not a number but an array; UNNEST makes each of its elements an event"
	default:
		return "is not a number"
	}
}

func (c *Compiler) test(e *Expr) func() bool {
	var terms []func() bool
	switch e.op {
	case opNot:
		holds := c.test(e.args[0])
		return func() bool { return !holds() }
	case opAnd, opOr:
		for _, arg := range e.args {
			terms = append(terms, c.test(arg))
		}
		return firstThatIs(e.op == opOr, terms)
	case opIn, opNotIn:
		return c.membership(e)
	case "matches":
		return c.textTest(e, func(s, _ []byte) bool { return e.pattern.Match(s) })
	case "contains":
		return c.textTest(e, bytes.Contains)
	case "startsWith":
		return c.textTest(e, bytes.HasPrefix)
	case "endsWith":
		return c.textTest(e, bytes.HasSuffix)
	}
	if !e.isCondition() {
		e = &Expr{op: "==", args: []*Expr{e, literal(field.Bool, "true")}}
	}
	left, right := e.args[0], e.args[1]
	compile := c.value
	if left.literal.Kind == field.Null || right.literal.Kind == field.Null {
		compile = c.optional
	}
	a := compile(left)
	b := compile(right)
	holds := c.comparison(left, e.op, right)
	return func() bool { return holds(a(), b()) }
}

// firstThatIs stops at the first term whose result is decisive.
func firstThatIs(decisive bool, terms []func() bool) func() bool {
	return func() bool {
		for _, term := range terms {
			if term() == decisive {
				return decisive
			}
		}
		return !decisive
	}
}

func (c *Compiler) membership(e *Expr) func() bool {
	op := op("!=")
	if e.op == opIn {
		op = "=="
	}
	var v *field.Value
	var terms []func() bool
	left := c.value(e.args[0])
	for _, arg := range e.args[1:] {
		item := c.value(arg)
		holds := c.comparison(e.args[0], op, arg)
		terms = append(terms, func() bool { return holds(v, item()) })
	}
	holds := firstThatIs(e.op == opIn, terms)
	return func() bool {
		v = left()
		return holds()
	}
}

func (c *Compiler) textTest(e *Expr, holds func(s, part []byte) bool) func() bool {
	left := c.value(e.args[0])
	right := c.value(e.args[1])
	return func() bool {
		a, b := left(), right()
		return a.Present() && b.Present() && holds(a.Bytes(c.Arena), b.Bytes(c.Arena))
	}
}

func (c *Compiler) comparison(left *Expr, op op, right *Expr) func(a, b *field.Value) bool {
	equality := op == "==" || op == "!="
	if equality && (left.literal.Kind == field.Null || right.literal.Kind == field.Null) {
		return func(a, b *field.Value) bool { return (a.Present() || b.Present()) == (op == "!=") }
	}
	is := func(ops ...string) bool { return slices.Contains(ops, string(op)) }
	holdsFor := [3]bool{is("!=", "<", "<="), is("==", "<=", ">="), is("!=", ">", ">=")}
	constant, isConstant := right.literal.Number()
	blameLeft := c.blame(left)
	blameRight := c.blame(right)
	return func(a, b *field.Value) bool {
		numeric := a.Kind == field.Number || b.Kind == field.Number
		if !a.Present() || !b.Present() || (numeric && (a.Blank() || b.Blank())) {
			return false
		}
		if equality && ((a.Kind == field.Object) != (b.Kind == field.Object) || numeric && (a.Kind == field.Bool || b.Kind == field.Bool)) {
			c.ComparedUnlike = true
		}
		if numeric {
			x, _ := a.Number()
			y := constant
			if !isConstant {
				y, _ = b.Number()
			}
			if x.IsNumber() && y.IsNumber() {
				return holdsFor[x.Compare(y)+1]
			}
		} else if equality || (a.Kind == field.Text && b.Kind == field.Text) {
			return holdsFor[bytes.Compare(a.Text, b.Text)+1]
		}
		if equality {
			return op == "!="
		}
		cause := "is of another type than what the condition compares it with by " + string(op)
		if left.op == opLiteral || (a.Kind == field.Number && right.op != opLiteral) {
			blameRight(b, cause)
		}
		blameLeft(a, cause)
		return false
	}
}

// AppendJSON appends a value as JSON, which is null if it is not present.
func AppendJSON(dst []byte, v *field.Value) []byte {
	switch v.Kind {
	case field.Text:
		return jsontext.AppendString(dst, v.Text)
	case field.Number:
		n, _ := v.Number()
		return n.AppendJSON(dst)
	case field.Bool, field.Object, field.Array:
		return append(dst, v.Text...)
	default:
		return append(dst, "null"...)
	}
}
