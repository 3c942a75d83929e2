package format

import (
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"os"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/record"
)

// A recording is what was written with a schema by testdata/Generate.java or generate.py.
type recording struct {
	format  Format
	Schema  string
	Samples []struct {
		Payload []byte
		JSON    string
	}
}

func (r recording) options() Options { return local(r.format, r.Schema) }

func recorded() (all []recording) {
	for _, format := range []Format{Avro, Protobuf} {
		var some []recording
		must(0, json.Unmarshal(must(os.ReadFile("testdata/"+format.String()+".json")), &some))
		for _, r := range some {
			r.format = format
			all = append(all, r)
		}
	}
	return all
}

func TestRecordedPayloads(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	for _, r := range recorded() {
		s := must(New(r.options()))
		for _, sample := range r.Samples {
			agree(t, random, s, sample.Payload, sample.JSON)
		}
	}
}

// FuzzPayloads wants any bytes to be either invalid, or valid JSON as a whole.
func FuzzPayloads(f *testing.F) {
	var all []*Shared
	for i, r := range recorded() {
		all = append(all, must(New(r.options())))
		f.Add(uint8(i), r.Samples[0].Payload)
		f.Add(uint8(i), []byte(glue(glueZlib, string(r.Samples[1].Payload))))
	}
	all = append(all, must(New(local(Protobuf, wellKnown))), must(New(Options{Format: Protobuf, Registry: keySchemas()})))
	f.Add(uint8(len(all)-2), []byte(encode(f, wellKnown, `{"at":"2026-03-14T09:26:53Z","took":"1s","extra":{"a":[1,{"b":null}]}}`)))
	f.Add(uint8(len(all)-1), []byte(framed(3, "\x00\x0a\x02eu")))
	f.Fuzz(func(t *testing.T, which uint8, value []byte) {
		s := all[int(which)%len(all)]
		rec := &record.Record{Key: value, Value: value}
		p := newProbe(s, "")
		if _, err := p.Key(rec); err != nil {
			t.Fatalf("as a key: %v", err)
		}
		if err := p.Fill(rec); err != nil {
			if field.AsInvalid(err) == nil {
				t.Fatal(err)
			}
			return
		}
		if text := p.values[0].Text; !json.Valid(text) {
			t.Fatalf("%s is not JSON", text)
		}
		var document any
		_ = json.Unmarshal(p.values[0].Text, &document) // A number out of range leaves the rest.
		tree := field.NewTree(new(field.Arena))
		list := wishFor(rand.New(rand.NewPCG(uint64(which), 5)), document).plant(&tree.Scope)
		if s.NewReader(tree).Fill(rec) == nil {
			list()
		}
	})
}

// FuzzDescriptors does as FuzzSchemas for Protobuf's binary schemas, which no parser has checked.
func FuzzDescriptors(f *testing.F) {
	for _, schema := range []string{wellKnown, someProto(rand.New(rand.NewPCG(1, 2))), `syntax = "proto3"; message M { map<string, M> m = 1; optional bool a = 2; }`} {
		f.Add(must(proto.Marshal(protodesc.ToFileDescriptorProto(describe(f, schema).ParentFile()))), []byte("\x0a\x05\x0a\x01k\x12\x00"))
	}
	f.Fuzz(func(t *testing.T, descriptor, value []byte) {
		readOrRefuse(t, local(Protobuf, base64.StdEncoding.EncodeToString(descriptor)), value)
	})
}

func readOrRefuse(t *testing.T, o Options, value []byte) {
	if s, err := New(o); err == nil {
		if err := newProbe(s, "", "a", "a.0", "m.k").Fill(&record.Record{Value: value}); err != nil && field.AsInvalid(err) == nil {
			t.Fatal(err)
		}
	}
}

// FuzzSchemas wants any text to be refused, or to be a schema that reads or refuses any payload.
func FuzzSchemas(f *testing.F) {
	for _, r := range recorded() {
		f.Add(r.format == Avro, r.Schema, r.Samples[0].Payload)
	}
	f.Add(false, wellKnown, []byte("\x0a\x00\x22\x00"))
	for seed := range uint64(3) {
		f.Add(false, someProto(rand.New(rand.NewPCG(seed, 2))), []byte("\x0a\x00"))
	}
	f.Fuzz(func(t *testing.T, isAvro bool, schema string, value []byte) {
		o := local(Protobuf, schema)
		if isAvro {
			o.Format = Avro
		}
		readOrRefuse(t, o, value)
	})
}
