// Package stage is the whole life of one stage of one shard, as a pure machine.
//
//	following ──▶ taking over ──▶ running
//	    ▲                            │
//	    └────────────────────────────┘ after an error, or when the shard goes to another replica
//
// A stage follows its state log. If that is all it does, it is a copy. To take
// over, it fences and follows to the end, so a restore is no path of its own.
//
// Its caller goes round one loop: [Stage.Step] takes the time and the facts and
// gives a plan, the caller carries out the plan's action, and tells the stage what
// came of it. Any action may end in [Stage.Failed].
package stage

import (
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// Options describe a stage.
type Options struct {
	Spec *spec.Spec
	status.Place

	// Write puts an output into the open transaction, and may block. Step never calls it.
	Write func(pipeline.Output)
	// Show, if set, hears of each result that is written.
	Show func(*output.Result)

	// StateLimitBytes is for this stage and Facts.OtherBytes together; 0 is no limit.
	StateLimitBytes int64
	Bounds          Bounds
	// HasCommitted is set if this process has seen an earlier commit of the stage.
	HasCommitted bool
}

// Stage is one stage, from when a replica is given a duty for its shard until it has none.
type Stage struct {
	options Options
	spec    *spec.Spec
	// aggregates is a hash of those that the settings have.
	aggregates uint32

	now  Time
	duty Duty
	plan Plan

	// topics is nil until they have been described on the present connection.
	topics Topics
	follower
	takeover takeover
	recovery recovery
	copy     copyStatus
	// run is nil unless the stage is running.
	run *run

	reported period
	// committed is what has been counted and committed, and that the caller has not taken yet.
	committed status.Counts
	warnings  []string
}

// New returns a stage that has read nothing yet.
func New(o Options) *Stage {
	return &Stage{
		options: o, spec: o.Spec, aggregates: hashAggregates(o.Spec.Columns),
		reported: period{interval: reportInterval}, follower: follower{checkpointOffset: -1},
	}
}

// Step takes the facts, fires what is due, and says what to do next. The outbox must be drained after it.
func (s *Stage) Step(now Time, facts *Facts) *Plan {
	p := &s.plan
	*p = Plan{Park: p.Park[:0], Resume: p.Resume[:0], Reads: p.Reads[:0]}
	s.now = now
	if facts.Duty == Own && s.duty != Own {
		// Whatever kept a copy waiting is no reason to leave a shard without an owner.
		s.recovery.rest = 0
		s.plan.Report = true
		s.recovery.restUntil = 0
		s.bytesCopied = s.bytesRead
	}
	s.duty = facts.Duty
	p.Report = s.reported.due(now.Elapsed) || p.Report
	p.WakeAt = s.reported.doneAt + s.reported.interval
	if s.run != nil {
		s.stepRun(facts)
	}
	if s.run == nil {
		p.Action = s.stepFollowing(facts)
	}
	return p
}

func (s *Stage) stepRun(facts *Facts) {
	stopped, err := s.run.step(facts)
	switch {
	case err != nil:
		s.Failed(err)
	case stopped && s.run.keeping.committed:
		s.restoreWithoutKept()
	case stopped:
		s.demote()
	}
}

// stepFollowing returns the action of a stage that is not running.
func (s *Stage) stepFollowing(facts *Facts) Action {
	if s.duty != Own && s.takeover.fenced {
		s.disconnect()
	}
	if action, ok := s.stepRecovery(); ok {
		return action
	}
	s.weighCopy(facts)
	switch {
	case s.duty == Stop:
		return Done
	case s.now.Elapsed < s.recovery.restUntil:
		s.plan.WakeAt = min(s.plan.WakeAt, s.recovery.restUntil)
		return Wait
	case s.topics == nil:
		return DescribeTopics
	case !s.listed:
		return ListLog
	}
	if !s.seeking {
		s.learnLog(facts.Log)
	}
	if s.seeking {
		s.seeking = false
		s.plan.Offset = s.position
		return SeekLog
	}
	if action, ok := s.stepTakeover(); ok {
		return action
	}
	if facts.Log.Waiting && s.listed {
		return ReadLog
	}
	if !s.listed || s.recovery.pending() {
		// The log has been given up in this step, and the next says what follows.
		s.plan.WakeAt = s.now.Elapsed
	}
	return Wait
}

// StateTopic returns the topic of the stage's state log, whose partition is the shard's number.
func (s *Stage) StateTopic() string {
	if s.options.Kind == status.Router {
		return s.spec.RouterStateTopic()
	}
	return s.spec.StateTopic
}

// Running reports whether the stage has taken over, and has not failed or stopped since.
func (s *Stage) Running() bool { return s.run != nil }

// Owning reports whether the stage may still commit.
func (s *Stage) Owning() bool { return s.takeover.fenced }

// TakeCounts returns what became of the events that were committed since the last call.
func (s *Stage) TakeCounts() status.Counts {
	counts := s.committed
	s.committed = status.Counts{}
	return counts
}

// Warnings returns the warnings that are new since the last call.
func (s *Stage) Warnings() []string {
	warnings := s.warnings
	s.warnings = nil
	if s.run != nil {
		warnings = append(warnings, s.run.pipeline.Warnings()...)
	}
	return warnings
}

const reportInterval = 250 * time.Millisecond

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
