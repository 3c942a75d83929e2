package reprocess

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/windows"
)

var seeds = flag.Int("seeds", 2, "how many logs each kind of job is tried on")

var keys = [][]byte{nil, {}, []byte("null"), {0xFF, 1}, {0xC3}, []byte(`"q"\`), []byte("a key that is too long to be held in line"), []byte("x"), []byte("y")}

// traffic sends about ten minutes of events, a tenth of them far too late and a tenth twice.
func traffic(t testing.TB, random *rand.Rand, unnested bool) *world {
	w := &world{t: t}
	type sent struct {
		key   []byte
		value string
	}
	var all []sent
	for i, ms := 0, int64(originMs); i < 200; i++ {
		ms += random.Int64N(6) * 1000
		at := ms
		if random.IntN(10) == 0 {
			at -= random.Int64N(200) * 1000
		}
		item := fmt.Sprintf(`"ts":%d,"id":%d,"v":%d,"a":%s,"b":"%d"`, at, i, random.IntN(10), []string{`null`, `""`, `"é"`}[random.IntN(3)], random.IntN(2))
		next := sent{keys[random.IntN(len(keys))], "{" + item + "}"}
		if unnested {
			next.value = fmt.Sprintf(`{"ts":%d,"items":[{"v":%d},{"v":%d}]}`, at, random.IntN(10), random.IntN(10))
		}
		if i > 20 && random.IntN(10) == 0 {
			next = all[i-1-random.IntN(20)]
		}
		all = append(all, next)
		w.send(random.Int32N(partitions), next.key, next.value)
	}
	return w
}

// After a run that lost late events and had a wrong filter, readers must hold what a
// job with the right filter gives if it waits for the whole log.
func TestReadersEndWithTheResultsOfTheWholeLog(t *testing.T) {
	for _, settings := range []string{
		"WINDOW_SIZE=30s",
		"WINDOW_SIZE=30s;ALLOWED_LATENESS=1m;EARLY_INTERVAL=1s;RESULT_KEY=window;OUTPUT_TIMESTAMP=latest",
		"WINDOW_SIZE=30s;KEY_FIELDS=a,b;RESULT_FORMAT=connect;RESULT_KEY=window",
		"WINDOW_SIZE=10s;KEY_FIELDS=none;AGGREGATES=count, first(id), last(id), collect(id), p50(v), distinct(v), max_by(id, v), sum(v) / count as mean",
		"WINDOW=sliding;WINDOW_SIZE=50s;WINDOW_SLIDE=20s;KEY_FIELDS=a,b;WINDOW_OFFSET=3s",
		"WINDOW=cumulative;WINDOW_SIZE=2m;WINDOW_SLIDE=30s",
		"WINDOW_SIZE=30s,1m,5m;KEY_FIELDS=b",
		"WINDOW_SIZE=1m;HAVING=sum(v) > 6 && count < 4;RESULT_FORMAT=connect",
		"WINDOW_SIZE=30s,1m;TOP=2 by sum_v",
		"WINDOW_SIZE=20s;EMPTY_WINDOWS=40s;HAVING=count != 1",
		"WINDOW=sliding;WINDOW_SIZE=30s;WINDOW_SLIDE=10s;EMPTY_WINDOWS=20s;HAVING=count == 0",
		"WINDOW_SIZE=30s;DEDUP_BY=id;AGGREGATES=count, sum(v), max_by(a, v)",
		"WINDOW_SIZE=30s;UNNEST=items as e;AGGREGATES=count, last(e.v);LATE_SCOPE=partition",
		"WINDOW=session;WINDOW_GAP=25s",
		"WINDOW=session;WINDOW_GAP=4s;KEY_FIELDS=none",
		"WINDOW=session;WINDOW_GAP=20s;ALLOWED_LATENESS=1m;EARLY_INTERVAL=1s;RESULT_FORMAT=connect;DEDUP_BY=id",
		"WINDOW=session;WINDOW_GAP=30s;WINDOW_CUT=2m;ALLOWED_LATENESS=1m;HAVING=count > 1",
	} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(*seeds) {
				checkAgainstWholeLog(t, seed, strings.Split(settings, ";"))
			}
		})
	}
}

func checkAgainstWholeLog(t *testing.T, seed uint64, settings []string) {
	random := rand.New(rand.NewPCG(seed, 1))
	unnested := slices.Contains(settings, "UNNEST=items as e")
	v := "v"
	if unnested {
		v = "e.v"
	}
	w := traffic(t, random, unnested)
	w.runLive(load(t, append(settings, "FILTER="+v+" > 2")...))

	// Going back to the first filter brings back what the second removed.
	for round, filter := range []string{"FILTER=" + v + " < 7", "FILTER=" + v + " > 2"} {
		o := Options{Spec: load(t, append(settings, filter)...), Range: windows.Span{EndMs: nowMs}}
		if o.Spec.Windows.Kind != windows.Session && round == 0 {
			o.Range = seconds(random.Int64N(100), 400+random.Int64N(200))
		}
		whole := &world{t: t, input: w.input}
		whole.runLive(load(t, append(settings, filter, "MAX_OUT_OF_ORDERNESS=1d", "EARLY_INTERVAL=off")...))
		keepEmpty := o.Spec.Query.EmptyWindowsMs > 0

		if seed%2 == 1 {
			o.MemoryBytes = tightMemory(w, o)
			o.MostMemoryBytes = 8 * o.MemoryBytes
		}
		before := len(w.results)
		if _, err := w.try(o, 1+random.IntN(5)); !errors.Is(err, errKilled) {
			t.Fatalf("seed %d: a run that had corrections to write ended with %v", seed, err)
		}
		if s := w.reprocess(o); o.MemoryBytes > 0 && s.Passes < 3 || s.Done != 1 || s.Entangled+s.Foreign > 0 {
			t.Fatalf("seed %d: %+v", seed, s)
		}
		got := w.view(o.Range, keepEmpty)
		want := whole.view(o.Range, keepEmpty)
		for _, view := range []map[string]string{got, want} {
			for name := range view {
				if got[name] != want[name] {
					t.Fatalf("seed %d, %s: %s is %q, want %q", seed, filter, name, got[name], want[name])
				}
			}
		}
		for _, record := range w.results[before:] {
			if r := parseRow(t, record.Value); r.firing != "late" || r.StartMs < o.Range.StartMs || r.EndMs > o.Range.EndMs {
				t.Fatalf("seed %d: wrote %s for the range %v", seed, record.Value, o.Range)
			}
		}
		before, o.MemoryBytes = len(w.results), 0
		w.reprocess(o)
		if len(w.results) > before {
			t.Fatalf("seed %d: a second run wrote %q", seed, w.since(before))
		}
	}
}

// tightMemory returns a limit under which a run takes several passes.
func tightMemory(w *world, o Options) int64 {
	_, span, _ := Needs(o.Spec, o.Range)
	input, err := complete.Survey(complete.Options{Spec: o.Spec, NowMs: nowMs}, logOf(w.input, partitions, new(int)), span)
	if err != nil {
		w.t.Fatal(err)
	}
	o.Input = input
	o.Results = logOf(w.results, 1, new(int))
	run, _ := New(o)
	p, _ := newPass(run, run.pending[0])
	bytes := func() int64 { return p.resultBytes() + p.query.Size().Bytes }
	empty := bytes()
	if err := p.readResults(); err != nil {
		w.t.Fatal(err)
	}
	return empty + (bytes()-empty)*2/3
}

func TestAJobThatMissedNothingGetsNoCorrection(t *testing.T) {
	for _, settings := range []string{
		"WINDOW=session;WINDOW_GAP=20s;EARLY_INTERVAL=1s", "WINDOW_SIZE=20s;EMPTY_WINDOWS=1m;DEDUP_BY=id", "WINDOW=sliding;WINDOW_SLIDE=20s;HAVING=count < 3",
	} {
		job := load(t, append(strings.Split(settings, ";"), "ALLOWED_LATENESS=10m")...)
		if job.Query.EmptyWindowsMs > 0 {
			job = load(t, append(strings.Split(settings, ";"), "MAX_OUT_OF_ORDERNESS=10m")...)
		}
		w := traffic(t, rand.New(rand.NewPCG(1, 2)), false)
		w.runLive(job)
		for _, r := range []windows.Span{seconds(-1000, 2000), seconds(130, 370)} {
			if s := w.wantWrites(Options{Spec: job, Range: r}); s.Unchanged == 0 || s.Entangled > 0 {
				t.Errorf("%s: %+v", settings, s)
			}
		}
	}
}
