package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/sim"
)

// feeder makes the events of the benchmark in docs/performance.md, without allocating.
type feeder struct {
	*pipeline.Pipeline
	random  *rand.Rand
	values  [][]byte
	records [100]event.Record
	batch   event.Batch
	count   int64
}

func newFeeder(t testing.TB, build func(pipeline.Options) (*pipeline.Pipeline, error), settings ...string) *feeder {
	settings = append([]string{"KEY_FIELDS=user", "MAX_OUT_OF_ORDERNESS=3s", "AGGREGATES=count, sum(amount), min(amount), max(amount)"}, settings...)
	p, err := build(pipeline.Options{Spec: sim.Load(t, settings...), MaxParcelBytes: 1 << 20, Spill: func(pipeline.Output) {}})
	if err != nil {
		t.Fatal(err)
	}
	f := &feeder{Pipeline: p, random: rand.New(rand.NewPCG(1, 0))}
	for partition := range int32(12) {
		p.AddInput("events", partition)
	}
	for user := range 10_000 {
		f.values = append(f.values, fmt.Appendf(nil,
			`{"ts":%d,"user":"user-%06d","region":"eu-west-1","action":"checkout","amount":%d.%02d,"latency_ms":%d,"trace":"%016x%016x"}`,
			sim.OriginMs, user, f.random.IntN(500), f.random.IntN(100), f.random.IntN(300), f.random.Uint64(), f.random.Uint64()))
	}
	return f
}

// next feeds one batch.
func (f *feeder) next(t testing.TB) {
	nowMs := sim.OriginMs + f.count
	for i := range f.records {
		value := f.values[f.random.IntN(len(f.values))]
		strconv.AppendInt(value[:len(`{"ts":`)], nowMs-f.random.Int64N(2000), 10)
		f.records[i] = event.Record{Value: value, TimestampMs: nowMs, Offset: f.count*100 + int64(i)}
	}
	f.Decoder().DecodeBatch(f.records[:], nowMs, &f.batch)
	for from := 0; from < len(f.records); {
		taken, err := f.TakeRun(int(f.count%12), &f.batch, from, pipeline.NoLimit)
		if err != nil {
			t.Fatal(err)
		}
		from += taken.Records
		f.FireAll(func(pipeline.Output) {})
	}
	f.count++
}

func BenchmarkPipeline(b *testing.B) {
	for _, c := range []struct {
		name     string
		build    func(pipeline.Options) (*pipeline.Pipeline, error)
		settings []string
	}{
		{"tumbling", pipeline.New, []string{"WINDOW_SIZE=10s"}},
		{"sliding", pipeline.New, []string{"WINDOW=sliding", "WINDOW_SLIDE=1s"}},
		{"sessions", pipeline.New, []string{"WINDOW=session", "WINDOW_GAP=300ms"}},
		{"router", pipeline.NewRouter, []string{"SHARDS=4"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			f := newFeeder(b, c.build, c.settings...)
			b.ReportAllocs()
			b.ResetTimer()
			for i := 0; i < b.N; i += len(f.records) {
				f.next(b)
			}
		})
	}
}

func TestCommonPathAllocatesNothing(t *testing.T) {
	f := newFeeder(t, pipeline.New, "WINDOW_SIZE=1d")
	batches := func(n int) {
		for range n {
			f.next(t)
		}
	}
	// The verdict lists the fields of one record in 16,384, and these fall between two.
	batches(1000)
	if allocations := testing.AllocsPerRun(1, func() { batches(70) }); allocations != 0 {
		t.Errorf("7,000 events allocate %v times", allocations)
	}
}

func at(ms int64) string { return fmt.Sprintf(`{"ts":%d}`, sim.OriginMs+ms) }

func TestInvalidRecordsAreLoggedOnceForEachReason(t *testing.T) {
	s := newStage(t, pipeline.New, nil, logOf(slices.Repeat([]string{`{`, `{"ts":"soon"}`, at(0), at(3600_000)}, 50)...))
	s.readAll(func() {})
	warnings := slices.DeleteFunc(s.Warnings(), func(w string) bool { return !strings.HasPrefix(w, "an invalid record") })
	if len(s.pending) != 150 || len(warnings) != 3 {
		t.Errorf("%d records are diverted, with the warnings %q", len(s.pending), warnings)
	}
}

func TestResultTooLargeForItsTopicIsDiverted(t *testing.T) {
	source := logOf(at(0))
	source.Append(0, []byte(strings.Repeat("b", 2000)), []byte(at(0)))
	s := newStage(t, pipeline.New, nil, source)
	s.finish()
	if len(s.outputs) != 2 || s.outputs[0].Stream != pipeline.Results || s.outputs[1].Stream != pipeline.Invalid {
		t.Errorf("the outputs are %v", s.outputs)
	}
}
