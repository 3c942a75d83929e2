package shard

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

func (r *run) assigned(topics map[string]kafka.TopicInfo) []stage.Partition {
	return r.stage.Assigned(func(topic string) int32 { return topics[topic].Partitions })
}

// openInputs starts reading where a checkpoint left off, or where START_AT says if it is nil.
func (r *run) openInputs(ctx context.Context, checkpoint *state.Checkpoint, saved []state.Input) (err error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	assigned := r.assigned(r.topics)
	before := map[stage.Partition]state.Input{}
	for _, in := range saved {
		before[stage.Partition{Topic: in.Topic, Partition: in.Partition}] = in
		if topic := r.topics[in.Topic]; topic.ID == in.TopicID && in.Partition >= topic.Partitions {
			return fmt.Errorf("a broker does not know of %s partition %d yet", in.Topic, in.Partition)
		}
	}
	if err := r.checkGroupOffsets(ctx, assigned, checkpoint, before); err != nil {
		return err
	}
	starts := map[stage.Partition]int64{}
	if checkpoint == nil {
		if starts, err = r.startOffsets(ctx, assigned); err != nil {
			return err
		}
	}
	if note := r.job.StartNote(checkpoint != nil); note != "" && r.shard == 0 && !r.readsParcels() && r.transactionBytes == 0 {
		r.job.Warn(note)
	}

	for _, at := range assigned {
		in, known := before[at]
		stop := int64(stage.NoStop)
		if r.job.StopAt != spec.Never && !r.readsParcels() {
			stop = r.job.Ends[at.Topic][at.Partition]
		}
		switch {
		case !known:
			// A partition that was added since is read from its start.
			in = state.Input{Topic: at.Topic, Partition: at.Partition, Offset: starts[at], Epoch: -1}
		case in.TopicID != r.topics[at.Topic].ID && in.TopicID != [16]byte{}:
			if err := r.lose(fmt.Sprintf("the topic %s was deleted and created again, so what it held beyond the saved offsets is lost", at.Topic)); err != nil {
				return err
			}
			in.Offset, in.Epoch = 0, -1
		case in.StopOffset >= 0 && r.job.StopAt == spec.End && !r.job.Finished:
			// This process has joined a run that has begun, and so takes its ends.
			stop = in.StopOffset
		}
		if err := r.addInput(in, stop); err != nil {
			return stage.Refusef("%s: %v: %s", r.stateTopic, err, stage.StartAfresh)
		}
	}
	return nil
}

func (r *run) addInput(in state.Input, stop int64) error {
	source := r.source(in.Topic, in.Partition)
	p := r.consumer.Add(source, consumer.Position{Offset: in.Offset, Epoch: in.Epoch})
	p.StopAt(stop)
	r.partitions = append(r.partitions, p)
	in.TopicID = source.TopicID
	return r.stage.AddInput(in, stop)
}

// checkGroupOffsets refuses to repeat work that the group's offsets show was
// committed, and to take over work that they show was another application's.
func (r *run) checkGroupOffsets(ctx context.Context, assigned []stage.Partition, checkpoint *state.Checkpoint, saved map[stage.Partition]state.Input) error {
	job := r.job
	offsets, err := kafka.GroupOffsets(ctx, r.client, job.AppID)
	if err != nil {
		return err
	}
	// A checkpoint of format 1 does not name its application.
	if checkpoint != nil && checkpoint.AppID == "" && len(offsets) == 0 && checkpoint.Job[spec.Prefix+"RESULTS_TOPIC"] != job.ResultsTopic {
		return stage.Refusef("%s holds the state of a job that writes to %s, and two applications cannot share it: give %s a TIDEMARK_STATE_TOPIC of its own",
			r.stateTopic, checkpoint.Job[spec.Prefix+"RESULTS_TOPIC"], job.AppID)
	}
	for _, at := range assigned {
		committed, ok := offsets.Lookup(at.Topic, at.Partition)
		in, known := saved[at]
		switch {
		case !ok || committed.At < 0:
		case checkpoint == nil:
			return stage.Refusef("the state is missing from %s, yet group %s has committed offsets for %s, so going on would lose or repeat results: "+
				"correct TIDEMARK_STATE_TOPIC if it was changed, or %s", r.stateTopic, job.AppID, at.Topic, stage.StartAfresh)
		case known && in.TopicID == r.topics[at.Topic].ID && committed.At > in.Offset:
			return stage.Refusef("group %s has committed offset %d of %s partition %d, but the state in %s is at %d. If the offset was moved by hand, move it back; "+
				"otherwise the latest state is missing: %s", job.AppID, committed.At, at.Topic, at.Partition, r.stateTopic, in.Offset, stage.StartAfresh)
		}
	}
	return nil
}

func (r *run) startOffsets(ctx context.Context, assigned []stage.Partition) (map[stage.Partition]int64, error) {
	marks := []kafka.Mark{kafka.LogStart}
	switch at := r.job.StartAt; {
	case r.readsParcels():
		// START_AT is the routers' matter.
	case at.Latest:
		marks = []kafka.Mark{kafka.LogEnd}
	case !at.Time.IsZero():
		// The end, listed first, stands where no record is that new.
		marks = []kafka.Mark{kafka.LogEnd, kafka.Mark(max(at.Time.UnixMilli(), 0))}
	}
	partitions := map[string][]int32{}
	starts := map[stage.Partition]int64{}
	for _, at := range assigned {
		partitions[at.Topic] = append(partitions[at.Topic], at.Partition)
	}
	for topic, numbers := range partitions {
		for _, mark := range marks {
			offsets, err := kafka.Offsets(ctx, r.client, mark, topic, numbers...)
			if err != nil {
				return nil, err
			}
			for partition, offset := range offsets {
				if offset >= 0 {
					starts[stage.Partition{Topic: topic, Partition: partition}] = offset
				}
			}
		}
	}
	return starts, nil
}

// lose stops at lost input, unless the user has accepted that.
func (r *run) lose(what string) error {
	if !r.job.AcceptLostInput {
		return stage.Refusef("%s. To go on without it, set TIDEMARK_ACCEPT_LOST_INPUT=true; or %s", what, stage.StartAfresh)
	}
	r.job.Warn(what + "; going on, as TIDEMARK_ACCEPT_LOST_INPUT is set")
	return nil
}

// inputFailed deals with a partition that cannot be read on from its position.
func (r *run) inputFailed(i int, err error) error {
	if lost, ok := errors.AsType[*consumer.LostError](err); ok {
		if err := r.lose(lost.Error()); err != nil {
			r.stage.Fail(err)
			return nil
		}
		r.partitions[i].Seek(consumer.Position{Offset: lost.Resume, Epoch: -1})
		r.stage.Lost(i)
		return nil
	}
	if damaged, ok := errors.AsType[*consumer.DamagedError](err); ok {
		r.stage.Fail(stage.Refusef("%v. To pass it, delete the records up to there and set TIDEMARK_ACCEPT_LOST_INPUT=true", damaged))
		return nil
	}
	return fmt.Errorf("reading %s: %w", r.partitions[i].Topic, err)
}

// followTopics takes up new partitions, and starts over if a topic was replaced.
func (r *run) followTopics() error {
	seen := r.job.topics.Load()
	if seen == nil || seen == r.topicsSeen || seen.askedAt.Before(r.startedAt) {
		return nil
	}
	r.topicsSeen = seen
	for name, now := range seen.topics {
		if before := r.topics[name]; now.ID != before.ID || name == r.job.ResultsTopic && now.Partitions > before.Partitions {
			return fmt.Errorf("the topic %s has changed", name)
		}
	}
	if err := r.keepsPromise(r.promisedPartitions(), seen.topics); err != nil {
		r.stage.Fail(err)
		return nil
	}
	assigned := r.assigned(seen.topics)
	if r.job.StopAt != spec.Never || len(assigned) <= len(r.partitions) {
		return nil
	}
	reading := make(map[stage.Partition]bool, len(r.partitions))
	for _, p := range r.partitions {
		reading[stage.Partition{Topic: p.Topic, Partition: p.Partition}] = true
	}
	for _, at := range assigned {
		if reading[at] {
			continue
		}
		r.log.Info("reading a new partition", "topic", at.Topic, "partition", at.Partition)
		if err := r.addInput(state.Input{Topic: at.Topic, Partition: at.Partition, Epoch: -1}, stage.NoStop); err != nil {
			return err
		}
	}
	return nil
}
