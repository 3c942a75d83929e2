package expr

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// A lexer is a place in the text of a setting.
type lexer struct {
	text string
	at   int
}

// rest skips spaces, and returns what follows them.
func (l *lexer) rest() string {
	rest := strings.TrimLeftFunc(l.text[l.at:], unicode.IsSpace)
	l.at = len(l.text) - len(rest)
	return rest
}

// errorf makes an error that points at the place.
func (l *lexer) errorf(format string, args ...any) error {
	place := "at the end"
	if rest := l.rest(); rest != "" {
		place = fmt.Sprintf("at %.24q (character %d)", rest, utf8.RuneCountInString(l.text[:l.at])+1)
	}
	problem, advice, advises := strings.Cut(fmt.Sprintf(format, args...), "; ")
	if advises {
		return fmt.Errorf("%s %s; %s", problem, place, advice)
	}
	return fmt.Errorf("%s %s", problem, place)
}

func (l *lexer) expected(what string) error { return l.errorf("expected %s", what) }

// accept consumes the first of the tokens that comes next, in any letter case.
func (l *lexer) accept(tokens ...string) bool {
	rest := l.rest()
	for _, token := range tokens {
		n := len(token)
		if n <= len(rest) && strings.EqualFold(rest[:n], token) && (!unicode.IsLetter(rune(token[0])) || wordLength(rest) == n) {
			l.at += n
			return true
		}
	}
	return false
}

// sees is accept that consumes nothing.
func (l *lexer) sees(tokens ...string) bool {
	ahead := *l
	return ahead.accept(tokens...)
}

// operator consumes one of the arithmetic operators in set. Those that a name
// may hold need a space on both sides, or a parenthesis beside them.
func (l *lexer) operator(set string) (op, error) {
	rest := l.rest()
	if rest == "" || strings.IndexByte(set, rest[0]) < 0 {
		return "", nil
	}
	next, _ := utf8.DecodeRuneInString(rest[1:])
	if before := strings.TrimSpace(l.text[:l.at]); strings.IndexByte("+-/", rest[0]) >= 0 &&
		!strings.HasSuffix(before, ")") && next != '(' && !unicode.IsSpace(next) && len(rest) > 1 {
		return "", l.errorf("%c needs a space on both sides", rest[0])
	}
	l.at++
	return op(rest[:1]), nil
}

// closingQuote knows the curly quotes that word processors put in.
func closingQuote(opener rune) (closer rune, ok bool) {
	switch opener {
	case '“':
		return '”', true
	case '‘':
		return '’', true
	default:
		return opener, opener == '"' || opener == '\''
	}
}

// quoted reads a string with Go's escapes, if one comes next. An unknown escape,
// such as \d in a regular expression, stands for itself.
func (l *lexer) quoted() (e *Expr, found bool, err error) {
	opener, size := utf8.DecodeRuneInString(l.rest())
	closer, ok := closingQuote(opener)
	if !ok {
		return nil, false, nil
	}
	meaning := []byte{}
	for s := l.text[l.at+size:]; s != ""; {
		if closer == '\'' && strings.HasPrefix(s, "''") {
			meaning = append(meaning, '\'') // as in SQL
			s = s[2:]
			continue
		}
		if rest, closed := strings.CutPrefix(s, string(closer)); closed {
			l.at = len(l.text) - len(rest)
			return literal(field.Text, string(meaning)), true, nil
		}
		r, multibyte, rest, err := strconv.UnquoteChar(s, byte(min(closer, utf8.RuneSelf)))
		switch {
		case s[0] != '\\' || err != nil:
			meaning, rest = append(meaning, s[0]), s[1:]
		case multibyte:
			meaning = utf8.AppendRune(meaning, r)
		default:
			meaning = append(meaning, byte(r))
		}
		s = rest
	}
	return nil, true, l.expected("a closing quote for the string")
}

// backquoted reads a name in backquotes, which must come next.
func (l *lexer) backquoted() (field.Name, error) {
	text, _, closed := strings.Cut(l.rest()[1:], "`")
	if !closed {
		return field.Name{}, l.expected("a closing backquote")
	}
	l.at += len(text) + 2
	if name, err := field.ParseName(text); err == nil && name.Source != field.Payload {
		return name, nil
	}
	return field.Literally(text)
}

var wordPattern = regexp.MustCompile(`^(?:[-+\w.@$:#/\pL\pN\pM]+(?:\[\d+\])*)+`)

// wordLength measures a leading field name, number or keyword.
func wordLength(s string) int {
	word := wordPattern.FindString(s)
	switch {
	case strings.HasPrefix(strings.ToLower(word), "in["):
		return len("in")
	case strings.HasPrefix(s[len(word):], "("):
		return len(strings.TrimRight(word, "+-/")) // Beside a parenthesis they are operators.
	default:
		return len(word)
	}
}

func literal(kind field.Kind, s string) *Expr {
	return &Expr{op: opLiteral, literal: field.Value{Kind: kind, Text: []byte(s)}}
}

func wordOperand(word string) (*Expr, error) {
	switch lower := strings.ToLower(word); lower {
	case "true", "false":
		return literal(field.Bool, lower), nil
	case "null", "nil":
		return literal(field.Null, "null"), nil
	case "and", "or", "not":
		return nil, fmt.Errorf("expected a field or a value before %q", word)
	}
	if n, ok := literal(field.Number, word).literal.Number(); ok {
		return literal(field.Number, n.String()), nil
	}
	if word == "" || strings.IndexByte("+-/0123456789", word[0]) >= 0 {
		return nil, fmt.Errorf("%s is not a number; put spaces around +, - and /, text in quotes, and such a field's name in backquotes", word)
	}
	name, err := field.ParseName(word)
	return &Expr{op: opField, Field: name}, err
}

// outside calls visit for each character that is in no quotes, with the depth
// of the brackets around it, until visit returns false.
func outside(s string, visit func(at int, r rune, depth int) bool) {
	var quote rune
	var escaped bool
	depth := 0
	for i, r := range s {
		closer, opens := closingQuote(r)
		switch {
		case escaped:
			escaped = false
		case quote != 0:
			escaped = r == '\\' && quote != '`'
			if r == quote {
				quote = 0
			}
		case opens || r == '`':
			quote = closer
		default:
			if r == ')' || r == ']' {
				depth--
			}
			if !visit(i, r, depth) {
				return
			}
			if r == '(' || r == '[' {
				depth++
			}
		}
	}
}

// SplitList splits at the commas that are outside quotes and brackets, and drops empty items.
func SplitList(s string) (items []string) {
	start := 0
	cut := func(end int) {
		if item := strings.TrimSpace(s[start:end]); item != "" {
			items = append(items, item)
		}
		start = end + 1
	}
	outside(s, func(at int, r rune, depth int) bool {
		if r == ',' && depth <= 0 {
			cut(at)
		}
		return true
	})
	cut(len(s))
	return items
}
