// Package reprocess recomputes closed windows from a complete log, and finds the
// corrections that the written results need.
//
// A pass holds every window of a part of the range, fires them all once the
// input is read, and compares. A part that does not fit in memory is halved, by
// time or by key, so memory is bounded and nothing is stored. What is written
// follows from the two topics alone: a run that is cut short needs no cleanup,
// and the next one writes what is left.
package reprocess

import (
	"errors"
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows"
)

// Extent is the offsets [From, To) of a partition.
type Extent struct {
	Topic     string
	Partition int32
	From, To  int64
}

// A Log is the input or the results, as they were when the run began.
type Log struct {
	Extents []Extent
	// Read gives take the committed records within some of each extent, with the
	// extent's index. It ends at take's first error, and returns that.
	Read func(extents []Extent, take func(i int, r *event.Record) error) error
}

// Change is why a correction is written.
type Change uint8

// A window is Removed with an empty result or a retraction.
const (
	Changed Change = iota
	Added
	Removed
)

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
	Range          windows.Span
	Input, Results Log
	Output         Output
	Live           Live
	Expiry         Expiry
	// MemoryBytes is for the windows and results of a pass, or 0 for no limit.
	MemoryBytes int64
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
	// Records were read of the input, and Invalid ones left out.
	Records, Invalid int64
	Passes           int
	// Done is the share of the work that is behind, from 0 to 1.
	Done float64
}

// A Run recomputes one range.
type Run struct {
	Summary

	options Options
	spec    *spec.Spec
	source  *pipeline.Source
	encoder *output.Encoder
	reader  *output.Reader
	shape   shape
	// The first pass reads both logs whole, and notes where the range is in them.
	input, results *index
	pending        []part
}

// New returns a run that has read nothing yet.
func New(o Options) (*Run, error) {
	r := &Run{
		options: o, spec: o.Spec, encoder: output.NewEncoder(o.Spec.Output), reader: output.NewReader(o.Spec.Output),
		input: newIndex(o.Input.Extents), results: newIndex(o.Results.Extents), pending: []part{wholePart(o.Range)},
	}
	var err error
	if r.shape, err = newShape(o.Spec); err != nil {
		return nil, err
	}
	if r.source, err = newSource(o.Spec, o.Live); err != nil {
		return nil, err
	}
	for _, e := range o.Input.Extents {
		r.source.AddInput(e.Topic, e.Partition)
	}
	return r, nil
}

// newSource returns a source that judges records as the live job does, and diverts none.
func newSource(job *spec.Spec, live Live) (*pipeline.Source, error) {
	quiet := *job
	quiet.InvalidTopic = ""
	source, err := pipeline.NewSource(pipeline.Options{Spec: &quiet, Spill: func(pipeline.Output) {}})
	if err != nil {
		return nil, err
	}
	if decoder, ok := source.Decoder().(*event.Decoder); ok {
		live.Teach(decoder)
	}
	source.SawTime(live.NewestMs)
	return source, nil
}

// Warnings returns what there is to log about the input.
func (r *Run) Warnings() []string {
	r.source.Conclude()
	return r.source.Warnings()
}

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
	if err = p.read(); errors.Is(err, errFull) {
		return r.split(p)
	} else if err != nil {
		return err
	}
	if err := p.correct(); err != nil {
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

// noteCounts follows the first pass over the input. Settings that cannot read it
// would otherwise empty every window.
func (r *Run) noteCounts() error {
	counts := r.source.TakeCounts()
	for _, n := range counts.Invalid {
		r.Invalid += n
	}
	if readable := r.input.seen + counts.Filtered; r.Invalid > readable {
		return fmt.Errorf("%d of %d events are invalid with these settings, so the windows would be emptied; `tidemark check` shows why",
			r.Invalid, r.Invalid+readable)
	}
	return nil
}

// newestMs returns the time after which no empty window starts.
func (r *Run) newestMs() int64 {
	if r.options.Live.Finished {
		return r.source.NewestMs()
	}
	return watermark.End
}
