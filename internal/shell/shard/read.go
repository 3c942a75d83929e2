package shard

import (
	"time"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
)

const (
	// pollBytes is about the most that is read of one partition before the next.
	pollBytes = 1 << 20
	// batchRecords are decoded at a time, so that their events are placed while still in the cache.
	batchRecords = 256
)

// A poll is what one read of a plan gives.
type poll struct {
	stage.Read
	records []consumer.Entry
	err     error
	ahead
}

// open looks at the next records, but at no more than the read has left.
func (polled *poll) open(p *consumer.Partition, mostRecords, mostBytes int) {
	polled.records, polled.err = p.Lookahead(polled.records, min(mostRecords, polled.MaxRecords), mostBytes)
}

// read carries out the reads of a plan.
func (w *Worker) read(reads []stage.Read) (err error) {
	polls := w.pool.pollsForRound(len(reads))
	nowMs := time.Now().UnixMilli()
	begun := 0
	// A poll that was begun must be finished, even where its turn no longer comes.
	for done := 0; ; done++ {
		for err == nil && !w.stage.Interrupted() && begun < min(len(reads), done+len(polls)) {
			polled := polls[begun%len(polls)]
			polled.Read = reads[begun]
			w.unlocked(func() { w.pool.begin(polled, w.partitions[polled.Input], nowMs) })
			begun++
		}
		if done == begun {
			return err
		}
		polled := polls[done%len(polls)]
		w.finish(polled, err == nil, nowMs)
		if polled.err != nil && err == nil && w.stage.Running() {
			err = w.inputFailed(polled.Input, polled.err)
		}
	}
}

// finish takes a poll that was begun, if it is still wanted, and moves its partition past what was taken.
func (w *Worker) finish(polled *poll, wanted bool, nowMs int64) {
	p := w.partitions[polled.Input]
	w.unlocked(func() { w.pool.awaitOpened(polled) })
	w.starved[polled.Input] = polled.err == nil && len(polled.records) == 0 && p.Waiting()
	for bytesLeft := pollBytes; polled.err == nil; {
		taken := 0
		if wanted {
			taken = w.take(polled, nowMs)
		}
		w.pool.finish(polled)
		bytes := valueBytes(polled.records[:taken])
		p.Skip(taken)
		w.pool.count(taken, bytes, p.Waiting())

		// Without the pool a poll is opened piece by piece, so that its records stay in the cache.
		// It ends where more would have to be decompressed.
		polled.MaxRecords -= taken
		bytesLeft -= bytes
		tookAll := taken > 0 && taken == len(polled.records)
		hasMore := polled.MaxRecords > 0 && bytesLeft > 0 && p.AtHand()
		if w.pool.active || !tookAll || !hasMore || w.stage.Interrupted() {
			return
		}
		w.unlocked(func() { polled.open(p, batchRecords, pieceBytes) })
	}
}

func valueBytes(records []consumer.Entry) (bytes int) {
	for i := range records {
		bytes += len(records[i].Value)
	}
	return bytes
}

// take gives the stage as many of a poll's records as it wants.
func (w *Worker) take(polled *poll, nowMs int64) (taken int) {
	for taken < len(polled.records) && !w.stage.Interrupted() {
		var batch *event.Batch
		w.unlocked(func() { batch = w.decode(polled, taken, nowMs) })
		n := w.stage.Take(polled.Input, batch)
		w.stage.Drain()
		taken += n
		if n < len(batch.Records) || batch.Blocked != nil {
			break
		}
	}
	w.batch.Shrink()
	return taken
}

// decode returns the batch that begins at one of a poll's records.
func (w *Worker) decode(polled *poll, from int, nowMs int64) *event.Batch {
	batch, end := w.pool.decoded(polled, from)
	if batch != nil {
		return batch
	}
	w.stage.Decoder().DecodeBatch(polled.records[from:end], nowMs, &w.batch)
	return &w.batch
}
