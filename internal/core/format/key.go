package format

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
	"github.com/tidemark-stream/tidemark/internal/record"
)

const (
	intSize, longSize, uuidSize, uuidTextSize = 4, 8, 16, 36
	// Registries count their ids up from a small number.
	maxUsualID = 1<<24 - 1
)

// Key returns the record's key as text, or nil for null. It lies in the record or in the tree's arena.
func (r *Reader) Key(rec *record.Record) ([]byte, error) {
	key, a := rec.Key, r.target.Tree.Arena
	switch format := r.options.KeyFormat; {
	case key == nil || format == BytesKey:
		return key, nil
	case format == AnyKey:
		return r.anyKey(rec)
	case format == IntKey && len(key) == intSize:
		return a.Keep(strconv.AppendInt(a.Bytes, int64(int32(binary.BigEndian.Uint32(key))), 10)), nil
	case format == LongKey && len(key) == longSize:
		return a.Keep(strconv.AppendInt(a.Bytes, int64(binary.BigEndian.Uint64(key)), 10)), nil
	case format == UUIDKey && len(key) == uuidSize:
		return a.Keep(appendUUID(a.Bytes, key)), nil
	case format == UUIDKey && len(key) == uuidTextSize:
		// Java's UUIDSerializer writes text.
		var raw [uuidSize]byte
		if readUUID(raw[:0], key) {
			return a.Keep(appendUUID(a.Bytes, raw[:])), nil
		}
	case format == RegistryKey:
		if f, ok := r.keyFrame(rec); ok {
			r.enter(rec)
			v, err := r.openKey(&f)
			return keyText(&v), err
		}
	}
	return nil, field.Invalidf(field.ReasonKey, "kafka:key is not written as KEY_FORMAT=%s says; it has %d bytes", r.options.KeyFormat, len(key))
}

var uuidGroups = [...]int{4, 2, 2, 2, 6}

func appendUUID(text, raw []byte) []byte {
	for _, size := range uuidGroups {
		text = append(hex.AppendEncode(text, raw[:size]), '-')
		raw = raw[size:]
	}
	return text[:len(text)-1]
}

func readUUID(raw, text []byte) bool {
	for _, size := range uuidGroups {
		var err error
		if raw, err = hex.AppendDecode(raw, text[:2*size]); err != nil || (len(text) > 2*size && text[2*size] != '-') {
			return false
		}
		text = text[min(2*size+1, len(text)):]
	}
	return true
}

func (r *Reader) keyFrame(rec *record.Record) (frame, bool) {
	if f, ok := headerFrame(rec.Header(keySchemaHeader), rec.Key); ok {
		return f, true
	}
	if r.options.asksApicurio() {
		if f, ok := keyHeaders.frame(rec, rec.Key); ok {
			// If the value is Protobuf too, the header for the message is that of the value.
			f.message = nil
			return f, f.head != nil
		}
		if r.looksLikeApicurio(rec.Key) {
			return cutFrame(Apicurio, rec.Key)
		}
	}
	return cutFrame(Confluent, rec.Key)
}

func keyText(v *field.Value) []byte {
	switch {
	case !v.Present():
		return nil
	case v.Text == nil:
		return []byte{}
	default:
		return v.Text
	}
}

// anyKey takes a key out of its Connect envelope or registry frame, so that a new
// version of its schema does not make it another key. Any other stays as it is.
func (r *Reader) anyKey(rec *record.Record) ([]byte, error) {
	key := rec.Key
	r.enter(rec)
	if len(key) > 0 && key[0] == '{' {
		if v, ok := jsonscan.ConnectKey(key); ok {
			return keyText(&v), nil
		}
	}
	if len(rec.Headers) > 0 || (len(key) > 0 && key[0] == 0) {
		f, ok := r.keyFrame(rec)
		if ok && (f.inHeader || f.Framing == Apicurio || mayBeID(frameNumber(key), rec)) {
			return r.framedKey(&f, key)
		}
	}
	if len(key) == 0 || r.topic.has(plainKeys|framedKeys) {
		return key, nil
	}
	return key, r.learn(plainKeys)
}

// mayBeID rules out nearly all random keys that start with a zero. A large id is
// believed only beside a value that has one too.
func mayBeID(id int, rec *record.Record) bool {
	if id <= maxUsualID {
		return id > 0
	}
	value, framed := cutFrame(Confluent, rec.Value)
	return framed && frameNumber(value.head) > maxUsualID
}

// framedKey is for a key that starts like a frame, as many numbers do. Those must
// not cost a look-up each.
func (r *Reader) framedKey(f *frame, key []byte) ([]byte, error) {
	t := r.topic
	doubtful := !f.inHeader && f.Framing == Confluent && (len(key) == longSize || len(key) == uuidSize)
	switch {
	case doubtful && t.has(plainKeys):
		return key, nil
	case t.has(framedKeys):
	case r.Ahead:
		return nil, ErrInTurn
	case t.has(falseFrames) && !f.inHeader && r.options.Registry != nil:
		if registered, err := r.keysAreRegistered(); !registered {
			return key, err
		}
	}
	v, err := r.openKey(f)
	switch {
	case err != nil && field.AsInvalid(err) == nil:
		return nil, err
	case t.has(framedKeys) && err != nil:
		return key, nil
	case err != nil:
		return key, r.learn(plainKeys | falseFrames)
	case t.has(framedKeys) || f.inHeader || len(key) != longSize:
		return keyText(&v), r.learn(framedKeys)
	}
	// It reads as a long too, and no key before it read only one way.
	registered, err := r.keysAreRegistered()
	switch {
	case err != nil:
		return nil, err
	case registered:
		return keyText(&v), r.learn(framedKeys)
	case v.Kind == field.Text:
		// Few longs are a string's length and characters, and no two are the same string.
		return keyText(&v), nil
	}
	r.shared.warn(t, "a key reads both as a long and as framed for a registry, and is taken as bytes; set KEY_FORMAT to long or registry")
	return key, nil
}

// keysAreRegistered reports whether the registry has a subject for the topic's keys.
func (r *Reader) keysAreRegistered() (bool, error) {
	if r.options.Registry == nil || r.topic.keySubject == "" {
		return false, nil
	}
	c, err := r.shared.lookUp(SchemaID{Subject: r.topic.keySubject, Latest: true})
	return err == nil && c.err == nil, err
}

// openKey reads a key as JSON. Without a registry, it must be written as JSON.
func (r *Reader) openKey(f *frame) (field.Value, error) {
	document := f.body
	if r.options.Registry != nil {
		id, _ := f.id(r.topic.keySubject)
		schema, err := r.lookUp(&r.key, id)
		if err != nil {
			return field.Value{}, unknownSchema(field.ReasonKey, "key", id, err)
		}
		if schema.format != JSON {
			if document, err = r.renderKey(schema, f); err != nil {
				bad := field.Undecodable(fmt.Sprintf("kafka:key is not %s of schema %s; check KEY_FORMAT", schema.format, id), err)
				bad.Reason = field.ReasonKey
				return field.Value{}, bad
			}
			if schema.bare.avro != nil && schema.bare.avro.IsBytes() {
				// JSON would make base64 of them.
				v := r.memberOfKey("")
				return field.Value{Kind: v.Kind, Text: v.Bytes(r.target.Tree.Arena)}, nil
			}
		}
	}
	v, ok := jsonscan.Parse(document)
	if !ok {
		return field.Value{}, field.Invalidf(field.ReasonKey, "kafka:key is not JSON after its schema id; Avro and Protobuf keys need SCHEMA_REGISTRY_URL")
	}
	return v, nil
}

func (r *Reader) renderKey(schema *compiled, f *frame) ([]byte, error) {
	if schema.err != nil {
		return nil, schema.err
	}
	c, payload, err := r.openWith(schema, f)
	if err != nil {
		return nil, errNoMessage
	}
	document, err := c.Render(payload)
	if err != nil {
		return nil, err
	}
	r.keyShape = r.lastShape
	r.keyPayload = payload
	a := r.target.Tree.Arena
	return a.Keep(append(a.Bytes, document...)), nil
}
