// Package expr is the one language of all settings that hold a field, a
// condition or a formula: its parser, its canonical spelling and its evaluator.
package expr

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// An op is what a node does. An operator's op is its canonical spelling.
type op string

const (
	opField     op = "field"
	opLiteral   op = "literal"
	opAggregate op = "aggregate"
	opCall      op = "call"
	opCase      op = "case"
	opNegate    op = "negate"
	// opCaseOf is "case x when …", whose first argument is x.
	opCaseOf op = "case of"
	// opPosition is the place of the element that Field names.
	opPosition op = "position"
	// opWhole is the member Field, whose name is the whole text, or without it the one argument.
	opWhole op = "whole"
	opNot   op = "!"
	opAnd   op = "&&"
	opOr    op = "||"
	opIn    op = "in"
	opNotIn op = "not in"

	opBetween    op = "between"
	opNotBetween op = "not between"
)

// Expr is a parsed expression. It is immutable.
type Expr struct {
	// A leaf is an Aggregate or else a Field, which may have a Selector.
	Aggregate *Aggregate
	Field     field.Name
	Selector  *Selector

	op      op
	args    []*Expr
	literal field.Value
	// function is that of a call or of an arithmetic operator, and called is its name.
	function *Function
	called   string
	pattern  *regexp.Regexp

	// typed is the spelling where a setting takes a bare field, and alias the name after "as".
	typed, alias string
	// notFormula is why a text that looks like a formula was taken for a member's name, or nil.
	notFormula error
}

// A Selector picks from the first element of an array that matches. Its fields are the element's.
type Selector struct {
	Where *Expr
	// Then is a leaf. Its zero Field is the element itself.
	Then *Expr
}

// Of returns the expression that is one field.
func Of(name field.Name) *Expr { return &Expr{op: opField, Field: name, typed: name.String()} }

// IsZero reports whether there is no expression.
func (e *Expr) IsZero() bool { return e == nil }

// IsField reports whether e is a field and nothing more.
func (e *Expr) IsField() bool { return e.op == opField && e.Selector == nil }

// IsPosition reports a leaf that stands for the place of the element that Field names.
func (e *Expr) IsPosition() bool { return e.op == opPosition }

// NotFormula says why a name that looks like a formula is none. It is nil for any other.
func (e *Expr) NotFormula() error { return e.notFormula }

func (e *Expr) isLeaf() bool { return e.op == opField || e.op == opAggregate || e.op == opPosition }

// has reports whether some part of e, outside its aggregates, is of a sort.
func (e *Expr) has(sort func(*Expr) bool) bool {
	if e == nil {
		return false
	}
	if sort(e) || e.Selector != nil && (e.Selector.Where.has(sort) || e.Selector.Then.has(sort)) {
		return true
	}
	return slices.ContainsFunc(e.args, func(arg *Expr) bool { return arg.has(sort) })
}

// WritesTime reports whether e's value depends on the zone in which times are written.
func (e *Expr) WritesTime() bool {
	return e.has(func(part *Expr) bool { return part.function == formatTimeFunction })
}

// String is the canonical spelling. State holds it, so it must not change.
func (e *Expr) String() string {
	switch {
	case e == nil:
		return ""
	case e.alias != "":
		return e.Definition() + " as " + e.alias
	default:
		return e.Definition()
	}
}

// Definition is String without the name after "as".
func (e *Expr) Definition() string {
	if e.typed != "" {
		return e.typed
	}
	return e.spell()
}

// Name is what a result calls a key item or a column.
func (e *Expr) Name() string {
	switch {
	case e.alias != "":
		return e.alias
	case e.Aggregate != nil:
		return e.Aggregate.defaultName()
	default:
		return e.Definition()
	}
}

// Subject is how a sentence about e's value begins.
func (e *Expr) Subject() string {
	if e.op == opField {
		return "field " + e.Definition()
	}
	return e.Definition()
}

// Leaves yields the fields and aggregates that e is made of, but not those inside an aggregate or a selector.
func (e *Expr) Leaves() iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) { e.walk(yield) }
}

func (e *Expr) walk(yield func(*Expr) bool) bool {
	if e.isLeaf() {
		return yield(e)
	}
	for _, arg := range e.args {
		if !arg.walk(yield) {
			return false
		}
	}
	return true
}

// Type is the kind of e's values, given those of its leaves, or Missing if that is not known.
func (e *Expr) Type(leaf func(*Expr) field.Kind) field.Kind {
	switch {
	case e.op == opField || e.op == opAggregate:
		return leaf(e)
	case e.op == opLiteral:
		return e.literal.Kind
	case e.op == opPosition:
		return field.Number
	case e.function != nil && e.function.Call != nil:
		return e.function.Gives
	case e.isCondition():
		return field.Bool
	}
	kind := field.Null
	for i, arg := range e.args {
		if e.isChoiceOn(i) {
			continue
		}
		k := arg.Type(leaf)
		if kind == field.Null {
			kind = k
		} else if k != kind && k != field.Null {
			return field.Missing
		}
	}
	return kind
}

// isChoiceOn reports whether an argument only decides which of the others is the value.
func (e *Expr) isChoiceOn(i int) bool {
	last := i == len(e.args)-1
	switch {
	case e.op == opCase || e.function == ifFunction:
		return i%2 == 0 && !last
	case e.op == opCaseOf:
		return i == 0 || i%2 == 1 && !last
	default:
		return e.function == nullifFunction && last
	}
}

// The levels of precedence, loosest first.
const (
	levelOr = iota
	levelAnd
	levelNot
	levelComparison
	levelSum
	levelProduct
	levelOperand
)

func (e *Expr) level() int {
	switch e.op {
	case opOr:
		return levelOr
	case opAnd:
		return levelAnd
	case opNot:
		return levelNot
	case "+", "-":
		return levelSum
	case "*", "/", "%":
		return levelProduct
	case opField, opLiteral, opAggregate, opCall, opCase, opCaseOf, opPosition, opNegate, opWhole:
		return levelOperand
	default:
		return levelComparison
	}
}

func (e *Expr) isCondition() bool { return e.level() <= levelComparison }

// within spells e where an operand of at least that level is wanted.
func (e *Expr) within(level int) string {
	if e.level() < level || (e.Aggregate != nil && e.Aggregate.Where != nil) {
		return "(" + e.spell() + ")"
	}
	return e.spell()
}

func spellAll(list []*Expr, level int, separator string) string {
	parts := make([]string, len(list))
	for i, e := range list {
		parts[i] = e.within(level)
	}
	return strings.Join(parts, separator)
}

func (e *Expr) spell() string {
	switch level := e.level(); e.op {
	case opField, opWhole:
		return spellName(e.Field) + e.Selector.spell()
	case opLiteral:
		if e.literal.Kind == field.Text {
			return strconv.Quote(string(e.literal.Text))
		}
		return string(e.literal.Text)
	case opAggregate:
		return e.Aggregate.String()
	case opCall:
		return e.called + "(" + spellAll(e.args, levelOr, ", ") + ")"
	case opPosition:
		return "position(" + spellName(e.Field) + ")"
	case opBetween, opNotBetween:
		return e.args[0].within(levelSum) + " " + string(e.op) + " " + spellAll(e.args[1:], levelSum, " and ")
	case opCase, opCaseOf:
		s, rest := "case", e.args
		if e.op == opCaseOf {
			s += " (" + rest[0].spell() + ")"
			rest = rest[1:]
		}
		for ; len(rest) > 1; rest = rest[2:] {
			s += " when " + spellAll(rest[:2], levelOr, " then ")
		}
		return s + " else " + rest[0].within(levelOr) + " end"
	case opNegate:
		return "-(" + e.args[0].spell() + ")"
	case opNot:
		return "!(" + e.args[0].spell() + ")"
	case opAnd, opOr:
		return spellAll(e.args, levelNot, " "+string(e.op)+" ")
	case opIn, opNotIn:
		return e.args[0].within(levelSum) + " " + string(e.op) + " [" + spellAll(e.args[1:], levelSum, ", ") + "]"
	default:
		return e.args[0].within(max(level, levelSum)) + " " + string(e.op) + " " + e.args[1].within(level+1)
	}
}

func (s *Selector) spell() string {
	switch {
	case s == nil:
		return ""
	case s.Then.Field == field.Name{}:
		return "[" + s.Where.spell() + "]" + s.Then.Selector.spell()
	default:
		return "[" + s.Where.spell() + "]." + s.Then.spell()
	}
}

func spellName(name field.Name) string {
	s := name.String()
	if plain, err := wordOperand(s); name == (field.Name{}) || (err == nil && plain.Field == name && wordLength(s) == len(s)) {
		return s
	}
	return "`" + s + "`"
}

// List is the items of a setting.
type List []*Expr

// String is the canonical spelling.
func (l List) String() string {
	items := make([]string, len(l))
	for i, e := range l {
		items[i] = e.String()
	}
	return strings.Join(items, ",")
}

// Names are what a result calls the items.
func (l List) Names() (names []string) {
	for _, e := range l {
		names = append(names, e.Name())
	}
	return names
}
