package event

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
)

// FieldValue is a field of a payload, with the start of its value as text.
type FieldValue struct {
	Path, Value string
	// IsTime is set if the value reads as a time in this century.
	IsTime bool
}

const (
	maxFieldsListed = 200
	maxDepthListed  = 12
)

// An inspector reads whole payloads, and leaves the decoder's own fields alone.
type inspector struct {
	arena   field.Arena
	payload payloadReader
	whole   *field.Value
}

// Inspect lists the fields of a record's payload in their order, as settings
// would name them. Of an array it lists the first element. It is slow.
func (d *Decoder) Inspect(r *Record) []FieldValue {
	if d.inspector == nil {
		in := new(inspector)
		tree := field.NewTree(&in.arena)
		in.whole = tree.Want("")
		in.payload, d.inspector = newPayloadReader(&d.options, d.shared, tree), in
	}
	in := d.inspector
	// The next call may be long in coming, and nothing must keep a large record until then.
	defer func() {
		in.arena.Bytes = nil
		for _, v := range in.payload.tree.Values {
			*v = field.Value{}
		}
	}()
	if isTooLarge(r) {
		return nil
	}
	if _, err := in.payload.read(r); err != nil {
		return nil
	}
	return d.list(nil, "", opened(*in.whole), 0)
}

// opened returns what a wrapper holds, or the object or array in a string.
func opened(v field.Value) field.Value {
	if v.Kind == field.Text {
		if inner, ok := jsonscan.Parse(v.Text); ok && inner.Kind >= field.Object {
			return inner
		}
	}
	return jsonscan.Unwrap(v)
}

func (d *Decoder) list(fields []FieldValue, prefix string, parent field.Value, depth int) []FieldValue {
	for name, v := range jsonscan.Children(parent) {
		if len(fields) >= maxFieldsListed {
			break
		}
		path := strings.TrimPrefix(prefix+"."+string(name), ".")
		if parent.Kind == field.Array {
			path = d.elementName(prefix)
		}
		const year2000Ms, year2100Ms = 946684800000, 4102444800000
		v = opened(v)
		ms, cause := d.times.Read(&v)
		if isTime := cause == "" && ms >= year2000Ms && ms < year2100Ms; v.Kind < field.Object || isTime {
			fields = append(fields, FieldValue{Path: path, Value: v.Excerpt(), IsTime: isTime})
		} else if depth < maxDepthListed {
			fields = d.list(fields, path, v, depth+1)
		}
		if parent.Kind == field.Array {
			break
		}
	}
	return fields
}

// elementName is what settings call the first element of an array.
func (d *Decoder) elementName(array string) string {
	for _, s := range d.steps {
		if s.computed == nil && s.Array.Field.Path == array {
			return s.As
		}
	}
	return strings.TrimPrefix(array+".0", ".")
}

// SuggestTimeField picks the field most likely to hold the event's time, or "".
func SuggestTimeField(fields []FieldValue) string {
	best, bestScore := "", 0
	for _, f := range fields {
		if !f.IsTime {
			continue
		}
		name := strings.ToLower(f.Path[strings.LastIndexByte(f.Path, '.')+1:])
		name = strings.NewReplacer("_", "", "-", "", "@", "").Replace(name)
		contains := func(part string) bool { return strings.Contains(name, part) }
		score := 0
		switch {
		case f.Path == "source.ts_ms", slices.Contains([]string{"eventtime", "eventts", "occurredat"}, name):
			score = 4
		case slices.Contains([]string{"ts", "time", "timestamp"}, name):
			score = 3
		case slices.ContainsFunc([]string{"time", "date", "created"}, contains),
			strings.HasSuffix(name, "at"), strings.HasPrefix(name, "ts"), strings.HasSuffix(name, "ts"):
			score = 2
		default:
			// A number with no telling name is as likely an id.
			if _, err := strconv.ParseFloat(strings.Trim(f.Value, `"`), 64); err != nil {
				score = 1
			}
		}
		if score > bestScore {
			best, bestScore = f.Path, score
		}
	}
	return best
}
