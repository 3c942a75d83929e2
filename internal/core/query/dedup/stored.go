package dedup

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows"
)

// UnsavedBytes is about what the next Save writes, apart from what it refreshes.
func (s *Set) UnsavedBytes() int64 { return s.unsaved * s.idBytes() }

// Save writes the new ids, and the pages that the log asks to have refreshed. An
// entry is a term and some of its ids. Forgetting writes nothing: the watermark tells a restore.
func (s *Set) Save(log windows.Log) windows.Saved {
	saved := windows.Saved{
		Progress:    windows.Progress{FiredMs: s.watermarkMs, ClosedMs: s.watermarkMs},
		OldestChunk: math.MaxUint64, LiveBytes: s.count * s.idBytes(),
	}
	refreshBefore := log.RefreshBefore()
	for _, g := range s.generations {
		for _, p := range g.pages {
			if p.chunk < refreshBefore {
				p.saved = 0
			}
			if p.saved < len(p.hashes) {
				s.savePage(log, p)
			}
			saved.OldestChunk = min(saved.OldestChunk, p.chunk)
		}
	}
	s.unsaved = 0
	return saved
}

func (s *Set) savePage(log windows.Log, p *page) {
	b := wire.AppendVarints(s.buffer[:0], p.owner.untilMs, p.owner.fromMs, p.owner.endMs)
	for i := p.saved; i < len(p.hashes); i++ {
		for _, word := range p.hashes[i] {
			b = binary.LittleEndian.AppendUint32(b, word)
		}
		if p.keys != nil {
			b = binary.LittleEndian.AppendUint32(b, p.keys[i])
		}
	}
	chunk := log.Put(b)
	if p.saved == 0 {
		p.chunk = chunk
	}
	s.buffer = b
	p.saved = len(p.hashes)
	p.refreshed = nil
}

var errDamaged = errors.New("a list of ids is cut short")

// Apply takes an entry of the log. Its ids are remembered as long as today's Config says.
func (s *Set) Apply(entry windows.Entry) error {
	r := wire.Reader{Data: entry.Data}
	t := term{r.Varint(), r.Varint(), r.Varint()}
	if r.Failed || int64(len(r.Data))%s.idBytes() != 0 {
		return errDamaged
	}
	// An id leaves a session's term only by way of forget, which looks at the session.
	if untilMs := s.until(t.fromMs, t.endMs); s.config.Sessions == nil || untilMs > t.untilMs {
		t.untilMs = untilMs
	}
	for t.untilMs > s.watermarkMs && r.More() {
		s.restoreID(r.Take(uint64(s.idBytes())), t, entry.Chunk)
	}
	return nil
}

// Settle forgets the ids whose time has come. Those that a session prolongs have been applied again.
func (s *Set) Settle(p windows.Progress) error {
	s.watermarkMs = p.ClosedMs
	s.forgetAll(s.takeEnded(), nil)
	return nil
}

func (s *Set) restoreID(stored []byte, t term, chunk uint64) {
	var id ID
	for i := range id.hash {
		id.hash[i] = binary.LittleEndian.Uint32(stored[4*i:])
	}
	if s.config.Sessions != nil {
		id.key = binary.LittleEndian.Uint32(stored[12:])
	}
	// A refreshed id is in the log twice until its first chunk has gone.
	if p, i := s.find(id.hash); p != nil && p.owner.untilMs >= t.untilMs {
		p.noteRefreshed(i, chunk)
		return
	}
	p := s.add(id, t)
	p.saved++
	if p.saved == 1 {
		p.chunk = chunk
	}
}

// refreshed is which ids of a page have been applied once more, from which chunk on.
type refreshed struct {
	ids   [pageIDs / 64]uint64
	count int
	chunk uint64
}

// noteRefreshed lets a page follow its ids through the log. Otherwise a takeover
// would take all pages for old, and write them again in its first commit.
func (p *page) noteRefreshed(i int, chunk uint64) {
	if p.refreshed == nil {
		p.refreshed = &refreshed{chunk: chunk}
	}
	r := p.refreshed
	bit := uint64(1) << (i % 64)
	if r.ids[i/64]&bit == 0 {
		r.ids[i/64] |= bit
		r.count++
	}
	if r.count == len(p.hashes) {
		p.chunk = r.chunk
		p.refreshed = nil
	}
}
