package check

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// connection reports whether there is a broker to ask further.
func (c *checker) connection(ctx context.Context) bool {
	c.section("Connection")
	if _, err := kafka.Await(ctx, c.client, c.cfg.CheckTimeout); c.report(err) {
		return false
	}
	security := "plaintext"
	if c.cfg.Kafka.TLS.Enabled {
		security = "TLS"
	}
	if mechanism := c.cfg.Kafka.SASL.Mechanism; mechanism != "" {
		security += ", " + string(mechanism)
	}
	c.okf("reached %s (%s)", strings.Join(c.cfg.Kafka.Brokers, ", "), security)
	c.step(ctx, c.brokers)
	if registry := c.cfg.Registry; registry != nil {
		c.step(ctx, func(ctx context.Context) error {
			if err := registry.Ping(ctx); err != nil {
				c.failf("%v", err)
			} else {
				c.okf("the schema registry answers")
			}
			return nil
		})
	}
	return c.broker != nil
}

// brokers tries every address that the cluster advertises, since a first
// contact proves only the one that the user typed.
func (c *checker) brokers(ctx context.Context) error {
	cluster, err := kadm.NewClient(c.client).BrokerMetadata(ctx)
	if err != nil {
		return err
	}
	answers := make([]chan error, len(cluster.Brokers))
	for i, broker := range cluster.Brokers {
		answers[i] = make(chan error, 1)
		go func() {
			_, err := c.client.Broker(int(broker.NodeID)).Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
			answers[i] <- err
		}()
	}
	var answering []int32
	for i, broker := range cluster.Brokers {
		if err := <-answers[i]; err != nil {
			c.failf("broker %d advertises %s, but %v", broker.NodeID, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))), kafka.Explained(kafka.FirstContact(err)))
		} else {
			answering = append(answering, broker.NodeID)
		}
	}
	if len(answering) > 0 {
		c.okf("%d of %s answered", len(answering), plural.Of(len(cluster.Brokers), "broker"))
		c.broker = c.client.Broker(int(answering[0]))
		c.brokerSettings(ctx, answering[0], len(cluster.Brokers))
	}
	return nil
}

// brokerSettings looks for those under which a run would wait for ever. It is
// silent where they may not be read, which is usual.
func (c *checker) brokerSettings(ctx context.Context, broker int32, brokers int) {
	described, err := kadm.NewClient(c.client).DescribeBrokerConfigs(ctx, broker)
	if err != nil || len(described) == 0 {
		return
	}
	internalTopics := map[string]string{
		"transaction.state.log.replication.factor": "__transaction_state",
		"offsets.topic.replication.factor":         "__consumer_offsets",
	}
	timeoutMs := int(c.cfg.ReplicaTimeout.Milliseconds())
	for _, setting := range described[0].Configs {
		n, err := strconv.Atoi(setting.MaybeValue())
		if err != nil {
			continue
		}
		if topic := internalTopics[setting.Key]; topic != "" && n > brokers {
			if found, err := kafka.Metadata(ctx, c.client, topic); err == nil && len(found) == 0 {
				c.failf("Kafka cannot create %s with %s=%d on %s: lower it, and transaction.state.log.min.isr with it",
					topic, setting.Key, n, plural.Of(brokers, "broker"))
			}
		}
		if setting.Key == "group.min.session.timeout.ms" && timeoutMs < n || setting.Key == "group.max.session.timeout.ms" && timeoutMs > n {
			c.failf("%sREPLICA_TIMEOUT=%s is outside the brokers' %s=%d", config.Prefix, spec.FormatDuration(c.cfg.ReplicaTimeout), setting.Key, n)
		}
	}
}

func (c *checker) findInputs(ctx context.Context) {
	c.section("Topics")
	var err error
	if c.inputs, err = kafka.Await(ctx, c.client, c.cfg.CheckTimeout, c.cfg.InputTopics...); c.report(err) {
		return
	}
	for _, name := range c.cfg.InputTopics {
		info := c.inputs[name]
		c.found(name, "input", info)
		if compacted(info) {
			c.warnf("%s is compacted, so it is probably a changelog: every update of a key counts as one more event, and compaction changes what a rerun counts", name)
		}
	}
	c.report(kafka.FitsInputs(&c.cfg.Spec, c.inputs))
	if n := c.inputs[c.cfg.InputTopics[0]].Partitions; c.cfg.KeysArePartitioned && int(n) < c.cfg.Shards {
		c.warnf("%sSHARDS=%d is more than the input's %s, so some shards have nothing to read", config.Prefix, c.cfg.Shards, plural.Of(n, "partition"))
	}
}

func (c *checker) found(name, role string, info kafka.TopicInfo) {
	c.existing = append(c.existing, name)
	c.okf("%s (%s) has %s", name, role, plural.Of(info.Partitions, "partition"))
	if info.Leaderless > 0 {
		c.warnf("%s has %s without a leader now", name, plural.Of(info.Leaderless, "partition"))
	}
}

func compacted(info kafka.TopicInfo) bool { return strings.Contains(info.CleanupPolicy, "compact") }

// outputs takes the topics one by one, so that a refusal hides no other.
func (c *checker) outputs(ctx context.Context) error {
	for _, topic := range kafka.Plan(&c.cfg.Spec, c.inputs) {
		described, err := kafka.Describe(ctx, c.client, topic.Name)
		info, exists := described[topic.Name]
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("describing topic %s: %w", topic.Name, ctx.Err())
		case c.report(err):
		case exists:
			c.existingOutput(topic, info)
		case !c.cfg.CreateTopics:
			c.failf("%sCREATE_TOPICS is false and a topic is missing: create %v", config.Prefix, topic)
			c.noteExpiry(topic)
		case !c.report(kafka.Creatable(ctx, c.client, topic, c.cfg.ReplicationFactor)):
			c.okf("%v will be created", topic)
			if topic.Preferred[kafka.CleanupPolicy] != "" {
				c.notef("It will be compacted if the cluster allows, so that it keeps the latest result of every window.")
			} else {
				c.noteExpiry(topic)
			}
		}
	}
	return nil
}

func (c *checker) existingOutput(topic kafka.Topic, info kafka.TopicInfo) {
	if topic.Internal {
		c.found(topic.Name, "internal", info)
		c.report(topic.Fits(info))
		return
	}
	c.found(topic.Name, "output", info)
	switch {
	case !info.ConfigKnown:
	case !compacted(info):
		c.noteExpiry(topic)
	case topic.Name != c.cfg.ResultsTopic:
		c.failf("%s is compacted, so it refuses records without a key and keeps one record a key: set cleanup.policy=delete on it", topic.Name)
	case c.cfg.Output.KeyByWindow:
	case len(c.cfg.Event.KeyFields) == 0:
		c.failf("%s is compacted, so it refuses results without a key: set %sRESULT_KEY=window", topic.Name, config.Prefix)
	default:
		c.warnf("%s is compacted, so it keeps only a key's last window and refuses a null key: set %sRESULT_KEY=window", topic.Name, config.Prefix)
	}
}

// noteExpiry is for an output that is not compacted.
func (c *checker) noteExpiry(topic kafka.Topic) {
	if topic.Name == c.cfg.ResultsTopic && c.cfg.Output.KeyByWindow {
		c.notef("Retention removes its results, so a quiet key's total expires. With %sRESULT_KEY=window, cleanup.policy=compact keeps it.", config.Prefix)
	}
}
