package sim

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"testing"

	"github.com/tidemark-stream/tidemark/internal/core/state"
)

// Store is a partition of a state topic, compacted at every write.
type Store struct {
	Records map[string]state.Record
	end     int64
}

// Put writes a record, whose bytes it keeps, and returns its offset.
func (s *Store) Put(key, value []byte) int64 {
	if s.Records == nil {
		s.Records = map[string]state.Record{}
	}
	s.Records[string(key)] = (state.Record{Offset: s.end, Key: key, Value: value})
	if value == nil {
		delete(s.Records, string(key))
	}
	s.end++
	return s.end - 1
}

// End returns the offset of the next record.
func (s *Store) End() int64 { return s.end }

// Open returns the checkpoint, or nil, and the records that a restore reads.
func (s *Store) Open(t testing.TB) (*state.Checkpoint, iter.Seq[state.Record]) {
	last, ok := s.Records[state.CheckpointKey]
	if !ok {
		return nil, nil
	}
	checkpoint, err := state.DecodeCheckpoint(last.Value)
	if err != nil {
		t.Fatal(err)
	}
	records := slices.SortedFunc(maps.Values(s.Records), func(a, b state.Record) int { return cmp.Compare(a.Offset, b.Offset) })
	return checkpoint, slices.Values(slices.DeleteFunc(records, func(r state.Record) bool { return r.Offset < checkpoint.FirstOffset }))
}
