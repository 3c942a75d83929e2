package commands

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/cli/usage"
)

func run(t *testing.T, environ []string, name string, args ...string) (stdout string, err error) {
	var out strings.Builder
	p := Process{Version: "1.2.3", Environ: environ, Stdin: strings.NewReader(""), Stdout: &out, Stderr: io.Discard}
	err = Run(t.Context(), p, name, args)
	return out.String(), err
}

func TestEachCommandDescribesItselfWithoutSettings(t *testing.T) {
	for _, c := range table {
		for _, line := range [][]string{{"help", c.name()}, {c.name(), "--help"}, {c.name(), "--yes", "-h"}} {
			text, err := run(t, nil, line[0], line[1:]...)
			if err != nil || !strings.HasPrefix(text, "Usage: tidemark "+c.synopsis+"\n") || !strings.Contains(text, c.description) {
				t.Errorf("%v gives %q, %v", line, text, err)
			}
			if strings.Contains(text, "(default: ") {
				t.Errorf("%v lists the settings", line)
			}
		}
	}
}

func TestTheGeneralHelpListsCommandsAndSettings(t *testing.T) {
	for _, name := range []string{"help", "--help", "-h"} {
		text, err := run(t, nil, name)
		if err != nil || !strings.Contains(text, "TIDEMARK_WINDOW_SIZE  (default: 1m)") {
			t.Fatalf("%s gives %q, %v", name, text, err)
		}
		for _, c := range table {
			if !strings.Contains(text, "\n  "+c.name()+" ") || !strings.Contains(text, c.summary) {
				t.Errorf("%s leaves out %s", name, c.name())
			}
		}
	}
}

func TestAnUnknownCommandIsWrongUsage(t *testing.T) {
	for _, line := range [][]string{{"chek"}, {"help", "chek"}, {"chek", "--help"}} {
		_, err := run(t, nil, line[0], line[1:]...)
		if _, wrong := errors.AsType[usage.Error](err); !wrong || !strings.Contains(err.Error(), `no command "chek"`) {
			t.Errorf("%v gives %v", line, err)
		}
	}
}

// A command that refuses an option ends with its own synopsis, which must be the table's.
func TestTheTableHasEachCommandsOwnOptions(t *testing.T) {
	environ := []string{"TIDEMARK_BROKERS=127.0.0.1:1", "TIDEMARK_INPUT_TOPIC=events", "TIDEMARK_TIME_FIELD=ts"}
	for _, c := range table {
		described := c.name()
		for _, o := range c.options {
			described += " " + o.name
		}
		if bare := strings.NewReplacer("[", "", "]", "").Replace(c.synopsis); described != bare {
			t.Errorf("the synopsis is %q, but the help describes %q", bare, described)
		}
		if len(c.options) == 0 {
			continue
		}
		_, err := run(t, environ, c.name(), "--no-such-option")
		if err == nil || !strings.HasSuffix(err.Error(), "tidemark "+c.synopsis) {
			t.Errorf("the table has %q, but the command says: %v", c.synopsis, err)
		}
	}
}
