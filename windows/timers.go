package windows

// timers is a min-heap of one timer for each of some ids. It is written out,
// rather than built on container/heap, so that setting a timer allocates nothing.
type timers struct {
	heap   []timer
	places []uint32 // each id's place in the heap, plus one
}

type timer struct {
	dueMs int64
	id    uint32
}

// lower sets an id's timer, unless it has an earlier one.
func (t *timers) lower(id uint32, dueMs int64) {
	t.places = growTo(t.places, int(id)+1)
	at := int(t.places[id]) - 1
	if at < 0 {
		at, t.heap = len(t.heap), append(t.heap, timer{})
	} else if t.heap[at].dueMs <= dueMs {
		return
	}
	for parent := (at - 1) / 2; at > 0 && t.heap[parent].dueMs > dueMs; parent = (at - 1) / 2 {
		t.put(at, t.heap[parent])
		at = parent
	}
	t.put(at, timer{dueMs, id})
}

func (t *timers) postponeFirst(dueMs int64) { t.sink(timer{dueMs, t.heap[0].id}) }

func (t *timers) removeFirst() {
	t.places[t.heap[0].id] = 0
	last := t.heap[len(t.heap)-1]
	if t.heap = t.heap[:len(t.heap)-1]; len(t.heap) > 0 {
		t.sink(last)
	}
}

// sink puts a timer in place of the first, and lets it sink to where it belongs.
func (t *timers) sink(moving timer) {
	at := 0
	for child := 1; child < len(t.heap); child = 2*at + 1 {
		if child+1 < len(t.heap) && t.heap[child+1].dueMs < t.heap[child].dueMs {
			child++
		}
		if moving.dueMs <= t.heap[child].dueMs {
			break
		}
		t.put(at, t.heap[child])
		at = child
	}
	t.put(at, moving)
}

func (t *timers) put(at int, entry timer) {
	t.heap[at], t.places[entry.id] = entry, uint32(at+1)
}

func (t *timers) bytes() int64 { return 16*int64(cap(t.heap)) + 4*int64(cap(t.places)) }
