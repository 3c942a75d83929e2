package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

var small = load{events: 600, keys: 5, partitions: 3, perSecond: 40, codec: "lz4"}

// naive finds a key's windows by trying every event against every window that any event opens.
func naive(l load, w windowing, key int) (windows []result) {
	events := slices.DeleteFunc(slices.Collect(l.all()), func(e event) bool { return e.key != key })
	sizeMs := w.size.Milliseconds()
	for _, e := range events {
		if w.kind == "session" {
			session := result{startMs: e.timeMs, endMs: e.timeMs + sizeMs}
			for range events {
				for _, other := range events {
					if other.timeMs <= session.endMs && other.timeMs+sizeMs >= session.startMs {
						session.startMs, session.endMs = min(session.startMs, other.timeMs), max(session.endMs, other.timeMs+sizeMs)
					}
				}
			}
			windows = append(windows, session)
			continue
		}
		for startMs := e.timeMs - sizeMs + 1; startMs <= e.timeMs; startMs++ {
			if (originMs+startMs)%w.slide.Milliseconds() == 0 {
				windows = append(windows, result{startMs: startMs, endMs: startMs + sizeMs})
			}
		}
	}
	slices.SortFunc(windows, func(a, b result) int { return cmp.Compare(a.endMs, b.endMs) })
	windows = slices.Compact(windows)
	for i := range windows {
		for _, e := range events {
			if windows[i].startMs <= e.timeMs && e.timeMs < windows[i].endMs {
				windows[i].merge(result{count: 1, sum: e.cents, min: e.cents, max: e.cents})
			}
		}
	}
	return windows
}

func TestReferenceAgreesWithNaiveWindows(t *testing.T) {
	for _, w := range []windowing{
		tumbling(3 * time.Second),
		{"sliding", 300 * time.Millisecond, 100 * time.Millisecond},
		{kind: "session", size: 100 * time.Millisecond},
	} {
		ref := newReference(small, w)
		for key := range small.keys {
			if got, want := ref.results[ref.first[key]:ref.first[key+1]], naive(small, w, key); !slices.Equal(got, want) {
				t.Errorf("%s, key %d:\n got %v\nwant %v", w.kind, key, got, want)
			}
		}
	}
}

func resultJSON(key int, r result) string {
	at := func(ms int64) string { return time.UnixMilli(originMs + ms).UTC().Format(time.RFC3339Nano) }
	return fmt.Sprintf(`{"key":%q,"window_start":%q,"window_end":%q,"revision":0,"count":%d,"sum_amount":%v,"min_amount":%v,"max_amount":%v}`,
		appendKey(nil, key), at(r.startMs), at(r.endMs), r.count, float64(r.sum)/100, float64(r.min)/100, float64(r.max)/100)
}

func TestCheckerRefusesBadResults(t *testing.T) {
	ref := newReference(small, tumbling(3*time.Second))
	var right []string
	for key := range small.keys {
		for _, r := range ref.results[ref.first[key]:ref.first[key+1]] {
			right = append(right, resultJSON(key, r))
		}
	}
	centOff := ref.results[0]
	centOff.sum++
	allButLast := right[:len(right)-1]

	for _, c := range []struct {
		name    string
		results []string
		dueMs   int64
		want    string
	}{
		{"all", right, everything, "<nil>"},
		{"prefix", allButLast, 3000, "<nil>"},
		{"prefix where all are due", allButLast, everything, "missing"},
		{"hole", right[1:], 0, "missing"},
		{"none", nil, 0, "no result"},
		{"twice", []string{right[0], right[0]}, 0, "repeated"},
		{"a cent off", []string{resultJSON(0, centOff)}, 0, "wrong"},
		{"other key", []string{resultJSON(small.keys, centOff)}, 0, "unknown key"},
		{"other window", []string{resultJSON(0, result{endMs: 1})}, 0, "unknown window"},
		{"cut off", []string{right[0][:30]}, 0, "unreadable"},
	} {
		checker := ref.checker()
		var err error
		for _, value := range c.results {
			err = cmp.Or(err, checker.add([]byte(value)))
		}
		if err = cmp.Or(err, checker.complete(c.dueMs)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.name, err, c.want)
		}
	}
}

func TestLoadedTopicHoldsTheEvents(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	kafka, err := connect(cluster.ListenAddrs()[0])
	if err != nil {
		t.Fatal(err)
	}
	defer kafka.client.Close()

	for range 2 { // the second call must add nothing
		if err := kafka.ensureLoaded(t.Context(), small); err != nil {
			t.Fatal(err)
		}
	}
	var got, want []string
	if err := kafka.readAll(t.Context(), small.topic(), func(value []byte) error {
		var e struct {
			TS     int64
			User   string
			Amount float64
		}
		err := json.Unmarshal(value, &e)
		got = append(got, fmt.Sprintf("%d %s %.2f", e.TS, e.User, e.Amount))
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for e := range small.all() {
		want = append(want, fmt.Sprintf("%d user-%06d %.2f", originMs+e.timeMs, e.key, float64(e.cents)/100))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("the topic holds %d events, which are not the load's %d", len(got), len(want))
	}
}
