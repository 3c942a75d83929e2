package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// Settings, as event.Wanted names them.
const (
	timeField  = "TIME_FIELD"
	keyFields  = "KEY_FIELDS"
	filter     = "FILTER"
	aggregates = "AGGREGATES"
	dedupBy    = "DEDUP_BY"
	unnest     = "UNNEST"
	lookup     = "LOOKUP"
	markField  = "WATERMARK_FIELD"
)

const (
	// A field that enough events had, and then as many lack, is gone.
	enough = 10
	// A field that the first usual events all had is missed even with nothing in its place.
	usual = 50
	// After so many events that all had a field, even some without it are news.
	established = 1000
	namesShown  = 20
)

// consequences says what a missing field does to the results.
var consequences = map[string]string{
	keyFields:  "so they have a null key",
	filter:     "so every comparison with it is false",
	aggregates: "so the aggregates over it leave them out",
	dedupBy:    "so none of them is ever a duplicate",
	unnest:     "so they give no event",
	lookup:     "so no row is found for them",
	markField:  "so they state no watermark",
}

// missing finds the gaps that are worth a word. One that may be meant, as that
// of a rare field or of a field of one topic only, is a finding of level OK.
func (f *fates) missing() (findings []Finding) {
	for _, gap := range f.gaps {
		if gap.Setting == timeField { // its invalid records speak for it
			continue
		}
		topic := topicName(gap.Topic)
		_, likeness := nearest(gap.Field, gap.Instead)
		identifies := gap.Setting == keyFields || gap.Setting == dedupBy || gap.Setting == lookup
		// A part of a name is too little to go by where a field may be missing by design.
		misspelt := gap.Respelled(gap.Seen) != "" || likeness == misspelling || likeness == partOfName && !gap.Optional && (identifies || !gap.Elsewhere)

		var reason string
		var wrong bool
		switch {
		case gap.Missing == gap.Events:
			reason = fmt.Sprintf("%s of %s so far lacked the field %s", share(gap.Missing, gap.Events, "event"), topic, gap.Field)
			needed := identifies || gap.Setting == unnest || gap.Setting == aggregates && gap.Alone && !f.early
			// The name that was meant may stand in another setting too.
			_, toAny := nearest(gap.Field, gap.Seen)
			wrong = misspelt || (needed || toAny == misspelling && !f.early) && !gap.Optional && !gap.Elsewhere
		case gap.Lost >= enough && gap.Events-gap.Missing >= enough:
			reason = fmt.Sprintf("the latest %d events of %s lack the field %s, which earlier ones had", gap.Lost, topic, gap.Field)
			wrong = len(gap.Instead) > 0 || identifies || gap.Before >= usual && !gap.Optional
		case gap.RecentShare > tolerated && (likeness == misspelling || likeness == partOfName && identifies && !gap.Optional || gap.Before >= established && len(gap.Instead) == 1):
			reason = fmt.Sprintf("%s of %s, lately on partition %d, lacked the field %s", share(gap.Missing, gap.Events, "event"), topic, gap.Partition, gap.Field)
			wrong = true
		default:
			continue
		}
		if consequence := consequences[gap.Setting]; consequence != "" {
			reason += ", " + consequence
		}
		advice := "check " + setting(gap.Setting) + suggestion(gap)
		if !wrong {
			advice = "unless that is meant, " + advice
		}
		findings = append(findings, find(levelIf(wrong, status.Warning, status.OK), status.FieldMissing,
			fmt.Sprintf("The field %s is missing in %s", gap.Field, topic), reason, advice).about(gap.Topic+" "+gap.Field))
	}
	return findings
}

// suggestion continues a sentence with what the records have in place of a field.
func suggestion(gap status.Gap) string {
	name, likeness := nearest(gap.Field, gap.Instead)
	if other, how := nearest(gap.Field, gap.Seen); likeness == unlike && how == misspelling {
		name, likeness = other, how
	}
	switch respelled := gap.Respelled(gap.Seen); {
	case respelled != "":
		return fmt.Sprintf(": %s is read as one name, so write %s for arithmetic", gap.Field, respelled)
	case likeness == unlike && gap.Setting == timeField && gap.TimeField != "":
		name = gap.TimeField
	case likeness == unlike && gap.Missing < gap.Events && len(gap.Instead) > 0:
		return ": the records that lack it have " + list(gap.Instead) + " instead"
	case likeness == unlike && gap.Setting == filter:
		return ": mind the spelling, and that text in a condition is in quotes" + fieldsSeen(gap.Seen)
	case likeness == unlike:
		return fieldsSeen(gap.Seen)
	}
	return ": the nearest field seen is " + name + fieldsSeen(gap.Seen)
}

func fieldsSeen(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return " (fields seen: " + list(names) + ")"
}

func list(names []string) string {
	if len(names) > namesShown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), len(names)-namesShown)
	}
	return strings.Join(names, ", ")
}

// hinted words the signs of wrong settings that the decoder saw. Most may be meant.
func hinted(job *spec.Spec, hints []status.Hint) (findings []Finding) {
	for _, hint := range hints {
		topic := topicName(hint.Topic)
		events := share(hint.Count, hint.Events, "event") + " of " + topic + " so far"
		f := find(status.OK, status.Flowing, "A setting may be wrong", "the settings may misread "+events, hint.Advice())
		switch hint.Hint {
		case event.NullKey:
			// Where a field of the payload is missing, its gap says more.
			if hint.Count < hint.Events || wants(job, func(w event.Wanted) bool { return w.Setting == keyFields && w.Field != event.KafkaKey.String() }) {
				continue
			}
			f.Reason, f.Advice = events+" had a null key, so they form one group", "set TIDEMARK_KEY_FIELDS to a field to group by, or to none"+fieldsSeen(hint.Seen)
		case event.LookupMiss, event.LostToMiss:
			continue // misses speaks of these.
		case event.FastClock:
			f.Headline = "A producer's clock is fast"
			f.Reason = events + " were ahead of their Kafka timestamp or the wall clock"
		case event.Revision:
			if slices.ContainsFunc(job.Columns, addsUp) {
				f.Level = status.Warning
				f.Headline = "Revisions of a result are added up"
			}
		case event.Changelog:
			// Whoever reads the old row or the operation knows what a changelog is.
			knows := func(w event.Wanted) bool {
				return w.Setting != filter && (strings.HasSuffix(w.Field, "op") || strings.HasPrefix(w.Field, "before."))
			}
			if slices.ContainsFunc(job.Columns, addsUp) && !wants(job, knows) {
				f.Level = status.Warning
				f.Headline = "Updates of a row are added up"
			}
		case event.FirstOfMany:
			// Elements that have times of their own are events.
			if wants(job, func(w event.Wanted) bool { return w.Setting == timeField && strings.Contains("."+w.Field, ".0.") }) {
				f.Level = status.Warning
				f.Headline = "Only the first event of each record is read"
			}
		}
		findings = append(findings, f.about(fmt.Sprint(hint.Topic, " hint ", uint64(hint.Hint))))
	}
	return findings
}

func wants(job *spec.Spec, field func(event.Wanted) bool) bool {
	return slices.ContainsFunc(job.Event.Wanted(), field)
}

// addsUp reports whether an event that comes again changes a column.
func addsUp(column string) bool {
	return strings.HasPrefix(column, "sum") || strings.HasPrefix(column, "avg")
}
