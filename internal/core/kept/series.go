package kept

import (
	"errors"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
)

// withSeries returns a job that can keep up a removed aggregate over series, or the same job and why none can.
func withSeries(job *spec.Spec, value event.ValueSpec, today *spec.Spec, last *state.Checkpoint) (*spec.Spec, error) {
	with := job
	if !job.HasSeries() {
		settings := last.Job
		if last.KeptSeries != nil {
			settings = last.KeptSeries
		}
		var err error
		if with, err = job.KeepingSeries(settings); err != nil {
			return job, err
		}
	}
	// A gauge grows without events, so it cannot just be unknown in the windows that take one.
	value.Kept = true
	if tableChanged(value, today, last) || !with.Event.CanKeep(value) {
		return job, errors.New("these settings do not read what it needs")
	}
	return with, nil
}
