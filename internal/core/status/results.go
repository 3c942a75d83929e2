package status

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/spec"
)

// What SHOW_RESULTS keeps of a stage's results.
const (
	LatestResults  = 20
	PlottedWindows = 60
	PlottedKeys    = 8 // of each window
	// MaxShownBytes is the size of the largest result that is listed or plotted.
	MaxShownBytes = 8 << 10
)

// Shown is the results that the page may show. It never changes.
type Shown struct {
	// Latest holds whole results, oldest first.
	Latest [][]byte
	// Column is the first column that has held a number, and Windows its greatest values, oldest first.
	Column  string
	Windows []PlottedWindow
}

// PlottedWindow has the keys with the greatest values among the results that end at one time.
type PlottedWindow struct {
	EndMs  int64
	Points []Point
}

// Point is one key's value.
type Point struct {
	Key   string // as JSON
	Value float64
}

// Results collects what SHOW_RESULTS shows. A nil one collects nothing.
type Results struct {
	columns []string
	size    string // of several window sizes, the one that is plotted
	pending Shown
	changed bool
	shown   *Shown
}

// NewResults returns nil unless the job shows results.
func NewResults(s *spec.Spec) *Results {
	if !s.ShowResults {
		return nil
	}
	return &Results{columns: s.Output.Names}
}

// Add takes the value of a result record, whose bytes are only lent.
func (r *Results) Add(value []byte) {
	if r == nil || len(value) > MaxShownBytes {
		return
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) != nil {
		return
	}
	if members["window_end"] == nil { // Kafka Connect's envelope
		if value = members["payload"]; json.Unmarshal(value, &members) != nil {
			return
		}
	}
	p := &r.pending
	if len(p.Latest) == LatestResults {
		p.Latest = slices.Delete(p.Latest, 0, 1)
	}
	p.Latest = append(p.Latest, bytes.Clone(value))
	r.changed = true
	key := string(members["key"])
	if identity, _, ok := bytes.Cut(value, []byte(`,"window_start":`)); key == "" && ok {
		key = string(identity) + "}" // Connect gives each key field a column, and those come first
	}
	r.plot(cmp.Or(key, "null"), members)
}

func (r *Results) plot(key string, members map[string]json.RawMessage) {
	p := &r.pending
	number := func(column string) (float64, bool) {
		n, err := strconv.ParseFloat(string(members[column]), 64)
		return n, err == nil
	}
	if p.Column == "" {
		i := slices.IndexFunc(r.columns, func(column string) bool { _, ok := number(column); return ok })
		if i < 0 {
			return
		}
		p.Column = r.columns[i]
		r.size = string(members["window"])
	}
	if string(members["window"]) != r.size {
		return
	}

	var end time.Time
	endMs, err := strconv.ParseInt(string(members["window_end"]), 10, 64)
	if err != nil && end.UnmarshalJSON(members["window_end"]) == nil {
		endMs = end.UnixMilli()
	}
	at, found := slices.BinarySearchFunc(p.Windows, endMs, func(w PlottedWindow, ms int64) int { return cmp.Compare(w.EndMs, ms) })
	if !found {
		p.Windows = slices.Insert(p.Windows, at, PlottedWindow{EndMs: endMs})
	}
	// A revision takes the place of the result before it.
	points := slices.DeleteFunc(slices.Clone(p.Windows[at].Points), func(point Point) bool { return point.Key == key })
	if value, ok := number(p.Column); ok && members["retracted"] == nil {
		points = append(points, Point{key, value})
		slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(b.Value, a.Value) })
	}
	p.Windows[at].Points = points[:min(len(points), PlottedKeys)]
	p.Windows = p.Windows[max(len(p.Windows)-PlottedWindows, 0):]
}

// Commit notes that all results so far are committed.
func (r *Results) Commit() {
	if r != nil && r.changed {
		r.shown = &Shown{Latest: slices.Clone(r.pending.Latest), Column: r.pending.Column, Windows: slices.Clone(r.pending.Windows)}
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
