package pipeline

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/internal/wire"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A parcel is one record of the repartition topic: the router's watermark, and
// what it computed from any number of input records. The watermark counts only
// after them, so forwarding makes none of them late. Many share a parcel because
// a Kafka record costs more to write than an event to process.
//
// Parcels may wait in the topic over an upgrade or a change of settings, so
// their format is kept as state's is. docs/internals/state-format.md describes it.
const parcelVersion = 2

// The tags of a parcel's entries. A record is followed by its events.
const (
	tagRecord = iota
	tagWholeRecord
	tagEvent
	// tagNextRecord is of the same partition as the record before it.
	tagNextRecord
)

// sameValue stands for the value before it, as most aggregates share their field. No value begins so.
const sameValue = 0xFF

// A place is where a record lies, and the watermark there.
type place struct {
	from          *origin
	offset, ownMs int64
}

// ErrParcel is a record in the repartition topic that no router of this release wrote.
var ErrParcel = errors.New("the repartition topic holds a record that this tidemark cannot read")

// fingerprints identify what an event's id, and then each of its values, was computed by.
func fingerprints(s *spec.Spec) []uint64 {
	prints := []uint64{xxhash.Sum64String(s.Job()[spec.Prefix+"DEDUP_BY"])}
	for i, value := range s.Event.Values {
		definition := s.Columns[i]
		if value.Series != expr.NoSummand {
			definition = value.SeriesNumber()
		}
		prints = append(prints, xxhash.Sum64String(definition))
	}
	for i, column := range s.Columns {
		if s.Windows.Aggregates[i].Kind.Ranked() {
			prints = append(prints, xxhash.Sum64String("rank of "+column))
		}
	}
	if !slices.ContainsFunc(s.Event.Values, event.ValueSpec.UsesSeries) {
		return prints
	}
	prints = append(prints, xxhash.Sum64String("series "+s.Event.SeriesFields.String()))
	for _, part := range s.Event.SeriesParts() {
		prints = append(prints, xxhash.Sum64String("part "+part.Definition()))
	}
	return prints
}

func parcelHead(s *spec.Spec) []byte {
	head := append([]byte{parcelVersion}, make([]byte, 16)...)
	prints := fingerprints(s)
	head = binary.AppendUvarint(head, uint64(len(prints)-1))
	for _, fingerprint := range prints {
		head = binary.BigEndian.AppendUint64(head, fingerprint)
	}
	return head
}

func stampParcel(parcel []byte, watermarkMs, newestMs int64) {
	binary.BigEndian.PutUint64(parcel[1:], uint64(watermarkMs))
	binary.BigEndian.PutUint64(parcel[9:], uint64(newestMs))
}

// appendRecord takes the place of the parcel's last record, which is zero if it has none.
func appendRecord(b []byte, a *Arrival, last place, whole bool) []byte {
	r, tag := a.Record, byte(tagRecord)
	if whole {
		tag = tagWholeRecord
	} else if a.from == last.from {
		return binary.AppendVarint(binary.AppendVarint(append(b, tagNextRecord), r.Offset-last.offset), a.OwnMs-last.ownMs)
	}
	b = binary.AppendUvarint(append(b, tag), uint64(a.from.topic))
	b = binary.AppendUvarint(b, uint64(r.Partition))
	b = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, uint64(r.Offset)), uint64(a.OwnMs))
	if !whole {
		return b
	}
	b = wire.AppendVarints(b, r.TimestampMs, int64(len(r.Headers)))
	b = wire.AppendNullable(wire.AppendNullable(b, r.Key), r.Value)
	for _, h := range r.Headers {
		b = wire.AppendNullable(wire.AppendSized(b, h.Key), h.Value)
	}
	return b
}

func appendEvent(b []byte, e *event.Event, ownMs int64) []byte {
	b = binary.AppendVarint(binary.AppendVarint(append(b, tagEvent), int64(e.Item)), e.TimeMs-ownMs)
	b = wire.AppendNullable(wire.AppendSized(b, e.Key), e.ID)
	for i, v := range e.Values {
		if i > 0 && v == e.Values[i-1] {
			b = append(b, sameValue)
		} else {
			b = aggregate.AppendValue(b, v)
		}
	}
	return b
}
