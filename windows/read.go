package windows

import "github.com/tidemark-stream/tidemark/windows/aggregate"

// This file looks one key's window up. It changes nothing, not even a cache or
// the shape of a tree, so no result and no saved byte depends on what was read.

// Finding tells what [Engine.Read] found.
type Finding uint8

const (
	// Found is an open window in which the key has events.
	Found Finding = iota
	// NoEvents is an open window in which the key has none. Its row is empty.
	NoEvents
	// NoSession says that no session of the key holds the time.
	NoSession
	// Closed says that the window is gone. For sessions, one that held the time would be.
	Closed
	// TooLarge says that the key's slices hold more than may be merged.
	TooLarge
)

func (o *sliced) Read(key []byte, atMs, maxMergeBytes int64) (Result, Finding) {
	span := o.WindowAfter(atMs)
	result := Result{Key: key, StartMs: span.StartMs, EndMs: span.EndMs}
	if span.EndMs <= o.ClosedMs {
		return result, Closed
	}

	k := hashKey(key)
	var few [4]cell
	found := o.root.appendCells(few[:0], &k, windows{span.EndMs, span.EndMs})
	if len(found) == 1 {
		result.Table = found[0].node.rows
		result.Row = aggregate.Row(found[0].id)
		return result, Found
	}

	var heldBytes int64
	for _, c := range found {
		heldBytes += c.node.rows.Weigh(aggregate.Row(c.id)).HeldBytes
	}
	if heldBytes > maxMergeBytes {
		return result, TooLarge
	}
	result.Table = aggregate.NewTable(o.layout)
	result.Row = result.Table.New()
	for _, c := range found {
		result.Table.Merge(result.Row, c.node.rows, aggregate.Row(c.id))
	}
	if len(found) == 0 {
		return result, NoEvents
	}
	return result, Found
}

// appendCells appends cells that together have a key's events in one window.
// A cache stands for its slices where there is one.
func (n *node) appendCells(found []cell, k *hashed, window windows) []cell {
	if !n.reached().meet(window) {
		return found
	}
	if n.rows != nil && n.contain(window) {
		if id, ok := n.find(k); ok {
			found = append(found, cell{n, id})
		}
		return found
	}
	for _, child := range n.children {
		found = child.appendCells(found, k, window)
	}
	return found
}

func (o *sessions) Read(key []byte, atMs, _ int64) (Result, Finding) {
	k := hashKey(key)
	for id := o.root(&k); id != noSession; {
		s := o.at(id)
		switch {
		case atMs < s.StartMs:
			id = s.earlier
		case atMs >= s.EndMs:
			id = s.later
		default:
			return Result{Key: key, StartMs: s.StartMs, EndMs: s.EndMs, Table: o.rows, Row: aggregate.Row(id)}, Found
		}
	}

	// A firing that has paused may have closed some of the sessions that end next.
	closedMs := o.ClosedMs
	if timer, ok := o.timers.first(); ok && timer.dueMs == o.FiredMs+1 {
		closedMs++
	}
	if atMs < closedMs {
		return Result{Key: key}, Closed
	}
	return Result{Key: key}, NoSession
}
