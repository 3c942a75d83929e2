package event

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/times"
)

// Hint is a set of signs that the settings may misread an event. None changes its fate.
type Hint uint32

// The hints. Parsed is no sign of anything: it tells a Bad event whose payload
// could be read, and whose Missing therefore has a meaning.
const (
	Parsed Hint = 1 << iota
	NullKey
	LookupMiss
	// LostToMiss is a LookupMiss that has cost an aggregate its value, or made the event fail FILTER.
	LostToMiss
	// OtherSchema and Encrypted are the doubts of package format.
	OtherSchema
	Encrypted
	Changelog
	Revision
	FirstOfMany
	WholeArray
	ComparedUnlike
	OddYear
	Ticks
	FastClock
	ZeroTime
)

// Advice explains a single hint.
func (h Hint) Advice() string {
	switch h {
	case NullKey:
		return "events with a null key form one group; set TIDEMARK_KEY_FIELDS to a field to group by, or to none"
	case LookupMiss:
		return "where TIDEMARK_LOOKUP finds no row, the row's fields are null"
	case Changelog:
		return `the input is a changelog with updates or deletes, and each counts as one more event; TIDEMARK_FILTER=op == "c" keeps only inserts`
	case Revision:
		return `the input has several revisions of a window's result, and each counts as one more event; TIDEMARK_FILTER=firing == "on_time" keeps one, ` +
			"or take last(…) by the window and its key"
	case FirstOfMany:
		return "a setting names the first element of an array that has more, and the others are not read; TIDEMARK_UNNEST makes each element an event"
	case WholeArray:
		return "the payload is an array, which counts as one event; " + unnestPayload
	case ComparedUnlike:
		return "a condition compares an object or an array with a plain value, or a number with true or false, which are never equal; " +
			"name the member inside the object, as for a union in Avro's JSON encoding, look in an array with contains, or write flag == 1"
	case OddYear:
		return "the event's time is before 1980 or after 2200; if that is wrong, set TIDEMARK_TIME_FORMAT to the field's unit (unix_s, unix_ms, unix_us or unix_ns) or to a pattern"
	case ZeroTime:
		return "the event's time is zero, which is 1970 and is what many producers write for a time that is not set; " +
			"coalesce(nullif(FIELD, 0), OTHER) takes another field in its place"
	case Ticks:
		return "the event's time is read as nanoseconds, around 1990, but looks like the ticks of .NET; " +
			"for those, set TIDEMARK_TIME_FIELD to (FIELD - 621355968000000000) / 10000"
	case OtherSchema:
		return "they name another schema id than the topic's first record, and TIDEMARK_SCHEMA_FILE reads all with one schema, so values may come from the wrong fields; " +
			"set TIDEMARK_SCHEMA_REGISTRY_URL in its place"
	case Encrypted:
		return "the registry has an ENCRYPT rule for a field that the settings name, so equal values of it differ; use a field that is not encrypted"
	case FastClock:
		return "they are placed by their own time, so correct the producer's clock or TIDEMARK_INPUT_TIME_ZONE"
	default:
		return ""
	}
}

const unnestPayload = "TIDEMARK_UNNEST='$ as e' makes each element an event, with fields such as e.name"

// The ticks of .NET for the years 2000 to 2100, if taken for nanoseconds, lie between these times.
const ticksStartMs, ticksEndMs = 630822816000, 662380416000

func (d *Decoder) timeHint(ms int64) Hint {
	if ms == 0 {
		return ZeroTime
	}
	if times.Odd(ms) {
		return OddYear
	}
	if ms < ticksStartMs || d.options.TimeFormat != (times.Format{}) {
		return 0
	}
	v := d.time.get()
	if n, ok := v.Integer(); ok && v.Unit == field.Auto && n/1e6 == ms {
		return Ticks
	}
	return 0
}

// An indexed path takes one element of an array.
type indexed struct {
	scope       *field.Scope
	array, rest string
	index       int
}

func (b *binder) noteIndex(scope *field.Scope, path string) {
	for at := 0; at < len(path); {
		part, _, _ := strings.Cut(path[at:], ".")
		if index, err := strconv.Atoi(part); err == nil {
			b.indexed = append(b.indexed, indexed{scope, path[:at], path[at+len(part):], index})
		}
		at += len(part) + 1
	}
}

// telltales are fields that no setting names, read for the hints' sake.
type telltales struct {
	// op is Debezium's, flatOp the same in a flattened record, and firing that of tidemark's results.
	op, flatOp, firing *field.Value
	// seconds are in the second element of arrays of which the job takes only the first.
	seconds []*field.Value
}

func (b *binder) telltales(lookups []*lookup) telltales {
	t := telltales{op: b.tree.Want("op"), flatOp: b.tree.Want("__op"), firing: b.tree.Want("firing")}
	for _, first := range b.indexed {
		// Whoever names two elements knows that there are several, and a bare element is rather part of a tuple.
		meant := first.rest == "" || slices.ContainsFunc(b.indexed, func(other indexed) bool {
			return other.scope == first.scope && other.array == first.array && other.index != 0
		})
		if !meant && !slices.ContainsFunc(lookups, func(l *lookup) bool { return &l.tree.Scope == first.scope }) {
			t.seconds = append(t.seconds, first.scope.Want(first.array+"1"+first.rest))
		}
	}
	return t
}

func (t *telltales) tell() bool {
	return t.op.Kind|t.flatOp.Kind|t.firing.Kind != field.Missing || t.seconds != nil
}

func (t *telltales) hints() (h Hint) {
	if isChange(t.op) || isChange(t.flatOp) {
		h |= Changelog
	}
	if isRevision(t.firing) {
		h |= Revision
	}
	if slices.ContainsFunc(t.seconds, (*field.Value).Present) {
		h |= FirstOfMany
	}
	return h
}

func isChange(op *field.Value) bool       { return op.Is("u") || op.Is("d") }
func isRevision(firing *field.Value) bool { return firing.Is("late") || firing.Is("early") }
