package expr

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Aggregate is a call such as p99(latency) where status < 500.
type Aggregate struct {
	Spec aggregate.Spec
	// Args has none for a plain count, two for max_by and min_by, and else one.
	Args  []*Expr
	Where *Expr

	// SpeltAsSQL is set for count(distinct x), of which SQL's users expect an exact answer.
	SpeltAsSQL bool

	// Series says what the aggregate sums of a series, if it is one of those that do.
	Series Summand
	// Unit is that of integral as it was typed, and is empty for any other.
	Unit string

	function string
}

// Count returns the plain count.
func Count() *Aggregate { return &Aggregate{function: "count"} }

// String is the canonical spelling, by which state knows an aggregate.
func (a *Aggregate) String() string {
	s := a.function
	if len(a.Args) > 0 {
		s += "(" + a.arguments() + a.parameters() + ")"
	}
	if a.Where != nil {
		s += " where " + a.Where.String()
	}
	return s
}

func (a *Aggregate) arguments() string {
	args := make([]string, len(a.Args))
	for i, arg := range a.Args {
		args[i] = arg.String()
	}
	return strings.Join(args, ", ")
}

// parameters spells the constants that follow the arguments.
func (a *Aggregate) parameters() string {
	if a.Spec.Kind == aggregate.Histogram {
		return ", [" + strings.ReplaceAll(a.Spec.Bounds, ",", ", ") + "]"
	}
	if a.Unit != "" {
		return ", " + a.Unit
	}
	return ""
}

func (a *Aggregate) defaultName() string {
	if len(a.Args) == 0 {
		return a.function
	}
	parts := strings.FieldsFunc(a.function+"_"+a.arguments(), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i := range len(parts) - 1 {
		parts[i] = strings.TrimSuffix(parts[i], "_") // max(@timestamp) is max_timestamp
	}
	return strings.Join(parts, "_")
}

func (a *Aggregate) isOfExpression() bool { return slices.ContainsFunc(a.Args, (*Expr).Computed) }

const aggregateNames = "count, sum, min, max, avg, stddev, first, last, distinct, exact_distinct, max_by, min_by, collect, collect_set, histogram, " +
	"increase, rate, integral, time_avg, time_held, or a quantile such as p99"

var (
	aggregateKinds = map[string]aggregate.Kind{
		"count": aggregate.CountValues, "sum": aggregate.Sum, "min": aggregate.Min, "max": aggregate.Max, "avg": aggregate.Avg,
		"stddev": aggregate.Stddev, "first": aggregate.First, "last": aggregate.Last, "distinct": aggregate.Distinct,
		"exact_distinct": aggregate.DistinctExact, "max_by": aggregate.MaxBy, "min_by": aggregate.MinBy, "collect": aggregate.Collect,
		"collect_set": aggregate.CollectSet, "histogram": aggregate.Histogram,
	}
	aggregateSynonyms = map[string]string{"mean": "avg", "average": "avg", "median": "p50", "count_distinct": "distinct", "stddev_samp": "stddev"}

	quantilePattern = regexp.MustCompile(`^p(\d{1,9}(?:\.\d{1,9})?)$`)
	distinctPattern = regexp.MustCompile(`(?i)^distinct(?:\s+|\s*\((.*)\)$)`)
	// sqlPattern matches the clauses that SQL allows inside an aggregate.
	sqlPattern = regexp.MustCompile(`(?i)\s(?:order\s+by\s|(?:ignore|respect)\s+nulls$)`)
)

func isAggregate(name string) bool {
	_, known := aggregateKinds[name]
	return known || summands[name] != NoSummand || aggregateSynonyms[name] != "" || quantilePattern.MatchString(name)
}

func needsField(function string) error {
	return fmt.Errorf("%s needs a field, as in %[1]s(amount)", function)
}

// aggregate reads a call whose name comes next, and its condition.
func (r *reader) aggregate() (*Expr, error) {
	start := r.lexer
	r.at += wordLength(r.rest())
	function := strings.ToLower(r.text[start.at:r.at])
	inside := ""
	if r.accept("(") {
		// A member's name may hold anything, even a lone quote, so the arguments are cut out before they are read.
		rest := r.rest()
		end := strings.IndexByte(rest, ')')
		outside(rest, func(at int, c rune, depth int) bool {
			if c == ')' && depth < 0 {
				end = at
			}
			return c != ')' || depth >= 0
		})
		if end < 0 {
			return nil, start.errorf("a closing parenthesis is missing for the call; the form is FUNCTION(FIELD)")
		}
		inside = strings.TrimSpace(rest[:end])
		r.at = r.at + end + 1
	}
	a, err := r.newAggregate(function, inside)
	if err != nil {
		return nil, err
	}
	return &Expr{op: opAggregate, Aggregate: a}, r.where(a)
}

// where reads an aggregate's condition, if one follows, in our spelling or as SQL's filter (where …).
func (r *reader) where(a *Aggregate) (err error) {
	inSQL := r.accept("filter")
	if inSQL && (!r.accept("(") || !r.sees("where")) {
		return r.expected("(where CONDITION)")
	}
	if r.accept("where") {
		r.aggregates = false
		a.Where, err = r.nested(r.condition)
		r.aggregates = true
	}
	if inSQL {
		_, err = r.closed(nil, err)
	}
	return err
}

func (p Parser) newAggregate(function, inside string) (*Aggregate, error) {
	speltAsSQL := function == "count_distinct"
	quoted := unquote(inside) != inside
	if inside = unquote(inside); distinctPattern.MatchString(inside) {
		speltAsSQL = true
		if function != "count" {
			return nil, fmt.Errorf("only count takes distinct, so %s(%s) cannot be had; DEDUP_BY drops repeated events", function, inside)
		}
		function = "distinct"
		inside = distinctPattern.ReplaceAllString(inside, "$1")
	}
	if known, ok := aggregateSynonyms[function]; ok {
		function = known
	}
	if function == "count" && (inside == "" || inside == "*" || inside == "1") {
		return Count(), nil
	}
	a := &Aggregate{function: function, SpeltAsSQL: speltAsSQL, Spec: aggregate.Spec{Kind: aggregateKinds[function]}}
	if rank := quantilePattern.FindStringSubmatch(function); rank != nil {
		share, _ := new(big.Rat).SetString(rank[1]) // The pattern has checked it.
		a.function = "p" + strings.TrimSuffix(strings.TrimRight(share.FloatString(9), "0"), ".")
		a.Spec.Kind = aggregate.Quantile
		if a.Spec.Quantile, _ = share.Quo(share, big.NewRat(100, 1)).Float64(); a.Spec.Quantile > 1 {
			return nil, fmt.Errorf("a quantile is at most p100, not %s; write decimals with a point, as in p99.9", function)
		}
	}
	args := SplitList(inside)
	if a.Series = summands[function]; a.Series != NoSummand {
		a.Spec.Kind = aggregate.Sum
	}
	if function == "integral" {
		if len(args) != 2 {
			return nil, errors.New("integral takes a field and a unit of time, as in integral(gb, 1h) for gigabyte-hours")
		}
		args, a.Unit = args[:1], unquote(args[1])
	}
	if a.Spec.Kind == aggregate.Histogram {
		var err error
		if a.Spec.Bounds, err = parseBounds(args); err != nil {
			return nil, err
		}
		args = args[:1]
	}
	switch ranked := a.Spec.Kind.Ranked(); {
	case ranked && len(args) != 2:
		return nil, fmt.Errorf("%s takes the value to give and the number to go by, as in %[1]s(user, amount)", function)
	case len(args) == 0 || inside == "*":
		return nil, needsField(a.function)
	case !ranked && len(args) > 1:
		return nil, fmt.Errorf(`%s takes one value, not %d; concat(a, "|", b) joins several`, function, len(args))
	case sqlPattern.MatchString(inside) && !isBackquoted(inside):
		return nil, fmt.Errorf("%s takes a value and no clause; first and last go by event time, and max_by by any number", function)
	}
	for _, text := range args {
		read := p.argument
		if quoted {
			read = p.Value // sum("1") names a member.
		}
		arg, err := read(text)
		if err != nil {
			return nil, fmt.Errorf("in %s: %w", text, err)
		}
		a.Args = append(a.Args, arg)
	}
	return a, nil
}

// parseBounds reads the list that follows a histogram's field, and sorts it.
func parseBounds(args []string) (string, error) {
	form := errors.New("histogram takes a field and a list of upper bounds, as in histogram(seconds, [0.1, 1, 10])")
	if len(args) != 2 || !strings.HasPrefix(args[1], "[") || !strings.HasSuffix(args[1], "]") {
		return "", form
	}
	var bounds []aggregate.Value
	for _, item := range SplitList(args[1][1 : len(args[1])-1]) {
		item = unquote(item)
		if strings.EqualFold(strings.TrimPrefix(item, "+"), "inf") {
			continue // That bucket is always there.
		}
		bound, ok := aggregate.ParseNumber([]byte(item))
		if !ok {
			return "", fmt.Errorf("%s is not a number; %w", item, form)
		}
		bounds = append(bounds, bound)
	}
	slices.SortFunc(bounds, aggregate.Value.Compare)
	bounds = slices.Compact(bounds)
	if len(bounds) == 0 || len(bounds) > aggregate.MaxBounds {
		return "", fmt.Errorf("histogram takes from 1 to %d bounds, not %d", aggregate.MaxBounds, len(bounds))
	}
	texts := make([]string, len(bounds))
	for i, bound := range bounds {
		texts[i] = bound.String()
	}
	return strings.Join(texts, ","), nil
}

// unquote removes the quotes around a name, as in sum("amount").
func unquote(s string) string {
	for _, quotes := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		if rest, opened := strings.CutPrefix(s, quotes[0]); opened {
			if name, after, closed := strings.Cut(rest, quotes[1]); closed && after == "" {
				return strings.TrimSpace(name)
			}
		}
	}
	return s
}
