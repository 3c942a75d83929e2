package monitor

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"

	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/internal/shell/reader"
)

// These tests keep the docs, the alerts and the dashboard true to the code.

const (
	alertsFile    = "deploy/helm/tidemark/files/alerts.yaml"
	dashboardFile = "deploy/grafana/tidemark.json"
)

func families(t *testing.T, m *Monitor) map[string]*dto.MetricFamily {
	t.Helper()
	gathered, err := m.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]*dto.MetricFamily{}
	for _, f := range gathered {
		byName[f.GetName()] = f
	}
	return byName
}

func labelsOf(f *dto.MetricFamily) (names []string) {
	for _, label := range f.GetMetric()[0].GetLabel() {
		names = append(names, label.GetName())
	}
	return names
}

func projectFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// captures returns the first group of each match, and fails if there is none.
func captures(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s in %.200q", pattern, text)
	}
	return found
}

func TestDocsListEveryMetric(t *testing.T) {
	var want []string
	m := monitorOf(everything())
	m.registry.MustRegister(reader.New(reader.Options{Job: m.options.Job}).Collectors()...)
	for name, f := range families(t, m) {
		if strings.HasPrefix(name, "tidemark_") {
			want = append(want, strings.TrimSuffix(name+"{"+strings.Join(labelsOf(f), ",")+"}", "{}"))
		}
	}
	got := captures(t, "`(tidemark_[\\w{,}]+)`", projectFile(t, "docs/monitoring.md"))
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("docs/monitoring.md has\n%s\n\nbut the metrics are\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEveryCauseIsKnownEverywhere(t *testing.T) {
	for i, cause := range captures(t, `Cause = "(\w+)"`, projectFile(t, "internal/core/status/words.go")) {
		if i < len(holdCauses) && holdCauses[i] != status.Cause(cause) {
			t.Errorf("%s has no series in tidemark_watermark_hold", cause)
		}
		_, section, _ := strings.Cut(projectFile(t, "docs/runbook.md"), "\n### "+cause+"\n")
		section, _, _ = strings.Cut(section, "\n### ")
		for _, part := range []string{"What you see", "Why", "What to do", "Is anything lost?"} {
			if !strings.Contains(section, part) {
				t.Errorf("the runbook's section on %s lacks %q", cause, part)
			}
		}
	}
}

func TestEveryAlertHasARunbookEntryAndATest(t *testing.T) {
	rules := projectFile(t, alertsFile)
	alerts := captures(t, `- alert: (\w+)`, rules)
	if entries := captures(t, `</a>(Tidemark\w+) `, projectFile(t, "docs/runbook.md")); !slices.Equal(alerts, entries) {
		t.Errorf("the alerts are %v, the runbook has %v", alerts, entries)
	}
	tested := captures(t, `alertname: (\w+)`, projectFile(t, "deploy/alerts_test.yaml"))
	for _, alert := range alerts {
		if !strings.Contains(rules, "docs/runbook.md#"+strings.ToLower(alert)+"\n") || !slices.Contains(tested, alert) {
			t.Errorf("%s lacks its runbook link or its test", alert)
		}
	}
}

func TestQueriesUseMetricsThatExist(t *testing.T) {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct{ List []struct{ Definition string } }
	}
	if err := json.Unmarshal([]byte(projectFile(t, dashboardFile)), &dashboard); err != nil {
		t.Fatal(err)
	}
	queries := captures(t, `(?s)expr:(.*?)\n\s+for:`, projectFile(t, alertsFile))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Definition != "" {
			queries = append(queries, variable.Definition)
		}
	}

	labels := map[string][]string{}
	for name, f := range families(t, monitorOf(everything())) {
		own := append(labelsOf(f), "job", "instance", "namespace") // Prometheus adds these
		if f.GetType() != dto.MetricType_HISTOGRAM {
			labels[name] = own
			continue
		}
		maps.Copy(labels, map[string][]string{name + "_bucket": append(own, "le"), name + "_sum": own, name + "_count": own})
	}
	matcher := regexp.MustCompile(`(\w+) *(?:=~|!~|!=|=) *"`)
	for _, query := range queries {
		for _, selector := range captures(t, `\b((?:tidemark|process|go)_\w+(?:\{[^}]*\})?)`, query) {
			name, matchers, _ := strings.Cut(selector, "{")
			if labels[name] == nil {
				t.Errorf("no metric %s, in %s", name, query)
			}
			for _, m := range matcher.FindAllStringSubmatch(matchers, -1) {
				if !slices.Contains(labels[name], m[1]) {
					t.Errorf("%s has no label %s, in %s", name, m[1], query)
				}
			}
		}
	}
}
