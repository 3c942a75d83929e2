package main

import (
	"fmt"
	"time"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

// A trial is one contender on one row of the benchmark.
type trial struct {
	row, contender string
	work           workload.Workload
	layout         layout
	measure        measurement
	runs           int      // fewer than rounds where a run is long, or varies little
	env            []string // further variables for tidemark
	live           bool     // the load is not needed as a topic beforehand
}

const rounds = 5

func (t trial) name() string { return t.row + "/" + t.contender }

func (t trial) topic() topic { return topic{t.work.Load, t.layout} }

// runsIn spreads the trial's runs evenly over a number of rounds.
func (t trial) runsIn(round, of int) bool {
	before := func(round int) int { return (round*min(t.runs, of) + of/2) / of }
	return before(round+1) > before(round)
}

// ours is tidemark from start to exit, in every round.
func ours(row string, work workload.Workload) trial {
	return trial{row: row, contender: tidemark, work: work, layout: usualLayout, measure: whole(1), runs: rounds}
}

func (t trial) on(l layout) trial { t.layout = l; return t }

func (t trial) with(env ...string) trial { t.env = env; return t }

func (t trial) by(m measurement, runs int) trial { t.measure, t.runs = m, runs; return t }

func (t trial) unloaded() trial { t.live = true; return t }

// withBare returns the trial, and the bare loop on the same topic.
func (t trial) withBare() []trial {
	loop := t.by(readOnly, rounds)
	loop.contender = bare
	return []trial{loop, t}
}

// A plan makes the trials. Its scale shrinks loads and times for a quick look.
type plan struct{ scale float64 }

func (p plan) count(n int) int { return max(1, int(float64(n)*p.scale)) }

func (p plan) seconds(n float64) time.Duration {
	return time.Duration(n * p.scale * float64(time.Second))
}

func (p plan) flat(events int) workload.Workload {
	return workload.Totals(workload.Flat, p.count(events))
}

const peerRuns = 3

// peer is a JVM on the trial's job, with a load long enough for its warm-up.
func (p plan) peer(contender string, t trial, events int) trial {
	t.contender, t.work.Events = contender, p.count(events)
	return t.by(steady(stretch{warmUp: p.seconds(15), length: p.seconds(10)}), peerRuns)
}

// groups lists everything that is measured, the most important first. The trials of a group are compared with each
// other, so they take turns.
func (p plan) groups() [][]trial {
	groups := append([][]trial{p.tumbling()}, p.formats()...)
	for _, q := range []struct {
		work       func(int) workload.Workload
		peerEvents int
	}{{workload.Q5, 8e6}, {workload.Q7, 8e6}, {workload.Q8, 8e6}, {workload.Q11, 8e6}, {workload.Yahoo, 12e6}} {
		t := ours(q.work(0).Name, q.work(p.count(3e6)))
		groups = append(groups, []trial{p.peer(flink, t, q.peerEvents), t})
	}
	groups = append(groups, p.sliding(), p.sessions())
	for i, group := range groups {
		groups[i] = withReleased(group)
	}
	return append(groups, p.growth(), p.rest(), p.state(), p.copies(), p.reads(), p.repairs())
}

// withReleased gives the released binary a turn before each of tidemark's.
func withReleased(group []trial) (trials []trial) {
	for _, t := range group {
		// The release has no series.
		if t.contender == tidemark && t.work.Name != "counters" {
			before := t
			before.contender = released
			trials = append(trials, before)
		}
		trials = append(trials, t)
	}
	return trials
}

var replicaCounts = []int{1, 2, 4}

func shardRow(path string, replicas int) string { return fmt.Sprintf("shards-%s-%d", path, replicas) }

func (p plan) tumbling() []trial {
	plain := ours("tumbling", p.flat(6e6))
	manyKeys := p.flat(3e6)
	manyKeys.Keys = 1e6
	trials := append([]trial{p.peer(streams, plain, 30e6), p.peer(flink, plain, 30e6)}, plain.withBare()...)
	trials = append(trials,
		ours("million-keys", manyKeys),
		ours("dedup", workload.Dedup(p.count(6e6))),
		ours("sketches", workload.Sketches(p.count(6e6))),
		ours("counters", workload.Counters(p.count(6e6))),
		ours("partitions-lz4", p.flat(10e6)).on(layout{1000, 1000, "lz4", 100}),
		ours("partitions-zstd", p.flat(10e6)).on(layout{1000, 1000, "zstd", 100}),
	)
	for _, replicas := range replicaCounts {
		sharded := func(path string) trial { return ours(shardRow(path, replicas), plain.work).by(whole(replicas), rounds) }
		trials = append(trials,
			sharded("partitioned").with("TIDEMARK_SHARDS=4", "TIDEMARK_KEYS_ARE_PARTITIONED=true"), sharded("routed").with("TIDEMARK_SHARDS=4"))
	}
	return trials
}

func (p plan) formats() [][]trial {
	avro := ours("avro", workload.Totals(workload.Avro, p.count(6e6)))
	nested := ours("nested", workload.Totals(workload.Nested, p.count(2e6))).on(layout{12, 12, "snappy", 16})
	oneCore := nested.with("GOMAXPROCS=1")
	oneCore.row = "nested-one-core"
	// So many records of each shape fill about 256 KiB before compression.
	fixed := func(shape workload.Shape, batchRecords int32) []trial {
		return ours(string(shape), workload.Totals(shape, p.count(6e6))).on(layout{12, 12, "lz4", batchRecords}).withBare()
	}
	return [][]trial{
		fixed(workload.Fixed, 1500),
		fixed(workload.FixedAvro, 2500),
		fixed(workload.FixedProtobuf, 2200),
		append(avro.withBare(), p.peer(flink, avro, 30e6)),
		ours("protobuf", workload.Totals(workload.Protobuf, p.count(6e6))).withBare(),
		append(nested.withBare(), oneCore),
		ours("small-batches", p.flat(3e6)).on(layout{12, 12, "none", 2}).withBare(),
	}
}

func (p plan) sliding() []trial {
	work := p.flat(30e6)
	work.Window = workload.Sliding(time.Minute, time.Second)
	// Sliding windows reach their full cost only after a whole window of event time.
	t := ours("sliding", work).by(steady(stretch{skipEvents: p.count(6.3e6), length: p.seconds(5)}), rounds)
	// One partition's share of the load. On all twelve, Kafka Streams would need minutes to close a window.
	twelfth := t.on(layout{1, 1, "lz4", 100})
	twelfth.work.Keys = work.Keys / 12
	twelfth.work.Every = work.Every * 12
	return []trial{p.peer(streams, twelfth, 2.5e6), p.peer(flink, t, 30e6), t}
}

func (p plan) sessions() []trial {
	work := p.flat(30e6)
	work.Window = workload.Sessions(300 * time.Millisecond)
	t := ours("sessions", work).by(steady(stretch{length: p.seconds(5)}), rounds)
	return []trial{p.peer(streams, t, 30e6), p.peer(flink, t, 30e6), t}
}

// growth has each job at a size, and at ten times that size.
func (p plan) growth() (trials []trial) {
	oneKey := func(row string, pattern workload.Pattern, events int, every time.Duration, window workload.Window) trial {
		work := p.flat(events)
		work.Keys = 1
		work.Pattern = pattern
		work.Every = every
		work.Window = window
		if pattern == workload.NewestFirst {
			work.Bound += time.Duration(events) * every
		}
		return ours(row, work).on(layout{1, 1, "lz4", 100})
	}
	const day = 24 * time.Hour
	sessions := workload.Sessions(300 * time.Millisecond)
	for _, times := range []int{1, 10} {
		size := fmt.Sprintf("-%dx", times)
		slide := time.Minute / time.Duration(times)
		longKeys := p.flat(times * 500_000)
		longKeys.Pattern = workload.LongKeys
		longKeys.Every = 100 * time.Microsecond
		revisable := oneKey("commit-state"+size, workload.OldestFirst, times*30_000, time.Second, sessions).
			with("TIDEMARK_ALLOWED_LATENESS=7d").unloaded()
		changed := revisable
		changed.row, changed.work.Events = "commit-change"+size, p.count(30_000)
		trials = append(trials,
			oneKey("slices"+size, workload.OldestFirst, int(3*day/slide), slide, workload.Sliding(day, slide)),
			oneKey("oldest-first"+size, workload.OldestFirst, times*30_000, time.Second, sessions),
			oneKey("newest-first"+size, workload.NewestFirst, times*30_000, time.Second, sessions),
			ours("one-busy-partition"+size, p.flat(400_000)).on(layout{times * 15, 1, "none", 100}),
			ours("long-keys"+size, longKeys),
			ours("backlog"+size, p.flat(times*3e6)).by(whole(1), 3),
			revisable.by(commitSize(100), 1),
			changed.by(commitSize(times*100), 1),
		)
	}
	return trials
}

func (p plan) rest() []trial {
	paced := p.flat(120_000)
	paced.Events += 60_000
	paced.Every = 100 * time.Microsecond
	paced.Window = workload.Tumbling(time.Second)
	return []trial{
		ours("latency", paced).by(latency, 3).unloaded(),
		ours("quiet", p.flat(10_000)).by(quiet(p.seconds(15)), 1),
		ours("allocations", p.flat(0)).by(allocations, 1).unloaded(),
	}
}

func (p plan) state() []trial {
	open := func(row string, keys, eventsAKey, restores int) trial {
		work := p.flat(keys)
		work.Keys = work.Events
		work.Events = work.Events * eventsAKey
		work.Pattern = workload.InTurn
		work.Window = workload.Tumbling(time.Hour) // longer than any load
		return ours(row, work).by(openState(restores), 1)
	}
	return []trial{open("state-empty", 1000, 1, 0), open("state-full", 5e6, 1, 3), open("state-history", 5e6, 10, 3)}
}

// openKeys gives each of so many keys one event in a window that stays open. Live traffic goes on at 10,000 events a second.
func (p plan) openKeys(keys int) workload.Workload {
	work := p.flat(keys)
	work.Keys = work.Events
	work.Pattern = workload.InTurn
	work.Every = 100 * time.Microsecond
	work.Window = workload.Tumbling(time.Hour)
	return work
}

func (p plan) copies() (trials []trial) {
	for _, times := range []int{1, 10} {
		size := fmt.Sprintf("-%dx", times)
		work := p.openKeys(times * 500_000)
		trials = append(trials,
			ours("pauses"+size, work).by(pauses(1), 3).unloaded(),
			ours("pauses-shards"+size, work).by(pauses(2), 3).unloaded().with("TIDEMARK_SHARDS=2", "TIDEMARK_KEYS_ARE_PARTITIONED=true"),
		)
	}
	return append(trials, ours("copy", p.openKeys(5e6)).by(copyCost(p.seconds(20)), 3).unloaded())
}

func (p plan) reads() []trial {
	firing := p.openKeys(1e6)
	// Live traffic closes the first window after a few seconds, when every key has an event in it.
	firing.Window = workload.Tumbling(125 * time.Second)
	firing.Events = firing.FirstSentAt(firing.Window.Size)
	return []trial{
		ours("reads", p.openKeys(1e6)).by(reads(p.seconds(6)), 3).unloaded(),
		ours("reads-firing", firing).by(readsWhileFiring, 3).unloaded(),
	}
}

func (p plan) repairs() (trials []trial) {
	for _, times := range []int{1, 10} {
		size := fmt.Sprintf("-%dx", times)
		open := p.openKeys(10_000)
		open.Events = p.count(times * 600_000)
		trials = append(trials,
			ours("rebuild"+size, open).by(rebuild, 3).unloaded(),
			ours("reprocess"+size, p.flat(times*600_000)).by(reprocess, 3),
		)
	}
	return append(trials, ours("rebuild-million-keys", p.openKeys(1e6)).by(rebuild, 3).unloaded())
}
