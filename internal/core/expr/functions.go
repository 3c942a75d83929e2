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
	"github.com/tidemark-stream/tidemark/internal/core/times"
)

// Function is one that expressions can call. It gives null, without being
// called, if an argument is null or missing.
type Function struct {
	// Least and Most bound the number of arguments.
	Least, Most int
	// Takes has Number, Text, or Missing for any value, for each argument. The last stands for all further ones.
	Takes []field.Kind
	// Gives is Missing if it varies.
	Gives field.Kind
	// Call may run on several goroutines at once. Its error makes the event
	// invalid, continues a sentence about the call, and must not quote a value.
	Call func(*Call) error
}

// Call is one use of a function.
type Call struct {
	Args []field.Value
	// Result is null at first. Its text may lie in an argument's, or in Arena.
	Result field.Value
	Arena  *field.Arena

	pattern *regexp.Regexp
	times   *times.Reader
}

func (f *Function) takes(i int) field.Kind {
	if len(f.Takes) == 0 {
		return field.Missing
	}
	return f.Takes[min(i, len(f.Takes)-1)]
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
	return &Function{least, most, []field.Kind{field.Number}, field.Number, call}
}

func ofText(least, most int, call func(*Call) error, takes ...field.Kind) *Function {
	return &Function{least, most, append([]field.Kind{field.Text}, takes...), field.Text, call}
}

// builtIns lacks coalesce and if, which take nulls.
var builtIns = map[string]*Function{
	"abs":      ofNumbers(1, 1, abs),
	"floor":    ofNumbers(1, 1, rounder(down)),
	"ceil":     ofNumbers(1, 1, rounder(up)),
	"round":    ofNumbers(1, 2, rounder(nearest)),
	"least":    ofNumbers(1, many, extreme(-1)),
	"greatest": ofNumbers(1, many, extreme(1)),

	"lower":          ofText(1, 1, mapper(unicode.ToLower)),
	"upper":          ofText(1, 1, mapper(unicode.ToUpper)),
	"concat":         ofText(1, many, concat),
	"substring":      ofText(2, 3, substring, field.Number),
	"split_part":     ofText(3, 3, splitPart, field.Text, field.Number),
	"regexp_extract": ofText(2, 3, regexpExtract, field.Text, field.Number),
	"length":         {1, 1, []field.Kind{field.Text}, field.Number, length},

	"time": {1, 1, nil, field.Number, readTime},
}

var namePattern = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// FreeName reports whether a Go program may give a function this name, which must be in lower case.
func FreeName(name string) bool {
	taken := strings.Fields("coalesce if case when then else end and or not in is null nil true false as where " +
		"matches contains startswith starts_with endswith ends_with")
	return namePattern.MatchString(name) && builtIns[name] == nil && !isAggregate(name) && !slices.Contains(taken, name)
}

func (p Parser) functionNames() string {
	names := slices.Concat([]string{"coalesce", "if"}, slices.Collect(maps.Keys(builtIns)), slices.Collect(maps.Keys(p.Functions)))
	slices.Sort(names)
	return strings.Join(names, ", ")
}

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

func concat(c *Call) error {
	out := c.Arena.Bytes
	for i := range c.Args {
		if len(out)-len(c.Arena.Bytes)+len(c.Args[i].Text) > field.MaxRecordBytes {
			return fmt.Errorf("is longer than the limit of %d MiB", field.MaxRecordBytes>>20)
		}
		out = append(out, c.Args[i].Text...)
	}
	c.Result.Set(field.Text, c.Arena.Keep(out))
	return nil
}

func length(c *Call) error {
	c.Result.SetInt(int64(utf8.RuneCount(c.Args[0].Text)), field.Auto)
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
	for ; characters > 0 && at < len(s); characters-- {
		_, size := utf8.DecodeRune(s[at:])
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

func readTime(c *Call) error {
	if c.Args[0].Blank() {
		return nil
	}
	ms, cause := c.times.Read(&c.Args[0])
	if cause != "" {
		cause, _, _ = strings.Cut(cause, "; set TIME_FORMAT") // That setting has no say here.
		return errors.New(cause)
	}
	c.Result.SetInt(ms, field.Millis)
	return nil
}
