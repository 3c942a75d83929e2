package windows

import "github.com/tidemark-stream/tidemark/internal/keyset"

// timers is a min-heap of one timer for each of some ids. It is written out,
// rather than built on container/heap, so that setting a timer allocates nothing.
type timers struct {
	heap   keyset.Paged[timer]
	places keyset.Paged[uint32] // each id's place in the heap, plus one
}

type timer struct {
	dueMs int64
	id    uint32
}

// heapArity puts a timer's children side by side, and halves the depth.
const heapArity = 4

func (t *timers) first() (_ timer, ok bool) {
	if t.heap.Len() == 0 {
		return timer{}, false
	}
	return *t.heap.At(0), true
}

// lower sets an id's timer, unless it has an earlier one.
func (t *timers) lower(id uint32, dueMs int64) {
	t.places.GrowTo(int(id) + 1)
	at := *t.places.At(id) - 1
	if at+1 == 0 {
		at = t.heap.Append(timer{})
	} else if t.heap.At(at).dueMs <= dueMs {
		return
	}
	for ; at > 0 && t.heap.At((at-1)/heapArity).dueMs > dueMs; at = (at - 1) / heapArity {
		t.put(at, *t.heap.At((at - 1) / heapArity))
	}
	t.put(at, timer{dueMs, id})
}

func (t *timers) postponeFirst(dueMs int64) { t.sink(timer{dueMs, t.heap.At(0).id}) }

func (t *timers) removeFirst() {
	*t.places.At(t.heap.At(0).id) = 0
	rest := t.heap.Len() - 1
	last := *t.heap.At(uint32(rest))
	t.heap.Truncate(rest)
	if rest > 0 {
		t.sink(last)
	}
}

// sink puts a timer in place of the first, and lets it sink to where it belongs.
func (t *timers) sink(moving timer) {
	at, n := uint32(0), uint32(t.heap.Len())
	for {
		next, dueMs := at, moving.dueMs
		for child := heapArity*at + 1; child < min(n, heapArity*(at+1)+1); child++ {
			if ms := t.heap.At(child).dueMs; ms < dueMs {
				next, dueMs = child, ms
			}
		}
		if next == at {
			break
		}
		t.put(at, *t.heap.At(next))
		at = next
	}
	t.put(at, moving)
}

func (t *timers) put(at uint32, entry timer) {
	*t.heap.At(at) = entry
	*t.places.At(entry.id) = at + 1
}

func (t *timers) bytes() int64 { return t.heap.Bytes() + t.places.Bytes() }
