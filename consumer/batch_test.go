package consumer

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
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
	data := b.AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthEnd-4:], uint32(len(data)-lengthEnd))
	binary.BigEndian.PutUint32(data[checksumEnd-4:], crc32.Checksum(data[checksumEnd:], castagnoli))
	return data
}

// readAll passes fetched bytes through a partition, and returns the timestamps of its records.
func readAll(t *testing.T, data []byte) (timesMs []int64, end int64, err error) {
	t.Helper()
	p := (&Consumer{}).Add(Source{}, Position{})
	batches, err := splitBatches(nil, data, nil, 0)
	for p.enqueue(batches); ; p.Advance() {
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
		{"in an old format", changed(magicAt, 1), []int64{1000, 1001}, 2, errOldFormat},
	} {
		timesMs, end, err := readAll(t, test.data)
		if !slices.Equal(timesMs, test.timesMs) || end != test.end || !errors.Is(err, test.err) {
			t.Errorf("%s: got %v up to %d (%v), want %v up to %d (%v)", test.name, timesMs, end, err, test.timesMs, test.end, test.err)
		}
	}
}

func FuzzSplitBatches(f *testing.F) {
	f.Add(slices.Concat(encodeBatch(0, 1, transactionalBit, 0, 1), encodeBatch(2, 2, controlBit, 2)), int64(1))
	f.Fuzz(func(t *testing.T, data []byte, offset int64) {
		batches, _ := splitBatches(nil, data, []abortedTransaction{{}}, offset)
		for _, b := range batches {
			if b.end.Offset <= offset || b.count < 0 || len(b.records) > len(data) {
				t.Fatalf("from offset %d: %+v", offset, b)
			}
		}
	})
}

// What readRecord accepts, the client library must read the same.
func FuzzReadRecord(f *testing.F) {
	f.Add(encodeRecord(kmsg.Record{Key: []byte("k"), Value: []byte{}, TimestampDelta64: -5, Headers: []kmsg.Header{{Key: "h"}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got Record
		var want kmsg.Record
		rest, ok := new(batch).readRecord(data, &got)
		if !ok || want.ReadFrom(data[:len(data)-len(rest)]) != nil {
			return
		}
		sameHeader := func(a Header, b kmsg.Header) bool { return string(a.Key) == b.Key && slices.Equal(a.Value, b.Value) }
		if !slices.Equal(got.Key, want.Key) || !slices.Equal(got.Value, want.Value) || (got.Value == nil) != (want.Value == nil) ||
			got.Offset != int64(want.OffsetDelta) || got.TimestampMs != want.TimestampDelta64 || !slices.EqualFunc(got.Headers, want.Headers, sameHeader) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}
