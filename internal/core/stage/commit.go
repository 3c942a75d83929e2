package stage

import (
	"fmt"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

const (
	// A transaction is full at its pace's bytes, or at these.
	fullRecords = 250_000
	// fullAge is far from Kafka's timeout for a transaction.
	fullAge = 10 * time.Second

	// commitSpacing keeps windows that fire all the time from a commit each.
	commitSpacing = 40 * time.Millisecond
	// Under backlog, commits take about a twentieth of the time.
	backlogSpacing = 20
	// renewAfter keeps a quiet job's offsets from expiring, which brokers may do after a minute.
	renewAfter = 20 * time.Second
)

// transaction is the work since the last commit.
type transaction struct {
	// moved is set once some input's position has, which was at movedWallMs.
	moved       bool
	movedWallMs int64
	// fired is set once windows have fired or closed, whether or not that wrote anything.
	fired bool
	// openedAt is when its first record was written.
	openedAt time.Duration
	// records and bytes have been written, and unsavedBytes of state will be.
	records             int
	bytes, unsavedBytes int64
	// bytesAtStep is how much had been written when the last step began.
	bytesAtStep int64
	hasResult   bool
	// awaited is set if a reader is waiting for what was written.
	awaited bool

	// The rest is set by Checkpoint.

	// saved is how far the inputs are read, and counts what became of their events.
	saved  []state.Input
	counts status.Counts
	// latestOffset is the greatest that the checkpoint can get, unless another application writes to the state's partition.
	latestOffset int64
}

// commit is the last one.
type commit struct {
	count         int
	beganAt, took time.Duration
	// renewedAt is when every offset was last committed.
	renewedAt time.Duration
	// resultWallMs is when the last commit with a result ended.
	resultWallMs int64
	// watermarkMs and outputMs are the committed watermark and output watermark.
	watermarkMs, outputMs int64
	// stateOffset is at or before the end of the state partition.
	stateOffset int64
	// unsavedBytes is what the next commit would write even if nothing changed.
	unsavedBytes int64
	// backlogAt is when an input was last seen to be far behind its end.
	backlogAt time.Duration
	// unreported is set until the next step. concluded is set if the commit reached the goal of a bounded run.
	unreported, concluded bool
}

// Drain puts the outbox of a running stage into the transaction. It must follow every Step and every Take.
func (s *Stage) Drain() {
	if r := s.run; r != nil && !r.pipeline.Outbox.Empty() {
		r.pipeline.Outbox.Drain(r.write)
	}
}

func (r *run) write(o pipeline.Output) {
	t := &r.open
	if t.records == 0 {
		t.openedAt = r.now.Elapsed
	}
	t.records++
	t.bytes += int64(o.Size())
	t.awaited = t.awaited || o.Stream != pipeline.Parcels
	t.hasResult = t.hasResult || o.Stream == pipeline.Results
	r.stage.options.Write(o)
}

func (r *run) full() bool {
	t := &r.open
	isOld := t.records > 0 && r.now.Elapsed-t.openedAt >= fullAge
	return isOld || t.records >= fullRecords || t.bytes+t.unsavedBytes >= r.pace.bytes
}

func (r *run) noteMove(in *input, offset int64) {
	if !r.open.moved {
		r.open.moved = true
		r.open.movedWallMs = r.now.WallMs
	}
	if in.awaiting && offset < in.awaited.offset && r.now.Elapsed-in.awaited.askedAt.Elapsed > reportInterval {
		r.last.backlogAt = r.now.Elapsed
	}
}

// pending reports whether the run holds anything that is not committed.
func (r *run) pending() bool {
	t := &r.open
	return t.moved || t.fired || t.records > 0 || r.full() || r.tracker.Watermark() > r.last.watermarkMs
}

// commitTime returns when the next commit is due.
func (r *run) commitTime() time.Duration {
	last := &r.last
	wait := r.spec.CommitInterval
	if r.open.records > 0 {
		wait = min(wait, r.open.openedAt-last.beganAt+fullAge)
	}
	nobodyWaits := !r.open.awaited && r.tracker.Watermark() < r.pipeline.DueMs()
	underBacklog := last.backlogAt > 0 && r.now.Elapsed-last.backlogAt < reportInterval
	switch {
	case !r.pending():
		wait = last.took + renewAfter
	case r.full():
		wait = 0
	case nobodyWaits:
	case underBacklog:
		wait = min(wait, max(commitSpacing, backlogSpacing*last.took))
	default:
		wait = min(wait, commitSpacing)
	}
	return last.beganAt + wait
}

// commitsNow lets reading go on for as long as the last commit took, up to the
// interval. Otherwise slow commits would follow each other, a round apart.
func (r *run) commitsNow(reading bool) bool {
	last := &r.last
	justCommitted := r.now.Elapsed-last.beganAt < last.took+min(last.took, r.spec.CommitInterval)
	if reading && justCommitted && !r.full() {
		return false
	}
	return r.now.Elapsed >= r.commitTime()
}

// Ending is what ends a transaction. Committing it makes outputs, state, watermarks and offsets visible together.
type Ending struct {
	Checkpoint []byte
	// Offsets are those for the application's group that have moved, or might expire.
	Offsets []state.Input
	Counts  status.Counts
}

// Checkpoint writes what is held back and the state that changed.
func (s *Stage) Checkpoint() Ending {
	r := s.run
	r.pipeline.Flush()
	s.Drain()
	renews := r.last.count == 0 || r.now.Elapsed-r.last.renewedAt > renewAfter/2
	if renews {
		r.last.renewedAt = r.now.Elapsed
	}
	var offsets []state.Input
	t := &r.open
	t.saved = append(t.saved, make([]state.Input, len(r.inputs)-len(t.saved))...)
	for i, in := range r.inputs {
		saved := in.Input
		saved.Offset = in.at.Offset
		saved.Epoch = in.at.Epoch
		saved.StopOffset = r.source.storedStop(in)
		if renews || saved.Offset != in.Offset {
			offsets = append(offsets, saved)
		}
		saved.Watermark = t.saved[i].Watermark // only its memory
		t.saved[i] = saved
	}
	// A refresh must outrun the writing, or the log that a restore reads would grow.
	r.log.RefreshLimitBytes = 2 * r.pace.bytes
	r.log.Begin(r.last.stateOffset)
	outputs := t.records
	checkpoint := r.pipeline.Save(r.log, t.saved)
	// Before ours come the markers of the last transaction, and of one that the fence aborted.
	const markers = 2
	t.latestOffset = r.last.stateOffset + int64(t.records-outputs) + markers
	t.counts = r.pipeline.TakeCounts()
	return Ending{checkpoint, offsets, t.counts}
}

// Committed says that the transaction is visible, with its checkpoint at an offset.
func (s *Stage) Committed(now Time, checkpointOffset int64) {
	r := s.run
	s.now = now
	s.options.HasCommitted = true
	s.committed.Add(r.open.counts)
	isForeign := checkpointOffset > r.open.latestOffset
	r.committed(now, checkpointOffset)
	if isForeign {
		// A restore finds out whether that matters.
		s.Failed(fmt.Errorf("something else has written to %s", s.StateTopic()))
	}
}

func (r *run) committed(now Time, checkpointOffset int64) {
	took := now.Elapsed - r.now.Elapsed
	r.pace.committed(r.open.bytes, took)
	last := &r.last
	last.count++
	last.beganAt = r.now.Elapsed
	last.took = took
	last.stateOffset = checkpointOffset + 1
	last.watermarkMs = r.tracker.Watermark()
	last.outputMs = r.pipeline.OutputWatermarkMs()
	last.unsavedBytes = r.pipeline.Query.UnsavedBytes()
	if r.open.hasResult {
		last.resultWallMs = now.WallMs
	}
	r.keeping.committed = r.keeping.givingUp
	last.unreported = true
	last.concluded = r.bounded.concluding() && !r.pipeline.Firing()
	if last.concluded {
		r.bounded.reached = r.bounded.goal
	}
	for i, in := range r.inputs {
		in.Offset = r.open.saved[i].Offset
		in.known.commit(in.Offset)
	}
	r.now = now
	r.open = transaction{saved: r.open.saved}
}
