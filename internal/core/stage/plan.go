package stage

import (
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// Time is a reading of both clocks.
type Time struct {
	// Elapsed counts from when the stage was made. It never steps, and times all waits.
	Elapsed time.Duration
	// WallMs limits event times, ends a hold, and dates what the status shows.
	WallMs int64
}

// Duty is what a replica is to do for a shard. A greater duty has the first claim on memory.
type Duty uint8

// The duties.
const (
	// Stop is none: the stage commits, and is done.
	Stop Duty = iota
	// Copy is to follow the state log.
	Copy
	// WarmUp is Copy for a shard that will come to this replica once it has caught up.
	WarmUp
	// Own is to run the shard.
	Own
)

// Facts is what the caller knows at a step.
type Facts struct {
	Duty Duty
	// Frozen is set if the whole process has stood still for longer than REPLICA_TIMEOUT since the last step.
	Frozen bool
	Room

	// Log is how the state log stands, while the stage is not running.
	Log LogFacts

	// The rest is for a stage that is running.

	Inputs []InputFacts
	// Ends answers the last probe, by input. It is nil until the answer has come, and given once.
	Ends []End
	// Posts is nil unless it has been read again.
	Posts *Posts
	// Topics is nil unless the inputs have been described again since the takeover.
	Topics Topics
	// Unblocked is set when something has come that records were waiting for.
	Unblocked bool
}

// Action is the one thing of a plan that may take long.
type Action uint8

// The actions, each with the method that takes its outcome.
const (
	// Wait waits for Plan.WakeAt, or for new facts.
	Wait Action = iota
	// DescribeTopics connects if need be, and creates and describes the job's topics: [Stage.Described].
	DescribeTopics
	// ListLog asks where the state log begins and ends: [Stage.LogListed].
	ListLog
	// SeekLog has the state log fetched from Plan.Offset on.
	SeekLog
	// ReadLog reads what has been fetched of the state log: [Stage.Follow], or [Stage.LogFailed].
	ReadLog
	// Fence confirms with the group that the shard is this replica's, and takes the transactional id: [Stage.Fenced].
	Fence
	// ListOffsets asks for the group's offsets, and where START_AT lies in Plan.Unread: [Stage.Start].
	ListOffsets
	// ReadInputs carries out Plan.Reads: [Stage.Take], or [Stage.Lose].
	ReadInputs
	// Commit ends the transaction: [Stage.Checkpoint], and then [Stage.Committed] or [Stage.CommitFailed].
	Commit
	// Disconnect drops the connection with all that it reads, and aborts nothing. Plan.Err says why, if an error is the reason.
	Disconnect
	// Confirm confirms with the group that the shard is this replica's: [Stage.Confirmed].
	Confirm
	// Done ends the stage, with Plan.Err if that is set.
	Done
)

// Plan is what to do next, in the order of its fields. It is valid until the next step.
type Plan struct {
	// Open has inputs to be fetched from now on. They get the next numbers.
	Open []Opening
	// Parked inputs give up their bytes until they are resumed.
	Park, Resume []int
	// Probe asks the leaders, in the background, where the inputs end.
	Probe bool
	// Trim lets go of the committed parcels. With Concluded, the process may be about to exit.
	Trim, Concluded bool
	// Report shows the stage to the status and to its peers, and reads their posts.
	Report bool

	Action Action
	// Each of these belongs to the action that names it.
	WakeAt time.Duration
	Offset int64
	Unread []Partition
	Reads  []Read
	Err    error
}

// Partition names a partition.
type Partition = status.Source

// Topic is a topic as the cluster has it.
type Topic struct {
	// ID is zero on brokers that have no topic ids.
	ID         [16]byte
	Partitions int32
	// MaxBytes is the size of the largest batch that it takes.
	MaxBytes int
}

// Topics describes some topics, by name.
type Topics map[string]Topic
