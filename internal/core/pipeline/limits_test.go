package pipeline_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/watermark"
)

var limitSeeds = flag.Uint64("limit-seeds", 3, "how many jobs TestLegalInputStaysWithinTheLimits draws")

// What docs/limits.md allows, beside the record itself.
const (
	// workingBytes is the share of the formula's 64 MiB that is not for fetching and the runtime.
	workingBytes = 24 << 20
	// A step may make this much garbage. That stands for its length, which a test cannot time.
	stepGarbageBytes = 1 << 30
	// stepOutputBytes is a full outbox, and one record of the largest size with the list of its late or invalid events.
	stepOutputBytes = 3<<20 + field.MaxRecordBytes
)

// upTo favours both ends of a range, since faults are at the limit and seeds must be quick.
func upTo(r *rand.Rand, limit int) int {
	if r.IntN(3) == 0 {
		return limit
	}
	return 1 + r.IntN(max(limit>>r.IntN(16), 1))
}

func oneOf(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

func drawSettings(r *rand.Rand) (settings []string) {
	element := "v"
	if unnest := oneOf(r, "", "items as e", "items as e", `split(body, ",") as e`, `regexp_extract_all(body, "\d") as e`, "map as m"); unnest != "" {
		settings = append(settings, "UNNEST="+unnest)
		element = map[bool]string{true: "m.value", false: "e"}[unnest == "map as m"]
	}
	columns := []string{"count"}
	for i := range upTo(r, 200) {
		column := oneOf(r, "sum(@ + #)", "max(@)", "p99(@)", "last(text)", "collect(text)", "collect_set(concat(@, #))", "exact_distinct(@)", "stddev(v)",
			"histogram(@, [1, 10])", "increase(@)", "integral(v, 1h)", "last(previous(text))", "sum(length(body))", "count where items contains #", "last(deep)")
		columns = append(columns, strings.NewReplacer("@", "number("+element+")", "#", fmt.Sprint(i)).Replace(column)+fmt.Sprint(" as c", i))
	}
	for _, choices := range [][]string{
		{"", `FILTER=!(body matches "(?i)error|fail")`, `FILTER=!(lower(body) contains "error")`, `FILTER=body not like '%a_b%'`},
		{"KEY_FIELDS=none", "KEY_FIELDS=text", "KEY_FIELDS=" + element + ", upper(substring(body, 1, 9)) as start"},
		{"", "", "DEDUP_BY=ts", "DEDUP_BY=text, " + element},
		{"WINDOW_SIZE=1m", "WINDOW_SIZE=1m,1h", "WINDOW=sliding;WINDOW_SIZE=3m;WINDOW_SLIDE=1m"},
		{"", "HAVING=count < 0", "TOP=3 by count"},
	} {
		if choice := oneOf(r, choices...); choice != "" {
			settings = append(settings, strings.Split(choice, ";")...)
		}
	}
	return append(settings, "TIME_FIELD=ts", "SERIES_FOR=1m", "AGGREGATES="+strings.Join(columns, ", "))
}

func drawRecord(r *rand.Rand, ms int64, upTo func(r *rand.Rand, limit int) int) []byte {
	b := fmt.Appendf(nil, `{"ts":%d,"v":%s`, ms, oneOf(r, "1", "1e300", "0."+strings.Repeat("3", 340)))
	b = fmt.Appendf(b, `,"text":"%s"`, strings.Repeat(oneOf(r, "t", `\u0001`), upTo(r, event.MaxTextBytes-20)))
	depth := upTo(r, field.MaxNesting-1)
	b = fmt.Appendf(b, `,"deep":%s%s,"items":[0`, strings.Repeat("[", depth), strings.Repeat("]", depth))
	for i := range upTo(r, field.MaxElements) - 1 {
		b = fmt.Appendf(b, ",%d", i)
	}
	b = append(b, `],"map":{"":0`...)
	for i := range upTo(r, field.MaxElements) - 1 {
		b = fmt.Appendf(b, `,"%d":%d`, i, i%7)
	}
	piece := oneOf(r, "1,", strings.Repeat("É", 30)+"7,", `\n\"`)
	return fmt.Appendf(b, `},"body":"%s"}`, strings.Repeat(piece, upTo(r, (field.MaxRecordBytes-len(b)-20)/len(piece))))
}

// A gauge checks each step of a pipeline against the limits.
type gauge struct {
	*testing.T
	pipeline *pipeline.Pipeline
	// baseBytes was live before the job began, and allocated counts all bytes up to the last step.
	baseBytes, allocated int64
}

func readMemory() (live, allocated int64) {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc), int64(m.TotalAlloc)
}

// step does one thing that cannot be interrupted. allowance gives the memory that it may hold beside the formula.
func (g *gauge) step(name string, allowance func() int, do func()) {
	g.Helper()
	do()
	outputBytes := 0
	g.pipeline.Outbox.Drain(func(o pipeline.Output) { outputBytes += o.Size() })
	live, allocated := readMemory()
	stateBytes := g.pipeline.Query.Size().Bytes
	if held, allowed := live-g.baseBytes, workingBytes+2*stateBytes+int64(allowance()); held > allowed {
		g.Errorf("after %s, %d MiB are held beside %d MiB of state, and %d are allowed", name, held>>20, stateBytes>>20, allowed>>20)
	}
	if garbage := allocated - g.allocated; garbage > stepGarbageBytes || outputBytes > stepOutputBytes {
		g.Errorf("%s took %d MiB and wrote %d MiB in one step", name, garbage>>20, outputBytes>>20)
	}
	g.allocated = allocated
}

func TestLegalInputStaysWithinTheLimits(t *testing.T) {
	for seed := range *limitSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { playAtTheLimits(t, rand.New(rand.NewPCG(seed, 23))) })
	}
}

func playAtTheLimits(t *testing.T, r *rand.Rand) {
	var environ []string
	for _, setting := range drawSettings(r) {
		environ = append(environ, config.Prefix+setting)
	}
	cfg, err := config.Load(environ, false)
	if err != nil {
		t.Fatal(err)
	}
	p, err := pipeline.New(pipeline.Options{Spec: &cfg.Spec, MaxResultBytes: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	p.AddInput("events", 0)
	g := &gauge{T: t, pipeline: p}
	t.Logf("%d columns of %.200q", len(cfg.Columns), environ)
	g.baseBytes, g.allocated = readMemory()
	log := state.NewWriter(nil, state.ChunkBytes, func(_, _ []byte) {})
	none := func() int { return 0 }

	const originMs = 1_773_478_800_000
	for offset := range int64(2) {
		var batch event.Batch
		records := []event.Record{{Offset: offset, Value: drawRecord(r, originMs+offset, upTo)}}
		whileInHand := func() int { return cap(records[0].Value) + mostRecordBytes }
		g.step("decoding", whileInHand, func() { p.Decoder().DecodeBatch(records, 2*originMs, &batch) })
		g.step("taking", whileInHand, func() { _, err = p.TakeAll(0, &batch) })
		if err != nil {
			t.Fatal(err)
		}
		batch.Shrink()
		records = nil
		log.Begin(0)
		p.Save(log, nil)
	}
	// The decoder points into the latest record until it reads the next.
	for range 2 {
		if err := p.TakeOne(0, event.Record{Offset: 2, Value: drawRecord(r, originMs, func(*rand.Rand, int) int { return 1 })}, 2*originMs); err != nil {
			t.Fatal(err)
		}
	}
	p.Tracker().Resume(watermark.End)
	// Looking at the heap is slow, and a long firing is much the same throughout.
	done := false
	for steps := 0; !done && steps < 5; steps++ {
		g.step("firing", none, func() { done = p.Advance() })
	}
}

// mostRecordBytes is what docs/limits.md gives for one record in hand.
const mostRecordBytes = 140 << 20
