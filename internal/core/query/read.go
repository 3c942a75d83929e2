package query

import (
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/windows"
)

// ReadLimits bound what one Read may cost.
type ReadLimits struct {
	// MergeBytes is the most state that is merged for a window of several slices.
	MergeBytes int64
	// ShownBytes is the most that the window's lists and texts may hold.
	ShownBytes int64
}

// Read returns a key's window that holds a time, with its computed columns and
// whatever HAVING and TOP say. size is a place among the spec's Sizes.
//
// It changes no state, and may be called while a firing is paused. The result is
// nil unless the finding is Found or NoEvents, and is valid until the next call of any method.
func (q *Query) Read(key []byte, atMs int64, size int, limits ReadLimits) (*output.Result, windows.Finding) {
	l := q.levels[size]
	window, finding := l.engine.Read(key, atMs, limits.MergeBytes)
	isOpen := func() bool { return finding == windows.Found || finding == windows.NoEvents }
	if q.ordering != nil && isOpen() {
		finding = q.ordering.addHeld(&window, finding, limits)
	}
	if !isOpen() {
		return nil, finding
	}
	if window.Table.Weigh(window.Row).ShownBytes > limits.ShownBytes {
		return nil, windows.TooLarge
	}
	q.row.load(&window, l.name)
	span := windows.Span{StartMs: window.StartMs, EndMs: window.EndMs}
	return &output.Result{Key: key, Span: span, Window: l.name, Columns: q.row}, finding
}
