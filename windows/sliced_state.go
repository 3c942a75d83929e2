package windows

import (
	"bytes"
	"iter"

	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

func (o *sliced) usage() usage {
	sum, r := o.root.summary(), &o.revisions
	return usage{sum.unsaved + r.unsaved, sum.changedBytes + r.unsaved*(r.bytes/max(r.keys, 1)), sum.bytes + r.bytes}
}

func (o *sliced) UnsavedBytes() int64 { return o.forecast.bytes(o.usage()) }

// Save writes nothing for a closed window: Progress tells a restore to skip it.
func (o *sliced) Save(log Log) Saved {
	saver := &ledger.Saver{Log: log, Growing: o.layout.Growing()}
	before := o.usage()
	o.root.save(saver)
	sum := o.root.summary()
	stored := o.revisions.save(saver)
	stored.Add(sum.stored)
	o.forecast.learn(before, saver.Changed)

	if f := &o.late; f.owed || o.lateSaved {
		entry := ledger.Header{Kind: owedEntry, A: f.firstMs, B: f.lastMs}.Append(nil)
		entry = append(wire.AppendVarints(entry, f.slice.firstMs, f.slice.lastMs), flag(f.newCell))
		chunk := log.Put(wire.AppendSized(entry, f.key))
		o.lateSaved = f.owed
		if f.owed {
			stored.Add(ledger.Stored{OldestChunk: chunk})
		}
	}
	return saved(o.Progress, stored, sum.cells+o.revisions.keys)
}

func (n *node) save(s *ledger.Saver) {
	if n.group != nil {
		if sum := n.summary(); s.Wants(sum.stored, sum.unsaved) {
			for _, child := range n.children {
				child.save(s)
			}
			n.changed()
		}
		return
	}
	s.Save(&n.ledger, ledger.Header{Kind: cellsEntry, A: n.firstMs, B: n.lastMs}, n.keys.Len(), func(b []byte, id uint32, part ledger.Part) ([]byte, bool) {
		return n.rows.SaveRow(wire.AppendSized(b, n.keys.Key(id)), aggregate.Row(id), part != ledger.Change)
	})
}

func (o *sliced) Restore(p Progress, entries iter.Seq[Entry]) error { return restore(o, p, entries) }

// applied is what has been applied since the last Settle, and is left for the next.
type applied struct {
	slices []*node
	// windowRevisions are entries of format 1, which can be read only once all cells are there.
	windowRevisions []entryReader
}

func (o *sliced) Apply(entry Entry) error {
	switch {
	case bytes.HasPrefix(entry.Data, []byte{windowRevisionsEntry}):
		entry.Data = bytes.Clone(entry.Data)
		o.applied.windowRevisions = append(o.applied.windowRevisions, readEntry(entry))
		return nil
	case bytes.HasPrefix(entry.Data, []byte{revisionsEntry}):
		// The first Save after format 1 wrote them all again.
		o.applied.windowRevisions = nil
	}
	if !o.restoreEntry(readEntry(entry)) {
		return errDamaged
	}
	return nil
}

func (o *sliced) Settle(p Progress) error {
	changes := o.applied
	o.applied = applied{}
	o.Progress = p
	o.unions = unions{}
	o.dropDerived()
	for _, s := range changes.slices {
		s.isApplied = false
		s.ledger.Restored()
		s.parent.changed()
		// What is left in the log of a closed slice need not be whole.
		if s.lastMs > o.ClosedMs && !s.keys.Restored() {
			return errDamaged
		}
	}
	o.dropClosed()
	for _, b := range o.revisions.blocks {
		b.ledger.Restored()
		if !b.keys.Restored() {
			return errDamaged
		}
	}
	o.dueMs = o.dueAfter(o.FiredMs)
	if !o.restoreWindowRevisions(changes.windowRevisions) {
		return errDamaged
	}
	o.forecast.heldBytes = o.usage().heldBytes
	return nil
}

// dropDerived forgets what was worked out from the slices, which Apply does not keep up.
func (o *sliced) dropDerived() {
	o.root.dropAllCaches()
	o.merger.drop()
	o.cachedMs = watermark.None
	o.early = keyFiring{}
}

func (o *sliced) restoreEntry(r entryReader) (ok bool) {
	switch {
	case r.Failed:
		return false
	case r.Kind == owedEntry:
		o.late = keyFiring{r.A <= r.B, windows{r.A, r.B}, LateFiring, nil, windows{r.Varint(), r.Varint()}, r.Byte() == 1}
		o.late.key = bytes.Clone(r.Sized())
		o.lateSaved = o.late.owed
		return !r.Failed
	case r.Kind != cellsEntry && r.Kind != revisionsEntry:
		return false
	case r.B <= o.ClosedMs:
		return true
	case r.Kind == revisionsEntry:
		return o.revisions.restore(r)
	}
	s := o.slice(windows{r.A, r.B})
	if !s.isApplied {
		s.isApplied = true
		o.applied.slices = append(o.applied.slices, s)
	}
	return r.Items(&s.ledger, func(id uint32) {
		for range int(id) + 1 - s.keys.Len() {
			s.rows.New()
		}
		s.keys.Restore(id, r.Sized())
		r.row(s.rows, aggregate.Row(id))
	})
}

// restoreWindowRevisions takes the entries of format 1, which count all the results of one window.
func (o *sliced) restoreWindowRevisions(entries []entryReader) (ok bool) {
	given := map[string]bool{} // the keys that have had their result in a half-fired window
	if len(entries) > 0 && o.FiredKeys > 0 {
		o.Peek(func(r *Result) { given[string(r.Key)] = r.Ordinal < o.FiredKeys })
	}
	for _, r := range entries {
		if r.Failed {
			return false
		}
		if r.B <= o.ClosedMs {
			continue
		}
		w := o.begin(r.B, OnTime)
		sound := r.Items(new(ledger.Ledger), func(uint32) {
			key, written := r.Sized(), int32(r.Uvarint())
			fired := w.endMs <= o.FiredMs || w.endMs == o.dueMs && given[string(key)]
			o.revisions.set(key, w, tally{extra: written - int32(flag(fired))}, o.ClosedMs)
		})
		if !sound {
			return false
		}
	}
	return true
}
