package kafka

import (
	"fmt"
	"strconv"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/plural"
)

const (
	maxResultPartitions = 12
	maxSidePartitions   = 3
	// headerRoom is for the headers that late and invalid records gain.
	headerRoom = 64 << 10
	// maxRoutedBytes holds the largest record that is read, with its envelope.
	maxRoutedBytes = 17 << 20
)

// Plan lists the topics that a job writes, sized for its inputs.
func Plan(c *spec.Spec, inputs map[string]TopicInfo) []Topic {
	var partitions int32
	var recordBytes int
	for _, name := range c.InputTopics {
		partitions += inputs[name].Partitions
		recordBytes = max(recordBytes, inputs[name].MaxMessageBytes)
	}
	side := func(name string) Topic {
		topic := Topic{Name: name, Partitions: min(max(partitions, 1), maxSidePartitions)}
		if recordBytes > 0 {
			topic.Preferred = map[string]string{MaxMessageBytes: strconv.Itoa(min(recordBytes, maxRoutedBytes) + headerRoom)}
		}
		return topic
	}
	shards := int32(c.Shards)
	state := func(name string) Topic {
		return Topic{
			Name: name, Partitions: shards, Internal: true,
			Configs: map[string]string{CleanupPolicy: "compact"},
			// Only closed segments are compacted, so small ones keep the topic near
			// the size of the live state. A broker that is away for longer than
			// delete.retention.ms can miss the markers that end transactions.
			Preferred: map[string]string{"segment.bytes": "67108864", "segment.ms": "3600000", "delete.retention.ms": "86400000"},
		}
	}

	results := Topic{Name: c.ResultsTopic, Partitions: min(max(partitions, 1), maxResultPartitions)}
	// Results by window are a table, from which retention would take the totals of quiet keys.
	// A chained job reads them as a log, and could not be reprocessed from a compacted one.
	if c.Output.KeyByWindow && !c.PublishWatermarks {
		results.Preferred = map[string]string{CleanupPolicy: "compact"}
	}
	topics := []Topic{results, side(c.LateTopic)}
	if c.InvalidTopic != c.LateTopic {
		topics = append(topics, side(c.InvalidTopic))
	}
	topics = append(topics, state(c.StateTopic))
	if c.Routed() {
		topics = append(topics, state(c.RouterStateTopic()), Topic{
			Name: c.RepartitionTopic(), Partitions: shards * shards, Internal: true,
			// Shards trim this topic once they have read it; retention must not.
			Configs:   map[string]string{CleanupPolicy: "delete", "retention.ms": "-1", "retention.bytes": "-1"},
			Preferred: map[string]string{"segment.bytes": "67108864", MaxMessageBytes: strconv.Itoa(maxRoutedBytes)},
		})
	}
	return topics
}

// FitsInputs refuses input topics that visibly break the promise of KEYS_ARE_PARTITIONED.
func FitsInputs(c *spec.Spec, inputs map[string]TopicInfo) error {
	if c.Shards == 1 || c.Routed() {
		return nil
	}
	first := c.InputTopics[0]
	partitions := inputs[first].Partitions
	for _, name := range c.InputTopics {
		if n := inputs[name].Partitions; n != partitions {
			return fmt.Errorf("%s has %s and %s has %d, so they are not co-partitioned and a key may reach two shards: "+
				"give them the same count, or unset TIDEMARK_KEYS_ARE_PARTITIONED", first, plural.Of(partitions, "partition"), name, n)
		}
	}
	return nil
}
