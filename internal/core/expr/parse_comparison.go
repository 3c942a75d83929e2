package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// This file reads comparisons, with their patterns, ranges and lists.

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
