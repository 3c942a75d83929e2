package sink_test

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/sink"
)

func Example() {
	cluster := kfake.MustCluster(kfake.SeedTopics(1, "results", "state"))
	defer cluster.Close()
	options := sink.ClientOptions("billing.0", func(string) int32 { return 1_000_000 })
	client, _ := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.ListenAddrs()...))...)
	defer client.Close()

	s, _ := sink.Open(context.Background(), client, "billing")
	s.Write(sink.Message{Topic: "results", Partition: sink.ByKey, Key: []byte("a"), Value: []byte(`{"count":4}`)})
	offset, err := s.Commit(sink.Message{Topic: "state", Value: []byte("read up to 9")}, nil)
	fmt.Println(offset, err)
	// Output: 0 <nil>
}
