package event

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/avro"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/tidemark-stream/tidemark/internal/core/format"
)

// oneSchema is a registry that has the same schema under every id.
type oneSchema format.Schema

func (s oneSchema) Schema(format.SchemaID) (format.Schema, error) { return format.Schema(s), nil }

// inFormat returns options, and what writes JSON as a registry's serializer would, by way of the reference libraries.
func inFormat(t testing.TB, f format.Format, schema string) (format.Options, func(document string) Record) {
	o := format.Options{Format: f, Registry: oneSchema{Format: f, Text: schema}}
	switch f {
	case format.Avro:
		writer := must(avro.Parse(schema))
		return o, func(document string) Record {
			var v any
			must(0, json.Unmarshal([]byte(document), &v))
			return payload("\x00\x00\x00\x00\x01" + string(must(writer.Encode(v))))
		}
	case format.Protobuf:
		source := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"s": schema})}
		message := must((&protocompile.Compiler{Resolver: source}).Compile(t.Context(), "s"))[0].Messages().Get(0)
		return o, func(document string) Record {
			m := dynamicpb.NewMessage(message)
			must(0, protojson.Unmarshal([]byte(document), m))
			return payload("\x00\x00\x00\x00\x01\x00" + string(must(proto.MarshalOptions{Deterministic: true}.Marshal(m))))
		}
	}
	return format.Options{}, payload
}

func TestUnnestAndSelectorsAreAlikeInEveryFormat(t *testing.T) {
	for f, schema := range map[format.Format]string{
		format.JSON: "",
		format.Avro: `{"type":"record","name":"Traces","fields":[{"name":"resourceSpans","type":{"type":"array","items":{"type":"record","name":"R","fields":[
			{"name":"spans","type":["null",{"type":"array","items":{"type":"record","name":"Span","fields":[{"name":"startTime","type":"long"},
				{"name":"status","type":["null",{"type":"record","name":"Status","fields":[{"name":"code","type":"int"}]}]},
				{"name":"sizes","type":{"type":"array","items":"int"}}]}}]},
			{"name":"attributes","type":{"type":"array","items":{"type":"record","name":"A","fields":[{"name":"key","type":"string"},
				{"name":"value","type":{"type":"record","name":"V","fields":[
					{"name":"stringValue","type":["null","string"],"default":null},{"name":"intValue","type":["null","long"],"default":null}]}}]}}}]}}}]}`,
		format.Protobuf: `syntax = "proto3"; message Traces { repeated R resource_spans = 1; }
			message R { repeated Span spans = 1; repeated A attributes = 2; }
			message Span { fixed64 start_time = 7; Status status = 15; repeated sint32 sizes = 16; }
			message Status { Code code = 3; enum Code { UNSET = 0; OK = 1; ERROR = 2; } }
			message A { string key = 1; V value = 2; }
			message V { oneof value { string string_value = 1; bool bool_value = 2; int64 int_value = 3; } }`,
	} {
		t.Run(f.String(), func(t *testing.T) {
			o := Options{
				Unnest: steps("resourceSpans as r, r.spans as span, span.sizes as size"), TimeField: value("span.startTime"),
				KeyFields: fields(`r.attributes[key == "service"].value`),
				Values:    aggregates(`sum(size), count where span.status.code == 2, max(r.attributes[key == "shard"].value)`),
			}
			var write func(string) Record
			o.Options, write = inFormat(t, f, schema)
			expect(t, o,
				example{write(`{"resourceSpans":[
					{"spans":[{"startTime":1,"status":{"code":2},"sizes":[-1,5]},{"startTime":2,"status":null,"sizes":[]},{"startTime":3,"status":null,"sizes":[7]}],
					 "attributes":[{"key":"shard","value":{"intValue":0}},{"key":"service","value":{"stringValue":"cart"}},{"key":"service","value":{"stringValue":"no"}}]},
					{"spans":null,"attributes":[]},
					{"spans":[{"startTime":4,"status":{"code":1},"sizes":[9]}],"attributes":[]}]}`),
					`0:data t=1000 key="cart" -1 true 0; 1:data t=1000 key="cart" 5 true 0; 2:data t=3000 key="cart" 7 null 0; 3:data t=4000 key=null 9 null null`},
				example{write(`{"resourceSpans":[]}`), "empty"},
			)
		})
	}
}

func TestMapsAndKeysAreAlikeInEveryFormat(t *testing.T) {
	for f, schema := range map[format.Format]string{
		format.JSON: "",
		format.Avro: `{"type":"record","name":"Usage","fields":[{"name":"site","type":"string"},
			{"name":"usage","type":["null",{"type":"map","values":"long"}]},{"name":"sizes","type":{"type":"array","items":"int"}}]}`,
		format.Protobuf: `syntax = "proto3"; message Usage { string site = 1; map<string, int64> usage = 2; repeated int32 sizes = 3; }`,
	} {
		t.Run(f.String(), func(t *testing.T) {
			o := Options{Unnest: steps("usage as u, sizes as size"), KeyFields: fields("concat(kafka:key.site, u.key)"), Values: aggregates("sum(u.value)")}
			var write func(string) Record
			o.Options, write = inFormat(t, f, schema)
			r := write(`{"site":"","usage":{"cpu":2},"sizes":[1,1]}`)
			r.Key = write(`{"site":"dock-","usage":{},"sizes":[]}`).Value
			expect(t, o, example{r, `0:data t=1 key="dock-cpu" 2; 1:data t=1 key="dock-cpu" 2`},
				example{write(`{"site":"","usage":{},"sizes":[1]}`), "empty"})
		})
	}
}

// BenchmarkFormats decodes the flat event of the benchmark in bench. An operation is one event.
func BenchmarkFormats(b *testing.B) {
	for f, schema := range []string{
		format.Avro: `{"type":"record","name":"E","fields":[{"name":"ts","type":"long"},{"name":"user","type":"string"},{"name":"region","type":"string"},
			{"name":"action","type":"string"},{"name":"amount","type":"double"},{"name":"latency_ms","type":"int"},{"name":"trace","type":"string"}]}`,
		format.Protobuf: `syntax = "proto3";
			message E { int64 ts = 1; string user = 2; string region = 3; string action = 4; double amount = 5; int32 latency_ms = 6; string trace = 7; }`,
	} {
		b.Run(format.Format(f).String(), func(b *testing.B) {
			o := Options{TimeField: value("ts"), KeyFields: fields("user"), Values: aggregates("count(*), sum(amount), min(amount), max(amount)")}
			var write func(string) Record
			o.Options, write = inFormat(b, format.Format(f), schema)
			const run = 256
			random := rand.New(rand.NewPCG(1, 1))
			records := make([]Record, 8*run)
			for i := range records {
				records[i] = write(fmt.Sprintf(`{"ts":%d,"user":"user-%06d","region":%q,"action":%q,"amount":%d.%02d,"latency_ms":%d,"trace":"%016x%016x"}`,
					1773480413589+i, random.IntN(10_000), []string{"eu-central-1", "us-east-1", "ap-southeast-2"}[random.IntN(3)],
					[]string{"view", "checkout", "add_to_cart"}[random.IntN(3)], random.IntN(500), random.IntN(100), random.IntN(400), random.Uint64(), random.Uint64()))
			}
			fetched := make([]byte, 0, 200*len(records)) // They lie side by side, as in a fetch.
			for i := range records {
				fetched = append(fetched, records[i].Value...)
				records[i].Value = fetched[len(fetched)-len(records[i].Value):]
			}
			d, batch := must(NewDecoder(o)), new(Batch)
			b.ReportAllocs()
			b.ResetTimer()
			for i := 0; i < b.N; i += run {
				d.DecodeBatch(records[i%len(records):][:run], 7, batch)
				if batch.Events[run-1].Kind != Data {
					b.Fatal(describeAll(d, batch))
				}
			}
		})
	}
}
