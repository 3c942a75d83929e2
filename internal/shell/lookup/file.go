package lookup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/lookup"
)

// coarsestClock is how far apart two writes may be and still leave a file the same time.
const coarsestClock = 2 * time.Second

// watchFile reads the file whenever it has changed. It asks by the path rather
// than being notified, since Kubernetes swaps a link above a ConfigMap's files.
func (l *loader) watchFile(ctx context.Context, o Options) error {
	var last fs.FileInfo
	var trouble error
	var readAt time.Time
	for {
		now := time.Now()
		info, err := os.Stat(l.File)
		if err != nil {
			return err
		}
		changed := last == nil || !os.SameFile(info, last) || info.Size() != last.Size() || !info.ModTime().Equal(last.ModTime())
		// A file that was read just after a write is read once more, in case another followed unseen.
		settledAt := info.ModTime().Add(coarsestClock)
		again := readAt.Before(settledAt) && now.After(settledAt) ||
			errors.Is(trouble, errTooLarge) && now.Sub(readAt) > ticksAfterOverflow*l.all.tick
		if changed || again && info.Mode().IsRegular() {
			last = info
			readAt = now
			trouble = l.readFile(ctx, o)
			if changed && trouble == nil {
				l.logLoaded(o)
			}
		}
		if _, unread := errors.AsType[*fs.PathError](trouble); unread || ctx.Err() != nil {
			return trouble
		}
		if err := l.note(o, trouble); err != nil || !sleep(ctx, l.all.tick) {
			return trouble
		}
	}
}

// readFile holds one member at a time, so only what is kept of the file must fit in memory.
func (l *loader) readFile(ctx context.Context, o Options) error {
	defer l.freshBytes.Store(0)
	file, err := os.Open(l.File)
	if err != nil {
		return err
	}
	defer file.Close()
	member := &io.LimitedReader{R: transform.NewReader(file, unicode.BOMOverride(transform.Nop)), N: field.MaxRecordBytes}
	in := json.NewDecoder(member)
	broken := func(err error) error {
		if _, unread := errors.AsType[*fs.PathError](err); unread {
			return err
		}
		if member.N == 0 {
			return fmt.Errorf("%s has a member of more than the limit of %d MiB, after byte %d", l.File, field.MaxRecordBytes>>20, in.InputOffset())
		}
		// The parser's own words would quote the file.
		return fmt.Errorf(`%s is not one JSON object such as {"KEY": {"FIELD": 1}}: it goes wrong after byte %d`, l.File, in.InputOffset())
	}
	if opener, err := in.Token(); opener != json.Delim('{') {
		return broken(err)
	}

	var rows lookup.Rows
	var document json.RawMessage
	for in.More() && ctx.Err() == nil {
		member.N = field.MaxRecordBytes
		name, err := in.Token()
		key, isKey := name.(string)
		if !isKey {
			return broken(err)
		}
		if err := in.Decode(&document); err != nil {
			return broken(err)
		}
		var row []byte
		if string(document) != "null" {
			if row, err = l.Packer.ReadJSON(document); err != nil {
				return fmt.Errorf("the member of %s that ends at byte %d cannot be a row: %w", l.File, in.InputOffset(), err)
			}
		}
		rows.Put([]byte(key), row, lookup.Stamp{})
		l.freshBytes.Store(rows.Bytes())
		if err := l.fits(o, rows.Len()); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if closer, err := in.Token(); closer != json.Delim('}') {
		return broken(err)
	}
	if _, err := in.Token(); !errors.Is(err, io.EOF) {
		return broken(err)
	}
	l.publish(&rows)
	return nil
}
