package consumer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// maxHistoryBytes is the most of a streamed batch that is kept for its later parts to refer to.
const maxHistoryBytes = 32 << 20

var (
	errNoRoom  = errors.New("no room to decompress into")
	errHistory = errors.New("decompressing it needs more than the limit of 32 MiB of history")
)

// decoders keeps what is costly to make for each batch.
type decoders struct {
	source bytes.Reader
	gzip   gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

var decoderPool = sync.Pool{New: func() any {
	z, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeAllCapLimit(true))
	return &decoders{lz4: lz4.NewReader(nil), zstd: z}
}}

// decompress appends to out, and returns errNoRoom rather than pass its capacity.
func decompress(out, data []byte, codec kgo.CompressionCodecType) (_ []byte, err error) {
	d := decoderPool.Get().(*decoders)
	defer decoderPool.Put(d)
	d.source.Reset(data)
	defer d.source.Reset(nil)
	switch codec {
	case kgo.CodecNone:
		return readAll(out, &d.source)
	case kgo.CodecGzip:
		if err := d.gzip.Reset(&d.source); err != nil {
			return nil, err
		}
		return readAll(out, &d.gzip)
	case kgo.CodecSnappy:
		return appendSnappy(out, data)
	case kgo.CodecLz4:
		d.lz4.Reset(&d.source)
		return readAll(out, d.lz4)
	case kgo.CodecZstd:
		more, err := d.zstd.DecodeAll(data, out[len(out):])
		if err != nil || len(more) > cap(out)-len(out) {
			return nil, errNoRoom // The library does not always tell this from damage, which a stream will meet again.
		}
		return append(out, more...), nil // which nearly always is in place
	}
	return nil, fmt.Errorf("it has the unknown compression codec %d", codec)
}

func readAll(out []byte, r io.Reader) ([]byte, error) {
	for len(out) < cap(out) {
		n, err := r.Read(out[len(out):cap(out)])
		out = out[:len(out)+n]
		if err == io.EOF {
			return out, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, errNoRoom
}

// planStream tells how much memory it takes to decompress data bit by bit, and
// how to start. It follows errNoRoom from decompress.
func planStream(data []byte, codec kgo.CompressionCodecType) (open func() io.Reader, memoryBytes int, err error) {
	source := bytes.NewReader(data)
	switch codec {
	case kgo.CodecGzip:
		r, err := gzip.NewReader(source)
		return func() io.Reader { return r }, 128 << 10, err
	case kgo.CodecSnappy:
		return planSnappy(data)
	case kgo.CodecLz4:
		const descriptorAt = 5
		frameBlockBytes := 1 << (8 + 2*(data[descriptorAt]>>4&7))
		return func() io.Reader { return lz4.NewReader(source) }, 2*frameBlockBytes + 128<<10, nil
	case kgo.CodecZstd:
		return planZstd(data)
	}
	return func() io.Reader { return source }, 0, nil
}

// planZstd narrows the window that a frame declares. The highest levels
// declare 128 MiB, however near the matches that they find.
func planZstd(data []byte) (open func() io.Reader, memoryBytes int, err error) {
	var header zstd.Header
	if data, err = header.DecodeAndStrip(data); err != nil {
		return nil, 0, err
	}
	if header.SingleSegment {
		header.SingleSegment = false
		header.WindowSize = header.FrameContentSize
	}
	window := 2 << 20
	for window < maxHistoryBytes && uint64(window) < header.WindowSize {
		window *= 2
	}
	narrowed := uint64(window) < header.WindowSize
	header.WindowSize = uint64(window)
	start, err := header.AppendTo(nil)
	return func() io.Reader {
		r, _ := zstd.NewReader(io.MultiReader(bytes.NewReader(start), bytes.NewReader(data)),
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(uint64(window)))
		if narrowed {
			return narrowedReader{r}
		}
		return r
	}, window + 2<<20, err
}

type narrowedReader struct{ io.Reader }

func (r narrowedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w (%w)", errHistory, err)
	}
	return n, err
}
