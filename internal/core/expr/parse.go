package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/times"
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
		if err == nil && op == opOr && term.literal.Kind == field.Text {
			return nil, fmt.Errorf(`|| means "or", so it cannot take the text %s; concat(a, "-", b) joins texts`, term)
		}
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
	{"contains"}, {"startsWith", "starts_with"}, {"endsWith", "ends_with"}, {"like"}, {"ilike"},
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
		return r.negated(left)
	case r.accept("in"):
		return r.membership(opIn, left)
	case r.accept("between"):
		return r.between(opBetween, left)
	}
	for _, spellings := range comparisons {
		if r.accept(spellings...) {
			return r.comparedWithNext(op(spellings[0]), left)
		}
	}
	return left, nil
}

// negated reads what follows "x not".
func (r *reader) negated(left *Expr) (*Expr, error) {
	switch {
	case r.accept("in"):
		return r.membership(opNotIn, left)
	case r.accept("between"):
		return r.between(opNotBetween, left)
	case r.accept("like"):
		return r.comparedWithNext("not like", left)
	case r.accept("ilike"):
		return r.comparedWithNext("not ilike", left)
	default:
		return nil, r.expected("in, between or like")
	}
}

func (r *reader) comparedWithNext(op op, left *Expr) (*Expr, error) {
	right, err := r.sum()
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(string(op), "like") && r.sees("escape") {
		return nil, r.errorf(`like takes no escape clause; write \%% and \_ for the plain characters`)
	}
	return r.compared(op, left, right)
}

func (r *reader) between(op op, left *Expr) (*Expr, error) {
	least, err := r.sum()
	if err != nil {
		return nil, err
	}
	if !r.accept("and") {
		return nil, r.expected("and")
	}
	greatest, err := r.sum()
	if err != nil {
		return nil, err
	}
	return r.compared(op, left, least, greatest)
}

func (r *reader) compared(op op, args ...*Expr) (e *Expr, err error) {
	e = &Expr{op: op, args: args}
	if !slices.ContainsFunc(args, func(arg *Expr) bool { return arg.op != opLiteral }) {
		return nil, fmt.Errorf("%s names no field; put a field's name in backquotes, or in no quotes", e)
	}
	switch {
	case op == "matches":
		e.pattern, err = r.regexp("matches", args[1])
	case strings.HasSuffix(string(op), "like"):
		e.pattern, err = r.likePattern(args[1], strings.HasSuffix(string(op), "ilike"))
	}
	return e, err
}

// likePattern turns a pattern of SQL's like into a regular expression.
func (r *reader) likePattern(e *Expr, anyCase bool) (*regexp.Regexp, error) {
	if e.literal.Kind != field.Text {
		return nil, r.errorf("like needs a pattern in quotes")
	}
	pattern := `(?s)^`
	if anyCase {
		pattern = `(?is)^`
	}
	escaped := false
	for _, c := range string(e.literal.Text) {
		switch {
		case escaped && !strings.ContainsRune(`%_\`, c):
			pattern += `\\` + regexp.QuoteMeta(string(c))
		case escaped || !strings.ContainsRune(`%_\`, c):
			pattern += regexp.QuoteMeta(string(c))
		case c == '%':
			pattern += ".*"
		case c == '_':
			pattern += "."
		}
		escaped = !escaped && c == '\\'
	}
	if escaped {
		pattern += `\\`
	}
	return regexp.Compile(pattern + "$")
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
		return nil, r.errorf(`expected a list such as ["a", "b"]; to look in an array of the event, write tags contains x`)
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

func (r *reader) product() (*Expr, error) { return r.arithmetic("*/%", r.uncast) }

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
