// Package state is the format of a stage's state in its partition of a state
// topic: numbered chunks, which hold the entries of named sections, and a
// checkpoint that ends each commit. docs/internals/state-format.md describes it.
// Every later release must read what this one writes.
//
// The package is pure: records leave through a callback and come back as bytes.
package state

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strconv"
)

// Version is the format that this release writes, and the newest that it reads.
const Version = 2

// CheckpointKey is the Kafka key of a checkpoint.
const CheckpointKey = "checkpoint"

const (
	chunkPrefix = "chunk-"
	magic       = "TDMK"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrDamaged and ErrNewer are wrapped by every error about stored state.
var (
	ErrDamaged = errors.New("the state is damaged")
	ErrNewer   = errors.New("the state was written by a newer tidemark")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

func beginValue(b []byte) []byte { return append(append(b, magic...), Version) }

func sealValue(b []byte) []byte {
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// openValue returns what lies between a value's version and its checksum.
func openValue(key string, value []byte) ([]byte, error) {
	const head, tail = len(magic) + 1, 4
	switch end := len(value) - tail; {
	case end < head || !bytes.HasPrefix(value, []byte(magic)):
		return nil, damaged("the record %s is not tidemark's", key)
	case value[head-1] > Version:
		return nil, fmt.Errorf("%w, in format %d; this one reads up to format %d", ErrNewer, value[head-1], Version)
	case binary.BigEndian.Uint32(value[end:]) != crc32.Checksum(value[:end], castagnoli):
		return nil, damaged("the record %s fails its checksum", key)
	default:
		return value[head:end], nil
	}
}

func chunkKey(number uint64) []byte { return strconv.AppendUint([]byte(chunkPrefix), number, 10) }

func chunkNumber(key []byte) (number uint64, ok bool) {
	digits, ok := bytes.CutPrefix(key, []byte(chunkPrefix))
	number, err := strconv.ParseUint(string(digits), 10, 64)
	return number, ok && err == nil
}

// Checkpoint says what a commit's state means, and which chunks hold it.
type Checkpoint struct {
	// AppID is the application whose state this is. Format 1 did not say.
	AppID string `json:"app_id,omitempty"`
	// Meaning holds the settings that may not change, and Job those by which a
	// standby tells whether it is the same job.
	Meaning map[string]string `json:"meaning"`
	Job     map[string]string `json:"job"`
	// KeptSeries holds the settings of series that only removed aggregates have, which Job therefore lacks.
	KeptSeries map[string]string `json:"kept_series,omitempty"`
	// InputPartitions is the count that KEYS_ARE_PARTITIONED relies on, or 0.
	InputPartitions int32 `json:"input_partitions,omitempty"`

	// Columns are the aggregates. An id is never used again, so one that was
	// removed and added back does not find its old values.
	Columns        []Column `json:"columns"`
	NextColumn     uint64   `json:"next_column"`
	firstNewColumn uint64

	// Sections are the parts of the state. Their ids are never used again either.
	Sections      []StoredSection `json:"sections,omitempty"`
	LastSectionID uint64          `json:"last_section_id,omitempty"`

	// A restore reads the chunks from FirstChunk up to NextChunk. None of them
	// lies before FirstOffset.
	FirstChunk  uint64 `json:"first_chunk"`
	NextChunk   uint64 `json:"next_chunk"`
	FirstOffset int64  `json:"first_offset"`

	Generator   string `json:"generator"`
	WatermarkMs int64  `json:"watermark_ms"`
	// NewestMs is the greatest event time seen, if that is known.
	NewestMs *int64 `json:"newest_ms,omitempty"`
	// Evidence is what each topic's records have shown of their framing.
	Evidence map[string]uint16 `json:"evidence,omitempty"`
	// Shares are those of the fields that the settings name. They decide no result.
	Shares []FieldShare `json:"shares,omitempty"`
	// FinishedAtMs is the wall time at which STOP_AT=end read all its input, or 0.
	FinishedAtMs int64 `json:"finished_at_ms,omitempty"`

	// Writer tells what the replica that wrote the checkpoint can do: see [RespectsHolds].
	Writer int `json:"writer,omitempty"`
	// HeldUntilMs is the wall time until which a rebuild holds the stage, or 0. No replica commits before then.
	HeldUntilMs int64 `json:"held_until_ms,omitempty"`
	// Rebuilds counts the times that a rebuild has replaced the state.
	Rebuilds int `json:"rebuilds,omitempty"`
	// Replaced holds the settings that the last rebuild changed, as they were before. Replicas that still have them all stand by.
	Replaced map[string]string `json:"replaced,omitempty"`

	// Format is the one that the checkpoint was read in.
	Format int `json:"-"`
}

// RespectsHolds is the least Writer of a replica that waits while a rebuild holds its stage.
const RespectsHolds = 1

// Column is an aggregate that has state.
type Column struct {
	ID         uint64 `json:"id"`
	Definition string `json:"definition"`
	// Kept is set for one that a deploy has removed, and that is kept up unseen.
	Kept *Kept `json:"kept,omitempty"`
}

// Kept says for how long a removed aggregate is kept up.
type Kept struct {
	// SinceMs is the event time at its removal, or watermark.None until there is one. The windows that had begun by then need it.
	SinceMs int64 `json:"since_ms"`
	// Unknown is set if the settings do not read what it is computed from.
	Unknown bool `json:"unknown,omitempty"`
	// GivenUp is set once the next restore is to leave it out. Until then it is still kept up.
	GivenUp bool `json:"given_up,omitempty"`
}

// SetColumns changes the aggregates. Those whose definition stays keep their id.
func (c *Checkpoint) SetColumns(definitions []string) {
	unclaimed := map[string][]Column{}
	for _, column := range c.Columns {
		unclaimed[column.Definition] = append(unclaimed[column.Definition], column)
	}
	c.Columns = make([]Column, len(definitions))
	c.firstNewColumn = c.NextColumn
	for i, definition := range definitions {
		if stored := unclaimed[definition]; len(stored) > 0 {
			c.Columns[i] = stored[0]
			unclaimed[definition] = stored[1:]
		} else {
			c.Columns[i] = Column{ID: c.NextColumn, Definition: definition}
			c.NextColumn++
		}
	}
}

// IsNew reports whether the last SetColumns added a column.
func (c *Checkpoint) IsNew(column int) bool { return c.Columns[column].ID >= c.firstNewColumn }

// hasShapeOf reports whether sections that were filled up to an earlier checkpoint can go on to this one.
func (c *Checkpoint) hasShapeOf(earlier *Checkpoint) bool {
	sameColumn := func(a, b Column) bool { return a.ID == b.ID && reflect.DeepEqual(a.Kept, b.Kept) }
	sameSection := func(a, b StoredSection) bool { return a.ID == b.ID }
	// Some entries of format 1 can be read only once all are there.
	sameFormat := c.Format == earlier.Format && (c.Format > 1 || c.NextChunk == earlier.NextChunk)
	return sameFormat && c.Rebuilds == earlier.Rebuilds && slices.EqualFunc(c.Columns, earlier.Columns, sameColumn) &&
		slices.EqualFunc(c.Sections, earlier.Sections, sameSection)
}

// Encode returns the value of the checkpoint's record.
func (c *Checkpoint) Encode() []byte {
	text, _ := json.Marshal(c) // strings and integers cannot fail
	return sealValue(append(beginValue(nil), text...))
}

// DecodeCheckpoint reads the value of a checkpoint's record.
func DecodeCheckpoint(value []byte) (*Checkpoint, error) {
	text, err := openValue(CheckpointKey, value)
	if err != nil {
		return nil, err
	}
	var stored struct {
		Checkpoint
		progress // of the one section that format 1 had
	}
	if err := json.Unmarshal(text, &stored); err != nil {
		return nil, damaged("the checkpoint cannot be read: %v", err)
	}
	c := stored.Checkpoint
	c.Format = int(value[len(magic)])
	if c.Format == 1 {
		c.Sections = []StoredSection{{ID: format1WindowsID, Name: Windows, progress: stored.progress}}
	}
	if c.FirstChunk == 0 || c.FirstChunk >= c.NextChunk {
		return nil, damaged("the checkpoint names no chunks")
	}
	return &c, nil
}
