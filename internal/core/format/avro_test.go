package format

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	reference "github.com/twmb/avro"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// An avroSample is a schema, and what makes values of it for the reference library and as JSON.
type avroSample struct {
	schema string
	value  func() (any, string)
}

type avroMaker struct {
	*rand.Rand
	names int
}

func (m *avroMaker) name() string {
	m.names++
	return fmt.Sprint("N", m.names)
}

func (m *avroMaker) sample(depth int) avroSample {
	inBase64 := func(b []byte) (any, string) { return b, quote(base64.StdEncoding.EncodeToString(b)) }
	choices := 13
	if depth > 3 {
		choices = 9
	}
	switch m.IntN(choices) {
	case 0:
		return avroSample{`"boolean"`, func() (any, string) { b := m.IntN(2) == 0; return b, fmt.Sprint(b) }}
	case 1:
		return avroSample{`"int"`, func() (any, string) { n := int32(someInteger(m.Rand)); return n, fmt.Sprint(n) }}
	case 2:
		return avroSample{`{"type":"long"}`, func() (any, string) { n := someInteger(m.Rand); return n, fmt.Sprint(n) }}
	case 3:
		return avroSample{`"float"`, func() (any, string) {
			f := float32(someFloat(m.Rand))
			return f, strconv.FormatFloat(float64(f), 'f', -1, 32)
		}}
	case 4:
		return avroSample{`"double"`, func() (any, string) { f := someFloat(m.Rand); return f, strconv.FormatFloat(f, 'f', -1, 64) }}
	case 5:
		return avroSample{`"string"`, func() (any, string) { s := someString(m.Rand); return s, quote(s) }}
	case 6:
		return avroSample{`"bytes"`, func() (any, string) { return inBase64(someBytes(m.Rand, m.IntN(5))) }}
	case 7:
		return avroSample{`{"type":"fixed","size":3,"name":"` + m.name() + `"}`, func() (any, string) { return inBase64(someBytes(m.Rand, 3)) }}
	case 8:
		return avroSample{`{"type":"enum","symbols":["S0","S1","S2"],"name":"` + m.name() + `"}`, func() (any, string) {
			s := fmt.Sprint("S", m.IntN(3))
			return s, quote(s)
		}}
	case 9:
		return m.record(depth)
	case 10:
		item := m.sample(depth + 1)
		return avroSample{`{"type":"array","items":` + item.schema + `}`, func() (any, string) {
			values := make([]any, m.IntN(4))
			texts := []string{}
			for i := range values {
				var text string
				values[i], text = item.value()
				texts = append(texts, text)
			}
			return values, "[" + strings.Join(texts, ",") + "]"
		}}
	case 11:
		// One entry at most, since the library writes a map in any order.
		item := m.sample(depth + 1)
		return avroSample{`{"type":"map","values":` + item.schema + `}`, func() (any, string) {
			if m.IntN(3) == 0 {
				return map[string]any{}, "{}"
			}
			value, text := item.value()
			return map[string]any{"k": value}, `{"k":` + text + "}"
		}}
	default:
		branch := m.sample(depth + 1)
		if branch.schema[0] == '[' {
			return branch
		}
		return avroSample{fmt.Sprintf([]string{`["null",%s]`, `[%s,"null"]`}[m.IntN(2)], branch.schema), func() (any, string) {
			if m.IntN(3) == 0 {
				return nil, "null"
			}
			return branch.value()
		}}
	}
}

func (m *avroMaker) record(depth int) avroSample {
	samples := make([]avroSample, 1+m.IntN(5))
	fields := []string{}
	for i := range samples {
		samples[i] = m.sample(depth + 1)
		fields = append(fields, fmt.Sprintf(`{"name":"f%d","type":%s}`, i, samples[i].schema))
	}
	namespace := []string{"", `"namespace":"shop.eu",`, `"namespace":"",`}[m.IntN(3)]
	return avroSample{`{"type":"record",` + namespace + `"name":"` + m.name() + `","fields":[` + strings.Join(fields, ",") + "]}", func() (any, string) {
		values, texts := map[string]any{}, []string{}
		for i, s := range samples {
			value, text := s.value()
			values[fmt.Sprint("f", i)], texts = value, append(texts, fmt.Sprintf(`"f%d":%s`, i, text))
		}
		return values, "{" + strings.Join(texts, ",") + "}"
	}}
}

func TestAvroAgreesWithTheReferenceLibrary(t *testing.T) {
	for seed := range uint64(300) {
		m := avroMaker{Rand: rand.New(rand.NewPCG(seed, 1))}
		sample := m.record(0)
		writer := must(reference.Parse(sample.schema))
		o := local(Avro, sample.schema)
		o.Framing = NoFraming
		bare := must(New(o))
		o.Framing = SingleObject
		single := must(New(o))
		for range 3 {
			value, document := sample.value()
			payload := must(writer.Encode(value))
			agree(t, m.Rand, bare, payload, document)
			expect(t, sample.schema, newProbe(single, "").read(string(must(writer.AppendSingleObject(nil, value)))), document)
			expect(t, "cut short", newProbe(bare).read(string(payload[:m.IntN(len(payload))])), "decode: …")
			expect(t, "too long", newProbe(bare).read(string(payload)+"\x00"), "decode: …left over")
		}
	}
}

func avroRecord(types ...string) string {
	for i, t := range types {
		types[i] = fmt.Sprintf(`{"name":"%c","type":%s}`, 'a'+i, t)
	}
	return `{"type":"record","name":"R","fields":[` + strings.Join(types, ",") + "]}"
}

func TestAvroValues(t *testing.T) {
	const variable = `{"type":"record","name":"io.debezium.data.VariableScaleDecimal","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}`
	for _, c := range []struct {
		schema, payload, path, want string
		unit                        field.Unit
	}{
		{schema: `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`, payload: "\x04\xfb\x2e", want: "-12.34"},
		{schema: `{"type":"bytes","logicalType":"decimal","scale":"2"}`, payload: "\x04\x04\xd2", want: "12.34"},
		{schema: `{"type":"bytes","logicalType":"decimal","scale":"two"}`, payload: "\x02x", want: "x"},
		{schema: `{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":9,"scale":-2}`, payload: "\x05", want: "500"},
		{schema: `{"type":"bytes","logicalType":"big-decimal"}`, payload: "\x08\x04\x04\xd2\x06", want: "1.234"},
		{schema: `{"type":"bytes","connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"1"}}`, payload: "\x02\x0f", want: "1.5"},
		{schema: variable, payload: "\x04\x04\x04\xd2", want: "12.34"},
		{schema: variable, payload: "\x04\x04\x04\xd2", path: ".scale", want: "2"},
		{schema: `{"type":"long","logicalType":"timestamp-micros"}`, payload: "\x02", want: "1", unit: field.Micros},
		{schema: `{"type":"int","logicalType":"date"}`, payload: "\x02", want: "1", unit: field.Days},
		{schema: `{"type":"long","connect.name":"io.debezium.time.NanoTimestamp"}`, payload: "\x02", want: "1", unit: field.Nanos | field.Zoneless},
		{schema: `{"type":"long","logicalType":"local-timestamp-micros"}`, payload: "\x02", want: "1970-01-01T00:00:00.000001", unit: field.RFC3339},
		{schema: `{"type":"string","logicalType":"timestamp-millis"}`, payload: "\x021", want: "1"},
		{schema: `"double"`, payload: "\x00\x00\x00\x00\x00\x00\xf0\xff", want: "-Inf"},
		{schema: `"string"`, payload: "\x06a\xff\xfe", want: "a\uFFFD\uFFFD"},
		{schema: `"string"`, payload: "\x0e" + `{"x":5}`, path: ".x", want: "5"},
		{schema: `{"type":"array","items":"int"}`, payload: "\x03\x04\x02\x04\x02\x06\x00", want: "[1,2,3]"},
		{schema: `{"type":"map","values":"int"}`, payload: "\x04\x06x.y\x02\x02z\x04\x00", path: ".x.y", want: "1"},
		{schema: `["null","R"]`, payload: "\x02\x02\x00", want: `{"a":{"a":null}}`},
		{schema: `"boolean"`, payload: "\x07", want: "decode: …neither 0 nor 1"},
		{schema: `["null","int"]`, payload: "\x04", want: "decode: …picks a branch"},
		{schema: `{"type":"array","items":"null"}`, payload: "\xfe\xff\xff\xff\xff\x7f\x00", path: ".x", want: "too_large: …"},
		{schema: `{"type":"array","items":"null"}`, payload: "\xfe\xff\xff\xff\xff\x7f\x00", want: "too_large: …"},
		{schema: `"R"`, path: ".x", want: "too_large: …"},
	} {
		p := newProbe(must(New(local(Avro, avroRecord(c.schema)))), "a"+c.path)
		expect(t, c.schema, p.read(c.payload), c.want)
		if p.values[0].Unit != c.unit {
			t.Errorf("%s has the unit %d, want %d", c.schema, p.values[0].Unit, c.unit)
		}
	}
}

func TestAvroSchemasAsPeopleWriteThem(t *testing.T) {
	const enum = `{"type":"enum","name":"E","symbols":["no","so-so"],"default":"absent"}`
	for schema, want := range map[string]string{
		`/* why */ {"type":"record","name":"a-b","fields":[ // what` + "\n" + `{"name":"a","type":"int","default":"0","doc":"http://x"},]}`: "1",
		`{"type":"error","name":"R","namespace":null,"fields":[{"name":"a","type":["null","null"],"order":"odd"}]}`:                         "null",
		avroRecord(`"E"`, `[`+enum+`,"null"]`): "decode: …ends too early",
		avroRecord(`{"type":` + enum + `}`):    "so-so",
		avroRecord(`"Absent"`):                 `…"Absent" is not defined`,
		avroRecord(`{"type":"array"}`):         "…field a: a type is missing",
		`{"type":"record","name":"R"}`:         "…has no fields",
		`protocol Shop {}`:                     "…is not JSON",
	} {
		s, err := New(local(Avro, schema))
		got := fmt.Sprint(err)
		if err == nil {
			got = newProbe(s, "a").read("\x02")
		}
		expect(t, schema, got, want)
	}
	o := local(Avro, `{"type":"record","name":"R","namespace":"shop","fields":[{"name":"a","type":"E"}]}`)
	o.Schema.Imports = []Import{{"E", enum}, {"E again", enum}}
	expect(t, "a type without a namespace", newProbe(must(New(o)), "a").read("\x02"), "so-so")
}
