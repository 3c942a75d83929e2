package tune

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A survey describes the input whatever the watermark settings.
type survey struct {
	partitions []*partition
	disorder   durations
	events     int64
	picker     rand.PCG
	// The first and the greatest time that counted.
	firstMs, leaderMs int64
	// elapsedMs moves with leaderMs, but not when a partition joins ahead of the
	// others or a clock is known to be fast. Silences are measured by it.
	elapsedMs int64
}

type partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Events    int64  `json:"events"`
	// Disorder is how far events were behind the newest before them in the partition.
	Disorder  spread  `json:"disorder"`
	Histogram []int64 `json:"histogram"`
	// Skew is how far its newest event was behind the newest of all.
	Skew spread `json:"skew"`
	// SilenceMs is the most that event time moved on between two of its events.
	SilenceMs int64 `json:"longest_silence_ms"`
	// Ahead counts events later than their Kafka timestamp or the wall clock, and
	// Future those that were invalid for it.
	Ahead      int64 `json:"ahead"`
	MaxAheadMs int64 `json:"max_ahead_ms"`
	Future     int64 `json:"future"`
	// StepBackMs is the most that a Kafka timestamp was below an earlier one.
	StepBackMs int64 `json:"timestamp_step_back_ms"`
	// LeadMs is how far both its first and its newest event are ahead of the median partition's.
	LeadMs int64 `json:"lead_ms"`

	disorder, skew    durations
	firstMs, newestMs int64
	writtenMs         int64 // the greatest Kafka timestamp
	// These are the survey's elapsedMs at its first and its last event.
	joinedMs, heardMs int64
}

// clockToleranceMs is how far hosts differ without that being news.
const clockToleranceMs = second

const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// histogramEdges are the greatest disorders of all buckets but the last.
var histogramEdges = []int64{0, 3, 10, 30, 100, 300, second, 3 * second, 10 * second, 30 * second,
	minute, 3 * minute, 10 * minute, 30 * minute, hour, 3 * hour, 12 * hour, day, 3 * day}

func newSurvey() *survey { return &survey{leaderMs: watermark.None} }

func (s *survey) addPartition(topic string, number int32) {
	s.partitions = append(s.partitions, &partition{
		Topic: topic, Partition: number, Histogram: make([]int64, len(histogramEdges)+1), newestMs: watermark.None,
	})
}

func (s *survey) add(a *arrival) {
	p := s.partitions[a.input]
	disorderMs := max(p.newestMs-a.timeMs, 0)
	p.disorder.add(disorderMs)
	s.disorder.add(disorderMs)
	bucket, _ := slices.BinarySearch(histogramEdges, disorderMs)
	p.Histogram[bucket]++

	if s.events == 0 {
		s.firstMs = a.countedMs
	}
	if p.Events == 0 {
		p.firstMs = a.countedMs
		p.joinedMs = s.elapsedMs
	} else if !a.ahead {
		s.elapsedMs += max(a.countedMs-s.leaderMs, 0)
	}
	p.newestMs = max(p.newestMs, a.countedMs)
	s.leaderMs = max(s.leaderMs, a.countedMs)
	p.hear(s.elapsedMs)
	p.Events++
	// Looking at one partition an event costs the same however many there are.
	// Taking them in turn would fall in step with a round-robin producer.
	s.partitions[s.picker.Uint64()%uint64(len(s.partitions))].trail(s.leaderMs)
	s.events++
}

func (p *partition) hear(elapsedMs int64) {
	if p.Events > 0 {
		p.SilenceMs = max(p.SilenceMs, elapsedMs-p.heardMs)
	}
	p.heardMs = elapsedMs
}

func (p *partition) trail(leaderMs int64) {
	if p.Events > 0 {
		p.skew.add(leaderMs - p.newestMs)
	}
}

// conclude keeps a fast clock from passing for the silence of the others.
func (s *survey) conclude() {
	heard := slices.DeleteFunc(slices.Clone(s.partitions), func(p *partition) bool { return p.Events == 0 })
	if len(heard) == 0 {
		return
	}
	slices.SortStableFunc(heard, func(a, b *partition) int { return cmp.Compare(a.newestMs, b.newestMs) })
	median := heard[(len(heard)-1)/2]
	leader := heard[len(heard)-1]
	stepBackMs := slices.MaxFunc(heard, func(a, b *partition) int { return cmp.Compare(a.StepBackMs, b.StepBackMs) }).StepBackMs
	for _, p := range heard {
		// A leader that began later by as much as it ends later has only another clock.
		p.hear(s.elapsedMs - max(leader.joinedMs-p.joinedMs, 0))
		// So has one of two producers whose timestamps take turns.
		if p.SilenceMs <= stepBackMs+clockToleranceMs {
			p.SilenceMs = max(p.SilenceMs-stepBackMs, 0)
		}
		p.trail(s.leaderMs)
		p.Disorder = p.disorder.spread()
		p.Skew = p.skew.spread()
		p.LeadMs = max(min(p.firstMs-median.firstMs, p.newestMs-median.newestMs), 0)
	}
}

// spread is the distribution of a duration. Its quantiles are within 1%.
type spread struct {
	P50Ms  int64 `json:"p50_ms"`
	P90Ms  int64 `json:"p90_ms"`
	P99Ms  int64 `json:"p99_ms"`
	P999Ms int64 `json:"p99_9_ms"`
	MaxMs  int64 `json:"max_ms"`
}

// durations collects a spread in one sketch. Its zero value is empty.
type durations struct{ table *aggregate.Table }

func newSketch(quantile float64) *aggregate.Table {
	table := aggregate.NewTable(aggregate.NewLayout([]aggregate.Spec{{Kind: aggregate.Quantile, Quantile: quantile}}))
	table.New()
	return table
}

func (d *durations) add(ms int64) {
	if d.table == nil {
		d.table = newSketch(0)
	}
	d.table.Add(0, aggregate.Stamp{}, []aggregate.Value{aggregate.Decimal(ms, 0)})
}

// quantile is 0 with no durations.
func (d *durations) quantile(q float64) int64 {
	if d.table == nil {
		return 0
	}
	sketch := newSketch(q)
	sketch.Merge(0, d.table, 0)
	ms, _ := strconv.ParseFloat(string(sketch.AppendResult(nil, 0, 0)), 64)
	return int64(ms)
}

func (d *durations) spread() spread {
	return spread{d.quantile(0.5), d.quantile(0.9), d.quantile(0.99), d.quantile(0.999), d.quantile(1)}
}
