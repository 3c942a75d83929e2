package sink

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Offset is how far a partition has been read.
type Offset struct {
	Topic     string
	TopicID   [16]byte
	Partition int32
	Offset    int64
}

// commitOffsets adds offsets to the open transaction. It commits as no member
// of the group: the transactional id is the fence, so a rebalance fails nothing.
func (s *Sink) commitOffsets(offsets []Offset) error {
	if len(offsets) == 0 {
		return nil
	}
	id, epoch, err := s.client.ProducerID(s.ctx)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID = s.transactionalID
	add.ProducerID = id
	add.ProducerEpoch = epoch
	add.Group = s.group
	err = s.patiently(func() error {
		response, err := add.RequestWith(s.ctx, s.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	for err == nil && len(offsets) > 0 {
		commit := kmsg.NewPtrTxnOffsetCommitRequest()
		commit.TransactionalID = s.transactionalID
		commit.ProducerID = id
		commit.ProducerEpoch = epoch
		commit.Group = s.group
		offsets = fill(commit, offsets)
		err = s.patiently(func() error { return s.sendOffsets(commit) })
	}
	return err
}

// fill adds offsets to a request, and returns those that must wait for the
// next. The broker stores a request as one batch, of at most 1 MiB by default,
// in which every offset repeats the names of its group and topic.
func fill(commit *kmsg.TxnOffsetCommitRequest, offsets []Offset) (rest []Offset) {
	const mostBytes, bytesBesideNames = 512 << 10, 80
	places, bytes := map[string]int{}, 0
	for ; len(offsets) > 0 && bytes < mostBytes; offsets = offsets[1:] {
		o := offsets[0]
		if _, ok := places[o.Topic]; !ok {
			places[o.Topic] = len(commit.Topics)
			commit.Topics = append(commit.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: o.Topic, TopicID: o.TopicID})
		}
		p := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset = o.Partition, o.Offset
		topic := &commit.Topics[places[o.Topic]]
		topic.Partitions = append(topic.Partitions, p)
		bytes += len(commit.Group) + len(o.Topic) + bytesBesideNames
	}
	return offsets
}

func (s *Sink) sendOffsets(commit *kmsg.TxnOffsetCommitRequest) error {
	response, err := commit.RequestWith(s.ctx, s.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 {
				return kerr.ErrorForCode(p.ErrorCode)
			}
		}
	}
	return nil
}

// patiently repeats a request while its coordinator is busy or moving.
func (s *Sink) patiently(request func() error) error {
	for wait := 5 * time.Millisecond; ; wait *= 2 {
		err := request()
		if wait > 2*time.Second || !kerr.IsRetriable(err) && !errors.Is(err, kerr.ConcurrentTransactions) {
			return err
		}
		select {
		case <-time.After(wait):
		case <-s.ctx.Done():
			return err
		}
	}
}
