package tune

import (
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/offline"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/windows"
)

// A sample is what was read. Records go through the job's pipeline, which
// judges them as a run would, and their events are noted instead of placed.
type sample struct {
	cfg      config.Config
	driver   *offline.Driver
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

func newSample(cfg config.Config) (s *sample, err error) {
	s = &sample{cfg: cfg, spool: spool{chunkBytes: 16 << 20}, survey: newSurvey()}
	s.progress = progress{cfg.Log, time.Now()}
	s.driver, err = offline.New(&cfg.Spec, offline.Options{Registry: cfg.Registry, Log: cfg.Log, Place: s.hear})
	return s, err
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

// note follows each record, and returns the arrivals of its events. They are valid until the next record.
func (s *sample) note(t offline.Taken) []arrival {
	s.records++
	now := time.Now()
	s.progress.show(now, "reading the sample", "records", s.records)
	r, input := t.Record, t.Input
	p, counts := s.survey.partitions[input], s.driver.TakeCounts()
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
	heard := s.heard
	s.heard = s.heard[:0]
	return heard
}

// add takes arrivals in the order in which they came.
func (s *sample) add(a *arrival) error {
	s.survey.add(a)
	return s.spool.add(a)
}
