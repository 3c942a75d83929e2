package deploy

import (
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// RollbackLimits says what the previous release could not read of a job's state. It is empty if that reads it all.
func RollbackLimits(job *spec.Spec) (limits []string) {
	const unreadable = "the previous release cannot read this job's state, since %s. To go back to it, first %s"
	if job.HasSeries() {
		return []string{fmt.Sprintf(unreadable, "the job has series", "run this release without the aggregates that use them, until it has committed")}
	}
	if name := newInMeaning(job); name != "" {
		return []string{fmt.Sprintf(unreadable, spec.Prefix+name+" uses a function or an operator that it lacks", "run `tidemark rebuild` with settings that it has")}
	}
	for i, value := range job.Event.Values {
		kind := job.Windows.Aggregates[i].Kind
		isNewKind := kind == aggregate.CollectSet || kind == aggregate.Histogram
		if isNewKind || value.Field.IsNew() || value.Rank.IsNew() || value.Where.IsNew() {
			limits = append(limits, fmt.Sprintf("the previous release cannot read the state of %s. "+
				"A rollback needs settings without that aggregate, and loses its values in open windows", job.Columns[i]))
		}
	}
	return limits
}

// newInMeaning names a setting that may not change, and that the previous release cannot be given.
func newInMeaning(job *spec.Spec) string {
	switch {
	case job.Event.TimeField.IsNew():
		return "TIME_FIELD"
	case slices.ContainsFunc(job.Event.KeyFields, (*expr.Expr).IsNew):
		return "KEY_FIELDS"
	case slices.ContainsFunc(job.Event.Unnest, func(s event.Step) bool { return s.Array.IsNew() }):
		return "UNNEST"
	}
	return ""
}
