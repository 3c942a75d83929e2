//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// countFetched adds up the bytes of records that come through a proxy.
func countFetched(proxy *kafkatest.Proxy) *atomic.Int64 {
	var bytes atomic.Int64
	proxy.SetRule(only(is(kmsg.Fetch), func(call kafkatest.Call) kmsg.Response {
		response := call.Forward()
		if fetched, ok := response.(*kmsg.FetchResponse); ok {
			for _, topic := range fetched.Topics {
				for _, partition := range topic.Partitions {
					bytes.Add(int64(len(partition.RecordBatches)))
				}
			}
		}
		return response
	}))
	return &bytes
}

func TestTakeoverReadsOnlyWhatItsCopyLacks(t *testing.T) {
	t.Parallel()
	const keys = 30_000
	// Each key has 8 random bytes, which no compression takes from the state.
	const leastStateBytes = keys * 8
	for standbys, wantCopies := range map[string]string{"1": "[{0 caught_up}]", "0": "[]"} {
		t.Run("STANDBYS="+standbys, func(t *testing.T) {
			j := newJob(t, 1, tumbling.settings("STANDBYS="+standbys)...)
			// A standby also looks at the last checkpoint, to compare settings. That fetches the batch around it, so batches are kept small.
			j.kafka.CreateTopic(j.stateTopic(), 1, "cleanup.policy=compact", "max.message.bytes=8192")
			random := rand.New(rand.NewPCG(1, 0))
			var events []event
			for v := range int64(keys) {
				events = append(events, event{key: fmt.Sprintf("%x", random.Uint64()), ms: v % 1000, v: v})
			}
			j.sendEvents(events...)
			owner := j.start()
			owner.awaitOutcomes(outcomes{aggregated: keys})

			proxy := j.kafka.NewProxy()
			heir := j.start("BROKERS=" + proxy.BrokerList()).awaitRole("standby").awaitReady()
			heir.await(func(s status) error { return equal("the copies", fmt.Sprint(s.Copies), wantCopies) })

			fetched := countFetched(proxy)
			owner.stop()
			heir.awaitRole("active")
			must(t, equal("the new owner's copies", len(heir.status().Copies), 0))
			if bytes := fetched.Load(); standbys == "0" && bytes < leastStateBytes || standbys == "1" && bytes > leastStateBytes/10 {
				t.Errorf("the takeover fetched %d bytes, of a state of at least %d", bytes, leastStateBytes)
			}

			j.send(0, 1000)
			j.awaitTotals(tumbling.totalsOf(events))
		})
	}
}
