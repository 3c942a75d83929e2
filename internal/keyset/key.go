// Package keyset numbers byte keys, in tables that hold next to no pointers, so
// that they are small and the garbage collector has little to scan.
package keyset

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"unsafe"
)

// ShortBytes is the length of the longest key that a Ref holds itself.
const ShortBytes = 15

// The seeds differ in every process, so no input can be made to collide. No
// order of output depends on them.
var (
	seed  = maphash.MakeSeed()
	salts = [3]uint64{maphash.String(seed, "0"), maphash.String(seed, "1"), maphash.String(seed, "2") | 1}
)

// A Ref holds a short key, which is then compared and hashed as two words. Its
// last byte is the key's length plus one, or long; the zero Ref is no key.
type Ref struct{ lo, hi uint64 }

const long = 0xFF

// Short returns the key that r holds, and false if the key is long.
func (r *Ref) Short() (key []byte, ok bool) {
	bytes := (*[ShortBytes + 1]byte)(unsafe.Pointer(r))
	if n := bytes[ShortBytes]; n != long {
		return bytes[: n-1 : n-1], true
	}
	return nil, false
}

// inMemory returns the word whose bytes lie in memory as those of w do in little-endian order.
func inMemory(w uint64) uint64 {
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], w)
	return binary.NativeEndian.Uint64(b[:])
}

// IsLong reports whether the key lies elsewhere.
func (r Ref) IsLong() bool { return inMemory(r.hi)>>56 == long }

// Hash returns the hash of a short key.
func (r Ref) Hash() uint32 {
	hi, lo := bits.Mul64(r.lo^salts[0], r.hi^salts[1])
	hi, lo = bits.Mul64(hi^lo, salts[2])
	return uint32(hi ^ lo)
}

// Hash returns a key's Ref and its hash. All long keys have the same Ref.
func Hash(key []byte) (Ref, uint32) {
	// Loads that overlap take any length without a loop.
	var lo, hi uint64
	switch n := uint(len(key)); {
	case n > ShortBytes:
		return Ref{hi: inMemory(long << 56)}, uint32(maphash.Bytes(seed, key))
	case n >= 8:
		lo = binary.LittleEndian.Uint64(key)
		hi = binary.LittleEndian.Uint64(key[n-8:]) >> (8 * (16 - n))
	case n >= 4:
		lo = uint64(binary.LittleEndian.Uint32(key)) | uint64(binary.LittleEndian.Uint32(key[n-4:]))<<(8*(n-4))
	case n > 0:
		lo = uint64(key[0]) | uint64(key[n/2])<<(8*(n/2)) | uint64(key[n-1])<<(8*(n-1))
	}
	r := Ref{inMemory(lo), inMemory(hi | uint64(len(key)+1)<<56)}
	return r, r.Hash()
}
