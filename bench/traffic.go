package main

import (
	"bytes"
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

// burstInterval is how far apart live events are sent.
const burstInterval = 5 * time.Millisecond

// preload gives the job an input of its own, and has it commit the whole load with its windows left open.
func (j *job) preload(ctx context.Context) error {
	load := j.topic()
	j.input = j.id + ".input"
	if err := j.kafka.load(ctx, j.input, load); err != nil {
		return err
	}
	_, err := j.runToExit(ctx, "STOP_AT=caught_up")
	return err
}

// Traffic goes on with a job's load at the pace of its event time, until it is stopped.
type traffic struct {
	// next is the place in the load of the first event that has not been handed to the producer.
	next   atomic.Int64
	cancel context.CancelFunc
	ended  chan error
}

func (j *job) startTraffic(ctx context.Context) (*traffic, error) {
	producer, err := j.producer()
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancel(ctx)
	t := &traffic{cancel: cancel, ended: make(chan error, 1)}
	t.next.Store(int64(j.work.Events))
	load := j.work.Load
	go func() {
		defer producer.Close()
		t.ended <- t.produce(ctx, producer, load, running.Done())
	}()
	return t, nil
}

// produce stops only between bursts, so that next says exactly what the topic holds.
func (t *traffic) produce(ctx context.Context, producer *kgo.Client, load workload.Load, stop <-chan struct{}) error {
	first := load.Events
	started := time.Now()
	for ticks := time.Tick(burstInterval); ; {
		select {
		case <-stop:
			return nil
		case <-ticks:
		}
		from := load.Events
		load.Events = first + int(time.Since(started)/load.Every)
		var burst []*kgo.Record
		for r := range load.RecordsFrom(from) {
			burst = append(burst, copyOf(r))
		}
		t.next.Store(int64(load.Events))
		if err := producer.ProduceSync(ctx, burst...).FirstErr(); err != nil {
			return err
		}
	}
}

// finishLive ends the traffic and the replicas, fires what is open, and verifies every final result.
func (j *job) finishLive(ctx context.Context, t *traffic, f figures, replicas ...*process) (figures, error) {
	t.cancel()
	err := <-t.ended
	for _, p := range replicas {
		err = errors.Join(err, p.stop())
	}
	if err != nil {
		return nil, err
	}
	if _, err := j.runToExit(ctx, "STOP_AT=end"); err != nil {
		return nil, err
	}
	sent := j.work
	sent.Events = int(t.next.Load())
	checker := sent.Expected().Checker()
	err = j.kafka.readAll(ctx, j.results(), func(r *kgo.Record) error {
		if bytes.Contains(r.Value, []byte(`"firing":"early"`)) {
			return nil
		}
		if j.pulse != nil {
			if taken, err := j.pulse.take(r.Key, r.Value); taken {
				return err
			}
		}
		return checker.Add(r.Value)
	})
	if err == nil && j.pulse != nil {
		err = j.pulse.complete(sent.Load)
	}
	if err != nil {
		return nil, err
	}
	f[resultsChecked] = float64(checker.Checked)
	return f, checker.Complete(workload.Everything)
}

// startReady starts a replica and waits as Kubernetes would, until it says that it is ready.
func (j *job) startReady(ctx context.Context, settings ...string) (*process, error) {
	p, err := j.start(ctx, settings...)
	if err != nil {
		return nil, err
	}
	return p, p.awaitReady(ctx)
}

func (p *process) awaitReady(ctx context.Context) error {
	return await(ctx, "readiness", func() (bool, error) {
		_, err := p.get(ctx, "/readyz")
		return err == nil, p.alive()
	})
}

// activeShards is the number of shards on which a replica works.
func (j *job) activeShards(ctx context.Context, p *process) int {
	text, _ := p.get(ctx, "/metrics") // One that does not answer works on none.
	return int(numberAfter(text, `tidemark_active_shards{app_id="`+j.id+`"}`))
}

// awaitBalance waits until the replicas work on all shards, and none has two more than another.
func (j *job) awaitBalance(ctx context.Context, shards int, replicas ...*process) error {
	// Asking for the metrics costs the replicas CPU time.
	const pause = 200 * time.Millisecond

	return await(ctx, "the shards to be shared", func() (bool, error) {
		err := sleep(ctx, pause)
		total := 0
		most := 0
		fewest := math.MaxInt
		for _, p := range replicas {
			active := j.activeShards(ctx, p)
			total += active
			most = max(most, active)
			fewest = min(fewest, active)
			err = errors.Join(err, p.alive())
		}
		return total == shards && most-fewest <= 1, err
	})
}

// startPair starts the owner of a job's one shard, and then a replica with a copy of it.
func (j *job) startPair(ctx context.Context, settings ...string) (owner, standby *process, err error) {
	if owner, err = j.startReady(ctx, settings...); err != nil {
		return nil, nil, err
	}
	if err := j.awaitBalance(ctx, 1, owner); err != nil {
		return nil, nil, err
	}
	standby, err = j.startReady(ctx, settings...)
	return owner, standby, err
}
