package series

import (
	"encoding/binary"
	"iter"
	"runtime"
	"slices"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/watermark"
)

// A table holds one entry for each series. The number of one that is forgotten goes to a later one.
type table struct {
	entries keyset.Paged[entry]
	names   keyset.Index
	ledger  ledger.Ledger
	live    int
	// dataBytes is the memory of the entries' data.
	dataBytes int64
	// No entry before firstFree is free.
	firstFree uint32

	// byKey is set if the series of a key must be found together. keys then leads to the first of each key's.
	byKey bool
	keys  keyset.Index
	// hashes is working memory.
	hashes []uint32
}

// An entry is a series. A free one has no data.
type entry struct {
	// data is the series' name, which is its sized key and its tagged id, and then its memories.
	data      []byte
	lastMs    int64
	nameBytes uint32
	hash      uint32
	// before and after link the series of one key. Each is a number plus 1, or 0 for none.
	before, after uint32
}

func (e *entry) isFree() bool     { return e.data == nil }
func (e *entry) name() []byte     { return e.data[:e.nameBytes] }
func (e *entry) memories() []byte { return e.data[e.nameBytes:] }

func (e *entry) key() []byte { return keyOf(e.data) }

// keyOf returns the key with which a series' name begins.
func keyOf(name []byte) []byte {
	size, n := binary.Uvarint(name)
	return name[n:][:size]
}

// prefetch brings the entries of some waiting events into the processor's cache.
func (t *table) prefetch(events []waiting) {
	t.hashes = t.hashes[:0]
	for i := range events {
		t.hashes = append(t.hashes, events[i].hash)
	}
	found := t.names.Prefetch(t.hashes)
	t.entries.Prefetch(found)
	t.ledger.Prefetch(found)
	var loaded byte
	for _, at := range found {
		// Both ends of the entry and of its data, since each may span two lines of the cache.
		e := t.entries.At(at)
		loaded += byte(e.after) + e.data[0] + e.data[len(e.data)-1]
	}
	runtime.KeepAlive(loaded)
}

// intern finds a series, or makes one whose lastMs is watermark.None.
func (t *table) intern(name []byte, hash uint32) (at uint32, e *entry) {
	at, found := t.names.Find(hash, func(at uint32) bool { return string(t.entries.At(at).name()) == string(name) })
	if !found {
		for int(t.firstFree) < t.entries.Len() && !t.entries.At(t.firstFree).isFree() {
			t.firstFree++
		}
		at = t.firstFree
		t.insert(at, name)
	}
	return at, t.entries.At(at)
}

// insert makes a series under a number that is free.
func (t *table) insert(at uint32, name []byte) {
	const usualMemoryBytes = 6
	t.entries.GrowTo(int(at) + 1)
	e := t.entries.At(at)
	*e = entry{data: append(slices.Grow([]byte(nil), len(name)+usualMemoryBytes), name...), lastMs: watermark.None, nameBytes: uint32(len(name))}
	_, e.hash = keyset.Hash(name)
	t.names.Insert(e.hash, at)
	t.live++
	t.dataBytes += int64(cap(e.data))
	if !t.byKey {
		return
	}
	first, hash, found := t.firstOfKey(e.key())
	if !found {
		t.keys.Insert(hash, at)
		return
	}
	t.keys.Replace(hash, first, at)
	e.after = first + 1
	t.entries.At(first).before = at + 1
}

func (t *table) firstOfKey(key []byte) (at, hash uint32, found bool) {
	_, hash = keyset.Hash(key)
	at, found = t.keys.Find(hash, func(at uint32) bool { return string(t.entries.At(at).key()) == string(key) })
	return at, hash, found
}

// ofKey yields the series of a key, in a table that is byKey.
func (t *table) ofKey(key []byte) iter.Seq2[uint32, *entry] {
	return func(yield func(uint32, *entry) bool) {
		for at, _, more := t.firstOfKey(key); more; {
			e := t.entries.At(at)
			if !yield(at, e) {
				return
			}
			at, more = e.after-1, e.after != 0
		}
	}
}

// update notes a series' latest event, and what it remembers after it.
func (t *table) update(at uint32, lastMs int64, memories []byte) {
	t.set(at, lastMs, memories)
	t.ledger.Change(at)
}

func (t *table) set(at uint32, lastMs int64, memories []byte) {
	e := t.entries.At(at)
	e.lastMs = lastMs
	size := int(e.nameBytes) + len(memories)
	// Appending would double it, and a long text must not be paid for after it has gone.
	if size > cap(e.data) || cap(e.data) > 2*size+64 {
		t.dataBytes -= int64(cap(e.data))
		e.data = append(slices.Grow([]byte(nil), size), e.name()...)
		t.dataBytes += int64(cap(e.data))
	}
	e.data = append(e.name(), memories...)
}

func (t *table) forget(at uint32) {
	t.remove(at)
	t.ledger.Change(at)
}

func (t *table) remove(at uint32) {
	e := t.entries.At(at)
	if t.byKey {
		t.unlink(at, e)
	}
	t.names.Remove(e.hash, at)
	t.live--
	t.dataBytes -= int64(cap(e.data))
	t.firstFree = min(t.firstFree, at)
	*e = entry{}
}

func (t *table) unlink(at uint32, e *entry) {
	if e.after != 0 {
		t.entries.At(e.after - 1).before = e.before
	}
	if e.before != 0 {
		t.entries.At(e.before - 1).after = e.after
		return
	}
	_, hash := keyset.Hash(e.key())
	if e.after != 0 {
		t.keys.Replace(hash, at, e.after-1)
	} else {
		t.keys.Remove(hash, at)
	}
}

// bytes leaves out free entries. Reading no more input would not give their memory back, and new series take them first.
func (t *table) bytes() int64 {
	free := int64(t.entries.Len()-t.live) * int64(unsafe.Sizeof(entry{}))
	return t.entries.Bytes() - free + t.dataBytes + t.names.Bytes() + t.keys.Bytes() + t.ledger.Bytes()
}
