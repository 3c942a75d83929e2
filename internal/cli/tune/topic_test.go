package tune

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func TestTopicGivesWhatItsFileGives(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic("events", 4, "retention.ms=-1")
	records := disorderly(1500)
	var produced []*kgo.Record
	for _, r := range records {
		produced = append(produced, &kgo.Record{Topic: topic, Partition: r.partition, Timestamp: time.UnixMilli(r.writtenMs), Value: []byte(r.payload)})
	}
	c.Produce(produced...)

	// An aborted transaction ends the partition with offsets that hold no event.
	writer := c.NewClient(kgo.TransactionalID(c.Name("writer")))
	if err := errors.Join(
		writer.BeginTransaction(),
		writer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(`{"ts":1}`)}).FirstErr(),
		writer.EndTransaction(t.Context(), kgo.TryAbort),
	); err != nil {
		t.Fatal(err)
	}

	cfg := load(t, "BROKERS="+c.BrokerList(), "INPUT_TOPIC="+topic, "TIME_FIELD=ts", "KEY_FIELDS=k", "WINDOW=session", "WINDOW_GAP=100ms")
	got := measure(t, cfg, "")
	want := measure(t, cfg, kcat(records), "--kcat", "-")
	for _, row := range want.Trials { // A topic has no one order.
		row.Late = row.Worst
		row.LateShare = row.WorstShare
	}
	if got.Records != want.Records || got.Disorder != want.Disorder || !reflect.DeepEqual(got.Trials, want.Trials) {
		t.Errorf("the topic gives\n%s\nand its file\n%s", got.text(), want.text())
	}
	if !strings.Contains(got.Notes[0], "Empty partitions are left out (1)") {
		t.Errorf("notes: %q", got.Notes)
	}
	if part := measure(t, cfg, "", "--records=300"); part.Records < 297 || part.Records > 303 || part.SpanMs > want.SpanMs/3 {
		t.Errorf("a sample of 300 has %d records over %d ms", part.Records, part.SpanMs)
	}

	groups, err := c.Admin.ListGroups(t.Context())
	if _, joined := groups[cfg.AppID]; err != nil || joined || len(c.EndOffsets(cfg.ResultsTopic))+len(c.EndOffsets(cfg.InvalidTopic)) > 0 {
		t.Errorf("tune left a group or a topic behind; error %v", err)
	}
}
