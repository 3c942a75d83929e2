package status

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
)

func showing(columns ...string) *Results {
	return NewResults(&spec.Spec{ShowResults: true, Output: output.Options{Names: columns}})
}

// columns are a result's values, as JSON.
type columns []string

func (c columns) AppendJSON(dst []byte, column int) []byte { return append(dst, c[column]...) }

func result(key string, endMs int64, values ...string) *output.Result {
	return &output.Result{Key: []byte(key), Span: windows.Span{StartMs: endMs - 1000, EndMs: endMs}, Columns: columns(values)}
}

func plotted(shown *Shown) (words string) {
	for _, w := range shown.Windows {
		for _, p := range w.Points {
			words += fmt.Sprintf("%s@%d=%g ", p.Key, p.EndMs, p.Value)
		}
	}
	return shown.Column + ": " + words
}

func TestOnlyCommittedResultsAreShown(t *testing.T) {
	r := showing("name", "count")
	r.Add(result("a", 1000, `"7"`, "1"))
	r.Add(result("b", 1000, `"7"`, "2"))
	if r.Committed() != nil {
		t.Error("results are shown before their commit")
	}
	r.Commit()
	first := r.Committed()
	r.Add(result("a", 1000, `"7"`, "5"))
	retraction := result("b", 1000, `"7"`, "2")
	retraction.Retracted = true
	r.Add(retraction)
	r.Commit()
	for shown, want := range map[*Shown]string{first: "count: b@1000=2 a@1000=1 ", r.Committed(): "count: a@1000=5 "} {
		if got := plotted(shown); got != want || len(shown.Listed) != 2 {
			t.Errorf("the plot is %q, want %q; %d are listed", got, want, len(shown.Listed))
		}
	}
}

func TestShownResultsAreBounded(t *testing.T) {
	r := showing("count", "text")
	for window := range int64(100) {
		for key := range 40 {
			r.Add(result(fmt.Sprint(key), window*1000, fmt.Sprint(key), "null"))
		}
	}
	r.Add(result(strings.Repeat("k", MaxShownKeyBytes+1), 99_000, "1000", "null"))
	r.Add(result("long", 99_000, "999", strconv.Quote(strings.Repeat("x", MaxListedBytes))))
	r.Commit()
	shown := r.Committed()
	last := shown.Windows[len(shown.Windows)-1]
	if len(shown.Windows) != PlottedWindows || last.EndMs != 99_000 || len(last.Points) != PlottedKeys || last.Points[0].Key != "long" {
		t.Errorf("there are %d windows, and the last is %v", len(shown.Windows), last)
	}
	if len(shown.Listed) != ListedResults || shown.Listed[0].Key != "39" {
		t.Errorf("%d results are listed, the first of the key %s", len(shown.Listed), shown.Listed[0].Key)
	}
}

func TestNothingIsKeptUnlessAskedFor(t *testing.T) {
	r := NewResults(&spec.Spec{})
	r.Add(result("a", 1000, "1"))
	r.Commit()
	if r.Committed() != nil {
		t.Error("results are shown")
	}
}
