package stage

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tidemark-stream/tidemark/internal/core/kept"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// This file notes in the checkpoint which aggregates are only kept up, and gives them up.
// Rows cannot lose a column in place, so the stage commits its decision and restores without it.

// searchInterval paces the search for old sessions, which may look at them all.
const searchInterval = 10 * time.Second

// keeping is how a run stands with its kept aggregates.
type keeping struct {
	searched period
	// givingUp is set once some are given up, and committed once the checkpoint says so.
	givingUp, committed bool
	// notes are to be logged then.
	notes []string
}

// markKept brings the checkpoint's marks in line with the job. An aggregate that is back loses its mark.
func (r *run) markKept() {
	r.keeping.searched = period{interval: searchInterval, doneAt: r.now.Elapsed - searchInterval}
	columns := r.log.Checkpoint.Columns
	for i, column := range columns {
		columns[i].Kept = nil
		if !slices.Contains(r.spec.Query.Kept, i) {
			continue
		}
		mark := state.Kept{SinceMs: watermark.None, Unknown: r.spec.Event.Values[i].Unknown}
		if column.Kept != nil {
			mark.SinceMs = column.Kept.SinceMs
		}
		columns[i].Kept = &mark
	}
}

// reviewKept dates the removals that are new, and gives up what is of no more use or has no room.
func (r *run) reviewKept() {
	isLastFiring := r.tracker.Watermark() == watermark.End
	if len(r.spec.Query.Kept) == 0 || r.keeping.givingUp || isLastFiring {
		return
	}
	for _, i := range r.spec.Query.Kept {
		column := r.log.Checkpoint.Columns[i]
		if column.Kept.SinceMs == watermark.None {
			// A shard that has had no event yet goes by its first, as other shards may have that window open.
			column.Kept.SinceMs = max(r.pipeline.NewestMs(), r.tracker.Watermark())
		}
	}
	r.target.giveUpKept()
}

func (r *run) giveUp(column state.Column) {
	column.Kept.GivenUp = true
	r.keeping.givingUp = true
}

func (t windowsTarget) giveUpKept() {
	q := t.pipeline.Query
	maySearch := sync.OnceValue(func() bool { return t.keeping.searched.due(t.now.Elapsed) })
	for _, i := range t.spec.Query.Kept {
		column := t.log.Checkpoint.Columns[i]
		sinceMs := column.Kept.SinceMs
		isPast := sinceMs != watermark.None && t.last.watermarkMs >= q.ClosesAtMs(sinceMs) && !t.pipeline.Firing()
		allClosed := isPast && (t.spec.Windows.Kind != windows.Session || maySearch() && !q.HasSessionSince(sinceMs))
		if allClosed || t.memory.near {
			t.giveUp(column)
			t.keeping.notes = append(t.keeping.notes, kept.GivenUp(column.Definition, !allClosed))
		}
	}
}

// giveUpKept goes by the shards' posts. A router's own watermark does not tell which windows are open.
func (t routerTarget) giveUpKept() {
	if len(t.posts.Windows) < t.spec.Shards {
		return
	}
	for _, i := range t.spec.Query.Kept {
		column := t.log.Checkpoint.Columns[i]
		mayWant := func(p Post) bool {
			return !p.Fresh || p.Aggregates != t.stage.aggregates || p.Kept&keptBit(column.Definition) != 0
		}
		if !slices.ContainsFunc(t.posts.Windows, mayWant) {
			t.giveUp(column)
		}
	}
}

// postAggregates tells the routers which values this shard wants.
func (r *run) postAggregates(post *Post) {
	post.Aggregates = r.stage.aggregates
	for _, i := range r.spec.Query.Kept {
		post.Kept |= keptBit(r.spec.Columns[i])
	}
}

func hashAggregates(definitions []string) uint32 {
	return uint32(xxhash.Sum64String(strings.Join(definitions, "\x00")))
}

// keptBit may be shared by two aggregates. A router then sends both until both are given up.
func keptBit(definition string) uint32 { return 1 << (xxhash.Sum64String(definition) % 32) }

// restoreWithoutKept ends a run that has committed all that it holds. It is a recovery without an error.
func (s *Stage) restoreWithoutKept() {
	s.warnings = append(s.Warnings(), s.run.keeping.notes...)
	s.Failed(nil)
}
