// Package status is the facts that a replica has about itself and the job.
// Stages fill them in, a History adds what only time can tell, and package
// verdict puts them into words.
//
// Times are Unix milliseconds. A wall time that has not come is 0. An event
// time that is not known yet is watermark.None, and the end of the input is
// watermark.End.
package status

import "github.com/tidemark-stream/tidemark/watermark"

// Role is what a replica or one of its stages is doing.
type Role string

// The roles, in the order in which a replica passes them.
const (
	Starting  Role = "starting"
	Restoring Role = "restoring"
	Active    Role = "active"
	Standby   Role = "standby"
)

// Snapshot is one replica at one moment. Nothing in it changes once it is
// handed out. It holds no secret or payload, and keys only in Stage.Shown.
type Snapshot struct {
	AtMs int64
	Role Role
	// Failure is why the job has stopped for good.
	Failure string
	// Trouble is what Kafka lacks for the replica to work, such as a broker that answers.
	Trouble string
	// Replaced is set while the replica stands by because a rebuild has replaced its settings.
	Replaced bool
	// A History sets these: since when there has been Trouble, since when the role
	// has been Starting, and when Totals.Oversized last rose.
	TroubleSinceMs, StartingSinceMs, OversizedAtMs int64
	// ThrottledUntilMs is the end of the latest wait that a broker's quota imposed.
	ThrottledUntilMs int64
	Notes            []Note
	Stages           []Stage
	// Copies has those that the replica has been given, the dropped ones too.
	Copies []Copy
	// StateLimitBytes is the replica's MAX_STATE, which its stages, copies and tables share. 0 means no limit.
	StateLimitBytes int64
	// Peers has every stage of the job, this replica's too, as last posted.
	Peers  []Peer
	Totals Totals
	Tables []Table
}

// Connecting is the Trouble of a replica whose first attempt to reach Kafka is still under way.
const Connecting = "connecting to Kafka"

// HeldByRebuild is the Trouble of a stage that waits for a rebuild.
const HeldByRebuild = "`tidemark rebuild` holds the shard while it replaces the state; the job goes on by itself when that has ended or its hold has run out"

// MissingTopic is the Trouble of a replica that has reached Kafka, and lacks an input topic.
func MissingTopic(name string) string { return "the topic " + name + " does not exist" }

// Note is something that a user should know, and when it was last so.
type Note struct {
	Text string
	AtMs int64
}

// StageKind tells the two stages of a shard apart.
type StageKind string

// Every shard has a windows stage. It has a router too when records must be
// forwarded by key.
const (
	Windows StageKind = "windows"
	Router  StageKind = "router"
)

// Place names one stage of a job.
type Place struct {
	Kind  StageKind
	Shard int
}

// Stage is one loop that reads partitions and commits.
type Stage struct {
	Place
	// Role is Standby for a stage that the replica has lost, and shows until it knows better.
	Role Role
	// AtMs is when the loop gave these facts, and StartedAtMs when it last
	// restored. Tallies and BusyMs count from then.
	AtMs, StartedAtMs int64
	// Trouble is why the stage is recovering.
	Trouble string

	WatermarkMs       int64 // the committed W
	OutputWatermarkMs int64
	// ProcessingWatermarkMs is the wall time at which the oldest uncommitted
	// work became known, or 0 when there is no such work.
	ProcessingWatermarkMs int64
	LastResultMs          int64 // when a result was last committed
	// BusyMs is the wall time spent on records and not waiting for Kafka.
	BusyMs int64

	Partitions []Partition
	// Holder is the index of the partition that holds the watermark, or -1.
	Holder  int
	Tallies []Tally
	Gaps    []Gap
	Hints   []Hint

	NextWindows     []Window // the next ones to fire, 64 at most
	Size            Size
	StateLimitBytes int64 // for all stages of the replica; 0 means no limit
	// Near the limit only the partitions that hold the watermark are read, and over it none.
	NearLimit, OverLimit bool
	Shown                *Shown

	Past Past
}

// Size is how much a stage holds.
type Size struct {
	OpenWindows int64 // (key, slice) cells, or sessions
	IDs         int64 // remembered by DEDUP_BY
	SilentKeys  int64 // watched by EMPTY_WINDOWS
	Series      int64 // whose earlier values are remembered
	Bytes       int64
}

// Window is a span of event time that some keys have events in.
type Window struct{ StartMs, EndMs int64 }

// PartitionState is how a partition takes part in the watermark.
type PartitionState string

// The states of a partition.
const (
	PartitionActive PartitionState = "active"
	PartitionIdle   PartitionState = "idle"
	PartitionPaused PartitionState = "paused"
)

// Source names a partition.
type Source struct {
	Topic     string
	Partition int32
}

// Partition is one partition that a stage reads.
type Partition struct {
	Source
	Internal    bool // of the repartition topic, not of the input
	State       PartitionState
	WatermarkMs int64
	NewestMs    int64 // its greatest event time
	// Its latest record was read at ReadAtMs, and had the Kafka timestamp StampedMs.
	ReadAtMs, StampedMs int64

	Committed int64 // the next offset to commit
	Lag       int64 // offsets not yet committed
	// Stalled is set while it fails to reach an end that its leader named.
	Stalled bool
	// Finished is set once a bounded run has committed all it will of it.
	Finished bool
	// Hidden is set when all is read up to an open transaction, which begins at Offset.
	Hidden bool
	Offset int64 // the next to read
	// Unreached is why its leader does not answer.
	Unreached string
	// Blocked is why its next record cannot be read yet: for want of a schema, or else of a table.
	Blocked         string
	BlockedBySchema bool
	// Of the Writers that state its watermark in-band, Writer is the slowest.
	Writer, Writers int
}

// Peer is a stage of the job as the other replicas see it.
type Peer struct {
	Place
	Progress watermark.Progress
	// SilentMs is for how long its post has not been renewed.
	SilentMs int64
	// StaleMs is for how long this replica has failed to read the post, or to write it
	// if the stage is its own. Trouble says why, if that is known.
	StaleMs int64
	Trouble string
	Account
}

// Account is what a stage says of itself in its post. Releases read each other's accounts.
type Account struct {
	// Hold is that among the stage's own partitions.
	Hold    *Hold
	Summary *Summary `json:",omitempty"` // nil from a release that gave none
}

// Summary lets any replica show a stage, and judge the job as a whole.
type Summary struct {
	Replica                   string
	WatermarkMs, LastResultMs int64
	Partitions                int
	Lag, StateBytes           int64
	// FrontMs is where its leading partition would be if none were paused, and
	// LeastDelayMs is how old the events of its promptest partition arrive.
	FrontMs, LeastDelayMs int64
	Recent, Total         Outcomes
	Verdict               Verdict
}
