//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func (j *job) topicConfig(topic, name string) (value string) {
	j.t.Helper()
	described, err := j.kafka.Admin.DescribeTopicConfigs(j.t.Context(), topic)
	must(j.t, err)
	for _, config := range described[0].Configs {
		if config.Key == name {
			value = config.MaybeValue()
		}
	}
	return value
}

// finishInTwoRuns has a restore between the halves of a stream.
func (j *job) finishInTwoRuns(source *stream) {
	j.t.Helper()
	first := source.between(0, 50)
	second := source.between(50, 100)
	j.sendEvents(first...)
	j.run("STOP_AT=caught_up")
	j.sendEvents(second...)
	j.run("STOP_AT=end")
	j.wantTotals(tumbling.totalsOf(append(first, second...)))
}

// CI runs this on older releases of Kafka too.
func TestTwoShardsOutliveAKill(t *testing.T) {
	kafkatest.Heavy(t)
	j := newJob(t, shardedPartitions, tumbling.settings("SHARDS=2", quickTakeover, "IDLE_TIMEOUT=off")...)
	source := newStream(1, shardedPartitions)
	first := source.between(0, 100)
	second := source.between(100, 200)
	victim := j.start()
	j.sendEvents(first...)
	j.await(func() error { return atLeast("results", j.results(), 1) })
	j.sendEvents(second...)
	victim.kill()
	j.run("STOP_AT=end")
	j.wantTotals(tumbling.totalsOf(append(first, second...)))
	j.wantLate()
}

// A broker that is away for longer than this can miss the markers that end transactions.
func TestStateTopicKeepsMarkersForADay(t *testing.T) {
	j := newJob(t, 1)
	j.run("STOP_AT=caught_up")
	must(t, equal("delete.retention.ms", j.topicConfig(j.stateTopic(), "delete.retention.ms"), "86400000"))
}

func TestShardsUnderAPolicyThatCapsMessages(t *testing.T) {
	kafkatest.Slow(t)
	kafka := kafkatest.StartPrivate(t, "--max-message-bytes", "8388608")
	j := jobOn(t, kafka.Cluster, kafka.Topic("events", 2, "max.message.bytes=8388608"), tumbling.settings("SHARDS=2")...)
	j.finishInTwoRuns(newStream(1, 2))
	must(t, equal("max.message.bytes", j.topicConfig(j.repartitionTopic(), "max.message.bytes"), "8388608"))
}

func TestTopicWithoutAnIDInAnOldMessageFormat(t *testing.T) {
	kafkatest.Slow(t)
	kafka := kafkatest.StartPrivate(t, "--version", "3.9.1", "--zookeeper", "--set", "inter.broker.protocol.version=2.7")
	kafka.Client = kafka.NewClient(kgo.DisableIdempotentWrite())
	for _, format := range []string{"0.9.0", "0.10.2"} {
		input := kafka.Topic(format, 2, "message.format.version="+format)
		jobOn(t, kafka.Cluster, input, tumbling.settings("SHARDS=2")...).finishInTwoRuns(newStream(1, 2))
	}
}

func TestOffsetsOfFiveThousandPartitionsAreCommitted(t *testing.T) {
	kafkatest.Slow(t)
	const partitions = 5000
	kafka := kafkatest.StartPrivate(t)
	j := jobOn(t, kafka.Cluster, kafka.Topic(strings.Repeat("e", 70), partitions), tumbling.settings()...)
	events := newStream(1, partitions).between(0, 1)
	j.sendEvents(events...)
	r, _ := j.startSmall("STOP_AT=end")
	r.wantExit(0)
	j.awaitCommitted()
	j.wantTotals(tumbling.totalsOf(events))
}
