package consumer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// editAnswers is a rule that changes what a broker says of each partition in a fetch.
func editAnswers(edit func(*kmsg.FetchRequest, *kmsg.FetchResponseTopicPartition)) kafkatest.Rule {
	return func(call kafkatest.Call) kmsg.Response {
		response := call.Forward()
		if fetched, ok := response.(*kmsg.FetchResponse); ok {
			for _, topic := range fetched.Topics {
				for i := range topic.Partitions {
					edit(call.Request.(*kmsg.FetchRequest), &topic.Partitions[i])
				}
			}
		}
		return response
	}
}

func TestATopicWithoutAnIDIsFetchedByName(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic := c.Topic("in", 1)
	c.Produce(records(topic, 0, "a")...)
	r := &reader{Consumer: consumer.New(c.Client), t: t}
	defer r.Close()
	r.partitions = append(r.partitions, r.Add(consumer.Source{Topic: topic}, consumer.Position{Epoch: -1}))
	r.expect(0, 1, "a")
}

func TestADivergingEpochOnlyMovesBack(t *testing.T) {
	t.Parallel()
	for _, epochEnd := range []int64{1, 2, 5} {
		t.Run(fmt.Sprint("the epoch ends at ", epochEnd), func(t *testing.T) {
			c := kafkatest.Start(t)
			topic, proxy := c.Topic("in", 1), c.NewProxy()
			c.Produce(records(topic, 0, "0", "1", "2")...)
			proxy.SetRule(editAnswers(func(request *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
				if asked := request.Topics[0].Partitions[0]; asked.FetchOffset == 2 && asked.LastFetchedEpoch >= 0 {
					answer.RecordBatches = nil
					answer.DivergingEpoch.Epoch = 0
					answer.DivergingEpoch.EndOffset = epochEnd
				}
			}))
			r := newReader(t, c, topic, through(proxy))
			r.partitions[0].Seek(consumer.Position{Offset: 2, Epoch: 0})
			if epochEnd >= 2 {
				r.expect(0, 3, "2")
				return
			}
			_, err := r.peek(0, 3)
			if lost, ok := errors.AsType[*consumer.LostError](err); !ok || lost.Resume != epochEnd {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestALogWithAnEarlierEpochThanWasReadIsALoss(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic, proxy := c.Topic("in", 1), c.NewProxy()
	c.Produce(records(topic, 0, "0", "1", "2")...)
	if !kafkatest.Real() {
		proxy.SetRule(editAnswers(func(request *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
			if request.Topics[0].Partitions[0].LastFetchedEpoch > 0 {
				answer.RecordBatches = nil
				answer.ErrorCode = kerr.OffsetOutOfRange.Code
			}
		}))
	}
	r := newReader(t, c, topic, through(proxy))
	r.partitions[0].Seek(consumer.Position{Offset: 2, Epoch: 7})
	_, err := r.peek(0, 3)
	if lost, ok := errors.AsType[*consumer.LostError](err); !ok || lost.Resume != 2 {
		t.Fatalf("got %v", err)
	}
	r.partitions[0].Seek(consumer.Position{Offset: 2, Epoch: -1})
	r.expect(0, 3, "2")
}

func TestAFailingPartitionDoesNotHoldUpItsBroker(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic, proxy := c.Topic("in", 2), c.NewProxy()
	var failures atomic.Int32
	proxy.SetRule(editAnswers(func(_ *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
		if answer.Partition == 1 {
			answer.RecordBatches = nil
			answer.ErrorCode = kerr.KafkaStorageError.Code
			failures.Add(1)
		}
	}))
	c.Produce(records(topic, 1, "kept")...)
	r := newReader(t, c, topic, through(proxy))
	const rounds = 40
	for round := range int64(rounds) {
		c.Produce(records(topic, 0, "a")...)
		r.expect(0, round+1, "a")
	}
	if trouble := r.partitions[1].Facts().Trouble; !errors.Is(trouble, kerr.KafkaStorageError) || failures.Load() >= rounds {
		t.Errorf("it was in %d fetches, and its trouble is %v", failures.Load(), trouble)
	}
	proxy.SetRule(nil)
	r.expect(1, 1, "kept")
	if r.partitions[1].Facts().Trouble != nil {
		t.Errorf("the trouble stays: %v", r.partitions[1].Facts().Trouble)
	}
}

func TestCloseEndsTheFetchSession(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic, proxy := c.Topic("in", 2), c.NewProxy()
	c.Produce(records(topic, 0, "a")...)
	var opened, closed atomic.Int32
	proxy.SetRule(func(call kafkatest.Call) kmsg.Response {
		if request, ok := call.Request.(*kmsg.FetchRequest); ok && request.SessionEpoch == -1 {
			closed.Store(request.SessionID)
		} else if ok && request.SessionEpoch > 0 {
			opened.Store(request.SessionID)
		}
		return call.Forward()
	})
	r := newReader(t, c, topic, through(proxy))
	kafkatest.Eventually(t, func() error {
		if opened.Load() == 0 {
			return errors.New("no session is open")
		}
		return nil
	})
	r.Close()
	kafkatest.Eventually(t, func() error {
		if closed.Load() != opened.Load() {
			return fmt.Errorf("session %d is still open", opened.Load())
		}
		return nil
	})
}

// An empty answer short of the end is a removed tail only on a compacted topic: tiered storage gives them too.
func TestARemovedTailIsPassed(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	proxy := c.NewProxy()
	proxy.SetRule(editAnswers(func(_ *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
		answer.HighWatermark = 9
		answer.LastStableOffset = 9
	}))
	var readers []*reader
	for _, policy := range []string{"delete", "compact"} {
		sent := records(c.Topic(policy, 1, "cleanup.policy="+policy), 0, "a")
		sent[0].Key = []byte("k")
		c.Produce(sent...)
		readers = append(readers, newReader(t, c, sent[0].Topic, through(proxy)))
	}
	readers[1].expect(0, 9, "a")
	readers[0].expect(0, 1, "a")
	if p := readers[0].partitions[0]; p.Waiting() || p.Position().Offset != 1 {
		t.Errorf("a topic that is not compacted moved to %+v", p.Position())
	}
}

func TestARemovedTailNamesTheACLThatItTakes(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	proxy := c.NewProxy()
	var allowed atomic.Bool
	longer := editAnswers(func(_ *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) {
		answer.HighWatermark = 9
		answer.LastStableOffset = 9
	})
	proxy.SetRule(func(call kafkatest.Call) kmsg.Response {
		response := longer(call)
		if configs, ok := response.(*kmsg.DescribeConfigsResponse); ok && !allowed.Load() {
			configs.Resources[0].ErrorCode = kerr.TopicAuthorizationFailed.Code
			configs.Resources[0].Configs = nil
		}
		return response
	})
	sent := records(c.Topic("in", 1, "cleanup.policy=compact"), 0, "a")
	sent[0].Key = []byte("k")
	c.Produce(sent...)
	r := newReader(t, c, sent[0].Topic, through(proxy))
	r.expect(0, 1, "a")
	kafkatest.Eventually(t, func() error {
		if trouble := r.partitions[0].Facts().Trouble; trouble == nil || !strings.Contains(trouble.Error(), "DescribeConfigs") {
			return fmt.Errorf("the trouble is %w", trouble)
		}
		return nil
	})
	allowed.Store(true)
	r.expect(0, 9)
	if trouble := r.partitions[0].Facts().Trouble; trouble != nil {
		t.Errorf("once it is passed: %v", trouble)
	}
}

func TestThrottlingAndNewsAreTold(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic, proxy := c.Topic("in", 3), c.NewProxy()
	proxy.SetRule(func(call kafkatest.Call) kmsg.Response {
		response := call.Forward()
		if fetched, ok := response.(*kmsg.FetchResponse); ok {
			fetched.ThrottleMillis = 20
		}
		return response
	})
	r := newReader(t, c, topic, through(proxy))
	for round := range int64(2) {
		c.Produce(records(topic, 1, "a")...)
		r.expect(1, round+1, "a")
	}
	if news := r.News(nil); !slices.Equal(news, r.partitions[1:2]) || len(r.News(nil)) > 0 || r.Throttled().Milliseconds() < 20 {
		t.Errorf("%d partitions have news, after %v throttled", len(news), r.Throttled())
	}
}
