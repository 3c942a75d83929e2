package event

import (
	"slices"
	"strings"
	"testing"
)

func lacked(o Options, e Event) string {
	var names []string
	for i, w := range o.Wanted() {
		if e.Missing&(1<<i) != 0 {
			names = append(names, w.Field)
		}
	}
	return strings.Join(names, ", ")
}

func TestWantedAndMissing(t *testing.T) {
	o := Options{
		Unnest: steps("l as e"), KeyFields: fields("header:h", "kafka:topic"), Filter: condition("gone is null"),
		Values: aggregates("sum(Gross - Net), max(coalesce(e.v, 0)), min(e.v), count(rare) where ok"),
	}
	want := []Wanted{
		{"l", "UNNEST", false, ""}, {"header:h", "KEY_FIELDS", false, ""}, {"gone", "FILTER", true, ""}, {"Gross", "AGGREGATES", false, ""},
		{"Net", "AGGREGATES", false, ""}, {"e.v", "AGGREGATES", false, ""}, {"rare", "AGGREGATES", true, ""}, {"ok", "AGGREGATES", true, ""},
	}
	if got := o.Wanted(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	d := must(NewDecoder(o))
	for doc, want := range map[string]string{
		`{"l":[{"v":null}],"gone":1,"Gross":1,"rare":1,"ok":true}`: "header:h, Net",
		`{"l":[{}],"gone":null,"Gross - Net":1,"rare":1,"ok":1}`:   "header:h, e.v",
		`{"l":[]}`: "",
		`{}`:       "l",
	} {
		if got := lacked(o, decode(d, payload(doc)).Events[0]); got != want {
			t.Errorf("%s lacks %q, want %q", doc, got, want)
		}
	}
}

func TestRespelled(t *testing.T) {
	seen := []string{"tip", "total", "unit-cost"}
	for name, want := range map[string]string{
		"tip/total": "tip / total", "total-unit-cost+1": "total - unit-cost + 1", "tip/sum": "", "tip": "", "tip-": "", "-": "",
	} {
		if got := (Wanted{Field: name}).Respelled(seen); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestHints(t *testing.T) {
	for _, c := range []struct {
		options Options
		doc     string
		want    Hint
	}{
		{Options{KeyFields: fields("k", "j")}, `{"j":1,"op":"c","firing":"on_time"}`, 0},
		{Options{KeyFields: fields("k", "j")}, `{"k":null}`, NullKey},
		{Options{}, `{"op":"u"}`, Changelog},
		{Options{}, `{"schema":{},"payload":{"__op":"d"}}`, Changelog},
		{Options{}, `{"firing":"late"}`, Revision},
		{Options{}, `[{},{}]`, WholeArray},
		{Options{Values: aggregates("sum(l.0.v)")}, `{"l":[{"v":1}]}`, 0},
		{Options{Values: aggregates("sum(l.0.v)")}, `{"l":[{"v":1},{"v":2}]}`, FirstOfMany},
		{Options{Values: aggregates("sum(l.0.v), sum(l.1.v)")}, `{"l":[{"v":1},{"v":2}]}`, 0},
		{Options{Filter: condition(`s == "a"`)}, `{"s":{"State":"a"}}`, ComparedUnlike},
		{Options{Filter: condition(`paid`)}, `{"paid":1}`, ComparedUnlike},
		{Options{TimeField: value("ts")}, `{"ts":1773480}`, OddYear},
		{Options{TimeField: value("ts")}, `{"ts":639090772135890000}`, Ticks},
		{Options{TimeField: value("(ts - 621355968000000000) / 10000")}, `{"ts":639090772135890000}`, 0},
		{Options{TimeField: value("ts")}, `{"ts":639090772135}`, 0},
	} {
		e := decode(must(NewDecoder(c.options)), Record{TimestampMs: 1773480413589, Value: []byte(c.doc)}).Events[0]
		if e.Hints != Parsed|c.want || (c.want.Advice() == "") != (c.want == 0) {
			t.Errorf("%s has the hints %b, want %b", c.doc, e.Hints, Parsed|c.want)
		}
	}
}

func TestInspectNamesFieldsAsSettingsDo(t *testing.T) {
	d := must(NewDecoder(Options{Unnest: steps("$ as r, r.spans as span")}))
	r := payload(`[{"spans":[{"n":{"long":1},"tags":["a"]}],"body":"{\"level\":2}"},{"other":1}]`)
	var paths []string
	for _, f := range d.Inspect(&r) {
		paths = append(paths, f.Path)
	}
	if want := []string{"span.n", "span.tags.0", "r.body.level"}; !slices.Equal(paths, want) {
		t.Errorf("got %q, want %q", paths, want)
	}
}
