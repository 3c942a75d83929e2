package consumer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/consumer"
)

func Example() {
	ctx := context.Background()
	cluster := kfake.MustCluster(kfake.SeedTopics(1, "events"))
	defer cluster.Close()
	client, _ := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("events"))
	defer client.Close()
	client.ProduceSync(ctx, kgo.StringRecord("a"), kgo.StringRecord("b"))
	topics, _ := kadm.NewClient(client).ListTopics(ctx, "events")

	c := consumer.New(client)
	defer c.Close()
	p := c.Add(consumer.Source{Topic: "events", TopicID: topics["events"].ID}, consumer.Position{Offset: 0, Epoch: -1})
	for p.Position().Offset < 2 {
		switch record, err := p.Peek(); {
		case err != nil:
			log.Print(err)
			return
		case record == nil:
			<-c.Ready()
		default:
			fmt.Printf("%d: %s\n", record.Offset, record.Value)
			p.Advance()
		}
	}
	// Output:
	// 0: a
	// 1: b
}
