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
// large heap double costs much. A small heap gets more room only while garbage comes fast,
// as fetches do under a backlog, since a quiet process would fill it for no gain.
func Tune(ctx context.Context) {
	if available := shard.AvailableBytes(); available > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(available / 10 * 9)
	}
	if os.Getenv("GOGC") != "" {
		return
	}
	const roomBytes, step = 24 << 20, 5
	const leastPercent, usualPercent, busyPercent = 25, 100, 400
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	tick := time.Tick(250 * time.Millisecond)
	for percent, allocated := uint64(usualPercent), uint64(0); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		metrics.Read(samples)
		live := samples[0].Value.Uint64()
		garbage := samples[1].Value.Uint64() - allocated
		allocated += garbage
		mostPercent := uint64(usualPercent)
		if garbage > roomBytes/2 {
			mostPercent = busyPercent
		}
		// Setting it stops the world, so it moves in steps.
		if next := min(max(100*roomBytes/(live+1)/step*step, leastPercent), mostPercent); next != percent {
			percent = next
			debug.SetGCPercent(int(percent))
		}
	}
}
