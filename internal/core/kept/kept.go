// Package kept keeps up the aggregates that a deploy has removed, so that putting
// one back finds its open windows whole.
//
// A kept aggregate is one more column of the state, which no result shows. The
// checkpoint lists it under its old id and definition, so any release that is
// given the old settings finds its values.
package kept

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
)

// Most is how many aggregates are kept at once. It equals the limit on a job's own.
const Most = 256

// Spec returns today's job with the aggregates that the last checkpoint has and
// the job lacks, and what to log about them. With none to keep it returns today itself.
func Spec(today *spec.Spec, last *state.Checkpoint) (job *spec.Spec, notes []string) {
	if last == nil || last.FinishedAtMs != 0 {
		return today, nil
	}
	job = today
	changes := Compare(today, last)
	for _, column := range changes.Removed {
		if column.Kept != nil && column.Kept.GivenUp {
			continue
		}
		a, err := parse(today.Query.Parser, column.Definition)
		if err == nil && len(job.Query.Kept) == Most {
			err = fmt.Errorf("%d others are kept already", Most)
		}
		if err == nil && event.ValueOf(a).UsesSeries() {
			job, err = withSeries(job, event.ValueOf(a), today, last)
		}
		if err != nil {
			notes = append(notes, fmt.Sprintf("the aggregate %s was removed, and is given up, since %v. %s", column.Definition, err, ifPutBack))
			continue
		}
		value := event.ValueOf(a)
		value.Kept = true
		value.Unknown = wasUnknown(column) || tableChanged(value, today, last) || !job.Event.CanKeep(value)
		job = job.Keeping(column.Definition, a.Spec, value)
		switch {
		case value.Unknown && !wasUnknown(column):
			notes = append(notes, fmt.Sprintf("the aggregate %s was removed, and these settings do not read what it needs. "+
				"It is kept, but becomes unknown in each window that takes another event. %s", column.Definition, ifPutBack))
		case column.Kept == nil:
			notes = append(notes, fmt.Sprintf("the aggregate %s was removed. It is kept up, unseen, until the windows that are open now have closed, "+
				"so it can be put back without loss", column.Definition))
		}
	}
	for _, definition := range changes.Back {
		notes = append(notes, fmt.Sprintf("the aggregate %s is back. It was kept up over the events that the job took, wherever it could be computed. "+
			"`tidemark reprocess` mends windows that fired without it. If FILTER was different meanwhile, `tidemark rebuild` mends the open windows", definition))
	}
	return job, notes
}

const ifPutBack = "If it is put back, `tidemark rebuild` fills it in"

// GivenUp returns what to log when a kept aggregate is given up.
func GivenUp(definition string, forMemory bool) string {
	if forMemory {
		return fmt.Sprintf("the removed aggregate %s is given up, since the state is near %sMAX_STATE. %s", definition, spec.Prefix, ifPutBack)
	}
	return fmt.Sprintf("the removed aggregate %s is given up, since every window that was open at its removal has closed", definition)
}

// Changes is how a job's aggregates differ from those of a checkpoint.
type Changes struct {
	// New ones have no state, and those that are Back have been kept.
	New, Back []string
	// Removed ones are in the checkpoint alone, whether or not it has kept them so far.
	Removed []state.Column
}

// Compare pairs aggregates by their definitions, as a restore does. It leaves out
// the one that gives OUTPUT_TIMESTAMP, which would show in results if it were kept.
func Compare(today *spec.Spec, last *state.Checkpoint) (changes Changes) {
	changes.New = slices.Clone(today.Columns[:len(today.Event.Values)])
	for _, column := range last.Columns {
		i := slices.Index(changes.New, column.Definition)
		switch {
		case column.Definition == "earliest" || column.Definition == "latest":
		case i < 0:
			changes.Removed = append(changes.Removed, column)
		default:
			changes.New = slices.Delete(changes.New, i, i+1)
			if column.Kept != nil {
				changes.Back = append(changes.Back, column.Definition)
			}
		}
	}
	return changes
}

func wasUnknown(column state.Column) bool { return column.Kept != nil && column.Kept.Unknown }

// parse reads a stored definition back.
func parse(parser expr.Parser, definition string) (*expr.Aggregate, error) {
	e, err := parser.Column(definition + " as kept")
	if err != nil {
		return nil, fmt.Errorf("this program cannot compute it (%w)", err)
	}
	if e.Aggregate == nil || e.Aggregate.String() != definition {
		return nil, fmt.Errorf("this program reads it as %s", e.Definition())
	}
	return e.Aggregate, nil
}

// tableChanged reports whether a name in the aggregate stood for another table's
// row than it does today, or for none. Computing it would then give wrong values in silence.
func tableChanged(value event.ValueSpec, today *spec.Spec, last *state.Checkpoint) bool {
	const setting = spec.Prefix + "LOOKUP"
	before, now := last.Job[setting], today.Job()[setting]
	for _, e := range []*expr.Expr{value.Field, value.Rank, value.Where} {
		if e == nil {
			continue
		}
		for leaf := range e.Leaves() {
			alias, _, _ := strings.Cut(leaf.Field.Path, ".")
			if leaf.Field.Source == field.Payload && lookupOf(before, alias) != lookupOf(now, alias) {
				return true
			}
		}
	}
	return false
}

// lookupOf returns the item of LOOKUP that gives an alias, or "".
func lookupOf(setting, alias string) string {
	for _, item := range expr.SplitList(setting) {
		if _, as := expr.CutAlias(item); as == alias {
			return item
		}
	}
	return ""
}
