// Package lookup holds the tables of LOOKUP in memory. The decoder packs and
// unpacks their rows, which have only the fields that settings name, and
// package shell/lookup fills them.
package lookup

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// MaxTables is how many tables a job may have.
const MaxTables = 16

// NotLoaded is why events cannot be looked up in a table for now.
type NotLoaded struct {
	Table string
	// Behind is set if the table has rows, but perhaps not all that were committed before the event.
	Behind bool
	// Routine is set while that is the usual wait of a few milliseconds, which is no news.
	Routine bool
	// Trouble is what keeps it from loading, or empty while it is being read.
	Trouble string
}

func (e *NotLoaded) Error() string {
	switch {
	case e.Behind:
		return fmt.Sprintf("the required LOOKUP table %s must first be read to its end", e.Table)
	case e.Trouble == "":
		return fmt.Sprintf("the LOOKUP table %s is still being read", e.Table)
	default:
		return fmt.Sprintf("the LOOKUP table %s is not loaded: %s", e.Table, e.Trouble)
	}
}

// IsRoutine reports whether an error is only the usual short wait at a Gate.
func IsRoutine(err error) bool {
	wait, ok := errors.AsType[*NotLoaded](err)
	return ok && wait.Routine
}

// A Table is the rows that events are looked up in. Any goroutine may use it.
type Table struct {
	name string
	// gate is nil unless events wait for the rows that were committed before them.
	gate     atomic.Pointer[Gate]
	lastMiss atomic.Pointer[miss]

	mu      sync.RWMutex
	rows    Rows
	waiting *NotLoaded
}

// NewTable returns a table that is not loaded.
func NewTable(name string) *Table { return &Table{name: name, waiting: &NotLoaded{Table: name}} }

// AppendRow appends a key's row: in a table of versions, the one that is valid at
// the time. Its error is a *NotLoaded.
func (t *Table) AppendRow(dst, key []byte, atMs int64) (out []byte, found bool, err error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.waiting != nil {
		return dst, false, t.waiting
	}
	var row []byte
	if t.rows.histories.Len() > 0 {
		row = t.rows.GetAt(key, atMs)
	} else {
		row = t.rows.Get(key)
	}
	return append(dst, row...), row != nil, nil
}

// ReadyFor reports why the input record at an offset must wait, as a *NotLoaded.
// If it need not, neither do those before it.
func (t *Table) ReadyFor(topic string, partition int32, offset int64) error {
	t.mu.RLock()
	waiting := t.waiting
	t.mu.RUnlock()
	if waiting != nil {
		return waiting
	}
	if gate := t.gate.Load(); gate != nil && !gate.admits(Input{topic, partition}, offset) {
		return &NotLoaded{Table: t.name, Behind: true, Routine: !gate.Overdue.Load()}
	}
	return nil
}

// Guard makes every input record wait until the gate has been opened for it.
func (t *Table) Guard(gate *Gate) { t.gate.Store(gate) }

// Load takes over a whole set of rows, so that no event sees a part of them.
func (t *Table) Load(rows *Rows) {
	rows.Sweep()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows = *rows
	t.waiting = nil
	*rows = Rows{}
}

// Unload drops the rows, and makes events wait.
func (t *Table) Unload(trouble string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows = Rows{}
	t.waiting = &NotLoaded{Table: t.name, Trouble: trouble}
}

// Put changes one row of a loaded table: see Rows.Put.
func (t *Table) Put(key, row []byte, at Stamp) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows.Put(key, row, at)
}

// PutVersion adds a version to a loaded table: see Rows.PutVersion.
func (t *Table) PutVersion(key, row []byte, sinceMs int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows.placeVersion(key, row, sinceMs)
}

// Size returns the number of keys that have rows, and the heap that they hold.
func (t *Table) Size() (rows int, bytes int64, loaded bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.rows.Len(), t.rows.Bytes(), t.waiting == nil
}
