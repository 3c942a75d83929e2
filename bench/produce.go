package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

// A layout is how a load lies in Kafka.
type layout struct {
	partitions int
	used       int // the first so many partitions hold all records
	codec      string
	batch      int32 // records in each batch
}

// A batch of the usual layout fills about 16 KiB before compression, the default of Java's producer.
var usualLayout = layout{partitions: 12, used: 12, codec: "lz4", batch: 100}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

type topic struct {
	workload.Load
	layout
}

// name tells every field, so that a kept topic is never mistaken for another.
func (t topic) name() string {
	return fmt.Sprintf("%s-%s-e%d-k%d-%dus-p%dof%d-b%d-%s",
		t.Shape, t.Pattern, t.Events, t.Keys, t.Every.Microseconds(), t.used, t.partitions, t.batch, t.codec)
}

// ensureLoaded fills the topic, unless an earlier invocation did.
func (b *broker) ensureLoaded(ctx context.Context, t topic) error {
	if ends, err := b.admin.ListEndOffsets(ctx, t.name()); err == nil && ends.Error() == nil && len(ends) > 0 {
		var held int64
		ends.Each(func(end kadm.ListedOffset) { held += end.Offset })
		if held == int64(t.Events) {
			return nil
		}
		if err := b.deleteTopics(ctx, t.name()); err != nil {
			return err
		}
	}
	log.Printf("loading %s", t.name())
	return b.load(ctx, t.name(), t)
}

// load creates a topic of any name, and fills it.
func (b *broker) load(ctx context.Context, name string, t topic) error {
	id, err := b.createTopic(ctx, name, t.partitions)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	requests := make(chan []kmsg.ProduceRequestTopicPartition, 4)
	group.Go(func() error {
		defer close(requests)
		return t.encode(func(batches []kmsg.ProduceRequestTopicPartition) error {
			select {
			case requests <- batches:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	group.Go(func() error {
		for batches := range requests {
			if err := b.produce(ctx, kmsg.ProduceRequestTopic{Topic: name, TopicID: id, Partitions: batches}); err != nil {
				return fmt.Errorf("loading %s: %w", name, err)
			}
		}
		return nil
	})
	return group.Wait()
}

func (b *broker) produce(ctx context.Context, topic kmsg.ProduceRequestTopic) error {
	request := kmsg.NewPtrProduceRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(ctx, b.client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	for _, partition := range response.Topics[0].Partitions {
		if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
			return err
		}
	}
	return nil
}

// encode hands the load to send as record batches, at most one a partition in each call.
// A producer's batches would depend on timing, and the cost of reading depends on their size.
func (t topic) encode(send func([]kmsg.ProduceRequestTopicPartition) error) error {
	compressor, err := kgo.DefaultCompressor(codecs[t.codec])
	if err != nil {
		return err
	}

	// Sealed batches wait a little for those of other partitions, so that requests are few and full.
	const mostWaiting = 32
	open := make([]batch, t.used)
	sealed := make([][][]byte, t.used)
	sendOldest := func() error {
		var request []kmsg.ProduceRequestTopicPartition
		for partition, waiting := range sealed {
			if len(waiting) > 0 {
				request = append(request, kmsg.ProduceRequestTopicPartition{Partition: int32(partition), Records: waiting[0]})
				sealed[partition] = waiting[1:]
			}
		}
		return send(request)
	}

	partitionOf := t.partitioner()
	for r := range t.Records() {
		partition := partitionOf(r.Key)
		if open[partition].add(&kmsg.Record{Key: r.Key, Value: r.Value}, r.TimestampMs) < t.batch {
			continue
		}
		sealed[partition] = append(sealed[partition], open[partition].seal(compressor))
		if len(sealed[partition]) == mostWaiting {
			if err := sendOldest(); err != nil {
				return err
			}
		}
	}
	for partition := range open {
		if open[partition].count > 0 {
			sealed[partition] = append(sealed[partition], open[partition].seal(compressor))
		}
	}
	for slices.ContainsFunc(sealed, func(waiting [][]byte) bool { return len(waiting) > 0 }) {
		if err := sendOldest(); err != nil {
			return err
		}
	}
	return nil
}

// partitioner places keys as Java's producer does. Records without one take turns.
func (l layout) partitioner() func(key []byte) int {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic("")
	var record kgo.Record
	turn := 0
	return func(key []byte) int {
		if key == nil {
			turn++
			return turn % l.used
		}
		record.Key = key
		return byKey.Partition(&record, l.used)
	}
}

type batch struct {
	count           int32
	firstMs, lastMs int64
	records, one    []byte
}

// add returns the number of records in the batch.
func (b *batch) add(record *kmsg.Record, timestampMs int64) int32 {
	if b.count == 0 {
		b.firstMs = timestampMs
	}
	b.lastMs = timestampMs
	record.OffsetDelta = b.count
	record.TimestampDelta64 = timestampMs - b.firstMs
	b.one = record.AppendTo(b.one[:0])
	body := b.one[1:] // after the length, left at zero
	b.records = append(binary.AppendVarint(b.records, int64(len(body))), body...)
	b.count++
	return b.count
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// seal returns the batch in wire format and empties it.
func (b *batch) seal(compressor kgo.Compressor) []byte {
	const lengthAt, crcAt = 8, 17 // offsets of two 4-byte fields that cover what follows them

	compressed, codec := b.records, kgo.CodecNone
	if compressor != nil {
		compressed, codec = compressor.Compress(bytes.NewBuffer(make([]byte, 0, len(b.records))), b.records)
	}
	wire := (&kmsg.RecordBatch{
		Magic: 2, Attributes: int16(codec), FirstTimestamp: b.firstMs, MaxTimestamp: b.lastMs,
		PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		LastOffsetDelta: b.count - 1, NumRecords: b.count, Records: compressed,
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(wire[lengthAt:], uint32(len(wire[lengthAt+4:])))
	binary.BigEndian.PutUint32(wire[crcAt:], crc32.Checksum(wire[crcAt+4:], castagnoli))
	b.count, b.records = 0, b.records[:0]
	return wire
}
