package replica

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/core/assign"
)

// Protocol is that of a group whose members are all of a release that keeps copies.
const Protocol = "tidemark-warm"

// A balancer has the group hand out shards and copies by package assign. Its data
// travels in the consumer protocol's own messages, so Kafka's tools can show the group.
type balancer struct{ *group }

func (balancer) ProtocolName() string { return Protocol }
func (balancer) IsCooperative() bool  { return true }

func (b balancer) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	member := b.describe()
	member.Generation = generation
	member.Owned = shardNumbers(owned[b.cfg.StateTopic])
	metadata := kmsg.NewConsumerMemberMetadata()
	metadata.Topics = topics
	metadata.UserData, _ = json.Marshal(member) // integers cannot fail
	return metadata.AppendTo(nil)
}

func (b balancer) MemberBalancer(joined []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	// The same members must come in the same order whoever leads, or duties would move for nothing.
	joined = slices.SortedFunc(slices.Values(joined), func(x, y kmsg.JoinGroupResponseMember) int { return cmp.Compare(x.MemberID, y.MemberID) })
	members := make([]assign.Member, len(joined))
	for i := range joined {
		var metadata kmsg.ConsumerMemberMetadata
		err := metadata.ReadFrom(joined[i].ProtocolMetadata)
		if err == nil {
			err = json.Unmarshal(metadata.UserData, &members[i])
		}
		if err != nil {
			return nil, nil, fmt.Errorf("reading what the member %s says of itself: %w", joined[i].MemberID, err)
		}
	}
	var plan assignments
	for i, duties := range assign.Assign(members) {
		own := kmsg.ConsumerMemberAssignmentTopic{Topic: b.cfg.StateTopic}
		for _, shard := range duties.Own {
			own.Partitions = append(own.Partitions, int32(shard))
		}
		assignment := kmsg.NewConsumerMemberAssignment()
		if len(own.Partitions) > 0 {
			assignment.Topics = append(assignment.Topics, own)
		}
		assignment.UserData, _ = json.Marshal(duties) // integers cannot fail
		plan = append(plan, kmsg.SyncGroupRequestGroupAssignment{MemberID: joined[i].MemberID, MemberAssignment: assignment.AppendTo(nil)})
	}
	return plan, map[string]struct{}{b.cfg.StateTopic: {}}, nil
}

// assignments are made before the client asks for them, since they do not depend on the topic's partitions.
type assignments []kmsg.SyncGroupRequestGroupAssignment

func (a assignments) Balance(map[string]int32) kgo.IntoSyncAssignment            { return a }
func (a assignments) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return a }

func (b balancer) ParseSyncAssignment(data []byte) (map[string][]int32, error) {
	var assignment kmsg.ConsumerMemberAssignment
	var duties assign.Duties
	err := assignment.ReadFrom(data)
	if err == nil {
		err = json.Unmarshal(assignment.UserData, &duties)
	}
	if err != nil {
		return nil, fmt.Errorf("reading this replica's duties: %w", err)
	}
	b.setDuties(duties)
	return kgo.ParseConsumerSyncAssignment(data)
}

// A stickyBalancer is what the group falls back on while a member is of a release that keeps no copies.
type stickyBalancer struct {
	kgo.GroupBalancer
	*group
}

func (b stickyBalancer) ParseSyncAssignment(data []byte) (map[string][]int32, error) {
	owned, err := b.GroupBalancer.ParseSyncAssignment(data)
	// A state topic made by hand may have partitions to spare.
	own := slices.DeleteFunc(shardNumbers(owned[b.cfg.StateTopic]), func(shard int) bool { return shard >= b.cfg.Shards })
	b.setDuties(assign.Beside(b.describe(), own))
	return owned, err
}

func shardNumbers(partitions []int32) []int {
	shards := make([]int, len(partitions))
	for i, partition := range partitions {
		shards[i] = int(partition)
	}
	slices.Sort(shards)
	return shards
}
