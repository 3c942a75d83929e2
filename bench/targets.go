package main

import (
	"math"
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
			worst = max(worst, rate("shards-one")/rate(shardRow(path, replicas)))
		}
		return worst
	}
	memoryStep := func(path string) (worst float64) {
		for i, replicas := range replicaCounts[1:] {
			worst = max(worst, r.ours(shardRow(path, replicas), peakRSS)/r.ours(shardRow(path, replicaCounts[i]), peakRSS))
		}
		return worst
	}

	return []target{
		{"Tumbling, against the bare loop", against("tumbling", bare), "×", atLeast, 0.6},
		{"Tumbling, against Flink", against("tumbling", flink), "×", atLeast, 3},
		{"Tumbling, against Kafka Streams", against("tumbling", streams), "×", atLeast, 5},
		{"Sliding, against the faster peer", againstFaster("sliding"), "×", atLeast, 3},
		{"Sessions, against the faster peer", againstFaster("sessions"), "×", atLeast, 4},
		{"Peak RSS, backlog of 3 million events", r.ours("short-backlog", peakRSS), "MiB", atMost, 100},
		{"Peak RSS with 10 × that backlog, against it", r.ours("tumbling", peakRSS) / r.ours("short-backlog", peakRSS), "×", atMost, 1.2},
		{"Quiet input, RSS", r.ours("quiet", restingRSS), "MiB", atMost, 40},
		{"Quiet input, CPU", r.ours("quiet", corePercent), "% of a core", atMost, 1},
		{"Live heap for an open (key, window)", bytesAnEntry(liveHeap), "bytes", atMost, 200},
		{"RSS for an open (key, window)", bytesAnEntry(restingRSS), "bytes", atMost, 200},
		{"1 million keys, against tumbling", rate("million-keys") / rate("tumbling"), "×", atLeast, 0.4},
		{"1,000 partitions, lz4, against tumbling", rate("partitions-lz4") / rate("tumbling"), "×", atLeast, 0.7},
		{"1,000 partitions, zstd, against tumbling (lz4)", rate("partitions-zstd") / rate("tumbling"), "×", atLeast, 0.7},
		{"1,000 partitions, lz4, peak RSS", r.ours("partitions-lz4", peakRSS), "MiB", atMost, 256},
		{"1,000 partitions, zstd, peak RSS", r.ours("partitions-zstd", peakRSS), "MiB", atMost, 256},
		{"From closing event to result, p99", r.ours("latency", p99Latency), "ms", atMost, 100},
		{"Allocations an event, outside the Kafka client", r.ours("allocations", allocsPerEvent), "", atMost, 0},
		{"Restore after 10 × the history, against 1 ×", r.ours("state-history", restoreTime) / r.ours("state-full", restoreTime), "×", atMost, 1.5},
		{"CPU an event, 4 partitioned shards against 1, worst of 1, 2 and 4 replicas", shardCost("partitioned"), "×", atMost, 1.2},
		{"CPU an event, 4 routed shards against 1, worst of 1, 2 and 4 replicas", shardCost("routed"), "×", atMost, 3},
		{"Largest replica's RSS when replicas double, partitioned, worse step", memoryStep("partitioned"), "×", atMost, 1},
		{"Largest replica's RSS when replicas double, routed, worse step", memoryStep("routed"), "×", atMost, 1},
	}
}

func (r results) targetTable() string {
	table := tableHead(4, "Measure", "Result", "Target", "Verdict")
	for _, t := range r.targets() {
		withUnit := func(x float64) string {
			if math.IsNaN(x) {
				return number(x)
			}
			return strings.TrimSpace(strings.Replace(number(x)+" "+t.unit, " %", "%", 1))
		}
		relation := "at most "
		if t.atLeast {
			relation = "at least "
		}
		table += tableRow(t.what, withUnit(t.value), relation+withUnit(t.limit), t.verdict())
	}
	return table
}
