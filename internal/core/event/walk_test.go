package event

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/format"
)

func withElements(members string, n int, element string) Record {
	return payload(`{` + members + `"items":[` + strings.Repeat(element+",", n-1) + element + `]}`)
}

func TestWhatDependsOnlyOnTheRecordIsEvaluatedOnce(t *testing.T) {
	calls := 0
	p := expr.Parser{Functions: map[string]*expr.Function{"slow": {Least: 1, Most: 1, Call: func(c *expr.Call) error {
		calls++
		c.Result = c.Args[0]
		return nil
	}}}}
	o := Options{
		Unnest:    steps("orders as o, o.lines as l"),
		Filter:    must(p.Condition(`l > 0 && slow(body) != "x"`)),
		KeyFields: expr.List{must(p.Value("concat(slow(o.id), l)"))},
	}
	expect(t, o,
		example{payload(`{"body":"b","orders":[{"id":"p","lines":[1,2]},{"id":"q","lines":[3,4]}]}`),
			`0:data t=1 key="p1"; 1:data t=1 key="p2"; 2:data t=1 key="q3"; 3:data t=1 key="q4"`},
		example{payload(`{"body":"x","orders":[{"id":"r","lines":[5,6]}]}`), `0:filtered t=1; 1:filtered t=1`})
	if calls != 4 {
		t.Errorf("%d calls, want one for each record and one for each order that passes", calls)
	}
}

func TestAWrongTypeInTheRecordMakesEachOfItsEventsInvalid(t *testing.T) {
	expect(t, Options{Unnest: steps("items as i"), Values: aggregates("sum(rate * 2 + i)")},
		example{payload(`{"rate":"x","items":[1,2]}`), `0:invalid value; 1:invalid value`},
		example{payload(`{"rate":1,"items":[1,2]}`), `0:data t=1 3; 1:data t=1 4`})
}

func TestTemporariesDoNotCountAgainstARecord(t *testing.T) {
	body := `"body":"` + strings.Repeat("E", 100<<10) + `",`
	for _, filter := range []string{`lower(body) contains "ee"`, `concat(body, i) endsWith "E1"`} {
		d := must(NewDecoder(Options{Unnest: steps("items as i"), Filter: condition(filter), KeyFields: fields("substring(body, i, 2)")}))
		b := decode(d, withElements(body, 1000, "1"))
		if len(b.Events) != 1000 || b.Events[0].Kind != Data || string(b.Events[0].Key) != "EE" || d.scratch.Bytes != nil && cap(d.scratch.Bytes) > 1<<20 {
			t.Errorf("%s gives %d events, the first %s", filter, len(b.Events), describe(d, &b.Events[0]))
		}
	}
}

func liveBytes() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestALargeRecordTakesOnlyWhatItsEventsNeed(t *testing.T) {
	const elements = 200_000
	for _, element := range []string{`1`, `"x"`} {
		d := must(NewDecoder(Options{Unnest: steps("items as i"), Values: aggregates("count(), sum(i), min(i), max(i), p99(i)")}))
		r := withElements("", elements, element)
		if b := decode(d.Fork(), r); !errors.Is(b.Blocked, format.ErrInTurn) || len(b.Events) > 0 {
			t.Fatalf("a fork has read ahead into it: %v", b.Blocked)
		}
		before := liveBytes()
		b := decode(d, r)
		if each := (liveBytes() - before) / elements; len(b.Events) != elements || each > 160+5*valueSize {
			t.Errorf("%d events of %s, of %d bytes each", len(b.Events), element, each)
		}
		runtime.KeepAlive(d)
	}
}

func TestUnnestTakesAnObjectsMembers(t *testing.T) {
	for _, list := range []string{"usage as u", "coalesce(usage, other) as u"} {
		expect(t, Options{Unnest: steps(list), KeyFields: fields("u.key"), Values: aggregates("sum(u.value.n), max(position(u))")},
			example{payload(`{"usage":{"c\"pu":{"n":2},"disk":"{\"n\":5}"}}`), `0:data t=1 key="c\"pu" 2 0; 1:data t=1 key="disk" 5 1`},
			example{payload(`{"usage":[{"key":"a","value":{"n":1}}]}`), `0:data t=1 key="a" 1 0`},
			example{payload(`{"usage":"{\"a\":null}"}`), `0:data t=1 key="a" null 0`},
			example{payload(`{"usage":{}}`), `empty`},
			example{payload(`{"usage":5}`), `invalid value`})
	}
	expect(t, Options{Unnest: steps("hosts as h, h.value as v"), KeyFields: fields("h.key"), Values: aggregates("sum(v)")},
		example{payload(`{"hosts":{"a":[1,2],"b":[3]}}`), `0:data t=1 key="a" 1; 1:data t=1 key="a" 2; 2:data t=1 key="b" 3`})
	// One line sent as an object must not pass for as many lines as it has members.
	expect(t, Options{Unnest: steps("lines as l"), Values: aggregates("sum(l.total)")}, example{payload(`{"lines":{"total":5}}`), `invalid value`})
}

func TestPartsOfTheKafkaRecord(t *testing.T) {
	o := Options{KeyFields: fields(`kafka:key["site"].name`), Values: aggregates("last(kafka:value), max(kafka:offset)")}
	o.Format = format.Raw
	expect(t, o,
		example{Record{TimestampMs: 1, Offset: 9, Key: []byte(`{"site":{"name":"dock"}}`), Value: []byte("GET /")}, `data t=1 key="dock" "GET /" 9`},
		example{Record{TimestampMs: 1, Key: []byte(`plain`), Value: []byte("x")}, `data t=1 key=null "x" 0`})
}

func TestABlankIsNullOnlyWhereANumberIsWanted(t *testing.T) {
	blank := payload(`{"n":"-"}`)
	expect(t, Options{Values: aggregates("count(n), last(n)")}, example{blank, `data t=1 true "-"`})
	expect(t, Options{Values: aggregates("count(n), last(n), sum(n)")}, example{blank, `data t=1 null "-" null`})
}

func TestAnIDBelongsToTheOutermostLevelThatGivesIt(t *testing.T) {
	r := payload(`{"batch":"b","orders":[{"id":"p","lines":[1,2]},{"id":"p","lines":[3]},{"id":"","lines":[4]}]}`)
	for _, c := range []struct{ id, column, want string }{
		{"batch", "sum(l)", "0b 0b 0b 0b "},
		{"o.id", "sum(l)", "0p 0p 2p  "},
		{"o.id", "count()", "p p p  "},
		{"batch", "count()", "b b b b "},
	} {
		o := Options{Unnest: steps("orders as o, o.lines as l"), DedupBy: fields(c.id), Values: aggregates(c.column)}
		got := ""
		for _, e := range decode(must(NewDecoder(o)), r).Events {
			id, owned := SplitID(e.ID)
			if owned {
				got += fmt.Sprint(e.ID[ownedBytes-1])
			}
			got += string(id) + " "
		}
		if got != c.want || o.ElementsAreCopies() != (c.want == "b b b b ") {
			t.Errorf("%s with %s: got %q, want %q", c.id, c.column, got, c.want)
		}
	}
}

func TestOneRecordCannotMultiplyItsTextWithoutLimit(t *testing.T) {
	r := withElements(`"text":"`+strings.Repeat("t", MaxTextBytes)+`",`, 5000, "1")
	for key, want := range map[string]int{"position(i)": 1, "kafka:key": 5000} {
		b := decode(must(NewDecoder(Options{Unnest: steps("items as i"), KeyFields: fields(key), Values: aggregates("last(text)")})), r)
		if len(b.Events) != want || want == 1 && b.Events[0].Invalid.Reason != ReasonTooLarge {
			t.Errorf("by %s there are %d events", key, len(b.Events))
		}
	}
}
