package reprocess

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// originMs is a midnight. Tests give times in seconds after it.
const (
	originMs = 1_700_006_400_000
	nowMs    = originMs + 86_400_000
)

func seconds(from, to int64) windows.Span {
	return windows.Span{StartMs: originMs + 1000*from, EndMs: originMs + 1000*to}
}

func load(t testing.TB, settings ...string) *spec.Spec {
	t.Helper()
	var environ []string
	byName := map[string]string{}
	for _, s := range append([]string{"TIME_FIELD=ts", "AGGREGATES=count, sum(v)"}, settings...) {
		name, _, _ := strings.Cut(s, "=")
		byName[name] = s
	}
	for _, s := range byName {
		environ = append(environ, config.Prefix+s)
	}
	cfg, err := config.Load(environ, false)
	if err != nil {
		t.Fatal(err)
	}
	return &cfg.Spec
}

const partitions = 3

// A world is an input topic and a results topic.
type world struct {
	t       testing.TB
	input   []event.Record // in the order of arrival
	results []event.Record
	// read counts the records that runs have read of the input.
	read int
}

func (w *world) send(partition int32, key []byte, value string) {
	n := int64(len(w.input))
	w.input = append(w.input, event.Record{Partition: partition, Offset: n, TimestampMs: nowMs - 1_000_000 + n, Key: key, Value: []byte(value)})
}

func (w *world) sendAt(key string, value int, times ...int64) {
	for _, second := range times {
		w.send(0, []byte(key), fmt.Sprintf(`{"ts":%d,"v":%d}`, originMs+1000*second, value))
	}
}

func (w *world) write(m output.Message) {
	w.results = append(w.results, event.Record{
		Offset: int64(len(w.results)), Key: bytes.Clone(m.Key), Value: bytes.Clone(m.Value),
		Headers: []event.Header{{Key: m.Headers[0].Key, Value: bytes.Clone(m.Headers[0].Value)}},
	})
}

// runLive gives the input to the real pipeline, as STOP_AT=end would.
func (w *world) runLive(job *spec.Spec) {
	w.t.Helper()
	write := func(o pipeline.Output) {
		if o.Stream == pipeline.Results {
			w.write(o.Message)
		}
	}
	p, err := pipeline.New(pipeline.Options{Spec: job, Spill: write})
	if err != nil {
		w.t.Fatal(err)
	}
	var used int32
	for _, r := range w.input {
		used = max(used, r.Partition+1)
	}
	for partition := range used {
		p.AddInput("", partition)
	}
	for i, r := range w.input {
		if err := p.TakeOne(int(r.Partition), r, nowMs); err != nil {
			w.t.Fatal(err)
		}
		p.FireAll(write)
		if job.EarlyInterval > 0 && i%40 == 0 {
			for !p.Query.FireEarly() {
				p.Outbox.Drain(write)
			}
		}
	}
	p.Tracker().Resume(watermark.End)
	p.FireAll(write)
}

func logOf(records []event.Record, partitions int32, read *int) complete.Log {
	var log complete.Log
	for partition := range partitions {
		log.Extents = append(log.Extents, complete.Extent{Partition: partition, To: int64(len(records))})
	}
	log.Open = func(extents []complete.Extent) complete.Cursor { return &cursor{records, slices.Clone(extents), read} }
	return log
}

// A cursor gives a few records at a time. A record's offset is its place among those of all partitions.
type cursor struct {
	records []event.Record
	left    []complete.Extent
	read    *int
}

func (c *cursor) Next(i int) (run []event.Record, _ error) {
	for e := &c.left[i]; e.From < e.To && len(run) < 7; e.From++ {
		if r := c.records[e.From]; r.Partition == e.Partition {
			run = append(run, r)
		}
	}
	*c.read += len(run)
	return run, nil
}

func (c *cursor) Close() {}

// A transaction commits to a world's results, and is killed after so many commits if that is positive.
type transaction struct {
	w       *world
	encoder *output.Encoder
	open    world
	killAt  int
}

var errKilled = errors.New("killed")

func (x *transaction) Write(_ Change, r *output.Result) { x.open.write(x.encoder.Result(r)) }

func (x *transaction) Settle() error {
	if len(x.open.results) == 0 {
		return nil
	}
	for _, r := range x.open.results {
		x.w.write(output.Message{Key: r.Key, Value: r.Value, Headers: r.Headers})
	}
	x.open.results, x.killAt = nil, x.killAt-1
	if x.killAt == 0 {
		return errKilled
	}
	return nil
}

func (w *world) try(o Options, killAt int) (Summary, error) {
	w.t.Helper()
	_, span, err := Needs(o.Spec, o.Range)
	if err != nil {
		w.t.Fatal(err)
	}
	reading := complete.Options{Spec: o.Spec, NowMs: nowMs, MemoryBytes: o.MemoryBytes / 4}
	if o.Input, err = complete.Survey(reading, logOf(w.input, partitions, &w.read), span); err != nil {
		return Summary{}, err
	}
	o.Results = logOf(w.results, 1, new(int))
	o.NowMs = nowMs
	o.Output = &transaction{w: w, encoder: output.NewEncoder(o.Spec.Output), killAt: killAt}
	o.Live = Live{Finished: true, NewestMs: watermark.None}
	run, err := New(o)
	if err != nil {
		w.t.Fatal(err)
	}
	for err == nil && !run.Finished() {
		err = run.Pass()
	}
	return run.Summary, err
}

func (w *world) reprocess(o Options) Summary {
	w.t.Helper()
	s, err := w.try(o, 0)
	if err != nil {
		w.t.Fatal(err)
	}
	return s
}

// A row is a result as a reader sees it, which shares no code with the product's reader.
type row struct {
	name string
	windows.Span
	revision  int
	firing    string
	retracted bool
	replaces  []string
	columns   map[string]any
}

func parseRow(t testing.TB, value []byte) row {
	t.Helper()
	var m map[string]any
	if err := json.Unmarshal(value, &m); err != nil {
		t.Fatal(err)
	}
	if payload, ok := m["payload"].(map[string]any); ok {
		m = payload
	}
	spanOf := func(m map[string]any) windows.Span {
		ms := func(v any) int64 {
			if text, ok := v.(string); ok {
				at, _ := time.Parse(time.RFC3339, text)
				return at.UnixMilli()
			}
			return int64(v.(float64))
		}
		return windows.Span{StartMs: ms(m["window_start"]), EndMs: ms(m["window_end"])}
	}
	name := func(s windows.Span) string {
		key, _ := json.Marshal([]any{m["key"], m["key_encoding"], m["a"], m["b"], m["window"]})
		return fmt.Sprintf("%s [%d,%d)", key, s.StartMs-originMs, s.EndMs-originMs)
	}
	r := row{name: name(spanOf(m)), Span: spanOf(m), revision: int(m["revision"].(float64)), firing: m["firing"].(string), retracted: m["retracted"] == true}
	replaces, _ := m["replaces"].([]any)
	if text, ok := m["replaces"].(string); ok {
		if err := json.Unmarshal([]byte(text), &replaces); err != nil {
			t.Fatal(err)
		}
	}
	for _, span := range replaces {
		r.replaces = append(r.replaces, name(spanOf(span.(map[string]any))))
	}
	for _, member := range []string{"key", "key_encoding", "a", "b", "window", "window_start", "window_end", "revision", "firing", "replaces", "retracted"} {
		delete(m, member)
	}
	maps.DeleteFunc(m, func(_ string, v any) bool { return v == nil })
	r.columns = m
	return r
}

// view returns what a reader holds of the windows within a span, and fails unless every revision is above the last.
func (w *world) view(within windows.Span, keepEmpty bool) map[string]string {
	w.t.Helper()
	highest := map[string]row{}
	for _, record := range w.results {
		r := parseRow(w.t, record.Value)
		if last, ok := highest[r.name]; ok && r.revision <= last.revision {
			w.t.Fatalf("%s follows revision %d", record.Value, last.revision)
		}
		highest[r.name] = r
	}
	view := map[string]string{}
	for name, r := range highest {
		if !r.retracted && (keepEmpty || r.columns["count"] != 0.0) && r.StartMs >= within.StartMs && r.EndMs <= within.EndMs {
			view[name] = fmt.Sprint(r.columns)
		}
	}
	for _, r := range highest {
		for _, name := range r.replaces {
			delete(view, name)
		}
	}
	return view
}

// since describes the results from one on, with times in seconds.
func (w *world) since(first int) (lines []string) {
	for _, record := range w.results[first:] {
		r := parseRow(w.t, record.Value)
		line := fmt.Sprintf("[%d,%d) %s#%d count=%v", (r.StartMs-originMs)/1000, (r.EndMs-originMs)/1000, r.firing, r.revision, r.columns["count"])
		if r.retracted {
			line += " retracted"
		}
		if len(r.replaces) > 0 {
			line += fmt.Sprint(" replaces ", len(r.replaces))
		}
		lines = append(lines, line)
	}
	return lines
}

// wantWrites runs twice, since the second run must write nothing.
func (w *world) wantWrites(o Options, want ...string) Summary {
	w.t.Helper()
	before := len(w.results)
	s := w.reprocess(o)
	w.reprocess(o)
	if got := w.since(before); !slices.Equal(got, want) {
		w.t.Fatalf("wrote %q, want %q", got, want)
	}
	return s
}
