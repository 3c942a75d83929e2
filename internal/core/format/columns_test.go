package format

import (
	"encoding/json"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	reference "github.com/twmb/avro"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/record"
)

// wholeTree shows all that a caller can learn from a reader about the record at hand.
func (p *probe) wholeTree() string {
	tree := p.target.Tree
	shown := fmt.Sprint(p.Doubt(), p.Borrowed(), tree.Tombstone, tree.Unread)
	for _, v := range p.values {
		shown += fmt.Sprint(" ", v.Kind, ":", show(v))
		if v.Present() {
			shown += fmt.Sprint(":", v.Unit, v.Enum)
		}
	}
	return shown
}

// columnsAgree wants each row of the columns to be what its record gives by itself. It returns the rows.
func columnsAgree(t *testing.T, s *Shared, paths []string, values []string) field.Rows {
	t.Helper()
	records := make([]record.Record, len(values))
	for i, value := range values {
		records[i] = record.Record{Topic: "sales", Value: []byte(value)}
	}
	together, alone := newProbe(s, paths...), newProbe(s, paths...)
	var rows field.Rows
	// The first round teaches the reader the frame and the members, and the last finds what the second has left.
	for range 3 {
		slices.Reverse(records)
		_, rows = together.FillColumns(records)
		for row := range records {
			rec := &records[row]
			if rows&field.Row(row) == 0 {
				_ = together.Fill(rec) // It must not disturb the rows.
				continue
			}
			together.Load(row)
			if err := alone.Fill(rec); err != nil || together.wholeTree() != alone.wholeTree() {
				t.Fatalf("%q gives for %q\n got %s\nwant %s (%v)", rec.Value, paths, together.wholeTree(), alone.wholeTree(), err)
			}
		}
	}
	return rows
}

// A source makes payloads of one schema, each with its JSON.
type source struct {
	options Options
	next    func() (value, document string)
}

func registryOf(format Format, schema string) Options {
	return Options{Format: format, Registry: &shelf{schemas: map[string]Schema{"1": {Format: format, Text: schema}}}}
}

func someSource(t *testing.T, format Format, random *rand.Rand) source {
	if format == Protobuf {
		schema := someProto(random)
		descriptor := describe(t, schema)
		return source{registryOf(Protobuf, schema), func() (string, string) {
			m := someMessage(random, dynamicpb.NewMessage(descriptor), 0)
			return framed(1, "\x00"+string(must(proto.MarshalOptions{Deterministic: true}.Marshal(m.Interface())))), modelJSON(m)
		}}
	}
	sample := (&avroMaker{Rand: random}).record(0)
	if format == JSON {
		return source{Options{}, func() (string, string) {
			_, document := sample.value()
			return document, document
		}}
	}
	writer := must(reference.Parse(sample.schema))
	return source{registryOf(Avro, sample.schema), func() (string, string) {
		value, document := sample.value()
		return framed(1, string(must(writer.Encode(value)))), document
	}}
}

func TestColumnsHoldWhatEachRecordGivesAlone(t *testing.T) {
	for _, format := range []Format{JSON, Avro, Protobuf} {
		inColumns := 0
		for seed := range uint64(300) {
			random := rand.New(rand.NewPCG(seed, 4))
			from := someSource(t, format, random)
			var values []string
			var parsed any
			for range 1 + random.IntN(field.MaxRows/3) {
				value, document := from.next()
				must(0, json.Unmarshal([]byte(document), &parsed))
				damaged := []byte(value)
				damaged[random.IntN(len(damaged))] = byte(random.Uint32())
				values = append(values, value, string(damaged), value[:random.IntN(len(value))])
			}
			rows := columnsAgree(t, must(New(from.options)), wishFor(random, parsed).paths, values)
			inColumns += bits.OnesCount64(uint64(rows))
		}
		if inColumns < 50 {
			t.Errorf("%s: only %d records were read into columns", format, inColumns)
		}
	}
}

func TestUsualRecordsAreAllReadIntoColumns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	for _, format := range []Format{Avro, Protobuf} {
		for _, decimal := range []bool{false, true} {
			schema, write := flatShape(format, decimal)
			var values []string
			for range field.MaxRows {
				values = append(values, string(write(somePurchase(random))))
			}
			if rows := columnsAgree(t, must(New(registryOf(format, schema))), []string{"ts", "user", "amount"}, values); ^rows != 0 {
				t.Errorf("%s: the rows %b were left out", schema, ^rows)
			}
		}
	}
}

func TestColumnsOfJSONKnowEnvelopesAndDottedNames(t *testing.T) {
	values := []string{
		`{"a":1,"b.c":2}`, `{"a":1,"b":{"c":3},"b.c":2}`, `{"a":1,"a":"again"}`, `{}`, `[1]`, `7`, `{"a":1}}`, `{"a":1,}`,
		`{"a":1,"schema":null,"payload":null}`, `{"schema":null,"payload":null}`, `{"a":1,"schema":null,"payload":"{}"}`,
		`{"a":1,"schema":null,"payload":{"a":2}}`, `{"a":"\u00e9","b":"{\"c\":4}"}`, "\x00\x00\x00\x00\x01" + `{"a":5}`, glue(0, `{"a":6}`),
	}
	for _, paths := range [][]string{{"a", "b.c"}, {"", "a"}, {"payload", "a"}} {
		if columnsAgree(t, must(New(Options{})), paths, values) == 0 {
			t.Errorf("%q: no record was read into columns", paths)
		}
	}
}

func FuzzAvroColumns(f *testing.F) {
	schema := avroRecord(`"long"`, `["null","string"]`, `{"type":"bytes","logicalType":"decimal","precision":20,"scale":2}`, `"string"`,
		`{"type":"array","items":"null"}`, `["null",{"type":"record","name":"In","fields":[{"name":"n","type":"int"}]}]`, `"int"`, `"bytes"`)
	const usual = "\x02\x02\x04eu\x04\x04\xd2\x06key\x02\x00\x02\x06\x08\x10 8 bytes"
	f.Add(usual)
	s := must(New(registryOf(Avro, schema)))
	f.Fuzz(func(t *testing.T, payload string) {
		values := []string{framed(1, usual), framed(1, payload), framed(1, usual)}
		if rows := columnsAgree(t, s, []string{"a", "b", "c", "d", "f.n"}, values); rows&0b101 != 0b101 {
			t.Errorf("the rows %b lack those beside the payload", rows)
		}
	})
}

func TestColumnsOfProtobufInItsCorners(t *testing.T) {
	for _, c := range []struct{ schema, path, payload string }{
		// The last bytes look like the tag of the field that is left out, and like a number that has no end.
		{`syntax = "proto3"; message M { int64 ts = 1; string user = 2; string city = 3; int64 count = 4; }`, "count", "\x08\x01\x12\x01u\x1a\x0bNew üö日"},
		{`syntax = "proto3"; message M { int64 ts = 1; double amount = 2; bool refunded = 3; }`, "amount", "\x08\x01\x11\x18\x85\xeb\x91\xb8\x9e\x85\xc0"},
		{`syntax = "proto2"; import "google/protobuf/wrappers.proto";
			message M { optional google.protobuf.Int64Value a_b = 1; optional int64 a__b = 2; optional string s = 3; }`, "aB", "\x0a\x02\x08\x07\x10\x09\x1a\x03abc"},
	} {
		value := framed(1, "\x00"+c.payload)
		s := must(New(registryOf(Protobuf, c.schema)))
		must(0, newProbe(s).Fill(&record.Record{Value: []byte(value)}))
		columnsAgree(t, s, []string{c.path}, []string{value, value})
	}
}
