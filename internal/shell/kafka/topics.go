package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Names of topic configurations.
const (
	CleanupPolicy   = "cleanup.policy"
	MaxMessageBytes = "max.message.bytes"
)

// leaderTimeout is how long a topic may take to get its leaders.
const leaderTimeout = 30 * time.Second

// Topic is a topic that a job writes.
type Topic struct {
	Name       string
	Partitions int32
	// Configs are required. Preferred are lowered or left out if the cluster refuses them,
	// as managed ones may.
	Configs, Preferred map[string]string
	// Internal topics are the job's own: it reads them, addresses their
	// partitions by number, and may delete them.
	Internal bool

	growing bool
}

// String describes the topic as someone who creates it by hand needs it.
func (t Topic) String() string {
	parts := []string{fmt.Sprintf("partitions=%d", t.Partitions)}
	for _, name := range slices.Sorted(maps.Keys(t.Configs)) {
		parts = append(parts, name+"="+t.Configs[name])
	}
	return fmt.Sprintf("%s (%s)", t.Name, strings.Join(parts, ", "))
}

// Fits returns a permanent error if the existing topic cannot serve as t.
func (t Topic) Fits(existing TopicInfo) error {
	if !t.Internal {
		return nil
	}
	if existing.Partitions < t.Partitions {
		return permanentf("the topic %s has %s where this TIDEMARK_SHARDS needs %d: restore the setting, "+
			"run `tidemark rebuild` with the new one, or start afresh with `tidemark reset` or a new TIDEMARK_APP_ID", t.Name, plural.Of(existing.Partitions, "partition"), t.Partitions)
	}
	if want := t.Configs[CleanupPolicy]; existing.ConfigKnown && existing.CleanupPolicy != want {
		return permanentf("the topic %s has cleanup.policy=%s, under which Kafka would remove records that are still needed: "+
			"set cleanup.policy=%s on it", t.Name, existing.CleanupPolicy, want)
	}
	return nil
}

// Ensure creates the topics that are missing, if create allows, and waits until
// the new ones have leaders. Existing topics are left as they are; see Fits. A
// replicationFactor of 0 is the broker's default.
func Ensure(ctx context.Context, client *kgo.Client, topics []Topic, create bool, replicationFactor int16) error {
	existing, err := Metadata(ctx, client, Names(topics)...)
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(topics), func(t Topic) bool { return existing[t.Name].Partitions > 0 })
	if len(missing) == 0 {
		return nil
	}
	if !create {
		return permanentf("TIDEMARK_CREATE_TOPICS is false and topics are missing: create %v", missing)
	}
	admin := kadm.NewClient(client)
	send := func(topic Topic) error { return topic.create(ctx, admin, admin.CreateTopics, replicationFactor) }
	for _, topic := range missing {
		if err := send(topic); err != nil {
			return err
		}
		logOf(client).Info("created a topic", "topic", topic.Name, "partitions", topic.Partitions)
	}
	return awaitLeaders(ctx, client, missing, send)
}

// Creatable asks whether Ensure could create the topic, and creates nothing.
func Creatable(ctx context.Context, client *kgo.Client, topic Topic, replicationFactor int16) error {
	admin := kadm.NewClient(client)
	return topic.create(ctx, admin, admin.ValidateCreateTopics, replicationFactor)
}

// Names lists the topics' names.
func Names(topics []Topic) []string {
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	return names
}

type createFunc func(ctx context.Context, partitions int32, replicationFactor int16, configs map[string]*string, names ...string) (kadm.CreateTopicResponses, error)

// create sends the topic with as many of its preferences as the cluster allows.
func (t Topic) create(ctx context.Context, admin *kadm.Client, send createFunc, replicationFactor int16) error {
	err := t.send(ctx, send, replicationFactor, t.Preferred)
	if !errors.Is(err, errRefusedTopic) || len(t.Preferred) == 0 {
		return err
	}
	allowed := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(t.Preferred)) {
		for _, value := range fallbacks(name, t.Preferred[name]) {
			allowed[name] = value
			if err = t.send(ctx, admin.ValidateCreateTopics, replicationFactor, allowed); !errors.Is(err, errRefusedTopic) {
				break
			}
			delete(allowed, name)
		}
	}
	if err = t.send(ctx, send, replicationFactor, allowed); errors.Is(err, errRefusedTopic) && len(allowed) > 0 {
		return t.send(ctx, send, replicationFactor, nil) // A service may skip its policy when it only validates.
	}
	return err
}

// fallbacks lists the values to try for a preference, the best first.
func fallbacks(name, preferred string) []string {
	values := []string{preferred}
	bytes, _ := strconv.Atoi(preferred)
	if name == MaxMessageBytes {
		for lower := 16 << 20; lower >= 2<<20; lower /= 2 {
			if lower < bytes {
				values = append(values, strconv.Itoa(lower))
			}
		}
	}
	return values
}

var errRefusedTopic = errors.New("the cluster refuses to create the topic")

func (t Topic) send(ctx context.Context, send createFunc, replicationFactor int16, preferred map[string]string) error {
	configs := map[string]*string{}
	for _, set := range []map[string]string{preferred, t.Configs} {
		for name, value := range set {
			configs[name] = &value
		}
	}
	responses, err := send(ctx, t.Partitions, cmp.Or(replicationFactor, -1), configs, t.Name)
	if err != nil {
		return fmt.Errorf("creating topic %s: %w", t.Name, err)
	}
	response := responses[t.Name]
	switch err := response.Err; {
	case err == nil, errors.Is(err, kerr.TopicAlreadyExists): // Another replica may have been faster.
		return nil
	case errors.Is(err, kerr.TopicAuthorizationFailed), kerr.IsRetriable(err):
		return fmt.Errorf("creating topic %s: %w", t.Name, err)
	case errors.Is(err, kerr.InvalidReplicationFactor):
		// Not permanent: the cluster's other brokers may still be starting.
		return &explained{cause: err, sentence: fmt.Sprintf(
			"the topic %s cannot be created (%s): start more brokers, or change TIDEMARK_REPLICATION_FACTOR", t.Name, response.ErrMessage)}
	default:
		return &explained{cause: errRefusedTopic, permanent: true, sentence: fmt.Sprintf(
			"%v %v (%v %s): create it yourself, or change TIDEMARK_REPLICATION_FACTOR if that is the cause", errRefusedTopic, t, err, response.ErrMessage)}
	}
}

// awaitLeaders sends a topic again if it does not appear: with ZooKeeper, one that is being deleted is said to exist.
func awaitLeaders(ctx context.Context, client *kgo.Client, created []Topic, send func(Topic) error) error {
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	for names, looks := Names(created), 1; ; looks++ {
		topics, err := Metadata(ctx, client, names...)
		if err != nil && !kerr.IsRetriable(err) {
			return err
		}
		waiting := slices.IndexFunc(created, func(t Topic) bool {
			now := topics[t.Name]
			// A topic that someone else has just made may have other partitions, which Fits judges.
			return now.Partitions == 0 || now.Leaderless > 0 || t.growing && now.Partitions < t.Partitions
		})
		if waiting < 0 {
			return nil
		}
		if looks%20 == 0 && topics[names[waiting]].Partitions == 0 {
			if err := send(created[waiting]); err != nil {
				return err
			}
		}
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for the leaders of topic %s: %w", names[waiting], err)
		}
	}
}
