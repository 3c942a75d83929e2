package main

import (
	"math"
	"slices"
	"strings"
)

// A target is a figure and the limit that it should keep.
type target struct {
	what    string
	value   float64
	unit    string
	atLeast bool
	limit   float64
}

func (t target) verdict() string {
	switch {
	case math.IsNaN(t.value):
		return "not measured"
	case t.value == t.limit || t.value > t.limit == t.atLeast:
		return "met"
	default:
		return "**missed**"
	}
}

// ours is the median of a metric of tidemark on a row.
func (r results) ours(row string, m metric) float64 { return r.median(row+"/"+tidemark, m) }

func (r results) targets() []target {
	const atLeast, atMost = true, false
	rate := func(row string) float64 { return r.ours(row, perCPUSecond) }
	against := func(row, contender string) float64 { return rate(row) / r.median(row+"/"+contender, perCPUSecond) }
	againstFaster := func(row string) float64 { return min(against(row, flink), against(row, streams)) }
	bytesAnEntry := func(m metric) float64 {
		growth := func(m metric) float64 { return r.ours("state-full", m) - r.ours("state-empty", m) }
		return growth(m) * (1 << 20) / growth(openEntries)
	}
	shardCost := func(path string) (worst float64) {
		for _, replicas := range replicaCounts {
			worst = max(worst, rate("tumbling")/rate(shardRow(path, replicas)))
		}
		return worst
	}
	memoryStep := func(path string) (worst float64) {
		for i, replicas := range replicaCounts[1:] {
			worst = max(worst, r.ours(shardRow(path, replicas), peakRSS)/r.ours(shardRow(path, replicaCounts[i]), peakRSS))
		}
		return worst
	}

	ratio := func(row, base string, m metric) float64 { return r.ours(row, m) / r.ours(base, m) }
	plain := func(row string) float64 { return ratio(row, "tumbling", perCPUSecond) }

	return []target{
		{"`tumbling` / bare loop", against("tumbling", bare), "×", atLeast, 1},
		{"`small-batches` / bare loop", against("small-batches", bare), "×", atLeast, 0.8},
		{"`nested` / bare loop", against("nested", bare), "×", atLeast, 0.7},
		{"`avro` / bare loop", against("avro", bare), "×", atLeast, 0.8},
		{"`protobuf` / bare loop", against("protobuf", bare), "×", atLeast, 0.7},
		{"`tumbling` / Flink", against("tumbling", flink), "×", atLeast, 3.5},
		{"`avro` / Flink", against("avro", flink), "×", atLeast, 4},
		{"`q5` / Flink", against("q5", flink), "×", atLeast, 5},
		{"`q7` / Flink", against("q7", flink), "×", atLeast, 5},
		{"`q8` / Flink", against("q8", flink), "×", atLeast, 5},
		{"`q11` / Flink", against("q11", flink), "×", atLeast, 5},
		{"`yahoo` / Flink", against("yahoo", flink), "×", atLeast, 5},
		{"`tumbling` / Kafka Streams", against("tumbling", streams), "×", atLeast, 5},
		{"`sliding` / faster peer", againstFaster("sliding"), "×", atLeast, 3},
		{"`sessions` / faster peer", againstFaster("sessions"), "×", atLeast, 4},
		{"`million-keys` / `tumbling`", plain("million-keys"), "×", atLeast, 0.5},
		{"`dedup` / `tumbling`", plain("dedup"), "×", atLeast, 0.6},
		{"`sketches` / `tumbling`", plain("sketches"), "×", atLeast, 0.5},
		{"`partitions-lz4` / `tumbling`", plain("partitions-lz4"), "×", atLeast, 0.7},
		{"`partitions-zstd` / `tumbling`", plain("partitions-zstd"), "×", atLeast, 0.7},
		{"Two cores / one, wall-clock rate", ratio("nested", "nested-one-core", perSecond), "×", atLeast, 1.5},
		{"Two cores / one, CPU", ratio("nested", "nested-one-core", cpuTime), "×", atMost, 1.15},
		{"4 partitioned shards / 1, CPU, worst", shardCost("partitioned"), "×", atMost, 1.2},
		{"4 routed shards / 1, CPU, worst", shardCost("routed"), "×", atMost, 1.8},
		{"Replicas doubled, peak RSS, worst", max(memoryStep("partitioned"), memoryStep("routed")), "×", atMost, 1},
		{"Backlog of 3 million, peak RSS", r.ours("backlog-1x", peakRSS), "MiB", atMost, 100},
		{"1,000 partitions, peak RSS", max(r.ours("partitions-lz4", peakRSS), r.ours("partitions-zstd", peakRSS)), "MiB", atMost, 256},
		{"Quiet input, RSS", r.ours("quiet", restingRSS), "MiB", atMost, 40},
		{"Quiet input, share of a core", r.ours("quiet", corePercent), "%", atMost, 1},
		{"Open entry, live heap", bytesAnEntry(liveHeap), "bytes", atMost, 200},
		{"Open entry, RSS", bytesAnEntry(restingRSS), "bytes", atMost, 200},
		{"Closing event to result, p99", r.ours("latency", p99Latency), "ms", atMost, 100},
		{"Allocations an event in the pipeline", r.ours("allocations", allocsPerEvent), "", atMost, 0},
		{"Sessions newest first / oldest first, CPU", ratio("newest-first-10x", "oldest-first-10x", cpuTime), "×", atMost, 3},
	}
}

// A growth is what a measure may do when a job grows tenfold.
type growth struct {
	what, small, large string
	metric             metric
	limit              float64
}

func tenfold(what, row string, m metric, limit float64) growth {
	return growth{what, row + "-1x", row + "-10x", m, limit}
}

var growths = []growth{
	tenfold("1,440 slices in a day's window: CPU, s", "slices", cpuTime, 10),
	tenfold("30,000 sessions of one key: CPU, s", "oldest-first", cpuTime, 10),
	tenfold("The same, newest first: CPU, s", "newest-first", cpuTime, 10),
	tenfold("15 partitions, one holding 60 MB: time, s", "one-busy-partition", wallTime, 10),
	tenfold("Backlog of 3 million: CPU, s", "backlog", cpuTime, 10),
	tenfold("The same: peak RSS, MiB", "backlog", peakRSS, 1.2),
	tenfold("Backlog of 500,000, one in 26 with a new 600-byte key: peak RSS, MiB", "long-keys", peakRSS, 1.2),
	tenfold("30,000 revisable sessions: KiB of state for 100 more", "commit-state", stateWritten, 1.2),
	tenfold("100 events on top of those: KiB of state", "commit-change", stateWritten, 10),
	{"One event for each of 5 million open keys: restore, s", "state-full", "state-history", restoreTime, 1.5},
}

func (r results) growthTable() string {
	table := tableHead(1, "Size at 1 ×, and measure", "1 ×", "10 ×", "Ratio", "Target", "")
	for _, g := range growths {
		small := r.ours(g.small, g.metric)
		large := r.ours(g.large, g.metric)
		table += tableRow(slices.Concat([]string{g.what, number(small), number(large)}, target{value: large / small, unit: "×", limit: g.limit}.cells())...)
	}
	return table
}

func (r results) targetTable() string {
	table := tableHead(1, "Measure", "Result", "Target", "")
	for _, t := range r.targets() {
		table += tableRow(append([]string{t.what}, t.cells()...)...)
	}
	return table
}

// cells are the result, the limit and the verdict.
func (t target) cells() []string {
	result, relation := number(t.value), "≤ "
	if !math.IsNaN(t.value) {
		result = strings.TrimSpace(strings.Replace(result+" "+t.unit, " %", "%", 1))
	}
	if t.atLeast {
		relation = "≥ "
	}
	return []string{result, relation + number(t.limit), t.verdict()}
}
