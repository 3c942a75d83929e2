package windows

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

func (o *sessions) usage() usage {
	unsaved := int64(o.ledger.Unsaved())
	bytes := o.bytes()
	return usage{unsaved, unsaved * (bytes / int64(max(o.all.Len(), 1))), bytes}
}

func (o *sessions) UnsavedBytes() int64 { return o.forecast.bytes(o.usage()) }

// Save writes each session as an item, and one that is gone once as an empty
// item. An entry of another numbering voids all before it.
func (o *sessions) Save(log Log) Saved {
	if o.open == 0 && o.all.Len() > 0 {
		o.renumber()
	}
	header := ledger.Header{Kind: sessionsEntry, A: o.numbering}
	if o.numbering != o.savedNumbering {
		log.Put(header.Append(nil))
		o.savedNumbering = o.numbering
	}
	saver := &ledger.Saver{Log: log, Growing: o.layout.Growing()}
	before := o.usage()
	saver.Save(&o.ledger, header, o.all.Len(), o.appendSession)
	o.forecast.learn(before, saver.Changed)
	return saved(o.Progress, o.ledger.Stored, o.open)
}

func (o *sessions) appendSession(b []byte, id uint32, part ledger.Part) (_ []byte, more bool) {
	s := o.at(id)
	if !s.used() {
		if part == ledger.Refresh {
			return b, false
		}
		return wire.AppendNullable(b, nil), false
	}
	b = appendSpan(wire.AppendNullable(b, s.key()), s.Span, 0)
	b = binary.AppendUvarint(b, uint64(s.written)<<2|uint64(flag(s.standing)<<1|flag(s.fired)))
	replaces := o.replaces[id]
	b = binary.AppendUvarint(b, uint64(len(replaces)))
	for _, span := range replaces {
		b = appendSpan(b, span, s.StartMs)
	}
	return o.rows.SaveRow(b, aggregate.Row(id), part != ledger.Change)
}

func appendSpan(b []byte, s Span, fromMs int64) []byte {
	return wire.AppendVarints(b, s.StartMs-fromMs, s.EndMs-s.StartMs)
}

func (r entryReader) span(fromMs int64) Span {
	startMs := fromMs + r.Varint()
	return Span{startMs, startMs + r.Varint()}
}

// keyNumbering stands for format 1, which numbered keys and not sessions.
const keyNumbering = -1

func (o *sessions) Restore(p Progress, entries iter.Seq[Entry]) error { return restore(o, p, entries) }

func (o *sessions) Apply(entry Entry) error {
	r := readEntry(entry)
	if r.Kind == keySessionsEntry {
		r.A = keyNumbering
	}
	if r.A != o.savedNumbering {
		o.sessionStore = newSessionStore(o.layout)
		o.savedNumbering = r.A
		o.toLink = nil
		o.ofKey = keyset.Paged[[]uint32]{}
	}
	sound := false
	switch r.Kind {
	case sessionsEntry:
		o.vacantUnknown = true
		onlyNumbering := !r.Failed && !r.More()
		sound = onlyNumbering || r.Items(&o.ledger, func(id uint32) { o.restoreSession(r, id) })
	case keySessionsEntry:
		sound = r.Items(new(ledger.Ledger), func(id uint32) {
			o.ofKey.GrowTo(int(id) + 1)
			o.restoreKey(r, o.ofKey.At(id))
		})
	}
	if !sound {
		return errDamaged
	}
	return nil
}

// Settle links the sessions that have moved. Before the end of a Save, two of a key may have one start.
func (o *sessions) Settle(p Progress) error {
	o.Progress = p
	o.numbering = max(o.savedNumbering, 0)
	for _, id := range o.toLink {
		if s := o.at(id); s.unlinked {
			s.unlinked = false
			o.link(id, o.dueOf(s))
		}
	}
	o.toLink = nil
	o.ofKey = keyset.Paged[[]uint32]{}
	o.passTimers()
	o.ledger.Restored()
	o.forecast.heldBytes = o.bytes()
	return nil
}

// passTimers moves the timers on that the writer of the log has dealt with, so that a takeover finds none of them.
func (o *sessions) passTimers() {
	for {
		timer, ok := o.timers.first()
		if !ok || timer.dueMs > o.FiredMs {
			return
		}
		switch s := o.at(timer.id); {
		case !s.used():
			o.timers.removeFirst()
		case o.dueOf(s) > timer.dueMs:
			o.timers.postponeFirst(o.dueOf(s))
		default:
			return
		}
	}
}

func (o *sessions) restoreSession(r entryReader, id uint32) {
	for o.all.Len() <= int(id) {
		o.grow()
	}
	s := o.at(id)
	linked := s.used() && !s.unlinked
	key := r.Nullable()
	if key == nil {
		if linked {
			o.unlink(id)
		}
		if s.used() {
			o.clear(id)
		}
		return
	}
	span := r.span(0)
	if !s.used() {
		o.open++
	}
	staysLinked := linked && s.StartMs == span.StartMs && bytes.Equal(s.key(), key)
	if linked && !staysLinked {
		o.unlink(id)
	}
	if staysLinked {
		s.Span = span
	} else {
		o.restoreBounds(id, key, span)
	}
	flags := r.Uvarint()
	s.written = uint32(flags >> 2)
	s.standing = flags&2 != 0
	s.fired = flags&1 != 0
	if staysLinked {
		o.timers.lower(id, o.dueOf(s))
	}
	o.restoreContents(r, id)
}

// restoreKey reads an item of format 1: all the sessions of a key, in place of those in ids.
func (o *sessions) restoreKey(r entryReader, ids *[]uint32) {
	for _, id := range *ids {
		o.free(id)
	}
	*ids = (*ids)[:0]
	key, lastMs := r.Sized(), int64(0)
	for n := r.Uvarint(); n > 0 && !r.Failed; n-- {
		id := o.add(session{})
		s := o.restoreBounds(id, key, r.span(lastMs))
		flags := r.Uvarint()
		o.restoreContents(r, id)
		s.written = uint32(flags >> 1)
		s.standing = flags>>1 > 0 || len(o.replaces[id]) > 0
		s.fired = flags&1 != 0
		o.ledger.Touch(id)
		*ids, lastMs = append(*ids, id), s.EndMs
	}
}

// restoreBounds sets a session that is in no tree, and leaves it to be linked.
func (o *sessions) restoreBounds(id uint32, key []byte, span Span) *session {
	s := o.at(id)
	if !s.unlinked {
		s.unlinked = true
		o.toLink = append(o.toLink, id)
	}
	s.Span = span
	if s.ref, _ = keyset.Hash(key); !s.ref.IsLong() {
		s.long = ""
	} else if s.long != string(key) {
		s.long = string(key)
	}
	return s
}

func (o *sessions) restoreContents(r entryReader, id uint32) {
	var replaces []Span
	for n := r.Uvarint(); n > 0 && !r.Failed; n-- {
		replaces = append(replaces, r.span(o.at(id).StartMs))
	}
	o.setReplaces(id, replaces)
	r.row(o.rows, aggregate.Row(id))
}
