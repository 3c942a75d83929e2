package jsonscan

import "github.com/tidemark-stream/tidemark/internal/core/field"

// TypedConnectKey returns one member of a key in Connect's envelope, or for the
// empty name the whole key, as its logical type reads.
func TypedConnectKey(key []byte, member string, a *field.Arena) field.Value {
	envelope, _ := Parse(key)
	v := Member(envelope, "payload")
	if member != "" {
		v = Member(v, member)
	}
	if logical, found := connectType(Member(envelope, "schema"), member); found {
		applyType(&v, logical, a)
	}
	return v
}
