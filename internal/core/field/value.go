package field

import (
	"bytes"
	"strconv"

	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Kind is the type of a value.
type Kind uint8

// The kinds, of which those from Object on are no single value.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	Text
	Object
	Array
	// Fault stands for a value that could not be picked. Its text says why.
	Fault
)

// Unit is how a time is written.
type Unit uint8

// The units. Auto leaves it to TIME_FORMAT.
const (
	Auto Unit = iota
	Seconds
	Millis
	Micros
	Nanos
	RFC3339
	// Days counts dates from 1970.
	Days
	// Zoneless is added to the unit of a wall-clock time that is written as if it were in UTC.
	Zoneless Unit = 1 << 7
)

// Value is what a field holds in the current record, or what an expression gives.
type Value struct {
	// Text is the meaning of a string, and the JSON of anything else. It lies in the record or in an Arena.
	Text []byte
	// A Binary number has no Text. It is Coef / 10^Scale, and Scale is not negative.
	Coef   int64
	Scale  int16
	Binary bool
	// An Enum is Text that also stands for the number Coef.
	Enum bool
	Kind Kind
	// Unit is set where a schema says how this time is written.
	Unit Unit
	// Depth is how many containers lie around the value: see Claim.
	Depth uint16
}

// Present reports whether v is neither missing nor null.
func (v *Value) Present() bool { return v.Kind > Null }

// Claim reports whether v, which may be nil, takes a value found at that depth.
// Where a.b is there both nested and as a literal name, the nested one wins. A
// format that never meets both has no need to ask.
func (v *Value) Claim(depth uint16) bool {
	if v == nil || v.Depth > depth {
		return false
	}
	v.Depth = depth
	return true
}

// Set gives v a kind, and the Text that goes with it.
func (v *Value) Set(kind Kind, text []byte) {
	v.Text = text
	v.Binary = false
	v.Enum = false
	v.Kind = kind
	v.Unit = Auto
}

// SetText makes v a string, or null if b is nil.
func (v *Value) SetText(b []byte) {
	v.Set(Text, b)
	if b == nil {
		v.Kind = Null
	}
}

// SetDecimal makes v the number coef / 10^scale, for a scale of 0 to aggregate.MaxPlaces.
func (v *Value) SetDecimal(coef int64, scale int) {
	v.Coef = coef
	v.Scale = int16(scale)
	v.Binary = true
	v.Enum = false
	v.Kind = Number
	v.Unit = Auto
}

// SetInt makes v a whole number, which is a time unless unit is Auto.
func (v *Value) SetInt(n int64, unit Unit) {
	v.Coef = n
	v.Scale = 0
	v.Binary = true
	v.Enum = false
	v.Kind = Number
	v.Unit = unit
}

// SetEnum makes v the name of a Protobuf enum's value, which compares with its number too.
func (v *Value) SetEnum(name []byte, number int64) {
	v.Set(Text, name)
	v.Coef = number
	v.Scale = 0
	v.Enum = true
}

var trueText, falseText = []byte("true"), []byte("false")

// SetBool makes v true or false.
func (v *Value) SetBool(b bool) {
	v.Set(Bool, falseText)
	if b {
		v.Text = trueText
	}
}

// Is reports whether v is the string s, or is written as s in JSON.
func (v *Value) Is(s string) bool { return v.Present() && !v.Binary && string(v.Text) == s }

// Blank reports a string that stands for "no number", as in web server logs.
func (v *Value) Blank() bool {
	if v.Kind != Text {
		return false
	}
	s := bytes.TrimSpace(v.Text)
	return len(s) == 0 || string(s) == "-"
}

// Number reads a number or a numeric string.
func (v *Value) Number() (aggregate.Value, bool) {
	switch {
	case v.Kind != Number && v.Kind != Text:
		return aggregate.Value{}, false
	case v.Binary || v.Enum:
		return aggregate.Decimal(v.Coef, int(v.Scale)), true
	default:
		return aggregate.ParseNumber(v.Text)
	}
}

// Integer reads a whole number that is written as one.
func (v *Value) Integer() (int64, bool) {
	switch {
	case v.Kind != Number && v.Kind != Text:
		return 0, false
	case v.Binary:
		return v.Coef, v.Scale == 0
	default:
		n, err := strconv.ParseInt(string(v.Text), 10, 64)
		return n, err == nil
	}
}

// Append appends a present value as text: a Binary number in its shortest form.
func (v *Value) Append(dst []byte) []byte {
	switch {
	case !v.Binary:
		return append(dst, v.Text...)
	case v.Scale == 0:
		return strconv.AppendInt(dst, v.Coef, 10)
	default:
		return aggregate.Decimal(v.Coef, int(v.Scale)).AppendJSON(dst)
	}
}

// Bytes is a present value as text, which only a Binary number needs the arena for.
func (v *Value) Bytes(a *Arena) []byte {
	if !v.Binary {
		return v.Text
	}
	return a.Keep(v.Append(a.Bytes))
}

// Excerpt is the start of a present value, safe to put in a sentence.
func (v *Value) Excerpt() string {
	const most = 64
	text, more := v.Bytes(new(Arena)), ""
	if len(text) > most {
		text, more = text[:most], "..."
	}
	if v.Kind == Number || v.Kind == Bool {
		return string(text) + more
	}
	return strconv.Quote(string(text)) + more
}

// An Arena holds the texts that are not in the record as they stand. It only
// grows until its owner empties it, so each of them stays valid until then.
type Arena struct{ Bytes []byte }

// Keep takes Bytes with something appended, and returns what that was:
//
//	text := a.Keep(strconv.AppendInt(a.Bytes, n, 10))
func (a *Arena) Keep(grown []byte) []byte {
	from := len(a.Bytes)
	a.Bytes = grown
	return grown[from:len(grown):len(grown)]
}
