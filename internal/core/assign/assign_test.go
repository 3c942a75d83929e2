package assign

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// A fleet is members that do as they are told, and whose copies catch up when the test says so.
type fleet struct {
	*testing.T
	shards, standbys int
	members          []Member
	duties           []Duties
	generation       int32
}

func (f *fleet) add() { f.members = append(f.members, Member{Shards: f.shards, Standbys: f.standbys}) }

// rebalance runs rounds until no member has let go of a shard.
func (f *fleet) rebalance() {
	for again := true; again; {
		again = false
		f.generation++
		f.duties = Assign(f.members)
		f.checkRound()
		for i, d := range f.duties {
			m := &f.members[i]
			held := slices.Concat(m.Owned, m.Warm)
			again = again || slices.ContainsFunc(m.Owned, func(shard int) bool { return !slices.Contains(d.Own, shard) })
			m.Generation = f.generation
			m.Owned = d.Own
			m.Awaited = d.WarmUp
			m.Copied = slices.Concat(d.WarmUp, d.Copy)
			m.Warm = slices.DeleteFunc(slices.Clone(m.Copied), func(shard int) bool { return !slices.Contains(held, shard) })
		}
	}
}

func (f *fleet) checkRound() {
	for shard := range f.shards {
		owns := func(m Member) bool { return slices.Contains(m.Owned, shard) }
		isWarm := func(m Member) bool { return slices.Contains(m.Warm, shard) }
		holder := slices.IndexFunc(f.members, owns)
		owner := slices.IndexFunc(f.duties, func(d Duties) bool { return slices.Contains(d.Own, shard) })
		next := slices.IndexFunc(f.duties, func(d Duties) bool { return slices.Contains(d.WarmUp, shard) })
		switch {
		case holder >= 0 && owner >= 0 && owner != holder:
			f.Fatalf("shard %d goes to %d while %d runs it", shard, owner, holder)
		case owner < 0 && (holder < 0 || next < 0 || !isWarm(f.members[next])):
			f.Fatalf("shard %d is left without an owner, and no warm copy awaits it: %+v", shard, f.members)
		case holder < 0 && slices.ContainsFunc(f.members, isWarm) && !isWarm(f.members[owner]):
			f.Fatalf("shard %d goes to a cold member beside a warm one: %+v", shard, f.members)
		}
	}
}

func (f *fleet) catchUp() {
	for i := range f.members {
		f.members[i].Warm = f.members[i].Copied
	}
}

func (f *fleet) checkSettled() {
	least, most := f.shards, 0
	copies := make([]int, f.shards)
	for _, d := range f.duties {
		least = min(least, len(d.Own))
		most = max(most, len(d.Own))
		for _, shard := range slices.Concat(d.Copy, d.WarmUp) {
			copies[shard]++
		}
	}
	want := min(f.standbys, len(f.members)-1)
	if most-least > 1 || slices.Min(copies) != want || slices.Max(copies) != want {
		f.Fatalf("with %d standbys the duties are %+v", f.standbys, f.duties)
	}
}

func TestShardsMoveOnlyToWarmCopiesAndEndUpEven(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := &fleet{T: t, shards: 1 + random.IntN(12), standbys: []int{0, 1, 2, All}[random.IntN(4)]}
		for range 20 {
			if n := len(f.members); n > 1 && random.IntN(2) == 0 {
				gone := random.IntN(n)
				f.members = slices.Delete(f.members, gone, gone+1)
			} else {
				f.add()
			}
			f.rebalance()
			if random.IntN(2) == 0 {
				continue
			}
			for range 4 {
				f.catchUp()
				f.rebalance()
			}
			f.checkSettled()
			before := f.duties
			f.catchUp()
			f.rebalance()
			if !reflect.DeepEqual(f.duties, before) {
				t.Fatalf("seed %d: with nothing changed, %+v became %+v", seed, before, f.duties)
			}
		}
	}
}

func TestShardOfALeaverMovesTwiceSoThatNoOtherMoves(t *testing.T) {
	f := &fleet{T: t, shards: 4, standbys: 1, members: []Member{
		{Shards: 4, Standbys: 1, Owned: []int{3}, Copied: []int{1}, Warm: []int{1}},
		{Shards: 4, Standbys: 1, Owned: []int{1, 2}, Copied: []int{0}, Warm: []int{0}},
	}}
	f.rebalance()
	f.catchUp()
	f.rebalance()
	if !slices.Equal(f.duties[0].Own, []int{0, 3}) || !slices.Equal(f.duties[1].Own, []int{1, 2}) {
		t.Errorf("got %+v", f.duties)
	}
}

func TestMemberThatWasAwayLosesItsClaim(t *testing.T) {
	duties := Assign([]Member{{Shards: 1, Generation: 3, Owned: []int{0}}, {Shards: 1, Generation: 5, Owned: []int{0}}})
	if len(duties[0].Own) > 0 || len(duties[1].Own) != 1 {
		t.Errorf("got %+v", duties)
	}
}

func TestNoMemberGetsAShardBeyondItsOwnSetting(t *testing.T) {
	duties := Assign([]Member{{Shards: 1, Standbys: All}, {Shards: 4, Standbys: All}})
	if got := slices.Concat(duties[0].Own, duties[0].WarmUp, duties[0].Copy); !slices.Equal(got, []int{0}) {
		t.Errorf("got %+v", duties)
	}
}
