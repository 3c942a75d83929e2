package avro

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
)

// These are made once, since trying a framing that does not fit is no rare event.
var (
	errLeftOver = errors.New("bytes are left over")
	errChoice   = errors.New("it picks a branch or a symbol that its union or enum does not have")
	errBoolean  = errors.New("a boolean is neither 0 nor 1")
)

// A Reader reads payloads of one schema, for one tree and goroutine. After a
// fault, everything reads as zero.
type Reader struct {
	*fill.Target
	root  *step
	steps map[stepKey]*step

	// rootColumn is nil if payloads must be read one by one.
	rootColumn  *columnStep
	columnSteps int
	columns     field.Columns

	payload []byte
	at      int
}

// NewReader plans what to take from the schema's payloads.
func NewReader(schema *Type, target *fill.Target) *Reader {
	r := &Reader{Target: target, steps: map[stepKey]*step{}}
	r.root = r.plan(schema, target.Tree.Root)
	if !target.Tree.HasLists() {
		r.rootColumn = r.planColumns(schema, target.Tree.Root, 0)
	}
	return r
}

// Fill puts the payload's wanted fields into the tree, and checks all of it.
func (r *Reader) Fill(payload []byte) error {
	r.begin(payload)
	r.fill(r.root, 0)
	return r.end()
}

// Check reads a payload and takes nothing from it. No Avro payload is loose:
// it has the schema's fields, no more and no fewer.
func (r *Reader) Check(payload []byte) (loose bool, err error) {
	r.begin(payload)
	r.skip(r.root.Type, 0)
	return false, r.end()
}

// Render returns the payload as JSON, which is valid until the next call.
func (r *Reader) Render(payload []byte) ([]byte, error) {
	r.begin(payload)
	r.write(r.root.Type, 0)
	return r.JSON, r.end()
}

func (r *Reader) begin(payload []byte) {
	r.Begin(payload)
	r.payload, r.at = payload, 0
}

func (r *Reader) end() error {
	if r.Err == nil && r.at < len(r.payload) {
		return errLeftOver
	}
	return r.Err
}

func (r *Reader) fail(err error) {
	r.Fail(err)
	r.at = len(r.payload)
}

func (r *Reader) long() int64 {
	n, end := fill.Uvarint(r.payload, r.at)
	r.at = end
	if end < 0 {
		r.fail(fill.ErrShort)
	}
	return int64(n>>1) ^ -int64(n&1)
}

func (r *Reader) take(n int64) []byte {
	if uint64(n) > uint64(len(r.payload)-r.at) {
		r.fail(fill.ErrShort)
		return nil
	}
	r.at += int(n)
	return r.payload[r.at-int(n) : r.at : r.at]
}

func (r *Reader) sized() []byte {
	if end, ok := shortEnd(r.payload, r.at); ok {
		b := r.payload[r.at+1 : end : end]
		r.at = end
		return b
	}
	return r.take(r.long())
}

func (r *Reader) choice(count int) (i int, ok bool) {
	n := r.long()
	if uint64(n) >= uint64(count) {
		r.fail(errChoice)
	}
	return int(n), r.Err == nil
}

func (r *Reader) boolean() bool {
	b := r.take(1)
	if len(b) == 1 && b[0] > 1 {
		r.fail(errBoolean)
	}
	return len(b) == 1 && b[0] == 1
}

// next reports whether an array or a map has another item. left counts those of the current block.
func (r *Reader) next(left *int, depth int) bool {
	if *left == 0 {
		count := r.long()
		if count < 0 {
			count = -(max(count, -math.MaxInt32))
			r.long() // The block's size would let us skip it, but unchecked.
		}
		*left = int(min(count, math.MaxInt32))
	}
	*left--
	return *left >= 0 && r.Visit(1, depth)
}

func (r *Reader) skip(t *Type, depth int) {
	switch t.kind {
	case boolean:
		r.boolean()
	case integer:
		r.long()
	case float:
		r.take(4)
	case double:
		r.take(8)
	case text, blob:
		r.sized()
	case rest:
		r.at = len(r.payload)
	case fixed:
		r.take(int64(t.size))
	case enum:
		r.choice(len(t.names))
	case union:
		if i, ok := r.choice(len(t.parts)); ok {
			r.skip(t.parts[i], depth)
		}
	case record:
		if r.Visit(len(t.parts), depth) {
			for _, part := range t.parts {
				r.skip(part, depth+1)
			}
		}
	case array, dictionary:
		for left := 0; r.next(&left, depth); {
			if t.kind == dictionary {
				r.sized()
			}
			r.skip(t.parts[0], depth+1)
		}
	}
}

// single reads a value that is no container.
func (r *Reader) single(t *Type, v *field.Value) {
	switch t.kind {
	case null:
		v.Set(field.Null, nil)
	case boolean:
		v.SetBool(r.boolean())
	case integer:
		v.SetInt(r.long(), t.logical.Unit)
		if t.local {
			r.SetTime(v, wallClock(v), "2006-01-02T15:04:05.999999999")
		}
	case float:
		if b := r.take(4); len(b) == 4 {
			r.SetFloat(v, float64(math.Float32frombits(binary.LittleEndian.Uint32(b))), 32)
		}
	case double:
		if b := r.take(8); len(b) == 8 {
			r.SetFloat(v, math.Float64frombits(binary.LittleEndian.Uint64(b)), 64)
		}
	case text:
		r.SetString(v, r.sized())
		v.Unit = t.logical.Unit
	case blob:
		r.setBytes(t, v, r.sized())
	case rest:
		r.setBytes(t, v, r.take(int64(len(r.payload)-r.at)))
	case fixed:
		r.setBytes(t, v, r.take(int64(t.size)))
	case enum:
		if i, ok := r.choice(len(t.names)); ok {
			v.Set(field.Text, t.names[i])
		}
	}
}

func wallClock(v *field.Value) time.Time {
	switch v.Unit {
	case field.Micros:
		return time.UnixMicro(v.Coef)
	case field.Nanos:
		return time.Unix(0, v.Coef)
	default:
		return time.UnixMilli(v.Coef)
	}
}

func (r *Reader) setBytes(t *Type, v *field.Value, b []byte) {
	switch {
	case t.logical.Decimal:
		v.SetUnscaled(b, t.logical.Scale, r.Tree.Arena)
	case t.ownScale:
		// The bytes of a big-decimal hold its digits and then its scale, both in Avro.
		inner := Reader{Target: r.Target, payload: b}
		digits := inner.sized()
		v.SetUnscaled(digits, int(inner.long()), r.Tree.Arena)
	default:
		v.Set(field.Text, b)
	}
}

// write adds a value to the target's JSON.
func (r *Reader) write(t *Type, depth int) {
	if !r.Visit(1, depth) {
		return
	}
	switch t.kind {
	case union:
		if i, ok := r.choice(len(t.parts)); ok {
			r.write(t.parts[i], depth)
		}
	case record:
		r.Open('{')
		for i, part := range t.parts {
			r.Name(t.names[i])
			r.write(part, depth+1)
			r.Comma()
		}
		r.Close('}')
	case array:
		r.Open('[')
		for left := 0; r.next(&left, depth); r.Comma() {
			r.write(t.parts[0], depth+1)
		}
		r.Close(']')
	case dictionary:
		r.Open('{')
		for left := 0; r.next(&left, depth); r.Comma() {
			r.Name(r.sized())
			r.write(t.parts[0], depth+1)
		}
		r.Close('}')
	default:
		r.single(t, r.Spare())
		r.Write(r.Spare(), t.IsBytes() || t.kind == fixed)
	}
}
