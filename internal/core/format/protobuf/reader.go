package protobuf

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A Reader reads payloads of one message type, for one tree and goroutine.
type Reader struct {
	*fill.Target
	root  *plan
	plans map[planKey]*plan
	// order is nil if payloads must always be scanned.
	order       *order
	columnSteps []columnStep
	columns     field.Columns

	// slots and entries are stacks, with a part for each message and map that is open.
	slots   []slot
	entries []entry
	loose   bool
}

// NewReader plans what to take from the message's payloads.
func NewReader(m *Message, target *fill.Target) *Reader {
	r := &Reader{Target: target, plans: map[planKey]*plan{}}
	r.root = r.plan(m, target.Tree.Root)
	if m.meaning != object || target.Tree.HasLists() {
		return r
	}
	if o := newOrder(m, new(maxOrdered)); o != nil {
		if steps, ok := r.planColumns(r.root, o); ok {
			r.order, r.columnSteps = o, steps
		}
	}
	return r
}

// Fill puts the payload's wanted fields into the tree, and checks all of it.
func (r *Reader) Fill(payload []byte) error {
	r.Begin(payload)
	r.fillMessage(r.root, payload, 0)
	return r.Err
}

// Check reads a payload and takes nothing from it. A loose one has fields that the schema lacks.
func (r *Reader) Check(payload []byte) (loose bool, err error) {
	r.Begin(payload)
	r.loose = false
	r.scan(r.root.Message, payload, &r.root.none, nil, true, 0)
	return r.loose, r.Err
}

// Render returns the payload as JSON, which is valid until the next call.
func (r *Reader) Render(payload []byte) ([]byte, error) {
	if _, err := r.Check(payload); err != nil {
		return nil, err
	}
	r.writeMessage(r.root.Message, payload, 0)
	return r.JSON, r.Err
}

// single reads a value that is no message.
func (r *Reader) single(f *member, from value, v *field.Value) {
	switch n := from.bits; f.kind {
	case protoreflect.StringKind:
		v.Set(field.Text, from.bytes)
		if !f.checked {
			r.SetString(v, from.bytes)
		}
	case protoreflect.BytesKind:
		v.Set(field.Text, from.bytes)
	case protoreflect.BoolKind:
		v.SetBool(n != 0)
	case protoreflect.FloatKind:
		r.SetFloat(v, float64(math.Float32frombits(uint32(n))), 32)
	case protoreflect.DoubleKind:
		r.SetFloat(v, math.Float64frombits(n), 64)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		v.SetInt(int64(int32(n)), field.Auto)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		v.SetInt(int64(uint32(n)), field.Auto)
	case protoreflect.Sint32Kind:
		v.SetInt(protowire.DecodeZigZag(n&math.MaxUint32), field.Auto)
	case protoreflect.Sint64Kind:
		v.SetInt(protowire.DecodeZigZag(n), field.Auto)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		v.SetInt(int64(n), field.Auto)
		if n > math.MaxInt64 {
			a := r.Tree.Arena
			v.Set(field.Number, a.Keep(strconv.AppendUint(a.Bytes, n, 10)))
		}
	case protoreflect.EnumKind:
		switch name := f.symbols[int32(n)]; {
		case f.nullEnum:
			v.Set(field.Null, nil)
		case name != nil:
			v.SetEnum(name, int64(int32(n)))
		default:
			v.SetInt(int64(int32(n)), field.Auto)
		}
	default:
		v.SetInt(int64(n), field.Auto)
	}
}

// combine makes one value of a well-known message's first and last members. A decimal has its precision between them.
func (r *Reader) combine(m meaning, first, last value, v *field.Value) {
	a := r.Tree.Arena
	switch seconds, nanos := int64(first.bits), int64(int32(last.bits)); {
	case m == decimal:
		v.SetUnscaled(first.bytes, int(int32(last.bits)), a)
	case m == timestamp:
		r.SetTime(v, time.Unix(seconds, nanos), time.RFC3339Nano)
	case seconds == int64(int32(seconds)):
		v.SetDecimal(seconds*1e9+nanos, 9)
	default:
		total := big.NewInt(seconds)
		total.Add(total.Mul(total, big.NewInt(1e9)), big.NewInt(nanos))
		v.Set(field.Number, a.Keep(aggregate.BigDecimal(total, 9).AppendJSON(a.Bytes)))
	}
}

// held returns the member that a wrapper stands for, or nil for an empty google.protobuf.Value.
func (m *Message) held(s *slot) *member {
	if len(m.members) == 1 {
		return m.members[0]
	}
	return s.member
}

type entry struct {
	key  []byte
	held value
}

// entry opens an entry of a map. Either part may be left out, and is then zero.
func (r *Reader) entry(f *member, from value, depth int) (key []byte, held value) {
	m := f.message
	slots := r.push(m, &m.all, from.bytes, false, depth)
	held = slots[1].value
	if slots[1].member == nil {
		held = m.members[1].unsent
	}
	r.single(m.members[0], slots[0].value, r.Spare())
	r.pop(slots)
	return r.Spare().Bytes(r.Tree.Arena), held
}

// writeMessage adds a message to the target's JSON. A member without presence is
// there even when it is zero, since Protobuf does not send zeros.
func (r *Reader) writeMessage(m *Message, b []byte, depth int) {
	if !r.Visit(len(m.members), depth) {
		return
	}
	slots := r.push(m, &m.all, b, false, depth)
	switch {
	case m.meaning >= timestamp:
		r.combine(m.meaning, slots[0].value, slots[len(slots)-1].value, r.Spare())
		r.Write(r.Spare(), false)
	case m.meaning == object:
		r.Open('{')
		for _, f := range m.members {
			r.Name(f.name)
			r.writeMember(f, &slots[m.all.slotOf[f.index]], depth+1)
			r.Comma()
		}
		r.Close('}')
	case m.held(&slots[0]) == nil:
		r.Write(&field.Value{}, false)
	default:
		r.writeMember(m.held(&slots[0]), &slots[0], depth+1)
	}
	r.pop(slots)
}

func (r *Reader) writeMember(f *member, from *slot, depth int) {
	switch {
	case f.repeated:
		r.writeRepeated(f, from.bytes, depth)
	case from.member == f:
		r.writeValue(f, from.value, depth)
	case f.nullable:
		r.Write(&field.Value{}, false)
	default:
		r.writeValue(f, f.unsent, depth)
	}
}

func (r *Reader) writeValue(f *member, from value, depth int) {
	if f.message != nil {
		r.writeMessage(f.message, from.bytes, depth)
	} else if r.Visit(1, depth) {
		r.single(f, from, r.Spare())
		r.Write(r.Spare(), f.kind == protoreflect.BytesKind)
	}
}

func (r *Reader) writeRepeated(f *member, b []byte, depth int) {
	if f.isMap {
		r.writeMap(f, b, depth)
		return
	}
	r.Open('[')
	for v := range f.values(b) {
		r.writeValue(f, v, depth+1)
		r.Comma()
	}
	r.Close(']')
}

// writeMap sorts by key, so that the same map is always the same text. Of equal keys the last counts.
func (r *Reader) writeMap(f *member, b []byte, depth int) {
	from := len(r.entries)
	for v := range f.values(b) {
		// An entry of two bytes takes this much memory here.
		if !r.Visit(64, depth) {
			break
		}
		key, held := r.entry(f, v, depth)
		r.entries = append(r.entries, entry{key, held})
	}
	entries := r.entries[from:]
	slices.SortStableFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	r.Open('{')
	for i, e := range entries {
		if i+1 == len(entries) || !bytes.Equal(e.key, entries[i+1].key) {
			r.Name(e.key)
			r.writeValue(f.message.members[1], e.held, depth+1)
			r.Comma()
		}
	}
	r.Close('}')
	r.entries = r.entries[:from]
}
