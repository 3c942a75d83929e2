package event

import (
	"encoding/binary"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// A keyReader reads KEY_FIELDS, or DEDUP_BY, into the encoding of key.go.
type keyReader []keyPart

type keyPart struct {
	*operand
	// name is empty in an id, which nobody reads back.
	name string
	text []byte
}

func (b *binder) keyReader(items expr.List, in setting) (r keyReader) {
	for _, item := range items {
		part := keyPart{operand: b.lasting(item, in)}
		if in == inKeyFields {
			part.name = item.Name()
		}
		r = append(r, part)
	}
	return r
}

func (d *Decoder) readKeyAndID(e *Event) (bad *Invalid) {
	var nulls int
	if e.Key, nulls, bad = d.readKey(d.key); nulls > 0 && nulls == len(d.key) {
		e.Hints |= NullKey
	}
	if d.id != nil && bad == nil {
		e.ID, bad = d.readID()
	}
	return bad
}

func (d *Decoder) readKey(parts keyReader) (key []byte, nulls int, bad *Invalid) {
	size := 0
	for i := range parts {
		p := &parts[i]
		if v := p.direct; v != nil && v.Kind == field.Text && len(v.Text) > 0 {
			p.text = v.Text
		} else if p.text, bad = d.keyText(p.operand); bad != nil {
			return nil, 0, bad
		} else if p.text == nil {
			nulls++
		}
		if size += len(p.text); size > MaxKeyBytes {
			return nil, 0, p.blame(field.Invalidf(ReasonTooLarge, "%s makes the key longer than the limit of %d KiB", p.Subject(), MaxKeyBytes>>10))
		}
	}
	a := &d.arena
	switch {
	case len(parts) > 1:
		key = append(a.Bytes, tagColumns)
		for i := range parts {
			key = parts[i].appendColumn(key)
		}
		return a.Keep(key), nulls, nil
	case nulls == len(parts):
		return nil, nulls, nil
	case !isPlainKey(parts[0].text):
		return a.Keep(append(append(a.Bytes, tagText), parts[0].text...)), 0, nil
	default:
		return d.own(parts[0].text), 0, nil
	}
}

// isPlainKey reports whether a text is its own encoding.
func isPlainKey(text []byte) bool {
	return len(text) > 0 && len(text) <= MaxKeyBytes && text[0] < tagColumns
}

func (p *keyPart) appendColumn(key []byte) []byte {
	key = append(binary.AppendUvarint(key, uint64(len(p.name))), p.name...)
	if p.text == nil {
		return append(key, 0)
	}
	return append(binary.AppendUvarint(key, uint64(len(p.text))+1), p.text...)
}

// keyText returns the text by which a value compares as a key, or nil for null.
func (d *Decoder) keyText(from *operand) ([]byte, *Invalid) {
	switch v := from.get(); {
	case d.compiler.Fault != nil:
		return nil, d.fault(from.setting)
	case !v.Present():
		return nil, nil
	case v.Kind == field.Array:
		return nil, from.refuse(v, "is an array, which cannot be a key; name an element in "+from.name+", or make each an event with UNNEST")
	case v.Kind == field.Object:
		return nil, from.refuse(v, "is an object, which cannot be a key; name a field inside it in "+from.name)
	case v.Binary || len(v.Text) > 0:
		return v.Bytes(&d.arena), nil
	case v.Kind == field.Number:
		return nil, from.refuse(v, expr.NotANumber(v))
	default:
		return []byte{}, nil
	}
}
