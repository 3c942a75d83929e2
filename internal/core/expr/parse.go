package expr

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

const maxNesting = 100

// A Parser reads settings. Its zero value knows the built-in functions.
type Parser struct {
	// Functions are further ones, by their names in lower case.
	Functions map[string]*Function
}

// Condition reads a condition on an event, such as `status >= 500 && region == "eu"`.
func (p Parser) Condition(text string) (*Expr, error) {
	r := p.start(text, false)
	return r.whole(r.condition())
}

// Result reads an expression over a result's names and aggregates.
func (p Parser) Result(text string) (*Expr, error) {
	r := p.start(text, true)
	return r.whole(r.either())
}

func (p Parser) start(text string, aggregates bool) *reader {
	return &reader{Parser: p, lexer: lexer{text: text}, aggregates: aggregates}
}

// A reader descends through the levels of precedence.
type reader struct {
	Parser
	lexer
	// aggregates is set where the expression is about a window rather than an event.
	aggregates bool
	depth      int
}

// whole wants an expression to be all of the text.
func (r *reader) whole(e *Expr, err error) (*Expr, error) {
	if err == nil && r.rest() != "" {
		err = r.expected("a comparison, an operator, &&, || or the end")
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (r *reader) condition() (*Expr, error) { return r.asCondition(r.either()) }

// asCondition lets a value alone ask whether it is true.
func (r *reader) asCondition(e *Expr, err error) (*Expr, error) {
	if err != nil || e.isCondition() {
		return e, err
	}
	return r.compared("==", e, literal(field.Bool, "true"))
}

func (r *reader) either() (*Expr, error) { return r.chain(opOr, "or", r.both) }

func (r *reader) both() (*Expr, error) { return r.chain(opAnd, "and", r.negation) }

func (r *reader) chain(op op, word string, next func() (*Expr, error)) (*Expr, error) {
	term, err := next()
	if err != nil || !r.sees(string(op), word) {
		return term, err
	}
	e := &Expr{op: op}
	for {
		if term, err = r.asCondition(term, err); err != nil {
			return nil, err
		}
		e.args = append(e.args, term)
		if !r.accept(string(op), word) {
			return e, nil
		}
		term, err = next()
	}
}

// nested reads something that lies one level deeper.
func (r *reader) nested(read func() (*Expr, error)) (*Expr, error) {
	if r.depth >= maxNesting {
		return nil, r.errorf("the expression is nested more than %d deep", maxNesting)
	}
	r.depth++
	defer func() { r.depth-- }()
	return read()
}

func (r *reader) negation() (*Expr, error) {
	if !r.accept("!", "not") {
		return r.comparison()
	}
	term, err := r.asCondition(r.nested(r.negation))
	return &Expr{op: opNot, args: []*Expr{term}}, err
}

// comparisons lists each operator's spellings, the canonical one first. An
// operator comes before those that are a prefix of it.
var comparisons = [][]string{
	{"matches", "=~"}, {"==", "="}, {"!=", "<>"}, {"<="}, {">="}, {"<"}, {">"},
	{"contains"}, {"startsWith", "starts_with"}, {"endsWith", "ends_with"},
}

func (r *reader) comparison() (*Expr, error) {
	left, err := r.sum()
	switch {
	case err != nil:
		return nil, err
	case r.accept("is"):
		op := op("==")
		if r.accept("not") {
			op = "!="
		}
		if !r.accept("null") {
			return nil, r.expected("null")
		}
		return r.compared(op, left, literal(field.Null, "null"))
	case r.accept("not"):
		if !r.accept("in") {
			return nil, r.expected("in")
		}
		return r.membership(opNotIn, left)
	case r.accept("in"):
		return r.membership(opIn, left)
	}
	for _, spellings := range comparisons {
		if r.accept(spellings...) {
			right, err := r.sum()
			if err != nil {
				return nil, err
			}
			return r.compared(op(spellings[0]), left, right)
		}
	}
	return left, nil
}

func (r *reader) compared(op op, args ...*Expr) (e *Expr, err error) {
	e = &Expr{op: op, args: args}
	if args[0].op == opLiteral && args[1].op == opLiteral {
		return nil, fmt.Errorf("%s names no field; put a field's name in backquotes, or in no quotes", e)
	}
	if op == "matches" {
		e.pattern, err = r.regexp("matches", args[1])
	}
	return e, err
}

func (r *reader) regexp(user string, e *Expr) (*regexp.Regexp, error) {
	if e.literal.Kind != field.Text {
		return nil, r.errorf("%s needs a regular expression in quotes", user)
	}
	// In quotes \b is a backspace, but whoever writes it in a pattern means the edge of a word.
	return regexp.Compile(strings.ReplaceAll(string(e.literal.Text), "\b", `\b`))
}

func (r *reader) membership(op op, left *Expr) (*Expr, error) {
	closer := "]"
	if r.accept("(") {
		closer = ")"
	} else if !r.accept("[") {
		return nil, r.expected(`a list such as ["a", "b"]`)
	}
	items, err := r.list(r.sum, closer)
	if err != nil {
		return nil, err
	}
	return r.compared(op, append([]*Expr{left}, items...)...)
}

func (r *reader) list(read func() (*Expr, error), closer string) (items []*Expr, err error) {
	for len(items) == 0 || r.accept(",") {
		item, err := r.nested(read)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if !r.accept(closer) {
		return nil, r.expected("a comma or " + closer)
	}
	return items, nil
}

func (r *reader) sum() (*Expr, error) { return r.arithmetic("+-", r.product) }

func (r *reader) product() (*Expr, error) { return r.arithmetic("*/%", r.operand) }

func (r *reader) arithmetic(operators string, next func() (*Expr, error)) (*Expr, error) {
	left, err := next()
	for err == nil {
		var op op
		if op, err = r.operator(operators); op == "" {
			break
		}
		var right *Expr
		right, err = next()
		left = &Expr{op: op, function: operator(op), args: []*Expr{left, right}}
	}
	return left, err
}

func (r *reader) operand() (*Expr, error) {
	if e, found, err := r.quoted(); found {
		return e, err
	}
	rest := r.rest()
	word := rest[:wordLength(rest)]
	e, wrong := wordOperand(word)
	after := lexer{r.text, r.at + len(word)}
	switch {
	case r.accept("("):
		return r.closed(r.nested(r.either))
	case wrong != nil && r.accept("-"):
		term, err := r.nested(r.operand)
		return &Expr{op: opNegate, function: operator(opNegate), args: []*Expr{term}}, err
	case r.sees("`"):
		name, err := r.backquoted()
		if err != nil {
			return nil, err
		}
		return r.selected(name)
	case word == "":
		return nil, r.expected("a field, a number or a quoted string")
	case wrong != nil:
		return nil, r.errorf("%v", wrong)
	case e.op == opLiteral:
		r.lexer = after
		return e, nil
	case strings.EqualFold(word, "case") && after.sees("when"):
		r.lexer = after
		return r.nested(r.choice)
	case after.sees("(") || (r.aggregates && strings.EqualFold(word, "count") && after.sees("where")):
		return r.call(strings.ToLower(word))
	}
	r.lexer = after
	if word == "$" && strings.HasPrefix(r.text[r.at:], "[") {
		return r.selected(field.Name{})
	}
	return r.selected(e.Field)
}

func (r *reader) closed(e *Expr, err error) (*Expr, error) {
	if err == nil && !r.accept(")") {
		err = r.expected("a closing parenthesis")
	}
	return e, err
}

// selected reads what may follow a path: [key == "x"].value
func (r *reader) selected(name field.Name) (*Expr, error) {
	e := &Expr{op: opField, Field: name}
	if !strings.HasPrefix(r.text[r.at:], "[") {
		return e, nil
	}
	if r.aggregates || name.Source != field.Payload {
		return nil, r.errorf("only an array in the payload takes a selector")
	}
	r.at++
	where, err := r.nested(r.condition)
	if err == nil && !r.accept("]") {
		err = r.expected("a closing ]")
	}
	var then field.Name
	if err == nil && strings.HasPrefix(r.text[r.at:], ".") {
		r.at++
		then, err = r.path()
	}
	if err != nil {
		return nil, err
	}
	e.Selector = &Selector{Where: where}
	e.Selector.Then, err = r.nested(func() (*Expr, error) { return r.selected(then) })
	return e, err
}

func (r *reader) path() (name field.Name, err error) {
	switch rest := r.text[r.at:]; {
	case strings.HasPrefix(rest, "`"):
		name, err = r.backquoted()
	case wordLength(rest) == 0:
		return name, r.expected("a member's name")
	default:
		r.at += wordLength(rest)
		name, err = field.ParseName(rest[:wordLength(rest)])
	}
	if err == nil && name.Source != field.Payload {
		err = r.errorf("%s is no member of an element", name)
	}
	return name, err
}

// choice reads the rest of "case when … then … else … end".
func (r *reader) choice() (*Expr, error) {
	e := &Expr{op: opCase}
	for r.accept("when") {
		when, err := r.condition()
		if err != nil {
			return nil, err
		}
		if !r.accept("then") {
			return nil, r.expected("then")
		}
		then, err := r.either()
		if err != nil {
			return nil, err
		}
		e.args = append(e.args, when, then)
	}
	otherwise := literal(field.Null, "null")
	if r.accept("else") {
		var err error
		if otherwise, err = r.either(); err != nil {
			return nil, err
		}
	}
	if !r.accept("end") {
		return nil, r.expected("when, else or end")
	}
	e.args = append(e.args, otherwise)
	return e, nil
}

// call reads a function or an aggregate, whose name comes next.
func (r *reader) call(name string) (*Expr, error) {
	start := r.lexer
	e := &Expr{op: opCall, called: name, function: builtIns[name]}
	least, most := 1, many
	switch {
	case name == "if":
		least, most = 3, 3
	case name == "coalesce":
	case isAggregate(name) && r.aggregates:
		return r.aggregate()
	case isAggregate(name):
		return nil, r.errorf("%s is an aggregate, which cannot be taken of one event; least and greatest compare values", name)
	case e.function == nil && r.Functions[name] == nil:
		return nil, r.unknown(name)
	default:
		if e.function == nil {
			e.function = r.Functions[name]
		}
		least, most = e.function.Least, e.function.Most
	}
	r.at += wordLength(r.rest())
	r.accept("(")
	var err error
	if !r.accept(")") {
		e.args, err = r.list(r.either, ")")
	}
	switch {
	case err != nil:
	case len(e.args) < least || len(e.args) > most:
		err = start.errorf("%s takes %s, not %d,", name, argumentCount(least, most), len(e.args))
	case name == "if":
		e.args[0], err = r.asCondition(e.args[0], nil)
	case name == "regexp_extract":
		if e.pattern, err = r.regexp(name, e.args[1]); err == nil && len(e.args) == 3 {
			if group, ok := e.args[2].literal.Integer(); ok && (group < 0 || group > int64(e.pattern.NumSubexp())) {
				err = start.errorf("the pattern has no group %d", group)
			}
		}
	}
	return e, err
}

func (r *reader) unknown(name string) error {
	switch {
	case strings.ContainsAny(name, "+-/"):
		return r.errorf("%s is not a function; put spaces around +, - and /", name)
	case r.aggregates:
		return r.errorf("%s is unknown; it is not one of %s, nor of the functions %s", name, aggregateNames, r.functionNames())
	default:
		return r.errorf("%s is an unknown function; there are %s, and a field with such a name goes in backquotes", name, r.functionNames())
	}
}
