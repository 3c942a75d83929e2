//go:build unix

package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

const (
	firstRelease = "1c15dab"
	// lastRelease must be able to take a job back, and to share one.
	lastRelease = "1502635"
)

var releases = []string{firstRelease, lastRelease}

// building is held while a release is built, so that tests do not build one twice at once.
var building sync.Mutex

// buildRelease builds a commit of the project's history, unless the target directory has it already.
func buildRelease(t *testing.T, commit string) (binary string) {
	building.Lock()
	defer building.Unlock()
	root := kafkatest.Root(t)
	binary = filepath.Join(root, "target", "test", "tidemark-"+commit)
	if _, err := os.Stat(binary); err == nil {
		return binary
	}
	if err := exec.CommandContext(t.Context(), "git", "-C", root, "cat-file", "-e", commit+"^{commit}").Run(); err != nil {
		t.Skipf("the history does not have the released commit %s", commit)
	}
	const script = `git -C "$1" archive "$2" | tar -x; go build -buildvcs=false -pgo=off -o "$3" .`
	build := exec.CommandContext(t.Context(), "sh", "-ec", script, "sh", root, commit, binary)
	build.Dir = t.TempDir()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", commit, err, out)
	}
	return binary
}

// leaveWorkBehind has a binary commit some more events, and kills it.
func (j *job) leaveWorkBehind(binary string, l layout, events []event) {
	j.t.Helper()
	before := j.committedOffsets()
	j.sendEvents(events...)
	if l.name != routed.name {
		last := j.startBinary(binary)
		j.awaitCommitted()
		last.kill()
		return
	}
	// Windows that are past their limit take no events, so the parcels stay. The routers then wait, perhaps short of the input's end.
	last := j.startBinary(binary, "MAX_STATE=1KiB")
	j.await(func() error {
		return equal("whether no router has committed", maps.Equal(j.committedOffsets(), before), false)
	})
	last.kill()
}

func TestJobOfAReleaseIsFinishedExactly(t *testing.T) {
	kafkatest.Heavy(t)
	t.Parallel()
	for i, commit := range releases {
		binary := buildRelease(t, commit)
		for k, layout := range layouts {
			for _, shape := range shapesFor(i + k) {
				t.Run(commit+"/"+layout.name+"/"+shape.name, func(t *testing.T) {
					j := newJob(t, shardedPartitions, shape.settings(append(layout.settings, quickTakeover, "IDLE_TIMEOUT=off")...)...)
					events := layout.stream(7).between(0, 300)
					third := len(events) / 3
					j.sendEvents(events[:third]...)
					j.startBinary(binary, "STOP_AT=caught_up").wantExit(0)
					written := len(j.results())

					j.leaveWorkBehind(binary, layout, events[third:2*third])
					if written == 0 || layout.name == routed.name && len(j.results()) > written {
						t.Fatalf("the release wrote %d results and then had %d, so it left no work behind", written, len(j.results()))
					}

					j.sendEvents(events[2*third:]...)
					j.run("STOP_AT=end")
					j.wantTotals(shape.totalsOf(events))
					j.wantLate()
				})
			}
		}
	}
}

func TestLastReleaseTakesAJobBack(t *testing.T) {
	kafkatest.Heavy(t)
	t.Parallel()
	binary := buildRelease(t, lastRelease)
	for i, layout := range layouts {
		for _, shape := range shapesFor(i + 2) {
			t.Run(layout.name+"/"+shape.name, func(t *testing.T) {
				j := newJob(t, shardedPartitions, shape.settings(slices.Concat(layout.settings, []string{quickTakeover, "IDLE_TIMEOUT=off"})...)...)
				events := layout.stream(8).between(0, 300)
				third := len(events) / 3
				j.sendEvents(events[:third]...)
				j.run("STOP_AT=caught_up")

				j.leaveWorkBehind(kafkatest.Binary(t), layout, events[third:2*third])

				j.sendEvents(events[2*third:]...)
				j.startBinary(binary, "STOP_AT=end").wantExit(0)
				j.wantTotals(shape.totalsOf(events))
				j.wantLate()
			})
		}
	}
}

// A rolling upgrade, and then a rolling way back. Either release leads the group in turn.
func TestLastReleaseSharesAJob(t *testing.T) {
	kafkatest.Heavy(t)
	t.Parallel()
	binary := buildRelease(t, lastRelease)
	for i, layout := range layouts {
		shape := shapesFor(i)[0]
		t.Run(layout.name+"/"+shape.name, func(t *testing.T) {
			j := newJob(t, shardedPartitions, shape.settings(slices.Concat(layout.settings, []string{"IDLE_TIMEOUT=off"})...)...)
			source := layout.stream(9)
			var events []event
			second := int64(0)
			workOn := func(replicas ...*replica) {
				t.Helper()
				if layout.name == single.name {
					replicas[0].awaitRole("active")
					replicas[len(replicas)-1].awaitReady()
				} else {
					j.awaitSpread(replicas...)
				}
				part := source.between(second, second+30)
				second += 30
				events = append(events, part...)
				j.sendEvents(part...)
				j.awaitCommitted()
			}

			old := j.startBinary(binary)
			workOn(old)
			upgraded := j.start()
			workOn(old, upgraded)
			old.stop()
			workOn(upgraded)
			old = j.startBinary(binary)
			workOn(upgraded, old)
			upgraded.stop()
			workOn(old)

			j.sendEvents(source.closers(1000)...)
			j.awaitTotals(shape.totalsOf(events))
			j.wantLate()
		})
	}
}
