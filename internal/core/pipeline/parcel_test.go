package pipeline_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/sim"
	"github.com/tidemark-stream/tidemark/internal/wire"
)

// route returns the parcels that one router sends to the shard of the key "a".
func route(t testing.TB, settings []string, values ...string) *sim.Log {
	router := newStage(t, pipeline.NewRouter, append(settings, "SHARDS=2"), logOf(values...))
	parcels := logOf()
	router.readAll(func() {})
	router.commit()
	for _, o := range router.outputs {
		if o.Stream == pipeline.Parcels && bytes.Contains(o.Value, []byte("\x01a")) {
			parcels.Append(0, nil, o.Value)
		}
	}
	return parcels
}

func TestLateEventsWithManyWindowsComeInSmallParcels(t *testing.T) {
	settings := []string{"SHARDS=2", "WINDOW=sliding", "WINDOW_SIZE=1d", "WINDOW_SLIDE=1m", "ALLOWED_LATENESS=1d"}
	if parcels := route(t, settings, append([]string{at(0)}, slices.Repeat([]string{at(-60_000)}, 30)...)...).Records; len(parcels) < 10 {
		t.Errorf("43,200 possible results come in %d parcels", len(parcels))
	}
}

func TestParcelsOutliveAChangeOfAggregates(t *testing.T) {
	value := fmt.Sprintf(`{"ts":%d,"v":2,"w":3}`, sim.OriginMs)
	parcels := route(t, []string{"AGGREGATES=max_by(w, v) as best, min(v), sum(v)"}, value, value)
	lines := newStage(t, pipeline.NewWindows, []string{"SHARDS=2", "AGGREGATES=sum(v), sum(w), max_by(w, v) as best"}, parcels).finish()
	if len(lines) != 1 || !strings.Contains(lines[0], `"sum_v":4,"sum_w":null,"best":3}`) {
		t.Errorf("got %q", lines)
	}
}

// slowRegistry has a schema once it has been asked for it.
type slowRegistry map[format.SchemaID]bool

func (r slowRegistry) Schema(id format.SchemaID) (format.Schema, error) {
	if !r[id] {
		r[id] = true
		return format.Schema{}, errors.New("ask again")
	}
	return format.Schema{Format: format.Avro, Text: `{"type":"record","name":"E","fields":[{"name":"ts","type":"long"}]}`}, nil
}

func TestParcelOfFormatOneIsPlacedWholeOrNotAtAll(t *testing.T) {
	parcel := binary.BigEndian.AppendUint64([]byte{1}, sim.OriginMs)
	for schema := range byte(3) {
		parcel = wire.AppendVarints(parcel, 0, 0, int64(schema), sim.OriginMs, 0, 1000, 0)
		parcel = wire.AppendNullable(wire.AppendNullable(parcel, []byte("a")), binary.AppendVarint([]byte{0, 0, 0, 0, schema + 1}, sim.OriginMs))
	}
	s := newStage(t, pipeline.NewWindows, []string{"SHARDS=2"}, logOf())
	s.options.Spec.Event.Format = format.Avro
	s.options.Spec.Event.Registry = slowRegistry{}
	s.restart()
	waits := 0
	for ; waits < 10 && s.TakeOne(0, event.Record{Value: parcel}, sim.OriginMs) != nil; waits++ {
		// An early firing may end a transaction at any moment.
		s.Query.FireEarly()
		s.commit()
		s.restart()
	}
	if lines := s.finish(); waits != 3 || len(lines) != 1 || !strings.Contains(lines[0], `"revision":0,"count":3}`) {
		t.Errorf("after %d waits: %q", waits, lines)
	}
}

func FuzzParcel(f *testing.F) {
	settings := []string{"SHARDS=2", "AGGREGATES=count, sum(v), last(v)"}
	for _, r := range route(f, settings, at(60_000), at(0)).Records {
		f.Add(r.Value)
	}
	job := sim.Load(f, settings...)
	f.Fuzz(func(t *testing.T, parcel []byte) {
		p, err := pipeline.NewWindows(pipeline.Options{Spec: job, Spill: func(pipeline.Output) {}})
		if err == nil {
			err = p.TakeOne(p.AddInput("parcels", 0), event.Record{Value: parcel}, sim.OriginMs)
		}
		if err != nil && !errors.Is(err, pipeline.ErrParcel) {
			t.Fatal(err)
		}
	})
}
