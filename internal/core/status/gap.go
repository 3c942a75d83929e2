package status

import "github.com/tidemark-stream/tidemark/internal/core/event"

// Gap is a field that a setting names and that events of a topic have lacked of late.
type Gap struct {
	Source // where it was last missed
	event.Wanted

	// Of the topic's Events since the last restore, Missing lacked the field.
	Events, Missing int64
	// RecentShare is the share of about the last minute's events that lacked it.
	RecentShare float64
	// Usual is the share of events that have the field as a rule, over restarts too.
	// Today is that of the latest ones, since it was last level with Usual.
	Usual, Today Share
	// Fallen is set while Today is clearly below Usual, as it has been since FellAtMs.
	Fallen   bool
	FellAtMs int64
	// Elsewhere is set if another input topic has the field, or has given no event to tell by.
	Elsewhere bool
	// Alone is set if no field that the setting needs has occurred in the topic.
	Alone bool

	// Seen names the fields of a record that lacked it. Instead is those of them
	// that no setting names, and that a record which had it did not have.
	Seen, Instead []string
	// TimeField is the one of Seen that looks most like an event's time.
	TimeField string
}

// Hint is a sign of a wrong setting that the events of a topic have shown of late.
type Hint struct {
	Topic string
	event.Hint
	// Of the topic's Events that passed the filter, Count showed it.
	Count, Events int64
	// RecentShare is the share of about the last minute's events that did.
	RecentShare float64
	Seen        []string // the fields of one that did
}

// Share says that of some Events, Had had a field.
type Share struct{ Had, Events int64 }

// Plus returns the share among the events of both.
func (s Share) Plus(other Share) Share { return Share{s.Had + other.Had, s.Events + other.Events} }

// Lacked counts the events without the field.
func (s Share) Lacked() int64 { return s.Events - s.Had }

// Ratio is from 0 to 1, and 0 without events.
func (s Share) Ratio() float64 { return float64(s.Had) / float64(max(s.Events, 1)) }

// AtLeast compares the ratios, and spares their divisions.
func (s Share) AtLeast(other Share) bool {
	return float64(s.Had)*float64(max(other.Events, 1)) >= float64(other.Had)*float64(max(s.Events, 1))
}
