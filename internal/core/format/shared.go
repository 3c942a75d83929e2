package format

import (
	"errors"
	"fmt"
	"sync"

	"github.com/tidemark-stream/tidemark/internal/core/format/avro"
	"github.com/tidemark-stream/tidemark/internal/core/format/protobuf"
)

// maxCached bounds each cache of schemas or plans.
const maxCached = 512

// remember adds to a cache. A full one loses any entry: losing the oldest would
// make every use a miss when more schemas than fit take turns.
func remember[K comparable, V any](cache map[K]V, key K, value V) {
	for old := range cache {
		if len(cache) < maxCached {
			break
		}
		delete(cache, old)
	}
	cache[key] = value
}

// Shared is what the Readers of a job have in common: compiled schemas, and what
// the records of each topic have shown. It is safe for concurrent use.
type Shared struct {
	options Options
	local   *compiled

	mu       sync.Mutex
	byID     map[SchemaID]*compiled
	topics   map[string]*topic
	said     map[string]bool
	warnings []string
}

// A compiled schema never changes.
type compiled struct {
	format Format
	// err is why the schema cannot be used.
	err error
	// bare is the shape of payloads that name no message.
	bare shape
	// confluent is the same for Avro in Confluent's framing.
	confluent shape
	// encrypted is a field that settings name and producers encrypt, or empty.
	encrypted   string
	file        *protobuf.File
	fingerprint uint64
}

// A shape is an Avro type or a Protobuf message.
type shape struct {
	avro    *avro.Type
	message *protobuf.Message
}

// New fails if the options contradict each other, or the local schema does not compile.
func New(o Options) (*Shared, error) {
	s := &Shared{options: o, byID: map[SchemaID]*compiled{}, topics: map[string]*topic{}, said: map[string]bool{}}
	if err := o.CheckFraming(); err != nil {
		return nil, fmt.Errorf("FRAMING=%w", err)
	}
	switch {
	case o.Format == JSON || o.Format == Raw:
	case o.Schema != nil:
		if s.local = compile(o.Format, o.Schema, o.Message); s.local.err != nil {
			return nil, fmt.Errorf("SCHEMA_FILE cannot be used as %s: %w", o.Format, s.local.err)
		}
	case o.Registry == nil:
		return nil, fmt.Errorf("FORMAT=%s needs SCHEMA_REGISTRY_URL or SCHEMA_FILE", o.Format)
	}
	return s, nil
}

func compile(format Format, s *Schema, message string) *compiled {
	c := &compiled{format: format}
	switch format {
	case Avro:
		if c.bare.avro, c.err = compileAvro(s); c.err == nil {
			c.fingerprint = c.bare.avro.Fingerprint()
			c.confluent.avro = c.bare.avro.AsConfluentWrites()
		}
	case Protobuf:
		imports := map[string]string{}
		for _, imported := range s.Imports {
			imports[imported.Name] = imported.Text
		}
		if c.file, c.err = protobuf.Compile(s.Text, imports); c.err != nil {
			break
		}
		c.bare.message = c.file.First()
		if message != "" {
			c.bare.message = c.file.Named(message)
		}
		if c.bare.message == nil {
			c.err = fmt.Errorf("it has no message %s, which SCHEMA_MESSAGE names; its first is %s", message, c.file.First().Name)
		}
	}
	return c
}

func compileAvro(s *Schema) (*avro.Type, error) {
	var p avro.Parser
	for _, imported := range s.Imports {
		if err := p.Import(imported.Text); err != nil {
			return nil, fmt.Errorf("its reference %s: %w", imported.Name, err)
		}
	}
	return p.Parse(s.Text)
}

// lookUp fails with the registry's error. That a subject does not exist is kept
// as an answer, since it is asked again and again.
func (s *Shared) lookUp(id SchemaID) (*compiled, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.byID[id]; c != nil {
		return c, nil
	}
	var c *compiled
	switch schema, err := s.options.Registry.Schema(id); {
	case id.Latest && (err == nil || errors.Is(err, ErrNoSchema)):
		c = &compiled{err: err}
	case err != nil:
		return nil, err
	default:
		if c = compile(schema.Format, &schema, ""); c.file != nil {
			c.file.Registered(schema.Text)
		}
		c.encrypted = s.options.firstNamed(schema.Encrypted)
	}
	remember(s.byID, id, c)
	return c, nil
}

// warn says something once a topic.
func (s *Shared) warn(t *topic, what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.name != "" {
		what = "in topic " + t.name + ", " + what
	}
	if !s.said[what] {
		s.said[what], s.warnings = true, append(s.warnings, what)
	}
}

// Warnings returns those that are new since the last call. They hold nothing of any record.
func (s *Shared) Warnings() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	warnings := s.warnings
	s.warnings = nil
	return warnings
}
