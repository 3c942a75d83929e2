package main

import (
	"cmp"
	"fmt"
	"time"
)

// A trial is one contender on one row of the benchmark.
type trial struct {
	row       string
	contender string
	load      load
	window    windowing
	measure   measurement
	once      bool // too long or too even to repeat
	live      bool // the load is not needed as a topic beforehand
}

func (t trial) name() string { return t.row + "/" + t.contender }

// trials lists everything that is measured, in order. Scale shrinks loads and times for a quick look.
func trials(scale float64) []trial {
	count := func(n int) int { return max(1, int(float64(n)*scale)) }
	seconds := func(n float64) time.Duration { return time.Duration(n * scale * float64(time.Second)) }
	events := func(n int) load {
		return load{events: count(n), keys: 10_000, partitions: 12, perSecond: 100_000, codec: "lz4"}
	}
	var (
		long, short, medium = events(30_000_000), events(3_000_000), events(6_000_000)

		tenSeconds = tumbling(10 * time.Second)
		oneHour    = tumbling(time.Hour) // longer than any load
		sliding    = windowing{"sliding", time.Minute, time.Second}
		sessions   = windowing{kind: "session", size: 300 * time.Millisecond}

		peer = steady(stretch{warmUp: seconds(15), length: seconds(10)})
	)
	manyKeys := short
	manyKeys.keys = 1_000_000
	wide := events(10_000_000)
	wide.partitions = 1000
	wideZstd := wide
	wideZstd.codec = "zstd"
	// One partition's share of the long load. On all twelve, Kafka Streams would need minutes to close a sliding window.
	twelfth := load{events: 2_500_000, keys: 833, partitions: 1, perSecond: 8333, codec: "lz4"}
	paced := events(0)
	paced.perSecond, paced.events = 10_000, 60_000+count(120_000)
	open := func(keys, rounds int) load {
		l := events(keys)
		l.keys, l.events, l.inTurn = l.events, l.events*rounds, true
		return l
	}

	var all []trial
	add := func(t trial) {
		t.contender = cmp.Or(t.contender, tidemark)
		all = append(all, t)
	}
	// What is compared runs close together, as a shared machine's speed drifts.
	add(trial{row: "sliding", contender: streams, load: twelfth, window: sliding, measure: peer})
	add(trial{row: "sliding", contender: flink, load: long, window: sliding, measure: peer})
	// Sliding windows reach their full cost only after a whole window of event time.
	add(trial{row: "sliding", load: long, window: sliding, measure: steady(stretch{skipEvents: count(6_300_000), length: seconds(5)})})
	add(trial{row: "sessions", contender: streams, load: long, window: sessions, measure: peer})
	add(trial{row: "sessions", contender: flink, load: long, window: sessions, measure: peer})
	add(trial{row: "sessions", load: long, window: sessions, measure: steady(stretch{length: seconds(5)})})
	add(trial{row: "tumbling", contender: streams, load: long, window: tenSeconds, measure: peer})
	add(trial{row: "tumbling", contender: flink, load: long, window: tenSeconds, measure: peer})
	add(trial{row: "tumbling", contender: bare, load: long, measure: readOnly})
	add(trial{row: "tumbling", load: long, window: tenSeconds, measure: whole(1)})
	add(trial{row: "short-backlog", load: short, window: tenSeconds, measure: whole(1)})
	add(trial{row: "million-keys", load: manyKeys, window: tenSeconds, measure: whole(1)})
	add(trial{row: "partitions-lz4", load: wide, window: tenSeconds, measure: whole(1)})
	add(trial{row: "partitions-zstd", load: wideZstd, window: tenSeconds, measure: whole(1)})
	add(trial{row: "latency", load: paced, window: tumbling(time.Second), measure: latency, live: true})
	add(trial{row: "shards-one", load: medium, window: tenSeconds, measure: whole(1)})
	for _, replicas := range replicaCounts {
		add(trial{row: shardRow("partitioned", replicas), load: medium, window: tenSeconds, measure: whole(replicas, "SHARDS=4", "KEYS_ARE_PARTITIONED=true")})
		add(trial{row: shardRow("routed", replicas), load: medium, window: tenSeconds, measure: whole(replicas, "SHARDS=4")})
	}
	add(trial{row: "quiet", load: events(10_000), window: tenSeconds, measure: quiet(seconds(15))})
	add(trial{row: "state-empty", load: open(1000, 1), window: oneHour, measure: openState(0), once: true})
	add(trial{row: "state-full", load: open(5_000_000, 1), window: oneHour, measure: openState(3), once: true})
	add(trial{row: "state-history", load: open(5_000_000, 10), window: oneHour, measure: openState(3), once: true})
	add(trial{row: "allocations", measure: allocations, once: true, live: true})
	return all
}

var replicaCounts = []int{1, 2, 4}

func shardRow(path string, replicas int) string { return fmt.Sprintf("shards-%s-%d", path, replicas) }
