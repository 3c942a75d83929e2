package windows

import (
	"errors"
	"fmt"

	"github.com/tidemark-stream/tidemark/watermark"
)

// A geometry lays fixed windows along event time. No two share an end, so a
// window is known by its end, and those of an instant are a range of ends.
type geometry interface {
	// ends returns the nearest window ends at or before ms, and after it.
	ends(ms int64) Span
	// starts returns the nearest window starts at or before ms and after it,
	// and the end of the last window that ms lies in.
	starts(ms int64) (around Span, lastEndMs int64)
	// start returns the start of the window with this end.
	start(endMs int64) int64
}

func newGeometry(c Config) (geometry, error) {
	size, slide := c.Size, c.Slide
	if c.Kind == Tumbling {
		slide = size
	}
	switch {
	case size.N <= 0 || slide.N <= 0:
		return nil, errors.New("a window's size and slide must be positive")
	case slide.NominalMs() > size.NominalMs():
		return nil, errors.New("a window's slide must be at most its size")
	case size.NominalMs()/slide.NominalMs() > MaxSlices:
		return nil, fmt.Errorf("a window may span %d slides at most", MaxSlices)
	case size.Unit != Months && slide.Unit == Months, c.Kind == Sliding && size.Unit == Months && slide.Unit != Months:
		return nil, errors.New("a window in months slides by months, and no other does")
	}
	if size.Unit == Millis && c.AlignLocal {
		if dayMs%size.N != 0 {
			return nil, errors.New("a window with local edges must divide a day")
		}
		return local{newGrid(size, c)}, nil
	}
	if size.Unit == Millis {
		slide = Length{N: slide.NominalMs()}
	}
	if c.Kind == Cumulative {
		return cumulative{cycle: newGrid(size, c), steps: newGrid(slide, c)}, nil
	}
	if slide.Unit == Millis {
		size = Length{N: size.NominalMs()}
	}
	_, units := newAxis(size, c)
	return hopping{grid: newGrid(slide, c), size: units}, nil
}

// hopping windows start on a grid and have one size. Tumbling ones are those
// whose size is the grid's step.
type hopping struct {
	grid
	size int64
}

func (h hopping) ends(ms int64) Span {
	i := floorDiv(h.index(ms)-h.size, h.step)*h.step + h.size
	return Span{h.time(i), h.time(i + h.step)}
}

func (h hopping) starts(ms int64) (Span, int64) {
	i := floorDiv(h.index(ms), h.step) * h.step
	return Span{h.time(i), h.time(i + h.step)}, h.time(i + h.size)
}

// start takes the first unit that begins at endMs, since a skipped day begins with the next.
func (h hopping) start(endMs int64) int64 {
	return h.time(floorDiv(h.index(endMs-1)+1-h.size, h.step) * h.step)
}

// cumulative windows share the start of a cycle, and end at each step of it.
type cumulative struct{ cycle, steps grid }

func (c cumulative) ends(ms int64) Span {
	cycle := c.cycle.around(ms)
	from := c.steps.index(cycle.StartMs)
	i := from + (c.steps.index(ms)-from)/c.steps.step*c.steps.step
	return Span{c.steps.time(i), min(c.steps.time(i+c.steps.step), cycle.EndMs)}
}

func (c cumulative) starts(ms int64) (Span, int64) {
	cycle := c.cycle.around(ms)
	return cycle, cycle.EndMs
}

func (c cumulative) start(endMs int64) int64 { return c.cycle.around(endMs - 1).StartMs }

// NextEnd returns the first time after ms at which a window may end.
func (c Config) NextEnd(ms int64) int64 {
	shape, err := newGeometry(c)
	if c.Kind == Session || err != nil || ms == watermark.None || ms == watermark.End {
		return ms + 1
	}
	return shape.ends(ms).EndMs
}

// NextEdge returns the first time after ms at which a fixed window may begin or
// end. All the instants up to it lie in the same windows.
func (c Config) NextEdge(ms int64) int64 {
	shape, err := newGeometry(c)
	if c.Kind == Session || err != nil || ms == watermark.None || ms == watermark.End {
		return ms + 1
	}
	starts, _ := shape.starts(ms)
	return min(starts.EndMs, shape.ends(ms).EndMs)
}
