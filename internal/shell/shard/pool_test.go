package shard

import (
	"runtime"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
)

func TestThePoolIsForABacklogOfLargeRecords(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	pool := newDecoderPool(func() pipeline.Decoder { return nil })
	defer pool.stop()
	// Without the pool, one compressed partition gives no more in a round.
	const blockBytes = 128 << 10
	for _, c := range []struct {
		recordBytes       int
		hasMore, isActive bool
	}{{1000, true, true}, {1000, false, false}, {150, true, false}} {
		pool.count(blockBytes/c.recordBytes, blockBytes, c.hasMore)
		pool.pollsForRound(1)
		if pool.active != c.isActive {
			t.Errorf("%+v: active is %t", c, pool.active)
		}
	}
}
