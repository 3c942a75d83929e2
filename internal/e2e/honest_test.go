//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
	shellkafka "github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// These are jobs that once looked well, or were given advice that did not work.

// limitMetadata refuses offset metadata as a broker with offset.metadata.max.bytes does.
func limitMetadata(bytes int) kafkatest.Rule {
	return only(is(kmsg.OffsetCommit), func(call kafkatest.Call) kmsg.Response {
		request := call.Request.(*kmsg.OffsetCommitRequest)
		refusal := request.ResponseKind().(*kmsg.OffsetCommitResponse)
		tooLong := false
		for _, topic := range request.Topics {
			refused := kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
			for _, p := range topic.Partitions {
				tooLong = tooLong || p.Metadata != nil && len(*p.Metadata) > bytes
				refused.Partitions = append(refused.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.OffsetMetadataTooLarge.Code})
			}
			refusal.Topics = append(refusal.Topics, refused)
		}
		if tooLong {
			return refusal
		}
		return call.Forward()
	})
}

// awaitShares waits until each replica works on one shard.
func awaitShares(replicas ...*replica) {
	for _, r := range replicas {
		r.await(func(s status) error { return equal("the number of its shards", len(s.shards()), 1) })
	}
}

func TestShardsWorkWithLittleOffsetMetadata(t *testing.T) {
	// An idle shard follows the other one only by its posts.
	work := func(j *job) {
		a := j.start("SHARDS=2")
		b := j.start("SHARDS=2")
		awaitShares(a, b)
		j.send(0, 10, 70)
		j.awaitResults("[0,60)=1")
		for _, r := range []*replica{a, b} {
			r.awaitVerdict("ok", "all_quiet")
		}
	}
	t.Run("behind a proxy", func(t *testing.T) {
		j := newJob(t, 2)
		j.proxied().SetRule(limitMetadata(1024))
		work(j)
	})
	t.Run("on a broker that is set so", func(t *testing.T) {
		kafka := kafkatest.StartPrivate(t, "--set", "offset.metadata.max.bytes=1024")
		work(jobOn(t, kafka.Cluster, kafka.Topic("events", 2)))
	})
}

func TestPostsThatNeverFitAreAVerdict(t *testing.T) {
	j := newJob(t, 2, "SHARDS=2")
	proxy := j.proxied()
	proxy.SetRule(limitMetadata(10))
	r := j.start()
	r.awaitVerdict("warning", "stuck", "offset.metadata.max.bytes")
	proxy.SetRule(nil)
	r.awaitVerdict("ok", "all_quiet")
}

func TestAStandbyWithoutKafkaKnowsNothingOfTheJob(t *testing.T) {
	j := newJob(t, 1)
	j.send(0, 10)
	j.start().awaitVerdict("ok", "all_quiet")
	proxy := j.proxied()
	standby := j.start().awaitRole("standby")
	standby.awaitVerdict("ok", "all_quiet")
	proxy.SetRule(hangUp)
	s := standby.awaitJudged(func(s judged) error { return equal("the other replica's level", s.All[0].Verdict.Level, "unknown") })
	must(t, equal("whether the verdict is ok", s.Verdict.Level == "ok", false))
}

func TestAMissingInputHasItsOwnWords(t *testing.T) {
	t.Parallel()
	kafka := kafkatest.Start(t)
	j := jobOn(t, kafka, kafka.Name("events"))
	r := j.start()
	r.awaitVerdict("warning", "stuck", j.input+" does not exist", "create the topic")
	kafka.CreateTopic(j.input, 1)
	r.awaitVerdict("ok", "all_quiet")
}

func TestRoutedReplicasAgreeOnTheLateShare(t *testing.T) {
	j := newJob(t, 1, "SHARDS=2")
	a := j.start()
	b := j.start()
	awaitShares(a, b)
	var onTime, late []event
	for i := range 60 {
		onTime = append(onTime, event{key: fmt.Sprint("k", i), ms: 200_000})
		late = append(late, event{key: fmt.Sprint("k", i)})
	}
	j.sendEvents(onTime...)
	a.awaitW(195)
	b.awaitW(195)
	j.sendEvents(late[:30]...)
	for _, r := range []*replica{a, b} {
		r.awaitVerdict("warning", "late_events", "30 of 90 events (33%) of the whole job")
	}
}

func TestResultsByWindowDoNotExpire(t *testing.T) {
	j := newJob(t, 1, "RESULT_KEY=window")
	j.send(0, 10)
	must(t, mentions(j.command(0, "check").Stdout(), "It will be compacted"))
	j.run("STOP_AT=end")
	described, err := shellkafka.Describe(t.Context(), j.kafka.Client, j.resultsTopic())
	must(t, err, equal("cleanup.policy", described[j.resultsTopic()].CleanupPolicy, "compact"))

	other := j.sibling("other")
	j.kafka.CreateTopic(other.resultsTopic(), 1)
	must(t, mentions(other.command(0, "check").Stdout(), "a quiet key's total expires"))
}

func TestASessionThatNeverEndsIsNamedAtTheStateLimit(t *testing.T) {
	j := newJob(t, 1, "WINDOW=session", "WINDOW_GAP=1m", "DEDUP_BY=v", "DEDUP_FOR=1s", "MAX_STATE=1MiB")
	must(t, mentions(j.command(0, "check").Stdout(), "WINDOW_CUT"))
	events := make([]event, 80_000)
	for i := range events {
		events[i] = event{key: "a", ms: int64(i) * 100, v: int64(i)}
	}
	j.sendEvents(events...)
	j.start().awaitVerdict("failing", "state_limit", "ids of TIDEMARK_DEDUP_BY", "never silent", "TIDEMARK_WINDOW_CUT")

	// The advice works.
	j.sibling("cut", "WINDOW_CUT=10m").run("STOP_AT=end")
}

func TestARenamedFieldIsStillMissedAfterARestart(t *testing.T) {
	j := newJob(t, 1, "AGGREGATES=count, sum(v), sum(amount * qty) as revenue")
	send := func(more string) { j.sendEvents(slices.Repeat([]event{{key: "a", more: more}}, 50)...) }
	send(`,"amount":2,"qty":3`)
	j.run("STOP_AT=caught_up")

	// It is renamed while the job is down, and no further event comes before the second start.
	send(`,"total":2,"qty":3`)
	for range 2 {
		r := j.start()
		r.awaitVerdict("warning", "field_missing", "amount is usually in 100%", "now in 0%")
		j.awaitCommitted()
		r.stop()
	}
	r := j.start("AGGREGATES=count, sum(v), sum(coalesce(amount, total) * qty) as revenue")
	send(`,"total":2,"qty":3`)
	j.awaitCommitted()
	r.awaitVerdict("ok", "all_quiet")
}

func TestAResultThatIsTooLargeIsNotCountedAsWritten(t *testing.T) {
	j := newJob(t, 1, "AGGREGATES=collect(text)")
	j.kafka.CreateTopic(j.resultsTopic(), 1, "max.message.bytes=20000")
	long := event{key: "long", more: fmt.Sprintf(`,"text":%q`, strings.Repeat("x", 9000))}
	j.sendEvents(long, long, long, event{key: "short"}, event{key: "short", ms: 70_000})
	r := j.start()
	r.awaitVerdict("warning", "invalid_records", "max.message.bytes", j.invalidTopic())
	must(t, mentions(r.metrics(), "tidemark_oversized_results_total 1\n", `tidemark_firings_total{firing="on_time"} 1`+"\n"))
}

func TestTheLastResultIsKnownAfterATakeover(t *testing.T) {
	j := newJob(t, 1)
	j.send(0, 10, 70)
	knowsOfIt := func(s judged) error { return equal("whether the last result is known", s.LastResult != nil, true) }
	first := j.start()
	first.awaitJudged(knowsOfIt)
	second := j.start().awaitRole("standby")
	second.awaitJudged(knowsOfIt)
	first.stop()
	must(t, knowsOfIt(second.awaitRole("active").awaitVerdict("ok", "all_quiet")))
}
