package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
)

const (
	rightAggregates = "AGGREGATES=count, sum(v)"
	wrongAggregates = "AGGREGATES=count, sum(w)"
)

// A rollout is a scene whose settings change. It has four partitions and two replicas.
type rollout struct {
	scene
	settings []string
}

func newRollout(t *testing.T, settings ...string) rollout {
	settings = append([]string{"IDLE_TIMEOUT=2s", rightAggregates}, settings...)
	r := rollout{scene{New(t, 1, Load(t, settings...), logs(4)), t}, settings}
	r.Replicas = 2
	r.CheckCopies = true
	r.deploy()
	return r
}

func (r rollout) deploy(settings ...string) {
	r.spec = Load(r.T, slices.Concat(r.settings, settings)...)
	r.Start(spec.Never)
	r.World.Run(5 * time.Second)
}

// pay sends an event on each partition, with a key for each, and lets the job take them.
func (r rollout) pay(second int64, value string) {
	for _, log := range r.Input {
		ms := pastMs + second*1000
		log.Append(ms, fmt.Append(nil, "key-", log.Number), fmt.Appendf(nil, `{"ts":%d,"v":%s}`, ms, value))
		log.Seal(100, 100)
	}
	r.World.Run(15 * time.Second)
}

// wantResult checks every key's window from one second to another.
func (r rollout) wantResult(start, end int64, columns string) {
	r.Helper()
	found := 0
	for window, result := range r.Outputs.Current {
		if window.StartMs != pastMs+start*1000 || window.EndMs != pastMs+end*1000 {
			continue
		}
		found++
		if !strings.HasSuffix(result.Text(), columns+"}") {
			r.Errorf("the result is %s, want %s", result.Text(), columns)
		}
	}
	if found != len(r.Input) {
		r.Errorf("[%d,%d) has %d results among %v", start, end, found, r.Outputs.Current)
	}
}

func (r rollout) wantLogged(want bool, words string) {
	r.Helper()
	if strings.Contains(strings.Join(r.Warnings, "\n"), words) != want {
		r.Errorf("whether %q is logged should be %v: %q", words, want, r.Warnings)
	}
}

// wantKept checks the last checkpoint of every stage, routers too.
func (r rollout) wantKept(want ...string) {
	r.Helper()
	for _, log := range r.logs {
		checkpoint, _ := log.Open(r.T)
		var got []string
		for _, column := range checkpoint.Columns {
			if column.Kept != nil {
				got = append(got, column.Definition)
			}
		}
		if !slices.Equal(got, want) {
			r.Errorf("%s %d keeps %q, want %q", log.Kind, log.Shard, got, want)
		}
	}
}

func inEachLayout(t *testing.T, test func(t *testing.T, layout []string)) {
	for _, layout := range layouts {
		t.Run(fmt.Sprint(layout), func(t *testing.T) { test(t, slices.Clip(layout)) })
	}
}

func TestAggregateThatIsPutBackIsExact(t *testing.T) {
	inEachLayout(t, func(t *testing.T, layout []string) {
		r := newRollout(t, append(layout, "WINDOW_SIZE=1m,1h")...)
		r.pay(10, "1")
		r.deploy(wrongAggregates)
		r.wantLogged(true, "sum(v) was removed. It is kept up")
		r.wantLogged(true, "sum(w) is new")
		r.pay(100, "20")
		r.wantResult(0, 60, `"count":1,"sum_w":null`)
		r.deploy(wrongAggregates)
		r.pay(2000, "300")
		r.wantKept("sum(v)")

		r.deploy()
		r.wantLogged(true, "sum(v) is back")
		r.wantKept("sum(w)")
		r.pay(3000, "4000")
		r.pay(3700, "0")
		r.wantResult(0, 3600, `"count":4,"sum_v":4321`)
		r.wantKept()
	})
}

func TestKeptAggregateIsGivenUpWhenItsLastWindowHasClosed(t *testing.T) {
	for name, c := range map[string]struct {
		settings []string
		// Events come at these seconds. The last closes the last window that was open at the removal.
		seconds []int64
	}{
		"tumbling": {nil, []int64{64, 65}},
		"lateness": {[]string{"ALLOWED_LATENESS=1m"}, []int64{124, 125}},
		"sliding":  {[]string{"WINDOW=sliding", "WINDOW_SIZE=3m", "WINDOW_SLIDE=1m"}, []int64{184, 185}},
		"sessions": {[]string{"WINDOW=session", "WINDOW_GAP=30s"}, []int64{35, 60, 85, 200}},
	} {
		t.Run(name, func(t *testing.T) {
			inEachLayout(t, func(t *testing.T, layout []string) {
				r := newRollout(t, append(layout, c.settings...)...)
				r.pay(10, "1")
				r.deploy(wrongAggregates)
				for _, second := range c.seconds {
					r.wantLogged(false, "given up")
					r.pay(second, "1")
				}
				r.wantKept()
				r.wantLogged(true, "sum(v) is given up, since every window")
				wantWithin(t, r.World, time.Minute, func() bool { return r.Settled(pastMs) }, len(r.Input)*(1+len(c.seconds)))
				if r.Recoveries > 0 {
					t.Errorf("giving up showed as %d errors", r.Recoveries)
				}
			})
		})
	}
}

func TestRouterThatIsAheadStillSendsKeptValues(t *testing.T) {
	r := newRollout(t, "SHARDS=4", "IDLE_TIMEOUT=off", "LATE_SCOPE=merged", "MAX_DRIFT=off")
	r.pay(10, "1")
	r.deploy(wrongAggregates)
	r.send(0, 500)
	r.World.Run(time.Minute)
	r.pay(20, "20")
	r.deploy()
	r.pay(600, "0")
	r.wantResult(0, 60, `"count":2,"sum_v":21`)
}

func TestKeptAggregateMakesNoEventInvalid(t *testing.T) {
	inEachLayout(t, func(t *testing.T, layout []string) {
		r := newRollout(t, layout...)
		r.pay(10, "1")
		r.deploy(wrongAggregates)
		r.pay(20, `"no number"`)
		r.deploy()
		r.pay(70, "1")
		r.wantResult(0, 60, `"count":2,"sum_v":null`)
	})
}

func TestRemovedSeriesAreKeptAndThenGivenUp(t *testing.T) {
	inEachLayout(t, func(t *testing.T, layout []string) {
		r := newRollout(t, append(layout, "AGGREGATES=count, increase(v)", "SERIES_FOR=1h")...)
		r.pay(10, "100")
		r.deploy("AGGREGATES=count", "SERIES_FOR=")
		r.pay(20, "50")
		r.pay(30, "70")
		r.deploy()
		r.pay(70, "80")
		r.wantResult(0, 60, `"count":3,"increase_v":70`)

		r.deploy("AGGREGATES=count", "SERIES_FOR=")
		r.pay(130, "90")
		r.wantKept()
		for _, log := range r.logs {
			checkpoint, _ := log.Open(t)
			hasSeries := slices.ContainsFunc(checkpoint.Sections, func(s state.StoredSection) bool { return s.Name == "series" })
			if hasSeries || checkpoint.KeptSeries != nil {
				t.Errorf("series are left in %+v", checkpoint)
			}
		}
	})
}

func TestKeptAggregateIsGivenUpNearTheLimit(t *testing.T) {
	inEachLayout(t, func(t *testing.T, layout []string) {
		r := newRollout(t, append(layout, "AGGREGATES=count, exact_distinct(v)")...)
		r.pay(10, "1")
		r.StateLimitBytes = 256 << 10
		r.deploy("AGGREGATES=count")
		const rounds = 300
		for i := range rounds {
			for _, log := range r.Input {
				log.Append(pastMs, fmt.Append(nil, "key-", log.Number), fmt.Appendf(nil, `{"ts":%d,"v":"%01000d"}`, pastMs+20_000, i))
				log.Seal(100, 100)
			}
		}
		r.pay(70, "1")
		r.wantResult(0, 60, fmt.Sprintf(`"count":%d`, 1+rounds))
		r.wantLogged(true, "exact_distinct(v) is given up, since the state is near TIDEMARK_MAX_STATE")
	})
}

func TestRefusalNamesRebuildWhereItWouldWork(t *testing.T) {
	stored := Load(t).Meaning()
	for _, c := range []struct {
		setting      string
		finishedAtMs int64
		named        bool
	}{
		{"WINDOW_SIZE=1h", 0, true},
		{"SHARDS=2", 0, true},
		{"WINDOW_SIZE=1h", 1, false},
		{"INPUT_TOPIC=others", 0, false},
		{"TIME_FIELD=clock", 0, false},
	} {
		refusal := fmt.Sprint(stage.Accept(&state.Checkpoint{Meaning: stored, FinishedAtMs: c.finishedAtMs}, Load(t, c.setting)))
		before, _, advisesReset := strings.Cut(refusal, "tidemark reset")
		if !advisesReset || strings.Contains(before, "tidemark rebuild") != c.named {
			t.Errorf("%+v: %s", c, refusal)
		}
	}
}

func TestKeptAggregateOutlastsFaults(t *testing.T) {
	inEachLayout(t, func(t *testing.T, layout []string) {
		for seed := range uint64(3) {
			r := newRollout(t, append(layout, "WINDOW_SIZE=1h")...)
			r.Random = rand.New(rand.NewPCG(seed, 2))
			r.pay(0, "1")
			r.Faulty = true
			const payments = 8
			for i := range int64(payments) {
				r.deploy([]string{rightAggregates, wrongAggregates, "AGGREGATES=count, max(v)"}[r.Random.IntN(3)])
				r.pay(10*i, "1")
			}
			r.deploy()
			r.pay(3700, "0")
			r.Faulty = false
			wantWithin(t, r.World, 5*time.Minute, func() bool { return r.Settled(pastMs + 3_600_000) }, len(r.Input)*(payments+2))
			r.wantResult(0, 3600, fmt.Sprintf(`"count":%[1]d,"sum_v":%[1]d`, payments+1))
		}
	})
}
