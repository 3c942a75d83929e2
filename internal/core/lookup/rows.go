package lookup

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
	"github.com/tidemark-stream/tidemark/internal/keyset"
)

// A Stamp orders the writes of one key. Those of one partition come in their
// order. But a key moves when its topic gains partitions, and then time decides.
type Stamp struct {
	Partition   int32
	TimestampMs int64
}

func (s Stamp) replaces(old Stamp) bool {
	return s.Partition == old.Partition || s.TimestampMs >= old.TimestampMs
}

// An entry is a key's length and bytes, its stamp, and then rowFollows and the
// row, or nothing for a key that was deleted.
type entry []byte

const rowFollows = 1

func appendEntry(e entry, key, row []byte, at Stamp) entry {
	e = append(binary.AppendUvarint(e, uint64(len(key))), key...)
	e = binary.AppendVarint(binary.AppendVarint(e, int64(at.Partition)), at.TimestampMs)
	if row == nil {
		return e
	}
	return append(append(e, rowFollows), row...)
}

func (e entry) key() (key, rest []byte) {
	size, n := binary.Uvarint(e)
	return e[n:][:size], e[n:][size:]
}

func (e entry) row() (row []byte, at Stamp) {
	_, rest := e.key()
	partition, n := binary.Varint(rest)
	timestampMs, m := binary.Varint(rest[n:])
	if rest = rest[n+m:]; len(rest) > 0 {
		row = rest[1:]
	}
	return row, Stamp{int32(partition), timestampMs}
}

var seed = maphash.MakeSeed()

func hashOf(key []byte) uint32 { return uint32(maphash.Bytes(seed, key)) }

// Rows maps keys to rows, which are bytes that it does not read. The zero Rows
// is empty. It is filled by Put or by PutVersion, never both, and serves one
// goroutine until it is handed to a Table.
type Rows struct {
	// KeepDeleted remembers deletions until Sweep, for as long as an older write
	// of the key may yet come from another partition.
	KeepDeleted bool

	index      keyset.Index
	entries    keyset.Paged[entry]
	entryBytes int64
	deleted    int
	// mostEntries is how many the index and the list have had to hold, neither of which shrinks.
	mostEntries int
	// histories are the versions of a table with since. A key's row is then the number of its own.
	histories    keyset.Paged[history]
	historyBytes int64
	// member is the one member of the first key that was an object of one.
	member  []byte
	scratch entry
}

// Len is the number of keys that have a row.
func (r *Rows) Len() int { return r.entries.Len() - r.deleted }

// Bytes is the heap that the rows hold.
func (r *Rows) Bytes() int64 {
	return r.index.Bytes() + r.entries.Bytes() + r.entryBytes + r.histories.Bytes() + r.historyBytes
}

// onlyMember opens a key such as {"id":5}, which is how Debezium and Kafka
// Connect write a primary key. The name is nil for any other.
func onlyMember(key []byte) (name, text []byte) {
	if len(key) == 0 || key[0] != '{' {
		return nil, nil
	}
	object, ok := jsonscan.Parse(key)
	if !ok {
		return nil, nil
	}
	for member, v := range jsonscan.Children(object) {
		if name != nil || !v.Present() || v.Kind >= field.Object {
			return nil, nil
		}
		name, text = member, v.Text
	}
	return name, text
}

// plain opens keys of one member name only, so that {"user":1} and {"team":1} stay two.
func (r *Rows) plain(key []byte) []byte {
	if name, text := onlyMember(key); name != nil && bytes.Equal(name, r.member) {
		return text
	}
	return key
}

func (r *Rows) find(key []byte, hash uint32) (id uint32, ok bool) {
	return r.index.Find(hash, func(id uint32) bool {
		have, _ := r.entries.At(id).key()
		return bytes.Equal(have, key)
	})
}

// Get returns a key's row, which must not be changed, or nil.
func (r *Rows) Get(key []byte) (row []byte) {
	key = r.plain(key)
	if id, ok := r.find(key, hashOf(key)); ok {
		row, _ = r.entries.At(id).row()
	}
	return row
}

// written is plain for a key that is being written, which may be the first of one member.
func (r *Rows) written(key []byte) []byte {
	if r.member == nil {
		name, _ := onlyMember(key)
		r.member = bytes.Clone(name)
	}
	return r.plain(key)
}

// Put copies a key's row, or deletes the key if the row is nil.
func (r *Rows) Put(key, row []byte, at Stamp) {
	key = r.written(key)
	hash := hashOf(key)
	if id, ok := r.find(key, hash); ok {
		if _, old := r.entries.At(id).row(); !at.replaces(old) {
			return
		}
		r.remove(id)
	}
	if row == nil && !r.KeepDeleted {
		return
	}
	r.scratch = appendEntry(r.scratch[:0], key, row, at)
	// The capacity of a clone is what the allocator really gave.
	e := slices.Clone(r.scratch)
	r.index.Insert(hash, r.entries.Append(e))
	r.count(e, 1)
	r.mostEntries = max(r.mostEntries, r.entries.Len())
}

func (r *Rows) count(e entry, sign int) {
	r.entryBytes += int64(sign * cap(e))
	if row, _ := e.row(); row == nil {
		r.deleted += sign
	}
}

// remove moves the last entry into the gap.
func (r *Rows) remove(id uint32) {
	gap := r.entries.At(id)
	lastID := uint32(r.entries.Len() - 1)
	key, _ := gap.key()
	r.index.Remove(hashOf(key), id)
	r.count(*gap, -1)
	last := r.entries.At(lastID)
	if id != lastID {
		key, _ = last.key()
		r.index.Replace(hashOf(key), lastID, id)
	}
	*gap, *last = *last, nil
	r.entries.Truncate(int(lastID))
}

// Sweep ends the loading of rows. It forgets the deletions that were kept, and
// keeps no more. It also gives back the room of rows that are gone.
func (r *Rows) Sweep() {
	r.KeepDeleted = false
	r.sortHistories()
	if r.deleted > 0 || r.entries.Len() < r.mostEntries/2 {
		r.retain(func([]byte) bool { return true })
	}
}

// retain moves the rows of the wanted keys into a new index and a new list.
func (r *Rows) retain(wanted func(key []byte) bool) {
	old := r.entries
	*r = Rows{member: r.member, KeepDeleted: r.KeepDeleted}
	for id := range uint32(old.Len()) {
		e := *old.At(id)
		key, _ := e.key()
		row, _ := e.row()
		if wanted(key) && (row != nil || r.KeepDeleted) {
			r.index.Insert(hashOf(key), r.entries.Append(e))
			r.count(e, 1)
		}
	}
	r.mostEntries = r.entries.Len()
}

// anyKey returns one of the keys of rows that have been swept, or false if there is none.
func (r *Rows) anyKey() (key []byte, ok bool) {
	if r.entries.Len() == 0 {
		return nil, false
	}
	key, _ = r.entries.At(0).key()
	return key, true
}
