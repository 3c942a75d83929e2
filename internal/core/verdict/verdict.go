// Package verdict says what a snapshot means. The page, the status command, the
// log, the metrics, replay and check all show its words and have none of their own.
package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

// Finding is one thing worth saying. Its level is OK if it may well be meant.
type Finding struct {
	status.Verdict
	// Subject tells findings of one cause apart, and stays while the figures change.
	Subject string
}

// String is the finding as one line.
func (f Finding) String() string { return f.Reason + "; " + f.Advice }

// Judgement is all that there is to say of a snapshot.
type Judgement struct {
	// Verdict is that of the whole job, whichever replicas have its shards.
	Verdict status.Verdict
	// Waiting is why this replica cannot work, or empty.
	Waiting string
	// Copying is why a replica that can work is not ready yet, or empty.
	Copying string
	// Findings are about this replica, the worst first. What holds the watermark is not among them.
	Findings []Finding
	// Stages follows the snapshot's.
	Stages []Stage
	// Job has every stage of the job, in the order of the snapshot's peers.
	Job []Member
	// Recent is what became of the whole job's events in about the last minute.
	Recent status.Outcomes
}

// Stage is the judgement of one of this replica's stages.
type Stage struct {
	// HeldBy may be a partition of another shard. It is nil once the input has ended.
	HeldBy *status.Hold
	// Account is for the other replicas. Its summary lacks only the replica's name.
	Account status.Account
}

// Member is a stage of the job, on this replica or another.
type Member struct {
	status.Place
	status.Summary
	Here bool
	// Silent is set if no replica speaks for it. Its summary is then the last one heard.
	Silent bool
}

// silentAfterMs is the age at which a post's stage counts as gone.
const silentAfterMs = 6000

type judge struct {
	job *spec.Spec
	*status.Snapshot
	// summaries has the figures of all stages that are heard from.
	summaries []status.Summary
	// These are what placed gives.
	placedTallies []status.Tally
	placedWhole   bool
}

// Judge puts a snapshot, which has been through a status.History, into words.
func Judge(job *spec.Spec, s status.Snapshot) Judgement {
	j := judge{job: job, Snapshot: &s}
	for i := range s.Stages {
		j.summaries = append(j.summaries, j.summarize(&s.Stages[i]))
	}
	for _, peer := range s.Peers {
		if peer.Summary != nil && peer.SilentMs <= silentAfterMs && !j.isOutOfDate(peer) && j.here(peer.Place) < 0 {
			j.summaries = append(j.summaries, *peer.Summary)
		}
	}

	if job.Routed() {
		j.placedTallies, j.placedWhole = j.placed()
	}

	all := Judgement{
		Waiting:  j.waiting(),
		Copying:  j.awaitedCopy(),
		Findings: slices.Concat(j.replica(), j.oversized(), Tables(s.Tables), j.droppedCopies()),
		Recent:   j.recent(),
		Stages:   make([]Stage, len(s.Stages)),
	}
	ofReplica := slices.Clip(all.Findings)
	for i := range s.Stages {
		stage, summary := &s.Stages[i], j.summaries[i]
		own := j.hold(stage)
		heldBy := j.follow(stage, own)
		findings := slices.Concat(j.progress(stage), j.records(stage))
		summary.Verdict = worst(slices.Concat(ofReplica, findings), j.holdVerdict(stage, heldBy))
		all.Stages[i] = Stage{heldBy, status.Account{Hold: own, Summary: &summary}}
		all.Findings = append(all.Findings, findings...)
	}
	all.Findings = ranked(all.Findings)
	all.Job = j.members(all.Stages)
	all.Verdict = worst(ofReplica, j.jobVerdict(all.Job))
	return all
}

// adviceOnSilence is for a shard that no replica speaks for.
func (j *judge) adviceOnSilence() string {
	if j.Replaced {
		return "deploy the new settings: `tidemark rebuild` has replaced those of this replica, so it will not take the shard over"
	}
	return awaitTakeover
}

// here returns the index of a stage on this replica, or -1.
func (j *judge) here(place status.Place) int {
	return slices.IndexFunc(j.Stages, func(s status.Stage) bool { return s.Place == place })
}

func (j *judge) summarize(s *status.Stage) status.Summary {
	summary := status.Summary{
		WatermarkMs: s.WatermarkMs, LastResultMs: s.LastResultMs, Lag: s.Lag(), StateBytes: s.Size.Bytes,
		FrontMs: watermark.None, LeastDelayMs: watermark.End,
		Recent: status.Sum(s.Past.Recent...).Outcomes, Total: s.Past.Total.Outcomes,
	}
	for _, peer := range j.Peers {
		if peer.Place == s.Place && peer.Summary != nil { // It may be that of the replica that had the stage before.
			summary.LastResultMs = max(summary.LastResultMs, peer.Summary.LastResultMs)
		}
	}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		if p.Internal {
			continue
		}
		summary.Partitions++
		if p.WatermarkMs != watermark.End {
			summary.FrontMs = max(summary.FrontMs, j.reachMs(s, i))
		}
		if delayMs, known := j.delayMs(s, i); known {
			summary.LeastDelayMs = min(summary.LeastDelayMs, delayMs)
		}
	}
	return summary
}

func (j *judge) members(stages []Stage) []Member {
	members := make([]Member, len(j.Peers))
	for i, peer := range j.Peers {
		m := Member{Place: peer.Place, Summary: status.Summary{WatermarkMs: watermark.None}}
		if peer.Summary != nil {
			m.Summary = *peer.Summary
		}
		switch here := j.here(peer.Place); {
		case here >= 0:
			m.Summary = *stages[here].Account.Summary
			m.Here = true
		case j.isOutOfDate(peer):
			m.Verdict = unknown(peer)
		case peer.SilentMs > silentAfterMs:
			m.Silent = true
			m.Verdict = status.Verdict{
				Level: status.Warning, Cause: status.Stuck, Headline: fmt.Sprintf("No replica reports on shard %d", peer.Shard),
				Reason: fmt.Sprintf("shard %d has not been heard from for %s", peer.Shard, span(peer.SilentMs)), Advice: j.adviceOnSilence(),
			}
		case peer.Summary == nil && peer.Hold == nil:
			m.Verdict = unknown(peer)
		case peer.Summary == nil:
			m.Verdict = j.holdVerdict(&status.Stage{Role: status.Active}, peer.Hold)
		}
		members[i] = m
	}
	return members
}

// isOutOfDate reports whether this replica cannot tell if another one's post still holds.
func (j *judge) isOutOfDate(peer status.Peer) bool {
	return peer.StaleMs > silentAfterMs || j.Trouble != "" && peer.StaleMs > briefMs
}

func unknown(peer status.Peer) status.Verdict {
	headline := "No report yet"
	if peer.Summary != nil {
		headline = "Last heard of " + span(peer.StaleMs+peer.SilentMs) + " ago"
	}
	reason := fmt.Sprintf("this replica has no news of shard %d", peer.Shard)
	return find(status.Unknown, status.NoEventYet, headline, reason, "ask the replica that has the shard").Verdict
}

// jobVerdict is that of the stage that is worst off, or else of the one whose windows are furthest behind.
func (j *judge) jobVerdict(all []Member) status.Verdict {
	members := slices.DeleteFunc(slices.Clone(all), func(m Member) bool { return m.Verdict.Level == status.Unknown })
	if len(members) == 0 || j.Role == status.Starting {
		return j.starting()
	}
	return slices.MinFunc(members, func(a, b Member) int {
		return cmp.Or(
			cmp.Compare(b.Verdict.Level.Severity(), a.Verdict.Level.Severity()),
			cmp.Compare(rank(a.Verdict.Cause), rank(b.Verdict.Cause)),
			cmp.Compare(b.Kind, a.Kind), // windows before routers
			cmp.Compare(a.WatermarkMs, b.WatermarkMs),
		)
	}).Verdict
}

// byPrecedence puts a cause before those that may follow from it.
var byPrecedence = []status.Cause{
	status.Failed, status.StateLimit, status.Throttled, status.LeaderUnreachable, status.Registry, status.Stuck,
	status.InvalidRecords, status.LateEvents, status.FieldMissing, status.AllFiltered,
}

func rank(cause status.Cause) int {
	if i := slices.Index(byPrecedence, cause); i >= 0 {
		return i
	}
	return len(byPrecedence)
}

func worseFirst(a, b Finding) int {
	return cmp.Or(cmp.Compare(b.Level.Severity(), a.Level.Severity()), cmp.Compare(rank(a.Cause), rank(b.Cause)))
}

// ranked sorts findings, and keeps one of those that several stages made.
func ranked(findings []Finding) []Finding {
	slices.SortStableFunc(findings, worseFirst)
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(findings, func(f Finding) bool {
		key := [2]string{string(f.Cause), f.Subject}
		defer func() { seen[key] = true }()
		return seen[key]
	})
}

// worst returns the worst of some findings that are not OK and of a verdict.
func worst(findings []Finding, otherwise status.Verdict) status.Verdict {
	findings = slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Level == status.OK })
	return slices.MinFunc(append(findings, Finding{Verdict: otherwise}), worseFirst).Verdict
}
