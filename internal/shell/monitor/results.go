package monitor

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/core/status"
	"github.com/tidemark-stream/tidemark/windows"
)

const plottedSeries = 5

// Results is what SHOW_RESULTS shows.
type Results struct {
	// Shards are those whose results these are: this replica's.
	Shards []int `json:"shards"`
	// Latest has whole results: the newest window first, and within it the best key.
	Latest []json.RawMessage `json:"latest"`
	// Column is what the series have, in windows of the size Window if the job has several.
	Column string `json:"column"`
	Window string `json:"window,omitempty"`
	// Series are in the order of Latest.
	Series []Series `json:"series"`
}

// Series is one key's values of the plotted column, oldest first, in the windows in which it was among the best.
type Series struct {
	Key    json.RawMessage `json:"key"`
	Points []Point         `json:"points"`
}

// Point is a value in one window.
type Point struct {
	Start *Time   `json:"start"`
	End   *Time   `json:"end"`
	Value float64 `json:"value"`
	// Follows is set if the point before is of the very window before, so that a line may join the two.
	Follows bool `json:"follows"`
}

func newResults(job *spec.Spec, stages []status.Stage) *Results {
	r := &Results{Shards: []int{}, Latest: []json.RawMessage{}, Window: job.Sizes()[0].Name}
	var listed []status.Listed
	var points []status.Point
	for i := range stages {
		s := &stages[i]
		if s.Kind == status.Windows {
			r.Shards = append(r.Shards, s.Shard)
		}
		if s.Shown == nil {
			continue
		}
		listed = append(listed, s.Shown.Listed...)
		r.Column = cmp.Or(r.Column, s.Shown.Column)
		for _, window := range s.Shown.Windows {
			if s.Shown.Column == r.Column {
				points = append(points, window.Points...)
			}
		}
	}
	slices.Sort(r.Shards)
	slices.SortFunc(listed, func(a, b status.Listed) int { return status.ComparePoints(a.Point, b.Point) })
	for _, l := range listed[:min(len(listed), status.ListedResults)] {
		r.Latest = append(r.Latest, l.JSON)
	}
	r.Series = newSeries(job.Windows, points)
	return r
}

// newSeries follows the best keys of the newest window, and if those are too few, of the windows before it.
func newSeries(edges windows.Config, points []status.Point) []Series {
	slices.SortFunc(points, status.ComparePoints)
	var keys []string
	for _, p := range points {
		if len(keys) < plottedSeries && !slices.Contains(keys, p.Key) {
			keys = append(keys, p.Key)
		}
	}
	series := make([]Series, len(keys))
	for i, key := range keys {
		series[i].Key, _ = event.AppendKeyJSON(nil, []byte(key))
		var lastEndMs int64
		for _, p := range slices.Backward(points) {
			if p.Key != key {
				continue
			}
			follows := series[i].Points != nil && edges.Kind != windows.Session && edges.NextEnd(lastEndMs) == p.EndMs
			series[i].Points = append(series[i].Points, Point{timeAt(p.StartMs), timeAt(p.EndMs), p.Value, follows})
			lastEndMs = p.EndMs
		}
	}
	return series
}
