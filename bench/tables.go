package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// This file makes the page's tables, but for those of throughput.

// spread is the median of a metric of tidemark on a row, and the range of its runs.
func (r results) spread(row string, m metric) string {
	return withRange(r.values(row+"/"+tidemark, m), 1)
}

// withRange shows the median of some values in a unit, and their range if they differ.
func withRange(values []float64, unit float64) string {
	middle := number(median(values) / unit)
	if len(values) < 2 || slices.Min(values) == slices.Max(values) {
		return middle
	}
	return fmt.Sprintf("%s (%s–%s)", middle, number(slices.Min(values)/unit), number(slices.Max(values)/unit))
}

// commit names the code with which a row was measured.
func (r results) commit(row string) string {
	o, measured := r[row+"/"+tidemark]
	if !measured {
		return missing
	}
	return "`" + o.Commit + "`"
}

// A line is one figure of a table.
type line struct {
	what, row string
	metric    metric
}

func (r results) figureTable(lines ...line) string {
	table := tableHead(1, "Measure", "Result", "Commit")
	for _, l := range lines {
		table += tableRow(l.what, r.spread(l.row, l.metric), r.commit(l.row))
	}
	return table
}

var pauseRows = []string{"pauses-1x", "pauses-10x", "pauses-shards-1x", "pauses-shards-10x"}

func (r results) pauseTable() string {
	table := tableHead(1, "What happens", "500,000 keys", "5 million keys", "500,000 keys in two shards", "5 million keys in two shards")
	for _, l := range []line{
		{what: "Nothing changes", metric: pauseAtRest},
		{what: "A second replica is added", metric: pauseOnAdding},
		{what: "Both replicas are replaced in a rolling restart", metric: pauseOnRolling},
		{what: "An owner gets SIGTERM", metric: pauseOnStop},
		{what: "An owner gets `kill -9`", metric: pauseOnKill},
	} {
		cells := []string{l.what}
		for _, row := range pauseRows {
			cells = append(cells, r.spread(row, l.metric))
		}
		table += tableRow(cells...)
	}
	commits := []string{"Commit"}
	for _, row := range pauseRows {
		commits = append(commits, r.commit(row))
	}
	return table + tableRow(commits...)
}

func (r results) copyTable() string {
	return r.figureTable(
		line{"The owner's CPU, in percent of a core", "copy", corePercent},
		line{"The copy's CPU, in percent of a core", "copy", copyCorePercent},
		line{"The owner's RSS, in MiB", "copy", restingRSS},
		line{"The copy's RSS, in MiB", "copy", copyRSS},
	)
}

func (r results) readTable() string {
	return r.figureTable(
		line{"Reads per CPU-second of the owner, which also runs the job", "reads", readsPerCPUSecond},
		line{"Requests per CPU-second of a bare `net/http` handler with a fixed answer", "reads", bareReadsPerCPUSecond},
		line{"p99 of a read from the owner, in ms", "reads", ownerReadP99},
		line{"p99 of a read from a copy, in ms", "reads", copyReadP99},
		line{"p99 of a request to the bare handler, in ms", "reads", bareReadP99},
		line{"p99 of a read from the owner while a million results fire, in ms", "reads-firing", ownerReadP99},
		line{"p99 of a read from a copy while a million results fire, in ms", "reads-firing", copyReadP99},
		line{"p99 from producing an event to reading it from a copy, in ms", "reads", freshnessP99},
		line{"Reads from a copy between the kill of its owner and 2 s after its takeover", "reads", readsInKill},
		line{"Those among them that failed", "reads", failedReads},
	)
}

func (r results) repairTable() string {
	table := tableHead(1, "Command and input", "Its rate", "The job's rate", "Its peak RSS, MiB", "The job's peak RSS, MiB", "Pause, s", "Commit")
	for _, l := range []line{
		{what: "`rebuild`, 600,000 events of 10,000 keys", row: "rebuild-1x"},
		{what: "`rebuild`, 6 million events of 10,000 keys", row: "rebuild-10x"},
		{what: "`rebuild`, a million events of a million keys", row: "rebuild-million-keys"},
		{what: "`reprocess`, 600,000 events of 10,000 keys", row: "reprocess-1x"},
		{what: "`reprocess`, 6 million events of 10,000 keys", row: "reprocess-10x"},
	} {
		thousands := func(m metric) string { return withRange(r.values(l.row+"/"+tidemark, m), 1000) }
		table += tableRow(l.what, thousands(commandPerCPUSecond), thousands(jobPerCPUSecond),
			r.spread(l.row, peakRSS), r.spread(l.row, jobPeakRSS), r.spread(l.row, pauseOnSwitch), r.commit(l.row))
	}
	return table
}

// bytesAnEntry is what each open entry adds to a measure of memory.
func (r results) bytesAnEntry(m metric) float64 {
	growth := func(m metric) float64 { return r.ours("state-full", m) - r.ours("state-empty", m) }
	return growth(m) * (1 << 20) / growth(openEntries)
}

func (r results) resourceTable() string {
	table := r.figureTable(
		line{"p99 from the event that closes a window to its result, in ms", "latency", p99Latency},
		line{"RSS with a quiet input, in MiB", "quiet", restingRSS},
		line{"CPU with a quiet input, in percent of a core", "quiet", corePercent},
		line{"Time to restore 5 million open keys without a copy, in seconds", "state-full", restoreTime},
	)
	return table + tableRow("RSS of one open entry, in bytes", number(r.bytesAnEntry(restingRSS)), r.commit("state-full"))
}

func (r results) growthTable() string {
	table := tableHead(1, "What grows, and what is measured", "At that size", "At ten times that size", "Ratio", "Commit")
	for _, g := range growths {
		small := r.ours(g.small, g.metric)
		large := r.ours(g.large, g.metric)
		table += tableRow(g.what, number(small), number(large), number(large/small), r.commit(g.large))
	}
	return table
}

// machineTable says when, where and beside how much other work each commit was measured.
func (r results) machineTable() string {
	type origin struct{ day, commit, machine string }
	loads := map[origin][]float64{}
	for name, o := range r {
		at := origin{o.Measured.Format("2006-01-02"), o.Commit, o.Machine}
		loads[at] = append(loads[at], r.values(name, loadAverage)...)
	}
	var rows []string
	for at := range loads {
		load := withRange(loads[at], 1)
		if math.IsNaN(median(loads[at])) {
			load = "not recorded"
		}
		rows = append(rows, tableRow(at.day, "`"+at.commit+"`", at.machine, load))
	}
	slices.Sort(rows)
	return tableHead(3, "Date", "Commit", "Machine", "Load average") + strings.Join(rows, "")
}
