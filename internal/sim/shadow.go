package sim

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/tidemark-stream/tidemark/internal/core/kept"
	"github.com/tidemark-stream/tidemark/internal/core/query"
	"github.com/tidemark-stream/tidemark/internal/core/state"
	"github.com/tidemark-stream/tidemark/internal/ledger"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows"
)

// A shadow follows every commit of a log, as a copy does. It must then hold what a fresh restore holds.
type shadow struct {
	query  *query.Query
	reader *state.Reader
}

func (l *stageLog) must(err error) {
	if err != nil {
		l.t.Fatalf("%s %d: %v", l.Kind, l.Shard, err)
	}
}

func (l *stageLog) restore() *shadow {
	checkpoint, records := l.Open(l.t)
	job, _ := kept.Spec(l.spec, checkpoint)
	q, err := query.New(job)
	l.must(err)
	reader, err := state.NewReader(checkpoint, job.Columns, q.Sections()...)
	l.must(err)
	l.must(reader.Restore(records))
	return &shadow{q, reader}
}

// checkShadow follows the commit whose records begin at an offset.
func (l *stageLog) checkShadow(checkpoint *state.Checkpoint, from int64) {
	if l.shadow == nil {
		l.shadow = l.restore()
		return
	}
	for _, record := range l.from(from) {
		l.must(l.shadow.reader.Apply(record))
	}
	err := l.shadow.reader.Settle(checkpoint)
	if errors.Is(err, state.ErrReshaped) {
		l.shadow = l.restore()
		return
	}
	l.must(err)
	got := contents(l.shadow.query)
	restored := l.restore().query
	want := contents(restored)
	// The timer of a session may come early, in a copy as in its owner.
	dueMs := l.shadow.query.DueMs()
	if dueMs > restored.DueMs() || dueMs < restored.DueMs() && l.spec.Windows.Kind != windows.Session {
		l.t.Fatalf("a copy is due at %d, and a restore at %d", dueMs, restored.DueMs())
	}
	if !maps.Equal(got, want) {
		l.t.Fatalf("after commit %d of shard %d, a copy holds\n%v\nwhere a restore holds\n%v", l.committedCount, l.Shard, got, want)
	}
}

// contents returns all that a query would save, in a form that does not depend on the order of its pages.
func contents(q *query.Query) map[string]int64 {
	all := map[string]int64{"open": q.Size().OpenWindows, "silent": q.Size().SilentKeys}
	for _, section := range q.Sections() {
		log := &everything{}
		all[fmt.Sprint(section.Name, section.Save(log).Progress)] = 0
		for _, entry := range log.entries {
			if section.Name == "ids" {
				addIDs(all, entry, q.Spec().Windows.Kind == windows.Session)
			} else if hasItems := ledger.Read(entry, 0).More(); hasItems {
				all[fmt.Sprintf("%s %x", section.Name, entry)]++
			}
		}
	}
	return all
}

// addIDs notes until when each id of an entry is remembered.
func addIDs(all map[string]int64, entry []byte, withKeys bool) {
	idBytes := uint64(12)
	if withKeys {
		idBytes = 16
	}
	r := wire.Reader{Data: entry}
	untilMs := r.Varint()
	r.Varint()
	r.Varint()
	for r.More() {
		id := fmt.Sprintf("id %x", r.Take(idBytes))
		all[id] = max(all[id], untilMs)
	}
}

// everything is a log that wants all state written again.
type everything struct{ entries [][]byte }

func (e *everything) RefreshBefore() uint64 { return math.MaxUint64 }

func (e *everything) Put(entry []byte) (chunk uint64) {
	e.entries = append(e.entries, bytes.Clone(entry))
	return 1
}
