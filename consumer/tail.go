package consumer

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// passRemovedTails moves partitions to their end if compaction has removed all
// that lay before it, as it can before Kafka 4. No fetch says so: it is just empty.
func (f *fetcher) passRemovedTails() {
	if time.Since(f.lookedAt) < time.Second {
		return
	}
	f.lookedAt = time.Now()
	policies := map[string]policy{}
	for _, asked := range f.stuck() {
		topic := asked.partition.Topic
		if _, known := policies[topic]; !known {
			policies[topic] = f.consumer.policyOf(topic)
		}
		switch policies[topic] {
		case compacted:
			f.passIfEmpty(asked)
		case denied:
			f.consumer.mu.Lock()
			asked.partition.deniedAt = &asked.from
			f.consumer.mu.Unlock()
		}
	}
}

// A policy is what a topic's cleanup.policy says about an empty fetch.
type policy uint8

const (
	// unproven is also that of tiered storage, from which a fetch may be empty though there are records.
	unproven policy = iota
	compacted
	denied
)

// tailTrouble explains a partition that stands where its tail may have been removed. It needs the consumer's lock.
func (p *Partition) tailTrouble() error {
	if p.deniedAt == nil || *p.deniedAt != p.next {
		return nil
	}
	return fmt.Errorf("fetches give nothing from offset %d on, though the partition ends at %d; if compaction has removed those records, "+
		"they can only be passed with the ACL DescribeConfigs on the topic %s, so allow this user that", p.next.Offset, p.facts.StableOffset, p.Topic)
}

// stuck returns the partitions that are short of their end, and no further than at the last call.
func (f *fetcher) stuck() (stuck []partitionRequest) {
	f.consumer.mu.Lock()
	defer f.consumer.mu.Unlock()
	for _, asked := range f.session.asked {
		if p := asked.partition; p.next == asked.from && p.next.Offset < p.facts.StableOffset {
			if p.stuckAt == p.next.Offset {
				stuck = append(stuck, asked)
			}
			p.stuckAt = p.next.Offset
		}
	}
	return stuck
}

func (c *Consumer) policyOf(topic string) policy {
	ctx, cancel := context.WithTimeout(c.ctx, requestTimeout)
	defer cancel()
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{"cleanup.policy"}},
	}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil || len(response.Resources) != 1 {
		return unproven
	}
	if response.Resources[0].ErrorCode == kerr.TopicAuthorizationFailed.Code {
		return denied
	}
	for _, config := range response.Resources[0].Configs {
		if config.Name == "cleanup.policy" && config.Value != nil && strings.Contains(*config.Value, "compact") {
			return compacted
		}
	}
	return unproven
}

// passIfEmpty fetches a partition alone, so that no other can have taken its
// room. An answer that comes at once, unthrottled and empty, is the proof.
func (f *fetcher) passIfEmpty(asked partitionRequest) {
	request := newFetchRequest(0, finalEpoch)
	request.MaxBytes, request.MaxWaitMillis = asked.limitBytes, int32(requestTimeout.Milliseconds())
	asked.addTo(request)
	began := time.Now()
	response, err := f.send(f.consumer.ctx, request, fetchTimeout)
	if err != nil || time.Since(began) > requestTimeout/2 || response.ThrottleMillis > 0 || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return
	}
	answer := &response.Topics[0].Partitions[0]
	p := asked.partition
	if answer.ErrorCode != 0 || len(answer.RecordBatches) > 0 || answer.PreferredReadReplica >= 0 || answer.DivergingEpoch.EndOffset >= 0 {
		return
	}
	f.consumer.mu.Lock()
	defer f.consumer.mu.Unlock()
	// The end that was known before this fetch: a broker may report one that it reached only after its read.
	if end := min(p.facts.StableOffset, answer.LastStableOffset); p.next == asked.from && p.next.Offset < end {
		p.enqueue(chunk{end: Position{end, -1}})
		p.account.Moved(false)
	}
}
