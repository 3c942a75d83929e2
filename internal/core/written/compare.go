package written

import (
	"math"

	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/windows"
)

// A Comparer reads the results of a job, and compares new ones with them.
type Comparer struct {
	*output.Reader
	job     *spec.Spec
	encoder *output.Encoder
	// edges has an engine for each size. They hold no window, and only tell where windows lie.
	edges []windows.Engine
}

// NewComparer returns the comparer for a job.
func NewComparer(job *spec.Spec) (*Comparer, error) {
	edges, err := job.Edges()
	return &Comparer{Reader: output.NewReader(job.Output), job: job, encoder: output.NewEncoder(job.Output), edges: edges}, err
}

// SizeOf returns which of the job's sizes a window is of, or -1 if the job has no such window.
// Its name only decides between sizes that share the span, since 60m may have become 1h.
func (c *Comparer) SizeOf(window windows.Span, name string) int {
	if c.job.Windows.Kind == windows.Session {
		return 0
	}
	found := -1
	for i, size := range c.job.Sizes() {
		if c.edges[i].WindowAfter(window.EndMs-1) == window && (found < 0 || size.Name == name) {
			found = i
		}
	}
	return found
}

// unreadable is the content of a result that could not be read back, and so equals none that was.
const unreadable = math.MaxUint64

// Content returns that of a result as it would be written.
func (c *Comparer) Content(result *output.Result) uint64 {
	if now := c.Read(c.encoder.Result(result).Value); now != nil {
		return now.Content
	}
	return unreadable
}

// Differs reports whether a window that has fired needs a result, given the one that it has.
func (c *Comparer) Differs(result *output.Result, was *Latest) bool {
	return was.Early || c.Content(result) != was.Content
}
