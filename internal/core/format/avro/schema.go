// Package avro reads Avro's binary encoding into a tree of wanted fields.
package avro

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/jsonc"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

type kind uint8

// The kinds before union are single values.
const (
	null kind = iota
	boolean
	integer
	float
	double
	text
	blob
	// rest is bytes that have no length, and end with the payload.
	rest
	fixed
	enum
	union
	record
	array
	dictionary
)

var primitives = map[string]kind{
	"null": null, "boolean": boolean, "int": integer, "long": integer, "float": float, "double": double, "string": text, "bytes": blob,
}

// A Type is a writer's schema or a part of one, with its references resolved. It never changes.
type Type struct {
	kind kind
	// name is a primitive's name, or a named type's full one.
	name string
	// parts are a record's fields, a union's branches, or the one type in an array or a map.
	parts []*Type
	// names are a record's fields or an enum's symbols.
	names [][]byte
	size  int

	logical field.Logical
	// local marks a timestamp that is a wall-clock time in no zone.
	local bool
	// ownScale marks a decimal each of whose values says its scale.
	ownScale bool
}

// IsBytes reports whether the type is bytes, with any logical type.
func (t *Type) IsBytes() bool { return t.kind == blob || t.kind == rest }

// AsConfluentWrites returns the type of a whole payload in Confluent's framing,
// whose serializers leave out the length of one that is only bytes.
func (t *Type) AsConfluentWrites() *Type {
	if t.kind != blob {
		return t
	}
	unsized := *t
	unsized.kind = rest
	return &unsized
}

// A Parser reads schemas, each of which may use the types that the others define.
//
// It judges only what decides how bytes are read. Java's library and the registries
// let through odd names, defaults of the wrong type and unfinished logical
// types, and records are written with those schemas all the same.
type Parser struct {
	named map[string]*Type
	// open are the uses of names that were not defined when they were met.
	open []reference
}

type reference struct {
	into            **Type
	name, namespace string
}

// Import reads a schema for the types that it defines.
func (p *Parser) Import(schema string) error { return p.read(schema, new(*Type)) }

// Parse reads the schema of payloads, after all that it imports.
func (p *Parser) Parse(schema string) (*Type, error) {
	var root *Type
	if err := p.read(schema, &root); err != nil {
		return nil, err
	}
	for _, r := range p.open {
		if *r.into = p.named[qualify(r.name, r.namespace)]; *r.into == nil {
			*r.into = p.named[r.name]
		}
		if *r.into == nil {
			return nil, fmt.Errorf("the type %q is not defined", r.name)
		}
	}
	return root, nil
}

func (p *Parser) read(schema string, into **Type) error {
	var document any
	d := json.NewDecoder(bytes.NewReader(jsonc.ToJSON([]byte(schema))))
	d.UseNumber()
	if err := d.Decode(&document); err != nil {
		return fmt.Errorf("it is not JSON, as an .avsc file is: %w", err)
	}
	if p.named == nil {
		p.named = map[string]*Type{}
	}
	return p.parse(document, "", into)
}

func qualify(name, namespace string) string {
	if namespace != "" && !strings.Contains(name, ".") {
		return namespace + "." + name
	}
	return strings.TrimPrefix(name, ".")
}

// attributes are the members of a type that is written as a JSON object.
type attributes map[string]any

func (a attributes) text(name string) string {
	s, _ := a[name].(string)
	return s
}

// number also takes a number in quotes. One that is left out is zero.
func (a attributes) number(name string) (n int, ok bool) {
	if a[name] == nil {
		return 0, true
	}
	n, err := strconv.Atoi(fmt.Sprint(a[name]))
	return n, err == nil
}

func (p *Parser) parse(schema any, namespace string, into **Type) error {
	switch s := schema.(type) {
	case string:
		if k, ok := primitives[s]; ok {
			*into = &Type{kind: k, name: s}
		} else if *into = p.named[qualify(s, namespace)]; *into == nil {
			p.open = append(p.open, reference{into, s, namespace})
		}
		return nil
	case []any:
		*into = &Type{kind: union}
		return p.parseParts(*into, s, namespace)
	case map[string]any:
		return p.parseObject(s, namespace, into)
	default:
		return errors.New("a type is missing, or is not a name, an object or a union")
	}
}

func (p *Parser) parseParts(t *Type, parts []any, namespace string) error {
	t.parts = make([]*Type, len(parts))
	for i, part := range parts {
		if err := p.parse(part, namespace, &t.parts[i]); err != nil {
			if t.kind == record {
				return fmt.Errorf("field %s: %w", t.names[i], err)
			}
			return err
		}
	}
	return nil
}

func (p *Parser) parseObject(a attributes, namespace string, into **Type) error {
	t := new(Type)
	switch name := a.text("type"); name {
	case "array":
		*into, t.kind = t, array
		return p.parseParts(t, []any{a["items"]}, namespace)
	case "map":
		*into, t.kind = t, dictionary
		return p.parseParts(t, []any{a["values"]}, namespace)
	case "record", "error", "enum", "fixed":
		if own, ok := a["namespace"].(string); ok {
			namespace = own
		}
		*into, t.name = t, qualify(a.text("name"), namespace)
		p.named[t.name] = t
		return p.define(t, a)
	default:
		k, ok := primitives[name]
		if !ok {
			return p.parse(a["type"], namespace, into)
		}
		*into = t
		t.kind = k
		t.name = name
		t.setLogical(a)
		return nil
	}
}

// define reads the body of a named type.
func (p *Parser) define(t *Type, a attributes) error {
	switch a.text("type") {
	case "fixed":
		size, ok := a.number("size")
		if !ok || size < 0 || a["size"] == nil {
			return fmt.Errorf("the fixed type %s has no size", t.name)
		}
		t.kind, t.size = fixed, size
		t.setLogical(a)
		return nil
	case "enum":
		symbols, ok := a["symbols"].([]any)
		if !ok {
			return fmt.Errorf("the enum %s has no symbols", t.name)
		}
		t.kind = enum
		for _, symbol := range symbols {
			t.names = append(t.names, fmt.Append(nil, symbol))
		}
		return nil
	}
	fields, ok := a["fields"].([]any)
	if !ok {
		return fmt.Errorf("the record %s has no fields", t.name)
	}
	t.kind, t.ownScale = record, field.ConnectType(t.name).Decimal
	types := make([]any, len(fields))
	for i, f := range fields {
		members, _ := f.(map[string]any)
		name, ok := members["name"].(string)
		if !ok {
			return fmt.Errorf("a field of the record %s has no name", t.name)
		}
		t.names = append(t.names, []byte(name))
		types[i] = members["type"]
	}
	if err := p.parseParts(t, types, t.name[:max(strings.LastIndexByte(t.name, '.'), 0)]); err != nil {
		return err
	}
	// Debezium's VariableScaleDecimal is a scale and then the digits.
	is := func(i int, k kind) bool { return t.parts[i] != nil && t.parts[i].kind == k }
	t.ownScale = t.ownScale && len(t.parts) == 2 && is(0, integer) && is(1, blob)
	return nil
}

var timeUnits = map[string]field.Unit{
	"timestamp-millis": field.Millis, "timestamp-micros": field.Micros, "timestamp-nanos": field.Nanos, "date": field.Days,
}

func (t *Type) setLogical(a attributes) {
	name := a.text("logicalType")
	connect := field.ConnectType(a.text("connect.name"))
	switch t.kind {
	case text:
		t.logical.Unit = connect.Unit
	case integer:
		t.logical.Unit = connect.Unit
		if zoned, local := strings.CutPrefix(name, "local-"); timeUnits[zoned] != field.Auto && name != "local-date" {
			t.logical.Unit = timeUnits[zoned]
			t.local = local
		}
	case blob, fixed:
		if parameters, ok := a["connect.parameters"].(map[string]any); ok && connect.Decimal && a["scale"] == nil {
			name, a = "decimal", parameters
		}
		scale, ok := a.number("scale")
		t.logical = field.Logical{Decimal: name == "decimal" && ok, Scale: scale}
		t.ownScale = name == "big-decimal" && t.kind == blob
	}
}
