package reprocess

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/sink"
)

// An open transaction hides the job's newer results from readers too. So a batch
// is gathered before it is sent, and one that a kill leaves open ends soon.
const (
	batchBytes         = 1 << 20
	transactionTimeout = 20 * time.Second
)

// A writer prints corrections until it is opened, and then commits them to the results topic.
type writer struct {
	cfg     *config.Config
	out     *bufio.Writer
	encoder *output.Encoder
	// progress is called after each commit.
	progress func()

	ctx      context.Context
	client   *kgo.Client
	sink     *sink.Sink
	maxBytes int
	batch    []sink.Message
	bytes    int

	count, committed, tooLarge int64
}

func newWriter(ctx context.Context, cfg *config.Config, stdout io.Writer, progress func()) *writer {
	plain := cfg.Output
	plain.Connect = false
	return &writer{ctx: ctx, cfg: cfg, out: bufio.NewWriter(stdout), encoder: output.NewEncoder(plain), progress: progress}
}

// open fences any other run, and aborts what a killed one left open.
func (w *writer) open(topic kafka.TopicInfo) (err error) {
	const kafkasDefault = 1_000_012
	w.encoder, w.maxBytes = output.NewEncoder(w.cfg.Output), min(max(cmp.Or(topic.MaxMessageBytes, kafkasDefault), 512), 17<<20)
	options := sink.ClientOptions(w.cfg.ReprocessID(), func(string) int32 { return int32(w.maxBytes) })
	if w.client, err = w.cfg.Kafka.Client(append(options, kgo.TransactionTimeout(transactionTimeout))...); err != nil {
		return err
	}
	// An interrupt lets the transaction in hand end.
	w.sink, err = sink.Open(context.WithoutCancel(w.ctx), w.client, w.cfg.AppID)
	return err
}

func (w *writer) close() {
	if w.client != nil {
		w.client.Close()
	}
}

func (w *writer) Write(change reprocess.Change, result *output.Result) {
	m := w.encoder.Result(result)
	switch w.count++; {
	case w.sink == nil:
		fmt.Fprintf(w.out, "%-7s  %s\n", change, m.Value)
	case m.Size() > w.maxBytes:
		w.tooLarge++
	default:
		headers := []sink.Header{{Key: m.Headers[0].Key, Value: bytes.Clone(m.Headers[0].Value)}}
		w.batch = append(w.batch, sink.Message{
			Topic: w.cfg.ResultsTopic, Partition: sink.ByKey, Key: bytes.Clone(m.Key), Value: bytes.Clone(m.Value), Headers: headers,
		})
		w.bytes += m.Size()
	}
}

func (w *writer) Settle() error {
	if w.bytes < batchBytes {
		return w.ctx.Err()
	}
	return w.commit()
}

func (w *writer) commit() error {
	if len(w.batch) == 0 {
		return w.out.Flush()
	}
	last := len(w.batch) - 1
	for _, m := range w.batch[:last] {
		w.sink.Write(m)
	}
	if _, err := w.sink.Commit(w.batch[last], nil); err != nil {
		return fmt.Errorf("writing corrections, which also fails if another `tidemark reprocess --yes` has begun: %w", kafka.Explained(err))
	}
	w.committed += int64(len(w.batch))
	w.batch, w.bytes = w.batch[:0], 0
	w.progress()
	return w.ctx.Err()
}
