package event

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
)

// A Step of UNNEST goes through an array, and calls its element As.
type Step struct {
	Array *expr.Expr
	As    string
}

// Steps are those of UNNEST, outermost first.
type Steps []Step

// String is the canonical spelling.
func (steps Steps) String() string {
	items := make([]string, len(steps))
	for i, s := range steps {
		items[i] = s.Array.String() + " as " + s.As
	}
	return strings.Join(items, ",")
}

// TakePayload reports whether the payload is itself the array of a step.
func (steps Steps) TakePayload() bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return s.Array.IsField() && s.Array.Field == field.Name{} })
}

// ParseStep reads an item of UNNEST, such as "items as item".
func ParseStep(p expr.Parser, item string) (s Step, err error) {
	text, alias := expr.CutAlias(item)
	if alias == "" {
		return s, errors.New("an array needs a name for its element, as in items as item")
	}
	for _, every := range []string{"[*]", "[]", ".*"} { // as JSONPath and jq write it
		text = strings.TrimSuffix(text, every)
	}
	s.As, s.Array = alias, expr.Of(field.Name{})
	if text != "$" && text != "." {
		s.Array, err = p.Value(text)
	}
	if err == nil && strings.Contains(alias, ".") {
		err = fmt.Errorf("the name %s has a dot, which would begin a path", alias)
	}
	return s, err
}

type step struct {
	Step
	list *field.List
	// bit is the array's in Event.Missing.
	bit uint64
	// An array that is no plain path in the payload is computed, and scanned into a tree of its own.
	computed *operand
	tree     *field.Tree
	scanner  *jsonscan.Scanner
}

func (b *binder) step(spec Step) *step {
	s := &step{Step: spec}
	b.setting = inUnnest
	if spec.Array.IsField() && spec.Array.Field.Source == field.Payload {
		scope, path := b.locate(spec.Array.Field.Path)
		if s.list = scope.Each(path); !s.list.Unnest() {
			b.err = cmp.Or(b.err, fmt.Errorf("UNNEST goes through %s twice", spec.Array))
		}
		s.bit = b.want(spec.Array.String(), scope, s.list.Found())
	} else {
		s.computed, s.tree = b.operand(spec.Array, inUnnest), field.NewTree(&b.arena)
		s.list, s.scanner = s.tree.Each(""), jsonscan.New(s.tree)
		s.list.Unnest()
	}
	b.aliases[spec.As] = &s.list.Scope
	return s
}

// A walk goes through the elements of one record.
type walk struct {
	*Decoder
	// visits counts elements, also those that lead to no event.
	events, visits int32
	mostBytes      int
	// lacking has the bits of the arrays that were missing.
	lacking uint64
}

// unnest adds an event for each combination of the steps' elements.
func (d *Decoder) unnest() (bad *Invalid, wait error) {
	if d.tree.Overflowed {
		return tooManyElements(), nil
	}
	w := walk{Decoder: d, mostBytes: d.heldBytes() + maxUnnestedBytes}
	if bad, wait = w.through(d.steps); bad != nil || wait != nil || w.events > 0 {
		return bad, wait
	}
	bad = d.readVoid(Empty)
	e := &d.batch.Events[len(d.batch.Events)-1]
	e.Hints, e.Missing = d.hints, w.lacking
	return bad, nil
}

func tooManyElements() *Invalid {
	return inUnnest.blame(field.Invalidf(ReasonTooLarge, "the record has too much for UNNEST; the limits are %d elements, %d wanted fields in them, and %d MiB of keys and values",
		field.MaxElements, field.MaxKeptValues, maxUnnestedBytes>>20))
}

func (w *walk) through(steps []*step) (bad *Invalid, wait error) {
	if len(steps) == 0 {
		w.events++
		return nil, w.addEvent(w.events - 1)
	}
	s := steps[0]
	if s.computed != nil {
		if bad = w.compute(s); bad != nil {
			return bad, nil
		}
	}
	switch s.list.Found().Kind {
	case field.Missing:
		w.lacking |= s.bit
	case field.Fault:
		return inUnnest.blame(field.Invalidf(ReasonValue, "%s is not an array, so UNNEST cannot go through it", s.Array.Subject())), nil
	}
	for i := 0; i < s.list.Len() && bad == nil && wait == nil; i++ {
		w.visits++
		if w.events == field.MaxElements || w.visits > field.MaxKeptValues || w.heldBytes() > w.mostBytes {
			return tooManyElements(), nil
		}
		s.list.Load(i)
		bad, wait = w.through(steps[1:])
	}
	return bad, wait
}

func (w *walk) compute(s *step) *Invalid {
	v := s.computed.get()
	if w.compiler.Fault != nil {
		return w.fault(inUnnest)
	}
	switch s.tree.Clear(); {
	case v.Kind == field.Array || v.Kind == field.Text:
		s.scanner.Embedded(s.tree.Root, v.Text)
	case v.Present():
		s.list.NotArray()
	}
	if s.tree.Overflowed {
		return tooManyElements()
	}
	return nil
}
