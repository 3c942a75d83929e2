package verdict_test

import (
	"fmt"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/core/verdict"
)

// replica judges snapshots that are made by hand, a second apart.
type replica struct {
	*job
	snapshot status.Snapshot
	past     status.History
}

// newReplica has shard 0 of some, and hears of the others.
func newReplica(t *testing.T, shards int, settings ...string) *replica {
	r := &replica{job: newJob(t, 1, append(settings, fmt.Sprint("SHARDS=", shards), "KEY_FIELDS=k", "KEYS_ARE_PARTITIONED=true")...)}
	r.snapshot = status.Snapshot{AtMs: start.UnixMilli(), Role: status.Active}
	r.snapshot.Stages = []status.Stage{{Place: status.Place{Kind: status.Windows}, Role: status.Active, Holder: -1}}
	for shard := range shards {
		summary := &status.Summary{LastResultMs: 77, Verdict: status.Verdict{Level: status.OK, Cause: status.Flowing}}
		r.snapshot.Peers = append(r.snapshot.Peers, status.Peer{Place: status.Place{Kind: status.Windows, Shard: shard}, Account: status.Account{Summary: summary}})
	}
	return r
}

func (r *replica) after(seconds int) {
	for range seconds {
		r.snapshot.AtMs += 1000
		for i := range r.snapshot.Stages {
			r.snapshot.Stages[i].AtMs = r.snapshot.AtMs
		}
		r.judgement = verdict.Judge(&r.spec, r.past.Add(r.snapshot))
	}
}

func TestOtherReplicasAreUnknownWhileKafkaIsAway(t *testing.T) {
	r := newReplica(t, 2)
	r.snapshot.Trouble = "no broker answers"
	r.snapshot.Peers[1].StaleMs = 3000
	r.after(1)
	r.expect("warning leader_unreachable")
	if v := r.judgement.Job[1].Verdict; v.Level != status.Unknown || v.Headline != "Last heard of 3s ago" {
		t.Errorf("the other shard is %+v", v)
	}
}

func TestStartingIsWellOnlyUntilSomethingFails(t *testing.T) {
	r := newReplica(t, 1)
	stages := r.snapshot.Stages
	r.snapshot.Role = status.Starting
	r.snapshot.Stages = nil
	r.snapshot.Trouble = status.Connecting
	r.after(1)
	r.expect("ok no_event_yet")
	r.snapshot.Trouble = "no broker answers"
	r.after(1)
	r.expect("warning leader_unreachable")
	r.snapshot.Trouble = ""
	r.after(31)
	r.expect("warning stuck", "has not joined")
	r.snapshot.Stages = stages
	r.after(1)
	r.expect("warning leader_unreachable", "lost touch")
}

func TestAMissingTopicIsNoUnreachableLeader(t *testing.T) {
	r := newReplica(t, 1)
	r.snapshot.Trouble = status.MissingTopic("events")
	r.snapshot.Stages[0].Holder = 0
	r.snapshot.Stages[0].Partitions = []status.Partition{{Source: status.Source{Topic: "events"}, Unreached: "unknown topic"}}
	r.after(5)
	r.expect("warning stuck", "the topic events does not exist", "TIDEMARK_INPUT_TOPIC")
	r.after(10)
	r.expect("failing stuck")
}

func TestPostsThatAreRefusedAreAVerdict(t *testing.T) {
	for shards, want := range map[int]string{1: "ok no_event_yet", 2: "warning stuck"} {
		r := newReplica(t, shards)
		r.snapshot.Peers[0].StaleMs = 7000
		r.snapshot.Peers[0].Trouble = "too long"
		r.after(1)
		r.expect(want)
	}
}

func TestTheLastResultOutlastsATakeover(t *testing.T) {
	r := newReplica(t, 1)
	r.after(1)
	if ms := r.judgement.Job[0].LastResultMs; ms != 77 {
		t.Errorf("the last result was at %d", ms)
	}
}

func TestAResultThatIsTooLargeIsAWarningForAMinute(t *testing.T) {
	r := newReplica(t, 1)
	r.snapshot.Totals.Oversized = 2
	r.after(60)
	r.expect("warning invalid_records", "max.message.bytes", "2 so far", "reprocess")
	r.after(2)
	r.expect("ok no_event_yet")
}

func TestTheAdviceAtTheStateLimitFitsTheJob(t *testing.T) {
	sessions := []string{"WINDOW=session", "WINDOW_SIZE=", "WINDOW_GAP=1m", "DEDUP_BY=id"}
	for word, settings := range map[string][]string{
		"TIDEMARK_FILTER":      nil,
		"TIDEMARK_WINDOW_CUT":  sessions,
		"!TIDEMARK_WINDOW_CUT": append(sessions, "WINDOW_CUT=1h"),
	} {
		r := newReplica(t, 1, settings...)
		r.snapshot.Stages[0].OverLimit = true
		r.after(1)
		r.expect("failing state_limit", word, "tidemark rebuild")
	}
}

func TestAReplicaWithAPartOfTheKeysGivesTheWholeJobsLateShare(t *testing.T) {
	r := newReplica(t, 2)
	r.spec.KeysArePartitioned = false
	r.snapshot.Stages[0].Tallies = []status.Tally{{Source: status.Source{Topic: "events"}, Outcomes: status.Outcomes{Aggregated: 280, Late: 20}}}
	r.snapshot.Peers[1].Summary.Recent = status.Outcomes{Aggregated: 120, Late: 180}
	r.after(1)
	r.expect("warning late_events", "200 of 600 events (33%) of the whole job", "!6.7%")
}

func TestARebuildIsNoRecovery(t *testing.T) {
	r := newReplica(t, 1)
	r.snapshot.Stages[0].Role = status.Restoring
	r.snapshot.Stages[0].Trouble = status.HeldByRebuild
	r.after(90)
	r.expect("warning stuck", "rebuild", "!recover")
}
