package windows

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
)

// The seed differs in every process, so no input can be made to collide. No
// order of output depends on it.
var seed = maphash.MakeSeed()

func hashKey(key []byte) uint32 { return uint32(maphash.Bytes(seed, key)) }

// index is an open-addressed table from key hashes to ids. It holds neither
// keys nor pointers, so it is small and the garbage collector never scans it.
type index struct {
	slots []indexSlot
	used  int
}

type indexSlot struct {
	hash  uint32
	after uint32 // the id plus one; 0 in an empty slot
}

// find returns the id with this hash for which matches is true.
func (x *index) find(hash uint32, matches func(id uint32) bool) (id uint32, ok bool) {
	mask := uint32(len(x.slots) - 1)
	for i := hash & mask; x.used > 0 && x.slots[i].after != 0; i = (i + 1) & mask {
		if slot := x.slots[i]; slot.hash == hash && matches(slot.after-1) {
			return slot.after - 1, true
		}
	}
	return 0, false
}

func (x *index) insert(hash, id uint32) {
	if x.used++; x.used*4 > len(x.slots)*3 {
		old := x.slots
		x.slots = make([]indexSlot, max(4, 2*len(old)))
		for _, slot := range old {
			if slot.after != 0 {
				x.put(slot)
			}
		}
	}
	x.put(indexSlot{hash, id + 1})
}

func (x *index) put(slot indexSlot) {
	mask := uint32(len(x.slots) - 1)
	i := slot.hash & mask
	for x.slots[i].after != 0 {
		i = (i + 1) & mask
	}
	x.slots[i] = slot
}

// remove closes the gap that it leaves, so that searches can stop at the first empty slot.
func (x *index) remove(hash, id uint32) {
	mask := uint32(len(x.slots) - 1)
	gap := hash & mask
	for x.slots[gap].after != id+1 {
		gap = (gap + 1) & mask
	}
	for i := (gap + 1) & mask; x.slots[i].after != 0; i = (i + 1) & mask {
		if (i-x.slots[i].hash)&mask >= (i-gap)&mask {
			x.slots[gap], gap = x.slots[i], i
		}
	}
	x.slots[gap] = indexSlot{}
	x.used--
}

func (x *index) bytes() int64 { return 8 * int64(len(x.slots)) }

// keySet numbers keys from 0 in the order of their arrival. It only grows, and
// is dropped whole.
type keySet struct {
	index index
	text  []byte
	refs  []keyRef
}

// keyRef holds a short key itself, which spares most events a cache miss, or
// else a key's place and length in the text. Its last byte is the short key's
// length plus one, or inText; 0 is a number whose key has not been restored yet.
type keyRef [shortKey + 1]byte

const (
	shortKey = 15
	inText   = 0xFF
)

// MaxKeyBytes is the length of the longest key.
const MaxKeyBytes = 1<<24 - 2

func (s *keySet) len() int { return len(s.refs) }

func (s *keySet) key(id uint32) []byte {
	ref := &s.refs[id]
	if ref[shortKey] != inText {
		return ref[:ref[shortKey]-1]
	}
	return s.text[binary.LittleEndian.Uint64(ref[:]):][:binary.LittleEndian.Uint32(ref[8:])]
}

func (s *keySet) find(key []byte, hash uint32) (id uint32, ok bool) {
	return s.index.find(hash, func(id uint32) bool { return string(s.key(id)) == string(key) })
}

// intern returns a key's number, and whether the key is new.
func (s *keySet) intern(key []byte, hash uint32) (id uint32, added bool) {
	if id, ok := s.find(key, hash); ok {
		return id, false
	}
	s.refs = append(s.refs, keyRef{})
	id = uint32(len(s.refs) - 1)
	s.store(id, key, hash)
	return id, true
}

func (s *keySet) store(id uint32, key []byte, hash uint32) {
	if ref := &s.refs[id]; len(key) <= shortKey {
		ref[shortKey] = byte(copy(ref[:], key) + 1)
	} else {
		binary.LittleEndian.PutUint64(ref[:], uint64(len(s.text)))
		binary.LittleEndian.PutUint32(ref[8:], uint32(len(key)))
		ref[shortKey], s.text = inText, append(s.text, key...)
	}
	s.index.insert(hash, id)
}

// restore gives a key the number that it had. Numbers come back in any order.
func (s *keySet) restore(id uint32, key []byte) {
	s.refs = growTo(s.refs, int(id)+1)
	if s.refs[id] == (keyRef{}) {
		s.store(id, key, hashKey(key))
	}
}

func (s *keySet) restored() bool { return !slices.Contains(s.refs, keyRef{}) }

// reset drops the keys and keeps the memory.
func (s *keySet) reset() {
	clear(s.index.slots)
	s.index.used, s.text, s.refs = 0, s.text[:0], s.refs[:0]
}

// roomy reports whether most of the set's memory is unused.
func (s *keySet) roomy() bool { return 8*s.len() < len(s.index.slots) }

func (s *keySet) bytes() int64 { return s.index.bytes() + int64(cap(s.text)+len(keyRef{})*cap(s.refs)) }

// growTo appends zero values until s has at least n.
func growTo[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	return append(s, make([]T, n-len(s))...)
}
