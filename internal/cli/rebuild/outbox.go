package rebuild

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/sink"
)

const (
	// Results wait for the switch, so that a rebuild that fails has written none. Past waitingBytes those of closed windows go ahead.
	waitingBytes = 16 << 20
	// transactionTimeout ends a transaction that a kill has left open, since it hides the job's newer results too.
	transactionTimeout = 20 * time.Second
	sampleSize         = 10
)

// An outbox has the results and late records that the last transaction is to write.
type outbox struct {
	cfg            *config.Config
	encoder, plain *output.Encoder
	// sample shows the first few results.
	sample []string

	// client and sink are nil without --yes.
	client  *kgo.Client
	sink    *sink.Sink
	topics  stage.Topics
	results []sink.Message
	// late has no record that the job has written to the late topic itself. Those are in diverted.
	late      map[position]sink.Message
	diverted  map[position]bool
	bytes     int
	committed int
	err       error
}

// A position is where a record lies in the input.
type position struct {
	stage.Partition
	offset int64
}

func newOutbox(cfg *config.Config) *outbox {
	plain := cfg.Output
	plain.Connect = false
	return &outbox{
		cfg: cfg, encoder: output.NewEncoder(cfg.Output), plain: output.NewEncoder(plain),
		late: map[position]sink.Message{}, diverted: map[position]bool{},
	}
}

// openSink fences whoever has a transactional id.
func openSink(ctx context.Context, cfg *config.Config, id string, topics stage.Topics) (*kgo.Client, *sink.Sink, error) {
	const leastBytes = 512 // The client also asks about no topic at all.
	options := sink.ClientOptions(id, func(topic string) int32 { return int32(max(topics[topic].MaxBytes, leastBytes)) })
	client, err := cfg.Kafka.Client(append(options, kgo.TransactionTimeout(transactionTimeout))...)
	if err != nil {
		return nil, nil, err
	}
	// An interrupt lets the transaction in hand end.
	opened, err := sink.Open(context.WithoutCancel(ctx), client, cfg.AppID)
	if err != nil {
		client.Close()
		return nil, nil, err
	}
	return client, opened, nil
}

func (o *outbox) open(ctx context.Context, topics stage.Topics) (err error) {
	o.topics = topics
	o.client, o.sink, err = openSink(ctx, o.cfg, o.cfg.ReprocessID(), topics)
	return err
}

func (o *outbox) close() {
	if o.client != nil {
		o.client.Close()
	}
}

func (o *outbox) show(change reprocess.Change, result *output.Result) {
	if len(o.sample) < sampleSize {
		o.sample = append(o.sample, fmt.Sprintf("%-7s  %s", change, o.plain.Result(result).Value))
	}
}

// Write takes a result.
func (o *outbox) Write(change reprocess.Change, result *output.Result) {
	if o.sink == nil {
		o.show(change, result)
		return
	}
	name := o.cfg.ResultsTopic
	m := o.encoder.Result(result)
	if limit := o.topics[name].MaxBytes; m.Size() > limit {
		o.err = fmt.Errorf("a result is larger than the %d bytes that %s takes: raise its max.message.bytes", limit, name)
	}
	o.results = append(o.results, own(name, m))
	o.bytes += m.Size()
}

// own returns a copy of a message that borrows nothing.
func own(topic string, m output.Message) sink.Message {
	headers := make([]sink.Header, len(m.Headers))
	for i, h := range m.Headers {
		headers[i] = sink.Header{Key: bytes.Clone(h.Key), Value: bytes.Clone(h.Value)}
	}
	return sink.Message{Topic: topic, Partition: sink.ByKey, Key: bytes.Clone(m.Key), Value: bytes.Clone(m.Value), Headers: headers}
}

// Settle writes the results ahead if they are too many to wait.
func (o *outbox) Settle() error {
	if o.err != nil || o.bytes < waitingBytes {
		return o.err
	}
	last := len(o.results) - 1
	for _, m := range o.results[:last] {
		o.sink.Write(m)
	}
	if _, err := o.sink.Commit(o.results[last], nil); err != nil {
		return errors.Join(errRival, err)
	}
	o.committed += len(o.results)
	o.results = nil
	o.bytes = 0
	return nil
}

var errRival = errors.New("a transaction failed, as it does when another `tidemark rebuild` or `tidemark reprocess` has begun")

func (o *outbox) putLate(r *event.Record, m output.Message) {
	at := position{stage.Partition{Topic: r.Topic, Partition: r.Partition}, r.Offset}
	if !o.diverted[at] {
		o.late[at] = own(o.cfg.LateTopic, output.Cut(m, o.topics[o.cfg.LateTopic].MaxBytes))
	}
}

// noteLate hears of a record that is in the late topic.
func (o *outbox) noteLate(from stage.Partition, offset int64) {
	at := position{from, offset}
	o.diverted[at] = true
	delete(o.late, at)
}

// send puts all that waits into the open transaction.
func (o *outbox) send() {
	for _, m := range o.results {
		o.sink.Write(m)
	}
	byOffset := func(a, b position) int { return cmp.Compare(a.offset, b.offset) }
	for _, at := range slices.SortedFunc(maps.Keys(o.late), byOffset) {
		o.sink.Write(o.late[at])
	}
}
