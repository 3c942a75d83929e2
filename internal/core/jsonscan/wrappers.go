package jsonscan

import (
	"bytes"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// Avro's JSON encoding puts the value of a union in an object that names its
// type, as in {"long":5}, and MongoDB's extended JSON does the like.

func wrapsPlainValue(name []byte) bool {
	switch string(name) {
	case "boolean", "int", "long", "float", "double", "string", "bytes",
		"$numberInt", "$numberLong", "$numberDouble", "$numberDecimal", "$oid":
		return true
	default:
		return isTypeName(name) || bytes.HasPrefix(name, []byte("long.timestamp-"))
	}
}

// isTypeName reports a full name such as shop.orders.State.
func isTypeName(name []byte) bool {
	dot := bytes.LastIndexByte(name, '.')
	return dot > 0 && dot < len(name)-1 && name[dot+1]-'A' < 26
}

// unwrap fills n from the only member of the object b[start:], if that is a wrapper.
func (s *Scanner) unwrap(n *field.Node, b []byte, start, depth int) {
	start = skipSpace(b, start+1)
	end, _ := scanString(b, start)
	name := b[start+1 : end-1]
	inner := skipSpace(b, skipSpace(b, end)+1)
	switch first := b[inner]; {
	case first != '{' && first != '[':
		if wrapsPlainValue(name) {
			s.value(b, inner, n, depth)
		}
	case n.Branches() && n.Members[string(name)] == nil &&
		((first == '[' && string(name) == "array") || (first == '{' && (string(name) == "map" || isTypeName(name)))):
		s.container(b, inner, n, depth)
	}
}

// Unwrap returns the plain value in a wrapper, or else v.
func Unwrap(v field.Value) field.Value {
	var inner field.Value
	for name, member := range Children(v) {
		if inner.Kind != field.Missing || !wrapsPlainValue(name) || member.Kind >= field.Object {
			return v
		}
		inner = member
	}
	if inner.Kind == field.Missing {
		return v
	}
	return inner
}

// OpenAnyValue returns what OpenTelemetry's {"stringValue":…} and its kin hold, or else v.
func OpenAnyValue(v field.Value) field.Value {
	if v.Kind != field.Object {
		return v
	}
	inner := field.Value{Kind: field.Null}
	for name, member := range Children(v) {
		switch string(name) {
		case "stringValue", "string_value", "boolValue", "bool_value", "bytesValue", "bytes_value":
		case "intValue", "int_value", "doubleValue", "double_value":
			if _, ok := member.Number(); ok {
				member.Kind = field.Number // JSON has 64-bit integers as strings.
			}
		case "arrayValue", "array_value", "kvlistValue", "kvlist_value":
			if values := Member(member, "values"); values.Present() {
				member = values
			}
		default:
			if member.Present() {
				return v
			}
		}
		if member.Present() && inner.Present() {
			return v
		} else if member.Present() {
			inner = member
		}
	}
	return inner
}
