package expr

import (
	"fmt"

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
