//go:build unix

package e2e

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// The tests of idleness, state and chains cause the other reasons for a held
// watermark: all_quiet, open_transaction, state_limit and upstream_writer.

func TestHeldByFlowingPartition(t *testing.T) {
	j := newJob(t, 2, "IDLE_TIMEOUT=1m")
	r := j.start()
	r.await(func(s status) error {
		j.send(0, secondOf(time.Now()))
		j.send(1, secondOf(time.Now()))
		return equal("the cause", s.HeldBy.Cause, "flowing")
	})
}

func TestHeldByPartitionWithNoEventYet(t *testing.T) {
	j := newJob(t, 3, "IDLE_TIMEOUT=off")
	j.send(0, 10, 70)
	j.send(2, 10, 70)
	r := j.start()
	s := r.awaitHold(1, "no_event_yet")
	must(t, mentions(s.HeldBy.Advice, "IDLE_TIMEOUT"), equal("whether W is null", s.Watermark == nil, true))

	ask := kafkatest.Env{"HTTP_ADDR": r.address}
	must(t, mentions(kafkatest.Run(t, ask, "status").Stdout(), j.input, "IDLE_TIMEOUT"),
		equal("the exit code of health", kafkatest.Run(t, ask, "health").Wait(), 0))
	r.awaitLog("IDLE_TIMEOUT")
}

func TestHeldByBacklog(t *testing.T) {
	j := newJob(t, 2)
	proxy := j.proxied()
	proxy.SetAside(j.input, 1)
	proxy.SetRule(only(asideFetch, func(call kafkatest.Call) kmsg.Response {
		time.Sleep(300 * time.Millisecond)
		return fetchAtMost(1)(call)
	}))
	j.sendBatched(1000, newStream(1, 2).between(0, 5000))
	s := j.start().awaitHold(1, "backlog")
	must(t, equal("whether the partition shows lag", s.partition(j.input, 1).Lag > 0, true))
}

func TestHeldByUnreachableLeader(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"hangs up", "is silent"} {
		t.Run(how, func(t *testing.T) {
			j := newJob(t, 2)
			proxy := j.proxied()
			proxy.SetAside(j.input, 1)
			j.send(0, 10)
			j.send(1, 10)
			r := j.start()
			r.awaitHold(anyPartition, "all_quiet")

			// Partition 1 is idle by now, and must hold W again all the same.
			_, release := hold(t, proxy, aside)
			if how == "hangs up" {
				proxy.SetRule(only(aside, hangUp))
				release()
			}
			r.awaitHold(1, "leader_unreachable")
			j.send(0, 70)
			j.send(1, 20)
			j.throughout(5*time.Second, j.noResults)
			proxy.SetRule(nil)
			release()
			j.awaitResults("[0,60)=3")
		})
	}
}

func TestOneSlowClockAmong500Partitions(t *testing.T) {
	j := newJob(t, 500, "IDLE_TIMEOUT=5m")
	now := time.Since(origin).Milliseconds()
	events := make([]event, 500)
	for i := range events {
		events[i] = event{partition: int32(i), key: "a", ms: now}
	}
	events[317].ms -= 600_000
	j.sendEvents(events...)
	r := j.start()
	r.awaitOutcomes(outcomes{aggregated: 500})
	held := r.awaitHold(317, "old_timestamps").HeldBy
	must(t, mentions(held.Reason, "10m"), mentions(held.Advice, "MAX_HOLD"))
	r.stop()

	// The advice works.
	j.start("MAX_HOLD=1m").awaitW(float64(now-65_000) / 1000)
}
