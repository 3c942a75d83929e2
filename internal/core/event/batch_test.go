package event

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/format"
)

func TestABatchOutlastsWhatItsDecoderReadsNext(t *testing.T) {
	// Glue's compressed payloads open into a buffer that is used again.
	compressed := func(doc string) Record {
		b := bytes.NewBuffer(append([]byte{3, 5}, make([]byte, 16)...))
		w := zlib.NewWriter(b)
		must(w.Write([]byte(doc)))
		must(0, w.Close())
		return payload(b.String())
	}
	for _, record := range []func(string) Record{payload, compressed} {
		d := must(NewDecoder(Options{KeyFields: fields("k"), Values: aggregates("first(s), first(upper(s)), first(o), first(e)")}))
		doc := func(n int) Record {
			return record(fmt.Sprintf(`{"k":"k%d","s":"s%[1]d","o":[%[1]d],"e":"\u0065%[1]d"}`, n))
		}
		b, third := decode(d, doc(1), doc(2)), doc(3)
		decode(d, doc(4), doc(5))
		d.Inspect(&third)
		if got := describeAll(d, b); got != `data t=1 key="k1" "s1" "S1" [1] "e1"; data t=1 key="k2" "s2" "S2" [2] "e2"` {
			t.Errorf("got %s", got)
		}
	}
}

func TestAForkLeavesWhatDependsOnOrderToTheOriginal(t *testing.T) {
	d := must(NewDecoder(Options{KeyFields: fields("kafka:key")}))
	fork := d.Fork()
	keyed := Record{TimestampMs: 1, Key: []byte("k"), Value: []byte("{}")}
	if b := decode(fork, payload("{}"), keyed); len(b.Records) != 1 || len(b.Events) != 1 || !errors.Is(b.Blocked, format.ErrInTurn) {
		t.Errorf("the first key of a topic tells how keys are written, but the fork gave %s", describeAll(fork, b))
	}
	if first, again := outcome(d, keyed), outcome(fork, keyed); first != `data t=1 key="k"` || again != first {
		t.Errorf("the original gave %s, and then the fork %s", first, again)
	}
}

// flat and nested are the two shapes of JSON that the benchmarks read, of about 155 bytes and 1 KB.
func flat(r *rand.Rand) string {
	return fmt.Sprintf(`{"ts":%d,"user":"user-%d","amount":%d.%02d,"region":"eu-west-1","status":200,"path":"/api/v1/orders/%d","agent":"Mozilla/5.0 (X11)"}`,
		1773480413589+r.Int64N(1e4), r.IntN(1e4), r.IntN(1e3), r.IntN(100), r.IntN(1e6))
}

func nested(r *rand.Rand) string {
	var items []string
	for range 5 + r.IntN(4) {
		items = append(items, fmt.Sprintf(`{"sku": "sku-%d", "title": "A \"fine\" thing, caf\u00e9", "price": %d.99, "qty": %d, "tags": ["new", "sale"]}`,
			r.IntN(1e3), r.IntN(90), 1+r.IntN(3)))
	}
	optional := []string{"", `"coupon": null, `, `"gift": true, `}[r.IntN(3)]
	return fmt.Sprintf(`{"id": "%016x", "at": "2026-03-14T09:26:%02d.%03dZ", %s"customer": {"id": "user-%d", "address": {"city": "Oslo", "lines": ["Storgata 1", "0155"]}}, `+
		`"attributes": [{"key": "host", "value": {"stringValue": "h1"}}, {"key": "service", "value": {"stringValue": "cart"}}], "items": [%s], "total": %d.5}`,
		r.Uint64(), r.IntN(60), r.IntN(1e3), optional, r.IntN(1e4), strings.Join(items, ", "), r.IntN(1e3))
}

var workloads = []struct {
	name    string
	doc     func(*rand.Rand) string
	options Options
}{
	{"flat", flat, Options{TimeField: value("ts"), KeyFields: fields("user"), Values: aggregates("count(), sum(amount), min(amount), max(amount)")}},
	{"flat by the Kafka key", flat, Options{KeyFields: fields("kafka:key"), Values: aggregates("count()")}},
	{"flat with expressions", flat, Options{
		TimeField: value("ts"), KeyFields: fields("upper(region) as r", "floor(status / 100) as class"), DedupBy: fields("path"),
		Filter: condition("status < 500"), Values: aggregates("sum(amount * 1.25), max_by(user, amount)"),
	}},
	{"nested", nested, Options{TimeField: value("at"), KeyFields: fields("customer.id"), Values: aggregates("count(), sum(total), min(total), max(total)")}},
	{"nested with UNNEST", nested, Options{
		Unnest: steps("items as item"), TimeField: value("at"), KeyFields: fields(`attributes[key == "service"].value`),
		Values: aggregates("sum(item.price * item.qty)"),
	}},
}

func someRecords(doc func(*rand.Rand) string) (records []Record) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 256 {
		records = append(records, Record{Topic: "events", TimestampMs: 1773480413589, Key: []byte("key"), Value: []byte(doc(r))})
	}
	return records
}

func TestDecodingDoesNotAllocate(t *testing.T) {
	for _, w := range workloads {
		d := must(NewDecoder(w.options))
		records := someRecords(w.doc)
		b := decode(d, records...)
		if allocs := testing.AllocsPerRun(5, func() { d.DecodeBatch(records, 0, b) }); allocs > 0 || b.Events[0].Kind != Data {
			t.Errorf("%s: %v allocations a batch, which starts with %s", w.name, allocs, describe(d, &b.Events[0]))
		}
	}
}

func BenchmarkDecodeBatch(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			d := must(NewDecoder(w.options))
			records := someRecords(w.doc)
			batch := new(Batch)
			for b.Loop() {
				d.DecodeBatch(records, 0, batch)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(records)), "ns/record")
		})
	}
}

// FuzzDecode wants every record to have a fate, which is the same after any other record.
func FuzzDecode(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 2))
	f.Add(flat(r))
	f.Add(nested(r))
	f.Add(`{"schema":null,"payload":{"at":1,"items":"[{\"price\":{\"long\":2},\"qty\":\"3\"}]","attributes":[{"key":"service","value":{}}]}}`)
	used := make([]*Decoder, len(workloads))
	for i, w := range workloads {
		used[i] = must(NewDecoder(w.options))
	}
	f.Fuzz(func(t *testing.T, doc string) {
		for _, d := range used {
			r := payload(doc)
			d.Inspect(&r)
			if got, want := outcome(d, r), outcome(d.Fork(), r); got != want || got == "" {
				t.Fatalf("a used decoder gives %s, and a new one %s", got, want)
			}
		}
	})
}
