package format

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/protobuf"
	"github.com/tidemark-stream/tidemark/internal/record"
)

// What each framing puts before the payload, and then before a Protobuf message:
//
//	confluent      00, an id of 4 bytes                     the route to the message
//	apicurio       00, an id of 4 bytes (8 before v3)       the message's name, a route, or both
//	glue           03, 00 or 05 for zlib, a UUID            the message's place among all
//	single_object  C3 01, the Avro schema's fingerprint
//	delimited      the payload's length as a varint
//
// Confluent's and Apicurio's serializers may put all of that in headers instead.
const (
	idFrameSize     = 5
	longIDFrameSize = 9
	glueFrameSize   = 18
	objectFrameSize = 10

	glueVersion, glueZlib = 3, 5

	keySchemaHeader   = "__key_schema_id"
	valueSchemaHeader = "__value_schema_id"
)

// A frame is one way to part a value into what precedes the payload, and the rest.
type frame struct {
	Framing
	// head is what precedes the body, or the header that stands for it.
	head, body []byte
	inHeader   bool
	// numbering and message are what Apicurio's headers say besides the id.
	numbering Numbering
	message   []byte
}

// headerFrame reads a header of Confluent's: a frame as usual, or 01 and a GUID.
func headerFrame(h, body []byte) (f frame, ok bool) {
	return frame{Framing: Confluent, head: h, body: body, inHeader: true}, (len(h) >= idFrameSize && h[0] == 0) || (len(h) > 16 && h[0] == 1)
}

// id gives the schema that a frame of Confluent's or Apicurio's names, and the route if that is in the header.
func (f *frame) id(subject string) (id SchemaID, route []byte) {
	if f.Framing == Apicurio {
		return f.apicurioID(), nil
	}
	if f.head[0] == 1 {
		return SchemaID{GUID: [16]byte(f.head[1:])}, f.head[17:]
	}
	return SchemaID{Number: frameNumber(f.head), Subject: subject}, f.head[idFrameSize:]
}

// frameNumber is signed, as Confluent has it. No schema has a negative one.
func frameNumber(b []byte) int { return int(int32(binary.BigEndian.Uint32(b[1:]))) }

// cutFrame reports whether b starts as that framing does.
func cutFrame(framing Framing, b []byte) (f frame, ok bool) {
	size := 0
	switch framing {
	case NoFraming:
		ok = true
	case Confluent, Apicurio:
		size = idFrameSize
		ok = len(b) >= idFrameSize && b[0] == 0
		if ok && framing == Apicurio && len(b) >= longIDFrameSize && frameNumber(b) == 0 {
			size = longIDFrameSize
		}
	case Glue:
		size = glueFrameSize
		ok = len(b) >= glueFrameSize && b[0] == glueVersion && (b[1] == 0 || b[1] == glueZlib)
	case SingleObject:
		size = objectFrameSize
		ok = len(b) >= objectFrameSize && b[0] == 0xC3 && b[1] == 1
	case Delimited:
		var length uint64
		length, size = binary.Uvarint(b)
		ok = size > 0 && length == uint64(len(b)-size)
	}
	if !ok {
		return frame{}, false
	}
	return frame{Framing: framing, head: b[:size], body: b[size:]}, true
}

// frames lists the ways in which a value may be framed, as far as its first bytes tell.
func (r *Reader) frames(rec *record.Record) []frame {
	o := &r.options
	b := rec.Value
	frames := r.found[:0]
	if len(rec.Headers) > 0 {
		if f, ok := headerFrame(rec.Header(valueSchemaHeader), b); ok && (o.Framing == AnyFraming || o.Framing == Confluent) {
			return append(frames, f)
		}
		if f, ok := valueHeaders.frame(rec, b); ok && r.believesHeaders(&f) {
			return append(frames, f)
		}
	}
	add := func(framing Framing) {
		if f, ok := cutFrame(framing, b); ok {
			frames = append(frames, f)
		}
	}
	switch {
	case o.Framing != AnyFraming:
		add(o.Framing)
		return frames
	case o.asksApicurio() && r.looksLikeApicurio(b):
		add(Apicurio)
		return frames
	case o.Format != JSON && r.local == nil:
		add(Confluent)
		return frames
	}
	frames = append(frames, frame{Framing: NoFraming, body: b})
	switch {
	case len(b) < 2:
	case b[0] == 0 && len(b) >= idFrameSize:
		id := frameNumber(b)
		if id > 0 || o.Format == JSON {
			add(Confluent)
		}
		// With an id of four bytes, Apicurio's differs from Confluent's only by the name of a message.
		name, _ := cutMessageName(b[idFrameSize:])
		named := id > 0 && name != nil && o.Format == Protobuf
		if named || hasLongID(b) && b[idFrameSize] == 0 {
			add(Apicurio)
		}
	case b[0] == glueVersion:
		add(Glue)
	case o.Format == Avro:
		add(SingleObject)
	}
	if o.Format == Protobuf && len(b) > 1 {
		add(Delimited)
	}
	return frames
}

// believesHeaders reports whether a value with Apicurio's headers can have no other frame.
func (r *Reader) believesHeaders(f *frame) bool {
	o := &r.options
	// One that starts with a zero is no message, and so was framed anew.
	isMessage := o.Format == Protobuf && (len(f.body) == 0 || f.body[0] != 0)
	switch {
	case o.Framing != AnyFraming:
		return o.Framing == Apicurio
	case o.asksApicurio():
		return o.Format == Avro || isMessage
	default:
		return r.guesses() && isMessage && f.message != nil
	}
}

// pick finds the Protobuf message that a frame names, or nil, and cuts that off the body.
func (f *frame) pick(c *compiled, body []byte) (m *protobuf.Message, rest []byte) {
	switch {
	case f.Framing == Confluent && f.inHeader:
		_, route := f.id("")
		m, _ = c.file.Follow(route)
		return m, body
	case f.Framing == Confluent:
		return c.file.Follow(body)
	case f.Framing == Glue:
		index, size := binary.Uvarint(body)
		if size <= 0 {
			return nil, nil
		}
		return c.file.Sorted(index), body[size:]
	case f.Framing == Apicurio:
		name, rest := cutMessageName(body)
		// No message starts with the field number 0, as any short route does.
		if len(rest) > 0 && rest[0]>>3 == 0 {
			return c.file.Follow(rest)
		}
		if name != nil && (!f.inHeader || c.file.Named(string(name)) != nil) {
			return c.file.Named(string(name)), rest
		}
		if f.message != nil && !c.file.Single() {
			return c.file.Named(string(f.message)), body
		}
	}
	return c.bare.message, body
}

// An inflater opens Glue's compressed payloads, one at a time.
type inflater struct {
	from   bytes.Reader
	zlib   io.ReadCloser
	opened bytes.Buffer
}

func (z *inflater) inflate(b []byte) (opened []byte, err error) {
	z.from.Reset(b)
	z.opened.Reset()
	if z.zlib == nil {
		z.zlib, err = zlib.NewReader(&z.from)
	} else {
		err = z.zlib.(zlib.Resetter).Reset(&z.from, nil)
	}
	if err == nil {
		_, err = io.CopyN(&z.opened, z.zlib, field.MaxRecordBytes+1)
		if err == nil {
			return nil, field.Invalidf(field.ReasonTooLarge, "the compressed payload opens to more than the limit of %d MiB", field.MaxRecordBytes>>20)
		}
	}
	if !errors.Is(err, io.EOF) || z.from.Len() > 0 {
		return nil, field.Undecodable("the payload has Glue's header for zlib, but does not open", err)
	}
	return z.opened.Bytes(), nil
}
