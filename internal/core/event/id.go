package event

import (
	"encoding/binary"
	"slices"
)

// An id is encoded as a key is. Where it belongs to a whole record, or to an
// outer element, it is preceded by ownedPrefix and the owner's place in the
// record. No other id begins so, since the columns of an id have no names.
const (
	ownedPrefix = "\xFE\x01"
	ownedBytes  = len(ownedPrefix) + 4
)

// An idOwner is the record, or the outer element, that an id belongs to.
type idOwner struct {
	level int
	// firstItem is the place of the first event of the owner at hand.
	firstItem int32
}

// SplitID returns what DEDUP_BY compares. If owned is set, the events of one
// record that have the same whole id are not copies of each other.
func SplitID(whole []byte) (id []byte, owned bool) {
	if len(whole) < ownedBytes || string(whole[:len(ownedPrefix)]) != ownedPrefix {
		return whole, false
	}
	return whole[ownedBytes:], true
}

// readID gives nil for an id of which some part is null or empty.
func (d *Decoder) readID() ([]byte, *Invalid) {
	id, _, bad := d.readKey(d.id)
	if bad != nil || slices.ContainsFunc(d.id, func(part keyPart) bool { return len(part.text) == 0 }) {
		return nil, bad
	}
	if d.owner == nil {
		return id, nil
	}
	owned := binary.BigEndian.AppendUint32(append(d.arena.Bytes, ownedPrefix...), uint32(d.owner.firstItem))
	return d.arena.Keep(append(owned, id...)), nil
}

// level is that of the innermost element that some part reads.
func (r keyReader) level() (level int) {
	for _, part := range r {
		level = max(level, part.level)
	}
	return level
}

// findOwner returns the owner of an id, if an aggregate reads deeper into the record than the id does.
func (d *Decoder) findOwner() *idOwner {
	level := d.id.level()
	readsDeeper := func(r valueReader) bool { return !r.kept && r.level > level }
	if d.id == nil || !slices.ContainsFunc(d.values, readsDeeper) {
		return nil
	}
	return &idOwner{level: level}
}

// ElementsAreCopies reports whether DEDUP_BY takes the events of one record for copies of each other.
func (o Options) ElementsAreCopies() bool {
	d := compile(o)
	return d.steps != nil && d.id != nil && d.id.level() == 0 && d.owner == nil
}
