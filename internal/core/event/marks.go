package event

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/watermark"
)

const (
	watermarkHeader = "tidemark.watermark"
	writerHeader    = "tidemark.writer"
	maxWriters      = 1 << 16
)

// punctuation reads the watermark field: a timestamp, or with atEvent "nothing more at or before this event's time".
func (d *Decoder) punctuation() (markMs int64, atEvent bool, bad *Invalid) {
	switch v := d.mark.get(); {
	case d.compiler.Fault != nil:
		return watermark.None, false, d.fault(inMarkField)
	case !v.Present() || v.Blank() || !v.Binary && bytes.EqualFold(v.Text, []byte("false")):
		return watermark.None, false, nil
	case !v.Binary && bytes.EqualFold(v.Text, []byte("true")):
		return watermark.None, true, nil
	default:
		markMs, bad = d.readTime(d.mark, v)
		return markMs, false, bad
	}
}

// readMarked reads an event's time and its punctuation. With only the second, it is a Marker.
func (d *Decoder) readMarked(e *Event) (bad *Invalid) {
	var atEvent bool
	if e.MarkMs, atEvent, bad = d.punctuation(); bad != nil {
		return bad
	}
	v := d.time.get()
	if e.MarkMs != watermark.None && !v.Present() && d.compiler.Fault == nil {
		e.Kind = Marker
		return nil
	}
	e.TimeMs, bad = d.readTime(d.time, v)
	if atEvent {
		e.MarkMs = e.TimeMs + 1
	}
	return bad
}

// readVoid is for a record that has no event, though it may have punctuation.
func (d *Decoder) readVoid(kind Kind) *Invalid {
	e := d.add(kind, -1)
	if d.mark == nil {
		return nil
	}
	for _, scope := range d.aliases {
		for _, v := range scope.Values {
			v.Kind = field.Missing
		}
	}
	markMs, atEvent, bad := d.punctuation()
	if atEvent {
		markMs, bad = d.readTime(d.time, d.time.get())
		markMs++
	}
	if markMs != watermark.None {
		e.Kind, e.MarkMs = Marker, markMs
	}
	return bad
}

// upstreamMark reads a watermark that another tidemark published.
func (d *Decoder) upstreamMark(r *Record) *Invalid {
	e := d.add(Marker, -1)
	var v field.Value
	v.SetText(r.Header(watermarkHeader))
	v.Unit = field.RFC3339
	var cause string
	if e.MarkMs, cause = times.NewReader(times.Format{}, nil, nil).Read(&v); cause != "" {
		return field.Blame(ReasonTime, "field header:"+watermarkHeader, &v, "is not an RFC 3339 time")
	}
	if e.MarkMs == times.MaxMs {
		e.MarkMs = watermark.End
	}
	v.SetText(r.Header(writerHeader))
	if v.Present() {
		first, second, _ := strings.Cut(string(v.Text), "/")
		e.Writer, _ = strconv.Atoi(first)
		e.Writers, _ = strconv.Atoi(second)
		if e.Writer < 1 || e.Writer > e.Writers || e.Writers > maxWriters {
			return field.Blame(ReasonDecode, "field header:"+writerHeader, &v, "does not name one of several writers, as 2/4 does")
		}
	}
	return nil
}
