package verdict_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/lookup"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

func TestAHealthyJobFromStartToSilence(t *testing.T) {
	j := newJob(t, 3)
	j.pass(2, j.steady(0, 0), j.steady(1, 0))
	j.expect("ok no_event_yet", "events/2", "IDLE_TIMEOUT")
	j.pass(30, j.steady(0, 0), j.steady(1, time.Second))
	j.expect("ok flowing", "events/1")
	j.pass(90)
	j.expect("ok all_quiet", "the window [2026-03-14T09:00:20.000Z", "IDLE_ADVANCE")
	j.never("warning", "failing", "old_timestamps")
}

func TestReplayedHistoryIsWell(t *testing.T) {
	j := newJob(t, 2)
	j.pass(20, j.steady(0, 24*time.Hour), j.steady(1, 24*time.Hour))
	j.expect("ok old_timestamps", "24h0m0s behind the wall clock", "history")
	j.never("warning", "failing")
}

func TestAnEmptyPartitionThatHoldsForEver(t *testing.T) {
	j := newJob(t, 2, "IDLE_TIMEOUT=off")
	j.pass(15, j.steady(0, 0))
	j.expect("warning no_event_yet", "events/1", "set TIDEMARK_IDLE_TIMEOUT")
}

func TestASlowProducerIsMeasuredPastThePause(t *testing.T) {
	for _, history := range []time.Duration{0, 24 * time.Hour} {
		j := newJob(t, 2, "MAX_DRIFT=12s")
		j.pass(45, j.steady(0, history), j.steady(1, history+40*time.Second))
		if state := j.shown.Partitions[0].State; state != "paused" {
			t.Errorf("the leader is %s", state)
		}
		j.expect("warning old_timestamps", "events/1", "MAX_HOLD")
		if ms := j.heldBy().BehindMs; ms < 39_000 || ms > 42_000 {
			t.Errorf("it is %d ms behind, want 40 s", ms)
		}
	}
}

func TestAPartitionThatMerelyStopped(t *testing.T) {
	j := newJob(t, 2, "IDLE_TIMEOUT=40s")
	j.pass(10, j.steady(0, 0), j.steady(1, 0))
	j.pass(25, j.steady(0, 0))
	j.expect("ok no_event_yet", "events/1", "has given no event for 26s", "!clock")
	j.pass(20, j.steady(0, 0))
	j.never("old_timestamps", "warning")
}

func TestKafkaGoesAndReturns(t *testing.T) {
	j := newJob(t, 2)
	producers := []func(){j.steady(0, 0), j.steady(1, 0)}
	j.pass(8, producers...)
	before := j.shown.WatermarkMs
	for _, p := range j.partitions {
		p.trouble = "no broker answers"
	}
	j.pass(3, producers...)
	j.expect("warning leader_unreachable", "no broker answers")
	j.trouble = "no broker answers"
	j.pass(27, producers...)
	j.expect("failing leader_unreachable")
	if got := j.judgement.Job[0].WatermarkMs; got < before {
		t.Errorf("the watermark went from %d to %d", before, got)
	}

	j.trouble = ""
	j.partitions[0].trouble = ""
	j.partitions[1].trouble = ""
	j.partitions[1].pace = 2
	j.pass(10, producers...)
	j.expect("ok flowing")
	j.never("old_timestamps", "stuck")
}

func TestReadableInputThatIsNotCommitted(t *testing.T) {
	j := newJob(t, 1)
	j.pass(3, j.steady(0, 0))
	j.partitions[0].pace = -1
	j.pass(15, j.steady(0, 0))
	j.expect("warning stuck", "events/0 has records that can be read", "!CPU")
	j.pass(50, j.steady(0, 0))
	j.expect("failing stuck")
	j.partitions[0].pace = 0
	j.pass(2, j.steady(0, 0))
	j.expect("ok flowing")
}

func TestAWriteThatHangs(t *testing.T) {
	j := newJob(t, 1)
	j.pass(3, j.steady(0, 0))
	j.frozen = true
	j.pass(15, j.steady(0, 0))
	j.expect("warning stuck", "Kafka has not taken a write for 15s")
	j.throttled = true
	j.pass(1)
	j.expect("warning throttled", "quota", "!network")
}

func TestALongCommitIntervalIsNotStuck(t *testing.T) {
	j := newJob(t, 1, "COMMIT_INTERVAL=40s", "WINDOW_SIZE=1h")
	j.pass(90, j.steady(0, 0))
	j.never("warning", "failing")
}

func TestAQuotaMattersWhileWorkWaits(t *testing.T) {
	j := newJob(t, 1)
	j.throttled = true
	j.pass(3, j.steady(0, 0))
	j.expect("ok flowing")
	j.partitions[0].pace = 1
	for range 60 {
		j.send(0, 0)
	}
	j.pass(5)
	j.expect("warning throttled", "throttled", "consumer_byte_rate", "!CPU")
}

func TestMoreCPUIsAdvisedOnlyToABusyJob(t *testing.T) {
	for busy, word := range map[bool]string{true: "more CPU", false: "!CPU"} {
		j := newJob(t, 1)
		j.busy, j.partitions[0].pace = busy, 1
		j.pass(40, func() {
			for range 8 {
				j.send(0, 0)
			}
		})
		j.expect("warning backlog", "the lag grew", word)
		j.pass(20)
		j.expect("ok backlog", "!CPU")
	}
}

func TestAnOpenTransaction(t *testing.T) {
	j := newJob(t, 1)
	j.pass(2, j.steady(0, 0))
	j.partitions[0].hiddenFrom = 2
	j.pass(4, j.steady(0, 0))
	j.expect("ok open_transaction", "offset 2")
	j.pass(20)
	j.expect("warning open_transaction")
	j.never("stuck")
}

func TestARecordThatWaits(t *testing.T) {
	for want, why := range map[string]error{"warning registry": errRegistry, "warning backlog": &lookup.NotLoaded{Table: "ads"}} {
		j := newJob(t, 1)
		j.partitions[0].blocked = why
		j.pass(20, j.steady(0, 0))
		j.expect(want, why.Error(), "offset 0")
		j.partitions[0].blocked = nil
		j.pass(2, j.steady(0, 0))
		j.expect("ok flowing")
	}
}

func TestALookupTableInTrouble(t *testing.T) {
	j := newJob(t, 1)
	table := status.Table{Name: "ad", Source: "ads", Trouble: "the topic ads does not exist"}
	j.tables = []status.Table{table}
	j.partitions[0].blocked = &lookup.NotLoaded{Table: table.Name, Trouble: table.Trouble}
	j.pass(1)
	j.expect("warning stuck", table.Trouble, "TIDEMARK_LOOKUP")
	j.pass(62, j.steady(0, 0))
	j.expect("failing stuck", table.Trouble)

	j.tables[0].Loaded = true
	j.partitions[0].blocked = nil
	j.pass(2, j.steady(0, 0))
	j.expect("warning field_missing", "keeps the rows that it had")
	j.tables[0].Trouble = ""
	j.tables[0].Unreadable = 4
	j.tables[0].LastUnreadable = "it is not JSON"
	j.pass(1, j.steady(0, 0))
	j.expect("warning field_missing", "has 0 rows", "it is not JSON")
	j.tables[0].Rows = 100
	j.pass(1, j.steady(0, 0))
	j.expect("ok flowing")
}

func TestTheStateAtItsLimit(t *testing.T) {
	j := newJob(t, 1, "KEY_FIELDS=k", "MAX_STATE=1MiB", "WINDOW_SIZE=1h")
	for i := range 99 {
		j.send(0, 0, fmt.Sprintf(`"k":"%d%s"`, i, strings.Repeat("k", 15_000)))
	}
	j.pass(30, j.steady(0, 0, `"k":1`))
	j.expect("failing state_limit", "TIDEMARK_MAX_STATE")
	j.never("stuck")
}

func TestTheStateNearItsLimitWithAQuietHolder(t *testing.T) {
	j := newJob(t, 2, "KEY_FIELDS=k", "MAX_STATE=4MiB", "WINDOW_SIZE=1h", "IDLE_TIMEOUT=5m")
	j.send(1, time.Second, `"k":1`)
	key := 0
	j.pass(60, func() {
		for range 8 {
			key++
			j.send(0, 0, fmt.Sprintf(`"k":"%d%s"`, key, strings.Repeat("k", 15_000)))
		}
	})
	j.expect("warning state_limit", "near its limit", "TIDEMARK_MAX_STATE")
	j.never("stuck")
}

func TestAProducerThatStatesNoWatermark(t *testing.T) {
	j := newJob(t, 1, "WATERMARK=punctuated", "WATERMARK_FIELD=mark", "IDLE_TIMEOUT=off")
	j.pass(35, j.steady(0, 0))
	j.expect("warning upstream_writer", "TIDEMARK_WATERMARK_FIELD")
}

func TestAFailedJob(t *testing.T) {
	j := newJob(t, 1)
	j.pass(2, j.steady(0, 0))
	j.failure = "the state is damaged"
	j.trouble = "no broker answers"
	j.frozen = true
	j.pass(70)
	j.expect("failing failed", "the state is damaged", "restart")
}
