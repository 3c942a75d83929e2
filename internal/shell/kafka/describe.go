package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TopicInfo is a topic as the cluster has it.
type TopicInfo struct {
	// ID is zero on brokers that have no topic ids.
	ID         [16]byte
	Partitions int32
	// Leaderless counts the partitions that have no leader now.
	Leaderless int
	// ConfigKnown is false, and the fields below are zero, when the topic's
	// configuration may not be read.
	ConfigKnown     bool
	MaxMessageBytes int
	CleanupPolicy   string
	// Expires is set if a limit on age or size has the policy delete remove records.
	Expires bool
}

// Metadata asks a broker, never a cache, for the topics' ids and partitions. A
// topic that does not exist is left out, and asking never creates it.
func Metadata(ctx context.Context, client *kgo.Client, names ...string) (map[string]TopicInfo, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for every topic
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	topics := make(map[string]TopicInfo, len(names))
	for _, topic := range response.Topics {
		err := kerr.ErrorForCode(topic.ErrorCode)
		if topic.Topic == nil || errors.Is(err, kerr.UnknownTopicOrPartition) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("describing topic %s: %w", *topic.Topic, err)
		}
		info := TopicInfo{ID: topic.TopicID}
		for _, partition := range topic.Partitions {
			info.Partitions++
			if partition.Leader < 0 {
				info.Leaderless++
			}
		}
		topics[*topic.Topic] = info
	}
	return topics, nil
}

// Describe is Metadata with the topics' configuration, where that may be read.
func Describe(ctx context.Context, client *kgo.Client, names ...string) (map[string]TopicInfo, error) {
	topics, err := Metadata(ctx, client, names...)
	if err != nil || len(topics) == 0 {
		return topics, err
	}
	request := kmsg.NewPtrDescribeConfigsRequest()
	for name := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic,
			ResourceName: name,
			ConfigNames:  []string{MaxMessageBytes, CleanupPolicy, "retention.ms", "retention.bytes"},
		})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration of topics: %w", err)
	}
	for _, resource := range response.Resources {
		info, asked := topics[resource.ResourceName]
		if err := kerr.ErrorForCode(resource.ErrorCode); kerr.IsRetriable(err) {
			return nil, fmt.Errorf("reading the configuration of topic %s: %w", resource.ResourceName, err)
		} else if err != nil || !asked {
			continue
		}
		info.ConfigKnown = true
		for _, entry := range resource.Configs {
			switch value := (&kadm.Config{Value: entry.Value}).MaybeValue(); entry.Name {
			case MaxMessageBytes:
				info.MaxMessageBytes, _ = strconv.Atoi(value) // 0 stands for unknown
			case CleanupPolicy:
				info.CleanupPolicy = value
			case "retention.ms", "retention.bytes":
				info.Expires = info.Expires || value != "" && value != "-1"
			}
		}
		// A topic that is only compacted has a retention too, which does nothing.
		info.Expires = info.Expires && strings.Contains(info.CleanupPolicy, "delete")
		topics[resource.ResourceName] = info
	}
	return topics, nil
}

const (
	attemptTimeout = 15 * time.Second
	retryInterval  = 500 * time.Millisecond
	remindInterval = 30 * time.Second
	// loginAttempts is how often a login is rejected before that is taken for a mistake in the settings.
	loginAttempts = 5
)

// Await describes the topics once Kafka answers and all of them exist, and
// logs what it waits for. It gives up at a permanent error, at a login that is
// rejected time and again, or after patience if that is positive. Its errors are explained.
func Await(ctx context.Context, client *kgo.Client, patience time.Duration, names ...string) (map[string]TopicInfo, error) {
	waiting := ctx
	if patience > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	var reason error
	var logged time.Time
	for rejections := 0; ; {
		topics, err := describeAll(waiting, client, names)
		err = FirstContact(err)
		if err == nil {
			return topics, nil
		}
		sentence, permanent := Explain(err)
		if rejectedLogin(err) {
			rejections++
		}
		if permanent || rejections == loginAttempts {
			return nil, &explained{sentence: sentence, permanent: true, cause: err}
		}
		if waiting.Err() == nil && (reason == nil || reason.Error() != sentence || time.Since(logged) > remindInterval) {
			logOf(client).Warn("waiting for Kafka", "reason", sentence)
			logged = time.Now()
		}
		// An attempt that the deadline cut short says less than the one before.
		if waiting.Err() == nil || reason == nil {
			reason = Explained(err)
		}
		if sleep(waiting, retryInterval) != nil {
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			return nil, permanentf("gave up after %v (TIDEMARK_STARTUP_TIMEOUT): %v", patience, reason)
		}
	}
}

func describeAll(ctx context.Context, client *kgo.Client, names []string) (map[string]TopicInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	// Ping fails at once with the cause, where a request would retry in silence.
	if err := client.Ping(ctx); err != nil {
		return nil, err
	}
	topics, err := Describe(ctx, client, names...)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if topics[name].Partitions == 0 {
			return nil, &explained{sentence: fmt.Sprintf("the topic %s does not exist: create it, or correct TIDEMARK_INPUT_TOPIC", name)}
		}
	}
	return topics, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
