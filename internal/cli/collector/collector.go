// Package collector fits Go's garbage collector to a process that is tidemark's alone.
package collector

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/tidemark-stream/tidemark/internal/shell/shard"
)

// Tune follows the container and the heap until ctx ends, unless GOMEMLIMIT or GOGC say
// otherwise. State holds few pointers, so collecting often costs little, where letting a
// large heap double costs much.
func Tune(ctx context.Context) {
	if available := shard.AvailableBytes(); available > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(available / 10 * 9)
	}
	if os.Getenv("GOGC") != "" {
		return
	}
	const roomBytes, leastPercent, step = 24 << 20, 25, 5
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	tick := time.Tick(250 * time.Millisecond)
	for percent := uint64(100); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		metrics.Read(live)
		// Setting it stops the world, so it moves in steps.
		if next := min(max(100*roomBytes/(live[0].Value.Uint64()+1)/step*step, leastPercent), 100); next != percent {
			percent = next
			debug.SetGCPercent(int(percent))
		}
	}
}
