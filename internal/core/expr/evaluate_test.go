package expr

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/times"
)

const sample = `{"a":7,"b":2,"zero":0,"price":19.99,"tenth":0.1,"digits":"12","big":9223372036854775807,"none":null,"dash":"-","empty":"",
	"s":"Søk.Example.COM","path":"/api/v1/users","yes":true,"list":[1],"object":{"x":1},"long":1.50,
	"at":"2026-03-14T09:26:53.589Z","seen":1773480415,"response-time":5,"a/b":9,"order total":3,"Gross - Net":1,"Price (USD)":4,"length (cm)":30,
	"cheap":"9.50","dear":"10.00","tags":["unpaid","a\"b",7,{"stringValue":"eu"}],"who":"o'hara","labels.zone":"z","labels.a b.0.c":1,
	"like":1,"between":2,"filter":3,"case":4,"number":5,"position":6,"cast":7,"previous":8,"Position (m)":9,"a::b":10}`

var values = map[string]string{
	// Arithmetic
	`a + b * 3`: `13`, `(a + b) * 3`: `27`, `a - b - 1`: `4`, `a / b / 2`: `1.75`, `a % b`: `1`, `-a % b`: `-1`, `price % 1`: `0.99`,
	`-a`: `-7`, `- -a`: `7`, `a * -b`: `-14`, `a - -1`: `8`, `-(a + b)`: `-9`, `a*b`: `14`, `a%b`: `1`, `2*a`: `14`, `a * 1e3`: `7000`, `a * .5`: `3.5`,
	`tenth + 0.2`: `0.3`, `price * 3`: `59.97`, `big + big`: `18446744073709551614`, `digits + 1`: `13`,
	`b / 3`: `0.66666666666666667`, `a / zero`: `null`, `a % zero`: `null`, `a / (b - 2.0)`: `null`,
	`a + none`: `null`, `a + absent`: `null`, `a + dash`: `null`, `a * empty`: `null`, `-absent`: `null`,
	`a + s`: `invalid`, `a + yes`: `invalid`, `a * list`: `invalid`, `-object`: `invalid`, `a * 1e308`: `invalid`,

	// Names that hold operators
	`response-time`: `5`, `response-time - 1`: `4`, `a/b`: `9`, `a / b`: `3.5`, `a-b`: `null`, `(a)-b`: `5`, `a-(b)`: `5`, `(a)/(b)`: `3.5`, `abs(a)+1`: `8`,
	`order total`: `3`, `Gross - Net`: `1`, `Price (USD)`: `4`, `length (cm)`: `30`, "`order total` * 2": `6`,

	// Choice
	`coalesce(absent, none, b, a)`: `2`, `coalesce(absent, none)`: `null`, `coalesce(empty, "x")`: `""`, `coalesce(a, s + 1)`: `7`, `COALESCE(list, 1)`: `[1]`,
	`if(a > b, "more", s + 1)`: `"more"`, `if(absent > 1, 1, 2)`: `2`, `if(yes, 1, 2)`: `1`, `if(none, 1, 2)`: `2`, `if(s > 1, 1, 2)`: `invalid`,
	`case when a < 5 then "low" when a < 10 then "mid" else "high" end`: `"mid"`, `CASE WHEN absent THEN 1 END`: `null`,
	`case when a > 1 then case when b > 5 then 1 else 2 end end + 1`: `3`, `a > b`: `true`, `absent > 1`: `false`, `concat(coalesce(long, 0), "")`: `"1.5"`,

	// Numbers
	`abs(b - a)`: `5`, `floor(price)`: `19`, `floor(-price)`: `-20`, `ceil(price)`: `20`, `ceil(-tenth)`: `0`, `floor(a / 3 * 1)`: `2`,
	`round(a / b)`: `4`, `round(-a / b)`: `-4`, `round(price, 1)`: `20`, `round(a * 0.125, 2)`: `0.88`, `round(a * 25, -1)`: `180`, `round(a, 0.5)`: `invalid`,
	`round(a, none)`: `null`, `least(a, b, digits)`: `2`, `greatest(a, b, digits)`: `12`, `greatest(a, none)`: `null`, `least(a, s)`: `invalid`,

	// Text
	`lower(s)`: `"søk.example.com"`, `upper(s)`: `"SØK.EXAMPLE.COM"`, `length(s)`: `15`, `length(empty)`: `0`, `lower(list)`: `invalid`, `lower(none)`: `null`,
	`concat(a, ":", yes, price * 100)`: `"7:true1999"`, `concat(s, absent)`: `null`, `concat(empty, "")`: `""`,
	`substring(s, 2, 2)`: `"øk"`, `substring(s, 13)`: `"COM"`, `substring(s, 99)`: `""`, `substring(s, 0, 2)`: `"S"`, `substring(s, 1, -1)`: `invalid`,
	`split_part(s, ".", 2)`: `"Example"`, `split_part(s, ".", -1)`: `"COM"`, `split_part(s, ".", 4)`: `null`, `split_part(s, ".", 0)`: `null`,
	`split_part(path, "/", 1)`: `""`, `split_part(path, ",", 1)`: `"/api/v1/users"`,
	`regexp_extract(path, "v\d+")`: `"v1"`, `regexp_extract(path, '^/([^/]+)', 1)`: `"api"`, `regexp_extract(path, "x")`: `null`,
	`regexp_extract(path, "(x)?api", 1)`: `null`, `regexp_extract(path, "\bu\w+")`: `"users"`,

	`split(path, "/")`: `["","api","v1","users"]`, `split(s, "")`: `["Søk.Example.COM"]`, `length(split(empty, ","))`: `1`,
	`regexp_extract_all(path, "/(\w)", 1)`: `["a","v","u"]`, `regexp_extract_all(path, "x")`: `[]`, `regexp_extract_all(path, "v(9)?", 1)`: `[null]`,

	// Numbers in strings
	`cheap > dear`: `false`, `cheap > "10.00"`: `true`, `"10.00" < cheap`: `true`, `cheap == "9.5"`: `false`, `cheap == 9.5`: `true`, `cheap < s`: `true`,
	`number(cheap)`: `9.5`, `number(s)`: `null`, `number(list)`: `null`, `nullif(a, 7)`: `null`, `nullif(a, none)`: `7`, `nullif(empty, "")`: `null`,

	// Arrays
	`tags contains "paid"`: `false`, `tags contains "unpaid"`: `true`, `tags contains 'a"b'`: `true`, `(tags contains a)`: `true`, `tags contains "eu"`: `true`,
	`tags matches "paid"`: `true`, `length(tags)`: `4`, `length(object)`: `invalid`, `split(path, "/") contains "v"`: `false`,

	// SQL's spellings
	`path like '/api/%'`: `true`, `path like 'api'`: `false`, `s like 'S_k.%'`: `true`, `s like 'søk%'`: `false`, `s ilike 'SØK%'`: `true`, `s like 'S\_k%'`: `false`,
	`path not like '%v2%'`: `true`, `absent not like 'x'`: `false`, `a between 7 and 8`: `true`, `(a between b and 6 or yes)`: `true`, `a not between 1 and 6`: `true`,
	`absent not between 1 and 6`: `false`, `not (absent between 1 and 6)`: `true`, `who == 'o''hara'`: `true`,
	`case a when 1 then "one" when b + 5 then "seven" end`: `"seven"`, `case (a - 6) when 1 then 2 end`: `2`, `case absent when 1 then 1 else 0 end`: `0`,

	// Members in brackets
	`labels["zone"]`: `"z"`, `lower(labels['zone'])`: `"z"`, `labels["a b"][0].c + 1`: `2`, `$["order total"] * 2`: `6`,

	// New keywords are still names.
	`like + between + filter + case + number + position + cast + previous`: `36`, `between between like and filter && case > 1`: `true`,
	`case like when 1 then 2 end + 1`: `3`, `Position (m)`: `9`, `a::b`: `10`,

	// Times
	`format_time(at, "%F %-H:%M:%S.%L %a %u %G-W%V %j %%")`: `"2026-03-14 9:26:53.589 Sat 6 2026-W11 073 %"`, `format_time(s, "%H")`: `invalid`,
	`time(at)`: `1773480413589`, `time(seen) - time(at)`: `1411`, `time(none)`: `null`, `time(s)`: `invalid`, `time(seen) > time("2026-01-01")`: `true`,
}

func TestValues(t *testing.T) {
	for text, want := range values {
		if e, err := (Parser{}).Value(text); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := evaluate(e, sample); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}

func TestAMemberNamedAsTheWholeTextComesFirst(t *testing.T) {
	e := must(Parser{}.Value("Gross - Net"))
	for event, want := range map[string]string{
		`{"Gross":5,"Net":3,"Gross - Net":1}`: "1", `{"Gross":5,"Net":3,"Gross - Net":null}`: "null", `{"Gross":5,"Net":3}`: "2",
	} {
		if got := evaluate(e, event); got != want {
			t.Errorf("%s gives %s, want %s", event, got, want)
		}
	}
}

func TestAFaultNamesTheOperandAndQuotesItOnlyInTheMessage(t *testing.T) {
	c := over(sample)
	must(c.Value(must(Parser{}.Value("a + round(s)")), field.ReasonKey))()
	const cause = " is not a number; number(s) is null for such a value, and keeps the event valid"
	want := field.Invalid{Reason: field.ReasonKey, Summary: "field s" + cause, Message: `field s ("Søk.Example.COM")` + cause}
	if *c.Fault != want {
		t.Errorf("got %#v", c.Fault)
	}
}

func TestAProgramsFunctions(t *testing.T) {
	p := Parser{Functions: map[string]*Function{"initial": {Least: 1, Most: 1, Call: func(c *Call) error {
		if len(c.Args[0].Text) == 0 {
			return errors.New("needs a letter")
		}
		c.Result.SetText(c.Args[0].Text[:1])
		return nil
	}}}}
	for text, want := range map[string]string{`lower(Initial(s))`: `"s"`, `initial(none)`: `null`, `initial(empty)`: `invalid`} {
		if got := evaluate(must(p.Value(text)), sample); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
	if _, err := (Parser{}).Value("initial(s)"); err == nil {
		t.Error("another parser knows the function")
	}
	for _, name := range strings.Fields("round if sum p99 not case Initial 2x a-b") {
		if FreeName(name) || !FreeName("initial") {
			t.Errorf("%s is free, or initial is not", name)
		}
	}
}

func TestEvaluatingDoesNotAllocate(t *testing.T) {
	for _, text := range []string{
		`(price - tenth) * a / 3 % 5`, `round(price / 4, 2) + abs(-a) + floor(digits) + greatest(a, b)`, `time(seen) - time(at)`,
		`concat(lower(split_part(s, ".", 1)), substring(path, 2, 3), length(s))`, `a / b * 100 > 5 && s in ["x", "y"] || path contains "v1"`,
		`cheap > dear && a between 1 and 9 && tags contains 7`, `concat(format_time(at, "%Y-%m"), number(cheap), nullif(a, b))`,
		`case when absent > 1 then 0 else coalesce(none, long) end`,
	} {
		c := over(sample)
		value := must(c.Value(must(Parser{}.Value(text)), field.ReasonValue))
		if allocs := testing.AllocsPerRun(20, func() { c.Arena.Bytes = c.Arena.Bytes[:0]; value() }); allocs > 0 || c.Fault != nil {
			t.Errorf("%s: %v allocations, fault %v", text, allocs, c.Fault)
		}
	}
}

func TestAProgramsFunctionOutranksANewerBuiltInOne(t *testing.T) {
	own := &Function{Least: 1, Most: 1, Call: func(c *Call) error {
		c.Result.SetInt(42, field.Auto)
		return nil
	}}
	for _, name := range strings.Fields("number split nullif position previous format_time histogram rate like cast") {
		p := Parser{Functions: map[string]*Function{name: own}}
		if got := evaluate(must(p.Value(name+"(a)")), sample); !FreeName(name) || got != "42" {
			t.Errorf("%s(a) is %s", name, got)
		}
	}
}

func TestDoubtfulValuesAreWarnedOfOnce(t *testing.T) {
	for text, want := range map[string]string{
		`s || path`:            "concat(a, b)",
		`tags startsWith "["`:  "field tags is an array",
		`tags like '%paid%'`:   "field tags is an array",
		`a/b * 1 > 0 || yes`:   "",
		`tags contains "paid"`: "",
		`Gross - Net`:          "",
		`a*b`:                  "write `a*b` for the member alone, or (a*b) for the formula",
	} {
		var said []string
		c := over(strings.Replace(sample, "{", `{"a*b":0,`, 1))
		c.Warn = func(sentence string) { said = append(said, sentence) }
		value := must(c.Value(must(Parser{}.Value(text)), field.ReasonValue))
		value()
		first := len(said)
		value()
		if len(said) != first || (first == 0) != (want == "") || !strings.Contains(strings.Join(said, ""), want) {
			t.Errorf("%s says %q, want %q", text, said, want)
		}
	}
}

func TestANumberAsAnArgumentIsAConstantUnlessAMemberHasThatName(t *testing.T) {
	for _, c := range []struct{ column, event, want string }{
		{"sum(1)", `{}`, "1"},
		{"sum(2 * 0.5)", `{}`, "1"},
		{"sum(2024)", `{"2024":7}`, "7"},
		{"sum(`2024`)", `{}`, "null"},
		{`sum("2024")`, `{}`, "null"},
	} {
		if got := evaluate(must(Parser{}.Column(c.column)).Aggregate.Args[0], c.event); got != c.want {
			t.Errorf("%s over %s takes %s, want %s", c.column, c.event, got, c.want)
		}
	}
}

func TestTimeFallsBackOnTheJobsFormat(t *testing.T) {
	for pattern, event := range map[string]string{"%d/%m/%Y": `{"x":"14/03/2026"}`, "%Y%m%d": `{"x":"20260314"}`, "%m/%d/%Y": `{"x":"2026-03-14"}`} {
		c := over(event)
		c.TimeFormat = must(times.ParseFormat(pattern))
		if got := must(c.Value(must(Parser{}.Value("time(x)")), field.ReasonValue))(); got.Coef != 1773446400000 || c.Fault != nil {
			t.Errorf("%s with %s gives %d, %v", event, pattern, got.Coef, c.Fault)
		}
	}
}
