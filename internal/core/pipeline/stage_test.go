package pipeline_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/sim"
	"github.com/tidemark-stream/tidemark/watermark"
)

// stage is a pipeline with a transaction around it, read in an order that the test decides.
type stage struct {
	*pipeline.Pipeline
	t       testing.TB
	build   func(pipeline.Options) (*pipeline.Pipeline, error)
	options pipeline.Options
	sources []*sim.Log

	positions []int
	log       *state.Writer
	stored    sim.Store
	// pending waits for a commit, after which it is in outputs.
	pending, outputs []pipeline.Output
}

func newStage(t testing.TB, build func(pipeline.Options) (*pipeline.Pipeline, error), settings []string, sources ...*sim.Log) *stage {
	s := &stage{t: t, build: build, sources: sources}
	s.options = pipeline.Options{Spec: sim.Load(t, settings...), MaxResultBytes: 2000, MaxParcelBytes: 4000, Spill: s.write}
	s.restart()
	return s
}

func (s *stage) write(o pipeline.Output) { s.pending = append(s.pending, sim.Keep(o)) }

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// restart forgets all that is not committed.
func (s *stage) restart() {
	var err error
	s.Pipeline, err = s.build(s.options)
	s.must(err)
	s.pending = nil
	s.positions = make([]int, len(s.sources))
	var reader *state.Reader
	var saved []state.Input
	if checkpoint, records := s.stored.Open(s.t); checkpoint != nil {
		reader, err = state.NewReader(checkpoint, s.options.Spec.Columns, s.Query.Sections()...)
		s.must(err)
		s.must(reader.Restore(records))
		saved, err = s.Resume(reader)
		s.must(err)
	}
	for i, source := range s.sources {
		s.AddInput("events", source.Number)
		if reader != nil {
			s.must(s.RestoreInput(i, saved[i], reader.Checkpoint()))
			s.positions[i] = int(saved[i].Offset)
		}
	}
	// Chunks are small, so that entries often span them.
	s.log = state.NewWriter(reader, 500, func(key, value []byte) { s.stored.Put(bytes.Clone(key), bytes.Clone(value)) })
	s.log.Checkpoint.SetColumns(s.options.Spec.Columns)
	s.log.Checkpoint.Meaning, s.log.Checkpoint.Job = s.options.Spec.Meaning(), s.options.Spec.Job()
	s.FireAll(s.write)
}

func (s *stage) commit() {
	s.Flush()
	s.Outbox.Drain(s.write)
	inputs := make([]state.Input, len(s.sources))
	for i, source := range s.sources {
		inputs[i] = state.Input{Topic: "events", Partition: source.Number, Offset: int64(s.positions[i])}
	}
	s.log.Begin(s.stored.End())
	s.stored.Put([]byte(state.CheckpointKey), s.Save(s.log, inputs))
	s.pending, s.outputs = nil, append(s.outputs, s.pending...)
}

func (s *stage) read(i int) {
	s.must(s.TakeOne(i, s.sources[i].Records[s.positions[i]], sim.OriginMs+600_000))
	s.positions[i]++
	s.FireAll(s.write)
}

// readAll reads in a fixed random order, and calls after for every record.
func (s *stage) readAll(after func()) {
	var order []int
	for i, source := range s.sources {
		order = append(order, slices.Repeat([]int{i}, len(source.Records)-s.positions[i])...)
	}
	rand.New(rand.NewPCG(1, 3)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	for _, i := range order {
		s.read(i)
		after()
	}
}

// finish reads what is left, fires every window, and returns the outputs as sorted lines.
func (s *stage) finish() (lines []string) {
	s.readAll(func() {})
	s.Tracker().Resume(watermark.End)
	s.FireAll(s.write)
	s.commit()
	for _, o := range s.outputs {
		lines = append(lines, fmt.Sprintf("%d %s %s %s", o.Stream, o.Key, o.Value, o.Headers))
	}
	slices.Sort(lines)
	return lines
}

func logOf(values ...string) *sim.Log {
	log := &sim.Log{Topic: "events"}
	for _, value := range values {
		log.Append(0, []byte("a"), []byte(value))
	}
	return log
}
