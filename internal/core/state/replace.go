package state

import (
	"iter"
	"strings"

	"github.com/tidemark-stream/tidemark/watermark"
)

// This file lets a new state be written into the log of an old one. Its sections
// and columns get ids that the old state never had, so a restore of that passes
// over its entries. Only the last checkpoint turns from the one to the other.

// NewReplacement returns a writer of a state that has nothing of the old one. That may be nil.
func NewReplacement(old *Checkpoint, chunkBytes int, put func(key, value []byte)) *Writer {
	w := NewWriter(nil, chunkBytes, put)
	if old != nil {
		w.Checkpoint = Checkpoint{FirstChunk: old.NextChunk, NextChunk: old.NextChunk, NextColumn: old.NextColumn, LastSectionID: old.LastSectionID}
	}
	return w
}

// Beside returns the old checkpoint with room for the chunks that a replacement has put so far,
// which can then be committed. ok is false amid an entry. Within put, it does not count the chunk in hand.
func (w *Writer) Beside(old Checkpoint) (_ Checkpoint, ok bool) {
	old.NextChunk = w.Checkpoint.NextChunk
	old.NextColumn = w.Checkpoint.NextColumn
	old.LastSectionID = w.Checkpoint.LastSectionID
	return old, !w.amidEntry
}

// ChunkKeys yields the keys of the chunks that a checkpoint names.
func (c *Checkpoint) ChunkKeys() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for number := c.FirstChunk; number < c.NextChunk && yield(chunkKey(number)); {
			number++
		}
	}
}

// ClosedMs returns the time up to which the windows of every size are closed.
func (c *Checkpoint) ClosedMs() int64 {
	closedMs := watermark.None
	for _, section := range c.Sections {
		if section.Name == Windows {
			closedMs = section.ClosedMs
		} else if strings.HasPrefix(section.Name, Windows) {
			closedMs = min(closedMs, section.ClosedMs)
		}
	}
	return closedMs
}
