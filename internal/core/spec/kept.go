package spec

import (
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Keeping returns the job with one more aggregate, which no result shows.
func (c *Spec) Keeping(definition string, a aggregate.Spec, value event.ValueSpec) *Spec {
	job := *c
	// It follows all that take a value, so no expression's source moves. That of OUTPUT_TIMESTAMP stays last.
	at := len(c.Event.Values)
	job.Event.Values = append(slices.Clip(c.Event.Values), value)
	job.Columns = slices.Insert(slices.Clone(c.Columns), at, definition)
	job.Windows.Aggregates = slices.Insert(slices.Clone(c.Windows.Aggregates), at, a)
	job.Query.Kept = append(slices.Clip(c.Query.Kept), at)
	return &job
}
