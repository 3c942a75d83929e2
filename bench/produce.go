package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// batchRecords fills about 16 KiB before compression, the default batch size of Java's producer.
const batchRecords = 100

// ensureLoaded fills the load's topic, unless an earlier invocation did.
func (b *broker) ensureLoaded(ctx context.Context, l load) error {
	if ends, err := b.admin.ListEndOffsets(ctx, l.topic()); err == nil && ends.Error() == nil && len(ends) > 0 {
		var held int64
		ends.Each(func(end kadm.ListedOffset) { held += end.Offset })
		if held == int64(l.events) {
			return nil
		}
		if err := b.deleteTopics(ctx, l.topic()); err != nil {
			return err
		}
	}
	log.Printf("loading %s", l.topic())
	id, err := b.createTopic(ctx, l.topic(), l.partitions)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	requests := make(chan []kmsg.ProduceRequestTopicPartition, 4)
	group.Go(func() error {
		defer close(requests)
		return l.encode(func(batches []kmsg.ProduceRequestTopicPartition) error {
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
			if err := b.produce(ctx, kmsg.ProduceRequestTopic{Topic: l.topic(), TopicID: id, Partitions: batches}); err != nil {
				return fmt.Errorf("loading %s: %w", l.topic(), err)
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
func (l load) encode(send func([]kmsg.ProduceRequestTopicPartition) error) error {
	codec := kgo.Lz4Compression()
	if l.codec == "zstd" {
		codec = kgo.ZstdCompression()
	}
	compressor, err := kgo.DefaultCompressor(codec)
	if err != nil {
		return err
	}

	var ready []kmsg.ProduceRequestTopicPartition
	open := make([]batch, l.partitions)
	isReady := make([]bool, l.partitions)
	seal := func(partition int) (err error) {
		if isReady[partition] {
			err, ready = send(ready), nil
			clear(isReady)
		}
		isReady[partition] = true
		ready = append(ready, kmsg.ProduceRequestTopicPartition{Partition: int32(partition), Records: open[partition].seal(compressor)})
		return err
	}

	partitionOf, filler := l.partitioner(), newFiller()
	var record kmsg.Record
	for e := range l.all() {
		record.Key, record.Value = appendKey(record.Key[:0], e.key), e.appendJSON(record.Value[:0], filler)
		partition := partitionOf(record.Key)
		if open[partition].add(&record, originMs+e.sentMs) == batchRecords {
			if err := seal(partition); err != nil {
				return err
			}
		}
	}
	for partition := range open {
		if open[partition].count > 0 {
			if err := seal(partition); err != nil {
				return err
			}
		}
	}
	return send(ready)
}

// partitioner places keys as Java's producer does.
func (l load) partitioner() func(key []byte) int {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(l.topic())
	var record kgo.Record
	return func(key []byte) int {
		record.Key = key
		return byKey.Partition(&record, l.partitions)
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
	record.OffsetDelta, record.TimestampDelta64 = b.count, timestampMs-b.firstMs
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

	compressed, codec := compressor.Compress(bytes.NewBuffer(make([]byte, 0, len(b.records))), b.records)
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
