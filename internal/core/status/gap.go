package status

import "github.com/tidemark-stream/tidemark/internal/core/event"

// Gap is a field that a setting names and that events of a topic have lacked of late.
type Gap struct {
	Source // where it was last missed
	event.Wanted

	// Of the topic's Events, Missing lacked the field. The first Before all had it.
	Events, Missing, Before int64
	// RecentShare is the share of about the last minute's events that lacked it.
	RecentShare float64
	// Lost counts the latest events of partitions that had the field, and have
	// now lacked it for far longer than ever before.
	Lost int64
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
