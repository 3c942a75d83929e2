package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A binder settles what the names in expressions over results stand for. An
// aggregate that only an expression names is kept with the others, and not shown.
type binder struct {
	*spec.Spec
	kinds    map[int]field.Kind // of the computed columns
	deciding map[spec.Source]bool
}

func newBinder(s *spec.Spec) binder {
	s.Query.Sources = map[*expr.Expr]spec.Source{}
	return binder{s, map[int]field.Kind{}, map[spec.Source]bool{}}
}

func (b binder) addAggregate(definition string, a aggregate.Spec) (index int) {
	b.Columns = append(b.Columns, definition)
	b.Windows.Aggregates = append(b.Windows.Aggregates, a)
	return len(b.Columns) - 1
}

func (b binder) add(a *expr.Aggregate) (index int) {
	b.Event.Values = append(b.Event.Values, event.ValueOf(a))
	index = b.addAggregate(a.String(), a.Spec)
	b.noteEstimate(a, index)
	return index
}

func (b binder) noteEstimate(a *expr.Aggregate, index int) {
	if a.SpeltAsSQL && !slices.Contains(b.Query.Estimated, index) {
		b.Query.Estimated = append(b.Query.Estimated, index)
	}
}

func (b binder) findOrAdd(a *expr.Aggregate) spec.Source {
	index := slices.Index(b.Columns, a.String())
	if index < 0 {
		index = b.add(a)
	}
	b.noteEstimate(a, index)
	return spec.Source{Kind: spec.FromAggregate, Index: index}
}

// sourceOf gives the source of an aggregate, which may be a quotient of those that state holds.
func (b binder) sourceOf(a *expr.Aggregate) (spec.Source, error) {
	sum, divisor := a.Quotient()
	source := b.findOrAdd(sum)
	source.Divisor = divisor
	switch divisor {
	case expr.TimeHeldMs:
		source.HeldIndex = b.findOrAdd(a.TimeHeld()).Index
	case expr.UnitOfTime:
		unit, err := spec.ParseDuration(a.Unit)
		if err != nil {
			return source, fmt.Errorf("the unit of integral is a duration, such as 1h: %w", err)
		}
		if unit == 0 {
			return source, errors.New("the unit of integral cannot be 0; write 1h for value × hours")
		}
		source.DivisorMs = unit.Milliseconds()
	case expr.NoDivisor, expr.WindowSeconds:
	}
	return source, nil
}

// bind resolves the leaves of an expression that may name the first so many columns.
func (b binder) bind(e *expr.Expr, columns int) (err error) {
	for leaf := range e.Leaves() {
		switch {
		case leaf.Aggregate != nil:
			if b.Query.Sources[leaf], err = b.sourceOf(leaf.Aggregate); err != nil {
				return err
			}
		case leaf.Selector != nil:
			return fmt.Errorf("%s picks from an event, which only an aggregate's argument can", leaf)
		default:
			if b.Query.Sources[leaf], err = b.resolve(leaf.Field.String(), columns); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b binder) resolve(name string, columns int) (spec.Source, error) {
	keys := b.Output.KeyFields
	column := slices.Index(b.Output.Names, name)
	key := slices.Index(keys, name)
	if column >= 0 && column < columns {
		switch {
		case key >= 0:
			return spec.Source{}, fmt.Errorf("%s is both a column and a key field; give the column another name, or write key.%[1]s for the key field", name)
		case b.Query.Columns[column].Computed != nil:
			return spec.Source{Kind: spec.FromComputed, Index: column}, nil
		default:
			return spec.Source{Kind: spec.FromAggregate, Index: b.Query.Columns[column].Aggregate}, nil
		}
	}
	if inKey, ok := strings.CutPrefix(name, "key."); ok && key < 0 {
		key = slices.Index(keys, inKey)
	}
	switch {
	case key >= 0:
		return spec.Source{Kind: spec.FromKey, Index: key}, nil
	case name == "key" && len(keys) <= 1:
		return spec.Source{Kind: spec.FromKey}, nil
	case strings.EqualFold(name, "count"):
		return b.findOrAdd(expr.Count()), nil
	case name == "window_start":
		return spec.Source{Kind: spec.FromStart}, nil
	case name == "window_end":
		return spec.Source{Kind: spec.FromEnd}, nil
	case name == "window" && b.Output.HasWindow:
		return spec.Source{Kind: spec.FromSize}, nil
	case column >= 0:
		return spec.Source{}, fmt.Errorf("a column can only name those before it, and %s is not among them", name)
	}
	return spec.Source{}, b.unknown(name, slices.Concat(b.Output.Names[:columns], keys))
}

func (binder) unknown(name string, known []string) error {
	if at := strings.IndexAny(name, "-+/"); at > 0 && (slices.Contains(known, name[:at]) || name[:at] == "count") {
		return fmt.Errorf("%s is read as one name; write %s %c %s", name, name[:at], name[at], name[at+1:])
	}
	return fmt.Errorf("%s is not one of the columns and key fields [%s]; a field of the events needs an aggregate, as in max(%[1]s)",
		name, strings.Join(known, ", "))
}

// decide notes the aggregates on which a bound expression depends.
func (b binder) decide(e *expr.Expr) {
	for leaf := range e.Leaves() {
		source := b.Query.Sources[leaf]
		if b.deciding[source] {
			continue
		}
		b.deciding[source] = true
		if source.Kind == spec.FromComputed {
			b.decide(b.Query.Columns[source.Index].Computed)
		} else if source.Kind == spec.FromAggregate {
			b.Query.Deciding = append(b.Query.Deciding, source.Index)
		}
	}
}

// typeOf returns the type of a column. It must be asked for each in turn, once that is bound.
func (b binder) typeOf(column int) output.Type {
	c := b.Query.Columns[column]
	if c.Computed == nil {
		return output.TypeOf(b.Windows.Aggregates[c.Aggregate].Kind)
	}
	switch b.kinds[column] = b.kindOf(c.Computed); b.kinds[column] {
	case field.Number:
		return output.Double
	case field.Bool:
		return output.Boolean
	default:
		return output.String
	}
}

func (b binder) kindOf(e *expr.Expr) field.Kind {
	return e.Type(func(leaf *expr.Expr) field.Kind {
		switch source := b.Query.Sources[leaf]; source.Kind {
		case spec.FromComputed:
			return b.kinds[source.Index]
		case spec.FromAggregate:
			return pick(output.TypeOf(b.Windows.Aggregates[source.Index].Kind) == output.String, field.Missing, field.Number)
		default:
			return field.Text
		}
	})
}
