package expr

import (
	"strings"
	"testing"
)

func TestErrorsPointAtThePlace(t *testing.T) {
	var p Parser
	for _, c := range []struct {
		read       func(string) (*Expr, error)
		text, want string
	}{
		{p.Condition, ``, `expected a field, a number or a quoted string at the end`},
		{p.Condition, `a == "x`, `expected a closing quote for the string at "\"x" (character 6)`},
		{p.Condition, `(a == 1`, `expected a closing parenthesis at the end`},
		{p.Condition, `ø == 1)`, `or the end at ")" (character 7)`},
		{p.Condition, `a & b`, `at "& b" (character 3)`},
		{p.Condition, `a < b < c`, `at "< c" (character 7)`},
		{p.Condition, `a in 1`, `expected a list such as ["a", "b"] at "1" (character 6)`},
		{p.Condition, `a in [1`, `expected a comma or ] at the end`},
		{p.Condition, `a matches "("`, `missing closing )`},
		{p.Condition, `"status" == 500`, `names no field`},
		{p.Condition, `a > 5xx`, `5xx is not a number at "5xx" (character 5)`},
		{p.Condition, `a == 1 and or b`, `before "or"`},
		{p.Condition, `a -1 > 0`, `- needs a space on both sides at "-1 > 0" (character 3)`},
		{p.Condition, `sum(a) > 1`, `sum is an aggregate`},
		{p.Condition, strings.Repeat("(", 200), `nested more than 100 deep`},
		{p.Value, `1 + sqrt(a)`, `sqrt is an unknown function at "sqrt(a)" (character 5)`},
		{p.Value, `CAST(a AS INT)`, `number(x)`},
		{p.Value, `Cast(a as int)`, `there is no cast`},
		{p.Value, `amount::numeric`, `there is no cast`},
		{p.Condition, `(a + b)::int > 1`, `there is no cast`},
		{p.Value, `a || "-" || b`, `concat(a, "-", b)`},
		{p.Value, `format_time(a, "HH")`, `has no directive`},
		{p.Value, `format_time(a, "%Q")`, `%Q is not a strftime directive`},
		{p.Value, `position("a" in b)`, `position(item)`},
		{p.Value, `header:a["b"]`, `has no members`},
		{p.Condition, `a in tags`, `tags contains x`},
		{p.Condition, `a between 1 or 2`, `expected and`},
		{p.Column, `histogram(a)`, `a list of upper bounds`},
		{p.Column, `histogram(a, [1, x])`, `x is not a number`},
		{p.Column, `previous(a) as b`, `put it inside an aggregate`},
		{p.Value, `a/abs(b)`, `put spaces around +, - and /`},
		{p.Value, `lower(a, b)`, `lower takes 1 argument, not 2, at "lower(a, b)" (character 1)`},
		{p.Value, `if(a, b)`, `if takes 3 arguments`},
		{p.Value, `s like "H!%" escape "!"`, `takes no escape clause`},
		{p.Value, `a > 1 ? 1 : 2`, `(character 7)`},
		{p.Value, `v*2+1`, `(character 3)`},
		{p.Value, `price *`, `at the end`},
		{p.Value, `case when a then 1`, `expected when, else or end at the end`},
		{p.Value, `case a when 1 end`, `expected then`},
		{p.Value, `regexp_extract(a, b)`, `needs a regular expression in quotes`},
		{p.Value, `regexp_extract(a, "x", 1)`, `the pattern has no group 1`},
		{p.Value, `tags[key == "x".value`, `expected a closing ]`},
		{p.Value, `kafka:epoch`, `is not one of kafka:timestamp, kafka:key, kafka:topic, kafka:partition`},
		{p.Value, `header:`, `needs a name`},
		{p.Value, `a..b`, `has an empty part`},
		{p.Column, `sum(distinct x) as s`, `only count takes distinct`},
		{p.Column, `distinct(a, b)`, `takes one value, not 2`},
		{p.Column, `count(distinct a, b)`, `takes one value, not 2`},
		{p.Column, `first(a order by b)`, `no clause`},
		{p.Column, `sum(sum(a)) as s`, `sum is an aggregate`},
		{p.Column, `count(*) filter (a > 1) as n`, `expected (where CONDITION)`},
		{p.Column, `sum(a) over (partition by b)`, `(character 8)`},
		{p.Column, `variance(a)`, `variance is unknown`},
		{p.Column, `max_by(a)`, `the number to go by`},
		{p.Column, `sum(a * b)`, `needs a name`},
		{p.Column, `sum(a) / count`, `needs a name`},
		{p.Column, `sum`, `needs a field`},
		{p.Column, `p101(a)`, `at most p100`},
	} {
		if _, err := c.read(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s:\n got %v\nwant %s", c.text, err, c.want)
		}
	}
}

// State holds these spellings, so one that changes loses open windows at an upgrade.
func TestSpellingsAreStable(t *testing.T) {
	for typed, want := range map[string]string{
		" order.total ": "order.total", "$.items[0].price": "items.0.price", ".ts": "ts", "@timestamp": "@timestamp", "xmlns:id": "xmlns:id",
		"Kafka:Key": "kafka:key", "kafka: timestamp": "kafka:timestamp", "HEADER:ce_Time": "header:ce_Time", "header:x y": "header:x y",
		"labels[app]": "labels.app", "`a[0]`": "a[0]", "order total": "order total", "Gross - Net": "Gross - Net", "Price (USD)": "Price (USD)", "2024": "2024", "true": "true",
		"not found": "not found", "user's id": "user's id", "same as billing": "same as billing", "cpu %": "cpu %", "a*b": "a*b", "$": "$",
		"lower(a)\u00a0AS\u00a0b": "lower(a) as b", `"order total" as 't'`: "order total as t",
	} {
		if e, err := (Parser{}).Named(typed); err != nil || e.String() != want {
			t.Errorf("%q is spelt %q, want %q (%v)", typed, e, want, err)
		}
	}
	for typed, want := range map[string][2]string{
		"count(*) FILTER (WHERE a BETWEEN 1 AND 2)": {"count where a between 1 and 2", "count"},
		"stddev_samp(kafka:Key['Site'].n)":          {"stddev(kafka:key.Site.n)", "stddev_kafka_key_Site_n"},
		"histogram(ms, [10, 0.50, 2, 2.0, +Inf])":   {"histogram(ms, [0.5, 2, 10])", "histogram_ms"},
		"sum(1)":                             {"sum(1)", "sum_1"},
		"COUNT(*)":                           {"count", "count"},
		"count(distinct user.id)":            {"distinct(user.id)", "distinct_user_id"},
		"Mean( $.a[0] )":                     {"avg(a.0)", "avg_a_0"},
		"p99.90(response-time)":              {"p99.9(response-time)", "p99_9_response_time"},
		"max(@timestamp)":                    {"max(@timestamp)", "max_timestamp"},
		"sum(`Price (USD)`)":                 {"sum(Price (USD))", "sum_Price_USD"},
		"sum(Gross - Net)":                   {"sum(Gross - Net)", "sum_Gross_Net"},
		"count as n where ok":                {"count where ok == true", "n"},
		"sum(v) where a>1 AND b<>'x' AS big": {`sum(v) where a > 1 && b != "x"`, "big"},
		"count where NOT a and(b<>1.50 or `c d` in ('x',nil))": {"count where !(a == true) && (b != 1.5 || `c d` in [\"x\", null])", "count"},
	} {
		if e, err := (Parser{}).Column(typed); err != nil {
			t.Errorf("%s: %v", typed, err)
		} else if got := [2]string{e.Definition(), e.Name()}; got != want {
			t.Errorf("%s gives %q, want %q", typed, got, want)
		}
	}
}

// FuzzParse wants no reader to panic, and the canonical spelling to parse to itself and mean the same.
func FuzzParse(f *testing.F) {
	for text := range values {
		f.Add(text)
	}
	f.Add(`tags[key == "x"].value[a in (1, 2)] is not null or not b matches "x"`)
	f.Add(`p99(a) where b > 1 as c`)
	f.Fuzz(func(t *testing.T, text string) {
		var p Parser
		for _, read := range []func(string) (*Expr, error){p.Named, p.Column, p.Result} {
			if e, err := read(text); err == nil && e.Name() != "" {
				evaluate(e, sample)
			}
		}
		e, err := p.Condition(text)
		if err != nil || strings.Count(e.String(), "(") > maxNesting/4 {
			return
		}
		again, err := p.Condition(e.String())
		if err != nil || again.String() != e.String() || evaluate(again, sample) != evaluate(e, sample) {
			t.Fatalf("%q is spelt %q, which gives %q, %v", text, e, again, err)
		}
	})
}
