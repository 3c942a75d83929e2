//go:build unix

package e2e

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// matcher picks the calls that a proxy's rule applies to.
type matcher func(kafkatest.Call) bool

func aside(call kafkatest.Call) bool { return call.Aside }

func asideFetch(call kafkatest.Call) bool { return call.Aside && is(kmsg.Fetch)(call) }

func is(key kmsg.Key) matcher {
	return func(call kafkatest.Call) bool { return call.Request.Key() == key.Int16() }
}

// only applies rule to the calls that match, and forwards the others.
func only(matches matcher, rule kafkatest.Rule) kafkatest.Rule {
	return func(call kafkatest.Call) kmsg.Response {
		if matches(call) {
			return rule(call)
		}
		return call.Forward()
	}
}

func hangUp(kafkatest.Call) kmsg.Response { return nil }

// loseReply lets the broker act, and hangs up before the client hears of it.
func loseReply(call kafkatest.Call) kmsg.Response {
	call.Forward()
	return nil
}

// hold keeps the matching calls waiting until release is called.
func hold(t *testing.T, proxy *kafkatest.Proxy, matches matcher) (held *atomic.Int64, release func()) {
	gate := make(chan struct{})
	held = new(atomic.Int64)
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	proxy.SetRule(only(matches, func(call kafkatest.Call) kmsg.Response {
		held.Add(1)
		<-gate
		return call.Forward()
	}))
	return held, release
}

// fetchAtMost makes every fetch take about size bytes of a partition.
func fetchAtMost(size int32) kafkatest.Rule {
	return only(is(kmsg.Fetch), func(call kafkatest.Call) kmsg.Response {
		for _, topic := range call.Request.(*kmsg.FetchRequest).Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].PartitionMaxBytes = size
			}
		}
		return call.Forward()
	})
}

// failOneTopic refuses a produce request's first topic with an error that no
// client retries, and lets the rest be written.
func failOneTopic(call kafkatest.Call) kmsg.Response {
	request := call.Request.(*kmsg.ProduceRequest)
	refused := kmsg.ProduceResponseTopic{Topic: request.Topics[0].Topic, TopicID: request.Topics[0].TopicID}
	for _, partition := range request.Topics[0].Partitions {
		answer := kmsg.NewProduceResponseTopicPartition()
		answer.Partition = partition.Partition
		answer.ErrorCode = kerr.UnknownServerError.Code
		refused.Partitions = append(refused.Partitions, answer)
	}
	response := request.ResponseKind()
	if request.Topics = request.Topics[1:]; len(request.Topics) > 0 {
		response = call.Forward()
	}
	if produced, ok := response.(*kmsg.ProduceResponse); ok {
		produced.Topics = append(produced.Topics, refused)
	}
	return response
}

// strike applies rule to the next n calls that match. The check that it
// returns passes once the first of them has come.
func strike(proxy *kafkatest.Proxy, n int64, matches matcher, rule kafkatest.Rule) (struck func() error) {
	var seen atomic.Int64
	proxy.SetRule(only(func(call kafkatest.Call) bool { return matches(call) && seen.Add(1) <= n }, rule))
	return func() error { return equal("whether the fault has struck", seen.Load() > 0, true) }
}
