package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

var (
	// meantAsExpression matches what no member is likely to be called: a call, though
	// not Price(USD); a comparison; a case; an open bracket; a last operand left out;
	// SQL's like, between and casts; C's choice; a formula without spaces.
	meantAsExpression = regexp.MustCompile(`(?:^|[^\pL\pN_])(?:[\p{Ll}_][\pL\pN_]*|\p{Lu}[\p{Lu}\pN_]+)\(|==|!=|&&|\|\||` +
		`(?i:\bcase\b.*\bwhen\b)|\([^)]*$|\[[^]]*$|\[[^]]*["'=][^]]*\]|\s[-+*/]$|\s[-+*/]\s+[*/%]|` +
		`(?i:\si?like\s+["']|\sbetween\s+\d+\s+and\s+\d+$|cast\s*\(.*\sas\s)|::\s*` + sqlTypes + `|\s\?\s.*\s:\s|\*\s*\d+[-+/]`)
	// likeFormula matches a name that may have been meant as one.
	likeFormula    = regexp.MustCompile(`[*%^()<>=]|\s[-+/]|[-+/]\s`)
	memberInQuotes = regexp.MustCompile(`\[\s*["'“‘]`)
	onlyWords      = regexp.MustCompile(`^[\pL\pN_ ]+$`)
	withUnit       = regexp.MustCompile(`^\pL+ \(\pL+\)$`)
)

// Value reads what stands where a setting takes a field: an expression, or a
// member's name, however odd. A text that is both is the member where there is one.
func (p Parser) Value(text string) (*Expr, error) {
	text = strings.TrimSpace(text)
	name, notName := field.ParseName(text)
	r := p.start(text, false)
	e, err := r.whole(r.either())
	switch {
	case err != nil && meantAsExpression.MatchString(text) && !isBackquoted(text):
		return nil, err
	case err != nil && notName != nil:
		return nil, notName
	case notName != nil:
		return e, nil
	case err != nil:
		return nameInsteadOf(name, text, err), nil
	case e.IsField() && !isBackquoted(text) && memberInQuotes.MatchString(text):
		return Of(e.Field), nil
	case e.IsField() && !strings.HasPrefix(text, "("):
		return Of(name), nil
	case e.isProse(text):
		prose := Of(name)
		if e.isCondition() {
			prose.notFormula = errors.New("it has only words, so put it in parentheses to have it computed")
		}
		return prose, nil
	case isOfEvent(e) && !meantAsExpression.MatchString(text):
		return Of(name), nil // Position (m) is a heading.
	case e.UsesSeries():
		return e, nil
	case e.Selector != nil && !strings.ContainsAny(text, " =<>!("):
		return Of(name), nil // labels[app] is a path.
	case e.Selector != nil:
		return e, nil
	}
	if name.Source == field.Payload && strings.ContainsAny(text, `"'`) {
		name.Path = text // Its brackets and dots may be inside quotes.
	}
	return &Expr{op: opWhole, Field: name, args: []*Expr{e}, typed: name.String()}, nil
}

// nameInsteadOf gives the field whose name is a text that could not be read as a formula.
func nameInsteadOf(name field.Name, text string, notFormula error) *Expr {
	e := Of(name)
	if likeFormula.MatchString(text) && !isBackquoted(text) {
		e.notFormula = notFormula
	}
	return e
}

// argument reads that of an aggregate, where a number is a constant unless a member has that name.
func (p Parser) argument(typed string) (*Expr, error) {
	text := unquote(typed)
	e, err := p.Value(text)
	if err != nil || !e.IsField() || text != typed {
		return e, err
	}
	r := p.start(text, false)
	formula, notFormula := r.whole(r.either())
	if notFormula == nil && formula.isConstantNumber() {
		e = &Expr{op: opWhole, Field: e.Field, args: []*Expr{formula}, typed: e.typed}
	}
	return e, nil
}

func (e *Expr) isConstantNumber() bool {
	return !e.has((*Expr).isLeaf) && e.Type(nil) == field.Number
}

func isBackquoted(text string) bool {
	return len(text) > 2 && text[0] == '`' && strings.IndexByte(text[1:], '`') == len(text)-2
}

// isProse reports an expression that is rather a name, such as 2024 or "not found".
func (e *Expr) isProse(text string) bool {
	for range e.Leaves() {
		return onlyWords.MatchString(text) && !meantAsExpression.MatchString(text) && e.op != "==" && e.op != "!="
	}
	return !strings.ContainsAny(text, `"'(`)
}

// Computed reports whether e needs a name of its own. A heading such as
// "Gross - Net" or "length (cm)" does not, since it has always been a field.
func (e *Expr) Computed() bool {
	if e.alias != "" || e.op == opField || withUnit.MatchString(e.typed) {
		return false
	}
	if e.op == opWhole && e.args[0].isConstantNumber() && !strings.Contains(e.typed, "(") {
		return false
	}
	first, _ := utf8.DecodeRuneInString(e.typed)
	return e.op != opWhole || !unicode.IsUpper(first) || meantAsExpression.MatchString(e.typed)
}

const aliasPattern = `([\pL_][\pL\d_.-]*|"[^"]+"|'[^']+'|` + "`[^`]+`)"

var (
	aliasAtEnd   = regexp.MustCompile(`(?is)^(.*[^\s\pZ])[\s\pZ]+as[\s\pZ]+` + aliasPattern + `[\s\pZ]*$`)
	aliasAtStart = regexp.MustCompile(`(?i)^as[\s\pZ]+` + aliasPattern)
)

// CutAlias cuts "as NAME" off the end of an item. The name is empty if there is none.
func CutAlias(item string) (rest, alias string) {
	parts := aliasAtEnd.FindStringSubmatch(item)
	if parts == nil || isBackquoted(item) {
		return item, ""
	}
	return parts[1], strings.Trim(parts[2], "\"'`")
}

// Named reads a Value that may be followed by "as NAME".
func (p Parser) Named(item string) (*Expr, error) {
	text, alias := CutAlias(strings.TrimSpace(item))
	if alias != "" {
		text = unquote(text) // As SQL quotes a name. A constant would be no use here.
	}
	e, err := p.Value(text)
	if err != nil || alias == "" {
		return e, err
	}
	named := *e
	if name, err := field.ParseName(item); err == nil && e.IsField() && onlyWords.MatchString(item) {
		named = Expr{op: opWhole, Field: name, args: []*Expr{e}, typed: e.typed} // As in "same as billing".
	}
	named.alias = alias
	return &named, nil
}

// Column reads an item of AGGREGATES: one aggregate, or an expression over aggregates and names.
func (p Parser) Column(item string) (e *Expr, err error) {
	r := p.start(item, true)
	if e, err = r.either(); err != nil {
		return nil, err
	}
	if e.IsField() && strings.EqualFold(e.Field.Path, "count") {
		e = &Expr{op: opAggregate, Aggregate: Count()}
	}
	// The name may come before the condition or after it.
	if e.alias = r.alias(); e.alias != "" && e.Aggregate != nil && e.Aggregate.Where == nil {
		err = r.where(e.Aggregate)
	}
	switch {
	case err != nil:
		return nil, err
	case r.rest() != "":
		return nil, r.errorf("expected a comma or the end; the form is FUNCTION(FIELD) [where EXPRESSION] [as NAME], with commas between items")
	case e.IsField() && isAggregate(strings.ToLower(e.Field.Path)) && e.alias == "":
		return nil, needsField(strings.ToLower(e.Field.Path))
	case e.alias != "":
	case e.IsField():
		return nil, fmt.Errorf("%s is not one of %s", e, aggregateNames)
	case e.Aggregate == nil:
		return nil, errors.New(`a computed column needs a name: add "as NAME"`)
	case e.Aggregate.isOfExpression():
		return nil, errors.New(`an aggregate of an expression needs a name: add "as NAME", or put a field with such a name in backquotes`)
	}
	return e, nil
}

func (r *reader) alias() string {
	parts := aliasAtStart.FindStringSubmatch(r.rest())
	if parts == nil {
		return ""
	}
	r.at += len(parts[0])
	return strings.Trim(parts[1], "\"'`")
}
