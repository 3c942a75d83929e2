package status

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
)

// What SHOW_RESULTS keeps of a stage's results.
const (
	ListedResults  = 20
	PlottedWindows = 60
	PlottedKeys    = 25 // of each window
	// MaxListedBytes is the size of the largest result that is listed, and MaxShownKeyBytes that of the longest key that is shown.
	MaxListedBytes   = 8 << 10
	MaxShownKeyBytes = 1 << 10
)

// Shown is the results that the page may show. It never changes.
type Shown struct {
	// Listed is in the order of ComparePoints.
	Listed []Listed
	// Column names what is plotted. It is empty until a result has had a number.
	Column string
	// Windows are oldest first.
	Windows []PlottedWindow
}

// A Point is the current result of one key's window.
type Point struct {
	Key string // as event.Event has it
	windows.Span
	// Size is that of the window, as it was listed among several.
	Size string
	// Rank is 0 without TOP.
	Rank int
	// Value is that of the plotted column, or NaN where there is none.
	Value float64
}

// Listed is a result as plain JSON, whatever RESULT_FORMAT says.
type Listed struct {
	Point
	JSON []byte
}

// PlottedWindow has the best keys among the results that end at one time, the best first.
type PlottedWindow struct {
	EndMs  int64
	Points []Point
}

// ComparePoints puts the newest window first, and within it the best key.
func ComparePoints(a, b Point) int {
	return cmp.Or(
		cmp.Compare(b.EndMs, a.EndMs), cmp.Compare(a.Size, b.Size), cmp.Compare(a.Rank, b.Rank), cmp.Compare(b.Value, a.Value),
		cmp.Compare(a.Key, b.Key), cmp.Compare(b.StartMs, a.StartMs),
	)
}

// The plotted column is a place among the result's columns, or one of these.
const (
	noColumn   = -1
	rankColumn = -2
)

// Results collects what SHOW_RESULTS shows. A nil one collects nothing.
type Results struct {
	names   []string
	encoder *output.Encoder
	// size is the one that is plotted: the smallest.
	size   string
	column int
	digits []byte

	// pending shares the points of its windows with shown, so those are replaced and never changed.
	pending Shown
	changed bool
	shown   *Shown
}

// NewResults returns nil unless the job shows results.
func NewResults(s *spec.Spec) *Results {
	if !s.ShowResults {
		return nil
	}
	plain := s.Output
	plain.Connect = false
	return &Results{names: s.Output.Names, encoder: output.NewEncoder(plain), size: s.Sizes()[0].Name, column: rankedColumn(&s.Query)}
}

// rankedColumn returns the column that TOP goes by, or else the rank itself, if no column has that value.
func rankedColumn(q *spec.Query) int {
	if q.Top.N == 0 {
		return noColumn
	}
	source, isLeaf := q.Sources[q.Top.By]
	shownAt := slices.Index(q.Columns, spec.Column{Aggregate: source.Index})
	switch {
	case isLeaf && source.Kind == spec.FromComputed:
		return source.Index
	case isLeaf && source.Kind == spec.FromAggregate && shownAt >= 0:
		return shownAt
	}
	return rankColumn
}

// Add takes a result that is written, which is only lent.
func (r *Results) Add(result *output.Result) {
	if r == nil || len(result.Key) > MaxShownKeyBytes {
		return
	}
	r.changed = true
	r.forget(result, result.Span) // A revision takes the place of the result before it.
	for _, absorbed := range result.Replaces {
		r.forget(result, absorbed)
	}
	p := Point{Key: string(result.Key), Span: result.Span, Size: result.Window, Rank: result.Rank, Value: r.valueOf(result)}
	r.list(p, result)
	if p.Size == r.size && !result.Retracted && !math.IsNaN(p.Value) {
		r.plot(p)
	}
}

func (r *Results) forget(result *output.Result, span windows.Span) {
	isIt := func(p Point) bool { return p.Span == span && p.Key == string(result.Key) && p.Size == result.Window }
	r.pending.Listed = slices.DeleteFunc(r.pending.Listed, func(l Listed) bool { return isIt(l.Point) })
	at, found := r.window(span.EndMs)
	if !found {
		return
	}
	w := &r.pending.Windows[at]
	if slices.ContainsFunc(w.Points, isIt) {
		w.Points = slices.DeleteFunc(slices.Clone(w.Points), isIt)
	}
	if len(w.Points) == 0 {
		r.pending.Windows = slices.Delete(r.pending.Windows, at, at+1)
	}
}

// valueOf settles on the first column that holds a number, unless TOP has chosen one.
func (r *Results) valueOf(result *output.Result) float64 {
	for i := 0; r.column == noColumn && i < len(r.names); i++ {
		if !math.IsNaN(r.number(result, i)) {
			r.column = i
		}
	}
	switch r.column {
	case noColumn:
		return math.NaN()
	case rankColumn:
		r.pending.Column = "rank"
		return float64(result.Rank)
	}
	r.pending.Column = r.names[r.column]
	return r.number(result, r.column)
}

// number rounds a column's exact digits to what a plot can use.
func (r *Results) number(result *output.Result, column int) float64 {
	r.digits = result.Columns.AppendJSON(r.digits[:0], column)
	n, err := strconv.ParseFloat(string(r.digits), 64)
	if err != nil {
		return math.NaN()
	}
	return n
}

func (r *Results) list(p Point, result *output.Result) {
	listed := r.pending.Listed
	at, _ := slices.BinarySearchFunc(listed, p, func(l Listed, p Point) int { return ComparePoints(l.Point, p) })
	if at == ListedResults {
		return
	}
	if text := r.encoder.Result(result).Value; len(text) <= MaxListedBytes {
		listed = slices.Insert(listed, at, Listed{p, bytes.Clone(text)})
		r.pending.Listed = listed[:min(len(listed), ListedResults)]
	}
}

func (r *Results) window(endMs int64) (at int, found bool) {
	return slices.BinarySearchFunc(r.pending.Windows, endMs, func(w PlottedWindow, ms int64) int { return cmp.Compare(w.EndMs, ms) })
}

func (r *Results) plot(p Point) {
	at, found := r.window(p.EndMs)
	if !found {
		r.pending.Windows = slices.Insert(r.pending.Windows, at, PlottedWindow{EndMs: p.EndMs})
	}
	w := &r.pending.Windows[at]
	if place, _ := slices.BinarySearchFunc(w.Points, p, ComparePoints); place < PlottedKeys {
		w.Points = slices.Concat(w.Points[:place], []Point{p}, w.Points[place:min(len(w.Points), PlottedKeys-1)])
	}
	if len(r.pending.Windows) > PlottedWindows {
		r.pending.Windows = slices.Delete(r.pending.Windows, 0, 1)
	}
}

// Commit notes that all results so far are committed.
func (r *Results) Commit() {
	if r != nil && r.changed {
		r.shown = &Shown{Listed: slices.Clone(r.pending.Listed), Column: r.pending.Column, Windows: slices.Clone(r.pending.Windows)}
		r.changed = false
	}
}

// Committed returns the results as of the last Commit, or nil if there are none.
func (r *Results) Committed() *Shown {
	if r == nil {
		return nil
	}
	return r.shown
}
