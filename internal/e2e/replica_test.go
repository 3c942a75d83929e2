//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

// replica is a running sidecar.
type replica struct {
	*kafkatest.Process
	job     *job
	address string
}

// start runs the sidecar, with settings on top of the job's.
func (j *job) start(settings ...string) *replica {
	j.t.Helper()
	return j.startBinary(kafkatest.Binary(j.t), settings...)
}

func (j *job) startBinary(binary string, settings ...string) *replica {
	j.t.Helper()
	env := j.with(settings)
	env["HTTP_ADDR"] = kafkatest.FreeAddress(j.t)
	return &replica{Process: kafkatest.LaunchBinary(j.t, binary, env), job: j, address: env["HTTP_ADDR"]}
}

// run is a bounded run that must succeed.
func (j *job) run(settings ...string) {
	j.t.Helper()
	j.start(settings...).wantExit(0)
}

// command runs a command other than the sidecar, which must exit with code.
func (j *job) command(code int, args ...string) *kafkatest.Process {
	j.t.Helper()
	process := kafkatest.Run(j.t, j.env, args...)
	must(j.t, equal("the exit code of "+args[0], process.Wait(), code))
	return process
}

// wantExit waits for the end, and checks its code and that the log has words.
func (r *replica) wantExit(code int, words ...string) {
	r.job.t.Helper()
	must(r.job.t, equal("the exit code", r.Wait(), code), mentions(r.Log(), words...))
}

func (r *replica) stop() {
	r.job.t.Helper()
	r.Signal(syscall.SIGTERM)
	r.wantExit(0)
}

func (r *replica) kill() {
	r.job.t.Helper()
	r.Signal(syscall.SIGKILL)
	r.Wait()
}

var httpClient = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{}}

// get fails the test at once if the process has ended, since no answer will come.
func (r *replica) get(path string) ([]byte, error) {
	r.job.t.Helper()
	if r.Exited() {
		r.job.t.Fatalf("tidemark has exited with code %d", r.Wait())
	}
	response, err := httpClient.Get("http://" + r.address + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return body, errors.Join(err, equal("the status of "+path, response.StatusCode, http.StatusOK))
}

func (r *replica) awaitOK(path string) {
	r.job.t.Helper()
	r.job.await(func() error {
		_, err := r.get(path)
		return err
	})
}

// status is the answer of /status.
type status struct {
	Role      string     `json:"role"`
	Watermark *time.Time `json:"watermark"`
	HeldBy    struct {
		Topic     string `json:"topic"`
		Partition int32  `json:"partition"`
		Cause     string `json:"cause"`
		Reason    string `json:"reason"`
		Advice    string `json:"advice"`
	} `json:"held_by"`
	Partitions []partitionStatus `json:"partitions"`
	Copies     []struct {
		Shard int    `json:"shard"`
		State string `json:"state"`
	} `json:"copies"`
	Recoveries int `json:"recoveries"`
	Stages     []struct {
		Kind        string `json:"kind"`
		Shard       int    `json:"shard"`
		Role        string `json:"role"`
		OpenWindows int64  `json:"open_windows"`
	} `json:"stages"`
}

type partitionStatus struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	State     string `json:"state"`
	Lag       int64  `json:"lag"`
}

// w is the watermark in seconds, or minus infinity while it is unknown.
func (s status) w() float64 {
	if s.Watermark == nil {
		return math.Inf(-1)
	}
	return secondOf(*s.Watermark)
}

// shards lists the shards whose windows the replica works on.
func (s status) shards() (shards []int) {
	for _, stage := range s.Stages {
		if stage.Kind == "windows" && stage.Role == "active" {
			shards = append(shards, stage.Shard)
		}
	}
	return shards
}

func (s status) partition(topic string, partition int32) partitionStatus {
	for _, p := range s.Partitions {
		if p.Topic == topic && p.Partition == partition {
			return p
		}
	}
	return partitionStatus{}
}

func (r *replica) tryStatus() (s status, err error) {
	r.job.t.Helper()
	body, err := r.get("/status")
	if err == nil {
		err = json.Unmarshal(body, &s)
	}
	return s, err
}

// await returns the first status that passes check.
func (r *replica) await(check func(status) error) (s status) {
	r.job.t.Helper()
	r.job.await(func() (err error) {
		if s, err = r.tryStatus(); err != nil {
			return err
		}
		if err := check(s); err != nil {
			return fmt.Errorf("%w; role %s, held by %+v", err, s.Role, s.HeldBy)
		}
		return nil
	})
	return s
}

func (r *replica) status() status {
	r.job.t.Helper()
	return r.await(func(status) error { return nil })
}

func (r *replica) awaitRole(role string) *replica {
	r.job.t.Helper()
	r.await(func(s status) error { return equal("the role", s.Role, role) })
	return r
}

func (r *replica) awaitW(second float64) {
	r.job.t.Helper()
	r.await(func(s status) error { return equal("W", s.w(), second) })
}

func (r *replica) awaitState(partition int32, state string) {
	r.job.t.Helper()
	r.await(func(s status) error {
		return equal(fmt.Sprint("partition ", partition), s.partition(r.job.input, partition).State, state)
	})
}

// anyPartition is for causes that are no single partition's doing.
const anyPartition = -1

// awaitHold waits until status blames a partition of the input for cause.
func (r *replica) awaitHold(partition int32, cause string) status {
	r.job.t.Helper()
	s := r.await(func(s status) error {
		if partition != anyPartition && s.HeldBy.Partition != partition {
			return fmt.Errorf("want partition %d to hold W", partition)
		}
		return errors.Join(equal("the cause", s.HeldBy.Cause, cause), equal("the topic", s.HeldBy.Topic, r.job.input))
	})
	if s.HeldBy.Reason == "" || s.HeldBy.Advice == "" && cause != "flowing" {
		r.job.t.Fatalf("held_by lacks a reason or advice: %+v", s.HeldBy)
	}
	return s
}

func (r *replica) awaitLog(words ...string) {
	r.job.t.Helper()
	r.job.await(func() error { return mentions(r.Log(), words...) })
}

// outcomes is tidemark_records_total.
type outcomes struct{ aggregated, late, invalid, skipped int }

func (o outcomes) total() int { return o.aggregated + o.late + o.invalid + o.skipped }

// awaitOutcomes waits until as many records as are wanted have been committed,
// and then their outcomes must be those.
func (r *replica) awaitOutcomes(want outcomes) {
	r.job.t.Helper()
	var got outcomes
	r.job.await(func() error {
		metrics, err := r.get("/metrics")
		count := func(outcome string) int {
			_, rest, _ := strings.Cut(string(metrics), `tidemark_records_total{outcome="`+outcome+`"} `)
			line, _, _ := strings.Cut(rest, "\n")
			value, parseErr := strconv.ParseFloat(line, 64)
			err = errors.Join(err, parseErr)
			return int(value)
		}
		got = outcomes{count("aggregated"), count("late"), count("invalid"), count("skipped")}
		if err == nil && got.total() < want.total() {
			err = equal("tidemark_records_total", got, want)
		}
		return err
	})
	must(r.job.t, equal("tidemark_records_total", got, want))
}

func (r *replica) awaitReady() *replica {
	r.job.t.Helper()
	r.awaitOK("/readyz")
	return r
}
