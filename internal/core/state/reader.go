package state

import (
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

// Reader reads the chunks of one checkpoint.
type Reader struct {
	checkpoint *Checkpoint
	chunks     []chunkInfo
	inputs     []byte
	err        error
	refusedBy  uint64 // the section that ended the reading, if one did

	continued []byte // the parts so far of an entry that spans chunks
	beganIn   uint64
	columns   []int
}

// NewReader returns a reader whose entries are mapped to the checkpoint's
// columns, so call SetColumns first.
func NewReader(c *Checkpoint) *Reader { return &Reader{checkpoint: c} }

// Checkpoint returns the checkpoint that is being read.
func (r *Reader) Checkpoint() *Checkpoint { return r.checkpoint }

// Restore fills new sections from the records between the checkpoint's
// FirstOffset and the checkpoint. One that is not stored, or was stored under
// another definition, stays as it is.
func (r *Reader) Restore(records iter.Seq[Record], sections ...Section) error {
	r.restore(records, sections, map[uint64]func(windows.Entry) bool{})
	if r.err == nil && r.nextChunk() != r.checkpoint.NextChunk {
		r.err = r.missing()
	}
	return r.err
}

// restore nests the sections' loops over their entries, so that one pass over
// the records, in the innermost, feeds them all.
func (r *Reader) restore(records iter.Seq[Record], sections []Section, takers map[uint64]func(windows.Entry) bool) {
	if len(sections) == 0 {
		r.deal(records, takers)
		return
	}
	stored, ok := r.checkpoint.find(sections[0])
	if !ok {
		r.restore(records, sections[1:], takers)
		return
	}
	err := sections[0].Restore(windows.Progress(stored.progress), func(yield func(windows.Entry) bool) {
		takers[stored.ID] = yield
		r.restore(records, sections[1:], takers)
	})
	// A fault of the log, or in another section, leaves this one incomplete too.
	if err != nil && (r.err == nil || r.refusedBy == stored.ID) {
		r.err = damaged("section %q: %v", stored.Name, err)
	}
}

// deal gives each entry to its section, until one of them refuses or the log has a fault.
func (r *Reader) deal(records iter.Seq[Record], takers map[uint64]func(windows.Entry) bool) {
	for record := range records {
		entries := wire.Reader{}
		if entries.Data, r.err = r.readChunk(record); r.err != nil {
			return
		}
		for entries.More() {
			id, data := entries.Uvarint(), entries.Sized()
			switch take := takers[id]; {
			case entries.Failed || id == 0 || id > max(r.checkpoint.LastSectionID, inputsID):
				r.err = damaged("chunk %d has an entry that cannot be read", r.beganIn)
				return
			case id == inputsID:
				r.inputs = append(r.inputs[:0], data...)
			case take != nil && !take(windows.Entry{Data: data, Chunk: r.beganIn, Columns: r.columns}):
				r.err = damaged("chunk %d has an entry that its section refuses", r.beganIn)
				r.refusedBy = id
				return
			}
		}
	}
}

func (r *Reader) nextChunk() uint64 { return r.checkpoint.FirstChunk + uint64(len(r.chunks)) }

// readChunk returns the whole entries that a record completes.
func (r *Reader) readChunk(record Record) ([]byte, error) {
	number, ok := chunkNumber(record.Key)
	if !ok || number < r.checkpoint.FirstChunk {
		return nil, nil
	}
	if number < r.nextChunk() {
		return nil, damaged("chunk %d was overwritten or deleted", number)
	}
	if number > r.nextChunk() || record.Value == nil {
		return nil, r.missing()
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

// Inputs returns how far the partitions had been read, after Restore.
func (r *Reader) Inputs() ([]Input, error) {
	if r.err != nil {
		return nil, r.err
	}
	return decodeInputs(r.inputs)
}
