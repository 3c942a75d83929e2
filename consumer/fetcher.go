package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/core/budget"
)

const (
	fetchTimeout = 30 * time.Second
	// closeTimeout is how long Close waits for a broker to forget a session.
	closeTimeout = 500 * time.Millisecond
)

// A fetcher keeps one fetch in flight to one broker, as its lane says.
type fetcher struct {
	consumer *Consumer
	broker   int32
	wake     chan struct{}
	session  session
	lookedAt time.Time // for removed tails

	// Under the consumer's lock.
	lane    *budget.Lane[*owner]
	trouble error // why the last fetch failed as a whole
}

func (f *fetcher) run() {
	c := f.consumer
	defer f.closeSession()
	for c.ctx.Err() == nil {
		request := f.nextRequest()
		if request == nil {
			c.sleep(leaderAge, f.wake)
			continue
		}
		throttled, err := f.fetch(request)
		outcome := budget.Answered
		switch {
		case err != nil:
			outcome = budget.Failed
			f.session.reset()
			signal(c.stale)
		case throttled > 0:
			outcome = budget.Throttled
			c.throttled.Add(time.Now(), throttled)
		}
		c.mu.Lock()
		rest := f.lane.Done(outcome)
		if !isSessionError(err) {
			f.trouble = err
		}
		c.mu.Unlock()

		switch {
		case throttled > 0:
			// The client would wait too, but hold up all else that it sends to the broker.
			c.sleep(throttled, nil)
		case rest.UntilWoken:
			c.sleep(rest.Time, f.wake)
		case rest.Time > 0:
			c.sleep(rest.Time, nil)
		}
		if outcome == budget.Answered && rest.Time > 0 {
			f.passRemovedTails()
		}
	}
}

func (f *fetcher) nextRequest() *kmsg.FetchRequest {
	c := f.consumer
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-f.wake: // whatever it was about is seen now
	default:
	}
	fetch, ok := f.lane.Next(time.Since(c.startedAt), f.session.epoch == initialEpoch)
	if !ok {
		return nil
	}
	request := f.session.request(fetch)
	request.Rack = c.rack
	if len(c.partitions) == 1 {
		request.SessionEpoch = finalEpoch // a session would save nothing
	}
	return request
}

func (f *fetcher) send(ctx context.Context, request *kmsg.FetchRequest, timeout time.Duration) (*kmsg.FetchResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	versioned := kmsg.Request(request)
	if f.session.byName {
		versioned = fetchByName{request}
	}
	answer, err := f.consumer.client.Broker(int(f.broker)).Request(ctx, versioned)
	if err != nil {
		return nil, err
	}
	response := answer.(*kmsg.FetchResponse)
	return response, kerr.ErrorForCode(response.ErrorCode)
}

// closeSession frees one of the broker's few places for sessions.
func (f *fetcher) closeSession() {
	if f.session.id != 0 {
		_, _ = f.send(context.Background(), newFetchRequest(f.session.id, finalEpoch), closeTimeout) // else it expires
	}
}

// fetch sends a request and queues its records. It returns how long the broker wants us to wait.
func (f *fetcher) fetch(request *kmsg.FetchRequest) (throttled time.Duration, err error) {
	response, err := f.send(f.consumer.ctx, request, fetchTimeout)
	if err != nil {
		return 0, err
	}
	f.session.answered(response.SessionID)
	responseBytes := 0
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			const headBytes = 40
			responseBytes += headBytes + len(topic.Partitions[i].RecordBatches)
		}
	}
	for t := range response.Topics {
		topic := &response.Topics[t]
		for i := range topic.Partitions {
			if asked, ok := f.session.requestOf(topic, topic.Partitions[i].Partition); ok {
				f.take(asked, &topic.Partitions[i], responseBytes)
			}
		}
	}
	return time.Duration(response.ThrottleMillis) * time.Millisecond, nil
}

// take deals with one partition's part of a response.
func (f *fetcher) take(asked partitionRequest, answer *kmsg.FetchResponseTopicPartition, responseBytes int) {
	p := asked.partition
	c := f.consumer
	from := asked.from
	fetched := chunk{end: from}
	largest := 0
	err := kerr.ErrorForCode(answer.ErrorCode)
	if err == nil {
		fetched, largest, err = splitBatches(answer.RecordBatches, answer.AbortedTransactions, from)
	}
	if fetched.end != from {
		fetched.detach(responseBytes)
	}
	resume := from.Offset
	diverged := err == nil && answer.DivergingEpoch.EndOffset >= 0
	switch {
	case diverged:
		// An epoch that ends beyond what was read has lost none of it.
		resume = min(resume, answer.DivergingEpoch.EndOffset)
	case errors.Is(err, kerr.OffsetOutOfRange):
		resume = c.nearestOffset(p, from.Offset)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if p.next != from || p.fetcher != f {
		return // it has moved meanwhile
	}
	// A leader cannot place an epoch later than its own, which only another log can have had.
	replaced := errors.Is(err, kerr.OffsetOutOfRange) && from.Epoch > asked.leaderEpoch && asked.leaderEpoch >= 0
	switch {
	case (resume != from.Offset || replaced) && f.broker == p.leader:
		p.fail(&LostError{p.Source, from.Offset, resume})
	case diverged:
		p.next.Epoch = -1
		c.assign(p, p.leader)
	case fetched.end != from:
		// An error after some batches is met again by the next fetch.
		f.accept(p, answer, fetched, largest)
	case errors.Is(err, errNewFormat):
		p.fail(&DamagedError{p.Source, from.Offset, err})
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		p.fail(err)
	case err != nil:
		c.setAside(p, err)
	case answer.PreferredReadReplica >= 0 && answer.PreferredReadReplica != f.broker:
		c.assign(p, answer.PreferredReadReplica)
	default:
		f.accept(p, answer, fetched, largest)
	}
}

// accept needs the consumer's lock.
func (f *fetcher) accept(p *Partition, answer *kmsg.FetchResponseTopicPartition, fetched chunk, largest int) {
	p.facts = Facts{HighWatermark: answer.HighWatermark, StableOffset: answer.LastStableOffset}
	behind := fetched.end.Offset < answer.LastStableOffset
	if f.lane.Accept(p.account, budget.Answer{Bytes: fetched.bytes, BatchBytes: largest, Behind: behind}) && fetched.bytes > 0 {
		p.enqueue(fetched)
	} else {
		fetched.buffer.release()
	}
}
