package query

import (
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
)

// This file is the query as a state log sees it.

// UnsavedBytes estimates what the next Save writes, apart from what it refreshes.
func (q *Query) UnsavedBytes() (bytes int64) {
	if q.ids != nil {
		bytes = q.ids.UnsavedBytes()
	}
	if q.ordering != nil {
		bytes += q.ordering.UnsavedBytes()
	}
	for _, l := range q.levels {
		bytes += l.engine.UnsavedBytes()
		if l.roster != nil {
			bytes += l.roster.unsavedBytes()
		}
	}
	return bytes
}

// Sections lists the parts of the state. Their names are stored.
func (q *Query) Sections() (sections []state.Section) {
	for i, l := range q.levels {
		suffix := ""
		if i > 0 {
			suffix = fmt.Sprint(" ", i+1)
		}
		sections = append(sections, state.Section{Name: state.Windows + suffix, Part: l.engine})
		if l.roster != nil {
			sections = append(sections, state.Section{Name: "roster" + suffix, Part: l.roster})
		}
	}
	if q.ids != nil {
		sections = append(sections, state.Section{Name: "ids", Definition: q.spec.Event.DedupBy.String(), Part: q.ids})
	}
	if q.ordering != nil {
		sections = append(sections, state.Section{Name: "series", Definition: q.spec.Event.SeriesFields.String(), Part: q.ordering.Step})
	}
	return sections
}

// Resume readies a query that has followed a log up to a checkpoint for going on from there.
func (q *Query) Resume(c *state.Checkpoint) {
	if q.ordering != nil {
		q.ordering.Resume(c.NewestMs != nil || c.Format == 1)
	}
	q.warnOfNewAggregates(c)
}

// warnOfNewAggregates says which aggregates are null in the open windows, and where that decides whether there is a result.
func (q *Query) warnOfNewAggregates(c *state.Checkpoint) {
	if q.Size().OpenWindows == 0 {
		return
	}
	for i, definition := range q.spec.Columns[:len(q.spec.Event.Values)] {
		switch {
		case !c.IsNew(i):
		case slices.Contains(q.spec.Query.Deciding, i):
			q.warnings = append(q.warnings, fmt.Sprintf("%[1]sHAVING or %[1]sTOP depends on %s, which is new and so null in the windows "+
				"that are already open; their results may be left out on that account. `tidemark rebuild` fills it in", spec.Prefix, definition))
		default:
			q.warnings = append(q.warnings, fmt.Sprintf("the aggregate %s is new, and so null in the windows that are already open. "+
				"`tidemark rebuild` fills it in", definition))
		}
	}
}
