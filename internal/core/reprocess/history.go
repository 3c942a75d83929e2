package reprocess

import (
	"encoding/binary"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/windows"
)

// A history is the highest revision of each window of a part.
type history struct {
	// A window is numbered by its name: its size, start, end and key.
	names    keyset.Set
	latest   keyset.Paged[latest]
	replaces map[uint32][]windows.Span
	spans    int64 // that were put in replaces
	name     []byte
}

type latest struct {
	content                 uint64
	revision                int
	written                 bool
	retracted               bool
	early, late, recomputed bool
}

const keyAt = 1 + 8 + 8

func (h *history) nameOf(size int, key []byte, window windows.Span) []byte {
	b := binary.BigEndian.AppendUint64(append(h.name[:0], byte(size)), uint64(window.StartMs))
	h.name = append(binary.BigEndian.AppendUint64(b, uint64(window.EndMs)), key...)
	return h.name
}

func (h *history) window(id uint32) (size int, key []byte, window windows.Span) {
	name := h.names.Key(id)
	return int(name[0]), name[keyAt:], windows.Span{StartMs: int64(binary.BigEndian.Uint64(name[1:])), EndMs: int64(binary.BigEndian.Uint64(name[9:]))}
}

// number returns a window's number, and gives it one if it has none.
func (h *history) number(size int, key []byte, window windows.Span) uint32 {
	id, added := h.names.Intern(h.nameOf(size, key, window))
	if added {
		h.latest.Append(latest{})
	}
	return id
}

// find returns what was written of a window, which may be nothing.
func (h *history) find(size int, key []byte, window windows.Span) *latest {
	name := h.nameOf(size, key, window)
	ref, hash := keyset.Hash(name)
	if id, ok := h.names.Find(name, ref, hash); ok {
		return h.latest.At(id)
	}
	return &latest{}
}

// add takes results in any order. Two of one revision come of a reset, and
// readers may have kept either, so the window is written again if they differ.
func (h *history) add(size int, w *output.Written) {
	id := h.number(size, w.Key, w.Span)
	l := h.latest.At(id)
	switch {
	case l.written && w.Revision < l.revision:
		return
	case l.written && w.Revision == l.revision && w.Content != l.content:
		l.content, l.retracted = 0, false
		return
	}
	*l = latest{
		content: w.Content, revision: w.Revision, written: true, retracted: w.Retracted,
		early: w.Firing == windows.Early, late: w.Firing == windows.LateFiring,
	}
	delete(h.replaces, id)
	if len(w.Replaces) > 0 {
		h.replaces[id], h.spans = slices.Clone(w.Replaces), h.spans+int64(len(w.Replaces))
	}
}

func (h *history) bytes() int64 {
	const entryBytes, spanBytes = 64, 16
	return h.names.Bytes() + h.latest.Bytes() + entryBytes*int64(len(h.replaces)) + spanBytes*h.spans
}
