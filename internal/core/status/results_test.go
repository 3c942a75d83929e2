package status

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
)

func showing(columns ...string) *Results {
	return NewResults(&spec.Spec{ShowResults: true, Output: output.Options{Names: columns}})
}

func add(r *Results, key string, endMs int64, columns string) {
	r.Add(fmt.Appendf(nil, `{"key":%q,"window_start":"","window_end":%q,%s}`, key, output.Time(endMs), columns))
}

func TestOnlyCommittedResultsAreShown(t *testing.T) {
	r := showing("name", "count")
	add(r, "a", 1000, `"name":"x","count":1`)
	add(r, "b", 1000, `"name":"x","count":2`)
	if r.Committed() != nil {
		t.Error("results are shown before their commit")
	}
	r.Commit()
	first := r.Committed()
	add(r, "a", 1000, `"name":"x","count":5`)
	add(r, "b", 1000, `"name":"x","count":2,"retracted":true`)
	r.Commit()
	for shown, want := range map[*Shown][]Point{first: {{`"b"`, 2}, {`"a"`, 1}}, r.Committed(): {{`"a"`, 5}}} {
		if !reflect.DeepEqual(shown.Windows, []PlottedWindow{{1000, want}}) || shown.Column != "count" {
			t.Errorf("%s is plotted as %v, want %v", shown.Column, shown.Windows, want)
		}
	}
}

func TestShownResultsAreBounded(t *testing.T) {
	r := showing("count")
	for window := range int64(100) {
		for key := range 30 {
			add(r, fmt.Sprint(key), window*1000, fmt.Sprint(`"count":`, key))
		}
	}
	add(r, strings.Repeat("k", MaxShownBytes), 99_000, `"count":1000`)
	r.Commit()
	shown := r.Committed()
	last := shown.Windows[len(shown.Windows)-1]
	if len(shown.Latest) != LatestResults || len(shown.Windows) != PlottedWindows || last.EndMs != 99_000 || len(last.Points) != PlottedKeys || last.Points[0] != (Point{`"29"`, 29}) {
		t.Errorf("%d results, %d windows, and the last is %v", len(shown.Latest), len(shown.Windows), last)
	}
}

func TestResultsForConnectAreUnwrapped(t *testing.T) {
	r := showing("count")
	r.Add([]byte(`{"schema":{},"payload":{"shop":"a","till":"1","window_start":0,"window_end":1000,"count":3}}`))
	r.Commit()
	if got, want := r.Committed().Windows, []PlottedWindow{{1000, []Point{{`{"shop":"a","till":"1"}`, 3}}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNothingIsKeptUnlessAskedFor(t *testing.T) {
	r := NewResults(&spec.Spec{})
	add(r, "a", 1000, `"count":1`)
	r.Commit()
	if r.Committed() != nil {
		t.Error("results are shown")
	}
}
