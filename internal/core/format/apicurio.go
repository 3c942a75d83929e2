package format

import (
	"encoding/binary"
	"regexp"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/record"
)

const (
	// messageHeader is Apicurio's, for the name of a Protobuf message.
	messageHeader = "apicurio.protobuf.type"
	apicurioURL   = "a SCHEMA_REGISTRY_URL that is Apicurio's own and ends in /apis/registry/v2"
)

// idHeaders are those in which Apicurio's serializers name the schema of one part of a record.
type idHeaders struct{ global, content, artifact string }

var (
	valueHeaders = idHeaders{"apicurio.value.globalId", "apicurio.value.contentId", "apicurio.value.artifactId"}
	keyHeaders   = idHeaders{"apicurio.key.globalId", "apicurio.key.contentId", "apicurio.key.artifactId"}
)

// frame reports whether the record has one of the headers. The frame has no head if it names only an artifact.
func (h *idHeaders) frame(rec *record.Record, body []byte) (f frame, ok bool) {
	f = frame{Framing: Apicurio, body: body, inHeader: true}
	if f.head = rec.Header(h.global); f.head != nil {
		f.numbering = GlobalID
	} else if f.head = rec.Header(h.content); f.head != nil {
		f.numbering = ContentID
	} else if rec.Header(h.artifact) == nil {
		return frame{}, false
	}
	f.message = rec.Header(messageHeader)
	return f, true
}

// apicurioID reads an id of 4 or 8 bytes. Any other, and one past 2^31, is negative, as no schema's is.
func (f *frame) apicurioID() SchemaID {
	id := SchemaID{Number: -1, Numbering: f.numbering}
	digits := f.head
	if !f.inHeader {
		id.Numbering = GlobalOrContentID
		digits = digits[1:]
	}
	if len(digits) == longSize && binary.BigEndian.Uint32(digits) == 0 {
		digits = digits[intSize:]
	}
	if len(digits) == intSize {
		id.Number = int(int32(binary.BigEndian.Uint32(digits)))
	}
	return id
}

// hasLongID reports whether b starts with a zero and an id of 8 bytes, which Confluent would take for the id 0.
func hasLongID(b []byte) bool {
	return len(b) >= longIDFrameSize && b[0] == 0 && frameNumber(b) == 0 && frameNumber(b[intSize:]) > 0
}

var identifier = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)

// hasMessageName reports whether the name of a message follows an id of 4 bytes, where Confluent has a route.
func hasMessageName(b []byte) bool {
	name, _ := cutMessageName(b[min(idFrameSize, len(b)):])
	return name != nil && b[0] == 0 && identifier.Match(name)
}

// cutMessageName cuts off Apicurio's reference: a delimited message whose field 1 is a name.
func cutMessageName(b []byte) (name, rest []byte) {
	if len(b) < 4 || b[1] != 1<<3|2 || b[0] >= 0x80 || b[2] != b[0]-2 || b[0] < 3 || int(b[0]) >= len(b) {
		return nil, b
	}
	return b[3 : 1+b[0]], b[1+b[0]:]
}

// looksLikeApicurio reports whether a key or value has a frame that only Apicurio's serializers write.
func (r *Reader) looksLikeApicurio(b []byte) bool {
	return hasLongID(b) || r.options.Format == Protobuf && hasMessageName(b)
}

// blameApicurio gives the true cause for a value that a registry of Confluent's kind could not help to read.
func (r *Reader) blameApicurio(rec *record.Record, err error) error {
	_, inHeaders := valueHeaders.frame(rec, nil)
	theirs := inHeaders || r.looksLikeApicurio(rec.Value)
	if !theirs || r.local != nil || field.AsInvalid(err) == nil {
		return err
	}
	switch {
	case !r.options.Apicurio:
		return field.Invalidf(field.ReasonDecode, "the payload was written by Apicurio's serializer, and needs SCHEMA_FILE, or %s", apicurioURL)
	case r.options.Framing == Confluent:
		return field.Invalidf(field.ReasonDecode, "the payload was written by Apicurio's serializer, but FRAMING is confluent; unset that")
	default:
		return err
	}
}
