package stage

import (
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

const (
	// A transaction is full at its pace's bytes, or at these.
	fullRecords = 250_000
	// FullAge is far from Kafka's timeout for a transaction.
	FullAge = 10 * time.Second

	// commitSpacing keeps windows that fire all the time from a commit each.
	commitSpacing = 40 * time.Millisecond
	// Under backlog, commits take about a twentieth of the time.
	backlogSpacing = 20
	// RenewAfter keeps a quiet job's offsets from expiring, which brokers may do after a minute.
	RenewAfter = 20 * time.Second
)

// transaction is the work since the last commit.
type transaction struct {
	moved       bool // some input's position has
	movedWallMs int64
	openedAt    time.Duration // by its first record
	// records and bytes have been written, and unsavedBytes of state will be.
	records, recordsAtStep int
	bytes, unsavedBytes    int64
	hasResult              bool
	awaited                bool // a reader is waiting for what was written
	congested              bool
	// saved is how far the inputs are read, once Checkpoint has been called.
	saved []state.Input
}

// commit is the last one.
type commit struct {
	count                 int
	beganAt, took         time.Duration
	wallMs, resultWallMs  int64 // when it ended, and when the last one with a result did
	watermarkMs, outputMs int64
	stateOffset           int64 // at or before the end of the state partition
	unsavedBytes          int64 // what the next would write even if nothing changed
	backlogAt             time.Duration
	unreported, concluded bool
}

func (s *Stage) write(o pipeline.Output) (more bool) {
	t := &s.open
	if t.records == 0 {
		t.openedAt = s.now.Elapsed
	}
	t.records, t.bytes = t.records+1, t.bytes+int64(o.Size())
	t.awaited = t.awaited || o.Stream != pipeline.Parcels
	t.hasResult = t.hasResult || o.Stream == pipeline.Results
	t.congested = !s.options.Write(o) || t.congested
	return !s.full()
}

func (s *Stage) full() bool {
	t := &s.open
	return t.congested || t.records >= fullRecords || t.bytes+t.unsavedBytes >= s.pace.bytes
}

func (s *Stage) noteMove(in *input, offset int64) {
	if !s.open.moved {
		s.open.moved = true
		s.open.movedWallMs = s.now.WallMs
	}
	if in.awaiting && offset < in.awaited.offset && s.now.Elapsed-in.awaited.askedAt.Elapsed > reportInterval {
		s.last.backlogAt = s.now.Elapsed
	}
}

func (s *Stage) pending() bool {
	return s.open.moved || s.open.records > 0 || s.full() || s.tracker.Watermark() > s.last.watermarkMs
}

// commitTime returns when the next commit is due.
func (s *Stage) commitTime() (at time.Duration, due bool) {
	last, wait := &s.last, s.spec.CommitInterval
	if s.open.records > 0 {
		wait = min(wait, s.open.openedAt-last.beganAt+FullAge)
	}
	switch {
	case !s.pending():
		wait = last.took + RenewAfter
	case s.full():
		wait = 0
	case !s.open.awaited && s.tracker.Watermark() < s.pipeline.DueMs():
	case last.backlogAt > 0 && s.now.Elapsed-last.backlogAt < reportInterval:
		wait = min(wait, max(commitSpacing, backlogSpacing*last.took))
	default:
		wait = min(wait, commitSpacing)
	}
	return last.beganAt + wait, true
}

// commitsNow lets reading go on for as long as the last commit took, up to the
// interval. Otherwise slow commits would follow each other, a round apart.
func (s *Stage) commitsNow(reading bool) bool {
	if last := &s.last; reading && !s.full() && s.now.Elapsed-last.beganAt < last.took+min(last.took, s.spec.CommitInterval) {
		return false
	}
	at, _ := s.commitTime()
	return s.now.Elapsed >= at
}

// Commit is the end of a transaction. Committing it makes outputs, state,
// watermarks and offsets visible together.
type Commit struct {
	Checkpoint []byte
	Inputs     []state.Input
	Counts     status.Counts
	// LatestOffset is the greatest offset that the checkpoint can get, unless
	// another application writes to the state's partition.
	LatestOffset int64
}

// Checkpoint writes what is held back and the state that changed.
func (s *Stage) Checkpoint() Commit {
	s.pipeline.Flush()
	t := &s.open
	t.saved = append(t.saved, make([]state.Input, len(s.inputs)-len(t.saved))...)
	for i, in := range s.inputs {
		buffer := t.saved[i].Watermark
		t.saved[i] = in.Input
		saved := &t.saved[i]
		saved.Offset = in.at.Offset
		saved.Epoch = in.at.Epoch
		saved.StopOffset = -1
		saved.Watermark = buffer
		if s.spec.StopAt == spec.End && !s.readsParcels {
			saved.StopOffset = in.stop
		}
	}
	// A refresh must outrun the writing, or the log that a restore reads would grow.
	s.log.RefreshLimitBytes = 2 * s.pace.bytes
	s.log.Begin(s.last.stateOffset)
	outputs := t.records
	checkpoint := s.pipeline.Save(s.log, t.saved)
	// Before ours come the markers of the last transaction, and of one that the fence aborted.
	const markers = 2
	return Commit{checkpoint, t.saved, s.pipeline.TakeCounts(), s.last.stateOffset + int64(t.records-outputs) + markers}
}

// Committed says that the transaction is visible, with its checkpoint at an offset.
func (s *Stage) Committed(now Time, checkpointOffset int64) {
	took := now.Elapsed - s.now.Elapsed
	s.pace.committed(s.open.bytes, took)
	last := &s.last
	last.count++
	last.beganAt = s.now.Elapsed
	last.took = took
	last.wallMs = now.WallMs
	last.stateOffset = checkpointOffset + 1
	last.watermarkMs = s.tracker.Watermark()
	last.outputMs = s.pipeline.OutputWatermarkMs()
	last.unsavedBytes = s.pipeline.UnsavedBytes()
	if s.open.hasResult {
		last.resultWallMs = now.WallMs
	}
	last.unreported, last.concluded = true, s.bounded.concluding() && !s.pipeline.Firing()
	if last.concluded {
		s.bounded.reached = s.bounded.goal
	}
	for i, in := range s.inputs {
		in.Offset = s.open.saved[i].Offset
		in.known.commit(in.Offset)
	}
	s.now = now
	s.open = transaction{saved: s.open.saved}
}

// Commits returns how many transactions the stage has committed.
func (s *Stage) Commits() int { return s.last.count }

// Watermark returns the merged watermark, committed or not.
func (s *Stage) Watermark() int64 { return s.tracker.Watermark() }

// StateOffset returns the offset after the last checkpoint.
func (s *Stage) StateOffset() int64 { return s.last.stateOffset }

// CommittedOffset returns how far an input has been committed.
func (s *Stage) CommittedOffset(input int) int64 { return s.inputs[input].Offset }
