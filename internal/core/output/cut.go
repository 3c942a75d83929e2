package output

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/tidemark-stream/tidemark/internal/core/event"
)

// The most that Kafka's framing adds to a batch of one record, and to a header.
const (
	recordOverhead = 128
	headerOverhead = 10
)

// Size is an upper bound on the bytes of an uncompressed batch that holds only m,
// which is what a topic's max.message.bytes limits.
func (m Message) Size() int {
	return recordOverhead + len(m.Key) + len(m.Value) + headersSize(m.Headers...)
}

func headersSize(headers ...event.Header) (n int) {
	for _, h := range headers {
		n += headerOverhead + len(h.Key) + len(h.Value)
	}
	return n
}

// Cut returns a late or invalid message whose Size is at most maxBytes, or as
// near as the headers that locate the original allow. One that had to be cut
// gains tidemark.truncated: the bytes of the original key, value and headers.
//
// The end of the value goes first. Only a key and headers that would take over
// half of the room are cut too: the key at its end, and headers whole.
func Cut(m Message, maxBytes int) Message {
	if m.Size() <= maxBytes {
		return m
	}
	split := len(m.Headers)
	for i, h := range m.Headers {
		if string(h.Key) == HeaderTopic {
			split = i
		}
	}
	original := m.Headers[:split]
	size := len(m.Key) + len(m.Value) + headersSize(original...) - headerOverhead*len(original)
	added := append(slices.Clone(m.Headers[split:]), event.Header{Key: []byte(HeaderTruncated), Value: strconv.AppendInt(nil, int64(size), 10)})
	for i, h := range added {
		if string(h.Key) == HeaderError {
			added[i].Value = bytes.ToValidUTF8(prefix(h.Value, maxBytes/4), nil)
		}
	}

	room := max(0, maxBytes-recordOverhead-headersSize(added...))
	reserved := min(len(m.Value), room/2)
	room -= reserved
	cut := Message{Key: prefix(m.Key, max(room-headersSize(original...), room/2))}
	room -= len(cut.Key)
	for _, h := range original {
		if n := headersSize(h); n <= room {
			cut.Headers = append(cut.Headers, h)
			room -= n
		}
	}
	cut.Headers = append(cut.Headers, added...)
	cut.Value = prefix(m.Value, reserved+room)
	return cut
}

func prefix(b []byte, n int) []byte { return b[:min(len(b), max(n, 0))] }
