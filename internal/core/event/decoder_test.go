package event

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/watermark"
)

func TestPayloads(t *testing.T) {
	o := Options{TimeField: value("ts"), Values: aggregates("sum(a.b), first(list.1)")}
	expect(t, o,
		example{payload(`{"ts":1,"a":{"b":2},"list":[0,{"x": 1}]}`), `data t=1000 2 {"x":1}`},
		example{payload(`{"ts":1}`), "data t=1000 null null"},
		example{payload(`{"a.b":3,"ts":1,"list":{"1":"one"}}`), `data t=1000 3 "one"`},
		example{payload(`{"a":{"b":2},"a.b":3,"ts":1}`), "data t=1000 2 null"},
		example{payload(`{"a.b":3,"a":{"b":2},"ts":1}`), "data t=1000 2 null"},
		example{payload(`{"ts":1,"ts":2,"a":{"b":{"double":1.50}}}`), "data t=2000 1.5 null"},
		example{payload("\uFEFF {\"ts\":1}\r\n"), "data t=1000 null null"},
		example{payload("\x00\x00\x00\x00\x07{\"ts\":1}"), "data t=1000 null null"},
		example{payload(`{"ts":1,"pad":"` + strings.Repeat("x", 1<<16) + `","a.b":4}`), "data t=1000 4 null"},
		example{Record{}, "tombstone"},
		example{payload(``), "invalid decode"},
		example{payload(`{"ts":1}}`), "invalid decode"},
		example{payload(`null`), "invalid time"},
		example{payload(`{"ts":1,"a.b":true}`), "invalid value"},
		example{payload(`{"ts":1,"a.b":"1,5"}`), "invalid value"},
		example{payload(`{"ts":1,"a.b":1e999}`), "invalid value"},
	)
	expect(t, Options{Options: format.Options{Format: format.Raw}, TimeField: Clock, Values: []ValueSpec{{}}},
		example{payload("anything"), "data t=7 true"}, example{Record{}, "tombstone"})
}

func TestBlanksAreLeftOutWhereANumberIsWanted(t *testing.T) {
	expect(t, Options{Values: aggregates("count(n), sum(n), count(s), first(s)")},
		example{payload(`{"n":"-","s":"-"}`), `data t=1 null null true "-"`},
		example{payload(`{"n":"","s":""}`), `data t=1 null null true ""`},
		example{payload(`{"n":" 2.50 ","s":"007"}`), `data t=1 true 2.5 true "007"`},
		example{payload(`{"n":null,"s":null}`), `data t=1 null null null null`},
	)
}

func TestLimits(t *testing.T) {
	nested := func(depth int) Record {
		return payload(`{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}")
	}
	with := func(name string, size int) Record {
		return payload(`{"` + name + `":"` + strings.Repeat("x", size) + `"}`)
	}
	d := must(NewDecoder(Options{KeyFields: fields("k"), Values: aggregates("first(v)")}))
	const overhead = len(`{"p":""}`)
	for name, pair := range map[string][2]Record{
		"nesting": {nested(field.MaxNesting), nested(field.MaxNesting + 1)},
		"key":     {with("k", MaxKeyBytes), with("k", MaxKeyBytes+1)},
		"text":    {with("v", MaxTextBytes), with("v", MaxTextBytes+1)},
		"record":  {with("p", MaxRecordBytes-overhead), with("p", MaxRecordBytes-overhead+1)},
	} {
		if at, past := outcome(d, pair[0]), outcome(d, pair[1]); !strings.HasPrefix(at, "data") || past != "invalid too_large" {
			t.Errorf("%s: at the limit %.40s, past it %.40s", name, at, past)
		}
	}
}

func TestKeys(t *testing.T) {
	keyed := func(key string) Record { return Record{TimestampMs: 1, Key: []byte(key), Value: []byte("{}")} }
	expect(t, Options{KeyFields: fields("kafka:key")},
		example{keyed("a\"\n"), `data t=1 key="a\"\n"`},
		example{keyed(""), `data t=1 key=""`},
		example{payload("{}"), `data t=1 key=null`},
		example{keyed("\xff"), `data t=1 key="/w=="(base64)`},
		example{keyed("\xfe"), `data t=1 key="/g=="(base64)`},
		example{keyed("\x00\x00\x00\x00\x05\"ab\""), `data t=1 key="ab"`},
		example{keyed("\x00\x00\x00\x00\x06{\"id\":1}"), `data t=1 key="{\"id\":1}"`},
		example{keyed("\x00\x00\x00\x00\x01123"), `data t=1 key="\u0000\u0000\u0000\u0000\u0001123"`},
		example{keyed(`{"schema":{"type":"int32"},"payload":42}`), `data t=1 key="42"`},
		example{keyed(`{"schema":null,"payload":null}`), `data t=1 key=null`},
	)
	expect(t, Options{KeyFields: fields("a", "header:h")},
		example{Record{TimestampMs: 1, Value: []byte(`{"a":42}`), Headers: headers("h", "old", "h", "")}, `data t=1 key={"a":"42","header:h":""}`},
		example{payload(`{"a":{"$oid":"5f"}}`), `data t=1 key={"a":"5f","header:h":null}`},
		example{Record{TimestampMs: 1, Value: []byte(`{"a":true}`), Headers: headers("h", "\xff")}, `data t=1 key={"a":"dHJ1ZQ==","header:h":"/w=="}(base64)`},
		example{payload(`{"a":{"id":1}}`), "invalid key"},
		example{payload(`{"a":[]}`), "invalid key"},
	)
}

// State holds these bytes, so a change here loses every user's open windows.
func TestKeyEncodingIsStable(t *testing.T) {
	for _, c := range []struct{ fields, payload, stored, kafka string }{
		{"a", `{}`, "", "(null)"},
		{"a", `{"a":""}`, "\xff", ""},
		{"a", `{"a":"x"}`, "x", "x"},
		{"a", "{\"a\":\"\xfe\"}", "\xff\xfe", "\xfe"},
		{"a b", `{"a":"x"}`, "\xfe\x01a\x02x\x01b\x00", `{"a":"x","b":null}`},
		{"a b", `{"a":"","b":"x"}`, "\xfe\x01a\x01\x01b\x02x", `{"a":"","b":"x"}`},
	} {
		e := decode(must(NewDecoder(Options{KeyFields: fields(strings.Fields(c.fields)...)})), payload(c.payload)).Events[0]
		kafka, null := AppendKafkaKey(nil, e.Key)
		if null {
			kafka = []byte("(null)")
		}
		if string(e.Key) != c.stored || string(kafka) != c.kafka {
			t.Errorf("%s: stored as %q, Kafka key %q", c.payload, e.Key, kafka)
		}
	}
}

func TestTimesOutsideThePayload(t *testing.T) {
	expect(t, Options{TimeFormat: must(times.ParseFormat("unix_s"))},
		example{payload("{}"), "data t=1"}, example{Record{TimestampMs: -1, Value: []byte("{}")}, "invalid time"})
	expect(t, Options{TimeField: value("header:ce_time")},
		example{Record{Value: []byte("{}"), Headers: headers("ce_time", "1970-01-01T00:00:02Z")}, "data t=2000"},
		example{Record{Value: []byte("{}"), Headers: headers("ce_time", "\x00\x00\x01\x9c\xeb\xab\x7d\x95")}, "data t=1773480410517"},
		example{payload("{}"), "invalid time"})
}

func TestPunctuation(t *testing.T) {
	expect(t, Options{TimeField: value("ts"), WatermarkField: value("w"), Filter: condition("x == null")},
		example{payload(`{"ts":1}`), "data t=1000"},
		example{payload(`{"ts":1,"w":false}`), "data t=1000"},
		example{payload(`{"ts":1,"w":true}`), "data t=1000 mark=1001"},
		example{payload(`{"ts":1,"w":"true","x":1}`), "filtered t=1000 mark=1001"},
		example{payload(`{"ts":1,"w":5}`), "data t=1000 mark=5000"},
		example{payload(`{"w":5}`), "marker mark=5000"},
		example{Record{}, "tombstone"},
		example{payload(`{"w":true}`), "invalid time"},
		example{payload(`{"ts":1,"w":"soon"}`), "invalid time"},
	)
	expect(t, Options{WatermarkField: value("header:w")},
		example{Record{Headers: headers("w", "5")}, "marker mark=5000"},
		example{Record{TimestampMs: 3, Headers: headers("w", "true")}, "marker mark=4"},
	)
}

func TestUpstreamWatermarks(t *testing.T) {
	mark := func(at, writer string) Record {
		return Record{Headers: headers(watermarkHeader, at, writerHeader, writer)}
	}
	const second = "1970-01-01T00:00:01.000Z"
	expect(t, Options{Upstream: true},
		example{mark(second, "2/4"), "marker mark=1000 by=2/4"},
		example{mark("9999-12-31T23:59:59.999Z", "1/1"), fmt.Sprint("marker mark=", watermark.End, " by=1/1")},
		example{Record{Headers: headers(watermarkHeader, second)}, "marker mark=1000"},
		example{Record{TimestampMs: 1, Value: []byte("{}"), Headers: headers(watermarkHeader, second)}, "data t=1"},
		example{Record{}, "tombstone"},
		example{mark("soon", "1/1"), "invalid time"},
		example{mark(second, "5/4"), "invalid decode"},
	)
	expect(t, Options{}, example{mark(second, "1/1"), "tombstone"})
}

func TestConnectEnvelopes(t *testing.T) {
	envelope := func(timeType, amountType, row string) Record {
		return payload(fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":[
			{"field":"at","type":"int64","name":%q},{"field":"amount",%s}]}]},"payload":{"after":%s}}`, timeType, amountType, row))
	}
	decimal := func(scale int) string {
		return fmt.Sprintf(`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"%d"}`, scale)
	}
	const micros, variable = "io.debezium.time.MicroTimestamp", `"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`
	for _, prefix := range []string{"", "payload."} {
		expect(t, Options{TimeField: value(prefix + "after.at"), Values: aggregates("sum(" + prefix + "after.amount)")},
			example{envelope(micros, decimal(2), `{"at":5000,"amount":"MsM="}`), "data t=5 129.95"},
			example{envelope(micros, decimal(3), `{"at":5000,"amount":"/5w="}`), "data t=5 -0.1"},
			example{envelope(micros, decimal(0), `{"at":5000,"amount":"1234"}`), "data t=5 -2658824"},
			example{envelope(micros, decimal(1), `{"at":5000,"amount":"/wAAAAAAAAAA"}`), "data t=5 -1844674407370955161.6"},
			example{envelope(micros, decimal(2), `{"at":5000,"amount":1.25}`), "data t=5 1.25"},
			example{envelope(micros, decimal(2), `{"at":5000,"amount":null}`), "data t=5 null"},
			example{envelope(micros, decimal(2), `{"at":5000,"amount":"?"}`), "invalid value"},
			example{envelope("io.debezium.time.Date", variable, `{"at":2,"amount":{"scale":1,"value":"MsM="}}`), "data t=172800000 1299.5"},
			example{envelope("", `"type":"string"`, `{"at":2,"amount":"1234"}`), "data t=2000 1234"},
			example{payload(`{"schema":null,"payload":{"after":{"at":2}}}`), "data t=2000 null"},
			example{payload(`{"schema":null,"payload":null}`), "tombstone"},
		)
	}
	expect(t, Options{TimeField: value("ts")},
		example{payload(`{"payload":{"ts":1}}`), "invalid time"},
		example{payload(`{"schema":"v1","payload":{"ts":1},"ts":2}`), "data t=2000"},
		example{payload(`{"schema":null,"payload":null,"ts":2}`), "data t=2000"},
	)
}

func TestAvroFromALocalSchema(t *testing.T) {
	schema := func(text string) Options {
		return Options{Options: format.Options{Format: format.Avro, Schema: &format.Schema{Text: text}}, Values: aggregates("first(a)")}
	}
	record := func(fields string) Options { return schema(`{"type":"record","name":"R","fields":[` + fields + `]}`) }
	expect(t, record(`{"name":"z","type":"int"},{"name":"a","type":"string"}`),
		example{payload("\x02\x08text"), `data t=1 "text"`},
		example{payload("\x00\x08text"), `data t=1 "text"`},
		example{payload("\x00\x00\x00\x00\x09\x02\x08text"), `data t=1 "text"`},
		example{payload("\x02\x0atext"), "invalid decode"},
		example{payload("\x02\x01"), "invalid decode"},
	)
	expect(t, record(`{"name":"a","type":{"type":"array","items":"null"}}`),
		example{payload("\x03\x00\x02\x00"), "data t=1 [null,null,null]"},
		example{payload("\xfe\xff\xff\xff\xff\x7f\x00"), "invalid too_large"},
	)
	expect(t, record(`{"name":"a","type":["null","R"]}`),
		example{payload("\x02\x00"), `data t=1 {"a":null}`},
		example{payload(strings.Repeat("\x02", field.MaxNesting+1) + "\x00"), "invalid too_large"},
		example{payload("\x04"), "invalid decode"},
	)
	expect(t, record(`{"name":"a","type":{"type":"record","name":"VariableScaleDecimal","namespace":"io.debezium.data",
		"fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}}`),
		example{payload("\x04\x04\x32\xc3"), "data t=1 129.95"})
	for _, o := range []Options{schema("{"), {Options: format.Options{Format: format.Avro}}, {Options: format.Options{Format: format.Raw}, TimeField: value("ts")}} {
		if _, err := NewDecoder(o); err == nil {
			t.Errorf("%+v was accepted", o)
		}
	}
}

func TestOnlyTheMessageQuotesThePayload(t *testing.T) {
	d := must(NewDecoder(Options{TimeField: value("ts"), KeyFields: fields("k"), Filter: condition("!(f > 1)"), Values: aggregates("sum(v)")}))
	for name, doc := range map[string]string{
		"ts": `{"ts":"secret"}`, "k": `{"ts":1,"k":["secret"]}`, "v": `{"ts":1,"v":"secret"}`, "f": `{"ts":1,"f":"secret"}`,
	} {
		bad := decode(d, payload(doc)).Events[0].Invalid
		if !strings.Contains(bad.Message, "secret") || strings.Contains(bad.Error(), "secret") || !strings.HasPrefix(bad.Summary, "field "+name+" ") {
			t.Errorf("got %#v", bad)
		}
	}
}

func TestFieldsAndSuggestedTime(t *testing.T) {
	d := must(NewDecoder(Options{}))
	for doc, want := range map[string]string{
		`{"id":1773480413,"updated_at":"2026-03-14","@timestamp":1773480413589}`:             "@timestamp",
		`{"schema":null,"payload":{"ts_ms":1773480413589,"source":{"ts_ms":1773480413589}}}`: "source.ts_ms",
		`{"seen":{"$date":"2026-03-14T09:26:53Z"}}`:                                          "seen",
		`{"id":1773480413,"time":12}`:                                                        "",
		`not json`:                                                                           "",
	} {
		if r := payload(doc); SuggestTimeField(d.Inspect(&r)) != want {
			t.Errorf("%s: got %q from %v", doc, SuggestTimeField(d.Inspect(&r)), d.Inspect(&r))
		}
	}
	r := payload(`{"a":{"b":"x"},"items":[{"price":2},{"price":3}]}`)
	if got := d.Inspect(&r); !slices.Equal(got, []FieldValue{{Path: "a.b", Value: `"x"`}, {Path: "items.0.price", Value: "2"}}) {
		t.Errorf("got %v", got)
	}
}

func TestComputedTimesAndKeys(t *testing.T) {
	expect(t, Options{TimeField: value("coalesce(at, sent + 1)"), KeyFields: fields("n / 4 as q", "coalesce(n, 0) as same", "n as raw", "kafka:partition")},
		example{Record{Partition: 3, Value: []byte(`{"at":"1970-01-01T00:00:01Z","n":8.0}`)}, `data t=1000 key={"q":"2","same":"8","raw":"8.0","kafka:partition":"3"}`},
		example{payload(`{"sent":1}`), `data t=2000 key={"q":null,"same":"0","raw":null,"kafka:partition":"0"}`},
		example{payload(`{"sent":"x"}`), "invalid time"},
		example{payload(`{}`), "invalid time"},
		example{payload(`{"at":1,"n":"x"}`), "invalid key"},
	)
	from := func(topic string) Record { return Record{Topic: topic, TimestampMs: 1, Value: []byte("{}")} }
	expect(t, Options{Filter: condition(`kafka:topic != "c"`), KeyFields: fields("kafka:topic")},
		example{from("a"), `data t=1 key="a"`}, example{from("b"), `data t=1 key="b"`}, example{from("c"), "filtered t=1"})
}

func TestRanksFollowTheValues(t *testing.T) {
	expect(t, Options{Values: aggregates("max_by(who, v), count(), min_by(who, time(at)) where ok")},
		example{payload(`{"who":{"a":1},"v":"2","at":1,"ok":true}`), `data t=1 {"a":1} true {"a":1} 2 1000`},
		example{payload(`{"v":2,"at":1}`), `data t=1 null true null 2 null`},
		example{payload(`{"v":"high"}`), "invalid value"},
	)
}

func TestIDsCompareAsKeysDo(t *testing.T) {
	for _, c := range []struct {
		by     []string
		groups [][]string
	}{
		{[]string{"a"}, [][]string{{`{}`, `{"a":null}`, `{"a":""}`}, {`{"a":1}`, `{"a":"1"}`}, {`{"a":"null"}`}}},
		{[]string{"a", "b"}, [][]string{{`{"a":1}`, `{"b":1}`, `{"a":1,"b":""}`}, {`{"a":1,"b":23}`, `{"b":"23","a":"1"}`}, {`{"a":12,"b":3}`}}},
	} {
		d := must(NewDecoder(Options{DedupBy: fields(c.by...)}))
		groupOf := map[string]int{}
		for group, docs := range c.groups {
			for i, doc := range docs {
				id := decode(d, payload(doc)).Events[0].ID
				if known, seen := groupOf[string(id)]; seen != (i > 0) || seen && known != group || (id == nil) != (group == 0) {
					t.Errorf("%s has the id %q", doc, id)
				}
				groupOf[string(id)] = group
			}
		}
	}
}

func TestAKeyInAnotherFormatIsJudgedWhereItIsNeeded(t *testing.T) {
	record := func(key, doc string) Record { return Record{TimestampMs: 1, Key: []byte(key), Value: []byte(doc)} }
	o := Options{Options: format.Options{KeyFormat: format.IntKey}, KeyFields: fields("kafka:key"), Filter: condition("ok")}
	expect(t, o, example{record("\x00\x00\x01\x00", `{"ok":true}`), `data t=1 key="256"`},
		example{record("x", `{"ok":true}`), "invalid key"}, example{record("x", `{}`), "filtered t=1"})
	o.Filter = condition("kafka:key > 5")
	expect(t, o, example{record("x", `{}`), "invalid key"})
}

func TestPayloadsThatAreNoObject(t *testing.T) {
	expect(t, Options{Values: aggregates("sum(v)")},
		example{payload(`[{"v":1}]`), "invalid decode"},
		example{payload(`"{\"v\":1}"`), "data t=1 1"},
		example{Record{TimestampMs: 1, Value: []byte(`{"v":1}`), OversizeBytes: 1 << 30}, "invalid too_large"},
	)
	expect(t, Options{Values: aggregates("sum(`1`)")}, example{payload(`[1,2]`), "data t=1 2"})
	list := Options{Options: format.Options{Format: format.Avro, Schema: &format.Schema{Text: `{"type":"array","items":"int"}`}}, Values: aggregates("sum(v)")}
	expect(t, list, example{payload("\x02\x06\x00"), "invalid decode"})
	list.Unnest = steps("$ as v")
	expect(t, list, example{payload("\x02\x06\x00"), "0:data t=1 3"})
}

func TestAProgramsDecoder(t *testing.T) {
	split := func(value []byte) (any, error) {
		switch user, amount, ok := strings.Cut(string(value), ","); {
		case ok:
			return map[string]any{"user": user, "amounts": []string{amount}}, nil
		case user == "gone":
			return map[string]any(nil), nil
		default:
			return nil, errors.New("no comma")
		}
	}
	expect(t, Options{Decode: split, Unnest: steps("amounts as amount"), KeyFields: fields("user"), Values: aggregates("sum(amount)")},
		example{payload("a,1.5"), `0:data t=1 key="a" 1.5`}, example{payload("gone"), "tombstone"}, example{payload("?"), "invalid decode"})
}
