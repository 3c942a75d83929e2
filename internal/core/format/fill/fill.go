// Package fill is what the binary formats share: putting a value into the tree
// of wanted fields, and writing it as JSON.
package fill

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/jsontext"
)

// A few bytes can stand for any number of values, such as a billion nulls. So a
// payload has an allowance, in proportion to its size, of values to visit and
// bytes of JSON to write.
const (
	leastAllowance   = 1 << 20
	allowancePerByte = 256
	mostAllowance    = 4 * field.MaxRecordBytes
)

var (
	// ErrTooLarge is for a payload that is past a limit.
	ErrTooLarge = fmt.Errorf("it is nested more than %d deep, or stands for more than %d times its size or %d MiB",
		field.MaxNesting, allowancePerByte, mostAllowance>>20)
	// ErrShort is for a payload that was cut, or is of another schema.
	ErrShort = errors.New("it ends too early")
)

// Uvarint reads a varint at b[at:]. The end is negative if there is none.
func Uvarint(b []byte, at int) (n uint64, end int) {
	if len(b)-at >= 8 {
		if n, size := ShortUvarint(binary.LittleEndian.Uint64(b[at:])); size <= 8 {
			return n, at + size
		}
	}
	n, size := binary.Uvarint(b[at:])
	if size <= 0 {
		return 0, -1
	}
	return n, at + size
}

// ShortUvarint reads the varint that a word starts with, with no branch on its length. The size is 9 for a longer one.
func ShortUvarint(word uint64) (n uint64, size int) {
	last := ^word & 0x8080808080808080
	word &= (last ^ (last - 1)) & 0x7f7f7f7f7f7f7f7f
	word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
	word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
	return word&0x000000000fffffff | word>>32<<28, 1 + bits.TrailingZeros64(last)/8
}

// A Target takes the values of one payload at a time.
type Target struct {
	Tree *field.Tree
	// Embedded fills what is below a node from JSON in a string.
	Embedded func(n *field.Node, text []byte)
	// JSON is the object or array that is being written.
	JSON []byte
	// Err is the payload's first fault.
	Err error

	allowance int
	spare     field.Value
}

// Begin starts on a payload.
func (t *Target) Begin(payload []byte) {
	t.Err, t.JSON = nil, t.JSON[:0]
	t.allowance = int(min(leastAllowance+allowancePerByte*int64(len(payload)), mostAllowance))
}

// BeginPart starts on one of at most so many parts of a payload. Together they get less than a whole one does.
func (t *Target) BeginPart(parts int) {
	t.Begin(nil)
	t.allowance /= 2 * parts
}

// Fail notes a fault, unless there is one already.
func (t *Target) Fail(err error) {
	if t.Err == nil {
		t.Err = err
	}
}

// Visit counts values at a depth, and reports whether reading may go on.
func (t *Target) Visit(values, depth int) bool {
	if t.allowance -= values; t.allowance < len(t.JSON) || depth > field.MaxNesting {
		t.Fail(ErrTooLarge)
	}
	return t.Err == nil
}

// Place returns where the node's value goes, which is nowhere if it is not wanted itself.
func (t *Target) Place(n *field.Node, depth int) *field.Value {
	if n.Into.Claim(uint16(depth)) {
		return n.Into
	}
	return &t.spare
}

// Spare is a value to write as JSON.
func (t *Target) Spare() *field.Value { return &t.spare }

// Below goes on into a single value, if the node wants something inside it.
func (t *Target) Below(n *field.Node, v *field.Value) {
	switch {
	case !n.Branches():
	case v.Kind == field.Text:
		t.Embedded(n, v.Text)
	case v.Kind != field.Null:
		NotArray(n)
	case n.Each != nil:
		n.Each.Restart()
	}
}

// NotArray says that the node's value has no elements to go through.
func NotArray(n *field.Node) {
	if n.Each != nil {
		n.Each.NotArray()
	}
}

// Keep makes the JSON that was written the node's value.
func (t *Target) Keep(n *field.Node, kind field.Kind, depth int) {
	if t.Err == nil {
		a := t.Tree.Arena
		t.Place(n, depth).Set(kind, a.Keep(append(a.Bytes, t.JSON...)))
	}
	t.allowance -= len(t.JSON)
	t.JSON = t.JSON[:0]
}

// Write adds a single value to JSON. Bytes are written in base64.
func (t *Target) Write(v *field.Value, inBase64 bool) {
	switch {
	case v.Kind == field.Text && inBase64:
		t.JSON = append(base64.StdEncoding.AppendEncode(append(t.JSON, '"'), v.Text), '"')
	case v.Kind == field.Text:
		t.JSON = jsontext.AppendString(t.JSON, v.Text)
	case v.Present() && (v.Binary || len(v.Text) > 0):
		t.JSON = v.Append(t.JSON)
	default:
		t.JSON = append(t.JSON, "null"...)
	}
}

// Open starts an object or an array in JSON.
func (t *Target) Open(opener byte) { t.JSON = append(t.JSON, opener) }

// Name starts a member of an object.
func (t *Target) Name(name []byte) { t.JSON = append(jsontext.AppendString(t.JSON, name), ':') }

// Comma follows every member and element, the last one too.
func (t *Target) Comma() { t.JSON = append(t.JSON, ',') }

// Close ends an object or an array.
func (t *Target) Close(closer byte) {
	if last := len(t.JSON) - 1; t.JSON[last] == ',' {
		t.JSON = t.JSON[:last]
	}
	t.JSON = append(t.JSON, closer)
}

// SetString makes v a string, in which each byte that is not UTF-8 is U+FFFD.
func (t *Target) SetString(v *field.Value, b []byte) {
	if !utf8.Valid(b) {
		b = []byte(string([]rune(string(b))))
	}
	v.Set(field.Text, b)
}

// SetFloat makes v the shortest decimal that stands for f. NaN and the
// infinities become strings, which no sum accepts.
func (t *Target) SetFloat(v *field.Value, f float64, size int) {
	// No two decimals of 15 digits share a float64, so one that reads back is the shortest.
	if millionths := math.RoundToEven(f * 1e6); size == 64 && f != 0 && -1e9 < f && f < 1e9 && millionths/1e6 == f {
		if whole := int64(f); float64(whole) == f {
			v.SetInt(whole, field.Auto)
		} else {
			v.SetDecimal(int64(millionths), 6)
		}
		return
	}
	kind, a := field.Number, t.Tree.Arena
	if math.IsNaN(f) || math.IsInf(f, 0) {
		kind = field.Text
	}
	v.Set(kind, a.Keep(strconv.AppendFloat(a.Bytes, f, 'f', -1, size)))
}

// SetTime makes v a time as text, in a layout of RFC 3339 with or without the zone.
func (t *Target) SetTime(v *field.Value, at time.Time, layout string) {
	a := t.Tree.Arena
	v.Set(field.Text, a.Keep(at.UTC().AppendFormat(a.Bytes, layout)))
	v.Unit = field.RFC3339
}
