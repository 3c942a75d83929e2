package format

import (
	"bytes"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
	"github.com/tidemark-stream/tidemark/internal/record"
)

// A keyPart reads one value of a key, as a payload's field is read.
type keyPart struct {
	*Reader
	value *field.Value
}

// TypedKey is Key for matching a key with a field's value. Key shows a schema's
// bytes and Connect's decimals in base64, and groups in stored state are named by
// that. Here a key that is one such value, or has it as its only member, is what
// the value would be in a payload.
func (r *Reader) TypedKey(rec *record.Record) ([]byte, error) {
	r.keyShape = shape{}
	text, err := r.Key(rec)
	asWritten := bytes.Equal(text, rec.Key)
	if err != nil || text == nil || asWritten {
		return text, err
	}
	member, shown, ok := onlyValue(text)
	if !ok {
		return text, nil
	}
	v := r.typedValue(rec, member)
	if v.Kind != field.Number && v.Kind != field.Text {
		return text, nil
	}
	typed := v.Bytes(r.target.Tree.Arena)
	if len(typed) == 0 || bytes.Equal(typed, shown) {
		return text, nil
	}
	return typed, nil
}

// typedValue reads a member of the key that Key has just opened. It is missing if the key has no schema.
func (r *Reader) typedValue(rec *record.Record, member string) field.Value {
	if r.keyShape == (shape{}) {
		return jsonscan.TypedConnectKey(rec.Key, member, r.target.Tree.Arena)
	}
	return r.memberOfKey(member)
}

// memberOfKey is typedValue for a key that a registry's schema has opened.
func (r *Reader) memberOfKey(member string) field.Value {
	part := r.keyPart(member)
	part.target.Tree.Clear()
	if part.codec(r.keyShape).Fill(r.keyPayload) != nil {
		return field.Value{}
	}
	return *part.value
}

// onlyValue returns the name and the text of an object's one member. For a key
// that is no object, the path is empty.
func onlyValue(key []byte) (path string, text []byte, ok bool) {
	object, isJSON := jsonscan.Parse(key)
	if !isJSON || object.Kind != field.Object {
		return "", key, true
	}
	members := 0
	for name, v := range jsonscan.Children(object) {
		members++
		path, text = string(name), v.Text
	}
	return path, text, members == 1
}

func (r *Reader) keyPart(path string) keyPart {
	part, ok := r.keyParts[path]
	if !ok {
		tree := field.NewTree(r.target.Tree.Arena)
		part.value = tree.Want(path)
		part.Reader = r.shared.NewReader(tree)
		if r.keyParts == nil {
			r.keyParts = map[string]keyPart{}
		}
		remember(r.keyParts, path, part)
	}
	return part
}

// RespellUUID gives the text of a UUID's 16 bytes, or the bytes of its text. It gives nil for anything else.
func RespellUUID(key []byte, a *field.Arena) []byte {
	var raw [uuidSize]byte
	switch {
	case len(key) == uuidSize:
		return a.Keep(appendUUID(a.Bytes, key))
	case len(key) == uuidTextSize && readUUID(raw[:0], key):
		return a.Keep(append(a.Bytes, raw[:]...))
	default:
		return nil
	}
}
