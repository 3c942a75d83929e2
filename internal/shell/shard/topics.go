package shard

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// TopicsOf returns topics as a stage wants them described.
func TopicsOf(described map[string]kafka.TopicInfo) stage.Topics {
	// Kafka's own default stands for a configuration that may not be read.
	const defaultLimit, largest = 1_000_012, 17 << 20
	topics := make(stage.Topics, len(described))
	for name, info := range described {
		topics[name] = stage.Topic{ID: info.ID, Partitions: info.Partitions, MaxBytes: min(cmp.Or(info.MaxMessageBytes, defaultLimit), largest)}
	}
	return topics
}

// PrepareTopics creates what is missing of the job's topics, checks them, and
// describes them along with the inputs.
func (j *Job) PrepareTopics(ctx context.Context, client *kgo.Client) (map[string]kafka.TopicInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	topics, err := kafka.Describe(ctx, client, j.InputTopics...)
	if err != nil {
		return nil, err
	}
	for _, name := range j.InputTopics {
		if topics[name].Partitions == 0 {
			return nil, fmt.Errorf("the topic %s does not exist", name)
		}
	}
	if err := kafka.FitsInputs(&j.Spec, topics); err != nil {
		return nil, stage.Refusal(err.Error())
	}

	wanted := kafka.Plan(&j.Spec, topics)
	if err := kafka.Ensure(ctx, client, wanted, j.CreateTopics, j.ReplicationFactor); err != nil {
		return nil, err
	}
	written, err := kafka.Describe(ctx, client, kafka.Names(wanted)...)
	if err != nil {
		return nil, err
	}
	for _, topic := range wanted {
		if written[topic.Name].Partitions == 0 {
			return nil, fmt.Errorf("the topic %s is not known to every broker yet", topic.Name)
		}
		if err := topic.Fits(written[topic.Name]); err != nil {
			return nil, err
		}
	}
	maps.Copy(topics, written)
	if id := topics[j.ResultsTopic].ID; id != [16]byte{} {
		if before := j.resultsID.Swap(&id); before != nil && *before != id {
			j.Warn(j.ResultsTopic + " was deleted while the job ran, so its earlier results are gone; `tidemark reprocess` writes them again")
		}
	}
	return topics, j.checkInternal(topics)
}

// InternalTopics lists the topics that hold the job's state, or events on their way to it.
func (j *Job) InternalTopics() []string {
	if j.Routed() {
		return []string{j.StateTopic, j.RouterStateTopic(), j.RepartitionTopic()}
	}
	return []string{j.StateTopic}
}

// KnowsInternal reports whether the internal topics are those that PrepareTopics found, if it has.
func (j *Job) KnowsInternal(topics map[string]kafka.TopicInfo) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	for name, id := range j.internalIDs {
		if topics[name].Partitions == 0 || topics[name].ID != id {
			return false
		}
	}
	return true
}

// checkInternal refuses an internal topic that has been replaced under this process.
func (j *Job) checkInternal(topics map[string]kafka.TopicInfo) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, name := range j.InternalTopics() {
		// Brokers that are upgraded give their topics ids.
		if id := j.internalIDs[name]; id != topics[name].ID && id != [16]byte{} && topics[name].ID != [16]byte{} {
			return stage.StateLost(name)
		}
		j.internalIDs[name] = topics[name].ID
	}
	return nil
}
