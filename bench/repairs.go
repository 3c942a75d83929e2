package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

// runCommand runs one of tidemark's commands with the job's settings, and waits for its clean exit.
func (j *job) runCommand(ctx context.Context, args ...string) (*process, error) {
	cmd := exec.CommandContext(ctx, j.binary, args...)
	cmd.Env = j.environment(nil)
	p, err := startProcess(cmd, filepath.Join(j.scratch, j.id+"-"+args[0]+".log"))
	if err != nil {
		return nil, err
	}
	j.processes = append(j.processes, p)
	return p, p.wait()
}

// besideJob gives what a command took for the load, and what the job took for the same.
func (j *job) besideJob(command, job *process) figures {
	events := float64(j.work.Events)
	return figures{
		commandPerCPUSecond: events / command.totalCPU().Seconds(),
		jobPerCPUSecond:     events / job.totalCPU().Seconds(),
		cpuTime:             command.totalCPU().Seconds(),
		peakRSS:             command.peakMiB,
		jobPeakRSS:          job.peakMiB,
	}
}

// rebuild replaces the open windows of a job with live traffic. The live events that the command reads are not counted in its rate.
func rebuild(ctx context.Context, j *job) (figures, error) {
	if err := j.preload(ctx); err != nil {
		return nil, err
	}
	loader := j.processes[0]
	// Short windows would show the pause too, but the command would have to rebuild all of them.
	j.settings = append(j.settings, "EARLY_INTERVAL=100ms")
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
	group := &fleet{job: j, shards: 1}
	if _, err := gaps.during(ctx, func() error { return group.grow(ctx) }); err != nil {
		return nil, err
	}
	var command *process
	pause, err := gaps.during(ctx, func() (err error) {
		command, err = j.runCommand(ctx, "rebuild", "--yes")
		return err
	})
	if err != nil {
		return nil, err
	}
	stopWatching()
	f := j.besideJob(command, loader)
	f[pauseOnSwitch] = pause
	return j.finishLive(ctx, live, f, group.replicas...)
}

// reprocess recomputes every window of a job that has finished, and must find them all right.
func reprocess(ctx context.Context, j *job) (figures, error) {
	finished, err := j.runToExit(ctx, "STOP_AT=end")
	if err != nil {
		return nil, err
	}
	var lastEndMs int64
	windows := 0
	for endMs, results := range j.expected(j.work).Ends() {
		lastEndMs = max(lastEndMs, endMs)
		windows += results
	}
	text := func(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339) }
	command, err := j.runCommand(ctx, "reprocess", "--from", text(workload.OriginMs), "--to", text(lastEndMs), "--yes")
	if err != nil {
		return nil, err
	}
	if want := fmt.Sprintf(" %d unchanged", windows); !strings.Contains(command.log(), want) {
		return nil, command.failure("did not report" + want)
	}
	return j.verify(ctx, workload.Everything, j.besideJob(command, finished))
}
