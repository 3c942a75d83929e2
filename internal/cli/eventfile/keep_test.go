package eventfile

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/event"
)

func TestOnlyALargePipeNeedsATemporaryDirectory(t *testing.T) {
	const line = `{"topic":"t","partition":3,"offset":0,"ts":1,"payload":"{}"}` + "\n"
	large := line + strings.Repeat(strings.Repeat(" ", 1023)+"\n", maxKeptInMemory>>10) + line
	writable := t.TempDir()
	absent := filepath.Join(writable, "absent")
	for i, c := range []struct {
		text, dir string
		records   int
	}{{line, absent, 1}, {large, writable, 2}, {large, absent, 0}} {
		t.Setenv("TMPDIR", c.dir)
		t.Setenv("TMP", c.dir)
		r, err := Open("", io.MultiReader(strings.NewReader(c.text)), true, &event.Options{})
		if err != nil {
			if c.records > 0 || !strings.Contains(err.Error(), "set TMPDIR") {
				t.Errorf("case %d: %v", i, err)
			}
			continue
		}
		records := 0
		for _, err := r.Next(); err == nil; _, err = r.Next() {
			records++
		}
		r.Close()
		if records != c.records {
			t.Errorf("case %d: %d records, want %d", i, records, c.records)
		}
	}
}
