package pipeline_test

import (
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/sim"
)

func unrulyTraffic(seed uint64, ticks int64) []*sim.Log {
	source := sim.NewTraffic(seed, 3, 2000)
	source.Stragglers, source.Retries = true, true
	clear(source.Silent)
	for tick := range ticks {
		source.Write(sim.OriginMs + tick*sim.TickMs)
	}
	return source.Logs
}

// jobs has every kind of window, and every step that keeps state.
func jobs() (all [][]string) {
	for _, shape := range sim.Shapes {
		for _, extra := range [][]string{
			{"ALLOWED_LATENESS=2s", "HAVING=count < 6", "DEDUP_BY=id", "DEDUP_FOR=2s"},
			{"OUTPUT_TIMESTAMP=earliest", "UNNEST=items as item"},
			{"WATERMARK=percentile", "LATE_SCOPE=partition"},
		} {
			all = append(all, slices.Concat(sim.Usual, shape, []string{sim.EveryAggregate}, extra))
		}
	}
	return append(all,
		slices.Concat(sim.Usual, []string{"WINDOW_SIZE=1s,2s,6s", "EMPTY_WINDOWS=6s", "ALLOWED_LATENESS=1s", "WINDOW_ALIGN=local", "TIME_ZONE=Asia/Kathmandu"}),
		slices.Concat(sim.Usual, sim.Shapes[1], []string{"AGGREGATES=count, sum(v) / count as mean", "TOP=2 by mean", "EMPTY_WINDOWS=3s"}))
}

func TestRestoreAfterEveryEventChangesNoOutput(t *testing.T) {
	t.Parallel()
	for seed, settings := range jobs() {
		logs := unrulyTraffic(uint64(seed), 60)
		restarted := newStage(t, pipeline.New, settings, logs...)
		restarted.readAll(func() {
			restarted.commit()
			restarted.restart()
		})
		if got, want := restarted.finish(), newStage(t, pipeline.New, settings, logs...).finish(); len(want) < 10 || !slices.Equal(got, want) {
			t.Errorf("%q: got\n%s\nwant\n%s", settings, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

func TestStoredStateFollowsLiveStateNotHistory(t *testing.T) {
	t.Parallel()
	const keys = 20_000
	for _, shape := range []string{"WINDOW=tumbling", "WINDOW=session"} {
		source := logOf()
		random := rand.New(rand.NewPCG(1, 0))
		s := newStage(t, pipeline.New, []string{shape, "WINDOW_SIZE=1h", "WINDOW_GAP=1h", "AGGREGATES=count, sum(v)"}, source)
		send := func(key int) {
			source.Append(0, fmt.Appendf(nil, "%0100d", key), fmt.Appendf(nil, `{"ts":%d,"v":1}`, sim.OriginMs))
			s.read(0)
		}
		storedBytes := func() (sum int) {
			s.commit()
			for _, record := range s.stored.Live() {
				sum += len(record.Value)
			}
			return sum
		}
		for key := range keys {
			send(key)
		}
		live := storedBytes()
		for round := range 100 { // five times the history
			for range keys / 20 {
				send(random.IntN(keys))
			}
			if stored := storedBytes(); stored > live*3/2+1<<20 {
				t.Fatalf("%s, round %d: %d bytes are stored for %d live ones", shape, round, stored, live)
			}
		}
		s.restart()
		if open := s.Query.Size().OpenWindows; open != keys {
			t.Errorf("%s: %d windows are restored, want %d", shape, open, keys)
		}
	}
}

var addSample = flag.Bool("add-sample", false, "write the sample of this release's state format, if there is none")

// sample is state as a release stored it, and the outputs that lie in it.
type sample struct {
	Settings   []string          `json:"settings"`
	Meaning    map[string]string `json:"meaning"`
	Checkpoint string            `json:"checkpoint"`
	Chunks     []sampleChunk     `json:"chunks"`
	Outputs    []string          `json:"outputs"`
}

type sampleChunk struct {
	Offset int64  `json:"offset"`
	Key    string `json:"key"`
	Value  string `json:"value"`
}

func sampleFile(version int) string { return fmt.Sprintf("testdata/state-v%d.json", version) }

// A sample is never changed: a new format adds one, and must still open the others.
func TestStateOfEveryFormatOpens(t *testing.T) {
	if _, err := os.Stat(sampleFile(state.Version)); err != nil && *addSample {
		writeSamples(t)
	}
	for version := 1; version <= state.Version; version++ {
		text, err := os.ReadFile(sampleFile(version))
		if err != nil {
			t.Fatal(err)
		}
		var samples []sample
		if err := json.Unmarshal(text, &samples); err != nil || len(samples) == 0 {
			t.Fatalf("%d samples: %v", len(samples), err)
		}
		for _, stored := range samples {
			s := newStage(t, pipeline.New, stored.Settings, logOf(), logOf(), logOf())
			if now := s.options.Spec.Meaning(); fmt.Sprint(now) != fmt.Sprint(stored.Meaning) {
				t.Errorf("format %d: the settings now mean %v, so state with %v would be refused", version, now, stored.Meaning)
			}
			checkpoint, err := hex.DecodeString(stored.Checkpoint)
			s.must(err)
			for _, chunk := range stored.Chunks {
				value, err := hex.DecodeString(chunk.Value)
				s.must(err)
				s.stored.SkipTo(chunk.Offset)
				s.stored.Put([]byte(chunk.Key), value)
			}
			s.stored.Put([]byte(state.CheckpointKey), checkpoint)
			s.restart()
			clear(s.positions)
			if got := s.finish(); !slices.Equal(got, stored.Outputs) {
				t.Errorf("format %d, %q: got\n%s\nwant\n%s", version, stored.Settings, strings.Join(got, "\n"), strings.Join(stored.Outputs, "\n"))
			}
		}
	}
}

// writeSamples takes the outputs from the stage that wrote the state, not from a restore.
func writeSamples(t *testing.T) {
	var samples []sample
	for _, settings := range jobs() {
		s := newStage(t, pipeline.New, settings, unrulyTraffic(2, 16)...)
		s.readAll(func() {})
		if !strings.Contains(fmt.Sprint(settings), "TOP=") {
			s.Query.FireEarly()
		}
		s.commit()
		stored := sample{Settings: settings, Meaning: s.options.Spec.Meaning()}
		for _, record := range s.stored.Live() {
			key := string(record.Key)
			if key == state.CheckpointKey {
				stored.Checkpoint = hex.EncodeToString(record.Value)
			} else {
				stored.Chunks = append(stored.Chunks, sampleChunk{record.Offset, key, hex.EncodeToString(record.Value)})
			}
		}
		slices.SortFunc(stored.Chunks, func(a, b sampleChunk) int { return int(a.Offset - b.Offset) })
		s.outputs = nil
		stored.Outputs = s.finish()
		samples = append(samples, stored)
	}
	text, err := json.MarshalIndent(samples, "", " ")
	if err == nil {
		err = os.WriteFile(sampleFile(state.Version), append(text, '\n'), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}
