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
	// With fewer polls under way a helper would sleep between two, and waking it costs as much as many records.
	pollsACore = 3
	// Handing work to another core costs CPU. It pays under a backlog of records that are costly to decode.
	poolRoundBytes, poolRecordBytes = 64 << 10, 384
	// A piece ends at batchRecords or at pieceBytes.
	pieceBytes = 192 << 10
	maxPieces  = 12
	// A piece in which UNNEST finds more events is left to the loop, which holds one at a time.
	maxPieceEvents = 4 << 10
)

// A decoderPool opens and decodes polls on other cores, ahead of the loop. It changes no
// outcome: the loop still takes the events in order, and decodes whatever the pool left.
type decoderPool struct {
	tasks chan func(pipeline.Decoder)
	own   pipeline.Decoder // for the tasks that the loop does while it waits
	polls []*poll
	// active is chosen for each round, by what the last one took.
	active bool
	round  round
	// pollBytes is the size of the round's polls.
	pollBytes int
}

// A round is what the reads of one plan have given.
type round struct {
	records, bytes int
	// hasBacklog is set if some partition had more.
	hasBacklog bool
}

// ahead is the pool's part of a poll.
type ahead struct {
	opened chan struct{}
	pieces [maxPieces]piece
	// Of the first count pieces, the loop has waited for those before next.
	count, next int
	unwanted    atomic.Bool
}

type piece struct {
	from, to int // among the poll's records
	batch    event.Batch
	done     chan struct{}
}

// newDecoderPool takes a source of decoders, which is nil where there is nothing to decode.
func newDecoderPool(fork func() pipeline.Decoder) *decoderPool {
	d := &decoderPool{polls: []*poll{{}}}
	helpers := min(runtime.GOMAXPROCS(0)-1, maxHelpers)
	if fork == nil || helpers == 0 {
		return d
	}
	d.own, d.polls = fork(), make([]*poll, pollsACore*(helpers+1))
	d.tasks = make(chan func(pipeline.Decoder), len(d.polls)*(maxPieces+1))
	for i := range d.polls {
		polled := &poll{}
		polled.opened = make(chan struct{}, 1)
		for j := range polled.pieces {
			polled.pieces[j].done = make(chan struct{}, 1)
		}
		d.polls[i] = polled
	}
	for range helpers {
		go func(decoder pipeline.Decoder) {
			for task := range d.tasks {
				task(decoder)
			}
		}(fork())
	}
	return d
}

func (d *decoderPool) stop() {
	if d.tasks != nil {
		close(d.tasks)
	}
}

// pollsForRound returns as many polls as may be begun at once.
func (d *decoderPool) pollsForRound(reads int) []*poll {
	last := d.round
	isCostly := last.bytes >= max(poolRoundBytes, last.records*poolRecordBytes)
	d.active = d.tasks != nil && last.hasBacklog && isCostly
	d.round = round{}
	// A poll is best opened and decoded on one core. Only where partitions are few must the cores share one.
	piecesAPoll := max(len(d.polls)/max(reads, 1), 1)
	d.pollBytes = min(piecesAPoll*pieceBytes, pollBytes)
	if d.active {
		return d.polls
	}
	return d.polls[:1]
}

// count notes what a poll has given.
func (d *decoderPool) count(records, bytes int, hasMore bool) {
	d.round.records += records
	d.round.bytes += bytes
	d.round.hasBacklog = d.round.hasBacklog || hasMore
}

func (d *decoderPool) begin(polled *poll, p *consumer.Partition, nowMs int64) {
	polled.count, polled.next = 0, 0
	if !d.active {
		polled.open(p, batchRecords, pieceBytes)
		return
	}
	polled.unwanted.Store(false)
	mostBytes := d.pollBytes
	d.tasks <- func(decoder pipeline.Decoder) {
		polled.open(p, polled.MaxRecords, mostBytes)
		for from := 0; polled.err == nil && from < len(polled.records) && polled.count < maxPieces; polled.count++ {
			piece := &polled.pieces[polled.count]
			piece.from, piece.to = from, pieceEnd(polled.records, from)
			from = piece.to
			if polled.count > 0 {
				d.tasks <- func(decoder pipeline.Decoder) { polled.decode(piece, decoder, nowMs) }
			}
		}
		// The core that has opened the records has them in its cache.
		if polled.count > 0 {
			polled.decode(&polled.pieces[0], decoder, nowMs)
		}
		polled.opened <- struct{}{}
	}
}

func pieceEnd(records []consumer.Entry, from int) int {
	to := from
	for bytes := 0; to < min(len(records), from+batchRecords) && bytes < pieceBytes; to++ {
		bytes += len(records[to].Value)
	}
	return to
}

func (polled *poll) decode(p *piece, decoder pipeline.Decoder, nowMs int64) {
	if !polled.unwanted.Load() {
		decoder.DecodeBatch(polled.records[p.from:p.to], nowMs, &p.batch)
		// What stopped it may be gone by the record's turn, and the loop's decoder will tell.
		p.batch.Blocked = nil
		if cap(p.batch.Events) > maxPieceEvents {
			p.batch = event.Batch{}
		}
	}
	p.done <- struct{}{}
}

func (d *decoderPool) awaitOpened(polled *poll) {
	if d.active {
		d.await(polled.opened)
	}
}

// await does tasks until the signal comes.
func (d *decoderPool) await(signal <-chan struct{}) {
	for len(signal) == 0 {
		select {
		case <-signal:
			return
		case task := <-d.tasks:
			task(d.own)
		}
	}
	<-signal
}

// decoded returns the batch that begins at a record. If there is none, the loop decodes up to end.
func (d *decoderPool) decoded(polled *poll, from int) (_ *event.Batch, end int) {
	end = min(from+batchRecords, len(polled.records))
	if polled.next == polled.count {
		return nil, end
	}
	p := &polled.pieces[polled.next]
	if from < p.from {
		return nil, p.from
	}
	polled.next++
	d.await(p.done)
	if len(p.batch.Records) == 0 {
		return nil, p.to
	}
	return &p.batch, p.to
}

// finish returns once no helper has a poll's records in hand.
func (d *decoderPool) finish(polled *poll) {
	if polled.next < polled.count {
		polled.unwanted.Store(true)
	}
	for ; polled.next < polled.count; polled.next++ {
		d.await(polled.pieces[polled.next].done)
	}
}
