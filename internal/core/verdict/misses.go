package verdict

import (
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// misses judges the events that found no row in a table. Keys are quoted only if showKeys is set.
func misses(job *spec.Spec, hints []status.Hint, showKeys bool) (findings []Finding) {
	for _, hint := range hints {
		events := share(hint.Count, hint.Events, "event") + " of " + topicName(hint.Topic) + " so far"
		lossInTopic := func(other status.Hint) bool { return other.Topic == hint.Topic && isLoss(other) }
		nearlyAllMissed := hint.Hint == event.LookupMiss && float64(hint.Count) >= nearlyAll*float64(hint.Events)

		var f Finding
		switch {
		case isLoss(hint):
			f = find(status.Warning, status.FieldMissing, "Events are left out for want of a row",
				events+" found no row, and so lost the value of an aggregate or failed TIDEMARK_FILTER",
				checkSpelling+", or add the rows; with `required` after the table's name, such events go to the invalid topic")
		case !nearlyAllMissed || slices.ContainsFunc(hints, lossInTopic):
			continue
		case hint.Count == hint.Events && hint.Count >= enough:
			f = find(status.Warning, status.FieldMissing, "The lookup finds no row", events+fieldsAreNull, checkSpelling)
		default:
			f = find(status.OK, status.Flowing, "A setting may be wrong", events+fieldsAreNull, checkSpelling)
		}
		if !showKeys {
			f.Advice += ". The log and `tidemark check` show a key that was sought beside one of the table's"
		} else if examples := job.Event.LastMisses(); examples != nil {
			f.Reason += ": " + strings.Join(examples, "; ")
		}
		findings = append(findings, f.about(hint.Topic+" misses"))
	}
	return findings
}

const (
	fieldsAreNull = " found no row, so the row's fields are null"
	checkSpelling = "check that the value after `on` in TIDEMARK_LOOKUP is spelt as the table's keys are"
)

func isLoss(hint status.Hint) bool {
	return hint.Hint == event.LostToMiss && hint.RecentShare > tolerated
}
