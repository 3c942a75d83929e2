package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// latency produces the load at its own pace. For every result it takes the time from handing the
// producer the event that closes the window until a read_committed consumer has the result.
func latency(ctx context.Context, j *job) (figures, error) {
	j.input = j.id + ".input"
	if _, err := j.kafka.createTopic(ctx, j.input, j.load.partitions); err != nil {
		return nil, err
	}
	p, err := j.start(ctx)
	if err != nil {
		return nil, err
	}
	if err := await(ctx, "readiness", func() (bool, error) {
		_, err := p.get(ctx, "/readyz")
		return err == nil, p.alive()
	}); err != nil {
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
		closedAt, err = j.producePaced(groupCtx)
		return errors.Join(err, sleep(groupCtx, 2*time.Second))
	})
	if err := errors.Join(group.Wait(), p.stop()); err != nil {
		return nil, err
	}

	var waitsMs []float64
	for _, want := range j.reference(j.load, j.window).results {
		closed, ok := closedAt[want.endMs]
		if !ok {
			continue
		}
		if len(arrivals[want.endMs]) == 0 {
			return nil, fmt.Errorf("a result of the window that ends at %d ms had not come 2 s after the last event", want.endMs)
		}
		waitsMs = append(waitsMs, arrivals[want.endMs][0].Sub(closed).Seconds()*1000)
		arrivals[want.endMs] = arrivals[want.endMs][1:]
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
func (j *job) producePaced(ctx context.Context) (map[int64]time.Time, error) {
	const tickMs = 5 // events are sent in bursts this far apart

	producer, err := kgo.NewClient(kgo.SeedBrokers(j.kafka.addr), kgo.DefaultProduceTopic(j.input),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	if err != nil {
		return nil, err
	}
	defer producer.Close()

	closedAt := map[int64]time.Time{}
	greatestMs := make([]int64, j.load.partitions)
	nextEndMs := disorderMs + j.window.size.Milliseconds()
	partitionOf, filler, started := j.load.partitioner(), newFiller(), time.Now()
	var burst []*kgo.Record
	var tick int64
	for e := range j.load.all() {
		if now := (e.sentMs - disorderMs) / tickMs; now > tick {
			if err := producer.ProduceSync(ctx, burst...).FirstErr(); err != nil {
				return nil, err
			}
			burst, tick = nil, now
			time.Sleep(time.Until(started.Add(time.Duration(tick*tickMs) * time.Millisecond)))
		}
		record := &kgo.Record{Key: appendKey(nil, e.key), Value: e.appendJSON(nil, filler)}
		burst = append(burst, record)
		partition := partitionOf(record.Key)
		greatestMs[partition] = max(greatestMs[partition], e.timeMs)
		if slices.Min(greatestMs)-bound.Milliseconds() >= nextEndMs {
			closedAt[nextEndMs] = time.Now()
			nextEndMs += j.window.size.Milliseconds()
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
			_, r, err := parseResult(record.Value)
			if err != nil {
				return err
			}
			arrivals[r.endMs] = append(arrivals[r.endMs], now)
		}
	}
	return nil
}
