package consumer_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// reader is a consumer of all partitions of a topic, from their start.
type reader struct {
	*consumer.Consumer
	memory     *consumer.Memory
	t          *testing.T
	partitions []*consumer.Partition
}

func newReader(t *testing.T, c *kafkatest.Cluster, topic string, opts ...kgo.Opt) *reader {
	t.Helper()
	return newReaderWithin(t, consumer.NewMemory(consumer.DefaultMemory), c, topic, opts...)
}

func through(proxy *kafkatest.Proxy) kgo.Opt {
	return kgo.SeedBrokers(strings.Split(proxy.BrokerList(), ",")...)
}

func newReaderWithin(t *testing.T, memory *consumer.Memory, c *kafkatest.Cluster, topic string, opts ...kgo.Opt) *reader {
	t.Helper()
	topics, err := c.Admin.ListTopics(t.Context(), topic)
	if err != nil {
		t.Fatal(err)
	}
	r := &reader{Consumer: memory.NewConsumer(c.NewClient(opts...)), memory: memory, t: t}
	t.Cleanup(r.Close)
	for partition := range int32(len(topics[topic].Partitions)) {
		source := consumer.Source{Topic: topic, TopicID: topics[topic].ID, Partition: partition}
		r.partitions = append(r.partitions, r.Add(source, consumer.Position{Epoch: -1}))
	}
	return r
}

// peek waits until a partition has a record or an error, or is read up to offset end.
func (r *reader) peek(partition int, end int64) (*consumer.Record, error) {
	r.t.Helper()
	for p := r.partitions[partition]; ; {
		if record, err := p.Peek(); record != nil || err != nil || p.Position().Offset >= end {
			return record, err
		}
		select {
		case <-r.Ready():
		case <-time.After(kafkatest.Patience):
			r.t.Fatalf("partition %d stays at %+v, short of %d: %+v", partition, p.Position(), end, p.Facts())
		}
	}
}

// values reads a partition up to offset end.
func (r *reader) values(partition int, end int64) (values []string) {
	r.t.Helper()
	for p := r.partitions[partition]; p.Position().Offset < end; {
		record, err := r.peek(partition, end)
		if err != nil {
			r.t.Fatal(err)
		}
		if record != nil {
			values = append(values, string(record.Value))
			p.Advance()
		}
	}
	return values
}

func (r *reader) expect(partition int, end int64, want ...string) {
	r.t.Helper()
	if got := r.values(partition, end); !slices.Equal(got, want) {
		r.t.Fatalf("partition %d up to offset %d gave %.20q, want %.20q", partition, end, got, want)
	}
}

func records(topic string, partition int32, values ...string) (all []*kgo.Record) {
	for _, value := range values {
		all = append(all, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	return all
}

func TestRecordsArriveWholeInEveryCodec(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic := c.Topic("in", 1)
	var sent []*kgo.Record
	now := time.Now().Truncate(time.Millisecond)
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		batch := []*kgo.Record{
			{Topic: topic, Timestamp: now, Key: []byte("k"), Value: []byte(strings.Repeat("compressible ", 20_000))},
			{Topic: topic, Timestamp: now.Add(-time.Hour), Key: []byte{}, Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "a"}}},
			{Topic: topic, Timestamp: now.Add(time.Second), Value: []byte{}},
		}
		producer := c.NewClient(kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(100*time.Millisecond))
		if err := producer.ProduceSync(t.Context(), batch...).FirstErr(); err != nil {
			t.Fatal(err)
		}
		sent = append(sent, batch...)
	}

	r := newReader(t, c, topic)
	for _, s := range sent {
		want := consumer.Record{Topic: topic, Offset: s.Offset, TimestampMs: s.Timestamp.UnixMilli(), Key: s.Key, Value: s.Value}
		for _, h := range s.Headers {
			want.Headers = append(want.Headers, consumer.Header{Key: []byte(h.Key), Value: h.Value})
		}
		record, err := r.peek(0, s.Offset+1)
		if err != nil {
			t.Fatal(err)
		}
		got := *record
		got.Headers = append([]consumer.Header(nil), got.Headers...)
		if !reflect.DeepEqual(got, want) { // which tells null from empty
			t.Fatalf("offset %d:\n got %.40v\nwant %.40v", s.Offset, got, want)
		}
		r.partitions[0].Advance()
	}
}

func TestOnlyCommittedRecordsAreReadAndThePositionReachesTheEnd(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic := c.Topic("in", 1)
	a := c.NewClient(kgo.TransactionalID(c.Name("a")))
	b := c.NewClient(kgo.TransactionalID(c.Name("b")))
	write := func(client *kgo.Client, values ...string) {
		if err := errors.Join(client.BeginTransaction(), client.ProduceSync(t.Context(), records(topic, 0, values...)...).FirstErr()); err != nil {
			t.Fatal(err)
		}
	}
	end := func(client *kgo.Client, how kgo.TransactionEndTry) {
		if err := client.EndTransaction(t.Context(), how); err != nil {
			t.Fatal(err)
		}
	}
	c.Produce(records(topic, 0, "plain")...)
	write(a, "aborted")
	write(b, "committed beside it")

	r := newReader(t, c, topic)
	r.expect(0, 1, "plain")
	kafkatest.Eventually(t, func() error {
		if facts := r.partitions[0].Facts(); facts != (consumer.Facts{HighWatermark: 3, StableOffset: 1}) {
			return fmt.Errorf("facts with open transactions: %+v", facts)
		}
		return nil
	})
	if ends := r.Ends(t.Context(), r.partitions); ends[0] != (consumer.End{Offset: 3}) {
		t.Fatalf("the end is %+v, but open transactions count", ends[0])
	}

	end(a, kgo.TryAbort)
	write(a, "committed after an abort")
	end(b, kgo.TryCommit)
	end(a, kgo.TryCommit)
	write(b, "aborted last")
	end(b, kgo.TryAbort)
	const recordsAndMarkers = 5 + 4
	r.expect(0, recordsAndMarkers, "committed beside it", "committed after an abort")
}

func TestSeekIntoABatch(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic := c.Topic("in", 1)
	if err := c.NewClient(kgo.ProducerLinger(100*time.Millisecond)).ProduceSync(t.Context(), records(topic, 0, "0", "1", "2", "3")...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	r := newReader(t, c, topic)
	r.expect(0, 3, "0", "1", "2")
	r.partitions[0].Seek(consumer.Position{Offset: 1, Epoch: -1})
	r.expect(0, 4, "1", "2", "3")
}

func TestRemovedOffsetsAreReportedAndNotSkipped(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic := c.Topic("in", 1)
	for _, record := range records(topic, 0, "0", "1", "2") {
		c.Produce(record)
	}
	c.DeleteRecords(topic, 0, 2)

	r := newReader(t, c, topic)
	_, err := r.peek(0, 3)
	lost, ok := errors.AsType[*consumer.LostError](err)
	if !ok || lost.Offset != 0 || lost.Resume != 2 {
		t.Fatalf("got %v, want the loss of offsets 0 and 1", err)
	}
	r.partitions[0].Seek(consumer.Position{Offset: lost.Resume, Epoch: -1})
	r.expect(0, 3, "2")
}

func TestALeaderThatFailsIsTroubleAndNotSilence(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic := c.Topic("in", 2)
	c.Produce(slices.Concat(records(topic, 0, "near"), records(topic, 1, "far"))...)
	proxy := c.NewProxy()
	proxy.SetAside(topic, 1)
	proxy.SetRule(func(call kafkatest.Call) kmsg.Response {
		if call.Aside {
			return nil
		}
		return call.Forward()
	})

	r := newReader(t, c, topic, through(proxy))
	r.expect(0, 1, "near")
	kafkatest.Eventually(t, func() error {
		if r.partitions[1].Facts().Trouble == nil {
			return errors.New("no trouble is reported")
		}
		return nil
	})
	if ends := r.Ends(t.Context(), r.partitions); ends[0] != (consumer.End{Offset: 1}) || ends[1].Err == nil {
		t.Fatalf("ends: %+v, want an answer for partition 0 alone", ends)
	}
	proxy.SetRule(nil)
	r.expect(1, 1, "far")
}

func TestReadingFollowsAMovedLeader(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t, kfake.NumBrokers(3))
	topic := c.Topic("in", 1)
	r := newReader(t, c, topic)
	for round := range int32(4) {
		if err := c.Fake.MoveTopicPartition(topic, 0, round%3); err != nil {
			t.Fatal(err)
		}
		c.Produce(records(topic, 0, fmt.Sprint(round))...)
		r.expect(0, int64(round)+1, fmt.Sprint(round))
	}
}

// The proxy's made-up broker plays a follower.
func TestThePreferredReplicaIsReadUntilItFails(t *testing.T) {
	t.Parallel()
	t.Run("with a rack", func(t *testing.T) { testPreferredReplica(t, "west") })
	t.Run("without", func(t *testing.T) { testPreferredReplica(t, "") })
}

func testPreferredReplica(t *testing.T, rack string) {
	c := kafkatest.Start(t)
	topic := c.Topic("in", 1)
	other := c.Topic("other", 1)
	c.Produce(records(topic, 0, "from the follower")...)
	proxy := c.NewProxy()
	proxy.SetAside(other, 0)
	var followerDown, followerRead atomic.Bool
	proxy.SetRule(func(call kafkatest.Call) kmsg.Response {
		answer := call.Forward()
		fetched, ok := answer.(*kmsg.FetchResponse)
		if !ok || len(fetched.Topics) == 0 {
			return answer
		}
		switch p := &fetched.Topics[0].Partitions[0]; {
		case call.Aside && followerDown.Load():
			p.RecordBatches = nil
			p.ErrorCode = kerr.ReplicaNotAvailable.Code
		case call.Aside:
			followerRead.Store(true)
		case !followerDown.Load() && call.Request.(*kmsg.FetchRequest).Rack == rack:
			p.RecordBatches = nil
			p.PreferredReadReplica = kafkatest.AsideNode
		}
		return answer
	})

	r := newReader(t, c, topic, through(proxy), kgo.Rack(rack))
	r.expect(0, 1, "from the follower")
	if !followerRead.Load() {
		t.Fatal("the record did not come from the follower")
	}
	followerDown.Store(true)
	c.Produce(records(topic, 0, "from the leader")...)
	r.expect(0, 2, "from the leader")
}
