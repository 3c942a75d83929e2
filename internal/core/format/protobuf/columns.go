package protobuf

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format/fill"
)

// A columnStep takes what is wanted of one member from many messages that have been measured.
type columnStep struct {
	*expected
	// values is nil if only something inside the member is wanted.
	values *field.Column
	// below are the steps within a message that is not combined into one value.
	below []columnStep
}

// planColumns is not ok if columns cannot hold what a plan takes from its messages.
func (r *Reader) planColumns(p *plan, o *order) (steps []columnStep, ok bool) {
	if p.meaning == object && p.node.Into != nil {
		return nil, false
	}
	for i, s := range p.steps {
		isSingle := s.plan == nil || s.plan.meaning >= timestamp
		// Members compete for a path where they share a JSON name, or one has a dot. Only Fill can settle that.
		sharesNode := slices.ContainsFunc(p.steps[:i], func(other step) bool { return other.node == s.node })
		competes := sharesNode || strings.Contains(s.jsonName, ".")
		looksInsideSingle := isSingle && s.node.Branches()
		hasDefaultMessage := s.message != nil && !s.nullable
		if competes || looksInsideSingle || hasDefaultMessage {
			return nil, false
		}
		column := columnStep{expected: o.fieldOf(s.member)}
		if s.node.Into != nil {
			column.values = r.columns.Add(s.node)
		}
		if !isSingle {
			if column.below, ok = r.planColumns(s.plan, column.inner); !ok {
				return nil, false
			}
		}
		steps = append(steps, column)
	}
	return steps, true
}

// FillColumns reads some rows of the payloads, and returns those for which the columns have what Fill would give.
func (r *Reader) FillColumns(payloads *fill.Payloads, rows field.Rows) (*field.Columns, field.Rows) {
	if r.order == nil {
		return nil, 0
	}
	var whole spans
	for left := rows; left != 0; left = left.Rest() {
		row := left.First()
		whole[row].to = uint32(len(payloads[row]))
		if len(payloads[row]) < leastOrdered {
			rows &^= field.Row(row)
		}
	}
	rows = r.order.measure(payloads, whole, rows)
	r.columns.Clear(rows)
	r.fillColumns(r.columnSteps, payloads, rows)
	return &r.columns, rows
}

func (r *Reader) fillColumns(steps []columnStep, payloads *fill.Payloads, rows field.Rows) {
	for i := range steps {
		s := &steps[i]
		sent := rows & s.sent
		r.fillUnsent(s, rows&^sent)
		switch m := s.member.message; {
		case m == nil:
			r.fillSingles(s, payloads, sent)
		case m.meaning >= timestamp:
			r.fillCombined(s, payloads, sent)
		default:
			r.fillColumns(s.below, payloads, sent)
		}
	}
}

func (r *Reader) fillUnsent(s *columnStep, rows field.Rows) {
	for ; rows != 0 && s.values != nil; rows = rows.Rest() {
		v := &s.values[rows.First()]
		if s.member.nullable {
			v.Set(field.Null, nil)
		} else {
			r.single(s.member, s.member.unsent, v)
		}
	}
}

// fillSingles spares the most usual kinds the calls of the general case.
func (r *Reader) fillSingles(s *columnStep, payloads *fill.Payloads, rows field.Rows) {
	for ; rows != 0; rows = rows.Rest() {
		switch row := rows.First(); {
		case s.member.checked:
			s.values[row].Set(field.Text, s.bytes(payloads, row))
		case s.member.kind == protoreflect.Int64Kind:
			s.values[row].SetInt(int64(s.bits(payloads, row)), field.Auto)
		default:
			r.single(s.member, s.value(payloads, row), &s.values[row])
		}
	}
}

// fillCombined is for a time, a duration or a decimal.
func (r *Reader) fillCombined(s *columnStep, payloads *fill.Payloads, rows field.Rows) {
	m := s.member.message
	first := s.inner.fieldOf(m.members[0])
	last := s.inner.fieldOf(m.members[len(m.members)-1])
	if m.meaning == decimal {
		for whole := rows & first.sent & last.sent; whole != 0; whole = whole.Rest() {
			row := whole.First()
			s.values[row].SetUnscaled(first.bytes(payloads, row), int(int32(last.bits(payloads, row))), r.Tree.Arena)
		}
		rows &^= first.sent & last.sent
	}
	for ; rows != 0; rows = rows.Rest() {
		row := rows.First()
		r.combine(m.meaning, first.value(payloads, row), last.value(payloads, row), &s.values[row])
	}
}
