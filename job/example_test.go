package job_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/tidemark-stream/tidemark/job"
	"github.com/tidemark-stream/tidemark/watermark"
)

// reading is what a meter sends, as a line such as "north/7 61 250".
type reading struct {
	Meter  string `json:"meter"`
	Second int64  `json:"second"`
	Watts  int64  `json:"watts"`
}

func decodeReading(value []byte) (any, error) {
	var r reading
	_, err := fmt.Sscanf(string(value), "%s %d %d", &r.Meter, &r.Second, &r.Watts)
	return r, err
}

// previousEvent trusts a time only once another event has followed it.
type previousEvent struct{ pendingMs int64 }

func (g *previousEvent) Observe(e watermark.Event) (trustedMs int64) {
	trustedMs = min(g.pendingMs, e.TimeMs)
	g.pendingMs = e.TimeMs
	return trustedMs
}

func (g *previousEvent) AppendState(b []byte) []byte { return binary.AppendVarint(b, g.pendingMs) }

func (g *previousEvent) RestoreState(b []byte) error {
	var size int
	if g.pendingMs, size = binary.Varint(b); size <= 0 {
		return errors.New("the generator's state is cut short")
	}
	return nil
}

var meters = job.Options{
	Settings: map[string]string{
		"TIME_FIELD": "second", "TIME_FORMAT": "unix_s", "KEY_FIELDS": "district(meter)", "WINDOW_SIZE": "1m", "AGGREGATES": "sum(watts)",
	},
	NewGenerator: func() watermark.Generator { return &previousEvent{watermark.None} },
	Decode:       decodeReading,
	Functions: map[string]job.Function{"district": func(args []string) (string, error) {
		district, _, _ := strings.Cut(args[0], "/")
		return district, nil
	}},
}

// A job with a format, a watermark and a function of its own. With
// Environ: os.Environ(), job.Run(ctx, meters) is the same job on Kafka.
func Example() {
	// The reading at second 900 is from a clock that jumped, and closes nothing.
	readings := "north/7 10 100\nnorth/8 900 1\nnorth/7 20 50\nnorth/7 61 5\nnorth/8 62 5\n"
	if err := job.Replay(context.Background(), meters, strings.NewReader(readings), os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"stream":"results","line":5,"value":{"key":"north","window_start":"1970-01-01T00:00:00.000Z","window_end":"1970-01-01T00:01:00.000Z","firing":"on_time","revision":0,"sum_watts":150},"headers":{"tidemark.event_time":"1970-01-01T00:00:59.999Z"}}
	// {"stream":"results","line":null,"value":{"key":"north","window_start":"1970-01-01T00:01:00.000Z","window_end":"1970-01-01T00:02:00.000Z","firing":"on_time","revision":0,"sum_watts":10},"headers":{"tidemark.event_time":"1970-01-01T00:01:59.999Z"}}
	// {"stream":"results","line":null,"value":{"key":"north","window_start":"1970-01-01T00:15:00.000Z","window_end":"1970-01-01T00:16:00.000Z","firing":"on_time","revision":0,"sum_watts":1},"headers":{"tidemark.event_time":"1970-01-01T00:15:59.999Z"}}
}
