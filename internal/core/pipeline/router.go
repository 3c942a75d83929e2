package pipeline

import (
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// router is the target that packs events for the shards of their keys.
type router struct {
	*Source
	parcels []openParcel
	// head begins every parcel. One is sent once it has passed targetBytes.
	head        []byte
	targetBytes int
	touched     []int // the shards that the record in hand goes to
	// lateResults is how many results one event behind the watermark can cause.
	lateResults int
	sentMs      int64 // the watermark that all shards have been sent
	dueMs       int64
}

type openParcel struct {
	bytes    []byte
	before   int   // its length without the record in hand
	last     place // of its last record
	results  int   // that its events can cause at once
	statedMs int64 // the watermark that the shard was last sent
}

// parcelResults ends a parcel of late events, whose results must all go in one transaction.
const parcelResults = 4096

func newRouter(s *Source) *router {
	r := &router{
		Source: s, parcels: make([]openParcel, s.spec.Shards), head: parcelHead(s.spec),
		// One process may have every router, each with a parcel for every shard.
		targetBytes: min(max(4<<20/s.spec.Shards/s.spec.Shards, 2<<10), 128<<10, s.options.MaxParcelBytes/8),
		sentMs:      watermark.None, dueMs: watermark.None + 1,
	}
	if w := s.spec.Windows; w.LatenessMs > 0 && w.Slide.NominalMs() > 0 {
		r.lateResults = int(w.Size.NominalMs() / w.Slide.NominalMs())
	}
	for shard := range r.parcels {
		r.parcels[shard] = openParcel{bytes: slices.Clone(r.head), before: len(r.head), statedMs: watermark.None}
	}
	return r
}

func (r *router) place(of *run) { r.eachArrival(of, r.route) }

func (r *router) route(a *Arrival) {
	// No shard's watermark is ahead of this router's, so only an event behind it can be late.
	judgeMs := max(r.tracker.Watermark(), a.OwnMs)
	mayBeLate := false
	for i := range a.Events {
		mayBeLate = mayBeLate || a.Events[i].Kind == event.Data && a.Events[i].TimeMs < judgeMs
	}
	r.touched = r.touched[:0]
	events, fits := int64(0), true
	for i := 0; i < len(a.Events) && fits; i++ {
		e := &a.Events[i]
		if e.Kind != event.Data {
			continue
		}
		shard := r.spec.ShardOfKey(e.Key)
		p := &r.parcels[shard]
		if len(p.bytes) == p.before {
			r.touched = append(r.touched, shard)
			p.bytes = appendRecord(p.bytes, a, p.last, mayBeLate)
			p.last = place{a.from, a.Record.Offset, a.OwnMs}
		}
		p.bytes = appendEvent(p.bytes, e, a.OwnMs)
		if mayBeLate {
			p.results += r.lateResults
		}
		events++
		fits = len(p.bytes)-p.before <= r.maxRecordBytes()
	}
	if !fits {
		r.refuse(a)
		return
	}
	r.counts.Forwarded += events
	a.from.Forwarded += events
	for _, shard := range r.touched {
		p := &r.parcels[shard]
		if p.before = len(p.bytes); p.before > len(r.head)+r.targetBytes || p.results > parcelResults {
			r.send(shard)
		}
	}
}

func (r *router) maxRecordBytes() int { return r.options.MaxParcelBytes - len(r.head) - r.targetBytes }

// refuse takes back the record in hand, which is too large for a parcel.
func (r *router) refuse(a *Arrival) {
	for _, shard := range r.touched {
		p := &r.parcels[shard]
		p.bytes = slices.Clone(p.bytes[:p.before])
		p.last = place{}
	}
	why := fmt.Sprintf("the record is larger than the %d bytes that the repartition topic has room for; raise its max.message.bytes", r.maxRecordBytes())
	invalid := &event.Invalid{Reason: event.ReasonTooLarge, Message: why, Summary: why}
	for i := range a.Events {
		if e := &a.Events[i]; e.Kind == event.Data {
			e.Kind, e.Invalid = event.Bad, invalid
		}
	}
}

func (r *router) send(shard int) {
	p := &r.parcels[shard]
	p.statedMs = r.tracker.Watermark()
	p.last = place{}
	p.results = 0
	stampParcel(p.bytes, p.statedMs, r.newestMs)
	r.Outbox.put(Output{Stream: Parcels, Shard: shard, Message: output.Message{Value: p.bytes}})
	p.bytes = p.bytes[:len(r.head)]
	p.before = len(r.head)
	if cap(p.bytes) > len(r.head)+4*r.targetBytes {
		p.bytes = slices.Clone(r.head)
	}
}

// sessionPaceMs is how far the watermark moves before a router of sessions
// hurries to pass it on. Any move might close one.
const sessionPaceMs = 200

// Flush sends every shard its events and the watermark.
func (r *router) Flush() {
	ms := r.tracker.Watermark()
	for shard, p := range r.parcels {
		if len(p.bytes) > len(r.head) || p.statedMs < ms {
			r.send(shard)
		}
	}
	r.sentMs = ms
	if ms != watermark.None {
		r.dueMs = r.spec.Windows.NextEnd(ms)
		if r.spec.Windows.Kind == windows.Session {
			r.dueMs += sessionPaceMs
		}
	}
}

func (r *router) HorizonMs() int64         { return watermark.End }
func (r *router) DueMs() int64             { return r.dueMs }
func (r *router) OutputWatermarkMs() int64 { return r.sentMs }
