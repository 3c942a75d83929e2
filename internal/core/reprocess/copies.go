package reprocess

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// copies holds the events that have an id until all are read, and then applies DEDUP_BY.
//
// The live job forgets an id as the watermark moves on. A complete log has no
// watermark, and remembering for ever would make results depend on the range. So
// two events are copies if the later time lies within the earlier one's term.
type copies struct {
	shape  *shape
	events []copied
	data   []byte
}

type copied struct {
	key uint64
	id  xxh3.Uint128
	aggregate.Stamp
	// writtenMs stands for the order of arrival, which Kafka does not keep between partitions.
	writtenMs, untilMs int64
	// at is where the key and the values lie in data, or -1 for an event that is in no window of the part.
	at int
}

func (c *copies) add(e *windows.Event, id []byte, writtenMs int64, placed bool) {
	key := xxh3.Hash(e.Key)
	held := copied{key: key, id: xxh3.Hash128Seed(id, key), Stamp: e.Stamp, writtenMs: writtenMs, at: -1}
	if placed {
		held.at, c.data = len(c.data), wire.AppendVarints(wire.AppendSized(c.data, e.Key), int64(len(e.Values)))
		for _, v := range e.Values {
			c.data = aggregate.AppendValue(c.data, v)
		}
	}
	c.events = append(c.events, held)
}

func (c *copies) bytes() int64 {
	return int64(cap(c.events)*int(unsafe.Sizeof(copied{})) + cap(c.data))
}

// placeFirsts gives place the events that are no duplicates.
func (c *copies) placeFirsts(place func(*windows.Event) (more bool)) {
	c.setTerms()
	slices.SortFunc(c.events, func(a, b copied) int {
		return cmp.Or(cmp.Compare(a.id.Hi, b.id.Hi), cmp.Compare(a.id.Lo, b.id.Lo),
			cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Position, b.Position))
	})
	var firsts []*copied // in the order of their times
	var e windows.Event
	for rest := c.events; len(rest) > 0; {
		n := 1
		for ; n < len(rest) && rest[n].id == rest[0].id; n++ {
			if rest[n].Partition == rest[n-1].Partition {
				rest[n].writtenMs = max(rest[n].writtenMs, rest[n-1].writtenMs)
			}
		}
		slices.SortStableFunc(rest[:n], func(a, b copied) int { return cmp.Compare(a.writtenMs, b.writtenMs) })
		firsts = firsts[:0]
		for i := range rest[:n] {
			next := &rest[i]
			at, _ := slices.BinarySearchFunc(firsts, next.TimeMs, func(f *copied, ms int64) int { return cmp.Compare(f.TimeMs, ms) })
			if at > 0 && next.TimeMs < firsts[at-1].untilMs || at < len(firsts) && firsts[at].TimeMs < next.untilMs {
				continue
			}
			firsts = slices.Insert(firsts, at, next)
			if next.at >= 0 && !place(c.read(next, &e)) {
				return
			}
		}
		rest = rest[n:]
	}
}

// setTerms gives each event the time of the events at which a live job would forget it.
func (c *copies) setTerms() {
	job := c.shape.spec
	if c.shape.sessions {
		slices.SortFunc(c.events, func(a, b copied) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.TimeMs, b.TimeMs)) })
	}
	var lastEndMs int64
	for i := len(c.events) - 1; i >= 0; i-- {
		e := &c.events[i]
		endMs := c.shape.edges[0].ClosesAtMs(e.TimeMs)
		if c.shape.sessions && i+1 < len(c.events) && c.events[i+1].key == e.key && c.events[i+1].TimeMs < endMs {
			endMs = lastEndMs
		}
		lastEndMs = endMs
		e.untilMs = max(e.TimeMs+job.Query.DedupForMs, endMs+job.Windows.LatenessMs) + job.Watermark.Bound.Milliseconds()
	}
}

func (c *copies) read(from *copied, e *windows.Event) *windows.Event {
	in := wire.Reader{Data: c.data[from.at:]}
	e.Key = in.Sized()
	e.Stamp = from.Stamp
	e.Values = e.Values[:0]
	for range in.Varint() {
		var v aggregate.Value
		v, in.Data, _ = aggregate.ReadValue(in.Data)
		e.Values = append(e.Values, v)
	}
	return e
}
