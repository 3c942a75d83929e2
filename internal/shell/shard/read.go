package shard

import (
	"time"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/event"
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
func (w *Worker) read(reads []stage.Read) (err error) {
	lots := w.crew.lotsForRound()
	nowMs := time.Now().UnixMilli()
	begun := 0
	// A lot that was begun must be finished, even where its turn no longer comes.
	for done := 0; ; done++ {
		for err == nil && !w.stage.Interrupted() && begun < min(len(reads), done+len(lots)) {
			l := lots[begun%len(lots)]
			l.Read = reads[begun]
			w.unlocked(func() { w.crew.begin(l, w.partitions[l.Input], nowMs) })
			begun++
		}
		if done == begun {
			return err
		}
		l := lots[done%len(lots)]
		w.crew.awaitOpened(l)
		taken := 0
		if err == nil && l.err == nil {
			taken = w.take(l, nowMs)
		}
		w.crew.finish(l, taken)
		p := w.partitions[l.Input]
		if l.err == nil {
			p.Skip(taken)
			w.starved[l.Input] = len(l.records) == 0 && p.Waiting()
		} else if err == nil && w.stage.Running() {
			err = w.inputFailed(l.Input, l.err)
		}
	}
}

// take gives the stage as many of a lot's records as it wants.
func (w *Worker) take(l *lot, nowMs int64) (taken int) {
	for taken < len(l.records) && !w.stage.Interrupted() {
		var batch *event.Batch
		w.unlocked(func() { batch = w.decode(l, taken, nowMs) })
		n := w.stage.Take(l.Input, batch)
		w.stage.Drain()
		taken += n
		if n < len(batch.Records) || batch.Blocked != nil {
			break
		}
	}
	w.batch.Shrink()
	return taken
}

// decode returns the batch that begins at one of a lot's records.
func (w *Worker) decode(l *lot, from int, nowMs int64) *event.Batch {
	batch, end := w.crew.decoded(l, from)
	if batch != nil {
		return batch
	}
	w.stage.Decoder().DecodeBatch(l.records[from:end], nowMs, &w.batch)
	return &w.batch
}
