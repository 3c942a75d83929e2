package reprocess

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/internal/core/written"
	"github.com/tidemark-stream/tidemark/windows"
)

func TestOnlyWhatDiffersIsWritten(t *testing.T) {
	w := &world{t: t}
	w.sendAt("a", 1, 10, 70)
	w.sendAt("a", 0, 130)
	w.sendAt("a", 1, 400, 20, 190, 310)
	w.runLive(load(t))
	s := w.wantWrites(Options{Spec: load(t, "FILTER=v > 0"), Range: seconds(0, 330)},
		"[0,60) late#1 count=2", "[180,240) late#0 count=1", "[120,180) late#1 count=0")
	if s.Corrections != [3]int64{1, 1, 1} || s.Unchanged != 1 {
		t.Errorf("%+v", s)
	}
}

func TestARetractionHasTheCurrentValues(t *testing.T) {
	w := &world{t: t}
	job := load(t, "HAVING=count == 1")
	w.sendAt("a", 1, 10, 70, 75, 400, 20, 80)
	w.runLive(job)
	w.wantWrites(Options{Spec: job, Range: seconds(0, 300)}, "[0,60) late#1 count=2 retracted")
}

func TestSessionsMergeSplitAndComeBack(t *testing.T) {
	sessions := []string{"WINDOW=session", "WINDOW_GAP=30s"}
	w := &world{t: t}
	w.sendAt("a", 1, 100, 150, 1000)
	w.sendAt("a", 0, 125)
	w.runLive(load(t, sessions...))

	// The late event joins both. A range that holds only one of them must not empty it.
	if s := w.wantWrites(Options{Spec: load(t, sessions...), Range: seconds(90, 140)}); s.Entangled != 1 {
		t.Errorf("%+v", s)
	}
	w.wantWrites(Options{Spec: load(t, sessions...), Range: seconds(100, 180)},
		"[100,130) late#1 count=0", "[100,180) late#0 count=3 replaces 2", "[150,180) late#1 count=0")

	filtered := load(t, append(sessions, "FILTER=v > 0")...)
	if s := w.wantWrites(Options{Spec: filtered, Range: seconds(140, 500)}); s.Entangled != 1 {
		t.Errorf("%+v", s)
	}
	w.wantWrites(Options{Spec: filtered, Range: seconds(0, 500)},
		"[100,130) late#2 count=1 replaces 1", "[100,180) late#1 count=0", "[150,180) late#2 count=1 replaces 1")
}

func TestAnIDCountsAgainOnceItIsForgotten(t *testing.T) {
	w := &world{t: t}
	job := load(t, "DEDUP_BY=v", "DEDUP_FOR=100s")
	w.sendAt("a", 7, 50, 70) // The copy lies in the range, and its first does not.
	w.sendAt("b", 1, 190)
	w.sendAt("a", 7, 200, 200)
	w.runLive(job)
	if s := w.wantWrites(Options{Spec: job, Range: seconds(60, 300)}); s.Unchanged != 2 {
		t.Errorf("%+v", s)
	}
}

func TestTheCopyThatWasWrittenFirstWins(t *testing.T) {
	w, job := &world{t: t}, load(t, "DEDUP_BY=id")
	w.send(2, nil, fmt.Sprintf(`{"ts":%d,"id":1,"v":5}`, originMs+70_000))
	w.send(0, nil, fmt.Sprintf(`{"ts":%d,"id":1,"v":6}`, originMs))
	w.wantWrites(Options{Spec: job, Range: seconds(0, 300)}, "[60,120) late#0 count=1")
}

func TestAWindowWhoseResultsMayHaveExpiredGetsAHighRevision(t *testing.T) {
	w := &world{t: t}
	w.sendAt("a", 1, 10, 70)
	w.wantWrites(Options{Spec: load(t), Range: seconds(0, 300), Expiry: written.Expiry{Expired: true, KeptFromMs: originMs + 60_000}},
		"[0,60) late#122256000 count=1", "[60,120) late#0 count=1")
}

func TestResultsThatAResetRepeatedAreOutranked(t *testing.T) {
	w := &world{t: t}
	w.sendAt("a", 1, 10)
	w.runLive(load(t))
	w.sendAt("a", 1, 20)
	w.runLive(load(t))
	w.wantWrites(Options{Spec: load(t), Range: seconds(0, 300)}, "[0,60) late#1 count=2")
}

func TestOtherJobsResultsAreLeftAlone(t *testing.T) {
	w := &world{t: t}
	w.sendAt("a", 1, 10, 70)
	w.runLive(load(t, "WINDOW_SIZE=20s"))
	w.runLive(load(t, "KEY_FIELDS=v,ts"))
	w.results = append(w.results, event.Record{Offset: 4}, event.Record{Offset: 5, Value: []byte("no result")})
	s := w.wantWrites(Options{Spec: load(t, "OUTPUT_UNTIL=2023-11-15T00:01:00Z"), Range: seconds(0, 300)}, "[0,60) late#0 count=1")
	if s.Foreign != 4 || s.Excluded != 1 {
		t.Errorf("%+v", s)
	}
}

func TestSettingsThatCannotReadTheInputEmptyNothing(t *testing.T) {
	w := &world{t: t}
	w.send(0, nil, fmt.Sprintf(`{"ts":%d,"v":1,"name":"x"}`, originMs))
	w.runLive(load(t))
	_, err := w.try(Options{Spec: load(t, "AGGREGATES=sum(name)"), Range: seconds(0, 300)}, 0)
	if err == nil || !strings.Contains(err.Error(), "1 of 1 events are invalid") || len(w.results) != 1 {
		t.Errorf("error %v, and %d results", err, len(w.results))
	}
}

func TestALongRangeIsReadAboutAsOftenAsAShortOne(t *testing.T) {
	w := &world{t: t}
	for second := range int64(6000) {
		w.sendAt("a", 1, second)
	}
	// Windows are compared as they fire, so it takes written results to fill the memory.
	w.runLive(load(t, "WINDOW_SIZE=1s", "AGGREGATES=count"))
	s := w.reprocess(Options{Spec: load(t, "WINDOW_SIZE=1s"), Range: seconds(-originMs/1000, 80_000), MemoryBytes: 50 << 10})
	if s.Passes < 15 || s.Corrections[Changed] != 6000 || w.read > 5*6000 {
		t.Errorf("read %d records for %+v", w.read, s)
	}
}

func TestAWindowThatCannotFitIsRefused(t *testing.T) {
	w := &world{t: t}
	for i := range 3000 {
		w.sendAt(fmt.Sprint("key-", i), 1, 70)
	}
	o := Options{Spec: load(t, "TOP=1 by count"), Range: seconds(0, 300), MemoryBytes: 64 << 10}
	if _, err := w.try(o, 0); err == nil || !strings.Contains(err.Error(), "ends at 2023-11-15T00:02:00.000Z") || !strings.Contains(err.Error(), "MAX_STATE") {
		t.Errorf("error %v", err)
	}
	o.Spec = load(t)
	if w.reprocess(o).Corrections[Added] != 3000 {
		t.Error("without TOP, the keys are not taken in turns")
	}
}

func TestTheSlowestShardDecidesWhatIsClosed(t *testing.T) {
	job := load(t)
	closedAt := func(second int64) *state.Checkpoint {
		c := &state.Checkpoint{Meaning: job.Meaning(), Sections: []state.StoredSection{{Name: state.Windows}, {Name: "ids"}}}
		c.Sections[0].ClosedMs = originMs + 1000*second
		return c
	}
	live, err := LiveOf(job, []*state.Checkpoint{closedAt(300), closedAt(120)})
	if err != nil || live.Admit(seconds(0, 120)) != nil || live.Finished {
		t.Errorf("%+v, error %v", live, err)
	}
	if err := live.Admit(seconds(0, 180)); err == nil || !strings.Contains(err.Error(), "--to 2023-11-15T00:02:00.000Z") {
		t.Errorf("error %v", err)
	}
	if _, err := LiveOf(job, []*state.Checkpoint{closedAt(300), nil}); err == nil {
		t.Error("a shard without state has closed something")
	}
	if _, err := LiveOf(load(t, "WINDOW_SIZE=5m"), []*state.Checkpoint{closedAt(300)}); err == nil || !strings.Contains(err.Error(), "WINDOW_SIZE") {
		t.Errorf("error %v", err)
	}
}

func TestCalendarWindowsOverAChangeOfTheClock(t *testing.T) {
	const day, longDayStart = 86_400, -17*86_400 - 2*3600 // 29 October 2023 in Berlin
	w := &world{t: t}
	job := load(t, "WINDOW_SIZE=1d,1mo", "TIME_ZONE=Europe/Berlin")
	w.sendAt("a", 1, longDayStart, -100, longDayStart+day+1800)
	w.runLive(job)
	w.wantWrites(Options{Spec: job, Range: seconds(longDayStart, longDayStart+day)})
	w.wantWrites(Options{Spec: job, Range: seconds(longDayStart, longDayStart+day+3600)}, "[-1476000,-1386000) late#1 count=2")
	w.wantWrites(Options{Spec: job, Range: windows.Span{StartMs: times.MinMs, EndMs: times.MaxMs}}, "[-3895200,-1213200) late#1 count=2")
}

func TestItFitsWhereTheJobFits(t *testing.T) {
	w := &world{t: t}
	for n := range int64(30_000) {
		w.send(int32(n%partitions), fmt.Append(nil, n%50), fmt.Sprintf(`{"ts":%d,"id":%d,"v":%d}`, originMs+n*200, n, n%7))
	}
	job := load(t, "DEDUP_BY=id", "TOP=3 by sum_v")
	w.runLive(job)
	// An hour of ids takes the job about 0.5 MiB.
	if s := w.reprocess(Options{Spec: job, Range: seconds(5400, 5460), MemoryBytes: 1 << 20}); s.Unchanged != 3 || s.Passes != 1 {
		t.Errorf("%+v", s)
	}
}

func TestTenTimesTheSessionsCostTenTimesTheReading(t *testing.T) {
	readsPerEvent := func(events int64) float64 {
		w := &world{t: t}
		for n := range events {
			w.send(int32(n%partitions), fmt.Append(nil, n/3), fmt.Sprintf(`{"ts":%d,"id":%d,"v":1}`, originMs+n*1000, n))
		}
		// The last record belongs to the first session.
		w.send(0, []byte("0"), fmt.Sprintf(`{"ts":%d,"id":"last","v":1}`, originMs))
		job := load(t, "WINDOW=session", "WINDOW_GAP=5s", "DEDUP_BY=id", "DEDUP_FOR=10s", "MAX_FUTURE=off")
		s := w.reprocess(Options{Spec: job, Range: seconds(0, 2*events), MemoryBytes: 128 << 10})
		if s.Corrections[Added] != events/3 || s.Passes < 3 {
			t.Fatalf("%+v", s)
		}
		return float64(w.read) / float64(events)
	}
	if few, many := readsPerEvent(3000), readsPerEvent(30_000); many > 2*few {
		t.Errorf("each event is read %.1f times among few, and %.1f times among many", few, many)
	}
}

func TestEveryWindowThatARangeCutsIsPointedOut(t *testing.T) {
	job, live := load(t, "WINDOW_SIZE=1m,1h"), Live{ClosedMs: originMs + 5400_000}
	firstHour := CutWindow{Span: seconds(0, 3600)}
	openHour := CutWindow{Span: seconds(3600, 7200), IsOpen: true}
	for r, want := range map[windows.Span][]CutWindow{
		seconds(3600, 3660): {openHour},
		seconds(60, 120):    {firstHour},
		seconds(0, 3600):    nil,
		seconds(90, 3660):   {{Span: seconds(60, 120)}, firstHour, openHour},
	} {
		if got := live.LeftOut(job, r); !slices.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", r, got, want)
		}
	}
}

func TestSeriesAreRecomputedFromBeforeTheRange(t *testing.T) {
	w := &world{t: t}
	w.sendAt("a", 10, 50)
	w.sendAt("a", 30, 130)
	w.sendAt("a", 25, 70) // late, and no reset once it is in its place
	job := load(t, "SERIES_FOR=1m", "AGGREGATES=increase(v) as count")
	w.runLive(job)
	w.wantWrites(Options{Spec: job, Range: seconds(60, 180)}, "[60,120) late#0 count=15", "[120,180) late#1 count=5")
}
