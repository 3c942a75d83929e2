package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

type (
	metric  string
	figures map[metric]float64 // of one run
)

const (
	perCPUSecond   metric = "events_per_cpu_second"
	perSecond      metric = "events_per_second"
	cpuTime        metric = "cpu_seconds"
	wallTime       metric = "seconds"
	stateWritten   metric = "state_written_kib"
	peakRSS        metric = "peak_rss_mib"
	firstResult    metric = "first_result_seconds"
	resultsChecked metric = "results_checked"
	fromEvent      metric = "measured_from_event"
	toEvent        metric = "measured_to_event"
	corePercent    metric = "core_percent"
	restingRSS     metric = "rss_mib"
	liveHeap       metric = "live_heap_mib"
	openEntries    metric = "open_entries"
	restoreTime    metric = "restore_seconds"
	medianLatency  metric = "p50_ms"
	p99Latency     metric = "p99_ms"
	windowsTimed   metric = "windows_timed"
	allocsPerEvent metric = "allocations_per_event"
	// loadAverage is the machine's, over the minute before the run ended. It shows whether other work disturbed the run.
	loadAverage metric = "load_average"

	pauseAtRest     metric = "pause_at_rest_seconds"
	pauseOnAdding   metric = "pause_on_adding_seconds"
	pauseOnRolling  metric = "pause_on_rolling_seconds"
	pauseOnStop     metric = "pause_on_sigterm_seconds"
	pauseOnKill     metric = "pause_on_kill_seconds"
	copyCorePercent metric = "copy_core_percent"
	copyRSS         metric = "copy_rss_mib"

	readsPerCPUSecond     metric = "reads_per_cpu_second"
	bareReadsPerCPUSecond metric = "bare_reads_per_cpu_second"
	ownerReadP99          metric = "owner_read_p99_ms"
	copyReadP99           metric = "copy_read_p99_ms"
	bareReadP99           metric = "bare_read_p99_ms"
	freshnessP99          metric = "produce_to_read_p99_ms"
	readsInKill           metric = "reads_during_kill"
	failedReads           metric = "failed_reads"

	commandPerCPUSecond metric = "command_events_per_cpu_second"
	jobPerCPUSecond     metric = "job_events_per_cpu_second"
	jobPeakRSS          metric = "job_peak_rss_mib"
	pauseOnSwitch       metric = "pause_on_switch_seconds"
)

// results is the results file, by trial name.
type results map[string]outcome

type outcome struct {
	Measured time.Time `json:"measured"`
	Commit   string    `json:"commit"`
	Machine  string    `json:"machine"`
	Runs     []figures `json:"runs"`
}

func readResults(path string) (results, error) {
	all := results{}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return all, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, nil
}

func (r results) write(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o600)
}

// values lists a metric over the runs of a trial.
func (r results) values(trial string, m metric) (values []float64) {
	for _, run := range r[trial].Runs {
		if value, ok := run[m]; ok {
			values = append(values, value)
		}
	}
	return values
}

// median is NaN for what was not measured, and so is all that is computed from it.
func (r results) median(trial string, m metric) float64 { return median(r.values(trial, m)) }

func median(values []float64) float64 { return quantile(values, 0.5) }

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	rank := q * float64(len(sorted)-1)
	below := sorted[int(rank)]
	above := sorted[int(math.Ceil(rank))]
	return below + (above-below)*(rank-math.Floor(rank))
}

var cpuModel = regexp.MustCompile(`model name\s*: (.*)`)

// provenance says what is measured and where.
func provenance(ctx context.Context) outcome {
	described, _ := exec.CommandContext(ctx, "git", "describe", "--always").Output()
	commit := strings.TrimSpace(string(described))
	// The figures that an earlier invocation has saved are no change to what is measured.
	if exec.CommandContext(ctx, "git", "diff", "--quiet", "HEAD", "--", ".", ":!docs", ":!"+resultsPath).Run() != nil {
		commit += "-dirty"
	}
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	memory, _ := os.ReadFile("/proc/meminfo")
	model := runtime.GOARCH
	if match := cpuModel.FindSubmatch(cpus); match != nil {
		model = string(match[1])
	}
	return outcome{
		Measured: time.Now().UTC().Truncate(time.Second),
		Commit:   commit,
		Machine: fmt.Sprintf("%d cores of %s, %.0f GiB, Linux, %s",
			runtime.NumCPU(), model, numberAfter(string(memory), "MemTotal:")/(1<<20), runtime.Version()),
	}
}
