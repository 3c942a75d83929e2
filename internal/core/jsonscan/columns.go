package jsonscan

import "github.com/tidemark-stream/tidemark/internal/core/field"

// Columns returns the columns that SkimRow fills.
func (s *Scanner) Columns() *field.Columns { return &s.columns }

// SkimRow gives a row that has been cleared what Document and Columns.Store would. It does so
// only for an object that one skim takes whole. Otherwise it reports false, and Store may follow.
func (s *Scanner) SkimRow(b []byte, row int) bool {
	root := s.tree.Root
	if s.outline == nil || s.choice.outlines > 0 || root.Into != nil || len(b) > pageSize {
		return false
	}
	p := &s.outline.page
	p[copy(p[:], b)] = 0
	const depth = 1
	end, _ := p.skim(b, 0, &s.guesses.first[root.Index], depth, row)
	if end == 0 || end != len(b)-1 || b[end] != '}' {
		return false
	}
	if payloads := s.columns.OfNode(s.connect.node.Index); payloads != nil && payloads[row].Kind != field.Missing {
		return false // It may be in an envelope.
	}
	s.choice.saved(len(b))
	return true
}
