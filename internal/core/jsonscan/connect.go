package jsonscan

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// A cache of Connect's schemas that reaches a limit starts afresh.
const (
	maxCachedSchemas     = 256
	maxCachedSchemaBytes = 4 << 20
)

// connect opens the {"schema":…,"payload":…} envelope of Kafka Connect's JSON converter.
type connect struct {
	schema, payload *field.Value
	node            *field.Node
	// types has the logical type of each node, while an envelope's payload is scanned.
	types       []field.Logical
	cache       map[string][]field.Logical
	cachedBytes int
}

func (c *connect) init(tree *field.Tree) {
	c.schema, c.payload = tree.Want("schema"), tree.Want("payload")
	c.node = tree.Root.Members["payload"]
	c.cache = map[string][]field.Logical{}
}

func (c *connect) isEnvelope() bool {
	return c.payload.Kind != field.Missing && (c.schema.Kind == field.Object || c.schema.Kind == field.Null)
}

// openEnvelope scans the payload again, now with its types, for paths that begin with "payload" and for those that do not.
func (s *Scanner) openEnvelope() {
	c, payload := &s.connect, *s.connect.payload
	switch payload.Kind {
	case field.Null:
		// Connect may write a tombstone so, and puts nothing beside the two members.
		s.tree.Tombstone = true
		for _, n := range s.tree.Wanted {
			if n.Into.Present() && n.Into != c.schema && n != s.tree.Root {
				s.tree.Tombstone = false
			}
		}
	case field.Text:
		s.embedded(s.tree.Root, payload.Text, 1)
	default:
		c.types = c.typesOf(s.tree.Nodes)
		if c.node.Branches() {
			s.value(payload.Text, 0, c.node, 1)
		}
		s.value(payload.Text, 0, s.tree.Root, 1)
		c.types = nil
	}
}

func (c *connect) typesOf(nodes []*field.Node) []field.Logical {
	if types, ok := c.cache[string(c.schema.Text)]; ok {
		return types
	}
	types := make([]field.Logical, len(nodes))
	for i, n := range nodes {
		var ok bool
		if types[i], ok = connectType(*c.schema, n.Path); !ok {
			types[i], _ = connectType(*c.schema, strings.TrimPrefix(n.Path, "payload."))
		}
	}
	if c.cachedBytes += len(c.schema.Text); len(c.cache) >= maxCachedSchemas || c.cachedBytes > maxCachedSchemaBytes {
		clear(c.cache)
		c.cachedBytes = len(c.schema.Text)
	}
	c.cache[string(c.schema.Text)] = types
	return types
}

// connectType follows a path through a Connect schema.
func connectType(schema field.Value, path string) (l field.Logical, found bool) {
	if path == "" {
		kind := Member(schema, "type")
		scale := Member(Member(schema, "parameters"), "scale")
		l = field.ConnectType(string(Member(schema, "name").Text))
		l.Bytes = l.Bytes || kind.Is("bytes")
		n, _ := scale.Integer()
		l.Scale = int(n)
		return l, true
	}
	if inner := Member(schema, "items", "values"); inner.Kind == field.Object {
		_, rest, _ := strings.Cut(path, ".")
		return connectType(inner, rest)
	}
	for _, member := range Children(Member(schema, "fields")) {
		if rest, ok := strings.CutPrefix(path+".", string(Member(member, "field").Text)+"."); ok {
			if l, found = connectType(member, strings.TrimSuffix(rest, ".")); found {
				return l, true
			}
		}
	}
	return field.Logical{}, false
}

// applyType reads a value as its logical type. One that does not fit the type
// stays as it is, and is judged by whatever uses it.
func applyType(v *field.Value, l field.Logical, a *field.Arena) {
	v.Unit = l.Unit
	encoded := *v
	if v.Kind == field.Object && l.Decimal {
		// Debezium's VariableScaleDecimal carries its own scale.
		scale := Member(*v, "scale")
		if n, ok := scale.Integer(); ok {
			encoded, l.Scale = Member(*v, "value"), int(n)
		}
	}
	if encoded.Kind != field.Text || !l.Bytes {
		return
	}
	grown, err := base64.StdEncoding.AppendDecode(a.Bytes, encoded.Text)
	switch {
	case err != nil:
	case l.Decimal:
		v.SetUnscaled(a.Keep(grown), l.Scale, a)
	default:
		v.Text = a.Keep(grown)
	}
}

// ConnectKeyPrefix is how the JSON converter starts a key that has a schema.
const ConnectKeyPrefix = `{"schema":`

// ConnectKey returns the payload of a key in an envelope.
func ConnectKey(key []byte) (payload field.Value, ok bool) {
	if !bytes.HasPrefix(key, []byte(ConnectKeyPrefix)) {
		return field.Value{}, false
	}
	envelope, ok := Parse(key)
	if !ok {
		return field.Value{}, false
	}
	payload = Member(envelope, "payload")
	return payload, payload.Kind != field.Missing
}
