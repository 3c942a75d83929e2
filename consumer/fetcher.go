package consumer

import (
	"context"
	"errors"
	"math/bits"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	responseBytes = 2 << 20
	// After a response smaller than smallBytes the next fetch waits gatherTime,
	// so that live traffic is read in batches and not a record a request.
	smallBytes = 64 << 10
	gatherTime = 5 * time.Millisecond

	firstRetry = 5 * time.Millisecond
	longPoll   = 500 * time.Millisecond
	shortPoll  = 100 * time.Millisecond
)

// A fetcher keeps one fetch in flight to one broker.
type fetcher struct {
	consumer *Consumer
	broker   int32
	wake     chan struct{}
	session  session
	rotation int
	batches  []batch
}

func (f *fetcher) run() {
	for retry := firstRetry; f.consumer.ctx.Err() == nil; {
		hungry, everyone := f.choose()
		if len(hungry) == 0 {
			f.sleep(longPoll, f.wake)
			continue
		}
		request := f.session.request(hungry)
		request.IsolationLevel, request.Rack = readCommitted, f.consumer.rack
		request.MinBytes, request.MaxBytes = 1, responseBytes
		// A long poll of the quiet partitions would keep the busy ones waiting
		// once they have room again.
		busy := !everyone && time.Since(f.session.grownAt) < time.Second
		switch {
		case everyone:
			request.MaxWaitMillis = int32(longPoll.Milliseconds())
		case !busy:
			request.MaxWaitMillis = int32(shortPoll.Milliseconds())
		}

		size, ok := f.fetch(request)
		if retry = min(2*retry, longPoll); ok {
			retry = firstRetry
		}
		switch {
		case !ok:
			signal(f.consumer.stale)
			f.sleep(retry, nil)
		case size == 0 && busy:
			f.sleep(4*gatherTime, f.wake)
		case size < smallBytes && everyone:
			f.sleep(gatherTime, nil)
		}
	}
}

const readCommitted = 1

func (f *fetcher) sleep(d time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-wake:
	case <-f.consumer.ctx.Done():
	}
}

// choose returns the broker's partitions that have room, and whether that is all of them.
func (f *fetcher) choose() (hungry []wish, everyone bool) {
	c := f.consumer
	c.mu.Lock()
	defer c.mu.Unlock()
	// A partition's limit must take a batch, or it is served only when it is
	// first. Rounding keeps it from changing, and being sent again, every time.
	limit := min(max(c.shareBytes(), 1<<bits.Len(uint(c.batchBytes*3/2))), 1<<20)
	hungry, everyone = f.session.wishes[:0], true
	f.rotation++
	for i := range c.partitions {
		switch p := c.partitions[(i+f.rotation)%len(c.partitions)]; {
		case p.readFrom != f.broker:
		case p.hungry():
			hungry = append(hungry, wish{p, p.next, p.leaderEpoch, int32(limit)})
		default:
			everyone = false
		}
	}
	return hungry, everyone
}

// fetch sends a request and queues its records. It returns their size, and
// whether all went well.
func (f *fetcher) fetch(request *kmsg.FetchRequest) (size int, ok bool) {
	c := f.consumer
	ctx, cancel := context.WithTimeout(c.ctx, 30*time.Second)
	defer cancel()
	response, err := request.RequestWith(ctx, c.client.Broker(int(f.broker)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		if !isSessionError(err) {
			f.report(err)
		}
		f.session.reset()
		return 0, false
	}
	f.report(nil)
	ok = true
	for t := range response.Topics {
		topic := &response.Topics[t]
		for i := range topic.Partitions {
			answer := &topic.Partitions[i]
			if w, asked := f.session.wishFor(topic, answer.Partition); asked {
				size += len(answer.RecordBatches)
				ok = f.take(w, answer) && ok
			}
		}
	}
	if f.session.answered(response.SessionID); !ok {
		f.session.reset()
	}
	if size > 0 {
		signal(c.ready)
	}
	return size, ok
}

// report sets the trouble of all the partitions that were asked for.
func (f *fetcher) report(trouble error) {
	f.consumer.mu.Lock()
	defer f.consumer.mu.Unlock()
	for _, w := range f.session.wishes {
		w.partition.facts.Trouble = trouble
		if trouble != nil {
			w.partition.readFrom = w.partition.leader
		}
	}
}

// take queues one partition's part of a response.
func (f *fetcher) take(w wish, answer *kmsg.FetchResponseTopicPartition) (ok bool) {
	p, c := w.partition, f.consumer
	err := kerr.ErrorForCode(answer.ErrorCode)
	if f.batches = f.batches[:0]; err == nil {
		f.batches, err = splitBatches(f.batches, answer.RecordBatches, answer.AbortedTransactions, w.from.Offset)
		defer clear(f.batches)
	}
	resume := answer.DivergingEpoch.EndOffset
	if errors.Is(err, kerr.OffsetOutOfRange) {
		resume = c.nearestOffset(p, w.from.Offset)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if p.next != w.from {
		return true // the reader moved meanwhile
	}
	p.enqueue(f.batches)
	switch {
	case resume >= 0 && resume != w.from.Offset && f.broker == p.leader:
		p.fail(&LostError{p.Source, w.from.Offset, resume})
	case resume >= 0:
		// A follower that lags, or a leader that no longer knows the epoch.
		p.readFrom, p.next.Epoch = p.leader, -1
		return false
	case errors.Is(err, errOldFormat):
		p.fail(&DamagedError{p.Source, p.next.Offset, err})
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		p.fail(err)
	case err != nil:
		p.facts.Trouble, p.readFrom = err, p.leader
		return false
	case answer.PreferredReadReplica >= 0 && c.rack != "":
		c.assign(p, answer.PreferredReadReplica)
	default:
		p.facts.HighWatermark, p.facts.StableOffset = answer.HighWatermark, answer.LastStableOffset
	}
	return true
}
