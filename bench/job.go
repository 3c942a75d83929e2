package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

const resultPartitions = 12

// A job is one run of one contender under an application id of its own.
type job struct {
	*bench
	trial
	id        string
	input     string
	processes []*process
	// settings are for all of its processes, and override those of the workload.
	settings []string
	pulse    *pulse // nil unless addPulse was called
}

func (j *job) results() string { return j.id + ".results" }

// runOnce measures a trial and removes what it left in the broker.
func (b *bench) runOnce(ctx context.Context, t trial) (_ figures, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()

	j := &job{bench: b, trial: t, id: fmt.Sprintf("run-%d", time.Now().UnixNano()), input: t.topic().name()}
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
	checker := j.expected(j.work).Checker()
	if err := j.kafka.readAll(ctx, j.results(), func(r *kgo.Record) error { return checker.Add(r.Value) }); err != nil {
		return nil, err
	}
	f[resultsChecked] = float64(checker.Checked)
	return f, checker.Complete(dueMs)
}

// expected computes the results of a workload once. Those of purchases do not depend on the format.
func (b *bench) expected(w workload.Workload) *workload.Expected {
	name := fmt.Sprint(w.Name, w.Pattern, w.Events, w.Keys, w.Every, w.Window)
	if b.computed[name] == nil {
		b.computed[name] = w.Expected()
	}
	return b.computed[name]
}

// ownInput gives the job an empty input topic, and returns a producer for it.
func (j *job) ownInput(ctx context.Context) (*kgo.Client, error) {
	j.input = j.id + ".input"
	if _, err := j.kafka.createTopic(ctx, j.input, j.layout.partitions); err != nil {
		return nil, err
	}
	return j.producer()
}

func (j *job) producer() (*kgo.Client, error) {
	return kgo.NewClient(kgo.SeedBrokers(j.kafka.addr), kgo.DefaultProduceTopic(j.input),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(codecs[j.layout.codec]))
}

func copyOf(r workload.Record) *kgo.Record {
	return &kgo.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)}
}

// watchFirstResult starts a clock. The function it returns adds to f the time until a result could be read.
func (j *job) watchFirstResult(ctx context.Context) (note func(f figures), err error) {
	reader, err := j.kafka.reader(j.results(), kgo.FetchMaxBytes(1<<16))
	if err != nil {
		return nil, err
	}
	started := time.Now()
	waited := make(chan time.Duration, 1)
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
	return p, j.awaitCommit(ctx, p, j.work.Events)
}

func (j *job) awaitCommit(ctx context.Context, p *process, events int) error {
	return await(ctx, "the load to be committed", func() (bool, error) {
		return j.kafka.committed(ctx, j).events == int64(events), p.alive()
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
	return j.verify(ctx, workload.Everything, f)
}
