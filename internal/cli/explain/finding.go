package explain

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidemark-stream/tidemark/internal/core/event"
	"github.com/tidemark-stream/tidemark/internal/core/expr"
	"github.com/tidemark-stream/tidemark/internal/core/output"
	"github.com/tidemark-stream/tidemark/internal/core/spec"
	"github.com/tidemark-stream/tidemark/watermark"
	"github.com/tidemark-stream/tidemark/windows/aggregate"
)

// A fate is what became of an event.
type fate string

const (
	counted   fate = "counted"
	unread    fate = "unread"
	filtered  fate = "filtered"
	duplicate fate = "duplicate"
	late      fate = "late"
	invalid   fate = "invalid"
)

// A finding is all that there is to say of an event. Its JSON is for scripts, and is documented.
type finding struct {
	sighting
	Item *int32 `json:"item,omitempty"`

	// These are as today's settings read the event. An event that is not counted may lack them.
	Time        string                                `json:"time,omitempty"`
	Key         json.RawMessage                       `json:"key,omitempty"`
	KeyEncoding string                                `json:"key_encoding,omitempty"`
	Rows        map[string]map[string]json.RawMessage `json:"rows,omitempty"`
	Values      map[string]json.RawMessage            `json:"values,omitempty"`
	Windows     []window                              `json:"windows,omitempty"`
	MoreWindows int                                   `json:"more_windows,omitempty"`

	Fate fate `json:"fate"`
	// Inferred is set unless Kafka has a record of the fate.
	Inferred bool   `json:"inferred"`
	Why      string `json:"why"`
	// Of these, a fate has its own.
	DuplicateOf *place `json:"duplicate_of,omitempty"`
	Watermark   string `json:"watermark,omitempty"`
	Reason      string `json:"reason,omitempty"`
	// Notes say what makes the fate less sure, or less than the whole answer.
	Notes []string `json:"notes,omitempty"`

	// unreadable is why today's settings find the event invalid, or nil.
	unreadable *event.Invalid
}

// A window is one that an event belongs to.
type window struct {
	Start string `json:"window_start"`
	End   string `json:"window_end"`
	// Size is as it was listed among several.
	Size string `json:"window,omitempty"`
	// State is "open" or "fired", and empty where that is not known.
	State string `json:"state,omitempty"`
}

// newFinding copies what it needs of an event.
func newFinding(job *spec.Spec, s sighting, e *event.Event, rows map[string]map[string]json.RawMessage) *finding {
	f := &finding{sighting: s, Rows: rows}
	f.identity = identityOf(e)
	if e.Item >= 0 {
		f.Item = new(e.Item)
	}
	if e.TimeMs != watermark.None {
		f.Time = output.Time(e.TimeMs)
	}
	if e.Kind == event.Bad {
		f.unreadable = new(*e.Invalid)
	}
	if e.Kind != event.Data {
		return f
	}
	key, inBase64 := event.AppendKeyJSON(nil, e.Key)
	f.Key = key
	if inBase64 {
		f.KeyEncoding = "base64"
	}
	f.Values = map[string]json.RawMessage{}
	for i, value := range job.Event.Values {
		takesValue := value.Want == aggregate.WantNumber || value.Want == aggregate.WantAny
		switch {
		case value.CallsSeries():
			// It is computed later, when the events of the series are in order.
		case value.Series != expr.NoSummand:
			f.Values[value.Field.Definition()] = e.Values[i].AppendJSON(nil) // a reading, and not yet what it adds
		case takesValue || e.Values[i].IsNull():
			f.Values[job.AggregateName(i)] = e.Values[i].AppendJSON(nil)
		default:
			f.Values[job.AggregateName(i)] = json.RawMessage("1") // what it adds to a count
		}
	}
	return f
}

// rowsOf sorts the values of some fields by their tables. One that gave no value has a nil row.
func rowsOf(fields []*expr.Expr, values []aggregate.Value) map[string]map[string]json.RawMessage {
	rows := map[string]map[string]json.RawMessage{}
	for i, value := range values {
		table := tableOf(fields[i])
		row := rows[table]
		if !value.IsNull() {
			if row == nil {
				row = map[string]json.RawMessage{}
			}
			row[strings.TrimPrefix(fields[i].Definition(), table+".")] = value.AppendJSON(nil)
		}
		rows[table] = row
	}
	return rows
}

func (f *finding) notef(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}
