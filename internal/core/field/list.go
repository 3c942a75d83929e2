package field

// A List takes the elements of an array one by one, for UNNEST and for
// selectors. A format does this for each element, in their order:
//
//	if l.Begin() { fill l.Root from the element; l.End() }
type List struct {
	Scope
	parent    *Scope
	selectors []*Selector
	// span is a value of the parent, so that the rows of an outer list keep it. It
	// is an Array whose Coef holds the first row and the count, or else a Fault.
	span *Value
	// rows has the Values of each element in turn.
	rows []Value
}

// A Selector takes a value from the first element that matches.
type Selector struct {
	// Pick looks at the current element, and returns nil if it does not match.
	Pick func() *Value
	// Into is missing until an element matches, and Matched says whether one did.
	Into, Matched *Value
}

// Select adds a selector.
func (l *List) Select(pick func() *Value) *Selector {
	s := &Selector{Pick: pick, Into: l.parent.NewValue(), Matched: l.parent.NewValue()}
	l.selectors = append(l.selectors, s)
	return s
}

// Unnest makes the list keep its elements, for Load. It reports false if it does already.
func (l *List) Unnest() bool {
	if l.span != nil {
		return false
	}
	l.span = l.parent.NewValue()
	l.tree.unnested = append(l.tree.unnested, l)
	return true
}

// Begin reports whether the next element is wanted.
func (l *List) Begin() bool {
	wanted := l.span != nil && !l.tree.Overflowed
	for _, s := range l.selectors {
		wanted = wanted || s.Matched.Kind == Missing
	}
	if wanted {
		l.clear()
	}
	return wanted
}

// End takes the element that was filled in since Begin.
func (l *List) End() {
	for _, s := range l.selectors {
		if s.Matched.Kind != Missing {
			continue
		}
		if v := s.Pick(); v != nil {
			*s.Into = *v
			s.Matched.SetBool(true)
		}
	}
	if l.span == nil {
		return
	}
	if l.span.Kind != Array {
		*l.span = Value{Kind: Array, Coef: int64(len(l.rows)) << 32}
	}
	l.span.Coef++
	if l.tree.kept += len(l.Values); l.tree.kept > MaxKeptValues || uint32(l.span.Coef) > MaxElements {
		l.tree.Overflowed = true
		return
	}
	for _, v := range l.Values {
		l.rows = append(l.rows, *v)
	}
}

// Restart forgets the elements so far, for a format in which a later array replaces an earlier one.
func (l *List) Restart() {
	for _, s := range l.selectors {
		s.Into.Kind, s.Matched.Kind = Missing, Missing
	}
	if l.span != nil {
		*l.span = Value{Kind: Null}
	}
}

// NotArray says that something other than an array or null is where the list should be.
func (l *List) NotArray() {
	if l.span != nil {
		l.span.Set(Fault, nil)
	}
}

// Found is Missing if the payload had nothing at the place of an unnested list, and a Fault after NotArray.
func (l *List) Found() *Value { return l.span }

// Len is how many elements were kept for the payload, or for the outer element that is loaded.
func (l *List) Len() int {
	if l.span.Kind != Array {
		return 0
	}
	return int(uint32(l.span.Coef))
}

// Shrink gives up the elements' memory if it holds more than so many values. They must not be loaded again.
func (l *List) Shrink(mostValues int) {
	if cap(l.rows) > mostValues {
		l.rows = nil
	}
}

// Load makes one of those elements the current one again.
func (l *List) Load(element int) {
	row := l.rows[int(l.span.Coef>>32)+element*len(l.Values):]
	for i, v := range l.Values {
		*v = row[i]
	}
}
