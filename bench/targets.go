package main

import (
	"maps"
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
	// apart is set for a ratio of figures from different invocations, into which the machine's drift has gone.
	apart bool
}

func (t target) verdict() string {
	if math.IsNaN(t.value) {
		return "not measured"
	}
	verdict := "**missed**"
	if t.value == t.limit || t.value > t.limit == t.atLeast {
		verdict = "met"
	}
	if t.apart {
		verdict += ", not in turns"
	}
	return verdict
}

// ours is the median of a metric of tidemark on a row.
func (r results) ours(row string, m metric) float64 { return r.median(row+"/"+tidemark, m) }

// ratio divides the medians of two trials.
func (r results) ratio(trial, base string, m metric) target {
	return target{value: r.median(trial, m) / r.median(base, m), unit: "×", apart: !r[trial].Measured.Equal(r[base].Measured)}
}

// against compares tidemark's events per CPU-second with those of a contender.
func (r results) against(row, contender string) target {
	return r.ratio(row+"/"+tidemark, row+"/"+contender, perCPUSecond)
}

// between compares tidemark on two rows.
func (r results) between(row, base string, m metric) target {
	return r.ratio(row+"/"+tidemark, base+"/"+tidemark, m)
}

func atLeast(limit float64, what string, t target) target {
	t.what, t.limit = what, limit
	t.atLeast = true
	return t
}

func atMost(limit float64, what string, t target) target {
	t.what, t.limit = what, limit
	return t
}

// least and greatest pick among ratios. One that was not measured is both.
func least(ratios ...target) target { return extreme(-1, ratios) }

func greatest(ratios ...target) target { return extreme(1, ratios) }

func extreme(sign float64, ratios []target) target {
	chosen := ratios[0]
	for _, t := range ratios {
		if math.IsNaN(t.value) || sign*t.value > sign*chosen.value {
			chosen = t
		}
	}
	return chosen
}

func (r results) targets() []target {
	return slices.Concat(r.contenderTargets(), r.releaseTargets(), r.featureTargets(), r.resourceTargets())
}

func (r results) contenderTargets() []target {
	against := func(limit float64, row, contender string) target {
		name := map[string]string{bare: "bare loop", flink: "Flink", streams: "Kafka Streams"}[contender]
		return atLeast(limit, "`"+row+"` / "+name, r.against(row, contender))
	}
	againstFaster := func(limit float64, row string) target {
		return atLeast(limit, "`"+row+"` / faster peer", least(r.against(row, flink), r.against(row, streams)))
	}
	return []target{
		against(0.9, "tumbling", bare),
		against(0.9, "fixed", bare),
		against(0.9, "avro", bare),
		against(0.9, "fixed-avro", bare),
		against(0.85, "protobuf", bare),
		against(0.85, "fixed-protobuf", bare),
		against(0.85, "small-batches", bare),
		against(0.6, "nested", bare),
		against(3.8, "tumbling", flink),
		against(4, "avro", flink),
		against(6, "q5", flink),
		against(6, "q7", flink),
		against(3.5, "q8", flink),
		against(6, "q11", flink),
		against(3.5, "yahoo", flink),
		against(5, "tumbling", streams),
		againstFaster(3, "sliding"),
		againstFaster(4, "sessions"),
	}
}

// releaseTargets names the row that has gained least on the released binary, among those that were measured beside it.
func (r results) releaseTargets() []target {
	const manyKeys = "million-keys"
	worst := atLeast(1, "The worst other row / the release", target{value: math.NaN()})
	for _, name := range slices.Sorted(maps.Keys(r)) {
		row, contender, _ := strings.Cut(name, "/")
		if contender != released || row == manyKeys {
			continue
		}
		if t := r.against(row, released); math.IsNaN(worst.value) || t.value < worst.value {
			worst = atLeast(1, "The worst other row, `"+row+"` / the release", t)
		}
	}
	return []target{atLeast(1.25, "`"+manyKeys+"` / the release", r.against(manyKeys, released)), worst}
}

func (r results) featureTargets() []target {
	againstPlain := func(limit float64, row string) target {
		return atLeast(limit, "`"+row+"` / `tumbling`", r.between(row, "tumbling", perCPUSecond))
	}
	shardCost := func(path string) target {
		var costs []target
		for _, replicas := range replicaCounts {
			costs = append(costs, r.between("tumbling", shardRow(path, replicas), perCPUSecond))
		}
		return greatest(costs...)
	}
	var memorySteps []target
	for _, path := range []string{"partitioned", "routed"} {
		for i, replicas := range replicaCounts[1:] {
			memorySteps = append(memorySteps, r.between(shardRow(path, replicas), shardRow(path, replicaCounts[i]), peakRSS))
		}
	}
	return []target{
		againstPlain(0.5, "million-keys"),
		againstPlain(0.6, "dedup"),
		againstPlain(0.5, "sketches"),
		againstPlain(0.5, "counters"),
		againstPlain(0.7, "partitions-lz4"),
		againstPlain(0.7, "partitions-zstd"),
		atLeast(1.5, "Two cores / one, wall-clock rate", r.between("nested", "nested-one-core", perSecond)),
		atMost(1.15, "Two cores / one, CPU", r.between("nested", "nested-one-core", cpuTime)),
		atMost(1.2, "4 partitioned shards / 1, CPU, worst", shardCost("partitioned")),
		atMost(1.8, "4 routed shards / 1, CPU, worst", shardCost("routed")),
		atMost(1, "Replicas doubled, peak RSS, worst", greatest(memorySteps...)),
	}
}

func (r results) resourceTargets() []target {
	figure := func(row string, m metric, unit string) target { return target{value: r.ours(row, m), unit: unit} }
	bytesAnEntry := func(m metric) target {
		growth := func(m metric) float64 { return r.ours("state-full", m) - r.ours("state-empty", m) }
		return target{value: growth(m) * (1 << 20) / growth(openEntries), unit: "bytes"}
	}
	return []target{
		atMost(100, "Backlog of 3 million, peak RSS", figure("backlog-1x", peakRSS, "MiB")),
		atMost(256, "1,000 partitions, peak RSS", greatest(figure("partitions-lz4", peakRSS, "MiB"), figure("partitions-zstd", peakRSS, "MiB"))),
		atMost(40, "Quiet input, RSS", figure("quiet", restingRSS, "MiB")),
		atMost(1, "Quiet input, share of a core", figure("quiet", corePercent, "%")),
		atMost(200, "Open entry, live heap", bytesAnEntry(liveHeap)),
		atMost(200, "Open entry, RSS", bytesAnEntry(restingRSS)),
		atMost(100, "Closing event to result, p99", figure("latency", p99Latency, "ms")),
		atMost(0, "Allocations an event in the pipeline", figure("allocations", allocsPerEvent, "")),
		atMost(3, "Sessions newest first / oldest first, CPU", r.between("newest-first-10x", "oldest-first-10x", cpuTime)),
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
