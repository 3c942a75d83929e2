package config

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md")

const pagePath = "../../../docs/settings.md"

const pageStart = `<!-- Generated from internal/cli/config/settings.go by: go test ./internal/cli/config -update -->

# Settings

This page lists every setting, as ´tidemark help´ does. Settings are environment variables with the prefix ´TIDEMARK_´, so ´WINDOW_SIZE´ is set like this:

´´´sh
export TIDEMARK_WINDOW_SIZE=5m
´´´

Only ´BROKERS´ and ´INPUT_TOPIC´ are required. The [glossary](glossary.md) defines the words that are used here.

Spaces and quotes around a value are removed. So is a trailing ´ # comment´, except where it could be part of a credential, pattern or condition.
An empty value is the same as none. Choices take any letter case, and timeouts and limits take ´off´.

| Kind | Examples |
| --- | --- |
| Switch | ´true´, ´yes´, ´on´, ´1´ |
| Duration | ´500ms´, ´1m30s´, ´1.5h´, ´5 seconds´, ´PT5S´; up to 100 years. Outside windows' lengths, ´1d´ is 24 hours. |
| Size | ´512MiB´, ´2GB´ |
| List | ´a, b´ or ´["a", "b"]´ |

A wrong or unknown setting makes tidemark exit with code 2. The variables that Kubernetes adds for a Service are ignored, and a setting that has no
effect gives a warning. Before you change a job that has state, see [what each change does](state.md#changing-settings).
`

func page() string {
	var b strings.Builder
	b.WriteString(strings.ReplaceAll(pageStart, "´", "`"))
	isListed := func(name string) bool {
		return slices.ContainsFunc(variables, func(v variable) bool { return v.name == name })
	}
	for _, v := range variables {
		if secret, inFile := strings.CutSuffix(v.name, "_FILE"); inFile && isListed(secret) {
			continue
		}
		if isListed(v.name + "_FILE") {
			v.name += "`, `" + v.name + "_FILE"
		}
		if v.group != "" {
			fmt.Fprintf(&b, "\n## %s\n\n| Variable | Default | Meaning |\n| --- | --- | --- |\n", v.group)
		}
		fallback := v.fallback
		if fallback != "" && fallback != "required" && !strings.Contains(fallback, "the ") {
			fallback = "`" + fallback + "`"
		}
		fmt.Fprintf(&b, "| `%s` | %s | %s |\n", v.name, fallback, v.meaning("`"))
	}
	return b.String()
}

func TestSettingsPageIsCurrent(t *testing.T) {
	if *update {
		if err := os.WriteFile(pagePath, []byte(page()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(pagePath); err != nil || string(stored) != page() {
		t.Errorf("docs/settings.md is stale (%v): run go test ./internal/cli/config -update", err)
	}
}

func TestHelpListsEverySettingWithItsDefault(t *testing.T) {
	var help strings.Builder
	Help(&help)
	for _, v := range variables {
		if v.help == "" || !strings.Contains(help.String(), Prefix+v.name+"  (") {
			t.Errorf("%s is not explained", v.name)
		}
	}
	if !strings.Contains(help.String(), "TIDEMARK_WINDOW_SIZE  (default: 1m)") {
		t.Errorf("no default in:\n%s", &help)
	}
}

// Some defaults are applied by code and only described in the table.
func TestDescribedDefaultsAreTheRealOnes(t *testing.T) {
	for _, v := range variables {
		if slices.Contains([]string{"TIME_FIELD", "IDLE_TIMEOUT", "MAX_FUTURE"}, v.name) {
			equal(t, v.name, mustLoad(t, "").Job()[Prefix+v.name], v.fallback)
		}
	}
}
