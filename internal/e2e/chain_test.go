//go:build unix

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func tumblingOf(size time.Duration) shape {
	return shape{name: "tumbling", sizeMs: size.Milliseconds(), slideMs: size.Milliseconds()}
}

// rollUp has j publish its watermark, and returns a job that sums j's results in larger windows.
func (j *job) rollUp(size time.Duration, settings ...string) *job {
	j.env["PUBLISH_WATERMARKS"] = "true"
	j.kafka.CreateTopic(j.resultsTopic(), 3)
	return jobOn(j.t, j.kafka, j.resultsTopic(), append([]string{
		"WATERMARK=upstream", "TIME_FIELD=", "IDLE_TIMEOUT=", "WINDOW_SIZE=" + size.String(),
		"AGGREGATES=sum(count) as count, sum(sum_v) as sum_v", quickTakeover,
	}, settings...)...)
}

// forEachChain runs test on roll-ups of 1 s, 10 s and 1 min, whose first two have each layout.
func forEachChain(t *testing.T, test func(source *stream, seconds, tens, minutes *job)) {
	t.Parallel()
	for _, layout := range layouts {
		t.Run(layout.name, func(t *testing.T) {
			seconds := newJob(t, shardedPartitions, tumblingOf(time.Second).settings(layout.settings...)...)
			seconds.env = seconds.with([]string{quickTakeover})
			var second []string
			if layout.name == routed.name {
				second = []string{"SHARDS=2"}
			}
			tens := seconds.rollUp(10*time.Second, second...)
			test(layout.stream(1), seconds, tens, tens.rollUp(time.Minute))
		})
	}
}

func TestChainEqualsDirectJobThroughUpstreamCrash(t *testing.T) {
	forEachChain(t, func(source *stream, seconds, tens, minutes *job) {
		upstream := seconds.start()
		middle := tens.start()
		last := minutes.start()
		events := source.between(0, 100)
		seconds.sendEvents(events...)
		minutes.await(func() error { return atLeast("results", minutes.results(), 1) })

		more := source.between(100, 236)
		seconds.sendEvents(more...)
		upstream.kill()
		middle.awaitHold(anyPartition, "upstream_writer")
		time.Sleep(3 * time.Second) // silence upstream must not pass for progress
		seconds.start()

		// This takes the first W to exactly 240: a second bound downstream would keep the last minute open.
		seconds.sendEvents(source.closers(245)...)
		minutes.awaitTotals(tumblingOf(time.Minute).totalsOf(append(events, more...)))
		last.awaitW(240)
		tens.wantLate()
		minutes.wantLate()
		minutes.wantWatermarksKept()
	})
}

// wantWatermarksKept checks that no input record is behind a watermark that every writer had published.
func (j *job) wantWatermarksKept() {
	j.t.Helper()
	promised := map[int32]map[string]float64{}
	for _, record := range j.read(j.input) {
		if promised[record.Partition] == nil {
			promised[record.Partition] = map[string]float64{}
		}
		byWriter := promised[record.Partition]
		if len(record.Value) == 0 {
			writer := kafkatest.Header(record, "tidemark.writer")
			second := j.headerSecond(record, "tidemark.watermark")
			if before, ok := byWriter[writer]; ok && second < before {
				j.t.Fatalf("the watermark of writer %s fell from %g to %g", writer, before, second)
			}
			byWriter[writer] = second
			continue
		}
		var index, writers, passed int
		for writer, second := range byWriter {
			_, err := fmt.Sscanf(writer, "%d/%d", &index, &writers)
			must(j.t, err)
			if second > j.headerSecond(record, "tidemark.event_time") {
				passed++
			}
		}
		if passed > 0 && passed == writers {
			j.t.Fatalf("result %s follows the watermarks %v", record.Value, byWriter)
		}
	}
	must(j.t, equal("the number of partitions with records", len(promised), 3))
}

func TestChainMovesWhenUpstreamHasNothingToSay(t *testing.T) {
	seconds := newJob(t, 1, tumblingOf(time.Second).settings("FILTER=v == 1")...)
	minutes := seconds.rollUp(time.Minute)
	seconds.start()
	minutes.start()
	seconds.send(0, 10, 20)
	seconds.sendEvents(event{key: "a", ms: 30_000})
	seconds.awaitResults("[10,11)=1 sum 1", "[20,21)=1 sum 1")
	seconds.sendEvents(event{key: "a", ms: 65_000}) // moves W and gives no result
	minutes.awaitResults("[0,60)=2 sum 2")
}

func TestEndTravelsDownChain(t *testing.T) {
	forEachChain(t, func(source *stream, seconds, tens, minutes *job) {
		events := source.between(0, 150)
		seconds.sendEvents(events...)
		tens.start()
		minutes.start()
		seconds.run("STOP_AT=end")
		minutes.awaitTotals(tumblingOf(time.Minute).totalsOf(events))
		minutes.wantLate()
	})
}

func TestChainOfBoundedRuns(t *testing.T) {
	forEachChain(t, func(source *stream, seconds, tens, minutes *job) {
		var events []event
		for step, stop := range []string{"caught_up", "end"} {
			part := source.between(int64(step*100), int64(step*100+100))
			events = append(events, part...)
			seconds.sendEvents(part...)
			for _, j := range []*job{seconds, tens, minutes} {
				j.run("STOP_AT=" + stop)
			}
		}
		minutes.wantTotals(tumblingOf(time.Minute).totalsOf(events))
	})
}

func TestPublishingRefusesRevisions(t *testing.T) {
	j := newJob(t, 1, "PUBLISH_WATERMARKS=true")
	j.start("ALLOWED_LATENESS=1m").wantExit(2, "PUBLISH_WATERMARKS", "ALLOWED_LATENESS")
	j.start("EARLY_INTERVAL=1s").wantExit(2, "PUBLISH_WATERMARKS", "EARLY_INTERVAL")
}
