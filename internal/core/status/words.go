package status

// Level is how well a job is.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failing Level = "failing"
	// Unknown is the level of another replica's stage, of which there is no news. A job's verdict never has it.
	Unknown Level = "unknown"
)

// Severity orders levels from well to ill.
func (l Level) Severity() int {
	switch l {
	case Warning:
		return 1
	case Failing:
		return 2
	}
	return 0
}

// Cause is why a partition holds the watermark, or why a job is as it is.
type Cause string

// The causes of a hold. Flowing is the healthy one: some partition is always the slowest.
const (
	Flowing           Cause = "flowing"
	NoEventYet        Cause = "no_event_yet"
	Backlog           Cause = "backlog"
	OldTimestamps     Cause = "old_timestamps"
	OpenTransaction   Cause = "open_transaction"
	LeaderUnreachable Cause = "leader_unreachable"
	AllQuiet          Cause = "all_quiet"
	StateLimit        Cause = "state_limit"
	UpstreamWriter    Cause = "upstream_writer"
)

// The causes that only a verdict has.
const (
	LateEvents     Cause = "late_events"
	InvalidRecords Cause = "invalid_records"
	AllFiltered    Cause = "all_filtered"
	FieldMissing   Cause = "field_missing"
	Throttled      Cause = "throttled"
	Registry       Cause = "registry"
	Stuck          Cause = "stuck"
	Failed         Cause = "failed"
)

// Verdict is one judgement, in the words that every view of the job shows.
type Verdict struct {
	Level    Level  `json:"level"`
	Cause    Cause  `json:"cause"`
	Headline string `json:"headline"`
	Reason   string `json:"reason"` // the cause as a sentence, with its figures
	Advice   string `json:"advice"` // the setting or action that would help
}

// Hold names the input partition that holds the watermark.
type Hold struct {
	Topic     string
	Partition int32
	Level     Level `json:",omitempty"`
	Cause     Cause
	Reason    string
	Advice    string
	BehindMs  int64 // how far it is behind the leading partition
}
