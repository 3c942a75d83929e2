package consumer

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	noBroker       = -1
	requestTimeout = 5 * time.Second
	// leaderAge also bounds how long a follower is read before the leader is asked again.
	leaderAge = time.Minute
)

// followLeaders keeps each partition with the fetcher of its leader.
func (c *Consumer) followLeaders() {
	for rest := firstRetry; ; {
		select {
		case <-c.ctx.Done():
			return
		case <-c.stale:
		case <-time.After(leaderAge):
			rest = firstRetry
		}
		if rest = min(2*rest, longPoll); !c.findLeaders(c.ctx) {
			signal(c.stale)
		}
		select {
		case <-c.ctx.Done():
		case <-time.After(rest):
		}
	}
}

// findLeaders reports whether every partition has a leader.
func (c *Consumer) findLeaders(ctx context.Context) (all bool) {
	c.mu.Lock()
	partitions := c.partitions
	c.mu.Unlock()
	request, named := kmsg.NewPtrMetadataRequest(), map[string]bool{}
	for _, p := range partitions {
		if !named[p.Topic] {
			named[p.Topic] = true
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &p.Topic})
		}
	}
	if len(partitions) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, c.client)
	leaders := map[Source]kmsg.MetadataResponseTopicPartition{}
	if err == nil {
		err = kerr.LeaderNotAvailable
		for _, topic := range response.Topics {
			if topic.ErrorCode != 0 || topic.Topic == nil {
				err = kerr.ErrorForCode(topic.ErrorCode)
				continue
			}
			for _, p := range topic.Partitions {
				leaders[Source{*topic.Topic, topic.TopicID, p.Partition}] = p
			}
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	all = true
	for _, p := range partitions {
		switch found, ok := leaders[p.Source]; {
		case !ok || found.Leader < 0:
			all, p.facts.Trouble = false, err
		case p.leader == noBroker || found.LeaderEpoch >= p.leaderEpoch:
			// An older epoch comes from a broker whose metadata lags.
			p.leader, p.leaderEpoch = found.Leader, found.LeaderEpoch
			c.assign(p, p.leader)
		}
	}
	return all
}

// assign has a partition read from a broker. It needs the consumer's lock.
func (c *Consumer) assign(p *Partition, broker int32) {
	f := c.fetchers[broker]
	if f == nil {
		f = &fetcher{consumer: c, broker: broker, wake: make(chan struct{}, 1)}
		c.fetchers[broker] = f
		c.wg.Go(f.run)
	}
	p.readFrom = broker
	signal(f.wake)
}
