package series_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/query/series"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

func TestAnEventBeforeTheWatermarkIsLateThoughItsWindowIsOpen(t *testing.T) {
	j := start(t, "SERIES_FOR=off", "AGGREGATES=count, increase(v)")
	j.add(`"ts":1000,"v":10`, `"ts":9000,"v":30`)
	j.advance(5000)
	j.restart()
	if fate := j.addAt(0, 9, `{"k":"a","ts":4999,"v":99}`); fate != query.Late {
		t.Errorf("the fate is %d", fate)
	}
	j.add(`"ts":5000,"v":12`)
	if j.DueMs() != 60_000 {
		t.Errorf("the window is due at %d", j.DueMs())
	}
	j.advance(60_000)
	j.expect("00:00-01:00 count:3 increase_v:20")
}

func TestASessionWaitsForAnEventThatTouchesIt(t *testing.T) {
	j := start(t, "SERIES_FOR=off", "AGGREGATES=increase(v)", "WINDOW=session", "WINDOW_GAP=5s")
	j.add(`"ts":1000,"v":10`, `"ts":6000,"v":11`, `"ts":20000,"v":15`)
	j.advance(6000)
	j.advance(watermark.End)
	j.expect("00:01-00:11 increase_v:1", "00:20-00:25 increase_v:4")
}

func TestAWrongTypeBesideAnEarlierEventIsNullAndCounted(t *testing.T) {
	j := start(t, "SERIES_FOR=off", "AGGREGATES=count, sum(previous(x) + 1) as s")
	j.add(`"ts":1,"x":"text"`, `"ts":2,"x":5`, `"ts":3,"x":0`)
	j.advance(watermark.End)
	j.expect("00:00-01:00 count:3 s:6")
	j.expectWarning("previous(x) is not a number")
	if j.Counts.Unevaluated != 1 {
		t.Errorf("%d are counted", j.Counts.Unevaluated)
	}
}

func TestHavingAndTopSeeSeries(t *testing.T) {
	j := start(t, "SERIES_FOR=off", "AGGREGATES=integral(v, 1m) as area", "HAVING=time_avg(v) < 50", "TOP=1 by area")
	j.add(`"ts":0,"v":10`, `"ts":120000,"v":10`)
	j.addAt(0, 8, `{"k":"b","ts":0,"v":5}`)
	j.addAt(0, 9, `{"k":"b","ts":60000,"v":99}`)
	j.advance(120_000)
	j.expect("00:00-01:00 rank:1 area:10", "01:00-02:00 rank:1 area:10")
}

func TestEmptyWindowsFollowTheLastEventAndNotTheLastValueHeld(t *testing.T) {
	j := start(t, "SERIES_FOR=90s", "AGGREGATES=count, time_avg(v)", "EMPTY_WINDOWS=2m")
	j.add(`"ts":0,"v":10`)
	j.advance(600_000)
	j.expect("00:00-01:00 count:1 time_avg_v:10", "01:00-02:00 count:0 time_avg_v:10", "02:00-03:00 count:0 time_avg_v:null")
}

func TestAnEarlyResultHasWhatHeldUpToTheWatermark(t *testing.T) {
	j := start(t, "SERIES_FOR=off", "AGGREGATES=integral(v, 1s)")
	j.add(`"ts":0,"v":2`)
	j.advance(10_000)
	j.FireEarly()
	j.expect("00:00-01:00 firing:early revision:0 integral_v:20")
}

func TestARunningSumThatIsAddedLaterStaysNull(t *testing.T) {
	for _, before := range []string{"count", "count, increase(v)"} {
		j := start(t, "SERIES_FOR=off", "AGGREGATES="+before)
		j.add(`"ts":1000,"v":10`)
		j.advance(60_000)
		j.results = nil
		j.deploy("SERIES_FOR=off", "AGGREGATES=count, last(running_sum(v)) as sum, count where running_sum(v) > 0 as some, max(previous(v)) as previous")
		j.expectWarning("running_sum(v) was added after the job began")
		j.restart()
		j.add(`"ts":61000,"v":1`, `"ts":62000,"v":2`)
		j.advance(120_000)
		j.expect("01:00-02:00 count:2 sum:null some:null previous:1")
	}
}

func TestAMistypedDeployThatIsRolledBackLosesNothing(t *testing.T) {
	right := []string{"SERIES_FOR=off", "AGGREGATES=increase(v), integral(v, 1m), last(running_sum(v)) as sum"}
	j := start(t, right...)
	j.add(`"ts":0,"v":10`, `"ts":50000,"v":10`)
	j.advance(40_000)
	j.deploy("SERIES_FOR=off", "AGGREGATES=increase(w)")
	j.advance(130_000)
	j.expect("00:00-01:00 increase_w:null") // The removed gauge adds no window.
	j.add(`"ts":150000,"v":30`)
	j.deploy(right...)
	j.expectWarning("")
	j.advance(180_000)
	j.expect("02:00-03:00 increase_v:20 integral_v:20 sum:50")
}

func TestADeployWithoutSeriesCanBeRolledBack(t *testing.T) {
	right := []string{"SERIES_FOR=1h", "SERIES_FIELDS=lower(pod)", "AGGREGATES=sum(v), increase(v), integral(v, 1m)"}
	j := start(t, right...)
	j.add(`"ts":0,"v":10,"pod":"x"`, `"ts":30000,"v":10,"pod":"x"`)
	j.advance(20_000)
	j.deploy("AGGREGATES=sum(v)")
	j.add(`"ts":1000,"v":5,"pod":"x"`, `"ts":40000,"v":1,"pod":[]`) // With series, one would be late and the other invalid.
	j.advance(130_000)
	j.expect("00:00-01:00 sum_v:26")
	j.deploy("AGGREGATES=sum(v)")
	j.add(`"ts":150000,"v":30,"pod":"X"`)
	j.deploy(right...)
	j.expectWarning("")
	j.advance(180_000)
	j.expect("02:00-03:00 sum_v:30 increase_v:20 integral_v:20")
}

func TestOnlySeriesFieldsGiveStateItsMeaning(t *testing.T) {
	plain := must(tryLoad())
	byKey := must(tryLoad("SERIES_FOR=off", "AGGREGATES=increase(v)"))
	byPod := must(tryLoad("SERIES_FOR=1h", "SERIES_FIELDS=pod", "AGGREGATES=increase(v)"))
	if len(plain.Changes(byPod.Meaning())) > 0 || len(byPod.Changes(plain.Meaning())) > 0 {
		t.Error("series cannot be added or removed")
	}
	if changes := byPod.Changes(byKey.Meaning()); !slices.Equal(changes, []spec.Change{{Name: "TIDEMARK_SERIES_FIELDS", Was: "none", Now: "pod"}}) {
		t.Errorf("the changes are %v", changes)
	}
	// A release without series compares meanings so, and must refuse.
	if len(spec.Changes(byKey.Meaning(), plain.Meaning())) != 1 {
		t.Error("the meaning does not show that there are series")
	}
	summed := must(tryLoad("SERIES_FOR=1h", "AGGREGATES=max(running_sum(v)) as m"))
	for s, want := range map[*spec.Spec]int64{plain: 0, byKey: math.MaxInt64, byPod: 3_600_000, summed: math.MaxInt64} {
		if s.SeriesReachMs() != want {
			t.Errorf("%v reaches back %d ms", s.Columns, s.SeriesReachMs())
		}
	}
}

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"HAVING=rate(v) > 1":                                                "SERIES_FOR: must be set",
		"AGGREGATES=increase(v);SERIES_FOR=0":                               "cannot be 0",
		"AGGREGATES=increase(v);SERIES_FOR=1h;ALLOWED_LATENESS=1m":          "ALLOWED_LATENESS: cannot go with",
		"AGGREGATES=rate(v);SERIES_FOR=1h;WINDOW=session;WINDOW_GAP=1m":     "need windows with fixed edges",
		"AGGREGATES=integral(v, 1h) where up;SERIES_FOR=1h":                 "if(c, f, 0)",
		"AGGREGATES=integral(v);SERIES_FOR=1h":                              "a unit of time",
		"AGGREGATES=integral(v, 1mo);SERIES_FOR=1h":                         "no fixed length",
		"AGGREGATES=integral(v, 0s);SERIES_FOR=1h":                          "cannot be 0",
		"FILTER=v > previous(v)":                                            "FILTER: is read before events are put in order",
		"KEY_FIELDS=previous(k)":                                            "KEY_FIELDS: is read before",
		"AGGREGATES=time_avg(v) where lower(k) == 'a';SERIES_FOR=1h":        "",
		"AGGREGATES=time_avg(v) where d == 1;SERIES_FOR=1h;SERIES_FIELDS=d": "",
	} {
		_, err := tryLoad(strings.Split(settings, ";")...)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", settings, err, want)
		}
	}
}

func TestOnlyFrequentResetsAreWarnedOf(t *testing.T) {
	for every, want := range map[int]string{2: "SERIES_FIELDS", 8: "SERIES_FIELDS", 12: ""} {
		j := start(t, "SERIES_FOR=off", "AGGREGATES=increase(v), rate(v)")
		for i := range 2500 {
			j.add(fmt.Sprintf(`"ts":%d,"v":%d`, i, i%every))
		}
		j.advance(5000)
		j.expectWarning(want)
	}
}

func addSeries(j *job, n int, atMs int64) {
	for i := range n {
		j.offset++
		j.addAt(0, j.offset, fmt.Sprintf(`{"k":"a","pod":"pod-%07d","ts":%d,"v":%d}`, i, atMs, 1000+i))
	}
}

func TestALargeStepPausesAndSurvivesARestartAtEachPause(t *testing.T) {
	const n = 45_000
	j := start(t, "SERIES_FOR=90s", "SERIES_FIELDS=pod", "AGGREGATES=time_held(v) as ms, increase(v)")
	pauses := 0
	j.whenPaused = func() {
		pauses++
		if pauses%2 == 0 {
			j.restart()
		} else {
			j.handOver()
		}
	}
	addSeries(j, n, 0)
	j.advance(600_000)
	j.expect(fmt.Sprintf("00:00-01:00 ms:%d increase_v:0", n*60_000), fmt.Sprintf("01:00-02:00 ms:%d increase_v:null", n*30_000))
	j.restart()
	if pauses < 6 || j.Size().Series != 0 {
		t.Errorf("%d pauses, and %d series are left", pauses, j.Size().Series)
	}
}

func liveBytes() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestASeriesCostsAtMost150BytesAndItsKey(t *testing.T) {
	const n, keyBytes = 100_000, len("a" + "pod-0000000")
	for _, column := range []string{"increase(v)", "integral(v, 1h), time_avg(v)"} {
		before := liveBytes()
		j := start(t, "SERIES_FOR=off", "SERIES_FIELDS=pod", "WINDOW_SIZE=1mo", "AGGREGATES="+column)
		addSeries(j, n, 0)
		j.advance(5000)
		held, counted := liveBytes()-before, j.Size().Bytes
		t.Logf("%s: %d bytes a series, and %d are counted", column, held/n, counted/n)
		if held/n > int64(150+keyBytes) || counted < held*9/10 {
			t.Errorf("%s: too much, or too little is counted", column)
		}
	}
}

func TestAMonthHoldsNoMoreThanAMinuteThoughSeriesComeAndGo(t *testing.T) {
	peak := map[string]int64{}
	for _, size := range []string{"1m", "1mo"} {
		j := start(t, "SERIES_FOR=10s", "SERIES_FIELDS=pod", "WINDOW_SIZE="+size, "AGGREGATES=integral(v, 1h)")
		for i := range int64(20_000) {
			j.addAt(0, i, fmt.Sprintf(`{"k":"a","pod":"%d","ts":%d,"v":1}`, i, 20*i))
			j.advance(20*i - 1000)
			peak[size] = max(peak[size], j.Size().Bytes)
			if j.Size().Series > 15_000/20+2 {
				t.Fatalf("%s: %d series are remembered", size, j.Size().Series)
			}
		}
	}
	if peak["1mo"] > peak["1m"] {
		t.Errorf("the peaks are %v", peak)
	}
}

// The state is large enough here for the log to ask that it be refreshed.
func TestTheLogStaysShortAndACommitWritesOnlyWhatChanged(t *testing.T) {
	const n = 20_000
	j := start(t, "SERIES_FOR=off", "SERIES_FIELDS=pod", "WINDOW_SIZE=1h", "AGGREGATES=increase(v)")
	j.add(`"ts":3000000,"v":1`, `"ts":3000001,"v":8`) // These wait throughout.
	addSeries(j, n, 0)
	j.advance(1)
	j.handOver()
	before := j.writtenBytes
	addSeries(j, 10, 1)
	j.advance(2)
	j.commit()
	if written := j.writtenBytes - before; written > 1000 {
		t.Errorf("ten series took %d bytes", written)
	}
	for round := range int64(40) {
		addSeries(j, n/8, 1000*(round+1))
		j.advance(1000 * round)
		j.commit() // The first commit after a takeover refreshes nothing.
		j.handOver()
	}
	logBytes := 0
	for _, record := range j.compacted {
		logBytes += len(record.Value)
	}
	if logBytes > 2<<20 || j.writtenBytes < 2*logBytes {
		t.Errorf("the log has %d of %d bytes", logBytes, j.writtenBytes)
	}
	j.restart()
	j.addAt(0, 0, fmt.Sprintf(`{"k":"a","pod":"pod-%07d","ts":50000,"v":%d}`, n-1, 1000+n+99))
	j.advance(watermark.End)
	j.expect("00:00-1970-01-01T01:00:00 increase_v:107")
}

// FuzzApply wants no stored entry to make the step panic, then or later.
func FuzzApply(f *testing.F) {
	job := must(tryLoad(modelled, "SERIES_FIELDS=pod", "SERIES_FOR=1m"))
	j := start(f, modelled, "SERIES_FIELDS=pod", "SERIES_FOR=1m")
	j.add(`"ts":1,"v":1,"pod":"x","state":"up"`, `"ts":5000,"v":2`)
	j.advance(10)
	sections := j.Sections()
	sections[len(sections)-1].Save(seeds{f})
	f.Fuzz(func(_ *testing.T, entry []byte) {
		step := must(series.New(job, nowhere))
		if !smallPage(entry) || step.Apply(windows.Entry{Data: entry, Chunk: 1}) != nil {
			return
		}
		must(0, step.Settle(windows.Progress{}))
		step.Advance(6000, watermark.End)
	})
}

// smallPage passes over an entry whose page number would rightly take gigabytes.
func smallPage(entry []byte) bool {
	in := wire.Reader{Data: entry}
	in.Take(8 * in.Uvarint())
	stored := ledger.Read(in.Data, 1)
	return stored.Uvarint() < 100
}

type seeds struct{ *testing.F }

func (s seeds) RefreshBefore() uint64 { return 1 }

func (s seeds) Put(entry []byte) uint64 {
	s.Add(slices.Clone(entry))
	return 1
}

func nowhere([]windows.Event, []windows.Placement) {}
