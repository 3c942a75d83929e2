// Package format reads a record's payload into a tree of wanted fields, and its
// key as text. It finds what precedes the payload, and the schema that this
// names. Package jsonscan and the packages below this one know the encodings.
package format

import (
	"errors"
	"fmt"
	"strings"
)

// Format is the encoding of payloads.
type Format uint8

// The formats. Raw payloads are not read at all, so they have no fields.
const (
	JSON Format = iota
	Avro
	Protobuf
	Raw
)

// Framing is what precedes a payload.
type Framing uint8

// The framings. Their numbers are stored: see Shared.Save.
const (
	AnyFraming Framing = iota
	NoFraming
	Confluent
	Glue
	Apicurio
	SingleObject
	Delimited
)

// KeyFormat is how a record's key is written.
type KeyFormat uint8

// The formats of keys.
const (
	AnyKey KeyFormat = iota
	BytesKey
	IntKey
	LongKey
	UUIDKey
	RegistryKey
)

var (
	formatNames    = []string{"json", "avro", "protobuf", "raw"}
	framingNames   = []string{"auto", "none", "confluent", "glue", "apicurio", "single_object", "delimited"}
	keyFormatNames = []string{"auto", "bytes", "int", "long", "uuid", "registry"}
)

func (f Format) String() string    { return formatNames[f] }
func (f Framing) String() string   { return framingNames[f] }
func (f KeyFormat) String() string { return keyFormatNames[f] }

// ParseFormat reads a format's name in any letter case.
func ParseFormat(s string) (Format, error) { return parseName[Format](s, formatNames) }

// ParseFraming does the same for a framing.
func ParseFraming(s string) (Framing, error) { return parseName[Framing](s, framingNames) }

// ParseKeyFormat does the same for a format of keys.
func ParseKeyFormat(s string) (KeyFormat, error) { return parseName[KeyFormat](s, keyFormatNames) }

func parseName[T ~uint8](s string, names []string) (T, error) {
	for i, name := range names {
		if strings.EqualFold(strings.TrimSpace(s), name) {
			return T(i), nil
		}
	}
	return 0, fmt.Errorf("%q is not one of %s", s, strings.Join(names, ", "))
}

// Options say how records are written. The zero value reads JSON.
type Options struct {
	Format    Format
	Framing   Framing
	KeyFormat KeyFormat
	// Registry resolves the schema ids of Confluent's framing. It may be nil.
	Registry Registry
	// Apicurio is set if the registry resolves those of Apicurio's framing too.
	Apicurio bool
	// Schema is a local schema, for records that Registry does not cover.
	Schema *Schema
	// Message names the Protobuf message of records that do not name theirs; the
	// default is the first in Schema.
	Message string
	// Named are the fields that settings name, as they spell them. They only serve warnings.
	Named []string
}

// asksApicurio reports whether frames of Apicurio's are read with the schema that they name.
func (o *Options) asksApicurio() bool { return o.Apicurio && o.Schema == nil }

// CheckFraming reports a framing that cannot go with the other options.
func (o *Options) CheckFraming() error {
	switch {
	case o.Framing == SingleObject && o.Format != Avro:
		return fmt.Errorf("single_object is Avro's, but FORMAT is %s", o.Format)
	case o.Format != Avro && o.Format != Protobuf, o.Schema != nil, o.Framing == AnyFraming, o.Framing == Confluent:
		return nil
	case o.Framing != Apicurio:
		return fmt.Errorf("%s needs SCHEMA_FILE; a registry is asked only for the ids of confluent and apicurio", o.Framing)
	case !o.Apicurio:
		return errors.New("apicurio needs SCHEMA_FILE, or " + apicurioURL)
	default:
		return nil
	}
}

// Schema is the source text of a schema, with everything that it refers to.
type Schema struct {
	Format Format
	Text   string
	// Imports holds the direct and indirect references, each after its own.
	Imports []Import
	// Encrypted names the fields that a rule of the registry has producers encrypt. AnyField stands for all.
	Encrypted []string
}

// AnyField is the name of every field.
const AnyField = "*"

// Numbering says which of a registry's numbers an id is.
type Numbering uint8

// Apicurio counts both the versions of all artifacts and their different contents.
// Only a header says which of the two a serializer has used.
const (
	ConfluentID Numbering = iota
	GlobalID
	ContentID
	GlobalOrContentID
)

// Import is a referenced schema. For Protobuf, Name is the path in the import statement.
type Import struct{ Name, Text string }

// SchemaID is a registry's number for a schema, or its GUID.
type SchemaID struct {
	Number    int
	Numbering Numbering
	GUID      [16]byte
	// Subject tells the registry in which of its contexts to look for the number.
	Subject string
	// Latest asks for the subject's newest schema instead.
	Latest bool
}

func (id SchemaID) String() string {
	switch {
	case id.Latest:
		return id.Subject
	case id.GUID != [16]byte{}:
		return string(appendUUID(nil, id.GUID[:]))
	default:
		return fmt.Sprint(id.Number)
	}
}

// ErrNoSchema is a registry's definite answer that it has no such schema.
var ErrNoSchema = errors.New("the registry has no such schema")

// A Registry resolves schema ids. It never blocks, and is safe for concurrent
// use. Any error but ErrNoSchema means "ask again later".
type Registry interface {
	Schema(id SchemaID) (Schema, error)
}
