//go:build unix

package e2e

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// startPair returns an active replica that has read 10, 20 and 70, and a standby.
func (j *job) startPair(activeSettings ...string) (active, standby *replica) {
	j.t.Helper()
	j.send(0, 10, 20, 70)
	active = j.start(activeSettings...)
	active.awaitOutcomes(outcomes{aggregated: 3})
	standby = j.start().awaitRole("standby")
	standby.awaitOK("/readyz")
	must(j.t, equal("the first replica's role", active.status().Role, "active"))
	return active, standby
}

func TestStandbyTakesOver(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setting string
		end     func(*replica)
	}{
		// This timeout outlasts the test's patience, so the hand-over cannot be waiting for it.
		"SIGTERM": {"REPLICA_TIMEOUT=4m", (*replica).stop},
		"SIGINT":  {"REPLICA_TIMEOUT=4m", func(r *replica) { r.Signal(syscall.SIGINT); r.wantExit(0) }},
		"SIGKILL": {"REPLICA_TIMEOUT=10s", (*replica).kill},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 1, c.setting)
			active, standby := j.startPair()
			began := time.Now()
			c.end(active)
			standby.awaitRole("active")
			t.Logf("takeover took %v", time.Since(began).Round(time.Millisecond))
			j.send(0, 30, 80, 130)
			j.awaitResults("[0,60)=2", "[60,120)=2")
			standby.awaitOutcomes(outcomes{aggregated: 2, late: 1})
		})
	}
}

func TestWokenZombieWritesNothing(t *testing.T) {
	t.Parallel()
	for _, stalled := range []kmsg.Key{kmsg.Fetch, kmsg.Produce, kmsg.EndTxn} {
		t.Run("at "+stalled.Name(), func(t *testing.T) {
			j := newJob(t, 1, quickTakeover)
			proxy := j.kafka.NewProxy()
			zombie, heir := j.startPair("BROKERS=" + proxy.BrokerList())

			// The held request reaches the broker only after the takeover.
			held, release := hold(t, proxy, is(stalled))
			j.send(0, 80, 130)
			j.await(func() error { return equal("whether a request is held", held.Load() > 0, true) })
			zombie.Signal(syscall.SIGSTOP)
			heir.awaitRole("active")
			j.awaitResults("[0,60)=2", "[60,120)=2")
			release()
			zombie.Signal(syscall.SIGCONT)
			zombie.awaitRole("standby")

			j.send(0, 190)
			j.awaitResults("[0,60)=2", "[60,120)=2", "[120,180)=1")
			heir.stop()
			j.send(0, 250)
			j.awaitResults("[0,60)=2", "[60,120)=2", "[120,180)=1", "[180,240)=1")
			j.wantLate()
		})
	}
}

func TestDoubtfulTransactionIsNeitherLostNorDoubled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		key   kmsg.Key
		times int64
		rule  kafkatest.Rule
	}{
		"commit reply lost once":  {kmsg.EndTxn, 1, loseReply},
		"commit reply lost often": {kmsg.EndTxn, 5, loseReply},
		"commit request lost":     {kmsg.EndTxn, 5, hangUp},
		"produce reply lost":      {kmsg.Produce, 2, loseReply},
		"produce failed":          {kmsg.Produce, 1, failOneTopic},
		"offsets reply lost":      {kmsg.TxnOffsetCommit, 2, loseReply},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 1)
			proxy := j.proxied()
			j.send(0, 10)
			j.start().awaitOutcomes(outcomes{aggregated: 1})
			struck := strike(proxy, c.times, is(c.key), c.rule)
			j.send(0, 20, 70, 30)
			j.await(struck)
			j.send(0, 130)
			j.awaitResults("[0,60)=2", "[60,120)=1")
			j.wantLate(30)
		})
	}
}

func TestCrashAmidJumpOfWatermark(t *testing.T) {
	wide := shape{name: "sliding", sizeMs: 100_000, slideMs: 1000}
	j := newJob(t, 1, wide.settings(quickTakeover)...)
	proxy := j.proxied()
	var events []event
	for key := range int64(500) {
		events = append(events, event{key: fmt.Sprint(key), ms: key % 1000, v: key})
	}
	j.sendEvents(events...)
	r := j.start()
	r.awaitOutcomes(outcomes{aggregated: len(events)})

	// One event fires 50,000 results, several times what a first transaction takes. One commit among them is the process's last.
	// Nothing gets through after it, since a transaction left open would keep the test's own reader waiting for a minute.
	var committed atomic.Bool
	proxy.SetRule(func(call kafkatest.Call) kmsg.Response {
		if committed.Load() {
			return hangUp(call)
		}
		if !is(kmsg.EndTxn)(call) {
			return call.Forward()
		}
		defer committed.Store(true)
		return loseReply(call)
	})
	j.send(0, 1000)
	j.await(func() error { return equal("whether a commit has reached the broker", committed.Load(), true) })
	r.kill()
	proxy.SetRule(nil)
	want := wide.totalsOf(events)
	if n := len(j.results()); n >= len(want) {
		t.Fatalf("all %d results were committed before the crash, so it did not fall amid them", n)
	}
	j.start()
	j.awaitTotals(want)
}

func TestStandbyWithOtherSettingsSaysSo(t *testing.T) {
	j := newJob(t, 1)
	j.send(0, 10)
	active := j.start()
	active.awaitOutcomes(outcomes{aggregated: 1})
	for _, setting := range []string{"WINDOW_SIZE=5m", "AGGREGATES=sum(v)"} {
		other := j.start(setting).awaitRole("standby")
		other.awaitLog("RESULTS_TOPIC")
		other.stop()
	}
	j.send(0, 70)
	j.awaitResults("[0,60)=1")
	must(t, equal("the active replica's recoveries", active.status().Recoveries, 0))
}

// Alignment makes hundreds of rounds of this backlog. They must not cost a commit each.
func TestSlowCommitsLeaveTimeToRead(t *testing.T) {
	j := newJob(t, 2, "COMMIT_INTERVAL=100ms", "MAX_DRIFT=10s")
	var events []event
	for minute := range int64(400) {
		events = append(events, event{partition: 0, key: "a", ms: minute * 60_000}, event{partition: 1, key: "a", ms: minute * 60_000})
	}
	j.sendEvents(events...)
	var commits atomic.Int64
	j.proxied().SetRule(only(is(kmsg.EndTxn), func(call kafkatest.Call) kmsg.Response {
		commits.Add(1)
		time.Sleep(150 * time.Millisecond)
		return call.Forward()
	}))
	j.run("STOP_AT=end")
	must(t, equal("the number of results", len(j.results()), 400))
	if n := commits.Load(); n > 30 {
		t.Errorf("the backlog took %d commits", n)
	}
}
