package event

import (
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// This file makes the events of many records at once, one field at a time. As in
// field.Columns, a record drops out of the rows wherever there is more to say about it: a field that
// is missing, a hint, or a fault. So only addEvent has to know how to say that.

// A stretch is up to field.MaxRows consecutive records of a batch.
type stretch struct {
	// filled are those whose payloads are in the columns, and added those that have their events too.
	filled, added field.Rows
}

// computesNothing reports whether every event is a whole record, whose time, key and values are fields of its payload.
func (d *Decoder) computesNothing() bool {
	hasStage := d.steps != nil || len(d.lookups) > 0 || d.mark != nil || d.filter != nil || d.id != nil || d.series != nil
	if hasStage || d.outside != nil || d.tree.HasLists() || d.telltales.seconds != nil {
		return false
	}
	keyIsField := len(d.key) == 0 || d.plainKey != nil
	isComputed := func(r valueReader) bool {
		hasFormula := r.from != nil && r.from.direct == nil
		return hasFormula || r.where != nil || r.unknown
	}
	return d.time.direct != nil && keyIsField && !slices.ContainsFunc(d.values, isComputed)
}

// readStretch begins on the records from the one at hand on.
func (d *Decoder) readStretch(records []Record) (s stretch) {
	p := &d.payload
	hasFormat := !p.raw && p.decode == nil
	// JSON has to be scanned record by record, so columns pay only if the events are made from them too.
	columnsPay := d.options.Format != format.JSON || d.isColumnar
	if !hasFormat || !columnsPay {
		return s
	}
	var columns *field.Columns
	columns, s.filled = p.FillColumns(records)
	if d.isColumnar && s.filled != 0 {
		s.added = d.addEvents(columns, s.filled, min(len(records), field.MaxRows))
	}
	return s
}

// addEvents writes the events of some rows past the end of the batch, each where its turn will come.
func (d *Decoder) addEvents(columns *field.Columns, rows field.Rows, count int) (added field.Rows) {
	b := d.batch
	b.Events = slices.Grow(b.Events, count)
	events := b.Events[len(b.Events):][:count]
	values := b.takeValues(count * d.width)
	// A fork's events are placed on another core, which finds their texts sooner side by side than in the records.
	d.borrowed = d.payload.Ahead

	rows = without(isChange, columns.Of(d.telltales.op), rows)
	rows = without(isChange, columns.Of(d.telltales.flatOp), rows)
	rows = without(isRevision, columns.Of(d.telltales.firing), rows)
	for i := range d.values {
		rows = d.readValueColumn(i, columns, rows, values)
	}
	rows = d.beginEvents(columns.Of(d.time.direct), rows, events, values)
	if d.plainKey != nil {
		rows = d.readKeyColumn(columns.Of(d.plainKey), rows, events)
	}
	return rows
}

// without returns the rows in which a telltale gives no hint. Its column may be nil.
func without(hint func(*field.Value) bool, column *field.Column, rows field.Rows) field.Rows {
	for left := rows; left != 0 && column != nil; left = left.Rest() {
		if row := left.First(); hint(&column[row]) {
			rows &^= field.Row(row)
		}
	}
	return rows
}

// readValueColumn gives each row the value at one place of Event.Values.
func (d *Decoder) readValueColumn(place int, columns *field.Columns, rows field.Rows, values []aggregate.Value) field.Rows {
	r, width := &d.values[place], d.width
	switch {
	case r.same >= 0:
		for at, same := 0, r.same; at < len(values); at += width {
			values[at+place] = values[at+same]
		}
		return rows
	case r.from == nil:
		for at := place; at < len(values); at += width {
			values[at] = aggregate.Present
		}
		return rows
	}
	column := columns.Of(r.from.direct)
	if column == nil {
		return 0
	}
	for left := rows; left != 0; left = left.Rest() {
		row := left.First()
		v, into := &column[row], &values[row*width+place]
		if r.plainNumber != nil && readNumber(v, into) {
			continue
		}
		if v.Kind == field.Missing || d.readValue(r, v, into) != nil {
			rows &^= field.Row(row)
		}
	}
	return rows
}

// beginEvents gives the event of each row all but its key.
func (d *Decoder) beginEvents(timeColumn *field.Column, rows field.Rows, events []Event, values []aggregate.Value) field.Rows {
	if timeColumn == nil {
		return 0
	}
	hints := Parsed | hintOfDoubt[d.payload.ColumnDoubt()]
	first, width := d.place, d.width
	for left := rows; left != 0; left = left.Rest() {
		row := left.First()
		ms, cause := d.times.Read(&timeColumn[row])
		if cause != "" || mayHint(ms) {
			rows &^= field.Row(row)
			continue
		}
		e := &events[row]
		*e = Event{}
		e.Hints = hints
		e.Record = int32(first + row)
		e.Item = -1
		e.TimeMs = ms
		e.MarkMs = watermark.None
		e.Values = values[row*width:][:width:width]
	}
	return rows
}

// mayHint reports whether timeHint may have something to say about a time.
func mayHint(ms int64) bool { return ms < ticksEndMs || times.Odd(ms) }

func (d *Decoder) readKeyColumn(column *field.Column, rows field.Rows, events []Event) field.Rows {
	if column == nil {
		return 0
	}
	for left := rows; left != 0; left = left.Rest() {
		row := left.First()
		v := &column[row]
		key := v.Text
		if v.Binary {
			key = v.Bytes(&d.arena)
		}
		if (v.Kind == field.Text || v.Kind == field.Number) && isPlainKey(key) {
			events[row].Key = d.own(key)
		} else {
			rows &^= field.Row(row)
		}
	}
	return rows
}
