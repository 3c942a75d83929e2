package replay

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnswersAndWarningsOfTheLanguage(t *testing.T) {
	var ids []string
	for i := range 4200 {
		ids = append(ids, fmt.Sprint(i))
	}
	for name, c := range map[string]struct{ settings, events, writes, warns string }{
		"a copy of a record with more lines": {
			"UNNEST=lines as l\nDEDUP_BY=order\nAGGREGATES=sum(l)",
			`"order":1,"lines":[1,2]` + "\n" + `"order":1,"lines":[2,1,4]` + "\n" + `"order":2,"lines":[8,8]`, `"sum_l":19}`, "",
		},
		"elements that are copies": {
			"UNNEST=lines as l\nDEDUP_BY=order", `"order":1,"lines":[1,2]`, `"count":1}`, "",
		},
		"the lines of a raw payload": {
			"FORMAT=raw\nUNNEST=split(kafka:value, \",\") as part\nTIME_FIELD=time(regexp_extract(kafka:value, \"\\d+\"))", `"a":1,"b":2`, `"count":3}`, "",
		},
		"a sum past the range of a float": {
			"AGGREGATES=count\nHAVING=sum(v) > 1e308\nTOP=1 by sum(v)", `"v":1.5e308` + "\n" + `"v":1.5e308`, `"count":2}`, "",
		},
		"an estimate that SQL would count": {
			"UNNEST=ids as id\nAGGREGATES=count(distinct id)", `"ids":[` + strings.Join(ids, ",") + `]`, `"distinct_id":4`, "exact_distinct(id)",
		},
		"a formula with a slip": {
			"AGGREGATES=sum(price * (qty 2))", `"price":1,"qty":2`, `:null}`, "expected a closing parenthesis",
		},
		"ties in the first column": {
			"KEY_FIELDS=k\nAGGREGATES=count, min(v) as best\nTOP=1 by count desc, best asc with ties",
			`"k":"a","v":3` + "\n" + `"k":"b","v":2`, `"rank":1,"count":1,"best":2}`, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := "TIDEMARK_" + strings.ReplaceAll("TIME_FIELD=ts\nKEY_FIELDS=none\n"+c.settings, "\n", "\nTIDEMARK_")
			var events string
			for members := range strings.Lines(c.events) {
				events += `{"ts":1773480413000,` + strings.TrimSpace(members) + "}\n"
			}
			stdout, stderr := replay(t, env, events)
			if strings.Count(stdout, "\n") != 1 || !strings.Contains(stdout, c.writes) || !strings.Contains(stderr, c.warns) {
				t.Errorf("want one result with %s, and a warning with %q; got\n%s%s", c.writes, c.warns, stdout, stderr)
			}
		})
	}
}
