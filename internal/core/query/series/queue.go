package series

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"runtime"
	"slices"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// bucketMs is the span of a bucket. It is stored.
const bucketMs = 1024

// A queue holds the events that wait for the watermark, as bytes in buckets of
// about a second. A bucket only grows and is dropped whole, so the log is told of
// each event once. Only the first bucket is sorted, and only when it is needed.
type queue struct {
	// buckets are in the order of time.
	buckets []*bucket
	// heldBytes is the memory of the buckets, and unsavedBytes what the log lacks of them.
	heldBytes, unsavedBytes int64
	front                   front
	// spare is the buffer of the last bucket that was dropped, and body is working memory.
	spare, body []byte
}

type bucket struct {
	startMs int64
	// events has each as sized bytes: its time within the bucket, the rest of its stamp, its key and its inputs.
	events []byte
	count  int
	// The log has the first savedCount events, which take savedBytes, from the chunk numbered chunk on.
	savedCount, savedBytes int
	chunk                  uint64
}

// front sorts one bucket, with a list for each of its milliseconds.
type front struct {
	of *bucket
	// listedBytes is how much of the bucket is in the lists.
	listedBytes int
	// lists have the places of events in the bucket. filled has a bit for each list that is in use.
	lists  [bucketMs][]int
	filled [bucketMs / 64]uint64
	// listCapacity is that of all lists together.
	listCapacity int
	// group has the events of the first list in their order, once it has been asked for.
	group []waiting
	// seen is working memory: a hash table of places in group, each plus 1.
	seen [4096]uint16
}

// waiting is an event of the front bucket.
type waiting struct {
	aggregate.Stamp
	// name is that of its series, and inputs are the others that follow it.
	name, inputs []byte
	hash         uint32
}

const bucketOverhead = int64(unsafe.Sizeof(bucket{})) + 16

// find returns the place of the bucket that begins at a time, or where it would be.
func (q *queue) find(startMs int64) (at int, found bool) {
	return slices.BinarySearchFunc(q.buckets, startMs, func(b *bucket, ms int64) int { return cmp.Compare(b.startMs, ms) })
}

// bucketAt returns the bucket that begins at a time, which it makes if need be.
func (q *queue) bucketAt(startMs int64) *bucket {
	// Unless events are few, the buckets follow each other without a gap.
	if len(q.buckets) > 0 {
		at := uint64(startMs-q.buckets[0].startMs) / bucketMs
		if at < uint64(len(q.buckets)) && q.buckets[at].startMs == startMs {
			return q.buckets[at]
		}
	}
	at, found := q.find(startMs)
	if !found {
		q.buckets = slices.Insert(q.buckets, at, &bucket{startMs: startMs, events: q.spare})
		q.heldBytes += bucketOverhead + int64(cap(q.spare))
		q.spare = nil
	}
	return q.buckets[at]
}

func (q *queue) add(e *windows.Event, carried []int) {
	at := &e.Stamp
	b := q.bucketAt(at.TimeMs &^ (bucketMs - 1))
	place := uint64(at.Position) << 1
	if at.Behind {
		place++
	}
	body := binary.AppendUvarint(q.body[:0], uint64(at.TimeMs-b.startMs))
	body = binary.AppendVarint(binary.AppendVarint(body, int64(at.Partition)), at.Offset)
	body = wire.AppendSized(binary.AppendUvarint(body, place), e.Key)
	for _, i := range carried {
		body = aggregate.AppendValue(body, e.Values[i])
	}
	q.body = body
	before := len(b.events)
	q.append(b, body)
	q.unsavedBytes += int64(len(b.events) - before)
}

func (q *queue) append(b *bucket, body []byte) {
	before := cap(b.events)
	if needed := len(body) + binary.MaxVarintLen32; needed > before-len(b.events) {
		// Append would grow a large one by quarters, and so copy it five times over.
		b.events = slices.Grow(b.events, max(needed, min(before, growthBytes)))
	}
	b.events = wire.AppendSized(b.events, body)
	b.count++
	q.heldBytes += int64(cap(b.events) - before)
}

// firstMs returns a time that no event precedes which is yet to be taken. Those before fromMs have been.
func (q *queue) firstMs(fromMs int64) (ms int64, ok bool) {
	if len(q.buckets) == 0 {
		return 0, false
	}
	if ms, ok = q.front.firstMs(q.buckets[0], fromMs); ok || len(q.buckets) == 1 {
		return ms, ok
	}
	return q.buckets[1].startMs, true
}

// next returns the first events that share a time from fromMs on and before
// stopMs, in their order. It returns the same until finish is called.
func (q *queue) next(fromMs, stopMs int64) (timeMs int64, group []waiting) {
	for len(q.buckets) > 0 && q.buckets[0].startMs < stopMs {
		b := q.buckets[0]
		timeMs, ok := q.front.firstMs(b, fromMs)
		switch {
		case ok && timeMs < stopMs:
			return timeMs, q.front.gather(timeMs)
		case b.startMs+bucketMs > stopMs:
			return 0, nil
		}
		q.dropFirst()
	}
	return 0, nil
}

// finish leaves behind the events that next returned.
func (q *queue) finish() {
	const longList = 256
	f := &q.front
	ms := f.group[0].TimeMs - f.of.startMs
	f.filled[ms/64] &^= 1 << (ms % 64)
	clear(f.group)
	f.group = f.group[:0]
	if cap(f.lists[ms]) > longList {
		f.listCapacity -= cap(f.lists[ms])
		f.lists[ms] = nil
	}
	if cap(f.group) > 16*longList {
		f.group = nil
	}
}

// drop forgets the buckets that end up to a time.
func (q *queue) drop(ms int64) {
	for len(q.buckets) > 0 && q.buckets[0].startMs+bucketMs <= ms {
		q.dropFirst()
	}
}

// growthBytes is the size up to which a bucket doubles when it is full.
const growthBytes = 1 << 20

func (q *queue) dropFirst() {
	b := q.buckets[0]
	q.buckets[0] = nil
	q.buckets = q.buckets[1:]
	q.heldBytes -= bucketOverhead + int64(cap(b.events))
	q.unsavedBytes -= int64(len(b.events) - b.savedBytes)
	q.front.of = nil
	// The next bucket is likely to be like those that are left.
	q.spare = nil
	usual := int64(cap(b.events)) <= max(q.heldBytes, growthBytes)
	if usual && 2*len(b.events) >= cap(b.events) {
		q.spare = b.events[:0]
	}
}

func (q *queue) bytes() int64 {
	f := &q.front
	sorting := 8*f.listCapacity + cap(f.group)*int(unsafe.Sizeof(waiting{}))
	return q.heldBytes + int64(sorting+cap(q.spare))
}

// firstMs returns the time of a bucket's first event from fromMs on.
func (f *front) firstMs(b *bucket, fromMs int64) (ms int64, ok bool) {
	if f.of != b {
		f.of, f.listedBytes = b, 0
		f.group = f.group[:0]
		clear(f.filled[:])
	}
	for f.listedBytes < len(b.events) {
		size, n := binary.Uvarint(b.events[f.listedBytes:])
		within, _ := binary.Uvarint(b.events[f.listedBytes+n:])
		if b.startMs+int64(within) >= fromMs {
			f.list(within, f.listedBytes)
		}
		f.listedBytes += n + int(size)
	}
	for i, word := range &f.filled {
		if word != 0 {
			return b.startMs + int64(64*i+bits.TrailingZeros64(word)), true
		}
	}
	return 0, false
}

func (f *front) list(ms uint64, at int) {
	list := f.lists[ms]
	if f.filled[ms/64]&(1<<(ms%64)) == 0 {
		f.filled[ms/64] |= 1 << (ms % 64)
		list = list[:0]
	}
	f.lists[ms] = append(list, at)
	f.listCapacity += cap(f.lists[ms]) - cap(list)
}

// gather returns the events of the first list, which has that time.
func (f *front) gather(timeMs int64) []waiting {
	if len(f.group) > 0 {
		return f.group
	}
	events, list := f.of.events, f.lists[timeMs-f.of.startMs]
	// They lie far apart, and reads that do not depend on each other wait for memory together.
	var loaded byte
	for _, at := range list {
		loaded += events[at] + events[min(at+40, len(events)-1)]
	}
	runtime.KeepAlive(loaded)
	for _, at := range list {
		in := wire.Reader{Data: events[at:]}
		in.Data = in.Sized()
		w := waiting{Stamp: readStamp(&in, f.of.startMs), name: in.Data}
		in.Sized()
		_, w.inputs, _ = aggregate.ReadValue(in.Data)
		w.name = w.name[:len(w.name)-len(w.inputs)]
		_, w.hash = keyset.Hash(w.name)
		f.group = append(f.group, w)
	}
	// Only the events of one series need an order, and among many series two seldom share a time.
	if !f.hasTwoOfASeries() {
		return f.group
	}
	slices.SortFunc(f.group, func(a, b waiting) int {
		switch {
		case a.Partition != b.Partition:
			return cmp.Compare(a.Partition, b.Partition)
		case a.Offset != b.Offset:
			return cmp.Compare(a.Offset, b.Offset)
		default:
			return cmp.Compare(a.Position, b.Position)
		}
	})
	return f.group
}

// hasTwoOfASeries goes by names and not only by hashes, so every process takes a group in the same order.
func (f *front) hasTwoOfASeries() bool {
	if len(f.group) == 1 || len(f.group) > len(f.seen)/2 {
		return len(f.group) > 1
	}
	seen := f.seen[:1<<bits.Len(uint(2*len(f.group)-1))]
	clear(seen)
	mask := uint32(len(seen) - 1)
	for i := range f.group {
		w := &f.group[i]
		slot := w.hash & mask
		for ; seen[slot] != 0; slot = (slot + 1) & mask {
			if other := &f.group[seen[slot]-1]; other.hash == w.hash && bytes.Equal(other.name, w.name) {
				return true
			}
		}
		seen[slot] = uint16(i + 1)
	}
	return false
}

func readStamp(in *wire.Reader, startMs int64) (at aggregate.Stamp) {
	at.TimeMs = startMs + int64(in.Uvarint())
	at.Partition = int32(in.Varint())
	at.Offset = in.Varint()
	place := in.Uvarint()
	at.Position, at.Behind = int32(place>>1), place&1 != 0
	return at
}
