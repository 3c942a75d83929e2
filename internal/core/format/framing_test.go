package format

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/record"
)

// A shelf is a registry that counts the questions to it.
type shelf struct {
	schemas map[string]Schema
	down    bool
	asked   []SchemaID
}

func (s *shelf) Schema(id SchemaID) (Schema, error) {
	s.asked = append(s.asked, id)
	schema, ok := s.schemas[id.String()]
	switch {
	case s.down:
		return Schema{}, errors.New("it is down")
	case !ok:
		return Schema{}, ErrNoSchema
	}
	return schema, nil
}

func glue(compression byte, body string) string {
	if compression == glueZlib {
		var b bytes.Buffer
		w := must(zlib.NewWriterLevel(&b, zlib.BestSpeed))
		must(w.Write([]byte(body)))
		must(0, w.Close())
		body = b.String()
	}
	return string([]byte{glueVersion, compression}) + "0123456789abcdef" + body
}

const (
	saleAvro  = `{"type":"record","name":"Sale","fields":[{"name":"k","type":"string"},{"name":"v","type":"int"}]}`
	saleProto = `syntax = "proto3"; package shop; message Sale { string k = 1; int32 v = 2; message Part { string k = 3; int32 v = 4; } }
		message Refund { int32 v = 1; string k = 2; }`
	longID = "\x00\x00\x00\x00\x00\x00\x00\x00\x07"
)

func TestEveryFramingIsFoundAndCanBeNamed(t *testing.T) {
	const avro, sale, part, refund, json = "\x04eu\x06", "\x0a\x02eu\x10\x03", "\x1a\x02eu\x20\x03", "\x08\x03\x12\x02eu", `{"k":"eu","v":3}`
	schemas := map[Format]string{Avro: saleAvro, Protobuf: saleProto}
	fingerprint := string(binary.LittleEndian.AppendUint64(nil, must(New(local(Avro, saleAvro))).local.fingerprint))
	for _, c := range []struct {
		format  Format
		framing Framing
		value   string
	}{
		{Avro, NoFraming, avro}, {Avro, Confluent, framed(7, avro)}, {Avro, Apicurio, framed(7, avro)}, {Avro, Apicurio, longID + avro},
		{Avro, Glue, glue(0, avro)}, {Avro, Glue, glue(glueZlib, avro)}, {Avro, SingleObject, "\xc3\x01" + fingerprint + avro},

		{Protobuf, NoFraming, sale}, {Protobuf, Delimited, "\x06" + sale},
		{Protobuf, Confluent, framed(7, "\x00"+sale)}, {Protobuf, Confluent, framed(7, "\x02\x02"+refund)}, {Protobuf, Confluent, framed(7, "\x04\x00\x00"+part)},
		{Protobuf, Apicurio, framed(7, "\x08\x0a\x06Refund"+refund)}, {Protobuf, Apicurio, longID + "\x06\x0a\x04Sale" + sale},
		{Protobuf, Apicurio, framed(7, "\x06\x0a\x04Part\x04\x00\x00"+part)},
		{Protobuf, Glue, glue(0, "\x00"+refund)}, {Protobuf, Glue, glue(0, "\x01"+sale)}, {Protobuf, Glue, glue(glueZlib, "\x02"+part)},

		{JSON, NoFraming, json}, {JSON, Confluent, framed(7, json)}, {JSON, Confluent, framed(0, json)}, {JSON, Apicurio, longID + json},
		{JSON, Glue, glue(0, json)}, {JSON, Glue, glue(glueZlib, json)},
	} {
		o := local(c.format, schemas[c.format])
		for _, o.Framing = range []Framing{AnyFraming, c.framing} {
			expect(t, fmt.Sprintf("%s, %s as %s", c.format, c.framing, o.Framing), newProbe(must(New(o)), "k", "v").read(c.value), "eu 3")
		}
	}

	for _, c := range []struct {
		framing     Framing
		value, want string
	}{
		{Glue, avro, "decode: …FRAMING=glue"},
		{Delimited, "\x04" + avro, "eu 3"},
		{Delimited, "\x04" + avro + "\x04" + avro, "decode: …FRAMING=delimited"},
		{AnyFraming, "\xc3\x01another!" + avro, "decode: …another schema than SCHEMA_FILE"},
		{AnyFraming, glue(glueZlib, avro)[:25], "decode: …does not open"},
		{AnyFraming, glue(glueZlib, strings.Repeat("\x00", field.MaxRecordBytes+1)), "too_large: …16 MiB"},
		{AnyFraming, "\x09odd" + avro, "decode: …FRAMING"},
	} {
		o := local(Avro, saleAvro)
		o.Framing = c.framing
		expect(t, fmt.Sprintf("%.20q", c.value), newProbe(must(New(o)), "k", "v").read(c.value), c.want)
	}

	o := local(Protobuf, saleProto)
	expect(t, "Confluent's header", newProbe(must(New(o)), "k").read(refund, record.Header{Key: []byte(valueSchemaHeader), Value: []byte(framed(7, "\x02\x02"))}), "eu")
	for _, o.Framing = range []Framing{AnyFraming, Apicurio} {
		for _, id := range []string{"globalId", "contentId", "artifactId"} {
			read := func(value, message string) string {
				headers := []record.Header{{Key: []byte("apicurio.value." + id), Value: []byte(longID[1:])}}
				if message != "" {
					headers = append(headers, record.Header{Key: []byte(messageHeader), Value: []byte(message)})
				}
				return newProbe(must(New(o)), "k", "v").read(value, headers...)
			}
			expect(t, "Apicurio's header", read(sale, ""), "eu 3")
			expect(t, "with a message", read(refund, "Refund"), "eu 3")
			expect(t, "with another", read(sale, "Other"), "decode: …names a message")
		}
	}
}

// Confluent's Java counts the messages of the registered text, and generated code counts those of maps too.
func TestRoutesPastAMap(t *testing.T) {
	const inner = `message A { int32 a = 1; } message B { int32 b = 1; } }`
	const short = `syntax = "proto3"; message M { map<string, int32> m = 1; ` + inner
	const long = `syntax = "proto3"; message M { repeated MEntry m = 1; message MEntry { option map_entry = true; string key = 1; int32 value = 2; } ` + inner
	registry := &shelf{schemas: map[string]Schema{"1": {Format: Protobuf, Text: short}, "2": {Format: Protobuf, Text: long}}}
	for _, c := range []struct {
		o    Options
		id   int
		want string
	}{
		{Options{Format: Protobuf, Registry: registry}, 1, "abb"},
		{Options{Format: Protobuf, Registry: registry}, 2, "aab"},
		{local(Protobuf, short), 1, "aab"},
	} {
		p := newProbe(must(New(c.o)), "")
		for i, member := range c.want {
			expect(t, fmt.Sprint(c.id, " by ", i), p.read(framed(c.id, string([]byte{4, 0, byte(2 * i), 8, 5}))), fmt.Sprintf(`{"%c":5}`, member))
		}
		expect(t, "past the last", p.read(framed(c.id, "\x04\x00\x06\x08\x05")), "decode: …")
	}
}

// Bare, twoWays has v = 1. After a frame of five bytes, it has v = 9.
const (
	twoWaySchema = `{"type":"record","name":"R","fields":[{"name":"retries","type":"int"},{"name":"v","type":"int"},{"name":"note","type":"bytes"}]}`
	twoWays      = "\x00\x02\x0axx\x02\x12\x00"
	bareOnly     = "\x02\x04\x00"
)

func TestARecordThatReadsTwoWaysFollowsItsTopic(t *testing.T) {
	const unsure = "decode: …FRAMING=none…FRAMING=confluent…set FRAMING"
	for want, before := range map[string][]string{"1": {bareOnly}, "9": {framed(7, bareOnly)}, unsure: {}, unsure + "…": {bareOnly, framed(7, bareOnly)}} {
		s := must(New(local(Avro, twoWaySchema)))
		p := newProbe(s, "v")
		for _, value := range before {
			expect(t, "one way", p.read(value), "2")
		}
		expect(t, "two ways", p.read(twoWays), want)
		expect(t, "again", p.read(twoWays), want)
		expect(t, "another topic", p.readRecord(&record.Record{Topic: "other", Value: []byte(twoWays)}), unsure)

		restarted := must(New(local(Avro, twoWaySchema)))
		restarted.Restore(s.Save())
		expect(t, "after a restart", newProbe(restarted, "v").read(twoWays), want)
	}
}

func TestAReaderAheadNeitherLearnsNorJudges(t *testing.T) {
	s := must(New(local(Avro, twoWaySchema)))
	ahead := newProbe(s, "v")
	inTurn := newProbe(s, "v")
	ahead.Ahead = true
	later := showError(ErrInTurn)
	expect(t, "first of its framing", ahead.read(bareOnly), later)
	expect(t, "first plain key", ahead.keyOf("k"), later)
	if len(s.Save()) > 0 {
		t.Errorf("it has learnt %v", s.Save())
	}
	inTurn.read(bareOnly)
	inTurn.keyOf("k")
	expect(t, "second of its framing", ahead.read(bareOnly), "2")
	expect(t, "second plain key", ahead.keyOf("k"), "k")
	expect(t, "two ways", ahead.read(twoWays), later)
}

func TestDelimitedProtobuf(t *testing.T) {
	const schema = `syntax = "proto3"; message Sale { int64 ts = 1; string k = 2; int64 v = 3; }`
	const oneWay, twoWays = "\x10\x08\x95\x93\xae\xdd\xce3\x12\x05north\x18\x03", "\x0d\x08\x95\x93\xae\xdd\xce3\x12\x02uk\x18\x05"
	for _, values := range [][]string{{oneWay, twoWays}, {twoWays}} {
		s := must(New(local(Protobuf, schema)))
		p := newProbe(s, "ts")
		for _, value := range values {
			expect(t, "delimited", p.read(value), "1773480413589")
		}
		expect(t, "the warning", strings.Join(s.Warnings(), ""), "in topic sales, …set FRAMING")
	}
	expect(t, "a cut record that starts with its length", newProbe(must(New(local(Protobuf, schema))), "k").read("\x12\x7a\x10"+strings.Repeat("x", 16)), "decode: …")
}

func TestSchemasFromARegistry(t *testing.T) {
	registry := &shelf{schemas: map[string]Schema{"1": {Format: Avro, Text: twoWaySchema}, "2": {Format: Protobuf, Text: saleProto}, "3": {Format: Avro, Text: "{"}}}
	p := newProbe(must(New(Options{Format: Avro, Registry: registry})), "v")
	for value, want := range map[string]string{
		framed(1, bareOnly):  "2",
		framed(2, bareOnly):  "decode: schema 2 is protobuf, but FORMAT is avro",
		framed(3, bareOnly):  "decode: schema 3 cannot be read…",
		framed(4, bareOnly):  "decode: …which the registry does not have",
		framed(-4, bareOnly): "decode: …which the registry does not have",
		bareOnly:             "decode: …no schema registry header",
	} {
		expect(t, fmt.Sprintf("%q", value), p.read(value), want)
	}
	for _, id := range registry.asked {
		if id.Number < 0 || id.Subject != "sales-value" {
			t.Errorf("asked for %+v", id)
		}
	}
	registry.down = true
	expect(t, "known", p.read(framed(1, bareOnly)), "2")
	expect(t, "unknown", p.read(framed(5, bareOnly)), "later: it is down")

	o := local(Avro, twoWaySchema)
	o.Registry = registry
	p = newProbe(must(New(o)), "v")
	expect(t, "bare records do not wait for the registry", p.read(bareOnly)+p.read(twoWays), "21")
}

func TestCachesAreBounded(t *testing.T) {
	registry := &shelf{schemas: map[string]Schema{}}
	s := must(New(Options{Format: Avro, Registry: registry}))
	p := newProbe(s, "v")
	for id := 1; id < 2*maxCached; id++ {
		registry.schemas[fmt.Sprint(id)] = Schema{Format: Avro, Text: twoWaySchema}
		expect(t, "a new schema", p.read(framed(id, bareOnly)), "2")
	}
	if len(s.byID) > maxCached || len(p.codecs) > maxCached {
		t.Errorf("%d schemas and %d plans", len(s.byID), len(p.codecs))
	}
}

func (p *probe) keyOf(key string) string {
	text, err := p.Key(&record.Record{Topic: "sales", Key: []byte(key)})
	if err != nil {
		return showError(err)
	}
	return string(text)
}

func keySchemas() *shelf {
	return &shelf{schemas: map[string]Schema{
		"1": {Format: Avro, Text: `"long"`}, "2": {Format: Avro, Text: `"string"`}, "3": {Format: Protobuf, Text: saleProto}, "4": {Format: JSON},
	}}
}

func TestKeyFormats(t *testing.T) {
	const uuid = "123e4567-e89b-12d3-a456-426614174000"
	for _, c := range []struct {
		format    KeyFormat
		key, want string
	}{
		{IntKey, "\xff\xff\xff\xfe", "-2"},
		{IntKey, "42", "key: …KEY_FORMAT=int…2 bytes"},
		{LongKey, framed(1, "\x80\x80\x01"), "25198593"},
		{UUIDKey, "\x12\x3e\x45\x67\xe8\x9b\x12\xd3\xa4\x56\x42\x66\x14\x17\x40\x00", uuid},
		{UUIDKey, strings.ToUpper(uuid), uuid},
		{UUIDKey, strings.ReplaceAll(uuid, "-", "0"), "key: …KEY_FORMAT=uuid"},
		{BytesKey, framed(2, "\x02a"), framed(2, "\x02a")},
		{RegistryKey, framed(1, "\x80\x80\x01"), "8192"},
		{RegistryKey, framed(1, "\x80"), "key: …not avro of schema 1"},
		{RegistryKey, framed(9, "\x02"), "key: …which the registry does not have"},
		{RegistryKey, "plain", "key: …KEY_FORMAT=registry"},
		{AnyKey, framed(2, "\x04eu"), "eu"},
		{AnyKey, framed(2, "\x14user-00001"), "user-00001"},
		{AnyKey, framed(3, "\x00\x0a\x02eu"), `{"k":"eu","v":0}`},
		{AnyKey, framed(4, `{"id":42}`), `{"id":42}`},
		{AnyKey, `{"schema":{"type":"int32"},"payload":42}`, "42"},
		{AnyKey, framed(9, "\x02"), framed(9, "\x02")},
	} {
		p := newProbe(must(New(Options{KeyFormat: c.format, Registry: keySchemas()})))
		expect(t, fmt.Sprintf("%s %q", c.format, c.key), p.keyOf(c.key), c.want)
		if key, err := p.Key(&record.Record{}); key != nil || err != nil {
			t.Errorf("%s: a null key gives %q, %v", c.format, key, err)
		}
	}
}

func TestAKeyThatReadsTwoWaysFollowsItsTopic(t *testing.T) {
	key := framed(1, "\x80\x80\x01")
	for before, want := range map[string]string{"": key, "plain": key, framed(1, "\x02"): "8192"} {
		s := must(New(Options{Registry: keySchemas()}))
		p := newProbe(s)
		p.keyOf(before)
		expect(t, fmt.Sprintf("after %q", before), p.keyOf(key), want)
		if warned := strings.Contains(fmt.Sprint(s.Warnings()), "KEY_FORMAT"); warned != (before == "") {
			t.Errorf("after %q: warned is %v", before, warned)
		}
	}
	registry := keySchemas()
	registry.schemas["sales-key"] = registry.schemas["1"]
	p := newProbe(must(New(Options{Registry: registry})))
	expect(t, "the topic's keys are registered", p.keyOf(key), "8192")

	p = newProbe(must(New(Options{Registry: registry})))
	p.keyOf(framed(9, "\x02"))
	expect(t, "after a key whose schema is gone", p.keyOf(framed(2, "\x02a")), "a")
}

func TestALargeIDIsBelievedBesideAnother(t *testing.T) {
	const large = 1 << 30
	key := framed(large, "\x02a")
	registry := &shelf{schemas: map[string]Schema{fmt.Sprint(large): {Format: Avro, Text: `"string"`}}}
	for value, want := range map[string]string{"{}": key, framed(1, "{}"): key, framed(large+1, "{}"): "a"} {
		got := must(newProbe(must(New(Options{Registry: registry}))).Key(&record.Record{Key: []byte(key), Value: []byte(value)}))
		expect(t, fmt.Sprintf("beside %q", value), string(got), want)
	}
	if len(registry.asked) != 1 {
		t.Errorf("asked for %v", registry.asked)
	}
}

func TestKeysThatOnlyLookFramedStayAsTheyAre(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 3))
	long := func(n int) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n))) }
	for name, keyOf := range map[string]func(i int) string{
		"longs that name schema 1": func(i int) string { return long(0x1808001 + i*3001) },
		"large longs":              func(i int) string { return long(1773480413589 + i<<24) },
		"random":                   func(int) string { return "\x00" + long(random.Int())[1:] + long(random.Int()) },
		"an int and a long":        func(i int) string { return long(i + 1)[4:] + long(i) },
	} {
		registry := keySchemas()
		p := newProbe(must(New(Options{Registry: registry})))
		for i := range 2000 {
			if key := keyOf(i); p.keyOf(key) != key {
				t.Fatalf("%s: %q became %q", name, key, p.keyOf(key))
			}
		}
		if len(registry.asked) > 2 {
			t.Errorf("%s: %d look-ups", name, len(registry.asked))
		}
	}
}
