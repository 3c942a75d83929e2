package series_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/state"
)

// BenchmarkCounters takes records to results and commits: 100,000 events a second of
// event time, up to a second out of order, over 10,000 keys with ten series each.
func BenchmarkCounters(b *testing.B) {
	const events, perBatch, perCommit = 1 << 20, 256, 1 << 19
	r := rand.New(rand.NewPCG(1, 1))
	records := make([]event.Record, events)
	for i := range records {
		ms := originMs + int64(i)/100 - r.Int64N(1000)
		value := fmt.Appendf(nil, `{"ts":%d,"k":"user-%05d","pod":"pod-%d","v":%d.25}`, ms, r.IntN(10_000), r.IntN(10), ms-originMs+1000)
		records[i] = event.Record{Offset: int64(i), TimestampMs: ms + 1000, Value: value}
	}
	for _, c := range [][]string{
		{"tumbling", "AGGREGATES=count, sum(v), min(v), max(v)"},
		{"increase", "AGGREGATES=increase(v)", "SERIES_FIELDS=pod", "SERIES_FOR=15m"},
		{"integral", "AGGREGATES=integral(v, 1h)", "SERIES_FIELDS=pod", "SERIES_FOR=15m"},
	} {
		job := must(tryLoad(append(c[1:], "WINDOW_SIZE=10s", "MAX_OUT_OF_ORDERNESS=3s")...))
		b.Run(c[0], func(b *testing.B) {
			var batch event.Batch
			for b.Loop() {
				p := must(pipeline.New(pipeline.Options{Spec: job}))
				p.AddInput("events", 0)
				log := state.NewWriter(nil, state.ChunkBytes, func(_, _ []byte) {})
				for at := 0; at < events; {
					p.Decoder().DecodeBatch(records[at:min(at+perBatch, events)], 2*originMs, &batch)
					taken := len(batch.Records)
					for from := 0; from < taken; {
						from += must(p.TakeRun(0, &batch, from, pipeline.NoLimit)).Records
						p.FireAll(func(pipeline.Output) {})
					}
					if at/perCommit != (at+taken)/perCommit {
						log.Begin(0)
						p.Save(log, nil)
					}
					at += taken
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/events, "ns/event")
		})
	}
}
