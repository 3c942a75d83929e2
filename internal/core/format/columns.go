package format

import (
	"encoding/binary"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
	"github.com/tidemark-stream/tidemark/internal/record"
)

// together is what was last read into columns.
type together struct {
	payloads fill.Payloads
	columns  *field.Columns
	doubt    Doubt
	// loaded is set while the tree holds one of the rows, so that only their values differ for the next.
	loaded bool
}

// maxColumnBytes is the largest record that is read into columns. A larger one would gain nothing.
const maxColumnBytes = 64 << 10

func isSmall(rec *record.Record) bool {
	return rec.OversizeBytes == 0 && len(rec.Key)+len(rec.Value) <= maxColumnBytes
}

// FillColumns reads up to field.MaxRows records of one topic together, and returns the rows that
// the columns have until the next call. Those have the usual frame, and nothing faulty or unusual
// in their payload. The others are for Fill.
func (r *Reader) FillColumns(records []record.Record) (*field.Columns, field.Rows) {
	records = records[:min(len(records), field.MaxRows)]
	t := &r.together
	var rows field.Rows
	switch u := &r.usual; {
	case r.options.Format == JSON:
		t.columns = r.scanner.Columns()
		rows = r.scanColumns(records)
	case u.codec != nil && u.topic.name == records[0].Topic:
		t.columns, rows = u.FillColumns(&t.payloads, u.unframe(records, &t.payloads))
		t.doubt = u.doubt
	}
	t.loaded = false
	return t.columns, rows
}

// unframe gives the payloads of the records that have the usual frame.
func (u *usual) unframe(records []record.Record, into *fill.Payloads) (rows field.Rows) {
	clear(into[:])
	// Nearly every frame fits a word, and comparing that costs less than calling u.frames.
	var padded [8]byte
	size := copy(padded[:], u.prefix)
	word, mask := binary.LittleEndian.Uint64(padded[:]), uint64(1)<<(8*size)-1
	for row := range records {
		rec := &records[row]
		fitsWord := len(u.prefix) <= 8 && len(rec.Value) >= 8
		isSurelyUsual := fitsWord && rec.Headers == nil && binary.LittleEndian.Uint64(rec.Value)&mask == word
		if isSmall(rec) && (isSurelyUsual || u.frames(rec)) {
			into[row] = rec.Value[len(u.prefix):]
			rows |= field.Row(row)
		}
	}
	return rows
}

// scanColumns goes document by document, since nothing says where a member of JSON will be.
func (r *Reader) scanColumns(records []record.Record) (rows field.Rows) {
	tree, columns := r.target.Tree, r.scanner.Columns()
	columns.Clear(field.FirstRows(len(records)))
	for row := range records {
		rec := &records[row]
		if rec.Value == nil || !isSmall(rec) {
			continue
		}
		if r.options.Framing == AnyFraming && r.scanner.SkimRow(rec.Value, row) {
			rows |= field.Row(row)
			continue
		}
		r.borrowed = false
		isValid := r.fillJSON(rec) == nil
		isUnusual := r.borrowed || tree.Tombstone || tree.Unread
		if isValid && !isUnusual {
			columns.Store(tree, row)
			rows |= field.Row(row)
		}
	}
	return rows
}

// ColumnDoubt is what Doubt would be for each row of the columns.
func (r *Reader) ColumnDoubt() Doubt { return r.together.doubt }

// Load does for one of those rows what Fill would.
func (r *Reader) Load(row int) {
	t := &r.together
	if !t.loaded {
		r.target.Tree.Clear()
		r.borrowed = false
		r.doubt = t.doubt
		t.loaded = true
	}
	t.columns.Load(row)
}
