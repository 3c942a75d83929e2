package main

import (
	"context"
	"errors"
	"log"
	"slices"
	"sync"
	"time"
)

const (
	// replicaTimeout is the default of REPLICA_TIMEOUT.
	replicaTimeout = 10 * time.Second
	// heartbeatInterval is how often a replica asks its group for news.
	heartbeatInterval = 500 * time.Millisecond
	// settling is how long results are still watched once a change seems to be over.
	settling = 2 * time.Second
)

// silences times the gaps between results. It does so for the keys of each input
// partition apart, since the results of one shard would hide the pause of another.
type silences struct {
	mu      sync.Mutex
	last    []time.Time
	longest time.Duration
}

func (s *silences) note(partition int, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.last[partition].IsZero() {
		s.longest = max(s.longest, now.Sub(s.last[partition]))
	}
	s.last[partition] = now
}

// heardSince reports whether every partition has had a result after a time.
func (s *silences) heardSince(since time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.MinFunc(s.last, time.Time.Compare).After(since)
}

// take returns the longest gap that has ended since it was last called.
func (s *silences) take() (longest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	longest, s.longest = s.longest, 0
	return longest
}

// during returns the longest gap, in seconds, from the start of a change until results flow again after it.
func (s *silences) during(ctx context.Context, change func() error) (float64, error) {
	s.take()
	if err := change(); err != nil {
		return 0, err
	}
	settled := time.Now().Add(settling)
	err := await(ctx, "results", func() (bool, error) { return s.heardSince(settled), nil })
	return s.take().Seconds(), err
}

// watchSilences reads committed results until ctx ends.
func (j *job) watchSilences(ctx context.Context) (*silences, error) {
	reader, err := j.kafka.reader(j.results())
	if err != nil {
		return nil, err
	}
	s := &silences{last: make([]time.Time, j.layout.used)}
	partitionOf := j.layout.partitioner()
	go func() {
		defer reader.Close()
		for ctx.Err() == nil {
			fetches := reader.PollFetches(ctx)
			now := time.Now()
			for record := range fetches.RecordsAll() {
				s.note(partitionOf(record.Key), now)
			}
		}
	}()
	return s, nil
}

// A fleet is the running replicas of a job, the oldest first.
type fleet struct {
	*job
	shards   int
	replicas []*process
}

func (f *fleet) add(ctx context.Context) error {
	p, err := f.startReady(ctx)
	f.replicas = append(f.replicas, p)
	return err
}

// awaitReady also waits for a replica that was ready at first, and has since been given a copy.
func (f *fleet) awaitReady(ctx context.Context) error {
	for _, p := range f.replicas {
		if err := p.awaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) balance(ctx context.Context) error {
	return f.awaitBalance(ctx, f.shards, f.replicas...)
}

func (f *fleet) grow(ctx context.Context) error {
	if err := f.add(ctx); err != nil {
		return err
	}
	return f.balance(ctx)
}

// roll replaces every replica as the chart's Deployment does: an old one is stopped once a new one has
// started and all are ready. The wait stands for minReadySeconds, in which the copies are handed out anew.
func (f *fleet) roll(ctx context.Context) error {
	for range len(f.replicas) {
		if err := f.add(ctx); err != nil {
			return err
		}
		if err := errors.Join(sleep(ctx, settling), f.awaitReady(ctx)); err != nil {
			return err
		}
		if err := f.replicas[0].stop(); err != nil {
			return err
		}
		f.replicas = f.replicas[1:]
	}
	return f.balance(ctx)
}

// endOwner ends a replica that works on a shard, and waits until the others have taken over.
func (f *fleet) endOwner(ctx context.Context, end func(*process) error) error {
	if err := f.awaitReady(ctx); err != nil {
		return err
	}
	at := slices.IndexFunc(f.replicas, func(p *process) bool { return f.activeShards(ctx, p) > 0 })
	if at < 0 {
		return errors.New("no replica works on a shard")
	}
	if err := end(f.replicas[at]); err != nil {
		return err
	}
	f.replicas = slices.Delete(f.replicas, at, at+1)
	return f.balance(ctx)
}

// pauses measures how long results pause while the replicas of a job with live traffic come and go.
func pauses(shards int) measurement {
	return func(ctx context.Context, j *job) (figures, error) {
		j.addPulse()
		if err := j.preload(ctx); err != nil {
			return nil, err
		}
		watching, stopWatching := context.WithCancel(ctx)
		defer stopWatching()
		gaps, err := j.watchSilences(watching)
		if err != nil {
			return nil, err
		}
		live, err := j.startTraffic(ctx)
		if err != nil {
			return nil, err
		}

		group := &fleet{job: j, shards: shards}
		grow := func() error { return group.grow(ctx) }
		kill := func(p *process) error {
			p.kill()
			return nil
		}
		f := figures{}
		for _, step := range []struct {
			metric metric // empty for a step that only prepares the next
			change func() error
		}{
			{"", grow},
			{pauseAtRest, func() error { return sleep(ctx, settling) }},
			{pauseOnAdding, grow},
			{pauseOnRolling, func() error { return group.roll(ctx) }},
			{pauseOnStop, func() error { return group.endOwner(ctx, (*process).stop) }},
			{"", grow},
			{pauseOnKill, func() error { return group.endOwner(ctx, kill) }},
		} {
			seconds, err := gaps.during(ctx, step.change)
			if err != nil {
				return nil, err
			}
			if step.metric != "" {
				log.Printf("%s: %s=%s", j.name(), step.metric, number(seconds))
				f[step.metric] = seconds
			}
		}
		stopWatching()
		return j.finishLive(ctx, live, f, group.replicas...)
	}
}

// copyCost measures the CPU time of an owner and of its copy, over the same span of live traffic.
func copyCost(span time.Duration) measurement {
	return func(ctx context.Context, j *job) (figures, error) {
		if err := j.preload(ctx); err != nil {
			return nil, err
		}
		owner, standby, err := j.startPair(ctx)
		if err != nil {
			return nil, err
		}
		live, err := j.startTraffic(ctx)
		if err != nil {
			return nil, err
		}
		if err := sleep(ctx, settling); err != nil {
			return nil, err
		}
		ownerBefore := owner.cpu()
		copyBefore := standby.cpu()
		if err := sleep(ctx, span); err != nil {
			return nil, err
		}
		f := figures{
			corePercent:     100 * (owner.cpu() - ownerBefore).Seconds() / span.Seconds(),
			copyCorePercent: 100 * (standby.cpu() - copyBefore).Seconds() / span.Seconds(),
			restingRSS:      owner.memoryMiB("VmRSS"),
			copyRSS:         standby.memoryMiB("VmRSS"),
		}
		return j.finishLive(ctx, live, f, standby, owner)
	}
}
