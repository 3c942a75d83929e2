// Package consumer reads Kafka partitions one record at a time, each at the
// pace that its caller chooses, and reports facts about them.
//
// It sends its own fetch requests over a franz-go client rather than polling
// that client. Polling decodes whole responses ahead of use, throws them away
// at a pause, and hides the difference between a partition that is empty and
// one that cannot be reached. Here batches wait compressed, under one budget,
// and reading a record allocates nothing.
//
// Only committed records are returned.
package consumer

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// budgetBytes is how much the partitions together fetch ahead of use. Up
	// to three times as much is allowed so that none of them starves.
	budgetBytes = 4 << 20
	// heldBytes is how much paused partitions may keep of half-read batches.
	heldBytes = 16 << 20
)

// Consumer reads the partitions added to it. One goroutine may use it and its
// partitions, except where a method says otherwise.
type Consumer struct {
	client *kgo.Client
	rack   string
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
	ready  chan struct{}
	stale  chan struct{} // asks for fresh leaders

	// Of the reading goroutine.
	buffers      buffers
	decompressor kgo.Decompressor
	heldBytes    int

	mu          sync.Mutex
	partitions  []*Partition
	fetchers    map[int32]*fetcher
	queuedBytes int
	batchBytes  int // a running average
}

// New returns a consumer without partitions. If the client has a rack, the
// consumer follows the brokers' advice on which replica to read.
func New(client *kgo.Client) *Consumer {
	c := &Consumer{
		client: client, ready: make(chan struct{}, 1), stale: make(chan struct{}, 1),
		fetchers: map[int32]*fetcher{},
	}
	c.rack, _ = client.OptValue(kgo.Rack).(string)
	c.decompressor = kgo.DefaultDecompressor(&c.buffers)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.wg.Go(c.followLeaders)
	return c
}

// Source names a partition.
type Source struct {
	Topic string
	// TopicID keeps a recreated topic from being taken for the one that was meant.
	TopicID   [16]byte
	Partition int32
}

// Position is a place in a partition.
type Position struct {
	// Offset is that of the next record to read.
	Offset int64
	// Epoch is the leader epoch of the record before it, or -1. With it, a log
	// that was cut back and has grown again is noticed.
	Epoch int32
}

// Add starts fetching a partition.
func (c *Consumer) Add(source Source, from Position) *Partition {
	p := &Partition{Source: source, consumer: c, position: from, next: from, leader: noBroker, readFrom: noBroker}
	p.record.Topic, p.record.Partition = source.Topic, source.Partition
	c.mu.Lock()
	c.partitions = append(c.partitions, p)
	c.mu.Unlock()
	signal(c.stale)
	return p
}

// Ready receives when some partition may have something new.
func (c *Consumer) Ready() <-chan struct{} { return c.ready }

// Close stops all fetching. It leaves the client open.
func (c *Consumer) Close() {
	c.cancel()
	c.wg.Wait()
}

// shareBytes is one partition's part of the budget.
func (c *Consumer) shareBytes() int {
	return min(max(budgetBytes/len(c.partitions), 16<<10), 1<<20)
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// buffers lends the decompressor memory for a batch.
type buffers struct{ spare []byte }

func (b *buffers) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	spare := b.spare
	b.spare = nil
	return spare
}

func (b *buffers) PutDecompressBytes(buffer []byte) {
	if cap(buffer) > cap(b.spare) && cap(buffer) <= 4<<20 {
		b.spare = buffer
	}
}
