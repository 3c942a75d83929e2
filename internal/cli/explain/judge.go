package explain

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
)

// mostWindows of each size are listed for an event.
const mostWindows = 12

// A judge puts together what is known of events. It has no I/O.
type judge struct {
	job      *spec.Spec
	progress *progress
	aside    *aside
	copies   map[string][]sighting
	// edges has an empty engine for each size of window, which knows where those begin and end.
	edges []windows.Engine
}

func newJudge(job *spec.Spec, p *progress, a *aside, copies map[string][]sighting) (*judge, error) {
	j := &judge{job: job, progress: p, aside: a, copies: copies}
	for _, size := range job.Sizes() {
		bare := job.Windows
		bare.Aggregates = nil
		bare.Size = size.Length
		engine, err := windows.NewEngine(bare)
		if err != nil {
			return nil, err
		}
		j.edges = append(j.edges, engine)
	}
	return j, nil
}

// conclude gives an event its windows and its fate. What Kafka has recorded comes before what the settings imply.
func (j *judge) conclude(f *finding) {
	if f.kind == event.Data {
		j.listWindows(f)
	}
	switch entry := j.aside.find(f.sighting); {
	case entry != nil && entry.reason != "":
		j.setInvalid(f, entry)
	case entry != nil:
		j.setLate(f, entry)
	case !j.progress.hasRead(f.place):
		f.Fate = unread
		f.Why = "the job has not committed this offset yet; `tidemark status` says what it waits for"
		j.noteToday(f, "Once it is read, today's settings will")
	case j.progress.startedAfter(f.place):
		f.Fate = unread
		f.Inferred = true
		f.Why = "it was written before TIDEMARK_START_AT, where the job began"
	default:
		f.Inferred = true
		j.infer(f)
	}
}

func (j *judge) setInvalid(f *finding, e *entry) {
	f.Fate = invalid
	f.Reason = e.reason
	f.Why = fmt.Sprintf("%s (it is at %s)", e.message, e.in)
	// An entry gives the reason of a record's first such event only.
	isFirst := f.item < 0 || e.items == nil || e.items[0] == strconv.Itoa(int(f.item))
	switch {
	case f.unreadable == nil:
		f.notef("Today's settings can read it. `tidemark reprocess` takes it into closed windows, and `tidemark rebuild` into open ones.")
	case !isFirst:
		f.Reason = f.unreadable.Reason
		f.Why = fmt.Sprintf("%s (it is at %s)", f.unreadable.Message, e.in)
	}
	j.noteRebuilt(f)
}

func (j *judge) setLate(f *finding, e *entry) {
	f.Fate = late
	f.Watermark = e.watermark
	f.Why = fmt.Sprintf("it came when the watermark was at %s, and no window took it (it is at %s)", e.watermark, e.in)
	f.notef("`tidemark reprocess` takes it into closed windows, and `tidemark rebuild` into open ones. Neither changes this answer.")
	j.noteRebuilt(f)
}

func (j *judge) noteRebuilt(f *finding) {
	if j.progress.rebuilt {
		f.notef("The job has been rebuilt, so the windows that were open then may hold it.")
	}
}

// noteToday says what today's settings would do with an event that they do not count.
func (j *judge) noteToday(f *finding, opening string) {
	switch f.kind {
	case event.Bad:
		f.notef("%s refuse it: %s.", opening, f.unreadable.Message)
	case event.Filtered:
		f.notef("%s drop it by TIDEMARK_FILTER.", opening)
	}
}

// infer judges an event that the job has read, and of which no side topic has an entry.
func (j *judge) infer(f *finding) {
	original := j.originalOf(f.sighting)
	switch {
	case f.kind == event.Bad && j.mayLack(j.job.InvalidTopic, f):
		f.Fate = invalid
		f.Reason = f.unreadable.Reason
		f.Why = f.unreadable.Message
		f.notef("%s may have lost its entry, so this cannot be confirmed.", j.job.InvalidTopic)
	case f.kind == event.Filtered:
		f.Fate = filtered
		f.Why = "it fails TIDEMARK_FILTER, which is " + j.job.Event.Filter.String()
	case f.kind == event.Empty:
		f.Fate = filtered
		f.Why = "TIDEMARK_UNNEST finds no event in the record"
	case f.kind == event.Tombstone, f.kind == event.Marker:
		f.Fate = filtered
		f.Why = "the record is a tombstone or a watermark, and no event"
	case original != nil:
		f.Fate = duplicate
		f.DuplicateOf = &original.place
		f.Why = fmt.Sprintf("%s came first with the same key and the same %s", original.place, j.job.Event.DedupBy)
		j.noteOtherPartition(f)
	default:
		f.Fate = counted
		f.Why = "the job has read it and has not set it aside"
		j.noteDoubts(f)
	}
	if j.job.StartAt.Latest {
		f.notef("The job began at TIDEMARK_START_AT=latest. If the record was written before that, it was never read.")
	}
}

func (j *judge) mayLack(topic string, f *finding) bool {
	// In a handover, the other job sets aside the records outside this one's range.
	return j.aside.mayLack(topic, f.sighting) || !j.job.WritesWindow(f.stampMs+1)
}

// originalOf follows the events of one id as the job has, and returns the one that was remembered when s came.
func (j *judge) originalOf(s sighting) *sighting {
	var remembered *sighting
	for _, other := range j.copies[s.identity] {
		if remembered != nil && !j.remembers(*remembered, other) {
			remembered = nil
		}
		if other.place == s.place && other.item == s.item {
			return remembered
		}
		entry := j.aside.find(other)
		wasInvalid := entry != nil && entry.reason != ""
		wasRead := j.progress.hasRead(other.place) && !j.progress.startedAfter(other.place)
		// One that is late was no duplicate, whatever is inferred.
		if (remembered == nil || entry != nil) && wasRead && !wasInvalid {
			remembered = &other
		}
	}
	return nil
}

// remembers reports whether the id of one event was still known when another came. The watermarks
// of their partitions stand for the job's, which are not recorded.
func (j *judge) remembers(first, next sighting) bool {
	// Had the id been forgotten, an event of the same time would be in the late topic.
	if next.timeMs <= first.timeMs {
		return true
	}
	untilMs := max(max(first.timeMs, first.ownMs)+j.job.Query.DedupForMs, j.edges[0].ClosesAtMs(first.timeMs))
	return next.ownMs < untilMs
}

func (j *judge) noteOtherPartition(f *finding) {
	elsewhere := slices.ContainsFunc(j.copies[f.identity], func(s sighting) bool { return s.Topic != f.Topic || s.Partition != f.Partition })
	if elsewhere {
		f.notef("Another partition has an event with this id. The job takes the one that it reads first, which is judged here by their Kafka timestamps.")
	}
}

// noteDoubts says why an event that is counted may yet be in no total.
func (j *judge) noteDoubts(f *finding) {
	if f.kind == event.Bad {
		f.notef("Today's settings refuse it (%s), so the job read it with others, or with other rows.", f.unreadable.Message)
		return
	}
	j.noteOtherPartition(f)
	wasBehind := f.timeMs < f.ownMs || j.job.Watermark.IdleTimeout != spec.Off
	if wasBehind && j.mayLack(j.job.LateTopic, f) {
		f.notef("%s may have lost the entries of that time, so it is not certain that the event came in time.", j.job.LateTopic)
	}
	if j.progress.inFlight {
		f.notef("Some events are still on their way between the shards, and this may be one.")
	}
	if j.job.Windows.Kind == windows.Session {
		f.notef("The window shown is the one that it opens. Its session also has the key's other events within the gap.")
	} else if first := j.edges[0].WindowAfter(f.timeMs); first.EndMs+j.job.Windows.LatenessMs <= f.ownMs && j.job.Windows.Kind != windows.Tumbling {
		f.notef("It came so far out of order that its windows which end by %s may have closed without it.", output.Time(f.ownMs-j.job.Windows.LatenessMs))
	}
	if j.job.HasSeries() {
		f.notef("What it adds to an aggregate over its series depends on the events before it, so only its own readings are shown.")
	}
	if j.job.Query.Having != nil || j.job.Query.Top.N > 0 {
		f.notef("TIDEMARK_HAVING or TIDEMARK_TOP may keep the result of its window from being written.")
	}
	if !j.job.OutputFrom.IsZero() || !j.job.OutputUntil.IsZero() {
		f.notef("Only the windows between TIDEMARK_OUTPUT_FROM and TIDEMARK_OUTPUT_UNTIL are written.")
	}
	if j.job.Event.TimeField == event.Clock {
		f.notef("The job goes by the time of reading, which is not recorded. The time and the windows shown are those of the Kafka timestamp.")
	}
}

func (j *judge) listWindows(f *finding) {
	if j.job.Windows.Kind == windows.Session {
		endMs := j.edges[0].ClosesAtMs(f.timeMs) - j.job.Windows.LatenessMs
		f.Windows = []window{{Start: f.Time, End: output.Time(min(endMs, f.timeMs+j.job.Windows.GapMs))}}
		return
	}
	for i, size := range j.job.Sizes() {
		listed := 0
		for w := j.edges[i].WindowAfter(f.timeMs); w.StartMs <= f.timeMs; w = j.edges[i].WindowAfter(w.EndMs) {
			listed++
			if listed > mostWindows {
				f.MoreWindows++
				continue
			}
			f.Windows = append(f.Windows, window{output.Time(w.StartMs), output.Time(w.EndMs), size.Name, j.stateOf(w)})
		}
	}
}

func (j *judge) stateOf(w windows.Span) string {
	switch {
	case w.EndMs <= j.progress.leastMs:
		return "fired"
	case w.EndMs > j.progress.greatestMs:
		return "open"
	}
	return "" // The shards differ.
}
