package expr

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/expressions.md")

// A specimen is one of the types that the language tells apart.
type specimen struct {
	name string
	kind field.Kind
	json string
}

var specimens = []specimen{
	{"Boolean", field.Bool, `true`},
	{"Number", field.Number, `10`},
	{"Numeric string", field.Text, `"9.0"`},
	{"Blank string", field.Text, `"-"`},
	{"Other string", field.Text, `"x"`},
	{"Object", field.Object, `{"seconds":9}`},
	{"Array", field.Array, `[2026,3,10]`},
	{"Null", field.Null, `null`},
}

// pairs gives a letter for each specimen on the left (a row) and on the right (a column): true,
// false or invalid. These grids are written out, so that a slip in the tables cannot hide.
var pairs = map[string]string{
	"a == b":         "tfffffff ftffffff fftfffff ffftffff fffftfff ffffftff fffffftf ffffffff",
	"a != b":         "fttttttf tftftttf ttfttttf tftftttf ttttfttf tttttftf ttttttff ffffffff",
	"a < b":          "IIIIIIIf IfffIIIf ItfftIIf IftftIIf IIfffIIf IIIIIIIf IIIIIIIf ffffffff",
	"a >= b":         "IIIIIIIf IttfIIIf IfttfIIf IfftfIIf IItttIIf IIIIIIIf IIIIIIIf ffffffff",
	"a contains b":   "tfffffff ftffffff fftfffff ffftffff fffftfff ffffftff ftffffff ffffffff",
	"a startsWith b": "tfffffff ftffffff fftfffff ffftffff fffftfff ffffftff fffffftf ffffffff",
}

// alike lists the spellings that must agree with one in pairs, for every pair of types.
var alike = map[string][]string{
	"a == b":         {"b == a", "a in [b]", "case a when b then true else false end", "a != null && nullif(a, b) == null"},
	"a != b":         {"b != a", "a not in [b]"},
	"a < b":          {"b > a", "a not between b and absent"},
	"a >= b":         {"b <= a", "a >= b && (a between b and a)"},
	"a startsWith b": {"a endsWith b"},
}

func eventOf(a, b specimen) string { return `{"a":` + a.json + `,"b":` + b.json + `}` }

func TestEveryConditionOnEveryPairOfTypes(t *testing.T) {
	letters := map[string]byte{"true": 't', "false": 'f', "invalid": 'I'}
	for condition, grid := range pairs {
		for _, text := range append(alike[condition], condition) {
			e := must(Parser{}.Value("(" + text + ")"))
			for i, row := range strings.Fields(grid) {
				for k, b := range specimens {
					if got := evaluate(e, eventOf(specimens[i], b)); letters[got] != row[k] {
						t.Errorf("%s over %s is %s, want %c", text, eventOf(specimens[i], b), got, row[k])
					}
				}
			}
		}
	}
}

// outcomes says for each specimen whether an operand gives a value, gives null, or makes the event invalid.
var outcomes = map[*Operand]string{
	aValue:         "vvvvvvvn",
	aNumber:        "IvvnIIIn",
	perhapsANumber: "nvvnnnnn",
	aText:          "vvvvvIIn",
	aTextOrArray:   "vvvvvIvn",
	aTime:          "IvvnIvvn",
}

func TestEveryFunctionOnEveryPairOfTypes(t *testing.T) {
	calls := map[string]*Function{"-a": operator(opNegate)}
	for _, sign := range []op{"+", "-", "*", "/", "%"} {
		calls["a "+string(sign)+" b"] = operator(sign)
	}
	for _, f := range builtIns {
		switch {
		case f.Call == nil || f == previousFunction || f == runningSumFunction:
		case f == extractFunction || f == extractAllFunction || f == formatTimeFunction:
			calls[f.name()+`(a, "%H|")`] = f
		default:
			calls[f.name()+"("+strings.Join([]string{"a", "b", "1"}[:max(f.Least, min(f.Most, 2))], ", ")+")"] = f
		}
	}
	for text, f := range calls {
		e := must(Parser{}.Value(text))
		for i, a := range specimens {
			for k, b := range specimens {
				want := outcomes[f.takes(0)][i : i+1]
				if strings.HasSuffix(text, " b") || strings.Contains(text, ", b") {
					want = min(want, outcomes[f.takes(1)][k:k+1]) // I comes before n, and n before v.
				}
				got := evaluate(e, eventOf(a, b))
				if outcome := cmp.Or(map[string]string{"invalid": "I", "null": "n"}[got], "v"); outcome != want {
					t.Errorf("%s over %s is %s, want %s", text, eventOf(a, b), got, want)
				}
			}
		}
	}
}

func TestAWrongTypeIsToldWhatIsWanted(t *testing.T) {
	for text, want := range map[string]string{
		"list + 1":      "field list is not a number but an array; UNNEST",
		"lower(object)": "field object is not text but an object; name a member",
		"at * 2":        "write time(at)",
		"s > 1":         "number(s)",
		"time(yes)":     "field yes is not a time",
		"yes < yes":     "has no order",
	} {
		c := over(sample)
		must(c.Value(must(Parser{}.Value(text)), field.ReasonValue))()
		if c.Fault == nil || !strings.Contains(c.Fault.Summary, want) {
			t.Errorf("%s: got %v, want %s", text, c.Fault, want)
		}
	}
}

func table(head []string, rows [][]string) string {
	lines := []string{strings.Join(head, " | "), strings.Join(slices.Repeat([]string{"---"}, len(head)), " | ")}
	for _, row := range rows {
		lines = append(lines, strings.Join(row, " | "))
	}
	return "| " + strings.Join(lines, " |\n| ") + " |\n"
}

func functionTable() string {
	var rows [][]string
	for _, f := range builtIns {
		var takes []string
		for i := range max(len(f.operands), 1) {
			takes = append(takes, f.takes(i).name)
		}
		if f == positionFunction {
			takes = []string{"a name"}
		}
		rows = append(rows, []string{"`" + f.form + "`", strings.Join(takes, ", "), f.meaning})
	}
	return table([]string{"Function", "Takes", "Gives"}, rows)
}

func textOperatorTable() string {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(textOperators)) {
		rows = append(rows, []string{"`" + string(name) + "`", textOperators[name].left.name, textOperators[name].meaning})
	}
	return table([]string{"Operator", "Takes on its left", "True if"}, rows)
}

var kindNames = map[field.Kind]string{field.Bool: "A boolean", field.Number: "A number", field.Text: "A string", field.Object: "An object", field.Array: "An array"}

func operandTable() string {
	words := map[reading]string{
		refused: "invalid", asItIs: "as it is", asNumber: "the number", asNumberOrNull: "the number", asNull: "null",
		asText: "its text", asJSON: "its JSON", asElements: "its elements", asTime: "the time, or invalid",
	}
	head := []string{"Where this is wanted"}
	for _, s := range specimens[:len(specimens)-1] {
		head = append(head, s.name)
	}
	var rows [][]string
	for _, o := range []*Operand{aNumber, perhapsANumber, aText, aTextOrArray, searchedText, aContainer, aTime} {
		row := []string{o.name}
		for _, s := range specimens[:len(specimens)-1] {
			word := words[o.reads[s.kind]]
			v, _ := jsonscan.Parse([]byte(s.json))
			if o.read(&v, new(field.Arena)) != "" {
				word = "invalid"
			} else if !v.Present() {
				word = "null"
			}
			row = append(row, word)
		}
		rows = append(rows, row)
	}
	return table(head, rows)
}

func ruleTable(title string, of *rules) string {
	words := map[rule]string{
		unordered: "invalid", byNumber: "as numbers", byBytes: "bytewise", byNumberOrBytes: "as numbers, or bytewise",
		unlikeButByBytes: "bytewise, as JSON", unlike: "never equal",
	}
	head := []string{title}
	var rows [][]string
	for left := field.Bool; left < field.Fault; left++ {
		head = append(head, kindNames[left])
		row := []string{kindNames[left]}
		for right := field.Bool; right < field.Fault; right++ {
			row = append(row, words[of[left][right]])
		}
		rows = append(rows, row)
	}
	return table(head, rows)
}

// Each table of the manual is found by the first cell of its head.
func TestTheManualHasTodaysTables(t *testing.T) {
	const path = "../../../docs/expressions.md"
	page := string(must(os.ReadFile(path)))
	for _, want := range []string{functionTable(), textOperatorTable(), operandTable(), ruleTable("Equality", &equalities), ruleTable("Order", &orders)} {
		firstCell := want[:strings.Index(want, " |")+2]
		before, rest, found := strings.Cut(page, "\n"+firstCell)
		_, after, _ := strings.Cut(rest, "\n\n")
		if *update && found {
			page = fmt.Sprint(before, "\n", want, "\n", after)
		}
		if !strings.Contains(page, "\n"+want+"\n") {
			t.Errorf("the table that begins %q is out of date; run this test with -update", firstCell)
		}
	}
	if *update {
		must(0, os.WriteFile(path, []byte(page), 0o600))
	}
}
