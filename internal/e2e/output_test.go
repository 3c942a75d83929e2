//go:build unix

package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func (j *job) kcat(stdin string, args ...string) string {
	j.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(j.t.Context(), "kcat", append([]string{"-q", "-b", j.kafka.BrokerList()}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		j.t.Fatalf("kcat %v: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

func TestTextbookStreamThroughKcat(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Skip("needs kcat")
	}
	const first = `a {"key":"a","window_start":"1970-01-01T00:00:00.000Z","window_end":"1970-01-01T00:00:05.000Z",`
	const onTime = first + `"firing":"on_time","revision":0,"count":4}` + "\n"
	feed := func(j *job, seconds ...int) {
		var lines strings.Builder
		for _, second := range seconds {
			fmt.Fprintf(&lines, "a|{\"ts\":%d}\n", second)
		}
		j.kcat(lines.String(), "-P", "-K|", "-t", j.input)
		j.awaitCommitted()
	}
	want := func(j *job, topic, text string) {
		j.t.Helper()
		j.read(topic) // waits for the commit's marker
		must(j.t, equal(topic, j.kcat("", "-C", "-e", "-t", topic, "-f", `%k %s\n`), text))
	}
	begin := func(t *testing.T, lateness string) *job {
		j := newJob(t, 1, "WINDOW_SIZE=5s", "MAX_OUT_OF_ORDERNESS=3s", "ALLOWED_LATENESS="+lateness)
		j.start()
		feed(j, 1, 4, 5, 2, 3, 6, 7, 5)
		want(j, j.resultsTopic(), "")
		feed(j, 8)
		want(j, j.resultsTopic(), onTime)
		feed(j, 4)
		return j
	}
	t.Run("no lateness", func(t *testing.T) {
		j := begin(t, "0")
		want(j, j.resultsTopic(), onTime)
		want(j, j.lateTopic(), "a {\"ts\":4}\n")
	})
	t.Run("a minute of lateness", func(t *testing.T) {
		j := begin(t, "1m")
		want(j, j.resultsTopic(), onTime+first+`"firing":"late","revision":1,"count":5}`+"\n")
		feed(j, 67, 3)
		want(j, j.lateTopic(), "")
		feed(j, 68, 2)
		want(j, j.lateTopic(), "a {\"ts\":2}\n")
	})
}

func TestEveryRecordIsAccountedFor(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{"one shard": nil, "routed": routed.settings} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 1, append([]string{"AGGREGATES=count, sum(v)", "FILTER=v != 13"}, settings...)...)
			j.send(0, 10, 70)
			r := j.start()
			j.awaitResults("[0,60)=1 sum 1")

			raw := func(value string) *kgo.Record { return &kgo.Record{Topic: j.input, Value: []byte(value)} }
			late := j.recordAt(0, 20)
			invalid := map[string]*kgo.Record{
				"decode": raw("not json \xff"),
				"time":   raw(`{"v":1}`),
				"value":  raw(fmt.Sprintf(`{"ts":%d,"v":"many"}`, at(71).UnixMilli())),
				"future": j.recordAt(0, secondOf(time.Now().Add(time.Hour))),
			}
			records := []*kgo.Record{late, {Topic: j.input}, j.record(event{ms: 72_000, v: 13})}
			for _, record := range invalid {
				records = append(records, record)
			}
			for _, record := range records {
				record.Key = []byte("a")
				record.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte{0, 0xff}}}
			}
			j.kafka.Produce(records...)
			r.awaitOutcomes(outcomes{aggregated: 2, late: 1, invalid: 4, skipped: 2})

			j.wantLate(20)
			diverted := j.read(j.lateTopic())[0]
			wantCopy(t, diverted, late)
			must(t, equal("tidemark.watermark", j.headerSecond(diverted, "tidemark.watermark"), 65))
			must(t, equal("the number of invalid records", len(j.read(j.invalidTopic())), len(invalid)))
			for _, diverted := range j.read(j.invalidTopic()) {
				reason := kafkatest.Header(diverted, "tidemark.reason")
				if invalid[reason] == nil || kafkatest.Header(diverted, "tidemark.error") == "" {
					t.Fatalf("invalid record %q has the headers %q", diverted.Value, diverted.Headers)
				}
				wantCopy(t, diverted, invalid[reason])
			}
			written := j.read(j.resultsTopic())[0]
			must(t, equal("the result's key", string(written.Key), "a"),
				equal("its event time", j.headerSecond(written, "tidemark.event_time"), 59.999))
		})
	}
}

func wantCopy(t *testing.T, diverted, original *kgo.Record) {
	t.Helper()
	must(t,
		equal("the key", string(diverted.Key), string(original.Key)),
		equal("the value", string(diverted.Value), string(original.Value)),
		equal("the header", kafkatest.Header(diverted, "trace"), kafkatest.Header(original, "trace")),
		equal("the topic", kafkatest.Header(diverted, "tidemark.topic"), original.Topic),
		equal("the source", source(diverted), fmt.Sprint(original.Partition, "@", original.Offset)),
		equal("the timestamp", kafkatest.Header(diverted, "tidemark.timestamp"), strconv.FormatInt(original.Timestamp.UnixMilli(), 10)))
}

func TestResultsArePartitionedAsJavaWould(t *testing.T) {
	j := newJob(t, 2, "STOP_AT=end")
	j.kafka.CreateTopic(j.resultsTopic(), 7)
	j.sendEvents(newStream(1, 2).between(0, 30)...)
	j.run()
	java := kgo.StickyKeyPartitioner(nil).ForTopic(j.resultsTopic())
	must(t, atLeast("results", j.results(), 2*keysPerPartition))
	for _, record := range j.read(j.resultsTopic()) {
		must(t, equal("the partition of "+string(record.Key), int(record.Partition), java.Partition(record, 7)))
	}
}

func TestMissingOutputIsNamedWhenTopicsAreNotCreated(t *testing.T) {
	j := newJob(t, 1, "CREATE_TOPICS=false", "STOP_AT=end", "STARTUP_TIMEOUT=5s")
	j.start().wantExit(1, j.resultsTopic(), "CREATE_TOPICS")
	must(t, equal("the partitions of the results topic", len(j.kafka.EndOffsets(j.resultsTopic())), 0))
}

// incompressible returns text of which no codec can save more than half.
func incompressible(size int) string {
	random := make([]byte, size/2)
	_, _ = rand.Read(random) // it never fails
	return hex.EncodeToString(random)
}

func TestOversizedRecordsBlockNothing(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{"one shard": nil, "routed": routed.settings} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kafka := kafkatest.Start(t)
			j := jobOn(t, kafka, kafka.Topic("events", 1, "max.message.bytes=8000000"), settings...)
			for _, topic := range []string{j.resultsTopic(), j.lateTopic(), j.invalidTopic()} {
				kafka.CreateTopic(topic, 1, "max.message.bytes=1000000")
			}
			j.send(0, 10, 70)
			r := j.start()
			j.awaitResults("[0,60)=1")

			large := event{key: "a", ms: 20_000, more: `,"pad":"` + incompressible(2_500_000) + `"`}
			j.sendBatched(4_000_000, []event{large, {key: incompressible(2_500_000), ms: 71_000}})
			j.send(0, 130)
			j.awaitResults("[0,60)=1", "[60,120)=1")
			r.awaitOutcomes(outcomes{aggregated: 3, late: 1, invalid: 1})
			j.wantLate(20)
			cut, whole := j.read(j.lateTopic())[0], j.record(large)
			size, err := strconv.Atoi(kafkatest.Header(cut, "tidemark.truncated"))
			if err != nil || size < len(whole.Value) || !bytes.HasPrefix(whole.Value, cut.Value) {
				t.Errorf("the late record has %d bytes and the headers %q", len(cut.Value), cut.Headers)
			}
			must(t, equal("the huge key's reason", kafkatest.Header(j.read(j.invalidTopic())[0], "tidemark.reason"), "too_large"))
		})
	}
}

func TestRetentionSparesResultsOfBackfill(t *testing.T) {
	t.Parallel()
	kafka := kafkatest.Start(t)
	j := jobOn(t, kafka, kafka.Topic("events", 1, "retention.ms=-1"), "STOP_AT=end")
	outputs := map[string]int{j.resultsTopic(): 2, j.lateTopic(): 1, j.invalidTopic(): 1}
	for topic := range outputs {
		kafka.CreateTopic(topic, 1, "retention.ms=3600000")
	}
	const monthAgo = -30 * 24 * 3600
	records := []*kgo.Record{j.recordAt(0, monthAgo+10), j.recordAt(0, monthAgo+70), j.recordAt(0, monthAgo+20), {Topic: j.input, Value: []byte("{")}}
	for _, record := range records {
		record.Timestamp = at(monthAgo + 80)
	}
	kafka.Produce(records...)
	began := time.Now().Truncate(time.Millisecond)
	j.run()
	j.throughout(3*time.Second, func() error { // scripts/kafka applies retention every second
		if kafka.Fake != nil {
			kafka.Fake.ApplyRetention()
		}
		for topic, want := range outputs {
			kept := kafka.ReadCommitted(topic)
			if len(kept) != want || kept[0].Timestamp.Before(began) {
				return fmt.Errorf("%s has %d records, want %d stamped with the time of writing", topic, len(kept), want)
			}
		}
		return nil
	})
}
