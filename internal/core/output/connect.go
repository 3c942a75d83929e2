package output

import (
	"bytes"
	"encoding/base64"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/jsontext"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Type is the type of a column, as Kafka Connect's JsonConverter spells it. A job's
// schema is the same for every result and has no nested type, so that it can be a table.
type Type string

// The types. A String column gives a value of any other type as its JSON.
const (
	String    Type = `"type":"string"`
	Boolean   Type = `"type":"boolean"`
	Int32     Type = `"type":"int32"`
	Int64     Type = `"type":"int64"`
	Double    Type = `"type":"double"`
	Timestamp Type = `"type":"int64","name":"org.apache.kafka.connect.data.Timestamp","version":1`
	Decimal   Type = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"9"}`
)

const decimalScale = 9

// TypeOf returns the type of an aggregate's column.
func TypeOf(kind aggregate.Kind) Type {
	switch kind {
	case aggregate.Count, aggregate.CountValues, aggregate.Distinct, aggregate.DistinctExact:
		return Int64
	case aggregate.Sum:
		return Decimal
	case aggregate.First, aggregate.Last, aggregate.MaxBy, aggregate.MinBy, aggregate.Collect, aggregate.CollectSet, aggregate.Histogram:
		return String // Their type may differ from event to event.
	default:
		return Double
	}
}

// connect writes the parts of a result in which the Connect format differs.
type connect struct {
	Options
	keyPrefix, valuePrefix string // envelopes, up to their payloads
	keyLabels              []string

	text           []byte
	n, next, digit big.Int
}

func newConnect(o Options) *connect {
	c := &connect{Options: o}
	var fields []string
	add := func(name string, typ Type, optional bool) {
		fields = append(fields, `{"field":`+string(jsontext.AppendString(nil, name))+","+string(typ)+`,"optional":`+strconv.FormatBool(optional)+"}")
	}
	envelope := func(name string) string {
		return `{"schema":{"type":"struct","name":"` + name + `","optional":false,"fields":[` + strings.Join(fields, ",") + `]},"payload":`
	}
	for _, name := range keyColumnNames(o) {
		add(name, String, true)
		c.keyLabels = append(c.keyLabels, label(name))
	}
	add("window_start", Timestamp, false)
	add("window_end", Timestamp, false)
	if o.HasWindow {
		add("window", String, false)
	}
	c.keyPrefix = envelope("tidemark.Window")

	add("key_encoding", String, true)
	add("firing", String, false)
	add("revision", Int32, false)
	if o.HasRank {
		add("rank", Int32, true)
	}
	if o.HasRetracted {
		add("retracted", Boolean, true)
	}
	for i, name := range o.Names {
		add(name, o.Types[i], true)
	}
	add("replaces", String, true)
	c.valuePrefix = envelope("tidemark.Result")
	return c
}

// keyColumnNames gives "key" for one field, as in plain results, and for several
// their names as SQL identifiers, each with "key_" in front if it is taken.
func keyColumnNames(o Options) []string {
	if len(o.KeyFields) < 2 {
		return []string{"key"}
	}
	taken := append(o.Members()[1:], o.Names...) // "key" is free
	for _, field := range o.KeyFields {
		name := strings.Join(strings.FieldsFunc(field, func(r rune) bool {
			return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
		}), "_")
		for name == "" || slices.ContainsFunc(taken, func(t string) bool { return strings.EqualFold(t, name) }) {
			name = "key_" + name
		}
		taken = append(taken, name)
	}
	return taken[len(taken)-len(o.KeyFields):]
}

// appendIdentity opens an object with the result's key columns and window.
func (c *connect) appendIdentity(b []byte, r *Result) []byte {
	b = append(b, '{')
	inBase64 := event.KeyIsBinary(r.Key)
	labels := c.keyLabels
	for column := range event.KeyColumns(r.Key) {
		b = append(column.AppendJSON(append(b, labels[0]...), inBase64), ',')
		labels = labels[1:]
	}
	b = strconv.AppendInt(append(b, `"window_start":`...), r.StartMs, 10)
	return appendSize(strconv.AppendInt(append(b, `,"window_end":`...), r.EndMs, 10), r)
}

// appendRest appends the optional fields that end a result.
func (c *connect) appendRest(b []byte, r *Result) []byte {
	if c.HasRank && r.Rank == 0 {
		b = append(b, `,"rank":null`...)
	}
	if c.HasRetracted && !r.Retracted {
		b = append(b, `,"retracted":null`...)
	}
	if event.KeyIsBinary(r.Key) {
		b = append(b, `,"key_encoding":"base64"`...)
	} else {
		b = append(b, `,"key_encoding":null`...)
	}
	if len(r.Replaces) == 0 {
		return append(b, `,"replaces":null`...)
	}
	c.text = appendSpans(c.text[:0], r.Replaces)
	return jsontext.AppendString(append(b, `,"replaces":`...), c.text)
}

// retype gives the JSON value at b[start:] the type of its column.
func (c *connect) retype(b []byte, start, column int) []byte {
	switch value := b[start:]; {
	case string(value) == "null" || value[0] == '"':
		return b
	case c.Types[column] == String:
		c.text = append(c.text[:0], value...)
		return jsontext.AppendString(b[:start], c.text)
	case c.Types[column] == Decimal:
		unscaled := c.unscaled(value)
		return append(base64.StdEncoding.AppendEncode(append(b[:start], '"'), unscaled), '"')
	default:
		return b
	}
}

var bigOne, bigTen = big.NewInt(1), big.NewInt(10)

// unscaled rounds a plain decimal to decimalScale places, half away from zero,
// and returns its digits as one integer in big-endian two's complement.
func (c *connect) unscaled(decimal []byte) []byte {
	decimal, negative := bytes.CutPrefix(decimal, []byte("-"))
	whole, fraction, _ := bytes.Cut(decimal, []byte("."))
	c.text = append(append(append(c.text[:0], whole...), fraction...), "0000000000"...)
	digits := len(whole) + decimalScale

	n := c.n.SetInt64(0)
	for _, d := range c.text[:digits] {
		n.Add(c.next.Mul(n, bigTen), c.digit.SetInt64(int64(d-'0')))
	}
	if c.text[digits] >= '5' {
		n.Add(n, bigOne)
	}
	// The bits of −n are those of n−1, inverted.
	if negative = negative && n.Sign() > 0; negative {
		n.Sub(n, bigOne)
	}
	out := n.FillBytes(c.text[:n.BitLen()/8+1])
	if negative {
		for i := range out {
			out[i] = ^out[i]
		}
	}
	return out
}
