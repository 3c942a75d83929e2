package state

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/windows"
)

var (
	someEntries = [][]byte{[]byte("small"), bytes.Repeat([]byte("spans chunks "), 30), []byte("last")}
	someInputs  = []Input{
		{Topic: "a", TopicID: [16]byte{1}, Partition: 0, Offset: 7, Epoch: -1, StopOffset: -1, Watermark: []byte{1}},
		{Topic: "a", TopicID: [16]byte{1}, Partition: 1, Offset: 1 << 40, Epoch: 3, StopOffset: 9, Watermark: []byte{2}},
		{Topic: "b", TopicID: [16]byte{2}, Watermark: []byte{3}},
	}
)

// notes is a section that only grows, and writes each note again when the log asks.
type notes struct {
	entries  [][]byte
	chunks   []uint64
	progress windows.Progress
}

func (n *notes) Save(log windows.Log) windows.Saved {
	saved := windows.Saved{Progress: n.progress, OldestChunk: math.MaxUint64}
	n.chunks = append(n.chunks, make([]uint64, len(n.entries)-len(n.chunks))...)
	for i, entry := range n.entries {
		if n.chunks[i] < log.RefreshBefore() {
			n.chunks[i] = log.Put(entry)
		}
		saved.OldestChunk = min(saved.OldestChunk, n.chunks[i])
		saved.LiveBytes += int64(len(entry))
	}
	return saved
}

func (n *notes) Apply(entry windows.Entry) error {
	if string(entry.Data) == "nonsense" {
		return errors.New("that is nonsense")
	}
	n.entries = append(n.entries, bytes.Clone(entry.Data))
	n.chunks = append(n.chunks, entry.Chunk)
	return nil
}

func (n *notes) Settle(p windows.Progress) error {
	isFirst := n.progress != p
	n.progress = p
	if !isFirst && len(n.entries) < p.FiredKeys {
		return errors.New("notes are missing")
	}
	return nil
}

// topic keeps every record that it is given.
type topic struct{ records []Record }

func (t *topic) put(key, value []byte) {
	t.records = append(t.records, Record{int64(len(t.records)), key, bytes.Clone(value)})
}

func (t *topic) commit(w *Writer, sections ...Section) {
	w.Begin(int64(len(t.records)))
	t.put([]byte(CheckpointKey), w.Save(someInputs, sections...))
}

func (t *topic) checkpoint() []byte { return t.records[len(t.records)-1].Value }

// commit returns the records of one commit, the last of which is the checkpoint.
func commit() []Record {
	var t topic
	t.commit(NewWriter(nil, 100, t.put), Section{Name: Windows, Part: &notes{entries: someEntries}})
	return t.records
}

func open(checkpoint []byte, records []Record, sections ...Section) (*Reader, error) {
	c, err := DecodeCheckpoint(checkpoint)
	if err != nil {
		return nil, err
	}
	r, err := NewReader(c, nil, sections...)
	if err != nil {
		return nil, err
	}
	return r, r.Restore(slices.Values(records))
}

func restore(checkpoint []byte, records []Record) (entries [][]byte, inputs []Input, err error) {
	var n notes
	r, err := open(checkpoint, records, Section{Name: Windows, Part: &n})
	if err != nil {
		return nil, nil, err
	}
	inputs, err = r.Inputs()
	return n.entries, inputs, err
}

func noting(texts ...string) *notes {
	n := &notes{progress: windows.Progress{FiredMs: 5, FiredKeys: len(texts), ClosedMs: -3}}
	for _, text := range texts {
		n.entries = append(n.entries, []byte(text))
	}
	return n
}

func TestSectionsKeepApart(t *testing.T) {
	var log topic
	a, b := noting("a1", "a2"), noting("b1")
	log.commit(NewWriter(nil, 100, log.put), Section{"a", "", a}, Section{"gone", "", noting("x")}, Section{"b", "by id", b})

	var gotA, gotB, added notes
	if _, err := open(log.checkpoint(), log.records, Section{"b", "by id", &gotB}, Section{"new", "", &added}, Section{"a", "", &gotA}); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(&gotA, a) || !reflect.DeepEqual(&gotB, b) || !reflect.DeepEqual(added, notes{}) {
		t.Errorf("got %+v, %+v and %+v", gotA, gotB, added)
	}
}

func TestSectionThatComesBackIsNew(t *testing.T) {
	var log topic
	w := NewWriter(nil, 100, log.put)
	pin := Section{"pin", "", noting("keeps the first chunk")}
	log.commit(w, pin, Section{"ids", "by a", noting("old")})
	log.commit(w, pin, Section{"ids", "by b", noting("other")})
	log.commit(w, pin, Section{"ids", "by a", noting("new")})
	var got notes
	if _, err := open(log.checkpoint(), log.records, Section{"ids", "by a", &got}); err != nil || fmt.Sprintf("%s", got.entries) != "[new]" {
		t.Errorf("got %s, %v", got.entries, err)
	}
}

func TestDamageIsBlamedOnItsSection(t *testing.T) {
	var log topic
	log.commit(NewWriter(nil, 100, log.put), Section{"bad", "", noting("nonsense")}, Section{"good", "", noting("never reached")})
	for _, names := range [][2]string{{"bad", "good"}, {"good", "bad"}} {
		_, err := open(log.checkpoint(), log.records, Section{names[0], "", new(notes)}, Section{names[1], "", new(notes)})
		if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), `"bad": that is nonsense`) {
			t.Errorf("%v: %v", names, err)
		}
	}
}

func TestRefreshCanBeKeptSmall(t *testing.T) {
	const cold, hot, limit = 1000, 100, 40 << 10
	note := make([]byte, 1<<10)
	var written, stored int64
	sizes := map[string]int64{}
	w := NewWriter(nil, 8<<10, func(key, value []byte) {
		size := int64(len(value))
		written += size
		stored = stored + size - sizes[string(key)]
		sizes[string(key)] = size
	})
	w.RefreshLimitBytes = limit
	unchanged := Section{"cold", "", &notes{entries: slices.Repeat([][]byte{note}, cold)}}
	for round := range 500 {
		written = 0
		w.Begin(0)
		w.Save(nil, unchanged, Section{"hot", "", &notes{entries: slices.Repeat([][]byte{note}, hot)}})
		if refreshed := written - (hot+2)<<10; round > 0 && refreshed > 2*limit {
			t.Fatalf("round %d refreshed %d bytes", round, refreshed)
		}
		if stored > 6*cold<<10 {
			t.Fatalf("round %d: the log has grown to %d bytes", round, stored)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	records := commit()
	entries, inputs, err := restore(records[len(records)-1].Value, records)
	if err != nil || !reflect.DeepEqual(entries, someEntries) || !reflect.DeepEqual(inputs, someInputs) {
		t.Errorf("got %q and %+v, %v", entries, inputs, err)
	}
}

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	records := commit()
	for _, record := range records {
		for bit := range 8 * len(record.Value) {
			record.Value[bit/8] ^= 1 << (bit % 8)
			if _, _, err := restore(records[len(records)-1].Value, records); !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
				t.Fatalf("bit %d of %s: %v", bit, record.Key, err)
			}
			record.Value[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestEveryLostChunkIsNoticed(t *testing.T) {
	records := commit()
	checkpoint := records[len(records)-1].Value
	for i, chunk := range records[:len(records)-1] {
		for how, spoilt := range map[string][]Record{
			"missing":     slices.Delete(slices.Clone(records), i, i+1),
			"deleted":     append(slices.Clone(records), Record{Key: chunk.Key}),
			"overwritten": append(slices.Clone(records), chunk),
		} {
			if _, _, err := restore(checkpoint, spoilt); !errors.Is(err, ErrDamaged) {
				t.Errorf("%s %s: %v", chunk.Key, how, err)
			}
		}
	}
}

func TestNewerFormatIsToldFromDamage(t *testing.T) {
	if _, err := DecodeCheckpoint(sealValue(append([]byte(magic), Version+1, '{', '}'))); !errors.Is(err, ErrNewer) {
		t.Error(err)
	}
}

func TestAggregateThatComesBackIsNew(t *testing.T) {
	var c Checkpoint
	c.SetColumns([]string{"count", "sum(v)"})
	c.SetColumns([]string{"max(v)", "count"})
	c.SetColumns([]string{"count", "sum(v)"})
	if want := []Column{{ID: 0, Definition: "count"}, {ID: 3, Definition: "sum(v)"}}; !slices.Equal(c.Columns, want) {
		t.Errorf("got %v, want %v", c.Columns, want)
	}
}

// FuzzChunk seals what it is given, so that it gets past the checksum.
func FuzzChunk(f *testing.F) {
	for _, record := range commit() {
		f.Add(record.Value[len(magic)+1 : len(record.Value)-4])
	}
	checkpoint := (&Checkpoint{FirstChunk: 1, NextChunk: 2}).Encode()
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _, err := restore(checkpoint, []Record{{Key: chunkKey(1), Value: sealValue(append(beginValue(nil), body...))}})
		if err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
