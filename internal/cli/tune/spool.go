package tune

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/wire"
)

// An arrival is all that watermarks and lateness need to know of an event.
type arrival struct {
	input int
	// countedMs is the time as far as it moves the watermark, and timeMs the
	// time at which the event is placed.
	countedMs, timeMs int64
	// placed is false for an event that was filtered out.
	placed bool
	// joined is set if the next arrival is of the same record.
	joined bool
	// ahead is set for the event of a fast clock. It is not spooled.
	ahead bool
	// key is for sessions and DEDUP_BY only.
	key, id []byte
}

// A spool keeps arrivals, about six bytes each, to be read many times. Past
// chunkBytes they go to a temporary file, so that memory stays constant.
type spool struct {
	chunkBytes int
	tail       []byte
	file       *os.File
	chunks     []int // the sizes of those in the file
	lastMs     int64
}

func (s *spool) add(a *arrival) error {
	tag := int64(a.input) << 1
	if a.joined {
		tag++
	}
	if !a.placed {
		tag = ^tag
	}
	s.tail = wire.AppendSized(wire.AppendVarints(s.tail, tag, a.countedMs-s.lastMs, a.timeMs-a.countedMs), a.key)
	s.tail = wire.AppendNullable(s.tail, a.id)
	s.lastMs = a.countedMs
	if len(s.tail) < s.chunkBytes {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("a sample this large needs a temporary file; set TMPDIR to a directory with room, or take a smaller sample: %w", err)
	}
	return nil
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "tidemark-tune-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // Where an open file can be removed, not even a crash leaves it.
	}
	_, err = s.file.Write(s.tail)
	s.chunks = append(s.chunks, len(s.tail))
	s.tail = s.tail[:0]
	return err
}

// each visits the arrivals in order. Their keys are only lent.
func (s *spool) each(ctx context.Context, visit func(*arrival)) error {
	var a arrival
	decode := func(chunk []byte) {
		for in := (wire.Reader{Data: chunk}); in.More(); visit(&a) {
			tag := in.Varint()
			a.input = int(max(tag, ^tag) >> 1)
			a.joined = max(tag, ^tag)&1 == 1
			a.placed = tag >= 0
			a.countedMs += in.Varint()
			a.timeMs = a.countedMs + in.Varint()
			a.key, a.id = in.Sized(), in.Nullable()
		}
	}
	var chunk []byte
	var offset int64
	for _, size := range s.chunks {
		chunk = slices.Grow(chunk[:0], size)[:size]
		if _, err := s.file.ReadAt(chunk, offset); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		decode(chunk)
		offset += int64(size)
	}
	decode(s.tail)
	return ctx.Err()
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
