package windows

import (
	"sort"
)

// sessionKey is a key with its unclosed sessions, in order of time. Those that
// have fired come first.
type sessionKey struct {
	key      []byte
	sessions []session
	short    [16]byte // holds a key that fits, in the same cache line
}

func (k *sessionKey) setKey(key []byte) { k.key = append(k.short[:0], key...) }

// textBytes is the memory of a key that does not fit.
func (k *sessionKey) textBytes() int64 {
	if cap(k.key) <= len(k.short) {
		return 0
	}
	return int64(cap(k.key))
}

func (k *sessionKey) unfired() []session {
	if len(k.sessions) == 0 || !k.sessions[0].fired {
		return k.sessions
	}
	return k.sessions[sort.Search(len(k.sessions), func(i int) bool { return !k.sessions[i].fired }):]
}

// dropFirst keeps the capacity of a short list, and does not copy a long one.
func (k *sessionKey) dropFirst() {
	if len(k.sessions) > 32 {
		k.sessions = k.sessions[1:]
		return
	}
	k.sessions = k.sessions[:copy(k.sessions, k.sessions[1:])]
}

// sessionKeys numbers the keys that have sessions, and reuses the numbers.
type sessionKeys struct {
	index     index
	pages     []*[pageItems]sessionKey
	count     int // numbers ever given out
	unused    []uint32
	textBytes int64
	ledger    ledger
}

func (s *sessionKeys) at(id uint32) *sessionKey { return &s.pages[id/pageItems][id%pageItems] }

func (s *sessionKeys) find(key []byte, hash uint32) (id uint32, ok bool) {
	return s.index.find(hash, func(id uint32) bool { return string(s.at(id).key) == string(key) })
}

func (s *sessionKeys) add(key []byte, hash uint32) (id uint32) {
	if n := len(s.unused); n > 0 {
		id, s.unused = s.unused[n-1], s.unused[:n-1]
	} else {
		id = uint32(s.count)
		s.growTo(id)
	}
	s.at(id).setKey(key)
	s.list(id, hash)
	return id
}

func (s *sessionKeys) growTo(id uint32) {
	s.count = max(s.count, int(id)+1)
	for len(s.pages)*pageItems < s.count {
		s.pages = append(s.pages, new([pageItems]sessionKey))
	}
}

// list makes a key findable.
func (s *sessionKeys) list(id, hash uint32) {
	s.index.insert(hash, id)
	s.textBytes += s.at(id).textBytes()
}

func (s *sessionKeys) remove(id uint32) {
	k := s.at(id)
	s.index.remove(hashKey(k.key), id)
	s.textBytes -= k.textBytes()
	*k = sessionKey{}
	s.unused = append(s.unused, id)
}

// changed notes that a key must be saved, though no event changed it.
func (s *sessionKeys) changed(id uint32) { s.ledger.page(id).unsaved.add(id) }

func (s *sessionKeys) bytes() int64 {
	const keyBytes = 64
	return s.index.bytes() + s.ledger.bytes() + s.textBytes + keyBytes*int64(s.count)
}
