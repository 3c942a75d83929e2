package event

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
)

func TestUnnest(t *testing.T) {
	o := Options{Unnest: steps("items as item"), Filter: condition("!item.free"), KeyFields: fields("shop"), Values: aggregates("sum(item.v * rate)")}
	expect(t, o,
		example{payload(`{"items":[{"v":1},{"free":true},{"v":"x"},{},null,{"v":3}],"shop":"a","rate":2}`),
			`0:data t=1 key="a" 2; 1:filtered t=1; 2:invalid value; 3:data t=1 key="a" null; 4:data t=1 key="a" null; 5:data t=1 key="a" 6`},
		example{payload(`{"items":[{"v":1}],"item":{"v":9},"rate":1}`), `0:data t=1 key=null 1`},
		example{payload(`{"items":"[{\"v\":1}]","rate":1}`), `0:data t=1 key=null 1`},
		example{payload(`{"schema":null,"payload":{"items":[{"v":1}],"rate":1}}`), `0:data t=1 key=null 1`},
		example{payload(`{"items":{"array":[{"v":{"long":1}}]},"rate":1}`), `0:data t=1 key=null 1`},
		example{payload(`{"items":[{"v":1},{"v":2}],"items":[{"v":3}],"rate":1}`), `0:data t=1 key=null 3`},
		example{payload(`{"items":[]}`), "empty"},
		example{payload(`{"items":null}`), "empty"},
		example{payload(`{}`), "empty"},
		example{Record{}, "tombstone"},
		example{payload(`{"items":{"v":1}}`), "invalid value"},
		example{payload(`{"items":""}`), "invalid value"},
		example{payload(`{"items":7}`), "invalid value"},
		example{payload(`{"items":[{"v":1},{"v":]}`), "invalid decode"},
	)
}

func TestStepsNestAndCross(t *testing.T) {
	expect(t, Options{Unnest: steps("$ as row, row.cells[*] as cell"), Values: aggregates("first(row.id), first(cell)")},
		example{payload(`[{"cells":[1,"b"],"id":1},{"id":2},{"cells":[[3]]}]`), `0:data t=1 1 1; 1:data t=1 1 "b"; 2:data t=1 null [3]`},
		example{payload(`[{"cells":[1]},{"cells":2}]`), "invalid value"},
		example{payload(`[{"cells":[]}]`), "empty"},
		example{payload(`{"cells":[1]}`), "invalid value"},
	)
	expect(t, Options{Unnest: steps("a as a, a as b, c as c"), Values: aggregates("sum(b + c)")},
		example{payload(`{"a":[[1,2],[3]],"c":[10,20]}`), "0:data t=1 11; 1:data t=1 21; 2:data t=1 12; 3:data t=1 22; 4:data t=1 13; 5:data t=1 23"})
	expect(t, Options{Unnest: steps(`coalesce(lines, groups[kind == "x"].lines) as line`), Values: aggregates("sum(line.v)")},
		example{payload(`{"lines":[{"v":1},{"v":2}]}`), "0:data t=1 1; 1:data t=1 2"},
		example{payload(`{"groups":[{"kind":"y","lines":[{"v":1}]},{"lines":[{"v":3}],"kind":"x"}]}`), "0:data t=1 3"},
		example{payload(`{}`), "empty"},
		example{payload(`{"lines":1}`), "invalid value"},
	)
}

func TestPunctuationOfARecordWithoutEvents(t *testing.T) {
	expect(t, Options{Unnest: steps("l as e"), TimeField: value("e.ts"), WatermarkField: value("coalesce(e.w, w)")},
		example{payload(`{"l":[{"ts":1},{"ts":2,"w":9}]}`), "0:data t=1000; 1:data t=2000 mark=9000"},
		example{payload(`{"l":[]}`), "empty"},
		example{payload(`{"w":5}`), "marker mark=5000"},
	)
}

func TestUnnestLimits(t *testing.T) {
	list := func(n int) string { return "[" + strings.Repeat("1,", n-1) + "1]" }
	d := must(NewDecoder(Options{Unnest: steps("a as x, b as y"), KeyFields: fields("k", "x")}))
	for name, doc := range map[string]string{
		"elements": `{"b":[1],"a":` + list(field.MaxElements+1) + "}",
		"keys":     `{"k":"` + strings.Repeat("k", MaxKeyBytes-1) + `","a":` + list(100) + `,"b":` + list(100) + "}",
	} {
		if got := outcome(d, payload(doc)); got != "invalid too_large" {
			t.Errorf("too many %s: %.80s", name, got)
		}
	}
	d = must(NewDecoder(Options{Unnest: steps("a as x, b as y")}))
	full := payload(`{"a":` + list(500) + `,"b":` + list(500) + "}")
	over := payload(`{"a":` + list(500) + `,"b":` + list(501) + "}")
	if b := decode(d, full, full); len(b.Events) != field.MaxElements || len(b.Records) != 1 || b.Blocked != nil {
		t.Errorf("a record at the limit should fill its batch, which has %d events of %d records", len(b.Events), len(b.Records))
	}
	if got := outcome(d, over); got != "invalid too_large" {
		t.Errorf("too many events: %.80s", got)
	}
}

func TestSelectors(t *testing.T) {
	const attributes = `{"tags":[{"key":"a","value":{"stringValue":"x"}},{"value":{"intValue":"7"},"key":"n"},{"key":"a","value":"second"},
		{"key":"deep","value":[{"k":1,"v":"no"},{"k":2,"v":"yes"}]},{"key":"nothing","value":{}},{"key":"bare"},{"key":"bare","value":1}]}`
	for selector, want := range map[string]string{
		`tags[key == "a"].value`: `"x"`, `tags[key == "n"].value`: `7`, `tags[key == 'n'].value.intValue`: `"7"`, `tags[key == "n"].value * 2`: `14`,
		`tags[key == "deep"].value[k > 1].v`: `"yes"`, `tags[key == "deep"].value[0].v`: `"no"`, `tags[key == "bare"]`: `{"key":"bare"}`,
		`tags[lower(key) == header:h].key`: `"n"`, `tags[key == "nothing"].value`: `null`, `tags[key == "bare"].value`: `null`,
		`tags[key == "none"].value`: `null`, `absent[key == "a"].value`: `null`,
	} {
		r := payload(attributes)
		r.Headers = headers("h", "n")
		expect(t, Options{Values: aggregates("first(" + selector + ")")}, example{r, "data t=1 " + want}, example{payload(`{"tags":1}`), "data t=1 null"})
	}
	expect(t, Options{Filter: condition("keep"), KeyFields: fields(`l[n > 1].n`)},
		example{payload(`{"l":[{"n":"x"}],"keep":true}`), "invalid key"},
		example{payload(`{"l":[{"n":"x"}]}`), "filtered t=1"},
		example{payload(`{"l":[{"n":1},{"n":2},{"n":"x"}],"keep":true}`), `data t=1 key="2"`},
	)
}

// The same batch in each format: two resources, of which the second has no attribute that matches.
func TestEveryFormatUnnestsAlike(t *testing.T) {
	text := func(s string) string { return string(binary.AppendVarint(nil, int64(len(s)))) + s }
	sized := func(number byte, s string) string { return fmt.Sprintf("%c%c%s", number<<3|2, len(s), s) }
	attribute := func(key, value string) string { return sized(1, sized(1, key)+sized(2, sized(1, value))) }
	for f, c := range map[format.Format]struct{ schema, payload, empty string }{
		format.JSON: {"", `{"rs":[{"attrs":[{"key":"host","value":{"string_value":"h"}},{"key":"name","value":{"string_value":"cart"}}],"ms":[1,2]},{"ms":[3]}]}`, `{}`},
		format.Avro: {`{"type":"record","name":"B","fields":[{"name":"rs","type":{"type":"array","items":{"type":"record","name":"R","fields":[
			{"name":"attrs","type":{"type":"array","items":{"type":"record","name":"A","fields":[{"name":"key","type":"string"},
				{"name":"value","type":{"type":"record","name":"V","fields":[{"name":"string_value","type":["null","string"]},{"name":"int_value","type":["null","long"]}]}}]}}},
			{"name":"ms","type":["null",{"type":"array","items":"int"}]}]}}}]}`,
			"\x04\x04" + text("host") + "\x02" + text("h") + "\x00" + text("name") + "\x02" + text("cart") + "\x00\x00" + "\x02\x04\x02\x04\x00" + "\x00\x02\x02\x06\x00\x00", "\x00"},
		format.Protobuf: {`syntax = "proto3"; message B { repeated R rs = 1; } message R { repeated A attrs = 1; repeated int32 ms = 2; }
			message A { string key = 1; V value = 2; } message V { oneof v { string string_value = 1; int64 int_value = 2; } }`,
			sized(1, attribute("host", "h")+attribute("name", "cart")+sized(2, "\x01\x02")) + sized(1, "\x10\x03"), ""},
	} {
		t.Run(f.String(), func(t *testing.T) {
			expect(t, Options{
				Options: format.Options{Format: f, Framing: format.NoFraming, Schema: &format.Schema{Text: c.schema}},
				Unnest:  steps("rs as r, r.ms as ms"), KeyFields: fields(`r.attrs[key == "name"].value as service`), Values: aggregates("sum(ms)"),
			}, example{payload(c.payload), `0:data t=1 key="cart" 1; 1:data t=1 key="cart" 2; 2:data t=1 key=null 3`}, example{payload(c.empty), "empty"})
		})
	}
}

func TestStepsRefused(t *testing.T) {
	for item, want := range map[string]string{"items": "needs a name", "items as a.b": "has a dot", "explode(items) as item": "unknown function"} {
		if _, err := ParseStep(expr.Parser{}, item); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", item, err, want)
		}
	}
}
