package output

import (
	"strconv"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/jsontext"
	"github.com/tidemark-stream/tidemark/windows"
)

// Result is one firing of one key's window, as it is to be written.
type Result struct {
	Key []byte
	windows.Span
	// Window is the window's size as it was listed, if the job has several.
	Window string
	// TimeMs is the result's own event time.
	TimeMs   int64
	Firing   windows.Firing
	Revision int
	// Rank counts from 1, and is 0 for none.
	Rank int
	// Place orders the winners of a window over all the groups of TOP, from 1. It is 0 for other results.
	Place     int
	Retracted bool
	Replaces  []windows.Span
	Columns   Columns
}

// Columns are the values of a result, in the order of Options.Names.
type Columns interface {
	AppendJSON(dst []byte, column int) []byte
}

// Result is the record for a result.
func (e *Encoder) Result(r *Result) Message {
	if r.TimeMs != e.timeMs {
		e.timeMs = r.TimeMs
		e.resultHeader[0].Value = AppendTime(e.resultHeader[0].Value[:0], r.TimeMs)
	}
	m := Message{Headers: e.resultHeader[:]}

	// The value begins with the fields that name the window, and they are also
	// the key by window.
	b := e.value[:0]
	var valuePrefix, keyPrefix, suffix string
	if c := e.connect; c != nil {
		valuePrefix = c.valuePrefix
		keyPrefix = c.keyPrefix
		suffix = "}"
		b = c.appendIdentity(append(b, valuePrefix...), r)
	} else {
		b = e.appendIdentity(b, r)
	}
	if e.keyByWindow {
		e.key = append(append(append(append(e.key[:0], keyPrefix...), b[len(valuePrefix):]...), '}'), suffix...)
		m.Key = e.key
	} else if key, null := event.AppendKafkaKey(e.key[:0], r.Key); !null {
		e.key, m.Key = key, key
	}

	b = append(append(b, `,"firing":"`...), r.Firing...)
	b = strconv.AppendInt(append(b, `","revision":`...), int64(r.Revision), 10)
	if r.Rank > 0 {
		b = strconv.AppendInt(append(b, `,"rank":`...), int64(r.Rank), 10)
	}
	if r.Retracted {
		b = append(b, `,"retracted":true`...)
	}
	for i, label := range e.labels {
		b = append(b, label...)
		start := len(b)
		b = r.Columns.AppendJSON(b, i)
		if e.connect != nil {
			b = e.connect.retype(b, start, i)
		}
	}
	if e.connect != nil {
		b = e.connect.appendRest(b, r)
	} else if len(r.Replaces) > 0 {
		b = appendSpans(append(b, `,"replaces":`...), r.Replaces)
	}
	e.value = append(append(b, '}'), suffix...)
	m.Value = e.value
	return m
}

// appendIdentity opens an object with the result's key and window.
func (e *Encoder) appendIdentity(b []byte, r *Result) []byte {
	b, inBase64 := event.AppendKeyJSON(append(b, `{"key":`...), r.Key)
	if inBase64 {
		b = append(b, `,"key_encoding":"base64"`...)
	}
	if r.Span != e.window || e.windowJSON == nil {
		e.window, e.windowJSON = r.Span, appendSpan(append(e.windowJSON[:0], ','), r.Span)
	}
	return appendSize(append(b, e.windowJSON...), r)
}

// appendSize belongs to a result's identity, since a change of the clock can give two sizes the same span.
func appendSize(b []byte, r *Result) []byte {
	if r.Window == "" {
		return b
	}
	return jsontext.AppendString(append(b, `,"window":`...), r.Window)
}

func appendSpan(b []byte, s windows.Span) []byte {
	b = AppendTime(append(b, `"window_start":"`...), s.StartMs)
	b = AppendTime(append(b, `","window_end":"`...), s.EndMs)
	return append(b, '"')
}

func appendSpans(b []byte, spans []windows.Span) []byte {
	separator := byte('[')
	for _, s := range spans {
		b = append(appendSpan(append(b, separator, '{'), s), '}')
		separator = ','
	}
	return append(b, ']')
}
