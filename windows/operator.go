// Package windows places events in event-time windows, and fires and closes
// the windows as the watermark passes them.
//
// A window [start, end) fires when the watermark reaches its end, and closes
// when the watermark reaches its end plus the allowed lateness. In between,
// each further event fires it again.
//
// The package has no clock, goroutine or I/O: the watermark arrives as an
// argument, and results leave through a callback.
package windows

import (
	"errors"
	"fmt"
	"iter"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Event is one event to place. Its slices are only borrowed.
type Event struct {
	Key    []byte
	Stamp  aggregate.Stamp
	Values []aggregate.Value
	// OwnWatermarkMs is the watermark of the event's partition before it.
	// It matters only with Config.PerPartition.
	OwnWatermarkMs int64
}

// Placement tells how many of its windows an event joined.
type Placement uint8

// An event is Late when all its windows are closed, and PartlyLate when some are.
const (
	Placed Placement = iota
	PartlyLate
	Late
)

// Firing tells why a result was written.
type Firing string

// A window fires Early on request, OnTime when the watermark reaches its end,
// and LateFiring for each event that it takes after that.
const (
	Early      Firing = "early"
	OnTime     Firing = "on_time"
	LateFiring Firing = "late"
)

// Span is the event time [StartMs, EndMs).
type Span struct{ StartMs, EndMs int64 }

// Result is the state of one key's window. It is valid only during the call
// that it is passed to.
type Result struct {
	Key            []byte
	StartMs, EndMs int64
	// TimeMs is the result's own event time: that of its Earliest or Latest
	// aggregate if it has one, else the window's last millisecond.
	TimeMs   int64
	Firing   Firing
	Revision int
	// Replaces lists the written sessions that this one absorbed.
	Replaces []Span
	Table    *aggregate.Table
	Row      aggregate.Row
	// Ordinal is the place of an on-time result among those of its fixed window,
	// from 0. A restore does not change it.
	Ordinal int

	standing bool // the last result written, of the window or of one that it replaces, is not retracted
	failed   bool
}

// Fail tells the operator, from within Emit, that the result does not meet a
// condition. If an earlier result still stands, this one must be written as its
// retraction. If not, it must not be written, and takes no revision.
func (r *Result) Fail() (retract bool) {
	r.failed = true
	return r.standing
}

// give emits a result of a window that has had so many, and returns how many it has had then.
func (r *Result) give(emit Emit, written int, standing bool) (_ int, stands, more bool) {
	r.Revision = written
	r.standing = standing
	r.failed = false
	more = emit(r)
	if standing || !r.failed {
		written++
	}
	return written, !r.failed, more
}

// Emit takes a result. Returning false asks for a pause, so that a firing of
// any size can be delivered in parts.
type Emit func(*Result) (more bool)

// MaxKeyBytes is the length of the longest key.
const MaxKeyBytes = 1<<24 - 2

// Operator holds the open windows of all keys.
type Operator interface {
	// Add places an event, and fires those of its windows that have fired
	// before. It must not be called while an Advance is unfinished.
	Add(e *Event, emit Emit) Placement
	// Advance fires and closes windows up to a watermark. If emit asked for a
	// pause it returns false, and must be called again, also after a restore.
	Advance(watermarkMs int64, emit Emit) (done bool)
	// FireEarly fires the unfired windows that changed since their last
	// result. If emit asked for a pause it returns false, and the next call goes
	// on from there. A window that changes meanwhile may wait for the call after that.
	FireEarly(emit Emit) (done bool)
	// DueMs returns a watermark below which nothing fires.
	DueMs() int64
	// OutputWatermarkMs returns a time that no on-time result to come precedes.
	OutputWatermarkMs() int64
	// Upcoming returns at most n of the windows that fire next, earliest first.
	Upcoming(n int) []Span
	// Size returns how many accumulators are open, and about how much memory is held.
	Size() (open, bytes int64)

	// Save writes what changed since the last Save, and what the log asks to
	// have refreshed.
	Save(log Log) Saved
	// Restore fills a new operator. It takes the Progress of the last Save and,
	// in order, the entries from that Save's OldestChunk or before.
	Restore(p Progress, entries iter.Seq[Entry]) error
}

// New returns an operator without windows.
func New(c Config) (Operator, error) { return NewEngine(c) }

// NewEngine is New, with the methods that a whole job needs.
func NewEngine(c Config) (Engine, error) {
	if c.LatenessMs < 0 {
		return nil, errors.New("the allowed lateness is negative")
	}
	if c.AlignLocal && c.Kind != Tumbling {
		return nil, errors.New("only tumbling windows can have local edges")
	}
	switch c.Kind {
	case Tumbling, Sliding, Cumulative:
		shape, err := newGeometry(c)
		if err != nil {
			return nil, err
		}
		return newSliced(c, shape), nil
	case Session:
		if c.GapMs <= 0 || c.Cut.N < 0 {
			return nil, errors.New("sessions need a positive gap, and a cut that is not negative")
		}
		return newSessions(c), nil
	}
	return nil, fmt.Errorf("unknown kind of window %q", c.Kind)
}

// Progress is how far an operator has fired and closed its windows.
type Progress struct {
	// FiredMs and ClosedMs are the greatest ends that have fired and closed.
	FiredMs, ClosedMs int64
	// FiredKeys counts the results already given of a window that is half fired.
	FiredKeys int
}

var noProgress = Progress{FiredMs: watermark.None, ClosedMs: watermark.None}

// reach notes that all windows up to firedMs have fired, on the way to
// watermarkMs. Closed stays closed, even if the lateness was raised.
func (p *Progress) reach(firedMs, watermarkMs, latenessMs int64) {
	p.FiredMs = max(p.FiredMs, firedMs)
	p.ClosedMs = max(p.ClosedMs, min(firedMs, watermarkMs-latenessMs))
}

// hasEventTime reports whether results take their time from their events.
func (c Config) hasEventTime() bool {
	for _, spec := range c.Aggregates {
		if spec.Kind == aggregate.Earliest || spec.Kind == aggregate.Latest {
			return true
		}
	}
	return false
}

func resultTime(table *aggregate.Table, row aggregate.Row, endMs int64) int64 {
	if ms, ok := table.EventTime(row); ok {
		return ms
	}
	return endMs - 1
}
