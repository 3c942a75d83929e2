package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

// latency produces the load at its own pace. For every result it takes the time from handing the
// producer the event that closes the window until a read_committed consumer has the result.
func latency(ctx context.Context, j *job) (figures, error) {
	producer, err := j.ownInput(ctx)
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	p, err := j.startReady(ctx)
	if err != nil {
		return nil, err
	}

	var closedAt map[int64]time.Time
	arrivals := map[int64][]time.Time{}
	group, groupCtx := errgroup.WithContext(ctx)
	reading, stopReading := context.WithCancel(groupCtx)
	defer stopReading()
	group.Go(func() error { return j.noteArrivals(reading, arrivals) })
	group.Go(func() (err error) {
		defer stopReading()
		closedAt, err = j.producePaced(groupCtx, producer)
		return errors.Join(err, sleep(groupCtx, 2*time.Second))
	})
	if err := errors.Join(group.Wait(), p.stop()); err != nil {
		return nil, err
	}

	var waitsMs []float64
	due := j.expected(j.work).Ends()
	for endMs, closed := range closedAt {
		if len(arrivals[endMs]) < due[endMs] {
			return nil, fmt.Errorf("a result of the window that ends at %d ms had not come 2 s after the last event", endMs)
		}
		for _, arrived := range arrivals[endMs] {
			waitsMs = append(waitsMs, arrived.Sub(closed).Seconds()*1000)
		}
	}
	if len(waitsMs) == 0 {
		return nil, errors.New("no window closed")
	}
	return j.finish(ctx, figures{
		medianLatency: median(waitsMs), p99Latency: quantile(waitsMs, 0.99), windowsTimed: float64(len(closedAt)),
	})
}

// producePaced returns, by window end, when the event that closes the window was sent. It leaves out
// the windows of the first seconds, which are only partly filled and pay for opening connections.
func (j *job) producePaced(ctx context.Context, producer *kgo.Client) (map[int64]time.Time, error) {
	const tickMs = 5 // events are sent in bursts this far apart
	const firstMs = workload.OriginMs + workload.DisorderMs

	closedAt := map[int64]time.Time{}
	greatestMs := make([]int64, j.layout.partitions)
	sizeMs := j.work.Window.Size.Milliseconds()
	nextEndMs := firstMs + sizeMs
	partitionOf := j.layout.partitioner()
	started := time.Now()
	var burst []*kgo.Record
	var tick int64
	for r := range j.work.Records() {
		if now := (r.TimestampMs - firstMs) / tickMs; now > tick {
			if err := producer.ProduceSync(ctx, burst...).FirstErr(); err != nil {
				return nil, err
			}
			burst, tick = nil, now
			time.Sleep(time.Until(started.Add(time.Duration(tick*tickMs) * time.Millisecond)))
		}
		burst = append(burst, copyOf(r))
		partition := partitionOf(r.Key)
		greatestMs[partition] = max(greatestMs[partition], r.EventMs)
		if slices.Min(greatestMs)-j.work.Bound.Milliseconds() >= nextEndMs {
			closedAt[nextEndMs] = time.Now()
			nextEndMs += sizeMs
		}
	}
	return closedAt, producer.ProduceSync(ctx, burst...).FirstErr()
}

// noteArrivals lists, by window end, when each result was read, until ctx ends.
func (j *job) noteArrivals(ctx context.Context, arrivals map[int64][]time.Time) error {
	reader, err := j.kafka.reader(j.results())
	if err != nil {
		return err
	}
	defer reader.Close()
	for ctx.Err() == nil {
		fetches := reader.PollFetches(ctx)
		now := time.Now()
		for record := range fetches.RecordsAll() {
			endMs, err := workload.WindowEnd(record.Value)
			if err != nil {
				return err
			}
			arrivals[endMs] = append(arrivals[endMs], now)
		}
	}
	return nil
}
