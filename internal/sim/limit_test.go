package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
)

const withoutBots = "FILTER=bot == null"

// flood sends so many events of new keys on each partition.
func (r rollout) flood(second int64, keys int) {
	for _, log := range r.Input {
		for i := range keys {
			log.Append(pastMs, fmt.Appendf(nil, "bot-%d-%d-%d", log.Number, second, i), fmt.Appendf(nil, `{"ts":%d,"bot":true}`, pastMs+second*1000))
		}
		log.Seal(100, 100)
	}
}

// newFloodedRollout returns a job whose first window holds more than the limit of its next deploy.
func newFloodedRollout(t *testing.T, settings ...string) rollout {
	r := newRollout(t, settings...)
	r.CheckCopies = false
	r.pay(10, "1")
	r.flood(11, 1000)
	r.World.Run(10 * time.Second)
	r.StateLimitBytes = 16 << 10
	return r
}

func TestPastTheLimitRecordsThatAddNoStateAreRead(t *testing.T) {
	for _, shape := range [][]string{
		{"AGGREGATES=count, sum(v), distinct(v), p99(v)"},
		{"WINDOW=sliding", "WINDOW_SIZE=2m", "WINDOW_SLIDE=1m"},
		{"WINDOW=session", "WINDOW_GAP=30s"},
	} {
		inEachLayout(t, func(t *testing.T, layout []string) {
			r := newFloodedRollout(t, append(layout, shape...)...)
			r.deploy(withoutBots)
			r.flood(12, 500)
			r.pay(20, "1")
			r.pay(-1000, "1")
			r.pay(21, `"no number"`)
			r.flood(200, 1)
			r.World.Run(10 * time.Second)
			r.pay(210, "1")
			wantWithin(t, r.World, time.Minute, func() bool { return r.Settled(pastMs + 200_000) }, 4*(1000+3))
		})
	}
}

func TestPastTheLimitARecordThatAddsStateWaits(t *testing.T) {
	for name, c := range map[string]struct {
		settings []string
		send     func(rollout)
	}{
		"a key":     {nil, func(r rollout) { r.flood(12, 1) }},
		"a window":  {nil, func(r rollout) { r.pay(61, "1") }},
		"a session": {[]string{"WINDOW=session", "WINDOW_GAP=1s"}, func(r rollout) { r.pay(14, "1") }},
		"a value":   {[]string{"AGGREGATES=count, exact_distinct(v)"}, func(r rollout) { r.pay(20, "2") }},
		"an id":     {[]string{"DEDUP_BY=v"}, func(r rollout) { r.pay(20, "2") }},
	} {
		t.Run(name, func(t *testing.T) {
			inEachLayout(t, func(t *testing.T, layout []string) {
				r := newFloodedRollout(t, append(layout, c.settings...)...)
				before := r.Counts.Aggregated
				r.deploy()
				c.send(r)
				r.World.Run(time.Minute)
				if r.Counts.Aggregated != before {
					t.Errorf("%d events were taken past the limit", r.Counts.Aggregated-before)
				}

				r.MayRefuse = true
				r.Start(spec.CaughtUp)
				r.RunUntil(time.Minute, func() bool { return r.Refusal != nil })
				if r.Refusal == nil || !strings.Contains(r.Refusal.Error(), "TIDEMARK_MAX_STATE") {
					t.Errorf("a bounded run ends with %v", r.Refusal)
				}

				r.MayRefuse = false
				r.StateLimitBytes = 0
				r.Start(spec.CaughtUp)
				wantWithin(t, r.World, time.Minute, r.Complete, int(before)+len(r.Input))
			})
		})
	}
}
