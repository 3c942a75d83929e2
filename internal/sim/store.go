package sim

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sort"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/state"
)

// Store is a partition of a state topic. The zero value is empty.
type Store struct {
	// records are those that are committed and not cleaned away, in order.
	records []state.Record
	end     int64
}

// Put writes a committed record, whose bytes it keeps, and returns its offset.
func (s *Store) Put(key, value []byte) int64 {
	s.records = append(s.records, state.Record{Offset: s.end, Key: key, Value: value})
	s.end++
	return s.end - 1
}

// SkipTo leaves a gap before an offset, as compaction does.
func (s *Store) SkipTo(offset int64) { s.end = max(s.end, offset) }

// End returns the offset of the next record.
func (s *Store) End() int64 { return s.end }

// from returns the records from an offset on.
func (s *Store) from(offset int64) []state.Record {
	return s.records[sort.Search(len(s.records), func(i int) bool { return s.records[i].Offset >= offset }):]
}

// clean keeps the last record of each key before an offset, and no tombstone there.
func (s *Store) clean(before int64) {
	kept := s.from(before)
	latest := map[string]state.Record{}
	for _, r := range s.records[:len(s.records)-len(kept)] {
		latest[string(r.Key)] = r
	}
	maps.DeleteFunc(latest, func(_ string, r state.Record) bool { return r.Value == nil })
	cleaned := slices.SortedFunc(maps.Values(latest), func(a, b state.Record) int { return cmp.Compare(a.Offset, b.Offset) })
	s.records = append(cleaned, kept...)
}

// Live compacts the whole log, and returns what is left.
func (s *Store) Live() []state.Record {
	s.clean(s.end)
	return s.records
}

// Open returns the last checkpoint, or nil, and the records that a restore reads.
func (s *Store) Open(t testing.TB) (*state.Checkpoint, iter.Seq[state.Record]) {
	for _, last := range slices.Backward(s.records) {
		if !last.IsCheckpoint() {
			continue
		}
		checkpoint, err := state.DecodeCheckpoint(last.Value)
		if err != nil {
			t.Fatal(err)
		}
		return checkpoint, slices.Values(s.from(checkpoint.FirstOffset))
	}
	return nil, nil
}
