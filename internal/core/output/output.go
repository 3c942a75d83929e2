// Package output builds the records that tidemark writes: results, late and
// invalid records, and watermarks. It is pure, and serves Kafka and replay alike.
package output

import (
	"slices"
	"strconv"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/jsontext"
	"github.com/tidemark-stream/tidemark/windows"
)

// The headers that tidemark adds.
const (
	HeaderTopic     = "tidemark.topic"
	HeaderPartition = "tidemark.partition"
	HeaderOffset    = "tidemark.offset"
	HeaderTimestamp = "tidemark.timestamp"
	HeaderAppID     = "tidemark.app_id"
	HeaderEventTime = "tidemark.event_time"
	HeaderWatermark = "tidemark.watermark"
	HeaderWriter    = "tidemark.writer"
	HeaderReason    = "tidemark.reason"
	HeaderError     = "tidemark.error"
	HeaderTruncated = "tidemark.truncated"
)

// Options describe the results of a job.
type Options struct {
	// AppID tells the late and invalid records of jobs that share those topics apart. It may be empty.
	AppID string
	// Names and Types describe the columns of a result.
	Names []string
	Types []Type
	// These say which of a result's optional members the job may write.
	HasWindow, HasRank, HasRetracted bool
	// KeyFields names the fields of the key.
	KeyFields []string
	// Connect wraps results in the schema envelope of Kafka Connect.
	Connect bool
	// KeyByWindow makes the window part of the Kafka key.
	KeyByWindow bool
}

// Members returns the names that results have beside their columns.
func (o Options) Members() []string {
	names := []string{"key", "key_encoding", "window_start", "window_end", "firing", "revision", "replaces"}
	for name, has := range map[string]bool{"window": o.HasWindow, "rank": o.HasRank, "retracted": o.HasRetracted} {
		if has {
			names = append(names, name)
		}
	}
	return names
}

// Message is a record to write. A nil Key or Value is Kafka's null.
type Message struct {
	Key, Value []byte
	Headers    []event.Header
}

// An Encoder builds messages in buffers of its own, so each is valid until the
// next call. It is not safe for concurrent use.
type Encoder struct {
	appID       string
	keyByWindow bool
	labels      []string // `,"name":` for each column
	connect     *connect // nil for plain JSON

	key, value, text []byte
	headers          []event.Header

	// Results come window by window, so their times are formatted once.
	window       windows.Span
	windowJSON   []byte
	timeMs       int64
	resultHeader [1]event.Header
}

// NewEncoder returns an encoder for one job.
func NewEncoder(o Options) *Encoder {
	e := &Encoder{appID: o.AppID, keyByWindow: o.KeyByWindow, key: []byte{}}
	for _, name := range o.Names {
		e.labels = append(e.labels, ","+label(name))
	}
	if o.Connect {
		e.connect = newConnect(o)
	}
	e.resultHeader[0] = event.Header{Key: []byte(HeaderEventTime), Value: AppendTime(nil, e.timeMs)}
	return e
}

func label(name string) string { return string(jsontext.AppendString(nil, name)) + ":" }

// Late is the record for an event that had no open window.
func (e *Encoder) Late(r *event.Record, eventMs, watermarkMs int64) Message {
	e.startCopy(r)
	e.addHeader(HeaderEventTime, AppendTime(e.text, eventMs))
	e.addHeader(HeaderWatermark, AppendTime(e.text, watermarkMs))
	return Message{r.Key, r.Value, e.headers}
}

// Invalid is the record for one that could not be read.
func (e *Encoder) Invalid(r *event.Record, reason, message string) Message {
	e.startCopy(r)
	e.addHeader(HeaderReason, append(e.text, reason...))
	e.addHeader(HeaderError, append(e.text, message...))
	return Message{r.Key, r.Value, e.headers}
}

// startCopy begins the headers of a diverted record. One that was diverted
// before keeps its old tidemark headers, as it keeps every byte. The new ones
// follow, and in Kafka the last header of a name is the one that counts.
func (e *Encoder) startCopy(r *event.Record) {
	e.headers = append(e.headers[:0], r.Headers...)
	e.text = e.text[:0]
	e.addHeader(HeaderTopic, append(e.text, r.Topic...))
	e.addHeader(HeaderPartition, strconv.AppendInt(e.text, int64(r.Partition), 10))
	e.addHeader(HeaderOffset, strconv.AppendInt(e.text, r.Offset, 10))
	e.addHeader(HeaderTimestamp, strconv.AppendInt(e.text, r.TimestampMs, 10))
	if e.appID != "" {
		e.addHeader(HeaderAppID, append(e.text, e.appID...))
	}
}

// addHeader takes e.text with the header's value appended to it.
func (e *Encoder) addHeader(name string, extended []byte) {
	start, middle := len(e.text), len(extended)
	e.text = append(extended, name...)
	e.headers = append(e.headers, event.Header{Key: slices.Clip(e.text[middle:]), Value: slices.Clip(e.text[start:middle])})
}

// Watermark is the promise of one writer (from 1) that it has no earlier result
// to come.
func (e *Encoder) Watermark(ms int64, writer, writers int) Message {
	e.headers, e.text = e.headers[:0], e.text[:0]
	e.addHeader(HeaderWatermark, AppendTime(e.text, ms))
	e.addHeader(HeaderWriter, strconv.AppendInt(append(strconv.AppendInt(e.text, int64(writer), 10), '/'), int64(writers), 10))
	if !e.keyByWindow {
		return Message{Headers: e.headers}
	}
	// The topic may be compacted, and would then refuse a record with no key.
	// JSON converters read this one with or without schemas.
	e.key = append(e.key[:0], `{"schema":{"type":"string"},"payload":"`+HeaderWatermark+" "...)
	e.key = append(append(e.key, e.headers[1].Value...), `"}`...)
	return Message{Key: e.key, Headers: e.headers}
}
