package expr

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
)

// Function is one that expressions can call. It gives null, without being
// called, if an argument is null or missing.
type Function struct {
	// Least and Most bound the number of arguments.
	Least, Most int
	// Gives is Missing if it varies.
	Gives field.Kind
	// Call may run on several goroutines at once. Its error makes the event
	// invalid, continues a sentence about the call, and must not quote a value.
	// It is nil for those that choose which of their arguments to evaluate.
	Call func(*Call) error

	// operands has what each argument takes. The last stands for all further ones, and with none any value will do.
	operands []*Operand
	// form and meaning are its line in the manual.
	form, meaning string
}

// Call is one use of a function.
type Call struct {
	Args []field.Value
	// Result is null at first. Its text may lie in an argument's, or in Arena.
	Result field.Value
	Arena  *field.Arena

	pattern *regexp.Regexp
	clock   *clock
}

func (f *Function) takes(i int) *Operand {
	if len(f.operands) == 0 {
		return aValue
	}
	return f.operands[min(i, len(f.operands)-1)]
}

const many = math.MaxInt

func argumentCount(least, most int) string {
	switch {
	case most == many:
		return fmt.Sprintf("%d or more arguments", least)
	case least < most:
		return fmt.Sprintf("%d or %d arguments", least, most)
	case least == 1:
		return "1 argument"
	default:
		return fmt.Sprintf("%d arguments", least)
	}
}

func ofNumbers(least, most int, call func(*Call) error) *Function {
	return &Function{Least: least, Most: most, Gives: field.Number, Call: call, operands: []*Operand{aNumber}}
}

// define makes a built-in function. Its form, such as "round(x[, places])", gives its name and counts its arguments.
func define(form string, gives field.Kind, call func(*Call) error, meaning string, operands ...*Operand) *Function {
	f := &Function{Gives: gives, Call: call, operands: operands, form: form, meaning: meaning}
	needed, _, _ := strings.Cut(form, "[")
	f.Least = strings.Count(needed, ",") + 1
	f.Most = strings.Count(form, ",") + 1
	if strings.Contains(form, "…") {
		f.Most = many
	}
	return f
}

// The functions that the parser or the compiler knows one by one.
var (
	ifFunction = define("if(condition, a, b)", field.Missing, nil,
		"`a` if the condition holds, and otherwise `b`.")
	coalesceFunction = define("coalesce(a[, …])", field.Missing, nil,
		"The first argument that is not null.")
	nullifFunction = define("nullif(a, b)", field.Missing, nil,
		"Null if `a == b`, and otherwise `a`.")
	extractFunction = define("regexp_extract(s, pattern[, group])", field.Text, regexpExtract,
		"The first match of a regular expression in quotes, or one group of that match. It is null if nothing matches.", aText, aText, aNumber)
	extractAllFunction = define("regexp_extract_all(s, pattern[, group])", field.Array, regexpExtractAll,
		"An array of every match, or of one group of each. It is empty if nothing matches.", aText, aText, aNumber)
	formatTimeFunction = define("format_time(x, pattern)", field.Text, formatTime,
		"A time as text in `TIME_ZONE`, by a strftime pattern in quotes such as `\"%H\"`.", aTime, aText)
	positionFunction = define("position(element)", field.Number, nil,
		"The place of an element of `UNNEST` in its array, counted from 0.")
	previousFunction = define("previous(x)", field.Missing, beforeOrdering,
		"`x` of the latest earlier event of the [series](series.md) that had one.")
	runningSumFunction = define("running_sum(x)", field.Number, beforeOrdering,
		"The sum of `x` over the [series](series.md) so far, this event included.", aNumber)
)

// builtIns lists the functions in the order of the manual.
var builtIns = []*Function{
	ifFunction,
	coalesceFunction,
	nullifFunction,
	define("number(x)", field.Number, firstArgument,
		"A number or a numeric string as a number, and null for anything else.", perhapsANumber),
	define("abs(x)", field.Number, abs,
		"The number without its sign.", aNumber),
	define("floor(x)", field.Number, rounder(down),
		"The greatest whole number that is not above `x`.", aNumber),
	define("ceil(x)", field.Number, rounder(up),
		"The least whole number that is not below `x`.", aNumber),
	define("round(x[, places])", field.Number, rounder(nearest),
		"The nearest number with so many decimal places, by default none. Halves go away from zero.", aNumber),
	define("least(a[, …])", field.Number, extreme(-1),
		"The least of the numbers.", aNumber),
	define("greatest(a[, …])", field.Number, extreme(1),
		"The greatest of the numbers.", aNumber),
	define("lower(s)", field.Text, mapper(unicode.ToLower),
		"The text in lower case.", aText),
	define("upper(s)", field.Text, mapper(unicode.ToUpper),
		"The text in upper case.", aText),
	define("concat(a[, …])", field.Text, concat,
		"The texts, one after the other.", aText),
	define("length(s)", field.Number, length,
		"The number of characters in text, or of elements in an array.", aTextOrArray),
	define("substring(s, from[, count])", field.Text, substring,
		"The characters from a place on, which is counted from 1.", aText, aNumber),
	define("split_part(s, separator, n)", field.Text, splitPart,
		"One part of the text, counted from 1, or from the end if `n` is negative. It is null if there is no such part.", aText, aText, aNumber),
	define("split(s, separator)", field.Array, split,
		"An array of all the parts, empty ones included. With an empty separator the text is the only part.", aText),
	extractFunction,
	extractAllFunction,
	define("time(x)", field.Number, readTime,
		"The milliseconds since 1970 of a time in any [spelling that `auto` reads](events.md#times), or else in `TIME_FORMAT`.", aTime),
	formatTimeFunction,
	positionFunction,
	previousFunction,
	runningSumFunction,
}

func (f *Function) name() string {
	name, _, _ := strings.Cut(f.form, "(")
	return name
}

// function finds one by its name in lower case. A program's own comes first, so
// that a new built-in one never changes what a program computes.
func (p Parser) function(name string) *Function {
	if f := p.Functions[name]; f != nil {
		return f
	}
	if i := slices.IndexFunc(builtIns, func(f *Function) bool { return f.name() == name }); i >= 0 {
		return builtIns[i]
	}
	return nil
}

var namePattern = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// reservedNames are those that no program's function can have. The list never grows.
var reservedNames = strings.Fields(`
	coalesce if case when then else end and or not in is null nil true false as where
	matches contains startswith starts_with endswith ends_with
	abs floor ceil round least greatest lower upper concat substring split_part regexp_extract length time
	count sum min max avg stddev first last distinct exact_distinct max_by min_by collect mean average median count_distinct`)

// FreeName reports whether a Go program may give a function this name, which must be in lower case.
func FreeName(name string) bool {
	return namePattern.MatchString(name) && !quantilePattern.MatchString(name) && !slices.Contains(reservedNames, name)
}

func (p Parser) functionNames() string {
	names := slices.Collect(maps.Keys(p.Functions))
	for _, f := range builtIns {
		names = append(names, f.name())
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

func firstArgument(c *Call) error {
	c.Result = c.Args[0]
	return nil
}

// beforeOrdering gives null: an event's series is not known until the events are in order.
func beforeOrdering(*Call) error { return nil }

var errNotWhole = errors.New("needs a whole number for a position, a count or decimal places")

// whole returns an argument that must be a whole number, or otherwise if it was left out.
func (c *Call) whole(i int, otherwise int64) (int64, error) {
	if i >= len(c.Args) {
		return otherwise, nil
	}
	n := decimalOf(&c.Args[i]).trimmed()
	if !c.Args[i].Binary || n.scale != 0 {
		return 0, errNotWhole
	}
	return min(max(n.coef, -math.MaxInt32), math.MaxInt32), nil
}

func extreme(sign int) func(*Call) error {
	return func(c *Call) error {
		c.Result = c.Args[0]
		best, _ := c.Result.Number()
		for i := 1; i < len(c.Args); i++ {
			if n, _ := c.Args[i].Number(); n.Compare(best) == sign {
				c.Result, best = c.Args[i], n
			}
		}
		return nil
	}
}

func mapper(change func(rune) rune) func(*Call) error {
	return func(c *Call) error {
		out := c.Arena.Bytes
		for s := c.Args[0].Text; len(s) > 0; {
			r, size := utf8.DecodeRune(s)
			if r == utf8.RuneError {
				out = append(out, s[:size]...) // Different bytes must stay different keys.
			} else {
				out = utf8.AppendRune(out, change(r))
			}
			s = s[size:]
		}
		c.Result.Set(field.Text, c.Arena.Keep(out))
		return nil
	}
}

var errTooLong = fmt.Errorf("is longer than the limit of %d MiB", field.MaxRecordBytes>>20)

func concat(c *Call) error {
	out := c.Arena.Bytes
	for i := range c.Args {
		if len(out)-len(c.Arena.Bytes)+len(c.Args[i].Text) > field.MaxRecordBytes {
			return errTooLong
		}
		out = append(out, c.Args[i].Text...)
	}
	c.Result.Set(field.Text, c.Arena.Keep(out))
	return nil
}

func length(c *Call) error {
	n := 0
	if c.Args[0].Kind == field.Array {
		for range jsonscan.Children(c.Args[0]) {
			n++
		}
	} else {
		n = utf8.RuneCount(c.Args[0].Text)
	}
	c.Result.SetInt(int64(n), field.Auto)
	return nil
}

// substring counts as SQL does: positions before the first are there, and empty.
func substring(c *Call) error {
	from, err := c.whole(1, 0)
	count, countErr := c.whole(2, 2*math.MaxInt32)
	if err != nil || countErr != nil {
		return errNotWhole
	}
	if count < 0 {
		return errors.New("has a negative count")
	}
	s := c.Args[0].Text
	s = s[:offsetOf(s, from+count-1)]
	c.Result.Set(field.Text, s[offsetOf(s, from-1):])
	return nil
}

// offsetOf is the length of the first characters of s.
func offsetOf(s []byte, characters int64) (at int) {
	if characters >= int64(len(s)) {
		return len(s)
	}
	for ; characters > 0 && at < len(s); characters-- {
		size := 1
		if s[at] >= utf8.RuneSelf {
			_, size = utf8.DecodeRune(s[at:])
		}
		at += size
	}
	return at
}

// splitPart counts from 1, or from the end if negative.
func splitPart(c *Call) error {
	s, separator := c.Args[0].Text, c.Args[1].Text
	n, err := c.whole(2, 0)
	if len(separator) == 0 {
		if n == 1 || n == -1 {
			c.Result.Set(field.Text, s)
		}
		return err
	}
	if n < 0 {
		n += int64(bytes.Count(s, separator)) + 2
	}
	for more := true; more && n > 0; n-- {
		var part []byte
		part, s, more = bytes.Cut(s, separator)
		if n == 1 {
			c.Result.Set(field.Text, part)
		}
	}
	return err
}

func regexpExtract(c *Call) error {
	group, err := c.whole(2, 0)
	s := c.Args[0].Text
	if at := c.pattern.FindSubmatchIndex(s); group >= 0 && 2*group < int64(len(at)) && at[2*group] >= 0 {
		c.Result.Set(field.Text, s[at[2*group]:at[2*group+1]])
	}
	return err
}
