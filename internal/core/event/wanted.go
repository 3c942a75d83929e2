package event

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// maxWanted is the number of bits in Event.Missing.
const maxWanted = 64

// Wanted is a field that a setting names.
type Wanted struct {
	// Setting has no prefix.
	Field, Setting string
	// Optional is set where the setting expects some events to lack the field, as coalesce does.
	Optional bool
	// NotFormula is the syntax error of a name that looks like a formula, or empty.
	NotFormula string
}

// Wanted returns the first 64 fields that the settings name, of those that a record can lack.
func (o Options) Wanted() (fields []Wanted) {
	for _, w := range compile(o).wanted {
		fields = append(fields, w.Wanted)
	}
	return fields
}

// Respelled returns the field as arithmetic, such as "tip / total", if its parts are among the fields seen.
func (w Wanted) Respelled(seen []string) string {
	known := func(part string) bool {
		_, isNumber := aggregate.ParseNumber([]byte(part))
		return isNumber || slices.Contains(seen, part)
	}
	// spelt[i] is the text before an operator at i, with spaces.
	name := w.Field
	spelt := make([]string, len(w.Field)+1)
	for end := 1; end <= len(name); end++ {
		if end < len(name) && strings.IndexByte("+-/", name[end]) < 0 {
			continue
		}
		if known(name[:end]) {
			spelt[end] = name[:end]
		}
		for at := 1; at < end && spelt[end] == ""; at++ {
			if spelt[at] != "" && known(name[at+1:end]) {
				spelt[end] = spelt[at] + " " + name[at:at+1] + " " + name[at+1:end]
			}
		}
	}
	if spelt[len(name)] == name {
		return ""
	}
	return spelt[len(name)]
}

// A wanted field is missing if value is, unless the member that makes it needless is there.
type wanted struct {
	Wanted
	scope         *field.Scope
	value, unless *field.Value
}

// want notes a field of the expression at hand, and returns its bit.
func (b *binder) want(name string, scope *field.Scope, v *field.Value) (bit uint64) {
	if scope == &b.tree.Scope {
		b.inPayload = append(b.inPayload, name)
	}
	w := wanted{Wanted{Field: name, Setting: b.setting.name, Optional: b.compiler.Optional}, scope, v, b.compiler.Unless}
	for i := range b.wanted {
		if old := &b.wanted[i]; old.value == v && old.Setting == w.Setting {
			old.Optional = old.Optional && w.Optional
			if w.unless == nil {
				old.unless = nil
			}
			return 1 << i
		}
	}
	if len(b.wanted) == maxWanted {
		return 0
	}
	b.wanted = append(b.wanted, w)
	return 1 << (len(b.wanted) - 1)
}

func (b *binder) wantLeaf(leaf *expr.Expr, scope *field.Scope, v *field.Value) {
	bit := b.want(leaf.Definition(), scope, v)
	b.namedBits |= bit
	if err := leaf.NotFormula(); err != nil && bit != 0 {
		b.wanted[bits.TrailingZeros64(bit)].NotFormula = err.Error()
	}
}

// missing gives Event.Missing for the values as they stand.
func (b *binder) missing() (bits uint64) {
	wanted := b.wanted
	for i := range wanted {
		if w := &wanted[i]; w.value.Kind == field.Missing && (w.unless == nil || w.unless.Kind == field.Missing) {
			bits |= 1 << (i % maxWanted)
		}
	}
	return bits
}

// bitsOf gives those of Event.Missing that are for the fields of one scope.
func (b *binder) bitsOf(scope *field.Scope) (bits uint64) {
	for i, w := range b.wanted {
		if w.scope == scope {
			bits |= 1 << i
		}
	}
	return bits
}
