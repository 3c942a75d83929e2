package expr

import (
	"slices"
	"strings"
)

// releasedFunctions are the built-in ones of the previous release.
var releasedFunctions = strings.Fields("abs ceil coalesce concat floor greatest if least length lower regexp_extract round split_part substring time upper")

// IsNew reports whether e has, outside its aggregates, a function or an operator that the previous release lacks.
func (e *Expr) IsNew() bool {
	return e.has(func(part *Expr) bool {
		if part.op == opCall {
			return slices.Contains(builtIns, part.function) && !slices.Contains(releasedFunctions, part.called)
		}
		return slices.Contains([]op{opCaseOf, opPosition, opBetween, opNotBetween}, part.op) || strings.HasSuffix(string(part.op), "like")
	})
}
