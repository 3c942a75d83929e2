//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// origin is a whole hour of yesterday. Tests give event times in seconds after it.
var origin = time.Now().Add(-24 * time.Hour).Truncate(time.Hour)

func at(second float64) time.Time { return origin.Add(time.Duration(second * float64(time.Second))) }

func secondOf(t time.Time) float64 { return float64(t.Sub(origin).Milliseconds()) / 1000 }

// quickTakeover lets a test that kills a replica go on soon.
const quickTakeover = "REPLICA_TIMEOUT=3s"

// job is one application and its input topic. Unless a test says otherwise it
// counts in windows of 60 s, with a bound of 5 s and an idle timeout of 2 s.
type job struct {
	t     *testing.T
	kafka *kafkatest.Cluster
	input string
	env   kafkatest.Env
	reads map[string]topicRead
}

type topicRead struct {
	ends    []int64
	records []*kgo.Record
}

// newJob makes the test parallel. Settings are "NAME=value".
func newJob(t *testing.T, partitions int32, settings ...string) *job {
	t.Helper()
	t.Parallel()
	kafka := kafkatest.Start(t)
	return jobOn(t, kafka, kafka.Topic("events", partitions), settings...)
}

func jobOn(t *testing.T, kafka *kafkatest.Cluster, input string, settings ...string) *job {
	j := &job{t: t, kafka: kafka, input: input, reads: map[string]topicRead{}}
	j.env = kafkatest.Env{"BROKERS": kafka.BrokerList(), "INPUT_TOPIC": input, "TIME_FIELD": "ts", "IDLE_TIMEOUT": "2s"}
	j.env = j.with(settings)
	return j
}

// sibling is a second application on the same input, with outputs of its own.
func (j *job) sibling(name string, settings ...string) *job {
	other := jobOn(j.t, j.kafka, j.input)
	prefix := j.kafka.Name(name)
	other.env = j.with(append([]string{"RESULTS_TOPIC=" + prefix + ".results", "LATE_TOPIC=" + prefix + ".late"}, settings...))
	return other
}

func (j *job) with(settings []string) kafkatest.Env {
	env := maps.Clone(j.env)
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		env[name] = value
	}
	return env
}

func (j *job) setting(name, otherwise string) string {
	if value := j.env[name]; value != "" {
		return value
	}
	return otherwise
}

func (j *job) resultsTopic() string { return j.setting("RESULTS_TOPIC", j.input+".results") }
func (j *job) lateTopic() string    { return j.setting("LATE_TOPIC", j.input+".late") }
func (j *job) invalidTopic() string { return j.input + ".invalid" }
func (j *job) appID() string        { return j.setting("APP_ID", "tidemark."+j.resultsTopic()) }
func (j *job) stateTopic() string   { return j.appID() + ".state" }

// proxied sends the job's processes through a new proxy.
func (j *job) proxied() *kafkatest.Proxy {
	proxy := j.kafka.NewProxy()
	j.env["BROKERS"] = proxy.BrokerList()
	return proxy
}

func (j *job) record(e event) *kgo.Record {
	value := fmt.Appendf(nil, `{"ts":%d,"v":%d%s}`, origin.UnixMilli()+e.ms, e.v, e.more)
	return &kgo.Record{Topic: j.input, Partition: e.partition, Key: []byte(e.key), Value: value}
}

// recordAt is an event of key "a" and value 1.
func (j *job) recordAt(partition int32, second float64) *kgo.Record {
	return j.record(event{partition: partition, key: "a", ms: int64(second * 1000), v: 1})
}

func (j *job) send(partition int32, seconds ...float64) {
	j.t.Helper()
	var records []*kgo.Record
	for _, second := range seconds {
		records = append(records, j.recordAt(partition, second))
	}
	j.kafka.Produce(records...)
}

func (j *job) sendEvents(events ...event) {
	j.t.Helper()
	j.sendBy(j.kafka.Client, events)
}

// sendBatched writes batches of at most size bytes.
func (j *job) sendBatched(size int32, events []event) {
	j.t.Helper()
	j.sendBy(j.kafka.NewClient(kgo.ProducerBatchMaxBytes(size), kgo.ProducerBatchCompression(kgo.NoCompression())), events)
}

func (j *job) sendBy(client *kgo.Client, events []event) {
	j.t.Helper()
	must(j.t, j.produce(client, events))
}

func (j *job) produce(client *kgo.Client, events []event) error {
	records := make([]*kgo.Record, len(events))
	for i, e := range events {
		records[i] = j.record(e)
	}
	return client.ProduceSync(j.t.Context(), records...).FirstErr()
}

// transaction writes an event in a transaction, and returns the way to end it.
func (j *job) transaction(partition int32, second float64) (end func(kgo.TransactionEndTry)) {
	j.t.Helper()
	writer := j.kafka.NewClient(kgo.TransactionalID(j.kafka.Name(fmt.Sprint("writer-", second))), kgo.TransactionTimeout(5*time.Minute))
	must(j.t, writer.BeginTransaction())
	must(j.t, writer.ProduceSync(j.t.Context(), j.recordAt(partition, second)).FirstErr())
	return func(outcome kgo.TransactionEndTry) {
		j.t.Helper()
		must(j.t, writer.EndTransaction(j.t.Context(), outcome))
	}
}

// read returns a topic's committed records, and fetches only if it has grown.
func (j *job) read(topic string) []*kgo.Record {
	j.t.Helper()
	if ends := j.kafka.EndOffsets(topic); !slices.Equal(ends, j.reads[topic].ends) {
		j.reads[topic] = topicRead{ends, j.kafka.ReadCommitted(topic)}
	}
	return j.reads[topic].records
}

// result is a value of the results topic.
type result struct {
	Key      string    `json:"key"`
	Start    time.Time `json:"window_start"`
	End      time.Time `json:"window_end"`
	Firing   string    `json:"firing"`
	Revision int       `json:"revision"`
	Count    int64     `json:"count"`
	Sum      *int64    `json:"sum_v"`
}

// String gives "[0,60)=2", and adds what is unusual: "[0,60)=3 sum 7 late#1".
func (r result) String() string {
	s := fmt.Sprintf("[%g,%g)=%d", secondOf(r.Start), secondOf(r.End), r.Count)
	if r.Sum != nil {
		s += fmt.Sprint(" sum ", *r.Sum)
	}
	if r.Firing != "on_time" || r.Revision != 0 {
		s += fmt.Sprintf(" %s#%d", r.Firing, r.Revision)
	}
	return s
}

func (j *job) results() []result {
	j.t.Helper()
	var results []result
	for _, record := range j.read(j.resultsTopic()) {
		if len(record.Value) == 0 {
			continue // a published watermark
		}
		var r result
		if err := json.Unmarshal(record.Value, &r); err != nil {
			j.t.Fatalf("result %q: %v", record.Value, err)
		}
		results = append(results, r)
	}
	return results
}

// awaitResults waits for as many results as are wanted, and then they must be those.
func (j *job) awaitResults(want ...string) {
	j.t.Helper()
	j.await(func() error { return atLeast("results", j.results(), len(want)) })
	j.wantResults(want...)
}

func (j *job) wantResults(want ...string) {
	j.t.Helper()
	var got []string
	for _, r := range j.results() {
		got = append(got, r.String())
	}
	if !slices.Equal(got, want) {
		j.t.Fatalf("results are %q, want %q", got, want)
	}
}

// wantLate checks the late topic by its events' times.
func (j *job) wantLate(seconds ...float64) {
	j.t.Helper()
	var got []float64
	for _, record := range j.read(j.lateTopic()) {
		got = append(got, j.headerSecond(record, "tidemark.event_time"))
	}
	if !slices.Equal(got, seconds) {
		j.t.Fatalf("%d late events: %v, want %v", len(got), got[:min(len(got), 20)], seconds)
	}
}

func (j *job) headerSecond(record *kgo.Record, name string) float64 {
	j.t.Helper()
	value, err := time.Parse(time.RFC3339, kafkatest.Header(record, name))
	if err != nil {
		j.t.Fatalf("header %s: %v", name, err)
	}
	return secondOf(value)
}

// source gives the "partition@offset" that a late or invalid record came from.
func source(record *kgo.Record) string {
	return kafkatest.Header(record, "tidemark.partition") + "@" + kafkatest.Header(record, "tidemark.offset")
}

func sources(records []*kgo.Record) []string {
	found := make([]string, len(records))
	for i, record := range records {
		found[i] = source(record)
	}
	slices.Sort(found)
	return found
}

// committedOffsets returns what a lag tool would show, by input partition.
func (j *job) committedOffsets() map[int32]int64 {
	j.t.Helper()
	found := map[int32]int64{}
	j.await(func() error {
		offsets, err := j.kafka.Admin.FetchOffsets(j.t.Context(), j.appID())
		for partition, offset := range offsets[j.input] {
			found[partition] = offset.At
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return err
	})
	return found
}

// awaitCommitted waits until the input so far is committed as read.
func (j *job) awaitCommitted() {
	j.t.Helper()
	ends := j.kafka.EndOffsets(j.input)
	j.await(func() error {
		committed := j.committedOffsets()
		for partition, end := range ends {
			if committed[int32(partition)] < end {
				return fmt.Errorf("committed offsets are %v, want %v", committed, ends)
			}
		}
		return nil
	})
}

// compact has the broker compact now. A real one does so by itself, on a topic
// made with eagerCompaction.
func (j *job) compact() {
	if j.kafka.Fake != nil {
		j.kafka.Fake.Compact()
	}
}

var eagerCompaction = []string{"cleanup.policy=compact", "segment.ms=1000", "min.cleanable.dirty.ratio=0.01"}

func (j *job) await(check func() error) {
	j.t.Helper()
	kafkatest.Eventually(j.t, check)
}

// throughout checks that something stays true for a while.
func (j *job) throughout(duration time.Duration, check func() error) {
	j.t.Helper()
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		must(j.t, check())
	}
}

func atLeast[T any](what string, got []T, want int) error {
	if len(got) < want {
		return fmt.Errorf("%d %s, want %d; the last are %v", len(got), what, want, got[max(0, len(got)-5):])
	}
	return nil
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %+v, want %+v", what, got, want)
	}
	return nil
}

func mentions(text string, words ...string) error {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return fmt.Errorf("no %q in %q", word, text[max(0, len(text)-1000):])
		}
	}
	return nil
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
