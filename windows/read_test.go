package windows

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/watermark"
)

func (r *rig) read(key string, atMs int64) (string, Finding) {
	result, finding := r.Read([]byte(key), atMs, math.MaxInt64)
	if finding != Found && finding != NoEvents {
		return "", finding
	}
	var columns []byte
	for i := range r.config.Aggregates {
		columns = append(result.Table.AppendResult(columns, result.Row, i), ' ')
	}
	return fmt.Sprint(Span{result.StartMs, result.EndMs}, string(columns)), finding
}

func (m *model) read(key string, atMs int64) (string, Finding) {
	holds := func(w *modelWindow) bool { return w.StartMs <= atMs && atMs < w.EndMs }
	closed := atMs+m.LatenessMs < m.reachedMs()
	var first Span
	if m.Kind != Session {
		first = slices.MinFunc(m.spans(atMs), func(a, b Span) int { return int(a.EndMs - b.EndMs) })
		holds = func(w *modelWindow) bool { return w.Span == first }
		closed = first.EndMs+m.LatenessMs <= m.reachedMs()
	}
	for _, w := range m.open {
		if w.key == key && holds(w) && len(w.events) > 0 {
			columns, _ := m.columns(w)
			return fmt.Sprint(w.Span, columns), Found
		}
	}
	switch {
	case closed:
		return "", Closed
	case m.Kind == Session:
		return "", NoSession
	}
	columns, _ := m.columns(&modelWindow{})
	return fmt.Sprint(first, columns), NoEvents
}

// Each seed runs twice, once with reads after every step. Those agree with the
// model, and the two runs save the same bytes.
func TestReadAgreesWithModelAndChangesNothing(t *testing.T) {
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			seen := map[Finding]int{}
			for seed := uint64(1); seed <= 24; seed++ {
				read, unread := newTrial(t, kind, seed), newTrial(t, kind, seed)
				for step := range read.steps {
					read.step()
					unread.step()
					read.compare()
					unread.compare()
					for n := range read.keys {
						atMs := read.nowMs - 30 + int64(step*7+n*13)%60
						seen[read.compareRead(fmt.Sprintf("%0*d", keyset.ShortBytes-1+n%4, n), atMs)]++
					}
				}
				if read.save() != unread.save() || !reflect.DeepEqual(read.log, unread.log) {
					read.fail("reads have changed what is saved")
				}
			}
			if len(seen) != 3 {
				t.Errorf("the findings were %v, but there are three for each kind of window", seen)
			}
		})
	}
}

func (x *trial) compareRead(key string, atMs int64) Finding {
	got, finding := x.read(key, atMs)
	want, wantFinding := x.model.read(key, atMs)
	// At the very edge, the engine cannot tell whether a paused firing has closed a session.
	atEdge := atMs+x.config.LatenessMs == x.model.reachedMs() && wantFinding == NoSession && finding == Closed
	if !atEdge && (got != want || finding != wantFinding) {
		x.fail("%s at %d reads as %q (%d), want %q (%d)", key, atMs, got, finding, want, wantFinding)
	}
	return finding
}

func TestReadOfAHalfFiredWindowIsWholeOrClosed(t *testing.T) {
	for _, c := range []Config{
		{Kind: Tumbling, Size: Length{N: 10}},
		{Kind: Sliding, Size: Length{N: 10}, Slide: Length{N: 2}},
		{Kind: Session, GapMs: 5},
	} {
		r := newRig(t, c)
		r.pause = func() bool { return true }
		keys := []string{"a", "b", "c"}
		for _, key := range keys {
			r.add(key, 3, 1, watermark.None)
			r.add(key, 5, 2, watermark.None)
		}
		whole, _ := r.read("a", 9)
		for len(r.results) < 2 || r.results[len(r.results)-2].EndMs < 10 {
			r.Advance(100, r.emit)
			for _, key := range keys {
				if got, finding := r.read(key, 9); got != whole && finding != Closed {
					t.Fatalf("%s: after %d results, %s reads as %q (%d), want %q", c.Kind, len(r.results), key, got, finding, whole)
				}
			}
		}
	}
}

func TestReadMergesNoMoreThanItMay(t *testing.T) {
	r := newRig(t, Config{Kind: Sliding, Size: Length{N: 10}, Slide: Length{N: 1}, Aggregates: keptValues})
	for value := range int64(2000) {
		r.add("two slices", value%2, value, watermark.None)
		r.add("one slice", 0, value, watermark.None)
	}
	if _, finding := r.Read([]byte("two slices"), 5, 10<<10); finding != TooLarge {
		t.Errorf("a key past the limit is %d", finding)
	}
	if _, finding := r.Read([]byte("one slice"), 5, 10<<10); finding != Found {
		t.Errorf("a key that needs no merging is %d", finding)
	}
}
