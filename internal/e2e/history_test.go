//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var histories = flag.Uint64("histories", 5, "how many random histories of deploys, rollbacks, rebuilds and kills are tried")

// A geometry is a kind of window, with a model of it that shares no code with the product.
type geometry struct {
	settings string
	// holding returns the windows, in milliseconds, of an event. A session's are merged afterwards.
	holding func(ms int64) [][2]int64
}

func everyStep(sizeMs, stepMs int64) func(int64) [][2]int64 {
	return func(ms int64) (spans [][2]int64) {
		for start := ms / stepMs * stepMs; start+sizeMs > ms; start -= stepMs {
			spans = append(spans, [2]int64{start, start + sizeMs})
		}
		return spans
	}
}

var geometries = []geometry{
	{"WINDOW=tumbling;WINDOW_SIZE=2m", everyStep(120_000, 120_000)},
	{"WINDOW=session;WINDOW_GAP=9s", func(ms int64) [][2]int64 { return [][2]int64{{ms, ms + 9000}} }},
	{"WINDOW=sliding;WINDOW_SIZE=1m;WINDOW_SLIDE=20s", everyStep(60_000, 20_000)},
	{"WINDOW=cumulative;WINDOW_SIZE=2m;WINDOW_SLIDE=30s", func(ms int64) (spans [][2]int64) {
		for end := ms/30_000*30_000 + 30_000; end <= ms/120_000*120_000+120_000; end += 30_000 {
			spans = append(spans, [2]int64{ms / 120_000 * 120_000, end})
		}
		return spans
	}},
	{"WINDOW=tumbling;WINDOW_SIZE=30s", everyStep(30_000, 30_000)},
}

type keyedSpan struct {
	key  string
	span [2]int64
}

func (g geometry) totals(events []event, takes func(event) bool) map[keyedSpan][2]int64 {
	totals := map[keyedSpan][2]int64{}
	lastOf := map[string]keyedSpan{}
	for _, e := range slices.SortedFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(a.ms, b.ms) }) {
		for _, span := range g.holding(e.ms) {
			if !takes(e) {
				continue
			}
			window := keyedSpan{e.key, span}
			total := totals[window]
			if last, ok := lastOf[e.key]; ok && strings.Contains(g.settings, "session") && e.ms <= last.span[1] {
				window.span[0] = last.span[0]
				total = totals[last]
				delete(totals, last)
			}
			totals[window] = [2]int64{total[0] + 1, total[1] + e.v}
			lastOf[e.key] = window
		}
	}
	return totals
}

// standing returns the highest revision of each window that no other replaces. It fails if a revision is used twice.
func (j *job) standing() map[keyedSpan][2]int64 {
	type session struct {
		result
		Replaces []result `json:"replaces"`
	}
	nameOf := func(key string, r result) keyedSpan {
		return keyedSpan{key, [2]int64{r.Start.Sub(origin).Milliseconds(), r.End.Sub(origin).Milliseconds()}}
	}
	highest := map[keyedSpan]session{}
	for _, record := range j.read(j.resultsTopic()) {
		var r session
		must(j.t, json.Unmarshal(record.Value, &r))
		if last, ok := highest[nameOf(r.Key, r.result)]; ok && r.Revision <= last.Revision {
			j.t.Fatalf("%s follows revision %d", record.Value, last.Revision)
		}
		highest[nameOf(r.Key, r.result)] = r
	}
	totals := map[keyedSpan][2]int64{}
	for name, r := range highest {
		if r.Sum != nil {
			totals[name] = [2]int64{r.Count, *r.Sum}
		}
	}
	for name, r := range highest {
		for _, replaced := range r.Replaces {
			delete(totals, nameOf(name.key, replaced))
		}
	}
	return totals
}

func TestRandomHistoriesEndWithTheTotalsOfTheLog(t *testing.T) {
	t.Parallel()
	for seed := range *histories {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { checkHistory(t, seed) })
	}
}

func checkHistory(t *testing.T, seed uint64) {
	j := newJob(t, 2, "AGGREGATES=count, sum(v)", "RESULT_KEY=group", "IDLE_TIMEOUT=off", quickTakeover)
	random := rand.New(rand.NewPCG(seed, 5))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var sent []event
	ms := int64(300_000)
	send := func(someLate bool) {
		first := len(sent)
		for range 80 {
			ms += random.Int64N(3) * 1000
			key := random.IntN(6)
			e := event{partition: int32(key % 2), key: fmt.Sprint("k", key), ms: ms, v: int64(random.IntN(10))}
			if someLate && random.IntN(8) == 0 {
				e.ms -= random.Int64N(150) * 1000
			}
			sent = append(sent, e)
		}
		j.sendEvents(sent[first:]...)
	}
	// sendNow moves no watermark when it is called a second time.
	sendNow := func() {
		for key := range 6 {
			sent = append(sent, event{partition: int32(key % 2), key: fmt.Sprint("k", key), ms: ms, v: 9})
		}
		j.sendEvents(sent[len(sent)-6:]...)
	}
	invalid := 0
	killTheJob := func() {
		r := j.start().awaitReady()
		send(false)
		j.kafka.Produce(&kgo.Record{Topic: j.input, Value: []byte("{")})
		invalid++
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond) // so that kills fall at different points of a commit
		r.kill()
	}
	deployAndRollBack := func() {
		sendNow()
		j.runToTheEnd("caught_up")
		right := j.env
		j.env = j.with([]string{"AGGREGATES=count, sum(w) as sum_v"})
		sendNow()
		j.runToTheEnd("caught_up")
		j.env = right
	}

	base := j.env
	var g geometry
	var leastV int64
	var said string
	onlySessions := true
	for round := range 3 {
		if round == 0 || random.IntN(2) == 0 {
			g = geometries[(int(seed)+round*random.IntN(4))%len(geometries)]
		}
		onlySessions = onlySessions && strings.Contains(g.settings, "session")
		leastV = random.Int64N(4)
		settings := strings.Join([]string{
			g.settings, fmt.Sprint("FILTER=v >= ", leastV), pick("ALLOWED_LATENESS=0s", "ALLOWED_LATENESS=40s"),
			pick("SHARDS=1", "SHARDS=3", "SHARDS=2;KEYS_ARE_PARTITIONED=true"), pick("EARLY_INTERVAL=off", "EARLY_INTERVAL=100ms"),
		}, ";")
		t.Log(settings)
		j.env = base
		j.env = j.with(strings.Split(settings, ";"))
		if round > 0 {
			if random.IntN(4) == 0 {
				t.Log("a rebuild is killed:", j.killRebuildAt(1+random.Int32N(3)))
			}
			said = j.rebuild(true, 0)
			t.Log(said)
		}
		if random.IntN(2) == 0 {
			t.Log("the job is killed")
			killTheJob()
		}
		if random.IntN(2) == 0 {
			t.Log("a mistyped aggregate is deployed and rolled back")
			deployAndRollBack()
		}
		if round < 2 {
			send(true)
			j.runToTheEnd("caught_up")
		}
	}
	send(false)
	j.runToTheEnd("end")

	after, err := time.Parse(time.RFC3339, regexp.MustCompile(`ends after (\S+),`).FindStringSubmatch(said)[1])
	must(t, err)
	want := g.totals(sent, func(e event) bool { return e.v >= leastV })
	maps.DeleteFunc(want, func(w keyedSpan, _ [2]int64) bool { return w.span[1] <= after.Sub(origin).Milliseconds() })
	got := j.standing()
	for window, total := range want {
		if got[window] != total {
			t.Errorf("%v has %v, want %v", window, got[window], total)
		}
		for other := range got {
			overlaps := other.key == window.key && other.span[0] < window.span[1] && window.span[0] < other.span[1]
			if onlySessions && overlaps && other != window {
				t.Errorf("the session %v does not replace %v", window, other)
			}
		}
	}
	must(t, equal("whether windows were compared", len(want) > 5, true), equal("the invalid records", len(j.read(j.invalidTopic())), invalid))
	late := sources(j.read(j.lateTopic()))
	slices.Sort(late)
	must(t, equal("the distinct late records", len(slices.Compact(slices.Clone(late))), len(late)))
}
