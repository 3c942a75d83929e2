package stage

import (
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// This file makes an owner of a follower: it fences, follows to the end of the
// log, and checks that the state, the topics and the group's offsets agree.

// takeover is how far a stage has come with that, on the present connection.
type takeover struct {
	// described is set if the topics were described for it, and not long before for a copy.
	described bool
	fenced    bool
}

// Offsets is what Kafka says of the inputs at a takeover.
type Offsets struct {
	// Committed has all the offsets of the application's group.
	Committed map[Partition]int64
	// Starts has where START_AT lies in each partition of Plan.Unread.
	Starts map[Partition]int64
}

// An Opening is an input that is to be fetched, from Offset up to Stop.
type Opening struct {
	state.Input
	Stop int64
}

// Held reports whether a rebuild holds the stage, so that no replica may commit.
func (s *Stage) Held() bool { return s.checkpoint != nil && s.now.WallMs < s.checkpoint.HeldUntilMs }

// stepTakeover returns the next action of a takeover, if one can be taken now.
func (s *Stage) stepTakeover() (_ Action, ok bool) {
	switch {
	case s.duty != Own || !s.searched:
		return Wait, false
	case s.Held() && s.takeover.fenced:
		// The hold came just before the fence. The rebuild fences again.
		s.disconnect()
		return s.stepRecovery()
	case s.Held():
		return Wait, false
	case !s.takeover.described:
		return DescribeTopics, true
	case !s.takeover.fenced:
		return Fence, true
	case s.position < s.ends.End:
		return Wait, false
	case !s.settled():
		s.LogFailed(fmt.Errorf("%w: it ends with chunks that no checkpoint names", state.ErrDamaged))
		return Wait, false
	}
	if err := s.checkState(); err != nil {
		s.Failed(err)
		return s.stepRecovery()
	}
	if s.checkpoint == nil {
		s.plan.Unread = s.assigned(s.topics)
	}
	return ListOffsets, true
}

// Fenced says that no earlier owner can commit any more.
func (s *Stage) Fenced() {
	s.takeover.fenced = true
	s.listed = false
}

func (s *Stage) checkState() error {
	if s.checkpoint == nil && s.options.HasCommitted {
		return StateLost(s.StateTopic())
	}
	if s.checkpoint == nil {
		return nil
	}
	if err := s.judge(s.checkpoint); err != nil {
		return err
	}
	return s.keepsPromise(s.checkpoint.InputPartitions, s.topics)
}

// promisedPartitions returns the partition count by which keys are spread over
// shards, or 0 if they are not spread that way.
func (s *Stage) promisedPartitions() int32 {
	if s.spec.Shards == 1 || s.spec.Routed() {
		return 0
	}
	return s.topics[s.spec.InputTopics[0]].Partitions
}

func (s *Stage) keepsPromise(partitions int32, topics Topics) error {
	for _, name := range s.spec.InputTopics {
		if err := KeepsPromise(name, partitions, topics[name].Partitions); err != nil {
			return err
		}
	}
	return nil
}

// KeepsPromise refuses an input whose partitions are no longer as many as KEYS_ARE_PARTITIONED relies on. 0 is unknown.
func KeepsPromise(topic string, was, now int32) error {
	if was == 0 || now == 0 || now == was {
		return nil
	}
	return Refusef("%s has %d partitions where it had %d, so keys have moved and the promise of TIDEMARK_KEYS_ARE_PARTITIONED is broken: "+
		"unset that and run `tidemark rebuild`, or %s", topic, now, was, StartAfresh)
}

func (s *Stage) readsParcels() bool { return s.spec.Routed() && s.options.Kind == status.Windows }

func (s *Stage) assigned(topics Topics) []Partition { return Assigned(s.spec, s.options.Place, topics) }

// Assigned lists the partitions that a stage reads.
func Assigned(job *spec.Spec, at status.Place, topics Topics) (assigned []Partition) {
	if job.Routed() && at.Kind == status.Windows {
		for router := range job.Shards {
			assigned = append(assigned, Partition{Topic: job.RepartitionTopic(), Partition: ParcelPartition(router, at.Shard, job.Shards)})
		}
		return assigned
	}
	for t, name := range job.InputTopics {
		for partition := range topics[name].Partitions {
			if job.ShardOfInput(t, partition) == at.Shard {
				assigned = append(assigned, Partition{Topic: name, Partition: partition})
			}
		}
	}
	return assigned
}

// ParcelPartition is where a router's parcels for a shard go.
func ParcelPartition(router, shard, shards int) int32 { return int32(router*shards + shard) }

// Start ends the takeover. The stage is then running, unless it has failed.
func (s *Stage) Start(offsets Offsets) {
	r, err := s.newRun(offsets)
	if err != nil {
		s.Failed(err)
		return
	}
	s.run = r
	s.view = View{}
	s.recovery.doubt = doubt{}
	if s.checkpoint != nil {
		s.warnings = slices.Concat(s.warnings, spec.Notes(s.checkpoint.Job, s.spec.Job()), s.keptNotes)
		s.keptNotes = nil
	}
	speaksForTheJob := s.options.Shard == 0 && !s.readsParcels() && !s.options.HasCommitted
	if note := s.spec.StartNote(s.checkpoint != nil); note != "" && speaksForTheJob {
		s.warnings = append(s.warnings, note)
	}
}

func (s *Stage) newRun(offsets Offsets) (*run, error) {
	saved := map[Partition]state.Input{}
	for _, in := range s.view.Passed {
		saved[Partition{Topic: in.Topic, Partition: in.Partition}] = in
		if topic := s.topics[in.Topic]; topic.ID == in.TopicID && in.Partition >= topic.Partitions {
			return nil, fmt.Errorf("a broker does not know of %s partition %d yet", in.Topic, in.Partition)
		}
	}
	assigned := s.assigned(s.topics)
	if err := s.checkGroupOffsets(assigned, offsets.Committed, saved); err != nil {
		return nil, err
	}
	r, err := newRun(s)
	if err != nil {
		return nil, err
	}
	for _, at := range assigned {
		in, known := saved[at]
		if !known {
			// A partition that was added since the last commit is read from its start.
			in = state.Input{Topic: at.Topic, Partition: at.Partition, Offset: offsets.Starts[at], Epoch: -1, StopOffset: -1}
		}
		if err := r.openInput(in); err != nil {
			return nil, err
		}
	}
	r.source.learnPosts()
	return r, nil
}

// checkGroupOffsets refuses to repeat work that the group's offsets show was
// committed, and to take over work that they show was another application's.
func (s *Stage) checkGroupOffsets(assigned []Partition, committed map[Partition]int64, saved map[Partition]state.Input) error {
	job, c := s.spec, s.checkpoint
	// A checkpoint of format 1 does not name its application.
	isUnnamed := c != nil && c.AppID == ""
	if isUnnamed && len(committed) == 0 && c.Job[spec.Prefix+"RESULTS_TOPIC"] != job.ResultsTopic {
		return Refusef("%s holds the state of a job that writes to %s, and two applications cannot share it: give %s a TIDEMARK_STATE_TOPIC of its own",
			s.StateTopic(), c.Job[spec.Prefix+"RESULTS_TOPIC"], job.AppID)
	}
	for _, at := range assigned {
		offset, isCommitted := committed[at]
		in, known := saved[at]
		switch {
		case !isCommitted:
		case c == nil:
			return Refusef("the state is missing from %s, yet group %s has committed offsets for %s, so going on would lose or repeat results: "+
				"correct TIDEMARK_STATE_TOPIC if it was changed, or %s", s.StateTopic(), job.AppID, at.Topic, StartAfresh)
		case known && in.TopicID == s.topics[at.Topic].ID && offset > in.Offset:
			return Refusef("group %s has committed offset %d of %s partition %d, but the state in %s is at %d. If the offset was moved by hand, move it back; "+
				"otherwise the latest state is missing: %s", job.AppID, offset, at.Topic, at.Partition, s.StateTopic(), in.Offset, StartAfresh)
		}
	}
	return nil
}

// demote makes a follower of a stage that has committed all that it holds. It keeps its state, and reads on after its own last commit.
func (s *Stage) demote() {
	r := s.run
	s.run = nil
	s.recovery.transactionBytes = r.pace.bytes
	s.disconnect()
	s.query = r.pipeline.Query
	s.reader = r.log.Reader(s.query.Sections()...)
	s.checkpoint = &r.log.Checkpoint
	s.checkpointOffset = r.last.stateOffset - 1
	s.position = r.last.stateOffset
	s.beganFenced = false
	s.copy = copyStatus{hasCaughtUp: true, levelAt: s.now.Elapsed}
	if err := s.show(); err != nil {
		s.LogFailed(err)
	}
}
