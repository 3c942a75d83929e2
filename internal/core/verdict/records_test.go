package verdict_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
)

func TestAClockThatIsSetBackMakesAThirdLate(t *testing.T) {
	j := newJob(t, 3)
	j.pass(8, j.steady(0, 0), j.steady(1, 0), j.steady(2, 0))
	j.expect("ok flowing")
	j.pass(20, j.steady(0, 0), j.steady(1, time.Minute), j.steady(2, 0))
	j.expect("warning late_events", "events/1", "behind the watermark", "clock", "TIDEMARK_ALLOWED_LATENESS", "events.late")
	j.pass(61, j.steady(0, 0), j.steady(1, 0), j.steady(2, 0))
	j.expect("ok flowing")
}

func TestEveryEventLateIsNoQuietInput(t *testing.T) {
	j := newJob(t, 1)
	j.send(0, 0)
	j.pass(30, j.steady(0, time.Hour))
	j.expect("failing late_events", "30 of 31 events", "!IDLE_ADVANCE")
	j.mentions(j.heldBy().Reason+j.heldBy().Advice, "late or invalid", "!IDLE_ADVANCE")
}

func TestPercentileAllowsItsShareOfLateEvents(t *testing.T) {
	for late, want := range map[int]string{4: "ok flowing", 12: "warning late_events"} {
		j := newJob(t, 1, "WATERMARK=percentile", "WATERMARK_PERCENTILE=90")
		j.pass(45, j.steady(0, 0))
		for range late {
			j.send(0, time.Minute)
		}
		j.pass(1, j.steady(0, 0))
		j.expect(want)
	}
}

func TestOneBadRecordIsForgotten(t *testing.T) {
	j := newJob(t, 1)
	j.write(0, "secret, and not JSON")
	j.pass(5, j.steady(0, 0))
	j.expect("warning invalid_records", "1 of 6 records", "TIDEMARK_FORMAT", "!secret")
	j.pass(56, j.steady(0, 0))
	j.expect("ok flowing")
	j.mentions(j.findings(), "!invalid")
}

func TestOnePercentOfAPartitionIsTheLimit(t *testing.T) {
	j := newJob(t, 2)
	for range 99 {
		j.send(0, 0)
		j.send(1, 0)
	}
	j.write(1, "?")
	j.pass(1)
	j.expect("ok flowing")
	j.write(1, "?")
	j.pass(1)
	j.expect("warning invalid_records", "2 of 101 records (2%) of events/1")
}

func TestAFilterThatDropsEverything(t *testing.T) {
	j := newJob(t, 1, `FILTER=type == "buy"`)
	j.pass(5, j.steady(0, 0, `"type":"BUY"`))
	j.pass(6)
	j.expect("warning all_filtered", "TIDEMARK_FILTER dropped all 5 events", "letter case")
	j.pass(20, j.steady(0, 0, `"type":"buy"`))
	j.expect("ok flowing")
	j.pass(65, j.steady(0, 0, `"type":"BUY"`))
	j.expect("warning all_filtered", "used to let through")
}

func TestAFilterForRareEventsIsWell(t *testing.T) {
	j := newJob(t, 1, "FILTER=status >= 500")
	j.pass(8, j.steady(0, 0, `"status":200`))
	j.send(0, 0, `"status":503`)
	j.pass(95, j.steady(0, 0, `"status":200`))
	j.never("warning", "failing")
}

func TestEventsThatMissSomeOfTheirWindows(t *testing.T) {
	j := newJob(t, 1, "WINDOW=sliding", "WINDOW_SIZE=1m", "WINDOW_SLIDE=10s")
	j.pass(10, j.steady(0, 0), j.steady(0, 40*time.Second))
	j.expect("warning late_events", "10 of 20 events", "some of their windows", "reprocess")
}

func TestWhatMayBeMeantStaysOnShow(t *testing.T) {
	j := newJob(t, 1, "DEDUP_BY=status")
	j.pass(80, j.steady(0, -5*time.Minute, `"status":"paid"`))
	j.never("warning", "failing")
	j.mentions(j.findings(), "TIDEMARK_DEDUP_BY has dropped 79 of 80 events", "ahead of their Kafka timestamp")
}

func TestTombstonesAreNoQuietInput(t *testing.T) {
	j := newJob(t, 1)
	j.pass(15, func() {
		j.write(0, "")
		log := j.partitions[0].log
		log[len(log)-1].Value = nil
	})
	j.expect("ok all_quiet", "have no value", "!IDLE_ADVANCE")
}

func TestLiveEventsWhoseTimeGetsNowhere(t *testing.T) {
	j := newJob(t, 1)
	j.pass(40, func() { j.write(0, `{"ts":1700000000}`) })
	j.expect("warning old_timestamps", "TIDEMARK_TIME_FIELD")

	j = newJob(t, 1, "TIME_FORMAT=unix_ms")
	j.pass(40, func() { j.write(0, fmt.Sprintf(`{"ts":%d}`, j.now().WallMs/1000)) })
	j.expect("warning old_timestamps", "TIDEMARK_TIME_FORMAT")

	j = newJob(t, 1, "WINDOW_SIZE=1d")
	j.pass(40, func() { j.write(0, `{"ts":"2026-03-14"}`) })
	j.never("warning")
}

func TestRoutedShardsJudgeAPartitionAsAWhole(t *testing.T) {
	job := newJob(t, 1).spec
	job.Shards = 2
	snapshot := status.Snapshot{AtMs: start.UnixMilli(), Role: status.Active}
	for shard, outcomes := range []status.Outcomes{{Aggregated: 1200}, {Aggregated: 28, Late: 2}} {
		place := status.Place{Kind: status.Windows, Shard: shard}
		tally := status.Tally{Source: status.Source{Topic: "events"}, Outcomes: outcomes}
		snapshot.Stages = append(snapshot.Stages, status.Stage{Place: place, Role: status.Active, AtMs: snapshot.AtMs, Holder: -1, Tallies: []status.Tally{tally}})
	}
	if findings := verdict.Judge(&job, new(status.History).Add(snapshot)).Findings; len(findings) > 0 {
		t.Errorf("2 late events of 1,230 give %v", findings)
	}
	snapshot.Stages = snapshot.Stages[1:]
	if findings := verdict.Judge(&job, new(status.History).Add(snapshot)).Findings; !strings.Contains(fmt.Sprint(findings), "that reached this replica") {
		t.Errorf("a part is shown as the whole: %v", findings)
	}
}

func TestLatenessIsNotAdvisedWhereItIsRefused(t *testing.T) {
	for _, setting := range []string{"TOP=3 by count", "PUBLISH_WATERMARKS=true"} {
		j := newJob(t, 1, "KEY_FIELDS=k", setting)
		j.pass(10, j.steady(0, 0, `"k":1`), j.steady(0, time.Minute, `"k":1`))
		j.expect("warning late_events", "MAX_OUT_OF_ORDERNESS", "!ALLOWED_LATENESS")
	}
}
