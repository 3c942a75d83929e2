package jsonscan

import (
	"bytes"
	"iter"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// Parse reads b if it is exactly one JSON value.
func Parse(b []byte) (v field.Value, ok bool) {
	v, end := valueAt(b, skipSpace(b, 0))
	return v, end >= 0 && skipSpace(b, end) == len(b)
}

// valueAt reads the value that starts at b[i]. Its end is negative if there is none.
func valueAt(b []byte, i int) (v field.Value, end int) {
	var s Scanner
	if end = s.value(b, i, nil, 0); end < 0 {
		return v, end
	}
	switch v.Text = b[i:end]; b[i] {
	case '"':
		v.Kind, v.Text = field.Text, b[i+1:end-1]
		if bytes.IndexByte(v.Text, '\\') >= 0 {
			v.Text = appendUnescaped(nil, v.Text)
		}
	case '{':
		v.Kind = field.Object
	case '[':
		v.Kind = field.Array
	case 't', 'f':
		v.Kind = field.Bool
	case 'n':
		v.Kind = field.Null
	default:
		v.Kind = field.Number
	}
	return v, end
}

// Children yields the members of an object, or the elements of an array with nil
// names. It is for the uncommon paths, and reads valid JSON only.
func Children(v field.Value) iter.Seq2[[]byte, field.Value] {
	return func(yield func([]byte, field.Value) bool) {
		if v.Kind != field.Object && v.Kind != field.Array {
			return
		}
		b := v.Text
		for i := skipSpace(b, 1); i < len(b)-1; i = skipSpace(b, skipSpace(b, i)+1) {
			var name, child field.Value
			if v.Kind == field.Object {
				name, i = valueAt(b, i)
				i = skipSpace(b, skipSpace(b, i)+1)
			}
			if child, i = valueAt(b, i); i < 0 || !yield(name.Text, child) {
				return
			}
		}
	}
}

// Member returns an object's first member with one of the names.
func Member(v field.Value, names ...string) field.Value {
	for name, child := range Children(v) {
		for _, wanted := range names {
			if string(name) == wanted {
				return child
			}
		}
	}
	return field.Value{}
}
