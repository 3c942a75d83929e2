package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
)

// line is one line of replay's output.
type line struct {
	Stream  string
	Line    *int
	Value   json.RawMessage
	Headers map[string]string
}

func parseLines(t *testing.T, text string) (lines []line) {
	t.Helper()
	for d := json.NewDecoder(strings.NewReader(text)); ; {
		var l line
		if err := d.Decode(&l); errors.Is(err, io.EOF) {
			return lines
		} else if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, l)
	}
}

func (l line) members() (members map[string]json.RawMessage) {
	if l.Stream == "results" {
		must(0, json.Unmarshal(l.Value, &members))
	}
	return members
}

// canonical spells numbers by value: exactly, or to ten digits for a quotient.
func canonical(name string, raw json.RawMessage) string {
	if n, ok := new(big.Rat).SetString(string(raw)); ok {
		f, _ := n.Float64()
		quotients := []string{"avg", "stddev", "ratio", "rate", "integral", "time_avg"}
		if slices.ContainsFunc(quotients, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return fmt.Sprintf("%.9e", f)
		}
		return n.RatString()
	}
	if raw == nil {
		return "(absent)"
	}
	var v any
	must(0, json.Unmarshal(raw, &v))
	return string(must(json.Marshal(v)))
}

// bag counts lines by what a case compares: the order within an input line is free.
func bag(lines []line, names []string) map[string]int {
	rows := map[string]int{}
	for _, l := range lines {
		row := bytes.NewBufferString(fmt.Sprintf("%s at line %s %s %s", l.Stream, must(json.Marshal(l.Line)), l.Headers["tidemark.reason"], l.Headers["tidemark.items"]))
		if members := l.members(); members != nil {
			for _, name := range names {
				fmt.Fprintf(row, " %s=%s", name, canonical(name, members[name]))
			}
		}
		rows[row.String()]++
	}
	return rows
}

// runCase runs a case in its folder. testdata/README.md describes the files.
func runCase(t *testing.T, dir string) {
	t.Chdir(dir)
	read := func(name string) string {
		text, _ := os.ReadFile(name)
		return strings.TrimSpace(string(text))
	}
	matches := func(name, said string) bool { return regexp.MustCompile(read(name)).MatchString(said) }
	if read("refused") != "" {
		if _, err := config.Load(strings.Split(read("env"), "\n"), false); err == nil || !matches("refused", err.Error()) {
			t.Errorf("the settings should be refused with %s, and gave %v", read("refused"), err)
		}
		return
	}
	args := []string{"--kcat", "input.jsonl"}
	if _, err := os.Stat(args[1]); err != nil {
		args = []string{"events.jsonl"}
	}
	stdout, stderr := replay(t, read("env"), "", args...)
	if !matches("says", stderr+stdout) {
		t.Errorf("nothing matches %s in\n%s", read("says"), stderr)
	}
	if _, err := os.Stat("expected.jsonl"); err != nil && read("says") != "" || read("or-says") != "" && matches("or-says", stderr) {
		return
	}

	expected := parseLines(t, read("expected.jsonl"))
	named := map[string]json.RawMessage{}
	for _, l := range expected {
		maps.Copy(named, l.members())
	}
	names := slices.Sorted(maps.Keys(named))
	surplus := bag(parseLines(t, stdout), names)
	for row, count := range bag(expected, names) {
		surplus[row] -= count
	}
	shown := 0
	for _, row := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[row] != 0 && shown < 10 {
			t.Errorf("%+d of %s", surplus[row], row)
			shown++
		}
	}
}

func runCases(t *testing.T, dir string) {
	for _, c := range must(os.ReadDir(dir)) {
		t.Run(c.Name(), func(t *testing.T) { runCase(t, filepath.Join(dir, c.Name())) })
	}
}

func TestGivesFlinksResults(t *testing.T) { runCases(t, "testdata/flink") }

func TestFormsOfEventsAndSettings(t *testing.T) { runCases(t, "testdata/forms") }

func TestNoWrongNumberInSilence(t *testing.T) { runCases(t, "testdata/traps") }

func TestQueries(t *testing.T) { runCases(t, "testdata/queries") }

func TestValuesMeanWhatTheySay(t *testing.T) { runCases(t, "testdata/language") }

func TestSeries(t *testing.T) { runCases(t, "testdata/series") }

func TestGivesFlinksResultsOnPublicData(t *testing.T) {
	const dir = "../../../../shared/conformance/real"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("the public data is not part of the repository, and is not in ../shared")
	}
	runCases(t, dir)
}
