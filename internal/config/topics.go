package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidemark-stream/tidemark/internal/kafka"
)

const (
	maxTopicName        = 249
	maxResultPartitions = 12
	maxSidePartitions   = 3
	// headerRoom is for the headers that late and invalid records gain.
	headerRoom = 64 << 10
	// maxRoutedBytes holds the largest record that is read, with its envelope.
	maxRoutedBytes = 17 << 20
)

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// Routed reports whether records travel between shards by key.
func (c Config) Routed() bool { return c.Shards > 1 && !c.KeysArePartitioned }

// ReplicaGroup hands shards to replicas.
func (c Config) ReplicaGroup() string { return c.AppID + ".replicas" }

// ProgressGroup is where shards tell each other how far they are.
func (c Config) ProgressGroup() string { return c.AppID + ".progress" }

// RepartitionTopic carries records from routers to windowing shards.
func (c Config) RepartitionTopic() string { return c.AppID + ".repartition" }

// RouterStateTopic holds the routers' checkpoints.
func (c Config) RouterStateTopic() string { return c.StateTopic + ".routers" }

// TransactionalID fences one shard of a stage.
func (c Config) TransactionalID(stage string, shard int) string {
	return fmt.Sprintf("%s.%s.%d", c.AppID, stage, shard)
}

// Topics lists the topics that the job writes, sized for its inputs.
func (c Config) Topics(inputs map[string]kafka.TopicInfo) []kafka.Topic {
	var partitions int32
	var recordBytes int
	for _, name := range c.InputTopics {
		partitions += inputs[name].Partitions
		recordBytes = max(recordBytes, inputs[name].MaxMessageBytes)
	}
	side := func(name string) kafka.Topic {
		topic := kafka.Topic{Name: name, Partitions: min(max(partitions, 1), maxSidePartitions)}
		if recordBytes > 0 {
			topic.Preferred = map[string]string{kafka.MaxMessageBytes: strconv.Itoa(min(recordBytes, maxRoutedBytes) + headerRoom)}
		}
		return topic
	}
	shards := int32(c.Shards) //nolint:gosec // At most maxShards.
	state := func(name string) kafka.Topic {
		return kafka.Topic{
			Name: name, Partitions: shards, Internal: true,
			Configs: map[string]string{kafka.CleanupPolicy: "compact"},
			// Only closed segments are compacted, so small ones keep the topic near
			// the size of the live state.
			Preferred: map[string]string{"segment.bytes": "67108864", "segment.ms": "3600000", "delete.retention.ms": "3600000"},
		}
	}

	topics := []kafka.Topic{{Name: c.ResultsTopic, Partitions: min(max(partitions, 1), maxResultPartitions)}, side(c.LateTopic)}
	if c.InvalidTopic != c.LateTopic {
		topics = append(topics, side(c.InvalidTopic))
	}
	topics = append(topics, state(c.StateTopic))
	if c.Routed() {
		topics = append(topics, state(c.RouterStateTopic()), kafka.Topic{
			Name: c.RepartitionTopic(), Partitions: shards * shards, Internal: true,
			// Shards trim this topic once they have read it; retention must not.
			Configs: map[string]string{
				kafka.CleanupPolicy: "delete", "retention.ms": "-1", "retention.bytes": "-1", kafka.MaxMessageBytes: strconv.Itoa(maxRoutedBytes),
			},
			Preferred: map[string]string{"segment.bytes": "67108864"},
		})
	}
	return topics
}

func (l *loader) loadTopics(c *Config, needKafka bool) {
	c.CreateTopics, c.ReplicationFactor = bool(l.CreateTopics), int16(l.ReplicationFactor)
	inputs := words(l.InputTopic)
	c.InputTopics = slices.Compact(slices.Sorted(slices.Values(inputs)))
	if len(inputs) == 0 {
		if needKafka {
			l.refuse("INPUT_TOPIC", "required: the topic to read")
		}
		inputs = []string{""}
	}
	derive := func(base, suffix string) string {
		if base == "" {
			return ""
		}
		return base + suffix
	}
	c.ResultsTopic = cmp.Or(l.ResultsTopic, derive(inputs[0], ".results"))
	c.LateTopic = cmp.Or(l.LateTopic, derive(inputs[0], ".late"))
	c.InvalidTopic = cmp.Or(l.InvalidTopic, derive(inputs[0], ".invalid"))
	if c.AppID = l.AppID; c.AppID == "" && c.ResultsTopic != "" {
		c.AppID = "tidemark." + c.ResultsTopic
	}
	c.StateTopic = cmp.Or(l.StateTopic, derive(c.AppID, ".state"))
	c.Shards, c.KeysArePartitioned = int(l.Shards), bool(l.KeysArePartitioned)
	l.checkNames(c)
}

func (l *loader) checkNames(c *Config) {
	type use struct{ variable, topic string }
	var uses []use
	for _, topic := range c.InputTopics {
		uses = append(uses, use{"INPUT_TOPIC", topic})
	}
	uses = append(uses, use{"RESULTS_TOPIC", c.ResultsTopic}, use{"LATE_TOPIC", c.LateTopic}, use{"INVALID_TOPIC", c.InvalidTopic},
		use{"STATE_TOPIC", c.StateTopic})
	if c.Routed() && c.AppID != "" {
		uses = append(uses, use{"STATE_TOPIC", c.RouterStateTopic()}, use{"APP_ID", c.RepartitionTopic()})
	}
	if l.AppID != "" && !topicName.MatchString(l.AppID) {
		l.refuse("APP_ID", "%q cannot begin a topic's name, which takes letters, digits, dots, dashes and underscores", l.AppID)
	}
	owners := map[string]string{}
	for _, u := range uses {
		owner, taken := owners[u.topic]
		switch {
		case u.topic == "", !l.isSet(u.variable) && !l.sound("INPUT_TOPIC", "RESULTS_TOPIC", "APP_ID"):
			// A default is only as good as the name that it comes from.
		case !topicName.MatchString(u.topic) || u.topic == "." || u.topic == "..":
			l.refuse(u.variable, "%q is not a topic's name, which takes letters, digits, dots, dashes and underscores", u.topic)
		case len(u.topic) > maxTopicName:
			l.refuse(u.variable, "the topic %.40s… has %d characters where Kafka allows %d; set a shorter name", u.topic, len(u.topic), maxTopicName)
		case owner == "INPUT_TOPIC":
			l.refuse(u.variable, "%s is an input, so the job would read what it writes; name another topic", u.topic)
		case taken && (owner != "LATE_TOPIC" || u.variable != "INVALID_TOPIC"):
			l.refuse(u.variable, "%s is %s%s too, and only late and invalid records may share a topic", u.topic, Prefix, owner)
		default:
			owners[u.topic] = u.variable
		}
	}
}
