package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/lookup"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
)

// Each key's row names the key, so the results are those of the plain job unless an event misses its row.
func TestTableThatArrivesLateChangesNoResult(t *testing.T) {
	t.Parallel()
	for seed := range uint64(len(layouts) * len(Shapes)) {
		s := &story{T: t, random: rand.New(rand.NewPCG(seed, 3))}
		s.settings = slices.Concat(Usual, layouts[seed%uint64(len(layouts))], Shapes[seed%uint64(len(Shapes))],
			[]string{"LOOKUP=names on kafka:key as row", "KEY_FIELDS=row.name"})
		s.send(0)
		s.traffic.HugeBatches = false
		s.inBound()
		job := Load(t, s.settings...)
		table := job.Event.Lookups[0].Table.(*lookup.Table)
		packer, err := event.NewRowReader(job.Event, 0)
		if err != nil {
			t.Fatal(err)
		}
		load := func() {
			var rows lookup.Rows
			for i := range 20 {
				row, _ := packer.ReadJSON(fmt.Appendf(nil, `{"name":"k%d"}`, i))
				rows.Put(fmt.Append(nil, "k", i), row, lookup.Stamp{})
			}
			table.Load(&rows)
		}

		// Both waits are many times the idle timeout.
		s.World = New(t, seed, job, s.traffic.Logs)
		s.Faulty = true
		s.Start(spec.Never)
		s.write(20)
		s.World.Run(10 * time.Second)
		if s.Counts.Aggregated+s.Counts.Forwarded > 0 {
			t.Fatalf("seed %d: without the table, the counts are %+v", seed, s.Counts)
		}
		load()
		s.write(20)
		table.Unload("it does not fit")
		s.write(30)
		load()
		s.traffic.Seal()
		s.wantProgress(s.newestWatermark())
		s.end()
		s.wantNoneLate()
	}
}
