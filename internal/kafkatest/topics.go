package kafkatest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Topic creates a topic under a unique form of name, and returns that form.
func (c *Cluster) Topic(name string, partitions int32, configs ...string) string {
	c.t.Helper()
	c.CreateTopic(c.Name(name), partitions, configs...)
	return c.Name(name)
}

// CreateTopic creates a topic with exactly this name and waits for its
// leaders. Each of configs is "name=value".
func (c *Cluster) CreateTopic(topic string, partitions int32, configs ...string) {
	c.t.Helper()
	settings := map[string]*string{}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		settings[name] = &value
	}
	// With ZooKeeper, a deleted topic keeps its name for a while.
	Eventually(c.t, func() error {
		_, err := c.Admin.CreateTopic(c.t.Context(), partitions, -1, settings, topic)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			c.t.Fatalf("create topic %s: %v", topic, err)
		}
		return err
	})
	c.awaitPartitions(topic, int(partitions))
}

// Grow raises a topic's partition count and waits for the new leaders.
func (c *Cluster) Grow(topic string, partitions int) {
	c.t.Helper()
	answers, err := c.Admin.UpdatePartitions(c.t.Context(), partitions, topic)
	if err = errors.Join(err, answers.Error()); err != nil {
		c.t.Fatalf("add partitions to %s: %v", topic, err)
	}
	c.awaitPartitions(topic, partitions)
	c.Client = c.NewClient() // the old one would refuse a partition that it has not heard of
}

// DeleteTopic deletes a topic and waits until it is gone.
func (c *Cluster) DeleteTopic(topic string) {
	c.t.Helper()
	if _, err := c.Admin.DeleteTopic(c.t.Context(), topic); err != nil {
		c.t.Fatalf("delete topic %s: %v", topic, err)
	}
	c.awaitPartitions(topic, 0)
	c.Client.PurgeTopicsFromClient(topic)
}

// DeleteRecords removes what lies before offset, as retention would.
func (c *Cluster) DeleteRecords(topic string, partition int32, offset int64) {
	c.t.Helper()
	var before kadm.Offsets
	before.AddOffset(topic, partition, offset, -1)
	answers, err := c.Admin.DeleteRecords(c.t.Context(), before)
	if err = errors.Join(err, answers.Error()); err != nil {
		c.t.Fatalf("delete records of %s: %v", topic, err)
	}
}

func (c *Cluster) awaitPartitions(topic string, want int) {
	c.t.Helper()
	Eventually(c.t, func() error {
		ends, err := offsets(c.t.Context(), c.Admin.ListEndOffsets, topic)
		if err == nil && len(ends) != want {
			err = fmt.Errorf("topic %s has %d partitions, want %d", topic, len(ends), want)
		}
		return err
	})
}

// Produce writes records, each to the topic and partition that it names.
func (c *Cluster) Produce(records ...*kgo.Record) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), Patience)
	defer cancel()
	if err := c.Client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		c.t.Fatalf("produce: %v", err)
	}
}

// StartOffsets returns where each partition of a topic starts.
func (c *Cluster) StartOffsets(topic string) []int64 {
	c.t.Helper()
	return c.awaitOffsets(c.Admin.ListStartOffsets, topic)
}

// EndOffsets returns each partition's high watermark; none for a missing topic.
func (c *Cluster) EndOffsets(topic string) []int64 {
	c.t.Helper()
	return c.awaitOffsets(c.Admin.ListEndOffsets, topic)
}

type lister func(context.Context, ...string) (kadm.ListedOffsets, error)

func (c *Cluster) awaitOffsets(list lister, topic string) (found []int64) {
	c.t.Helper()
	Eventually(c.t, func() (err error) {
		found, err = offsets(c.t.Context(), list, topic)
		return err
	})
	return found
}

func offsets(ctx context.Context, list lister, topic string) ([]int64, error) {
	listed, err := list(ctx, topic)
	if missing, ok := listed.Lookup(topic, -1); ok && errors.Is(missing.Err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	if err = errors.Join(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("list offsets of %s: %w", topic, err)
	}
	found := make([]int64, len(listed[topic]))
	for partition, answer := range listed[topic] {
		found[partition] = answer.Offset
	}
	return found, nil
}

// ReadCommitted returns the committed records written to a topic so far, by
// partition and offset; none for a missing topic. It waits for transactions
// that are open at the call, so it misses no commit that was acknowledged.
func (c *Cluster) ReadCommitted(topic string) []*kgo.Record {
	c.t.Helper()
	const retries = 3
	return c.readCommitted(topic, retries)
}

func (c *Cluster) readCommitted(topic string, retries int) []*kgo.Record {
	c.t.Helper()
	ends := c.EndOffsets(topic)
	starts := c.StartOffsets(topic)
	unread := map[int32]kgo.Offset{}
	for partition, end := range ends {
		if end > starts[partition] {
			unread[int32(partition)] = kgo.NewOffset().AtStart()
		}
	}
	if len(unread) == 0 {
		return nil
	}
	// Markers are kept because they show that a partition is read to its end.
	reader := c.NewClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: unread}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer reader.Close()
	ctx, cancel := context.WithTimeout(c.t.Context(), Patience)
	defer cancel()

	var records []*kgo.Record
	for finished := map[int32]bool{}; len(finished) < len(unread); {
		fetches := reader.PollFetches(ctx)
		// kfake cannot say where a leader's epoch ended until the next leader has written, and the client takes that for a loss.
		if _, lost := errors.AsType[*kgo.ErrDataLoss](fetches.Err()); lost && c.Fake != nil && retries > 0 {
			return c.readCommitted(topic, retries-1)
		}
		if err := fetches.Err(); err != nil {
			c.t.Fatalf("read %s up to offsets %v: %v", topic, ends, err)
		}
		for record := range fetches.RecordsAll() {
			if record.Offset >= ends[record.Partition]-1 {
				finished[record.Partition] = true
			}
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return records
}

// Header returns the last value of a record's header, or "" if it has none.
func Header(record *kgo.Record, name string) string {
	for _, header := range slices.Backward(record.Headers) {
		if header.Key == name {
			return string(header.Value)
		}
	}
	return ""
}
