package query_test

import (
	"fmt"
	"testing"

	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

func TestLateEventsOfLargeWindowsCallForAPause(t *testing.T) {
	j := start(t, "WINDOW=sliding", "WINDOW_SIZE=10s", "WINDOW_SLIDE=5s", "ALLOWED_LATENESS=1m", "AGGREGATES=exact_distinct(v)")
	add := func(i int) {
		j.AddOne(&windows.Event{Key: []byte("a"), OwnWatermarkMs: watermark.None, Values: []aggregate.Value{aggregate.Text(fmt.Appendf(nil, "%01000d", i))}}, nil)
	}
	for i := range 2000 {
		add(i)
	}
	j.advance(10 * second)
	for i := 0; !j.Owing(); i++ {
		if i == 20 {
			t.Fatal("no pause was called for")
		}
		add(i)
	}
	if j.Advance(10*second, 0) || !j.Owing() {
		t.Error("there was no pause")
	}
	if !j.Advance(10*second, 0) || j.Owing() {
		t.Error("the pause did not end")
	}
}
