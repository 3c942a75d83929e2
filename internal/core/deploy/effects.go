// Package deploy tells beforehand what other settings, or the previous release, would do to a job's stored state.
package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/kept"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
)

// An Effect is one thing that a deploy would do.
type Effect struct {
	Sentence string
	// Warns is set if results may then be other than those of a job that always had the settings.
	Warns bool
}

const (
	untouched    = "open windows are not affected"
	fromNowOn    = "open windows keep their values, and it applies to the results that are written from now on"
	movesForward = "open windows keep their values, and the watermark goes on from where it is, never back"
	readsAnew    = "open windows keep what they have taken, and records are read in the new way from now on"
)

// consequences has the settings for which a run logs none. Any other leaves open windows untouched.
var consequences = map[string]Effect{
	"AGGREGATES":       {"an aggregate keeps its values, under any name, if its function, argument and condition stay the same", false},
	"HAVING":           {fromNowOn, false},
	"TOP":              {fromNowOn, false},
	"RESULT_FORMAT":    {fromNowOn, false},
	"RESULT_KEY":       {fromNowOn, false},
	"RESULTS_TOPIC":    {"open windows keep their values, and their results go to the new topic", true},
	"OUTPUT_FROM":      {fromNowOn, false},
	"OUTPUT_UNTIL":     {fromNowOn, false},
	"OUTPUT_TIMESTAMP": {"open windows keep their values, but their results are not dated by the events that they have taken so far", true},
	"FORMAT":           {readsAnew, true},
	"FRAMING":          {readsAnew, true},
	"ALLOWED_LATENESS": {"it applies to the open windows too, and closed ones stay closed", false},
	"EMPTY_WINDOWS":    {"open windows keep their values, and keys are watched from the first window that fires with it", false},
	"DEDUP_BY":         {"the remembered ids are forgotten, and copies count from now on", true},
	"DEDUP_FOR":        {"it applies to the ids that are remembered too", false},
	"SERIES_FOR":       {"open windows keep their values, and it applies to the series from now on", false},

	"WATERMARK":            {movesForward, false},
	"WATERMARK_FIELD":      {movesForward, false},
	"WATERMARK_PERCENTILE": {movesForward, false},
	"MAX_OUT_OF_ORDERNESS": {movesForward, false},
	"IDLE_TIMEOUT":         {movesForward, false},
	"IDLE_ADVANCE":         {movesForward, false},
	"MAX_HOLD":             {movesForward, false},
}

// Effects lists each setting that differs from a checkpoint's and may change, with what that does to open windows.
func Effects(job *spec.Spec, last *state.Checkpoint) (effects []Effect) {
	refused := job.Changes(last.Meaning)
	for _, change := range spec.Changes(last.Job, job.Job()) {
		if slices.ContainsFunc(refused, func(c spec.Change) bool { return c.Name == change.Name }) {
			continue
		}
		if comesWithSeries(change) {
			continue
		}
		consequence := cmp.Or(consequences[strings.TrimPrefix(change.Name, spec.Prefix)], Effect{Sentence: untouched})
		if logged := change.Consequence(); logged != "" {
			consequence = Effect{logged, true}
		}
		effects = append(effects, Effect{fmt.Sprintf("%s: %s", change, consequence.Sentence), consequence.Warns})
	}
	return append(effects, effectsOnAggregates(job, last)...)
}

// comesWithSeries reports whether the user has only added the first aggregate with series, or removed the last.
func comesWithSeries(c spec.Change) bool {
	isEmpty := func(value string) bool { return value == "none" || value == "unset" }
	return c.Name == spec.Prefix+"SERIES_FIELDS" && isEmpty(c.Was) && isEmpty(c.Now)
}

func effectsOnAggregates(job *spec.Spec, last *state.Checkpoint) (effects []Effect) {
	add := func(warns bool, definition, what string) {
		effects = append(effects, Effect{fmt.Sprintf("the aggregate %s %s", definition, what), warns})
	}
	changes := kept.Compare(job, last)
	keeping, _ := kept.Spec(job, last)
	for _, definition := range changes.New {
		add(true, definition, "is new, and would be null in the windows that are open; `tidemark rebuild` fills it in")
	}
	for _, definition := range changes.Back {
		add(false, definition, "was removed and has been kept up, so it would be back with its values, wherever they could be computed")
	}
	for _, column := range changes.Removed {
		i := slices.Index(keeping.Columns, column.Definition)
		switch {
		case column.Kept != nil && column.Kept.GivenUp:
		case i < 0:
			add(true, column.Definition, "would be removed and cannot be kept up, so its values in open windows would be lost")
		case keeping.Event.Values[i].Unknown && (column.Kept == nil || !column.Kept.Unknown):
			add(true, column.Definition, "would be kept, but these settings do not read what it needs, so it would be unknown in each window that takes another event")
		case column.Kept == nil:
			add(true, column.Definition, "would be removed from the results. It is kept up, unseen, until the windows that are open have closed, so the deploy can be rolled back")
		default:
			add(false, column.Definition, "was removed earlier, and is still kept up")
		}
	}
	return effects
}
