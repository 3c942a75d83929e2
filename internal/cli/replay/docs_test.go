package replay

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestDocumentedTimeSpellings(t *testing.T) {
	_, table, _ := strings.Cut(string(must(os.ReadFile("../../../docs/events.md"))), "| From | Example |")
	table, _, _ = strings.Cut(table, "\n\n")
	examples := regexp.MustCompile("`([\"\\[{0-9][^`]*)`").FindAllStringSubmatch(table, -1)
	var events strings.Builder
	for _, example := range examples {
		fmt.Fprintf(&events, "{\"ts\":%s}\n", example[1])
	}
	stdout, _ := replay(t, "TIDEMARK_TIME_FIELD=ts\nTIDEMARK_WINDOW_SIZE=1s", events.String())
	want := fmt.Sprintf(`"window_end":"2026-03-14T09:26:54.000Z","firing":"on_time","revision":0,"count":%d}`, len(examples))
	if !strings.Contains(stdout, want) {
		t.Errorf("all %d spellings should be the same second:\n%s", len(examples), stdout)
	}
}

func TestTheExampleOfTheLookupPage(t *testing.T) {
	page := string(must(os.ReadFile("../../../docs/lookup.md")))
	texts := regexp.MustCompile(`(?s)<<'END'[^\n]*\n(.*?)END\n`).FindAllStringSubmatch(page, -1)
	settings := regexp.MustCompile(`TIDEMARK_\w+=(?:'[^']*'|\S+)`).FindAllString(page[:strings.Index(page, "tidemark replay")], -1)
	t.Chdir(t.TempDir())
	must(0, os.WriteFile("prices.csv", []byte(texts[0][1]), 0o600))
	stdout, _ := replay(t, strings.Join(settings, "\n"), texts[1][1])
	lines := parseLines(t, stdout)
	shown := fmt.Sprintf("[\"invalid\",%q]\n[\"results\",%s]\n", lines[0].Headers["tidemark.error"], lines[1].members()["bill"])
	if len(lines) != 2 || !strings.Contains(page, shown) {
		t.Errorf("the page does not show:\n%s", shown)
	}
}
