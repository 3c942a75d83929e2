package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// GroupOffsets returns what a group has committed, which is nothing if it does not exist.
// It waits for the coordinator, which a new cluster makes only when it is first asked.
func GroupOffsets(ctx context.Context, client *kgo.Client, group string) (kadm.OffsetResponses, error) {
	const attempts = 40
	offsets, err := kadm.NewClient(client).FetchOffsets(ctx, group)
	for attempt := 1; attempt < attempts && kerr.IsRetriable(err) && sleep(ctx, retryInterval) == nil; attempt++ {
		offsets, err = kadm.NewClient(client).FetchOffsets(ctx, group)
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("reading the offsets of group %s: %w", group, err)
	}
	return offsets, nil
}

// Mark is a place in a partition: a time in Unix milliseconds, or one of the constants.
type Mark int64

// The places that are not times.
const (
	LogEnd   Mark = -1 // the high watermark
	LogStart Mark = -2
	// StableEnd is where the first open transaction begins, or else LogEnd.
	StableEnd Mark = -100
)

// Offsets returns the offset of a mark in each of some partitions of a topic.
// For a time, that is the first record at or after it, or -1 if there is none.
func Offsets(ctx context.Context, client *kgo.Client, mark Mark, topic string, partitions ...int32) (map[int32]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
	if mark == StableEnd {
		request.IsolationLevel, mark = 1, LogEnd
	}
	for _, partition := range partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition = partition
		p.Timestamp = int64(mark)
		asked.Partitions = append(asked.Partitions, p)
	}
	offsets := map[int32]int64{}
	if len(partitions) == 0 {
		return offsets, nil
	}
	request.Topics = append(request.Topics, asked)
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("listing the offsets of %s: %w", topic, err)
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("listing the offsets of %s partition %d: %w", topic, p.Partition, err)
			}
			offsets[p.Partition] = p.Offset
		}
	}
	if len(offsets) < len(partitions) {
		return nil, fmt.Errorf("listing the offsets of %s: some partitions did not answer", topic)
	}
	return offsets, nil
}

// PartitionNumbers lists the partitions of a topic.
func (t TopicInfo) PartitionNumbers() []int32 {
	numbers := make([]int32, t.Partitions)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}
