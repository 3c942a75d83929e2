package event

import (
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// CanKeep reports whether a removed aggregate can be computed beside the job's
// own, and change nothing for them.
func (o Options) CanKeep(value ValueSpec) bool {
	without := compile(o)
	o.Values = append(slices.Clip(o.Values), value)
	with := compile(o)
	if with.err != nil {
		return false
	}
	if o.Format == format.Raw && len(with.tree.Values) != len(without.tree.Values) {
		return false
	}
	// A key that cannot be read makes its record invalid.
	if with.readsKafkaKey() != without.readsKafkaKey() {
		return false
	}
	// Naming more of an element would make records invalid in which UNNEST finds an object.
	if !slices.EqualFunc(with.steps, without.steps, func(a, b *step) bool { return (a.object == nil) == (b.object == nil) }) {
		return false
	}
	// A table holds only the fields that the job's own settings name.
	return slices.EqualFunc(with.lookups, without.lookups, func(a, b *lookup) bool {
		samePath := func(a, b *field.Node) bool { return a.Path == b.Path }
		return len(a.fields) == len(b.fields) && slices.EqualFunc(a.tree.Wanted, b.tree.Wanted, samePath)
	})
}

func (b *binder) readsKafkaKey() bool {
	return slices.ContainsFunc(b.outside, func(o outside) bool { return o.Source == field.Key })
}

// besideANumber reports whether some aggregate wants a number from the same
// field. A kept one has no such effect on those that results show.
func (s ValueSpec) besideANumber(all []ValueSpec) bool {
	return slices.ContainsFunc(all, func(other ValueSpec) bool {
		return other.Want == aggregate.WantNumber && (s.Kept || !other.Kept) && other.Field.String() == s.Field.String()
	})
}

// readOrKeep gives a value. That of a kept aggregate is unknown where another would make the event invalid.
func (d *Decoder) readOrKeep(r *valueReader, into *aggregate.Value) *Invalid {
	if !r.kept && !r.unknown {
		return d.readWhere(r, into)
	}
	comparedUnlike := d.compiler.ComparedUnlike
	if r.unknown || d.readWhere(r, into) != nil {
		*into = aggregate.Unknown
	}
	d.compiler.ComparedUnlike = comparedUnlike
	return nil
}
