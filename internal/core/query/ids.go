package query

import (
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/query/dedup"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows"
)

// idScratch is working memory for one event's id.
type idScratch struct {
	unknown [2]dedup.ID
	claim   []byte
}

// judgeID reports whether an event is a duplicate, and otherwise returns what to remember of it.
//
// An id may belong to a whole record, whose events are then no copies of each other.
// The record that first brings such an id also leaves a claim, which is the id with
// the record's place in the log. Its other events find that, in whatever order they come.
func (q *Query) judgeID(e *windows.Event, whole []byte) (unknown []dedup.ID, duplicate bool) {
	s := &q.idScratch
	id, owned := event.SplitID(whole)
	var seen bool
	s.unknown[0], seen = q.ids.Seen(e.Key, id)
	if !owned {
		return s.unknown[:1], seen
	}
	s.claim = wire.AppendVarints(append(s.claim[:0], whole...), int64(e.Stamp.Partition), e.Stamp.Offset)
	var claimed bool
	s.unknown[1], claimed = q.ids.Seen(e.Key, s.claim)
	if seen {
		return nil, !claimed
	}
	return s.unknown[:], false
}
