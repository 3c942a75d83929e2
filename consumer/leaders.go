package consumer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	noBroker       = -1
	requestTimeout = 5 * time.Second
	// leaderAge also bounds how long a follower is read before the leader is asked again.
	leaderAge = time.Minute
	// Looks for leaders that follow each other are spaced ever further, between these.
	shortestSpacing, longestSpacing = 10 * time.Millisecond, 500 * time.Millisecond
)

// followLeaders keeps each partition with the fetcher of its leader.
func (c *Consumer) followLeaders() {
	for spacing := shortestSpacing; c.ctx.Err() == nil; spacing = min(2*spacing, longestSpacing) {
		restedAt := time.Now()
		c.sleep(leaderAge, c.stale)
		if time.Since(restedAt) > 2*longestSpacing {
			spacing = shortestSpacing
		}
		if c.ctx.Err() == nil && !c.findLeaders() {
			signal(c.stale)
		}
		c.sleep(spacing, nil)
	}
}

// findLeaders reports whether every partition has a leader.
func (c *Consumer) findLeaders() (all bool) {
	c.mu.Lock()
	partitions := c.partitions
	c.mu.Unlock()
	if len(partitions) == 0 {
		return true
	}
	leaders, topicErrors, err := c.describe(partitions)

	c.mu.Lock()
	defer c.mu.Unlock()
	all = true
	for _, p := range partitions {
		found, ok := leaders[p.Source]
		switch p.leaderless = nil; {
		case !ok || found.Leader < 0:
			all = false
			p.leaderless = cmp.Or[error](err, topicErrors[p.Topic], kerr.LeaderNotAvailable)
		case found.LeaderEpoch >= p.leaderEpoch: // an older epoch comes from a broker whose metadata lags
			p.leader = found.Leader
			p.leaderEpoch = found.LeaderEpoch
		}
		// Old brokers serve a topic by its name, which may by now be that of another.
		if gone := err == nil && !ok; p.leader != noBroker && !gone {
			c.assign(p, p.leader)
		}
	}
	return all
}

// describe lists each partition both with its topic's id and without.
func (c *Consumer) describe(partitions []*Partition) (map[Source]kmsg.MetadataResponseTopicPartition, map[string]error, error) {
	request := kmsg.NewPtrMetadataRequest()
	topicErrors := map[string]error{}
	for _, p := range partitions {
		if _, named := topicErrors[p.Topic]; !named {
			topicErrors[p.Topic] = nil
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &p.Topic})
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, requestTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, nil, err
	}
	leaders := map[Source]kmsg.MetadataResponseTopicPartition{}
	for _, topic := range response.Topics {
		if topic.Topic == nil {
			continue
		}
		topicErrors[*topic.Topic] = kerr.ErrorForCode(topic.ErrorCode)
		for _, p := range topic.Partitions {
			leaders[Source{*topic.Topic, topic.TopicID, p.Partition}] = p
			leaders[Source{Topic: *topic.Topic, Partition: p.Partition}] = p
		}
	}
	return leaders, topicErrors, nil
}

// assign has a partition read from a broker. It needs the consumer's lock.
func (c *Consumer) assign(p *Partition, broker int32) {
	f := c.fetchers[broker]
	if f == nil {
		f = &fetcher{consumer: c, broker: broker, wake: make(chan struct{}, 1), lookedAt: time.Now()}
		f.lane = c.budget.NewLane(func() { signal(f.wake) })
		c.fetchers[broker] = f
		c.wg.Go(f.run)
	}
	p.fetcher = f
	p.account.Assign(f.lane)
	p.account.Changed()
}

// setAside leaves out a partition until leaders are looked up again, so that
// its broker's other partitions go on at full speed. It needs the consumer's lock.
func (c *Consumer) setAside(p *Partition, trouble error) {
	if errors.Is(trouble, kerr.UnknownLeaderEpoch) {
		p.leaderEpoch = -1 // a cluster that was restored may never reach ours
	}
	p.facts.Trouble, p.fetcher = trouble, nil
	p.account.Assign(nil)
	signal(c.stale)
}
