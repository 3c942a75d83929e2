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
	return slices.Concat(r.contenderTargets(), r.releaseTargets(), r.featureTargets(), r.resourceTargets(),
		r.growthTargets(), r.copyTargets(), r.readTargets(), r.repairTargets())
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

func (r results) figure(row string, m metric, unit string) target {
	return target{value: r.ours(row, m), unit: unit}
}

func (r results) resourceTargets() []target {
	figure := r.figure
	bytesAnEntry := func(m metric) target { return target{value: r.bytesAnEntry(m), unit: "bytes"} }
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
	tenfold("A day's sliding window has 1,440 slices: CPU seconds", "slices", cpuTime, 10),
	tenfold("One key has 30,000 sessions: CPU seconds", "oldest-first", cpuTime, 10),
	tenfold("One key has 30,000 sessions, which arrive newest first: CPU seconds", "newest-first", cpuTime, 10),
	tenfold("There are 15 partitions, of which one holds 60 MB: seconds", "one-busy-partition", wallTime, 10),
	tenfold("The backlog has 3 million events: CPU seconds", "backlog", cpuTime, 10),
	tenfold("The backlog has 3 million events: peak RSS in MiB", "backlog", peakRSS, 1.2),
	tenfold("The backlog has 500,000 events, and one in 26 brings a new key of 600 bytes: peak RSS in MiB", "long-keys", peakRSS, 1.2),
	tenfold("30,000 sessions can still be revised: KiB of state written for 100 more events", "commit-state", stateWritten, 1.2),
	tenfold("100 events arrive beside 30,000 such sessions: KiB of state written", "commit-change", stateWritten, 10),
	{"Each of 5 million open keys has had one event: seconds to restore", "state-full", "state-history", restoreTime, 1.5},
}

func (r results) growthTargets() (targets []target) {
	for _, g := range growths {
		targets = append(targets, atMost(g.limit, "Tenfold: "+g.what, r.between(g.large, g.small, g.metric)))
	}
	return targets
}

func (r results) copyTargets() (targets []target) {
	const handover = 2.0 // seconds
	for _, row := range []string{"pauses", "pauses-shards"} {
		for _, pause := range []struct {
			when   string
			metric metric
			limit  float64
		}{
			{"on SIGTERM", pauseOnStop, handover},
			{"in a rolling restart", pauseOnRolling, handover},
			{"when a replica is added", pauseOnAdding, handover},
			{"after kill -9", pauseOnKill, replicaTimeout.Seconds() + handover},
		} {
			what := "`" + row + "-10x` " + pause.when
			large := r.ours(row+"-10x", pause.metric)
			small := r.ours(row+"-1x", pause.metric)
			targets = append(targets,
				atMost(pause.limit, what, target{value: large, unit: "s"}),
				// A replica hears of a change at its next heartbeat, so equal pauses differ by up to that interval.
				atMost(heartbeatInterval.Seconds(), what+", beyond `"+row+"-1x`", target{value: large - small, unit: "s"}),
			)
		}
	}
	share := r.ours("copy", copyCorePercent) / r.ours("copy", corePercent)
	return append(targets, atMost(0.25, "A copy / its owner, CPU", target{value: share, unit: "×"}))
}

func (r results) readTargets() []target {
	share := r.ours("reads", readsPerCPUSecond) / r.ours("reads", bareReadsPerCPUSecond)
	mostFailed := quantile(r.values("reads/"+tidemark, failedReads), 1)
	return []target{
		atLeast(0.5, "Reads per CPU-second / bare handler", target{value: share, unit: "×"}),
		atMost(5, "Read from the owner, p99", r.figure("reads", ownerReadP99, "ms")),
		atMost(5, "Read from a copy, p99", r.figure("reads", copyReadP99, "ms")),
		atMost(50, "Read from the owner while results fire, p99", r.figure("reads-firing", ownerReadP99, "ms")),
		atMost(50, "Read from a copy while results fire, p99", r.figure("reads-firing", copyReadP99, "ms")),
		atMost(1500, "Produced to read from a copy, p99", r.figure("reads", freshnessP99, "ms")),
		atMost(0, "Failed reads while the owner is killed, worst run", target{value: mostFailed}),
	}
}

func (r results) repairTargets() (targets []target) {
	for _, row := range []string{"rebuild-10x", "rebuild-million-keys", "reprocess-10x"} {
		rate := r.ours(row, commandPerCPUSecond) / r.ours(row, jobPerCPUSecond)
		memory := r.ours(row, peakRSS) / r.ours(row, jobPeakRSS)
		targets = append(targets,
			atLeast(1.0/3, "`"+row+"` / the job", target{value: rate, unit: "×"}),
			atMost(1, "`"+row+"` / the job, peak RSS", target{value: memory, unit: "×"}),
		)
	}
	for _, row := range []string{"rebuild", "reprocess"} {
		targets = append(targets, atMost(10, "`"+row+"` of ten times the range, CPU", r.between(row+"-10x", row+"-1x", cpuTime)))
	}
	return targets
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
