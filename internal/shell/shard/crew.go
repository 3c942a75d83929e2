package shard

import (
	"runtime"
	"sync/atomic"

	"github.com/tidemark-stream/tidemark/consumer"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
)

const (
	// More helpers would wait for the loop, which places every event.
	maxHelpers = 3
	// Handing work to another core costs CPU. It pays under a backlog of records that are costly to decode.
	crewRoundBytes, crewRecordBytes = 256 << 10, 384
	// A piece ends at batchRecords or at pieceBytes.
	pieceBytes = 128 << 10
	maxPieces  = 32
	// A piece in which UNNEST finds more events is left to the loop, which holds one at a time.
	maxPieceEvents = 4 << 10
)

// A crew opens and decodes lots on other cores, ahead of the loop. It changes no
// outcome: the loop still takes the events in order, and decodes whatever the crew left.
type crew struct {
	tasks chan func(pipeline.Decoder)
	own   pipeline.Decoder // for the tasks that the loop does while it waits
	lots  []*lot
	// active is chosen for each round, by what the last one took.
	active         bool
	records, bytes int
}

// ahead is the crew's part of a lot.
type ahead struct {
	opened chan struct{}
	pieces [maxPieces]piece
	// Of the first count pieces, the loop has waited for those before next.
	count, next int
	unwanted    atomic.Bool
}

type piece struct {
	from, to int // among the lot's records
	batch    event.Batch
	done     chan struct{}
}

// newCrew takes a source of decoders, which is nil where there is nothing to decode.
func newCrew(fork func() pipeline.Decoder) *crew {
	c := &crew{lots: []*lot{{}}}
	helpers := min(runtime.GOMAXPROCS(0)-1, maxHelpers)
	if fork == nil || helpers == 0 {
		return c
	}
	c.own, c.lots = fork(), make([]*lot, helpers+1)
	c.tasks = make(chan func(pipeline.Decoder), len(c.lots)*(maxPieces+1))
	for i := range c.lots {
		l := &lot{}
		l.opened = make(chan struct{}, 1)
		for j := range l.pieces {
			l.pieces[j].done = make(chan struct{}, 1)
		}
		c.lots[i] = l
	}
	for range helpers {
		go func(decoder pipeline.Decoder) {
			for task := range c.tasks {
				task(decoder)
			}
		}(fork())
	}
	return c
}

func (c *crew) dismiss() {
	if c.tasks != nil {
		close(c.tasks)
	}
}

// lotsForRound returns as many lots as may be begun at once.
func (c *crew) lotsForRound() []*lot {
	c.active = c.tasks != nil && c.bytes >= max(crewRoundBytes, c.records*crewRecordBytes)
	c.records, c.bytes = 0, 0
	if c.active {
		return c.lots
	}
	return c.lots[:1]
}

func (c *crew) begin(l *lot, p *consumer.Partition, nowMs int64) {
	l.count, l.next = 0, 0
	if !c.active {
		l.open(p)
		return
	}
	l.unwanted.Store(false)
	c.tasks <- func(pipeline.Decoder) {
		l.open(p)
		for from := 0; l.err == nil && from < len(l.records) && l.count < maxPieces; l.count++ {
			piece := &l.pieces[l.count]
			piece.from, piece.to = from, pieceEnd(l.records, from)
			from = piece.to
			c.tasks <- func(decoder pipeline.Decoder) { l.decode(piece, decoder, nowMs) }
		}
		l.opened <- struct{}{}
	}
}

func pieceEnd(records []consumer.Entry, from int) int {
	to := from
	for bytes := 0; to < min(len(records), from+batchRecords) && bytes < pieceBytes; to++ {
		bytes += len(records[to].Value)
	}
	return to
}

func (l *lot) decode(p *piece, decoder pipeline.Decoder, nowMs int64) {
	if !l.unwanted.Load() {
		decoder.DecodeBatch(l.records[p.from:p.to], nowMs, &p.batch)
		// What stopped it may be gone by the record's turn, and the loop's decoder will tell.
		p.batch.Blocked = nil
		if cap(p.batch.Events) > maxPieceEvents {
			p.batch = event.Batch{}
		}
	}
	p.done <- struct{}{}
}

func (c *crew) awaitOpened(l *lot) {
	if c.active {
		c.await(l.opened)
	}
}

// await does tasks until the signal comes.
func (c *crew) await(signal <-chan struct{}) {
	for len(signal) == 0 {
		select {
		case <-signal:
			return
		case task := <-c.tasks:
			task(c.own)
		}
	}
	<-signal
}

// decoded returns the batch that begins at a record. If there is none, the loop decodes up to end.
func (c *crew) decoded(l *lot, from int) (_ *event.Batch, end int) {
	end = min(from+batchRecords, len(l.records))
	if l.next == l.count {
		return nil, end
	}
	p := &l.pieces[l.next]
	if from < p.from {
		return nil, p.from
	}
	l.next++
	c.await(p.done)
	if len(p.batch.Records) == 0 {
		return nil, p.to
	}
	return &p.batch, p.to
}

// finish returns once no helper has a lot's records in hand.
func (c *crew) finish(l *lot, taken int) {
	if taken > 0 {
		c.records, c.bytes = c.records+taken, c.bytes+taken*len(l.records[taken/2].Value)
	}
	if l.next < l.count {
		l.unwanted.Store(true)
	}
	for ; l.next < l.count; l.next++ {
		c.await(l.pieces[l.next].done)
	}
}
