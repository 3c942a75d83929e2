package expr

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/times"
)

// This file reads what stands between operators: literals, fields, cases and calls.

// sqlTypes are the names after which :: is a cast, and not a part of a member's name.
const sqlTypes = `(?i:(?:tiny|small|big)?int(?:eger)?\d*|long|float\d*|double|real|numeric|decimal|number|money|` +
	`text|(?:var)?char|character|string|uuid|jsonb?|bool(?:ean)?|date(?:time)?|time(?:stamp)?(?:tz)?|interval)\b`

var castSuffix = regexp.MustCompile(`^[^\s"'(` + "`" + `]*::\s*` + sqlTypes)

const noCast = "there is no cast; a numeric string is a number as it stands, number(x) is null for anything that is no number, " +
	"floor(x) gives a whole number, concat(x) gives text, and time(x) reads a time"

// uncast reads an operand, and refuses SQL's x::int.
func (r *reader) uncast() (*Expr, error) {
	if castSuffix.MatchString(r.rest()) {
		return nil, r.errorf("%s. A field with :: in its name goes in backquotes", noCast)
	}
	e, err := r.operand()
	if err == nil && strings.HasPrefix(r.rest(), "::") {
		return nil, r.errorf("%s", noCast)
	}
	return e, err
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
	case strings.EqualFold(word, "case") && r.startsSubject(after):
		r.lexer = after
		return r.nested(r.choiceOf)
	case after.sees("(") || (r.aggregates && strings.EqualFold(word, "count") && after.sees("where", "filter")):
		return r.call(strings.ToLower(word))
	}
	r.lexer = after
	if word == "$" && strings.HasPrefix(r.text[r.at:], "[") {
		return r.selected(field.Name{})
	}
	return r.selected(e.Field)
}

// startsSubject tells "case x when" from a field that is called case, which no operand can follow.
func (r *reader) startsSubject(after lexer) bool {
	rest := after.rest()
	first, _ := utf8.DecodeRuneInString(rest)
	_, quoted := closingQuote(first)
	if quoted || first == '(' || first == '`' {
		return true
	}
	isOperator := wordLength(rest) == 0 || strings.ContainsRune("+-/", first)
	second := lexer{r.text, after.at + wordLength(rest)}
	return !isOperator && (!after.sees(followers...) || second.sees("when"))
}

// followers are the words that can come after a value.
var followers = strings.Fields("and or not in is as where when then else end between like ilike " +
	"matches contains startswith starts_with endswith ends_with")

func (r *reader) closed(e *Expr, err error) (*Expr, error) {
	if err == nil && !r.accept(")") {
		err = r.expected("a closing parenthesis")
	}
	return e, err
}

// selected reads what may follow a path: [key == "x"].value
func (r *reader) selected(name field.Name) (*Expr, error) {
	name, err := r.members(name)
	if err != nil {
		return nil, err
	}
	e := &Expr{op: opField, Field: name}
	if !strings.HasPrefix(r.text[r.at:], "[") {
		return e, nil
	}
	if r.aggregates || name.Source != field.Payload {
		return nil, r.errorf("only an array in the payload takes a selector")
	}
	r.at++
	where, err := r.nested(r.condition)
	if err == nil && where.has(isOfEvent) {
		err = r.errorf("a selector looks at one element, so it cannot use position, previous or running_sum")
	}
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

func isOfEvent(e *Expr) bool { return e.op == opPosition || e.isSeriesCall() }

// furtherPath matches what may follow a member in brackets: indexes, and members after dots.
var furtherPath = regexp.MustCompile(`^(?:\[\d+\])*`)

// members reads the names in brackets that go on with a path: labels["zone"]
func (r *reader) members(name field.Name) (_ field.Name, err error) {
	for err == nil && strings.HasPrefix(r.text[r.at:], "[") {
		inside := lexer{r.text, r.at + 1}
		member, found, wrong := inside.quoted()
		if !found || wrong != nil || !inside.accept("]") {
			break
		}
		r.lexer = inside
		further := furtherPath.FindString(r.text[r.at:])
		if rest := r.text[r.at+len(further):]; strings.HasPrefix(rest, ".") {
			further += rest[:wordLength(rest)]
		}
		r.at += len(further)
		name, err = name.Member(string(member.literal.Text) + strings.NewReplacer("[", ".", "]", "").Replace(further))
	}
	return name, err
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
func (r *reader) choice() (*Expr, error) { return r.branches(&Expr{op: opCase}, r.condition) }

// choiceOf reads the rest of "case x when … then … else … end".
func (r *reader) choiceOf() (*Expr, error) {
	subject, err := r.either()
	if err != nil {
		return nil, err
	}
	if !r.sees("when") {
		return nil, r.expected("when")
	}
	return r.branches(&Expr{op: opCaseOf, args: []*Expr{subject}}, r.either)
}

func (r *reader) branches(e *Expr, readWhen func() (*Expr, error)) (*Expr, error) {
	for r.accept("when") {
		when, err := readWhen()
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
	f := r.function(name)
	switch {
	case f == nil && isAggregate(name) && r.aggregates:
		return r.aggregate()
	case f == nil && isAggregate(name):
		return nil, r.errorf("%s is an aggregate, which cannot be taken of one event; least and greatest compare values", name)
	case f == nil:
		return nil, r.unknown(name)
	}
	e := &Expr{op: opCall, called: name, function: f}
	if r.aggregates && (f == positionFunction || e.isSeriesCall()) {
		return nil, r.errorf("%s is about one event, not a window; put it inside an aggregate, as in max(%[1]s(x)) as NAME", name)
	}
	r.at += wordLength(r.rest())
	r.accept("(")
	var err error
	if !r.accept(")") {
		e.args, err = r.list(r.either, ")")
	}
	switch {
	case err != nil && f == positionFunction:
		return nil, start.errorf(positionForm)
	case err != nil:
		return nil, err
	case len(e.args) < f.Least || len(e.args) > f.Most:
		return nil, start.errorf("%s takes %s, not %d,", name, argumentCount(f.Least, f.Most), len(e.args))
	}
	return r.checked(e, start)
}

const positionForm = "position takes the name that UNNEST gives an element; with UNNEST=items as item, write position(item)"

// checked finishes a call whose function asks more of its arguments than their number.
func (r *reader) checked(e *Expr, start lexer) (_ *Expr, err error) {
	switch e.function {
	case ifFunction:
		e.args[0], err = r.asCondition(e.args[0], nil)
	case positionFunction:
		if !e.args[0].IsField() {
			return nil, start.errorf(positionForm)
		}
		return &Expr{op: opPosition, Field: e.args[0].Field}, nil
	case formatTimeFunction:
		if e.args[1].literal.Kind != field.Text {
			return nil, start.errorf("format_time needs a pattern in quotes")
		}
		err = times.CheckWritable(string(e.args[1].literal.Text))
	case extractFunction, extractAllFunction:
		e.pattern, err = r.regexp(e.called, e.args[1])
		if err != nil || len(e.args) < 3 {
			break
		}
		group, ok := e.args[2].literal.Integer()
		if ok && (group < 0 || group > int64(e.pattern.NumSubexp())) {
			err = start.errorf("the pattern has no group %d", group)
		}
	}
	return e, err
}

func (r *reader) unknown(name string) error {
	switch {
	case strings.HasSuffix(name, "cast") || name == "convert":
		return r.errorf("%s", noCast)
	case strings.ContainsAny(name, "+-/"):
		return r.errorf("%s is not a function; put spaces around +, - and /", name)
	case r.aggregates:
		return r.errorf("%s is unknown; it is not one of %s, nor of the functions %s", name, aggregateNames, r.functionNames())
	default:
		return r.errorf("%s is an unknown function; there are %s, and a field with such a name goes in backquotes", name, r.functionNames())
	}
}
