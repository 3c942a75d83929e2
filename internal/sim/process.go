package sim

import (
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/assign"
	"github.com/tidemark-stream/tidemark/internal/core/budget"
	"github.com/tidemark-stream/tidemark/internal/core/reads"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

const (
	sessionTimeout = 10 * time.Second
	commitGrace    = 3 * time.Second
)

// A process is one replica.
type process struct {
	*World
	workers   map[status.Place]*worker
	budget    *budget.Budget[*reader]
	holdings  stage.Holdings
	freshness *reads.Freshness
	duties    assign.Duties
	// generation is the group's when the process was last given duties.
	generation int32
	// saidWarm is what it last told the group of its copies.
	saidWarm []int

	// isMember is the coordinator's view. A process that is no member, and does not know it yet, is a zombie.
	isMember bool
	// A process that is cut off hears nothing of its group, but still reaches the brokers.
	cutOff, stopping, dead bool
	frozenUntil            time.Duration
	freezes                int
}

func (w *World) startProcess() {
	p := &process{World: w, workers: map[status.Place]*worker{}, budget: budget.New[*reader](budget.DefaultBytes), isMember: true}
	w.processes = append(w.processes, p)
	w.rebalanceSoon()
	p.freshness = reads.NewFreshness(w.spec)
	p.keepFresh()
	p.watchCopies()
}

// after schedules what ends with the process, and waits while that is frozen.
func (p *process) after(d time.Duration, do func()) {
	p.World.after(d, func() {
		switch {
		case p.dead:
		case p.now < p.frozenUntil:
			p.after(p.frozenUntil-p.now, do)
		default:
			do()
		}
	})
}

// kill leaves the process's membership, and any transaction, to time out.
func (p *process) kill() {
	p.dead = true
	for _, k := range p.sortedWorkers() {
		k.disconnect()
	}
	clear(p.workers)
	p.World.after(sessionTimeout, p.remove)
}

func (p *process) remove() {
	p.processes = slices.DeleteFunc(p.processes, func(other *process) bool { return other == p })
	p.rebalanceSoon()
}

// stop commits, and then leaves the group.
func (p *process) stop() {
	p.stopping = true
	p.obey(assign.Duties{})
	p.awaitRelease(p.now+commitGrace, func() {
		p.kill()
		p.remove()
	})
}

// freeze stops the whole process for a time.
func (p *process) freeze(d time.Duration) {
	p.frozenUntil = p.now + d
	if d > sessionTimeout {
		p.freezes++
	}
	p.cutOffFor(d)
}

// cutOffFor keeps the process from its group for a time. Past the session's timeout it loses its shards, and learns so afterwards.
func (p *process) cutOffFor(d time.Duration) {
	p.cutOff = true
	if d > sessionTimeout {
		p.World.after(sessionTimeout, func() {
			p.isMember = false
			p.rebalanceSoon()
		})
	}
	p.after(d, func() {
		p.cutOff = false
		if !p.isMember {
			p.obey(assign.Duties{Copy: slices.Concat(p.duties.Own, p.duties.WarmUp, p.duties.Copy)})
			p.isMember = true
			p.rebalanceSoon()
		}
	})
}

func (p *process) sortedWorkers() (workers []*worker) {
	for _, log := range p.logs {
		if k := p.workers[log.Place]; k != nil {
			workers = append(workers, k)
		}
	}
	return workers
}

// obey gives the workers their duties.
func (p *process) obey(duties assign.Duties) {
	p.duties = duties
	for _, log := range p.logs {
		duty := stage.Stop
		switch {
		case slices.Contains(duties.Own, log.Shard):
			duty = stage.Own
		case slices.Contains(duties.WarmUp, log.Shard):
			duty = stage.WarmUp
		case slices.Contains(duties.Copy, log.Shard):
			duty = stage.Copy
		}
		if k := p.workers[log.Place]; k != nil {
			k.duty = duty
			k.wake()
		} else if duty != stage.Stop {
			p.workers[log.Place] = newWorker(p, log, duty)
		}
	}
}

// releasing reports whether the process may still commit for a shard that it has been told to let go.
func (p *process) releasing() bool {
	return slices.ContainsFunc(p.sortedWorkers(), func(k *worker) bool { return k.duty != stage.Own && k.stage.Owning() })
}

func (p *process) awaitRelease(deadline time.Duration, then func()) {
	if !p.releasing() || p.now >= deadline {
		then()
		return
	}
	p.after(5*time.Millisecond, func() { p.awaitRelease(deadline, then) })
}

func (p *process) describe() assign.Member {
	member := assign.Member{Shards: p.spec.Shards, Standbys: p.spec.Standbys, Generation: p.generation, Owned: p.duties.Own, Awaited: p.duties.WarmUp}
	for _, k := range p.sortedWorkers() {
		if k.Kind != status.Windows || k.duty == stage.Own || k.stage.Running() {
			continue
		}
		state := k.stage.Copy().State
		if state != status.CopyDropped {
			member.Copied = append(member.Copied, k.Shard)
		}
		if state == status.CopyCaughtUp {
			member.Warm = append(member.Warm, k.Shard)
		}
	}
	return member
}

func (p *process) watchCopies() {
	if len(p.duties.WarmUp) > 0 {
		isNewlyWarm := func(shard int) bool {
			return slices.Contains(p.duties.WarmUp, shard) && !slices.Contains(p.saidWarm, shard)
		}
		if slices.ContainsFunc(p.describe().Warm, isNewlyWarm) {
			p.rebalanceSoon()
		}
	}
	p.after(200*time.Millisecond, p.watchCopies)
}
