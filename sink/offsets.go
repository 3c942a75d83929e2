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
	add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = s.transactionalID, id, epoch, s.group
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.ProducerID, commit.ProducerEpoch, commit.Group = s.transactionalID, id, epoch, s.group
	places := map[string]int{}
	for _, o := range offsets {
		if _, ok := places[o.Topic]; !ok {
			places[o.Topic] = len(commit.Topics)
			commit.Topics = append(commit.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: o.Topic, TopicID: o.TopicID})
		}
		p := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset = o.Partition, o.Offset
		topic := &commit.Topics[places[o.Topic]]
		topic.Partitions = append(topic.Partitions, p)
	}

	err = s.patiently(func() error {
		response, err := add.RequestWith(s.ctx, s.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if err != nil {
		return err
	}
	return s.patiently(func() error {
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
	})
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
