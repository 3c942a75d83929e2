package rebuild

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
	"github.com/tidemark-stream/tidemark/sink"
)

const (
	// holdFor is how long a killed rebuild keeps the job waiting.
	holdFor    = 15 * time.Second
	renewEvery = 3 * time.Second
	// An owner fences back until it has seen the hold, so a commit may take several attempts.
	mostAttempts = 20
	// batchBytes is about how much new state goes into one transaction.
	batchBytes = 4 << 20
)

// A hold keeps replicas off one stage. It has the stage's transactional id, and
// commits the stage's own checkpoint with a time until which they wait.
type hold struct {
	*command
	at  status.Place
	log consumer.Source

	// mu guards the rest, since renewals come from a goroutine.
	mu sync.Mutex
	// producer and sink are nil after a failure, until the next fence.
	producer *kgo.Client
	sink     *sink.Sink
	// checkpoint is the last one of the log, and end an offset at or before that of the next record.
	checkpoint *state.Checkpoint
	end        int64
	// frozen is set once the last transaction has begun, or the hold is lifted.
	frozen bool
}

func (c *command) newHold(at status.Place) *hold {
	topic := c.stateTopic(at)
	return &hold{command: c, at: at, log: consumer.Source{Topic: topic, TopicID: c.topics[topic].ID, Partition: int32(at.Shard)}}
}

func (h *hold) message(key, value []byte) sink.Message {
	return sink.Message{Topic: h.log.Topic, Partition: h.log.Partition, Key: bytes.Clone(key), Value: bytes.Clone(value)}
}

func (h *hold) chunkBytes() int { return min(state.ChunkBytes, h.topics[h.log.Topic].MaxBytes/2) }

// fence takes the transactional id, and returns the log's last checkpoint.
func (h *hold) fence(ctx context.Context) (last *state.Checkpoint, err error) {
	id := h.cfg.TransactionalID(string(h.at.Kind), h.at.Shard)
	if h.producer, h.sink, err = openSink(ctx, &h.cfg, id, h.topics); err != nil {
		return nil, err
	}
	if last, h.end, err = shard.FencedCheckpoint(ctx, h.client, h.log); err != nil {
		h.disconnect()
	}
	return last, err
}

func (h *hold) disconnect() {
	if h.producer != nil {
		h.producer.Close()
	}
	h.producer = nil
	h.sink = nil
}

// take begins the hold.
func (h *hold) take(ctx context.Context) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for range mostAttempts {
		var last *state.Checkpoint
		if last, err = h.fence(ctx); err != nil {
			return err
		}
		var chunks []sink.Message
		if last == nil {
			log := state.NewWriter(nil, h.chunkBytes(), func(key, value []byte) { chunks = append(chunks, h.message(key, value)) })
			log.Begin(h.end)
			h.stored.Placeholder(log)
			last = &log.Checkpoint
		}
		if err = h.commit(chunks, heldNow(*last)); err == nil {
			return nil
		}
	}
	return fmt.Errorf("holding %s partition %d: %w", h.log.Topic, h.log.Partition, err)
}

func heldNow(c state.Checkpoint) *state.Checkpoint {
	c.HeldUntilMs = time.Now().Add(holdFor).UnixMilli()
	return &c
}

func (h *hold) commit(chunks []sink.Message, next *state.Checkpoint) error {
	for _, m := range chunks {
		h.sink.Write(m)
	}
	offset, err := h.sink.Commit(h.message([]byte(state.CheckpointKey), next.Encode()), nil)
	if err != nil {
		h.disconnect()
		return err
	}
	h.checkpoint = next
	h.end = offset + 1
	return nil
}

// persist is commit that fences again after a failure, for as long as nobody else has committed.
func (h *hold) persist(ctx context.Context, chunks []sink.Message, next *state.Checkpoint) (err error) {
	for range mostAttempts {
		if h.sink == nil {
			last, err := h.fence(ctx)
			switch {
			case err != nil:
				return err
			case last != nil && bytes.Equal(last.Encode(), next.Encode()):
				h.checkpoint = next // Only the reply was lost.
				return nil
			case last == nil || !bytes.Equal(last.Encode(), h.checkpoint.Encode()):
				h.disconnect()
				return fmt.Errorf("the hold on %s partition %d ran out, or another rebuild took it: run the command again", h.log.Topic, h.log.Partition)
			}
		}
		if err = h.commit(chunks, next); err == nil {
			return nil
		}
	}
	return err
}

// keep renews the hold until it is frozen. A hold that is lost shows at the next commit.
func (h *hold) keep(ctx context.Context) {
	for renewed := true; renewed; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(renewEvery):
		}
		h.mu.Lock()
		renewed = !h.frozen && h.persist(ctx, nil, heldNow(*h.checkpoint)) == nil
		h.mu.Unlock()
	}
}

// write saves a new state beside the old one. It commits all but the last few
// records, which it returns together with the tombstones of the old chunks.
func (h *hold) write(ctx context.Context, save func(*state.Writer)) (rest []sink.Message, err error) {
	h.mu.Lock()
	old, end := *h.checkpoint, h.end
	h.mu.Unlock()
	var log *state.Writer
	restBytes := 0
	log = state.NewReplacement(&old, h.chunkBytes(), func(key, value []byte) {
		if beside, ok := log.Beside(old); ok && restBytes >= batchBytes {
			h.mu.Lock()
			if err == nil {
				err = h.persist(ctx, rest, heldNow(beside))
			}
			h.mu.Unlock()
			h.logs.ShowProgress("writing the new state", "shard", h.at.Shard)
			rest = nil
			restBytes = 0
		}
		rest = append(rest, h.message(key, value))
		restBytes += len(value)
	})
	log.Begin(end)
	save(log)
	for key := range old.ChunkKeys() {
		rest = append(rest, h.message(key, nil))
	}
	return rest, err
}

// freeze renews the hold, and ends the renewals.
func (h *hold) freeze(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.frozen = true
	return h.persist(ctx, nil, heldNow(*h.checkpoint))
}

// prove fails if anyone has fenced the stage since it was frozen.
func (h *hold) prove() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.commit(nil, heldNow(*h.checkpoint))
}

// release closes the connection. With lift it first lets the replicas go on, which they otherwise do when the hold runs out.
func (h *hold) release(ctx context.Context, lift bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.frozen = true
	if lift && h.checkpoint != nil {
		lifted := *h.checkpoint
		lifted.HeldUntilMs = 0
		if err := h.persist(ctx, nil, &lifted); err != nil {
			h.cfg.Log.Warn("a hold could not be lifted, and runs out by itself", "within", holdFor, "error", err)
		}
	}
	h.disconnect()
}
