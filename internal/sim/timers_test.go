package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// A scene is a job whose timers a test watches. It counts in windows of 60 s, with
// a bound of 5 s and an idle timeout of 2 s. Event times are seconds after an hour long past.
type scene struct {
	*World
	*testing.T
}

const pastMs = OriginMs - 365*24*3600_000

func newScene(t *testing.T, partitions int, settings ...string) scene {
	w := New(t, 1, Load(t, append([]string{"IDLE_TIMEOUT=2s"}, settings...)...), logs(partitions))
	w.Start(spec.Never)
	return scene{w, t}
}

func (s scene) send(partition int, seconds ...int64) {
	for _, second := range seconds {
		appendEvent(s.Input[partition], "a", pastMs+second*1000)
	}
	s.Input[partition].Seal(100, 100)
}

func (s scene) cutOff(partition int, d time.Duration) { s.Input[partition].DownUntil = s.now + d }

// after lets time pass, and then the results must be these: "[0,60)=2", with "#1" for a revision.
func (s scene) after(d time.Duration, want ...string) {
	s.Helper()
	s.World.Run(d)
	var got []string
	for w, r := range s.Outputs.Current {
		text := fmt.Sprintf("[%d,%d)=%d", (w.StartMs-pastMs)/1000, (w.EndMs-pastMs)/1000, r.Count)
		if r.revision > 0 {
			text += fmt.Sprint("#", r.revision)
		}
		got = append(got, text)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.Fatalf("after %s the results are %q, want %q", s.now, got, want)
	}
}

func (s scene) wantLate(n int64) {
	s.Helper()
	if s.Counts.Late != n {
		s.Fatalf("%d events are late, want %d", s.Counts.Late, n)
	}
}

func TestIdleAdvanceCountsOnlyProvedQuiet(t *testing.T) {
	for _, layout := range layouts {
		s := newScene(t, 4, append([]string{"IDLE_ADVANCE=true"}, layout...)...)
		s.send(0, 50, 50, 50)
		s.after(time.Second)
		s.cutOff(0, time.Minute)
		s.after(time.Minute + 10*time.Second)
		s.after(10*time.Second, "[0,60)=3")
	}
}

func TestIdleAdvanceDoesNotJumpToNow(t *testing.T) {
	s := newScene(t, 1, "IDLE_ADVANCE=true")
	for second := int64(10); second < 30; second += 4 {
		s.send(0, second, second+1)
		s.after(3 * time.Second)
	}
	s.after(time.Minute, "[0,60)=10")
	s.wantLate(0)
}

func TestOrderOfGoingIdleDoesNotMatter(t *testing.T) {
	for last := range 2 {
		s := newScene(t, 2)
		s.send(0, 10, 70)
		s.send(1, 10, 20)
		s.after(500 * time.Millisecond)
		s.cutOff(last, 10*time.Second)
		s.after(15*time.Second, "[0,60)=3")
		s.send(1, 30)
		s.after(5*time.Second, "[0,60)=3")
		s.wantLate(1)
		if s.logs[0].committedMs != pastMs+65_000 {
			t.Errorf("W is at %d ms", s.logs[0].committedMs-pastMs)
		}
	}
}

func TestIdleRouterHoldsNothing(t *testing.T) {
	for _, partitions := range []int{2, 4} {
		s := newScene(t, partitions, "SHARDS=4")
		s.send(0, 10, 20, 70)
		s.send(1, 30)
		s.after(5*time.Second, "[0,60)=3")
		s.send(1, 80, 130)
		s.after(5*time.Second, "[0,60)=3", "[60,120)=2")
	}
}

func TestFilteredEventsMoveTime(t *testing.T) {
	s := newScene(t, 2, "FILTER=kafka:partition == 0", "IDLE_TIMEOUT=off")
	s.send(0, 10, 70)
	s.send(1, 10, 90)
	s.after(time.Second, "[0,60)=1")
}

func TestPeriodicWatermarkWaitsForItsPeriod(t *testing.T) {
	s := newScene(t, 1, "IDLE_TIMEOUT=off", "WATERMARK_INTERVAL=5s")
	s.send(0, 10, 70, 20)
	s.after(4 * time.Second)
	s.after(2*time.Second, "[0,60)=2")
	s.wantLate(0)
}

func TestEarlyResultIsRepeatedOnlyAfterAChange(t *testing.T) {
	s := newScene(t, 1, "EARLY_INTERVAL=300ms")
	s.send(0, 10)
	s.after(10*time.Second, "[0,60)=1")
	s.send(0, 20)
	s.after(10*time.Second, "[0,60)=2#1")
}

func TestAlignmentNeverBlocksForEver(t *testing.T) {
	s := newScene(t, 2, "MAX_DRIFT=30s")
	s.send(0, 10, 1000, 1010, 1100)
	s.send(1, 10)
	s.after(10*time.Second, "[0,60)=2", "[960,1020)=2")
}

func TestSparsePartitionDoesNotRaceAhead(t *testing.T) {
	for _, perBatch := range []int64{50, 1000, 20_000} {
		s := newScene(t, 2, "MAX_DRIFT=5m")
		for n := range int64(20_000) {
			dense, sparse := s.Input[1], s.Input[0]
			appendEvent(dense, fmt.Sprint(n%1000), pastMs+n*2000)
			if n%50 == 0 {
				appendEvent(sparse, fmt.Sprint(n/50), pastMs+n*2000)
			}
			if (n+1)%perBatch == 0 {
				dense.Seal(int(perBatch)*50, int(perBatch)*50)
				sparse.Seal(int(perBatch), int(perBatch))
			}
		}
		// Five minutes hold 153 windows. Unaligned, the sparse partition alone opens 400.
		for s.Counts.Aggregated < 20_400 && s.now < time.Minute {
			s.World.Run(100 * time.Microsecond)
			if windows := s.Stage(status.Windows, 0); windows != nil && windows.Size().OpenWindows > 250 {
				t.Fatalf("%d windows are open", windows.Size().OpenWindows)
			}
		}
		if s.Counts.Aggregated != 20_400 {
			t.Errorf("%d events are aggregated", s.Counts.Aggregated)
		}
	}
}

func TestQuietInputWritesNextToNothing(t *testing.T) {
	for _, layout := range layouts {
		s := newScene(t, 2, append([]string{"COMMIT_INTERVAL=100ms"}, layout...)...)
		s.send(0, 10, 70)
		s.after(5*time.Second, "[0,60)=1")
		before := int64(len(s.logs[0].records))
		s.World.Run(time.Minute)
		if int64(len(s.logs[0].records))-before > 15 {
			t.Errorf("%q: the state grew by %d records in a quiet minute", layout, int64(len(s.logs[0].records))-before)
		}
	}
}
