package watermark_test

import (
	"fmt"

	"github.com/tidemark-stream/tidemark/watermark"
)

// The slower of two partitions holds the watermark, until it is proved quiet.
func Example() {
	tracker := watermark.NewTracker(watermark.Config{
		NewGenerator: func() watermark.Generator { return watermark.Bounded(3000) }, BoundMs: 3000, IdleTimeoutMs: 2000,
	})
	fast, slow := tracker.Add(), tracker.Add()
	tracker.Observe(fast, watermark.Event{TimeMs: 20_000, MarkMs: watermark.None}, watermark.End)
	tracker.Observe(slow, watermark.Event{TimeMs: 8000, MarkMs: watermark.None}, watermark.End)
	fmt.Println(tracker.Watermark(), tracker.Holder() == slow)

	for elapsedMs := int64(0); elapsedMs <= 3000; elapsedMs += 1000 {
		probe := tracker.Probe(elapsedMs, watermark.End)
		// Here: ask where the partitions end, and read them that far.
		tracker.CaughtUp(fast, probe)
		tracker.CaughtUp(slow, probe)
	}
	fmt.Println(tracker.Watermark())
	// Output:
	// 5000 true
	// 17000
}

// wholeMinutes is for a producer that finishes each minute before it starts the next.
type wholeMinutes struct{}

func (wholeMinutes) Observe(e watermark.Event) int64 { return e.TimeMs - e.TimeMs%60_000 }
func (wholeMinutes) AppendState(b []byte) []byte     { return b }
func (wholeMinutes) RestoreState([]byte) error       { return nil }

func ExampleGenerator() {
	tracker := watermark.NewTracker(watermark.Config{NewGenerator: func() watermark.Generator { return wholeMinutes{} }})
	tracker.Observe(tracker.Add(), watermark.Event{TimeMs: 130_000, MarkMs: watermark.None}, watermark.End)
	fmt.Println(tracker.Watermark())
	// Output: 120000
}
