package windows_test

import (
	"fmt"
	"log"

	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Windows of 5 s, and a watermark 3 s behind the newest event.
func Example() {
	operator, err := windows.New(windows.Config{
		Kind: windows.Tumbling, Size: windows.Length{N: 5000}, Aggregates: []aggregate.Spec{{Kind: aggregate.Count}},
	})
	if err != nil {
		log.Fatal(err)
	}
	show := func(r *windows.Result) bool {
		fmt.Printf("[%d, %d) counts %s\n", r.StartMs, r.EndMs, r.Table.AppendResult(nil, r.Row, 0))
		return true
	}
	for _, ms := range []int64{1000, 4000, 5000, 2000, 3000, 6000, 7000, 5000, 8000, 4000} {
		e := windows.Event{Key: []byte("a"), Stamp: aggregate.Stamp{TimeMs: ms}, Values: []aggregate.Value{aggregate.Present}}
		if operator.Add(&e, show) == windows.Late {
			fmt.Println(ms, "is late")
		}
		operator.Advance(ms-3000, show)
	}
	// Output:
	// [0, 5000) counts 4
	// 4000 is late
}
