//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func elements(n int) string { return `,"items":[` + strings.Repeat("1,", n-1) + `1]` }

func TestRecordsOfManyElementsFitASmallContainer(t *testing.T) {
	kafkatest.Heavy(t)
	const records, perRecord = 9, 200_000
	j := newJob(t, 3, tumbling.settings("STOP_AT=end", "UNNEST=items as item", "AGGREGATES=count, sum(item) as sum_v, min(item), max(item), p99(item)")...)
	for i := range int32(records) {
		j.sendEvents(event{partition: i % 3, key: "a", ms: 1, more: elements(perRecord)})
	}
	r, peak := j.startSmall()
	r.wantExit(0)
	t.Logf("peak: %d MiB", peak()>>20)
	must(t, mentions(string(j.read(j.resultsTopic())[0].Value), fmt.Sprintf(`"count":%d,`, records*perRecord)))
}

func TestAFilterOnALargeRecordIsNotRepeatedForEachElement(t *testing.T) {
	filter := `FILTER=!(pad matches "(?i)error|fail") && !(lower(pad) contains "error")`
	j := newJob(t, 1, tumbling.settings("STOP_AT=end", "UNNEST=items as item", filter, quickTakeover)...)
	j.sendEvents(event{key: "a", ms: 1, more: padding(100_000) + elements(20_000)})
	j.run()
	must(t, mentions(string(j.read(j.resultsTopic())[0].Value), `"count":20000,`))
}

func TestAResultFarTooLargeToWriteStaysWithinTheMemoryFormula(t *testing.T) {
	kafkatest.Heavy(t)
	const stateBytes = 4 * 1000 * 16_000
	// It runs alone. Every commit writes the one large row again, and a busy broker would bring many more commits.
	kafka := kafkatest.Start(t)
	j := jobOn(t, kafka, kafka.Topic("events", 1), tumbling.settings("STOP_AT=end", "AGGREGATES=collect(a), collect(b), collect(c), collect(d)")...)
	var events []event
	for i := range int64(1000) {
		text := fmt.Sprintf("%016000d", i)
		events = append(events, event{key: "a", ms: i, more: fmt.Sprintf(`,"a":%q,"b":%[1]q,"c":%[1]q,"d":%[1]q`, text)})
	}
	j.sendBatched(512<<10, events)
	r, peak := j.startSmall()
	r.wantExit(0)
	t.Logf("peak: %d MiB", peak()>>20)
	if allowed := int64(64<<20 + 2*stateBytes); peak() > allowed {
		t.Errorf("the formula allows %d MiB", allowed>>20)
	}
	must(t, equal("the number of invalid records", len(j.read(j.invalidTopic())), 1))
}
