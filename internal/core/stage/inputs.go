package stage

import (
	"errors"
	"math"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/state"
)

// NoStop is the stop offset of an input that is read for ever.
const NoStop = math.MaxInt64

// InputFacts is how one partition stands.
type InputFacts struct {
	// Offset is that of the next record, and Epoch the leader epoch of the one before.
	Offset int64
	Epoch  int32
	// Waiting is set if records have been fetched.
	Waiting bool
	// CostlyToPause is set amid a batch that would have to be fetched and opened again.
	CostlyToPause bool
}

// Read asks for the next records of an input. Decode them, pass the batches to
// Take, and move past only those that it took.
type Read struct{ Input, MaxRecords int }

const (
	// A run is what one input gives before the next has its turn. It is twice
	// what the input last gave, so that little is decoded in vain before a pause.
	shortestRun, longestRun = 16, 2048
	// roundRecords is how much is read between two steps. A step looks at every
	// input, so where they are many, a round has roundRecordsAnInput for each.
	roundRecords, roundRecordsAnInput = 4 * longestRun, 32
	// parkAfter spares the short pauses of alignment from giving up their bytes.
	parkAfter = 100 * time.Millisecond
	// retryBlocked is when a record that could not be judged is tried again, if nothing says so sooner.
	retryBlocked = 250 * time.Millisecond
)

// input is a partition that the stage reads. Its number is that in the pipeline.
type input struct {
	// Input is its place in the checkpoint, with the offset that is committed.
	state.Input
	at       InputFacts
	stop     int64
	finished bool

	taken    int // in its last turn
	paused   bool
	pausedAt time.Duration
	parked   bool
	readAt   Time // when it last gave a record
	blocked  error
	retryAt  time.Duration

	proofs
}

// AddInput adds a partition, which gets the next number. It is read from
// in.Offset up to stop, and in.Watermark is nil unless it was restored.
func (s *Stage) AddInput(in state.Input, stop int64) error {
	i := s.pipeline.AddInput(in.Topic, in.Partition)
	if in.Watermark != nil {
		if err := s.pipeline.RestoreInput(i, in, s.restored); err != nil {
			return err
		}
	}
	in.Watermark = nil
	s.inputs = append(s.inputs, &input{Input: in, at: InputFacts{Offset: in.Offset, Epoch: in.Epoch}, stop: stop, readAt: s.now})
	return nil
}

// Lost says that an input goes on from another offset, so what its leader last said is void.
func (s *Stage) Lost(i int) { s.inputs[i].proofs = proofs{} }

// Fail ends the stage with an error, once what it has taken is committed: that
// is sound, and an open transaction would block readers.
func (s *Stage) Fail(err error) {
	if s.failure == nil {
		s.failure = err
	}
}

func (s *Stage) learnPositions(facts []InputFacts, unblocked bool) {
	for i, at := range facts {
		in := s.inputs[i]
		if at.Offset != in.at.Offset {
			s.noteMove(in, at.Offset)
		}
		in.at = at
		if unblocked {
			in.retryAt = 0
		}
	}
}

// mayRead reports whether any record may be taken now.
func (s *Stage) mayRead() bool { return !s.memory.over && !s.full() && s.failure == nil }

// aligns reports whether an input should wait for slower ones.
func (s *Stage) aligns(i int) bool {
	return s.tracker.Paused(i, s.memory.near) && (s.memory.near || !s.inputs[i].at.CostlyToPause) && !s.heldBySpentRouter()
}

func (s *Stage) planReads() {
	p, records := &s.plan, 0
	waits := s.memory.over || s.backlogged()
	for n := range s.inputs {
		i := (s.turn + n) % len(s.inputs)
		in := s.inputs[i]
		paused := waits || in.finished && !s.readsParcels || s.now.Elapsed < in.retryAt || s.aligns(i)
		if paused && !in.paused {
			in.pausedAt = s.now.Elapsed
		}
		in.paused = paused
		if paused {
			continue
		}
		if in.parked {
			in.parked = false
			p.Resume = append(p.Resume, i)
		}
		if in.at.Waiting && records < max(roundRecords, roundRecordsAnInput*len(s.inputs)) {
			run := min(max(2*in.taken, shortestRun), longestRun)
			p.Reads = append(p.Reads, Read{i, run})
			records += run
		}
	}
	for i, in := range s.inputs {
		if in.paused && !in.parked && (len(p.Reads) == 0 || s.now.Elapsed-in.pausedAt > parkAfter) {
			in.parked, p.Park = true, append(p.Park, i)
		}
	}
}

var errFinished = Refusal("this application is finished: a run with TIDEMARK_STOP_AT=end has fired every window, " +
	"so it takes no more input. To read the input again, " + StartAfresh)

// Take takes as many records of a batch as may be taken now, and returns their
// number. A run may come in several batches. An error ends the stage at once.
func (s *Stage) Take(i int, b *event.Batch) (taken int, err error) {
	in := s.inputs[i]
	readable := func() bool {
		return s.mayRead() && !s.aligns(i) && (taken == len(b.Records) || s.readsParcels || b.Records[taken].Offset < in.stop)
	}
	if !readable() || s.pipeline.Firing() {
		return 0, nil
	}
	if s.log.Checkpoint.FinishedAtMs != 0 {
		s.Fail(errFinished)
		return 0, nil
	}
	if s.turn != i+1 || in.readAt != s.now {
		s.turn, in.taken = i+1, 0
	}
	_, err = s.pipeline.Take(i, b, func(weight int) bool {
		taken++
		if s.memory.untilMeasure -= weight; s.memory.untilMeasure <= 0 {
			s.measure()
		}
		return readable()
	})
	in.taken, in.blocked = in.taken+taken, err
	if taken > 0 {
		in.readAt = s.now
	}
	if errors.Is(err, pipeline.ErrParcel) {
		return taken, Refusef("%s: %v. Run the release that wrote it, or %s", in.Topic, err, StartAfresh)
	} else if err != nil {
		in.retryAt = s.now.Elapsed + retryBlocked
	}
	return taken, nil
}

// Interrupted reports whether the rest of the plan's reads would be in vain.
func (s *Stage) Interrupted() bool { return !s.mayRead() || s.pipeline.Firing() }
