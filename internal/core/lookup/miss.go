package lookup

import (
	"bytes"
	"fmt"
	"time"

	"github.com/tidemark-stream/tidemark/internal/core/field"
)

// A miss is a search that found no row. A nil key is an event's null.
type miss struct {
	key  []byte
	atMs int64
}

// NoteMiss keeps a search that found no row as the example for LastMiss.
func (t *Table) NoteMiss(key []byte, atMs int64) { t.lastMiss.Store(&miss{bytes.Clone(key), atMs}) }

// LastMiss explains the search that was noted last, or is empty. It quotes keys.
func (t *Table) LastMiss() string {
	m := t.lastMiss.Load()
	if m == nil {
		return ""
	}
	return t.ExplainMiss(m.key, m.atMs)
}

// ExplainMiss sets a key that found no row beside what the table has. It quotes keys.
func (t *Table) ExplainMiss(key []byte, atMs int64) string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	sought := fmt.Sprintf("the key %s was sought in %s", quoted(key), t.name)
	if key == nil {
		sought = "a null key was sought in " + t.name
	} else if t.rows.histories.Len() > 0 {
		if h := t.rows.history(key); h != nil {
			return fmt.Sprintf("%s for the time %s, but %s", sought, timeText(atMs), h.whyNoneAt(atMs))
		}
	}
	example, ok := t.rows.anyKey()
	if !ok {
		return sought + ", which is empty"
	}
	return fmt.Sprintf("%s, which has keys such as %s", sought, quoted(example))
}

func (h *history) whyNoneAt(ms int64) string {
	begun := h.validAt(ms)
	switch {
	case begun == 0:
		return "its first version is valid from " + timeText(h.versions[0].sinceMs)
	case h.versions[begun-1].row == nil:
		return "its row was ended at " + timeText(h.versions[begun-1].sinceMs)
	default:
		return "its version for that time came later"
	}
}

func quoted(key []byte) string {
	v := field.Value{Kind: field.Text, Text: key}
	return v.Excerpt()
}

func timeText(ms int64) string { return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z") }
