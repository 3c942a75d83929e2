package lookup

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"unsafe"
)

// A version is a row from some time on. A nil row ends the one before it.
type version struct {
	sinceMs int64
	row     []byte
}

const versionSize = int(unsafe.Sizeof(version{}))

// A history is the versions of one key, oldest first and each of another time.
type history struct {
	versions []version
	// unsorted is set while the versions are in the order of reading instead.
	unsorted bool
}

// validAt counts the versions that have begun by a time.
func (h *history) validAt(ms int64) int {
	return sort.Search(len(h.versions), func(i int) bool { return h.versions[i].sinceMs > ms })
}

// history returns that of a key, or nil.
func (r *Rows) history(key []byte) *history {
	number := r.Get(key)
	if number == nil {
		return nil
	}
	return r.histories.At(binary.LittleEndian.Uint32(number))
}

func (r *Rows) historyToWrite(key []byte) *history {
	if h := r.history(key); h != nil {
		return h
	}
	number := r.histories.Append(history{})
	r.Put(key, binary.LittleEndian.AppendUint32(nil, number), Stamp{})
	return r.histories.At(number)
}

// GetAt returns the version of a key's row that is valid at a time, or nil.
func (r *Rows) GetAt(key []byte, ms int64) (row []byte) {
	h := r.history(key)
	if h == nil {
		return nil
	}
	begun := h.validAt(ms)
	if begun == 0 {
		return nil
	}
	return h.versions[begun-1].row
}

// PutVersion copies a version of a key's row, or ends the row at that time if it
// is nil. Of two versions with one time, the later put wins. Versions may come in
// any order at no extra cost, since they are only sorted by Sweep.
func (r *Rows) PutVersion(key, row []byte, sinceMs int64) {
	h := r.historyToWrite(key)
	if last := len(h.versions) - 1; last >= 0 && h.versions[last].sinceMs >= sinceMs {
		h.unsorted = true
	}
	r.insertVersion(h, len(h.versions), row, sinceMs)
}

// placeVersion is PutVersion for rows that are in use, and so must stay sorted.
func (r *Rows) placeVersion(key, row []byte, sinceMs int64) {
	h := r.historyToWrite(key)
	at := h.validAt(sinceMs)
	if at == 0 || h.versions[at-1].sinceMs != sinceMs {
		r.insertVersion(h, at, row, sinceMs)
		return
	}
	replaced := &h.versions[at-1]
	r.historyBytes -= int64(cap(replaced.row))
	replaced.row = bytes.Clone(row)
	r.historyBytes += int64(cap(replaced.row))
}

func (r *Rows) insertVersion(h *history, at int, row []byte, sinceMs int64) {
	row = bytes.Clone(row)
	before := cap(h.versions)
	h.versions = slices.Insert(h.versions, at, version{sinceMs, row})
	r.historyBytes += int64((cap(h.versions)-before)*versionSize + cap(row))
}

func (r *Rows) sortHistories() {
	for number := range uint32(r.histories.Len()) {
		if h := r.histories.At(number); h.unsorted {
			r.sortHistory(h)
		}
	}
}

// sortHistory also drops the versions that later ones of the same time replace.
func (r *Rows) sortHistory(h *history) {
	all := h.versions
	slices.SortStableFunc(all, func(a, b version) int { return cmp.Compare(a.sinceMs, b.sinceMs) })
	kept := all[:0]
	for i, v := range all {
		if i+1 < len(all) && all[i+1].sinceMs == v.sinceMs {
			r.historyBytes -= int64(cap(v.row))
		} else {
			kept = append(kept, v)
		}
	}
	*h = history{versions: slices.Clone(kept)}
	r.historyBytes += int64((cap(h.versions) - cap(all)) * versionSize)
}
