package event

import (
	"encoding/binary"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
	"github.com/tidemark-stream/tidemark/internal/wire"
)

// Lookup is an item of LOOKUP: the row of a table whose key is On is called As.
type Lookup struct {
	// Source is a topic, or file:PATH.
	Source string
	On     *expr.Expr
	As     string
	Table  Table
}

// String is the canonical spelling.
func (l Lookup) String() string { return l.Source + " on " + l.On.String() + " as " + l.As }

// A Table holds the rows that a RowReader made. It never blocks, and is safe for concurrent use.
type Table interface {
	// AppendRow appends the row of a key to dst. An error says why the table cannot answer yet.
	AppendRow(dst, key []byte) (out []byte, found bool, err error)
}

type lookup struct {
	on    *operand
	table Table
	// tree has the paths that the job wants from a row, and fields their values, in the order of a packed row.
	tree   *field.Tree
	fields []*field.Value
	// bits are theirs in Event.Missing.
	bits uint64
}

func (b *binder) lookup(spec Lookup) *lookup {
	l := &lookup{on: b.operand(spec.On, inLookup), table: spec.Table, tree: field.NewTree(&b.arena)}
	b.aliases[spec.As] = &l.tree.Scope
	return l
}

// lookUp fills the fields of the event's rows. unfound has the bits of those that have no row.
func (d *Decoder) lookUp(e *Event) (unfound uint64, bad *Invalid, wait error) {
	for _, l := range d.lookups {
		var key, grown []byte
		var found bool
		if bad == nil {
			key, bad = d.keyText(l.on)
		}
		if key != nil {
			if grown, found, wait = l.table.AppendRow(d.arena.Bytes, key); wait != nil {
				return 0, nil, wait
			}
		}
		if found {
			unpackRow(d.arena.Keep(grown), l.fields)
			continue
		}
		l.tree.Clear()
		e.Hints = e.Hints | LookupMiss
		unfound = unfound | l.bits
	}
	return unfound, bad, nil
}

// A packed row has, for each field, its kind and these flags, and then whichever
// of a unit, a binary number and a text it has. Rows are never stored.
const (
	packedKind   = 0x0F
	packedUnit   = 0x10
	packedBinary = 0x20
	packedEnum   = 0x40
)

func packRow(row []byte, fields []*field.Value) []byte {
	for _, v := range fields {
		head := len(row)
		row = append(row, byte(v.Kind))
		if !v.Present() {
			continue
		}
		if v.Unit != field.Auto {
			row[head] |= packedUnit
			row = append(row, byte(v.Unit))
		}
		if v.Binary {
			row[head] |= packedBinary
			row = binary.AppendVarint(binary.AppendVarint(row, v.Coef), int64(v.Scale))
			continue
		}
		if v.Enum {
			row[head] |= packedEnum
			row = binary.AppendVarint(row, v.Coef)
		}
		row = append(binary.AppendUvarint(row, uint64(len(v.Text))), v.Text...)
	}
	return row
}

func unpackRow(row []byte, fields []*field.Value) {
	in := wire.Reader{Data: row}
	for _, v := range fields {
		head := in.Byte()
		*v = (field.Value{Kind: field.Kind(head & packedKind), Binary: head&packedBinary != 0, Enum: head&packedEnum != 0})
		if !v.Present() {
			continue
		}
		if head&packedUnit != 0 {
			v.Unit = field.Unit(in.Byte())
		}
		if v.Binary || v.Enum {
			v.Coef = in.Varint()
		}
		if v.Binary {
			v.Scale = int16(in.Varint())
		} else {
			v.Text = in.Sized()
		}
	}
}

// A RowReader cuts the rows of one table down to the fields that the job names.
// It serves one goroutine, and what it returns is valid until its next call.
type RowReader struct {
	arena   *field.Arena
	fields  []*field.Value
	payload payloadReader
	scanner *jsonscan.Scanner
	row     []byte
}

// NewRowReader returns a reader for the table of o.Lookups[lookup]. It takes either records or JSON, not both.
func NewRowReader(o Options, lookup int) (*RowReader, error) {
	d, err := NewDecoder(o)
	if err != nil {
		return nil, err
	}
	l := d.lookups[lookup]
	return &RowReader{arena: &d.arena, fields: l.fields, payload: newPayloadReader(&d.options, d.shared, l.tree), scanner: jsonscan.New(l.tree), row: []byte{}}, nil
}

// Read reads a record of a topic, in the job's format. The row is nil for a
// tombstone. The error is an *Invalid, or else means that r must be tried again.
// With an *Invalid, the key is there if it could be read.
func (t *RowReader) Read(r *Record) (key, row []byte, err error) {
	t.arena.Bytes = emptied(t.arena.Bytes, maxBatchBytes)
	if key, err = t.payload.Key(r); err != nil {
		return nil, nil, err
	}
	if isTooLarge(r) {
		return key, nil, tooLarge()
	}
	if hasValue, err := t.payload.read(r); err != nil || !hasValue {
		return key, nil, err
	}
	t.row = packRow(t.row[:0], t.fields)
	return key, t.row, nil
}

// ReadJSON reads a member of a file. The error is an *Invalid.
func (t *RowReader) ReadJSON(document []byte) (row []byte, err error) {
	t.arena.Bytes = emptied(t.arena.Bytes, maxBatchBytes)
	if bad := t.scanner.Document(document); bad != nil {
		return nil, bad
	}
	t.row = packRow(t.row[:0], t.fields)
	return t.row, nil
}
