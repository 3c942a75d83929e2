package tune

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
)

// A trial is what one watermark does with the sample.
type trial struct {
	Watermark spec.WatermarkKind `json:"watermark"`
	// Percentile is 0 for a bounded watermark. Otherwise the bound is the ceiling.
	Percentile float64 `json:"percentile,omitempty"`
	Bound      string  `json:"bound"`
	BoundMs    int64   `json:"bound_ms"`
	// Late counts events that go to the late topic, and Behind those that are
	// older than their own partition's watermark. Shares are from 0 to 1.
	Late      int64   `json:"late"`
	LateShare float64 `json:"late_share"`
	// Worst is Late if every other partition were always ahead. No order of reading gives more.
	Worst       int64   `json:"late_at_worst"`
	WorstShare  float64 `json:"late_at_worst_share"`
	Behind      int64   `json:"behind"`
	BehindShare float64 `json:"behind_share"`
	// Delay is how far the watermark trails the newest event, and so how long
	// after its end a window fires.
	Delay       spread `json:"delay"`
	Current     bool   `json:"current"`
	Recommended bool   `json:"recommended"`

	// inOrder is Late for the sample's own order.
	inOrder, duplicates int64
}

// try runs the sample as replay would with this watermark.
func (s *sample) try(ctx context.Context, boundMs int64, percentile float64) (*trial, error) {
	job := s.cfg.Trial(time.Duration(boundMs)*time.Millisecond, percentile)
	t := &trial{Watermark: job.Watermark.Kind, Percentile: percentile, Bound: setting(boundMs), BoundMs: boundMs}
	s.progress.show(time.Now(), "trying settings", "watermark", t.Watermark, "bound", t.Bound)
	run, err := newTrialRun(t, job, s.survey)
	if err != nil {
		return nil, err
	}
	if err := s.spool.each(ctx, run.add); err != nil {
		return nil, err
	}
	t.Late = t.inOrder
	if s.unordered {
		t.Late = t.Worst
	}
	share := func(n int64) float64 { return float64(n) / float64(run.events) }
	t.LateShare = share(t.Late)
	t.WorstShare = share(t.Worst)
	t.BehindShare = share(t.Behind)
	t.Delay = run.delay.spread()
	return t, run.err
}

// rungs are the bounds worth recommending: round, and about half apart.
var rungs = func() (all []int64) {
	for _, scale := range []struct {
		unit  int64
		steps []int64
	}{
		{1, []int64{0, 1, 2, 5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 500, 750, 1000, 1500}},
		{second, []int64{2, 3, 5, 7, 10, 15, 20, 30, 45, 60, 90}},
		{minute, []int64{2, 3, 5, 7, 10, 15, 20, 30, 45, 60, 90}},
		{hour, []int64{2, 3, 4, 6, 8, 12, 18, 24, 36}},
		{day, []int64{2, 3, 5, 7, 10, 14, 21, 30, 60, 90, 180, 365}},
	} {
		for _, step := range scale.steps {
			all = append(all, step*scale.unit)
		}
	}
	return all
}()

// rungFor is the index of the least rung that covers ms, or of the last.
func rungFor(ms int64) int {
	i, _ := slices.BinarySearch(rungs, ms)
	return min(i, len(rungs)-1)
}

func setting(ms int64) string {
	if ms == 0 {
		return "0"
	}
	return spec.FormatDuration(time.Duration(ms) * time.Millisecond)
}

// behindPerLate limits the share behind as well as the share late. Few events are
// late while windows are long or another partition lags, and a bound chosen by
// that alone would fail when either changed.
const behindPerLate = 10

// A target is the greatest shares of events that may be late, and behind the watermark.
type target struct{ lateShare, behindShare float64 }

// targetFor takes the trial of the greatest bound. If even that misses the
// target, no bound helps the events that it loses, and the target is for the others.
func targetFor(lateShare float64, greatest *trial) target {
	t := target{lateShare, behindPerLate * lateShare}
	if t.metBy(greatest) {
		return t
	}
	return target{t.lateShare + greatest.WorstShare, t.behindShare + greatest.BehindShare}
}

func (t target) metBy(trial *trial) bool {
	return trial.WorstShare <= t.lateShare && trial.BehindShare <= t.behindShare
}

// compare tries bounds across the range of the disorder, the present settings and
// percentiles. It recommends the least bound that meets the target.
func (s *sample) compare(ctx context.Context, lateShare float64) (trials []*trial, err error) {
	try := func(boundMs int64, percentile float64) *trial {
		i := slices.IndexFunc(trials, func(t *trial) bool { return t.BoundMs == boundMs && t.Percentile == percentile })
		if i >= 0 {
			return trials[i]
		}
		t, failure := s.try(ctx, boundMs, percentile)
		if err = cmp.Or(err, failure); err != nil {
			return new(trial)
		}
		trials = append(trials, t)
		return t
	}
	disorder := &s.survey.disorder
	top := rungFor(disorder.quantile(1))
	for _, q := range []float64{0, 0.5, 0.75, 0.9, 0.97, 0.99, 0.999, 0.9999, 1} {
		try(rungs[rungFor(disorder.quantile(q))], 0)
	}
	target := targetFor(lateShare, try(rungs[top], 0))
	best := max(rungFor(disorder.quantile(1-behindPerLate*lateShare))-1, 0)
	// Retries and wrong times are in the disorder too, and need no bound.
	if len(s.cfg.Event.DedupBy) > 0 || target.lateShare > lateShare {
		best = sort.Search(best, func(i int) bool {
			t, failure := s.try(ctx, rungs[i], 0)
			return failure == nil && target.metBy(t)
		})
	}
	for best < top && !target.metBy(try(rungs[best], 0)) {
		best++
	}
	try(rungs[best], 0).Recommended = true

	switch w := s.cfg.Watermark; w.Kind {
	case spec.Bounded, spec.Ascending:
		try(w.Bound.Milliseconds(), 0).Current = true
	case spec.Percentile:
		try(w.Bound.Milliseconds(), w.Percentile).Current = true
	default:
		s.notef("With WATERMARK=%s the producer states the watermark. The table shows what a bound would do in its place.", w.Kind)
	}
	if top > 0 {
		try(rungs[top], 90)
		try(rungs[top], 99)
	}
	slices.SortFunc(trials, func(a, b *trial) int {
		return cmp.Or(cmp.Compare(a.Percentile, b.Percentile), cmp.Compare(a.BoundMs, b.BoundMs))
	})
	return trials, err
}
