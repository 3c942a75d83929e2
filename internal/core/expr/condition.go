package expr

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

func (c *Compiler) test(e *Expr) func() bool {
	if !e.isCondition() {
		return c.compare(&Expr{op: "==", args: []*Expr{e, literal(field.Bool, "true")}}, nil)
	}
	if c.given(e) != nil {
		value := c.value(e)
		return func() bool { return value().Is("true") }
	}
	return c.testOnce(func() func() bool { return c.condition(e) })
}

func (c *Compiler) condition(e *Expr) func() bool {
	switch e.op {
	case opNot:
		holds := c.test(e.args[0])
		return func() bool { return !holds() }
	case opAnd, opOr:
		return c.chain(e)
	case opIn, opNotIn:
		return c.membership(e)
	case opBetween, opNotBetween:
		return c.between(e)
	}
	name, negated := strings.CutPrefix(string(e.op), "not ")
	if operator, ok := textOperators[op(name)]; ok {
		return c.textTest(e, operator, negated)
	}
	return c.compare(e, nil)
}

// chain compiles && and ||.
func (c *Compiler) chain(e *Expr) func() bool {
	var terms []func() bool
	for _, arg := range e.args {
		if e.op == opOr && arg.isLoneValue() && c.given(arg) == nil {
			// In SQL it would join the texts.
			warn := c.warner("|| means \"or\", and %s is text, so it counts as false; concat(a, b) joins texts", arg.args[0].Subject())
			terms = append(terms, c.compare(arg, warn))
		} else {
			terms = append(terms, c.test(arg))
		}
	}
	return firstThatIs(e.op == opOr, terms)
}

// isLoneValue reports a value that stands as a condition, and so asks whether it is true.
func (e *Expr) isLoneValue() bool {
	return e.op == "==" && e.args[1].literal.Kind == field.Bool && e.args[1].literal.Is("true")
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

// compare compiles a comparison of two values. onText, if set, hears of text on the left that spells no boolean.
func (c *Compiler) compare(e *Expr, onText func()) func() bool {
	left, right := e.args[0], e.args[1]
	compile := c.value
	if left.literal.Kind == field.Null || right.literal.Kind == field.Null {
		compile = c.optional
	}
	a := compile(left)
	b := compile(right)
	holds := c.comparison(left, e.op, right)
	if onText == nil {
		return func() bool { return holds(a(), b()) }
	}
	return func() bool {
		v := a()
		if v.Kind == field.Text && !v.Is("true") && !v.Is("false") {
			onText()
		}
		return holds(v, b())
	}
}

// against compiles comparisons of a first argument, which is evaluated once, with each of the others.
func (c *Compiler) against(e *Expr, ops []op, decisive bool) func() bool {
	var v *field.Value
	var terms []func() bool
	left := c.value(e.args[0])
	for i, arg := range e.args[1:] {
		item := c.value(arg)
		holds := c.comparison(e.args[0], ops[min(i, len(ops)-1)], arg)
		terms = append(terms, func() bool { return holds(v, item()) })
	}
	holds := firstThatIs(decisive, terms)
	return func() bool {
		v = left()
		return holds()
	}
}

func (c *Compiler) membership(e *Expr) func() bool {
	if e.op == opIn {
		return c.against(e, []op{"=="}, true)
	}
	return c.against(e, []op{"!="}, false)
}

func (c *Compiler) between(e *Expr) func() bool {
	if e.op == opBetween {
		return c.against(e, []op{">=", "<="}, false)
	}
	return c.against(e, []op{"<", ">"}, true)
}

func (c *Compiler) textTest(e *Expr, operator textOperator, negated bool) func() bool {
	left := c.value(e.args[0])
	right := c.value(e.args[1])
	holds := operator.holds
	if holds == nil {
		holds = func(s, _ []byte) bool { return e.pattern.Match(s) }
	}
	hasElement := c.hasElement(e)
	warnOfArray := c.warner("%s is an array, so %s searches its JSON, brackets and quotes included; "+
		"contains tests for an element, and UNNEST makes each element an event", e.args[0].Subject(), e.op)
	return func() bool {
		a, b := left(), right()
		if !a.Present() || !b.Present() {
			return false
		}
		if operator.left.reads[a.Kind] == asElements {
			return hasElement(a, b)
		}
		if a.Kind == field.Array {
			warnOfArray()
		}
		return holds(a.Bytes(c.Arena), b.Bytes(c.Arena)) != negated
	}
}

// hasElement compiles contains for an array.
func (c *Compiler) hasElement(e *Expr) func(array, wanted *field.Value) bool {
	equal := c.comparison(e.args[0], "==", e.args[1])
	var element field.Value
	return func(array, wanted *field.Value) bool {
		for _, element = range jsonscan.Children(*array) {
			if element.Kind == field.Object && wanted.Kind != field.Object {
				element = jsonscan.OpenAnyValue(jsonscan.Unwrap(element))
			}
			if equal(&element, wanted) {
				return true
			}
		}
		return false
	}
}

func (c *Compiler) comparison(left *Expr, op op, right *Expr) func(a, b *field.Value) bool {
	equality := op == "==" || op == "!="
	if equality && (left.literal.Kind == field.Null || right.literal.Kind == field.Null) {
		return func(a, b *field.Value) bool { return (a.Present() || b.Present()) == (op == "!=") }
	}
	table := &orders
	if equality {
		table = &equalities
	}
	is := func(ops ...string) bool { return slices.Contains(ops, string(op)) }
	holdsFor := [3]bool{is("!=", "<", "<="), is("==", "<=", ">="), is("!=", ">", ">=")}
	constant, isConstant := right.literal.Number()
	quoted := left.literal.Kind == field.Text || right.literal.Kind == field.Text
	mismatch := c.mismatch(left, op, right)
	return func(a, b *field.Value) bool {
		if !a.Present() || !b.Present() {
			return false
		}
		switch table[a.Kind][b.Kind] {
		case byNumber:
			x, _ := c.Number(a)
			y := constant
			if !isConstant {
				y, _ = c.Number(b)
			}
			if x.IsNumber() && y.IsNumber() {
				return holdsFor[x.Compare(y)+1]
			}
			if a.Blank() || b.Blank() {
				return false
			}
		case byNumberOrBytes:
			return holdsFor[orderOfTexts(a.Text, b.Text, quoted)+1]
		case unlikeButByBytes:
			same := bytes.Equal(a.Text, b.Text)
			c.ComparedUnlike = c.ComparedUnlike || !same
			return same == (op == "==")
		case byBytes:
			return holdsFor[bytes.Compare(a.Text, b.Text)+1]
		case unlike:
			c.ComparedUnlike = true
		case unordered:
		}
		if !equality {
			mismatch(a, b)
		}
		return op == "!="
	}
}

func orderOfTexts(a, b []byte, quoted bool) int {
	if quoted {
		return bytes.Compare(a, b)
	}
	x, ok := aggregate.ParseNumber(a)
	if !ok {
		return bytes.Compare(a, b)
	}
	y, ok := aggregate.ParseNumber(b)
	if !ok {
		return bytes.Compare(a, b)
	}
	return x.Compare(y)
}

// mismatch returns a function that blames one of two values that have no order.
func (c *Compiler) mismatch(left *Expr, op op, right *Expr) func(a, b *field.Value) {
	blameLeft := c.blame(left)
	blameRight := c.blame(right)
	return func(a, b *field.Value) {
		blame, e := blameLeft, left
		v, other := a, b
		if left.op == opLiteral || (a.Kind == field.Number && right.op != opLiteral) {
			blame, e = blameRight, right
			v, other = b, a
		}
		cause := "is of another type than what the condition compares it with by " + string(op)
		switch {
		case other.Kind == field.Number:
			cause += ": it " + e.WhyNoNumber(v)
		case v.Kind == other.Kind:
			cause = "is of a type that has no order, so " + string(op) + " cannot compare it; only numbers and text have one"
		}
		blame(v, cause)
	}
}
