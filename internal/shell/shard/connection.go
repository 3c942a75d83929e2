package shard

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/sink"
)

// smallestBatchBytes is the least limit that the client accepts.
const smallestBatchBytes = 512

// A connection is a worker's client with all that goes through it. None of it survives an error.
type connection struct {
	ctx    context.Context
	cancel context.CancelFunc
	client *kgo.Client
	topics stage.Topics

	// consumer fetches the state log, and from the takeover on the inputs.
	consumer *consumer.Consumer
	// starved inputs have records, but no room to open them until the consumer is next ready. The state log is input 0.
	starved map[int]bool
	// stateLog is nil until it is fetched, and while the stage runs.
	stateLog *consumer.Partition
	entries  []consumer.Entry
	records  []state.Record

	// sink is nil before the fence.
	sink *sink.Sink
	running
}

// running is what a connection has once its stage runs.
type running struct {
	// partitions are numbered as the stage's inputs.
	partitions []*consumer.Partition
	pool       *decoderPool
	// batch is what the loop decodes itself.
	batch   event.Batch
	trimmer *trimmer
	results *status.Results

	answers chan []stage.End
	// These are closed when a schema or a table has come that records may be waiting for.
	arrived, loaded <-chan struct{}
	topicsSeen      *topicView

	// waited is for how long it has waited for Kafka, since runningSince.
	runningSince time.Time
	waited       time.Duration
}

func (c *connection) waitedSince(began time.Time) { c.waited += time.Since(began) }

func (c *connection) source(topic string, partition int32) consumer.Source {
	return consumer.Source{Topic: topic, TopicID: c.topics[topic].ID, Partition: partition}
}

func (w *Worker) connect() (err error) {
	c := &connection{starved: map[int]bool{}}
	id := w.job.TransactionalID(string(w.Kind), w.Shard)
	// The client asks for a topic's limit when it first writes there, which is after the topics were last described.
	options := sink.ClientOptions(id, func(topic string) int32 { return int32(max(c.topics[topic].MaxBytes, smallestBatchBytes)) })
	if c.client, err = w.job.Kafka.Client(options...); err != nil {
		return err
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	w.abort.Store(&c.cancel)
	w.connection = c
	return nil
}

func (w *Worker) disconnect() {
	c := w.connection
	if c == nil {
		return
	}
	w.connection = nil
	w.facts.Ends = nil
	w.job.Board.Leave(w.Place)
	w.unlocked(func() {
		c.cancel()
		if c.pool != nil {
			c.pool.stop()
		}
		c.stopFetching()
		c.client.Close()
	})
}

func (c *connection) stopFetching() {
	if c.consumer != nil {
		c.consumer.Close()
	}
	c.consumer = nil
	c.stateLog = nil
	c.entries = nil
	c.records = nil
	clear(c.starved)
}

// ask makes some requests, which end early if the worker is given another duty. If they succeed, tell passes the answers to the stage.
func (w *Worker) ask(requests func(context.Context) error, tell func()) (err error) {
	ctx, cancel := context.WithTimeout(w.obeyed.ctx, adminTimeout)
	defer cancel()
	w.unlocked(func() { err = requests(ctx) })
	if err == nil {
		tell()
	}
	return err
}

func (w *Worker) describeTopics() error {
	if w.connection == nil {
		if err := w.connect(); err != nil {
			return err
		}
	}
	return w.ask(func(ctx context.Context) error {
		described, err := w.job.PrepareTopics(ctx, w.client)
		if err != nil {
			return err
		}
		w.topics = w.withLimits(described)
		return nil
	}, func() { w.stage.Described(w.topics) })
}

// withLimits gives each topic the size of the largest batch that it is believed to take.
func (w *Worker) withLimits(described map[string]kafka.TopicInfo) stage.Topics {
	topics := TopicsOf(described)
	for name, topic := range topics {
		topic.MaxBytes = max(topic.MaxBytes>>w.halvings[name], smallestBatchBytes)
		topics[name] = topic
	}
	return topics
}
