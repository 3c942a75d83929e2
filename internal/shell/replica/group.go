package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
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
	ready  chan struct{} // closed once member is set
	abort  context.CancelFunc
}

// running is a shard that this replica owns.
type running struct {
	workers []*shard.Worker
	stop    chan struct{}
	abort   context.CancelFunc
	done    sync.WaitGroup
}

func (r *replica) join() (*group, error) {
	ctx, abort := context.WithCancel(context.Background())
	g := &group{replica: r, ready: make(chan struct{}), abort: abort}
	on := func(handle func(shards []int32)) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			<-g.ready
			handle(partitions[r.cfg.StateTopic])
		}
	}
	member, err := r.cfg.Kafka.Client(
		kgo.WithContext(ctx), kgo.WithHooks(g),
		kgo.ConsumerGroup(r.cfg.ReplicaGroup()), kgo.ConsumeTopics(r.cfg.StateTopic), kgo.DisableAutoCommit(),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.SessionTimeout(r.cfg.ReplicaTimeout), kgo.RebalanceTimeout(r.cfg.ReplicaTimeout+commitGrace),
		kgo.HeartbeatInterval(min(heartbeatInterval, r.cfg.ReplicaTimeout/4)),
		kgo.OnPartitionsAssigned(on(g.start)),
		kgo.OnPartitionsRevoked(on(func(shards []int32) { g.halt(shards, commitGrace) })),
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
		g.fail(fmt.Errorf("the brokers refuse TIDEMARK_REPLICA_TIMEOUT=%s: keep it between their group.min.session.timeout.ms "+
			"(6s unless changed) and group.max.session.timeout.ms", spec.FormatDuration(g.cfg.ReplicaTimeout)))
	case permanent:
		g.fail(errors.New(sentence))
	case g.note(&g.groupTrouble, sentence):
		g.cfg.Log.Warn("not a member of the replicas' group for now", "reason", sentence)
	}
}

func (g *group) start(shards []int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, number := range shards {
		// A state topic made by hand may have partitions to spare.
		if int(number) < g.cfg.Shards && g.shards[number] == nil && !g.leaving {
			g.shards[number] = g.launch(number)
		}
	}
	if len(g.shards) == 0 && !g.joined {
		g.cfg.Log.Info("standing by", "app_id", g.cfg.AppID)
	}
	g.joined, g.groupTrouble = true, ""
	if !g.leaving {
		clear(g.former)
	}
}

func (g *group) launch(number int32) *running {
	ctx, abort := context.WithCancel(context.Background())
	s := &running{workers: shard.Workers(g.job, int(number)), stop: make(chan struct{}), abort: abort}
	for _, worker := range s.workers {
		s.done.Go(func() {
			if err := worker.Run(ctx, s.stop, g.confirm); err != nil {
				g.fail(err)
			}
		})
	}
	return s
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

func (g *group) lose(shards []int32) {
	g.halt(shards, 0)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.joined = false
}

// halt stops shards, and gives them grace to commit first.
func (g *group) halt(shards []int32, grace time.Duration) {
	var halting []*running
	g.mu.Lock()
	for _, number := range shards {
		if s := g.shards[number]; s != nil {
			halting = append(halting, s)
			delete(g.shards, number)
			if g.leaving || grace == 0 {
				g.former[number] = s
			}
			if !g.leaving {
				g.cfg.Log.Info("giving up a shard", "shard", number)
			}
		}
	}
	g.mu.Unlock()
	for _, s := range halting {
		if grace == 0 {
			s.abort()
		}
		close(s.stop)
		time.AfterFunc(grace, s.abort)
	}
	for _, s := range halting {
		s.done.Wait()
	}
}

// leave commits, and then hands the shards over without waiting for a timeout.
func (g *group) leave() {
	g.mu.Lock()
	g.leaving, g.joined = true, false
	shards := slices.Collect(maps.Keys(g.shards))
	g.mu.Unlock()
	g.halt(shards, commitGrace)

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
