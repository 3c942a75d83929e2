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

func (o *sliced) Restore(p Progress, entries iter.Seq[Entry]) error {
	o.Progress = p
	var old []entryReader
	for entry := range entries {
		switch {
		case bytes.HasPrefix(entry.Data, []byte{windowRevisionsEntry}):
			entry.Data = bytes.Clone(entry.Data)
			old = append(old, readEntry(entry))
			continue
		case bytes.HasPrefix(entry.Data, []byte{revisionsEntry}):
			old = nil // The first Save after format 1 wrote them all again.
		}
		if !o.restoreEntry(readEntry(entry)) {
			return errDamaged
		}
	}
	sound := o.root.each(&windows{watermark.None, watermark.End}, func(s *node) bool {
		s.ledger.Restored()
		s.parent.changed()
		return s.keys.Restored()
	})
	for _, b := range o.revisions.blocks {
		b.ledger.Restored()
		sound = sound && b.keys.Restored()
	}
	if !sound || !o.restoreWindowRevisions(old) {
		return errDamaged
	}
	o.forecast.heldBytes = o.usage().heldBytes
	return nil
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
