package replica

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/assign"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/shard"
)

// This file gives the replica's workers the duties that the group has handed out.

// describe returns what the group should know of the replica, but for the shards that it owns.
func (g *group) describe() assign.Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	member := assign.Member{Shards: g.cfg.Shards, Standbys: g.cfg.Standbys, Awaited: g.duties.WarmUp}
	for _, number := range slices.Sorted(maps.Keys(g.shards)) {
		windows := g.shards[number][0]
		state := windows.Copy().State
		if windows.Duty() == stage.Own || state == status.CopyDropped {
			continue
		}
		member.Copied = append(member.Copied, number)
		if state == status.CopyCaughtUp {
			member.Warm = append(member.Warm, number)
		}
	}
	g.saidWarm = member.Warm
	return member
}

func (g *group) setDuties(duties assign.Duties) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.duties = duties
}

func (g *group) dutyFor(shard int) stage.Duty {
	switch {
	case slices.Contains(g.duties.Own, shard):
		return stage.Own
	case slices.Contains(g.duties.WarmUp, shard):
		return stage.WarmUp
	case slices.Contains(g.duties.Copy, shard):
		return stage.Copy
	}
	return stage.Stop
}

// takeUpDuties follows every rebalance, once the shards that go elsewhere have been released.
func (g *group) takeUpDuties() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leaving {
		return
	}
	for number := range g.cfg.Shards {
		duty := g.dutyFor(number)
		for _, worker := range g.shards[number] {
			worker.Assign(duty)
		}
		if duty == stage.Stop {
			delete(g.shards, number)
		} else if g.shards[number] == nil {
			g.launch(number, duty)
		}
	}
	if len(g.duties.Own) == 0 && !g.joined {
		g.cfg.Log.Info("standing by", "app_id", g.cfg.AppID)
	}
	g.joined = true
	g.groupTrouble = ""
	g.former = nil
}

func (g *group) launch(number int, duty stage.Duty) {
	g.shards[number] = shard.NewWorkers(g.job, number, duty, g.confirm)
	for _, worker := range g.shards[number] {
		g.workers.Go(func() {
			if err := worker.Run(); err != nil {
				g.end(err)
			}
		})
	}
}

func (g *group) lose(shards []int) {
	g.release(shards, 0)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.joined = false
}

// release makes copies of shards that the replica owns, and gives them grace to commit first.
func (g *group) release(shards []int, grace time.Duration) {
	var releasing []*shard.Worker
	g.mu.Lock()
	for _, number := range shards {
		workers := g.shards[number]
		if workers == nil || workers[0].Duty() != stage.Own {
			continue
		}
		g.cfg.Log.Info("giving up a shard", "shard", number)
		for _, worker := range workers {
			if grace == 0 {
				g.former = append(g.former, worker.Snapshot())
			}
			worker.Assign(stage.Copy)
		}
		releasing = append(releasing, workers...)
	}
	g.mu.Unlock()
	awaitRelease(releasing, grace)
}

// stopAll returns once no worker can commit any more.
func (g *group) stopAll() {
	g.changing.Lock()
	defer g.changing.Unlock()
	var stopping, owners []*shard.Worker
	g.mu.Lock()
	g.leaving = true
	g.joined = false
	for _, number := range slices.Sorted(maps.Keys(g.shards)) {
		for _, worker := range g.shards[number] {
			if worker.Duty() == stage.Own {
				owners = append(owners, worker)
			}
			worker.Assign(stage.Stop)
			stopping = append(stopping, worker)
		}
	}
	g.mu.Unlock()
	awaitRelease(stopping, commitGrace)
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.shards)
	for _, worker := range owners {
		g.former = append(g.former, worker.Snapshot())
	}
}

func awaitRelease(workers []*shard.Worker, grace time.Duration) {
	deadline := time.Now().Add(grace)
	for _, worker := range workers {
		worker.AwaitRelease(deadline)
	}
}

// announceWarmCopies has the group rebalance when a shard that is to come here can do so without a long pause.
func (g *group) announceWarmCopies(ctx context.Context) {
	for sleep(ctx, 200*time.Millisecond) {
		if g.hasNewlyWarmCopy() {
			g.member.ForceRebalance()
		}
	}
}

func (g *group) hasNewlyWarmCopy() (found bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, number := range g.duties.WarmUp {
		workers := g.shards[number]
		if workers != nil && workers[0].Copy().State == status.CopyCaughtUp && !slices.Contains(g.saidWarm, number) {
			g.saidWarm = append(g.saidWarm, number)
			found = true
		}
	}
	return found
}
