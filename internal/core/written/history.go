// Package written is what a results topic says of windows: the highest revision
// of each, for the commands that compare windows with it.
package written

import (
	"encoding/binary"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/windows"
)

// A History is the highest revision of some windows. The zero value is empty.
type History struct {
	// A window is numbered by its name: its size, start, end and key.
	names  keyset.Set
	latest keyset.Paged[Latest]
	// replaces has what the highest revision of a session lists, and spans counts all that was put there.
	replaces map[uint32][]windows.Span
	spans    int64
	name     []byte
}

// Latest is the highest revision of a window.
type Latest struct {
	// Content is that of output.Written, or 0 if it is not certain.
	Content  uint64
	Revision int
	// Written is false for a window that has no result.
	Written, Retracted bool
	// Early and Late tell its firing.
	Early, Late bool
	// Recomputed is the caller's to set.
	Recomputed bool
}

// Stands reports whether readers hold a result of the window.
func (l *Latest) Stands() bool { return l.Written && !l.Retracted }

const keyAt = 1 + 8 + 8

func (h *History) nameOf(size int, key []byte, window windows.Span) []byte {
	b := binary.BigEndian.AppendUint64(append(h.name[:0], byte(size)), uint64(window.StartMs))
	h.name = append(binary.BigEndian.AppendUint64(b, uint64(window.EndMs)), key...)
	return h.name
}

// Len returns how many windows have a number.
func (h *History) Len() uint32 { return uint32(h.latest.Len()) }

// At returns what was written of a window. The pointer is good until another window gets a number.
func (h *History) At(id uint32) *Latest { return h.latest.At(id) }

// Window returns which window has a number. size is a place among the job's sizes.
func (h *History) Window(id uint32) (size int, key []byte, window windows.Span) {
	name := h.names.Key(id)
	window.StartMs = int64(binary.BigEndian.Uint64(name[1:]))
	window.EndMs = int64(binary.BigEndian.Uint64(name[9:]))
	return int(name[0]), name[keyAt:], window
}

// Number returns a window's number, and gives it one if it has none.
func (h *History) Number(size int, key []byte, window windows.Span) uint32 {
	id, added := h.names.Intern(h.nameOf(size, key, window))
	if added {
		h.latest.Append(Latest{})
	}
	return id
}

// Find returns what was written of a window, which may be nothing, and gives it no number.
func (h *History) Find(size int, key []byte, window windows.Span) *Latest {
	name := h.nameOf(size, key, window)
	ref, hash := keyset.Hash(name)
	if id, ok := h.names.Find(name, ref, hash); ok {
		return h.latest.At(id)
	}
	return &Latest{}
}

// Add takes results in any order. Two of one revision come of a reset, and
// readers may have kept either, so the window is written again if they differ.
func (h *History) Add(size int, w *output.Written) {
	id := h.Number(size, w.Key, w.Span)
	l := h.latest.At(id)
	switch {
	case l.Written && w.Revision < l.Revision:
		return
	case l.Written && w.Revision == l.Revision && w.Content != l.Content:
		l.Content = 0
		l.Retracted = false
		return
	}
	*l = Latest{
		Content: w.Content, Revision: w.Revision, Written: true, Retracted: w.Retracted,
		Early: w.Firing == windows.Early, Late: w.Firing == windows.LateFiring,
	}
	h.SetReplaces(id, w.Replaces)
}

// Replaces returns the sessions that a session's highest revision has absorbed.
func (h *History) Replaces(id uint32) []windows.Span { return h.replaces[id] }

// SetReplaces changes them.
func (h *History) SetReplaces(id uint32, spans []windows.Span) {
	delete(h.replaces, id)
	if len(spans) == 0 {
		return
	}
	if h.replaces == nil {
		h.replaces = map[uint32][]windows.Span{}
	}
	h.replaces[id] = slices.Clone(spans)
	h.spans += int64(len(spans))
}

// Bytes returns about how much memory the history holds.
func (h *History) Bytes() int64 {
	const entryBytes, spanBytes = 64, 16
	return h.names.Bytes() + h.latest.Bytes() + entryBytes*int64(len(h.replaces)) + spanBytes*h.spans
}
