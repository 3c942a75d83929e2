package consumer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type codec struct {
	name     string
	number   kgo.CompressionCodecType
	compress func(data []byte) ([]byte, error)
}

func through(writer func(io.Writer) io.WriteCloser) func([]byte) ([]byte, error) {
	return func(data []byte) ([]byte, error) {
		var out bytes.Buffer
		w := writer(&out)
		_, err := w.Write(data)
		err = errors.Join(err, w.Close())
		return out.Bytes(), err
	}
}

var codecs = []codec{
	{"none", kgo.CodecNone, func(data []byte) ([]byte, error) { return data, nil }},
	{"gzip", kgo.CodecGzip, through(func(w io.Writer) io.WriteCloser {
		z, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		return z
	})},
	{"snappy", kgo.CodecSnappy, func(data []byte) ([]byte, error) { return s2.EncodeSnappy(nil, data), nil }},
	{"snappy of Java", kgo.CodecSnappy, func(data []byte) ([]byte, error) {
		out := append(slices.Clone(xerialMagic), 0, 0, 0, 1, 0, 0, 0, 1)
		for part := range slices.Chunk(data, 32<<10) {
			block := s2.EncodeSnappy(nil, part)
			out = append(binary.BigEndian.AppendUint32(out, uint32(len(block))), block...)
		}
		return out, nil
	}},
	{"lz4", kgo.CodecLz4, through(func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) })},
	{"zstd", kgo.CodecZstd, func(data []byte) ([]byte, error) {
		z, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
		return z.EncodeAll(data, nil), err
	}},
	{"zstd that declares a window of 128 MiB", kgo.CodecZstd, func(data []byte) ([]byte, error) {
		z, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
		var header zstd.Header
		blocks, err := header.DecodeAndStrip(z.EncodeAll(data, nil))
		header.SingleSegment = false
		header.HasFCS = false
		header.FrameContentSize = 0
		header.WindowSize = 128 << 20
		start, _ := header.AppendTo(nil)
		return append(start, blocks...), err
	}},
}

func compressBatch(t testing.TB, b []byte, c codec) []byte {
	t.Helper()
	records, err := c.compress(b[recordsAt:])
	if err != nil {
		t.Fatal(err)
	}
	b = slices.Concat(b[:recordsAt], records)
	b[attributesAt] |= byte(c.number)
	return seal(b)
}

// batchOf returns a batch whose values have these sizes, and begin with the low byte of their offset.
func batchOf(first int64, sizes ...int) []byte {
	b := (&kmsg.RecordBatch{FirstOffset: first, LastOffsetDelta: int32(len(sizes) - 1), Magic: 2, NumRecords: int32(len(sizes))}).AppendTo(nil)
	for i, size := range sizes {
		value := make([]byte, size)
		value[0] = byte(first + int64(i))
		value[size-1] = byte(first + int64(i))
		b = appendRecord(b, int64(i), 0, []byte("key"), value)
	}
	return seal(b)
}

func TestLookaheadAndSkipGiveEveryCommittedRecordOnce(t *testing.T) {
	t.Parallel()
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		memory := NewMemory(DefaultMemory)
		p := newPartition(memory)
		end := int64(0)
		stop := 20 + random.Int64N(600)
		var want, got []int64
		p.StopAt(stop)
		for range 6 {
			var fetched []byte
			for range 1 + random.IntN(10) {
				first := end + random.Int64N(3)
				end = first + 1 + random.Int64N(12)
				var offsets []int64
				for offset := first; offset < end; offset++ {
					if random.IntN(4) > 0 {
						offsets = append(offsets, offset)
					}
				}
				b := rawBatch(encodeBatch(first, end-1, 0, offsets...))
				switch random.IntN(5) {
				case 0:
					b[attributesAt] = transactionalBit
					b[producerAt+7] = 7 // which feed says is aborted
					fetched = append(fetched, seal(b)...)
					continue
				case 1:
					b = compressBatch(t, b, codecs[2+seed%2])
				}
				fetched = append(fetched, b...)
				want = append(want, offsets...)
			}
			if err := feed(p, fetched); err != nil {
				t.Fatal(err)
			}
		}
		want = slices.DeleteFunc(want, func(offset int64) bool { return offset >= stop })

		for records := []Entry(nil); p.Position().Offset < min(end, stop); {
			most := 1 + random.IntN(40)
			records, _ = p.Lookahead(records, most, 1<<20)
			if len(records) != min(most, len(want)-len(got)) {
				t.Fatalf("seed %d: %d records of %d, with %d left", seed, len(records), most, len(want)-len(got))
			}
			taken := records[:random.IntN(len(records)+1)]
			for _, r := range taken {
				got = append(got, r.Offset)
			}
			p.Skip(len(taken))
			if random.IntN(4) == 0 {
				p.Pause()
			}
		}
		if !slices.Equal(got, want) || memory.Held() != 0 {
			t.Fatalf("seed %d: got %v, want %v; %d bytes are left", seed, got, want, memory.Held())
		}
	}
}

func TestALargeBatchIsReadInLittleMemoryInEveryCodec(t *testing.T) {
	t.Parallel()
	const oversize = 30
	sizes := slices.Repeat([]int{100, 70_000, 3, 900_000}, 15)
	sizes[oversize], sizes[45] = 18<<20, 3<<20
	whole := batchOf(0, sizes...)
	for _, c := range codecs {
		memory := NewMemory(DefaultMemory)
		p := newPartition(memory)
		data := compressBatch(t, whole, c)
		p.Seek(Position{Offset: 5})
		if err := feed(p, data); err != nil {
			t.Fatal(err)
		}
		most := 14 << 20
		if c.name == codecs[len(codecs)-1].name {
			most = maxHistoryBytes + 6<<20
		}
		for next := int64(5); next < int64(len(sizes)); {
			records, err := p.Lookahead(nil, 7, 1<<20)
			if len(records) == 0 || p.account.Opened() > most {
				t.Fatalf("%s: %d records at offset %d with %d bytes opened: %v", c.name, len(records), next, p.account.Opened(), err)
			}
			for _, r := range records {
				whole := len(r.Value) == sizes[next] && r.Value[len(r.Value)-1] == byte(next) && r.OversizeBytes == 0
				if r.Offset != next || string(r.Key) != "key" || r.Value[0] != byte(next) || whole == (next == oversize) || !whole && r.OversizeBytes < sizes[next] {
					t.Fatalf("%s: offset %d came as %d, with %d bytes of %d", c.name, next, r.Offset, len(r.Value), r.OversizeBytes)
				}
				next++
			}
			p.Skip(len(records))
		}
		if p.Position().Offset != int64(len(sizes)) || memory.Held() != 0 {
			t.Errorf("%s: ended at %+v, holding %d bytes", c.name, p.Position(), memory.Held())
		}
	}
}

func TestPeekCutsNoRecord(t *testing.T) {
	t.Parallel()
	p := newPartition(NewMemory(DefaultMemory))
	if err := feed(p, compressBatch(t, batchOf(0, 18<<20), codecs[2])); err != nil {
		t.Fatal(err)
	}
	if r, err := p.Peek(); err != nil || len(r.Value) != 18<<20 {
		t.Fatal(err)
	}
}

func TestAPeekedRecordOutlastsItsEviction(t *testing.T) {
	t.Parallel()
	memory := NewMemory(1 << 10)
	p := newPartition(memory)
	if err := feed(p, batchOf(4, 5000, 5000)); err != nil {
		t.Fatal(err)
	}
	r, _ := p.Peek()
	p.Pause()
	if memory.Held() != 0 || r.Value[0] != 4 {
		t.Fatalf("%d bytes are held, and the value begins with %d", memory.Held(), r.Value[0])
	}
	p.Advance()
	if p.Position().Offset != 5 {
		t.Fatalf("the position is %+v", p.Position())
	}
	if err := feed(p, batchOf(4, 5000, 5000)); err != nil {
		t.Fatal(err)
	}
	if r, _ := p.Peek(); r.Offset != 5 {
		t.Fatalf("went on with offset %d", r.Offset)
	}
}

func TestEndlessHeadersMakeARecordOversize(t *testing.T) {
	t.Parallel()
	p := newPartition(NewMemory(DefaultMemory))
	b := kmsg.RecordBatch{Magic: 2, NumRecords: 1, Records: encodeRecord(kmsg.Record{Headers: make([]kmsg.Header, maxHeaders+1)})}
	if err := feed(p, seal(b.AppendTo(nil))); err != nil {
		t.Fatal(err)
	}
	if records, err := p.Lookahead(nil, 1, 1); err != nil || records[0].OversizeBytes == 0 || len(records[0].Headers) > 0 {
		t.Fatalf("got %.80v, %v", records, err)
	}
}

func TestRecordsBeforeAMalformedOneAreRead(t *testing.T) {
	t.Parallel()
	for _, c := range codecs[:3] {
		for _, size := range []int{10, 1 << 20} {
			p := newPartition(NewMemory(DefaultMemory))
			b := batchOf(0, size, size, size, size)
			if err := feed(p, compressBatch(t, b[:len(b)-3], c)); err != nil {
				t.Fatal(err)
			}
			records, err := p.Lookahead(nil, 10, 10<<20)
			p.Skip(len(records))
			_, next := p.Lookahead(nil, 10, 10<<20)
			if damaged, ok := errors.AsType[*DamagedError](next); len(records) != 3 || err != nil || !ok || damaged.Offset != 3 {
				t.Errorf("%s: %d records (%v), and then %v", c.name, len(records), err, next)
			}
		}
	}
}

func sealLegacy(b rawBatch) []byte {
	b.put32(lengthAt, len(b)-lengthEnd)
	b.put32(lengthEnd, int(crc32.ChecksumIEEE(b[magicAt:])))
	return b
}

func legacyMessage(magic, attributes int8, offset, timeMs int64, value []byte) []byte {
	if magic == 0 {
		return sealLegacy((&kmsg.MessageV0{Offset: offset, Attributes: attributes, Value: value}).AppendTo(nil))
	}
	return sealLegacy((&kmsg.MessageV1{Offset: offset, Magic: 1, Attributes: attributes, Timestamp: timeMs, Value: value}).AppendTo(nil))
}

func legacySet(t testing.TB, magic, attributes int8, last int64, messages ...[]byte) []byte {
	t.Helper()
	value, err := codecs[1].compress(slices.Concat(messages...))
	if err != nil {
		t.Fatal(err)
	}
	return legacyMessage(magic, attributes|int8(kgo.CodecGzip), last, 99, value)
}

func TestOldMessageFormatsAreRead(t *testing.T) {
	t.Parallel()
	v := []byte("v")
	timesMs, end, err := timesOf(t, slices.Concat(
		legacyMessage(0, 0, 0, 0, v),
		legacySet(t, 0, 0, 2, legacyMessage(0, 0, 1, 0, v), legacyMessage(0, 0, 2, 0, v)),
		legacyMessage(1, 0, 3, 30, v),
		legacySet(t, 1, 0, 5, legacyMessage(1, 0, 0, 40, v), legacyMessage(1, 0, 1, 50, v)),
		legacySet(t, 1, appendTimeBit, 6, legacyMessage(1, 0, 0, 60, v)),
		encodeBatch(7, 7, 0, 7),
	))
	if want := []int64{-1, -1, -1, 30, 40, 50, 99, 1007}; !slices.Equal(timesMs, want) || end != 8 || err != nil {
		t.Fatalf("got %v up to %d (%v), want %v", timesMs, end, err, want)
	}
}

// Whatever the library decompresses must come out the same page by page.
func FuzzPagedSnappy(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 1))
	text := []byte("0123456789")
	for len(text) < 100_000 {
		from := random.IntN(len(text))
		text = append(append(text, text[from:min(len(text), from+random.IntN(300))]...), byte(random.Int()))
	}
	f.Add(s2.EncodeSnappy(nil, text))
	f.Add(s2.EncodeSnappy(nil, bytes.Repeat([]byte("abc"), 5000)))
	f.Fuzz(func(t *testing.T, block []byte) {
		if size, err := s2.DecodedLen(block); err != nil || size > 1<<20 {
			return
		}
		paged, err := newPagedBlock(block)
		want, wantErr := s2.Decode(nil, block)
		if err != nil {
			if wantErr == nil && bytes.Equal(block, s2.EncodeSnappy(nil, want)) {
				t.Fatal(err) // The library reads an extended format too.
			}
			return
		}
		var got []byte
		for range paged.pages {
			got = append(got, paged.nextPage()...)
		}
		if wantErr != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %d bytes, want %d others (%v)", len(got), len(want), wantErr)
		}
	})
}

func BenchmarkLookahead(b *testing.B) {
	for _, shape := range []struct {
		name    string
		records int
		codec   codec
	}{{"pairs", 2, codecs[0]}, {"pairs in snappy", 2, codecs[2]}, {"hundreds in lz4", 100, codecs[4]}} {
		b.Run(shape.name, func(b *testing.B) {
			var data []byte
			for first := 0; first < 2000; first += shape.records {
				data = append(data, compressBatch(b, batchOf(int64(first), slices.Repeat([]int{155}, shape.records)...), shape.codec)...)
			}
			p := newPartition(NewMemory(DefaultMemory))
			records := []Entry(nil)
			b.ReportAllocs()
			for b.Loop() {
				p.position, p.next = Position{}, Position{}
				if err := feed(p, data); err != nil {
					b.Fatal(err)
				}
				for p.Waiting() {
					records, _ = p.Lookahead(records, 512, 1<<20)
					p.Skip(len(records))
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/2000, "ns/record")
		})
	}
}

func TestAShortLookaheadOpensNoBlockThatItWouldLeaveHalfRead(t *testing.T) {
	t.Parallel()
	const count, size = 200, 1000
	p := newPartition(NewMemory(DefaultMemory))
	var batches []byte
	for i := range 3 {
		batches = append(batches, compressBatch(t, batchOf(int64(i*count), slices.Repeat([]int{size}, count)...), codecs[1])...)
	}
	if err := feed(p, batches); err != nil {
		t.Fatal(err)
	}
	for i, want := range []int{150, 50, 150, 50, 150, 50} {
		next := p.Position().Offset
		records, err := p.Lookahead(nil, 150, count*size)
		if err != nil || len(records) != want || records[0].Offset != next {
			t.Fatalf("look %d gives %d records (%v), and not %d from offset %d", i, len(records), err, want, next)
		}
		p.Skip(want)
		if atHand := want == 150; p.AtHand() != atHand || p.Position().Offset != next+int64(want) {
			t.Fatalf("after look %d, AtHand is %t at %v", i, p.AtHand(), p.Position())
		}
	}
}
