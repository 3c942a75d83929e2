package event

import (
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A valueReader gives one of Event.Values.
type valueReader struct {
	// from is nil for a plain count.
	from  *operand
	want  aggregate.Want
	where func() bool
	// numeric is set if a blank is no value: where a number is wanted, and for count(f) beside an aggregate that wants one from f.
	numeric bool
	// level is that of the innermost element that it reads.
	level int
	// same is the place of an earlier reader that gives the same value, or -1.
	same int
	// plainNumber is a short cut to the field, if a number is wanted from it on no condition.
	plainNumber *field.Value
	// kept and unknown are those of the ValueSpec.
	kept, unknown bool
}

// valueReaders puts the ranks after all values, as package aggregate wants them.
func (b *binder) valueReaders(values []ValueSpec) (readers []valueReader) {
	specs := slices.Clone(values)
	for _, s := range values {
		if s.Rank != nil {
			specs = append(specs, ValueSpec{Field: s.Rank, Want: aggregate.WantNumber, Where: s.Where, Kept: s.Kept, Unknown: s.Unknown})
		}
	}
	type spelling struct {
		field, where string
		want         aggregate.Want
		kept         bool
	}
	first := map[spelling]int{}
	for i, s := range specs {
		if s.Unknown {
			readers = append(readers, valueReader{same: -1, unknown: true})
			continue
		}
		spelt := spelling{s.Field.String(), s.Where.String(), s.Want, s.Kept}
		if same, ok := first[spelt]; ok {
			readers = append(readers, valueReader{same: same})
			continue
		}
		first[spelt] = i
		b.compiler.Optional = s.Where != nil
		b.kept = s.Kept
		r := valueReader{want: s.Want, same: -1, kept: s.Kept}
		r.numeric = s.Want == aggregate.WantNumber || s.Want == aggregate.WantPresence && s.besideANumber(specs)
		r.level = b.compiler.Levels.LevelOf(func() {
			if s.Want == aggregate.WantAny {
				r.from = b.lasting(s.Field, inAggregates)
			} else {
				r.from = b.operand(s.Field, inAggregates)
			}
			r.where = b.condition(s.Where, inWhere)
		})
		if r.want == aggregate.WantNumber && r.where == nil && r.from != nil {
			r.plainNumber = r.from.direct
		}
		readers = append(readers, r)
	}
	b.compiler.Optional = false
	b.kept = false
	return readers
}

func (d *Decoder) readValues(e *Event) *Invalid {
	readers := d.values
	values := d.batch.takeValues(d.width)
	for i := range readers {
		r, into := &readers[i], &values[i]
		if r.same >= 0 {
			*into = values[r.same]
			continue
		}
		if r.plainNumber != nil && readNumber(r.plainNumber, into) {
			continue
		}
		if r.where == nil && r.from == nil && !r.unknown {
			*into = aggregate.Present
		} else if bad := d.readOrKeep(r, into); bad != nil {
			return bad
		}
	}
	if d.series != nil {
		if bad := d.readSeries(values[len(readers):]); bad != nil {
			return bad
		}
	}
	e.Values = values
	return nil
}

// readNumber takes a value that is written as a number, and is in range.
func readNumber(v *field.Value, into *aggregate.Value) (ok bool) {
	switch {
	case v.Kind != field.Number:
		return false
	case v.Binary:
		*into = aggregate.Decimal(v.Coef, int(v.Scale))
		return true
	default:
		*into, ok = aggregate.ParseNumber(v.Text)
		return ok
	}
}

func (d *Decoder) readWhere(r *valueReader, into *aggregate.Value) *Invalid {
	if r.where != nil {
		holds := r.where()
		if d.compiler.Fault != nil {
			return d.fault(inWhere)
		}
		if !holds {
			*into = aggregate.Value{}
			return nil
		}
	}
	if r.from == nil {
		*into = aggregate.Present
		return nil
	}
	return d.readValue(r, r.from.get(), into)
}

// readValue takes what the reader's operand has just given.
func (d *Decoder) readValue(r *valueReader, v *field.Value, into *aggregate.Value) *Invalid {
	switch {
	case d.compiler.Fault != nil:
		return d.fault(inAggregates)
	case !v.Present() || (r.numeric && v.Kind == field.Text && v.Blank()):
		*into = aggregate.Value{}
	case r.want == aggregate.WantNumber || (r.want == aggregate.WantAny && v.Kind == field.Number):
		var ok bool
		if *into, ok = v.Number(); !ok {
			return r.from.refuse(v, r.from.WhyNoNumber(v))
		}
	case r.want != aggregate.WantAny:
		*into = aggregate.Present
	case len(v.Text) > MaxTextBytes:
		return r.from.tooLong()
	case v.Kind == field.Text:
		*into = aggregate.Text(d.own(v.Text))
	default:
		*into = aggregate.JSON(d.own(v.Text))
	}
	return nil
}

func (o *operand) tooLong() *Invalid {
	return o.blame(field.Invalidf(ReasonTooLarge, "%s is longer than the limit of %d KiB", o.Subject(), MaxTextBytes>>10))
}
