package deploy_test

import (
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/deploy"
	"github.com/tidemark-stream/tidemark/internal/sim"
)

func TestRollbackLimits(t *testing.T) {
	for settings, want := range map[string]string{
		"AGGREGATES=count, p99(v), sum(coalesce(abs(v), 0) * 2) as s": "",
		"KEY_FIELDS=lower(a) as k":                                    "",
		"FILTER=v between 1 and 2":                                    "",
		"AGGREGATES=increase(v);SERIES_FOR=1h":                        "the job has series",
		`KEY_FIELDS=format_time(ts, "%H") as hour`:                    "TIDEMARK_KEY_FIELDS uses",
		"AGGREGATES=count, collect_set(v)":                            "the state of collect_set(v)",
		"AGGREGATES=sum(nullif(v, 1)) as s":                           "the state of sum(nullif(v, 1))",
		"AGGREGATES=count where v between 1 and 2 as n":               "the state of count where",
	} {
		got := strings.Join(deploy.RollbackLimits(sim.Load(t, strings.Split(settings, ";")...)), "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}
