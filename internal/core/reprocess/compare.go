package reprocess

import (
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/written"
	"github.com/tidemark-stream/tidemark/windows"
)

// compare takes a fixed window as it fires, and writes it if it differs.
func (p *pass) compare(size int, result *output.Result) error {
	was := p.history.Find(size, result.Key, result.Span)
	was.Recomputed = true
	switch {
	case result.Retracted && was.Stands():
		p.write(Removed, result, was)
	case result.Retracted:
		return nil
	case !was.Stands():
		p.write(Added, result, was)
	case p.run.comparer.Differs(result, was):
		p.write(Changed, result, was)
	default:
		p.run.Unchanged++
		return nil
	}
	return p.run.options.Output.Settle()
}

// removeRest takes back the fixed windows up to an end that were written, and now have no result.
func (p *pass) removeRest(toMs int64) error {
	for id := range p.history.Len() {
		was := p.history.At(id)
		size, key, window := p.history.Window(id)
		if was.Recomputed || was.Retracted || window.EndMs > toMs {
			continue
		}
		removal := p.removal(size, key, window)
		switch {
		case !p.run.comparer.Differs(removal, was):
		case p.run.rebuilds():
			p.run.Vanished++
		default:
			p.write(Removed, removal, was)
			if err := p.run.options.Output.Settle(); err != nil {
				return err
			}
		}
	}
	return nil
}

// removal returns the result that says a window has no events.
func (p *pass) removal(size int, key []byte, window windows.Span) *output.Result {
	result := p.query.Empty(size, key, window)
	result.Retracted = p.run.spec.Output.HasRetracted
	return result
}

func (p *pass) write(change Change, result *output.Result, was *written.Latest) {
	r := p.run
	if !r.spec.WritesWindow(result.EndMs) {
		r.Excluded++
		return
	}
	r.options.Expiry.Revise(result, was, r.options.NowMs)
	if r.rebuilds() && (!was.Written || was.Early) {
		result.Firing = windows.OnTime
	}
	r.Corrections[change]++
	r.options.Output.Write(change, result)
}
