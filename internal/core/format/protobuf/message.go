package protobuf

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A meaning is what a message stands for.
type meaning uint8

// Those from timestamp on are one value, made from two members.
const (
	object meaning = iota
	// A wrapper stands for whichever of its members is set.
	wrapper
	timestamp
	duration
	decimal
)

// A Message is a compiled message type.
type Message struct {
	Name    string
	meaning meaning
	members []*member
	nested  []*Message
	isEntry bool // of a map
	// low finds members by number, and high those whose numbers are past it.
	low  []*member
	high map[uint64]*member
	// all gives every member a slot, and none gives none.
	all, none layout
}

// A member is a field of a message.
type member struct {
	name []byte
	// jsonName is empty if it is also the name of a member.
	jsonName string
	number   uint64
	index    int
	// rival is the index of the first member of its oneof, or its own.
	rival int
	kind  protoreflect.Kind
	wire  protowire.Type

	repeated, isMap bool
	// nullable is set if a member that was not sent is null, and otherwise it is unsent.
	nullable bool
	unsent   value
	// checked is set for a string that must be UTF-8.
	checked bool

	message *Message
	// symbols name an enum's numbers. nullEnum marks google.protobuf.NullValue within a Value.
	symbols  map[int32][]byte
	nullEnum bool
}

const lowNumbers = 256

func (m *Message) member(number uint64) *member {
	if number < uint64(len(m.low)) {
		return m.low[number]
	}
	return m.high[number]
}

func (m *Message) add(f *member) {
	m.members = append(m.members, f)
	if f.number >= lowNumbers {
		m.high[f.number] = f
		return
	}
	m.low = append(m.low, make([]*member, max(int(f.number)+1-len(m.low), 0))...)
	m.low[f.number] = f
}

func wireOf(k protoreflect.Kind) protowire.Type {
	switch k {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	default:
		return protowire.VarintType
	}
}

// findMeaning checks the members too: a registry may hold anything under a well-known name.
func (m *Message) findMeaning() meaning {
	has := func(kinds ...protoreflect.Kind) bool {
		return slices.EqualFunc(m.members, kinds, func(f *member, k protoreflect.Kind) bool { return f.kind == k && !f.repeated && f.rival == f.index })
	}
	switch name, wellKnown := strings.CutPrefix(m.Name, "google.protobuf."); {
	case wellKnown && name == "Timestamp" && has(protoreflect.Int64Kind, protoreflect.Int32Kind):
		return timestamp
	case wellKnown && name == "Duration" && has(protoreflect.Int64Kind, protoreflect.Int32Kind):
		return duration
	case m.Name == "confluent.type.Decimal" && has(protoreflect.BytesKind, protoreflect.Uint32Kind, protoreflect.Int32Kind):
		return decimal
	case wellKnown && (name == "Struct" || strings.HasSuffix(name, "Value")) && len(m.members) > 0 &&
		!slices.ContainsFunc(m.members, func(f *member) bool { return f.rival != 0 }):
		return wrapper
	default:
		return object
	}
}
