package windows

import (
	"errors"
	"iter"

	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Log is where an operator saves its state: entries, in chunks whose numbers
// rise from 1. A later entry overrides an earlier one, or adds to a list or set in it.
type Log interface {
	// Put appends an entry, which it must copy, and returns its chunk.
	Put(entry []byte) (chunk uint64)
	// RefreshBefore returns the first chunk that the log wants to keep. State
	// that a restore would need an earlier one for is written again.
	RefreshBefore() uint64
}

// Entry is an entry of the log, read back.
type Entry struct {
	Data  []byte
	Chunk uint64
	// Columns maps the aggregates with which it was written to today's; -1
	// stands for one that is gone.
	Columns []int
}

// Saved describes the log after a Save.
type Saved struct {
	Progress Progress
	// OldestChunk is the first chunk that a restore needs, or math.MaxUint64 for none.
	OldestChunk uint64
	// LiveBytes estimates the size of all the state, written once.
	LiveBytes int64
}

func saved(p Progress, stored ledger.Stored, items int64) Saved {
	oldestChunk, bytes := stored.Live(items)
	return Saved{p, oldestChunk, bytes}
}

// The kinds of entry. They are stored, so their numbers never change.
const (
	cellsEntry = 1
	// These two are format 1's, and are only read.
	windowRevisionsEntry = 2
	keySessionsEntry     = 3

	revisionsEntry = 4
	sessionsEntry  = 5
	owedEntry      = 6
)

var errDamaged = errors.New("window state is damaged")

type entryReader struct {
	*ledger.Reader
	columns []int
}

func readEntry(e Entry) entryReader { return entryReader{ledger.Read(e.Data, e.Chunk), e.Columns} }

func (r entryReader) row(table *aggregate.Table, row aggregate.Row) {
	if !r.Failed {
		var err error
		r.Data, err = table.ReadRow(row, r.Data, r.columns)
		r.Failed = err != nil
	}
}

// A forecast tells what a Save will write from the heap that the changed items hold.
type forecast struct {
	growing   bool    // items are saved by what they gain
	share     float64 // of that heap, which the last Save wrote
	heldBytes int64   // by all items, at the last Save
}

func newForecast(layout *aggregate.Layout) forecast {
	return forecast{growing: layout.Growing(), share: 1}
}

// usage is the state's items that are unsaved, their heap, and the heap of all.
type usage struct{ unsaved, changedBytes, heldBytes int64 }

func (f *forecast) basis(u usage) float64 {
	const rowWithoutSets = 256
	if f.growing && u.unsaved > 0 {
		return float64(min(u.changedBytes, u.unsaved*rowWithoutSets+max(0, u.heldBytes-f.heldBytes)))
	}
	return float64(u.changedBytes)
}

func (f *forecast) bytes(u usage) int64 { return int64(f.share * f.basis(u)) }

func (f *forecast) learn(u usage, writtenBytes int64) {
	if basis := f.basis(u); basis > 0 {
		f.share = max(float64(writtenBytes)/basis, 1.0/8)
	}
	f.heldBytes = u.heldBytes
}

func flag(on bool) byte {
	if on {
		return 1
	}
	return 0
}

// restore follows a log to its end. The first Settle tells which entries are of closed windows.
func restore(engine Engine, p Progress, entries iter.Seq[Entry]) error {
	if err := engine.Settle(p); err != nil {
		return err
	}
	for entry := range entries {
		if err := engine.Apply(entry); err != nil {
			return err
		}
	}
	return engine.Settle(p)
}
