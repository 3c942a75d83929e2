package main

import (
	"context"
	"errors"
	"log"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// answerReads has start give a replica a free address for reads.
const answerReads = "READ_ADDR"

// A readRun is an owner and a copy that answer reads beside live traffic.
type readRun struct {
	*job
	live           *traffic
	owner, standby *asker
	span           time.Duration // of each phase
	figures        figures
}

func (j *job) startReadRun(ctx context.Context, at time.Duration, leastCount int) (*readRun, error) {
	if err := j.preload(ctx); err != nil {
		return nil, err
	}
	owner, standby, err := j.startPair(ctx, answerReads)
	if err != nil {
		return nil, err
	}
	r := &readRun{
		job: j, figures: figures{},
		owner:   newAsker(owner, j.work.Load, at, leastCount),
		standby: newAsker(standby, j.work.Load, at, leastCount),
	}
	if err := errors.Join(r.owner.awaitAnswer(ctx), r.standby.awaitAnswer(ctx)); err != nil {
		return nil, err
	}
	r.live, err = j.startTraffic(ctx)
	return r, err
}

func (j *job) startBareHandler(ctx context.Context) (*asker, error) {
	binary := filepath.Join(j.scratch, "barehttp")
	if err := run(exec.CommandContext(ctx, "go", "build", "-o", binary, "./bench/barehttp")); err != nil {
		return nil, err
	}
	addr, err := freeAddr(ctx)
	if err != nil {
		return nil, err
	}
	p, err := startProcess(exec.CommandContext(ctx, binary, addr), binary+".log")
	if err != nil {
		return nil, err
	}
	p.reads = addr
	j.processes = append(j.processes, p)
	handler := newAsker(p, j.work.Load, 0, 1)
	return handler, handler.awaitAnswer(ctx)
}

// reads measures what reads cost and how quick, fresh and available they are, in phases that last about a span each.
func reads(span time.Duration) measurement {
	return func(ctx context.Context, j *job) (figures, error) {
		handler, err := j.startBareHandler(ctx)
		if err != nil {
			return nil, err
		}
		r, err := j.startReadRun(ctx, 0, 1)
		if err != nil {
			return nil, err
		}
		r.span = span
		for _, phase := range []func() error{
			func() error { return r.measureCost(ctx, handler) },
			func() error { return r.measureWait(ctx, handler, bareReadP99) },
			func() error { return r.measureWait(ctx, r.owner, ownerReadP99) },
			func() error { return r.measureWait(ctx, r.standby, copyReadP99) },
			func() error { return r.measureFreshness(ctx) },
			func() error { return r.measureKill(ctx) },
		} {
			if err := phase(); err != nil {
				return nil, err
			}
		}
		return j.finishLive(ctx, r.live, r.figures, r.standby.server)
	}
}

// measureCost floods the owner and the bare handler in turns. The owner's CPU time includes that of the job.
func (r *readRun) measureCost(ctx context.Context, handler *asker) error {
	const turns = 3
	rates := map[metric][]float64{}
	for range turns {
		for m, server := range map[metric]*asker{readsPerCPUSecond: r.owner, bareReadsPerCPUSecond: handler} {
			answered, cpu, err := server.flood(ctx, r.span/turns)
			if err != nil {
				return err
			}
			rates[m] = append(rates[m], float64(answered)/cpu.Seconds())
		}
	}
	for m, values := range rates {
		r.figures[m] = median(values)
	}
	return nil
}

func (r *readRun) measureWait(ctx context.Context, server *asker, m metric) error {
	waits, err := server.steadily(ctx, func() error { return sleep(ctx, r.span) })
	r.figures[m] = waits.p99()
	return errors.Join(err, waits.failure)
}

// measureFreshness takes events that are about to be produced, and asks the copy for the key of each until it counts.
func (r *readRun) measureFreshness(ctx context.Context) error {
	const eventInterval = 30 * time.Millisecond

	defer r.standby.client.CloseIdleConnections()
	waits, err := paced(eventInterval, func() error {
		// Keys take turns, so an event's place tells its key and that key's count.
		event := int(r.live.next.Load())
		return await(ctx, "an event to show on the copy", func() (bool, error) {
			count, err := r.standby.count(ctx, event%r.work.Keys)
			return count > event/r.work.Keys, err
		})
	}, func() error { return sleep(ctx, r.span) })
	r.figures[freshnessP99] = waits.p99()
	return errors.Join(err, waits.failure)
}

// measureKill reads from the copy until it has taken over from its killed owner.
func (r *readRun) measureKill(ctx context.Context) error {
	waits, err := r.standby.steadily(ctx, func() error {
		r.owner.server.kill()
		return errors.Join(r.awaitBalance(ctx, 1, r.standby.server), sleep(ctx, settling))
	})
	if waits.failure != nil {
		log.Printf("the last read that failed: %v", waits.failure)
	}
	r.figures[readsInKill] = float64(len(waits.waitsMs))
	r.figures[failedReads] = float64(waits.failed)
	return err
}

// readsWhileFiring reads the second window from both replicas, from the time at
// which the traffic closes the first until a result of every key is committed.
func readsWhileFiring(ctx context.Context, j *job) (figures, error) {
	size := j.work.Window.Size
	r, err := j.startReadRun(ctx, size, 0)
	if err != nil {
		return nil, err
	}
	closing := int64(j.work.FirstSentAt(size + j.work.Bound))
	if err := await(ctx, "the window's end", func() (bool, error) { return r.live.next.Load() >= closing, nil }); err != nil {
		return nil, err
	}

	var onOwner, onCopy *tally
	var readers errgroup.Group
	fired := make(chan struct{})
	untilFired := func() error {
		<-fired
		return nil
	}
	readers.Go(func() (err error) {
		onOwner, err = r.owner.steadily(ctx, untilFired)
		return errors.Join(err, onOwner.failure)
	})
	readers.Go(func() (err error) {
		onCopy, err = r.standby.steadily(ctx, untilFired)
		return errors.Join(err, onCopy.failure)
	})
	began := time.Now()
	err = await(ctx, "the results", func() (bool, error) {
		return j.kafka.stableRecords(ctx, j.results()) >= int64(j.work.Keys), r.owner.server.alive()
	})
	r.figures[wallTime] = time.Since(began).Seconds()
	// The copy has yet to apply the last commit.
	err = errors.Join(err, sleep(ctx, 250*time.Millisecond))
	close(fired)
	if err := errors.Join(err, readers.Wait()); err != nil {
		return nil, err
	}
	r.figures[ownerReadP99] = onOwner.p99()
	r.figures[copyReadP99] = onCopy.p99()
	return j.finishLive(ctx, r.live, r.figures, r.standby.server, r.owner.server)
}
