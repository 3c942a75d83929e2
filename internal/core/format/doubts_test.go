package format

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/record"
)

func header(name, value string) record.Header {
	return record.Header{Key: []byte(name), Value: []byte(value)}
}

func TestASecondIDBesideASchemaFileIsAWarning(t *testing.T) {
	const sale = "\x04eu\x06"
	for name, write := range map[string]func(id byte) record.Record{
		"confluent": func(id byte) record.Record { return record.Record{Value: []byte(framed(int(id), sale))} },
		"apicurio":  func(id byte) record.Record { return record.Record{Value: []byte(longID[:8] + string(id) + sale)} },
		"glue": func(id byte) record.Record {
			return record.Record{Value: []byte(strings.Replace(glue(0, sale), "f", string(id), 1))}
		},
		"confluent, in a header": func(id byte) record.Record {
			return record.Record{Value: []byte(sale), Headers: []record.Header{header(valueSchemaHeader, framed(int(id), ""))}}
		},
		"apicurio, in a header": func(id byte) record.Record {
			return record.Record{Value: []byte(sale), Headers: []record.Header{header(valueHeaders.global, longID[1:8]+string(id))}}
		},
	} {
		o := local(Avro, saleAvro)
		named, _, _ := strings.Cut(name, ",")
		for _, o.Framing = range []Framing{AnyFraming, must(ParseFraming(named))} {
			p := newProbe(must(New(o)), "k", "v")
			var got []string
			for _, id := range []byte{7, 7, 8, 8, 7} {
				rec := write(id)
				expect(t, name, p.readRecord(&rec), "eu 3")
				got = append(got, fmt.Sprint(p.Doubt() == OtherSchema, len(p.shared.Warnings())))
			}
			expect(t, fmt.Sprint(name, " as ", o.Framing), strings.Join(got, ", "), "false 0, false 0, true 1, true 0, false 0")
		}
	}
}

func TestAnEncryptedFieldIsAWarningIfItIsNamed(t *testing.T) {
	registry := &shelf{schemas: map[string]Schema{"1": {Format: Avro, Text: saleAvro, Encrypted: []string{"e_mail"}}}}
	for named, want := range map[string]Doubt{"e_mail": Encrypted, "item.eMail": Encrypted, "mail": NoDoubt} {
		p := newProbe(must(New(Options{Format: Avro, Registry: registry, Named: []string{"v", named}})), "v")
		for range 2 {
			expect(t, named, p.read(framed(1, "\x04eu\x06")), "3")
			if p.Doubt() != want {
				t.Errorf("%s gives the doubt %d", named, p.Doubt())
			}
		}
		if said := strings.Join(p.shared.Warnings(), ""); strings.Contains(said, "ENCRYPT rule for the field "+named) != (want == Encrypted) {
			t.Errorf("%s: it said %q", named, said)
		}
	}
}

func TestApicurioIsReadOrNamed(t *testing.T) {
	const avro, refund = "\x04eu\x06", "\x08\x03\x12\x02eu"
	const refundName = "\x08\x0a\x06Refund"
	global := header(valueHeaders.global, longID[1:])
	content := header(valueHeaders.content, longID[1:])
	for i, c := range []struct {
		format  Format
		value   string
		headers []record.Header
		want    Numbering
	}{
		{Avro, avro, []record.Header{global}, GlobalID},
		{Avro, avro, []record.Header{content}, ContentID},
		{Avro, longID + avro, nil, GlobalOrContentID},
		{Protobuf, refund, []record.Header{global, header(messageHeader, "Refund")}, GlobalID},
		{Protobuf, longID + refundName + refund, nil, GlobalOrContentID},
		{Protobuf, framed(7, refundName+refund), nil, GlobalOrContentID},
	} {
		text := map[Format]string{Avro: saleAvro, Protobuf: saleProto}[c.format]
		registry := &shelf{schemas: map[string]Schema{"7": {Format: c.format, Text: text}}}
		o := Options{Format: c.format, Registry: registry, Apicurio: true}
		expect(t, fmt.Sprint(i), newProbe(must(New(o)), "k", "v").read(c.value, c.headers...), "eu 3")
		if got := registry.asked[0].Numbering; got != c.want {
			t.Errorf("case %d asks for the numbering %d", i, got)
		}
		o.Apicurio = false
		expect(t, fmt.Sprint(i, " without Apicurio"), newProbe(must(New(o)), "k").read(c.value, c.headers...), "decode: …Apicurio's serializer…/apis/registry/v2")
	}
}

func TestConfluentWritesBytesWithoutALength(t *testing.T) {
	registry := &shelf{schemas: map[string]Schema{
		"1": {Format: Avro, Text: `"bytes"`},
		"2": {Format: Avro, Text: `{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`},
	}}
	s := must(New(Options{Format: Avro, Registry: registry}))
	// The first byte of the second is the length of the rest.
	for value, want := range map[string]string{framed(1, "north"): "north", framed(1, "\x04eu"): "\x04eu", framed(2, "\x04\xd2"): "12.34"} {
		expect(t, "the value", newProbe(s, "").read(value), want)
		expect(t, "the key", string(must(newProbe(s).Key(&record.Record{Key: []byte(value)}))), want)
	}
	expect(t, "JSON inside", newProbe(s, "v").read(framed(1, `{"v":3}`)), "3")
	expect(t, "bare Avro", newProbe(must(New(local(Avro, `"bytes"`))), "").read("\x04eu"), "eu")
}

func TestKeysTakeTheLogicalTypesOfValues(t *testing.T) {
	const (
		raw     = "\x12\x3e\x45\x67\xe8\x9b\x12\xd3\xa4\x56\x42\x66\x14\x17\x40\x00"
		uuid    = `{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`
		decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	)
	inStruct := func(member, value string) string {
		return `{"schema":{"type":"struct","fields":[{"field":"id",` + member + `}]},"payload":{"id":` + value + `}}`
	}
	inRecord := func(member string) Schema {
		return Schema{Format: Avro, Text: `{"type":"record","name":"Key","fields":[{"name":"id","type":` + member + `}]}`}
	}
	registry := &shelf{schemas: map[string]Schema{
		"1": {Format: Avro, Text: uuid}, "2": inRecord(uuid), "3": inRecord(`{"type":"bytes","logicalType":"decimal","scale":2}`),
	}}
	for key, want := range map[string]string{
		inStruct(decimal, `"BNI="`):                     "12.34",
		`{"schema":{` + decimal + `},"payload":"BNI="}`: "12.34",
		inStruct(`"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":0,"value":"BNI="}`): "1234",
		inStruct(`"type":"int32"`, "5"): `{"id":5}`,
		framed(1, raw):                  raw,
		framed(2, raw):                  raw,
		framed(3, "\x06\x01\x04\xd2"):   `{"id":667.7}`,
		"BNI=":                          "BNI=",
	} {
		p := newProbe(must(New(Options{Registry: registry})))
		expect(t, key, string(must(p.TypedKey(&record.Record{Key: []byte(key)}))), want)
	}
	arena := new(field.Arena)
	text := RespellUUID([]byte(raw), arena)
	expect(t, "a UUID's text", string(text), "123e4567-e89b-12d3-a456-426614174000")
	expect(t, "its bytes", string(RespellUUID(text, arena)), raw)
}
