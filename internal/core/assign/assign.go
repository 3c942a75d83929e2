// Package assign decides which replica owns each shard, and which keep copies of it.
//
// Nothing that it decides bears on what is written: the transactional id is the
// fence. It only keeps pauses short and the load even.
package assign

import (
	"cmp"
	"math"
	"slices"
)

// All is the Standbys of a replica that keeps a copy of every shard.
const All = math.MaxInt32

// Member is a replica as it joins its group. Its JSON is what replicas tell each other.
type Member struct {
	// Shards and Standbys are its settings.
	Shards   int `json:"shards"`
	Standbys int `json:"standbys"`
	// Owned is what it ran in the group's Generation.
	Generation int32 `json:"generation"`
	Owned      []int `json:"owned"`
	// Copied lists the shards of which it keeps a copy, and Warm those of them that have caught up.
	Copied []int `json:"copied"`
	Warm   []int `json:"warm"`
	// Awaited is the WarmUp of its last duties.
	Awaited []int `json:"awaited"`
}

// Duties are the shards of one member.
type Duties struct {
	Own []int `json:"own"`
	// WarmUp has the shards that will come to it. It should rejoin once the copy of one has caught up.
	WarmUp []int `json:"warm_up"`
	Copy   []int `json:"copy"`
}

const nobody = -1

// A group is an assignment in the making. Members go by their place in the list.
type group struct {
	members []Member
	// These are by shard: who runs it now, who will after this round, and who should in the end.
	holder, owner, goal []int
	// load counts the shards of which each member is the goal.
	load []int
}

// Assign returns the duties of each member. A shard that moves has no owner for one
// round, in which its holder commits and lets go. The holder then rejoins.
func Assign(members []Member) []Duties {
	shards := 0
	for _, m := range members {
		shards = max(shards, m.Shards)
	}
	g := &group{members: members, holder: slices.Repeat([]int{nobody}, shards), load: make([]int, len(members))}
	g.findHolders()
	g.placeOrphans()
	for g.moveOne() {
	}
	return g.duties()
}

// findHolders believes the latest generation, since a member that was away may not know what it has lost.
func (g *group) findHolders() {
	for i, m := range g.members {
		for _, shard := range m.Owned {
			if shard < 0 || shard >= m.Shards {
				continue
			}
			if other := g.holder[shard]; other == nobody || g.members[other].Generation < m.Generation {
				g.holder[shard] = i
			}
		}
	}
	for _, holder := range g.holder {
		if holder != nobody {
			g.load[holder]++
		}
	}
}

// How far a member is from running a shard. Less is nearer.
const (
	warm = iota
	catchingUp
	cold
)

func (g *group) distance(member, shard int) int {
	switch m := &g.members[member]; {
	case slices.Contains(m.Warm, shard), g.holder[shard] == member:
		return warm
	case slices.Contains(m.Copied, shard):
		return catchingUp
	}
	return cold
}

// nearestFirst lists the members that can have a shard: the nearest to it first, and of those the least busy.
func (g *group) nearestFirst(shard int, busy []int) (members []int) {
	distances := make([]int, len(g.members))
	for i, m := range g.members {
		if shard < m.Shards {
			members = append(members, i)
			distances[i] = g.distance(i, shard)
		}
	}
	slices.SortStableFunc(members, func(a, b int) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(busy[a], busy[b]))
	})
	return members
}

func (g *group) placeOrphans() {
	g.owner = slices.Clone(g.holder)
	for shard, holder := range g.holder {
		if holder == nobody {
			g.owner[shard] = g.nearestFirst(shard, g.load)[0]
			g.load[g.owner[shard]]++
		}
	}
	g.goal = slices.Clone(g.owner)
}

// moveOne gives the least loaded member a shard of one that has at least two more, if there is such a shard.
func (g *group) moveOne() (moved bool) {
	to := slices.Index(g.load, slices.Min(g.load))
	best := nobody
	for shard, from := range g.goal[:g.members[to].Shards] {
		if g.load[from] < g.load[to]+2 {
			continue
		}
		isBetter := best == nobody || cmp.Or(
			cmp.Compare(g.load[g.goal[best]], g.load[from]),
			cmp.Compare(g.upset(to, shard), g.upset(to, best)),
			cmp.Compare(g.distance(to, shard), g.distance(to, best)),
		) < 0
		if isBetter {
			best = shard
		}
	}
	if best == nobody {
		return false
	}
	g.load[g.goal[best]]--
	g.load[to]++
	g.goal[best] = to
	return true
}

// upset ranks the shards that could go to a member, least first. One that is on
// the move already goes before one that has been running undisturbed.
func (g *group) upset(member, shard int) int {
	switch {
	case slices.Contains(g.members[member].Awaited, shard):
		return 0
	case g.holder[shard] == nobody:
		return 1
	}
	return 2
}

func (g *group) duties() []Duties {
	duties := make([]Duties, len(g.members))
	busy := slices.Clone(g.load)
	for shard, goal := range g.goal {
		owner := g.owner[shard]
		if goal != owner && g.distance(goal, shard) <= g.distance(owner, shard) {
			// Its next owner is as ready as it need be, but must wait for a holder to let go.
			owner = goal
			if g.holder[shard] != nobody {
				owner = nobody
			}
		}
		if owner != nobody {
			duties[owner].Own = append(duties[owner].Own, shard)
		}
		if goal != owner {
			duties[goal].WarmUp = append(duties[goal].WarmUp, shard)
		}
		// One that warms up is not counted: the others stay warm until it is.
		copies := 0
		for _, member := range g.nearestFirst(shard, busy) {
			if member != owner && member != goal && copies < g.members[member].Standbys {
				duties[member].Copy = append(duties[member].Copy, shard)
				busy[member]++
				copies++
			}
		}
	}
	return duties
}

// Beside returns a member's duties where another release has handed out the shards, and knows of no copies.
func Beside(m Member, own []int) Duties {
	duties := Duties{Own: own}
	for shard := range m.Shards {
		if m.Standbys > 0 && !slices.Contains(own, shard) {
			duties.Copy = append(duties.Copy, shard)
		}
	}
	return duties
}
