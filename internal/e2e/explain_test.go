//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// explained is a line of `tidemark explain --json`.
type explained struct {
	Partition   int32
	Offset      int64
	Item        *int
	Key         any
	Rows        map[string]map[string]any
	Values      map[string]any
	Windows     []struct{ State, Window string }
	Fate        string
	Inferred    bool
	Watermark   time.Time
	Reason, Why string
	DuplicateOf *struct{ Offset int64 } `json:"duplicate_of"`
	Notes       []string
}

func (j *job) explain(where string, args ...string) (events []explained) {
	j.t.Helper()
	for line := range strings.Lines(j.command(0, append([]string{"explain", "--json", "--where", where}, args...)...).Stdout()) {
		var e explained
		must(j.t, json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	return events
}

// fates gives "0:counted? 1:late", with a question mark for what is inferred.
func fates(events []explained) string {
	var words []string
	for _, e := range events {
		word := fmt.Sprint(e.Offset)
		if e.Item != nil {
			word += fmt.Sprint(".", *e.Item)
		}
		word += ":" + e.Fate
		if e.Inferred {
			word += "?"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// write sends payloads of key "a" to partition 0. A word such as @70 is the time of that second.
func (j *job) write(payloads ...string) {
	j.t.Helper()
	var records []*kgo.Record
	for _, payload := range payloads {
		value := regexp.MustCompile(`@\d+`).ReplaceAllStringFunc(payload, func(word string) string {
			second, _ := strconv.Atoi(word[1:])
			return fmt.Sprint(at(float64(second)).UnixMilli())
		})
		records = append(records, &kgo.Record{Topic: j.input, Key: []byte("a"), Value: []byte(value)})
	}
	j.kafka.Produce(records...)
}

func TestExplainGivesEveryFate(t *testing.T) {
	for _, shards := range []string{"SHARDS=1", "SHARDS=2"} {
		t.Run(shards, func(t *testing.T) {
			j := newJob(t, 1, shards, "AGGREGATES=count, sum(v)", "FILTER=v != 0", "DEDUP_BY=id", "DEDUP_FOR=2m")
			j.write(
				`{"id":"A","ts":@10,"v":7,"n":0}`,
				`{"id":"A","ts":@10,"v":7,"n":1}`,
				`{"id":"B","ts":@11,"v":0,"n":2}`,
				`{"id":"C","ts":"soon","v":1,"n":3}`,
				`{"id":"D","ts":@400,"v":1,"n":4}`,
			)
			j.run("STOP_AT=caught_up")
			j.write(`{"id":"E","ts":@20,"v":1,"n":5}`, `{"id":"A","ts":@401,"v":1,"n":6}`, `not JSON`)
			j.run("STOP_AT=caught_up")
			j.write(`{"id":"F","ts":@402,"v":1,"n":8}`)
			written := func() string {
				return fmt.Sprint(j.kafka.EndOffsets(j.stateTopic()), j.kafka.EndOffsets(j.resultsTopic()), j.kafka.EndOffsets(j.lateTopic()), j.committedOffsets())
			}
			before := written()

			all := j.explain(`kafka:key == "a"`)
			must(t, equal("the fates", fates(all), "0:counted? 1:duplicate? 2:filtered? 3:invalid 4:counted? 5:late 6:counted? 7:invalid 8:unread"))
			must(t,
				equal("the values", fmt.Sprint(all[0].Key, all[0].Values), "amap[count:1 sum_v:7]"),
				equal("the windows", fmt.Sprint(all[0].Windows, all[4].Windows), "[{fired }] [{open }]"),
				equal("the reasons", all[3].Reason+" "+all[7].Reason, "time decode"),
				equal("the watermark", secondOf(all[5].Watermark), 395),
				equal("the notes", len(all[0].Notes), 0))

			// The original need not match.
			alone := j.explain("kafka:offset == 1")
			must(t, equal("the fates", fates(alone), "1:duplicate?"))
			must(t,
				equal("the original", alone[0].DuplicateOf.Offset, 0),
				equal("the fate of what is no JSON", fates(j.explain("kafka:partition == 0 && kafka:offset == 7")), "7:invalid"),
				equal("the fates in a range", fates(j.explain("n >= 0", "--from", at(11).Format(time.RFC3339), "--to", at(401).Format(time.RFC3339))), "2:filtered? 4:counted? 5:late"),
				mentions(j.command(0, "explain", "--where", `id == "C"`).Stdout(), "partition 0 offset 3", "invalid (time)", "soon"),
				mentions(j.command(0, "explain", "--where", `idd == "C"`).Stdout(), "No event matches, in a search of 9 records", "the field idd"),
				equal("what is in Kafka", written(), before))
		})
	}
}

func TestExplainShowsElementsAndRows(t *testing.T) {
	table := filepath.Join(t.TempDir(), "prices.json")
	must(t, os.WriteFile(table, []byte(`{"x":{"maker":"Acme","kind":"tool","price":3},"y":{"maker":"Bolt","kind":"toy","price":5}}`), 0o600))
	j := newJob(t, 1, "UNNEST=items as item", "LOOKUP=file:"+table+" on item.sku as p", "KEY_FIELDS=p.kind",
		"AGGREGATES=sum(item.qty * p.price) as revenue", "WINDOW_SIZE=1m,1h")
	j.write(
		`{"order":1,"ts":@10,"items":[{"sku":"x","qty":2},{"sku":"y","qty":"many"},{"sku":"z","qty":1}]}`,
		`{"order":2,"ts":@11,"items":[]}`,
		`{"order":3,"ts":@12,"items":7}`,
	)
	j.run("STOP_AT=caught_up")
	all := j.explain("order > 0")
	must(t, equal("the fates", fates(all), "0.0:counted? 0.1:invalid 0.2:counted? 1:filtered? 2:invalid"))
	must(t,
		equal("the first", fmt.Sprint(all[0].Key, all[0].Rows, all[0].Values, all[0].Windows), "toolmap[p:map[kind:tool price:3]] map[revenue:6] [{open 1m} {open 1h}]"),
		equal("the one without a row", fmt.Sprint(all[2].Rows, all[2].Values), "map[p:map[]] map[revenue:<nil>]"),
		equal("those of a maker", fates(j.explain(`p.maker == "Bolt"`)), "0.1:invalid"))
}

func TestExplainGoesByTheTopicsWhereSettingsHaveChanged(t *testing.T) {
	j := newJob(t, 1, "AGGREGATES=sum(v)")
	j.write(`{"ts":@100,"v":"many","w":1}`, `{"ts":@100,"v":1,"w":"few"}`, `{"ts":@10,"v":1,"w":1}`)
	j.run("STOP_AT=caught_up")
	// Another job shares the side topics, and finds nothing late.
	other := j.sibling("other", "LATE_TOPIC="+j.lateTopic(), "ALLOWED_LATENESS=1h", "AGGREGATES=count")
	other.run("STOP_AT=caught_up")
	must(t, equal("the other job's fates", fates(other.explain("ts > 0")), "0:counted? 1:counted? 2:counted?"))

	j.env["AGGREGATES"] = "sum(w)"
	must(t,
		equal("the fates", fates(j.explain("ts > 0")), "0:invalid 1:counted? 2:late"),
		mentions(j.command(0, "explain", "--where", "ts > 0").Stdout(), "Today's settings can read it", "Today's settings refuse it", "TIDEMARK_AGGREGATES is sum(w)"))

	j.kafka.DeleteRecords(j.lateTopic(), 0, j.kafka.EndOffsets(j.lateTopic())[0])
	must(t, mentions(fmt.Sprint(j.explain("ts > 0")[2].Notes), "may have lost"))
}

func TestExplainRefusesWhatItCannotUnderstand(t *testing.T) {
	j := newJob(t, 1)
	must(t,
		mentions(j.command(2, "explain").Log(), "--where"),
		mentions(j.command(2, "explain", "--where", "id ==", "--from", "2026").Log(), "--where: ", "--from: "),
		mentions(j.command(0, "explain", "--where", "v == 1").Stdout(), "has no state"))
}

func TestExplainShowsTheReadingsOfASeries(t *testing.T) {
	j := newJob(t, 1, "AGGREGATES=increase(v), count where v != previous(v) as changes", "SERIES_FOR=1h")
	j.write(`{"ts":@30,"v":7}`, `{"ts":@10,"v":5}`)
	j.run("STOP_AT=caught_up")
	all := j.explain("v > 0")
	must(t, equal("the fates", fates(all), "0:counted? 1:late"))
	must(t, equal("the values", fmt.Sprint(all[0].Values), "map[v:7]"))
}
