package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
)

func logs(partitions int) []*Log { return NewTraffic(0, partitions, 0).Logs }

// fill appends batches of one event each, a step apart and ending at the origin.
func fill(log *Log, batches, batchBytes int, stepMs int64) {
	for i := range batches {
		appendEvent(log, fmt.Sprint(log.Number), OriginMs-int64(batches-i)*stepMs)
		log.Seal(batchBytes, batchBytes)
	}
}

func appendEvent(log *Log, key string, ms int64) {
	log.Append(OriginMs, []byte(key), fmt.Appendf(nil, `{"ts":%d}`, ms))
}

// fillKeys appends events of new keys, spread evenly over a time that ends at the origin.
func fillKeys(log *Log, keys int, span time.Duration) {
	for i := range keys {
		appendEvent(log, fmt.Sprint("key-", log.Number, "-", i), OriginMs-span.Milliseconds()*int64(keys-i)/int64(keys))
		if i%500 == 499 {
			log.Seal(16<<10, 16<<10)
		}
	}
	log.Seal(16<<10, 16<<10)
}

func wantWithin(t *testing.T, w *World, limit time.Duration, condition func() bool, events int) {
	t.Helper()
	if !w.RunUntil(limit, condition) || w.Counts.Aggregated != int64(events) {
		t.Fatalf("after %s, %d of %d events are aggregated, with %d recoveries", w.Elapsed(), w.Counts.Aggregated, events, w.Recoveries)
	}
}

func TestBoundedRunEndsWhileProducersFillItsFinishedPartitions(t *testing.T) {
	for _, stopAt := range []spec.StopAt{spec.End, spec.CaughtUp} {
		input := logs(100)
		fill(input[0], 600, 100<<10, 1)
		w := New(t, 1, Load(t), input)
		w.Start(stopAt)
		for _, log := range input[1:] {
			fill(log, 20, 500<<10, 1)
		}
		wantWithin(t, w, 3*time.Second, w.Complete, 600)
	}
}

func TestHugeRecordOnAPausedPartitionLeavesRoomForTheHolder(t *testing.T) {
	input := logs(4)
	fill(input[0], 600, 100<<10, 1000)
	for _, log := range input[1:] {
		fill(log, 3, 100, 1)
		fill(log, 2, 16<<20, 0)
	}
	w := New(t, 1, Load(t), input)
	w.Start(spec.End)
	wantWithin(t, w, 3*time.Second, w.Complete, 615)
}

func TestWindowsThatFitTheStateLimitKeepClosing(t *testing.T) {
	for _, c := range []struct {
		settings []string
		keys     int
		limit    int64
	}{
		{[]string{"WINDOW_SIZE=1m"}, 60_000, 4 << 20},
		{[]string{"WINDOW=sliding", "WINDOW_SIZE=2m", "WINDOW_SLIDE=1m"}, 15_000, 4 << 20},
	} {
		input := logs(1)
		fillKeys(input[0], 4*c.keys, 4*time.Minute)
		w := New(t, 1, Load(t, append(c.settings, "MAX_OUT_OF_ORDERNESS=0", "OUTPUT_FROM=2100-01-01T00:00:00Z")...), input)
		w.StateLimitBytes = c.limit
		w.Start(spec.End)
		wantWithin(t, w, 10*time.Second, w.Complete, 4*c.keys)
	}
}

func TestNearTheStateLimitOnlyTheHolderIsRead(t *testing.T) {
	input := logs(4)
	for _, log := range input {
		fillKeys(log, 20_000, 20*time.Minute)
	}
	input[0].DownUntil = 5 * time.Second
	w := New(t, 1, Load(t, "MAX_DRIFT=off", "OUTPUT_FROM=2100-01-01T00:00:00Z"), input)
	w.StateLimitBytes = 2 << 20
	w.Start(spec.End)
	wantWithin(t, w, 20*time.Second, w.Complete, 80_000)
	if w.PeakStateBytes > w.StateLimitBytes {
		t.Errorf("the state took %d bytes", w.PeakStateBytes)
	}
}

func TestOneBusyPartitionAmongManyIsReadAtFullSpeed(t *testing.T) {
	input := logs(150)
	fill(input[7], 3840, 16<<10, 1)
	w := New(t, 1, Load(t), input)
	w.Start(spec.End)
	wantWithin(t, w, time.Second, w.Complete, 3840)
}

func TestBacklogOfAStickyProducerCostsOneIdleTimeout(t *testing.T) {
	for _, layout := range layouts {
		const events = 5760
		input := logs(24)
		for i := range events {
			log := input[i/240]
			appendEvent(log, fmt.Sprint(log.Number), OriginMs-int64(events-i)*500)
			log.Seal(100, 100)
		}
		w := New(t, 1, Load(t, layout...), input)
		w.Start(spec.Never)
		wantWithin(t, w, 19*time.Second, func() bool { return w.Settled(OriginMs - 5500) }, events)
	}
}

func TestRegistryThatIsAwayCostsNoRecovery(t *testing.T) {
	for _, batchBytes := range []int{100, 1 << 20} {
		input := logs(32)
		for _, log := range input {
			fill(log, 10, batchBytes, 1000)
		}
		w := New(t, 1, Load(t), input)
		w.SchemaEvery, w.SchemaDelay = 100, time.Minute
		w.Start(spec.End)
		wantWithin(t, w, 65*time.Second, w.Complete, 320)
		if w.Recoveries > 0 {
			t.Errorf("%d recoveries", w.Recoveries)
		}
	}
}

func TestEarlierBoundedRunDoesNotEndTheNext(t *testing.T) {
	for _, layout := range layouts {
		input := logs(4)
		w := New(t, 1, Load(t, layout...), input)
		for run, stopAt := range []spec.StopAt{spec.CaughtUp, spec.CaughtUp, spec.End} {
			if run < 2 {
				fill(input[run], 10, 100, 1000)
			}
			w.Start(stopAt)
			wantWithin(t, w, 5*time.Second, w.Complete, 10*min(run+1, 2))
		}
		if len(w.Outputs.Current) == 0 {
			t.Errorf("%q: the last run fired no window", layout)
		}
	}
}

func TestRouterThatHasCaughtUpPausesNoOther(t *testing.T) {
	input := logs(2)
	appendEvent(input[0], "early", OriginMs-time.Hour.Milliseconds())
	input[0].Seal(100, 100)
	fillKeys(input[1], 60_000, time.Hour/2)
	w := New(t, 1, Load(t, "SHARDS=2"), input)
	w.Start(spec.CaughtUp)
	wantWithin(t, w, 5*time.Second, w.Complete, 60_001)
}

func TestRouterThatWaitsForItsPeersPausesNoneOfThem(t *testing.T) {
	input := logs(2)
	appendEvent(input[0], "early", OriginMs-12*time.Hour.Milliseconds())
	input[0].Seal(100, 100)
	fillKeys(input[1], 200_000, 11*time.Hour)
	w := New(t, 1, Load(t, "SHARDS=2", "IDLE_TIMEOUT=off", "WINDOW_SIZE=1h", "MAX_DRIFT=1m"), input)
	w.StepCost = 30 * time.Millisecond
	w.Start(spec.CaughtUp)
	wantWithin(t, w, time.Minute, w.Complete, 200_001)
}

func TestNearTheStateLimitRoutersReadOnlyTheHolder(t *testing.T) {
	input := logs(4)
	w := New(t, 1, Load(t, "SHARDS=2", "MAX_DRIFT=off", "IDLE_TIMEOUT=off"), input)
	w.StateLimitBytes, w.OtherBytes = 10<<20, 9<<20
	fill(input[0], 1, 100, 60_000)
	w.Start(spec.Never)
	w.Run(time.Second)
	fill(input[2], 100, 100, 1)
	w.Run(5 * time.Second)
	if w.Counts.Forwarded > 2 {
		t.Errorf("%d events were forwarded", w.Counts.Forwarded)
	}
	w.OtherBytes = 0
	wantWithin(t, w, 5*time.Second, func() bool { return w.Settled(watermark.None) }, 101)
}

func TestFiringThatWritesNothingLetsTheLoopComeRound(t *testing.T) {
	for _, quiet := range [][]string{{"HAVING=count > 100"}, {"HAVING=count > 100", "TOP=1 by count"}, {"OUTPUT_FROM=2100-01-01T00:00:00Z"}} {
		input := logs(1)
		fillKeys(input[0], 2000, time.Second)
		w := New(t, 1, Load(t, append(quiet, "WINDOW=sliding", "WINDOW_SIZE=100m", "WINDOW_SLIDE=1m")...), input)
		w.Start(spec.Never)
		wantWithin(t, w, 5*time.Second, func() bool { return w.Settled(watermark.None) }, 2000)
		w.StepCost = time.Second
		w.Start(spec.End)
		// Each step takes a second, and 200,000 results must take several.
		began := w.Elapsed()
		wantWithin(t, w, time.Minute, w.Complete, 2000)
		if w.Elapsed()-began < 5*time.Second {
			t.Errorf("%s: the firing took only %s, so it hardly paused", quiet, w.Elapsed()-began)
		}
	}
}

func TestEarlyResultsOfALargeStateHoldUpNoInput(t *testing.T) {
	const keys = 50_000
	input := logs(1)
	fillKeys(input[0], keys, time.Second)
	w := New(t, 1, Load(t, "WINDOW_SIZE=1h", "EARLY_INTERVAL=1m"), input)
	w.Start(spec.Never)
	wantWithin(t, w, 10*time.Second, func() bool { return w.Settled(watermark.None) }, keys)
	w.StepCost = 100 * time.Millisecond
	wantWithin(t, w, 2*time.Minute, func() bool { return w.Counts.EarlyFirings > 0 }, keys)

	// These keys have had their turn, and must not get another before the rest have had theirs.
	const changed = 100
	fillKeys(input[0], changed, time.Second)
	wantWithin(t, w, time.Minute, func() bool { return w.Counts.Aggregated > keys }, keys+changed)
	if w.Counts.EarlyFirings > keys/2 {
		t.Errorf("the input waited for %d early results", w.Counts.EarlyFirings)
	}
	w.Run(30 * time.Second)
	if w.Counts.EarlyFirings != keys {
		t.Errorf("the round has %d early results for %d keys", w.Counts.EarlyFirings, keys)
	}
	w.Run(time.Minute)
	if w.Counts.EarlyFirings != keys+changed {
		t.Errorf("the next round has %d early results for %d changed keys", w.Counts.EarlyFirings-keys, changed)
	}
}

func TestTransactionsShrinkToWhatAQuotaLetsThrough(t *testing.T) {
	const keys = 60_000
	for _, quotaFrom := range []time.Duration{0, 150 * time.Millisecond} {
		input := logs(1)
		fillKeys(input[0], keys, time.Minute)
		w := New(t, 1, Load(t, "WINDOW_SIZE=1h"), input)
		w.Start(spec.Never)
		w.Run(quotaFrom)
		w.QuotaBytes = 8 << 10
		wantWithin(t, w, 8*time.Minute, func() bool { return w.Settled(watermark.None) }, keys)
	}
}

func TestRoutersWaitForWindowsThatHaveStopped(t *testing.T) {
	traffic := NewTraffic(1, 4, 0)
	w := New(t, 1, Load(t, slices.Concat(Usual, Shapes[0], []string{"SHARDS=2"})...), traffic.Logs)
	s := &story{World: w, T: t, traffic: traffic, random: rand.New(rand.NewPCG(1, 1))}
	w.StateLimitBytes, w.OtherBytes = 1<<30, 1<<31
	w.Start(spec.Never)
	// A router waits once a parcel of its own would add state.
	s.write(24)
	before := w.Parcels()
	s.write(400)
	if w.Parcels() != before {
		t.Errorf("the repartition topic grew from %d to %d parcels", before, w.Parcels())
	}
	w.OtherBytes = 0
	s.wantProgress(s.newestWatermark())
	s.end()
	s.wantNoneLate()
}

func TestQuietJobRenewsItsOffsetsWithinAMinute(t *testing.T) {
	w := New(t, 1, Load(t), logs(1))
	w.Start(spec.Never)
	w.Run(10 * time.Minute)
	if commits := w.logs[0].committedCount; commits < 20 || commits > 40 {
		t.Errorf("%d commits in 10 minutes", commits)
	}
}

func TestSixtyFourShardsOverAThousandPartitions(t *testing.T) {
	t.Parallel()
	traffic := NewTraffic(1, 1024, 0)
	w := New(t, 1, Load(t, slices.Concat(Usual, Shapes[0], []string{"SHARDS=64", "PUBLISH_WATERMARKS=true"})...), traffic.Logs)
	s := &story{World: w, T: t, traffic: traffic, random: rand.New(rand.NewPCG(1, 1))}
	s.write(8)
	w.Start(spec.End)
	s.wantComplete()
	s.wantNoneLate()
}
