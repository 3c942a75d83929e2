//go:build unix

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// killRebuildAt runs the command until it is about to end its nth transaction, and kills it there.
// It returns false if the command has fewer.
func (j *job) killRebuildAt(n int32) bool {
	j.t.Helper()
	proxy := j.kafka.NewProxy()
	ends := new(atomic.Int32)
	proxy.SetRule(func(call kafkatest.Call) kmsg.Response {
		if _, isEnd := call.Request.(*kmsg.EndTxnRequest); isEnd && ends.Add(1) >= n {
			<-j.t.Context().Done()
			return nil
		}
		return call.Forward()
	})
	p := kafkatest.Launch(j.t, j.with([]string{"BROKERS=" + proxy.BrokerList()}), "rebuild", "--yes")
	j.await(func() error { return equal("whether it has come that far", ends.Load() >= n || p.Exited(), true) })
	if p.Exited() {
		must(j.t, equal("the exit code of "+p.Log(), p.Wait(), 0))
		return false
	}
	p.Signal(syscall.SIGKILL)
	p.Wait()
	return true
}

const hourMs = 3_600_000

// A ledger sends events to one open hour, and knows what they add up to under rightFilter.
type ledger struct {
	*job
	random *rand.Rand
	// ms is the time of the latest event, and stepMs that between two.
	ms, stepMs int64
	counted    []event
}

const wrongFilter, rightFilter = "FILTER=v > 2", "FILTER=v < 7"

func newLedger(t *testing.T) *ledger {
	j := newJob(t, 4, "WINDOW_SIZE=1h", "AGGREGATES=count, sum(v)", wrongFilter, quickTakeover)
	return &ledger{job: j, random: rand.New(rand.NewPCG(3, 4)), stepMs: 100}
}

func (l *ledger) sendSome() {
	events := make([]event, 60)
	for i := range events {
		l.ms += l.stepMs
		events[i] = event{partition: int32(i % 4), key: fmt.Sprint("k", l.random.IntN(40)), ms: l.ms, v: int64(l.random.IntN(10))}
		if events[i].v < 7 {
			l.counted = append(l.counted, events[i])
		}
	}
	l.sendEvents(events...)
}

// wantTheHourExact closes the hour, and wants one right result for each of its windows.
func (l *ledger) wantTheHourExact(sizeMs int64) {
	l.t.Helper()
	must(l.t, equal("whether the hour is still open", l.ms < hourMs, true))
	want := map[string][2]int64{}
	for _, e := range l.counted {
		name := fmt.Sprint(e.key, "@", (e.ms-e.ms%sizeMs)/1000)
		want[name] = [2]int64{want[name][0] + 1, want[name][1] + e.v}
	}
	for partition := range int32(4) {
		l.send(partition, 3700)
	}
	l.await(func() error { return equal("the windows", len(l.highest()), len(want)) })
	if got := l.highest(); !maps.Equal(got, want) || len(l.results()) != len(want) {
		l.t.Fatalf("%d results give %v, want %v", len(l.results()), got, want)
	}
}

// rebuildThroughKills kills the command at its first transaction, then at its second, and so on until it succeeds. It then deploys the settings.
func (l *ledger) rebuildThroughKills(settings ...string) {
	l.t.Helper()
	l.env = l.with(settings)
	kills := int32(0)
	for l.sendSome(); l.killRebuildAt(kills + 1); l.sendSome() {
		kills++
	}
	must(l.t, equal("whether hold, renewal, proof and switch were each cut off", kills >= 4, true))
	kafkatest.Launch(l.t, l.env)
	l.sendSome()
}

func (l *ledger) begin(settings ...string) {
	l.env = l.with(settings)
	kafkatest.Launch(l.t, l.env)
	l.sendSome()
	l.awaitCommitted()
}

func TestRebuildMendsAFilterThroughAKillAtEachOfItsTransactions(t *testing.T) {
	kafkatest.Heavy(t)
	l := newLedger(t)
	l.begin()
	l.rebuildThroughKills(rightFilter)
	l.wantTheHourExact(hourMs)
}

func TestRebuildShortensWindowsThroughKills(t *testing.T) {
	kafkatest.Heavy(t)
	l := newLedger(t)
	l.begin(rightFilter)
	l.stepMs = 2000
	for l.ms < hourMs/3 {
		l.sendSome()
	}
	l.rebuildThroughKills("WINDOW_SIZE=15m")
	l.wantTheHourExact(hourMs / 4)
}

func TestRebuildShedsKeysThroughKills(t *testing.T) {
	kafkatest.Heavy(t)
	l := newLedger(t)
	l.env = l.with([]string{"MAX_STATE=1MiB"})
	var unwanted []event
	for i := range 30_000 {
		unwanted = append(unwanted, event{partition: int32(i % 4), key: fmt.Sprint("unwanted-", i), v: 9})
	}
	l.sendEvents(unwanted...)
	stopped := kafkatest.Launch(t, l.env)
	l.await(func() error { return mentions(stopped.Log(), "MAX_STATE") })
	l.await(func() error { return equal("whether it has committed", len(l.committedOffsets()) > 0, true) })
	l.rebuildThroughKills(rightFilter)
	l.wantTheHourExact(hourMs)
}

func TestRebuildTakesOneShardToFourAndThenTwo(t *testing.T) {
	l := newLedger(t)
	l.begin()
	for _, settings := range [][]string{{"SHARDS=4", rightFilter}, {"SHARDS=2"}} {
		l.env = l.with(settings)
		p := kafkatest.Launch(t, l.env, "rebuild", "--yes")
		for range 5 {
			l.sendSome()
		}
		must(t, equal("the exit code", p.Wait(), 0), mentions(p.Stdout()+p.Log(), "Rebuilt"))
		l.begin()
	}
	l.wantTheHourExact(hourMs)
}

func TestRebuildChangesShardsThroughKills(t *testing.T) {
	kafkatest.Slow(t)
	l := newLedger(t)
	l.begin(rightFilter)
	l.rebuildThroughKills("SHARDS=4")
	l.awaitCommitted()
	l.rebuildThroughKills("SHARDS=2")
	l.wantTheHourExact(hourMs)
}

func TestAJobGoesOnByItselfAfterARebuildIsKilled(t *testing.T) {
	l := newLedger(t)
	l.begin(rightFilter)
	right := l.env
	l.env = l.with([]string{wrongFilter})
	must(t, equal("whether it was killed", l.killRebuildAt(2), true))
	l.env = right
	l.sendSome()
	l.wantTheHourExact(hourMs)
}

func TestAStateOfSeveralTransactionsIsReplacedWholeOrNotAtAll(t *testing.T) {
	const keys = 12_000
	j := newJob(t, 1, "WINDOW_SIZE=1h", "AGGREGATES=count, sum(v)", "FILTER=v == 1", "HAVING=count > 1")
	random := rand.New(rand.NewPCG(5, 6))
	padding := strings.Repeat("k", 1000)
	var events []event
	for i := range keys {
		events = append(events, event{key: fmt.Sprint(random.Uint64(), padding), ms: int64(i), v: 2})
	}
	// The first key is in the first transaction of the new state, or the last key is.
	first, last := events[0], events[keys-1]
	j.sendEvents(append(events, first, last, event{key: "old", ms: keys, v: 1}, event{key: "old", ms: keys, v: 1})...)
	j.runToTheEnd("caught_up")
	before := j.env

	j.env = j.with([]string{"FILTER=v == 2"})
	must(t, equal("whether it was killed after some chunks", j.killRebuildAt(3), true))
	j.env = before
	j.rebuild(false, 0, "further events: 0 changed, 0 new, 0 removed, 1 unchanged")

	j.env = j.with([]string{"FILTER=v == 2"})
	j.rebuild(true, 0, fmt.Sprint("with ", keys, " open windows"))
	j.runToTheEnd("end")
	j.wantResults("[0,3600)=2 sum 4", "[0,3600)=2 sum 4")
}
