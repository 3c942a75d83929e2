package expr

import (
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// This file converts between the values of expressions and those that parcels and state hold.

// unusual begins a carried value that JSON cannot say: an enum, a time whose
// unit its schema gave, or a fault. Its kind, its unit, whether it is an enum,
// the enum's number and its text follow. No JSON begins with this byte.
const unusual = 0

// Carry makes a value one that can be stored, and that Restore gives back but for
// the spelling of a number. It may borrow v's text.
func Carry(v *field.Value, a *field.Arena) aggregate.Value {
	n, isNumber := aggregate.Value{}, false
	if v.Kind == field.Number {
		n, isNumber = v.Number()
	}
	// Today's times in milliseconds are read rightly without their unit.
	plain := !v.Enum && v.Kind != field.Fault && (v.Unit == field.Auto || v.Unit == field.Millis)
	switch {
	case !v.Present():
		return aggregate.Value{}
	case plain && isNumber:
		return n
	case plain && v.Kind == field.Text:
		return aggregate.Text(v.Text)
	case plain && v.Kind != field.Number:
		return aggregate.JSON(v.Text)
	}
	b := append(a.Bytes, unusual, byte(v.Kind), byte(v.Unit))
	if v.Enum {
		b = wire.AppendVarints(append(b, 1), v.Coef)
	} else {
		b = append(b, 0)
	}
	return aggregate.JSON(a.Keep(v.Append(b)))
}

// Restore sets into to a value that was carried, or to the result of an aggregate.
func Restore(into *field.Value, v aggregate.Value, a *field.Arena) {
	if coef, scale, ok := v.Decimal(); ok {
		into.SetDecimal(coef, scale)
		return
	}
	if text, ok := v.Text(); ok {
		into.Set(field.Text, a.Keep(append(a.Bytes, text...)))
		return
	}
	raw, isJSON := v.JSON()
	if !isJSON || raw == "" || raw[0] != unusual {
		json := a.Keep(v.AppendJSON(a.Bytes))
		into.Set(kindOf(json), json)
		return
	}
	in := wire.Reader{Data: a.Keep(append(a.Bytes, raw[1:]...))}
	*into = field.Value{Kind: min(field.Kind(in.Byte()), field.Fault)}
	into.Unit = field.Unit(in.Byte())
	if into.Enum = in.Byte() != 0; into.Enum {
		into.Coef = in.Varint()
	}
	into.Text = in.Data
}

// kindOf returns the kind of JSON that is not a string.
func kindOf(json []byte) field.Kind {
	if len(json) == 0 {
		return field.Null
	}
	switch json[0] {
	case 'n':
		return field.Null
	case 't', 'f':
		return field.Bool
	case '{':
		return field.Object
	case '[':
		return field.Array
	default:
		return field.Number
	}
}

// Plus is the language's addition. It gives aggregate.Unknown if the result is out of range, or if a or b is no number.
func Plus(a, b aggregate.Value) aggregate.Value { return calculate("+", decimal.plus, a, b) }

// Minus subtracts in the same way.
func Minus(a, b aggregate.Value) aggregate.Value { return calculate("-", decimal.minus, a, b) }

// Times multiplies in the same way.
func Times(a, b aggregate.Value) aggregate.Value { return calculate("*", decimal.times, a, b) }

// Over divides in the same way, and gives null for a divisor of 0.
func Over(a, b aggregate.Value) aggregate.Value {
	if b == aggregate.Decimal(0, 0) {
		return aggregate.Value{}
	}
	return calculate("/", decimal.over, a, b)
}

func calculate(sign op, small func(a, b decimal) (decimal, bool), a, b aggregate.Value) aggregate.Value {
	coefA, scaleA, smallA := a.Decimal()
	coefB, scaleB, smallB := b.Decimal()
	if smallA && smallB {
		x, y := decimal{coefA, scaleA}, decimal{coefB, scaleB}
		d, ok := small(x, y)
		if !ok {
			d, ok = small(x.trimmed(), y.trimmed())
		}
		if ok {
			return aggregate.Decimal(d.coef, d.scale)
		}
	}
	if !a.IsNumber() || !b.IsNumber() {
		return aggregate.Unknown
	}
	call := Call{Args: make([]field.Value, 2), Arena: new(field.Arena)}
	Restore(&call.Args[0], a, call.Arena)
	Restore(&call.Args[1], b, call.Arena)
	if operator(sign).Call(&call) != nil {
		return aggregate.Unknown
	}
	n, _ := call.Result.Number()
	return n
}
