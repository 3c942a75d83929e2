package query

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// A roster lists the keys whose empty windows are to be written, each with the
// end of its last window that had events. It goes through the windows in order,
// and a key is forgotten once the next of them ends too long after that.
type roster struct {
	forMs       int64
	windowAfter func(ms int64) windows.Span

	keyList
	// Windows that end up to doneMs are dealt with, and so are the first doneKeys of the one after.
	doneMs   int64
	next     windows.Span
	doneKeys int
	// A key whose last window ends up to forgottenMs is forgotten, so forgetting writes nothing.
	forgottenMs int64
}

// A keyList only grows. It is replaced when half of its keys are forgotten.
type keyList struct {
	number   int64 // tells a restore which entries are of a keyList that was replaced
	keys     keyset.Set
	lastMs   keyset.Paged[int64]
	ledger   ledger.Ledger
	live     int // keys that are not forgotten
	keyBytes int64
	// greatestMs is the greatest of lastMs.
	greatestMs int64
}

func newKeyList(number int64) keyList { return keyList{number: number, greatestMs: watermark.None} }

func newRoster(forMs int64, windowAfter func(int64) windows.Span) *roster {
	return &roster{forMs: forMs, windowAfter: windowAfter, keyList: newKeyList(0), doneMs: watermark.None, forgottenMs: watermark.None}
}

// note records that a key has events in a window that has fired or is firing.
func (r *roster) note(key []byte, endMs int64) {
	if endMs <= r.forgottenMs {
		return
	}
	id, added := r.keys.Intern(key)
	if added {
		r.lastMs.Append(watermark.None)
		r.keyBytes += int64(len(key))
	}
	if endMs > *r.lastMs.At(id) {
		r.setLast(id, endMs)
		r.ledger.Change(id)
	}
}

// setLast takes an end that is not before the one that the key had.
func (r *roster) setLast(id uint32, endMs int64) {
	lastMs := r.lastMs.At(id)
	if *lastMs <= r.forgottenMs && endMs > r.forgottenMs {
		r.live++
	}
	*lastMs = endMs
	r.greatestMs = max(r.greatestMs, endMs)
}

// due returns the next window that may be empty for some key.
func (r *roster) due() (_ windows.Span, ok bool) {
	return r.next, r.live > 0 && r.doneMs != watermark.None
}

// silent yields the keys, from the one numbered first, whose window with this end is empty and wanted.
func (r *roster) silent(endMs int64, first int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for id := first; id < r.keys.Len(); id++ {
			lastMs := *r.lastMs.At(uint32(id))
			if lastMs > r.forgottenMs && lastMs < endMs && endMs-lastMs <= r.forMs && !yield(id, r.keys.Key(uint32(id))) {
				return
			}
		}
	}
}

// pass notes that all windows up to ms are dealt with, and forgets the keys that want no more.
func (r *roster) pass(ms int64) {
	if ms <= r.doneMs || r.doneMs != watermark.None && ms < r.next.EndMs {
		return
	}
	r.resume(ms, 0, r.forgottenMs)
	if 2*r.live >= r.keys.Len() {
		return
	}
	old := r.keyList
	r.keyList = newKeyList(old.number + 1)
	for id := range uint32(old.keys.Len()) {
		r.note(old.keys.Key(id), *old.lastMs.At(id))
	}
}

func (r *roster) resume(doneMs int64, doneKeys int, forgottenMs int64) {
	forgottenBeforeMs := r.forgottenMs
	r.doneMs = doneMs
	r.doneKeys = doneKeys
	r.forgottenMs = forgottenMs
	switch doneMs {
	case watermark.None:
	case watermark.End:
		r.forgottenMs = watermark.End
	default:
		r.next = r.windowAfter(doneMs)
		r.forgottenMs = max(forgottenMs, min(r.next.EndMs-r.forMs-1, doneMs))
	}
	if r.forgottenMs == forgottenBeforeMs {
		return
	}
	r.live = 0
	for id := range uint32(r.keys.Len()) {
		if *r.lastMs.At(id) > r.forgottenMs {
			r.live++
		}
	}
}

// bytesWith is the roster's memory, should so many more keys join it.
func (r *roster) bytesWith(keys, keyBytes int64) int64 {
	const besideKey = 10
	return r.keys.Bytes() + r.lastMs.Bytes() + r.ledger.Bytes() + keyBytes + keys*besideKey
}

func (r *roster) unsavedBytes() int64 {
	const besideKey = 8
	return int64(r.ledger.Unsaved()) * (besideKey + r.keyBytes/int64(max(r.keys.Len(), 1)))
}

// keyListEntry is the one kind of entry. An item is a sized key and the end of its last window.
const keyListEntry = 1

func (r *roster) Save(log windows.Log) windows.Saved {
	if saver := (ledger.Saver{Log: log}); saver.Wants(r.ledger.Stored, int64(r.ledger.Unsaved())) {
		header := ledger.Header{Kind: keyListEntry, A: r.number}
		saver.Save(&r.ledger, header, r.keys.Len(), func(b []byte, id uint32, _ ledger.Part) ([]byte, bool) {
			return binary.AppendVarint(wire.AppendSized(b, r.keys.Key(id)), *r.lastMs.At(id)), false
		})
	}
	saved := windows.Saved{Progress: windows.Progress{FiredMs: r.doneMs, FiredKeys: r.doneKeys, ClosedMs: r.forgottenMs}}
	saved.OldestChunk, saved.LiveBytes = r.ledger.Stored.Live(int64(r.keys.Len()))
	return saved
}

var errRoster = errors.New("the list of keys is not whole")

func (r *roster) Apply(entry windows.Entry) error {
	stored := ledger.Read(entry.Data, entry.Chunk)
	if stored.A != r.number {
		r.keyList = newKeyList(stored.A)
	}
	sound := stored.Kind == keyListEntry && stored.Items(&r.ledger, func(id uint32) {
		key := stored.Sized()
		r.keys.Restore(id, key)
		for r.lastMs.Len() <= int(id) {
			r.lastMs.Append(watermark.None)
		}
		if *r.lastMs.At(id) == watermark.None {
			r.keyBytes += int64(len(key))
		}
		r.setLast(id, stored.Varint())
	})
	if !sound {
		return errRoster
	}
	return nil
}

func (r *roster) Settle(p windows.Progress) error {
	if r.keys.Len() > 0 && r.greatestMs <= p.ClosedMs {
		// An empty list has replaced this one, of which only a part may be left in the log.
		r.keyList = newKeyList(r.number + 1)
	}
	if !r.keys.Restored() {
		return errRoster
	}
	r.ledger.Restored()
	r.resume(p.FiredMs, p.FiredKeys, p.ClosedMs)
	return nil
}
