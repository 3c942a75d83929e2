package consumer

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// End is a leader's answer to where its partition ends.
type End struct {
	// Offset is the high watermark, which counts the records of open transactions.
	Offset int64
	Err    error
}

// Ends asks the leaders, afresh, where the partitions end. A partition whose
// position reaches that offset has provably been read as of this call. Any
// goroutine may call it.
func (c *Consumer) Ends(ctx context.Context, partitions []*Partition) []End {
	return c.list(ctx, partitions, latest)
}

// Kafka's codes for the two ends of a log.
const (
	latest   = -1
	earliest = -2
)

func (c *Consumer) list(ctx context.Context, partitions []*Partition, which int64) []End {
	ends := make([]End, len(partitions))
	requests := map[int32]*kmsg.ListOffsetsRequest{}
	places := make(map[Source]int, len(partitions))
	c.mu.Lock()
	for i, p := range partitions {
		ends[i].Err = kerr.LeaderNotAvailable
		if p.leader == noBroker {
			continue
		}
		places[Source{Topic: p.Topic, Partition: p.Partition}] = i
		if requests[p.leader] == nil {
			requests[p.leader] = kmsg.NewPtrListOffsetsRequest()
		}
		addPartition(requests[p.leader], p, which)
	}
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var wg sync.WaitGroup
	for broker, request := range requests {
		wg.Go(func() {
			response, err := request.RequestWith(ctx, c.client.Broker(int(broker)))
			if err != nil {
				for _, topic := range request.Topics {
					for _, p := range topic.Partitions {
						ends[places[Source{Topic: topic.Topic, Partition: p.Partition}]].Err = err
					}
				}
				return
			}
			for _, topic := range response.Topics {
				for _, p := range topic.Partitions {
					if i, ok := places[Source{Topic: topic.Topic, Partition: p.Partition}]; ok {
						ends[i] = End{p.Offset, kerr.ErrorForCode(p.ErrorCode)}
					}
				}
			}
		})
	}
	wg.Wait()
	for _, end := range ends {
		if end.Err != nil {
			signal(c.stale)
		}
	}
	return ends
}

// addPartition needs the consumer's lock. A request may name a topic only once.
func addPartition(request *kmsg.ListOffsetsRequest, p *Partition, which int64) {
	asked := kmsg.NewListOffsetsRequestTopicPartition()
	asked.Partition = p.Partition
	asked.CurrentLeaderEpoch = p.leaderEpoch
	asked.Timestamp = which
	for i := range request.Topics {
		if topic := &request.Topics[i]; topic.Topic == p.Topic {
			topic.Partitions = append(topic.Partitions, asked)
			return
		}
	}
	request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}})
}

// nearestOffset returns the offset of a partition that is nearest to the given
// one, which it is itself if the leader does not tell.
func (c *Consumer) nearestOffset(p *Partition, offset int64) int64 {
	start := c.list(c.ctx, []*Partition{p}, earliest)[0]
	end := c.list(c.ctx, []*Partition{p}, latest)[0]
	if start.Err != nil || end.Err != nil {
		return offset
	}
	return max(start.Offset, min(offset, end.Offset))
}
