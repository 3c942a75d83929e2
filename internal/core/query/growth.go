package query

import (
	"github.com/tidemark-stream/tidemark/windows"
)

// WouldGrow reports whether Add would add state. It changes none.
func (q *Query) WouldGrow(e *windows.Event, id []byte) bool {
	if id != nil && q.ids != nil {
		_, duplicate := q.judgeID(e, id)
		return !duplicate
	}
	if q.ordering != nil {
		return q.spec.Query.SeriesAreKept || !q.isLateForSeries(e)
	}
	// The smallest size judges an event for all.
	for _, l := range q.levels {
		grows, late := l.engine.WouldGrow(e)
		if grows || late {
			return grows
		}
	}
	return false
}
