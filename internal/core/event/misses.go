package event

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// tableUses says which settings depend on a table's row.
type tableUses struct {
	time, filter bool
	// values are the places in Event.Values of the aggregates that do.
	values []valueUse
}

type valueUse struct {
	place int
	// inWhere is set if the aggregate's condition depends on the row, and not only its argument.
	inWhere bool
}

// names reports whether an expression, which may be nil, has a field under one of the aliases.
func names(e *expr.Expr, aliases ...string) bool {
	if e.IsZero() {
		return false
	}
	for leaf := range e.Leaves() {
		first, _, _ := strings.Cut(leaf.Field.Path, ".")
		if leaf.Field.Source == field.Payload && slices.Contains(aliases, first) {
			return true
		}
	}
	return false
}

// usesOfTable also follows the tables whose key comes from this one's row.
func (o *Options) usesOfTable(index int) tableUses {
	aliases := []string{o.Lookups[index].As}
	for _, later := range o.Lookups[index+1:] {
		if names(later.On, aliases...) {
			aliases = append(aliases, later.As)
		}
	}
	uses := tableUses{time: names(o.TimeField, aliases...), filter: names(o.Filter, aliases...)}
	for place, value := range o.Values {
		if value.Kept || value.CallsSeries() {
			continue
		}
		inWhere := names(value.Where, aliases...)
		if inWhere || names(value.Field, aliases...) || names(value.Rank, aliases...) {
			uses.values = append(uses.values, valueUse{place, inWhere})
		}
	}
	return uses
}

// judgeMisses comes after an event that lacks a row has been read to its end, or
// as far as bad. It returns why the event is invalid, if it is.
func (d *Decoder) judgeMisses(e *Event, bad *Invalid) *Invalid {
	if e.Kind == Marker || bad != nil && bad.Setting == inLookup.name {
		return bad
	}
	stoppedByTime := bad != nil && bad.Reason == ReasonTime
	stoppedByFilter := e.Kind == Filtered || bad != nil && bad.Setting == inFilter.name
	for _, l := range d.lookups {
		// An event that is stopped for reasons of its own needs no row.
		needless := stoppedByTime && !l.uses.time || stoppedByFilter && !l.uses.filter
		if !l.missed || needless {
			continue
		}
		if !l.noted {
			l.Table.NoteMiss(l.key, l.atMs)
			l.noted = true
		}
		if l.Required {
			e.Values = nil
			return l.noRow()
		}
		if bad == nil && (stoppedByFilter || d.lostValue(e, l)) {
			e.Hints |= LostToMiss
		}
	}
	return bad
}

// lostValue reports whether an aggregate that depends on the missing row got nothing from the event.
func (d *Decoder) lostValue(e *Event, l *lookup) bool {
	for _, use := range l.uses.values {
		reader := &d.values[use.place]
		judgedAlready := reader.same >= 0
		if judgedAlready || !e.Values[use.place].IsNull() {
			continue
		}
		// An event that a condition on its own fields leaves out has lost nothing.
		if use.inWhere || reader.where == nil || reader.where() {
			return true
		}
	}
	return false
}

func (l *lookup) noRow() *Invalid {
	summary := fmt.Sprintf("the required table %s has no row for %s", l.As, l.On.Subject())
	return &Invalid{
		Reason:  ReasonLookup,
		Setting: inLookup.name,
		Summary: summary,
		Message: summary + ": " + l.Table.ExplainMiss(l.key, l.atMs),
	}
}

// LastMisses explains the latest search that found no row, for each table that has had one. It quotes keys.
func (o *Options) LastMisses() (examples []string) {
	for _, l := range o.Lookups {
		if example := l.Table.LastMiss(); example != "" {
			examples = append(examples, example)
		}
	}
	return examples
}
