package keyset

import "runtime"

// Index is an open-addressed table from hashes to ids. Its user holds the keys.
type Index struct {
	slots []slot
	used  int
}

type slot struct {
	hash  uint32
	after uint32 // the id plus one; 0 in an empty slot
}

// Find returns the id with this hash for which matches is true.
func (x *Index) Find(hash uint32, matches func(id uint32) bool) (id uint32, ok bool) {
	mask := uint32(len(x.slots) - 1)
	for i := hash & mask; x.used > 0 && x.slots[i].after != 0; i = (i + 1) & mask {
		if s := x.slots[i]; s.hash == hash && matches(s.after-1) {
			return s.after - 1, true
		}
	}
	return 0, false
}

// Prefetch brings the slots of some hashes into the processor's cache: reads that
// do not depend on each other wait for memory together. It returns, in the hashes'
// memory, the first id of each that has one, which is nearly always its key's.
func (x *Index) Prefetch(hashes []uint32) (ids []uint32) {
	if x.used == 0 {
		return nil
	}
	slots := x.slots
	mask := uint32(len(slots) - 1)
	var loaded uint32
	for _, hash := range hashes {
		loaded += slots[hash&mask].after
	}
	runtime.KeepAlive(loaded)
	ids = hashes[:0]
	for _, hash := range hashes {
		for i := hash & mask; slots[i].after != 0; i = (i + 1) & mask {
			if slots[i].hash == hash {
				ids = append(ids, slots[i].after-1)
				break
			}
		}
	}
	return ids
}

// Insert adds an id that is not in the index.
func (x *Index) Insert(hash, id uint32) {
	x.used++
	if x.used*4 > len(x.slots)*3 {
		old := x.slots
		x.slots = make([]slot, max(2, 2*len(old)))
		for _, s := range old {
			if s.after != 0 {
				x.put(s)
			}
		}
	}
	x.put(slot{hash, id + 1})
}

func (x *Index) put(s slot) { x.slots[x.place(s.hash, 0)] = s }

func (x *Index) place(hash, after uint32) uint32 {
	mask := uint32(len(x.slots) - 1)
	i := hash & mask
	for x.slots[i].after != after {
		i = (i + 1) & mask
	}
	return i
}

// Replace gives a key that is in the index another id.
func (x *Index) Replace(hash, old, id uint32) { x.slots[x.place(hash, old+1)].after = id + 1 }

// Remove closes the gap that it leaves, so that searches can stop at the first empty slot.
func (x *Index) Remove(hash, id uint32) {
	mask := uint32(len(x.slots) - 1)
	gap := x.place(hash, id+1)
	for i := (gap + 1) & mask; x.slots[i].after != 0; i = (i + 1) & mask {
		if (i-x.slots[i].hash)&mask >= (i-gap)&mask {
			x.slots[gap], gap = x.slots[i], i
		}
	}
	x.slots[gap] = slot{}
	x.used--
}

// Bytes is the heap that the index holds.
func (x *Index) Bytes() int64 { return 8 * int64(len(x.slots)) }
