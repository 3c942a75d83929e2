package reprocess

import (
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/windows"
)

// compare takes a fixed window as it fires, and writes it if it differs.
func (p *pass) compare(size int, result *output.Result) (more bool) {
	was := p.history.find(size, result.Key, result.Span)
	was.recomputed = true
	switch stands := was.written && !was.retracted; {
	case result.Retracted && stands:
		p.write(Removed, result, was)
	case result.Retracted:
		return true
	case !stands:
		p.write(Added, result, was)
	case p.differs(result, was):
		p.write(Changed, result, was)
	default:
		p.run.Unchanged++
		return true
	}
	p.err = p.run.options.Output.Settle()
	return p.err == nil
}

// removeRest takes back the fixed windows that were written and now have no result.
func (p *pass) removeRest() error {
	for id := range uint32(p.history.latest.Len()) {
		was := p.history.latest.At(id)
		if was.recomputed || was.retracted {
			continue
		}
		if removal := p.removal(p.history.window(id)); p.differs(removal, was) {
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
	result := p.series[size].Empty(key, window)
	result.Retracted = p.run.spec.Output.HasRetracted
	return result
}

// differs compares a result as it would be written with the one that was.
func (p *pass) differs(result *output.Result, was *latest) bool {
	r := p.run
	now := r.reader.Read(r.encoder.Result(result).Value)
	return was.early || now == nil || now.Content != was.content
}

func (p *pass) write(change Change, result *output.Result, was *latest) {
	r := p.run
	if !r.spec.WritesWindow(result.EndMs) {
		r.Excluded++
		return
	}
	result.Firing = windows.LateFiring
	result.Revision = was.revision + 1
	if !was.written {
		result.Revision = r.options.Expiry.firstRevision(result.Span, r.options.NowMs)
	}
	r.Corrections[change]++
	r.options.Output.Write(change, result)
}
