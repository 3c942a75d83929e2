//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// keyedResults gives "key[0,60)=2" for each result, sorted.
func (j *job) keyedResults() string {
	var all []string
	for _, r := range j.results() {
		all = append(all, r.Key+r.String())
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestLookupTopicIsWaitedForFollowedAndReadAgainAfterAKill(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string][]string{"one shard": nil, "routed": {"SHARDS=2"}} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 1, append(layout, "KEY_FIELDS=ad.campaign", quickTakeover)...)
			ads := j.kafka.Name("ads")
			j.env["LOOKUP"] = ads + " on kafka:key as ad"
			put := func(key string, value []byte) {
				j.kafka.Produce(&kgo.Record{Topic: ads, Key: []byte(key), Value: value})
			}
			send := func(second int64) {
				j.sendEvents(event{key: "a", ms: second * 1000}, event{key: "b", ms: second * 1000})
				j.awaitCommitted()
			}
			j.sendEvents(event{key: "unknown", ms: 1000})
			r := j.start()
			r.awaitLog("events wait for a LOOKUP table", "does not exist")
			j.kafka.CreateTopic(ads, 1, "cleanup.policy=compact")
			j.awaitCommitted()

			// A record that gives no row is logged, which shows that those before it have been read.
			put("a", []byte(`{"campaign":"spring","notes":"not kept"}`))
			put("b", []byte(`{"campaign":"spring"}`))
			put("z", []byte("{"))
			r.awaitLog("offset 2 gives no row")
			send(10)
			r.kill()

			put("a", []byte(`{"campaign":"autumn"}`))
			put("b", nil)
			j.sendEvents(event{key: "a", ms: 20_000}, event{key: "b", ms: 20_000})
			j.run("STOP_AT=end")
			must(t, equal("the results", j.keyedResults(), "[0,60)=2 autumn[0,60)=1 spring[0,60)=2"))
		})
	}
}

func TestLookupFileThatDoesNotFitStopsReadingUntilItDoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ads.json")
	j := newJob(t, 1, "LOOKUP=file:"+path+" on kafka:key as ad", "KEY_FIELDS=ad.campaign", "MAX_STATE=1MiB")
	write := func(field string) {
		text := []byte("{")
		for i := range 2000 {
			text = fmt.Appendf(text, `"%d":{%q:"%01000d"},`, i, field, i)
		}
		must(t, os.WriteFile(path, append(text, `"a":{"campaign":"spring"}}`...), 0o600))
	}
	write("campaign")
	j.send(0, 10, 70)
	r := j.start()
	r.await(func(s status) error { return mentions(s.HeldBy.Reason, "LOOKUP table ad", "MAX_STATE") })
	must(t, j.noResults())
	write("unnamed")
	j.await(func() error { return equal("the results", j.keyedResults(), "spring[0,60)=1") })
}

func TestDatedTopicGivesThePriceOfTheDayAndMissesNoCommittedRow(t *testing.T) {
	j := newJob(t, 1, "KEY_FIELDS=p.price", "IDLE_TIMEOUT=off")
	prices := j.kafka.Topic("prices", 1, "cleanup.policy=compact")
	j.env["LOOKUP"] = prices + " on kafka:key as p since from required"
	put := func(key, price string, second float64) {
		j.kafka.Produce(&kgo.Record{Topic: prices, Key: []byte(key), Value: fmt.Appendf(nil, `{"price":%q,"from":%d}`, price, at(second).UnixMilli())})
	}
	put("a", "new", 20)
	put("a", "old", 10)
	j.kafka.Produce(
		&kgo.Record{Topic: prices, Key: []byte("a"), Value: []byte(`{"price":"undated"}`), Timestamp: at(21)},
		&kgo.Record{Topic: prices, Key: []byte("a"), Timestamp: at(30)})
	must(t, mentions(j.command(0, "check").Stdout(), "compaction erases its history"))

	r := j.start()
	for _, second := range []int64{9, 10, 19, 20, 29, 30} {
		j.sendEvents(event{key: "a", ms: second * 1000})
	}
	j.awaitCommitted()
	r.awaitLog("found no row", "was sought in p")
	for i := range 20 {
		put(fmt.Sprint("fresh", i), "fresh", 0)
		j.sendEvents(event{key: fmt.Sprint("fresh", i), ms: 40_000})
	}
	j.awaitCommitted()
	r.stop()
	j.run("STOP_AT=end")
	must(t, equal("the results", j.keyedResults(), "fresh[0,60)=20 new[0,60)=2 old[0,60)=2"))

	invalid := j.read(j.invalidTopic())
	must(t, equal("the invalid records", len(invalid), 2))
	must(t, equal("the reason", kafkatest.Header(invalid[0], "tidemark.reason"), "lookup"),
		mentions(kafkatest.Header(invalid[1], "tidemark.error"), `"a"`, "its row was ended at"))
}
