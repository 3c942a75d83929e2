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

// admit gives each event of a record its fate. All are placed before any moves the watermarks.
func (s *Source) admit(input int, r *event.Record, events []event.Event, nowMs int64) {
	a := &s.arrival
	a.Record = r
	a.Events = events
	a.from = s.inputs[input] // A literal would be built and then copied, which stalls.
	a.OwnMs = s.tracker.Own(input)
	a.LimitMs = watermark.End
	byClock := s.spec.Event.TimeField == event.Clock
	if !byClock && s.spec.Watermark.MaxFuture != spec.Off {
		a.LimitMs = nowMs
		if r.TimestampMs > 0 {
			a.LimitMs = min(nowMs, r.TimestampMs)
		}
	}
	timed := false
	for i := range events {
		e := &events[i]
		if e.Kind <= event.Marker && (e.TimeMs > a.LimitMs || e.MarkMs > a.LimitMs+1) {
			s.judgeFastClock(r, e, a.LimitMs, nowMs)
		}
		if byClock && e.TimeMs != watermark.None {
			e.TimeMs = s.steadied(input, e.TimeMs)
		}
		timed = timed || e.Kind <= event.Filtered
		s.watch.See(input, r, e)
		if e.Hints&event.LookupMiss != 0 {
			s.counts.LookupMisses++
		}
	}
	if timed {
		s.Place(a)
	}

	invalid := false
	for i := range events {
		e := &events[i]
		if e.Kind != event.Data {
			s.countUnplaced(a.from, e)
		}
		invalid = invalid || e.Kind == event.Bad
		if e.Kind <= event.Marker {
			s.observe(input, e, a.LimitMs)
		}
	}
	if invalid {
		s.divertInvalid(r, events)
	}
}

// steadied keeps the time of reading from stepping back with the clock, or after a failover.
func (s *Source) steadied(input int, ms int64) int64 {
	if merged := s.tracker.Watermark(); merged != watermark.End {
		ms = max(ms, merged)
	}
	return max(ms, s.tracker.Newest(input))
}

func (s *Source) observe(input int, e *event.Event, limitMs int64) {
	if e.TimeMs != watermark.None {
		behindMs := max(s.tracker.Newest(input)-e.TimeMs, 0)
		disorder := &s.counts.Disorder
		disorder.Buckets[min(bits.Len64(uint64(behindMs)), len(disorder.Buckets)-1)]++
		disorder.SumMs += behindMs
		s.newestMs = max(s.newestMs, e.TimeMs)
	}
	s.tracker.Observe(input, watermark.Event{TimeMs: e.TimeMs, MarkMs: e.MarkMs, Writer: e.Writer, Writers: e.Writers}, limitMs)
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
	s.admit(input, r, []event.Event{{Kind: event.Bad, Item: -1, Invalid: why}}, 0)
}
