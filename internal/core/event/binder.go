package event

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
)

// A setting holds expressions, and gives the reason when one of them fails.
type setting struct{ name, reason string }

var (
	inUnnest       = setting{"UNNEST", ReasonValue}
	inLookup       = setting{"LOOKUP", ReasonKey}
	inTimeField    = setting{"TIME_FIELD", ReasonTime}
	inMarkField    = setting{"WATERMARK_FIELD", ReasonTime}
	inFilter       = setting{"FILTER", ReasonFilter}
	inKeyFields    = setting{"KEY_FIELDS", ReasonKey}
	inDedupBy      = setting{"DEDUP_BY", ReasonKey}
	inSeriesFields = setting{"SERIES_FIELDS", ReasonKey}
	inAggregates   = setting{"AGGREGATES", ReasonValue}
	inWhere        = setting{"AGGREGATES", ReasonFilter}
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
	// level is that of the innermost element that it reads, or 0 if it reads only the record.
	level int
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
	// scratch takes what expressions compute in a job with UNNEST. It is emptied for each event.
	scratch field.Arena
	tree    *field.Tree
	// levels gives the level of each alias's scope, as expr.Levels counts them, and positions the place of each element.
	levels    map[*field.Scope]int
	positions map[string]*field.Value
	warnings  *warnings
	// aliases are the names that UNNEST and LOOKUP have given so far.
	aliases map[string]*field.Scope
	outside []outside
	// kafkaKey has the paths that are wanted from inside the record's key, or is nil.
	kafkaKey *keyPaths
	// inPayload lists the paths that are wanted from the record itself.
	inPayload []string
	wanted    []wanted
	// namedBits gathers the bits in Event.Missing of the fields that expressions name.
	namedBits uint64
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
	b.levels = map[*field.Scope]int{}
	b.positions = map[string]*field.Value{}
	b.selected = map[string]*field.Value{}
	b.warnings = new(warnings)
	b.compiler = expr.Compiler{Resolve: b.resolve, Arena: &b.arena, Zone: o.Zone, InputZone: o.InputZone, TimeFormat: o.TimeFormat}
	b.compiler.Levels.Turns = make([]uint64, len(o.Unnest)+1)
	if len(o.Unnest) > 0 {
		b.compiler.Arena = &b.scratch
	}
}

// enter begins an expression of a setting.
func (b *binder) enter(in setting) {
	b.setting = in
	b.compiler.Warn = func(sentence string) { b.warnings.add(in, sentence) }
	if b.kept {
		b.compiler.Warn = nil
	}
}

// operand compiles an expression. Nil gives nil.
func (b *binder) operand(e *expr.Expr, in setting) *operand {
	if e == nil {
		return nil
	}
	b.enter(in)
	o := &operand{Expr: e, setting: in}
	var err error
	o.level = b.compiler.Levels.LevelOf(func() { o.compute, err = b.compiler.Value(e, in.reason) })
	b.err = cmp.Or(b.err, err)
	if e.IsField() {
		o.direct = o.compute()
	}
	return o
}

// lasting compiles an expression whose text an event may keep.
func (b *binder) lasting(e *expr.Expr, in setting) *operand {
	o := b.operand(e, in)
	if o == nil || o.direct != nil || b.compiler.Arena != &b.scratch {
		return o
	}
	compute := o.compute
	turn := &b.compiler.Levels.Turns[o.level]
	var kept field.Value
	var keptInTurn uint64
	o.compute = func() *field.Value {
		v := compute()
		// A longer text is refused wherever it would be kept.
		if !v.Present() || v.Binary || len(v.Text) > MaxTextBytes {
			return v
		}
		if keptInTurn != *turn {
			keptInTurn = *turn
			kept = *v
			kept.Text = b.arena.Keep(append(b.arena.Bytes, v.Text...))
		}
		return &kept
	}
	return o
}

// condition compiles one. Nil gives nil.
func (b *binder) condition(e *expr.Expr, in setting) func() bool {
	if e == nil {
		return nil
	}
	b.enter(in)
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
	switch source := leaf.Field.Source; {
	case leaf.IsPosition():
		return b.position(leaf)
	case source == field.Key && leaf.Field.Path != "":
		v = b.insideKey(leaf.Field.Path)
	case source != field.Payload:
		v = b.outsideValue(leaf.Field)
		named = named && (source == field.Header || source == field.Key)
	default:
		var path string
		scope, path = b.locate(leaf.Field.Path)
		b.reads(scope)
		if leaf.Selector != nil {
			v, err = b.selector(scope, path, leaf)
			break
		}
		v = scope.Want(path)
		if named {
			b.noteIndex(scope, path)
		}
	}
	if named {
		b.wantLeaf(leaf, scope, v)
	}
	return v, err
}

// reads notes that the expression at hand depends on a scope.
func (b *binder) reads(scope *field.Scope) {
	levels := &b.compiler.Levels
	levels.Deepest = max(levels.Deepest, b.levels[scope])
}

func (b *binder) position(leaf *expr.Expr) (*field.Value, error) {
	name := leaf.Field.String()
	v := b.positions[name]
	if v == nil {
		return new(field.Value), fmt.Errorf("%s has %s, but UNNEST gives no element that name; write UNNEST=ARRAY as %s", b.setting.name, leaf.Definition(), name)
	}
	b.reads(b.aliases[name])
	return v, nil
}

// keyPaths reads paths into a key that is JSON, or that its schema has made JSON.
type keyPaths struct {
	whole   *field.Value
	tree    *field.Tree
	scanner *jsonscan.Scanner
}

func (b *binder) insideKey(path string) *field.Value {
	whole := b.outsideValue(KafkaKey.Field)
	if b.kafkaKey == nil {
		tree := field.NewTree(&b.arena)
		b.kafkaKey = &keyPaths{whole, tree, jsonscan.New(tree)}
	}
	return b.kafkaKey.tree.Want(path)
}

func (k *keyPaths) fill() {
	k.tree.Clear()
	if k.whole.Present() {
		k.scanner.Embedded(k.tree.Root, k.whole.Text)
	}
}

func (b *binder) outsideValue(name field.Name) *field.Value {
	if name.Source == field.Key && b.setting != inKeyFields && b.setting != inDedupBy && b.setting != inSeriesFields && b.setting.name != inAggregates.name {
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
	// Each element is looked at once, so there is nothing to share.
	innermost := c.Levels.Innermost
	c.Levels.Innermost = 0
	defer func() { b.element, c.Levels.Innermost = outer, innermost }()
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
