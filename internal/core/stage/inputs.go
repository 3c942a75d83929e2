package stage

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/watermark"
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
	// A poll is what one input gives before the next has its turn. It is twice
	// what the input last gave, so that little is decoded in vain before a pause.
	// It shrinks slowly, so that one short turn does not have the next end amid a batch.
	shortestPoll, longestPoll = 16, 8192
	// roundRecords is how much is read between two steps. A step looks at every
	// input, so where they are many, a round has roundRecordsAnInput for each.
	roundRecords, roundRecordsAnInput = 2 * longestPoll, 32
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
	poll     int // the MaxRecords of its last read
	paused   bool
	pausedAt time.Duration
	parked   bool
	readAt   Time // when it last gave a record
	blocked  error
	retryAt  time.Duration
	// lacksRoom is set while the state is past its limit, and the next record would add to it.
	lacksRoom bool

	proofs
}

// openInput adds a partition, which gets the next number. in.Watermark is nil unless it was restored.
func (r *run) openInput(in state.Input) error {
	s := r.stage
	id := s.topics[in.Topic].ID
	if isRecreated := in.TopicID != id && in.TopicID != [16]byte{}; isRecreated {
		if err := r.acceptLoss(fmt.Sprintf("the topic %s was deleted and created again, so what it held beyond the saved offsets is lost", in.Topic)); err != nil {
			return err
		}
		in.Offset = 0
		in.Epoch = -1
		in.StopOffset = -1
	}
	in.TopicID = id
	i := r.pipeline.AddInput(in.Topic, in.Partition)
	if in.Watermark != nil {
		if err := r.pipeline.RestoreInput(i, in, s.checkpoint); err != nil {
			return ExplainState(err, s.StateTopic(), s.options.Shard)
		}
	}
	in.Watermark = nil
	stop := r.source.stopOf(in)
	r.inputs = append(r.inputs, &input{Input: in, at: InputFacts{Offset: in.Offset, Epoch: in.Epoch}, stop: stop, readAt: r.now})
	r.opened = append(r.opened, Opening{in, stop})
	return nil
}

// learnTopics takes up new partitions, and starts over if a topic was replaced.
func (r *run) learnTopics(topics Topics) {
	s := r.stage
	for name, now := range topics {
		before := s.topics[name]
		// Each partition of the results gets watermarks.
		resultsGrew := name == r.spec.ResultsTopic && now.Partitions > before.Partitions
		if now.ID != before.ID || resultsGrew {
			r.fail(fmt.Errorf("the topic %s has changed", name))
			return
		}
	}
	if err := s.keepsPromise(s.promisedPartitions(), topics); err != nil {
		r.fail(err)
		return
	}
	assigned := s.assigned(topics)
	if r.spec.StopAt != spec.Never || len(assigned) <= len(r.inputs) {
		return
	}
	reading := make(map[Partition]bool, len(r.inputs))
	for _, in := range r.inputs {
		reading[Partition{Topic: in.Topic, Partition: in.Partition}] = true
	}
	for _, at := range assigned {
		if !reading[at] {
			r.fail(r.openInput(state.Input{Topic: at.Topic, Partition: at.Partition, Epoch: -1, StopOffset: -1}))
		}
	}
}

// Lose says that an input no longer has its next offset, and reports whether it is to be read on from where it can be.
func (s *Stage) Lose(i int, what string) (goesOn bool) {
	r := s.run
	if err := r.acceptLoss(what); err != nil {
		r.fail(err)
		return false
	}
	// What its leader last said is void.
	r.inputs[i].proofs = proofs{}
	return true
}

// acceptLoss refuses lost input, unless the user has accepted that.
func (r *run) acceptLoss(what string) error {
	if !r.spec.AcceptLostInput {
		return Refusef("%s. To go on without it, set TIDEMARK_ACCEPT_LOST_INPUT=true; or %s", what, StartAfresh)
	}
	r.stage.warnings = append(r.stage.warnings, what+"; going on, as TIDEMARK_ACCEPT_LOST_INPUT is set")
	return nil
}

// Unreadable says that the next batch of an input cannot be read, however often it is tried.
func (s *Stage) Unreadable(what string) {
	s.run.fail(Refusef("%s. To pass it, delete the records up to there and set TIDEMARK_ACCEPT_LOST_INPUT=true", what))
}

// fail ends the run with an error, if it is one, once what has been taken is
// committed. That is sound, and an open transaction would block readers.
func (r *run) fail(err error) { r.failure = cmp.Or(r.failure, err) }

func (r *run) learnPositions(facts []InputFacts, unblocked bool) {
	for i, at := range facts {
		in := r.inputs[i]
		if at.Offset != in.at.Offset {
			r.noteMove(in, at.Offset)
		}
		in.at = at
		if unblocked {
			in.retryAt = 0
		}
	}
}

// mayRead reports whether any record may be taken now.
func (r *run) mayRead() bool { return !r.full() && r.failure == nil }

func (r *run) planReads() {
	p := r.plan
	records := 0
	waits := r.target.askedToWait()
	for n := range r.inputs {
		i := (r.turn + n) % len(r.inputs)
		in := r.inputs[i]
		paused := waits || in.lacksRoom || in.at.Offset >= in.stop || r.now.Elapsed < in.retryAt || r.aligns(i)
		if paused && !in.paused {
			in.pausedAt = r.now.Elapsed
		}
		in.paused = paused
		if paused {
			continue
		}
		if in.parked {
			in.parked = false
			p.Resume = append(p.Resume, i)
		}
		if in.at.Waiting && records < max(roundRecords, roundRecordsAnInput*len(r.inputs)) {
			in.poll = min(max(2*in.taken, in.poll/4*3, shortestPoll), longestPoll)
			p.Reads = append(p.Reads, Read{i, in.poll})
			records += in.poll
		}
	}
	for i, in := range r.inputs {
		if in.paused && !in.parked && (len(p.Reads) == 0 || r.now.Elapsed-in.pausedAt > parkAfter) {
			in.parked, p.Park = true, append(p.Park, i)
		}
	}
}

var errFinished = Refusal("this application is finished: a run with TIDEMARK_STOP_AT=end has fired every window, " +
	"so it takes no more input. To read the input again, " + StartAfresh)

// aligns reports whether an input should wait for slower ones.
func (r *run) aligns(i int) bool {
	return r.tracker.Paused(i, r.memory.near) && r.isWorthPausing(i) && r.source.mayAlign()
}

func (r *run) isWorthPausing(i int) bool { return r.memory.near || !r.inputs[i].at.CostlyToPause }

// Take takes as many records of a batch as may be taken now, and returns their
// number. A poll may come in several batches. The outbox must be drained after it.
func (s *Stage) Take(i int, b *event.Batch) (taken int) {
	if s.Interrupted() {
		return 0
	}
	taken, err := s.run.take(i, b)
	if err != nil {
		s.Failed(err)
	}
	return taken
}

func (r *run) take(i int, b *event.Batch) (taken int, err error) {
	in := r.inputs[i]
	if !r.mayTake(i, b, 0) {
		return 0, nil
	}
	if r.log.Checkpoint.FinishedAtMs != 0 {
		r.fail(errFinished)
		return 0, nil
	}
	if r.turn != i+1 || in.readAt != r.now {
		r.turn = i + 1
		in.taken = 0
	}
	taken, err = r.takeRuns(i, b)
	in.taken += taken
	in.blocked = err
	if taken > 0 {
		in.readAt = r.now
	}
	if errors.Is(err, pipeline.ErrParcel) {
		return taken, Refusef("%s: %v. Run the release that wrote it, or %s", in.Topic, err, StartAfresh)
	}
	if err != nil {
		in.retryAt = r.now.Elapsed + retryBlocked
	}
	return taken, nil
}

// takeRuns fires what each run closes. It stops at a full outbox, and at a firing that pauses.
// An error is why the next record cannot be taken yet.
func (r *run) takeRuns(i int, b *event.Batch) (taken int, _ error) {
	for taken < len(b.Records) {
		took, err := r.pipeline.TakeRun(i, b, taken, r.limitOfRun(i, b.Records[taken:]))
		if err != nil {
			return taken, err
		}
		taken += took.Records
		fired := r.pipeline.Advance()
		r.memory.untilMeasure -= took.Weight
		if r.memory.untilMeasure <= 0 {
			r.measure()
		}
		if !r.mayTake(i, b, taken) || !fired || r.pipeline.Outbox.Full() {
			return taken, nil
		}
	}
	return taken, b.Blocked
}

// mayTake reports whether an input may go on with a batch's record, or with whatever follows the batch.
func (r *run) mayTake(i int, b *event.Batch, record int) bool {
	if !r.mayRead() || r.aligns(i) {
		return false
	}
	return record == len(b.Records) || b.Records[record].Offset < r.inputs[i].stop && r.hasRoomFor(i, b, record)
}

// limitOfRun ends a run of some records where mayTake might change its mind.
func (r *run) limitOfRun(i int, records []event.Record) pipeline.Limit {
	limit := pipeline.Limit{Records: len(records), Weight: r.memory.untilMeasure, TimeMs: watermark.End}
	switch stop := r.inputs[i].stop; {
	case r.memory.over:
		limit.Records = 1
	case records[len(records)-1].Offset >= stop:
		limit.Records = slices.IndexFunc(records, func(record event.Record) bool { return record.Offset >= stop })
	}
	if r.isWorthPausing(i) {
		limit.TimeMs = r.tracker.PauseMs(i, r.memory.near)
	}
	return limit
}

// Interrupted reports whether the rest of the plan's reads would be in vain.
func (s *Stage) Interrupted() bool {
	// Writes may block, so a round that has written much ends, and the next step looks at the clock.
	const roundBytes = 1 << 20
	r := s.run
	return r == nil || !r.mayRead() || r.pipeline.Firing() || r.open.bytes-r.open.bytesAtStep >= roundBytes
}
