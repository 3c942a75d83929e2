package sim

import (
	"slices"
	"sync"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/assign"
)

// group is the coordinator of the replicas' group.
type group struct {
	generation int32
	// due is set while a rebalance is scheduled, and releasing counts the members that it must wait for.
	due       bool
	releasing int
}

func (w *World) rebalanceSoon() {
	if !w.group.due {
		w.group.due = true
		w.after(3*w.latency(), w.rebalance)
	}
}

// rebalance waits for every member to rejoin or to time out, as Kafka does.
func (w *World) rebalance() {
	var joined []*process
	var members []assign.Member
	for _, p := range w.processes {
		if !p.isMember {
			continue
		}
		if p.dead || p.cutOff || p.stopping || w.group.releasing > 0 {
			w.after(20*time.Millisecond, w.rebalance)
			return
		}
		joined = append(joined, p)
		members = append(members, p.describe())
	}
	w.group.due = false
	w.group.generation++
	if len(members) == 0 {
		return
	}
	for i, duties := range assign.Assign(members) {
		p := joined[i]
		p.generation = w.group.generation
		p.saidWarm = members[i].Warm
		p.obey(duties)
		if slices.ContainsFunc(members[i].Owned, func(shard int) bool { return !slices.Contains(duties.Own, shard) }) {
			w.rejoinOnceReleased(p)
		}
	}
}

func (w *World) rejoinOnceReleased(p *process) {
	w.group.releasing++
	rejoin := sync.OnceFunc(func() {
		w.group.releasing--
		w.rebalanceSoon()
	})
	p.awaitRelease(w.now+commitGrace, rejoin)
	w.after(commitGrace, rejoin) // even if the process has died or frozen meanwhile
}

// disturb does something to a process now and then, for as long as the world is faulty.
func (w *World) disturb() {
	w.after(200*time.Millisecond+w.upTo(4*time.Second), w.disturb)
	sound := slices.DeleteFunc(slices.Clone(w.processes), func(p *process) bool { return p.dead || p.cutOff || p.stopping })
	if !w.Faulty || len(sound) == 0 {
		return
	}
	switch p := sound[w.Random.IntN(len(sound))]; w.Random.IntN(8) {
	case 0:
		p.kill()
		w.startProcess()
	case 1, 2:
		p.stop()
		w.startProcess()
	case 3:
		p.freeze(w.upTo(2 * sessionTimeout))
	case 4:
		p.cutOffFor(w.upTo(2 * sessionTimeout))
	case 5:
		if len(sound) > w.Replicas {
			p.stop()
		} else {
			w.startProcess()
		}
	}
}
