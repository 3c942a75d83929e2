package eventfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// maxKeptInMemory lets a sample be piped into a container that has nowhere to write.
const maxKeptInMemory = 16 << 20

// keep reads a pipe to its end, and returns a copy that can be read twice.
func (r *Reader) keep(pipe io.Reader) (io.ReadSeeker, error) {
	var head bytes.Buffer
	_, err := io.CopyN(&head, pipe, maxKeptInMemory+1)
	if errors.Is(err, io.EOF) {
		return bytes.NewReader(head.Bytes()), nil
	}
	if err != nil {
		return nil, err
	}
	spool, err := os.CreateTemp("", "tidemark-*")
	if err != nil {
		return nil, fmt.Errorf("--kcat reads its input twice, and needs a temporary file for a pipe of more than %d MiB; give a FILE, or set TMPDIR to a directory with room: %w",
			maxKeptInMemory>>20, err)
	}
	// Where an open file can be removed, not even a kill leaves it behind.
	r.cleanUp = append(r.cleanUp, spool.Close)
	if os.Remove(spool.Name()) != nil {
		r.cleanUp = append(r.cleanUp, func() error { return os.Remove(spool.Name()) })
	}
	if _, err := io.Copy(spool, io.MultiReader(&head, pipe)); err != nil {
		return nil, err
	}
	_, err = spool.Seek(0, io.SeekStart)
	return spool, err
}
