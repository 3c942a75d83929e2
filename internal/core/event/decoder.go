package event

import (
	"cmp"
	"fmt"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/times"
	"github.com/tidemark-stream/tidemark/watermark"
)

// A Decoder reads records. It serves one goroutine: see Fork.
type Decoder struct {
	binder
	options Options
	shared  *format.Shared
	payload payloadReader
	times   *times.Reader

	// The stages of an event, in their order. Those that a job lacks are empty.
	steps      []*step
	lookups    []*lookup
	mark, time *operand
	filter     func() bool
	key, id    keyReader
	values     []valueReader
	series     *seriesReader
	telltales  telltales
	// width is the length of Event.Values.
	width int
	// filterLevel is that of the innermost element that FILTER reads.
	filterLevel int
	// keepsEach is set if state may hold each event of a record apart, and with it a copy of the record's own texts.
	keepsEach bool
	// owner is set where several events of a record share an id without being copies of each other.
	owner *idOwner
	// plainKey is the key's one field, if there is no more to a key and no id.
	plainKey *field.Value
	// isColumnar is set if events can be made straight from the columns of their fields.
	isColumnar bool

	// batch is being filled, from the record at that place in it.
	batch *Batch
	place int
	// hints are those of the whole record, and badKey is why its kafka:key cannot be read.
	hints  Hint
	badKey *Invalid
	// borrowed is set if the record's fields lie in a buffer that the next record reuses.
	borrowed bool

	inspector *inspector
}

// NewDecoder fails if the options contradict each other or the local schema does not compile.
func NewDecoder(o Options) (*Decoder, error) {
	if o.Decode != nil {
		o.Format = format.JSON
		o.Framing = format.AnyFraming
	}
	d := compile(o)
	if o.Format == format.Raw && len(d.inPayload) > 0 {
		return nil, fmt.Errorf("FORMAT=raw does not read payloads, so it cannot find the field %s", d.inPayload[0])
	}
	o.Named = d.namedFields()
	shared, err := format.New(o.Options)
	if err = cmp.Or(d.err, err); err != nil {
		return nil, err
	}
	d.shared, d.payload = shared, newPayloadReader(&o, shared, d.tree)
	return d, nil
}

// Fork returns a decoder for another goroutine, which may run ahead of this one.
// It stops a batch with format.ErrInTurn at a record whose meaning depends on
// those before it. That record is for d to read, in its turn.
func (d *Decoder) Fork() *Decoder {
	fork := compile(d.options)
	fork.shared, fork.payload = d.shared, newPayloadReader(&d.options, d.shared, fork.tree)
	fork.payload.Ahead = true
	fork.warnings = d.warnings
	return fork
}

// Evidence is what FRAMING=auto and KEY_FORMAT=auto go by. Forks share it, and checkpoints keep it.
func (d *Decoder) Evidence() *format.Shared { return d.shared }

// Warnings returns those about framing and about the settings that are new since the last call.
func (d *Decoder) Warnings() []string { return append(d.shared.Warnings(), d.warnings.take()...) }

// compile gives a decoder that lacks only its format. Equal options give equal trees of fields.
func compile(o Options) *Decoder {
	d := &Decoder{options: o, times: times.NewReader(o.TimeFormat, o.Zone, o.InputZone)}
	d.init(&o)
	d.bindStepsAndLookups()
	d.time = d.operand(cmp.Or(o.TimeField, KafkaTimestamp), inTimeField)
	d.mark = d.operand(o.WatermarkField, inMarkField)
	d.key, d.id = d.keyReader(o.KeyFields, inKeyFields), d.keyReader(o.DedupBy, inDedupBy)
	if len(d.key) == 1 && d.id == nil {
		d.plainKey = d.key[0].direct
	}
	d.filterLevel = d.compiler.Levels.LevelOf(func() { d.filter = d.condition(o.Filter, inFilter) })
	d.values = d.valueReaders(o.Values)
	d.series = d.seriesReader(&o)
	d.width = len(d.values) + d.series.width()
	d.finishSteps()
	d.telltales = d.binder.telltales(d.lookups)
	d.finishLookups()
	d.isColumnar = d.computesNothing()
	return d
}

// readRecord adds a record's events to the batch. They are void if the record as
// a whole is bad, or if it must wait.
func (d *Decoder) readRecord(r *Record, inColumns bool) (bad *Invalid, wait error) {
	if isTooLarge(r) {
		return tooLarge(), nil
	}
	if d.options.Upstream && len(r.Value) == 0 && r.Header(watermarkHeader) != nil {
		return d.upstreamMark(r), nil
	}
	d.badKey = nil
	for i := range d.outside {
		if wait := d.readOutside(&d.outside[i], r); wait != nil {
			return nil, wait
		}
	}
	if d.kafkaKey != nil {
		d.kafkaKey.fill()
	}
	if d.steps != nil {
		d.beginTurns()
	}
	hasValue := true
	if inColumns {
		d.payload.Load(d.place % field.MaxRows)
	} else {
		var err error
		if hasValue, err = d.payload.read(r); err != nil {
			return judge(err)
		}
	}
	d.hints, d.borrowed = Parsed|hintOfDoubt[d.payload.Doubt()], d.payload.Borrowed()
	if d.tree.Unread {
		d.hints |= WholeArray
	}
	switch {
	case d.tree.Unread && len(d.inPayload) > 0:
		return inUnnest.blame(field.Invalidf(ReasonDecode, "the payload is an array, and so has no field %s; %s", d.inPayload[0], unnestPayload)), nil
	case !hasValue:
		return d.readVoid(Tombstone), nil
	case d.badKey != nil && d.keyDecides:
		return d.badKey, nil
	case d.steps != nil:
		return d.unnest(r)
	default:
		return nil, d.addEvent(-1)
	}
}

// judge tells a format's verdict from its reasons to wait.
func judge(err error) (bad *Invalid, wait error) {
	if bad = field.AsInvalid(err); bad != nil {
		return bad, nil
	}
	return nil, err
}

func (d *Decoder) readOutside(o *outside, r *Record) (wait error) {
	switch v := o.value; o.Source {
	case field.Key:
		key := r.Key
		if r.Value != nil {
			var err error
			if key, err = d.payload.Key(r); err != nil {
				if d.badKey, wait = judge(err); d.badKey != nil {
					d.badKey.Setting = "KEY_FORMAT"
				}
			}
		}
		v.SetText(key)
	case field.Header:
		v.SetText(r.Header(o.Path))
		if !v.Present() {
			v.Kind = field.Missing
		}
	case field.Topic:
		if v.Kind != field.Text || string(v.Text) != r.Topic {
			v.Set(field.Text, []byte(r.Topic))
		}
	case field.Partition:
		v.SetInt(int64(r.Partition), field.Auto)
	case field.Offset:
		v.SetInt(r.Offset, field.Auto)
	case field.RawValue:
		v.SetText(r.Value)
	case field.Clock:
		v.SetInt(d.batch.ReadAtMs, field.Millis)
	default:
		v.SetInt(r.TimestampMs, field.Millis)
		if r.TimestampMs <= 0 {
			v.Kind = field.Missing
		}
	}
	return wait
}

// addEvent adds the event that the fields now describe.
func (d *Decoder) addEvent(item int32) (wait error) {
	e := d.add(Data, item)
	e.Hints = d.hints
	var bad *Invalid
	var unfound uint64
	if len(d.lookups) > 0 {
		if unfound, bad, wait = d.lookUp(e); wait != nil {
			return wait
		}
	}
	e.Missing = d.missing() &^ unfound
	if bad == nil {
		bad = d.readEvent(e)
	}
	if e.Hints&LookupMiss != 0 {
		bad = d.judgeMisses(e, bad)
	}
	if bad != nil {
		e.Kind = Bad
		e.Invalid = bad
		e.TimeMs = watermark.None
		e.MarkMs = watermark.None
		e.Key = nil
		e.ID = nil
	}
	if d.telltales.tell() {
		e.Hints |= d.telltales.hints()
	}
	if d.compiler.ComparedUnlike {
		e.Hints = e.Hints | ComparedUnlike
		d.compiler.ComparedUnlike = false
	}
	return nil
}

func (d *Decoder) readEvent(e *Event) (bad *Invalid) {
	if d.mark == nil {
		v := d.time.get()
		var cause string
		if e.TimeMs, cause = d.times.Read(v); cause != "" || d.compiler.Fault != nil {
			return d.badTime(d.time, v, cause)
		}
	} else if bad = d.readMarked(e); bad != nil || e.Kind == Marker {
		return bad
	}
	if mayHint(e.TimeMs) {
		e.Hints |= d.timeHint(e.TimeMs)
	}
	if d.filter != nil {
		keep := d.filter()
		if d.compiler.Fault != nil {
			return d.fault(inFilter)
		} else if !keep {
			e.Kind = Filtered
			return nil
		}
	}
	if d.badKey != nil {
		return d.badKey
	}
	if v := d.plainKey; v != nil && v.Kind == field.Text && isPlainKey(v.Text) && !d.borrowed {
		e.Key = v.Text
	} else if bad = d.readKeyAndID(e); bad != nil {
		return bad
	}
	return d.readValues(e)
}

// readTime reads the value that an operand has just given.
func (d *Decoder) readTime(from *operand, v *field.Value) (int64, *Invalid) {
	ms, cause := d.times.Read(v)
	if cause != "" || d.compiler.Fault != nil {
		return 0, d.badTime(from, v, cause)
	}
	return ms, nil
}

func (d *Decoder) badTime(from *operand, v *field.Value, cause string) *Invalid {
	switch {
	case d.compiler.Fault != nil:
		return d.fault(from.setting)
	case from.Expr == KafkaTimestamp && !v.Present():
		return from.blame(field.Invalidf(ReasonTime, "the record has no kafka:timestamp; set TIME_FIELD to the field that holds the event's time"))
	default:
		return from.refuse(v, cause)
	}
}
