// Package event turns the bytes of a record into events: a time, a key and values.
//
// Package format fills the fields that a job names, and package expr computes
// from them. Between the two, this package takes the record through UNNEST,
// LOOKUP, the time, FILTER, the key, DEDUP_BY and the aggregates' arguments.
package event

import (
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/record"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// Limits on one record. Past any of them it is invalid, with ReasonTooLarge.
const (
	MaxRecordBytes = field.MaxRecordBytes
	MaxKeyBytes    = 16 << 10 // also of an id
	MaxTextBytes   = 16 << 10 // of a value that an aggregate keeps
	// maxUnnestedBytes bounds the keys and values of a record's events, which may repeat its fields.
	maxUnnestedBytes = 64 << 20
)

// The values of the tidemark.reason header.
const (
	ReasonDecode   = field.ReasonDecode
	ReasonTime     = field.ReasonTime
	ReasonFuture   = field.ReasonFuture
	ReasonKey      = field.ReasonKey
	ReasonValue    = field.ReasonValue
	ReasonFilter   = field.ReasonFilter
	ReasonLookup   = field.ReasonLookup
	ReasonTooLarge = field.ReasonTooLarge
)

type (
	// Record is one input record.
	Record = record.Record
	// Header is one of its headers.
	Header = record.Header
	// Invalid says why a record or an event will never be readable.
	Invalid = field.Invalid
)

// Kind says what an event is for.
type Kind uint8

const (
	// Data is an event to aggregate.
	Data Kind = iota
	// Filtered has a time and perhaps a mark. Its key and values are not judged.
	Filtered
	// Marker states a watermark and is no event.
	Marker
	// Tombstone has no value and moves nothing.
	Tombstone
	// Bad could not be read, and Event.Invalid says why.
	Bad
	// Empty stands for a record in which UNNEST found no event. It moves nothing.
	Empty
)

// Event is what a record, or one element of it, says. Key, ID and Values are set for Data only.
type Event struct {
	Kind  Kind
	Hints Hint
	// Record is the place of its record in the batch.
	Record int32
	// Item is its place among the record's events, or -1 if it stands for the whole record.
	Item    int32
	Invalid *Invalid
	// Missing has bit i set if the event lacks Options.Wanted()[i]. A null is not missing.
	Missing uint64
	// TimeMs and MarkMs are watermark.None when absent.
	TimeMs, MarkMs int64
	// Writer (from 1) of Writers stated the mark. Both are 0 if none is named.
	Writer, Writers int
	// Key is opaque: see AppendKeyJSON, AppendKafkaKey and KeyColumns.
	Key []byte
	// ID is what DEDUP_BY compares, or nil if the event is never a duplicate.
	ID     []byte
	Values []aggregate.Value
}
