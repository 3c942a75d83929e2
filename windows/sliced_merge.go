package windows

import (
	"math"
	"slices"

	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A bundle is some neighbouring slices, merged once for the many windows that
// have them all. It is only a cache: it is not saved, and gives keys in the
// order that its slices would.
type bundle struct {
	slices []*slice
	merged *cells // nil if that does not pay, or once the first slice is gone
	stale  bool   // an event has since landed in one of the slices
}

// leastBundle is the smallest number of slices worth bundling.
const leastBundle = 3

// mergeWindow returns the accumulators of a window. With n slices in it, bundles
// of √n make that about 2√n merges of each key.
func (o *sliced) mergeWindow(endMs int64) *cells {
	parts := o.reaching(endMs, endMs)
	if len(parts) == 1 {
		return &parts[0].cells
	}
	if o.mergedOf == endMs {
		return &o.merged
	}
	o.merged.reset()
	o.mergedOf = endMs
	parts = slices.DeleteFunc(slices.Clone(parts), func(s *slice) bool { return !s.joins(endMs) })
	for size := int(math.Sqrt(float64(len(parts)))); len(parts) > 0; {
		from, covered := &parts[0].cells, 1
		if b := o.bundleAt(parts, size); b != nil {
			from, covered = b.merged, len(b.slices)
		}
		o.merged.merge(from)
		parts = parts[covered:]
	}
	return &o.merged
}

// bundleAt returns a fresh bundle of the first few of parts, or nil. It makes one
// of size slices if none of them was in a bundle before.
func (o *sliced) bundleAt(parts []*slice, size int) *bundle {
	bundled := func(s *slice) bool { return s.bundle != nil }
	if size >= leastBundle && size <= len(parts) && !slices.ContainsFunc(parts[:size], bundled) {
		b := &bundle{slices: slices.Clone(parts[:size]), merged: &cells{rows: aggregate.NewTable(o.layout)}, stale: true}
		for _, s := range b.slices {
			s.bundle = b
		}
	}
	b := parts[0].bundle
	if b == nil || b.merged == nil || !slices.Equal(b.slices, parts[:min(len(b.slices), len(parts))]) {
		return nil
	}
	if b.stale {
		b.merged.reset()
		cells := 0
		for _, s := range b.slices {
			b.merged.merge(&s.cells)
			cells += s.keys.len()
		}
		// Where keys seldom recur, it would double the state and save nothing.
		if b.stale = false; 2*b.merged.keys.len() > cells {
			b.drop()
			return nil
		}
	}
	return b
}

func (b *bundle) drop() { b.slices, b.merged = nil, nil }

// bundleBytes returns the memory of the bundle that a slice is the first of.
func (s *slice) bundleBytes() int64 {
	if b := s.bundle; b != nil && b.merged != nil && b.slices[0] == s {
		return b.merged.bytes()
	}
	return 0
}

func (c *cells) merge(from *cells) {
	for id := range uint32(from.keys.len()) {
		key := from.keys.key(id)
		row, _ := c.row(key, hashKey(key))
		c.rows.Merge(row, from.rows, aggregate.Row(id))
	}
}
