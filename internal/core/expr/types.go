package expr

import (
	"bytes"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// This file says which types each function and operator takes. The checks, the
// messages and the tables of the manual all come from it.

// A reading is what an operand makes of one kind of value.
type reading uint8

const (
	// refused is a wrong type.
	refused reading = iota
	asItIs
	// asNumber reads a string too. A blank one is null, and any other that is no number is refused.
	asNumber
	// asNumberOrNull is asNumber that refuses nothing.
	asNumberOrNull
	asNull
	// asText takes a number or a boolean as it was written.
	asText
	// asJSON searches the JSON of an object or an array, as if it were text.
	asJSON
	// asElements goes through an array.
	asElements
	// asTime takes what TIME_FIELD would. A blank string is null.
	asTime
)

// An Operand is what one place of a function or an operator takes. Null and
// missing values never come to it.
type Operand struct {
	// name is how the manual and the messages call it.
	name  string
	reads [field.Fault]reading
}

type readings = [field.Fault]reading

// The operands.
var (
	aValue = &Operand{"any value", readings{
		field.Bool: asItIs, field.Number: asItIs, field.Text: asItIs, field.Object: asItIs, field.Array: asItIs,
	}}
	aNumber = &Operand{"a number", readings{
		field.Number: asNumber, field.Text: asNumber,
	}}
	perhapsANumber = &Operand{"perhaps a number", readings{
		field.Bool: asNull, field.Number: asNumberOrNull, field.Text: asNumberOrNull, field.Object: asNull, field.Array: asNull,
	}}
	aText = &Operand{"text", readings{
		field.Bool: asText, field.Number: asText, field.Text: asText,
	}}
	aTextOrArray = &Operand{"text or an array", readings{
		field.Bool: asText, field.Number: asText, field.Text: asText, field.Array: asElements,
	}}
	aTime = &Operand{"a time", readings{
		field.Number: asTime, field.Text: asTime, field.Object: asTime, field.Array: asTime,
	}}
	searchedText = &Operand{"text to search", readings{
		field.Bool: asText, field.Number: asText, field.Text: asText, field.Object: asJSON, field.Array: asJSON,
	}}
	aContainer = &Operand{"a container", readings{
		field.Bool: asText, field.Number: asText, field.Text: asText, field.Object: asJSON, field.Array: asElements,
	}}
)

// read makes a present value what the operand takes, which may be null. A cause
// says why the value has a wrong type, and continues "field x …".
func (o *Operand) read(v *field.Value, a *field.Arena) (cause string) {
	switch o.reads[v.Kind] {
	case refused:
		return o.refusal(v)
	case asNumber:
		if v.Blank() {
			v.Kind = field.Null
		} else if !toNumber(v, a) {
			return o.refusal(v)
		}
	case asNumberOrNull:
		if !toNumber(v, a) {
			v.Kind = field.Null
		}
	case asNull:
		v.Kind = field.Null
	case asText, asJSON:
		v.Set(field.Text, v.Bytes(a))
	case asTime:
		if v.Blank() {
			v.Kind = field.Null
		}
	case asItIs, asElements:
	}
	return ""
}

// refusal says that a value is not what the operand takes, and what to do about it.
func (o *Operand) refusal(v *field.Value) (cause string) {
	cause = "is not " + o.name
	switch {
	case v.Kind == field.Number:
		return "is a number out of range"
	case v.Kind == field.Array:
		return cause + " but an array; UNNEST makes each of its elements an event"
	case v.Kind == field.Object:
		return cause + " but an object; name a member inside it"
	case v.Kind == field.Text && bytes.HasSuffix(v.Text, []byte("=")):
		return cause + "; if it is a Kafka Connect decimal, send the schema with it or set decimal.handling.mode=string"
	default:
		return cause
	}
}

// NotANumber says why a present value is no number, to continue "field x …".
func NotANumber(v *field.Value) (cause string) { return aNumber.refusal(v) }

// A rule is how two kinds of value are compared.
type rule uint8

const (
	// unordered values have the wrong types.
	unordered rule = iota
	// byNumber reads a string as a number. A blank one is null, and any other
	// that is no number is unequal, and has the wrong type for an order.
	byNumber
	// byBytes compares text, or else JSON as it was written.
	byBytes
	// byNumberOrBytes is byNumber for two numeric strings, unless one is in quotes in the setting.
	byNumberOrBytes
	// unlikeButByBytes is byBytes for kinds that are hardly ever meant to be compared.
	unlikeButByBytes
	// unlike values are unequal, and comparing them is a sign of a wrong setting.
	unlike
)

// rules has a rule for the kind on the left and the kind on the right.
type rules [field.Fault][field.Fault]rule

// equalities is for ==, !=, in, nullif, "case x when" and the elements of contains.
var equalities = rules{
	field.Bool:   {field.Bool: byBytes, field.Number: unlike, field.Text: byBytes, field.Object: unlike, field.Array: unlike},
	field.Number: {field.Bool: unlike, field.Number: byNumber, field.Text: byNumber, field.Object: unlike, field.Array: unlike},
	field.Text:   {field.Bool: byBytes, field.Number: byNumber, field.Text: byBytes, field.Object: unlikeButByBytes, field.Array: unlikeButByBytes},
	field.Object: {field.Bool: unlike, field.Number: unlike, field.Text: unlikeButByBytes, field.Object: byBytes, field.Array: unlike},
	field.Array:  {field.Bool: unlike, field.Number: unlike, field.Text: unlikeButByBytes, field.Object: unlike, field.Array: byBytes},
}

// orders is for <, <=, >, >= and between.
var orders = rules{
	field.Number: {field.Number: byNumber, field.Text: byNumber},
	field.Text:   {field.Number: byNumber, field.Text: byNumberOrBytes},
}

// A textOperator is a condition on text.
type textOperator struct {
	// left is what it takes on that side. On the right it takes searchedText.
	left *Operand
	// holds is nil for those that take a pattern in quotes.
	holds func(s, part []byte) bool
	// meaning is its line in the manual.
	meaning string
}

var textOperators = map[op]textOperator{
	"contains":   {aContainer, bytes.Contains, "The text has that part, or the array has an element that equals it."},
	"startsWith": {searchedText, bytes.HasPrefix, "The text begins with that part."},
	"endsWith":   {searchedText, bytes.HasSuffix, "The text ends with that part."},
	"matches":    {searchedText, nil, "A regular expression, in Go's syntax and in quotes, matches somewhere in the text."},
	"like":       {searchedText, nil, "The whole text fits a pattern in quotes, in which `%` is any text, `_` is one character, and `\\` makes the next one plain."},
	"ilike":      {searchedText, nil, "The same as `like`, in any letter case."},
}
