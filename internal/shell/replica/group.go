package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/core/assign"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

const (
	// A standby hears of a rebalance at its next heartbeat.
	heartbeatInterval = 500 * time.Millisecond
	// A stop may spend commitGrace on a last commit and leaveGrace on leaving the group.
	commitGrace = 3 * time.Second
	leaveGrace  = time.Second
)

// group is the membership of the consumer group that hands out the partitions
// of the state topic, and so the shards. Nothing is fetched through it.
type group struct {
	*replica
	member *kgo.Client
	// ready is closed once member is set.
	ready chan struct{}
	abort context.CancelFunc
	// end ends the membership with an error.
	end context.CancelCauseFunc

	// changing is held while workers are given duties, which may wait for their commits.
	changing sync.Mutex
	workers  sync.WaitGroup

	// These are under the replica's lock.
	duties assign.Duties
	// saidWarm is what the replica said of its copies when it last joined.
	saidWarm []int
}

func (r *replica) join(end context.CancelCauseFunc) (*group, error) {
	ctx, abort := context.WithCancel(context.Background())
	g := &group{replica: r, ready: make(chan struct{}), abort: abort, end: end}
	on := func(handle func(shards []int)) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			<-g.ready
			g.changing.Lock()
			defer g.changing.Unlock()
			handle(shardNumbers(partitions[r.cfg.StateTopic]))
		}
	}
	member, err := r.cfg.Kafka.Client(
		kgo.WithContext(ctx), kgo.WithHooks(g),
		kgo.ConsumerGroup(r.cfg.ReplicaGroup()), kgo.ConsumeTopics(r.cfg.StateTopic), kgo.DisableAutoCommit(),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.Balancers(balancer{g}, stickyBalancer{kgo.CooperativeStickyBalancer(), g}),
		kgo.SessionTimeout(r.cfg.ReplicaTimeout), kgo.RebalanceTimeout(r.cfg.ReplicaTimeout+commitGrace),
		kgo.HeartbeatInterval(min(heartbeatInterval, r.cfg.ReplicaTimeout/4)),
		kgo.OnPartitionsAssigned(on(func([]int) { g.takeUpDuties() })),
		kgo.OnPartitionsRevoked(on(func(shards []int) { g.release(shards, commitGrace) })),
		kgo.OnPartitionsLost(on(g.lose)),
	)
	if err != nil {
		abort()
		return nil, err
	}
	member.PauseFetchTopics(r.cfg.StateTopic)
	g.member = member
	close(g.ready)
	return g, nil
}

// OnGroupManageError is the client's hook for a failure to join or stay. It tries again by itself.
func (g *group) OnGroupManageError(err error) {
	sentence, permanent := kafka.Explain(fmt.Errorf("joining group %s: %w", g.cfg.ReplicaGroup(), err))
	switch {
	case errors.Is(err, context.Canceled):
	case errors.Is(err, kerr.InvalidSessionTimeout):
		g.end(fmt.Errorf("the brokers refuse TIDEMARK_REPLICA_TIMEOUT=%s: keep it between their group.min.session.timeout.ms "+
			"(6s unless changed) and group.max.session.timeout.ms", spec.FormatDuration(g.cfg.ReplicaTimeout)))
	case permanent:
		g.end(errors.New(sentence))
	case g.note(&g.groupTrouble, sentence):
		g.cfg.Log.Warn("not a member of the replicas' group for now", "reason", sentence)
	}
}

// confirm asks the coordinator whether this replica is still a member. Its
// shards are then still its own, as it gives one up only by stopping it.
func (g *group) confirm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, g.cfg.ReplicaTimeout)
	defer cancel()
	for {
		heartbeat := kmsg.NewPtrHeartbeatRequest()
		heartbeat.Group = g.cfg.ReplicaGroup()
		heartbeat.MemberID, heartbeat.Generation = g.member.GroupMetadata()
		response, err := heartbeat.RequestWith(ctx, g.client)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err == nil {
			return nil
		}
		// A rebalance ends in a new generation, and the loss of the shard ends ctx.
		if !sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("confirming that the shard is this replica's: %w", err)
		}
	}
}

// leave commits, and then hands the shards over without waiting for a timeout.
func (g *group) leave() {
	defer g.workers.Wait()
	g.stopAll()

	memberID, _ := g.member.GroupMetadata()
	g.abort()
	g.member.Close()
	// The client's own leave would wait out a rebalance that it has joined.
	if memberID != "" {
		ctx, cancel := context.WithTimeout(context.Background(), leaveGrace)
		defer cancel()
		leave := kmsg.NewPtrLeaveGroupRequest()
		leave.Group = g.cfg.ReplicaGroup()
		leave.MemberID = memberID
		leave.Members = []kmsg.LeaveGroupRequestMember{{MemberID: memberID}}
		_, _ = leave.RequestWith(ctx, g.client) // without it, the session times out
	}
}
