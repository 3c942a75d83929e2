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

	roll
	// Windows that end up to doneMs are dealt with, and so are the first doneKeys of the one after.
	doneMs   int64
	next     windows.Span
	doneKeys int
	// A key whose last window ends up to forgottenMs is forgotten, so forgetting writes nothing.
	forgottenMs int64
}

// A roll only grows. It is replaced when half of its keys are forgotten.
type roll struct {
	number   int64 // tells a restore which entries are of a roll that was replaced
	keys     keyset.Set
	lastMs   keyset.Paged[int64]
	ledger   ledger.Ledger
	live     int // keys that are not forgotten
	keyBytes int64
}

func newRoster(forMs int64, windowAfter func(int64) windows.Span) *roster {
	return &roster{forMs: forMs, windowAfter: windowAfter, doneMs: watermark.None, forgottenMs: watermark.None}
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
	if lastMs := r.lastMs.At(id); endMs > *lastMs {
		if *lastMs <= r.forgottenMs {
			r.live++
		}
		*lastMs = endMs
		r.ledger.Change(id)
	}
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
	old := r.roll
	r.roll = roll{number: old.number + 1}
	for id := range uint32(old.keys.Len()) {
		r.note(old.keys.Key(id), *old.lastMs.At(id))
	}
}

func (r *roster) resume(doneMs int64, doneKeys int, forgottenMs int64) {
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

// rollEntry is the one kind of entry. An item is a sized key and the end of its last window.
const rollEntry = 1

func (r *roster) Save(log windows.Log) windows.Saved {
	if saver := (ledger.Saver{Log: log}); saver.Wants(r.ledger.Stored, int64(r.ledger.Unsaved())) {
		header := ledger.Header{Kind: rollEntry, A: r.number}
		saver.Save(&r.ledger, header, r.keys.Len(), func(b []byte, id uint32, _ ledger.Part) ([]byte, bool) {
			return binary.AppendVarint(wire.AppendSized(b, r.keys.Key(id)), *r.lastMs.At(id)), false
		})
	}
	saved := windows.Saved{Progress: windows.Progress{FiredMs: r.doneMs, FiredKeys: r.doneKeys, ClosedMs: r.forgottenMs}}
	saved.OldestChunk, saved.LiveBytes = r.ledger.Stored.Live(int64(r.keys.Len()))
	return saved
}

var errRoster = errors.New("the list of keys is not whole")

func (r *roster) Restore(p windows.Progress, entries iter.Seq[windows.Entry]) error {
	anyLive := false
	for entry := range entries {
		stored := ledger.Read(entry.Data, entry.Chunk)
		if stored.A != r.number {
			r.roll = roll{number: stored.A}
		}
		if stored.Kind != rollEntry || !stored.Items(&r.ledger, func(id uint32) {
			r.keys.Restore(id, stored.Sized())
			r.lastMs.GrowTo(int(id) + 1)
			lastMs := stored.Varint()
			*r.lastMs.At(id) = lastMs
			anyLive = anyLive || lastMs > p.ClosedMs
		}) {
			return errRoster
		}
	}
	if !anyLive {
		r.roll = roll{number: r.number + 1} // Those may be the remains of a roll that an empty one replaced.
	}
	if !r.keys.Restored() {
		return errRoster
	}
	r.ledger.Restored()
	for id := range uint32(r.keys.Len()) {
		r.keyBytes += int64(len(r.keys.Key(id)))
	}
	r.resume(p.FiredMs, p.FiredKeys, p.ClosedMs)
	return nil
}
