package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	tidemark = "tidemark"
	released = "released"
	bare     = "bare"
	flink    = "flink"
	streams  = "streams"
)

// releasedCommit is the last release, against which every change is measured.
const releasedCommit = "1502635"

var (
	contenders = []string{flink, streams, bare, released, tidemark}
	peerClass  = map[string]string{flink: "bench.FlinkJob", streams: "bench.StreamsJob"}
)

// build compiles a contender from the work tree, or the release from its history.
func (b *bench) build(ctx context.Context, contender string) error {
	log.Printf("building %s", contender)
	switch contender {
	case tidemark:
		if b.binary != "" {
			return nil
		}
		b.binary = filepath.Join(b.scratch, tidemark)
		return run(goBuild(ctx, b.binary))
	case released:
		return b.buildReleased(ctx)
	case bare:
		return run(exec.CommandContext(ctx, "go", "build", "-o", filepath.Join(b.scratch, bare), "./bench/bare"))
	default:
		return run(exec.CommandContext(ctx, "mvn", "-q", "-B", "-f", "bench/peers", "-pl", contender, "-am", "package"))
	}
}

// goBuild builds tidemark as a release is built, whatever GOFLAGS says.
func goBuild(ctx context.Context, binary string) *exec.Cmd {
	return exec.CommandContext(ctx, "go", "build", "-trimpath", "-pgo=auto", "-buildvcs=false", "-o", binary, ".")
}

// releasedBinary lies with the broker's data, so that it is built once.
func (b *bench) releasedBinary() string { return filepath.Join(b.data, "tidemark-"+releasedCommit) }

func (b *bench) buildReleased(ctx context.Context) error {
	if _, err := os.Stat(b.releasedBinary()); err == nil {
		return nil
	}
	archive := filepath.Join(b.scratch, "released.tar")
	if err := run(exec.CommandContext(ctx, "git", "archive", "--prefix=released/", "-o", archive, releasedCommit)); err != nil {
		return fmt.Errorf("the released contender needs a clone with its whole history: %w", err)
	}
	if err := run(exec.CommandContext(ctx, "tar", "-xf", archive, "-C", b.scratch)); err != nil {
		return err
	}
	build := goBuild(ctx, b.releasedBinary())
	build.Dir = filepath.Join(b.scratch, "released")
	return run(build)
}

// start starts one process of the job. Settings are for tidemark, as NAME=value without the prefix.
func (j *job) start(ctx context.Context, settings ...string) (*process, error) {
	name := filepath.Join(j.scratch, fmt.Sprintf("%s-%d", j.id, len(j.processes)))
	var cmd *exec.Cmd
	var addr, readAddr string
	switch j.contender {
	case tidemark, released:
		binary := j.binary
		if j.contender == released {
			binary = j.releasedBinary()
		}
		var err error
		if addr, err = freeAddr(ctx); err != nil {
			return nil, err
		}
		settings = append(slices.Clone(settings), "HTTP_ADDR="+addr)
		if at := slices.Index(settings, answerReads); at >= 0 {
			if readAddr, err = freeAddr(ctx); err != nil {
				return nil, err
			}
			settings[at] += "=" + readAddr
		}
		cmd = exec.CommandContext(ctx, binary)
		cmd.Env = j.environment(settings)
	case bare:
		cmd = exec.CommandContext(ctx, filepath.Join(j.scratch, bare), j.kafka.addr, j.input, strconv.Itoa(j.work.Events))
	default:
		cmd = exec.CommandContext(ctx, "java", j.javaArgs(name)...)
	}

	p, err := startProcess(cmd, name+".log")
	if err != nil {
		return nil, err
	}
	p.http = addr
	p.reads = readAddr
	j.processes = append(j.processes, p)
	if j.profile != nil && j.contender == tidemark {
		j.profile.follow(ctx, p)
	}
	return p, nil
}

// environment holds what describes the job and leaves all tuning at its default, unless the caller's environment sets it.
func (j *job) environment(extra []string) []string {
	settings := append(j.work.Settings(j.outside),
		"BROKERS="+j.kafka.addr, "INPUT_TOPIC="+j.input, "APP_ID="+j.id, "PPROF="+strconv.FormatBool(j.profile != nil),
		"RESULTS_TOPIC="+j.results(), "LATE_TOPIC="+j.id+".late", "INVALID_TOPIC="+j.id+".invalid")
	env := append(os.Environ(), j.env...)
	for _, setting := range slices.Concat(settings, j.settings, extra) {
		env = append(env, "TIDEMARK_"+setting)
	}
	return env
}

func (j *job) javaArgs(dir string) []string {
	target := filepath.Join("bench", "peers", j.contender, "target")
	commitInterval := time.Second // tidemark's default
	if j.contender == flink && j.row == "sliding" {
		commitInterval = 5 * time.Second // every checkpoint copies all slices
	}
	args := []string{
		"-Xms1g", "-Xmx3g", "-XX:+UseParallelGC",
		"-XX:-UseDynamicNumberOfCompilerThreads", // compiler threads stay, so that their time can be left out
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.io.tmpdir=" + j.scratch,
		"-cp", target + "/classes:" + target + "/dependency/*", peerClass[j.contender],
		j.kafka.addr, j.input, j.results(), j.id, dir,
		j.work.Name, string(j.work.Shape), j.outside.RegistryURL, j.outside.CampaignsPath, j.work.Window.Kind,
	}
	for _, d := range []time.Duration{j.work.Window.Size, j.work.Window.Slide, j.work.Bound, commitInterval} {
		args = append(args, strconv.FormatInt(d.Milliseconds(), 10))
	}
	return args
}

func freeAddr(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// get asks a running tidemark for a path.
func (p *process) get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.http+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: %s", path, response.Status)
	}
	var body strings.Builder
	_, err = io.Copy(&body, response.Body)
	return body.String(), err
}
