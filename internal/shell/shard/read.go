package shard

import (
	"time"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
)

const (
	// runBytes is the most that is read of one partition before the next.
	runBytes = 1 << 20
	// batchRecords are decoded at a time, so that their events are placed while still in the cache.
	batchRecords = 256
)

// A lot is what one read of a plan gives.
type lot struct {
	stage.Read
	records []consumer.Entry
	err     error
	ahead
}

func (l *lot) open(p *consumer.Partition) {
	l.records, l.err = p.Lookahead(l.records, l.MaxRecords, runBytes)
}

// read carries out the reads of a plan.
func (r *run) read(reads []stage.Read) (err error) {
	lots := r.crew.lotsForRound()
	nowMs := time.Now().UnixMilli()
	// A lot that was begun must be finished, even where its turn no longer comes.
	for begun, done := 0, 0; ; done++ {
		for ; err == nil && !r.stage.Interrupted() && begun < min(len(reads), done+len(lots)); begun++ {
			l := lots[begun%len(lots)]
			l.Read = reads[begun]
			r.crew.begin(l, r.partitions[l.Input], nowMs)
		}
		if done == begun {
			return err
		}
		l, taken := lots[done%len(lots)], 0
		r.crew.awaitOpened(l)
		if err == nil && l.err == nil {
			taken, err = r.take(l, nowMs)
		}
		r.crew.finish(l, taken)

		p := r.partitions[l.Input]
		if l.err == nil {
			p.Skip(taken)
			r.starved[l.Input] = len(l.records) == 0 && p.Waiting()
		} else if err == nil {
			err = r.inputFailed(l.Input, l.err)
		}
	}
}

// take gives the stage as many of a lot's records as it wants.
func (r *run) take(l *lot, nowMs int64) (taken int, err error) {
	for more := true; more && taken < len(l.records) && !r.stage.Interrupted(); {
		batch, end := r.crew.decoded(l, taken)
		if batch == nil {
			batch = &r.batch
			r.stage.Decoder().DecodeBatch(l.records[taken:end], nowMs, batch)
		}
		var n int
		n, err = r.stage.Take(l.Input, batch)
		taken += n
		more = err == nil && n == len(batch.Records) && batch.Blocked == nil
	}
	return taken, err
}
