package replay

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// withTable replays events beside a file. It gives each output in a few words, and then all that was said.
func withTable(t *testing.T, name, table, clauses, env, events string) (outputs, said string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(0, os.WriteFile(path, []byte(table), 0o600))
	cfg := settings(t, fmt.Sprintf("TIDEMARK_LOOKUP=file:%s on sku as p %s\nTIDEMARK_TIME_FIELD=ts\nTIDEMARK_WINDOW_SIZE=1mo\n%s", path, clauses, env))
	var out, log bytes.Buffer
	cfg.Log = slog.New(slog.NewTextHandler(&log, nil))
	if err := Run(t.Context(), cfg, nil, strings.NewReader(events), &out, &log); err != nil {
		return "refused", err.Error()
	}
	var words []string
	for _, l := range parseLines(t, out.String()) {
		if l.Stream == "results" {
			words = append(words, fmt.Sprintf("%s=%s", l.members()["key"], l.members()["v"]))
		} else {
			words = append(words, fmt.Sprintf("%d:%s", *l.Line, l.Headers["tidemark.reason"]))
			log.WriteString(l.Headers["tidemark.error"])
		}
	}
	return strings.Join(words, " "), strings.ReplaceAll(log.String(), `\"`, `"`)
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const (
		env    = "TIDEMARK_KEY_FIELDS=p.name\nTIDEMARK_AGGREGATES=sum(p.price) where p.sold == true as v"
		events = `{"ts":"2026-03-05","sku":"007"}` + "\n" + `{"ts":"2026-03-15","sku":"007"}`
		clean  = "sku,from,price,name,sold\n007,2026-03-14,1250.5,Café,true\n007,2026-03-01,0.25,Café,true\n"
		right  = `"Café"=1250.75`
	)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16 := []byte("\xFF\xFE")
	for _, r := range edit(",", "\t") {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	for name, c := range map[string]struct{ text, want, says string }{
		"clean":                    {clean, right, ""},
		"Windows":                  {"\uFEFF" + edit("\n", "\r\n"), right, ""},
		"Unicode text":             {string(utf16), right, ""},
		"semicolons":               {edit(",", ";"), right, ""},
		"sep":                      {"sep=;\n" + edit(",", ";"), right, ""},
		"a comma in a quoted name": {edit("sku", `"sku, old"`, ",", ";"), right, ""},
		"spaces":                   {edit(",Café,", `, "Café",`, ",", " , "), right, ""},
		"empty rows and columns":   {"\n,,,,\n" + edit("\n", ",,\n,,\n\n"), right, ""},
		"TRUE":                     {edit("true", "TRUE"), right, ""},
		"decimal commas":           {edit("1250.5", "1.250,5", ".", ",", ",", ";"), right, ""},
		"an empty cell":            {edit("0.25", "", ",", "\t"), `"Café"=1250.5`, ""},
		"the later of one time":    {clean + "007,2026-03-14T00:00:00Z,1,Café,true", `"Café"=1.25`, ""},
		"a merged key":             {edit("007,2026-03-01", ",2026-03-01"), `null=null "Café"=1250.5`, "line 3 of"},

		"a comma of two meanings": {edit("1250.5", "1,250", "0.25", "3", ",", ";"), "refused", "may part thousands, in the column price"},
		"commas and points":       {edit("1250.5", "1.250", "0.25", "0,25", ",", ";"), "refused", "but line 2 has something else"},
		"an unquoted comma":       {edit("1250.5", "1,250.5"), "refused", "has 6 cells, but the header has 5"},
		"a day as a number":       {edit("2026-03-14", "46095"), "refused", "write a date as 2026-03-14"},
		"a date of two meanings":  {edit("2026-03-01", "01/03/2026"), "refused", "line 3 of"},
		"no date":                 {edit("2026-03-01", ""), "refused", "which since names"},
		"a title":                 {"Our secret prices\n" + clean, "refused", "with nothing above it"},
		"letter case":             {edit("price", "Price"), "refused", "it has Price"},
		"a column twice":          {edit("sold\n", "sold,price\n"), "refused", "the column price twice"},
		"an open quote":           {edit("0.25", `"secret`), "refused", "line 3 of"},
		"Latin-1":                 {edit("é", "\xE9"), "refused", "UTF-8"},
		"old Mac":                 {edit("\n", "\r"), "refused", "carriage return"},
		"empty":                   {"", "refused", "is empty"},
	} {
		got, said := withTable(t, "Prices.CSV", c.text, "since from", env, events)
		unexpected := c.says == "" && strings.Contains(said, "WARN")
		if got != c.want || !strings.Contains(said, c.says) || unexpected || strings.Contains(said, "secret") {
			t.Errorf("%s: got %s, and it said %s", name, got, said)
		}
	}
}

func TestVersionsWithoutSinceAreNoticed(t *testing.T) {
	for name, table := range map[string]string{"p.csv": "sku,price\na,1\na,2", "p.json": `{"a":[{"price":1},{"price":2}]}`} {
		_, said := withTable(t, name, table, "", "TIDEMARK_AGGREGATES=sum(p.price) as v", `{"ts":1773478981598,"sku":"a"}`)
		if !strings.Contains(said, "add since") {
			t.Errorf("%s: it said %s", name, said)
		}
	}
}

func TestWhatAMissDoesToAnEvent(t *testing.T) {
	const (
		table  = `{"a":{"from":"2026-03-02","price":5},"3":[{"from":"2026-03-01","price":100}]}`
		events = `{"ts":"2026-03-01","sku":"a","n":1}
{"ts":"2026-03-02","sku":"a","n":1}
{"ts":"2026-03-03","sku":3.0,"n":1}
{"ts":"2026-03-04","sku":"A","n":0}
{"ts":"never","sku":"a","n":1}`
		sum  = "TIDEMARK_AGGREGATES=sum(p.price) as v\n"
		lost = "lost the value of an aggregate or failed TIDEMARK_FILTER"
	)
	for name, c := range map[string]struct{ clauses, env, want, says string }{
		"required":                  {"required", sum, "1:lookup 4:lookup 5:time null=105", `the key "A" was sought in p, which has keys such as "a"`},
		"before the first version":  {"required", sum, "1:lookup 4:lookup 5:time null=105", "its first version is valid from 2026-03-02T00:00:00.000Z"},
		"required, after a filter":  {"required", sum + "TIDEMARK_FILTER=n > 0", "1:lookup 5:time null=105", ""},
		"required, before a filter": {"required", sum + "TIDEMARK_FILTER=n > 0 && p.price > 5", "1:lookup 4:lookup 5:time null=100", ""},
		"a lost value":              {"", sum, "5:time null=105", lost + `: the key "A" was sought in p, which has keys such as "a"`},
		"a failed filter":           {"", "TIDEMARK_AGGREGATES=count as v\nTIDEMARK_FILTER=p.price > 0", "5:time null=2", lost},
		"a default":                 {"", "TIDEMARK_AGGREGATES=sum(coalesce(p.price, 1)) as v", "5:time null=107", ""},
		"left out anyway":           {"", "TIDEMARK_AGGREGATES=sum(p.price) where sku == 3 as v", "5:time null=100", ""},
	} {
		got, said := withTable(t, "p.json", table, "since from "+c.clauses, c.env, events)
		warned := strings.Contains(said, lost)
		if got != c.want || !strings.Contains(said, c.says) || warned != strings.Contains(c.says, lost) {
			t.Errorf("%s: got %s, and it said %s", name, got, said)
		}
	}
}

func TestMissesAreAWarningAboveOnePercent(t *testing.T) {
	for found, warns := range map[int]bool{98: true, 99: false} {
		events := strings.Repeat(`{"ts":"2026-03-01","sku":"a"}`+"\n", found) + `{"ts":"2026-03-01","sku":"b"}`
		_, said := withTable(t, "p.csv", "sku,price\na,1", "", "TIDEMARK_AGGREGATES=sum(p.price) as v", events)
		if strings.Contains(said, "found no row") != warns {
			t.Errorf("with one miss beside %d events, it said %s", found, said)
		}
	}
}

func TestANumberIsSoughtAsWrittenFirst(t *testing.T) {
	var events string
	for _, sku := range []string{`3.0`, `3.00`, `3e0`, `"3.00"`} {
		events += `{"ts":"2026-03-01","sku":` + sku + "}\n"
	}
	got, _ := withTable(t, "p.csv", "sku,price\n3,1\n3.0,10", "required", "TIDEMARK_AGGREGATES=sum(p.price) as v", events)
	if got != "4:lookup null=12" {
		t.Errorf("got %s", got)
	}
}

func TestTables(t *testing.T) { runCases(t, "testdata/tables") }
