package windows

import (
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// This file fires one window for all its keys.

func (o *sliced) Advance(watermarkMs int64, emit Emit) bool {
	if o.late.owed && !o.fireKey(&o.late, emit) {
		return false
	}
	for o.dueMs <= watermarkMs && o.dueMs != watermark.End {
		o.reach(o.dueMs-1, watermarkMs, o.config.LatenessMs)
		o.dropClosed()
		if !o.fire(o.dueMs > watermarkMs-o.config.LatenessMs, emit) {
			return false
		}
		o.dueMs = o.dueAfter(o.dueMs)
	}
	o.reach(watermarkMs, watermarkMs, o.config.LatenessMs)
	o.dropClosed()
	return true
}

// fire gives the on-time results of the window that is due, from where it last paused.
func (o *sliced) fire(staysOpen bool, emit Emit) bool {
	w := o.begin(o.dueMs, OnTime)
	for o.load(w, o.FiredKeys) {
		o.FiredKeys++
		if !o.give(w, counting{impliedAfter: true, keep: staysOpen}, emit) {
			return false
		}
	}
	o.FiredKeys = 0
	o.merger.forget()
	o.Fit(o.limitBytes)
	return true
}

func (o *sliced) Unseen(ms int64) (cells, keyBytes int64) {
	later := windows{watermark.None, watermark.End}
	if ms = max(ms, o.FiredMs); ms != watermark.None && ms != watermark.End {
		_, later.firstMs = o.shape.starts(ms)
	}
	o.root.each(&later, func(s *node) bool {
		if s.firstMs > ms {
			cells += int64(s.keys.Len())
			keyBytes += s.keys.Bytes()
		}
		return true
	})
	return cells, keyBytes
}

func (o *sliced) Peek(visit func(*Result)) {
	if o.dueMs == watermark.End {
		return
	}
	w := o.begin(o.dueMs, OnTime)
	for ordinal := 0; o.load(w, ordinal); ordinal++ {
		visit(&o.result)
	}
}

func (o *sliced) FireEmpty(key []byte, endMs int64, emit Emit) bool {
	w, table := o.begin(endMs, OnTime), o.scratch()
	row := table.New()
	defer table.Free(row)
	o.setRow(w, key, table, row)
	return o.give(w, counting{keep: o.config.LatenessMs > 0 && endMs > o.ClosedMs}, emit)
}

// A slot is the end of a window, and the end of the one before.
type slot struct{ beforeMs, endMs int64 }

// begin fills what the results of a window share.
func (o *sliced) begin(endMs int64, firing Firing) slot {
	o.result = Result{StartMs: o.shape.start(endMs), EndMs: endMs, Firing: firing}
	return slot{o.shape.ends(endMs - 1).StartMs, endMs}
}

// load fills the on-time result with this ordinal, if there is one.
func (o *sliced) load(w slot, ordinal int) bool {
	batch, id := o.seek(w.endMs, ordinal)
	if batch != nil {
		o.setRow(w, batch.keys.Key(id), batch.rows, aggregate.Row(id))
		o.result.Ordinal = ordinal
	}
	return batch != nil
}

// setRow dates a result no earlier than the end of the window before, so that
// overlapping windows hold the output watermark back by one slide and not by a whole window.
func (o *sliced) setRow(w slot, key []byte, table *aggregate.Table, row aggregate.Row) {
	r := &o.result
	r.Key = key
	r.Table = table
	r.Row = row
	r.TimeMs = max(resultTime(table, row, w.endMs), w.beforeMs)
}

// counting says whether a window's tally implies an on-time result before and
// after a firing, and whether the tally will be needed again.
type counting struct{ impliedBefore, impliedAfter, keep bool }

// give emits the result with its revision, and counts it.
func (o *sliced) give(w slot, c counting, emit Emit) (more bool) {
	key := o.result.Key
	before := o.revisions.get(key, w.endMs)
	written := int(before.extra) + int(flag(c.impliedBefore))
	written, stands, more := o.result.give(emit, written, written > 0 && !before.retracted)
	if after := (tally{int32(written) - int32(flag(c.impliedAfter)), written > 0 && !stands}); c.keep && after != before {
		o.revisions.set(key, w, after, o.ClosedMs)
	}
	return more
}
