package consumer_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func TestOldProtocolAndMessageFormats(t *testing.T) {
	kafkatest.Slow(t)
	c := kafkatest.StartPrivate(t, "--version", "3.9.1", "--zookeeper", "--set", "inter.broker.protocol.version=2.7")
	for _, format := range []string{"0.9.0", "0.10.2", "2.7"} {
		topic := c.Topic(format, 2, "message.format.version="+format)
		var want []string
		for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression()} {
			batch := []string{fmt.Sprintf("%200d", len(want)), fmt.Sprintf("%200d", len(want)+1)}
			producer := c.NewClient(kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(100*time.Millisecond))
			if err := producer.ProduceSync(t.Context(), records(topic, 0, batch...)...).FirstErr(); err != nil {
				t.Fatal(err)
			}
			want = append(want, batch...)
		}
		r := newReader(t, c.Cluster, topic)
		if r.partitions[0].TopicID != [16]byte{} {
			t.Fatal("the topic has an id")
		}
		r.expect(0, 6, want...)
		r.partitions[0].Seek(consumer.Position{Offset: 3, Epoch: -1})
		r.expect(0, 6, want[3:]...)
	}
}

type fetchCounter struct{ fetches chan struct{} }

func (c fetchCounter) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == 1 {
		c.fetches <- struct{}{}
	}
}

// Each fetch costs one remote read, so fetches stand for time.
func TestTieredStorageTakesNoMoreFetchesThanTheClientLibrary(t *testing.T) {
	kafkatest.Slow(t)
	for version, partitions := range map[string]int32{"3.6.2": 4, "3.9.1": 64} {
		t.Run(version, func(t *testing.T) {
			c := kafkatest.StartPrivate(t, "--version", version, "--remote-delay", "150")
			topic := c.Topic("in", partitions, "remote.storage.enable=true", "local.retention.ms=1000", "segment.bytes=1048576", "file.delete.delay.ms=0")
			value := make([]byte, 1000)
			each := int64(max(40_000/partitions, 1100))
			_, _ = rand.NewChaCha8([32]byte{}).Read(value)
			producer := c.NewClient(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(16<<10))
			for i := range each * int64(partitions) {
				producer.Produce(t.Context(), &kgo.Record{Topic: topic, Partition: int32(i / each), Value: value}, nil)
			}
			if err := producer.Flush(t.Context()); err != nil {
				t.Fatal(err)
			}
			kafkatest.Eventually(t, func() (err error) {
				starts, err := c.Admin.ListLocalLogStartOffsets(t.Context(), topic)
				starts.Each(func(start kadm.ListedOffset) {
					if start.Offset < each-1100+1 {
						err = fmt.Errorf("partition %d is local from offset %d", start.Partition, start.Offset)
					}
				})
				return err
			})

			theirs := fetchCounter{make(chan struct{}, 1e5)}
			began := time.Now()
			library := c.NewClient(kgo.ConsumeTopics(topic), kgo.FetchMaxWait(5*time.Second), kgo.WithHooks(theirs))
			for read := 0; read < int(each)*int(partitions); {
				read += library.PollFetches(t.Context()).NumRecords()
			}
			library.Close()
			t.Logf("the library: %d fetches in %v", len(theirs.fetches), time.Since(began))

			ours := fetchCounter{make(chan struct{}, 1e5)}
			began = time.Now()
			r := newReader(t, c.Cluster, topic, kgo.WithHooks(ours))
			for read := 0; read < int(each)*int(partitions); {
				select {
				case <-r.Ready():
				case <-time.After(kafkatest.Patience):
					t.Fatalf("stands still after %d records", read)
				}
				for _, p := range r.News(nil) {
					for p.Waiting() {
						run, err := p.Lookahead(nil, 1000, 1<<20)
						if err != nil {
							t.Fatal(err)
						}
						read += len(run)
						p.Skip(len(run))
					}
				}
			}
			t.Logf("the consumer: %d fetches in %v", len(ours.fetches), time.Since(began))
			if len(ours.fetches) > len(theirs.fetches)*3/2 {
				t.Fail()
			}
		})
	}
}
