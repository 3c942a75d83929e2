package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// replica finds what keeps the whole replica from working.
func (j *judge) replica() []Finding {
	lastedMs := j.age(j.TroubleSinceMs)
	level := levelIf(lastedMs < patienceMs, status.Warning, status.Failing)
	switch {
	case j.Failure != "":
		return []Finding{find(status.Failing, status.Failed, "The job has failed", j.Failure,
			"mend that, and restart the process; it stays up only because TIDEMARK_EXIT_ON_FAILURE is false")}
	case j.Trouble == "":
		return j.unexchanged()
	case j.Trouble == status.Connecting && lastedMs < briefMs:
		return nil
	case j.lacksTopic():
		return []Finding{find(level, status.Stuck, "The input topic does not exist", j.Trouble,
			"create the topic, or correct TIDEMARK_INPUT_TOPIC; the job goes on by itself once the topic is there")}
	case j.throttled():
		return []Finding{j.quota("requests time out")}
	default:
		return []Finding{find(level, status.LeaderUnreachable, "Waiting for Kafka", j.Trouble,
			"the job goes on by itself once that is mended; `tidemark check` tests the connection and the topics")}
	}
}

func (j *judge) lacksTopic() bool {
	return slices.ContainsFunc(j.job.InputTopics, func(topic string) bool { return j.Trouble == status.MissingTopic(topic) })
}

// unexchanged finds that posts cannot be written or read, though Kafka answers.
func (j *judge) unexchanged() []Finding {
	at := slices.IndexFunc(j.Peers, func(p status.Peer) bool {
		isAlone := j.job.Shards == 1 && j.here(p.Place) >= 0 // Its post is only for standbys to show.
		return p.StaleMs > silentAfterMs && !isAlone
	})
	if at < 0 || j.Role == status.Starting {
		return nil
	}
	peer := j.Peers[at]
	failure := fmt.Sprintf("for %s this replica has failed to exchange progress through the group %s", span(peer.StaleMs), j.job.ProgressGroup())
	why := cmp.Or(peer.Trouble, "the group's coordinator does not answer")
	const advice = "look at the brokers, and run `tidemark check`; the job goes on by itself once that is mended, and loses nothing"
	if j.job.Shards == 1 {
		return []Finding{find(status.Warning, status.Stuck, "This standby cannot see the job", failure+": "+why, advice).about("posts")}
	}
	return []Finding{find(levelIf(peer.StaleMs < longMs, status.Warning, status.Failing), status.Stuck,
		"The shards cannot exchange their progress", failure+", so results may wait: "+why, advice).about("posts")}
}

// starting is the verdict of a replica that is no member of the replicas' group.
func (j *judge) starting() status.Verdict {
	const advice = "it joins by itself; if this lasts, read its log and run `tidemark check`"
	// A member that was killed keeps the others waiting for its timeout.
	allowedMs := 2*j.job.ReplicaTimeout.Milliseconds() + patienceMs
	switch lastedMs := j.age(j.StartingSinceMs); {
	case len(j.Stages) > 0 && j.Role == status.Starting && !j.lacksTopic():
		return find(status.Warning, status.LeaderUnreachable, "This replica has given up its shards",
			"this replica is stopping or has lost touch with Kafka, and does not know who has its shards now", advice).Verdict
	case lastedMs > allowedMs:
		return find(status.Warning, status.Stuck, "This replica cannot join the others",
			"this replica has not joined the group "+j.job.ReplicaGroup()+" in "+span(lastedMs), advice).Verdict
	}
	return find(status.OK, status.NoEventYet, "Starting", "this replica is joining the others", nothingToDo).Verdict
}

// oversized finds that results have of late been too large for their topic.
func (j *judge) oversized() []Finding {
	if j.OversizedAtMs == 0 || j.age(j.OversizedAtMs) > status.RecentMs {
		return nil
	}
	reason := fmt.Sprintf("a result was larger than the max.message.bytes of %s, so it is missing there and went to %s, where it may be cut (%d so far)",
		j.job.ResultsTopic, j.job.InvalidTopic, j.Totals.Oversized)
	advice := "raise max.message.bytes on the topic and restart, or collect smaller values; `tidemark reprocess` then writes the missing results"
	return []Finding{find(status.Warning, status.InvalidRecords, "Results are too large for their topic", reason, advice).about("results")}
}
