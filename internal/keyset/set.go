package keyset

import (
	"runtime"
	"slices"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/prefetch"
)

// Set numbers keys from 0 in the order of their arrival. It only grows, and is
// dropped whole. The zero Set is empty.
type Set struct {
	index Index
	refs  Paged[Ref]
	text  *text // nil without a long key
}

// text holds the long keys. The Ref of one has its block and place in lo, and its length in hi.
type text struct {
	blocks [][]byte
	bytes  int64
}

const maxBlockBytes = 64 << 10

// Len returns the number of keys.
func (s *Set) Len() int { return s.refs.Len() }

// Key returns a key, which must not be changed.
func (s *Set) Key(id uint32) []byte {
	ref := s.refs.At(id)
	if key, ok := ref.Short(); ok {
		return key
	}
	return s.text.blocks[ref.lo>>32][uint32(ref.lo):][:uint32(inMemory(ref.hi))]
}

// Hashed returns what Hash does for a key of the set.
func (s *Set) Hashed(id uint32) (Ref, uint32) {
	if ref := *s.refs.At(id); !ref.IsLong() {
		return ref, ref.Hash()
	}
	return Hash(s.Key(id))
}

// Prefetch is Index.Prefetch, and brings the keys too.
func (s *Set) Prefetch(hashes []uint32) (ids []uint32) {
	ids = s.index.Prefetch(hashes)
	s.refs.Prefetch(ids)
	for i := 0; s.text != nil && i < len(ids); i++ {
		if key := s.Key(ids[i]); len(key) > 0 {
			runtime.KeepAlive(key[0] + key[len(key)-1])
		}
	}
	return ids
}

// Find returns the number of a key, given with what Hash returned for it.
func (s *Set) Find(key []byte, ref Ref, hash uint32) (id uint32, ok bool) {
	if ref.IsLong() {
		return s.index.Find(hash, func(id uint32) bool { return string(s.Key(id)) == string(key) })
	}
	slots := s.index.slots
	for i, mask := hash, uint32(len(slots)-1); len(slots) > 0 && slots[i&mask].after != 0; i++ {
		if at := slots[i&mask]; at.hash == hash && *s.refs.At(at.after - 1) == ref {
			return at.after - 1, true
		}
	}
	return 0, false
}

// Add numbers a key that Find did not find.
func (s *Set) Add(key []byte, ref Ref, hash uint32) (id uint32) {
	id = s.refs.Append(s.keep(key, ref))
	s.index.Insert(hash, id)
	return id
}

// Intern returns a key's number, and whether the key is new.
func (s *Set) Intern(key []byte) (id uint32, added bool) {
	ref, hash := Hash(key)
	if id, ok := s.Find(key, ref, hash); ok {
		return id, false
	}
	return s.Add(key, ref, hash), true
}

func (s *Set) keep(key []byte, ref Ref) Ref {
	if !ref.IsLong() {
		return ref
	}
	if s.text == nil {
		s.text = new(text)
	}
	t := s.text
	last := len(t.blocks) - 1
	if last < 0 || len(key) > cap(t.blocks[last])-len(t.blocks[last]) {
		// A block holds whole keys of this length, so that equal ones waste nothing.
		size := max(1, int(min(t.bytes, maxBlockBytes))/len(key)) * len(key)
		t.blocks = append(t.blocks, slices.Grow([]byte(nil), size))
		last++
		t.bytes += int64(cap(t.blocks[last]))
	}
	ref = Ref{uint64(last)<<32 | uint64(len(t.blocks[last])), ref.hi | inMemory(uint64(len(key)))}
	t.blocks[last] = append(t.blocks[last], key...)
	return ref
}

// Restore gives a key the number that it had. Numbers come back in any order.
func (s *Set) Restore(id uint32, key []byte) {
	s.refs.GrowTo(int(id) + 1)
	if *s.refs.At(id) == (Ref{}) {
		ref, hash := Hash(key)
		*s.refs.At(id) = s.keep(key, ref)
		s.index.Insert(hash, id)
	}
}

// Restored reports whether every number has its key.
func (s *Set) Restored() bool { return s.index.used == s.Len() }

// Reset drops the keys, and keeps the memory of the tables.
func (s *Set) Reset() {
	clear(s.index.slots)
	s.index.used, s.text = 0, nil
	s.refs.Truncate(0)
}

// Bytes is the heap that the set holds.
func (s *Set) Bytes() int64 {
	n := s.index.Bytes() + s.refs.Bytes()
	if t := s.text; t != nil {
		n += int64(unsafe.Sizeof(*t)) + t.bytes + int64(cap(t.blocks))*int64(unsafe.Sizeof(t.blocks[0]))
	}
	return n
}

// Expect asks for the memory that Guess will look at, and does not wait for it.
func (s *Set) Expect(hash uint32) {
	if slots := s.index.slots; len(slots) > 0 {
		mask := uint32(len(slots) - 1)
		prefetch.Both(&slots[hash&mask], &slots[(hash+3)&mask])
	}
}

// Guess returns a number that is nearly always that of the key with a hash, if the set has it.
// It asks for the memory of that key, and does not wait for it.
func (s *Set) Guess(hash uint32) (id uint32, ok bool) {
	slots := s.index.slots
	if len(slots) == 0 {
		return 0, false
	}
	// Nearly every key lies in one of four slots. Looking at all of them costs less than a branch that cannot be foreseen.
	mask := uint32(len(slots) - 1)
	after := slots[hash&mask].afterIf(hash) | slots[(hash+1)&mask].afterIf(hash) |
		slots[(hash+2)&mask].afterIf(hash) | slots[(hash+3)&mask].afterIf(hash)
	if id = after - 1; id >= uint32(s.Len()) {
		return 0, false
	}
	prefetch.Value(s.refs.At(id))
	return id, true
}

// afterIf returns the slot's after if it has that hash, and otherwise 0.
func (s slot) afterIf(hash uint32) uint32 { return s.after & uint32((uint64(s.hash^hash)-1)>>32) }

// ExpectText asks for the text of a long key, once Guess has brought what says where it is.
func (s *Set) ExpectText(id uint32) {
	if s.refs.At(id).IsLong() {
		prefetch.Ends(s.Key(id))
	}
}

// HasLongKeys reports whether some key has its text elsewhere.
func (s *Set) HasLongKeys() bool { return s.text != nil }

// Is reports whether a number is that of a key, given with its Ref.
func (s *Set) Is(id uint32, key []byte, ref Ref) bool {
	if ref.IsLong() {
		return string(s.Key(id)) == string(key)
	}
	return *s.refs.At(id) == ref
}
