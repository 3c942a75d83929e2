package kafka

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Grow gives the internal ones of some existing topics the partitions that they lack, if allowed, and waits for their leaders.
func Grow(ctx context.Context, client *kgo.Client, topics []Topic, allowed bool) error {
	existing, err := Metadata(ctx, client, Names(topics)...)
	if err != nil {
		return err
	}
	var grown []Topic
	for _, topic := range topics {
		if !topic.Internal || existing[topic.Name].Partitions >= topic.Partitions {
			continue
		}
		if !allowed {
			return permanentf("TIDEMARK_CREATE_TOPICS is false and the topic %s has too few partitions: give it %d", topic.Name, topic.Partitions)
		}
		responses, err := kadm.NewClient(client).UpdatePartitions(ctx, int(topic.Partitions), topic.Name)
		if err = cmp.Or(err, responses.Error()); err != nil {
			return fmt.Errorf("giving the topic %s %d partitions, which needs the right to alter it or can be done by hand: %w", topic.Name, topic.Partitions, err)
		}
		topic.growing = true
		grown = append(grown, topic)
	}
	if len(grown) == 0 {
		return nil
	}
	return awaitLeaders(ctx, client, grown, func(Topic) error { return nil })
}
