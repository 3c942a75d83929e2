// Package lookup holds the tables of LOOKUP in memory. The decoder packs and
// unpacks their rows, which have only the fields that settings name, and
// package shell/lookup fills them.
package lookup

import (
	"fmt"
	"sync"
)

// MaxTables is how many tables a job may have.
const MaxTables = 16

// NotLoaded is why events cannot be looked up in a table for now.
type NotLoaded struct {
	Table string
	// Trouble is what keeps it from loading, or empty while it is being read.
	Trouble string
}

func (e *NotLoaded) Error() string {
	if e.Trouble == "" {
		return fmt.Sprintf("the LOOKUP table %s is still being read", e.Table)
	}
	return fmt.Sprintf("the LOOKUP table %s is not loaded: %s", e.Table, e.Trouble)
}

// A Table is the rows that events are looked up in. Any goroutine may use it.
type Table struct {
	name string

	mu      sync.RWMutex
	rows    Rows
	waiting *NotLoaded
}

// NewTable returns a table that is not loaded.
func NewTable(name string) *Table { return &Table{name: name, waiting: &NotLoaded{Table: name}} }

// AppendRow appends a key's row. Its error is a *NotLoaded.
func (t *Table) AppendRow(dst, key []byte) (out []byte, found bool, err error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.waiting != nil {
		return dst, false, t.waiting
	}
	row := t.rows.Get(key)
	return append(dst, row...), row != nil, nil
}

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
	t.waiting = &NotLoaded{t.name, trouble}
}

// Put changes one row of a loaded table: see Rows.Put.
func (t *Table) Put(key, row []byte, at Stamp) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows.Put(key, row, at)
}

// Size returns the number of rows and the heap that they hold.
func (t *Table) Size() (rows int, bytes int64, loaded bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.rows.Len(), t.rows.Bytes(), t.waiting == nil
}
