package kafkatest

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Root returns the directory of go.mod.
func Root(t testing.TB) string {
	t.Helper()
	root, err := findRoot()
	if err != nil {
		t.Fatal(err)
	}
	return root
}

var findRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(out))), nil
})

// Binary returns the path of tidemark, built once a test process into the
// module's target directory. KAFKA_TEST_BINARY names another binary to test.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("KAFKA_TEST_BINARY"); path != "" {
		return path, nil
	}
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	// go test reuses a result unless a file that the test looked at has changed.
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(path) == ".git" || filepath.Base(path) == "target" {
			return fs.SkipDir
		}
		if err == nil && filepath.Ext(path) == ".go" {
			_, err = os.Stat(path)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "target", "test", "tidemark")
	cmd := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-o", path, ".")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build tidemark: %w\n%s", err, out)
	}
	return path, nil
})

// Env holds settings by their names without the TIDEMARK_ prefix, and Go's own, such as GOMEMLIMIT.
type Env map[string]string

// Process is a run of the binary. It is killed when its test ends, and if the
// test failed the end of its log is shown.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

var launching sync.RWMutex

// Launch starts tidemark with env as its whole environment. HTTP_ADDR is off
// unless env sets it.
func Launch(t testing.TB, env Env, args ...string) *Process {
	t.Helper()
	return LaunchBinary(t, Binary(t), env, args...)
}

// LaunchBinary is [Launch] for another build.
func LaunchBinary(t testing.TB, path string, env Env, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.CommandContext(t.Context(), path, args...), exited: make(chan struct{})}
	// No test may reach for a cloud's instance metadata.
	p.cmd.Env = []string{"AWS_EC2_METADATA_DISABLED=true", "TIDEMARK_HTTP_ADDR=off"}
	for name, value := range env {
		if !strings.HasPrefix(name, "GO") {
			name = "TIDEMARK_" + name
		}
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	p.cmd.Stdout = &p.stdout
	p.cmd.Stderr = &p.stderr
	dieWithParent(p.cmd)
	launching.RLock()
	err := p.cmd.Start()
	launching.RUnlock()
	if err != nil {
		t.Fatalf("start tidemark: %v", err)
	}
	go func() {
		_ = p.cmd.Wait() // the exit code tells
		close(p.exited)
	}()
	t.Cleanup(func() {
		<-p.exited
		// A process that was killed has no exit code with which to tell.
		if _, report, raced := strings.Cut(p.Log(), "WARNING: DATA RACE"); raced {
			t.Errorf("tidemark has a data race:%s", report[:min(len(report), 6000)])
		}
		if t.Failed() {
			const shown = 6000
			log := p.Log()
			t.Logf("log of tidemark %v, process %d (%v):\n%s", args, p.cmd.Process.Pid, p.cmd.ProcessState, log[max(0, len(log)-shown):])
		}
	})
	return p
}

// Run is [Launch], and then waits for the process to end.
func Run(t testing.TB, env Env, args ...string) *Process {
	t.Helper()
	p := Launch(t, env, args...)
	p.Wait()
	return p
}

// Wait waits for the process to end, and returns its exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("tidemark still runs after %v", Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends a signal to the process, which must be running.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("send %v to tidemark: %v", signal, err)
	}
}

// PeakBytes returns the most resident memory that the running process has had, or 0 where that cannot be read.
func (p *Process) PeakBytes() (bytes int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &bytes)
	return bytes << 10
}

// LimitMemory kills the process and fails the test once its resident memory
// has passed a limit, as a container would. peak gives the most that was seen.
func (p *Process) LimitMemory(bytes int64) (peak func() int64) {
	var seen atomic.Int64
	var watch sync.WaitGroup
	watch.Go(func() {
		for ; !p.Exited(); time.Sleep(10 * time.Millisecond) {
			seen.Store(max(seen.Load(), p.PeakBytes()))
			if seen.Load() > bytes {
				p.t.Errorf("tidemark was killed at %d MiB of resident memory", seen.Load()>>20)
				_ = p.cmd.Process.Kill()
				return
			}
		}
	})
	p.t.Cleanup(watch.Wait)
	return seen.Load
}

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Log returns what the process has written to stderr so far.
func (p *Process) Log() string { return p.stderr.String() }

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}
