package format

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"strings"
	"testing"

	reference "github.com/twmb/avro"

	"github.com/tidemark-stream/tidemark/internal/record"
)

// The event of the benchmark in bench.
const (
	flatJSON = `{"ts":1773480413589,"user":"user-004217","region":"eu-central-1","action":"checkout","amount":129.95,"latency_ms":187,"trace":"9f86d081884c7d659a2feaa0c55ad015"}`
	flatAvro = `{"type":"record","name":"E","fields":[{"name":"ts","type":"long"},{"name":"user","type":"string"},{"name":"region","type":"string"},
		{"name":"action","type":"string"},{"name":"amount","type":"double"},{"name":"latency_ms","type":"int"},{"name":"trace","type":"string"}]}`
	flatProto = `syntax = "proto3";
		message E { int64 ts = 1; string user = 2; string region = 3; string action = 4; double amount = 5; int32 latency_ms = 6; string trace = 7; }`
)

// flatReaders have what reads the event's time, key and amount, by format.
func flatReaders(t testing.TB) map[Format]func() {
	var event map[string]any
	must(0, json.Unmarshal([]byte(flatJSON), &event))
	registry := &shelf{schemas: map[string]Schema{"1": {Format: Avro, Text: flatAvro}, "2": {Format: Protobuf, Text: flatProto}}}
	readers := map[Format]func(){}
	for format, value := range map[Format]string{
		JSON:     flatJSON,
		Avro:     framed(1, string(must(must(reference.Parse(flatAvro)).Encode(event)))),
		Protobuf: framed(2, "\x00"+encode(t, flatProto, flatJSON)),
	} {
		p := newProbe(must(New(Options{Format: format, Registry: registry})), "ts", "user", "amount")
		rec := &record.Record{Topic: "sales", Value: []byte(value)}
		readers[format] = func() {
			must(0, p.Fill(rec))
			if _, ok := p.values[2].Number(); !ok {
				t.Fatal("no amount")
			}
		}
	}
	return readers
}

func TestReadingDoesNotAllocate(t *testing.T) {
	check := func(what any, read func()) {
		if n := testing.AllocsPerRun(20, read); n > 0 {
			t.Errorf("%s: %v allocations", what, n)
		}
	}
	for format, read := range flatReaders(t) {
		check(format, read)
	}
	for _, c := range recorded() {
		for _, paths := range [][]string{nil, {""}} {
			p := newProbe(must(New(c.options())), paths...)
			rec := &record.Record{Value: c.Samples[0].Payload}
			check(c.Schema, func() { p.target.Tree.Arena.Bytes = p.target.Tree.Arena.Bytes[:0]; must(0, p.Fill(rec)) })
		}
	}
	p := newProbe(must(New(Options{Registry: keySchemas()})))
	for _, key := range []string{"plain", framed(2, "\x06key"), framed(3, "\x00\x0a\x02eu")} {
		rec := &record.Record{Key: []byte(key)}
		check(key, func() { p.target.Tree.Arena.Bytes = p.target.Tree.Arena.Bytes[:0]; must(p.Key(rec)) })
	}
}

// BenchmarkFill reads the event's time, key and amount, which is a double or a decimal.
func BenchmarkFill(b *testing.B) {
	for _, format := range []Format{Avro, Protobuf} {
		for _, amount := range []string{"double", "decimal"} {
			b.Run(format.String()+"-"+amount, func(b *testing.B) {
				schema, write := flatShape(format, amount == "decimal")
				registry := &shelf{schemas: map[string]Schema{"1": {Format: format, Text: schema}}}
				p := newProbe(must(New(Options{Format: format, Registry: registry})), "ts", "user", "amount")
				random := rand.New(rand.NewPCG(1, 1))
				records := make([]record.Record, 2048)
				for i := range records {
					records[i] = record.Record{Topic: "sales", Value: write(somePurchase(random))}
				}
				for i := 0; b.Loop(); i++ {
					must(0, p.Fill(&records[i%len(records)]))
				}
			})
		}
	}
}

type purchase struct {
	ts, cents, latencyMs        int64
	user, region, action, trace string
}

func somePurchase(random *rand.Rand) purchase {
	return purchase{
		ts: 1773480413589 + random.Int64N(1000), cents: random.Int64N(50_000), latencyMs: random.Int64N(400),
		user:   fmt.Sprintf("user-%06d", random.IntN(10_000)),
		region: []string{"eu-central-1", "us-east-1", "ap-southeast-2"}[random.IntN(3)],
		action: []string{"view", "checkout", "add_to_cart"}[random.IntN(3)],
		trace:  fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()),
	}
}

func (p purchase) unscaled() string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(p.cents))[7-bits.Len64(uint64(p.cents))/8:])
}

func flatShape(format Format, decimal bool) (schema string, write func(purchase) []byte) {
	switch {
	case format == Avro && decimal:
		schema = strings.Replace(flatAvro, `"double"`, `{"type":"bytes","logicalType":"decimal","precision":10,"scale":2}`, 1)
	case format == Avro:
		schema = flatAvro
	case decimal:
		schema = strings.NewReplacer("double", "confluent.type.Decimal", "message", `import "confluent/type/decimal.proto"; message`).Replace(flatProto)
	default:
		schema = flatProto
	}
	if format == Avro {
		return schema, func(p purchase) []byte { return p.avro(decimal) }
	}
	return schema, func(p purchase) []byte { return p.protobuf(decimal) }
}

func (p purchase) avro(decimal bool) []byte {
	text := func(b []byte, s string) []byte { return append(binary.AppendVarint(b, int64(len(s))), s...) }
	b := binary.AppendVarint([]byte(framed(1, "")), p.ts)
	b = text(text(text(b, p.user), p.region), p.action)
	if decimal {
		b = text(b, p.unscaled())
	} else {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(float64(p.cents)/100))
	}
	return text(binary.AppendVarint(b, p.latencyMs), p.trace)
}

func (p purchase) protobuf(decimal bool) []byte {
	text := func(b []byte, number byte, s string) []byte {
		return append(append(b, number<<3|2, byte(len(s))), s...)
	}
	b := binary.AppendUvarint([]byte(framed(1, "\x00\x08")), uint64(p.ts))
	b = text(text(text(b, 2, p.user), 3, p.region), 4, p.action)
	if decimal {
		b = text(b, 5, string(text(nil, 1, p.unscaled()))+"\x10\x0a\x18\x02")
	} else {
		b = binary.LittleEndian.AppendUint64(append(b, 5<<3|1), math.Float64bits(float64(p.cents)/100))
	}
	return text(binary.AppendUvarint(append(b, 6<<3), uint64(p.latencyMs)), 7, p.trace)
}
