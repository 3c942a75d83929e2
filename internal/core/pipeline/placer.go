package pipeline

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// placer is the target that gives events to a query, and is the outlet of its results.
type placer struct {
	*query.Query
	*outlet
	tracker *watermark.Tracker
	columns query.Run
	// firstLate and lateItems are those of a record that is yet to be diverted.
	firstLate *event.Event
	lateItems []byte
	// publishedMs is the output watermark that was last written.
	publishedMs int64
}

// maxDivertedBytes is about how much of a result that is too large is made, for the invalid topic.
const maxDivertedBytes = 4 << 20

func newPlacer(s *Source, q *query.Query) *placer {
	p := &placer{Query: q, outlet: &s.outlet, tracker: s.tracker, columns: query.NewRun(placeEvents), publishedMs: watermark.None}
	q.Attach(p)
	if limit := s.options.MaxResultBytes; limit > 0 {
		q.LimitResults(max(limit, maxDivertedBytes))
	}
	return p
}

// placeEvents is how many events are placed at a time, so that they stay in the cache.
const placeEvents = 256

func (p *placer) place(r *run) {
	judgeMs := p.tracker.Watermark()
	if p.spec.Windows.PerPartition {
		judgeMs = max(judgeMs, r.ownMs)
	}
	for rest := r.events; len(rest) > 0; {
		n := p.gather(r, rest, judgeMs)
		p.Add(p.columns)
		p.account(r, rest[:n], judgeMs)
		p.columns.Release()
		rest = rest[n:]
	}
	p.divertLate(r, judgeMs)
}

// gather fills the columns from the first of some events, and returns how many it has passed.
// One that is behind the watermark is the last, so that its late results of every size come before those of the next.
func (p *placer) gather(r *run, events []event.Event, judgeMs int64) (passed int) {
	c := &p.columns
	events = events[:min(len(events), placeEvents)]
	c.Resize(len(events))
	n := 0
	for behind := false; passed < len(events) && !behind; passed++ {
		e := &events[passed]
		if e.Kind != event.Data {
			continue
		}
		behind = e.TimeMs < judgeMs
		w := &c.Events[n]
		w.Key = e.Key
		w.Values = e.Values
		w.OwnWatermarkMs = r.ownMs
		w.Stamp.TimeMs = e.TimeMs
		w.Stamp.Partition = r.from.order
		w.Stamp.Offset = r.records[e.Record].Offset
		w.Stamp.Position = max(e.Item, 0)
		w.Stamp.Behind = behind
		c.IDs[n] = e.ID
		n++
	}
	c.Resize(n)
	return passed
}

// account counts the fates of the events that were last gathered.
func (p *placer) account(r *run, events []event.Event, judgeMs int64) {
	fates := p.columns.Fates
	aggregated := int64(len(fates))
	allPlaced := !slices.ContainsFunc(fates, func(f query.Fate) bool { return f != query.Placed })
	for i := 0; !allPlaced && i < len(events); i++ {
		e := &events[i]
		if e.Kind != event.Data {
			continue
		}
		fate := fates[0]
		fates = fates[1:]
		switch fate {
		case query.Placed:
			continue
		case query.PartlyLate:
			p.counts.PartlyLate++
			r.from.PartlyLate++
			continue
		case query.Late:
			p.noteLate(r, e, judgeMs)
		default:
			p.counts.Duplicates++
			r.from.Duplicates++
		}
		aggregated--
		if p.options.LeftOut != nil {
			p.options.LeftOut(e, fate)
		}
	}
	p.counts.Aggregated += aggregated
	r.from.Aggregated += aggregated
}

func (p *placer) noteLate(r *run, e *event.Event, judgeMs int64) {
	p.counts.Late++
	r.from.Late++
	r.from.LateByMs = judgeMs - e.TimeMs
	if p.firstLate != nil && p.firstLate.Record != e.Record {
		p.divertLate(r, judgeMs)
	}
	if p.firstLate == nil {
		p.firstLate = e
	}
	p.lateItems = appendItem(p.lateItems, e)
}

// divertLate writes a record once, however many of its events were late.
func (p *placer) divertLate(r *run, judgeMs int64) {
	if p.firstLate == nil {
		return
	}
	record := &r.records[p.firstLate.Record]
	p.divert(Late, record, p.encoder.Late(record, p.firstLate.TimeMs, judgeMs), p.lateItems)
	p.firstLate, p.lateItems = nil, nil
}

func (p *placer) Put(result *output.Result) {
	message := p.encoder.Result(result)
	if limit := p.options.MaxResultBytes; limit > 0 && message.Size() > limit {
		p.divertResult(message, limit)
		return
	}
	switch result.Firing {
	case windows.OnTime:
		p.counts.OnTimeFirings++
	case windows.Early:
		p.counts.EarlyFirings++
	case windows.LateFiring:
		p.counts.LateFirings++
	}
	if p.options.Show != nil {
		p.options.Show(result)
	}
	p.Outbox.putResult(&message, result)
}

func (p *placer) Full(amidTop bool) bool {
	if amidTop {
		return p.Outbox.heldBytes >= 2*fullBytes
	}
	return p.Outbox.Full()
}

// divertResult sends a result that its topic cannot hold to the invalid topic,
// where it may be cut. Retrying it would stop every other result for ever.
func (p *placer) divertResult(result output.Message, limit int) {
	p.counts.Oversized++
	why := fmt.Sprintf("a result is larger than the %d bytes that %s takes; raise its max.message.bytes", limit, p.spec.ResultsTopic)
	if p.warnings.first("large result") {
		p.warnings.add(why + ". Such results go to " + p.spec.InvalidTopic)
	}
	if len(result.Value) > max(limit, maxDivertedBytes) {
		why += fmt.Sprintf(". This copy may lack what lies past its first %d MiB", max(limit, maxDivertedBytes)>>20)
	}
	r := event.Record{Topic: p.spec.ResultsTopic, Partition: -1, Offset: -1, Key: bytes.Clone(result.Key), Value: bytes.Clone(result.Value)}
	p.Outbox.put(Output{Stream: Invalid, Message: p.encoder.Invalid(&r, event.ReasonTooLarge, why)})
}

func (p *placer) Flush() {
	if !p.spec.PublishWatermarks {
		return
	}
	if ms := p.OutputWatermarkMs(); ms > p.publishedMs {
		p.publishedMs = ms
		p.Outbox.put(Output{Stream: Watermarks, Message: p.encoder.Watermark(ms, p.options.Shard+1, p.spec.Shards)})
	}
}
