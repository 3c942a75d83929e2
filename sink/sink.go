// Package sink writes records and consumer offsets to Kafka in one transaction.
//
// A [Sink] does not survive an error. It never aborts and carries on, because
// the client would then take a new producer epoch unasked, and a replica that
// had lost its work would fence the one that has it. After any error, close
// the client, find out whether the work is still yours, and open a new sink.
package sink

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"
)

// Timeout is how long a transaction may stay open.
const Timeout = time.Minute

// ByKey is the partition of a message that goes where Java's client would send
// its key. Null keys go to partition 0, so that they too stay in order.
const ByKey = -1

// Message is one record to write.
type Message struct {
	Topic      string
	Partition  int32
	Key, Value []byte
	Headers    []Header
}

// Header is a header of a message.
type Header = struct{ Key, Value []byte }

// ClientOptions returns the options for a sink's client. maxBatchBytes gives
// each topic's max.message.bytes.
func ClientOptions(transactionalID string, maxBatchBytes func(topic string) int32) []kgo.Opt {
	return []kgo.Opt{
		kgo.TransactionalID(transactionalID),
		kgo.TransactionTimeout(Timeout),
		kgo.ConcurrentTransactionsBackoff(5 * time.Millisecond),
		kgo.ProducerBatchMaxBytesFn(maxBatchBytes),
		kgo.MaxBufferedRecords(20_000),
		kgo.MaxBufferedBytes(32 << 20),
		kgo.WithHooks(new(throttleWatch)),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(partitioner)),
	}
}

func partitioner(topic string) func(*kgo.Record, int) int {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return func(r *kgo.Record, partitions int) int {
		switch {
		case r.Partition != ByKey:
			return int(r.Partition)
		case r.Key == nil:
			return 0
		default:
			return byKey.Partition(r, partitions)
		}
	}
}

// Memory bounds the records that wait for Kafka, of any number of sinks: to
// 6 MiB and one message larger than half of that, besides 64 KiB for each sink.
type Memory struct{ flight *semaphore.Weighted }

// NewMemory returns a memory that any goroutine may use.
func NewMemory() *Memory { return &Memory{semaphore.NewWeighted(flightBytes)} }

// Sink writes transactions. One goroutine may use it, except where a method says otherwise.
type Sink struct {
	client          *kgo.Client
	transactionalID string
	group           string
	life            context.Context
	flight          *semaphore.Weighted
	throttles       *throttleWatch
	written, acked  atomic.Int64
	// throttledBefore is the time spent throttled before the open transaction.
	throttledBefore atomic.Int64
	waited          time.Duration

	// Of the open transaction.
	ctx            context.Context
	cancel         context.CancelFunc
	records, bytes int
	block          *block

	mu  sync.Mutex
	err error
}

// Open fences every earlier sink with the client's transactional id, and
// aborts what they left open. The client must have [ClientOptions]. Offsets are
// committed for group. The sink fails once ctx ends.
func Open(ctx context.Context, client *kgo.Client, group string) (*Sink, error) {
	return NewMemory().Open(ctx, client, group)
}

// Open is [Open] within this memory.
func (m *Memory) Open(ctx context.Context, client *kgo.Client, group string) (*Sink, error) {
	id, _ := client.OptValue(kgo.TransactionalID).(string)
	if id == "" {
		return nil, errors.New("the client has no transactional id")
	}
	fence, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if _, _, err := client.ProducerID(fence); err != nil {
		return nil, fmt.Errorf("taking the transactional id %s: %w", id, err)
	}
	return &Sink{client: client, transactionalID: id, group: group, life: ctx, flight: m.flight, throttles: watchOf(client)}, nil
}

// Write copies a message into the open transaction, or into a new one. It
// blocks while too much waits to be sent. [Sink.Commit] reports its failure.
// The record's timestamp is a time during the transaction.
func (s *Sink) Write(m Message) {
	if !s.begin() {
		return
	}
	size := m.size()
	s.records, s.bytes = s.records+1, s.bytes+size
	if s.block == nil || !s.block.fits(size, len(m.Headers)) {
		s.closeBlock()
		s.block = newBlock(s, size, len(m.Headers))
	}
	s.client.Produce(s.ctx, s.block.copy(&m), s.block.sent)
	if size > blockBytes {
		s.closeBlock()
	}
}

// closeBlock waits while too many blocks are in use. A small one counts only
// from now, so that a sink with nothing to write keeps no other waiting.
func (s *Sink) closeBlock() {
	if b := s.block; b != nil {
		s.written.Add(int64(len(b.bytes)))
		s.block = nil
		if cap(b.bytes) <= blockBytes {
			b.charge(blockBytes)
		}
		b.release()
	}
}

// Flush waits until Kafka has all that was written. The transaction stays open.
func (s *Sink) Flush() error {
	if !s.begin() {
		return s.Err()
	}
	s.closeBlock()
	if err := s.client.Flush(s.ctx); err != nil {
		s.fail(fmt.Errorf("waiting for Kafka to take a transaction's records: %w", err))
	}
	return s.Err()
}

// Written returns the size of the open transaction.
func (s *Sink) Written() (records, bytes int) { return s.records, s.bytes }

// Waited returns for how long writes have blocked in all.
func (s *Sink) Waited() time.Duration { return s.waited }

// begin reports whether a transaction is open.
func (s *Sink) begin() bool {
	if s.ctx == nil {
		if s.Err() != nil {
			return false
		}
		if err := s.client.BeginTransaction(); err != nil {
			s.fail(fmt.Errorf("beginning a transaction: %w", err))
			return false
		}
		s.ctx, s.cancel = context.WithTimeout(s.life, Timeout)
		s.throttledBefore.Store(int64(s.Progress().Throttled))
	}
	return true
}

// WriteError is the failure of a message.
type WriteError struct {
	Topic string
	Err   error
}

func (e *WriteError) Error() string { return fmt.Sprintf("writing to %s: %v", e.Topic, e.Err) }
func (e *WriteError) Unwrap() error { return e.Err }

// Err returns the sink's first failure.
func (s *Sink) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *Sink) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = s.blame(err)
	}
}

// Commit ends the transaction with a checkpoint message and the offsets. It
// returns the checkpoint's offset once that is known, even with an error: the
// transaction may have committed all the same, and a reader can tell by it.
//
// There is always a checkpoint because the client would leave a transaction of
// offsets alone open, and report success.
func (s *Sink) Commit(checkpoint Message, offsets []Offset) (checkpointOffset int64, err error) {
	if !s.begin() {
		return -1, s.Err()
	}
	defer func() {
		err = s.blame(err)
		s.cancel()
		s.ctx = nil
		s.records = 0
		s.bytes = 0
		if err != nil {
			s.fail(err)
		}
	}()
	s.closeBlock()
	last := newBlock(s, checkpoint.size(), len(checkpoint.Headers))
	defer last.release()
	record := last.copy(&checkpoint)
	s.written.Add(int64(len(last.bytes)))
	s.client.Produce(s.ctx, record, last.sent)
	if err := s.client.Flush(s.ctx); err != nil {
		return -1, errors.Join(s.Err(), fmt.Errorf("waiting for Kafka to take a transaction's records: %w", err))
	}
	// The client would commit the rest of a transaction in which a record failed.
	if err := s.Err(); err != nil {
		return -1, err
	}
	if err := s.commitOffsets(offsets); err != nil {
		return -1, fmt.Errorf("committing offsets for group %s: %w", s.group, err)
	}
	if err := s.client.EndTransaction(s.ctx, kgo.TryCommit); err != nil {
		return record.Offset, fmt.Errorf("committing a transaction: %w", err)
	}
	return record.Offset, nil
}
