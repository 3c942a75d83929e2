//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// layout is a way to split the work.
type layout struct {
	name     string
	settings []string
	shards   int32
}

var (
	single      = layout{"one shard", nil, 1}
	routed      = layout{"routed", []string{"SHARDS=4"}, 4}
	partitioned = layout{"partitioned", []string{"SHARDS=4", "KEYS_ARE_PARTITIONED=true"}, 4}
	layouts     = []layout{single, routed, partitioned}
)

// shardedPartitions does not divide evenly among four shards.
const shardedPartitions = 6

func (l layout) stream(seed uint64) *stream {
	source := newStream(seed, shardedPartitions)
	source.keysArePartitioned = l.name == partitioned.name
	return source
}

func (j *job) repartitionTopic() string { return j.appID() + ".repartition" }

// awaitSpread waits until the replicas share four shards evenly, and returns each one's.
func (j *job) awaitSpread(replicas ...*replica) (owned [][]int) {
	j.t.Helper()
	j.await(func() error {
		owned = nil
		for _, r := range replicas {
			shards := r.status().shards()
			if len(shards) < 4/len(replicas) || len(shards) > (3+len(replicas))/len(replicas) {
				return fmt.Errorf("one of %d replicas has the shards %v", len(replicas), shards)
			}
			owned = append(owned, shards)
		}
		return equal("the shards", fmt.Sprint(slices.Sorted(slices.Values(slices.Concat(owned...)))), "[0 1 2 3]")
	})
	return owned
}

func TestShardsMoveStickily(t *testing.T) {
	t.Parallel()
	for _, layout := range []layout{routed, partitioned} {
		t.Run(layout.name, func(t *testing.T) {
			j := newJob(t, shardedPartitions, tumbling.settings(layout.settings...)...)
			source := layout.stream(1)
			var events []event
			var replicas []*replica
			var before [][]int
			step := int64(0)
			// Between two steps a replica only gains shards or only loses some.
			settle := func() {
				t.Helper()
				after := j.awaitSpread(replicas...)
				for i := range min(len(before), len(after)) {
					union := slices.Compact(slices.Sorted(slices.Values(slices.Concat(before[i], after[i]))))
					must(t, equal(fmt.Sprintf("the size of the union of %v and %v", before[i], after[i]), len(union), max(len(before[i]), len(after[i]))))
				}
				before = after
				part := source.between(step*20, step*20+20)
				events, step = append(events, part...), step+1
				j.sendEvents(part...)
			}
			j.env["IDLE_TIMEOUT"] = "off"
			for range 5 {
				replicas = append(replicas, j.start().awaitReady())
				settle()
			}
			replicas[4].awaitRole("standby")
			for len(replicas) > 1 {
				replicas[len(replicas)-1].stop()
				replicas = replicas[:len(replicas)-1]
				settle()
			}
			j.sendEvents(source.closers(1000)...)
			j.awaitTotals(tumbling.totalsOf(events))
			j.wantLate()
			must(t, equal("whether there is a repartition topic", j.kafka.EndOffsets(j.repartitionTopic()) != nil, layout.name == routed.name))
		})
	}
}

func TestBoundedRunOnSeveralReplicas(t *testing.T) {
	t.Parallel()
	for _, layout := range layouts {
		t.Run(layout.name, func(t *testing.T) {
			j := newJob(t, shardedPartitions, session.settings(layout.settings...)...)
			events := layout.stream(2).between(0, 1000)
			j.sendEvents(events...)
			for _, r := range []*replica{j.start("STOP_AT=end"), j.start("STOP_AT=end"), j.start("STOP_AT=end")} {
				r.wantExit(0)
			}
			j.wantTotals(session.totalsOf(events))
			j.wantLate()
			j.awaitCommitted()
		})
	}
}

func TestShardsAccountForInputBeyondBound(t *testing.T) {
	t.Parallel()
	for _, layout := range []layout{routed, partitioned} {
		t.Run(layout.name, func(t *testing.T) {
			j := newJob(t, shardedPartitions, tumbling.settings(layout.settings...)...)
			source := layout.stream(3)
			source.maxDelayMs = 60_000
			events := source.between(0, 200)
			j.sendEvents(events[:len(events)/2]...)
			j.run("STOP_AT=caught_up")
			j.sendEvents(events[len(events)/2:]...)
			j.run("STOP_AT=end")

			late := sources(j.read(j.lateTopic()))
			var onTime []event
			offsets := map[int32]int{}
			for _, e := range events {
				if _, found := slices.BinarySearch(late, fmt.Sprint(e.partition, "@", offsets[e.partition])); !found {
					onTime = append(onTime, e)
				}
				offsets[e.partition]++
			}
			must(t, atLeast("late records", late, 1), equal("late and on-time records", len(late)+len(onTime), len(events)))
			j.wantTotals(tumbling.totalsOf(onTime))
		})
	}
}

func TestCrashedRouterHoldsWatermark(t *testing.T) {
	j := newJob(t, shardedPartitions, tumbling.settings("SHARDS=4", "REPLICA_TIMEOUT=10s", "IDLE_TIMEOUT=4s")...)
	survivor, victim := j.start(), j.start()
	j.awaitSpread(survivor, victim)
	source := routed.stream(4)
	var events []event
	second := int64(0)
	flow := func() {
		part := source.between(second, second+1)
		events = append(events, part...)
		second++
		j.sendEvents(part...)
	}
	// No router is idle at the crash, and then the survivor's run far ahead for longer than the idle timeout.
	j.await(func() error {
		flow()
		return equal("whether both have a watermark past 20", min(survivor.status().w(), victim.status().w()) > 20, true)
	})
	victim.kill()
	for ; len(survivor.status().shards()) < 4; time.Sleep(100 * time.Millisecond) {
		flow()
		if second > 2000 {
			t.Fatal("the survivor has not taken over")
		}
	}
	j.sendEvents(source.closers(second + 100)...)
	j.awaitTotals(tumbling.totalsOf(events))
	j.wantLate()
}

func TestStatusFollowsHoldBackThroughRouter(t *testing.T) {
	j := newJob(t, 4, "SHARDS=4", "IDLE_TIMEOUT=5m")
	for partition, second := range []float64{610, 610, 10, 610} {
		j.send(int32(partition), second)
	}
	first, second := j.start(), j.start()
	j.awaitSpread(first, second)
	first.awaitHold(2, "old_timestamps") // only one of them runs that partition's router
	second.awaitHold(2, "old_timestamps")
}

func TestRepartitionTopicIsTrimmed(t *testing.T) {
	j := newJob(t, shardedPartitions, tumbling.settings(routed.settings...)...)
	source := routed.stream(5)
	events := source.between(0, 200)
	j.sendEvents(append(events, source.closers(300)...)...)
	r := j.start()
	j.awaitTotals(tumbling.totalsOf(events))
	ends := j.kafka.EndOffsets(j.repartitionTopic())
	j.await(func() error {
		for partition, start := range j.kafka.StartOffsets(j.repartitionTopic()) {
			if start < ends[partition]-1 { // the last marker may stay
				return fmt.Errorf("partition %d starts at %d of %d", partition, start, ends[partition])
			}
		}
		return nil
	})
	r.stop()
	j.run("STOP_AT=end") // trimmed records are no lost input
	j.wantTotals(tumbling.totalsOf(append(events, source.closers(300)...)))
}

func TestPartitionedKeysAreGuarded(t *testing.T) {
	t.Parallel()
	t.Run("partitions added while stopped", func(t *testing.T) {
		j := newJob(t, 4, partitioned.settings...)
		j.send(0, 10)
		j.run("STOP_AT=caught_up")
		j.kafka.Grow(j.input, 5)
		j.start().wantExit(1, "KEYS_ARE_PARTITIONED", j.input)
	})
	t.Run("partitions added while running", func(t *testing.T) {
		j := newJob(t, 4, partitioned.settings...)
		r := j.start()
		j.awaitSpread(r)
		j.kafka.Grow(j.input, 5)
		r.wantExit(1, "KEYS_ARE_PARTITIONED", j.input)
	})
	t.Run("topics that are not co-partitioned", func(t *testing.T) {
		j := newJob(t, 4, partitioned.settings...)
		other := j.kafka.Topic("more", 8)
		j.start("INPUT_TOPIC="+j.input+","+other).wantExit(1, "KEYS_ARE_PARTITIONED", other)
	})
	t.Run("one key for all", func(t *testing.T) {
		newJob(t, 4, partitioned.settings...).start("KEY_FIELDS=none").wantExit(2, "KEYS_ARE_PARTITIONED", "KEY_FIELDS")
	})
}

func TestRoutersFindNewPartition(t *testing.T) {
	j := newJob(t, 2, routed.settings...)
	j.send(0, 10)
	r := j.start()
	r.awaitW(5)
	j.kafka.Grow(j.input, 3) // for a router that had none
	j.send(2, 20, 70)
	j.awaitResults("[0,60)=2")
}

func TestChangedShardsAreRefused(t *testing.T) {
	j := newJob(t, 8, "SHARDS=4", "STOP_AT=caught_up")
	j.send(0, 10)
	j.run()
	for change, name := range map[string]string{"SHARDS=1": "SHARDS", "SHARDS=2": "SHARDS", "SHARDS=8": "SHARDS", "KEYS_ARE_PARTITIONED=true": "KEYS_ARE_PARTITIONED"} {
		j.start(change).wantExit(1, name, "APP_ID")
	}
	j.run("STOP_AT=end")
	j.wantResults("[0,60)=1")
}

func TestCheckWithShardsWritesNothing(t *testing.T) {
	j := newJob(t, 4, routed.settings...)
	j.send(0, 10)
	must(t, mentions(j.command(0, "check").Stdout(), j.repartitionTopic()))
	for _, topic := range []string{j.repartitionTopic(), j.stateTopic(), j.resultsTopic()} {
		must(t, equal("the number of partitions of "+topic, len(j.kafka.EndOffsets(topic)), 0))
	}
}

func TestHandOverToMoreShardsWritesEachWindowOnce(t *testing.T) {
	t.Parallel()
	for _, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			j := newJob(t, shardedPartitions, shape.settings()...)
			source := routed.stream(6)
			var events []event
			send := func(from, to int64) {
				var records []*kgo.Record
				for _, e := range source.between(from, to) {
					record := j.record(e)
					record.Timestamp = at(float64(e.ms) / 1000)
					events = append(events, e)
					records = append(records, record)
				}
				j.kafka.Produce(records...)
			}
			send(0, 150)
			old := j.start("IDLE_TIMEOUT=off")
			j.awaitCommitted()
			old.stop()

			// The new job starts 100 s before the seam: more than any window here is long.
			seam := at(200).Format(time.RFC3339)
			old = j.start("OUTPUT_UNTIL="+seam, "IDLE_TIMEOUT=off")
			heir := jobOn(t, j.kafka, j.input, shape.settings("APP_ID="+j.kafka.Name("wider"), "SHARDS=4", "IDLE_TIMEOUT=off",
				"OUTPUT_FROM="+seam, "START_AT="+at(100).Format(time.RFC3339))...)
			heir.start()
			send(150, 300)
			j.sendEvents(source.closers(400)...)
			heir.awaitCommitted()
			j.awaitTotals(shape.totalsOf(events))
			old.await(func(s status) error { return equal("whether the old job has passed the seam", s.w() > 300, true) })
			old.stop()
			j.wantTotals(shape.totalsOf(events))
			j.wantLate()
		})
	}
}
