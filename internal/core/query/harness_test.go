package query_test

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

func load(tb testing.TB, settings ...string) *spec.Spec {
	tb.Helper()
	environ := []string{spec.Prefix + "KEY_FIELDS=k"}
	for _, setting := range settings {
		environ = append(environ, spec.Prefix+setting)
	}
	c, err := config.Load(environ, false)
	if err != nil {
		tb.Fatalf("%q: %v", settings, err)
	}
	return &c.Spec
}

// job runs a query over a state topic in memory.
type job struct {
	testing.TB
	*query.Query
	spec *spec.Spec
	// pause is asked after each result, and whenPaused is called at each pause.
	pause      func() bool
	whenPaused func()

	results               []string
	watermarkMs, newestMs int64
	offset                int64

	log          *state.Writer
	stored       map[string]state.Record
	checkpoint   []byte
	stateOffset  int64
	writtenBytes int
}

func start(tb testing.TB, settings ...string) *job {
	tb.Helper()
	j := &job{
		TB: tb, spec: load(tb, settings...), stored: map[string]state.Record{}, watermarkMs: watermark.None, newestMs: watermark.None,
		pause: func() bool { return false }, whenPaused: func() {},
	}
	j.open()
	return j
}

func (j *job) must(err error) {
	j.Helper()
	if err != nil {
		j.Fatal(err)
	}
}

func (j *job) open() {
	var err error
	j.Query, err = query.New(j.spec)
	j.must(err)
	j.Attach(&outlet{job: j, encoder: output.NewEncoder(j.spec.Output)})
	var reader *state.Reader
	if j.checkpoint != nil {
		c, err := state.DecodeCheckpoint(j.checkpoint)
		j.must(err)
		reader, err = state.NewReader(c, j.spec.Columns, j.Sections()...)
		j.must(err)
		j.must(reader.Restore(slices.Values(j.records())))
		j.Resume(reader.Checkpoint())
	}
	j.log = state.NewWriter(reader, 4<<10, func(key, value []byte) {
		j.stored[string(key)] = state.Record{Offset: j.stateOffset, Key: key, Value: bytes.Clone(value)}
		j.stateOffset++
		if value == nil {
			delete(j.stored, string(key))
		}
		j.writtenBytes += len(value)
	})
	j.log.Checkpoint.SetColumns(j.spec.Columns)
}

func (j *job) records() []state.Record {
	return slices.SortedFunc(maps.Values(j.stored), func(a, b state.Record) int { return cmp.Compare(a.Offset, b.Offset) })
}

func (j *job) commit() {
	j.log.Begin(j.stateOffset)
	j.checkpoint = j.log.Save(nil, j.Sections()...)
}

// restart commits and restores, with other settings if any are given.
func (j *job) restart(settings ...string) {
	j.commit()
	if len(settings) > 0 {
		j.spec = load(j, settings...)
	}
	j.open()
}

// keyOf encodes a key as the decoder does. A slash parts the fields r and k, and "~" is null.
func keyOf(text string) []byte {
	fields := strings.Split(text, "/")
	if len(fields) == 1 {
		return []byte(strings.TrimPrefix(text, "~"))
	}
	key := []byte{0xFE}
	for i, field := range fields {
		value := []byte(field)
		if field == "~" {
			value = nil
		}
		key = wire.AppendNullable(wire.AppendSized(key, "rk"[i:i+1]), value)
	}
	return key
}

// add places an event in which every field holds v.
func (j *job) add(key string, timeMs int64, v aggregate.Value, id string) query.Fate {
	j.offset++
	j.newestMs = max(j.newestMs, timeMs)
	e := windows.Event{Key: keyOf(key), Stamp: aggregate.Stamp{TimeMs: timeMs, Offset: j.offset}, OwnWatermarkMs: watermark.None}
	var ranks []aggregate.Value
	for _, a := range j.spec.Windows.Aggregates {
		e.Values = append(e.Values, v)
		if a.Kind == aggregate.Count {
			e.Values[len(e.Values)-1] = aggregate.Present
		} else if a.Kind.Ranked() {
			ranks = append(ranks, v)
		}
	}
	e.Values = append(e.Values, ranks...)
	var idBytes []byte
	if id != "" {
		idBytes = []byte(id)
	}
	fate := j.AddOne(&e, idBytes)
	if j.Owing() {
		j.whenPaused()
		j.advance(j.watermarkMs)
	}
	return fate
}

func number(n int) aggregate.Value { return aggregate.Decimal(int64(n), 0) }

func (j *job) advance(ms int64) {
	for j.watermarkMs = max(j.watermarkMs, ms); !j.Advance(j.watermarkMs, j.newestMs); {
		j.whenPaused()
	}
}

func (j *job) take() (results []string) {
	results, j.results = j.results, nil
	return results
}

var brief = strings.NewReplacer(`{"key":`, "", `,"window_start":`, " ", `,"window_end":`, "-", `,"firing":`, " ", `,"revision":`, " ",
	`"`, "", "1970-01-01T00:", "", ".000Z", "", ",", " ")

// expect compares the results since the last call, in a brief form and in order.
func (j *job) expect(want ...string) {
	j.Helper()
	got := j.take()
	for i := range got {
		got[i] = brief.Replace(strings.TrimSuffix(got[i], "}"))
	}
	if !slices.Equal(got, want) {
		j.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

// outlet collects a job's results, with the winners of a window in their places as an outbox has them.
type outlet struct {
	*job
	encoder *output.Encoder
	// places are those of the last results, which are the winners so far of the window ranked.
	places []int
	ranked output.Result
}

func (o *outlet) Put(r *output.Result) {
	if r.Rank == 0 && !r.Retracted || r.Span != o.ranked.Span || r.Window != o.ranked.Window || len(o.places) > len(o.results) {
		o.places = nil
		o.ranked = *r
	}
	at, _ := slices.BinarySearch(o.places, r.Place+1)
	o.results = slices.Insert(o.results, len(o.results)-len(o.places)+at, string(o.encoder.Result(r).Value))
	o.places = slices.Insert(o.places, at, r.Place)
}

func (o *outlet) Full(amidTop bool) bool {
	const takenAmidTop = 2000
	if amidTop && (len(o.places) == 0 || len(o.places)%takenAmidTop != 0) {
		return false
	}
	return o.pause()
}
