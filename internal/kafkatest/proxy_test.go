package kafkatest_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func TestProxyCutsOffOnePartition(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic("events", 2)
	c.Produce(&kgo.Record{Topic: topic, Partition: 0}, &kgo.Record{Topic: topic, Partition: 1})
	proxy := c.NewProxy()
	proxy.SetAside(topic, 1)
	var refused atomic.Bool
	proxy.SetRule(func(call kafkatest.Call) kmsg.Response {
		if call.Aside {
			refused.Store(true)
			return nil
		}
		return call.Forward()
	})
	reader := c.NewClient(kgo.SeedBrokers(strings.Split(proxy.BrokerList(), ",")...), kgo.ConsumeTopics(topic))
	wantNext := func(partition int32) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
		defer cancel()
		var records []*kgo.Record
		for len(records) == 0 && ctx.Err() == nil {
			records = reader.PollFetches(ctx).Records()
		}
		if len(records) != 1 || records[0].Partition != partition {
			t.Fatalf("read %v, want one record of partition %d", records, partition)
		}
	}

	wantNext(0)
	kafkatest.Eventually(t, func() error {
		if !refused.Load() {
			return errors.New("no call has come for the partition that is set aside")
		}
		return nil
	})
	proxy.SetRule(nil)
	wantNext(1)
}
