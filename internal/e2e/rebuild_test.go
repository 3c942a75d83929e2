//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// rebuild runs the command to its end, checks its exit code and what it says, and returns its output.
func (j *job) rebuild(yes bool, exit int, words ...string) string {
	j.t.Helper()
	args := []string{"rebuild"}
	if yes {
		args = append(args, "--yes")
	}
	p := kafkatest.Run(j.t, j.env, args...)
	if code := p.Wait(); code != exit {
		j.t.Fatalf("rebuild exited %d, want %d:\n%s%s", code, exit, p.Stdout(), p.Log())
	}
	must(j.t, mentions(p.Stdout()+p.Log(), words...))
	return p.Stdout()
}

func TestRebuildTakesALateEventAndANewAggregateIntoAnOpenWindow(t *testing.T) {
	j := newJob(t, 1, "WINDOW_SIZE=1m,1h", "AGGREGATES=count")
	j.sendEvents(event{key: "a", ms: 10_000, v: 1}, event{key: "a", ms: 200_000, v: 2}, event{key: "a", ms: 20_000, v: 4})
	j.runToTheEnd("caught_up")
	j.wantResults("[0,60)=1")
	j.wantLate(20)

	j.env = j.with([]string{"AGGREGATES=count, sum(v)"})
	j.rebuild(false, 0, "TIDEMARK_AGGREGATES changes", "passed: 1 changed", "further events: 2 changed", `"count":3,"sum_v":7`, "Nothing was written")
	j.wantResults("[0,60)=1")
	j.rebuild(true, 0, "wrote 1 result.")
	j.rebuild(true, 0, "The settings are the job's own", "wrote 0 results")
	j.runToTheEnd("end")
	j.wantResults("[0,60)=1", "[0,60)=2 sum 5 late#1", "[180,240)=1 sum 2", "[0,3600)=3 sum 7")
	j.wantLate(20)
}

func TestRebuildWritesTheShorterWindowsThatTheWatermarkHasPassed(t *testing.T) {
	j := newJob(t, 1, "WINDOW_SIZE=1h")
	j.send(0, 60, 1000, 1100, 2400)
	old := j.start()
	j.awaitCommitted()

	j.env = j.with([]string{"WINDOW_SIZE=15m"})
	j.rebuild(true, 0, "TIDEMARK_WINDOW_SIZE changes from 1h to 15m", "stand by")
	j.wantResults("[0,900)=1", "[900,1800)=2")
	j.send(0, 2500, 3700)
	old.awaitLog("has replaced the settings of this replica")
	old.awaitVerdict("warning", "stuck", "deploy the new settings")
	kafkatest.Launch(t, j.env)
	j.awaitResults("[0,900)=1", "[900,1800)=2", "[1800,2700)=2")
	must(t, equal("whether the old replica has exited", old.Exited(), false))
}

func TestRebuildMendsAJobThatNeverReadATime(t *testing.T) {
	j := newJob(t, 1, "TIME_FIELD=tz")
	j.send(0, 10, 20, 70, 130)
	kafkatest.Run(t, j.with([]string{"STOP_AT=caught_up"})).Wait()
	j.env = j.with([]string{"TIME_FIELD=ts"})
	j.rebuild(true, 0)
	j.wantResults("[0,60)=2", "[60,120)=1")
	j.runToTheEnd("end")
	j.wantResults("[0,60)=2", "[60,120)=1", "[120,180)=1")
	must(t, equal("the invalid records", len(j.read(j.invalidTopic())), 4))
}

func TestRebuildShedsTheKeysThatStoppedAJob(t *testing.T) {
	j := newJob(t, 1, "WINDOW_SIZE=1h", "MAX_STATE=1MiB", "AGGREGATES=count, sum(v)")
	events := []event{{key: "a", ms: 1000, v: 1}}
	for i := range 60_000 {
		events = append(events, event{key: fmt.Sprint("unwanted-", i), ms: 2000})
	}
	j.sendEvents(append(events, event{key: "a", ms: 3000, v: 2}, event{key: "a", ms: 3700_000, v: 1})...)
	stopped := kafkatest.Launch(t, j.env)
	j.await(func() error { return mentions(stopped.Log(), "MAX_STATE") })
	j.await(func() error { return equal("whether it has committed", j.committedOffsets()[0] > 0, true) })

	j.env = j.with([]string{"FILTER=v > 0"})
	j.rebuild(true, 0)
	kafkatest.Launch(t, j.env)
	j.awaitResults("[0,3600)=2 sum 3")
}

func TestRebuildRefusesWhatItCannotProve(t *testing.T) {
	j := newJob(t, 1, "WINDOW_SIZE=1h", "PUBLISH_WATERMARKS=true")
	j.send(0, 10, 200, 20, 210, 220)
	j.rebuild(true, 1, "nothing to rebuild")
	j.runToTheEnd("caught_up")
	j.env = j.with([]string{"WINDOW_SIZE=1m"})
	j.rebuild(true, 1, "published the watermark", "The job is as it was")

	j.kafka.DeleteRecords(j.input, 0, 1)
	j.rebuild(true, 1, "docs/scaling.md")
	j.env = j.with([]string{"APP_ID=" + j.appID(), "INPUT_TOPIC=" + j.kafka.Topic("other", 1)})
	j.rebuild(true, 1, "cannot change the input topics")
}

func TestRebuildRemembersIDs(t *testing.T) {
	j := newJob(t, 1, "WINDOW_SIZE=1h")
	copyOf := event{key: "a", ms: 10_000, more: `,"id":7`}
	j.sendEvents(copyOf, copyOf, event{key: "a", ms: 20_000, more: `,"id":8`})
	j.runToTheEnd("caught_up")
	j.env = j.with([]string{"DEDUP_BY=id"})
	j.rebuild(true, 0)
	j.sendEvents(copyOf)
	j.runToTheEnd("end")
	j.wantResults("[0,3600)=2")
}

func TestSeriesAreExactAfterRebuildAndReprocess(t *testing.T) {
	j := newJob(t, shardedPartitions, slices.Concat(counterAndGauge, []string{"WINDOW_SIZE=1m"})...)
	c := &counters{stream: layouts[0].stream(1), topic: j.input}
	j.kafka.Produce(c.between(0, 48)...)
	j.runToTheEnd("caught_up")

	j.env = j.with([]string{"WINDOW_SIZE=10s", "SHARDS=2"})
	j.rebuild(true, 0)
	j.kafka.Produce(c.between(48, 112)...)
	j.runToTheEnd("end")
	j.reprocess(reprocessArgs(50, 100, "--yes"), 0, "0 changed, 0 new, 0 removed", "nothing to write")
	j.wantGrowthAndArea(c.expected(10_000))
}

func TestASecondRebuildStillKeepsTheOldSettingsOut(t *testing.T) {
	j := newJob(t, 1, "WINDOW_SIZE=1h", "FILTER=v > 2")
	j.sendEvents(event{key: "a", ms: 1000, v: 1})
	j.runToTheEnd("caught_up")
	old := j.env

	j.env = j.with([]string{"FILTER=v < 7"})
	j.rebuild(true, 0)
	j.rebuild(true, 0, "The settings are the job's own")
	replica := kafkatest.Launch(t, old)
	j.await(func() error {
		if strings.Contains(replica.Log(), "state restored") {
			t.Fatal("a replica with the replaced filter has taken the job")
		}
		return mentions(replica.Log(), "has replaced the settings of this replica")
	})
}

func TestRebuildRefusesOffsetsThatWereMovedByHand(t *testing.T) {
	j := newJob(t, 1, "WINDOW_SIZE=1h")
	j.send(0, 10)
	j.runToTheEnd("caught_up")
	j.send(0, 20, 30)
	var moved kadm.Offsets
	moved.AddOffset(j.input, 0, 3, -1)
	must(t, kadm.NewClient(j.kafka.NewClient()).CommitAllOffsets(t.Context(), j.appID(), moved))

	// Otherwise the last two events would be in the new state, and be read once more.
	j.rebuild(true, 1, "move it back", "The job is as it was")
}
