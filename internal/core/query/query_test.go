package query_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

const second = 1000

var none aggregate.Value

func (j *job) expectFate(got, want query.Fate) {
	j.Helper()
	if got != want {
		j.Errorf("the fate is %d, want %d", got, want)
	}
}

func TestLateEventRetractsAnAlertOfSilence(t *testing.T) {
	j := start(t, "WINDOW_SIZE=5s", "EMPTY_WINDOWS=5s", "HAVING=count == 0", "ALLOWED_LATENESS=1m")
	j.add("a", 1*second, none, "")
	j.advance(12 * second)
	j.expect("a 00:05-00:10 on_time 0 count:0")
	j.add("a", 7*second, none, "")
	j.expect("a 00:05-00:10 late 1 retracted:true count:1")
	j.advance(40 * second)
	j.expect("a 00:10-00:15 on_time 0 count:0")
	if want := (query.Counts{Withheld: 1, Retractions: 1, EmptyWindows: 2}); j.Counts != want || j.Size().SilentKeys != 0 {
		t.Errorf("got %+v and %+v", j.Counts, j.Size())
	}
}

func TestSessionThatFailsRetractsThoseItAbsorbed(t *testing.T) {
	j := start(t, "WINDOW=session", "WINDOW_GAP=5s", "HAVING=sum(v) > 0", "ALLOWED_LATENESS=1m")
	j.add("a", 0, number(1), "")
	j.advance(20 * second)
	j.restart()
	j.add("a", 2*second, number(-5), "")
	j.add("a", 3*second, number(1), "")
	j.expect("a 00:00-00:05 on_time 0 count:1", "a 00:00-00:07 late 0 retracted:true count:2 replaces:[{window_start:00:00-00:05}]")
}

func TestHavingMayChangeOverFiredWindows(t *testing.T) {
	j := start(t, "WINDOW_SIZE=5s", "ALLOWED_LATENESS=1m", "HAVING=k == 'a'")
	both := func() {
		j.add("a", 0, none, "")
		j.add("b", 0, none, "")
	}
	both()
	j.advance(5 * second)
	j.expect("a 00:00-00:05 on_time 0 count:1")
	j.restart("WINDOW_SIZE=5s", "ALLOWED_LATENESS=1m", "HAVING=key == 'b'")
	both()
	j.expect("a 00:00-00:05 late 1 retracted:true count:2", "b 00:00-00:05 late 0 count:2")
	j.restart("WINDOW_SIZE=5s", "ALLOWED_LATENESS=1m")
	both()
	j.expect("a 00:00-00:05 late 2 count:3", "b 00:00-00:05 late 1 count:3")
}

func TestNewAggregateThatDecidesIsPointedOut(t *testing.T) {
	j := start(t, "AGGREGATES=count, sum(v)")
	j.add("a", 0, number(1), "")
	j.restart("AGGREGATES=count, sum(v) / count as mean, min(v)", "HAVING=mean > 0")
	if warnings := j.Warnings(); len(warnings) != 1 || !strings.HasPrefix(warnings[0], "the aggregate min(v) is new") {
		t.Errorf("sum(v) was there before, and min(v) decides nothing: %q", warnings)
	}
	j.restart("AGGREGATES=count, sum(v) / max(v) as share", "HAVING=share > 0")
	if warnings := j.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "max(v), which is new") {
		t.Errorf("got %q", warnings)
	}
}

func TestTopThatIsAddedRetractsEarlyResults(t *testing.T) {
	j := start(t, "WINDOW_SIZE=5s")
	for _, key := range []string{"a", "b", "b"} {
		j.add(key, 0, none, "")
	}
	j.FireEarly()
	j.take()
	j.restart("WINDOW_SIZE=5s", "TOP=1 by count")
	j.advance(5 * second)
	j.expect("a 00:00-00:05 on_time 1 retracted:true count:1", "b 00:00-00:05 on_time 1 rank:1 count:2")
}

func TestTopOfManyKeysComesInOrderAndHoldsLittle(t *testing.T) {
	const keys = 20_000
	j := start(t, "KEY_FIELDS=r, k", "AGGREGATES=max(v) as v", "TOP=2 by v per r")
	for _, n := range rand.New(rand.NewPCG(1, 0)).Perm(keys) {
		j.add(fmt.Sprint(n%2, "/", n), 0, number(n), "")
	}
	before := j.Size().Bytes
	j.pause = func() bool {
		if held := j.Size().Bytes - before; held > 100<<10 {
			t.Errorf("ranking holds %d bytes", held)
		}
		return false
	}
	j.advance(60 * second)
	j.expect("{r:0 k:19998} 00:00-01:00 on_time 0 rank:1 v:19998", "{r:0 k:19996} 00:00-01:00 on_time 0 rank:2 v:19996",
		"{r:1 k:19999} 00:00-01:00 on_time 0 rank:1 v:19999", "{r:1 k:19997} 00:00-01:00 on_time 0 rank:2 v:19997")
	if j.Counts.Outranked != keys-4 {
		t.Errorf("got %+v", j.Counts)
	}
}

func TestLargeTopGoesOnAfterRestores(t *testing.T) {
	const keys, kept = 8000, 6000
	j := start(t, "AGGREGATES=max(v) as v", fmt.Sprintf("TOP=%d by v asc", kept))
	for _, n := range rand.New(rand.NewPCG(1, 0)).Perm(keys) {
		j.add(fmt.Sprint(n), 0, number(n+1), "")
	}
	pauses := 0
	j.pause, j.whenPaused = func() bool { return true }, func() { pauses++; j.restart() }
	j.advance(60 * second)
	ranks := map[int]bool{}
	for _, text := range j.results {
		var r struct{ Rank, V int }
		j.must(json.Unmarshal([]byte(text), &r))
		if r.Rank != r.V || r.Rank > kept {
			t.Fatal(text)
		}
		ranks[r.Rank] = true
	}
	if len(ranks) != kept || len(j.results) != kept || pauses < 3 {
		t.Errorf("%d ranks in %d results, with %d pauses", len(ranks), len(j.results), pauses)
	}
}

func TestFiringTakesNoMoreThanWasCounted(t *testing.T) {
	for _, settings := range []string{
		"TOP=1 by count with ties", "TOP=1 by count per k", "TOP=9000 by count", "EMPTY_WINDOWS=1h",
		"TOP=1 by count per k|EMPTY_WINDOWS=1h", "TOP=1 by count with ties|WINDOW=cumulative|WINDOW_SIZE=1h|WINDOW_SLIDE=1m",
	} {
		j := start(t, append(strings.Split(settings, "|"), "KEY_FIELDS=r, k")...)
		for minute := range int64(2) {
			for n := range 12_000 {
				j.add(fmt.Sprintf("%d/a key of some length %d", minute, n), minute*60*second, none, "")
			}
			counted, most := j.Size().Bytes, int64(0)
			j.pause = func() bool {
				j.results, most = nil, max(most, j.Size().Bytes)
				return false
			}
			j.Fit(counted)
			// The windows themselves may take 1 MiB more, and the podium has its own limit.
			j.advance((minute + 1) * 60 * second)
			if most > counted+counted/8+512<<10 {
				t.Errorf("%s: %d bytes were counted, and firing took %d", settings, counted, most)
			}
		}
	}
}

func TestTopOrdersValuesOfAnyType(t *testing.T) {
	values := []aggregate.Value{none, aggregate.Text([]byte("x")), number(9), aggregate.Text([]byte("10")), aggregate.Text([]byte("y"))}
	for order, want := range map[string]string{"desc": "3 2 4 1 0", "asc": "2 3 1 4 0"} {
		j := start(t, "TOP=9 by last(v) "+order)
		for i, v := range values {
			j.add(fmt.Sprint(i), 0, v, "")
		}
		j.advance(watermark.End)
		var keys []string
		for _, r := range j.results {
			keys = append(keys, brief.Replace(r)[:1])
		}
		if got := strings.Join(keys, " "); got != want {
			t.Errorf("%s: got %s, want %s", order, got, want)
		}
	}
}

func TestExpressionsSeeTheWindowAndTheKey(t *testing.T) {
	j := start(t, "WINDOW_SIZE=5s, 1 minute", "HAVING=window != '5s'",
		"AGGREGATES=(time(window_end) - time(window_start)) / 1000 as seconds, count * 3 / seconds as rate, upper(k) as name")
	j.add("a", 0, none, "")
	j.advance(watermark.End)
	j.expect("a 00:00-01:00 window:1 minute on_time 0 seconds:60 rate:0.05 name:A")
}

func TestWrongTypeInAResultIsNullAndCounted(t *testing.T) {
	j := start(t, "AGGREGATES=last(v) * 2 as twice")
	j.add("a", 0, aggregate.Text([]byte("secret")), "")
	j.add("b", 0, aggregate.Text([]byte("secret")), "")
	j.advance(watermark.End)
	j.expect("a 00:00-01:00 on_time 0 twice:null", "b 00:00-01:00 on_time 0 twice:null")
	if warnings := j.Warnings(); j.Counts.Unevaluated != 2 || len(warnings) != 1 || strings.Contains(warnings[0], "secret") {
		t.Errorf("got %+v and %q", j.Counts, warnings)
	}
}

func TestEmptyWindowsFollowTheCalendar(t *testing.T) {
	const day, march28 = 86_400 * second, 1_774_656_000_000
	j := start(t, "WINDOW_SIZE=1d", "TIME_ZONE=Europe/Berlin", "EMPTY_WINDOWS=2d")
	j.add("a", march28, none, "")
	j.advance(march28 + 9*day)
	j.expect("a 2026-03-27T23:00:00-2026-03-28T23:00:00 on_time 0 count:1",
		"a 2026-03-28T23:00:00-2026-03-29T22:00:00 on_time 0 count:0", "a 2026-03-29T22:00:00-2026-03-30T22:00:00 on_time 0 count:0")
}

func TestForgottenKeyStaysForgotten(t *testing.T) {
	j := start(t, "WINDOW_SIZE=1s", "EMPTY_WINDOWS=1s", "HAVING=count == 0")
	j.add("gone", 0, none, "")
	j.add("b", 1*second, none, "")
	j.advance(2 * second)
	j.expect("gone 00:01-00:02 on_time 0 count:0")
	j.restart("WINDOW_SIZE=1s", "EMPTY_WINDOWS=2s", "HAVING=count == 0")
	j.advance(9 * second)
	j.expect("b 00:02-00:03 on_time 0 count:0", "b 00:03-00:04 on_time 0 count:0")
}

func TestRosterFollowsTheLiveKeys(t *testing.T) {
	j := start(t, "WINDOW_SIZE=1s", "EMPTY_WINDOWS=2s", "HAVING=count > 1")
	for n := range 5000 {
		j.add(fmt.Sprint("a key of some length ", n), 0, none, "")
	}
	var peak query.Size
	for ms := int64(0); ms < 6*second; ms += second {
		j.add("stays", ms, none, "")
		j.advance(ms + second)
		j.restart()
		if ms == 0 {
			peak = j.Size()
		}
	}
	size := j.Size()
	if peak.SilentKeys != 5001 || peak.Bytes < 5000*40 || size.SilentKeys != 1 || size.Bytes > peak.Bytes/10 || len(j.stored) > 2 {
		t.Errorf("%+v fell to %+v, in %d chunks", peak, size, len(j.stored))
	}
}

func TestIDIsRememberedWhileACopyCouldCount(t *testing.T) {
	for _, c := range []struct {
		settings       string
		keptMs, goneMs int64
	}{
		{"WINDOW_SIZE=1s DEDUP_FOR=80s", 80*second - 1, 90 * second},
		{"WINDOW_SIZE=1m DEDUP_FOR=8s", 60*second - 1, 61 * second},
		{"WINDOW_SIZE=1m DEDUP_FOR=0 ALLOWED_LATENESS=1m", 120*second - 1, 121 * second},
		{"WINDOW_SIZE=1m,1h DEDUP_FOR=8s", 60*second - 1, 61 * second},
		{"WINDOW=sliding WINDOW_SIZE=1m WINDOW_SLIDE=1s DEDUP_FOR=8s", 60*second - 1, 61 * second},
		{"WINDOW=cumulative WINDOW_SIZE=1m WINDOW_SLIDE=1s DEDUP_FOR=8s", 60*second - 1, 61 * second},
		{"WINDOW=session WINDOW_GAP=1m DEDUP_FOR=8s", 60*second - 1, 68 * second},
	} {
		t.Run(c.settings, func(t *testing.T) {
			j := start(t, append(strings.Fields(c.settings), "DEDUP_BY=id")...)
			j.expectFate(j.add("a", 0, none, "1"), query.Placed)
			j.expectFate(j.add("b", 0, none, "1"), query.Placed)
			j.advance(c.keptMs)
			j.restart()
			j.expectFate(j.add("a", 0, none, "1"), query.Duplicate)
			j.advance(c.goneMs)
			j.expectFate(j.add("a", 0, none, "1"), query.Late)
		})
	}
}

func TestCopyDoesNotCountTwiceInALongSession(t *testing.T) {
	j := start(t, "WINDOW=session", "WINDOW_GAP=5s", "DEDUP_BY=id", "DEDUP_FOR=1s")
	for ms := int64(0); ms < 300*second; ms += 4 * second {
		j.expectFate(j.add("a", ms, none, fmt.Sprint(ms)), query.Placed)
		j.advance(ms)
		j.restart()
		j.expectFate(j.add("a", 0, none, "0"), query.Duplicate)
	}
	j.advance(350 * second)
	if j.Size().IDs != 0 {
		t.Errorf("%+v is left", j.Size())
	}
}

func TestCopyOfAnOldEventDoesNotCountInAnOpenSession(t *testing.T) {
	j := start(t, "WINDOW=session", "WINDOW_GAP=5s", "DEDUP_BY=id", "DEDUP_FOR=0")
	for ms := int64(0); ms < 20*second; ms += 4 * second {
		j.add("a", ms, none, "")
		j.advance(ms)
	}
	j.expectFate(j.add("a", 0, none, "old"), query.Placed)
	j.restart()
	j.advance(17 * second)
	j.expectFate(j.add("a", 0, none, "old"), query.Duplicate)
}

func TestEventLateForItsPartitionIsRememberedWhileItsWindowIsOpen(t *testing.T) {
	j := start(t, "LATE_SCOPE=partition", "DEDUP_BY=id", "DEDUP_FOR=1s")
	e := windows.Event{Key: keyOf("a"), OwnWatermarkMs: 90 * second, Values: []aggregate.Value{aggregate.Present}}
	j.expectFate(j.AddOne(&e, []byte("1")), query.Late)
	j.advance(59 * second)
	j.expectFate(j.add("a", 0, none, "1"), query.Duplicate)
}

func TestChangedDedupByStartsEmpty(t *testing.T) {
	j := start(t, "DEDUP_BY=id")
	j.add("a", 0, none, "1")
	j.restart("DEDUP_BY= id", "DEDUP_FOR=2h")
	j.expectFate(j.add("a", 0, none, "1"), query.Duplicate)
	j.restart("DEDUP_BY=other")
	j.restart("DEDUP_BY=id")
	if j.Size().IDs != 0 {
		t.Errorf("%+v came back", j.Size())
	}
}

func TestCommitWritesWhatWasEstimated(t *testing.T) {
	j := start(t, "WINDOW_SIZE=1s,1m", "DEDUP_BY=id", "EMPTY_WINDOWS=1m", "HAVING=count > 9", "AGGREGATES=count, sum(v)")
	for round, keys := range []int{3000, 3000, 100} {
		for n := range keys {
			j.add(fmt.Sprint("key ", n), int64(round)*second, number(n), fmt.Sprint(round))
		}
		j.advance(int64(round+1) * second)
		estimate := int(j.UnsavedBytes())
		j.writtenBytes = 0
		j.commit()
		if round > 0 && (j.writtenBytes > estimate*3/2 || j.writtenBytes < estimate/2 || j.writtenBytes > 80*keys) {
			t.Errorf("%d keys took %d bytes, and the estimate was %d", keys, j.writtenBytes, estimate)
		}
	}
}

func TestConnectTypesEveryMember(t *testing.T) {
	j := start(t, "RESULT_FORMAT=connect", "RESULT_KEY=window", "WINDOW_SIZE=1s,1m", "TOP=1 by count", "HAVING=window == '1s'",
		"AGGREGATES=max_by(v, v) as best, collect(v) as seen, exact_distinct(v) as n, n / 4 as part, n > 0 as some, upper(k) as name, coalesce(best, 0) as either")
	j.add("a", 0, number(7), "")
	j.advance(watermark.End)
	var envelope struct {
		Schema struct {
			Fields []struct{ Field, Type string }
		}
		Payload map[string]json.RawMessage
	}
	j.must(json.Unmarshal([]byte(j.results[0]), &envelope))
	var got []string
	for _, f := range envelope.Schema.Fields {
		got = append(got, fmt.Sprintf("%s %s %s", f.Field, f.Type, envelope.Payload[f.Field]))
	}
	want := []string{
		`key string "a"`, "window_start int64 0", "window_end int64 1000", `window string "1s"`, "key_encoding string null",
		`firing string "on_time"`, "revision int32 0", "rank int32 1", "retracted boolean null", `best string "7"`, `seen string "[7]"`,
		"n int64 1", "part double 0.25", "some boolean true", `name string "A"`, `either string "7"`, "replaces string null",
	}
	if !slices.Equal(got, want) || len(envelope.Payload) != len(want) {
		t.Errorf("got %q", got)
	}
}

// steady returns a function that places an event of each key in the next window, and fires that.
func steady(tb testing.TB, keys int, settings ...string) func() {
	job := load(tb, append([]string{"WINDOW_SIZE=1s", "AGGREGATES=count, sum(v), max(v)"}, settings...)...)
	q, err := query.New(job)
	if err != nil {
		tb.Fatal(err)
	}
	q.Attach(encoding{output.NewEncoder(job.Output)})
	events := make([]windows.Event, keys)
	for n := range events {
		events[n] = windows.Event{Key: fmt.Append(nil, n), Values: slices.Repeat([]aggregate.Value{number(n * 7919 % keys)}, len(job.Columns))}
	}
	var ms int64
	return func() {
		for n := range events {
			events[n].Stamp.TimeMs = ms
			q.AddOne(&events[n], nil)
		}
		ms += second
		for !q.Advance(ms, ms) {
		}
	}
}

// encoding is an outlet that encodes results, and keeps none.
type encoding struct{ *output.Encoder }

func (e encoding) Put(r *output.Result) { e.Result(r) }
func (e encoding) Full(bool) bool       { return false }

var steps = []string{"HAVING=sum_v / count > 5 && k != 'x'", "TOP=3 by sum_v", "EMPTY_WINDOWS=1m", "AGGREGATES=count, sum(v) / max(v) * 100 as share"}

func TestResultsCostNoAllocation(t *testing.T) {
	const keys = 2000
	plain := testing.AllocsPerRun(5, steady(t, keys))
	for _, step := range steps {
		if allocations := testing.AllocsPerRun(5, steady(t, keys, step)); allocations > plain+10 || plain > keys/20 {
			t.Errorf("%s: %.0f allocations for %d results, and %.0f without", step, allocations, keys, plain)
		}
	}
}

func BenchmarkWindowOfTenThousandKeys(b *testing.B) {
	for _, step := range append([]string{"HAVING="}, steps...) {
		b.Run(step, func(b *testing.B) {
			for window := steady(b, 10_000, step); b.Loop(); {
				window()
			}
		})
	}
}
