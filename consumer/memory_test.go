package consumer_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// fill gives each partition so many values of 10 kB, which begin with their offset.
func fill(t *testing.T, c *kafkatest.Cluster, topic string, partitions int32, count int, codec kgo.CompressionCodec) (values []string) {
	t.Helper()
	for i := range count {
		values = append(values, strconv.Itoa(i)+strings.Repeat(".", 10_000))
	}
	producer := c.NewClient(kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(20*time.Millisecond))
	for partition := range partitions {
		if err := producer.ProduceSync(t.Context(), records(topic, partition, values...)...).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	return values
}

func TestPausedPartitionsThatFillTheMemoryStarveNoOtherAndLoseNothing(t *testing.T) {
	t.Parallel()
	const memoryBytes, partitions, count = 2 << 20, 8, 200
	c := kafkatest.Start(t)
	topic := c.Topic("in", partitions)
	values := fill(t, c, topic, partitions, count, kgo.NoCompression())

	r := newReaderWithin(t, consumer.NewMemory(memoryBytes), c, topic)
	for _, p := range r.partitions {
		p.Pause()
	}
	most := 0
	for i, p := range r.partitions {
		r.expect(i, 5, values[:5]...)
		most = max(most, r.memory.Held())
		if !p.Pause() {
			t.Fatal("a pause was refused")
		}
		most = max(most, r.memory.Held())
	}
	// Uncompressed batches have half of the memory, and fetching stops at half of that.
	if most < memoryBytes/4 || most > 2*memoryBytes {
		t.Errorf("at most %d bytes were held", most)
	}
	for i := range r.partitions {
		r.expect(i, count, values[5:]...)
	}
}

func TestConsumersShareAMemoryAndAreReadFromManyGoroutines(t *testing.T) {
	t.Parallel()
	const partitions, count = 6, 300
	c := kafkatest.Start(t)
	topic := c.Topic("in", partitions)
	values := fill(t, c, topic, partitions, count, kgo.Lz4Compression())
	memory := consumer.NewMemory(1 << 20)
	deadline := time.Now().Add(kafkatest.Patience)
	var readers sync.WaitGroup
	for _, p := range slices.Concat(newReaderWithin(t, memory, c, topic).partitions, newReaderWithin(t, memory, c, topic).partitions) {
		readers.Go(func() {
			for run := []consumer.Entry(nil); p.Position().Offset < count; {
				next, err := p.Position().Offset, error(nil)
				if run, err = p.Lookahead(run, 40, 1<<20); err != nil || time.Now().After(deadline) || memory.Held() > 6<<20 {
					t.Errorf("partition %d at %d, with %d bytes held: %v", p.Partition, next, memory.Held(), err)
					return
				}
				for i, record := range run {
					if string(record.Value) != values[int(next)+i] {
						t.Errorf("offset %d is %.10q", int(next)+i, record.Value)
					}
				}
				p.Skip(min(len(run), 25))
				if len(run) == 0 {
					time.Sleep(time.Millisecond)
				} else if next%100 == 50 {
					p.Pause()
				}
			}
		})
	}
	readers.Wait()
	if memory.Held() != 0 {
		t.Errorf("%d bytes are held at the end", memory.Held())
	}
}

func TestAStoppedPartitionIsNeitherFetchedNorHeld(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic := c.Topic("in", 2)
	values := fill(t, c, topic, 2, 600, kgo.NoCompression())
	proxy := c.NewProxy()
	var fetchedBytes atomic.Int64
	proxy.SetRule(editAnswers(func(_ *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
		if answer.Partition == 0 {
			fetchedBytes.Add(int64(len(answer.RecordBatches)))
		}
	}))

	r := newReader(t, c, topic, through(proxy))
	r.partitions[0].StopAt(3)
	r.expect(0, 3, values[:3]...)
	r.expect(1, 600, values...)
	if record, _ := r.partitions[0].Peek(); record != nil || r.memory.Held() != 0 || fetchedBytes.Load() > 3<<20 {
		t.Fatalf("%d bytes were fetched and %d are held, and next is %.40s", fetchedBytes.Load(), r.memory.Held(), fmt.Sprint(record))
	}
	r.partitions[0].StopAt(600)
	r.expect(0, 600, values[3:]...)
}
