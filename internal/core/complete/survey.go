package complete

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// An Input is a log that has been surveyed, so that it can be fed to a query.
type Input struct {
	*Reader
	// Records counts those of the log, and Invalid the events that the job's settings cannot read.
	Records, Invalid int64

	log Log
	// index says where the events lie that are no stragglers.
	index *Index
	// marginMs is the most that any of those is behind the newest one before it in its partition.
	marginMs int64
	// stragglers are in the order of the log, and byTime lists them in that of their times.
	stragglers     []straggler
	byTime         []int
	stragglerBytes int64
	times          Interval
}

type straggler struct {
	place
	timeMs, behindMs int64
	// stored is the event as Event.append gives it.
	stored []byte
}

// A place is where an event lies in the log.
type place struct {
	input    int
	offset   int64
	position int32
}

func (e *Event) place() place { return place{e.Input, e.Stamp.Offset, e.Stamp.Position} }

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.input, other.input), cmp.Compare(p.offset, other.offset), cmp.Compare(p.position, other.position))
}

func (s *straggler) bytes() int64 { return int64(unsafe.Sizeof(*s)) + int64(cap(s.stored)) + 8 }

// Contains reports whether a time lies in a span.
func Contains(s windows.Span, ms int64) bool { return s.StartMs <= ms && ms < s.EndMs }

// Survey reads a whole log for the events whose times lie in a span.
func Survey(o Options, log Log, span windows.Span) (*Input, error) {
	reader, err := NewReader(o, log.Extents)
	if err != nil {
		return nil, err
	}
	in := &Input{Reader: reader, log: log, index: NewIndex(log.Extents), marginMs: max(o.Spec.Watermark.Bound.Milliseconds(), 1), times: noTimes}
	newestMs := slices.Repeat([]int64{watermark.None}, len(log.Extents))
	var valid int64
	err = log.Each(log.Extents, func(input int, records []event.Record) error {
		in.Records += int64(len(records))
		return in.Read(input, records, func(a *pipeline.Arrival) {
			for i := range a.Events {
				e := &a.Events[i]
				if e.Kind != event.Data {
					continue
				}
				valid++
				if Contains(span, e.TimeMs) {
					newestMs[input] = max(newestMs[input], e.TimeMs)
					in.note(input, a, e, newestMs[input]-e.TimeMs)
				}
			}
		})
	})
	if err != nil {
		return nil, err
	}
	in.sortStragglers()
	return in, in.checkInvalid(valid)
}

func (in *Input) note(input int, a *pipeline.Arrival, e *event.Event, behindMs int64) {
	at := Interval{e.TimeMs, e.TimeMs}
	in.times.add(at)
	if behindMs <= in.marginMs {
		in.index.Note(input, a.Record.Offset, at)
		return
	}
	var held Event
	held.Set(input, a, e)
	s := straggler{held.place(), e.TimeMs, behindMs, bytes.Clone(held.append(nil))}
	in.stragglers = append(in.stragglers, s)
	in.stragglerBytes += s.bytes()
	if limit := in.options.MemoryBytes; limit > 0 && in.stragglerBytes > limit {
		for in.stragglerBytes > limit/2 {
			in.widenMargin()
		}
	}
}

// widenMargin leaves fewer events to be stragglers. The query then holds its windows open for longer.
func (in *Input) widenMargin() {
	in.marginMs *= 2
	in.stragglers = slices.DeleteFunc(in.stragglers, func(s straggler) bool {
		if s.behindMs > in.marginMs {
			return false
		}
		in.index.Note(s.input, s.offset, Interval{s.timeMs, s.timeMs})
		in.stragglerBytes -= s.bytes()
		return true
	})
}

func (in *Input) sortStragglers() {
	in.byTime = make([]int, len(in.stragglers))
	for i := range in.byTime {
		in.byTime[i] = i
	}
	slices.SortStableFunc(in.byTime, func(a, b int) int { return cmp.Compare(in.stragglers[a].timeMs, in.stragglers[b].timeMs) })
}

// checkInvalid refuses settings that cannot read the log, since they would empty every window.
func (in *Input) checkInvalid(valid int64) error {
	counts := in.TakeCounts()
	for _, n := range counts.Invalid {
		in.Invalid += n
	}
	if readable := valid + counts.Filtered; in.Invalid > readable {
		return fmt.Errorf("%d of %d events are invalid with these settings, so the windows would be emptied; `tidemark check` shows why",
			in.Invalid, in.Invalid+readable)
	}
	return nil
}

// Times returns those of the earliest and the latest event in the span that was surveyed.
func (in *Input) Times() Interval { return in.times }

// Bytes returns the memory of the stragglers.
func (in *Input) Bytes() int64 { return in.stragglerBytes }
