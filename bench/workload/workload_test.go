package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

func small(window Window) Workload {
	w := Totals(Flat, 600)
	w.Keys = 5
	w.Every = 25 * time.Millisecond
	w.Window = window
	return w
}

// naive finds a key's windows by trying every event against every window that any event opens.
func naive(w Workload, key int) (windows []result) {
	var events []event
	for i := range w.Events {
		if e := w.event(i); e.key == key {
			events = append(events, e)
		}
	}
	sizeMs := w.Window.Size.Milliseconds()
	for _, e := range events {
		if w.Window.Kind == "session" {
			session := result{key: key, startMs: e.timeMs, endMs: e.timeMs + sizeMs}
			for range events {
				for _, other := range events {
					if other.timeMs <= session.endMs && other.timeMs+sizeMs >= session.startMs {
						session.startMs = min(session.startMs, other.timeMs)
						session.endMs = max(session.endMs, other.timeMs+sizeMs)
					}
				}
			}
			windows = append(windows, session)
			continue
		}
		for startMs := e.timeMs - sizeMs + 1; startMs <= e.timeMs; startMs++ {
			if (OriginMs+startMs)%w.Window.Slide.Milliseconds() == 0 {
				windows = append(windows, result{key: key, startMs: startMs, endMs: startMs + sizeMs})
			}
		}
	}
	slices.SortFunc(windows, func(a, b result) int { return cmp.Compare(a.endMs, b.endMs) })
	windows = slices.Compact(windows)
	for i, r := range windows {
		outside := func(e event) bool { return e.timeMs < r.startMs || e.timeMs >= r.endMs }
		windows[i].values, _ = totalAmounts(slices.DeleteFunc(slices.Clone(events), outside))
	}
	return windows
}

func TestExpectedAgreesWithNaiveWindows(t *testing.T) {
	for _, window := range []Window{Tumbling(3 * time.Second), Sliding(300*time.Millisecond, 100*time.Millisecond), Sessions(100 * time.Millisecond)} {
		w := small(window)
		var want []result
		for key := range w.Keys {
			want = append(want, naive(w, key)...)
		}
		if got := w.Expected().results; !slices.Equal(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", window.Kind, got, want)
		}
	}
}

func TestCheckerRefusesBadResults(t *testing.T) {
	w := small(Tumbling(3 * time.Second))
	resultJSON := func(r result) string {
		at := func(ms int64) string { return time.UnixMilli(OriginMs + ms).UTC().Format(time.RFC3339Nano) }
		return fmt.Sprintf(`{"key":%q,"window_start":%q,"window_end":%q,"revision":0,"count":%d,"sum_amount":%s,"min_amount":%s,"max_amount":%s}`,
			w.keyText(r.key), at(r.startMs), at(r.endMs), r.values[0]/100,
			appendCents(nil, r.values[1]), appendCents(nil, r.values[2]), appendCents(nil, r.values[3]))
	}
	expected := w.Expected()
	var right []string
	for _, r := range expected.results {
		right = append(right, resultJSON(r))
	}
	centOff := expected.results[0]
	centOff.values[1]++
	allButLast := right[:len(right)-1]

	for _, c := range []struct {
		name    string
		results []string
		dueMs   int64
		want    string
	}{
		{"all", right, Everything, "<nil>"},
		{"prefix", allButLast, 3000, "<nil>"},
		{"prefix where all are due", allButLast, Everything, "missing"},
		{"hole", right[1:], 0, "missing"},
		{"none", nil, 0, "no result"},
		{"twice", []string{right[0], right[0]}, 0, "repeated"},
		{"a cent off", []string{resultJSON(centOff)}, 0, "wrong"},
		{"other key", []string{resultJSON(result{key: w.Keys})}, 0, "unknown key"},
		{"other window", []string{resultJSON(result{endMs: 1})}, 0, "unknown window"},
		{"cut off", []string{right[0][:30]}, 0, "unreadable"},
	} {
		checker := expected.Checker()
		var err error
		for _, value := range c.results {
			err = cmp.Or(err, checker.Add([]byte(value)))
		}
		if err = cmp.Or(err, checker.Complete(c.dueMs)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.name, err, c.want)
		}
	}
}

func TestJSONHasTheStatedSizeAndVariety(t *testing.T) {
	for _, c := range []struct {
		Workload
		bytes, firstMembers int
	}{
		{Totals(Flat, 1000), 155, 4}, {Totals(Fixed, 1000), 155, 1},
		{Totals(Nested, 1000), 1000, 7}, {Q5(1000), 280, 1}, {Yahoo(1000), 245, 1},
	} {
		size, first := 0, map[string]bool{}
		for r := range c.Records() {
			if !json.Valid(r.Value) {
				t.Fatalf("%s: not JSON: %s", c.Shape, r.Value)
			}
			size += len(r.Value)
			first[strings.Split(string(r.Value), `"`)[1]] = true
		}
		if mean := size / c.Events; mean < c.bytes*95/100 || mean > c.bytes*105/100 || len(first) != c.firstMembers {
			t.Errorf("%s: %d bytes that start with %v, want about %d with one of %d members",
				c.Shape, mean, slices.Collect(maps.Keys(first)), c.bytes, c.firstMembers)
		}
	}
}

func TestOneRecordInFiftyIsARetry(t *testing.T) {
	distinct := map[string]bool{}
	for r := range Dedup(5000).Records() {
		distinct[string(r.Value)] = true
	}
	if len(distinct) != 4900 {
		t.Errorf("%d distinct records, want 4900", len(distinct))
	}
}
