package stage

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
)

// Accept refuses a checkpoint that today's settings cannot continue.
func Accept(c *state.Checkpoint, s *spec.Spec) error {
	if c.AppID != "" && c.AppID != s.AppID {
		return Refusef("%s holds the state of the application %s, and two cannot share it: give %s a TIDEMARK_STATE_TOPIC of its own",
			s.StateTopic, c.AppID, s.AppID)
	}
	if err := refuseChanges(s.Changes(c.Meaning)); err != nil {
		return err
	}
	if c.FinishedAtMs != 0 && s.StopAt == spec.Never {
		return errFinished
	}
	return nil
}

// AcceptSharding refuses only a change to the settings that decide which topics there are.
func AcceptSharding(c *state.Checkpoint, s *spec.Spec) error {
	return refuseChanges(slices.DeleteFunc(s.Changes(c.Meaning), func(change spec.Change) bool {
		return change.Name != spec.Prefix+"SHARDS" && change.Name != spec.Prefix+"KEYS_ARE_PARTITIONED"
	}))
}

func refuseChanges(changes []spec.Change) error {
	if len(changes) == 0 {
		return nil
	}
	return Refusef("the stored state would mean something else with these settings: %s. Change them back, or %s", Describe(changes, "was"), StartAfresh)
}

// Describe spells changes as "NAME is now but was before".
func Describe(changes []spec.Change, was string) string {
	sentences := make([]string, len(changes))
	for i, c := range changes {
		sentences[i] = fmt.Sprintf("%s is %s but %s %s", c.Name, cmp.Or(c.Now, "unset"), was, cmp.Or(c.Was, "unset"))
	}
	return strings.Join(sentences, "; ")
}

// Restore fills a new stage from a checkpoint and the records of its log, from
// the checkpoint's FirstOffset on. It returns the inputs, for AddInput.
func (s *Stage) Restore(c *state.Checkpoint, records iter.Seq[state.Record]) ([]state.Input, error) {
	if err := Accept(c, s.spec); err != nil {
		return nil, err
	}
	c.SetColumns(s.spec.Columns)
	reader := state.NewReader(c)
	saved, err := s.pipeline.Restore(reader, records)
	if err != nil {
		return nil, err
	}
	s.restored = c
	s.last.watermarkMs = c.WatermarkMs
	s.continueLog(reader)
	s.measure()
	return saved, nil
}

func (s *Stage) continueLog(reader *state.Reader) {
	s.log = state.NewWriter(reader, min(state.ChunkBytes, s.options.MaxChunkBytes), func(key, value []byte) {
		s.write(pipeline.Output{Stream: pipeline.State, Message: output.Message{Key: key, Value: value}})
	})
	next := &s.log.Checkpoint
	next.AppID = s.spec.AppID
	next.Meaning = s.spec.Meaning()
	next.Job = s.spec.Job()
	next.SetColumns(s.spec.Columns)
}

// Begin readies the stage for its first step. stateEnd is where its partition of
// the state topic ends, and inputPartitions the count that KEYS_ARE_PARTITIONED relies on, or 0.
func (s *Stage) Begin(stateEnd int64, inputPartitions int32) {
	s.last.stateOffset = stateEnd
	s.log.Checkpoint.InputPartitions = inputPartitions
	s.followPeers()
}

// Partition names a partition.
type Partition struct {
	Topic     string
	Partition int32
}

// Assigned lists the partitions that the stage reads, given how many each input topic has.
func (s *Stage) Assigned(partitions func(topic string) int32) (assigned []Partition) {
	shard, shards := s.options.Shard, s.spec.Shards
	if s.readsParcels {
		for router := range shards {
			assigned = append(assigned, Partition{s.spec.RepartitionTopic(), ParcelPartition(router, shard, shards)})
		}
		return assigned
	}
	for t, name := range s.spec.InputTopics {
		if !s.routes() {
			t = 0 // equal partition numbers hold the same keys
		}
		for partition := range partitions(name) {
			if (int(partition)+t)%shards == shard {
				assigned = append(assigned, Partition{name, partition})
			}
		}
	}
	return assigned
}

// ParcelPartition is where a router's parcels for a shard go.
func ParcelPartition(router, shard, shards int) int32 { return int32(router*shards + shard) }
