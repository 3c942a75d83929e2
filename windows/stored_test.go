package windows

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// A sample is state as format 1 stored it, amid a firing and after early and late
// results, with the results that the same release went on to give. It is never to be regenerated.
type sample struct {
	Kind     Kind
	Progress Progress
	Entries  [][]byte
	Results  []string
}

func samples(tb testing.TB) (all []sample) {
	data, err := os.ReadFile("testdata/entries-v1.jsonl")
	if err != nil {
		tb.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var s sample
		if err := json.Unmarshal(line, &s); err != nil {
			tb.Fatal(err)
		}
		all = append(all, s)
	}
	return all
}

func TestFormat1GoesOnAsItWould(t *testing.T) {
	for _, s := range samples(t) {
		for _, keepAll := range []bool{false, true} {
			r := newRig(t, Config{Kind: s.Kind, Size: Length{N: 12}, Slide: Length{N: 3}, GapMs: 3, LatenessMs: 15})
			for _, entry := range s.Entries {
				r.log.Put(entry)
			}
			r.keepAll = keepAll
			r.restore(s.Progress)
			r.Advance(30, r.emit)
			for _, key := range []string{"a", "b", "c", "d"} {
				r.restart()
				r.add(key, 22, 1, 0)
			}
			r.Advance(100, r.emit)

			var got []string
			for _, res := range r.results {
				got = append(got, fmt.Sprintf("%s %d %s %d %s%s", res.key, res.EndMs, res.firing, res.revision, strings.Fields(res.columns)[0], res.replaces))
			}
			slices.Sort(got)
			if !slices.Equal(got, s.Results) {
				t.Errorf("%s:\n got %q\nwant %q", s.Kind, got, s.Results)
			}
		}
	}
}
