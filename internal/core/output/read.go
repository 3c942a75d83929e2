package output

import (
	"encoding/base64"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
	"github.com/tidemark-stream/tidemark/windows"
)

// Written is a result read back from its record. It has no TimeMs, Rank or Columns.
type Written struct {
	Result
	// Content is a hash of what the result says of its window: the columns that
	// are not null in any order, the rank, whether it is retracted, and its format.
	Content uint64
}

// A Reader reads the results of one job, in either format.
type Reader struct {
	fields, connectNames []string

	written Written
	columns []event.KeyColumn
	key     []byte
}

// NewReader returns a reader for results with the key fields of o.
func NewReader(o Options) *Reader {
	r := &Reader{fields: o.KeyFields, connectNames: keyColumnNames(o), columns: make([]event.KeyColumn, max(len(o.KeyFields), 1))}
	for i, name := range o.KeyFields {
		r.columns[i].Name = []byte(name)
	}
	return r
}

// Read returns nil for a value that is no result with the job's key fields.
// What it returns is valid until the next call.
func (r *Reader) Read(value []byte) *Written {
	const needed = 4 // window_start, window_end, firing, revision
	w := &r.written
	*w = Written{}
	keyNames := []string{"key"}
	object, ok := jsonscan.ConnectKey(value)
	if ok {
		keyNames, w.Content = r.connectNames, 1
	} else {
		object, ok = jsonscan.Parse(value)
	}
	var found, keyColumns int
	var inBase64 bool
	for name, v := range jsonscan.Children(object) {
		valid := true
		switch column := slices.Index(keyNames, string(name)); {
		case column >= 0 && v.Kind == field.Object:
			for name, v := range jsonscan.Children(v) {
				ok = ok && len(r.fields) > 1 && r.setColumn(slices.Index(r.fields, string(name)), v)
				keyColumns++
			}
		case column >= 0:
			valid = r.setColumn(column, v)
			keyColumns++
		case !v.Present():
		case string(name) == "key_encoding":
			inBase64 = true
		case string(name) == "window":
			w.Window = string(v.Text)
		case string(name) == "replaces":
			w.Replaces, valid = readSpans(v)
		case string(name) == "window_start":
			w.StartMs, valid = readTime(v)
			found++
		case string(name) == "window_end":
			w.EndMs, valid = readTime(v)
			found++
		case string(name) == "firing":
			w.Firing = windows.Firing(v.Text)
			found++
		case string(name) == "revision":
			revision, err := strconv.Atoi(string(v.Text))
			w.Revision = revision
			valid = err == nil && revision >= 0
			found++
		default:
			w.Retracted = w.Retracted || string(name) == "retracted" && string(v.Text) == "true"
			w.Content += xxh3.HashSeed(v.Text, xxh3.Hash(name)+uint64(v.Kind))
		}
		ok = ok && valid
	}
	if !ok || found != needed || keyColumns != len(r.columns) || inBase64 && !r.decodeColumns() {
		return nil
	}
	r.key = event.JoinKey(r.key[:0], r.columns)
	w.Key = r.key
	return w
}

func (r *Reader) setColumn(i int, v field.Value) (ok bool) {
	if i < 0 {
		return false
	}
	c := &r.columns[i]
	c.Text, c.Null = v.Text, v.Kind == field.Null
	if c.Null {
		c.Text = nil
	}
	return c.Null || v.Kind == field.Text && len(r.fields) > 0
}

func (r *Reader) decodeColumns() (ok bool) {
	for i := range r.columns {
		var err error
		if r.columns[i].Text, err = base64.StdEncoding.AppendDecode(nil, r.columns[i].Text); err != nil {
			return false
		}
	}
	return true
}

func readTime(v field.Value) (ms int64, ok bool) {
	if v.Kind == field.Number {
		ms, err := strconv.ParseInt(string(v.Text), 10, 64)
		return ms, err == nil
	}
	t, err := time.Parse(time.RFC3339, string(v.Text))
	return t.UnixMilli(), err == nil
}

func readSpans(list field.Value) (spans []windows.Span, ok bool) {
	if list.Kind == field.Text { // as Connect has it
		if list, ok = jsonscan.Parse(list.Text); !ok {
			return nil, false
		}
	}
	for _, item := range jsonscan.Children(list) {
		startMs, hasStart := readTime(jsonscan.Member(item, "window_start"))
		endMs, hasEnd := readTime(jsonscan.Member(item, "window_end"))
		if !hasStart || !hasEnd {
			return nil, false
		}
		spans = append(spans, windows.Span{StartMs: startMs, EndMs: endMs})
	}
	return spans, true
}
