package reprocess

import (
	"errors"
	"fmt"
	"math"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/windows"
)

// A part is the windows of some keys that end after afterMs and up to toMs.
type part struct {
	keys          hashRange
	afterMs, toMs int64
	// fromMs is the earliest start of the part's sessions.
	fromMs int64
	share  float64
}

func wholePart(r windows.Span) part {
	return part{keys: hashRange{0, math.MaxUint64}, afterMs: r.StartMs, toMs: r.EndMs, fromMs: r.StartMs, share: 1}
}

// A hashRange holds both of its ends.
type hashRange struct{ least, greatest uint64 }

var noHashes = hashRange{math.MaxUint64, 0}

func (h hashRange) has(hash uint64) bool { return h.least <= hash && hash <= h.greatest }

func (h hashRange) overlaps(o hashRange) bool { return h.least <= o.greatest && o.least <= h.greatest }

func (h *hashRange) add(hash uint64) {
	h.least = min(h.least, hash)
	h.greatest = max(h.greatest, hash)
}

// ErrTooLarge is part of the error of a window that does not fit in memory.
var ErrTooLarge = errors.New("raise TIDEMARK_MAX_STATE for this command")

// split replaces what is left of a part that did not fit by its halves. Halves in time read half as much
// each, so they are preferred where they hold less: where results fill the memory, and not open windows.
func (r *Run) split(p *pass) error {
	first, second := p.part, p.part
	first.share = p.share / 2
	second.share = p.share / 2
	byKey := p.keysHeld.least < p.keysHeld.greatest && r.spec.Query.Top.N == 0
	middleMs, byTime := r.middle(p.part)
	timeHelps := p.resultBytes() > p.query.Size().Bytes && middleMs-p.afterMs >= r.shape.reachMs
	switch {
	case byKey && !(byTime && timeHelps):
		first.keys.greatest = p.keysHeld.least + (p.keysHeld.greatest-p.keysHeld.least)/2
		second.keys.least = first.keys.greatest + 1
	case byTime:
		first.toMs = middleMs
		second.afterMs = middleMs
		second.fromMs = middleMs
	case r.limitBytes < r.options.MostMemoryBytes:
		r.limitBytes = r.options.MostMemoryBytes
		r.pending = append(r.pending, p.part)
		return nil
	default:
		return fmt.Errorf("the window that ends at %s does not fit in %d KiB, however short the range: %w",
			output.Time(r.spec.Windows.NextEnd(p.afterMs)), r.limitBytes>>10, ErrTooLarge)
	}
	r.pending = append(r.pending, second, first)
	return nil
}

// middle returns where to halve a part in time, unless it is a single window.
func (r *Run) middle(p part) (ms int64, ok bool) {
	firstEndMs := r.spec.Windows.NextEnd(p.afterMs)
	if r.spec.Windows.NextEnd(firstEndMs) > p.toMs || p.toMs-p.afterMs <= r.spec.Windows.GapMs {
		return 0, false
	}
	// A range may be given as "from 1970", with all its events in the last day.
	fromMs := max(p.afterMs, min(r.input.Times().LeastMs, r.results.All.LeastMs))
	toMs := min(p.toMs, max(r.input.Times().GreatestMs+r.shape.reachMs, r.results.All.GreatestMs))
	return min(max(fromMs+(toMs-fromMs)/2, firstEndMs), p.toMs-1), true
}
