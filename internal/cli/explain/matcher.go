package explain

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/cli/usage"
	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/field"
	"github.com/tidemark-stream/tidemark/internal/core/format"
	"github.com/tidemark-stream/tidemark/internal/core/lookup"
	tables "github.com/tidemark-stream/tidemark/internal/shell/lookup"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A matcher finds the events for which a condition holds, whatever the job makes of them.
//
// An event that the job cannot read is the one most often asked for. So the matcher has several
// readings of a record, each of which asks less of it, and the first that succeeds decides.
type matcher struct {
	readings []*reading
	// tables are the job's once more, since a table holds only the fields that its reader names.
	tables config.Config
	// rowFields are the fields of looked-up rows that the job names. The first reading has them as its values.
	rowFields []*expr.Expr

	// neverSeen has the bits of the first reading's wanted fields that every event so far has lacked.
	neverSeen uint64
	// faults counts the events of which the condition met a wrong type, and fault is the latest.
	faults int
	fault  string
}

// A reading decodes records with the condition as its filter.
type reading struct {
	options event.Options
	decoder *event.Decoder
	// batch is of the record in hand, if done is set.
	batch event.Batch
	done  bool
}

func newMatcher(cfg config.Config, where *expr.Expr) (*matcher, error) {
	m := &matcher{tables: cfg, rowFields: rowFields(&cfg.Event), neverSeen: math.MaxUint64}
	job := cfg.Event
	record := event.Options{Options: job.Options, Zone: job.Zone, InputZone: job.InputZone, TimeFormat: job.TimeFormat, TimeField: event.Clock, Filter: where}
	elements := record
	elements.Unnest = job.Unnest
	envelope := record
	envelope.Options = format.Options{Format: format.Raw}

	var all []event.Options
	if len(job.Lookups) > 0 {
		rows, err := m.withTables(elements)
		if err != nil {
			return nil, err
		}
		all = append(all, rows)
	}
	if len(job.Unnest) > 0 {
		all = append(all, elements)
	}
	all = append(all, record, envelope)
	for i, options := range all {
		decoder, err := event.NewDecoder(options)
		switch {
		case err == nil:
			m.readings = append(m.readings, &reading{options: options, decoder: decoder})
		case i == 0:
			return nil, usage.Errorf("--where: %v", err)
		}
		// Otherwise the condition needs more than that reading has, as a payload.
	}
	return m, nil
}

// withTables returns options that also look rows up.
func (m *matcher) withTables(o event.Options) (event.Options, error) {
	job := &m.tables.Event
	o.Lookups = slices.Clone(job.Lookups)
	for _, leaf := range m.rowFields {
		o.Values = append(o.Values, event.ValueSpec{Field: leaf, Want: aggregate.WantAny, Kept: true})
	}
	sources := m.tables.Tables.Sources()
	for i := range sources {
		sources[i].Table = lookup.NewTable(sources[i].Name)
		sources[i].Required = false
		o.Lookups[i].Table = sources[i].Table
		o.Lookups[i].Required = false
		if sources[i].Dated {
			o.TimeField = job.TimeField // It picks the row.
		}
	}
	for i := range sources {
		var err error
		if sources[i].Packer, err = event.NewRowReader(o, i); err != nil {
			return o, usage.Errorf("--where: %v", err)
		}
	}
	m.tables.Tables = tables.New(sources...)
	return o, nil
}

func rowFields(job *event.Options) (fields []*expr.Expr) {
	expressions := slices.Concat(expr.List{job.TimeField, job.WatermarkField, job.Filter}, job.KeyFields, job.DedupBy, job.SeriesFields)
	for _, l := range job.Lookups {
		expressions = append(expressions, l.On)
	}
	for _, v := range job.Values {
		expressions = append(expressions, v.Field, v.Rank, v.Where)
	}
	for _, e := range slices.DeleteFunc(expressions, (*expr.Expr).IsZero) {
		for leaf := range e.Leaves() {
			isOfRow := slices.ContainsFunc(job.Lookups, func(l event.Lookup) bool { return l.As == tableOf(leaf) })
			isListed := slices.ContainsFunc(fields, func(other *expr.Expr) bool { return other.Definition() == leaf.Definition() })
			if isOfRow && !isListed {
				fields = append(fields, leaf)
			}
		}
	}
	return fields
}

// tableOf returns the first part of a field's path, which may be the name of a table.
func tableOf(leaf *expr.Expr) string {
	if leaf.Field.Source != field.Payload {
		return ""
	}
	first, _, _ := strings.Cut(leaf.Field.Path, ".")
	return first
}

// next forgets the record in hand.
func (m *matcher) next() {
	for _, r := range m.readings {
		r.done = false
	}
}

// match reports whether the condition holds for an item of the record in hand, and
// gives the values of rowFields if it could read them. An error is why the record must wait.
func (m *matcher) match(record *event.Record, item int32) (holds bool, row []aggregate.Value, err error) {
	for i, r := range m.readings {
		events, err := r.read(record)
		if err != nil {
			return false, nil, err
		}
		// An item of -1 is the whole record, which matches if any of its events does.
		if item >= 0 && int(item) < len(events) && events[item].Item == item {
			events = events[item : item+1]
		}
		decided := false
		for k := range events {
			e := &events[k]
			faulty := e.Kind == event.Bad && e.Invalid.Setting == "FILTER"
			if i == 0 && (e.Kind <= event.Filtered || faulty) {
				m.neverSeen &= e.Missing
			}
			if faulty {
				m.faults++
				m.fault = e.Invalid.Summary
			}
			if e.Kind == event.Data {
				return true, e.Values, nil
			}
			decided = decided || e.Kind == event.Filtered || faulty
		}
		if decided {
			break
		}
	}
	return false, nil, nil
}

func (r *reading) read(record *event.Record) ([]event.Event, error) {
	if !r.done {
		one := [1]event.Record{*record}
		if r.options.Format == format.Raw {
			// A record that has no value, or too large a one, still has a key, headers and an offset.
			one[0].OversizeBytes = 0
			if record.Value == nil || len(record.Key)+len(record.Value) > event.MaxRecordBytes {
				one[0].Value = []byte{}
			}
		}
		r.decoder.DecodeBatch(one[:], time.Now().UnixMilli(), &r.batch)
		r.done = r.batch.Blocked == nil
	}
	return r.batch.Events, r.batch.Blocked
}

// absent lists the fields of the condition that no event has had.
func (m *matcher) absent() (fields []string) {
	for i, wanted := range m.readings[0].options.Wanted() {
		if wanted.Setting == "FILTER" && m.neverSeen&(1<<i) != 0 {
			fields = append(fields, wanted.Field)
		}
	}
	return fields
}
