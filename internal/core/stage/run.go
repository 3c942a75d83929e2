package stage

import (
	"errors"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

// A run is a stage from a takeover to the next error or stop: what to read, park, probe and commit, and when.
type run struct {
	stage *Stage
	// spec is the stage's job, with the aggregates that are kept up unseen.
	spec     *spec.Spec
	pipeline *pipeline.Pipeline
	tracker  *watermark.Tracker
	log      *state.Writer
	source   source
	target   target

	now  Time
	plan *Plan
	// failure ends the run once what came before it is committed.
	failure error

	inputs []*input
	// opened has the inputs that the caller has not been told of yet.
	opened []Opening
	// turn is the input that is read first in the next round.
	turn   int
	posts  Posts
	passed []state.Input

	memory  memory
	prober  prober
	open    transaction
	last    commit
	pace    pace
	bounded boundedRun
	keeping keeping

	emitted, firedEarly period
	// firingEarly is set until a round of early results has ended. After each part of them, inputHasTurn is set until the input has been read.
	firingEarly, inputHasTurn bool
}

// recordFraming is room for what a batch adds to a value without a key or headers.
const recordFraming = 256

var errFrozen = errors.New("the process stood still for longer than TIDEMARK_REPLICA_TIMEOUT, so another replica may have its work")

// newRun returns a run without inputs, which goes on from the commit that the stage has followed its log to.
func newRun(s *Stage) (*run, error) {
	r := &run{
		stage: s, spec: s.spec, now: s.now, plan: &s.plan, pace: newPace(s.recovery.transactionBytes),
		emitted:    period{interval: s.spec.Watermark.Interval, doneAt: s.now.Elapsed},
		firedEarly: period{interval: s.spec.EarlyInterval, doneAt: s.now.Elapsed},
		last:       commit{watermarkMs: watermark.None, outputMs: watermark.None, stateOffset: s.ends.End},
	}
	if s.query != nil {
		r.spec = s.query.Spec()
	}
	build := r.takeRoles()
	var err error
	r.pipeline, err = build(pipeline.Options{
		Spec: r.spec, Shard: s.options.Shard, Query: s.query, Spill: r.write, Show: s.options.Show,
		MaxResultBytes: s.topics[s.spec.ResultsTopic].MaxBytes, MaxParcelBytes: s.topics[s.spec.RepartitionTopic()].MaxBytes - recordFraming,
	})
	if err != nil {
		return nil, Refusal(err.Error())
	}
	r.tracker = r.pipeline.Tracker()
	if s.reader != nil {
		if _, err := r.pipeline.Resume(s.reader); err != nil {
			return nil, ExplainState(err, s.StateTopic(), s.options.Shard)
		}
		r.last.watermarkMs = s.checkpoint.WatermarkMs
	}
	r.continueLog()
	r.measure()
	return r, nil
}

// takeRoles gives the run its source and its target, and returns what builds a pipeline for the two.
func (r *run) takeRoles() func(pipeline.Options) (*pipeline.Pipeline, error) {
	switch {
	case r.stage.readsParcels():
		r.source = newParcelSource(r)
		r.target = windowsTarget{r}
		return pipeline.NewWindows
	case r.stage.options.Kind == status.Router:
		r.source = inputSource{r}
		r.target = routerTarget{r}
		return pipeline.NewRouter
	default:
		r.source = inputSource{r}
		r.target = windowsTarget{r}
		return pipeline.New
	}
}

func (r *run) continueLog() {
	s := r.stage
	chunkBytes := min(state.ChunkBytes, s.topics[s.StateTopic()].MaxBytes/2)
	r.log = state.NewWriter(s.reader, chunkBytes, func(key, value []byte) {
		r.write(pipeline.Output{Stream: pipeline.State, Message: output.Message{Key: key, Value: value}})
	})
	next := &r.log.Checkpoint
	next.AppID = s.spec.AppID
	next.Meaning = s.spec.Meaning()
	next.Job = s.spec.Job()
	next.KeptSeries = r.spec.KeptSeries()
	next.InputPartitions = s.promisedPartitions()
	next.Writer = state.RespectsHolds
	next.HeldUntilMs = 0
	next.SetColumns(r.spec.Columns)
	r.markKept()
}

// step completes the plan. stopped is set once the run has ended without an error, and all is committed.
func (r *run) step(facts *Facts) (stopped bool, err error) {
	if facts.Frozen {
		return false, errFrozen
	}
	r.now = r.stage.now
	r.open.bytesAtStep = r.open.bytes
	r.learn(facts)
	r.reviewKept()
	r.reviewLimit()
	p := r.plan
	p.Open = r.opened
	r.opened = nil
	p.Report = p.Report || r.last.unreported
	p.Concluded = r.last.unreported && r.last.concluded
	p.Trim = r.source.trims(p.Concluded)
	r.last.unreported = false

	ending := r.stage.duty != Own || r.failure != nil
	switch {
	case r.last.count == 0:
		// The first commit fixes where START_AT began, and shows standbys the settings.
		p.Action = Commit
	case ending && r.pending(), r.keeping.givingUp && !r.keeping.committed:
		p.Action = Commit
	case ending, r.keeping.committed:
		return true, r.failure
	default:
		p.Action = r.work()
	}
	return false, nil
}

func (r *run) learn(facts *Facts) {
	r.learnPositions(facts.Inputs, facts.Unblocked)
	if facts.Posts != nil {
		r.posts = *facts.Posts
		r.source.learnPosts()
	}
	if facts.Ends != nil {
		r.learnEnds(facts.Ends)
	}
	if facts.Topics != nil {
		r.learnTopics(facts.Topics)
	}
	r.memory.otherBytes = facts.OtherBytes
	r.measure()
}

func (r *run) work() Action {
	r.checkProofs()
	r.planProbe()
	if r.emitted.due(r.now.Elapsed) {
		r.tracker.Emit()
	}
	if r.spec.StopAt != spec.Never {
		r.source.approachEnd()
	}
	if r.full() {
		return Commit
	}
	if !r.fire() {
		r.plan.WakeAt = r.now.Elapsed
		return r.commitOr(Wait)
	}
	if r.bounded.concluding() {
		return Commit
	}
	r.planReads()
	if len(r.plan.Reads) > 0 {
		action := r.commitOr(ReadInputs)
		r.inputHasTurn = r.inputHasTurn && action != ReadInputs
		return action
	}
	r.inputHasTurn = false
	r.plan.WakeAt = r.nextWake()
	return r.commitOr(Wait)
}

func (r *run) commitOr(otherwise Action) Action {
	if r.commitsNow(otherwise == ReadInputs) {
		return Commit
	}
	return otherwise
}

// fire returns false if a firing has paused. It goes on at the next step.
func (r *run) fire() (done bool) {
	if r.pipeline.Firing() {
		r.open.fired = true
		done = r.pipeline.Advance()
		r.measure()
		if !done {
			return false
		}
	}
	r.fireEarly()
	// What has fired counts towards the next commit once it is drained.
	return r.pipeline.Outbox.Empty()
}

// fireEarly takes turns with the input, since a round over a large state would hold up every other result.
func (r *run) fireEarly() {
	// Early results take memory, and can wait.
	r.firingEarly = (r.firedEarly.due(r.now.Elapsed) || r.firingEarly) && !r.memory.near
	if r.firingEarly && !r.inputHasTurn {
		r.firingEarly = !r.pipeline.Query.FireEarly()
		r.inputHasTurn = r.firingEarly
		r.measure()
	}
}

func (r *run) nextWake() time.Duration {
	if r.firingEarly {
		return r.now.Elapsed
	}
	wake := min(r.plan.WakeAt, r.commitTime())
	if at, due := r.probeTime(); due {
		wake = min(wake, at)
	}
	if r.emitted.interval > 0 && r.open.moved {
		wake = min(wake, r.emitted.doneAt+r.emitted.interval)
	}
	if r.firedEarly.interval > 0 {
		wake = min(wake, r.firedEarly.doneAt+r.firedEarly.interval)
	}
	return wake
}

func (r *run) view() View {
	r.passed = r.passed[:0]
	for _, in := range r.inputs {
		passed := in.Input
		passed.Offset = r.target.passed(in)
		r.passed = append(r.passed, passed)
	}
	return View{Query: r.pipeline.Query, WatermarkMs: r.last.watermarkMs, Passed: r.passed}
}

// Decoder returns the decoder of the goroutine that calls Take, for a stage that is running.
func (s *Stage) Decoder() pipeline.Decoder { return s.run.pipeline.Decoder() }

// Forker returns a source of decoders for other goroutines, or nil if records need no decoding.
func (s *Stage) Forker() func() pipeline.Decoder { return s.run.source.forker() }
