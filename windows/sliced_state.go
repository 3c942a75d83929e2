package windows

import (
	"encoding/binary"
	"iter"

	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Save writes nothing for a closed window: Progress tells a restore to skip it.
func (o *sliced) Save(log Log) Saved {
	saver := newSaver(log)
	for _, s := range o.slices {
		saver.liveItems += int64(s.keys.len())
		saver.save(&s.ledger, cellsEntry, Span{s.firstMs, s.lastMs}, s.keys.len(), func(b []byte, id uint32, _ bool) []byte {
			return s.rows.AppendRow(wire.AppendSized(b, s.keys.key(id)), aggregate.Row(id))
		})
	}
	for _, r := range o.revisions {
		saver.liveItems += int64(r.keys.len())
		saver.save(&r.ledger, revisionsEntry, Span{r.endMs, r.endMs}, r.keys.len(), func(b []byte, id uint32, _ bool) []byte {
			return binary.AppendUvarint(wire.AppendSized(b, r.keys.key(id)), uint64(r.written[id]))
		})
	}
	return saver.saved(o.Progress)
}

func (o *sliced) Restore(p Progress, entries iter.Seq[Entry]) error {
	o.Progress = p
	for entry := range entries {
		if err := o.restoreEntry(readEntry(entry)); err != nil {
			return err
		}
	}
	for _, s := range o.slices {
		if !s.keys.restored() {
			return errDamaged
		}
	}
	for _, r := range o.revisions {
		if !r.keys.restored() {
			return errDamaged
		}
	}
	return nil
}

func (o *sliced) restoreEntry(r *entryReader) error {
	switch {
	case r.Failed || r.kind != cellsEntry && r.kind != revisionsEntry:
		return errDamaged
	case r.owner.EndMs <= o.ClosedMs:
		return nil
	case r.kind == cellsEntry:
		s := o.slice(r.owner.StartMs, r.owner.EndMs)
		return r.items(&s.ledger, func(id uint32) {
			for range int(id) + 1 - s.keys.len() {
				s.rows.New()
			}
			s.keys.restore(id, r.Sized())
			r.row(s.rows, aggregate.Row(id))
		})
	default:
		window := o.revisionsOf(r.owner.EndMs)
		return r.items(&window.ledger, func(id uint32) {
			window.keys.restore(id, r.Sized())
			window.written = growTo(window.written, int(id)+1)
			window.written[id] = uint32(r.Uvarint())
		})
	}
}
