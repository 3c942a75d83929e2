//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

func TestPunctuatedWatermarkInHeader(t *testing.T) {
	j := newJob(t, 1, "WATERMARK=punctuated", "WATERMARK_FIELD=header:done", "IDLE_TIMEOUT=off")
	j.send(0, 10, 500, 20)
	r := j.start()
	r.awaitOutcomes(outcomes{aggregated: 3})
	j.wantResults()
	mark := j.recordAt(0, 501)
	mark.Headers = []kgo.RecordHeader{{Key: "done", Value: []byte(at(60).Format(time.RFC3339))}}
	j.kafka.Produce(mark)
	j.awaitResults("[0,60)=2")
	r.awaitW(60)
}

func TestOneWindowFiresEarlyOnTimeAndLate(t *testing.T) {
	j := newJob(t, 1, "EARLY_INTERVAL=300ms", "ALLOWED_LATENESS=1m", "FILTER=v == 1")
	j.send(0, 10)
	j.start()
	want := []string{"[0,60)=1 early#0"}
	j.awaitResults(want...)
	for _, step := range []struct {
		event  event
		result string
	}{
		{event{key: "a", ms: 20_000, v: 1}, "[0,60)=2 early#1"},
		{event{key: "a", ms: 70_000}, "[0,60)=2 on_time#2"}, // filtered out, so it opens no window
		{event{key: "a", ms: 30_000, v: 1}, "[0,60)=3 late#3"},
	} {
		j.sendEvents(step.event)
		want = append(want, step.result)
		j.awaitResults(want...)
	}
}

func TestFastClockCannotHurryTime(t *testing.T) {
	// These times are all past, so a quiet input would let them count after all.
	j := newJob(t, 1, "IDLE_TIMEOUT=off")
	for _, second := range []float64{10, 300, 20, 900, 70} {
		record := j.recordAt(0, second)
		record.Timestamp = at(second)
		if second >= 300 {
			record.Timestamp = at(15)
		}
		j.kafka.Produce(record)
	}
	r := j.start()
	j.awaitResults("[0,60)=2")
	r.awaitOutcomes(outcomes{aggregated: 4, invalid: 1})
	r.awaitLog("MAX_FUTURE=off")
}

// wantNoneLateByIngestionTime writes events whose own times are in wild disorder.
func wantNoneLateByIngestionTime(j *job, settings ...string) {
	r := j.start(append(settings, "WATERMARK=ascending", "WINDOW_SIZE=1s", "IDLE_ADVANCE=true")...).awaitRole("active")
	const events = 120
	for i := range events {
		record := j.recordAt(int32(i%3), float64(-i*1000))
		record.Timestamp = at(float64(-i * 1000))
		j.kafka.Produce(record)
		time.Sleep(25 * time.Millisecond)
	}
	r.awaitOutcomes(outcomes{aggregated: events})
	j.await(func() error {
		var counted int64
		for _, r := range j.results() {
			counted += r.Count
		}
		return equal("the sum of counts", counted, events)
	})
}

func TestPerfectWatermarkFromLogAppendTime(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("kfake ignores LogAppendTime")
	}
	t.Parallel()
	kafka := kafkatest.Start(t)
	j := jobOn(t, kafka, kafka.Topic("events", 3, "message.timestamp.type=LogAppendTime"))
	wantNoneLateByIngestionTime(j, "TIME_FIELD=kafka:timestamp")
}

func TestPerfectWatermarkFromClock(t *testing.T) {
	wantNoneLateByIngestionTime(newJob(t, 3), "TIME_FIELD=clock")
}

func TestPerfectWatermarkFromOrderedLog(t *testing.T) {
	j := newJob(t, 4, sliding.settings("WATERMARK=ascending", "STOP_AT=end")...)
	source := newStream(1, 4)
	source.maxDelayMs = 1
	events := source.between(0, 1000)
	j.sendBatched(2000, events)
	j.run()
	j.wantTotals(sliding.totalsOf(events))
	j.wantLate()
}

// byOwnPartition gives the totals and the late records under LATE_SCOPE=partition.
func (s shape) byOwnPartition(events []event) (all totals, late []string) {
	const boundMs = 5000
	all = totals{}
	var inSessions []event
	newest := map[int32]int64{}
	offsets := map[int32]int{}
	for _, e := range events {
		watermark := newest[e.partition] - boundMs
		placed := false
		if s.gapMs > 0 {
			if placed = e.ms >= watermark; placed {
				inSessions = append(inSessions, e)
			}
		} else {
			for _, w := range s.windowsOf(e) {
				if watermark < w.endMs {
					all.add(w, 1, e.v)
					placed = true
				}
			}
		}
		if !placed {
			late = append(late, fmt.Sprint(e.partition, "@", offsets[e.partition]))
		}
		newest[e.partition] = max(newest[e.partition], e.ms)
		offsets[e.partition]++
	}
	if s.gapMs > 0 {
		all = s.totalsOf(inSessions)
	}
	slices.Sort(late)
	return all, late
}

func TestPartitionScopeDependsOnLogAlone(t *testing.T) {
	t.Parallel()
	source := newStream(7, 3)
	source.maxDelayMs = 25_000
	events := source.between(0, 600)
	for i, size := range []struct{ batch, fetch int32 }{{512, 1}, {4000, 10_000}, {1 << 19, 1 << 20}} {
		for _, shape := range shapesFor(i) {
			t.Run(fmt.Sprintf("%s/batches of %d", shape.name, size.batch), func(t *testing.T) {
				j := newJob(t, 3, shape.settings("LATE_SCOPE=partition")...)
				j.proxied().SetRule(fetchAtMost(size.fetch))
				j.sendBatched(size.batch, events[:len(events)/2])
				j.run("STOP_AT=caught_up")
				j.sendBatched(size.batch, events[len(events)/2:])
				j.run("STOP_AT=end")

				want, wantLate := shape.byOwnPartition(events)
				j.wantTotals(want)
				if late := sources(j.read(j.lateTopic())); !slices.Equal(late, wantLate) || len(late) == 0 {
					t.Errorf("%d records are late, want another set of %d", len(late), len(wantLate))
				}
			})
		}
	}
}
