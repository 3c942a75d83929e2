package replay

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/pipeline"
	"github.com/tidemark-stream/tidemark/internal/jsontext"
	"github.com/tidemark-stream/tidemark/watermark"
)

const (
	// endOfInput is the line of the outputs that no line caused.
	endOfInput = 0
	flushAt    = 64 << 10
)

var streamNames = map[pipeline.Stream]string{pipeline.Results: "results", pipeline.Late: "late", pipeline.Invalid: "invalid"}

// A printer writes one line of JSON an output.
type printer struct {
	to      io.Writer
	pending []byte
	err     error
	// line is the input line being processed.
	line int
	// tracker is nil unless rises of the watermark are shown.
	tracker *watermark.Tracker
	shownMs int64
}

func newPrinter(to io.Writer) *printer { return &printer{to: to, shownMs: watermark.None} }

func (p *printer) flush() {
	if p.err == nil && len(p.pending) > 0 {
		_, p.err = p.to.Write(p.pending)
	}
	p.pending = p.pending[:0]
}

func (p *printer) begin(stream string) []byte {
	b := append(append(append(p.pending, `{"stream":"`...), stream...), `","line":`...)
	if p.line == endOfInput {
		return append(b, "null"...)
	}
	return strconv.AppendInt(b, int64(p.line), 10)
}

func (p *printer) end(b []byte) {
	if p.pending = append(b, "}\n"...); len(p.pending) >= flushAt {
		p.flush()
	}
}

// showWatermark prints the watermark if it has risen. The end of time is no time to show.
func (p *printer) showWatermark() {
	if p.tracker == nil {
		return
	}
	if ms := p.tracker.Watermark(); ms > p.shownMs && ms != watermark.End {
		p.shownMs = ms
		p.end(append(output.AppendTime(append(p.begin("watermark"), `,"value":"`...), ms), '"'))
	}
}

func (p *printer) write(o pipeline.Output) (more bool) {
	p.showWatermark() // A rise comes before the results that it causes.
	b := p.begin(streamNames[o.Stream])
	if o.Stream == pipeline.Results {
		b = append(append(b, `,"value":`...), o.Value...)
	} else {
		if o.Key != nil {
			b = appendBytes(b, "key", o.Key)
		}
		b = appendPayload(b, o.Value)
	}
	p.end(appendHeaders(b, o.Headers))
	return p.err == nil
}

// maxInlineDepth keeps payloads that are nested too deep for JSON readers,
// which often stop near 128 levels, from making the whole line unreadable.
const maxInlineDepth = 100

// appendPayload shows a payload as JSON where it is JSON, and otherwise as text.
func appendPayload(b, payload []byte) []byte {
	switch {
	case payload == nil:
		return append(b, `,"value":null`...)
	case utf8.Valid(payload) && json.Valid(payload) && isShallow(payload):
		return jsontext.AppendCompact(append(b, `,"value":`...), string(payload))
	default:
		return appendBytes(b, "value", payload)
	}
}

// isShallow also counts the brackets in strings, which at worst shows JSON as text.
func isShallow(payload []byte) bool {
	depth := 0
	for _, c := range payload {
		switch c {
		case '{', '[':
			depth++
			if depth > maxInlineDepth {
				return false
			}
		case '}', ']':
			depth = max(depth-1, 0)
		}
	}
	return true
}

func appendBytes(b []byte, name string, text []byte) []byte {
	b = append(b, `,"`+name+`":`...)
	if utf8.Valid(text) {
		return jsontext.AppendString(b, text)
	}
	b = base64.StdEncoding.AppendEncode(append(b, '"'), text)
	return append(b, `","`+name+`_encoding":"base64"`...)
}

// appendHeaders keeps the last of the headers that share a name, as Kafka does.
func appendHeaders(b []byte, headers []event.Header) []byte {
	b = append(b, `,"headers":{`...)
	for i, h := range headers {
		if slices.ContainsFunc(headers[i+1:], func(later event.Header) bool { return bytes.Equal(later.Key, h.Key) }) {
			continue
		}
		b = append(jsontext.AppendString(b, h.Key), ':')
		if h.Value == nil {
			b = append(b, "null,"...)
		} else {
			b = append(jsontext.AppendString(b, h.Value), ',')
		}
	}
	return append(bytes.TrimSuffix(b, []byte(",")), '}')
}
