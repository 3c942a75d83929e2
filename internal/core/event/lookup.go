package event

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/watermark"
)

// Lookup is an item of LOOKUP: the row of a table whose key is On is called As.
type Lookup struct {
	// Source is a topic, or file:PATH.
	Source string
	On     *expr.Expr
	As     string
	// Since dates the versions of a row. It is a field of the row or the Kafka
	// timestamp, and nil where a key has only its latest row.
	Since *field.Name
	// Required makes an event without a row invalid.
	Required bool
	// Format is how the records of a topic are written, or nil if as the events are.
	Format *format.Options
	Table  Table
}

// String is the canonical spelling of what decides an event's row.
func (l Lookup) String() string {
	text := l.Source + " on " + l.On.String() + " as " + l.As
	if l.Since != nil {
		text += " since " + l.Since.String()
	}
	if l.Required {
		text += " required"
	}
	return text
}

// A Table holds the rows that a RowReader made. It never blocks, and is safe for concurrent use.
type Table interface {
	// ReadyFor says why an input record must wait for the table. If it need not, neither do those before it.
	ReadyFor(topic string, partition int32, offset int64) error
	// AppendRow appends the row that a key has at a time. An error says why the table cannot answer yet.
	AppendRow(dst, key []byte, atMs int64) (out []byte, found bool, err error)
	// ExplainMiss sets a key that found no row beside what the table has.
	ExplainMiss(key []byte, atMs int64) string
	// NoteMiss keeps such a key, and LastMiss explains the one that was kept last.
	NoteMiss(key []byte, atMs int64)
	LastMiss() string
}

type lookup struct {
	Lookup
	on *operand
	// tree has the paths that the job wants from a row, and fields their values, in the order of a packed row.
	tree   *field.Tree
	fields []*field.Value
	// bits are theirs in Event.Missing.
	bits uint64
	uses tableUses
	// level is that of the innermost element on which the row depends. The row is sought once in each of its turns.
	level       int
	foundInTurn uint64

	// records are those of the batch at hand, and noted is set once the table has been told of a miss among them.
	records []Record
	noted   bool
	// These describe the search for the event at hand. A nil key is null.
	key    []byte
	atMs   int64
	missed bool
}

func (b *binder) lookup(spec Lookup) *lookup {
	l := &lookup{Lookup: spec, on: b.lasting(spec.On, inLookup), tree: field.NewTree(&b.arena)}
	b.aliases[spec.As] = &l.tree.Scope
	return l
}

// finishLookups comes once every setting has named its fields.
func (d *Decoder) finishLookups() {
	for i, l := range d.lookups {
		l.fields = l.tree.Values
		l.bits = d.bitsOf(&l.tree.Scope)
		l.uses = d.options.usesOfTable(i)
	}
	d.err = cmp.Or(d.err, d.options.CheckLookups())
}

// CheckLookups fails if the event's time needs a row that is only found by that time.
func (o *Options) CheckLookups() error {
	dated := slices.IndexFunc(o.Lookups, func(l Lookup) bool { return l.Since != nil })
	if dated < 0 {
		return nil
	}
	for _, l := range o.Lookups[dated:] {
		switch {
		case !names(o.TimeField, l.As):
		case l.Since != nil:
			return errors.New("TIME_FIELD cannot name " + l.As + ", a table with since, because the event's time picks its row")
		default:
			return fmt.Errorf("TIME_FIELD names %s, and the event's time picks the row of %s; list %[1]s before %[2]s", l.As, o.Lookups[dated].As)
		}
	}
	return nil
}

// tablesReady returns the first of a partition's records, as far as every table
// is ready for them, and why the next must wait. No event may move the watermark
// before then, not even one that needs no row.
func (d *Decoder) tablesReady(records []Record) (ready []Record, wait error) {
	for _, l := range d.lookups {
		l.records = records
		l.noted = false
		if len(records) == 0 {
			break
		}
		readyFor := func(r *Record) error { return l.Table.ReadyFor(r.Topic, r.Partition, r.Offset) }
		if readyFor(&records[len(records)-1]) == nil {
			continue
		}
		for i := range records {
			if err := readyFor(&records[i]); err != nil {
				records, wait = records[:i], err
				break
			}
		}
	}
	return records, wait
}

// lookUp fills the fields of the event's rows. unfound has the bits of those that have no row.
func (d *Decoder) lookUp(e *Event) (unfound uint64, bad *Invalid, wait error) {
	for _, l := range d.lookups {
		if bad != nil {
			l.tree.Clear()
			l.missed = true
			l.foundInTurn = 0
		} else if bad, wait = d.findRowOnce(l); wait != nil {
			return 0, nil, wait
		}
		if l.missed {
			e.Hints |= LookupMiss
			unfound |= l.bits
		}
	}
	return unfound, bad, nil
}

// findRow fills the fields of one table's row, or makes them missing and sets l.missed.
func (d *Decoder) findRow(l *lookup) (bad *Invalid, wait error) {
	l.missed = true
	l.key, bad, wait = d.soughtKey(l)
	timed := true
	if l.Since != nil {
		l.atMs, timed = d.peekTime()
	}
	if l.key != nil && timed {
		wait = d.seek(l, l.key)
		if l.missed && wait == nil {
			if other := d.respelled(l); other != nil {
				wait = d.seek(l, other)
			}
		}
	}
	if l.missed {
		l.tree.Clear()
	}
	return bad, wait
}

func (d *Decoder) soughtKey(l *lookup) (key []byte, bad *Invalid, wait error) {
	key, bad = d.keyText(l.on)
	if key == nil || !l.On.IsField() || l.On.Field != KafkaKey.Field {
		return key, bad, nil
	}
	// The table's keys were read in this way too.
	key, err := d.payload.TypedKey(&l.records[d.place])
	bad, wait = judge(err)
	return key, bad, wait
}

// peekTime reads the event's time before its turn. What is wrong with it is reported then.
func (d *Decoder) peekTime() (ms int64, ok bool) {
	ms, cause := d.times.Read(d.time.get())
	if cause != "" || d.compiler.Fault != nil {
		d.compiler.Fault = nil
		return watermark.None, false
	}
	return ms, true
}

func (d *Decoder) seek(l *lookup, key []byte) (wait error) {
	grown, found, wait := l.Table.AppendRow(d.arena.Bytes, key, l.atMs)
	if found {
		unpackRow(d.arena.Keep(grown), l.fields)
		l.missed = false
	}
	return wait
}

// respelled gives the other way in which a table may write the key that was
// sought, or nil: a number's shortest form, or a UUID's text or bytes.
func (d *Decoder) respelled(l *lookup) []byte {
	v := l.on.get()
	if v.Kind != field.Number {
		return format.RespellUUID(l.key, &d.arena)
	}
	number, ok := v.Number()
	if !ok {
		return nil
	}
	shortest := d.arena.Keep(number.AppendJSON(d.arena.Bytes))
	if bytes.Equal(shortest, l.key) {
		return nil
	}
	return shortest
}
