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
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func reprocessArgs(from, to float64, more ...string) []string {
	return append([]string{"reprocess", "--from", at(from).Format(time.RFC3339), "--to", at(to).Format(time.RFC3339)}, more...)
}

// reprocess runs the command to its end, and checks its exit code and what it says.
func (j *job) reprocess(args []string, exit int, words ...string) {
	j.t.Helper()
	p := kafkatest.Run(j.t, j.env, args...)
	must(j.t, equal("the exit code", p.Wait(), exit), mentions(p.Stdout()+p.Log(), words...))
}

func (j *job) runToTheEnd(stop string) {
	j.t.Helper()
	must(j.t, equal("the exit code", kafkatest.Run(j.t, j.with([]string{"STOP_AT=" + stop})).Wait(), 0))
}

// highest returns the count and sum in the highest revision of each window that has events.
func (j *job) highest() map[string][2]int64 {
	j.t.Helper()
	totals := map[string][2]int64{}
	revisions := map[string]int{}
	for _, r := range j.results() {
		name := fmt.Sprint(r.Key, "@", secondOf(r.Start))
		if last, ok := revisions[name]; ok && r.Revision != last+1 {
			j.t.Fatalf("%s has revision %d after %d", name, r.Revision, last)
		}
		revisions[name] = r.Revision
		delete(totals, name)
		if r.Count > 0 {
			totals[name] = [2]int64{r.Count, *r.Sum}
		}
	}
	return totals
}

func TestReprocessBesideARunningJobSurvivesAKill(t *testing.T) {
	j := newJob(t, 3, "AGGREGATES=count, sum(v)", "FILTER=v > 2", "SHARDS=2")
	random := rand.New(rand.NewPCG(1, 2))
	want := map[string][2]int64{}
	send := func(n int, ms func(i int) int64) {
		events := make([]event, n)
		for i := range events {
			e := event{partition: int32(i % 3), key: fmt.Sprint("k", random.IntN(300)), ms: ms(i), v: int64(random.IntN(10))}
			events[i] = e
			if e.v < 7 {
				name := fmt.Sprint(e.key, "@", e.ms/60_000*60)
				want[name] = [2]int64{want[name][0] + 1, want[name][1] + e.v}
			}
		}
		j.sendEvents(events...)
	}
	send(3000, func(i int) int64 { return int64(i) * 200 })
	for partition := range int32(3) {
		j.send(partition, 700)
	}
	j.runToTheEnd("caught_up")
	live := kafkatest.Launch(t, j.env)
	send(300, func(int) int64 { return random.Int64N(600_000) })
	j.awaitCommitted()
	written := len(j.results())

	j.env = j.with([]string{"FILTER=v < 7", "MAX_STATE=64KiB"})
	j.reprocess(reprocessArgs(0, 600), 0, `"firing":"late"`, "Nothing was written")
	must(t, equal("the results after a dry run", len(j.results()), written))

	// The second transaction is left open, with its records written.
	doomed := j.with(nil)
	commits := new(atomic.Int32)
	proxy := j.kafka.NewProxy()
	doomed["BROKERS"] = proxy.BrokerList()
	proxy.SetRule(func(call kafkatest.Call) kmsg.Response {
		if _, ends := call.Request.(*kmsg.EndTxnRequest); ends && commits.Add(1) > 1 {
			<-t.Context().Done()
			return nil
		}
		return call.Forward()
	})
	p := kafkatest.Launch(t, doomed, reprocessArgs(0, 600, "--yes")...)
	j.await(func() error { return equal("whether it is committing again", commits.Load() > 1, true) })
	p.Signal(syscall.SIGKILL)
	p.Wait()

	j.reprocess(reprocessArgs(0, 600, "--yes"), 0, "Wrote")
	if got := j.highest(); !maps.Equal(got, want) {
		t.Fatalf("the highest revisions of %d windows are not the totals of the log's %d", len(got), len(want))
	}
	ends := j.kafka.EndOffsets(j.resultsTopic())
	j.reprocess(reprocessArgs(0, 600, "--yes"), 0, "nothing to write")
	must(t, equal("the ends after a second run", fmt.Sprint(j.kafka.EndOffsets(j.resultsTopic())), fmt.Sprint(ends)))

	groups, err := j.kafka.Admin.ListGroups(t.Context())
	for name := range groups {
		must(t, err, equal("whether a group was left", strings.HasPrefix(name, j.appID()+".reprocess"), false))
	}
	written = len(j.results())
	for partition := range int32(3) {
		j.sendEvents(event{partition: partition, key: "a", ms: 725_000, v: 5}, event{partition: partition, key: "a", ms: 900_000, v: 5})
	}
	j.await(func() error { return atLeast("results", j.results(), written+1) })
	must(t, equal("whether the job has ended", live.Exited(), false))
}

func TestReprocessRefusesWhatIsOpenOrGone(t *testing.T) {
	j := newJob(t, 2)
	j.reprocess(reprocessArgs(0, 60, "--yes"), 1, "closed no window")
	j.send(0, 10, 20, 70, 71, 72, 73, 74, 130, 190, 300)
	j.send(1, 15)
	j.runToTheEnd("caught_up")
	j.runToTheEnd("caught_up") // in which partition 1 is idle
	j.send(0, 135)
	j.reprocess(reprocessArgs(0, 300, "--yes"), 1, "closed windows only up to")

	j.kafka.DeleteRecords(j.input, 0, 1)
	j.kafka.DeleteRecords(j.input, 1, 1)
	j.reprocess(reprocessArgs(0, 240, "--yes"), 1, "retention", "partition 0")
	j.reprocess(reprocessArgs(120, 240, "--yes"), 0, "1 changed, 0 new, 0 removed, 1 unchanged")
	j.wantResults("[0,60)=3", "[60,120)=5", "[120,180)=1", "[180,240)=1", "[120,180)=2 late#1")

	for partition, end := range j.kafka.EndOffsets(j.resultsTopic()) {
		j.kafka.DeleteRecords(j.resultsTopic(), int32(partition), end)
	}
	j.reprocess(reprocessArgs(120, 180, "--yes"), 0, "Retention has removed results")
	j.reprocess(reprocessArgs(120, 180, "--yes"), 0, "nothing to write")
	if got := j.results(); len(got) != 1 || got[0].Count != 2 || got[0].Revision <= 1 {
		t.Errorf("after the results expired, it wrote %v", got)
	}
}

// The command skips what was written long before the range, and must miss nothing by it.
func TestReprocessFindsEventsWhateverTheirKafkaTimestamps(t *testing.T) {
	j := newJob(t, 1)
	var records []*kgo.Record
	for _, times := range [][2]float64{{-5000, -5000}, {-4000, -4000}, {10, -500}, {-3000, -3000}, {20, 20}, {400, 400}, {30, 2000}} {
		r := j.recordAt(0, times[0])
		r.Timestamp = at(times[1])
		records = append(records, r)
	}
	j.kafka.Produce(records...)
	j.runToTheEnd("end")
	j.reprocess(reprocessArgs(0, 60, "--yes"), 0, "out of 5 records")
	results := j.results()
	must(t, equal("the correction", results[len(results)-1].String(), "[0,60)=3 late#1"))
}

func TestReprocessNeedsEveryWindowOfACompactedTopic(t *testing.T) {
	j := newJob(t, 1, "RESULT_KEY=window", "ALLOWED_LATENESS=1m")
	j.kafka.CreateTopic(j.resultsTopic(), 1, eagerCompaction...)
	j.send(0, 10, 70, 11, 12, 300, 13)
	j.runToTheEnd("end")
	j.compact()
	j.reprocess(reprocessArgs(0, 120, "--yes"), 0, "1 changed, 0 new")
	results := j.results()
	must(t, equal("the correction", results[len(results)-1].String(), "[0,60)=4 late#3"))

	j.env["RESULT_KEY"] = "group"
	j.reprocess(reprocessArgs(0, 120, "--yes"), 1, "is compacted", "RESULT_KEY=window")
}

// The job will write its open session with the events that it has taken, so a part of it would count twice.
func TestReprocessLeavesWhatAnOpenSessionHolds(t *testing.T) {
	j := newJob(t, 1, "WINDOW=session", "WINDOW_GAP=30s", "AGGREGATES=count, sum(v)")
	j.sendEvents(event{key: "a", v: 1}, event{key: "b", v: 1}, event{key: "b"})
	for ms := int64(20_000); ms <= 200_000; ms += 20_000 {
		j.sendEvents(event{key: "a", ms: ms})
	}
	j.runToTheEnd("caught_up")
	j.env["FILTER"] = "v > 0"
	j.reprocess(reprocessArgs(0, 120, "--yes"), 0, "1 correction is held back")
	j.wantResults("[0,30)=2 sum 1", "[0,30)=1 sum 1 late#1")

	j.runToTheEnd("end")
	j.reprocess(reprocessArgs(0, 300, "--yes"), 0, "1 new, 1 removed")
	j.wantResults("[0,30)=2 sum 1", "[0,30)=1 sum 1 late#1", "[0,230)=11 sum 1", "[0,30)=1 sum 1 late#0", "[0,230)=0 late#1")
}

func TestReprocessLooksUpTodaysTable(t *testing.T) {
	j := newJob(t, 1)
	table := j.kafka.Topic("regions", 1, "cleanup.policy=compact")
	setRegion := func(region string) {
		j.kafka.Produce(&kgo.Record{Topic: table, Key: []byte("1"), Value: fmt.Appendf(nil, `{"region":%q}`, region)})
	}
	j.env = j.with([]string{"LOOKUP=" + table + " on v as shop", "KEY_FIELDS=shop.region", "AGGREGATES=count, sum(v)"})
	setRegion("north")
	j.send(0, 10, 20)
	j.runToTheEnd("end")
	setRegion("south")
	j.reprocess(reprocessArgs(0, 60, "--yes"), 0, "1 new, 1 removed")
	must(t, equal("the highest revisions", fmt.Sprint(j.highest()), "map[south@0:[2 2]]"))
}

// Producers set timestamps, so a late record that retention has left first says nothing of those before it.
func TestReprocessTrustsNoLateRecordAtTheStartOfTheLog(t *testing.T) {
	j := newJob(t, 1)
	var records []*kgo.Record
	for _, second := range []float64{10, 70, 130, 190, -9, -8, -7, -6, -5, -4, 191, 192, 193, 194, 195, 250, 400} {
		r := j.recordAt(0, second)
		r.Timestamp = at(second)
		records = append(records, r)
	}
	j.kafka.Produce(records...)
	j.runToTheEnd("caught_up")
	j.kafka.DeleteRecords(j.input, 0, 4)
	j.reprocess(reprocessArgs(60, 300, "--yes"), 1, "retention", "use --from "+at(200).Format("2006-01-02T15:04:05"))
	j.reprocess(reprocessArgs(240, 300, "--yes"), 0, "1 unchanged")
	j.wantResults("[0,60)=1", "[60,120)=1", "[120,180)=1", "[180,240)=6", "[240,300)=1")

	// Nor is a policy that may not be read taken for one that keeps every record.
	for _, topic := range []string{j.input, j.resultsTopic()} {
		proxy := j.kafka.NewProxy()
		proxy.SetRule(func(call kafkatest.Call) kmsg.Response {
			response := call.Forward()
			if configs, ok := response.(*kmsg.DescribeConfigsResponse); ok && configs.Resources[0].ResourceName == topic {
				configs.Resources[0].ErrorCode, configs.Resources[0].Configs = kerr.TopicAuthorizationFailed.Code, nil
			}
			return response
		})
		j.env["BROKERS"] = proxy.BrokerList()
		j.reprocess(reprocessArgs(240, 300, "--yes"), 1, topic, "DescribeConfigs")
	}
}
