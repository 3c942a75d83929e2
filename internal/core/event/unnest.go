package event

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
)

// A Step of UNNEST goes through an array, and calls its element As.
type Step struct {
	Array *expr.Expr
	As    string
}

// Steps are those of UNNEST, outermost first.
type Steps []Step

// String is the canonical spelling.
func (steps Steps) String() string {
	items := make([]string, len(steps))
	for i, s := range steps {
		items[i] = s.Array.String() + " as " + s.As
	}
	return strings.Join(items, ",")
}

// TakePayload reports whether the payload is itself the array of a step.
func (steps Steps) TakePayload() bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return s.Array.IsField() && s.Array.Field == field.Name{} })
}

// ParseStep reads an item of UNNEST, such as "items as item".
func ParseStep(p expr.Parser, item string) (s Step, err error) {
	text, alias := expr.CutAlias(item)
	if alias == "" {
		return s, errors.New("an array needs a name for its element, as in items as item")
	}
	for _, every := range []string{"[*]", "[]", ".*"} { // as JSONPath and jq write it
		text = strings.TrimSuffix(text, every)
	}
	s.As, s.Array = alias, expr.Of(field.Name{})
	if text != "$" && text != "." {
		s.Array, err = p.Value(text)
	}
	if err == nil && strings.Contains(alias, ".") {
		err = fmt.Errorf("the name %s has a dot, which would begin a path", alias)
	}
	return s, err
}

type step struct {
	Step
	// level is that of its element, as expr.Levels counts them.
	level    int
	list     *field.List
	position *field.Value
	// lookups are the tables that the array depends on, and that no earlier step needs.
	lookups []*lookup
	// bits are those in Event.Missing of the array, or of the fields that it is computed from.
	bits uint64

	// tree holds the list. An array that is no plain path in the payload is
	// computed, and scanned into a tree of its own when its level has moved on.
	tree          *field.Tree
	scanner       *jsonscan.Scanner
	computed      *operand
	scannedInTurn uint64

	// object is the value in the array's place, if an object may stand there. It is nil otherwise.
	object *field.Value
	// parent and path say where that place is.
	parent *field.Scope
	path   string

	// found is set once the array has been there, and lacking while the latest element of the step before had none.
	found, lacking bool
}

// bindStepsAndLookups compiles each table before the first step that needs it, and the others after all steps.
func (d *Decoder) bindStepsAndLookups() {
	o := &d.options
	levels := &d.compiler.Levels
	d.lookups = make([]*lookup, len(o.Lookups))
	for i, spec := range o.Unnest {
		levels.Innermost = i
		s := &step{Step: spec, level: i + 1}
		for _, table := range o.tablesOfStep(i) {
			if d.lookups[table] == nil {
				s.lookups = append(s.lookups, d.bindLookup(table))
			}
		}
		d.bindStep(s)
		d.steps = append(d.steps, s)
	}
	levels.Innermost = len(o.Unnest)
	for table := range o.Lookups {
		if d.lookups[table] == nil {
			d.bindLookup(table)
		}
	}
}

// tablesOfStep lists the tables that a step's array depends on, in the order of
// LOOKUP. Where a table cannot be searched before the step, its name is the payload's there.
func (o *Options) tablesOfStep(step int) (tables []int) {
	var later []string
	for _, s := range o.Unnest[step:] {
		later = append(later, s.As)
	}
	for _, l := range o.Lookups {
		// A key that is found under the table's own name shows that the payload has such a member.
		if names(l.On, later...) || names(l.On, l.As) {
			later = append(later, l.As)
		}
	}
	needers := []*expr.Expr{o.Unnest[step].Array}
	for i, l := range slices.Backward(o.Lookups) {
		needed := slices.ContainsFunc(needers, func(e *expr.Expr) bool { return names(e, l.As) })
		if needed && !slices.Contains(later, l.As) {
			tables = slices.Insert(tables, 0, i)
			needers = append(needers, l.On)
		}
	}
	return tables
}

func (d *Decoder) bindLookup(table int) *lookup {
	l := d.lookup(d.options.Lookups[table])
	l.level = l.on.level
	if l.Since != nil {
		l.level = max(l.level, d.options.levelOfTime())
	}
	if l.level > d.compiler.Levels.Innermost {
		d.err = cmp.Or(d.err, fmt.Errorf("UNNEST goes through a row of %s, and the event's time picks that row; "+
			"so TIME_FIELD can name neither a table nor an element of that step or a later one", l.As))
	}
	d.levels[&l.tree.Scope] = l.level
	d.lookups[table] = l
	return l
}

// levelOfTime is a level by which the event's time is known.
func (o *Options) levelOfTime() (level int) {
	for i, s := range o.Unnest {
		if names(o.TimeField, s.As) {
			level = i + 1
		}
	}
	if slices.ContainsFunc(o.Lookups, func(l Lookup) bool { return names(o.TimeField, l.As) }) {
		return len(o.Unnest)
	}
	return level
}

func (d *Decoder) bindStep(s *step) {
	d.setting = inUnnest
	s.parent, s.path = d.locate(s.Array.Field.Path)
	inTable := slices.ContainsFunc(d.lookups, func(l *lookup) bool { return l != nil && s.parent == &l.tree.Scope })
	if s.Array.IsField() && s.Array.Field.Source == field.Payload && !inTable {
		s.tree = s.parent.Tree()
		s.list = s.parent.Each(s.path)
		if !s.list.Unnest() {
			d.err = cmp.Or(d.err, fmt.Errorf("UNNEST goes through %s twice", s.Array))
		}
		s.bits = d.want(s.Array.String(), s.parent, s.list.Found())
	} else {
		d.namedBits = 0
		s.computed = d.operand(s.Array, inUnnest)
		s.bits = d.namedBits
		s.tree = field.NewTree(&d.arena)
		s.parent, s.path = &s.tree.Scope, ""
		s.list = s.tree.Each("")
		s.list.Unnest()
	}
	s.scanner = jsonscan.New(s.tree)
	s.position = new(field.Value)
	d.aliases[s.As] = &s.list.Scope
	d.positions[s.As] = s.position
	d.levels[&s.list.Scope] = s.level
}

// finishSteps comes once every setting has named its fields.
func (d *Decoder) finishSteps() {
	for _, s := range d.steps {
		if wantsOnlyEntries(s.list.Root) {
			s.object = s.parent.WantObject(s.path)
		}
	}
	d.owner = d.findOwner()
	d.keepsEach = d.key.level() > 0 || d.series != nil
}

// wantsOnlyEntries reports whether the settings name nothing of an element but its key and its value.
func wantsOnlyEntries(element *field.Node) bool {
	for path := range element.Members {
		if first, _, _ := strings.Cut(path, "."); first != "key" && first != "value" {
			return false
		}
	}
	return element.Into == nil && element.Each == nil
}

// Check says why UNNEST cannot go with the other settings, if it cannot.
func (o Options) Check() error { return compile(o).err }
