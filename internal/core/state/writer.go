package state

import (
	"encoding/binary"
	"math"

	"github.com/tidemark-stream/tidemark/internal/wire"
)

const (
	// ChunkBytes is the usual size of a chunk, well under Kafka's default limit.
	ChunkBytes = 256 << 10

	// The log that a restore reads is kept within 1.5 times the live state plus
	// slackBytes. The slack spares a small state any refreshing.
	slackBytes = 1 << 20
	// chunkOverhead stands for the checkpoint and markers that a restore passes with a chunk.
	chunkOverhead = 1 << 10
)

// Writer writes the commits of one stage.
type Writer struct {
	// Checkpoint is completed and encoded by Save. Its other fields are the caller's.
	Checkpoint Checkpoint
	// RefreshLimitBytes, if positive, is about how much unchanged state one commit
	// may write again. The log then takes more commits to shrink.
	RefreshLimitBytes int64

	chunkBytes int
	put        func(key, value []byte)

	chunks        []chunkInfo // from Checkpoint.FirstChunk
	logBytes      int64
	liveBytes     int64
	commitBytes   int64
	refreshBefore uint64
	offset        int64 // at or before that of the next record

	inputs  []byte // as they were last saved
	entries []byte // not yet in a chunk
	value   []byte
	// amidEntry is set if the last chunk ends with a part of an entry.
	amidEntry bool
}

type chunkInfo struct{ offset, bytes int64 }

// NewWriter continues the log that r has read, or starts one if r is nil. It
// passes put each record but the checkpoint; the bytes are only lent.
func NewWriter(r *Reader, chunkBytes int, put func(key, value []byte)) *Writer {
	w := &Writer{Checkpoint: Checkpoint{FirstChunk: 1, NextChunk: 1}, chunkBytes: chunkBytes, put: put}
	if r != nil {
		w.Checkpoint = *r.checkpoint
		w.chunks = r.chunks
		for _, chunk := range w.chunks {
			w.logBytes += chunk.bytes
		}
		w.liveBytes = w.logBytes
	}
	return w
}

// Begin starts a commit, none of whose records will lie before offset.
func (w *Writer) Begin(offset int64) {
	w.refreshBefore = w.Checkpoint.FirstChunk + w.toRefresh()
	w.offset = offset
	w.commitBytes = 0
}

// toRefresh returns how many of the oldest chunks the next commit should do away with.
func (w *Writer) toRefresh() (chunks uint64) {
	// Leave room for that commit, guessing that it is like the last.
	target := w.liveBytes*3/2 + slackBytes
	excess := w.logBytes + w.commitBytes - target
	if w.RefreshLimitBytes > 0 {
		// A log of several times its target is mostly dead, so more of it can go for the same cost.
		excess = min(excess, w.RefreshLimitBytes*max(1, w.logBytes/target))
	}
	for bytes := int64(0); bytes < excess && chunks < uint64(len(w.chunks)); chunks++ {
		bytes += w.chunks[chunks].bytes
	}
	return chunks
}

// sectionLog is the log as one section sees it.
type sectionLog struct {
	writer *Writer
	id     uint64
}

func (l sectionLog) RefreshBefore() uint64 { return l.writer.refreshBefore }

func (l sectionLog) Put(entry []byte) (chunk uint64) {
	w := l.writer
	if len(w.entries)+len(entry)+2*binary.MaxVarintLen32 > w.chunkBytes {
		w.flush()
	}
	w.entries = wire.AppendSized(binary.AppendUvarint(w.entries, l.id), entry)
	return w.Checkpoint.NextChunk
}

// flush writes the entries as a chunk. Only an entry that is alone can be too
// large for one; it is continued in the next.
func (w *Writer) flush() {
	c := &w.Checkpoint
	for rest := w.entries; len(rest) > 0; {
		part := rest[:min(len(rest), w.chunkBytes)]
		rest = rest[len(part):]

		b := binary.AppendUvarint(beginValue(w.value[:0]), c.NextChunk)
		b = binary.AppendUvarint(b, uint64(len(rest)))
		b = binary.AppendUvarint(b, uint64(len(c.Columns)))
		for _, column := range c.Columns {
			b = binary.AppendUvarint(b, column.ID)
		}
		w.value = sealValue(append(b, part...))
		w.put(chunkKey(c.NextChunk), w.value)
		w.amidEntry = len(rest) > 0

		size := int64(len(w.value)) + chunkOverhead
		w.chunks = append(w.chunks, chunkInfo{w.offset, size})
		w.logBytes += size
		w.commitBytes += size
		w.offset++
		c.NextChunk++
	}
	w.entries = w.entries[:0]
}

// Save writes what changed in each section, ends the commit, and returns the
// value of its checkpoint. A stored section that is not among them is dropped.
// Chunks that no restore needs any more get tombstones, so that compaction removes them.
func (w *Writer) Save(inputs []Input, sections ...Section) (checkpoint []byte) {
	c := &w.Checkpoint
	first := uint64(math.MaxUint64)
	stored := make([]StoredSection, len(sections))
	w.liveBytes = 0
	for i, section := range sections {
		stored[i] = c.findOrAdd(section)
		saved := section.Save(sectionLog{w, stored[i].ID})
		stored[i].progress = progress(saved.Progress)
		first = min(first, saved.OldestChunk)
		w.liveBytes += saved.LiveBytes
	}
	c.Sections = stored
	c.Format = Version
	w.inputs = appendInputs(w.inputs[:0], inputs)
	first = min(first, sectionLog{w, inputsID}.Put(w.inputs))
	w.flush()

	for ; c.FirstChunk < first; c.FirstChunk++ {
		w.put(chunkKey(c.FirstChunk), nil)
		w.logBytes -= w.chunks[0].bytes
		w.chunks = w.chunks[1:]
	}
	c.FirstOffset = w.chunks[0].offset
	return c.Encode()
}

// Reader returns a reader that goes on from the last Save, once that is
// committed, with the sections that it saved. The writer is then of no more use.
func (w *Writer) Reader(sections ...Section) *Reader {
	definitions := make([]string, len(w.Checkpoint.Columns))
	for i, column := range w.Checkpoint.Columns {
		definitions[i] = column.Definition
	}
	r := newReader(&w.Checkpoint, definitions, sections)
	r.chunks = w.chunks
	r.inputs = w.inputs
	return r
}
