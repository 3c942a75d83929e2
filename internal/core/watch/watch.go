// Package watch keeps count of which wanted fields the events of each topic and
// partition lack, and of the decoder's hints. It gives facts, which package
// verdict judges. It keeps the names of fields, and never a value.
package watch

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

const (
	// A record's fields are listed, which is slow, at each power of two up to here and then at each multiple.
	listEvery = 1 << 14
)

// ofFiltered are the hints that also count where the filter has dropped the event.
const ofFiltered = event.ComparedUnlike | event.LostToMiss

// A class is the events of which some fields are asked.
type class uint8

const (
	passed class = iota // the filter let it through: its key and values count
	timed               // it passed or was filtered
	parsed              // its payload could be read
	classes
)

// Watch follows the inputs of one stage.
type Watch struct {
	inspect func(*event.Record) []event.FieldValue
	wanted  []event.Wanted
	classOf []class
	// asked has, for an event that is at most of a class, the fields that are asked of it.
	asked [classes]uint64
	// arrays has the fields of UNNEST, and timestamp the Kafka timestamp if that is the time. A file's events lack it.
	arrays, timestamp uint64
	topics            []*topic
	inputs            []*input
	// inputTopics counts the job's, of which a stage may read only some.
	inputTopics int
}

// counts has the events of each class and of none before it.
type counts [classes]int64

func (c *counts) upTo(last class) (n int64) {
	for _, count := range c[:last+1] {
		n += count
	}
	return n
}

type topic struct {
	name   string
	events counts
	// unlisted has the fields for which a record that has them is yet to be listed.
	unlisted uint64
	fields   []field
	hints    []hint
}

type field struct {
	// missing counts the events that lacked it, and last is the partition of the latest.
	missing int64
	last    int32
	// with names the fields of a record that had it, and without those of one that did not.
	with, without []string
	// timeField is the one of without that looks most like an event's time.
	timeField string
	// relist asks for without to be made anew, since the share has fallen.
	relist bool
	lately lately

	// presence lacks the events that had the field beyond the first counted. See Watch.presence.
	presence presence
	counted  int64
	// occurredIn has the partitions that had the field before the last restore.
	occurredIn partitionSet
}

type hint struct {
	status.Hint
	lately lately
}

type input struct {
	topic     *topic
	partition int32
	events    counts
	stampedMs int64
	// lacks has the fields that the latest event of which they were asked did not have.
	lacks uint64
	// missing counts the events that lacked each field. It is nil until one is missed.
	missing []int64
}

// New takes the job's wanted fields, and a way to list the fields of a record.
func New(wanted []event.Wanted, inputTopics int, inspect func(*event.Record) []event.FieldValue) *Watch {
	w := &Watch{inspect: inspect, wanted: wanted, inputTopics: inputTopics}
	if w.only("TIME_FIELD") == 0 {
		w.timestamp, wanted = 1<<len(wanted), append(wanted, event.Wanted{Field: event.KafkaTimestamp.String(), Setting: "TIME_FIELD"})
	}
	w.wanted = wanted
	w.classOf = make([]class, len(wanted))
	w.arrays = w.only("UNNEST")
	for i, field := range wanted {
		if field.Field == event.KafkaKey.String() {
			continue // a hint speaks of null keys
		}
		switch field.Setting {
		case "TIME_FIELD", "UNNEST":
			w.classOf[i] = parsed
		case "FILTER", "LOOKUP", "WATERMARK_FIELD":
			w.classOf[i] = timed
		}
		for c := range w.classOf[i] + 1 {
			w.asked[c] |= 1 << i
		}
	}
	return w
}

// Add adds the next input.
func (w *Watch) Add(name string, partition int32) {
	w.inputs = append(w.inputs, &input{topic: w.topic(name), partition: partition})
}

func (w *Watch) topic(name string) *topic {
	at := slices.IndexFunc(w.topics, func(t *topic) bool { return t.name == name })
	if at < 0 {
		at = len(w.topics)
		w.topics = append(w.topics, &topic{name: name, unlisted: w.asked[passed], fields: make([]field, len(w.wanted))})
	}
	return w.topics[at]
}

// StampedMs returns the Kafka timestamp of an input's latest event, or 0.
func (w *Watch) StampedMs(input int) int64 { return w.inputs[input].stampedMs }

// Passed counts an input's events that were valid and passed the filter.
func (w *Watch) Passed(input int) int64 { return w.inputs[input].events[passed] }

// See takes one event and its record.
func (w *Watch) See(input int, r *event.Record, e *event.Event) {
	var c class
	switch {
	case e.Kind == event.Data:
	case e.Kind == event.Filtered:
		c = timed
	case e.Kind == event.Empty, e.Kind == event.Bad && e.Hints&event.Parsed != 0:
		c = parsed
	default:
		return
	}
	in := w.inputs[input]
	t := in.topic
	in.events[c]++
	t.events[c]++
	if c != parsed {
		in.stampedMs = r.TimestampMs
	}
	if t.events[c]%listEvery == 0 {
		t.unlisted = w.asked[passed] // producers add fields
	}
	asked, missing := w.asked[c], e.Missing
	if e.Kind == event.Empty {
		asked = w.arrays // an element that is not there has no time
	} else if c == parsed && e.Invalid.Reason == event.ReasonTime {
		missing |= w.timestamp
	}
	if (missing|in.lacks|t.unlisted)&asked != 0 {
		w.seeFields(in, r, missing, asked)
	}
	if hints := e.Hints &^ event.Parsed; hints != 0 && c != parsed {
		w.seeHints(t, r, hints, c)
	}
}

func (w *Watch) only(setting string) (mask uint64) {
	for i, field := range w.wanted {
		if field.Setting == setting {
			mask |= 1 << i
		}
	}
	return mask
}

func due(n int64) bool { return n&(n-1) == 0 || n%listEvery == 0 }

func (w *Watch) seeFields(in *input, r *event.Record, missing, asked uint64) {
	t := in.topic
	var listed listing
	for todo := (missing | in.lacks | t.unlisted) & asked; todo != 0; todo &= todo - 1 {
		i := bits.TrailingZeros64(todo)
		bit := uint64(1) << i
		f := &t.fields[i]
		if missing&bit != 0 {
			w.seeMissing(in, i, 1)
			if due(f.missing) || f.relist {
				f.without = listed.of(w, r).names
				f.timeField = listed.timeField
				f.relist = false
			}
			continue
		}
		isFirst := w.hadOn(in, i) == 1 && !f.occurredIn.has(in.partition)
		if isFirst && in.lacks&bit != 0 {
			f.presence.usual.Events += in.missing[i] // They show that it may be rare.
		}
		if t.unlisted&bit != 0 {
			f.with = listed.of(w, r).names
			t.unlisted &^= bit
		}
	}
	in.lacks = in.lacks&^asked | missing&asked
}

// seeMissing leaves a partition out of the shares until the field has occurred in it,
// since partitions may hold different kinds of event, and are read in turns.
func (w *Watch) seeMissing(in *input, i int, events int64) {
	if in.missing == nil {
		in.missing = make([]int64, len(w.wanted))
	}
	in.missing[i] += events
	f := &in.topic.fields[i]
	f.missing += events
	f.last = in.partition
	if w.hadOn(in, i) > 0 || f.occurredIn.has(in.partition) {
		w.presence(in.topic, i).lacked(events)
	}
}

// hadOn counts the events of an input that had a field.
func (w *Watch) hadOn(in *input, i int) int64 {
	events := in.events.upTo(w.classOf[i])
	if in.missing == nil {
		return events
	}
	return events - in.missing[i]
}

// presence returns that of a field, brought up to date. Events that have their fields cost it nothing.
func (w *Watch) presence(t *topic, i int) *presence {
	f := &t.fields[i]
	had := t.events.upTo(w.classOf[i]) - f.missing
	f.presence.had(had - f.counted)
	f.counted = had
	return &f.presence
}

func (w *Watch) seeHints(t *topic, r *event.Record, hints event.Hint, c class) {
	for ; hints != 0; hints &= hints - 1 {
		one := hints & -hints
		if c != passed && one&ofFiltered == 0 { // what the filter drops cannot be miscounted
			continue
		}
		at := slices.IndexFunc(t.hints, func(h hint) bool { return h.Hint.Hint == one })
		if at < 0 {
			at = len(t.hints)
			t.hints = append(t.hints, hint{Hint: status.Hint{Topic: t.name, Hint: one, Seen: new(listing).of(w, r).names}})
		}
		t.hints[at].Count++
	}
}

// listing is the fields of one record, listed at most once.
type listing struct {
	done      bool
	names     []string
	timeField string
}

func (l *listing) of(w *Watch, r *event.Record) *listing {
	if !l.done {
		fields := w.inspect(r)
		for _, f := range fields {
			l.names = append(l.names, fmt.Sprintf("%.80s", f.Path))
		}
		l.done, l.timeField = true, fmt.Sprintf("%.80s", event.SuggestTimeField(fields))
	}
	return l
}

// Gaps returns the fields that events have lacked in about the last minute, or
// in the latest events if none has come since. It wants a call every few
// seconds; with a clock that stands still, all events are recent.
func (w *Watch) Gaps(nowMs int64) (gaps []status.Gap) {
	for _, t := range w.topics {
		for i := range t.fields {
			f := &t.fields[i]
			p := w.presence(t, i)
			p.pass(nowMs)
			f.relist = f.relist || p.fellAtMs == nowMs && p.fallen()
			events := t.events.upTo(w.classOf[i])
			share := f.lately.share(nowMs, f.missing, events)
			if share == 0 && !p.fallen() {
				continue
			}
			gaps = append(gaps, status.Gap{
				Source: status.Source{Topic: t.name, Partition: f.last}, Wanted: w.wanted[i],
				Events: events, Missing: f.missing, RecentShare: share,
				Usual: p.usual, Today: p.today(), Fallen: p.fallen(), FellAtMs: p.fellAtMs,
				Elsewhere: w.elsewhere(t, i), Alone: w.alone(t, i),
				Seen: f.without, Instead: w.instead(f), TimeField: f.timeField,
			})
		}
	}
	return gaps
}

func (w *Watch) instead(f *field) []string {
	return slices.DeleteFunc(slices.Clone(f.without), func(name string) bool {
		isNamed := slices.ContainsFunc(w.wanted, func(w event.Wanted) bool { return w.Field == name })
		return isNamed || slices.Contains(f.with, name)
	})
}

func (w *Watch) occurs(t *topic, i int) bool {
	return t.fields[i].missing < t.events.upTo(w.classOf[i])
}

func (w *Watch) elsewhere(t *topic, i int) bool {
	return len(w.topics) < w.inputTopics || slices.ContainsFunc(w.topics, func(other *topic) bool {
		return other != t && (w.occurs(other, i) || other.events.upTo(w.classOf[i]) == 0)
	})
}

func (w *Watch) alone(t *topic, i int) bool {
	for k, other := range w.wanted {
		if other.Setting == w.wanted[i].Setting && !other.Optional && w.occurs(t, k) {
			return false
		}
	}
	return true
}

// Hints returns the hints that events have shown, for as long as Gaps would return a field.
func (w *Watch) Hints(nowMs int64) (hints []status.Hint) {
	for _, t := range w.topics {
		for i := range t.hints {
			h := &t.hints[i]
			h.Events = t.events[passed]
			if h.Hint.Hint&ofFiltered != 0 {
				h.Events = t.events.upTo(timed)
			}
			h.RecentShare = h.lately.share(nowMs, h.Count, h.Events)
			if h.RecentShare > 0 {
				hints = append(hints, h.Hint)
			}
		}
	}
	return hints
}

// lately turns two counts that only grow into a share of the last half minute to a minute.
type lately struct {
	older, newer mark
}

type mark struct{ atMs, count, events int64 }

func (l *lately) share(nowMs, count, events int64) float64 {
	age := nowMs - l.newer.atMs
	if l.newer.atMs == 0 {
		l.newer.atMs = nowMs
	} else if (age >= status.RecentMs/2 || age < 0) && events > l.newer.events {
		l.older = l.newer
		l.newer = mark{nowMs, count, events}
	}
	return float64(count-l.older.count) / float64(cmp.Or(events-l.older.events, 1))
}
