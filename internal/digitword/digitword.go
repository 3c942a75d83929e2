// Package digitword reads eight decimal digits at once, from a little-endian word.
package digitword

import "encoding/binary"

const ones = 0x0101010101010101

// IsNumber reports whether every byte is a digit.
func IsNumber(word uint64) bool { return ((word-'0'*ones)|(word+(0x7F-'9')*ones))&(0x80*ones) == 0 }

// Number returns the number that the low halves of the bytes spell.
func Number(word uint64) int64 {
	word &= 0x0F * ones
	word = (word*10 + word>>8) & 0x00FF00FF00FF00FF
	word = (word*100 + word>>16) & 0x0000FFFF0000FFFF
	return int64((word*10000 + word>>32) & 0xFFFFFFFF)
}

// Of returns the first eight bytes of a text.
func Of(text []byte) uint64 { return binary.LittleEndian.Uint64(text) }
