package sink_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
	"github.com/tidemark-stream/tidemark/sink"
)

// job is the topics of an application that reads in and writes out.
type job struct {
	*kafkatest.Cluster
	t              *testing.T
	in, out, state string
	inID           [16]byte
}

func newJob(t *testing.T, partitions int32) *job {
	t.Helper()
	c := kafkatest.Start(t)
	j := &job{Cluster: c, t: t, in: c.Topic("in", 1), out: c.Topic("out", partitions), state: c.Topic("state", 1)}
	topics, err := c.Admin.ListTopics(t.Context(), j.in)
	if err != nil {
		t.Fatal(err)
	}
	j.inID = topics[j.in].ID
	return j
}

func (j *job) open() *sink.Sink {
	j.t.Helper()
	client := j.NewClient(sink.ClientOptions(j.Name("writer"), func(string) int32 { return 1_000_000 })...)
	s, err := sink.Open(j.t.Context(), client, j.Name("group"))
	if err != nil {
		j.t.Fatal(err)
	}
	return s
}

func (j *job) commit(s *sink.Sink, offset int64) (checkpointOffset int64, err error) {
	checkpoint := sink.Message{Topic: j.state, Value: []byte("checkpoint")}
	return s.Commit(checkpoint, []sink.Offset{{Topic: j.in, TopicID: j.inID, Offset: offset}})
}

func (j *job) mustCommit(s *sink.Sink, offset int64) (checkpointOffset int64) {
	j.t.Helper()
	checkpointOffset, err := j.commit(s, offset)
	if err != nil {
		j.t.Fatal(err)
	}
	return checkpointOffset
}

func (j *job) write(s *sink.Sink, value string) {
	s.Write(sink.Message{Topic: j.out, Value: []byte(value)})
}

// expect checks all that others can see: the output and the group's offset.
func (j *job) expect(offset int64, values ...string) {
	j.t.Helper()
	var got []string
	for _, r := range j.ReadCommitted(j.out) {
		got = append(got, string(r.Value))
	}
	if !reflect.DeepEqual(got, values) {
		j.t.Errorf("committed %.20q, want %q", got, values)
	}
	kafkatest.Eventually(j.t, func() error {
		offsets, err := j.Admin.FetchOffsets(kadm.RequireStable(j.t.Context()), j.Name("group"))
		if found, _ := offsets.Lookup(j.in, 0); err != nil || found.At != offset {
			return fmt.Errorf("the group's offset is %d (%w), want %d", found.At, err, offset)
		}
		return nil
	})
}

func TestRecordsAndOffsetsCommitTogether(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	s := j.open()
	j.write(s, "a")
	j.mustCommit(s, 7)
	j.expect(7, "a")

	checkpointOffset := j.mustCommit(s, 9) // input that gave no output
	j.expect(9, "a")
	if checkpoints := j.ReadCommitted(j.state); len(checkpoints) != 2 || checkpoints[1].Offset != checkpointOffset {
		t.Errorf("Commit gave offset %d for the last of %v", checkpointOffset, checkpoints)
	}
}

// The broker stores the group's name with each offset, so a long one stands for thousands of partitions.
func TestMoreOffsetsThanABrokerTakesAtOnce(t *testing.T) {
	t.Parallel()
	const partitions = 60
	j := newJob(t, partitions)
	group := j.Name(strings.Repeat("g", 20_000))
	proxy := j.NewProxy()
	proxy.SetRule(func(call kafkatest.Call) kmsg.Response {
		if commit, ok := call.Request.(*kmsg.TxnOffsetCommitRequest); ok && len(commit.Topics[0].Partitions)*len(group) > 1<<20 {
			t.Errorf("%d offsets are in one request", len(commit.Topics[0].Partitions))
		}
		return call.Forward()
	})
	options := sink.ClientOptions(j.Name("writer"), func(string) int32 { return 1_000_000 })
	s, err := sink.Open(t.Context(), j.NewClient(append(options, kgo.SeedBrokers(strings.Split(proxy.BrokerList(), ",")...))...), group)
	topics, listErr := j.Admin.ListTopics(t.Context(), j.out)
	if err = errors.Join(err, listErr); err != nil {
		t.Fatal(err)
	}
	var offsets []sink.Offset
	for partition := range int32(partitions) {
		offsets = append(offsets, sink.Offset{Topic: j.out, TopicID: topics[j.out].ID, Partition: partition, Offset: 7})
	}
	if _, err := s.Commit(sink.Message{Topic: j.state}, offsets); err != nil {
		t.Fatal(err)
	}
	kafkatest.Eventually(t, func() error {
		if found, err := j.Admin.FetchOffsets(t.Context(), group); err != nil || len(found[j.out]) != partitions {
			return fmt.Errorf("the group has %d offsets (%w)", len(found[j.out]), err)
		}
		return nil
	})
}

// The messages fill many blocks, and the caller's memory is overwritten after each.
func TestMessagesAreCopiedWhole(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	s := j.open()
	began := time.Now().Truncate(time.Millisecond)
	message := func(i int) sink.Message {
		m := sink.Message{Topic: j.out, Key: [][]byte{nil, {}, []byte("k")}[i%3], Value: bytes.Repeat([]byte{byte(i)}, i%7*i%900)}
		if i%1000 == 0 {
			m.Value = bytes.Repeat([]byte("large"), 40_000)
		}
		for h := range i % 4 {
			m.Headers = append(m.Headers, sink.Header{Key: []byte(strconv.Itoa(h)), Value: []byte(strconv.Itoa(i))})
		}
		return m
	}
	const messages = 5000
	for i := range messages {
		m := message(i)
		s.Write(m)
		clear(m.Key)
		clear(m.Value)
		if i%2000 == 1999 {
			j.mustCommit(s, int64(i))
		}
	}
	j.mustCommit(s, messages)

	records := j.ReadCommitted(j.out)
	if len(records) != messages {
		t.Fatalf("%d records, want %d", len(records), messages)
	}
	for i, r := range records {
		got := sink.Message{Topic: r.Topic, Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			got.Headers = append(got.Headers, sink.Header{Key: []byte(h.Key), Value: h.Value})
		}
		if !reflect.DeepEqual(got, message(i)) || r.Timestamp.Before(began) {
			t.Fatalf("record %d, written at %v, is %.20v", i, r.Timestamp, got)
		}
	}
}

func TestKeysGoWhereJavaSendsThem(t *testing.T) {
	t.Parallel()
	// The murmur2 hashes are those of Kafka's org.apache.kafka.common.utils.Utils.
	hashes := map[string]int32{"21": -973932308, "foobar": -790332482, "abc": 479470107, "a-little-bit-long-string": -985981536}
	const partitions = 7
	j := newJob(t, partitions)
	s := j.open()
	for key, hash := range hashes {
		s.Write(sink.Message{Topic: j.out, Partition: sink.ByKey, Key: []byte(key), Value: fmt.Append(nil, hash&0x7fffffff%partitions)})
	}
	s.Write(sink.Message{Topic: j.out, Partition: sink.ByKey, Value: []byte("0")})
	s.Write(sink.Message{Topic: j.out, Partition: 5, Key: []byte("abc"), Value: []byte("5")})
	j.mustCommit(s, 1)

	records := j.ReadCommitted(j.out)
	if len(records) != len(hashes)+2 {
		t.Fatalf("%d records", len(records))
	}
	for _, r := range records {
		if fmt.Sprint(r.Partition) != string(r.Value) {
			t.Errorf("key %q went to partition %d, want %s", r.Key, r.Partition, r.Value)
		}
	}
}

func TestANewSinkFencesTheOldOneForGood(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	old := j.open()
	j.write(old, "before")
	j.mustCommit(old, 1)

	successor := j.open()
	for range 2 {
		j.write(old, "zombie")
		if _, err := j.commit(old, 99); err == nil {
			t.Fatal("a fenced sink committed")
		}
	}
	j.write(successor, "after")
	j.mustCommit(successor, 2)
	j.expect(2, "before", "after")
}

func TestOneFailedMessageFailsItsWholeTransaction(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	s := j.open()
	j.write(s, "first")
	j.mustCommit(s, 1)

	j.write(s, "fits")
	j.write(s, string(make([]byte, 2_000_000)))
	_, err := j.commit(s, 2)
	if failed, ok := errors.AsType[*sink.WriteError](err); !ok || failed.Topic != j.out || !errors.Is(err, kerr.MessageTooLarge) {
		t.Fatalf("got %v, want the write to %s refused for its size", err, j.out)
	}
	j.open() // aborts what is open
	j.expect(1, "first")
}

func TestOpenNeedsATransactionalID(t *testing.T) {
	client, err := kgo.NewClient()
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if _, err := sink.Open(t.Context(), client, "group"); err == nil {
		t.Fatal("a sink opened without one")
	}
}
