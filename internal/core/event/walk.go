package event

import (
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/jsonscan"
	"github.com/tidemark-stream/tidemark/internal/jsontext"
)

// manyElements is how many make a record large. Its events take much more memory
// than its bytes, so a fork leaves it alone, and nothing of it is kept for the next.
const manyElements = 1 << 14

// A walk goes through the elements of one record.
type walk struct {
	*Decoder
	// visits counts elements, also those that lead to no event.
	events, visits int32
	mostBytes      int
	// keptBytes is the most text that state may gain from the events so far.
	keptBytes int
	// lacking has the bits of the arrays that were missing.
	lacking uint64
	// invalids has one of each kind that the record's events have had.
	invalids []*Invalid
}

// beginTurns tells expressions that every level has moved on.
func (d *Decoder) beginTurns() {
	for level := range d.compiler.Levels.Turns {
		d.compiler.Levels.Turns[level]++
	}
	d.scratch.Bytes = emptied(d.scratch.Bytes, maxBatchBytes)
}

// unnest adds an event for each combination of the steps' elements.
func (d *Decoder) unnest(r *Record) (bad *Invalid, wait error) {
	defer d.forgetElements(len(r.Value))
	if d.tree.Overflowed {
		return tooManyElements(), nil
	}
	if d.owner != nil {
		d.owner.firstItem = 0
	}
	w := walk{Decoder: d, mostBytes: d.heldBytes() + maxUnnestedBytes}
	bad, wait = w.through(d.steps)
	if bad != nil || wait != nil || w.events > 0 {
		return bad, wait
	}
	bad = d.readVoid(Empty)
	e := &d.batch.Events[len(d.batch.Events)-1]
	e.Hints, e.Missing = d.hints, w.lacking
	w.explainEmpty(e)
	return bad, nil
}

// forgetElements keeps the lists' memory for the next record, unless it is much or would keep a large payload in memory.
func (d *Decoder) forgetElements(payloadBytes int) {
	mostValues := manyElements
	if payloadBytes > 1<<20 {
		mostValues = 0
	}
	for _, s := range d.steps {
		s.list.Shrink(mostValues)
	}
}

// explainEmpty blames a record without events on an inner array that records lack, even if it did not get that far.
func (w *walk) explainEmpty(e *Event) {
	for _, s := range w.steps[1:] {
		if !s.lacking || s.found {
			continue
		}
		e.Missing |= s.bits
		w.warnings.add(inUnnest, fmt.Sprintf("no element so far has had the array %s, so its record gives no event; "+
			"if that goes on, compare the setting with the fields that tidemark check lists", s.Array))
	}
}

func tooManyElements() *Invalid {
	return inUnnest.blame(field.Invalidf(ReasonTooLarge, "the record has too much for UNNEST; the limits are %d elements, %d wanted fields in them, and %d MiB of keys and values",
		field.MaxElements, field.MaxKeptValues, maxUnnestedBytes>>20))
}

func (w *walk) through(steps []*step) (bad *Invalid, wait error) {
	if len(steps) == 0 {
		return nil, w.addElement()
	}
	s := steps[0]
	if bad, wait = w.prepare(s); bad != nil || wait != nil {
		return bad, wait
	}
	if w.payload.Ahead && int(w.visits)+s.list.Len() > manyElements {
		return nil, format.ErrInTurn
	}
	if len(steps) == 1 {
		w.batch.Events = slices.Grow(w.batch.Events, min(s.list.Len(), field.MaxElements-int(w.events)))
	}
	for i := 0; i < s.list.Len() && bad == nil && wait == nil; i++ {
		w.visits++
		if w.events == field.MaxElements || w.visits > field.MaxKeptValues || w.heldBytes() > w.mostBytes || w.keptBytes > maxUnnestedBytes {
			return tooManyElements(), nil
		}
		w.load(s, i)
		bad, wait = w.through(steps[1:])
	}
	return bad, wait
}

// load makes one of a step's elements the current one.
func (w *walk) load(s *step, element int) {
	s.list.Load(element)
	s.position.SetInt(int64(element), field.Auto)
	w.compiler.Levels.Turns[s.level]++
	w.scratch.Bytes = w.scratch.Bytes[:0]
	w.renewText()
	if w.owner != nil && w.owner.level == s.level {
		w.owner.firstItem = w.events
	}
}

func (w *walk) addElement() (wait error) {
	w.events++
	wait = w.addEvent(w.events - 1)
	e := &w.batch.Events[len(w.batch.Events)-1]
	if e.Kind == Data {
		w.measure(e)
	}
	if e.Kind != Bad {
		return wait
	}
	// Only the first one's message is written, and each would be as large as several events.
	alike := func(bad *Invalid) bool { return bad.Reason == e.Invalid.Reason && bad.Summary == e.Invalid.Summary }
	const mostKinds = 16
	if i := slices.IndexFunc(w.invalids, alike); i >= 0 {
		e.Invalid = w.invalids[i]
	} else if len(w.invalids) < mostKinds {
		w.invalids = append(w.invalids, e.Invalid)
	}
	return wait
}

// measure counts what an event holds beside the batch's own arrays.
func (w *walk) measure(e *Event) {
	textBytes := len(e.Key)
	for _, v := range e.Values {
		text, _ := v.Text() // That of JSON too, and the digits of a number that no word holds.
		textBytes += len(text)
		if text != "" && v.IsNumber() {
			w.batch.earlierBytes += len(text)
		}
	}
	if w.keepsEach {
		w.keptBytes += textBytes
	}
}

// prepare makes a step's list hold the elements to go through.
func (w *walk) prepare(s *step) (bad *Invalid, wait error) {
	var unfound uint64
	for _, l := range s.lookups {
		if bad, wait = w.rowForStep(s, l); bad != nil || wait != nil {
			return bad, wait
		}
		if l.missed {
			unfound |= l.bits
		}
	}
	if s.computed != nil {
		if bad = w.compute(s); bad != nil {
			return bad, nil
		}
	}
	if s.list.Found().Kind == field.Fault && !w.takeEntries(s) {
		return s.notAnArray(), nil
	}
	if s.tree.Overflowed {
		return tooManyElements(), nil
	}
	missing := uint64(0)
	if s.list.Found().Kind == field.Missing {
		missing = w.missing() & s.bits &^ unfound
	}
	w.lacking |= missing
	s.lacking = missing != 0
	s.found = s.found || s.list.Found().Kind != field.Missing
	return nil, nil
}

// rowForStep finds a row that an array comes from. Without it there is no event, so a required one is judged here.
func (w *walk) rowForStep(s *step, l *lookup) (bad *Invalid, wait error) {
	if bad, wait = w.findRowOnce(l); bad != nil || wait != nil || !l.missed {
		return bad, wait
	}
	judgesFirst := w.filter != nil && w.filterLevel < s.level && !l.uses.filter
	if judgesFirst && !w.filter() {
		if w.compiler.Fault != nil {
			return w.fault(inFilter), nil
		}
		return nil, nil
	}
	w.compiler.Fault = nil
	w.hints |= LookupMiss
	l.Table.NoteMiss(l.key, l.atMs)
	if l.Required {
		return l.noRow(), nil
	}
	return nil, nil
}

// findRowOnce is findRow, unless the row depends on nothing that has moved on since it was found.
func (d *Decoder) findRowOnce(l *lookup) (bad *Invalid, wait error) {
	turn := d.compiler.Levels.Turns[l.level]
	if d.steps != nil && l.foundInTurn == turn {
		return nil, nil
	}
	if bad, wait = d.findRow(l); bad == nil && wait == nil {
		l.foundInTurn = turn
	}
	return bad, wait
}

func (s *step) notAnArray() *Invalid {
	return inUnnest.blame(field.Invalidf(ReasonValue, "%s is not an array, so UNNEST cannot go through it; split(text, \",\") makes one of text, "+
		"and an object is taken if the settings name nothing of %s but %[2]s.key and %[2]s.value", s.Array.Subject(), s.As))
}

func (w *walk) compute(s *step) *Invalid {
	turn := w.compiler.Levels.Turns[s.computed.level]
	if s.scannedInTurn == turn {
		return nil
	}
	v := s.computed.get()
	if w.compiler.Fault != nil {
		return w.fault(inUnnest)
	}
	s.scannedInTurn = turn
	s.tree.Clear()
	if !v.Present() {
		return nil
	}
	if v.Kind < field.Text {
		s.list.NotArray()
		return nil
	}
	text := v.Text
	if s.computed.direct == nil {
		text = w.arena.Keep(append(w.arena.Bytes, text...)) // Events keep parts of it.
	}
	s.scanner.Embedded(s.tree.Root, text)
	if s.object != nil {
		s.object.Set(v.Kind, text)
	}
	return nil
}

// takeEntries makes each member of an object an element {"key":…,"value":…}, if the step may and has one.
func (w *walk) takeEntries(s *step) bool {
	if s.object == nil {
		return false
	}
	object := *s.object
	if object.Kind == field.Text {
		var isJSON bool
		if object, isJSON = jsonscan.Parse(object.Text); !isJSON {
			return false
		}
	}
	if object.Kind != field.Object {
		return false
	}
	s.list.Restart()
	for name, member := range jsonscan.Children(object) {
		if !s.list.Begin() {
			break
		}
		w.renewText()
		entry := append(jsontext.AppendString(append(w.arena.Bytes, `{"key":`...), name), `,"value":`...)
		if member.Kind == field.Text {
			entry = expr.AppendJSON(entry, &member)
		} else {
			entry = append(entry, member.Text...)
		}
		s.scanner.Fill(s.list.Root, w.arena.Keep(append(entry, '}')))
		s.list.End()
	}
	return true
}
