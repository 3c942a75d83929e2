package lookup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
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
		if isUnread(trouble) || ctx.Err() != nil {
			return trouble
		}
		if err := l.note(o, trouble); err != nil || !sleep(ctx, l.all.tick) {
			return trouble
		}
	}
}

// A fileReading gathers the rows of one version of a file.
type fileReading struct {
	*loader
	options Options
	rows    lookup.Rows
	// text is the file in UTF-8. Its limit is set anew for each row.
	text *io.LimitedReader
}

// readFile holds one row at a time, so only what is kept of the file must fit in memory.
func (l *loader) readFile(ctx context.Context, o Options) error {
	defer l.freshBytes.Store(0)
	file, err := os.Open(l.File)
	if err != nil {
		return err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	f := &fileReading{loader: l, options: o, text: &io.LimitedReader{R: decoded, N: field.MaxRecordBytes}}
	switch strings.ToLower(filepath.Ext(l.File)) {
	case ".csv", ".tsv":
		err = f.readCSV(ctx)
	default:
		err = f.readJSON(ctx)
	}
	if err != nil {
		return err
	}
	l.warn(o, l.Packer.Warnings()...)
	l.publish(&f.rows)
	return nil
}

// put adds the row that the packer has just made.
func (f *fileReading) put(key, row []byte) error {
	if f.Dated {
		f.rows.PutVersion(key, row, f.Packer.SinceMs())
	} else {
		f.rows.Put(key, row, lookup.Stamp{})
	}
	f.freshBytes.Store(f.rows.Bytes())
	return f.fits(f.options, f.rows.Len())
}

// isUnread reports a fault of the disk, rather than of what the file says.
func isUnread(err error) bool {
	_, unread := errors.AsType[*fs.PathError](err)
	return unread
}
