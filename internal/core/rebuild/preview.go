package rebuild

import (
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/reprocess"
	"github.com/tidemark-stream/tidemark/internal/core/written"
	"github.com/tidemark-stream/tidemark/watermark"
)

// A Preview compares open windows with those of the stored state, and so uses both up.
type Preview struct {
	// Open counts the windows as a reprocess.Summary does. Those that are Removed have no events any more.
	Open reprocess.Summary

	build *Build
	old   written.History
}

// NewPreview must follow Fire.
func (b *Build) NewPreview() *Preview { return &Preview{build: b} }

// TakeStored takes one shard's stored state, restored into a query of the new settings.
func (p *Preview) TakeStored(q *query.Query, watermarkMs int64) {
	b := p.build
	b.put = func(result *output.Result) {
		if result.Retracted || result.EndMs <= watermarkMs {
			return
		}
		id := p.old.Number(b.comparer.SizeOf(result.Span, result.Window), result.Key, result.Span)
		*p.old.At(id) = written.Latest{Written: true, Content: b.comparer.Content(result)}
	}
	q.Attach(b)
	fire(q, watermark.End, b.Input.NewestMs())
}

// Compare shows each open window that would differ, as it would be if no more events came.
func (p *Preview) Compare(show func(reprocess.Change, *output.Result)) {
	b := p.build
	b.put = func(result *output.Result) {
		if result.Retracted {
			return
		}
		was := p.old.Find(b.comparer.SizeOf(result.Span, result.Window), result.Key, result.Span)
		was.Recomputed = true
		switch {
		case !was.Written:
			p.Open.Corrections[reprocess.Added]++
			show(reprocess.Added, result)
		case b.comparer.Differs(result, was):
			p.Open.Corrections[reprocess.Changed]++
			show(reprocess.Changed, result)
		default:
			p.Open.Unchanged++
		}
	}
	for _, q := range b.queries {
		fire(q, watermark.End, b.Input.NewestMs())
	}
	for id := range p.old.Len() {
		if !p.old.At(id).Recomputed {
			p.Open.Corrections[reprocess.Removed]++
		}
	}
}
