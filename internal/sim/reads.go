package sim

import (
	"math"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/reads"
	"github.com/tidemark-stream/tidemark/internal/core/stage"
	"github.com/tidemark-stream/tidemark/internal/core/status"
)

// This file keeps as_of fresh in every process, and answers reads, as package reader does.

const listInterval = 200 * time.Millisecond

func (p *process) keepFresh() {
	p.after(listInterval, p.keepFresh)
	if !p.AnswersReads {
		return
	}
	p.list(p.NowMs(), p.Input, p.InputID, p.freshness.NoteInput)
	if !p.spec.Routed() {
		return
	}
	routedMs := int64(math.MaxInt64)
	for router := range p.spec.Shards {
		view, ok := p.view(status.Place{Kind: status.Router, Shard: router})
		if !ok {
			return
		}
		routedMs = min(routedMs, p.freshness.RoutedMs(router, view.Passed))
	}
	if routedMs != reads.Never {
		p.list(routedMs, p.parcels, 0, p.freshness.NoteParcels)
	}
}

// list gives note the ends of a topic after a while, unless a leader is away.
func (p *process) list(wallMs int64, logs []*Log, id byte, note func(reads.Listing)) {
	p.after(p.latency(), func() {
		topic := reads.TopicEnds{Name: logs[0].Topic, ID: [16]byte{id}}
		for _, log := range logs {
			if log.DownUntil > p.now {
				return
			}
			topic.Ends = append(topic.Ends, log.End())
		}
		p.after(p.latency(), func() { note(reads.Listing{WallMs: wallMs, Topics: []reads.TopicEnds{topic}}) })
	})
}

func (p *process) view(at status.Place) (stage.View, bool) {
	if k := p.workers[at]; k != nil {
		return k.stage.View()
	}
	return stage.View{}, false
}

// answer returns the JSON for a key's windows at a time, or a reads.Refusal.
func (p *process) answer(key string, atMs int64) ([]byte, error) {
	request := &reads.Request{Key: []byte(key), AtMs: atMs, Size: reads.AllSizes}
	return reads.NewAnswerer(p.spec).Answer(nil, request, p.NowMs(), func(shard int, look func(reads.View)) error {
		view, ok := p.view(status.Place{Kind: status.Windows, Shard: shard})
		if !ok {
			return reads.NotHeld(shard)
		}
		look(reads.View{View: view, AsOfMs: p.freshness.AsOfMs(shard, view.Passed)})
		return nil
	})
}
