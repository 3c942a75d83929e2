package windows

import (
	"encoding/binary"
	"iter"

	"github.com/tidemark-stream/tidemark/internal/wire"
)

// Save writes all the sessions of a key as one item, so that absorbed ones
// cannot come back. A key whose last session closed is written once with none.
func (o *sessions) Save(log Log) Saved {
	saver := newSaver(log)
	if o.open == 0 {
		// A restore then starts after every entry, so none needs to be overridden.
		if o.keys.count > 0 {
			o.release()
		}
		return saver.saved(o.Progress)
	}
	saver.liveItems = int64(o.keys.index.used)
	saver.save(&o.keys.ledger, sessionsEntry, Span{}, o.keys.count, o.appendKey)
	return saver.saved(o.Progress)
}

func (o *sessions) appendKey(b []byte, id uint32, changed bool) []byte {
	k := o.keys.at(id)
	if len(k.sessions) == 0 && !changed {
		return b
	}
	b = binary.AppendUvarint(wire.AppendSized(b, k.key), uint64(len(k.sessions)))
	var lastMs int64
	for _, s := range k.sessions {
		b = appendSpan(b, s.Span, lastMs)
		b = binary.AppendUvarint(b, uint64(s.written)<<1|uint64(flag(s.fired)))
		replaces := o.replaces[s.row]
		b = binary.AppendUvarint(b, uint64(len(replaces)))
		for _, span := range replaces {
			b = appendSpan(b, span, s.StartMs)
		}
		b, lastMs = o.rows.AppendRow(b, s.row), s.EndMs
	}
	return b
}

func appendSpan(b []byte, s Span, fromMs int64) []byte {
	return binary.AppendVarint(binary.AppendVarint(b, s.StartMs-fromMs), s.EndMs-s.StartMs)
}

func (r *entryReader) span(fromMs int64) Span {
	startMs := fromMs + r.Varint()
	return Span{startMs, startMs + r.Varint()}
}

func (o *sessions) Restore(p Progress, entries iter.Seq[Entry]) error {
	o.Progress = p
	for entry := range entries {
		r := readEntry(entry)
		if r.kind != sessionsEntry {
			return errDamaged
		}
		if err := r.items(&o.keys.ledger, func(id uint32) { o.restoreKey(r, id) }); err != nil {
			return err
		}
	}
	// Only now is it known which number a key ended up with.
	for id := range uint32(o.keys.count) {
		if k := o.keys.at(id); len(k.sessions) > 0 {
			o.keys.list(id, hashKey(k.key))
			o.timers.lower(id, o.dueOf(k))
		} else {
			o.keys.unused = append(o.keys.unused, id)
		}
	}
	return nil
}

func (o *sessions) restoreKey(r *entryReader, id uint32) {
	o.keys.growTo(id)
	k := o.keys.at(id)
	for i := range k.sessions {
		o.free(&k.sessions[i])
	}
	if key := r.Sized(); string(k.key) != string(key) {
		k.setKey(key)
	}
	k.sessions = k.sessions[:0]
	var lastMs int64
	for n := r.Uvarint(); n > 0 && !r.Failed; n-- {
		s := session{Span: r.span(lastMs), row: o.rows.New(), unshown: true}
		written := r.Uvarint()
		s.written, s.fired = uint32(written>>1), written&1 == 1
		for n := r.Uvarint(); n > 0 && !r.Failed; n-- {
			o.replaces[s.row] = append(o.replaces[s.row], r.span(s.StartMs))
		}
		r.row(o.rows, s.row)
		k.sessions, lastMs = append(k.sessions, s), s.EndMs
		o.open++
	}
}
