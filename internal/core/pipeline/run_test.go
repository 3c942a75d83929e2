package pipeline_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/sim"
)

var cuts = flag.Uint64("cuts", 3, "how many inputs TestRunsChangeNoAnswer cuts for each job")

// readInRuns reads batches of random lengths, and cuts each where longest says.
// It returns the watermarks and counts after each batch, and the number of runs.
func (s *stage) readInRuns(seed uint64, longest func() int) (trace []string, runs int) {
	random := rand.New(rand.NewPCG(seed, 4))
	var batch event.Batch
	for s.hasUnread() {
		i := random.IntN(len(s.sources))
		records := s.sources[i].Records[s.positions[i]:]
		if len(records) == 0 {
			continue
		}
		s.Decoder().DecodeBatch(records[:min(1+random.IntN(40), len(records))], sim.OriginMs+600_000, &batch)
		for from := 0; from < len(batch.Records); runs++ {
			limit := pipeline.NoLimit
			limit.Records = longest()
			taken, err := s.TakeRun(i, &batch, from, limit)
			s.must(err)
			from += taken.Records
			s.FireAll(s.write)
		}
		s.positions[i] += len(batch.Records)
		trace = append(trace, fmt.Sprint(s.Tracker().Watermark(), s.Tracker().Own(i), s.TakeCounts()))
	}
	return trace, runs
}

func (s *stage) hasUnread() bool {
	for i, source := range s.sources {
		if s.positions[i] < len(source.Records) {
			return true
		}
	}
	return false
}

// jobsOfRuns adds to jobs whatever else decides where a run ends.
func jobsOfRuns() [][]string {
	all := jobs()
	for _, shape := range sim.Shapes {
		for _, extra := range [][]string{
			{},
			{"LATE_SCOPE=partition", "ALLOWED_LATENESS=1s"},
			{"MAX_OUT_OF_ORDERNESS=0s", "FILTER=v > 300"},
			{"DEDUP_BY=id", "DEDUP_FOR=500ms", "LATE_SCOPE=partition"},
			{"AGGREGATES=count, increase(v), sum(v - previous(v)) as change", "SERIES_FOR=2s"},
		} {
			all = append(all, slices.Concat(sim.Usual, shape, extra))
		}
	}
	return all
}

func TestRunsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	var records, runs int
	for n, settings := range jobsOfRuns() {
		for cut := range *cuts {
			seed := uint64(n)<<32 | cut
			logs := unrulyTraffic(seed, 120)
			singly := newStage(t, pipeline.New, settings, logs...)
			want, ofOne := singly.readInRuns(seed, func() int { return 1 })
			want = append(want, singly.finish()...)

			random := rand.New(rand.NewPCG(seed, 5))
			together := newStage(t, pipeline.New, settings, logs...)
			got, longer := together.readInRuns(seed, func() int { return 1 + random.IntN(30) })
			got = append(got, together.finish()...)
			if !slices.Equal(got, want) {
				t.Fatalf("%q, cut %d: got\n%s\nwant\n%s", settings, cut, without(got, want), without(want, got))
			}
			records += ofOne
			runs += longer
		}
	}
	if runs > records/2 {
		t.Errorf("%d records made %d runs, which is too many to test anything", records, runs)
	}
}

// without returns the lines that others lacks.
func without(lines, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) }), "\n")
}
