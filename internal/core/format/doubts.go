package format

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tidemark-stream/tidemark/internal/record"
)

// A Doubt is why the values of a payload that fits its schema may still be wrong.
type Doubt uint8

// The doubts.
const (
	NoDoubt Doubt = iota
	// OtherSchema is for a payload that SCHEMA_FILE has read, whose frame names another schema than its topic's first.
	OtherSchema
	// Encrypted is for one in which a field that settings name is ciphertext.
	Encrypted
)

// Doubt returns that about the payload of the last Fill or Load.
func (r *Reader) Doubt() Doubt { return r.doubt }

// doubtAbout judges a payload that is about to be read with a schema, and warns once a topic.
func (r *Reader) doubtAbout(rec *record.Record, f *frame, schema *compiled) Doubt {
	if schema.encrypted != "" {
		if r.topic.isNews(Encrypted) {
			r.shared.warn(r.topic, "the registry has an ENCRYPT rule for the field "+schema.encrypted+", which the settings name. "+
				"Its values are read as ciphertext, in which equal values differ, so keys, comparisons and distinct over it are wrong; use a field that is not encrypted")
		}
		return Encrypted
	}
	if f.Framing == NoFraming && len(rec.Headers) > 0 {
		// Apicurio's headers leave the payload bare.
		if named, ok := valueHeaders.frame(rec, nil); ok {
			return r.doubtAboutID(&named, schema)
		}
	}
	return r.doubtAboutID(f, schema)
}

func (r *Reader) doubtAboutID(f *frame, schema *compiled) Doubt {
	if schema != r.local || r.topic.isFirstSchema(f.schemaName()) {
		return NoDoubt
	}
	if r.topic.isNews(OtherSchema) {
		r.shared.warn(r.topic, fmt.Sprintf("records name a second schema id (FRAMING=%s), but SCHEMA_FILE reads them all with one schema, so values may be taken from the wrong fields; "+
			"set SCHEMA_REGISTRY_URL in its place, or give each version of the schema a topic of its own", f.Framing))
	}
	return OtherSchema
}

func (t *topic) isNews(doubt Doubt) bool {
	return !t.doubted[doubt].Load() && !t.doubted[doubt].Swap(true)
}

// schemaName is the part of a frame that tells schemas apart, or nil if it has none to go by.
func (f *frame) schemaName() []byte {
	switch {
	case f.Framing == Glue:
		return f.head[2:]
	case f.Framing == Confluent:
		_, route := f.id("")
		return bytes.TrimLeft(f.head[:len(f.head)-len(route)], "\x00")
	case f.Framing == Apicurio:
		return bytes.TrimLeft(f.head, "\x00")
	default:
		return nil
	}
}

func (t *topic) isFirstSchema(name []byte) bool {
	if len(name) == 0 {
		return true
	}
	if t.firstSchema.Load() == nil {
		t.firstSchema.CompareAndSwap(nil, new(string(name)))
	}
	return *t.firstSchema.Load() == string(name)
}

// firstNamed returns the first of the named fields whose path has one of the names in it, or "".
func (o *Options) firstNamed(names []string) string {
	for _, path := range o.Named {
		isSeparator := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		for _, part := range strings.FieldsFunc(path, isSeparator) {
			if slices.ContainsFunc(names, func(name string) bool { return name == AnyField || sameField(name, part) }) {
				return path
			}
		}
	}
	return ""
}

// sameField also knows the JSON name of a Protobuf field.
func sameField(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, "_", ""), strings.ReplaceAll(b, "_", ""))
}
