package tune

import (
	"context"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/windows"
)

// A sample is what was read. Records go through the source of a pipeline, which
// judges them as a run would, and their events are noted instead of placed.
type sample struct {
	cfg      config.Config
	source   *pipeline.Source
	heard    []arrival
	counts   status.Counts
	spool    spool
	survey   *survey
	records  int64
	progress progress
	notes    []string
	// unordered is set for a topic, whose partitions a run may read in any order.
	unordered bool
}

// patience is how long Kafka or a schema registry may keep a sample waiting.
const patience = 30 * time.Second

func newSample(cfg config.Config) (s *sample, err error) {
	cfg.InvalidTopic = "" // nothing is written
	s = &sample{cfg: cfg, spool: spool{chunkBytes: 16 << 20}, survey: newSurvey()}
	s.progress = progress{cfg.Log, time.Now()}
	if s.source, err = pipeline.NewSource(pipeline.Options{Spec: &s.cfg.Spec, Write: func(pipeline.Output) bool { return true }}); err != nil {
		return nil, err
	}
	s.source.Place = s.hear
	return s, nil
}

func (s *sample) hear(a *pipeline.Arrival) {
	for _, e := range a.Events {
		if e.Kind != event.Data && e.Kind != event.Filtered {
			continue
		}
		heard := arrival{timeMs: e.TimeMs, countedMs: min(e.TimeMs, a.LimitMs), placed: e.Kind == event.Data, joined: true}
		// Other windows close for all keys at once.
		if heard.placed && (s.cfg.Windows.Kind == windows.Session || e.ID != nil) {
			heard.key, heard.id = e.Key, e.ID
		}
		s.heard = append(s.heard, heard)
		if heard.placed {
			s.counts.Aggregated++
		}
	}
	s.heard[len(s.heard)-1].joined = false
}

func (s *sample) addPartition(topic string, partition int32) {
	s.source.AddInput(topic, partition)
	s.survey.addPartition(topic, partition)
}

// judge returns the arrivals of a record's events, valid until the next call.
func (s *sample) judge(ctx context.Context, input int, r *event.Record) ([]arrival, error) {
	s.records++
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	now := time.Now()
	s.progress.show(now, "reading the sample", "records", s.records)
	s.heard = s.heard[:0]
	if err := s.cfg.Registry.Await(ctx, patience, func() error { return s.source.TakeOne(input, *r, now.UnixMilli()) }); err != nil {
		return nil, err
	}
	p, counts := s.survey.partitions[input], s.source.TakeCounts()
	p.Future += counts.Invalid[event.ReasonFuture]
	s.counts.Add(counts)
	if r.TimestampMs > 0 {
		p.StepBackMs = max(p.StepBackMs, p.writtenMs-r.TimestampMs)
		p.writtenMs = max(p.writtenMs, r.TimestampMs)
	}

	clockMs := now.UnixMilli()
	if r.TimestampMs > 0 && s.cfg.Event.TimeField != event.Clock {
		clockMs = min(clockMs, r.TimestampMs)
	}
	for i := range s.heard {
		a := &s.heard[i]
		a.input = input
		if a.timeMs > clockMs {
			p.Ahead++
			p.MaxAheadMs = max(p.MaxAheadMs, a.timeMs-clockMs)
			a.ahead = a.timeMs-clockMs > clockToleranceMs
		}
	}
	return s.heard, nil
}

// add takes arrivals in the order in which they came.
func (s *sample) add(a *arrival) error {
	s.survey.add(a)
	return s.spool.add(a)
}
