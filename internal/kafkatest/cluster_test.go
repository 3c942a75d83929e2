package kafkatest_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func TestReadCommittedSeesCommitsOnly(t *testing.T) {
	c := kafkatest.Start(t)
	if records := c.ReadCommitted(c.Name("events")); len(records) != 0 {
		t.Fatalf("a missing topic gave %d records", len(records))
	}
	topic := c.Topic("events", 2)
	c.Grow(topic, 3)
	c.Produce(&kgo.Record{Topic: topic, Partition: 2, Value: []byte("plain")})
	writer := c.NewClient(kgo.TransactionalID(c.Name("writer")))
	for value, outcome := range map[string]kgo.TransactionEndTry{"committed": kgo.TryCommit, "aborted": kgo.TryAbort} {
		if err := writer.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		if err := writer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
		if err := writer.EndTransaction(t.Context(), outcome); err != nil {
			t.Fatal(err)
		}
	}

	var got []string
	for _, record := range c.ReadCommitted(topic) {
		got = append(got, string(record.Value))
	}
	if want := []string{"committed", "plain"}; !slices.Equal(got, want) {
		t.Errorf("read %q, want %q", got, want)
	}
}
