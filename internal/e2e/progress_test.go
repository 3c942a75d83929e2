//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// newKeys gives every event a key of its own, perMinute of them a minute.
func newKeys(perMinute, minutes int64) (events []event) {
	for i := range perMinute * minutes {
		events = append(events, event{key: fmt.Sprint("key-", i), ms: i * 60_000 / perMinute})
	}
	return events
}

func TestReplicaThatFrozeInItsRestoreStandsBy(t *testing.T) {
	j := newJob(t, 1, quickTakeover)
	j.send(0, 10, 20, 70)
	j.run("STOP_AT=caught_up")

	// The group's offsets are read last in a restore, and by then are ahead of the state that it found.
	proxy := j.kafka.NewProxy()
	held, release := hold(t, proxy, func(call kafkatest.Call) bool {
		fetch, ok := call.Request.(*kmsg.OffsetFetchRequest)
		return ok && (fetch.Group == j.appID() || len(fetch.Groups) > 0 && fetch.Groups[0].Group == j.appID())
	})
	frozen := j.start("BROKERS=" + proxy.BrokerList())
	j.await(func() error { return equal("whether the restore is held", held.Load() > 0, true) })
	frozen.Signal(syscall.SIGSTOP)
	heir := j.start().awaitRole("active")
	j.send(0, 80, 130)
	j.awaitCommitted()

	// It must not learn of its loss by a heartbeat first.
	var deaf atomic.Bool
	deaf.Store(true)
	proxy.SetRule(only(func(call kafkatest.Call) bool { return deaf.Load() && is(kmsg.Heartbeat)(call) }, hangUp))
	release()
	frozen.Signal(syscall.SIGCONT)
	j.throughout(2*time.Second, func() error { return equal("whether it has exited", frozen.Exited(), false) })
	deaf.Store(false)
	frozen.awaitRole("standby")
	heir.stop()
	j.send(0, 190)
	j.awaitResults("[0,60)=2", "[60,120)=2", "[120,180)=1")
}

func TestPostsOfAHostWithAFastClockEndNoBoundedRun(t *testing.T) {
	j := newJob(t, shardedPartitions, tumbling.settings(routed.settings...)...)
	events := routed.stream(1).between(0, 100)
	j.sendEvents(events[:len(events)/2]...)
	j.run("STOP_AT=caught_up")

	var posts kadm.Offsets
	tomorrow := time.Now().Add(24 * time.Hour).UnixMilli()
	for _, topic := range []string{j.stateTopic(), j.stateTopic() + ".routers"} {
		for shard := range routed.shards {
			posts.Add(kadm.Offset{Topic: topic, Partition: shard, LeaderEpoch: -1, Metadata: fmt.Sprintf(
				`{"Progress":{"SlowestMs":%[1]d,"LeaderMs":%[1]d,"Complete":false},"Hold":null,"ReadMs":%[2]d,"ReachedMs":%[2]d,"Beat":1}`, origin.UnixMilli(), tomorrow)})
		}
	}
	must(t, j.kafka.Admin.CommitAllOffsets(t.Context(), j.appID()+".progress", posts))
	j.sendEvents(events[len(events)/2:]...)
	j.run("STOP_AT=end")
	j.wantTotals(tumbling.totalsOf(events))
}

func TestBacklogGoesOnUnderAQuota(t *testing.T) {
	kafkatest.Slow(t)
	t.Parallel()
	kafka := kafkatest.StartPrivate(t)
	j := jobOn(t, kafka.Cluster, kafka.Topic("events", 1), "WINDOW_SIZE=1h", "COMPRESSION=none", "COMMIT_INTERVAL=30s")
	// At this rate their state takes twice as long as a transaction may.
	j.sendEvents(newKeys(800_000, 1)...)
	altered, err := kafka.Admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id"}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 128 << 10}},
	}})
	must(t, err)
	must(t, altered[0].Err)

	r := j.start()
	r.awaitLog("throttled")
	first := j.committedOffsets()[0]
	j.await(func() error {
		return equal("whether more is committed", j.committedOffsets()[0] > max(first, 100_000), true)
	})
	must(t, equal("the recoveries", r.status().Recoveries, 0))
}

func TestARestoreBehindAnOpenTransactionSaysSoAndGoesOnAfterIt(t *testing.T) {
	j := newJob(t, 1)
	j.send(0, 10)
	j.run("STOP_AT=caught_up")
	stranger := j.kafka.NewClient(kgo.TransactionalID(j.kafka.Name("stranger")), kgo.TransactionTimeout(kafkatest.Patience))
	must(t, stranger.BeginTransaction())
	must(t, stranger.ProduceSync(t.Context(), &kgo.Record{Topic: j.stateTopic(), Key: []byte("strange")}).FirstErr())

	j.send(0, 70)
	r := j.start()
	r.awaitJudged(func(s judged) error {
		return errors.Join(equal("the cause", s.Verdict.Cause, "stuck"), mentions(s.Verdict.Reason, "an open transaction hides the end of partition 0 of "+j.stateTopic()))
	})
	must(t, stranger.EndTransaction(t.Context(), kgo.TryAbort))
	j.awaitResults("[0,60)=1")
}
