package series_test

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/kept"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func tryLoad(settings ...string) (*spec.Spec, error) {
	var environ []string
	for _, setting := range slices.Concat([]string{"TIME_FIELD=ts", "TIME_FORMAT=unix_ms", "KEY_FIELDS=k"}, settings) {
		environ = append(environ, spec.Prefix+setting)
	}
	c, err := config.Load(environ, false)
	return &c.Spec, err
}

// job runs a real query over a state topic in memory.
type job struct {
	testing.TB
	*query.Query
	spec    *spec.Spec
	decoder *event.Decoder
	encoder *output.Encoder
	batch   event.Batch

	// full is asked after each result, and whenPaused is called at each pause.
	full       func() bool
	whenPaused func()
	results    []string

	watermarkMs, newestMs int64
	offset                int64

	log *state.Writer
	// compacted has the state topic's latest record for each key, and unread those that the copy has yet to follow.
	compacted    map[string]state.Record
	unread       []state.Record
	stateOffset  int64
	writtenBytes int
	checkpoint   []byte
	copy         *query.Query
	copyReader   *state.Reader
}

func start(tb testing.TB, settings ...string) *job {
	j := &job{TB: tb, compacted: map[string]state.Record{}, watermarkMs: watermark.None, newestMs: watermark.None}
	j.full = func() bool { return false }
	j.whenPaused = func() {}
	j.configure(must(tryLoad(settings...)))
	j.takeOver(must(query.New(j.spec)), nil)
	return j
}

func (j *job) configure(s *spec.Spec) {
	j.spec = s
	j.decoder = must(event.NewDecoder(s.Event))
	j.encoder = output.NewEncoder(s.Output)
	j.copy = nil
}

func (j *job) Put(r *output.Result) { j.results = append(j.results, string(j.encoder.Result(r).Value)) }
func (j *job) Full(bool) bool       { return j.full() }

func (j *job) takeOver(q *query.Query, reader *state.Reader) {
	j.Query = q
	q.Attach(j)
	if reader != nil {
		q.Resume(reader.Checkpoint())
	}
	j.log = state.NewWriter(reader, 4<<10, func(key, value []byte) {
		record := state.Record{Offset: j.stateOffset, Key: key, Value: bytes.Clone(value)}
		j.stateOffset++
		j.writtenBytes += len(value)
		j.compacted[string(key)] = record
		if value == nil {
			delete(j.compacted, string(key))
		}
		if j.copy != nil {
			j.unread = append(j.unread, record)
		}
	})
	j.log.Checkpoint.SetColumns(j.spec.Columns)
}

func (j *job) commit() {
	j.log.Begin(j.stateOffset)
	j.log.Checkpoint.Job = j.spec.Job()
	j.log.Checkpoint.KeptSeries = j.spec.KeptSeries()
	if j.spec.Query.SeriesAreKept {
		j.log.Checkpoint.Job = nil // A stage writes that of its own settings, which have no series.
	}
	if j.newestMs != watermark.None {
		j.log.Checkpoint.NewestMs = new(j.newestMs)
	}
	j.checkpoint = j.log.Save(nil, j.Sections()...)
	if j.copy == nil {
		return
	}
	for _, record := range j.unread {
		must(0, j.copyReader.Apply(record))
	}
	j.unread = nil
	must(0, j.copyReader.Settle(must(state.DecodeCheckpoint(j.checkpoint))))
}

func (j *job) restored() (*query.Query, *state.Reader) {
	q := must(query.New(j.spec))
	reader := must(state.NewReader(must(state.DecodeCheckpoint(j.checkpoint)), j.spec.Columns, q.Sections()...))
	records := slices.SortedFunc(maps.Values(j.compacted), func(a, b state.Record) int { return cmp.Compare(a.Offset, b.Offset) })
	must(0, reader.Restore(slices.Values(records)))
	return q, reader
}

// restart commits, and goes on from a fresh restore.
func (j *job) restart() {
	j.commit()
	j.takeOver(j.restored())
}

// handOver commits, and has the owner and its warm copy change places.
func (j *job) handOver() {
	j.commit()
	if j.copy == nil {
		j.copy, j.copyReader = j.restored()
	}
	next, reader := j.copy, j.copyReader
	j.copy, j.copyReader = j.Query, j.log.Reader(j.Sections()...)
	j.takeOver(next, reader)
}

// deploy restarts with other settings, and keeps up the aggregates that they lack.
func (j *job) deploy(settings ...string) {
	j.commit()
	next, _ := kept.Spec(must(tryLoad(settings...)), must(state.DecodeCheckpoint(j.checkpoint)))
	j.configure(next)
	j.takeOver(j.restored())
}

func (j *job) addAt(partition int32, offset int64, payload string) query.Fate {
	j.decoder.DecodeBatch([]event.Record{{Value: []byte(payload)}}, 0, &j.batch)
	e := &j.batch.Events[0]
	if e.Kind != event.Data {
		j.Fatalf("%s: %v", payload, e.Invalid)
	}
	j.newestMs = max(j.newestMs, e.TimeMs)
	stamp := aggregate.Stamp{TimeMs: e.TimeMs, Partition: partition, Offset: offset}
	return j.AddOne(&windows.Event{Key: e.Key, Values: e.Values, Stamp: stamp, OwnWatermarkMs: watermark.None}, e.ID)
}

// add takes events of the key a, each given by its members.
func (j *job) add(events ...string) {
	for _, members := range events {
		j.offset++
		if fate := j.addAt(0, j.offset, `{"k":"a",`+members+`}`); fate != query.Placed {
			j.Fatalf("%s has the fate %d", members, fate)
		}
	}
}

func (j *job) advance(ms int64) {
	for j.watermarkMs = max(j.watermarkMs, ms); !j.Advance(j.watermarkMs, j.newestMs); {
		j.whenPaused()
	}
}

func (j *job) read(q *query.Query, key string, atMs int64) string {
	r, _ := q.Read([]byte(key), atMs, 0, query.ReadLimits{MergeBytes: 1 << 20, ShownBytes: 1 << 20})
	if r == nil {
		return ""
	}
	return string(j.encoder.AppendOpen(nil, r))
}

var brief = strings.NewReplacer(`{"key":"a","window_start":`, "", `,"window_end":`, "-", `,"firing":"on_time","revision":0`, "",
	`"`, "", "1970-01-01T00:", "", ".000Z", "", ",", " ", "}", "")

// expect compares the results since the last call, in a brief form.
func (j *job) expect(want ...string) {
	j.Helper()
	var got []string
	for _, result := range j.results {
		got = append(got, brief.Replace(result))
	}
	j.results = nil
	if !slices.Equal(got, want) {
		j.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func (j *job) expectWarning(words string) {
	j.Helper()
	if said := strings.Join(j.Warnings(), "\n"); !strings.Contains(said, words) || words == "" && said != "" {
		j.Errorf("the warnings are %q, want %q", said, words)
	}
}
