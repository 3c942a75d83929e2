package state

import (
	"errors"
	"iter"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows"
)

// Record is a committed record of a state topic. Its bytes are only lent.
type Record struct {
	Offset     int64
	Key, Value []byte
}

// IsCheckpoint reports whether the record has the key of a checkpoint. Without a value, it erases the state.
func (r Record) IsCheckpoint() bool { return string(r.Key) == CheckpointKey }

// ErrReshaped says that a commit has other aggregates or sections than the one
// before. The state must be read anew, from that commit's checkpoint.
var ErrReshaped = errors.New("the state has changed its shape")

// Reader follows a log, and fills sections from it. After an error they are of no use.
type Reader struct {
	// stored is the checkpoint as the log has it, and checkpoint the same with today's columns.
	stored, checkpoint *Checkpoint
	definitions        []string
	// sections are by their stored id.
	sections map[uint64]Section

	// chunks are those that have been read, and the first of them has the number firstChunk.
	chunks     []chunkInfo
	firstChunk uint64
	// These are what only the next checkpoint can vouch for: the greatest chunk
	// that has been deleted, and the greatest id of an entry's section.
	lastDeleted, lastSectionID uint64
	inputs                     []byte

	// continued is the parts so far of an entry that spans chunks, the first of which is beganIn.
	continued []byte
	beganIn   uint64
	// columns maps those of the chunk in hand to today's.
	columns []int
}

// NewReader returns a reader for the records from a checkpoint's FirstOffset on.
// definitions are today's aggregates. The sections must be empty. One that is not
// stored, or was stored under another definition, stays so.
func NewReader(c *Checkpoint, definitions []string, sections ...Section) (*Reader, error) {
	r := newReader(c, definitions, sections)
	// That tells the sections what has expired, so that they need not take it in.
	return r, r.settleSections()
}

func newReader(c *Checkpoint, definitions []string, sections []Section) *Reader {
	r := &Reader{definitions: definitions, sections: map[uint64]Section{}, firstChunk: c.FirstChunk}
	r.setCheckpoint(c)
	for _, section := range sections {
		if stored, ok := c.find(section); ok {
			r.sections[stored.ID] = section
		}
	}
	return r
}

func (r *Reader) setCheckpoint(c *Checkpoint) {
	r.stored = c
	r.checkpoint = new(*c)
	r.checkpoint.SetColumns(r.definitions)
}

// Checkpoint returns that of the last commit, with today's columns.
func (r *Reader) Checkpoint() *Checkpoint { return r.checkpoint }

// Restore reads all the records of the checkpoint that the reader was made for.
func (r *Reader) Restore(records iter.Seq[Record]) error {
	for record := range records {
		if err := r.Apply(record); err != nil {
			return err
		}
	}
	return r.Settle(r.stored)
}

// Apply takes the next record, and passes over all but chunks. The sections are
// then in no state to be used, until Settle has been called.
func (r *Reader) Apply(record Record) error {
	data, err := r.readChunk(record)
	if err != nil {
		return err
	}
	for entries := (wire.Reader{Data: data}); entries.More(); {
		id := entries.Uvarint()
		entry := entries.Sized()
		if entries.Failed || id == 0 {
			return damaged("chunk %d has an entry that cannot be read", r.beganIn)
		}
		r.lastSectionID = max(r.lastSectionID, id)
		if id == inputsID {
			r.inputs = append(r.inputs[:0], entry...)
		}
		section, wanted := r.sections[id]
		if !wanted {
			continue
		}
		if err := section.Apply(windows.Entry{Data: entry, Chunk: r.beganIn, Columns: r.columns}); err != nil {
			return damaged("section %q: %v", section.Name, err)
		}
	}
	return nil
}

// Settle ends a commit with its checkpoint. The sections are then what a restore of that commit would give.
func (r *Reader) Settle(c *Checkpoint) error {
	switch {
	case !c.hasShapeOf(r.stored):
		return ErrReshaped
	case r.nextChunk() < c.NextChunk:
		return r.missing()
	case r.nextChunk() > c.NextChunk, c.FirstChunk < r.firstChunk:
		return damaged("the checkpoint does not name the chunks that come before it")
	case r.lastDeleted >= c.FirstChunk:
		return damaged("chunk %d was overwritten or deleted", r.lastDeleted)
	case r.lastSectionID > max(c.LastSectionID, inputsID):
		return damaged("a chunk has an entry that cannot be read")
	}
	r.chunks = r.chunks[c.FirstChunk-r.firstChunk:]
	r.firstChunk = c.FirstChunk
	r.setCheckpoint(c)
	return r.settleSections()
}

func (r *Reader) settleSections() error {
	for _, stored := range r.stored.Sections {
		section, wanted := r.sections[stored.ID]
		if !wanted {
			continue
		}
		if err := section.Settle(windows.Progress(stored.progress)); err != nil {
			return damaged("section %q: %v", stored.Name, err)
		}
	}
	return nil
}

func (r *Reader) nextChunk() uint64 { return r.firstChunk + uint64(len(r.chunks)) }

// Amid reports whether chunks have been read that no checkpoint has ended yet.
func (r *Reader) Amid() bool { return r.nextChunk() != r.stored.NextChunk }

// readChunk returns the whole entries that a record completes.
func (r *Reader) readChunk(record Record) ([]byte, error) {
	number, isChunk := chunkNumber(record.Key)
	switch {
	case !isChunk || number < r.firstChunk:
		return nil, nil
	case number > r.nextChunk(), number == r.nextChunk() && record.Value == nil:
		return nil, r.missing()
	case record.Value == nil:
		r.lastDeleted = max(r.lastDeleted, number)
		return nil, nil
	case number < r.nextChunk():
		return nil, damaged("chunk %d was overwritten or deleted", number)
	}
	body, err := openValue(string(record.Key), record.Value)
	if err != nil {
		return nil, err
	}
	r.chunks = append(r.chunks, chunkInfo{record.Offset, int64(len(record.Value)) + chunkOverhead})
	chunk := wire.Reader{Data: body}
	stated := chunk.Uvarint()
	toCome := chunk.Uvarint()
	r.columns = r.columns[:0]
	for n := chunk.Uvarint(); n > 0 && !chunk.Failed; n-- {
		id := chunk.Uvarint()
		r.columns = append(r.columns, slices.IndexFunc(r.checkpoint.Columns, func(c Column) bool { return c.ID == id }))
	}
	if chunk.Failed || stated != number {
		return nil, damaged("the record %s holds another chunk", record.Key)
	}
	if r.continued == nil {
		r.beganIn = number
		if toCome == 0 {
			return chunk.Data, nil
		}
	}
	r.continued = append(r.continued, chunk.Data...)
	if toCome > 0 {
		return nil, nil
	}
	whole := r.continued
	r.continued = nil
	return whole, nil
}

func (r *Reader) missing() error { return damaged("chunk %d is missing", r.nextChunk()) }

// Inputs returns how far the partitions had been read, as of the last Settle.
// Their watermarks are valid until the next Apply.
func (r *Reader) Inputs() ([]Input, error) { return decodeInputs(r.inputs) }
