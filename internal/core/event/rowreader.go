package event

import (
	"encoding/binary"
	"errors"
	"regexp"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/internal/wire"
)

// A RowReader cuts the rows of one table down to the fields that the job names.
// It serves one goroutine, and what it returns is valid until its next call.
type RowReader struct {
	arena  *field.Arena
	fields []*field.Value
	needs  []string
	// doubt is the first thing that made a row look misread, until Warnings has returned it.
	doubt   string
	doubted bool
	tree    *field.Tree
	shared  *format.Shared
	payload payloadReader
	scanner *jsonscan.Scanner
	row     []byte

	// since is the row's field that dates it. It is nil if none does, or if the Kafka timestamp does.
	since     *field.Value
	sinceName *field.Name
	sinceMs   int64
	// A date is read in any known spelling, or else in TIME_FORMAT.
	anyTime, jobTime *times.Reader
}

// NewRowReader returns a reader for the table of o.Lookups[lookup]. It takes either records or JSON, not both.
func NewRowReader(o Options, lookup int) (*RowReader, error) {
	d, err := NewDecoder(o)
	if err != nil {
		return nil, err
	}
	l := d.lookups[lookup]
	t := &RowReader{
		arena:     &d.arena,
		fields:    l.fields,
		needs:     d.neededPaths(&l.tree.Scope),
		tree:      l.tree,
		shared:    d.shared,
		row:       []byte{},
		sinceName: l.Since,
		anyTime:   times.NewReader(times.Format{}, o.Zone, o.InputZone),
		jobTime:   d.times,
	}
	if l.Since != nil && l.Since.Source == field.Payload {
		t.since = l.tree.Want(l.Since.Path)
		t.needs = append(t.needs, l.Since.Path)
	}
	if l.Format != nil {
		own := *l.Format
		own.Named = t.needs
		if t.shared, err = format.New(own); err != nil {
			inOwnWords := strings.NewReplacer("SCHEMA_FILE", "the schema of "+l.Source, "SCHEMA_MESSAGE", "message")
			return nil, errors.New(inOwnWords.Replace(err.Error()))
		}
	}
	t.payload = newPayloadReader(&d.options, t.shared, l.tree)
	t.scanner = jsonscan.New(l.tree)
	return t, nil
}

// neededPaths lists the paths in a scope that settings name.
func (b *binder) neededPaths(scope *field.Scope) (paths []string) {
	for _, w := range b.wanted {
		for _, node := range scope.Wanted {
			if node.Into == w.value && node.Path != "" {
				paths = append(paths, node.Path)
			}
		}
	}
	return paths
}

// Needs lists the paths in a row that settings name.
func (t *RowReader) Needs() []string { return t.needs }

// Keeps reports whether some setting names a member of the row, or the whole row.
func (t *RowReader) Keeps(member string) bool {
	return t.tree.Root.Into != nil || t.tree.Root.Members[member] != nil
}

// Warnings returns those about the rows and their format that are new since the last call.
func (t *RowReader) Warnings() []string {
	warnings := t.shared.Warnings()
	if t.doubt != "" {
		warnings = append(warnings, t.doubt)
		t.doubt = ""
	}
	return warnings
}

func (t *RowReader) warnOnce(sentence string) {
	if !t.doubted {
		t.doubt = sentence
		t.doubted = true
	}
}

// SinceMs is the time from which the row that was read last is valid, in a table
// with since. For a tombstone, it is the Kafka timestamp.
func (t *RowReader) SinceMs() int64 { return t.sinceMs }

// Read reads a record of a topic, in the job's format. The row is nil for a
// tombstone. The error is an *Invalid, or else means that r must be tried again.
// With an *Invalid, the key is there if it could be read.
func (t *RowReader) Read(r *Record) (key, row []byte, err error) {
	t.arena.Bytes = emptied(t.arena.Bytes, maxBatchBytes)
	t.sinceMs = r.TimestampMs
	if key, err = t.payload.TypedKey(r); err != nil {
		return nil, nil, err
	}
	if isTooLarge(r) {
		return key, nil, tooLarge()
	}
	hasValue, err := t.payload.read(r)
	datedByKafka := t.sinceName != nil && (t.since == nil || !hasValue)
	switch {
	case err != nil:
		return key, nil, err
	case datedByKafka && r.TimestampMs <= 0:
		return nil, nil, field.Invalidf(ReasonTime, "it has no Kafka timestamp to date it by")
	case !hasValue:
		return key, nil, nil
	}
	row, err = t.pack()
	return key, row, err
}

// ReadJSON reads a row of a file. The error is an *Invalid.
func (t *RowReader) ReadJSON(document []byte) (row []byte, err error) {
	t.arena.Bytes = emptied(t.arena.Bytes, maxBatchBytes)
	if bad := t.scanner.Document(document); bad != nil {
		return nil, bad
	}
	return t.pack()
}

func (t *RowReader) pack() (row []byte, err error) {
	if t.since != nil {
		if bad := t.readSince(); bad != nil {
			return nil, bad
		}
	}
	if t.tree.Unread && t.sinceName == nil && len(t.needs) > 0 {
		t.warnOnce("a row is an array, and so has no field " + t.needs[0] + "; if it lists the versions of a row, add since and the field that dates them to TIDEMARK_LOOKUP")
	}
	t.row = packRow(t.row[:0], t.fields)
	return t.row, nil
}

// dateAsNumber matches 46095 and 20260314. As seconds, they would date every version in 1970.
var dateAsNumber = regexp.MustCompile(`^(?:[2-7]\d{4}(?:\.\d+)?|(?:19|20)\d{6})$`)

func (t *RowReader) readSince() *Invalid {
	subject := "the field " + t.sinceName.Path + ", which since names,"
	ms, cause := t.anyTime.Read(t.since)
	if cause != "" {
		var again string
		if ms, again = t.jobTime.Read(t.since); again != "" {
			return field.Blame(ReasonTime, subject, t.since, cause)
		}
	}
	if t.since.Kind == field.Text && dateAsNumber.Match(t.since.Text) && times.Odd(ms) {
		return field.Blame(ReasonTime, subject, t.since, "looks like a spreadsheet's number for a day, or a date without dashes; write a date as 2026-03-14")
	}
	t.sinceMs = ms
	// Nothing is odd about 0 or 9999-12-31, which people write for "always" and "never".
	if _, isNumber := t.since.Number(); isNumber && ms != 0 && times.Odd(ms) {
		t.warnOnce(subject + " has a number that gives a time before 1980 or after 2200; a number is read as the time since 1970, so write a date as 2026-03-14")
	}
	return nil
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
