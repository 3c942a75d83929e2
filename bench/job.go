package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	resultPartitions = 12
	everything       = math.MaxInt64 // as the time by which results are due
)

// A job is one run of one contender under an application id of its own.
type job struct {
	*bench
	trial
	id        string
	input     string
	processes []*process
}

func (j *job) results() string { return j.id + ".results" }

// runOnce measures a trial and removes what it left in the broker.
func (b *bench) runOnce(ctx context.Context, t trial) (_ figures, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()

	j := &job{bench: b, trial: t, id: fmt.Sprintf("run-%d", time.Now().UnixNano()), input: t.load.topic()}
	defer func() {
		for _, p := range j.processes {
			p.kill()
		}
		err = errors.Join(err, b.kafka.deleteTopics(ctx, j.id))
	}()
	if _, err := b.kafka.createTopic(ctx, j.results(), resultPartitions); err != nil {
		return nil, err
	}
	return t.measure(ctx, j)
}

// verify checks the job's results, of which those that end by dueMs must all be there, and adds their number to f.
func (j *job) verify(ctx context.Context, dueMs int64, f figures) (figures, error) {
	checker := j.reference(j.load, j.window).checker()
	if err := j.kafka.readAll(ctx, j.results(), checker.add); err != nil {
		return nil, err
	}
	f[resultsChecked] = float64(checker.checked)
	return f, checker.complete(dueMs)
}

// reference keeps the last one made, since the contenders of a row follow each other.
func (b *bench) reference(l load, w windowing) *reference {
	if b.last.reference == nil || b.last.load != l || b.last.window != w {
		b.last.reference, b.last.load, b.last.window = newReference(l, w), l, w
	}
	return b.last.reference
}

// watchFirstResult starts a clock. The function it returns adds to f the time until a result could be read.
func (j *job) watchFirstResult(ctx context.Context) (note func(f figures), err error) {
	reader, err := j.kafka.reader(j.results(), kgo.FetchMaxBytes(1<<16))
	if err != nil {
		return nil, err
	}
	started, waited := time.Now(), make(chan time.Duration, 1)
	go func() {
		defer reader.Close()
		for ctx.Err() == nil {
			if reader.PollFetches(ctx).NumRecords() > 0 {
				waited <- time.Since(started)
				return
			}
		}
	}()
	return func(f figures) {
		select {
		case d := <-waited:
			f[firstResult] = d.Seconds()
		case <-time.After(time.Second): // there is none, which verify reports
		}
	}, nil
}

// startAndCatchUp starts a process and waits until it has committed the whole load.
func (j *job) startAndCatchUp(ctx context.Context, settings ...string) (*process, error) {
	p, err := j.start(ctx, settings...)
	if err != nil {
		return nil, err
	}
	return p, await(ctx, "the load to be committed", func() (bool, error) {
		return j.kafka.committed(ctx, j).events == int64(j.load.events), p.alive()
	})
}

// runToExit starts a process and waits for its clean exit.
func (j *job) runToExit(ctx context.Context, settings ...string) (*process, error) {
	p, err := j.start(ctx, settings...)
	if err != nil {
		return nil, err
	}
	return p, p.wait()
}

// finish fires the windows that a stopped job left open, and verifies all results.
func (j *job) finish(ctx context.Context, f figures) (figures, error) {
	if _, err := j.runToExit(ctx, "STOP_AT=end"); err != nil {
		return nil, err
	}
	return j.verify(ctx, everything, f)
}
