package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	pollInterval = 25 * time.Millisecond
	clockTick    = 10 * time.Millisecond // the unit of CPU time in /proc
)

// A process is a running contender, observed through Linux's /proc.
type process struct {
	cmd     *exec.Cmd
	logPath string
	http    string // tidemark's listening address
	reads   string // where it answers reads, if it does
	started time.Time

	done    chan struct{} // closed on exit; the fields below are valid from then on
	err     error
	ended   time.Time
	peakMiB float64
}

func startProcess(cmd *exec.Cmd, logPath string) (*process, error) {
	logFile, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = logFile.Close() }()
	cmd.Stdout, cmd.Stderr = logFile, logFile

	p := &process{cmd: cmd, logPath: logPath, started: time.Now(), done: make(chan struct{})}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	go func() {
		defer close(p.done)
		// The peak that wait4 reports would include this program's own, which a child inherits.
		for ticks := time.Tick(pollInterval); ; {
			select {
			case <-ticks:
				p.peakMiB = max(p.peakMiB, p.memoryMiB("VmHWM"))
			case p.err = <-exited:
				p.ended = time.Now()
				return
			}
		}
	}()
	return p, nil
}

// wait returns an error with the end of the log unless the process exits with 0.
func (p *process) wait() error {
	<-p.done
	if p.err != nil {
		return p.failure(p.err.Error())
	}
	return nil
}

func (p *process) stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // if it is gone already, wait says how
	return p.wait()
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// alive returns an error if the process has ended.
func (p *process) alive() error {
	select {
	case <-p.done:
		return p.failure("ended early: " + p.cmd.ProcessState.String())
	default:
		return nil
	}
}

func (p *process) failure(what string) error {
	text := p.log()
	return fmt.Errorf("%s: %s; its log ends:\n%s", p.cmd.Args[0], what, text[max(0, len(text)-4000):])
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// memoryMiB reads a line of /proc/PID/status, such as VmRSS.
func (p *process) memoryMiB(name string) float64 {
	return numberAfter(procFile(p.cmd.Process.Pid, "status"), name+":") / 1024
}

// totalCPU is the user and system time of a process that has ended.
func (p *process) totalCPU() time.Duration {
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}

// cpu is the user and system time so far. A JVM's compiler threads are left out, as part of its warm-up.
func (p *process) cpu() time.Duration {
	pid := p.cmd.Process.Pid
	_, used := parseStat(procFile(pid, "stat"))
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		if name, own := parseStat(procFile(pid, "task/"+thread.Name()+"/stat")); strings.Contains(name, "CompilerThre") {
			used -= own
		}
	}
	return used
}

// parseStat takes the name and the CPU time from the text of a stat file.
func parseStat(stat string) (name string, cpu time.Duration) {
	const userField, systemField = 11, 12 // counted from the one after the name

	open := strings.IndexByte(stat, '(')
	end := strings.LastIndexByte(stat, ')')
	if open < 0 {
		return "", 0
	}
	fields := strings.Fields(stat[end+1:])
	user, _ := strconv.Atoi(fields[userField])
	system, _ := strconv.Atoi(fields[systemField])
	return stat[open+1 : end], time.Duration(user+system) * clockTick
}

// procFile is empty once the process is gone.
func procFile(pid int, name string) string { return systemFile(fmt.Sprintf("%d/%s", pid, name)) }

func systemFile(name string) string {
	text, _ := os.ReadFile("/proc/" + name)
	return string(text)
}

// numberAfter returns the number that follows the first label in text, or 0.
func numberAfter(text, label string) (number float64) {
	_, rest, _ := strings.Cut(text, label)
	_, _ = fmt.Sscan(rest, &number)
	return number
}

// run runs a helper command and shows its output only if it fails.
func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// await polls until done reports true or fails.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
