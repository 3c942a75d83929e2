package sim

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
)

// Window is one key's window. Size tells those of a roll-up apart.
type Window struct {
	Key, Size      string
	StartMs, EndMs int64
}

// Total is the aggregates count and sum(v).
type Total struct{ Count, Sum int64 }

// Result is the latest revision of a window.
type Result struct {
	Total
	Retracted bool
	revision  int
	value     []byte
}

var history = regexp.MustCompile(`"firing":"\w+","revision":\d+|,"replaces":\[.*\]`)

// Text returns the result without its firing, its revision and what it replaces.
func (r Result) Text() string { return string(history.ReplaceAll(r.value, nil)) }

// Outputs is what a reader makes of a job's topics. It fails the test if
// anything comes twice, or behind a watermark that its writer has published.
type Outputs struct {
	Current map[Window]Result
	// Diverted is by "partition@offset".
	Diverted    map[string]pipeline.Stream
	t           testing.TB
	publishedMs map[int]int64
}

// NewOutputs returns the outputs of a job that has written nothing.
func NewOutputs(t testing.TB) Outputs {
	return Outputs{t: t, Current: map[Window]Result{}, Diverted: map[string]pipeline.Stream{}, publishedMs: map[int]int64{}}
}

// Take takes a committed output, whose bytes it keeps.
func (o Outputs) Take(shard int, out pipeline.Output) {
	switch out.Stream {
	case pipeline.Results:
		if published, ok := o.publishedMs[shard]; ok && o.time(out, "tidemark.event_time") < published {
			o.t.Fatalf("%s, dated %s, follows the watermark %d", out.Value, Header(out, "tidemark.event_time"), published)
		}
		o.takeResult(out.Value)
	case pipeline.Watermarks:
		ms := o.time(out, "tidemark.watermark")
		if ms < o.publishedMs[shard] {
			o.t.Fatalf("the published watermark fell from %d to %d", o.publishedMs[shard], ms)
		}
		o.publishedMs[shard] = ms
	default:
		source := Header(out, "tidemark.partition") + "@" + Header(out, "tidemark.offset")
		if _, twice := o.Diverted[source]; twice {
			o.t.Fatalf("record %s is diverted twice", source)
		}
		o.Diverted[source] = out.Stream
	}
}

// Header returns the value of a header, or "".
func Header(o pipeline.Output, name string) string {
	for _, h := range o.Headers {
		if string(h.Key) == name {
			return string(h.Value)
		}
	}
	return ""
}

func (o Outputs) time(out pipeline.Output, name string) int64 {
	at, err := time.Parse(time.RFC3339, Header(out, name))
	if err != nil {
		o.t.Fatal(err)
	}
	return at.UnixMilli()
}

func (o Outputs) takeResult(value []byte) {
	type span struct {
		Start time.Time `json:"window_start"`
		End   time.Time `json:"window_end"`
	}
	var r struct {
		span
		Key, Window string
		Revision    int
		Retracted   bool
		Replaces    []span
		Count       int64
		Sum         int64 `json:"sum_v"`
	}
	if err := json.Unmarshal(value, &r); err != nil {
		o.t.Fatal(err)
	}
	for _, old := range r.Replaces {
		delete(o.Current, Window{r.Key, r.Window, old.Start.UnixMilli(), old.End.UnixMilli()})
	}
	w := Window{r.Key, r.Window, r.Start.UnixMilli(), r.End.UnixMilli()}
	next := 0
	if before, ok := o.Current[w]; ok {
		next = before.revision + 1
	}
	if r.Revision != next {
		o.t.Fatalf("%s should be revision %d", value, next)
	}
	o.Current[w] = Result{Total{r.Count, r.Sum}, r.Retracted, r.Revision, value}
}

// Keep returns an output that owns its bytes.
func Keep(o pipeline.Output) pipeline.Output {
	o.Key = bytes.Clone(o.Key)
	o.Value = bytes.Clone(o.Value)
	o.Headers = slices.Clone(o.Headers)
	for i, h := range o.Headers {
		o.Headers[i] = event.Header{Key: bytes.Clone(h.Key), Value: bytes.Clone(h.Value)}
	}
	return o
}
