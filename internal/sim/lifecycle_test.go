package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/watermark"
)

// A fleet is replicas whose state takes long to restore, under live traffic.
type fleet struct {
	*World
	*testing.T
	sent int64
	// longestPause is the longest time between two commits of a shard.
	longestPause time.Duration
}

const (
	fleetKeys = 20_000
	// coldRestore is about how long the state of all keys takes to read.
	coldRestore = 8 * time.Second
)

func newFleet(t *testing.T, replicas int, settings ...string) *fleet {
	input := logs(4)
	for _, log := range input {
		fillKeys(log, fleetKeys/len(input), time.Second)
	}
	settings = append([]string{"WINDOW_SIZE=1d", "WINDOW_OFFSET=7h", "COMMIT_INTERVAL=100ms"}, settings...)
	f := &fleet{World: New(t, 1, Load(t, settings...), input), T: t, sent: fleetKeys}
	f.Replicas = replicas
	f.RestoreCost = coldRestore / (fleetKeys * 30)
	f.Start(spec.Never)
	f.pass(2 * coldRestore)
	f.longestPause = 0
	return f
}

// pass lets time pass under live traffic.
func (f *fleet) pass(d time.Duration) {
	commits := make([]int, len(f.logs))
	committedAt := slices.Repeat([]time.Duration{f.now}, len(f.logs))
	for end := f.now + d; f.now < end; {
		for _, log := range f.Input {
			log.Append(f.NowMs(), fmt.Append(nil, "live-", log.Number), fmt.Appendf(nil, `{"ts":%d}`, f.NowMs()))
			log.Seal(100, 100)
			f.sent++
		}
		f.World.Run(100 * time.Millisecond)
		for i, log := range f.logs {
			f.longestPause = max(f.longestPause, f.now-committedAt[i])
			if log.committedCount > commits[i] {
				commits[i] = log.committedCount
				committedAt[i] = f.now
			}
		}
	}
}

func (f *fleet) owner() *process {
	return f.processes[slices.IndexFunc(f.processes, func(p *process) bool { return slices.Contains(p.duties.Own, 0) })]
}

func (f *fleet) wantPauseWithin(limit time.Duration) {
	f.Helper()
	if f.longestPause > limit {
		f.Errorf("a shard paused for %s, want at most %s", f.longestPause, limit)
	}
	wantWithin(f.T, f.World, time.Minute, func() bool { return f.Settled(watermark.None) }, int(f.sent))
}

func TestRollingRestartPausesNoShardForARestore(t *testing.T) {
	t.Parallel()
	for _, layout := range layouts {
		f := newFleet(t, 2, layout...)
		for _, old := range slices.Clone(f.processes) {
			old.stop()
			f.startProcess()
			f.pass(2 * coldRestore)
		}
		f.wantPauseWithin(time.Second)
	}
}

func TestAddedReplicaGetsShardsOnceItHasCaughtUp(t *testing.T) {
	t.Parallel()
	for _, standbys := range []string{"STANDBYS=0", "STANDBYS=1"} {
		f := newFleet(t, 1, "SHARDS=2", "KEYS_ARE_PARTITIONED=true", standbys)
		f.startProcess()
		f.pass(2 * coldRestore)
		if own := f.processes[1].duties.Own; len(own) != 1 {
			t.Errorf("%s: the new replica owns %v", standbys, own)
		}
		f.wantPauseWithin(time.Second)
	}
}

func TestKilledOwnerCostsItsSessionAndNoRestore(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	f.owner().kill()
	f.pass(2 * coldRestore)
	f.wantPauseWithin(sessionTimeout + time.Second)
}

func TestWithoutACopyATakeoverRestores(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, "STANDBYS=0")
	f.owner().stop()
	f.pass(2 * coldRestore)
	if f.longestPause < coldRestore/2 {
		t.Errorf("the pause was %s, so the other tests of this file show nothing", f.longestPause)
	}
}

func TestZombieCommitsNothingAndBecomesACopy(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2)
	zombie := f.owner()
	zombie.cutOffFor(3 * sessionTimeout)
	f.pass(3*sessionTimeout + 2*coldRestore)
	if f.owner() == zombie || !slices.Equal(zombie.describe().Warm, []int{0}) {
		t.Errorf("the zombie is now %+v", zombie.describe())
	}
	f.wantPauseWithin(time.Second)
}

func TestCopyIsDroppedBeforeOwnWorkPausesAndComesBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, "SHARDS=2", "KEYS_ARE_PARTITIONED=true")
	shardBytes := f.Stage(status.Windows, 0).Bytes()
	f.StateLimitBytes = 4 * shardBytes
	f.Start(spec.Never)
	f.pass(2 * coldRestore)
	f.longestPause = 0
	for _, c := range []struct {
		otherBytes int64
		copies     int
	}{{2 * shardBytes, 0}, {0, 1}} {
		f.OtherBytes = c.otherBytes
		f.pass(2 * coldRestore)
		for _, p := range f.processes {
			if copies := p.describe().Warm; len(copies) != c.copies {
				t.Errorf("beside %d other bytes, a replica has the copies %v", c.otherBytes, copies)
			}
		}
	}
	f.wantPauseWithin(time.Second)
}

func TestStateThatCannotBeTrustedIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		harm func(w *World, log *stageLog)
		want string
	}{
		"missing": {func(_ *World, log *stageLog) { log.Store = Store{} }, "the state is missing"},
		"stale": {func(_ *World, log *stageLog) {
			log.records = log.records[:1+slices.IndexFunc(log.records, state.Record.IsCheckpoint)]
		}, "the latest state is missing"},
		"a chunk is gone": {func(_ *World, log *stageLog) {
			log.records = slices.DeleteFunc(log.records, func(r state.Record) bool { return !r.IsCheckpoint() })
		}, "is missing"},
		"a chunk is damaged": {func(_ *World, log *stageLog) {
			for _, r := range log.records {
				if !r.IsCheckpoint() && r.Value != nil {
					r.Value[len(r.Value)/2]++
				}
			}
		}, "fails its checksum"},
		"a foreign chunk follows": {func(_ *World, log *stageLog) { log.Put([]byte("chunk-999"), []byte("x")) }, "the state is damaged"},
		"another application's":   {func(w *World, _ *stageLog) { w.spec.AppID = "other" }, "two cannot share it"},
		"other windows":           {func(w *World, _ *stageLog) { w.spec.Windows.Size.N *= 2 }, "tidemark rebuild"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1)
			s.send(0, 10, 70)
			s.after(5*time.Second, "[0,60)=1")
			s.KillAll()
			c.harm(s.World, s.logs[0])
			commits := s.logs[0].committedCount
			s.MayRefuse = true
			s.Start(spec.Never)
			s.after(10*time.Second, "[0,60)=1")
			if s.Refusal == nil || !strings.Contains(s.Refusal.Error(), c.want) || s.logs[0].committedCount > commits {
				t.Errorf("after %d more commits, the refusal is %v", s.logs[0].committedCount-commits, s.Refusal)
			}
		})
	}
}

func TestStateThatVanishesUnderARunningJobIsRefused(t *testing.T) {
	s := newScene(t, 1)
	s.send(0, 10)
	s.after(5 * time.Second)
	s.MayRefuse = true
	s.logs[0].Store = Store{}
	s.logs[0].fence()
	clear(s.groupOffsets)
	s.send(0, 70)
	s.after(10 * time.Second)
	if s.Refusal == nil || !strings.Contains(s.Refusal.Error(), "deleted or emptied while the job ran") {
		t.Errorf("the refusal is %v", s.Refusal)
	}
}

func TestForeignWriterMakesTheOwnerCheckItsState(t *testing.T) {
	s := newScene(t, 1)
	s.send(0, 10)
	s.after(5 * time.Second)
	for range 5 {
		s.logs[0].Put([]byte("note"), []byte("left by hand"))
	}
	s.send(0, 20)
	s.after(5 * time.Second)
	s.send(0, 70)
	s.after(5*time.Second, "[0,60)=2")
	if s.Recoveries != 1 {
		t.Errorf("%d recoveries", s.Recoveries)
	}
}

func TestCommitInDoubtIsCountedOnceItIsFound(t *testing.T) {
	s := newScene(t, 1)
	s.after(time.Second)
	k := s.processes[0].workers[s.logs[0].Place]
	k.losesReply = true
	s.send(0, 10, 20, 70)
	s.after(5*time.Second, "[0,60)=2")
	if k.counted != 3 || s.Recoveries != 1 {
		t.Errorf("%d events are counted, after %d recoveries", k.counted, s.Recoveries)
	}
}

func TestNewPartitionIsReadFromItsStart(t *testing.T) {
	s := newScene(t, 1)
	s.send(0, 10)
	s.after(time.Second)
	s.Input = append(s.Input, &Log{Topic: "events", Number: 1})
	s.send(1, 20, 70)
	s.after(10*time.Second, "[0,60)=2")
}
