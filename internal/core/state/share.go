package state

// FieldShare says how many of a topic's events have a field that a setting names.
// It is stored so that a field which has gone is still missed after a restart.
type FieldShare struct {
	Topic    string `json:"topic"`
	Setting  string `json:"setting"`
	Field    string `json:"field"`
	Optional bool   `json:"optional,omitempty"`
	// Usual and Today each count the events that had the field, and then all events.
	// Today is stored only while it is clearly below Usual.
	Usual [2]int64 `json:"usual"`
	Today [2]int64 `json:"today,omitzero"`
	// FellAtMs is the wall time since which that has been so, or 0.
	FellAtMs int64 `json:"fell_at_ms,omitempty"`
	// Partitions has a bit for each partition in which the field has occurred, the lowest first.
	Partitions []byte `json:"partitions"`
}
