package windows

import (
	"maps"
	"slices"

	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A late event fires its key's windows again, and merging large sets for each
// would cost as much as they hold. So the sizes of their unions are remembered,
// and each further late event adds one to those that lacked its value.

const (
	// largeKeyBytes is how much a key's cells must hold for their unions to be remembered.
	largeKeyBytes = 32 << 10
	// mostUnions bounds the sizes that are remembered. Past it, all are forgotten.
	mostUnions = 1 << 14
)

// unions has sizes by key and by the end of a fired window, one for each of the layout's Sets.
type unions struct {
	byKey map[string]map[int64][]int64
	added int
	// ofFiring is those of the key that is firing, or nil. known is set if it has all of the firing's windows.
	ofFiring map[int64][]int64
	known    bool
}

// countInUnions must hear of an event that joins a fired slice, before the slice does.
func (o *sliced) countInUnions(joined *node, e *Event) {
	byEnd := o.unions.byKey[string(e.Key)]
	if byEnd == nil {
		return
	}
	k := hashKey(e.Key)
	for i, column := range o.layout.Sets() {
		value := e.Values[column]
		if value.IsNull() || value == aggregate.Unknown {
			continue
		}
		var having []windows
		o.root.each(&joined.windows, func(s *node) bool {
			id, found := s.find(&k)
			if found && s.rows.Has(aggregate.Row(id), column, value) {
				having = append(having, s.windows)
			}
			return true
		})
		for endMs, sizes := range byEnd {
			holdsIt := func(w windows) bool { return w.contain(windows{endMs, endMs}) }
			if holdsIt(joined.windows) && !slices.ContainsFunc(having, holdsIt) {
				sizes[i]++
			}
		}
	}
}

// beginUnions decides whether a firing, whose cells have been gathered, uses the sizes or learns them.
func (o *sliced) beginUnions(f *keyFiring) {
	u := &o.unions
	if f.firing != LateFiring || !o.config.CountsOnly || len(o.layout.Sets()) == 0 {
		return
	}
	if u.added > mostUnions || u.byKey == nil {
		*u = unions{byKey: map[string]map[int64][]int64{}}
	}
	u.ofFiring = u.byKey[string(f.key)]
	if u.ofFiring == nil && o.foundBytes() >= largeKeyBytes {
		u.ofFiring = map[int64][]int64{}
		u.byKey[string(f.key)] = u.ofFiring
	}
	u.known = true
	for endMs := f.firstMs; endMs <= f.lastMs && u.known; endMs = o.shape.ends(endMs).EndMs {
		_, u.known = u.ofFiring[endMs]
	}
	o.scratch().SkipSets(u.known)
}

func (o *sliced) endUnions() {
	if o.unions.known {
		o.scratch().SkipSets(false)
	}
	o.unions.ofFiring = nil
	o.unions.known = false
}

func (o *sliced) foundBytes() (bytes int64) {
	for _, c := range o.found {
		bytes += c.node.rows.Weigh(aggregate.Row(c.id)).HeldBytes
	}
	return bytes
}

// settleUnions gives a window's merger the sizes that it lacks, or learns them from it.
func (o *sliced) settleUnions(endMs int64, sum partial) {
	u := &o.unions
	switch {
	case u.ofFiring == nil:
	case !u.known:
		sizes := make([]int64, len(o.layout.Sets()))
		for i, column := range o.layout.Sets() {
			sizes[i] = sum.table.Size(sum.row, column)
		}
		u.ofFiring[endMs] = sizes
		u.added += len(sizes)
	case sum.cells > 1:
		for i, column := range o.layout.Sets() {
			sum.table.SetSize(sum.row, column, u.ofFiring[endMs][i])
		}
	}
}

func (u *unions) dropUpTo(closedMs int64) {
	for key, byEnd := range u.byKey {
		maps.DeleteFunc(byEnd, func(endMs int64, _ []int64) bool { return endMs <= closedMs })
		if len(byEnd) == 0 {
			delete(u.byKey, key)
		}
	}
}
