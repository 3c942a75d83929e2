package watermark

import (
	"errors"
	"maps"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/wire"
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

// Slowest returns the writer that holds the watermark, counted from 1, or 0 if
// none has spoken, and how many there are.
func (u *upstream) Slowest() (writer, writers int) {
	least := End + 1
	for w := 1; w <= u.writers; w++ {
		mark, seen := u.marks[w]
		if !seen {
			mark = None
		}
		if mark < least {
			writer, least = w, mark
		}
	}
	return writer, u.writers
}

func (u *upstream) AppendState(b []byte) []byte {
	b = wire.AppendVarints(b, int64(u.writers))
	for _, writer := range slices.Sorted(maps.Keys(u.marks)) {
		b = wire.AppendVarints(b, int64(writer), u.marks[writer])
	}
	return b
}

var errCutShort = errors.New("watermark state is cut short")

func (u *upstream) RestoreState(b []byte) error {
	r := wire.Reader{Data: b}
	for u.writers = int(r.Varint()); r.More(); {
		writer := int(r.Varint())
		u.marks[writer] = r.Varint()
	}
	if r.Failed {
		return errCutShort
	}
	return nil
}
