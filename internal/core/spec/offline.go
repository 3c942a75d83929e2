package spec

import (
	"math"
	"time"
)

// Offline returns the job as a command runs it that has no timers and writes to no topic.
func (c *Spec) Offline() *Spec {
	job := *c
	job.Watermark.Interval = 0
	job.InvalidTopic = ""
	return &job
}

// Trial returns a job that finds the same events late as this one would under
// another watermark, and computes nothing. With a percentile of 0 the watermark is bounded.
// Its events have been judged before, so none is invalid for lying in the future.
func (c *Spec) Trial(bound time.Duration, percentile float64) *Spec {
	job := &Spec{Windows: c.Windows}
	job.Windows.Aggregates = nil
	job.Event.DedupBy = c.Event.DedupBy
	job.Query.DedupForMs = c.Query.DedupForMs
	job.Query.SeriesForMs = c.Query.SeriesForMs
	job.Watermark = Watermark{Kind: Bounded, Bound: bound, MaxFuture: math.MaxInt64}
	if percentile > 0 {
		job.Watermark.Kind = Percentile
		job.Watermark.Percentile = percentile
	}
	return job
}
