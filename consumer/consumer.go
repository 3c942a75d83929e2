// Package consumer reads Kafka partitions, each at the pace that its caller
// chooses, and reports facts about them.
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
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/core/budget"
	"github.com/tidemark-stream/tidemark/internal/throttle"
)

// DefaultMemory is the bytes that [New] gives a consumer.
const DefaultMemory = budget.DefaultBytes

// Memory is a budget for fetched and decompressed batches, which consumers may
// share. Partitions that are not paused must be read sooner or later: the
// others wait for their room. Any goroutine may use it.
type Memory struct {
	mu     sync.Mutex // also of its consumers and their partitions
	budget *budget.Budget[*owner]
}

// NewMemory returns a budget. It is passed by at most one fetch, and by what one record takes to read.
func NewMemory(bytes int) *Memory { return &Memory{budget: budget.New[*owner](bytes)} }

// Held returns the bytes in use.
func (m *Memory) Held() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.budget.Held()
}

// Consumer reads the partitions added to it. One goroutine may use it and its
// partitions, except where a method says otherwise.
type Consumer struct {
	client    *kgo.Client
	rack      string
	ctx       context.Context
	cancel    context.CancelFunc
	wg        sync.WaitGroup
	ready     chan struct{}
	stale     chan struct{} // asks for fresh leaders
	startedAt time.Time
	throttled throttle.Clock

	mu         *sync.Mutex
	budget     *budget.Budget[*owner]
	partitions []*Partition
	fetchers   map[int32]*fetcher
	news       []*Partition
}

// New returns a consumer without partitions, with a memory of its own. It
// follows the brokers' advice on which replica to read, given the client's rack.
func New(client *kgo.Client) *Consumer { return NewMemory(DefaultMemory).NewConsumer(client) }

// NewConsumer is [New] within this memory.
func (m *Memory) NewConsumer(client *kgo.Client) *Consumer {
	c := &Consumer{
		client: client, ready: make(chan struct{}, 1), stale: make(chan struct{}, 1), startedAt: time.Now(),
		mu: &m.mu, budget: m.budget, fetchers: map[int32]*fetcher{},
	}
	c.rack, _ = client.OptValue(kgo.Rack).(string)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.wg.Go(c.followLeaders)
	return c
}

// Source names a partition.
type Source struct {
	Topic string
	// TopicID keeps a recreated topic from being taken for the one that was
	// meant. If it is zero, the topic goes by its name.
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
	p := &Partition{Source: source, consumer: c, position: from, next: from, stop: math.MaxInt64, leader: noBroker, leaderEpoch: -1, stuckAt: -1}
	c.mu.Lock()
	p.account = c.budget.Add((*owner)(p))
	c.partitions = append(c.partitions, p)
	c.mu.Unlock()
	signal(c.stale)
	return p
}

// Ready receives when some partition may have something new.
func (c *Consumer) Ready() <-chan struct{} { return c.ready }

// News overwrites into with the partitions that may have got something new since the last call.
func (c *Consumer) News(into []*Partition) []*Partition {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.news {
		p.inNews = false
	}
	into = append(into[:0], c.news...)
	c.news = c.news[:0]
	return into
}

// Throttled returns for how long, in all, a quota has held up some fetch. Any goroutine may call it.
func (c *Consumer) Throttled() time.Duration { return c.throttled.Total(time.Now()) }

// Close stops all fetching, and gives back the memory. It leaves the client open.
func (c *Consumer) Close() {
	c.cancel()
	c.wg.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.partitions {
		p.drop()
		p.account.Remove()
	}
	for _, f := range c.fetchers {
		f.lane.Remove()
	}
	c.partitions, c.fetchers = nil, nil
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// sleep ends early if the consumer is closed, or wake receives.
func (c *Consumer) sleep(d time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-wake:
	case <-c.ctx.Done():
	}
}
