package event

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/format"
)

// rows is a table, which is not loaded while it is empty.
type rows map[string]string

func (t rows) ReadyFor(string, int32, int64) error {
	if len(t) == 0 {
		return errors.New("not loaded")
	}
	return nil
}

func (t rows) AppendRow(dst, key []byte, _ int64) (out []byte, found bool, err error) {
	row, found := t[string(key)]
	return append(dst, row...), found, nil
}

func (rows) ExplainMiss([]byte, int64) string { return "" }
func (rows) NoteMiss([]byte, int64)           {}
func (rows) LastMiss() string                 { return "" }

func TestLookup(t *testing.T) {
	ads, teams := rows{}, rows{}
	o := Options{
		Unnest:    steps("clicks as c"),
		Lookups:   []Lookup{{On: value("c.ad"), As: "ad", Table: ads}, {On: value("lower(ad.team)"), As: "team", Table: teams}},
		KeyFields: fields("team"), Values: aggregates(`sum(ad.bid * c.n), first(ad.tags[key == "k"].value)`),
	}
	d := must(NewDecoder(o))
	r := payload(`{"clicks":[{"ad":5,"n":2},{"ad":"6","n":1},{"ad":7,"n":1},{},{"ad":[5]}]}`)
	reader := must(NewRowReader(o, 0))
	ads["5"] = string(must(reader.ReadJSON([]byte(`{"bid":0.25,"team":"RED","tags":[{"key":"k","value":"v"}],"notes":"never named"}`))))
	ads["6"] = string(must(reader.ReadJSON([]byte(`{"team":"blue"}`))))
	if strings.Contains(ads["5"], "never named") {
		t.Errorf("the row keeps too much: %q", ads["5"])
	}
	if got := outcome(d, payload("{}")); got != "retry" {
		t.Errorf("with a table to come: %s", got)
	}

	teams["red"] = string(must(must(NewRowReader(o, 1)).ReadJSON([]byte(`"Rovers"`))))
	b := decode(d, r)
	const want = `0:data t=1 key="Rovers" 0.5 "v"; 1:data t=1 key=null null null; 2:data t=1 key=null null null; 3:data t=1 key=null null null; 4:invalid key`
	if got := describeAll(d, b); got != want {
		t.Errorf("got %s", got)
	}
	for i, missed := range []bool{false, true, true, true} {
		if e := b.Events[i]; (e.Hints&LookupMiss != 0) != missed {
			t.Errorf("event %d has the hints %b", i, e.Hints)
		}
	}
	if got := lacked(o, b.Events[1]) + "; " + lacked(o, b.Events[2]); got != `ad.bid, ad.tags[key == "k"].value; ` {
		t.Errorf("only a row that is there can lack fields, but these are missing: %s", got)
	}
}

func TestRowsOfATopicKeepTheirTypes(t *testing.T) {
	table := rows{}
	o := Options{
		Options: format.Options{Format: format.Protobuf, KeyFormat: format.IntKey, Schema: &format.Schema{Text: `syntax = "proto3";
			import "google/protobuf/timestamp.proto"; enum S { OFF = 0; ON = 1; }
			message M { int32 id = 1; S state = 2; sint32 n = 3; google.protobuf.Timestamp at = 4; }`}},
		Lookups: []Lookup{{On: value("id"), As: "row", Table: table}}, TimeField: value("row.at"),
		Filter: condition(`row.state == 1 && row.state == "ON"`), Values: aggregates("sum(row.n)"),
	}
	reader := must(NewRowReader(o, 0))
	key, row, err := reader.Read(&Record{Key: []byte{0, 0, 0, 9}, Value: []byte("\x10\x01\x18\x05\x22\x02\x08\x02")})
	table[string(key)] = string(must(row, err))
	expect(t, o, example{payload("\x08\x09"), "data t=2000 -3"})
	for value, invalid := range map[string]bool{"": false, "\xff": true} {
		key, row, err := reader.Read(&Record{Key: []byte{0, 0, 0, 9}, Value: append([]byte(nil), value...)})
		if string(key) != "9" || row != nil || (err != nil) != invalid {
			t.Errorf("%q gives the key %q, the row %q and %v", value, key, row, err)
		}
	}
}

func TestRowsAreFoundByDecimalsAndUUIDs(t *testing.T) {
	const (
		decimal = `{"schema":{"type":"struct","fields":[{"field":"id","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]},` +
			`"payload":{"id":"AV4="}}`
		uuid = "\x12\x3e\x45\x67\xe8\x9b\x12\xd3\xa4\x56\x42\x66\x14\x17\x40\x00"
	)
	for _, c := range []struct{ tableKey, on, key, value string }{
		{decimal, "id", "", decimal},
		{decimal, "id", "", `{"id":3.50}`},
		{decimal, "kafka:key", decimal, `{}`},
		{uuid, "id", "", `{"id":"123E4567-E89B-12D3-A456-426614174000"}`},
	} {
		table := rows{}
		o := Options{Lookups: []Lookup{{On: value(c.on), As: "row", Table: table, Required: true}}, Values: aggregates("sum(row.n)")}
		key, row, err := must(NewRowReader(o, 0)).Read(&Record{Key: []byte(c.tableKey), Value: []byte(`{"n":7}`)})
		table[string(key)] = string(must(row, err))
		r := payload(c.value)
		r.Key = []byte(c.key)
		expect(t, o, example{r, "data t=1 7"})
	}
}
