package consumer

import (
	"errors"
	"hash/crc32"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func encodeRecord(r kmsg.Record) []byte {
	r.Length = int32(len(r.AppendTo(nil)) - 1)
	return r.AppendTo(nil)
}

// encodeBatch returns a batch of offsets first to last, of which only those given are left.
func encodeBatch(first, last int64, attributes int16, offsets ...int64) []byte {
	b := kmsg.RecordBatch{
		FirstOffset: first, LastOffsetDelta: int32(last - first), Magic: 2, Attributes: attributes,
		FirstTimestamp: 1000, MaxTimestamp: 9000, NumRecords: int32(len(offsets)),
	}
	for _, offset := range offsets {
		record := kmsg.Record{OffsetDelta: int32(offset - first), TimestampDelta64: offset, Value: []byte("v")}
		b.Records = append(b.Records, encodeRecord(record)...)
	}
	return seal(b.AppendTo(nil))
}

// seal sets the length and checksum of a batch.
func seal(b rawBatch) []byte {
	b.put32(lengthAt, len(b)-lengthEnd)
	b.put32(checksumAt, int(crc32.Checksum(b[checksumEnd:], castagnoli)))
	return b
}

// newPartition returns a partition without a broker, to be fed by hand.
func newPartition(m *Memory) *Partition {
	return (&Consumer{mu: &m.mu, budget: m.budget}).Add(Source{}, Position{Epoch: -1})
}

// feed queues what a fetch would have brought.
func feed(p *Partition, data []byte) error {
	p.consumer.mu.Lock()
	defer p.consumer.mu.Unlock()
	c, _, err := splitBatches(data, []abortedTransaction{{ProducerID: 7}}, p.next)
	c.detach(len(data))
	p.enqueue(c)
	p.report()
	return err
}

// timesOf passes fetched bytes through a partition, and returns the timestamps of its records.
func timesOf(t *testing.T, data []byte) (timesMs []int64, end int64, err error) {
	t.Helper()
	p := newPartition(NewMemory(DefaultMemory))
	for err = feed(p, data); ; p.Advance() {
		record, err := p.Peek()
		if err != nil {
			t.Fatal(err)
		}
		if record == nil {
			break
		}
		timesMs = append(timesMs, record.TimestampMs)
	}
	return timesMs, p.Position().Offset, err
}

func TestBatchesAsBrokersLeaveThem(t *testing.T) {
	whole := encodeBatch(0, 1, 0, 0, 1)
	changed := func(at int, to byte) []byte {
		next := encodeBatch(2, 2, 0, 2)
		next[at] = to
		return slices.Concat(whole, next)
	}
	for _, test := range []struct {
		name    string
		data    []byte
		timesMs []int64
		end     int64
		err     error
	}{
		{"compacted at both ends", encodeBatch(3, 9, 0, 4, 7), []int64{1004, 1007}, 10, nil},
		{"compacted to nothing", slices.Concat(whole, encodeBatch(5, 8, 0)), []int64{1000, 1001}, 9, nil},
		{"stamped by the broker", encodeBatch(0, 1, appendTimeBit, 0, 1), []int64{9000, 9000}, 2, nil},
		{"cut by the size limit", slices.Concat(whole, encodeBatch(2, 2, 0, 2)[:40]), []int64{1000, 1001}, 2, nil},
		{"damaged", changed(checksumEnd+9, 0xff), []int64{1000, 1001}, 2, errChecksum},
		{"in a future format", changed(magicAt, 3), []int64{1000, 1001}, 2, errNewFormat},
	} {
		timesMs, end, err := timesOf(t, test.data)
		if !slices.Equal(timesMs, test.timesMs) || end != test.end || !errors.Is(err, test.err) {
			t.Errorf("%s: got %v up to %d (%v), want %v up to %d (%v)", test.name, timesMs, end, err, test.timesMs, test.end, test.err)
		}
	}
}

// The checksums are made right, so that the fuzzer gets to the codecs and the records.
func FuzzSplitBatches(f *testing.F) {
	f.Add(encodeBatch(0, 1, transactionalBit, 0, 1), encodeBatch(2, 2, controlBit, 2), int64(1))
	for _, codec := range codecs {
		f.Add(compressBatch(f, encodeBatch(0, 9, 0, 2, 3, 4, 5), codec), encodeBatch(10, 10, 0, 10), int64(3))
	}
	f.Add(legacyMessage(1, 0, 0, 5, []byte("v")), legacySet(f, 1, 0, 2, legacyMessage(1, 0, 0, 5, []byte("v"))), int64(0))
	f.Fuzz(func(t *testing.T, first, second []byte, from int64) {
		var data []byte
		for _, b := range []rawBatch{slices.Clone(first), slices.Clone(second)} {
			if len(b) > magicAt && b.legacy() {
				sealLegacy(b)
			} else if len(b) > checksumEnd {
				seal(b)
			}
			data = append(data, b...)
		}
		memory := NewMemory(DefaultMemory)
		p := newPartition(memory)
		p.Seek(Position{Offset: from})
		_ = feed(p, data)
		for {
			before := p.Position().Offset
			records, err := p.Lookahead(nil, 3, 1<<20)
			if err != nil || len(records) == 0 {
				break
			}
			if records[0].Offset < before {
				t.Fatalf("offset %d came at position %d", records[0].Offset, before)
			}
			p.Skip(min(len(records), 2))
		}
		if memory.Held() != 0 {
			t.Fatalf("%d bytes are held at the end", memory.Held())
		}
	})
}

// What we accept, the client library must read the same.
func FuzzReadRecord(f *testing.F) {
	f.Add(encodeRecord(kmsg.Record{Key: []byte("k"), Value: []byte{}, TimestampDelta64: -5, Headers: []kmsg.Header{{Key: "h"}}}))
	for _, size := range []int{0, 1, 63, 64, 8100, 8191, 8192} {
		text := make([]byte, size)
		for _, r := range []kmsg.Record{{Value: text}, {Key: text}, {Key: text, Value: []byte("value")}} {
			for _, delta := range []int{0, -1, 64, -8192, 8192} {
				r.TimestampDelta64, r.OffsetDelta = int64(delta), int32(size)
				f.Add(append(encodeRecord(r), "the next record"...))
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got Entry
		var want kmsg.Record
		b := batch{records: data}
		size := (&recordReader{maxHeaders: len(data)}).read(&b, &got)
		var usual Entry
		if usualSize := readUsual(&b, &usual); usualSize > 0 && (usualSize != size || !reflect.DeepEqual(usual, got)) {
			t.Fatalf("the short cut gives %+v of %d bytes, and not %+v of %d", usual, usualSize, got, size)
		}
		if size == 0 || got.OversizeBytes > 0 || want.ReadFrom(data[:size]) != nil {
			return
		}
		sameHeader := func(a Header, b kmsg.Header) bool { return string(a.Key) == b.Key && slices.Equal(a.Value, b.Value) }
		if !slices.Equal(got.Key, want.Key) || !slices.Equal(got.Value, want.Value) || (got.Value == nil) != (want.Value == nil) ||
			got.Offset != int64(want.OffsetDelta) || got.TimestampMs != want.TimestampDelta64 || !slices.EqualFunc(got.Headers, want.Headers, sameHeader) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}
