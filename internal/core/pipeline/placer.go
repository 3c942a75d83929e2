package pipeline

import (
	"bytes"
	"fmt"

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
	event   windows.Event
	// publishedMs is the output watermark that was last written.
	publishedMs int64
}

// maxDivertedBytes is about how much of a result that is too large is made, for the invalid topic.
const maxDivertedBytes = 4 << 20

func newPlacer(s *Source, q *query.Query) *placer {
	p := &placer{Query: q, outlet: &s.outlet, tracker: s.tracker, publishedMs: watermark.None}
	q.Attach(p)
	if limit := s.options.MaxResultBytes; limit > 0 {
		q.LimitResults(max(limit, maxDivertedBytes))
	}
	return p
}

func (p *placer) place(a *Arrival) {
	judgeMs := p.tracker.Watermark()
	if p.spec.Windows.PerPartition {
		judgeMs = max(judgeMs, a.OwnMs)
	}
	var firstLate *event.Event
	var lateItems []byte
	for i := range a.Events {
		e := &a.Events[i]
		if e.Kind != event.Data {
			continue
		}
		w := &p.event
		w.Key = e.Key
		w.Values = e.Values
		w.OwnWatermarkMs = a.OwnMs
		w.Stamp = a.Stamp(e)
		w.Stamp.Behind = e.TimeMs < judgeMs
		fate := p.Add(w, e.ID)
		if fate >= query.Late && p.options.LeftOut != nil {
			p.options.LeftOut(e, fate)
		}
		switch fate {
		case query.PartlyLate:
			p.counts.PartlyLate++
			a.from.PartlyLate++
			fallthrough
		case query.Placed:
			p.counts.Aggregated++
			a.from.Aggregated++
		case query.Duplicate:
			p.counts.Duplicates++
			a.from.Duplicates++
		case query.Late:
			p.counts.Late++
			a.from.Late++
			a.from.LateByMs = judgeMs - e.TimeMs
			lateItems = appendItem(lateItems, e)
			if firstLate == nil {
				firstLate = e
			}
		}
	}
	if firstLate != nil {
		p.divert(Late, a.Record, p.encoder.Late(a.Record, firstLate.TimeMs, judgeMs), lateItems)
	}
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
	p.Outbox.putResult(Output{Stream: Results, Message: message}, result)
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
