package kafka_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

func stateTopic(name string) kafka.Topic {
	return kafka.Topic{Name: name, Partitions: 3, Internal: true,
		Configs: map[string]string{kafka.CleanupPolicy: "compact"}, Preferred: map[string]string{kafka.MaxMessageBytes: "2000000"}}
}

func TestEnsure(t *testing.T) {
	cluster := kafkatest.Start(t)
	existing := stateTopic(cluster.Topic("existing", 1))
	fresh := stateTopic(cluster.Name("fresh"))
	topics := []kafka.Topic{existing, fresh}
	expect(t, kafka.Ensure(t.Context(), cluster.Client, topics, false, 0), "create ["+fresh.Name+" (partitions=3, cleanup.policy=compact)]", true)
	expect(t, kafka.Ensure(t.Context(), cluster.Client, topics, true, 9), "TIDEMARK_REPLICATION_FACTOR", false)
	expect(t, kafka.Ensure(t.Context(), cluster.Client, topics, true, 0), "", false)
	expect(t, kafka.Ensure(t.Context(), cluster.Client, topics, false, 0), "", false)

	described := must(kafka.Describe(t.Context(), cluster.Client, existing.Name, fresh.Name, cluster.Name("absent")))
	got := described[fresh.Name]
	want := kafka.TopicInfo{ID: got.ID, Partitions: 3, ConfigKnown: true, MaxMessageBytes: 2000000, CleanupPolicy: "compact"}
	if len(described) != 2 || got != want || got.ID == described[existing.Name].ID {
		t.Errorf("got %+v", described)
	}
	expect(t, fresh.Fits(got), "", false)
	expect(t, existing.Fits(described[existing.Name]), "TIDEMARK_SHARDS needs 3", true)
}

func TestEnsureKeepsThePreferencesThatAPolicyAllows(t *testing.T) {
	cluster := kafkatest.StartFake(t)
	cluster.Fake.ControlKey(kmsg.CreateTopics.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		response := r.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: "state", ErrorCode: kerr.PolicyViolation.Code}}
		return response, nil, slices.ContainsFunc(r.(*kmsg.CreateTopicsRequest).Topics[0].Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool {
			return c.Name == "segment.ms" || c.Name == kafka.MaxMessageBytes && must(strconv.Atoi(*c.Value)) > 8<<20
		})
	})
	topic := stateTopic("state")
	topic.Preferred = map[string]string{kafka.MaxMessageBytes: "17000000", "segment.ms": "1000"}
	expect(t, kafka.Ensure(t.Context(), cluster.Client, []kafka.Topic{topic}, true, 0), "", false)
	if got := must(kafka.Describe(t.Context(), cluster.Client, "state"))["state"]; got.CleanupPolicy != "compact" || got.MaxMessageBytes != 8<<20 {
		t.Errorf("got %+v", got)
	}
}

func TestGroupOffsetsWaitForACoordinator(t *testing.T) {
	cluster := kafkatest.StartFake(t)
	cluster.Fake.ControlKey(kmsg.FindCoordinator.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		response := r.ResponseKind().(*kmsg.FindCoordinatorResponse)
		response.Coordinators = []kmsg.FindCoordinatorResponseCoordinator{{Key: "group", ErrorCode: kerr.CoordinatorNotAvailable.Code}}
		return response, nil, true
	})
	_, err := kafka.GroupOffsets(t.Context(), cluster.NewClient(kgo.RequestRetries(0)), "group")
	expect(t, err, "", false)
}

func TestAwait(t *testing.T) {
	cluster := kafkatest.StartFake(t, kfake.AllowAutoTopicCreation())
	_, err := kafka.Await(t.Context(), cluster.Client, time.Second, "input")
	expect(t, err, "gave up after 1s (TIDEMARK_STARTUP_TIMEOUT): the topic input does not exist", true)

	found := make(chan map[string]kafka.TopicInfo, 1)
	go func() {
		topics, _ := kafka.Await(t.Context(), cluster.Client, kafkatest.Patience, "input")
		found <- topics
	}()
	cluster.CreateTopic("input", 2)
	if topics := <-found; topics["input"].Partitions != 2 {
		t.Errorf("got %+v", topics)
	}
}

func TestEveryCodecIsWrittenAndRead(t *testing.T) {
	cluster := kafkatest.Start(t)
	topic := cluster.Topic("codecs", 1)
	value := strings.Repeat("compressible ", 100)
	inKafkasOrder := []string{"none", "gzip", "snappy", "lz4", "zstd"}
	for _, codec := range inKafkasOrder {
		client := connect(t, env{"BROKERS": cluster.BrokerList(), "COMPRESSION": codec, "RACK": "a"})
		expect(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr(), "", false)
		if rack := client.OptValue(kgo.Rack); rack != "a" {
			t.Errorf("the rack is %v", rack)
		}
	}
	var read []string
	for _, record := range cluster.ReadCommitted(topic) {
		if string(record.Value) == value {
			read = append(read, inKafkasOrder[record.Attrs.CompressionType()])
		}
	}
	if !slices.Equal(read, inKafkasOrder) {
		t.Errorf("read %v", read)
	}
}
