// Package dedup remembers the ids of events, each until the watermark passes its time.
//
// An id is kept as a 96-bit hash of itself and its key. Ids that are forgotten
// together lie in pages that only grow, so a commit writes just the new ones, and
// an index finds them. Neither holds a pointer for an id.
package dedup

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/watermark"
)

// Config says how long ids are remembered.
type Config struct {
	ForMs, LatenessMs int64
	// Sessions yields each key with the start of its earliest open session. It
	// is nil for windows whose end is known when an event joins them.
	Sessions iter.Seq2[[]byte, int64]
}

// ID is what is kept of an event's id and key. It is stored, so the hashes never change.
type ID struct {
	hash hash
	key  uint32 // a hash of the key alone, kept only with sessions
}

type hash [3]uint32

func hashKey(key []byte) uint32 { return uint32(xxh3.Hash(key)) }

// Set is the ids that are remembered.
type Set struct {
	config      Config
	watermarkMs int64
	generations []*generation // in the order of their terms
	recent      *generation

	pages  []*page // by number; nil for those in unused
	unused []uint32
	index  index

	count, unsaved, capacity int64 // in ids
	buffer                   []byte
	coming                   []hash
}

// A term says when ids are forgotten, and from which times that follows, so that
// other settings can be applied to them. All are rounded up.
type term struct{ untilMs, fromMs, endMs int64 }

func (t term) compare(u term) int {
	return cmp.Or(cmp.Compare(t.untilMs, u.untilMs), cmp.Compare(t.fromMs, u.fromMs), cmp.Compare(t.endMs, u.endMs))
}

// A generation is the ids of one term.
type generation struct {
	term
	pages []*page
}

const pageIDs = 256

type page struct {
	hashes    []hash
	keys      []uint32 // with sessions
	owner     *generation
	number    uint32
	saved     int        // how many of the ids are in the log
	chunk     uint64     // the oldest that holds one of them
	refreshed *refreshed // nil unless a log that is followed has some of its ids again
}

func (p *page) id(i int) ID {
	if p.keys == nil {
		return ID{hash: p.hashes[i]}
	}
	return ID{p.hashes[i], p.keys[i]}
}

// New returns a set without ids.
func New(c Config) *Set {
	const mostBytes = 32 - 2 // for an id, less what pages and the allocator add
	s := &Set{config: c, watermarkMs: watermark.None}
	s.index = newIndex(mostBytes - s.idBytes())
	return s
}

// WatermarkMs returns the greatest watermark that Advance was given.
func (s *Set) WatermarkMs() int64 { return s.watermarkMs }

// DueMs returns the watermark at which some id is next forgotten.
func (s *Set) DueMs() int64 {
	if len(s.generations) == 0 {
		return watermark.End
	}
	return s.generations[0].untilMs
}

// Seen reports whether an id is remembered under a key.
func (s *Set) Seen(key, id []byte) (_ ID, seen bool) {
	kept := ID{hash: s.hash(key, id)}
	if s.config.Sessions != nil {
		kept.key = hashKey(key)
	}
	found, _ := s.find(kept.hash)
	return kept, found != nil
}

func (s *Set) hash(key, id []byte) hash {
	s.buffer = append(wire.AppendSized(s.buffer[:0], key), id...)
	sum := xxh3.Hash128(s.buffer)
	return hash{uint32(sum.Lo), uint32(sum.Lo >> 32), uint32(sum.Hi)}
}

// Prefetch brings into the cache what Seen will read for the next n events. It changes nothing.
func (s *Set) Prefetch(n int, event func(i int) (key, id []byte)) {
	const cachedIDs = 20_000
	if s.count < cachedIDs {
		return
	}
	s.coming = s.coming[:0]
	for i := range n {
		s.coming = append(s.coming, s.hash(event(i)))
	}
	s.index.prefetch(s.coming)
}

// find returns the page that has a hash, or nil, and its place there.
func (s *Set) find(h hash) (*page, int) {
	for place := range s.index.candidates(h) {
		if p := s.pages[place/pageIDs]; p.hashes[place%pageIDs] == h {
			return p, int(place % pageIDs)
		}
	}
	return nil, 0
}

// Remember adds the id of an event at timeMs. endMs is the end of the window
// whose closing makes a copy late, or watermark.None if any copy is late.
func (s *Set) Remember(id ID, timeMs, endMs int64) {
	fromMs := max(timeMs, s.watermarkMs)
	lifeMs := s.until(fromMs, endMs) - fromMs
	endStepMs := lifeMs / 8
	if s.config.Sessions == nil {
		// Fixed windows have few ends, so those can be kept more exactly.
		endStepMs = max(s.config.ForMs/8, lifeMs/256)
	}
	t := term{fromMs: roundUp(fromMs, lifeMs/8), endMs: roundUp(endMs, endStepMs)}
	t.untilMs = s.until(t.fromMs, t.endMs)
	if s.config.Sessions != nil && endMs != watermark.None {
		t.untilMs = max(t.untilMs, s.watermarkMs+1) // Its session is open, however old the event.
	}
	if t.untilMs > s.watermarkMs {
		s.add(id, t)
		s.unsaved++
	}
}

func (s *Set) until(fromMs, endMs int64) int64 {
	return max(fromMs+s.config.ForMs, endMs+s.config.LatenessMs)
}

// roundUp adds less than mostMs, to reach a multiple of a power of two.
func roundUp(ms, mostMs int64) int64 {
	mask := int64(1)<<(bits.Len64(uint64(mostMs)|1)-1) - 1
	return (ms + mask) &^ mask
}

func (s *Set) add(id ID, t term) *page {
	g := s.recent
	if g == nil || g.term != t {
		g = s.generation(t)
	}
	if len(g.pages) == 0 || len(g.pages[len(g.pages)-1].hashes) == pageIDs {
		s.addPage(g)
	}
	p := g.pages[len(g.pages)-1]
	if len(p.hashes) == cap(p.hashes) {
		s.grow(p)
	}
	s.index.insert(id.hash, p.number*pageIDs+uint32(len(p.hashes)))
	p.hashes = append(p.hashes, id.hash)
	if p.keys != nil {
		p.keys = append(p.keys, id.key)
	}
	s.count++
	return p
}

func (s *Set) generation(t term) *generation {
	at, ok := slices.BinarySearchFunc(s.generations, t, func(g *generation, t term) int { return g.compare(t) })
	if !ok {
		s.generations = slices.Insert(s.generations, at, &generation{term: t})
	}
	s.recent = s.generations[at]
	return s.recent
}

func (s *Set) addPage(g *generation) {
	p := &page{owner: g, number: uint32(len(s.pages))}
	if n := len(s.unused); n > 0 {
		p.number = s.unused[n-1]
		s.unused = s.unused[:n-1]
		s.pages[p.number] = p
	} else {
		s.pages = append(s.pages, p)
	}
	g.pages = append(g.pages, p)
}

// grow makes room in a page. The first of a generation starts small, as it may stay so.
func (s *Set) grow(p *page) {
	room := pageIDs
	if len(p.owner.pages) == 1 {
		room = max(2, 2*len(p.hashes))
	}
	s.capacity += int64(room - cap(p.hashes))
	p.hashes = append(make([]hash, 0, room), p.hashes...)
	if s.config.Sessions != nil {
		p.keys = append(make([]uint32, 0, room), p.keys...)
	}
}

// Advance forgets the ids whose time has come. Sessions must have been closed up to the watermark.
func (s *Set) Advance(watermarkMs int64) {
	s.watermarkMs = max(s.watermarkMs, watermarkMs)
	if ended := s.takeEnded(); ended != nil {
		s.forgetAll(ended, s.sessionStarts(ended))
	}
}

// takeEnded removes the generations whose term the watermark has reached.
func (s *Set) takeEnded() []*generation {
	due := 0
	for due < len(s.generations) && s.generations[due].untilMs <= s.watermarkMs {
		due++
	}
	if due == 0 {
		return nil
	}
	ended := slices.Clone(s.generations[:due])
	clear(s.generations[:due])
	s.generations = s.generations[due:]
	s.recent = nil
	return ended
}

func (s *Set) forgetAll(ended []*generation, sessionStarts map[uint32]int64) {
	for _, g := range ended {
		s.forget(g, sessionStarts)
	}
	s.index.shrink()
	if s.count == 0 {
		s.generations = nil
		s.pages = nil
		s.unused = nil
	}
}

// sessionStarts returns, by the hash of their key, the open sessions that an event of those generations may lie in.
func (s *Set) sessionStarts(generations []*generation) map[uint32]int64 {
	if s.config.Sessions == nil {
		return nil
	}
	endMs := slices.MaxFunc(generations, func(a, b *generation) int { return cmp.Compare(a.endMs, b.endMs) }).endMs
	starts := map[uint32]int64{}
	for key, startMs := range s.config.Sessions {
		if startMs > endMs {
			continue
		}
		h := hashKey(key)
		if earlier, ok := starts[h]; !ok || startMs < earlier {
			starts[h] = startMs
		}
	}
	return starts
}

// forget drops a generation. An id whose session has gone on gets a new term,
// longer by a share of its age, so that it is seldom looked at and written again.
func (s *Set) forget(g *generation, sessionStarts map[uint32]int64) {
	longer := g.term
	longer.untilMs = roundUp(s.watermarkMs+1, (s.watermarkMs-g.fromMs)/8)
	for _, p := range g.pages {
		s.index.prefetch(p.hashes)
		for i, h := range p.hashes {
			s.index.remove(h, p.number*pageIDs+uint32(i))
		}
		for i, key := range p.keys {
			if startMs, ok := sessionStarts[key]; ok && startMs <= g.endMs {
				s.add(p.id(i), longer)
				s.unsaved++
			}
		}
		s.count -= int64(len(p.hashes))
		s.capacity -= int64(cap(p.hashes))
		s.unsaved -= int64(len(p.hashes) - p.saved)
		s.pages[p.number], s.unused = nil, append(s.unused, p.number)
	}
}

// idBytes is the size of an id, in a page and in the log.
func (s *Set) idBytes() int64 {
	if s.config.Sessions != nil {
		return 16
	}
	return 12
}

// Size returns how many ids are remembered, and about how much memory is held.
func (s *Set) Size() (ids, bytes int64) {
	const pageBytes, generationBytes = 96 + 8, 48 + 8
	bytes = s.capacity*s.idBytes() + s.index.bytes() + generationBytes*int64(len(s.generations))
	return s.count, bytes + pageBytes*int64(len(s.pages)-len(s.unused)) + 8*int64(cap(s.pages)) + 4*int64(cap(s.unused))
}
