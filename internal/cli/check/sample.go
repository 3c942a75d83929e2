package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/offline"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/plural"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

const (
	samplePartitions   = 16
	samplePerPartition = 50
	// patience is how long the sample waits for a record, or for its schema.
	patience     = 10 * time.Second
	shownOfAKind = 3
	// mostResults ends the firing of windows that slide by little.
	mostResults = 10_000
)

// sample takes the end of some partitions through the job's pipeline, outside any group.
func (c *checker) sample(ctx context.Context) error {
	c.section("Sample of the newest records")
	ranges, err := c.sampleRanges(ctx)
	if err != nil {
		return err
	}
	s := &survey{checker: c, counts: map[outcome]int{}, leftOut: map[*event.Event]outcome{}}
	s.driver, err = offline.New(&c.cfg.Spec, offline.Options{
		Registry: c.cfg.Registry, Patience: patience, Write: s.write, LeftOut: s.noteLeftOut, HoldWatermark: true,
	})
	if err != nil {
		return err
	}
	if _, err := s.driver.ReadRanges(ctx, c.client, ranges, s.show); err != nil {
		return err
	}
	s.conclude(s.driver.Finish())
	return nil
}

func (c *checker) sampleRanges(ctx context.Context) (sampled []kafka.Range, err error) {
	for _, topic := range c.cfg.InputTopics {
		ranges, err := kafka.Ranges(ctx, c.client, topic, c.inputs[topic], kafka.LogStart, kafka.StableEnd)
		if err != nil {
			return nil, err
		}
		ranges = slices.DeleteFunc(ranges, func(r kafka.Range) bool { return r.From >= r.To })
		for _, r := range ranges[:min(len(ranges), max(samplePartitions/len(c.cfg.InputTopics), 1))] {
			r.From = max(r.From, r.To-samplePerPartition)
			sampled = append(sampled, r)
		}
	}
	return sampled, nil
}

type outcome string

const (
	counted   outcome = "counted"
	duplicate outcome = "duplicate"
	late      outcome = "late"
	filtered  outcome = "filtered out"
	empty     outcome = "without an event"
	tombstone outcome = "tombstone"
	marker    outcome = "watermark"
	invalid   outcome = "invalid"
)

var outcomes = map[event.Kind]outcome{
	event.Data: counted, event.Filtered: filtered, event.Empty: empty, event.Tombstone: tombstone, event.Marker: marker, event.Bad: invalid,
}

// A survey reads records as a run would, and shows the first few of each outcome.
type survey struct {
	*checker
	driver  *offline.Driver
	records int
	counts  map[outcome]int
	// leftOut has those events of the record in hand that are late or duplicates.
	leftOut map[*event.Event]outcome
	total   status.Counts
	results int
	shown   []string // the first results
	// timeField is a payload field that looks like the event's time.
	timeField string
}

func (s *survey) write(o pipeline.Output) (more bool) {
	if o.Stream == pipeline.Results {
		s.results++
		if s.results <= shownOfAKind {
			s.shown = append(s.shown, fmt.Sprintf("%.400s", o.Value))
		}
	}
	return s.results < mostResults
}

func (s *survey) noteLeftOut(e *event.Event, fate query.Fate) {
	s.leftOut[e] = late
	if fate == query.Duplicate {
		s.leftOut[e] = duplicate
	}
}

func (s *survey) show(t offline.Taken) error {
	s.records++
	for i := range t.Events {
		e := &t.Events[i]
		result := cmp.Or(s.leftOut[e], outcomes[e.Kind])
		s.counts[result]++
		if s.counts[result] <= shownOfAKind {
			s.notef("%s %s %s", place(t.Record, e), result, s.describe(e))
		}
	}
	clear(s.leftOut)
	if s.timeField == "" {
		s.timeField = event.SuggestTimeField(s.driver.Inspect(t.Record))
	}
	return nil
}

func place(r *event.Record, e *event.Event) string {
	if e.Item < 0 {
		return fmt.Sprintf("%s/%d@%d", r.Topic, r.Partition, r.Offset)
	}
	return fmt.Sprintf("%s/%d@%d[%d]", r.Topic, r.Partition, r.Offset, e.Item)
}

func (s *survey) describe(e *event.Event) string {
	switch e.Kind {
	case event.Bad:
		return fmt.Sprintf("(%s) %s", e.Invalid.Reason, e.Invalid.Message)
	case event.Marker:
		return output.Time(e.MarkMs)
	case event.Filtered:
		return "time=" + output.Time(e.TimeMs)
	case event.Tombstone, event.Empty:
		return ""
	}
	key, _ := event.AppendKeyJSON(nil, e.Key)
	parts := []string{fmt.Sprintf("time=%s key=%.120s", output.Time(e.TimeMs), key)}
	for i, value := range s.cfg.Event.Values {
		if value.Want == aggregate.WantNumber || value.Want == aggregate.WantAny {
			parts = append(parts, fmt.Sprintf("%s←%.60s", s.cfg.AggregateName(i), e.Values[i]))
		}
	}
	if e.Hints&event.LookupMiss != 0 {
		parts = append(parts, "(no row found)")
	}
	return strings.Join(parts, " ")
}

// tally lists the counts that are not 0.
type tally []string

func (t *tally) add(n int64, what outcome) {
	if n > 0 {
		*t = append(*t, fmt.Sprintf("%d %s", n, what))
	}
}

func (s *survey) conclude(allFired bool) {
	if s.records == 0 {
		s.warnf("the input has no committed record at its end, so the fields could not be tried")
		return
	}
	s.total = s.driver.TakeCounts()
	t := &s.total
	var events tally
	events.add(t.Aggregated, counted)
	events.add(t.Duplicates, duplicate)
	events.add(t.Late, late)
	events.add(t.Filtered, filtered)
	for _, o := range []outcome{empty, tombstone, marker, invalid} {
		events.add(int64(s.counts[o]), o)
	}
	events.add(t.LookupMisses, "found no row")
	say := s.okf
	switch readable := t.Aggregated + t.Duplicates + t.Late + t.Filtered + t.Empty; {
	case s.counts[invalid] > 0 && readable == 0:
		say = s.failf
	case s.counts[invalid] > 0, t.Aggregated == 0:
		say = s.warnf
	}
	say("of %s: %s", plural.Of(s.records, "record"), strings.Join(events, ", "))

	if t.Aggregated > 0 {
		s.showResults(allFired)
	}
	for _, finding := range s.driver.Findings() {
		s.warnf("%s", finding)
	}
	for _, warning := range s.driver.Warnings() {
		if !strings.HasPrefix(warning, pipeline.FirstInvalid) {
			s.warnf("%s", warning)
		}
	}
	if n := s.counts[tombstone]; n > 0 && s.cfg.Watermark.Kind != spec.Upstream {
		s.warnf("the input looks like a changelog (%s): an update counts as one more event, and a delete takes nothing back", plural.Of(n, "tombstone"))
	}
	if s.cfg.Watermark.Kind == spec.Upstream && s.counts[marker] == 0 {
		s.warnf("no record is a watermark: set %sPUBLISH_WATERMARKS=true on the job that writes the input", spec.Prefix)
	}
	field := s.cfg.Event.TimeField
	if s.timeField != "" && s.timeField != field.String() && (field == event.KafkaTimestamp || s.counts[invalid] == s.records) {
		s.notef("The time is read from %s, but the payload has one too: consider %sTIME_FIELD=%s", field, spec.Prefix, s.timeField)
	}
}

func (s *survey) showResults(allFired bool) {
	for _, result := range s.shown {
		s.notef("%s", result)
	}
	results := tally{plural.Of(s.results, "result")}
	if !allFired {
		results[0] = "at least " + results[0]
	}
	results.add(s.total.EmptyWindows, "of them for empty windows")
	results.add(s.total.Withheld, "withheld by HAVING")
	results.add(s.total.Outranked, "outside the TOP")
	s.okf("the sample alone gives %s", strings.Join(results, ", "))
}
