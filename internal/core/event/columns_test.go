package event

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
)

var purchaseSchemas = []string{
	format.JSON: "",
	format.Avro: `{"type":"record","name":"E","fields":[{"name":"ts","type":"long"},{"name":"user","type":["null","string"],"default":null},
		{"name":"shop","type":"long"},{"name":"amount","type":["null","double"],"default":null},{"name":"note","type":"string"},
		{"name":"op","type":["null","string"],"default":null}]}`,
	format.Protobuf: `syntax = "proto3";
		message E { int64 ts = 1; optional string user = 2; int64 shop = 3; optional double amount = 4; string note = 5; }`,
}

// somePurchase is mostly usual, and now and then has what must be said about an event. Only JSON can hold the wrong type.
func somePurchase(random *rand.Rand, f format.Format) string {
	member := func(name, usual string, odd ...string) string {
		if f == format.JSON {
			odd = append(odd, `"text"`, `"12.5"`, `" "`, `true`, `[1]`, `{"a":1}`, `1e400`, `null`, ``)
		}
		if random.IntN(25) == 0 {
			usual = odd[random.IntN(len(odd))]
		}
		if usual == "" {
			return ""
		}
		return fmt.Sprintf(`,%q:%s`, name, usual)
	}
	members := member("ts", fmt.Sprint(1773480413589+random.Int64N(1000)), `0`, `1773480413`, `17`, `9000000000000`) +
		member("user", fmt.Sprintf(`"user-%d"`, random.IntN(100)), ``, `""`, `"Zo\u00eb"`, `"`+strings.Repeat("k", MaxKeyBytes+1)+`"`) +
		member("shop", fmt.Sprint(random.IntN(1000)), `-1`, `0`) +
		member("amount", fmt.Sprintf("%d.%02d", random.IntN(500), random.IntN(100)), ``, `-0.000000000123`, `1e30`) +
		member("note", `"7"`, `""`, `"-"`, `"no number"`, `"`+strings.Repeat("n", MaxTextBytes+1)+`"`)
	if f != format.Protobuf {
		members += member("op", "", `"u"`, `"c"`)
	}
	return "{" + strings.TrimPrefix(members, ",") + "}"
}

func wholeEvent(e Event) string {
	why := e.Invalid
	e.Invalid = nil
	return fmt.Sprintf("%+v %+v", e, why)
}

func TestEventsFromColumnsAreThoseOfEachRecordAlone(t *testing.T) {
	jobs := []Options{
		{KeyFields: fields("user"), Values: aggregates("count(*), sum(amount), min(amount), max(amount)")},
		{KeyFields: fields("shop"), Values: aggregates("distinct(user), last(note), count(amount), max_by(user, amount)")},
		{Values: aggregates("sum(note), count(note)")},
		{Values: aggregates("count(*)")},
		{KeyFields: fields("absent"), Values: aggregates("count(*)")},
		{KeyFields: fields("user", "shop"), Filter: condition("shop > 100"), Values: aggregates("sum(amount * 2)")},
	}
	for i, schema := range purchaseSchemas {
		f := format.Format(i)
		formatOptions, write := inFormat(t, f, schema)
		random := rand.New(rand.NewPCG(uint64(i), 5))
		var records []Record
		for range 6 * field.MaxRows {
			r := write(somePurchase(random, f))
			switch random.IntN(60) {
			case 0:
				r.Value = nil
			case 1:
				r.Value = r.Value[:random.IntN(len(r.Value))]
			case 2:
				r.OversizeBytes = 2 * MaxRecordBytes
			}
			records = append(records, r)
		}
		for job, o := range jobs {
			o.Options, o.TimeField = formatOptions, value("ts")
			var want []string
			for _, r := range records {
				// A new decoder knows no frame, so it reads no columns.
				alone := must(NewDecoder(o))
				alone.isColumnar = false
				want = append(want, wholeEvent(decode(alone, r).Events[0]))
			}
			d, batch := must(NewDecoder(o)), new(Batch)
			if isLast := job == len(jobs)-1; d.isColumnar == isLast {
				t.Errorf("%s, job %d: isColumnar is %t", f, job, d.isColumnar)
			}
			for from := 0; from < len(records); from += len(batch.Records) {
				d.DecodeBatch(records[from:min(from+1+random.IntN(3*field.MaxRows), len(records))], 7, batch)
				for place, e := range slices.Clone(batch.Events) {
					e.Record -= int32(place)
					if got := wholeEvent(e); got != want[from+place] {
						t.Fatalf("%s, job %d, %.200q:\n got %.600s\nwant %.600s", f, job, records[from+place].Value, got, want[from+place])
					}
				}
			}
		}
	}
}
