package series

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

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
	// filled has a bit for each list that has an event, and last the latest link of such a list.
	filled [bucketMs / 64]uint64
	last   [bucketMs]int32
	links  []link
	// group has the events of the first list in their order, once it has been asked for.
	group []waiting
}

// A link is the place of an event in its bucket, and the link before it in its list, or -1.
type link struct {
	at     int
	before int32
}

// waiting is an event of the front bucket. Its key lies at keyAt.
type waiting struct {
	aggregate.Stamp
	keyAt int
}

const bucketOverhead = int64(unsafe.Sizeof(bucket{})) + 16

// find returns the place of the bucket that begins at a time, or where it would be.
func (q *queue) find(startMs int64) (at int, found bool) {
	return slices.BinarySearchFunc(q.buckets, startMs, func(b *bucket, ms int64) int { return cmp.Compare(b.startMs, ms) })
}

// bucketAt returns the bucket that begins at a time, which it makes if need be.
func (q *queue) bucketAt(startMs int64) *bucket {
	if last := len(q.buckets) - 1; last >= 0 && q.buckets[last].startMs == startMs {
		return q.buckets[last]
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
	b.events = wire.AppendSized(b.events, body)
	b.count++
	q.heldBytes += int64(cap(b.events) - before)
}

// firstMs returns the time of the first event that is not before fromMs.
func (q *queue) firstMs(fromMs int64) (ms int64, ok bool) {
	for len(q.buckets) > 0 {
		b := q.buckets[0]
		q.front.list(b, fromMs)
		if list, ok := q.front.first(); ok {
			return b.startMs + int64(list), true
		}
		q.dropFirst()
	}
	return 0, false
}

// next returns the first events that share a time from fromMs on and before
// stopMs, in their order. It returns the same until finish is called.
func (q *queue) next(fromMs, stopMs int64) (timeMs int64, group []waiting) {
	if len(q.buckets) == 0 || q.buckets[0].startMs >= stopMs {
		return 0, nil
	}
	timeMs, ok := q.firstMs(fromMs)
	if !ok || timeMs >= stopMs {
		return 0, nil
	}
	if len(q.front.group) == 0 {
		q.front.gather(timeMs)
	}
	return timeMs, q.front.group
}

// finish leaves behind the events that next returned.
func (q *queue) finish() {
	f := &q.front
	list := f.group[0].TimeMs - f.of.startMs
	f.filled[list/64] &^= 1 << (list % 64)
	f.group = f.group[:0]
}

// read gives the key and the inputs of an event that next returned. They lie in its bucket.
func (q *queue) read(w *waiting, inputs []aggregate.Value) (key []byte) {
	in := wire.Reader{Data: q.front.of.events[w.keyAt:]}
	key = in.Sized()
	for i := range inputs {
		inputs[i], in.Data, _ = aggregate.ReadValue(in.Data)
	}
	return key
}

// drop forgets the buckets that end up to a time.
func (q *queue) drop(ms int64) {
	for len(q.buckets) > 0 && q.buckets[0].startMs+bucketMs <= ms {
		q.dropFirst()
	}
}

// The buffers of a bucket that is larger than this are not kept for the next.
const maxSpareBytes = 1 << 20

func (q *queue) dropFirst() {
	b := q.buckets[0]
	q.buckets[0] = nil
	q.buckets = q.buckets[1:]
	q.heldBytes -= bucketOverhead + int64(cap(b.events))
	q.unsavedBytes -= int64(len(b.events) - b.savedBytes)
	q.front.of = nil
	if cap(b.events) > maxSpareBytes {
		q.front.links, q.front.group = nil, nil
	} else if 2*len(b.events) >= cap(b.events) {
		q.spare = b.events[:0]
	}
}

func (q *queue) bytes() int64 {
	f := &q.front
	sorting := cap(f.links)*int(unsafe.Sizeof(link{})) + cap(f.group)*int(unsafe.Sizeof(waiting{}))
	return q.heldBytes + int64(sorting+cap(q.spare))
}

// list brings the lists up to date with a bucket. Events before fromMs have been taken.
func (f *front) list(b *bucket, fromMs int64) {
	if f.of != b {
		f.of, f.listedBytes = b, 0
		f.links, f.group = f.links[:0], f.group[:0]
		clear(f.filled[:])
	}
	for f.listedBytes < len(b.events) {
		size, n := binary.Uvarint(b.events[f.listedBytes:])
		at := f.listedBytes + n
		f.listedBytes = at + int(size)
		list, _ := binary.Uvarint(b.events[at:])
		if b.startMs+int64(list) < fromMs {
			continue
		}
		before := int32(-1)
		if f.filled[list/64]&(1<<(list%64)) != 0 {
			before = f.last[list]
		}
		f.filled[list/64] |= 1 << (list % 64)
		f.last[list] = int32(len(f.links))
		f.links = append(f.links, link{at, before})
	}
}

func (f *front) first() (list int, ok bool) {
	for i, word := range &f.filled {
		if word != 0 {
			return 64*i + bits.TrailingZeros64(word), true
		}
	}
	return 0, false
}

func (f *front) gather(timeMs int64) {
	events := f.of.events
	for i := f.last[timeMs-f.of.startMs]; i >= 0; i = f.links[i].before {
		in := wire.Reader{Data: events[f.links[i].at:]}
		stamp := readStamp(&in, f.of.startMs)
		f.group = append(f.group, waiting{stamp, len(events) - len(in.Data)})
	}
	slices.Reverse(f.group)
	slices.SortFunc(f.group, func(a, b waiting) int {
		switch {
		case a.Partition != b.Partition:
			return cmp.Compare(a.Partition, b.Partition)
		case a.Offset != b.Offset:
			return cmp.Compare(a.Offset, b.Offset)
		default:
			return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.keyAt, b.keyAt))
		}
	})
}

func readStamp(in *wire.Reader, startMs int64) (at aggregate.Stamp) {
	at.TimeMs = startMs + int64(in.Uvarint())
	at.Partition = int32(in.Varint())
	at.Offset = in.Varint()
	place := in.Uvarint()
	at.Position, at.Behind = int32(place>>1), place&1 != 0
	return at
}
