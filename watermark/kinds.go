package watermark

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

// stateless is for generators that need nothing but the greatest value they
// have returned, which the tracker keeps.
type stateless struct{}

func (stateless) AppendState(b []byte) []byte { return b }
func (stateless) RestoreState([]byte) error   { return nil }

type bounded struct {
	stateless
	boundMs int64
}

// Bounded claims that no event is more than boundMs older than one before it.
// A bound of 0 is for ascending times.
func Bounded(boundMs int64) Generator { return &bounded{boundMs: boundMs} }

func (b *bounded) Observe(e Event) int64 {
	if e.TimeMs == None {
		return None
	}
	return e.TimeMs - b.boundMs
}

type punctuated struct{ stateless }

// Punctuated takes the producer's word: the watermark is the greatest mark.
func Punctuated() Generator { return punctuated{} }

func (punctuated) Observe(e Event) int64 { return e.MarkMs }

type upstream struct {
	writers int
	marks   map[int]int64
}

// Upstream is [Punctuated] for a partition that several writers share. The
// watermark is the least of their marks, and None until each has stated one.
func Upstream() Generator { return &upstream{marks: map[int]int64{}} }

func (u *upstream) Observe(e Event) int64 {
	if e.MarkMs == None {
		return None
	}
	if e.Writers != u.writers {
		// The upstream job was replaced: its former writers will never speak again.
		u.writers = e.Writers
		clear(u.marks)
	}
	if last, seen := u.marks[e.Writer]; !seen || e.MarkMs > last {
		u.marks[e.Writer] = e.MarkMs
	}
	if len(u.marks) < u.writers {
		return None
	}
	least := End
	for _, mark := range u.marks {
		least = min(least, mark)
	}
	return least
}

func (u *upstream) AppendState(b []byte) []byte {
	b = binary.AppendVarint(b, int64(u.writers))
	for _, writer := range slices.Sorted(maps.Keys(u.marks)) {
		b = binary.AppendVarint(b, int64(writer))
		b = binary.AppendVarint(b, u.marks[writer])
	}
	return b
}

func (u *upstream) RestoreState(b []byte) error {
	var writers, writer, mark int64
	b, err := readVarints(b, &writers)
	u.writers = int(writers)
	for err == nil && len(b) > 0 {
		b, err = readVarints(b, &writer, &mark)
		u.marks[int(writer)] = mark
	}
	return err
}

func readVarints(b []byte, into ...*int64) (rest []byte, err error) {
	for _, field := range into {
		value, size := binary.Varint(b)
		if size <= 0 {
			return nil, errors.New("watermark state is cut short")
		}
		*field, b = value, b[size:]
	}
	return b, nil
}
