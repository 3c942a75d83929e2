package main

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

// A measurement runs a job once and returns figures only if its results are right.
type measurement func(context.Context, *job) (figures, error)

func rates(events float64, cpu, wall time.Duration, peakMiB float64) figures {
	return figures{
		perCPUSecond: events / cpu.Seconds(), perSecond: events / wall.Seconds(),
		cpuTime: cpu.Seconds(), wallTime: wall.Seconds(), peakRSS: peakMiB,
	}
}

func readOnly(ctx context.Context, j *job) (figures, error) {
	p, err := j.runToExit(ctx)
	if err != nil {
		return nil, err
	}
	return rates(float64(j.work.Events), p.totalCPU(), p.ended.Sub(p.started), p.peakMiB), nil
}

// whole measures tidemark's replicas from start to exit, over the whole load. Their CPU time is
// added up, and the memory is that of the largest.
func whole(replicas int) measurement {
	return func(ctx context.Context, j *job) (figures, error) {
		noteFirst, err := j.watchFirstResult(ctx)
		if err != nil {
			return nil, err
		}
		for range replicas {
			if _, err := j.start(ctx, "STOP_AT=end"); err != nil {
				return nil, err
			}
		}
		var cpu, wall time.Duration
		var peakMiB float64
		for _, p := range j.processes {
			if err := p.wait(); err != nil {
				return nil, err
			}
			cpu += p.totalCPU()
			wall = max(wall, p.ended.Sub(j.processes[0].started))
			peakMiB = max(peakMiB, p.peakMiB)
		}
		f := rates(float64(j.work.Events), cpu, wall, peakMiB)
		noteFirst(f)
		return j.verify(ctx, workload.Everything, f)
	}
}

// A sample is taken when a commit becomes visible.
type sample struct {
	position
	at  time.Time
	cpu time.Duration
}

// A stretch is the part of a run that steady measures. Its lengths are CPU time, so a busy machine does not cut them short.
type stretch struct {
	warmUp     time.Duration // counted from the first commit; it ends sooner if half the load is read
	skipEvents int
	length     time.Duration
}

// of returns the first and last sample of the stretch, once the samples cover it.
func (s stretch) of(samples []sample, events int64) (from, to sample, covered bool) {
	to = samples[len(samples)-1]
	finished := to.events == events
	if finished && len(samples) > 1 {
		to = samples[len(samples)-2] // the last commit may have come after a wait for more input
	}
	for _, from = range samples {
		warm := from.cpu-samples[0].cpu >= s.warmUp || from.events >= events/2
		if warm && from.events >= int64(s.skipEvents) {
			return from, to, to.events > from.events && (finished || to.cpu-from.cpu >= s.length)
		}
	}
	return from, to, false
}

// steady measures a contender between two of its commits and then ends it, so its results cover a prefix of the load.
func steady(s stretch) measurement {
	return func(ctx context.Context, j *job) (figures, error) {
		noteFirst, err := j.watchFirstResult(ctx)
		if err != nil {
			return nil, err
		}
		p, err := j.start(ctx)
		if err != nil {
			return nil, err
		}
		var samples []sample
		var latest position
		var from, to sample
		err = await(ctx, "commits", func() (covered bool, _ error) {
			if now := j.kafka.committed(ctx, j); now.events > latest.events {
				latest = now
				samples = append(samples, sample{now, time.Now(), p.cpu()})
				from, to, covered = s.of(samples, int64(j.work.Events))
			}
			if !covered && latest.events == int64(j.work.Events) {
				return false, errors.New("the load ended before the measurement began: raise -scale")
			}
			return covered, p.alive()
		})
		if err != nil {
			return nil, err
		}
		p.kill()

		f := rates(float64(to.events-from.events), to.cpu-from.cpu, to.at.Sub(from.at), p.peakMiB)
		f[fromEvent] = float64(from.events)
		f[toEvent] = float64(to.events)
		noteFirst(f)
		// The last commit's results may have been cut off by the kill.
		return j.verify(ctx, j.dueMs(samples[len(samples)-2].least), f)
	}
}

// dueMs is a time by which every window has surely fired once each partition is read up to offset.
// It allows for uneven partitions and for watermarks that are periodic.
func (t trial) dueMs(offset int64) int64 {
	reached := time.Duration(offset*int64(t.layout.used)) * t.work.Every
	return (reached*9/10 - 2*t.work.Bound).Milliseconds()
}
