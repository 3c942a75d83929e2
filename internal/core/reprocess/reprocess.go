// Package reprocess recomputes closed windows from a complete log, and finds the
// corrections that the written results need.
//
// A pass reads the results of a part of the range, feeds the job's own query from
// package complete, and compares each window as it fires. A part that does not fit in
// memory is halved, by time or by key, so memory is bounded and nothing is stored.
// What is written follows from the two topics alone: a run that is cut short needs
// no cleanup, and the next one writes what is left.
package reprocess

import (
	"errors"

	"github.com/tidemark-stream/tidemark/internal/core/complete"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/written"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// Change is why a correction is written.
type Change uint8

// A window is Removed with an empty result or a retraction.
const (
	Changed Change = iota
	Added
	Removed
)

func (c Change) String() string { return [...]string{"changed", "new", "removed"}[c] }

// Output takes the corrections.
type Output interface {
	// Write takes one, which is only lent.
	Write(Change, *output.Result)
	// Settle comes after corrections that readers must see together.
	Settle() error
}

// Options describe a run.
type Options struct {
	Spec *spec.Spec
	// Range holds the windows to recompute.
	Range windows.Span
	// Input has been surveyed for at least the times that Needs gives.
	Input   *complete.Input
	Results complete.Log
	Output  Output
	Live    Live
	Expiry  written.Expiry

	// RebuildAfterMs is set by a rebuild, which takes only the windows that end after it.
	// Their first results are on time, and those of windows that no longer exist are left alone.
	RebuildAfterMs *int64

	// MemoryBytes is for the windows and results of a pass, or 0 for no limit. A
	// window that cannot be split to fit in that may take up to MostMemoryBytes.
	MemoryBytes, MostMemoryBytes int64
	// NowMs is the wall time.
	NowMs int64
}

// Summary is what a run has done so far.
type Summary struct {
	// Corrections are counted by their Change.
	Corrections [3]int64
	Unchanged   int64
	// Entangled counts corrections held back, since they are of sessions that overlap one across the range's edge.
	Entangled int64
	// Excluded counts those held back by OUTPUT_FROM and OUTPUT_UNTIL, whose windows may be another job's.
	Excluded int64
	// Foreign counts results in the range whose key fields or window are not this job's.
	Foreign int64
	// Vanished counts the results that a rebuild leaves alone, since their windows no longer exist.
	Vanished int64
	Passes   int
	// Done is the share of the work that is behind, from 0 to 1.
	Done float64
}

// A Run recomputes one range.
type Run struct {
	Summary
	options  Options
	spec     *spec.Spec
	input    *complete.Input
	comparer *written.Comparer
	shape    shape

	// The first pass reads all results, and notes in their index where the range is.
	results        *complete.Index
	resultsIndexed bool
	pending        []part
	limitBytes     int64
}

// New returns a run that has made no pass yet.
func New(o Options) (r *Run, err error) {
	whole := wholePart(o.Range)
	if o.RebuildAfterMs != nil {
		whole.afterMs = *o.RebuildAfterMs
	}
	r = &Run{options: o, spec: o.Spec, input: o.Input, results: complete.NewIndex(o.Results.Extents), pending: []part{whole}, limitBytes: o.MemoryBytes}
	if r.shape, err = newShape(o.Spec); err != nil {
		return nil, err
	}
	r.comparer, err = written.NewComparer(o.Spec)
	return r, err
}

func (r *Run) rebuilds() bool { return r.options.RebuildAfterMs != nil }

// Finished reports whether no pass is left.
func (r *Run) Finished() bool { return len(r.pending) == 0 }

var errFull = errors.New("the part does not fit in memory")

// Pass corrects the next part of the range, or finds that it must be halved.
func (r *Run) Pass() error {
	next := r.pending[len(r.pending)-1]
	r.pending = r.pending[:len(r.pending)-1]
	r.Passes++
	p, err := newPass(r, next)
	if err != nil {
		return err
	}
	err = p.correct()
	if errors.Is(err, errFull) {
		if err := p.finishFired(); err != nil {
			return err
		}
		return r.split(p)
	}
	if err != nil {
		return err
	}
	r.Done += next.share
	for i := range r.pending {
		if later := &r.pending[i]; later.afterMs == next.toMs && later.keys.overlaps(next.keys) {
			later.fromMs = min(later.fromMs, p.unfinishedMs)
		}
	}
	return nil
}

// newestMs returns the time after which no empty window starts.
func (r *Run) newestMs() int64 {
	if r.options.Live.Finished {
		return max(r.input.NewestMs(), r.options.Live.NewestMs)
	}
	return watermark.End
}
