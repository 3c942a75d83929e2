package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

const (
	// tolerated is the share of a partition's records that may be late, or invalid, in a healthy job.
	tolerated = 0.01
	nearlyAll = 0.9
	// fewRecords are too few to say that a job which has worked is failing.
	fewRecords = 3
	// In its first seconds, a job with fewer than firstEvents may just not have met a rare one.
	firstEvents = 20
)

// fates judges what became of some records.
type fates struct {
	job     *spec.Spec
	tallies []status.Tally
	gaps    []status.Gap
	// all counts the same span of time as tallies does, but in the whole job, and total counts all time.
	all, total status.Outcomes
	when       string
	tolerated  float64
	// written is set where late and invalid records go to their topics.
	written bool
	// nowMs is the wall time, where written is set.
	nowMs int64
	// partial is set where tallies has only that part of each partition which was routed to this replica.
	partial bool
	// early is set while what has not occurred may merely be rare.
	early bool
}

// Sample judges records that were read once, and not by a running job: those
// of a file or of a check. Any late or invalid one is worth a finding.
func Sample(job *spec.Spec, tallies []status.Tally, gaps []status.Gap, hints []status.Hint) []Finding {
	all := status.Sum(tallies...).Outcomes
	f := fates{job: job, tallies: tallies, gaps: gaps, all: all, total: all}
	return ranked(slices.Concat(f.invalid(), f.late(), f.filtered(false), f.duplicates(), f.missing(), misses(job, hints, true), f.hinted(hints)))
}

// Losses says what share of a whole run's records is in no result, or nothing if none is missing.
func Losses(job *spec.Spec, late, invalid, records int64) string {
	var parts []string
	if late > 0 {
		parts = append(parts, fmt.Sprintf("%s %s late, and went to %s", share(late, records, "record"), were(late), job.LateTopic))
	}
	if invalid > 0 {
		parts = append(parts, fmt.Sprintf("%s %s invalid, and went to %s", share(invalid, records, "record"), were(invalid), job.InvalidTopic))
	}
	if parts == nil {
		return ""
	}
	return "the results lack some of the input: " + strings.Join(parts, "; ")
}

// recent and total count each event once: what routers forwarded, windows count again.
func (j *judge) recent() status.Outcomes {
	return j.sum(func(s status.Summary) status.Outcomes { return s.Recent })
}

func (j *judge) total() status.Outcomes {
	return j.sum(func(s status.Summary) status.Outcomes { return s.Total })
}

func (j *judge) sum(of func(status.Summary) status.Outcomes) (sum status.Outcomes) {
	for _, summary := range j.summaries {
		sum = sum.Plus(of(summary))
	}
	sum.Forwarded = max(sum.Forwarded-sum.Aggregated-sum.Late-sum.Duplicates, 0)
	return sum
}

func (j *judge) records(s *status.Stage) []Finding {
	f := fates{job: j.job, tallies: s.Past.Recent, gaps: s.Gaps, all: j.recent(), total: j.total(), when: " in the last minute", tolerated: tolerated, written: true, nowMs: j.AtMs}
	if j.job.Routed() && s.Kind == status.Windows {
		f.tallies = j.placedTallies
		if !j.placedWhole {
			f.partial = true
		}
	}
	// A job that has never had a usable event is not mended by a minute of silence.
	// One that has a watermark had such events before its last start.
	usable := f.total.Aggregated + f.total.Forwarded + f.total.Duplicates
	telling := f.total.Events() >= fewRecords || s.WatermarkMs == watermark.None
	if f.all.Events() == 0 && usable == 0 && telling {
		f.tallies = []status.Tally{s.Past.Total}
		f.all = f.total
		f.when = " so far"
	}
	f.early = f.total.Events() < firstEvents && j.age(s.Past.EventsSinceMs) < patienceMs
	hasState := slices.ContainsFunc(j.Stages, func(s status.Stage) bool { return s.Size.OpenWindows > 0 })
	findings := slices.Concat(f.invalid(), f.late(), f.filtered(hasState), f.duplicates(), f.missing(), misses(j.job, s.Hints, j.job.ShowResults), f.hinted(s.Hints))
	for i := range findings {
		findings[i].Advice = completed(findings[i].Advice)
	}
	return findings
}

// placed sums the tallies of this replica's windows, each of which gets a part of every partition from the routers.
func (j *judge) placed() (tallies []status.Tally, whole bool) {
	places, shards := map[status.Source]int{}, 0
	for i := range j.Stages {
		if j.Stages[i].Kind != status.Windows {
			continue
		}
		shards++
		for _, t := range j.Stages[i].Past.Recent {
			if at, known := places[t.Source]; known {
				tallies[at] = status.Sum(tallies[at], t)
				tallies[at].Source = t.Source
			} else {
				places[t.Source] = len(tallies)
				tallies = append(tallies, t)
			}
		}
	}
	return tallies, shards == j.job.Shards
}

// culprit is the partition in which the greatest share of the records met a fate.
type culprit struct {
	status.Tally
	count, of int64
	// others counts further partitions that are past the limit, and sound those that are not.
	others, sound int
}

func (f *fates) culprit(limit float64, count func(status.Outcomes) (n, of int64)) (c culprit, found bool) {
	var worstShare float64
	for _, t := range f.tallies {
		n, of := count(t.Outcomes)
		if float64(n) <= limit*float64(of) {
			c.sound += int(min(of, 1))
			continue
		}
		if found {
			c.others++
		}
		if share := float64(n) / float64(of); share > worstShare {
			found = true
			worstShare = share
			c.Tally = t
			c.count = n
			c.of = of
		}
	}
	return c, found
}

// describe gives a fate's level, and reads "3 of 9 records (33%) of events/2 in the last minute were late".
func (f *fates) describe(c culprit, noun, fate string, count func(status.Outcomes) (n, of int64)) (level status.Level, words string) {
	n, of := count(f.all)
	failing := float64(n) >= nearlyAll*float64(of) && (n >= fewRecords || f.total.Aggregated+f.total.Forwarded == 0)
	where := " of " + name(c.Source)
	if c.Topic == "" || f.when == " so far" {
		where = ""
	}
	if f.partial && n > 0 {
		words = fmt.Sprintf("%s of the whole job%s %s %s, among them %d%s that reached this replica", share(n, of, noun), f.when, were(n), fate, c.count, where)
		return levelIf(failing, status.Failing, status.Warning), words
	}
	words = fmt.Sprintf("%s%s%s %s %s", share(c.count, c.of, noun), where, f.when, were(c.count), fate)
	if c.others > 0 || n > c.count {
		words += fmt.Sprintf(", and %s of all partitions", share(n, of, noun))
	}
	return levelIf(failing, status.Failing, status.Warning), words
}

func (f *fates) invalid() []Finding {
	count := func(o status.Outcomes) (n, of int64) { return o.Invalid, o.Events() }
	c, found := f.culprit(f.tolerated, count)
	if !found {
		return nil
	}
	level, reason := f.describe(c, "record", "invalid", count)
	why := cmp.Or(c.LastInvalid, &event.Invalid{})
	advice := f.invalidAdvice(c.Topic, why)
	if f.written {
		advice += "; the records are in " + f.job.InvalidTopic
	}
	headline := "Records of " + name(c.Source) + " are invalid"
	if level == status.Failing {
		headline = "The records cannot be read"
	}
	return []Finding{find(level, status.InvalidRecords, headline, reason+": "+why.Error(), advice).about(why.Reason)}
}

func (f *fates) invalidAdvice(topic string, why *event.Invalid) string {
	switch why.Reason {
	case event.ReasonTime:
		for _, gap := range f.gaps {
			if gap.Setting == timeField && gap.Topic == topic {
				return fmt.Sprintf("check %s, which names %s%s", setting(timeField), gap.Field, suggestion(gap))
			}
		}
		return "check TIDEMARK_TIME_FIELD and TIDEMARK_TIME_FORMAT against what the producer writes"
	case event.ReasonFuture:
		return "correct the producer's clock, raise TIDEMARK_MAX_FUTURE, or correct TIDEMARK_TIME_FORMAT or TIDEMARK_INPUT_TIME_ZONE"
	case event.ReasonKey:
		return "check TIDEMARK_KEY_FIELDS against what the producer writes"
	case event.ReasonValue:
		if len(f.job.Event.Unnest) > 0 {
			return "check TIDEMARK_AGGREGATES and TIDEMARK_UNNEST against what the producer writes"
		}
		return "check TIDEMARK_AGGREGATES against what the producer writes"
	case event.ReasonFilter:
		return "check TIDEMARK_FILTER against what the producer writes"
	case event.ReasonLookup:
		return "add the rows to the table, or check that the value after `on` in TIDEMARK_LOOKUP is spelt as the table's keys are; each record's tidemark.error shows its key beside one of the table's"
	case event.ReasonTooLarge:
		return "have the producer write smaller records"
	}
	if f.job.Event.Format == format.JSON {
		return "check the producer's serializer, and TIDEMARK_FORMAT, which may also be avro, protobuf, or raw to count records without reading them"
	}
	return "check TIDEMARK_FORMAT, TIDEMARK_FRAMING and the schema against the producer's serializer"
}

func (f *fates) late() []Finding {
	count := func(o status.Outcomes) (n, of int64) { return o.Late, o.Aggregated + o.Late }
	limit := f.tolerated
	if f.job.Watermark.Kind == spec.Percentile {
		limit += 1 - f.job.Watermark.Percentile/100
	}
	c, found := f.culprit(limit, count)
	if !found {
		return f.partlyLate(limit)
	}
	level, reason := f.describe(c, "event", "late", count)
	reason += fmt.Sprintf("; the latest was %s behind the watermark, and no late event is in a result", span(c.LateByMs))

	advice := f.waitLonger() + "; `tidemark tune` measures how far"
	switch w := f.job.Watermark; {
	case w.Kind == spec.Punctuated || w.Kind == spec.Upstream:
		advice = "have the writer state its watermark later, once it has sent all older events"
		if f.job.TakesLateness() {
			advice += ", or raise TIDEMARK_ALLOWED_LATENESS"
		}
	case level == status.Failing:
		advice = "check the producers' clocks, TIDEMARK_TIME_FIELD and TIDEMARK_TIME_FORMAT; if those are right, " + advice
	case c.sound > c.others && w.MaxHold > 0:
		advice = "correct the clock or delay of its producer, raise TIDEMARK_MAX_HOLD, or " + advice
	case c.sound > c.others:
		advice = "correct the clock or delay of its producer, raise TIDEMARK_IDLE_TIMEOUT if it writes in bursts, or " + advice
	}
	if f.written {
		advice += "; the events are in " + f.job.LateTopic + f.takingIn()
	}
	headline := "Events of " + name(c.Source) + " are late"
	if level == status.Failing {
		headline = "The events are late"
	}
	return []Finding{find(level, status.LateEvents, headline, reason, advice)}
}

func (f *fates) waitLonger() string {
	if f.job.TakesLateness() {
		return "raise TIDEMARK_MAX_OUT_OF_ORDERNESS or TIDEMARK_ALLOWED_LATENESS"
	}
	return "raise TIDEMARK_MAX_OUT_OF_ORDERNESS"
}

// takingIn continues a sentence with the commands that put late events into their windows, if any can.
func (f *fates) takingIn() string {
	switch {
	case f.job.PublishWatermarks:
		return "" // A correction would break the promise of a published watermark.
	case len(f.job.Sizes()) > 1, f.job.HasSeries():
		return ", and `tidemark reprocess` takes them into the windows that are closed, and `tidemark rebuild` into those that are still open"
	}
	return ", and `tidemark reprocess` takes them into their windows"
}

// partlyLate finds events that only some of their windows took, and that are in no late topic.
func (f *fates) partlyLate(limit float64) []Finding {
	count := func(o status.Outcomes) (n, of int64) { return o.PartlyLate + o.Late, o.Aggregated + o.Late }
	c, found := f.culprit(limit, count)
	if !found {
		return nil
	}
	_, reason := f.describe(c, "event", "too late for some of their windows", count)
	return []Finding{find(status.Warning, status.LateEvents, "Events of "+name(c.Source)+" miss some of their windows", reason,
		f.waitLonger()+"; `tidemark reprocess` puts the closed windows right")}
}

// duplicates is no warning, since a job may mean to count each user or device once.
func (f *fates) duplicates() []Finding {
	passed := f.total.Aggregated + f.total.Late + f.total.Duplicates
	if f.all.Duplicates == 0 || passed < firstEvents || float64(f.total.Duplicates) < nearlyAll*float64(passed) {
		return nil
	}
	return []Finding{find(status.OK, status.AllFiltered, "Nearly every event is a duplicate",
		"TIDEMARK_DEDUP_BY has dropped "+share(f.total.Duplicates, passed, "event"), "unless that is meant, have TIDEMARK_DEDUP_BY name the fields that identify one event").about(dedupBy)}
}

// filtered tells a filter that drops everything from one that waits for rare
// events: the first has never let one through, or used to let many.
func (f *fates) filtered(hasState bool) []Finding {
	if f.all.Filtered == 0 || f.all.Passed() > 0 || f.early {
		return nil
	}
	earlier := f.total.Minus(f.all)
	reason := "TIDEMARK_FILTER dropped " + share(f.all.Filtered, f.all.Filtered, "event") + f.when
	switch passing := float64(earlier.Passed()) / float64(max(earlier.Events(), 1)); {
	case earlier.Passed() == 0 && !hasState:
		reason += ", and has let none through so far"
	case passing >= 0.1 && passing*float64(f.all.Filtered) >= 10:
		reason += ", where it used to let through " + share(earlier.Passed(), earlier.Events(), "event")
	default:
		return nil
	}
	advice := "unless it waits for rare events, check its values, their letter case, and that text is in quotes; `tidemark check` shows a sample"
	for _, gap := range f.gaps {
		if gap.Setting == filter && gap.RecentShare == 1 {
			advice = "no record has its field " + gap.Field + suggestion(gap)
		}
	}
	if f.written {
		advice += "; once it is corrected, `tidemark rebuild` takes the dropped events into the open windows, and `tidemark reprocess` into the closed ones"
	}
	return []Finding{find(status.Warning, status.AllFiltered, "The filter drops every event", reason, advice)}
}
