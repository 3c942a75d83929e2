package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/avro"
	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
	"github.com/tidemark-stream/tidemark/internal/core/format/protobuf"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
	"github.com/tidemark-stream/tidemark/internal/record"
)

// A codec reads the payloads of one shape.
type codec interface {
	Fill(payload []byte) error
	// FillColumns does for some rows what Fill would, and returns those for which it could.
	FillColumns(payloads *fill.Payloads, rows field.Rows) (*field.Columns, field.Rows)
	// Check only reads. A loose payload has fields that the schema lacks.
	Check(payload []byte) (loose bool, err error)
	Render(payload []byte) ([]byte, error)
}

// A Reader reads records for one tree, on one goroutine. Its errors are a
// *field.Invalid, or else mean that the record must be tried again.
type Reader struct {
	// Ahead is set if records before the one at hand may be unread, as on a second
	// goroutine. The reader then gives ErrInTurn rather than let timing decide a result.
	Ahead bool

	shared  *Shared
	options Options
	local   *compiled
	scanner *jsonscan.Scanner
	target  fill.Target
	codecs  map[shape]codec

	// These spare a look-up while records are alike.
	topic      *topic
	usual      usual
	value, key lastSchema
	lastShape  shape
	lastCodec  codec

	// keyShape and keyPayload are those of the last key that was read by a schema.
	keyShape   shape
	keyPayload []byte
	keyParts   map[string]keyPart

	together together

	found    [4]frame
	inflater inflater
	borrowed bool
	doubt    Doubt
	// opened is the schema of the last frame that was opened.
	opened *compiled
}

// usual is the last frame of Confluent's that could be no other, with its codec.
type usual struct {
	topic  *topic
	prefix []byte
	doubt  Doubt
	codec
}

// frames reports whether a record of its topic has that frame.
func (u *usual) frames(rec *record.Record) bool {
	return bytes.HasPrefix(rec.Value, u.prefix) && rec.Header(valueSchemaHeader) == nil
}

type lastSchema struct {
	id SchemaID
	*compiled
}

// NewReader returns a reader that fills the tree, to which no path may be added after this.
func (s *Shared) NewReader(tree *field.Tree) *Reader {
	r := &Reader{shared: s, options: s.options, local: s.local, scanner: jsonscan.New(tree), codecs: map[shape]codec{}, topic: s.topic("")}
	r.target = fill.Target{Tree: tree, Embedded: r.scanner.Embedded}
	return r
}

// Borrowed reports whether the values of the last Fill or Load may lie in a buffer that the next one reuses.
func (r *Reader) Borrowed() bool { return r.borrowed }

// Fill clears the tree, and fills it from a record that has a value.
func (r *Reader) Fill(rec *record.Record) error {
	r.borrowed = false
	r.together.loaded = false
	if r.options.Format == JSON {
		return r.fillJSON(rec)
	}
	r.target.Tree.Clear()
	r.enter(rec)
	if u := &r.usual; u.topic == r.topic && u.frames(rec) {
		if u.Fill(rec.Value[len(u.prefix):]) == nil {
			r.doubt = u.doubt
			return nil
		}
		r.target.Tree.Clear()
	}
	if err := r.fillBinary(rec); err != nil {
		return r.blameApicurio(rec, err)
	}
	return nil
}

func (r *Reader) fillBinary(rec *record.Record) error {
	frames := r.frames(rec)
	if len(frames) == 0 {
		return r.unframed()
	}
	f, sure := &frames[0], true
	if len(frames) > 1 {
		var err error
		if f, sure, err = r.choose(frames); err != nil {
			return err
		}
	}
	c, payload, err := r.open(f)
	if err != nil {
		return err
	}
	r.doubt = r.doubtAbout(rec, f, r.opened)
	if err := c.Fill(payload); err != nil {
		return r.misfit(f, err)
	}
	if !r.guesses() && f.Framing == Confluent && !f.inHeader {
		r.usual = usual{r.topic, append(r.usual.prefix[:0], rec.Value[:len(rec.Value)-len(payload)]...), r.doubt, c}
	}
	if !sure || !r.guesses() {
		return nil
	}
	if f.Framing == Delimited && !r.Ahead && !r.topic.has(Delimited.evidence()) {
		r.shared.warn(r.topic, "payloads start with their length; set FRAMING=delimited, since some may also read as if they did not")
	}
	return r.learn(f.evidence())
}

func (r *Reader) enter(rec *record.Record) {
	if r.topic.name != rec.Topic {
		r.topic = r.shared.topic(rec.Topic)
	}
}

// guesses reports whether a binary payload can have more than one framing.
func (r *Reader) guesses() bool { return r.options.Framing == AnyFraming && r.local != nil }

func (r *Reader) unframed() error {
	if r.options.Framing == AnyFraming {
		return field.Invalidf(field.ReasonDecode, "the payload has no schema registry header; for bare %s or another FRAMING, set SCHEMA_FILE", r.options.Format)
	}
	return field.Invalidf(field.ReasonDecode, "the payload does not start as FRAMING=%s says", r.options.Framing)
}

// fillJSON needs no evidence, since no JSON starts as a frame does.
func (r *Reader) fillJSON(rec *record.Record) error {
	document, framed := rec.Value, false
	if r.options.Framing != AnyFraming || (len(document) > 0 && document[0] <= glueVersion) {
		frames := r.frames(rec)
		if len(frames) == 0 {
			r.target.Tree.Clear()
			return r.unframed()
		}
		f := &frames[len(frames)-1]
		var err error
		if document, err = r.body(f); err != nil {
			r.target.Tree.Clear()
			return err
		}
		framed = f.Framing != NoFraming && f.Framing != Delimited
	}
	switch bad := r.scanner.Document(document); {
	case bad == nil:
		return nil
	case framed && bad.Reason == field.ReasonDecode:
		return field.Invalidf(field.ReasonDecode, "the payload has a schema registry header and is not JSON; set FORMAT to avro or protobuf")
	default:
		return bad
	}
}

func (r *Reader) body(f *frame) ([]byte, error) {
	if f.Framing != Glue || f.head[1] != glueZlib {
		return f.body, nil
	}
	r.borrowed = true
	return r.inflater.inflate(f.body)
}

// open finds the codec and the payload, if the value is framed in that way.
func (r *Reader) open(f *frame) (codec, []byte, error) {
	schema := r.local
	if r.asksRegistry(f) {
		if f.head == nil {
			return nil, nil, field.Invalidf(field.ReasonDecode, "Apicurio's headers name only the payload's artifact; have the serializer write its globalId or contentId, or set SCHEMA_FILE")
		}
		id, _ := f.id(r.topic.valueSubject)
		var err error
		switch schema, err = r.lookUp(&r.value, id); {
		case err != nil:
			return nil, nil, unknownSchema(field.ReasonDecode, "payload", id, err)
		case schema.format != r.options.Format:
			return nil, nil, field.Invalidf(field.ReasonDecode, "schema %s is %s, but FORMAT is %s", id, schema.format, r.options.Format)
		case schema.err != nil:
			return nil, nil, field.Undecodable(fmt.Sprintf("schema %s cannot be read as %s", id, schema.format), schema.err)
		}
	}
	if f.Framing == SingleObject && binary.LittleEndian.Uint64(f.head[2:]) != schema.fingerprint {
		return nil, nil, field.Invalidf(field.ReasonDecode, "the payload's fingerprint (FRAMING=single_object) is of another schema than SCHEMA_FILE")
	}
	r.opened = schema
	return r.openWith(schema, f)
}

func (r *Reader) asksRegistry(f *frame) bool {
	return f.Framing == Confluent && r.options.Registry != nil || f.Framing == Apicurio && r.options.asksApicurio()
}

func (r *Reader) openWith(schema *compiled, f *frame) (codec, []byte, error) {
	payload, err := r.body(f)
	if err != nil {
		return nil, nil, err
	}
	s := schema.bare
	if f.Framing == Confluent {
		s = schema.confluent
	}
	if schema.file != nil {
		if s.message, payload = f.pick(schema, payload); s.message == nil {
			return nil, nil, r.misfit(f, errNoMessage)
		}
	}
	if s != r.lastShape {
		r.lastShape, r.lastCodec = s, r.codec(s)
	}
	return r.lastCodec, payload, nil
}

var errNoMessage = errors.New("it names a message that the schema does not have")

func (r *Reader) codec(s shape) codec {
	c := r.codecs[s]
	switch {
	case c != nil:
		return c
	case s.avro != nil:
		c = avro.NewReader(s.avro, &r.target)
	default:
		c = protobuf.NewReader(s.message, &r.target)
	}
	remember(r.codecs, s, c)
	return c
}

func (r *Reader) lookUp(last *lastSchema, id SchemaID) (*compiled, error) {
	if id.Number < 0 {
		return nil, ErrNoSchema
	}
	if last.compiled == nil || last.id != id {
		c, err := r.shared.lookUp(id)
		if err != nil {
			return nil, err
		}
		*last = lastSchema{id, c}
	}
	return last.compiled, nil
}

// unknownSchema makes the registry's definite answer invalid, and leaves its other errors as they are.
func unknownSchema(reason, part string, id SchemaID, err error) error {
	if errors.Is(err, ErrNoSchema) {
		return field.Invalidf(reason, "the %s names schema %s, which the registry does not have, or does not show to this user", part, id)
	}
	return err
}

// misfit is for a payload that a codec refuses.
func (r *Reader) misfit(f *frame, err error) error {
	if errors.Is(err, fill.ErrTooLarge) {
		return field.Invalidf(field.ReasonTooLarge, "the payload is too large: %s", err)
	}
	summary := fmt.Sprintf("the payload is not %s of its schema", r.options.Format)
	if !r.asksRegistry(f) {
		summary += fmt.Sprintf(", with the framing %s; check SCHEMA_FILE and FRAMING", f.Framing)
	} else if r.options.Apicurio && !f.inHeader {
		summary += "; check that SCHEMA_REGISTRY_IDS agrees with apicurio.registry.use-id of Apicurio's serializer"
	}
	return field.Undecodable(summary, err)
}
