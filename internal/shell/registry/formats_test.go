package registry

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

const instant = 1773480413589

func decode(d *event.Decoder, r event.Record, b *event.Batch) (event.Event, error) {
	switch d.DecodeBatch([]event.Record{r}, 0, b); {
	case b.Blocked != nil:
		return event.Event{}, b.Blocked
	case b.Events[0].Invalid != nil:
		return event.Event{}, b.Events[0].Invalid
	}
	return b.Events[0], nil
}

// read decodes a record, and shows its time, its key and the given fields.
func read(o event.Options, r event.Record, timeField, keyField string, fields ...string) string {
	o.TimeField, o.KeyFields = must(expr.Parser{}.Value(timeField)), expr.List{must(expr.Parser{}.Value(keyField))}
	for _, name := range fields {
		o.Values = append(o.Values, event.ValueSpec{Field: must(expr.Parser{}.Value(name)), Want: aggregate.WantAny})
	}
	e, err := decode(must(event.NewDecoder(o)), r, new(event.Batch))
	if err != nil {
		return err.Error()
	}
	key, _ := event.AppendKeyJSON(nil, e.Key)
	return fmt.Sprintf("%+d %s %v", e.TimeMs-instant, key, e.Values)
}

func TestRecordsFromConfluentsSerializers(t *testing.T) {
	c := patient(Options{URL: serve(t, fixtures)})
	for _, want := range []struct{ record, time, key, fields, result string }{
		{"avro old", "at", "kafka:key", "amount customer.name", `+0 "user-1" [3 null]`},
		{"avro header", "at", "kafka:key", "amount", `+0 "user-1" [3]`},
		{"avro full", "at", "kafka:key", "amount customer.name weight state", `+0 "{\"id\":42}" [-123456789012345678901.95 "Zoë" 0.1 "PAID"]`},
		{"avro full", "local", "token", "items items.1.price tags.a.b gift parent", `-3600000 "/wA=" [[{"price":-2},{"price":50}] 50 1.5 true null]`},
		{"avro full", "due", "state", "", `+48786411 "PAID" []`},
		{"avro sparse", "parent.at", "customer.name", "amount weight items tags parent.customer", `+0 null [0 null [] {} {"name":"Zoë"}]`},
		{"protobuf full", "at", "kafka:key", "amount customer.name weight state", `+0 "{\"name\":\"Zoë\"}" [129.95 "Zoë" 0.1 "PAID"]`},
		{"protobuf full", "at", "token", "items.0.price tags tip took extra due.day gift", `+0 "/wA=" [-2 {"a":1,"b":18446744073709551615} 0 1.5 {"k":[1,"x"]} 15 true]`},
		{"protobuf sparse", "at", "token", "amount customer.name weight state items tip gift", `+0 "" [0 null null "NEW" [] null false]`},
		{"protobuf nested", "at", "kafka:key", "amount", `+0 null [-5]`},
		{"protobuf header", "at", "kafka:key", "amount", `+0 null [-5]`},
	} {
		o := event.Options{Options: format.Options{Format: must(format.ParseFormat(strings.Fields(want.record)[0])), Registry: c}, Zone: must(time.LoadLocation("Europe/Paris"))}
		if !strings.HasSuffix(want.record, "nested") && want.record != "protobuf header" {
			o.TimeFormat = must(times.ParseFormat("unix_s")) // The schema outranks it.
		}
		if got := read(o, fixtures.Records[want.record], want.time, want.key, strings.Fields(want.fields)...); got != want.result {
			t.Errorf("%s, %s:\n got %s\nwant %s", want.record, want.fields, got, want.result)
		}
	}
}

func TestRecordsThatCannotBeRead(t *testing.T) {
	o := event.Options{Options: format.Options{Format: format.Avro, Registry: patient(Options{URL: serve(t, fixtures)})}}
	good := fixtures.Records["avro old"].Value
	for want, value := range map[string][]byte{
		"which the registry does not have":  {0, 0, 0, 9, 9, 2},
		"is protobuf, but FORMAT is avro":   fixtures.Records["protobuf full"].Value,
		"has no schema registry header":     []byte(`{"at":1}`),
		"payload is not avro of its schema": good[:len(good)-1],
		"not avro of its schema":            append(slices.Clone(good), 0),
	} {
		if got := read(o, event.Record{Value: value}, "at", "at"); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	// A big-endian integer looks framed, by a schema that is unknown or does not fit.
	for key, want := range map[string]string{"\x00\x00\x00\x09\x09\x00\x00\xff": `"AAAACQkAAP8="`, "\x00\x00\x00\x00\x01\x00\x00\xff": `"AAAAAAEAAP8="`} {
		if got := read(o, event.Record{Key: []byte(key), Value: good}, "at", "kafka:key"); got != "+0 "+want+" []" {
			t.Errorf("key %q: got %s", key, got)
		}
	}
	if got := read(event.Options{}, event.Record{Value: good}, "at", "at"); !strings.Contains(got, "set FORMAT to avro or protobuf") {
		t.Errorf("as JSON: got %s", got)
	}
}

func TestLocalProtoFileWithImports(t *testing.T) {
	o := event.Options{Options: format.Options{Format: format.Protobuf, Schema: must(ReadFile("testdata/shop/order.proto"))}}
	order := fixtures.Records["protobuf full"].Value
	refund := fixtures.Records["protobuf nested"].Value
	for _, c := range []struct {
		message string
		value   []byte
		want    string
	}{
		{"", order, `+0 "Zoë" [129.95]`},
		{"", order[6:], `+0 "Zoë" [129.95]`},
		{"", refund, `+0 null [-5]`},
		{"Batch.Refund", refund[8:], `+0 null [-5]`},
		{"shop.Batch.Refund", fixtures.Records["protobuf header"].Value, `+0 null [-5]`},
		{"", order[6 : len(order)-1], `the payload is not protobuf of its schema, with the framing none; check SCHEMA_FILE and FRAMING`},
	} {
		o.Message = c.message
		if got := read(o, event.Record{Value: c.value}, "at", "customer.name", "amount"); got != c.want {
			t.Errorf("%q: got %s, want %s", c.value, got, c.want)
		}
	}
	o.Message = "Nothing"
	if _, err := event.NewDecoder(o); err == nil || !strings.Contains(err.Error(), "shop.Order") {
		t.Errorf("an unknown message gives %v", err)
	}
}

// FuzzFormats wants every payload either read or invalid.
func FuzzFormats(f *testing.F) {
	for _, r := range fixtures.Records {
		f.Add(r.Value)
	}
	c := patient(Options{URL: serve(f, fixtures)})
	var decoders []*event.Decoder
	for _, f := range []format.Format{format.Avro, format.Protobuf} {
		decoders = append(decoders, must(event.NewDecoder(event.Options{Options: format.Options{Format: f, Registry: c}, TimeField: must(expr.Parser{}.Value("at"))})))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if len(value) > 4 {
			value = append([]byte{0, 0, 0, 0, value[4] % 16}, value[5:]...)
		}
		for _, d := range decoders {
			_, err := decode(d, event.Record{Value: value}, new(event.Batch))
			if err != nil && field.AsInvalid(err) == nil {
				t.Fatalf("%q: %v", value, err)
			}
		}
	})
}
