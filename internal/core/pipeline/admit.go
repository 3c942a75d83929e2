package pipeline

import (
	"fmt"
	"math/bits"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
)

// admit gives each event of a run its fate. All are placed before any moves the watermarks.
func (s *Source) admit(input int, r *run) {
	s.screen(input, r)
	s.watch.SeeAll(input, r.records, r.events)
	s.target.place(r)
	s.observe(input, r)
}

// limitMs returns the time up to which a record's events count for the watermark.
func (s *Source) limitMs(r *event.Record, nowMs int64) int64 {
	switch {
	case !s.distrustsClocks:
		return watermark.End
	case r.TimestampMs > 0:
		return min(nowMs, r.TimestampMs)
	default:
		return nowMs
	}
}

// screen judges the times of a run's events.
func (s *Source) screen(input int, r *run) {
	byClock := s.spec.Event.TimeField == event.Clock
	for i := range r.events {
		e := &r.events[i]
		record := &r.records[e.Record]
		limitMs := s.limitMs(record, r.readAtMs)
		if (e.TimeMs > limitMs || e.MarkMs > limitMs+1) && e.Kind <= event.Marker {
			s.judgeFastClock(record, e, limitMs, r.readAtMs)
		}
		if byClock && e.TimeMs != watermark.None {
			e.TimeMs = s.steadied(input, e.TimeMs)
		}
		if e.Hints&event.LookupMiss != 0 {
			s.counts.LookupMisses++
		}
	}
}

// steadied keeps the time of reading from stepping back with the clock, or after a failover.
func (s *Source) steadied(input int, ms int64) int64 {
	if merged := s.tracker.Watermark(); merged != watermark.End {
		ms = max(ms, merged)
	}
	return max(ms, s.tracker.Newest(input))
}

// observe moves the watermarks, and accounts for the events that the target has not placed.
func (s *Source) observe(input int, r *run) {
	newestMs := s.tracker.Newest(input)
	disorder := &s.counts.Disorder
	// timesMs has the times that the tracker is yet to hear of, and claimedMs the greatest before any limit.
	timesMs := s.timesMs[:0]
	claimedMs := watermark.None
	hasInvalid := false
	for i := range r.events {
		e := &r.events[i]
		if e.Kind != event.Data {
			s.countUnplaced(r.from, e)
			hasInvalid = hasInvalid || e.Kind == event.Bad
		}
		if e.Kind > event.Marker {
			continue
		}
		limitMs := s.limitMs(&r.records[e.Record], r.readAtMs)
		if e.TimeMs != watermark.None {
			behindMs := max(newestMs-e.TimeMs, 0)
			disorder.Buckets[min(bits.Len64(uint64(behindMs)), len(disorder.Buckets)-1)]++
			disorder.SumMs += behindMs
			newestMs = max(newestMs, min(e.TimeMs, limitMs))
			claimedMs = max(claimedMs, e.TimeMs)
		}
		hasMark := e.MarkMs != watermark.None || e.Kind == event.Marker
		if !hasMark {
			timesMs = append(timesMs, min(e.TimeMs, limitMs))
		}
		if hasMark || len(timesMs) == cap(timesMs) {
			s.tracker.ObserveAll(input, timesMs, claimedMs)
			timesMs = timesMs[:0]
		}
		if hasMark {
			s.tracker.Observe(input, watermark.Event{TimeMs: e.TimeMs, MarkMs: e.MarkMs, Writer: e.Writer, Writers: e.Writers}, limitMs)
		}
	}
	s.tracker.ObserveAll(input, timesMs, claimedMs)
	s.SawTime(claimedMs)
	if hasInvalid {
		s.divertInvalid(r)
	}
}

const yearMs = 365 * 24 * 60 * 60 * 1000

// judgeFastClock turns an event Bad if it is too far ahead of limitMs.
func (s *Source) judgeFastClock(r *event.Record, e *event.Event, limitMs, nowMs int64) {
	ms := e.TimeMs
	if e.MarkMs != watermark.End {
		ms = max(ms, e.MarkMs-1)
	}
	than := "its record's Kafka timestamp"
	if limitMs == nowMs {
		than = "the wall clock"
	}
	maxFuture := s.spec.Watermark.MaxFuture
	if ms-limitMs <= maxFuture.Milliseconds() {
		// Hosts always differ a little, which is no news.
		if ms-limitMs <= 1000 {
			return
		}
		e.Hints |= event.FastClock
		if s.warnings.first("fast clock") {
			s.warnings.add(fmt.Sprintf(
				"an event in %s partition %d is %s ahead of %s; such events are placed as they are, but move the watermark only that far. TIDEMARK_MAX_FUTURE=off trusts every timestamp",
				r.Topic, r.Partition, time.Duration(ms-limitMs)*time.Millisecond, than))
		}
		return
	}
	fault := fmt.Sprintf("is more than %s ahead of %s; TIDEMARK_MAX_FUTURE=off trusts every timestamp", spec.FormatDuration(maxFuture), than)
	field := s.spec.Event.TimeField
	if ms != e.TimeMs && !s.spec.Event.WatermarkField.IsZero() {
		field = s.spec.Event.WatermarkField
	}
	if ms-limitMs > yearMs && field != event.KafkaTimestamp {
		fault += ". So far ahead, it is more likely misread: set TIDEMARK_TIME_FORMAT to its unit, or to a pattern such as %Y%m%d%H"
	}
	e.Kind, e.Invalid = event.Bad, &event.Invalid{
		Reason:  event.ReasonFuture,
		Message: fmt.Sprintf("the time in %s, %s, %s", field, output.Time(ms), fault),
		Summary: fmt.Sprintf("the time in %s %s", field, fault),
	}
}

// Reject diverts a record of an input that is invalid before any decoder sees it.
func (s *Source) Reject(input int, r *event.Record, why *event.Invalid) {
	bad := event.Event{Kind: event.Bad, Item: -1, Invalid: why}
	s.admit(input, &run{records: []event.Record{*r}, events: []event.Event{bad}, from: s.inputs[input]})
}
