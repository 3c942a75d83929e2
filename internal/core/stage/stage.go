// Package stage is the loop of one stage of one shard, as a pure machine: what
// to read, park, probe and commit, and when.
//
// Its caller goes round three calls. [Stage.Step] takes the time and the facts,
// and gives a plan. If the plan reads, each batch goes to [Stage.Take]. If it
// commits, [Stage.Checkpoint] ends the transaction and [Stage.Committed] follows.
// A stage does not survive an error: its caller restores a new one.
package stage

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

// Options describe a stage.
type Options struct {
	Spec  *spec.Spec
	Kind  status.StageKind
	Shard int
	// Write puts an output into the open transaction. It returns false when
	// that should end soon, because writes have been slow.
	Write func(pipeline.Output) (more bool)
	// The largest result, parcel and chunk of state that their topics take.
	MaxResultBytes, MaxParcelBytes, MaxChunkBytes int
	// StateLimitBytes is for this stage and Facts.OtherBytes together; 0 is no limit.
	StateLimitBytes int64
	// TransactionBytes is the RetryBytes of the stage that failed before this one, or 0.
	TransactionBytes int64
	// Ticket is that of a bounded run: see [Post].
	Ticket int64
}

// Time is a reading of both clocks.
type Time struct {
	// Elapsed counts from when the stage was made. It never steps, and times all waits.
	Elapsed time.Duration
	// WallMs only limits event times, and dates what the status shows.
	WallMs int64
}

// Facts is what the caller knows at a step.
type Facts struct {
	Inputs []InputFacts
	// Ends answers the last probe, by input. It is nil until the answer has come, and given once.
	Ends []End
	// Posts is nil unless it has been read again.
	Posts *Posts
	// OtherBytes is what the process holds against MAX_STATE besides this stage.
	OtherBytes int64
	// Unblocked is set when something has come that records were waiting for.
	Unblocked bool
	Stopping  bool
}

// Plan is what to do next, in the order of its fields. It is valid until the next step.
type Plan struct {
	// Parked inputs give up their bytes until they are resumed.
	Park, Resume []int
	// Probe asks the leaders, in the background, where the inputs end.
	Probe bool
	// Trim lets go of the committed parcels. With Concluded, the process may be about to exit.
	Trim, Concluded bool
	// Report shows the stage to the status and to its peers, and reads their posts.
	Report bool

	// At most one of these is set. Without any, wait for WakeAt or for new facts.
	Commit bool
	Reads  []Read
	Done   bool
	Err    error

	WakeAt time.Duration
}

// Refusal is a failure that only a person can mend. It names the cause and the way out.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refusef returns a Refusal.
func Refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Refused reports whether err is a Refusal.
func Refused(err error) bool {
	_, refused := errors.AsType[Refusal](err)
	return refused
}

// StartAfresh is the way out of any refusal.
const StartAfresh = "start afresh with `tidemark reset` or a new TIDEMARK_APP_ID"

var errFrozen = errors.New("the process stood still for longer than TIDEMARK_REPLICA_TIMEOUT, so another replica may have its work")

// Stage is one stage from a restore to the next error.
type Stage struct {
	options  Options
	spec     *spec.Spec
	pipeline *pipeline.Pipeline
	tracker  *watermark.Tracker
	log      *state.Writer
	restored *state.Checkpoint // nil after a fresh start
	// readsParcels is set where the inputs are routers, not partitions of the input.
	readsParcels bool

	now  Time
	plan Plan
	// failure ends the stage once what came before it is committed.
	failure error

	inputs  []*input
	turn    int
	posts   Posts
	memory  memory
	prober  prober
	open    transaction
	last    commit
	pace    pace
	bounded boundedRun

	reported, emitted, firedEarly, trimmed period
	firingEarly                            bool
	dropped                                int // results since the last step
}

// A period is work that comes round at an interval, or never if that is not positive.
type period struct{ interval, doneAt time.Duration }

// due reports whether it is time, and then counts the work as done.
func (p *period) due(now time.Duration) bool {
	if p.interval <= 0 || now < p.doneAt+p.interval {
		return false
	}
	p.doneAt = now
	return true
}

const (
	reportInterval = 250 * time.Millisecond
	trimInterval   = 5 * time.Second
)

// New returns a stage without state or inputs. Restore it if there is a
// checkpoint, and then add its inputs.
func New(o Options) (*Stage, error) {
	s := &Stage{
		options: o, spec: o.Spec, readsParcels: o.Spec.Routed() && o.Kind == status.Windows, pace: newPace(o.TransactionBytes),
		reported: period{interval: reportInterval}, emitted: period{interval: o.Spec.Watermark.Interval},
		firedEarly: period{interval: o.Spec.EarlyInterval},
		last:       commit{watermarkMs: watermark.None, outputMs: watermark.None},
	}
	build := pipeline.New
	if s.readsParcels {
		build = pipeline.NewWindows
		s.trimmed.interval = trimInterval
	} else if o.Kind == status.Router {
		build = pipeline.NewRouter
	}
	var err error
	s.pipeline, err = build(pipeline.Options{
		Spec: o.Spec, Shard: o.Shard, Write: s.write, Drop: s.drop,
		MaxResultBytes: o.MaxResultBytes, MaxParcelBytes: o.MaxParcelBytes,
	})
	if err != nil {
		return nil, Refusal(err.Error())
	}
	s.tracker = s.pipeline.Tracker()
	s.continueLog(nil)
	return s, nil
}

// Decoder returns the decoder of the goroutine that calls Take.
func (s *Stage) Decoder() pipeline.Decoder { return s.pipeline.Decoder() }

// Forker returns a source of decoders for other goroutines, or nil if records need no decoding.
func (s *Stage) Forker() func() pipeline.Decoder {
	if s.readsParcels {
		return nil
	}
	return s.pipeline.Fork
}

// Step takes the facts, fires what is due, and says what to do next.
func (s *Stage) Step(now Time, facts *Facts) *Plan {
	p := &s.plan
	*p = Plan{Park: p.Park[:0], Resume: p.Resume[:0], Reads: p.Reads[:0]}
	// A write may block for long, and then its commit tells whether the work is still ours.
	if s.last.count > 0 && now.Elapsed-s.now.Elapsed > s.spec.ReplicaTimeout && s.open.records == s.open.recordsAtStep {
		p.Err = errFrozen
		return p
	}
	s.now = now
	s.open.recordsAtStep = s.open.records
	s.dropped = 0
	s.learn(facts)
	p.Report = s.reported.due(now.Elapsed) || s.last.unreported
	p.Trim = s.trimmed.due(now.Elapsed)
	p.Concluded = s.last.unreported && s.last.concluded
	s.last.unreported = false

	switch {
	case s.last.count == 0:
		// The first commit fixes where START_AT began, and shows standbys the settings.
		p.Commit = true
	case facts.Stopping || s.failure != nil:
		if p.Commit = s.pending(); !p.Commit {
			p.Done, p.Err = s.failure == nil, s.failure
		}
	default:
		s.work()
	}
	return p
}

func (s *Stage) learn(facts *Facts) {
	s.learnPositions(facts.Inputs, facts.Unblocked)
	if facts.Posts != nil {
		s.posts = *facts.Posts
		s.followPeers()
	}
	if facts.Ends != nil {
		s.learnEnds(facts.Ends)
	}
	s.memory.otherBytes = facts.OtherBytes
	s.measure()
}

func (s *Stage) work() {
	s.checkProofs()
	s.planProbe()
	if s.emitted.due(s.now.Elapsed) {
		s.tracker.Emit()
	}
	s.approachEnd()
	if !s.fire() {
		s.plan.Commit = s.commitsNow(false)
		s.plan.WakeAt = s.now.Elapsed
		return
	}
	if s.bounded.concluding() {
		s.plan.Commit = true
		return
	}
	s.planReads()
	if s.plan.Commit = s.commitsNow(len(s.plan.Reads) > 0); s.plan.Commit {
		s.plan.Reads = s.plan.Reads[:0]
	}
	s.plan.WakeAt = s.nextWake()
}

// drop pauses a firing that writes little, so that the loop still comes round and is not taken for frozen.
func (s *Stage) drop() (more bool) {
	const droppedAStep = 20_000
	s.dropped++
	return s.dropped < droppedAStep
}

// fire returns false if a firing has paused. It goes on at the next step.
func (s *Stage) fire() (done bool) {
	if s.pipeline.Firing() {
		done = s.pipeline.Advance()
		s.measure()
		if !done {
			return false
		}
	}
	// Early results take memory, and can wait.
	s.firingEarly = (s.firedEarly.due(s.now.Elapsed) || s.firingEarly) && !s.memory.near
	if !s.firingEarly {
		return true
	}
	s.firingEarly = !s.pipeline.FireEarly()
	s.measure()
	return !s.firingEarly
}

func (s *Stage) nextWake() time.Duration {
	wake := s.reported.doneAt + s.reported.interval
	sooner := func(at time.Duration, due bool) {
		if due {
			wake = min(wake, at)
		}
	}
	sooner(s.commitTime())
	sooner(s.probeTime())
	sooner(s.emitted.doneAt+s.emitted.interval, s.emitted.interval > 0 && s.open.moved)
	sooner(s.firedEarly.doneAt+s.firedEarly.interval, s.firedEarly.interval > 0)
	return wake
}
