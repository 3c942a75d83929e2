package verdict

import (
	"cmp"
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/tidemark-stream/tidemark/windows"
)

const (
	// What has lasted briefMs is no longer a passing moment, and after
	// patienceMs it is a fault. A warning that has lasted longMs is a failure.
	briefMs    = 2000
	patienceMs = 10_000
	longMs     = status.RecentMs
)

// age is how long ago a condition began, or 0 if it does not hold.
func (j *judge) age(sinceMs int64) int64 {
	if sinceMs == 0 {
		return 0
	}
	return j.AtMs - sinceMs
}

func (j *judge) waiting() string {
	if j.Failure != "" {
		return "failed: " + j.Failure
	}
	waiting := j.Trouble
	for i := range j.Stages {
		s := &j.Stages[i]
		waiting = cmp.Or(waiting, s.Trouble)
		if s.Stale(j.AtMs) {
			waiting = cmp.Or(waiting, j.unwritten(s))
		}
		for k := range s.Partitions {
			waiting = cmp.Or(waiting, s.Partitions[k].Blocked)
		}
	}
	return waiting
}

func (j *judge) unwritten(s *status.Stage) string {
	return "Kafka has not taken a write for " + span(j.age(s.AtMs))
}

// throttled outlasts a wait, as the next request must be made before it can be throttled too.
func (j *judge) throttled() bool {
	return j.ThrottledUntilMs != 0 && j.AtMs-j.ThrottledUntilMs < patienceMs
}

func (j *judge) quota(effect string) Finding {
	return find(status.Warning, status.Throttled, "A quota slows the job", "the job is throttled by a quota on the brokers, so "+effect,
		"raise producer_byte_rate, consumer_byte_rate or request_percentage for this client or user; nothing is lost meanwhile")
}

// progress finds what keeps a stage from committing its input.
func (j *judge) progress(s *status.Stage) (findings []Finding) {
	if s.Role == status.Standby {
		return nil
	}
	if s.Trouble == status.HeldByRebuild {
		return []Finding{find(status.Warning, status.Stuck, "A rebuild is replacing the state", s.Trouble, "wait for the command to end; nothing is lost meanwhile")}
	}
	var waitedMs int64 // by the partition that has waited longest
	var waiter status.Source
	var unreached, blocked, behind bool
	for i := range s.Partitions {
		p := &s.Partitions[i]
		past := s.Past.Partitions[i]
		if ms := j.age(past.WaitingSinceMs); ms > waitedMs {
			waitedMs, waiter = ms, p.Source
		}
		behind = behind || p.Stalled && past.HinderedSinceMs == 0 && p.State != status.PartitionPaused
		switch hinderedMs := j.age(past.HinderedSinceMs); {
		case hinderedMs < briefMs || s.Role != status.Active:
		case p.Unreached != "" && !unreached && !j.throttled() && !j.lacksTopic():
			unreached = true
			findings = append(findings, find(levelIf(hinderedMs < patienceMs, status.Warning, status.Failing), status.LeaderUnreachable,
				"The leader of "+name(p.Source)+" cannot be reached", fmt.Sprintf("the leader of %s is unreachable: %s", name(p.Source), p.Unreached), checkBrokers))
		case p.Blocked != "" && !blocked:
			blocked = true
			findings = append(findings, j.blockage(p, hinderedMs))
		}
	}

	// A commit interval may pass with no commit, and a busy stage takes its partitions in turns.
	allowedMs := patienceMs + j.job.CommitInterval.Milliseconds()
	stillMs := max(min(waitedMs, j.age(s.Past.AdvancedAtMs)), j.age(s.Past.RecoveringSinceMs))
	reason := fmt.Sprintf("%s has records that can be read, and nothing has been committed for %s", name(waiter), span(stillMs))
	switch {
	case s.Trouble != "" || s.Past.RecoveringSinceMs != 0:
		reason = fmt.Sprintf("nothing has been committed for %s, in which shard %d had to recover: %s", span(stillMs), s.Shard, cmp.Or(s.Trouble, "the log says why"))
	case s.Stale(j.AtMs):
		stillMs = max(stillMs, j.age(s.AtMs))
		reason = j.unwritten(s)
	case s.IsHeld() && stillMs <= allowedMs && j.age(s.Past.Partitions[s.Holder].WaitingSinceMs) > longMs+allowedMs:
		stillMs = j.age(s.Past.Partitions[s.Holder].WaitingSinceMs)
		reason = fmt.Sprintf("%s holds the watermark and has records that can be read, yet none has been committed for %s", name(s.Partitions[s.Holder].Source), span(stillMs))
	}

	delayed := behind || s.Stale(j.AtMs) || s.Role != status.Active || stillMs > briefMs+j.job.CommitInterval.Milliseconds()
	switch {
	case s.OverLimit:
		findings = append(findings, find(status.Failing, status.StateLimit, "The state is at its limit", j.overLimit(s), j.limitAdvice()))
	case j.throttled() && delayed:
		findings = append(findings, j.quota("it reads and writes slowly"))
	case s.NearLimit && s.Lag() > 0 && j.age(s.Past.AdvancedAtMs) > allowedMs && waitedMs <= allowedMs && s.Role == status.Active && !s.Stale(j.AtMs):
		findings = append(findings, find(status.Warning, status.StateLimit, "The state is near its limit",
			fmt.Sprintf("the state is near its limit, so only what holds the watermark is read, and %s waited for %s", plural.Either(s.Lag(), "record has", "records have"), span(j.age(s.Past.AdvancedAtMs))),
			"mend what holds the watermark, or "+j.limitAdvice()))
	case stillMs > allowedMs:
		findings = append(findings, find(levelIf(stillMs < longMs, status.Warning, status.Failing), status.Stuck, "Nothing is being committed", reason,
			"look at the log and at the brokers, and run `tidemark check`; the job goes on from its last commit, and loses nothing"))
	case s.Past.RecoveringSinceMs != 0 && s.Role != status.Active:
		findings = append(findings, find(status.Warning, status.Stuck, "Recovering from the last commit", reason, "wait: it goes on by itself, and loses nothing"))
	}
	return findings
}

// MayKeepIDsForEver reports whether a job has ids of DEDUP_BY in sessions that nothing makes end.
func MayKeepIDsForEver(job *spec.Spec) bool {
	return len(job.Event.DedupBy) > 0 && job.Windows.Kind == windows.Session && job.Windows.Cut.N == 0
}

// limitAdvice names the ways out of a full state that work for this job.
func (j *judge) limitAdvice() string {
	const raise = "raise TIDEMARK_MAX_STATE, with the container's memory, and restart"
	const shed = "if unwanted keys fill it, exclude them by TIDEMARK_FILTER and run `tidemark rebuild --yes`, since a restart alone frees nothing"
	const safe = "nothing has been dropped"
	if MayKeepIDsForEver(j.job) {
		const cut = "a session keeps its events' ids until it closes, whatever TIDEMARK_DEDUP_FOR says, so a key that is never silent keeps them for ever: " +
			"set TIDEMARK_WINDOW_CUT, such as 1h, and run `tidemark rebuild --yes`"
		return cut + "; or " + raise + "; " + safe
	}
	if j.job.Query.SeriesForMs == spec.SeriesForever {
		const forget = "with TIDEMARK_SERIES_FOR=off no series is ever forgotten, so give it a duration if series come and go"
		return raise + "; " + forget + "; " + shed + "; " + safe
	}
	return raise + "; " + shed + "; " + safe
}

func (j *judge) overLimit(s *status.Stage) string {
	var bytes, ids, series, tableBytes int64
	for i := range j.Stages {
		bytes = bytes + j.Stages[i].Size.Bytes
		ids = ids + j.Stages[i].Size.IDs
		series += j.Stages[i].Size.Series
	}
	for _, t := range j.Tables {
		tableBytes += t.Bytes
	}
	held := fmt.Sprintf("the open windows take %d KiB", bytes>>10)
	if ids > 0 {
		held = fmt.Sprintf("the open windows and %d ids of TIDEMARK_DEDUP_BY take %d KiB", ids, bytes>>10)
	}
	if series > 0 {
		held += fmt.Sprintf(" with %d series", series)
	}
	if tableBytes > 0 {
		held += fmt.Sprintf(" and the lookup tables %d KiB", tableBytes>>10)
	}
	return fmt.Sprintf("%s, past the state limit of %d KiB, so reading has stopped at the first record that would add to them", held, s.StateLimitBytes>>10)
}
