package windows

import (
	"encoding/binary"
	"slices"
	"sort"
	"unsafe"

	"github.com/tidemark-stream/tidemark/internal/keyset"
	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/internal/wire"
)

// A tally is how the results of a key's window differ from the usual: none
// before it fires, and after that one, if the key has events in it.
type tally struct {
	extra     int32 // -1 if that one was withheld
	retracted bool  // the last was a retraction
}

// revisions holds the tallies of fixed windows that are not zero. Neighbouring
// windows mostly have the same, so a key has runs of them: about two for each of
// its cells, however many windows those join.
type revisions struct {
	shape   geometry
	blockMs int64
	blocks  []*block // in order

	bytes, keys, unsaved int64
}

// blockWindows bounds the runs that are shifted, and saved, when one changes.
// Stored blocks are cut by it.
const blockWindows = 1024

// A block has the windows that end after StartMs and up to EndMs. It is dropped whole.
type block struct {
	Span
	keys     keyset.Set
	runs     keyset.Paged[[]run]
	runBytes int64
	ledger   ledger.Ledger
}

// A run is the windows after those of the run before, that end up to untilMs.
type run struct {
	untilMs int64
	tally
}

func newRevisions(c Config, shape geometry) revisions {
	blockMs := c.Size.NominalMs()
	if c.Kind != Tumbling {
		blockMs = min(blockMs, blockWindows*c.Slide.NominalMs())
	}
	return revisions{shape: shape, blockMs: blockMs}
}

func (r *revisions) search(endMs int64) (at int, ok bool) {
	at = sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].EndMs >= endMs })
	return at, at < len(r.blocks) && r.blocks[at].StartMs < endMs
}

func (r *revisions) blockOf(endMs int64) *block {
	if at, ok := r.search(endMs); ok {
		return r.blocks[at]
	}
	fromMs := floorDiv(endMs-1, r.blockMs) * r.blockMs
	return r.block(Span{r.shape.ends(fromMs).StartMs, r.shape.ends(fromMs + r.blockMs).StartMs})
}

// block finds or makes a block.
func (r *revisions) block(span Span) *block {
	at, _ := r.search(span.EndMs)
	if at == len(r.blocks) || r.blocks[at].EndMs != span.EndMs {
		r.blocks = slices.Insert(r.blocks, at, &block{Span: span})
		r.count(r.blocks[at], 1)
	}
	return r.blocks[at]
}

// count adds a block to the totals, or takes it from them.
func (r *revisions) count(b *block, sign int64) {
	r.bytes += sign * (int64(unsafe.Sizeof(*b)) + b.keys.Bytes() + b.runs.Bytes() + b.runBytes + b.ledger.Bytes())
	r.keys += sign * int64(b.keys.Len())
	r.unsaved += sign * int64(b.ledger.Unsaved())
}

func (r *revisions) get(key []byte, endMs int64) tally {
	if len(r.blocks) == 0 {
		return tally{}
	}
	if at, ok := r.search(endMs); ok {
		b := r.blocks[at]
		ref, hash := keyset.Hash(key)
		if id, ok := b.keys.Find(key, ref, hash); ok {
			runs := *b.runs.At(id)
			if i := runOf(runs, endMs); i < len(runs) {
				return runs[i].tally
			}
		}
	}
	return tally{}
}

func runOf(runs []run, endMs int64) int {
	return sort.Search(len(runs), func(i int) bool { return runs[i].untilMs >= endMs })
}

func (r *revisions) set(key []byte, w slot, t tally, closedMs int64) {
	b := r.blockOf(w.endMs)
	r.count(b, -1)
	id, _ := b.keys.Intern(key)
	b.runs.GrowTo(int(id) + 1)
	runs := *b.runs.At(id)
	runs = slices.Delete(runs, 0, runOf(runs, closedMs+1))
	b.store(id, withTally(runs, max(b.StartMs, closedMs), w, t))
	b.ledger.Change(id)
	r.count(b, 1)
}

func (b *block) store(id uint32, runs []run) {
	b.runBytes += int64(unsafe.Sizeof(run{})) * int64(cap(runs)-cap(*b.runs.At(id)))
	*b.runs.At(id) = runs
}

// withTally changes one window in runs, of which the first begins after sinceMs.
func withTally(runs []run, sinceMs int64, w slot, t tally) []run {
	// The run that has the window gives way to up to three, which join their neighbours.
	from := runOf(runs, w.endMs)
	old, to := run{untilMs: w.endMs}, from
	if from < len(runs) {
		old, to = runs[from], from+1
	}
	if from > 0 {
		sinceMs = runs[from-1].untilMs
	}
	parts := make([]run, 0, 3)
	if sinceMs < w.beforeMs {
		parts = append(parts, run{w.beforeMs, old.tally})
	} else if from > 0 && runs[from-1].tally == t {
		from--
	}
	switch {
	case old.untilMs > w.endMs:
		parts = append(parts, run{w.endMs, t}, old)
	case to == len(runs) || runs[to].tally != t:
		parts = append(parts, run{w.endMs, t})
	}
	return slices.Replace(runs, from, to, parts...)
}

func (r *revisions) dropUpTo(ms int64) {
	for len(r.blocks) > 0 && r.blocks[0].EndMs <= ms {
		r.count(r.blocks[0], -1)
		r.blocks[0], r.blocks = nil, r.blocks[1:]
	}
}

func (r *revisions) save(s *ledger.Saver) (stored ledger.Stored) {
	for _, b := range r.blocks {
		if s.Wants(b.ledger.Stored, int64(b.ledger.Unsaved())) {
			s.Save(&b.ledger, ledger.Header{Kind: revisionsEntry, A: b.StartMs, B: b.EndMs}, b.keys.Len(), b.appendItem)
		}
		stored.Add(b.ledger.Stored)
	}
	r.unsaved = 0
	return stored
}

func (b *block) appendItem(data []byte, id uint32, _ ledger.Part) (_ []byte, more bool) {
	runs, lastMs := *b.runs.At(id), b.StartMs
	data = binary.AppendUvarint(wire.AppendSized(data, b.keys.Key(id)), uint64(len(runs)))
	for _, r := range runs {
		data = wire.AppendVarints(data, r.untilMs-lastMs, int64(r.extra)<<1|int64(flag(r.retracted)))
		lastMs = r.untilMs
	}
	return data, false
}

func (r *revisions) restore(in entryReader) (ok bool) {
	b := r.block(Span{in.A, in.B})
	r.count(b, -1)
	defer r.count(b, 1)
	return in.Items(&b.ledger, func(id uint32) {
		b.keys.Restore(id, in.Sized())
		b.runs.GrowTo(int(id) + 1)
		runs, lastMs := (*b.runs.At(id))[:0], b.StartMs
		for n := in.Uvarint(); n > 0 && !in.Failed; n-- {
			lastMs += in.Varint()
			packed := in.Varint()
			runs = append(runs, run{lastMs, tally{int32(packed >> 1), packed&1 == 1}})
		}
		b.store(id, runs)
	})
}
