package expr

import "github.com/tidemark-stream/tidemark/internal/core/field"

// Levels lets the events of one record share work. Level 0 is the record, and
// each step of UNNEST adds one. A part of an expression that reads nothing of the
// innermost level is evaluated again only when the level that it does read has moved on.
// The zero value shares nothing.
type Levels struct {
	// Innermost is the level of the expression that is being compiled.
	Innermost int
	// Deepest is the deepest level that has been read. Resolve raises it.
	Deepest int
	// Turns counts, for each level, the records or elements that it has been through. The caller moves them on.
	Turns []uint64
}

// LevelOf returns the deepest level that a compilation reads.
func (l *Levels) LevelOf(compile func()) int {
	outer := l.Deepest
	l.Deepest = 0
	compile()
	level := l.Deepest
	l.Deepest = max(outer, level)
	return level
}

// maxIdleMemoBytes is the largest buffer that a memo keeps for a later value that does not need it.
const maxIdleMemoBytes = 64 << 10

// A memo is all that one evaluation did.
type memo struct {
	turn           uint64
	value          field.Value
	text           []byte
	fault          *field.Invalid
	comparedUnlike bool
}

// once compiles a value that is evaluated once in each turn of its level.
func (c *Compiler) once(compile func() func() *field.Value) (value func() *field.Value) {
	level := c.Levels.LevelOf(func() { value = compile() })
	if level >= c.Levels.Innermost {
		return value
	}
	return c.remembered(value, level)
}

// testOnce is once for a condition.
func (c *Compiler) testOnce(compile func() func() bool) (holds func() bool) {
	level := c.Levels.LevelOf(func() { holds = compile() })
	if level >= c.Levels.Innermost {
		return holds
	}
	value := c.remembered(asValue(holds), level)
	return func() bool { return value().Is("true") }
}

func (c *Compiler) remembered(value func() *field.Value, level int) func() *field.Value {
	m := new(memo)
	turn := &c.Levels.Turns[level]
	return func() *field.Value {
		if m.turn != *turn {
			m.turn = *turn
			m.take(c, value)
		}
		if c.Fault == nil {
			c.Fault = m.fault
		}
		c.ComparedUnlike = c.ComparedUnlike || m.comparedUnlike
		return &m.value
	}
}

// take copies the value's text, since the arena is emptied after each event.
func (m *memo) take(c *Compiler, value func() *field.Value) {
	fault, comparedUnlike := c.Fault, c.ComparedUnlike
	c.Fault, c.ComparedUnlike = nil, false
	m.value = *value()
	m.fault, m.comparedUnlike = c.Fault, c.ComparedUnlike
	c.Fault, c.ComparedUnlike = fault, comparedUnlike

	if !m.value.Present() || m.value.Binary {
		return
	}
	if cap(m.text) > max(maxIdleMemoBytes, 2*len(m.value.Text)) {
		m.text = nil
	}
	m.text = append(m.text[:0], m.value.Text...)
	m.value.Text = m.text
}
