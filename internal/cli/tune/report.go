package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
)

// A report is the answer of tune. Its JSON is for scripts, and is documented.
type report struct {
	Records int64 `json:"records"`
	// Events are placed in windows, or are late.
	Events  int64 `json:"events"`
	Skipped int64 `json:"skipped"`
	Invalid int64 `json:"invalid"`
	SpanMs  int64 `json:"span_ms"`

	Disorder spread `json:"disorder"`
	// Histogram[i] counts disorders up to HistogramEdgesMs[i]; the last, the rest.
	Histogram        []int64      `json:"histogram"`
	HistogramEdgesMs []int64      `json:"histogram_edges_ms"`
	Partitions       []*partition `json:"partitions"`

	TargetLateShare float64           `json:"target_late_share"`
	Trials          []*trial          `json:"bounds"`
	Recommended     *trial            `json:"recommended"`
	Notes           []string          `json:"notes"`
	Settings        map[string]string `json:"settings"`
}

func (s *sample) report(ctx context.Context, lateShare float64) (*report, error) {
	counts := &s.counts
	s.survey.conclude()
	r := &report{
		Records: s.records, Events: counts.Aggregated, Skipped: counts.Filtered + counts.Tombstones + counts.Empty,
		SpanMs: s.survey.leaderMs - s.survey.firstMs, Disorder: s.survey.disorder.spread(),
		Histogram: make([]int64, len(histogramEdges)+1), HistogramEdgesMs: histogramEdges,
		Partitions: s.survey.partitions, TargetLateShare: lateShare,
	}
	for _, n := range counts.Invalid {
		r.Invalid += n
	}
	switch {
	case r.Records == 0:
		return nil, errors.New("there is nothing to measure, as the input has no records; run tune again once it has some")
	case r.Events == 0:
		return nil, fmt.Errorf("there is nothing to measure: of %d records, %d are invalid and %d are skipped; check %[4]sTIME_FIELD (%s) and %[4]sFILTER",
			r.Records, r.Invalid, r.Skipped, config.Prefix, s.cfg.Event.TimeField)
	}
	for _, p := range r.Partitions {
		for i, n := range p.Histogram {
			r.Histogram[i] += n
		}
	}
	var err error
	if r.Trials, err = s.compare(ctx, lateShare); err != nil {
		return nil, err
	}
	r.Recommended = r.Trials[slices.IndexFunc(r.Trials, func(t *trial) bool { return t.Recommended })]
	r.Events -= r.Recommended.duplicates
	r.Skipped += r.Recommended.duplicates
	r.Settings = map[string]string{
		config.Prefix + "WATERMARK":            string(spec.Bounded),
		config.Prefix + "MAX_OUT_OF_ORDERNESS": r.Recommended.Bound,
	}
	s.adviseOnOrder(r)
	s.adviseOnBound(r)
	s.adviseOnPartitions(r)
	r.Notes = append([]string{}, s.notes...)
	return r, nil
}

func (s *sample) notef(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

func (s *sample) adviseOnOrder(r *report) {
	i := slices.IndexFunc(r.Trials, func(t *trial) bool { return t.Current })
	if i < 0 || r.Trials[i].Worst == r.Trials[i].inOrder {
		return
	}
	order := "the file's order"
	if s.unordered {
		order = "the order of Kafka's timestamps"
	}
	s.notef("With the present settings, %d events are late in %s, and up to %d if the partitions are read in another order, as in a backfill. "+
		"The recommendation holds for any order. LATE_SCOPE=partition makes the outcome the same in all.", r.Trials[i].inOrder, order, r.Trials[i].Worst)
}

func (s *sample) adviseOnBound(r *report) {
	best := r.Recommended
	if s.cfg.Event.TimeField == event.KafkaTimestamp {
		s.notef("Times are the records' Kafka timestamps. If the payload has the event's own time, set TIME_FIELD and run tune again.")
	}
	if r.Events < 1000 || r.SpanMs < 10*r.Disorder.P99Ms {
		s.notef("The sample is short for its disorder, and a longer one may show more.")
	}
	if best.WorstShare > r.TargetLateShare {
		s.notef("No bound meets the target, since some events are more than a year behind. Their times are probably wrong, such as a default of 1970. " +
			"The recommendation is for the other events.")
	} else if rest := rungs[rungFor(r.Disorder.MaxMs-best.BoundMs)]; best.Worst > 0 && s.cfg.TakesLateness() && rest >= r.Disorder.MaxMs-best.BoundMs {
		s.notef("ALLOWED_LATENESS=%s would take in the late events too, as revised results, with no more delay.", setting(rest))
	}
}

func (s *sample) adviseOnPartitions(r *report) {
	worst := func(measure func(*partition) int64) *partition {
		return slices.MaxFunc(r.Partitions, func(a, b *partition) int { return cmp.Compare(measure(a), measure(b)) })
	}
	if i := slices.IndexFunc(r.Partitions, func(p *partition) bool { return p.Events == 0 }); i >= 0 {
		s.notef("Partition %s gave no event, so it holds the watermark throughout in this order. A run passes it after IDLE_TIMEOUT: go by the worst case.",
			r.Partitions[i].name())
	}
	leadMs := s.adviseOnClocks(worst)
	idle := s.cfg.Watermark.IdleTimeout
	if p := worst(func(p *partition) int64 { return p.SilenceMs }); len(r.Partitions) > 1 && idle != spec.Off && p.SilenceMs > idle.Milliseconds() {
		s.notef("Partition %s was silent for %s. The table waits for it, as replay does. A run waits for IDLE_TIMEOUT (%s), so its delay may be shorter and its share late greater.",
			p.name(), short(p.SilenceMs), spec.FormatDuration(idle))
	}
	if p := worst(func(p *partition) int64 { return p.Skew.P50Ms - p.SilenceMs }); p.Skew.P50Ms-p.SilenceMs-leadMs > max(r.Recommended.BoundMs, second) {
		s.notef("Partition %s keeps giving events about %s behind the others, which delays every result. If its producer's clock is slow, see MAX_HOLD.",
			p.name(), short(p.Skew.P50Ms))
	}
	if p := worst(func(p *partition) int64 { return p.Future }); p.Future > 0 {
		s.notef("Records more than MAX_FUTURE (%s) ahead are invalid: %d in partition %s.", spec.FormatDuration(s.cfg.Watermark.MaxFuture), p.Future, p.name())
	}
}

// adviseOnClocks returns how far a partition leads the others by its clock alone.
func (s *sample) adviseOnClocks(worst func(func(*partition) int64) *partition) (leadMs int64) {
	ahead := worst(func(p *partition) int64 { return p.MaxAheadMs })
	// A sparse partition begins and ends anywhere within its silences.
	leading := worst(func(p *partition) int64 { return p.LeadMs - 2*p.SilenceMs })
	if leading.LeadMs-2*leading.SilenceMs > clockToleranceMs {
		leadMs = leading.LeadMs
	}
	switch mixed := worst(func(p *partition) int64 { return p.StepBackMs }); {
	case ahead.MaxAheadMs > clockToleranceMs:
		s.notef("A clock runs ahead: partition %s has events up to %s later than their Kafka timestamp or this machine's clock.", ahead.name(), short(ahead.MaxAheadMs))
	case leadMs > 0:
		s.notef("Partition %s is %s ahead of the others from its first event to its last. If they were written at the same time, its producer's clock is fast, or theirs are slow; see MAX_HOLD.",
			leading.name(), short(leadMs))
	case mixed.StepBackMs > clockToleranceMs:
		s.notef("Kafka timestamps in partition %s step back by up to %s. Unless producers stamp records with the event's time, one clock is that far ahead of another, "+
			"and setting it right would remove that much disorder.", mixed.name(), short(mixed.StepBackMs))
	}
	return leadMs
}
