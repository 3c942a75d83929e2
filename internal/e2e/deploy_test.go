//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// previousRelease is the one to which a job that uses nothing new can be rolled back.
const previousRelease = "1502635"

// testRollback deploys a mistyped aggregate into an open month, and has last finish the job with the right one.
func testRollback(t *testing.T, last func(*job), settings ...string) {
	j := newJob(t, 2, slices.Concat([]string{"WINDOW_SIZE=1mo", "AGGREGATES=count, sum(v)"}, settings)...)
	const keys = 6
	pay := func(second, amount int64) {
		for key := range keys {
			j.sendEvents(event{partition: int32(key % 2), key: fmt.Sprint("key-", key), ms: second * 1000, v: amount})
		}
	}
	pay(1, 1)
	j.run("STOP_AT=caught_up")
	pay(2, 20)
	j.start("STOP_AT=caught_up", "AGGREGATES=count, sum(amuont)").wantExit(0, "sum(v) was removed. It is kept up")
	pay(3, 300)
	last(j)

	results := j.results()
	must(t, equal("the number of results", len(results), keys))
	for _, r := range results {
		if r.Count != 3 || r.Sum == nil || *r.Sum != 321 {
			t.Errorf("%s has %s", r.Key, r)
		}
	}
}

func TestMistypedAggregateThatIsRolledBackLeavesTheMonthExact(t *testing.T) {
	t.Parallel()
	for _, shards := range []string{"SHARDS=1", "SHARDS=2"} {
		t.Run(shards, func(t *testing.T) {
			testRollback(t, func(j *job) {
				j.start("STOP_AT=end").wantExit(0, "sum(v) is back", "tidemark rebuild", "tidemark reprocess")
			}, shards)
		})
	}
}

func TestPreviousReleaseFindsAKeptAggregate(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("this needs KAFKA_TEST_BROKERS")
	}
	t.Parallel()
	binary := buildRelease(t, previousRelease)
	for _, shards := range []string{"SHARDS=1", "SHARDS=2"} {
		t.Run(shards, func(t *testing.T) {
			testRollback(t, func(j *job) {
				released := replica{Process: kafkatest.LaunchBinary(j.t, binary, j.with([]string{"STOP_AT=end"})), job: j}
				released.wantExit(0)
			}, shards)
		})
	}
}

func TestJobThatUnwantedKeysHaveFilledGoesOnWithAFilter(t *testing.T) {
	j := newJob(t, 1, "MAX_STATE=512KiB", "STOP_AT=caught_up")
	j.send(0, 10)
	var unwanted []event
	for i := range int64(20_000) {
		unwanted = append(unwanted, event{key: fmt.Sprintf("%0100d", i), ms: 10_000 + i*3, more: `,"bot":true`})
	}
	j.sendBatched(100_000, unwanted)
	j.send(0, 70, 130)
	j.start().wantExit(1, "TIDEMARK_MAX_STATE", "tidemark rebuild")

	j.run("FILTER=bot == null")
	wanted := slices.DeleteFunc(j.results(), func(r result) bool { return r.Key != "a" })
	must(t, equal("the results", fmt.Sprint(wanted), "[[0,60)=1 [60,120)=1]"))
}
