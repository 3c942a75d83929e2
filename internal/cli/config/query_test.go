package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
)

func TestQueriesThatCannotWorkAreRefusedWithTheWayOut(t *testing.T) {
	for settings, want := range map[string]string{
		"TOP=3 by count|WINDOW=session|WINDOW_GAP=1m":         "TOP: …rank the sessions in a chained job",
		"TOP=3 by count|ALLOWED_LATENESS=1m":                  "TOP: …ALLOWED_LATENESS; raise",
		"TOP=3 by count|EARLY_INTERVAL=1s":                    "TOP: …EARLY_INTERVAL; unset",
		"TOP=3 by count|SHARDS=2":                             "TOP: …chained job",
		"TOP=3":                                               "TOP: …such as 3 by count",
		"TOP=0 by count":                                      "TOP: keeps from 1",
		"TOP=3 by revenue":                                    "TOP: …as in max(revenue)",
		"TOP=3 by count per region":                           "TOP: …add it to TIDEMARK_KEY_FIELDS",
		"TOP=3 by count|AGGREGATES=count as rank":             `AGGREGATES: …two fields named "rank"`,
		"HAVING=ms > 5":                                       "HAVING: …as in max(ms)",
		"HAVING=count":                                        "HAVING: …count > 0",
		"HAVING=count where ms > 5":                           "HAVING: …in parentheses",
		"HAVING=upper(key)":                                   "HAVING: …not a condition",
		"HAVING=count > 1|AGGREGATES=count as retracted":      `AGGREGATES: …two fields named "retracted"`,
		"HAVING=v > 1|KEY_FIELDS=v|AGGREGATES=max(v) as v":    "HAVING: …key.v",
		"AGGREGATES=sum(v) / count":                           `AGGREGATES: …add "as NAME"`,
		"AGGREGATES=n / 2 as half, count as n":                "AGGREGATES: …only name those before it",
		"AGGREGATES=count as a, count as b, a/b as c":         "AGGREGATES: …write a / b",
		"EMPTY_WINDOWS=5m|WINDOW=session|WINDOW_GAP=1m":       "EMPTY_WINDOWS: is for tumbling and sliding",
		"EMPTY_WINDOWS=5m|WINDOW=cumulative|WINDOW_SLIDE=1s":  "EMPTY_WINDOWS: is for tumbling and sliding",
		"WINDOW_SIZE=1m,90s":                                  "WINDOW_SIZE: …do not fit whole",
		"WINDOW_SIZE=1w,1mo":                                  "WINDOW_SIZE: …do not fit whole",
		"WINDOW_SIZE=1h,1m":                                   "WINDOW_SIZE: …from the smallest",
		"WINDOW_SIZE=1m,60s":                                  "WINDOW_SIZE: …each size once",
		"WINDOW_SIZE=1h,1d|TIME_ZONE=Asia/Kolkata":            "WINDOW_SIZE: …WINDOW_ALIGN=local",
		"WINDOW_SIZE=1m,1h|WINDOW=sliding|WINDOW_SLIDE=1s":    "WINDOW_SIZE: …a job for each size",
		"WINDOW_SIZE=1m,1h|PUBLISH_WATERMARKS=true":           "WINDOW_SIZE: …PUBLISH_WATERMARKS…in the next job",
		"WINDOW_ALIGN=local|WINDOW_SIZE=7h":                   "WINDOW_ALIGN: …divides a day",
		"WINDOW_ALIGN=local|WINDOW=sliding|WINDOW_SLIDE=1s":   "WINDOW_ALIGN: …WINDOW_OFFSET",
		"DEDUP_FOR=1d":                                        "DEDUP_FOR: …without TIDEMARK_DEDUP_BY",
		"HAVING=" + strings.Join(manyAggregates(256), " && "): "AGGREGATES: …257 aggregates",
	} {
		_, err := Load(environ(settings), true)
		rest := fmt.Sprint(err)
		ok := strings.Count(fmt.Sprint(err), "\n") == 0
		for part := range strings.SplitSeq(Prefix+want, "…") {
			_, after, found := strings.Cut(rest, part)
			rest, ok = after, ok && found
		}
		if !ok {
			t.Errorf("%.80s:\n got %v\nwant only %s", settings, err, want)
		}
	}
}

func manyAggregates(n int) (conditions []string) {
	for i := range n {
		conditions = append(conditions, fmt.Sprintf("sum(v%d) > 0", i))
	}
	return conditions
}

func TestQueriesThatMaySurpriseAreWarnedOf(t *testing.T) {
	for settings, want := range map[string]string{
		"WINDOW_SIZE=1h|TIME_ZONE=Asia/Kolkata":                         "WINDOW_ALIGN=local",
		"WINDOW_SIZE=8h|TIME_ZONE=Europe/Berlin":                        "WINDOW_ALIGN=local",
		"WINDOW_SIZE=1h|TIME_ZONE=Europe/Berlin":                        "",
		"WINDOW_SIZE=1h|TIME_ZONE=Asia/Kolkata|WINDOW_ALIGN=epoch":      "",
		"WINDOW_SIZE=1h,1d|TIME_ZONE=Asia/Kolkata|WINDOW_ALIGN=local":   "",
		"WINDOW_SIZE=1m, 1h, 1d, 1mo":                                   "",
		"WINDOW_SIZE=1h, 30m":                                           "read as one size",
		"HAVING=count == 0":                                             "unless TIDEMARK_EMPTY_WINDOWS",
		"HAVING=count == 0|EMPTY_WINDOWS=1m":                            "",
		"HAVING=off|TOP=none|LOOKUP=off|UNNEST=off|DEDUP_BY=off":        "",
		"EMPTY_WINDOWS=30s":                                             "empty windows are not written",
		"EMPTY_WINDOWS=1d|WINDOW_SIZE=1d|TIME_ZONE=Europe/Berlin":       "add 1h",
		"EMPTY_WINDOWS=5m|WINDOW_SIZE=1m,1h":                            "the 1h from the end of one window",
		"AGGREGATES=count as rank, count as window, count as retracted": "",
	} {
		if got := strings.Join(mustLoad(t, settings).Warnings, "\n"); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}

func TestOnlyWhatWasChangedIsNamed(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"WINDOW_SIZE=1d", "WINDOW_SIZE=1d|TIME_ZONE=Europe/Berlin", "TIME_ZONE UTC Europe/Berlin"},
		{"WINDOW_SIZE=1h,1d|TIME_ZONE=Europe/Berlin", "WINDOW_SIZE=1h,1d", "TIME_ZONE Europe/Berlin UTC"},
		{"WINDOW_SIZE=1d|TIME_ZONE=Europe/Berlin", "WINDOW_SIZE=24h|TIME_ZONE=Europe/Berlin", "WINDOW_SIZE 1d 24h"},
		{"WINDOW_SIZE=1h|TIME_ZONE=Europe/Berlin", "WINDOW_SIZE=1d|TIME_ZONE=Europe/Berlin", "WINDOW_SIZE 1h 1d"},
		{"WINDOW_SIZE=1m", "WINDOW_SIZE=1m,1h", "WINDOW_SIZE 1m 1m,1h"},
		{"WINDOW_SIZE=1h|TIME_ZONE=Asia/Kolkata", "WINDOW_SIZE=1h|TIME_ZONE=Asia/Kolkata|WINDOW_ALIGN=local", "WINDOW_ALIGN epoch local"},
		{"WINDOW_ALIGN=local|TIME_ZONE=Asia/Kolkata", "WINDOW_ALIGN=local|TIME_ZONE=Asia/Tokyo", "TIME_ZONE Asia/Kolkata Asia/Tokyo"},
		{"", "WINDOW=session|WINDOW_GAP=1m", "WINDOW tumbling session"},
		{"WINDOW_SIZE=1h,1d", "WINDOW_SIZE=60m, 24 hours|WINDOW_ALIGN=epoch", ""},
		{"", "HAVING=count > 1|TOP=1 by max(v)|EMPTY_WINDOWS=1m|DEDUP_BY=id|DEDUP_FOR=1d|AGGREGATES=count / 2 as half", ""},
	} {
		var got []string
		for _, change := range mustLoad(t, c.after).Changes(mustLoad(t, c.before).Meaning()) {
			got = append(got, strings.TrimPrefix(change.Name, Prefix), change.Was, change.Now)
		}
		equal(t, c.before+" to "+c.after, strings.Join(got, " "), c.want)
	}
}

func TestChangesThatShowInResultsAreNoted(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"", "DEDUP_BY=id", "starts with no id"},
		{"DEDUP_BY=id", "DEDUP_BY=source, id", "starts with no id"},
		{"FILTER=v > 1", "FILTER=v > 2", "mix the two"},
		{"FILTER=v > 1", "", "mix the two"},
		{"DEDUP_BY=id|FILTER=v > 1", "DEDUP_BY=id|DEDUP_FOR=1d|FILTER=v>1|HAVING=count > 1", ""},
		{"DEDUP_BY=id", "TOP=off", ""},
	} {
		got := strings.Join(spec.Notes(mustLoad(t, c.before).Job(), mustLoad(t, c.after).Job()), "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s to %s: got %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

func TestQueryIsSpeltSoThatItReadsBack(t *testing.T) {
	job := mustLoad(t, "KEY_FIELDS=region, shop|WINDOW_SIZE=1m,1h|AGGREGATES=COUNT(*) as n, sum(v)/n as mean|HAVING=n>1 and p99(v)<5|"+
		"TOP=top 3 BY mean ascending per region with ties|EMPTY_WINDOWS=2 hours|DEDUP_BY=source, id|OUTPUT_TIMESTAMP=latest").Job()
	var again []string
	for name, want := range map[string]string{
		"KEY_FIELDS": "region,shop", "WINDOW_SIZE": "1m,1h", "AGGREGATES": "count as n, sum(v) / n as mean", "HAVING": "n > 1 && p99(v) < 5",
		"TOP": "3 by mean asc with ties per region", "EMPTY_WINDOWS": "2h", "DEDUP_BY": "source,id", "DEDUP_FOR": "1h", "OUTPUT_TIMESTAMP": "latest",
	} {
		equal(t, name, job[Prefix+name], want)
		again = append(again, name+"="+want)
	}
	equal(t, "the job", mustLoad(t, strings.Join(again, "|")).Job(), job)
}
