package stage

import (
	"errors"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// There is one way to recover. On any error or doubt, a running stage drops its
// memory and its connection, and goes back to following. If the shard is still
// its own it then fences and restores, exactly as another replica would. Commits
// are atomic and hold all of the state, so the outputs are those of a stage that never stopped.

const firstRest, longestRest = 50 * time.Millisecond, 2 * time.Second

// recovery is what a stage keeps from one attempt to the next.
type recovery struct {
	// disconnecting is set until the caller has been told to, and cause is why, if that was an error.
	disconnecting bool
	cause         error
	// refusal ends the stage once the group has confirmed that the shard is this replica's.
	refusal   error
	confirmed bool

	rest, restUntil time.Duration
	// transactionBytes is where the next run's pace begins, or 0.
	transactionBytes int64
	doubt            doubt
}

// doubt is a commit whose reply was lost. It counts if its checkpoint turns up in the log.
type doubt struct {
	exists           bool
	checkpointOffset int64
	counts           status.Counts
}

func (r *recovery) pending() bool { return r.disconnecting || r.refusal != nil }

// Failed says that the last action failed. The stage goes on by itself, unless the error is a Refusal.
func (s *Stage) Failed(err error) {
	if r := s.run; r != nil {
		s.run = nil
		s.recovery.transactionBytes = r.retryBytes()
		if r.last.count > 1 {
			s.recovery.rest = 0
		}
		s.startOver()
		// Reads go on being answered from it while Kafka is away.
		s.view = r.view()
	}
	s.disconnect()
	s.recovery.cause = err
	s.recovery.refusal = nil
	if _, replaced := errors.AsType[Replaced](err); replaced || Refused(err) {
		s.recovery.refusal = err
		s.recovery.confirmed = replaced
		return
	}
	s.rest()
}

// CommitFailed is Failed for a commit. With the offset of its checkpoint, which is -1 if unknown, it may have succeeded all the same.
func (s *Stage) CommitFailed(checkpointOffset int64, err error) {
	s.recovery.doubt = doubt{checkpointOffset >= 0, checkpointOffset, s.run.open.counts}
	s.Failed(err)
}

func (s *Stage) resolveDoubt() {
	if d := s.recovery.doubt; d.exists && d.checkpointOffset == s.checkpointOffset {
		s.committed.Add(d.counts)
		s.recovery.doubt = doubt{}
	}
}

// Confirmed says that the shard is this replica's.
func (s *Stage) Confirmed() { s.recovery.confirmed = true }

// turnDown gives up a state that the stage cannot take up. An owner must refuse, but a copy waits for another state.
func (s *Stage) turnDown(why error) {
	_, replaced := errors.AsType[Replaced](why)
	mustRefuse := replaced || s.duty == Own && !s.Held()
	s.startOver()
	if mustRefuse {
		s.Failed(why)
		return
	}
	const lookAgainAfter = time.Second
	s.dropCopy(why.Error(), lookAgainAfter)
}

func (s *Stage) disconnect() {
	s.recovery.disconnecting = true
	s.topics = nil
	s.takeover = takeover{}
	s.listed = false
	s.seeking = true
	s.beganFenced = false
}

func (s *Stage) rest() {
	r := &s.recovery
	r.rest = min(max(2*r.rest, firstRest), longestRest)
	r.restUntil = s.now.Elapsed + r.rest
}

// stepRecovery returns what an error calls for, if anything.
func (s *Stage) stepRecovery() (_ Action, ok bool) {
	r := &s.recovery
	switch {
	case r.disconnecting:
		s.plan.Err = r.cause
		r.disconnecting = false
		r.cause = nil
		return Disconnect, true
	case r.refusal == nil:
		return Wait, false
	case r.confirmed:
		s.plan.Err = r.refusal
		return Done, true
	case s.duty == Own:
		// To a replica that has lost the shard, the commits of its successor look like damage.
		return Confirm, true
	}
	r.refusal = nil
	s.rest()
	return Wait, false
}
