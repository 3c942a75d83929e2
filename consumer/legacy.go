package consumer

import (
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxLegacyBytes is what a message set may decompress to. The client library reads it whole.
const maxLegacyBytes = 8 << 20

var errLargeLegacy = errors.New("it is in a message format from before Kafka 0.11, and decompresses to more than the limit of 8 MiB for those")

// appendLegacy rewrites a message, or a compressed set of them, in format 0 or 1 as a batch.
func appendLegacy(out []byte, raw rawBatch) ([]byte, error) {
	var decompressor legacyDecompressor
	defer func() { decompressor.buffer.release() }()
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: raw}, &decompressor, nil)
	if fetched.Err != nil || len(fetched.Records) == 0 {
		return out, fetched.Err
	}
	const legacyAttributesAt, legacyMsAt = magicAt + 1, magicAt + 2
	header := kmsg.RecordBatch{Magic: 2, PartitionLeaderEpoch: -1, FirstOffset: fetched.Records[0].Offset, NumRecords: int32(len(fetched.Records))}
	header.LastOffsetDelta = int32(raw.int64(0) - header.FirstOffset)
	switch {
	case raw[magicAt] == 0:
		header.Attributes = appendTimeBit
		header.MaxTimestamp = -1 // no record has a time
	case raw[legacyAttributesAt]&appendTimeBit != 0:
		header.Attributes, header.MaxTimestamp = appendTimeBit, raw.int64(legacyMsAt)
	}
	start := len(out)
	out = header.AppendTo(out)
	for _, r := range fetched.Records {
		out = appendRecord(out, r.Offset-header.FirstOffset, r.Timestamp.UnixMilli(), r.Key, r.Value)
	}
	rawBatch(out[start:]).put32(lengthAt, len(out)-start-lengthEnd)
	return out, nil
}

type legacyDecompressor struct{ buffer *buffer }

func (d *legacyDecompressor) Decompress(data []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	d.buffer = newBuffer(wholeBytes)
	out, err := decompress(d.buffer.bytes, data, codec)
	if errors.Is(err, errNoRoom) {
		out, err = decompress(make([]byte, 0, maxLegacyBytes), data, codec)
	}
	if errors.Is(err, errNoRoom) {
		return nil, errLargeLegacy
	}
	return out, err
}

func appendRecord(out []byte, deltaOffset, deltaMs int64, key, value []byte) []byte {
	r := kmsg.Record{OffsetDelta: int32(deltaOffset), TimestampDelta64: deltaMs, Key: key, Value: value}
	body := r.AppendTo(nil)[1:] // without its length, which is still 0
	return append(binary.AppendVarint(out, int64(len(body))), body...)
}
