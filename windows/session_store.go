package windows

import (
	"iter"
	"math"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A session fills one cache line. Its number is its row and its item in the log.
type session struct {
	Span
	ref  keyset.Ref // zero if the number is unused
	long string     // a key that ref cannot hold; its sessions share the text
	// The sessions of a key form a splay tree by start. That costs O(log n) at
	// worst, taken over time, and O(1) near the one last used.
	earlier, later uint32
	written        uint32 // results so far, with these bounds
	fired          bool
	standing       bool // as in Result
	unlinked       bool // Apply has set it, and it is in no tree until the next Settle
}

const noSession = math.MaxUint32

func (s *session) used() bool { return s.ref != keyset.Ref{} }

// key returns the session's key, which must not be changed.
func (s *session) key() []byte {
	if key, ok := s.ref.Short(); ok {
		return key
	}
	return unsafe.Slice(unsafe.StringData(s.long), len(s.long))
}

// sessionStore holds the unclosed sessions of all keys, and reuses their numbers.
type sessionStore struct {
	roots    keyset.Index // of each key's tree
	all      keyset.Paged[session]
	rows     *aggregate.Table
	replaces map[uint32][]Span // of the few sessions that absorbed written ones
	timers   timers
	ledger   ledger.Ledger
	// vacant lists the unused numbers, unless vacantUnknown says that Apply has changed which those are.
	vacant        []uint32
	vacantUnknown bool

	open, textBytes, replacesBytes int64
	work                           int64 // steps down trees, by which tests tell how costs grow
}

func newSessionStore(layout *aggregate.Layout) sessionStore {
	return sessionStore{rows: aggregate.NewTable(layout), replaces: map[uint32][]Span{}}
}

func (st *sessionStore) at(id uint32) *session { return st.all.At(id) }

func (st *sessionStore) each() iter.Seq2[uint32, *session] {
	return func(yield func(uint32, *session) bool) {
		for id := range uint32(st.all.Len()) {
			if s := st.at(id); s.used() && !yield(id, s) {
				return
			}
		}
	}
}

// root returns the root of a key's tree, or noSession.
func (st *sessionStore) root(k *hashed) uint32 {
	id, ok := st.roots.Find(k.hash, func(id uint32) bool {
		s := st.at(id)
		return s.ref == k.ref && (s.long == "" || s.long == string(k.key))
	})
	if !ok {
		return noSession
	}
	return id
}

// setRoot replaces the root of a key's tree. Either may be noSession.
func (st *sessionStore) setRoot(k *hashed, old, root uint32) {
	if old == root {
		return
	}
	var textBytes int64
	if k.ref.IsLong() {
		textBytes = int64(len(k.key)+15) &^ 15
	}
	switch {
	case old == noSession:
		st.roots.Insert(k.hash, root)
		st.textBytes += textBytes
	case root == noSession:
		st.roots.Remove(k.hash, old)
		st.textBytes -= textBytes
	default:
		st.roots.Replace(k.hash, old, root)
	}
}

// add numbers a session that is in no tree yet, and gives it an empty row.
func (st *sessionStore) add(s session) (id uint32) {
	if st.vacantUnknown {
		st.findVacant()
	}
	if last := len(st.vacant) - 1; last >= 0 {
		id = st.vacant[last]
		st.vacant = st.vacant[:last]
	} else {
		id = st.grow()
	}
	*st.at(id) = s
	st.open++
	return id
}

// grow makes a number that has never been used.
func (st *sessionStore) grow() (id uint32) {
	st.rows.New()
	return st.all.Append(session{})
}

func (st *sessionStore) findVacant() {
	st.vacant = st.vacant[:0]
	st.vacantUnknown = false
	for id := range uint32(st.all.Len()) {
		if !st.at(id).used() {
			st.vacant = append(st.vacant, id)
		}
	}
}

// free takes back the number of a session that is in no tree. A timer may outlive it.
func (st *sessionStore) free(id uint32) {
	st.clear(id)
	st.ledger.Change(id)
	if !st.vacantUnknown {
		st.vacant = append(st.vacant, id)
	}
}

// clear makes a session that is in no tree unused.
func (st *sessionStore) clear(id uint32) {
	st.setReplaces(id, nil)
	st.rows.Clear(aggregate.Row(id))
	*st.at(id) = session{}
	st.open--
}

func (st *sessionStore) setReplaces(id uint32, spans []Span) {
	const entryBytes, spanBytes = 64, int64(unsafe.Sizeof(Span{}))
	if old, ok := st.replaces[id]; ok {
		st.replacesBytes -= entryBytes + spanBytes*int64(cap(old))
		delete(st.replaces, id)
	}
	if len(spans) > 0 {
		st.replacesBytes += entryBytes + spanBytes*int64(cap(spans))
		st.replaces[id] = spans
	}
}

// splay returns a new root for a tree: the last session that starts at or before
// ms, or the first after it.
func (st *sessionStore) splay(root uint32, ms int64) uint32 {
	if root == noSession {
		return root
	}
	// Sessions that are passed on the way down hang from these two trees.
	var earlier, later uint32
	lastEarlier, firstLater := &earlier, &later
	s := st.at(root)
	for st.work++; ; st.work++ {
		if ms < s.StartMs && s.earlier != noSession {
			if child := st.at(s.earlier); ms < child.StartMs && child.earlier != noSession {
				childID := s.earlier
				s.earlier = child.later
				child.later = root
				root, s = childID, child
			}
			*firstLater = root
			firstLater = &s.earlier
			root = s.earlier
		} else if ms > s.StartMs && s.later != noSession {
			if child := st.at(s.later); ms > child.StartMs && child.later != noSession {
				childID := s.later
				s.later = child.earlier
				child.earlier = root
				root, s = childID, child
			}
			*lastEarlier = root
			lastEarlier = &s.later
			root = s.later
		} else {
			break
		}
		s = st.at(root)
	}
	*lastEarlier, *firstLater = s.earlier, s.later
	s.earlier, s.later = earlier, later
	return root
}

// split parts a tree into the sessions that start at or before ms, whose root is
// their last, and the rest.
func (st *sessionStore) split(root uint32, ms int64) (upTo, after uint32) {
	if root = st.splay(root, ms); root == noSession {
		return noSession, noSession
	}
	s := st.at(root)
	if s.StartMs <= ms {
		after, s.later = s.later, noSession
		return root, after
	}
	upTo = st.splay(s.earlier, math.MaxInt64)
	s.earlier = noSession
	return upTo, root
}

// join undoes split.
func (st *sessionStore) join(upTo, after uint32) (root uint32) {
	if upTo == noSession {
		return after
	}
	st.at(upTo).later = after
	return upTo
}

// link puts a session into the tree of its key, and sets its timer.
func (st *sessionStore) link(id uint32, dueMs int64) {
	s := st.at(id)
	k := hashKey(s.key())
	root := st.root(&k)
	if root != noSession {
		s.long = st.at(root).long
	}
	s.earlier, s.later = st.split(root, s.StartMs)
	st.setRoot(&k, root, id)
	st.timers.lower(id, dueMs)
}

// unlink takes a session out of its tree.
func (st *sessionStore) unlink(id uint32) {
	s := st.at(id)
	k := hashKey(s.key())
	root := st.root(&k)
	st.splay(root, s.StartMs)
	st.setRoot(&k, root, st.join(st.splay(s.earlier, math.MaxInt64), s.later))
}

func (st *sessionStore) bytes() int64 {
	tables := st.roots.Bytes() + st.all.Bytes() + st.rows.Bytes() + st.timers.bytes() + st.ledger.Bytes()
	return tables + 4*int64(cap(st.vacant)) + st.textBytes + st.replacesBytes
}
