package windows

import (
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// This file fires many windows for one key: late, and early.

// A keyFiring is the results that a key is owed.
type keyFiring struct {
	owed bool
	windows
	firing Firing
	key    []byte
	// Of a late firing: the slice that the event joined, and whether it was the key's first there.
	slice   windows
	newCell bool
}

func unpaused(emit Emit) Emit {
	return func(r *Result) bool {
		emit(r)
		return true
	}
}

func (o *sliced) Owing() bool { return o.late.owed }

// fireAgain fires the windows of a slice that have fired and are not closed.
func (o *sliced) fireAgain(s *node, key []byte, newCell bool, emit Emit) {
	w := windows{o.firstAfter(s.windows, o.ClosedMs), min(s.lastMs, o.FiredMs)}
	if w.firstMs > w.lastMs {
		return
	}
	w.lastMs = o.shape.ends(w.lastMs).StartMs
	o.late = keyFiring{true, w, LateFiring, append(o.late.key[:0], key...), s.windows, newCell}
	if o.config.PauseLate {
		o.fireKey(&o.late, emit)
	} else {
		o.fireKey(&o.late, unpaused(emit))
	}
}

func (o *sliced) FireEarly(emit Emit) bool {
	if f := &o.early; f.owed {
		// Windows may have fired since the pause.
		if f.owed = f.lastMs > o.FiredMs; f.owed {
			f.firstMs = o.firstAfter(f.windows, o.FiredMs)
			if !o.fireKey(f, emit) {
				return false
			}
		}
	}
	done := o.root.each(&windows{o.FiredMs + 1, watermark.End}, func(s *node) bool {
		for id := range s.ledger.Unshown(o.earlyRound) {
			key := append(o.early.key[:0], s.keys.Key(id)...)
			o.early = keyFiring{owed: true, windows: o.changedWindows(s, key), firing: Early, key: key}
			if !o.fireKey(&o.early, emit) {
				return false
			}
		}
		return true
	})
	if done {
		o.earlyRound++
	}
	return done
}

// changedWindows returns the unfired windows of a key's changed cell in s, and of
// its other changed cells that share a window with it or with one another. Those
// then count as shown, so that each window fires once.
func (o *sliced) changedWindows(s *node, key []byte) windows {
	k := hashKey(key)
	w := windows{o.firstAfter(s.windows, o.FiredMs), s.lastMs}
	for before := (windows{1, 0}); w != before; {
		before = w
		o.root.each(&w, func(other *node) bool {
			if id, ok := other.find(&k); ok && other.ledger.Show(id) {
				w = windows{min(w.firstMs, o.firstAfter(other.windows, o.FiredMs)), max(w.lastMs, other.lastMs)}
			}
			return true
		})
	}
	return w
}

// fireKey gives what is owed, and returns false if emit asked for a pause.
func (o *sliced) fireKey(f *keyFiring, emit Emit) (more bool) {
	k := hashKey(f.key)
	o.gather(o.root, &k, f)
	o.beginUnions(f)
	more = o.sweep(f, f.windows, 0, partial{}, emit)
	o.endUnions()
	f.owed = f.firstMs <= f.lastMs
	clear(o.found)
	o.found = o.found[:0]
	if o.sweeping != nil && o.sweeping.Bytes() > leastMergeBytes/16 {
		o.sweeping = nil
	}
	return more
}

// gather finds a key's cells in the windows of a firing. A cache stands for its
// slices if they join all those windows, unless a late event's is among them.
func (o *sliced) gather(n *node, k *hashed, f *keyFiring) {
	switch {
	case !n.reached().meet(f.windows):
	case n.group == nil || n.rows != nil && n.contain(f.windows) && !(f.newCell && n.reach.contain(f.slice) && f.slice.contain(n.windows)):
		o.work++
		if id, ok := n.find(k); ok {
			o.found = append(o.found, cell{n, id})
		}
	default:
		for _, child := range n.children {
			o.gather(child, k, f)
		}
	}
}

// A partial is the merger of so many cells.
type partial struct {
	table *aggregate.Table
	row   aggregate.Row
	cells int
}

func (o *sliced) scratch() *aggregate.Table {
	if o.sweeping == nil {
		o.sweeping = aggregate.NewTable(o.layout)
	}
	return o.sweeping
}

// sweep fires some windows, given the merger of the cells that join more than
// those, and the other cells in found[from:]. It merges the cells that join them
// all, and halves the windows while any cell joins only some. So with m windows a
// cell is merged O(log m) times, and O(log m) accumulators are held.
func (o *sliced) sweep(f *keyFiring, w windows, from int, sum partial, emit Emit) (more bool) {
	end, owned := len(o.found), false
	o.work += int64(end - from)
	for _, c := range o.found[from:end] {
		switch {
		case !c.node.meet(w):
		case !c.node.contain(w):
			o.found = append(o.found, c)
		case sum.cells == 0:
			sum = partial{c.node.rows, aggregate.Row(c.id), 1}
		default:
			if !owned {
				table := o.scratch()
				row := table.New()
				table.Merge(row, sum.table, sum.row)
				sum.table = table
				sum.row = row
				owned = true
			}
			sum.table.Merge(sum.row, c.node.rows, aggregate.Row(c.id))
			sum.cells++
		}
	}
	if len(o.found) == end {
		more = o.giveAll(f, w, sum, emit)
	} else {
		middle := o.shape.ends(w.firstMs + (w.lastMs-w.firstMs)/2)
		more = o.sweep(f, windows{w.firstMs, middle.StartMs}, end, sum, emit) && o.sweep(f, windows{middle.EndMs, w.lastMs}, end, sum, emit)
	}
	if owned {
		sum.table.Free(sum.row)
	}
	clear(o.found[end:])
	o.found = o.found[:end]
	return more
}

// giveAll fires windows that have the same cells.
func (o *sliced) giveAll(f *keyFiring, w windows, sum partial, emit Emit) (more bool) {
	late := f.firing == LateFiring
	count := counting{impliedBefore: late && (sum.cells > 1 || !f.newCell), impliedAfter: late, keep: true}
	for more = true; more && f.firstMs <= w.lastMs; f.firstMs = o.shape.ends(f.firstMs).EndMs {
		if sum.cells > 0 { // as it is, unless the state was damaged
			o.settleUnions(f.firstMs, sum)
			window := o.begin(f.firstMs, f.firing)
			o.setRow(window, f.key, sum.table, sum.row)
			more = o.give(window, count, emit)
		}
	}
	return more
}
