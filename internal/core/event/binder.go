package event

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
)

// A setting holds expressions, and gives the reason when one of them fails.
type setting struct{ name, reason string }

var (
	inUnnest     = setting{"UNNEST", ReasonValue}
	inLookup     = setting{"LOOKUP", ReasonKey}
	inTimeField  = setting{"TIME_FIELD", ReasonTime}
	inMarkField  = setting{"WATERMARK_FIELD", ReasonTime}
	inFilter     = setting{"FILTER", ReasonFilter}
	inKeyFields  = setting{"KEY_FIELDS", ReasonKey}
	inDedupBy    = setting{"DEDUP_BY", ReasonKey}
	inAggregates = setting{"AGGREGATES", ReasonValue}
	inWhere      = setting{"AGGREGATES", ReasonFilter}
)

func (s setting) blame(bad *Invalid) *Invalid {
	bad.Setting = s.name
	return bad
}

// An operand is a compiled expression. Most are one field, which takes no call.
type operand struct {
	*expr.Expr
	setting
	direct  *field.Value
	compute func() *field.Value
}

func (o *operand) get() *field.Value {
	if o.direct != nil {
		return o.direct
	}
	return o.compute()
}

// refuse blames a value of the operand. The cause continues "field x …".
func (o *operand) refuse(v *field.Value, cause string) *Invalid {
	return o.blame(field.Blame(o.reason, o.Subject(), v, cause))
}

// An outside field is a part of the record other than its payload.
type outside struct {
	field.Name
	value *field.Value
}

// A binder compiles a job's expressions, and gives each field that they name a place.
type binder struct {
	compiler expr.Compiler
	arena    field.Arena
	tree     *field.Tree
	// aliases are the names that UNNEST and LOOKUP have given so far.
	aliases map[string]*field.Scope
	outside []outside
	// inPayload lists the paths that are wanted from the record itself.
	inPayload []string
	wanted    []wanted
	indexed   []indexed
	// keyDecides is set if kafka:key is needed before an event has passed the filter.
	keyDecides bool
	selected   map[string]*field.Value
	err        error

	// These say where the expression at hand stands. element is set inside a selector.
	setting setting
	element *field.Scope
	// kept is set within an aggregate that is only kept up, whose fields nobody should miss.
	kept bool
}

func (b *binder) init(o *Options) {
	b.tree = field.NewTree(&b.arena)
	b.aliases = map[string]*field.Scope{}
	b.selected = map[string]*field.Value{}
	b.compiler = expr.Compiler{Resolve: b.resolve, Arena: &b.arena, Zone: o.Zone, InputZone: o.InputZone}
}

// operand compiles an expression. Nil gives nil.
func (b *binder) operand(e *expr.Expr, in setting) *operand {
	if e == nil {
		return nil
	}
	b.setting = in
	compute, err := b.compiler.Value(e, in.reason)
	b.err = cmp.Or(b.err, err)
	o := &operand{Expr: e, setting: in, compute: compute}
	if e.IsField() {
		o.direct = compute()
	}
	return o
}

// condition compiles one. Nil gives nil.
func (b *binder) condition(e *expr.Expr, in setting) func() bool {
	if e == nil {
		return nil
	}
	b.setting = in
	holds, err := b.compiler.Test(e, in.reason)
	b.err = cmp.Or(b.err, err)
	return holds
}

// fault takes the wrong type that an expression of the setting has just met.
func (b *binder) fault(in setting) *Invalid {
	bad := b.compiler.Fault
	b.compiler.Fault = nil
	return in.blame(bad)
}

// locate finds the scope of a path, and the path within it.
func (b *binder) locate(path string) (*field.Scope, string) {
	if b.element != nil {
		return b.element, path
	}
	if first, rest, _ := strings.Cut(path, "."); b.aliases[first] != nil {
		return b.aliases[first], rest
	}
	return &b.tree.Scope, path
}

func (b *binder) resolve(leaf *expr.Expr) (v *field.Value, err error) {
	var scope *field.Scope
	named := b.element == nil && !leaf.IsGuess() && !b.kept
	if leaf.Field.Source != field.Payload {
		v = b.outsideValue(leaf.Field)
		named = named && (leaf.Field.Source == field.Header || leaf.Field.Source == field.Key)
	} else {
		var path string
		scope, path = b.locate(leaf.Field.Path)
		if leaf.Selector != nil {
			v, err = b.selector(scope, path, leaf)
		} else {
			v = scope.Want(path)
			if named {
				b.noteIndex(scope, path)
			}
		}
	}
	if named {
		b.want(leaf.Definition(), scope, v)
	}
	return v, err
}

func (b *binder) outsideValue(name field.Name) *field.Value {
	if name.Source == field.Key && b.setting != inKeyFields && b.setting != inDedupBy && b.setting.name != inAggregates.name {
		b.keyDecides = true
	}
	if i := slices.IndexFunc(b.outside, func(o outside) bool { return o.Name == name }); i >= 0 {
		return b.outside[i].value
	}
	v := new(field.Value)
	b.outside = append(b.outside, outside{name, v})
	return v
}

// selector has the format pick a value while it goes through an array.
func (b *binder) selector(scope *field.Scope, path string, leaf *expr.Expr) (*field.Value, error) {
	c := &b.compiler
	outer := b.element
	spelling := scope.Root.Path + " " + leaf.Definition()
	if v := b.selected[spelling]; v != nil && outer == nil {
		return v, nil
	}
	list := scope.Each(path)
	b.element = &list.Scope
	defer func() { b.element = outer }()
	matches, whereErr := c.Test(leaf.Selector.Where, b.setting.reason)
	then, thenErr := b.resolve(leaf.Selector.Then)
	var picked field.Value
	v := list.Select(func() *field.Value {
		switch holds := matches(); {
		case c.Fault != nil:
			// Only an event that uses the value is invalid, and not one that is filtered before.
			picked.Set(field.Fault, []byte(c.Fault.Summary))
			c.Fault = nil
		case !holds:
			return nil
		default:
			picked = jsonscan.OpenAnyValue(*then)
		}
		return &picked
	}).Into
	if outer == nil {
		b.selected[spelling] = v
	}
	return v, cmp.Or(whereErr, thenErr)
}
