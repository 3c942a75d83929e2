package sim

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var runMutants = flag.Bool("mutants", false, "put known stalls back into the code, and check that the simulation finds each")

type edit struct{ file, old, new string }

var pausedBytesFillTheBudget = edit{"../core/budget/budget.go", "room := b.queued.limit/2 - b.queued.active()", "room := b.queued.limit/2 - b.queued.total"}

// Each mutant is a way in which tidemark has stood still, and the test that must notice.
var mutants = map[string]struct {
	test  string
	edits []edit
}{
	"finished partitions keep fetching": {"BoundedRunEnds", []edit{
		pausedBytesFillTheBudget,
		{"../core/budget/partition.go", "case p.finished, p.evicted:", "case p.evicted:"},
		{"../core/budget/lane.go", "case !p.paused:", "case !p.paused, p.finished:"},
	}},
	"a paused partition keeps its huge record": {"HugeRecord", []edit{
		pausedBytesFillTheBudget,
		{"../core/budget/lane.go", "case !p.paused:", "case true:"},
		{"../core/budget/pool.go", "bytes > 0; {", "false; {"},
	}},
	"a spare slice counts as state": {"WindowsThatFit", []edit{
		{"../core/stage/memory.go", "total := m.size.Bytes + m.otherBytes", "if m.size.Bytes < last/2 { spare = last }\nlast = m.size.Bytes\ntotal := last + spare + m.otherBytes"},
		{"../core/stage/memory.go", "type memory struct", "var spare, last int64\ntype memory struct"},
	}},
	"every small response sleeps": {"OneBusyPartition", []edit{
		{"../core/budget/budget.go", "max(b.behind, 1)", "150"},
		{"../core/budget/lane.go", "case f.more, f.bytes >= smallBytes, f.bytes > 0 && l.tally.leftOut > 0:", "case f.bytes >= smallBytes:"},
	}},
	"partitions time out in turn": {"StickyProducer", []edit{{"../../watermark/idle.go", "if offset == in.end {", "if false {"}}},
	"a missing schema blocks the loop": {"RegistryThatIsAway", []edit{
		{"worker.go", "l.batch.Blocked = errSchema", "l.batch.Blocked, records = errSchema, records+500_000"},
	}},
	"a commit falls within a parcel": {"Seeds", []edit{
		{"../core/stage/inputs.go", "if errors.Is(err, pipeline.ErrParcel) {", "if s.readsParcels && s.full() { taken-- }\nif errors.Is(err, pipeline.ErrParcel) {"},
	}},
	"posts of an earlier run end the next": {"EarlierBoundedRun", []edit{
		{"../core/stage/peers.go", "min(reached, post.Reached); !post.Fresh {", "min(reached, post.Reached); false {"},
		{"../core/stage/peers.go", "Reached: s.bounded.reached}", "Reached: min(s.bounded.reached, 1<<40) * 1000}"},
	}},
	"a router that has caught up pauses the others":                    {"RouterThatHasCaughtUp", []edit{{"../core/stage/inputs.go", "!s.heldBySpentRouter()", "true"}}},
	"a router pauses the others until it has heard that they are done": {"RouterThatWaits", []edit{{"../core/stage/bounded.go", "post.Read != 0 && !in", "post.Reached != 0 && !in"}}},
	"a firing that writes nothing never pauses":                        {"WritesNothing", []edit{{"../core/stage/stage.go", "s.dropped < droppedAStep", "true"}}},
	"routers ignore the state limit":                                   {"RoutersReadOnly", []edit{{"../core/stage/peers.go", "s.readsParcels && s.memory.near", "false"}}},
	"each retry is as large as the last": {"QuotaLetsThrough", []edit{
		{"../core/stage/pace.go", "return pace{bytes}", "return pace{mostTransactionBytes}"},
	}},
}

func TestSimulationFindsKnownStalls(t *testing.T) {
	if !*runMutants {
		t.Skip("this needs -mutants")
	}
	for name, mutant := range mutants {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			replace := map[string]string{}
			for _, e := range mutant.edits {
				path, err := filepath.Abs(e.file)
				must(err)
				from, edited := replace[path]
				if !edited {
					from = path
					replace[path] = filepath.Join(t.TempDir(), "mutant.go")
				}
				text, err := os.ReadFile(from)
				must(err)
				if !strings.Contains(string(text), e.old) {
					t.Fatalf("%s no longer has %q", e.file, e.old)
				}
				must(os.WriteFile(replace[path], []byte(strings.Replace(string(text), e.old, e.new, 1)), 0o600))
			}
			overlay := filepath.Join(t.TempDir(), "overlay.json")
			text, err := json.Marshal(map[string]map[string]string{"Replace": replace})
			must(err)
			must(os.WriteFile(overlay, text, 0o600))
			out, _ := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-failfast", "-overlay", overlay, "-run", mutant.test).CombinedOutput()
			if !strings.Contains(string(out), "--- FAIL") {
				t.Fatalf("it is not found:\n%s", out)
			}
			t.Logf("%.300s", out)
		})
	}
}
