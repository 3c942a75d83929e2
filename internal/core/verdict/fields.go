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
	timeField    = "TIME_FIELD"
	keyFields    = "KEY_FIELDS"
	filter       = "FILTER"
	aggregates   = "AGGREGATES"
	dedupBy      = "DEDUP_BY"
	unnest       = "UNNEST"
	lookup       = "LOOKUP"
	markField    = "WATERMARK_FIELD"
	seriesFields = "SERIES_FIELDS"
)

const (
	// Once enough events have found no row, and none has found one, that is no chance.
	enough = 10
	// A field that under commonShare of the events have may well come and go.
	commonShare = 0.1
	namesShown  = 20
)

// consequences says what a missing field does to the results.
var consequences = map[string]string{
	keyFields:    "so they have a null key",
	filter:       "so every comparison with it is false",
	aggregates:   "so the aggregates over it leave them out",
	dedupBy:      "so none of them is ever a duplicate",
	unnest:       "so they give no event",
	lookup:       "so no row is found for them",
	markField:    "so they state no watermark",
	seriesFields: "so the counters or gauges that it should tell apart are taken for one",
}

// missing finds the gaps that are worth a word. One that may be meant, as that
// of a rare field or of a field of one topic only, is a finding of level OK.
func (f *fates) missing() (findings []Finding) {
	for _, gap := range f.gaps {
		reason, wrong := f.judgeGap(gap)
		if reason == "" {
			continue
		}
		if consequence := consequences[gap.Setting]; consequence != "" {
			reason += ", " + consequence
		}
		advice := "check " + setting(gap.Setting) + suggestion(gap)
		if gap.Fallen {
			advice = "check the producers and " + setting(gap.Setting) + suggestion(gap)
		}
		if !wrong {
			advice = "unless that is meant, " + advice
		}
		headline := fmt.Sprintf("The field %s is missing in %s", gap.Field, topicName(gap.Topic))
		finding := find(levelIf(wrong, status.Warning, status.OK), status.FieldMissing, headline, reason, advice)
		findings = append(findings, finding.about(gap.Topic+" "+gap.Field))
	}
	return findings
}

// judgeGap has three rules: the field's share has fallen, it has never occurred,
// or records have a name like it in its place. The reason is empty if none applies.
func (f *fates) judgeGap(gap status.Gap) (reason string, wrong bool) {
	if gap.Setting == timeField {
		return "", false // Its invalid records speak for it.
	}
	topic := topicName(gap.Topic)
	identifies := gap.Setting == keyFields || gap.Setting == dedupBy || gap.Setting == lookup || gap.Setting == seriesFields
	_, likeness := nearest(gap.Field, gap.Instead)
	// A part of a name is too little to go by where a field may be missing by design.
	isPart := likeness == partOfName && !gap.Optional
	hasNamesake := likeness == misspelling || isPart && identifies

	switch {
	case f.hasFallen(gap):
		reason = fmt.Sprintf("the field %s is usually in %s of the events of %s, but now in %s: %s lack it",
			gap.Field, percent(gap.Usual.Ratio()), topic, percent(gap.Today.Ratio()), share(gap.Today.Lacked(), gap.Today.Events, "event"))
		expected := gap.Usual.Ratio() >= commonShare && (!gap.Optional || len(gap.Instead) > 0)
		return reason, expected || hasNamesake

	case gap.Missing == gap.Events && gap.Events > 0:
		reason = fmt.Sprintf("%s of %s so far lacked the field %s", share(gap.Missing, gap.Events, "event"), topic, gap.Field)
		misspelt := hasNamesake || isPart && !gap.Elsewhere || gap.Respelled(gap.Seen) != ""
		// The name that was meant may stand in another setting too.
		_, toAny := nearest(gap.Field, gap.Seen)
		isOnlyValue := gap.Setting == aggregates && gap.Alone
		needed := identifies || gap.Setting == unnest || (isOnlyValue || toAny == misspelling) && !f.early
		return reason, misspelt || needed && !gap.Optional && !gap.Elsewhere

	case hasNamesake && gap.RecentShare > tolerated:
		return fmt.Sprintf("%s of %s, lately on partition %d, lacked the field %s", share(gap.Missing, gap.Events, "event"), topic, gap.Partition, gap.Field), true
	}
	return "", false
}

// hasFallen gives a field that only some events have time to come back, since producers send in bursts.
func (f *fates) hasFallen(gap status.Gap) bool {
	alwaysThere := gap.Usual.Ratio() >= 1-tolerated
	return gap.Fallen && (alwaysThere || !f.written || f.nowMs-gap.FellAtMs >= patienceMs)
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
	case likeness != misspelling && gap.NotFormula != "":
		return fmt.Sprintf(": %s is read as one name, and not as a formula: %s", gap.Field, gap.NotFormula) + fieldsSeen(gap.Seen)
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
func (f *fates) hinted(hints []status.Hint) (findings []Finding) {
	for _, hint := range hints {
		topic := topicName(hint.Topic)
		events := share(hint.Count, hint.Events, "event") + " of " + topic + " so far"
		finding := find(status.OK, status.Flowing, "A setting may be wrong", "the settings may misread "+events, hint.Advice())
		switch hint.Hint {
		case event.NullKey:
			// Where a field of the payload is missing, its gap says more.
			if hint.Count < hint.Events || wants(f.job, func(w event.Wanted) bool { return w.Setting == keyFields && w.Field != event.KafkaKey.String() }) {
				continue
			}
			finding.Reason = events + " had a null key, so they form one group"
			finding.Advice = "set TIDEMARK_KEY_FIELDS to a field to group by, or to none" + fieldsSeen(hint.Seen)
		case event.LookupMiss, event.LostToMiss:
			continue // misses speaks of these.
		case event.OtherSchema, event.Encrypted:
			finding.Level = status.Warning
			finding.Cause = status.Registry
			finding.Headline = "Values may be misread"
		case event.FastClock:
			finding.Headline = "A producer's clock is fast"
			finding.Reason = events + " were ahead of their Kafka timestamp or the wall clock"
		case event.Revision:
			if slices.ContainsFunc(f.job.Columns, addsUp) {
				finding.Level = status.Warning
				finding.Headline = "Revisions of a result are added up"
			}
		case event.Changelog:
			// Whoever reads the old row or the operation knows what a changelog is.
			knows := func(w event.Wanted) bool {
				return w.Setting != filter && (strings.HasSuffix(w.Field, "op") || strings.HasPrefix(w.Field, "before."))
			}
			if slices.ContainsFunc(f.job.Columns, addsUp) && !wants(f.job, knows) {
				finding.Level = status.Warning
				finding.Headline = "Updates of a row are added up"
			}
		case event.FirstOfMany:
			// Elements that have times of their own are events.
			if wants(f.job, func(w event.Wanted) bool { return w.Setting == timeField && strings.Contains("."+w.Field, ".0.") }) {
				finding.Level = status.Warning
				finding.Headline = "Only the first event of each record is read"
			}
		}
		findings = append(findings, finding.about(fmt.Sprint(hint.Topic, " hint ", uint64(hint.Hint))))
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
