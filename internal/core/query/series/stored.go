package series

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// This file is the step as a section of state. docs/internals/state-format.md describes it.
//
// Each entry begins with a list of fingerprints, which say what its values are.
// So it can be read whatever aggregates the job has today.

// The kinds of entry. They are stored.
const (
	progressEntry = 1
	eventsEntry   = 2
	seriesEntry   = 3
)

// entryBytes is the size past which the events of a bucket go on in another entry.
const entryBytes = 64 << 10

var errDamaged = errors.New("an entry of the series cannot be read")

// printedLog puts fingerprints before each entry.
type printedLog struct {
	windows.Log
	buffer    []byte
	headBytes int
}

func withPrints(log windows.Log, prints []uint64) *printedLog {
	head := binary.AppendUvarint(nil, uint64(len(prints)))
	for _, fingerprint := range prints {
		head = binary.LittleEndian.AppendUint64(head, fingerprint)
	}
	return &printedLog{log, head, len(head)}
}

func (l *printedLog) Put(entry []byte) (chunk uint64) {
	l.buffer = append(l.buffer[:l.headBytes], entry...)
	return l.Log.Put(l.buffer)
}

func readPrints(in *wire.Reader) (prints []uint64) {
	for n := in.Uvarint(); n > 0 && !in.Failed; n-- {
		word := in.Take(8)
		if !in.Failed {
			prints = append(prints, binary.LittleEndian.Uint64(word))
		}
	}
	return prints
}

// UnsavedBytes estimates what the next Save writes, apart from what it refreshes.
func (s *Step) UnsavedBytes() int64 {
	const besideData = 10
	each := besideData + s.table.dataBytes/int64(max(s.table.live, 1))
	return s.queue.unsavedBytes + int64(s.table.ledger.Unsaved())*each
}

// Save writes what has changed.
func (s *Step) Save(log windows.Log) windows.Saved {
	saved := windows.Saved{Progress: windows.Progress{FiredMs: s.takenMs, FiredKeys: s.takenCount, ClosedMs: s.sweptMs}}
	s.table.save(withPrints(log, s.memoryPrints))
	saved.OldestChunk, saved.LiveBytes = s.table.ledger.Stored.Live(int64(s.table.entries.Len()))

	events := withPrints(log, s.inputPrints)
	for _, b := range s.queue.buckets {
		b.save(events)
		saved.OldestChunk = min(saved.OldestChunk, b.chunk)
		saved.LiveBytes += int64(len(b.events))
	}
	s.queue.unsavedBytes = 0

	header := ledger.Header{Kind: progressEntry, A: -1}
	if s.sweeping {
		header.A = int64(s.sweptCount)
	}
	s.storedPrints = s.wholePrints()
	saved.OldestChunk = min(saved.OldestChunk, withPrints(log, s.storedPrints).Put(header.Append(nil)))
	return saved
}

// wholePrints lists the memories, but not the running sums that do not know their start.
func (s *Step) wholePrints() []uint64 {
	prints := slices.Clone(s.memoryPrints)
	for _, c := range s.calls {
		if c.blind {
			prints = slices.DeleteFunc(prints, func(p uint64) bool { return p == s.memoryPrints[c.memory] })
		}
	}
	return prints
}

func (t *table) save(log windows.Log) {
	saver := ledger.Saver{Log: log}
	if !saver.Wants(t.ledger.Stored, int64(t.ledger.Unsaved())) {
		return
	}
	saver.Save(&t.ledger, ledger.Header{Kind: seriesEntry}, t.entries.Len(), func(b []byte, at uint32, _ ledger.Part) ([]byte, bool) {
		e := t.entries.At(at)
		if e.isFree() {
			return append(b, 0), false
		}
		return append(binary.AppendVarint(wire.AppendSized(b, e.name()), e.lastMs), e.memories()...), false
	})
}

// save writes the events that the log lacks, or all if it wants them refreshed.
func (b *bucket) save(log *printedLog) {
	if b.chunk < log.RefreshBefore() {
		b.savedCount, b.savedBytes = 0, 0
	}
	for b.savedCount < b.count {
		rest := wire.Reader{Data: b.events[b.savedBytes:]}
		size, count := 0, 0
		for ; size < entryBytes && rest.More(); count++ {
			rest.Sized()
			size = len(b.events) - b.savedBytes - len(rest.Data)
		}
		header := ledger.Header{Kind: eventsEntry, A: b.startMs, B: int64(b.savedCount)}
		chunk := log.Put(append(header.Append(nil), b.events[b.savedBytes:][:size]...))
		if b.savedCount == 0 {
			b.chunk = chunk
		}
		b.savedCount += count
		b.savedBytes += size
	}
}

// Apply takes the next entry of a log that another step writes.
func (s *Step) Apply(entry windows.Entry) error {
	in := wire.Reader{Data: entry.Data}
	prints := readPrints(&in)
	stored := ledger.Read(in.Data, entry.Chunk)
	sound := !in.Failed && !stored.Failed
	switch stored.Kind {
	case progressEntry:
		s.applyProgress(stored.A, prints)
	case eventsEntry:
		sound = sound && s.applyEvents(stored, entry.Chunk, &translation{from: prints, to: s.inputPrints, lacking: aggregate.Unknown})
	case seriesEntry:
		sound = sound && s.applySeries(stored, &translation{from: prints, to: s.memoryPrints})
	default:
		sound = false
	}
	if !sound {
		return errDamaged
	}
	return nil
}

func (s *Step) applyProgress(sweptCount int64, whole []uint64) {
	s.sweeping, s.sweptCount = sweptCount >= 0, int(max(sweptCount, 0))
	s.storedPrints = whole
}

// A translation turns the values of an entry into those that the job has today.
type translation struct {
	from, to []uint64
	// lacking stands for a value that the entry does not have.
	lacking aggregate.Value
	values  []aggregate.Value
}

func (t *translation) append(b []byte, in *wire.Reader) []byte {
	t.values = t.values[:0]
	for range t.from {
		v, rest, ok := aggregate.ReadValue(in.Data)
		in.Data, in.Failed = rest, in.Failed || !ok
		t.values = append(t.values, v)
	}
	for at, fingerprint := range t.to {
		if at >= len(t.from) || t.from[at] != fingerprint {
			at = slices.Index(t.from, fingerprint)
		}
		if at < 0 {
			b = aggregate.AppendValue(b, t.lacking)
		} else {
			b = aggregate.AppendValue(b, t.values[at])
		}
	}
	return b
}

func (s *Step) applyEvents(stored *ledger.Reader, chunk uint64, inputs *translation) (sound bool) {
	q := &s.queue
	startMs, first := stored.A, int(stored.B)
	if startMs%bucketMs != 0 {
		return false
	}
	if startMs+bucketMs <= s.takenMs {
		return true
	}
	at, found := q.find(startMs)
	if first != 0 && (!found || first != q.buckets[at].count) {
		return true // The log no longer has the start of this bucket, so all of it that still waits comes again.
	}
	b := q.bucketAt(startMs)
	if first == 0 {
		*b = bucket{startMs: startMs, events: b.events[:0], chunk: chunk}
	}
	for stored.More() {
		event := stored.Sized()
		in := wire.Reader{Data: event}
		timeMs := readStamp(&in, startMs).TimeMs
		in.Sized()
		q.body = inputs.append(append(q.body[:0], event[:len(event)-len(in.Data)]...), &in)
		if in.Failed || timeMs < startMs || timeMs >= startMs+bucketMs {
			return false
		}
		q.append(b, q.body)
	}
	b.savedCount, b.savedBytes = b.count, len(b.events)
	return !stored.Failed
}

func (s *Step) applySeries(stored *ledger.Reader, memories *translation) (sound bool) {
	t := &s.table
	return stored.Items(&t.ledger, func(at uint32) {
		name := stored.Sized()
		t.entries.GrowTo(int(at) + 1)
		if e := t.entries.At(at); !e.isFree() && string(e.name()) != string(name) {
			t.remove(at)
		}
		if len(name) == 0 {
			return
		}
		key := wire.Reader{Data: name}
		key.Sized()
		lastMs := stored.Varint()
		s.packed = memories.append(s.packed[:0], &stored.Reader)
		if stored.Failed = stored.Failed || key.Failed; stored.Failed {
			return
		}
		if t.entries.At(at).isFree() {
			t.insert(at, name)
		}
		t.set(at, lastMs, s.packed)
	})
}

// Settle ends a commit of the log that Apply follows.
func (s *Step) Settle(p windows.Progress) error {
	s.takenMs, s.takenCount = p.FiredMs, p.FiredKeys
	s.sweptMs = p.ClosedMs
	s.idle = false
	s.queue.front.of = nil
	s.queue.drop(s.takenMs)
	s.table.ledger.Restored()
	return nil
}

// Resume readies a step that has followed a log for writing it. begun says whether the job has had an event.
func (s *Step) Resume(begun bool) {
	if !begun {
		return
	}
	isNew := func(memory int) bool { return !slices.Contains(s.storedPrints, s.memoryPrints[memory]) }
	for _, c := range s.calls {
		c.blind = c.function == expr.RunningSum && isNew(c.memory)
		if c.blind {
			s.warnings = append(s.warnings, fmt.Sprintf("%s was added after the job began, so it does not know the earlier events. "+
				"It is null, and so is each aggregate that uses it, until `tidemark rebuild` has read them", c.definition))
		}
	}
	for _, c := range s.columns {
		if c.Series != expr.NoSummand && !c.UsesRunningSum() && isNew(c.memory) {
			s.warnings = append(s.warnings, fmt.Sprintf("%s was added after the job began, so each series counts for it only from its next event on. "+
				"`tidemark rebuild` gives it the earlier values", c.definition))
		}
	}
}
